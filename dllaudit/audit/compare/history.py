"""What an earlier build adds to a result: what became of an export, even of one that is there."""

from dataclasses import replace

from dllaudit.audit.compare.names import SHIFTED, change_in_place, counterparts
from dllaudit.audit.compare.successors import Pairings
from dllaudit.audit.loader.copies import copy_of
from dllaudit.audit.match.matcher import Matcher, in_copies
from dllaudit.audit.problem import Result
from dllaudit.audit.rules import Cause, Status
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build
from dllaudit.model.module import Module
from dllaudit.model.needs import Need
from dllaudit.names.linker_name import readable
from dllaudit.prose import Message

_RESTORE = (
    "If it was removed or made inline, rebuild the consumer against this build's headers. To keep "
    "built consumers loading, export it again."
)
# The causes without a near match that rest on the build's files. The others are guessed from the
# name, such as that it is a function of Windows, and an earlier build that had it refutes them.
_SEEN_IN_THE_BUILD = (Cause.OTHER_VERSION, Cause.NOT_DEFINED, Cause.STATIC_LIBRARY)


class History:
    """What an old build tells of a name that the new one lacks."""

    def __init__(self, old: Build, new: Build, pairings: Pairings) -> None:
        self.old = old
        self.pairings = pairings
        pairs = counterparts(old, new)
        self.earlier = {now: then for then, now in pairs if then and now}
        self.dropped = [then for then, now in pairs if then and not now]

    def review(self, result: Result, copies: list[Module]) -> Result:
        """Fail a need that now gets another export than before from one of these copies."""
        if len(result.matches) != 1:
            return result
        pairs = ((self.earlier[copy], copy) for copy in copies if copy in self.earlier)
        return next(filter(None, (_changed(result, *pair) for pair in pairs)), result)

    def explain(self, result: Result, copies: list[Module]) -> Result:
        """Replace what the new build alone suggested by what became of the old export."""
        need = result.need
        if need.selector.has_wildcard or result.cause is Cause.WRONG_MACHINE:
            return result
        for new in filter(self.earlier.__contains__, copies):
            had = _names_for(need, self.earlier[new])
            if gone := [name for name in had if name not in new.by_name]:
                found = self._succeeded(need, gone, new)
                if not found and (kept := self._still_standing(result, new)):
                    return kept
                found = found or _removed(need, new)
                is_one_of_several = sum(copy.name == new.name for copy in copies) > 1
                return in_copies(found, [new]) if is_one_of_several else found
        for old in self.dropped if _is_guessed(result) else ():
            if _names_for(need, old):
                return _gone_with(need, old)
        return result

    def in_dropped_copies(self, need: Need, matcher: Matcher) -> list[Result]:
        """Fail a need for each machine and flavour that is still built, without its DLL."""
        return [
            replace(_gone_with(need, old), copies=(copy_of(old, self.old),))
            for old in self.dropped
            if old in self.old.named(need.dll) and _names_for(need, old)
            if matcher.is_unmet_beside(need, old)
        ]

    def _succeeded(self, need: Need, gone: list[str], new: Module) -> Result | None:
        pairs = self.pairings.between(self.earlier[new], new)
        successor = next((pairs[name] for name in gone if name in pairs), None)
        if successor is None:
            return None
        has_left = successor.cause in (Cause.NAMESPACE_MOVED, Cause.MOVED_TO_BASE)
        return Result(
            need,
            Status.MISSING if has_left else Status.CHANGED,
            dll=new.name,
            cause=successor.cause,
            summary=successor.summary,
            candidates=(new.by_name[successor.name],),
        )

    def _still_standing(self, result: Result, new: Module) -> Result | None:
        """Keep the matcher's diagnosis of an export without a successor, unless it is refuted."""
        if not result.candidates:
            is_empty = not new.exports and result.cause is None
            return None if _is_guessed(result) and not is_empty else result
        fresh = tuple(filter(self._is_new, result.candidates))
        nearest = result.candidates[0]
        # The pairs know nothing of other DLLs, and give a base's member to only one class.
        is_beyond_pairs = nearest.dll != new.name or result.status is Status.MISSING
        is_successor = nearest in fresh and is_beyond_pairs and result.cause
        if is_successor or result.cause in (Cause.NOT_DEFINED, Cause.NOT_INSTANTIATED):
            return replace(result, candidates=fresh)
        return None

    def _is_new(self, symbol: Symbol) -> bool:
        return not any(symbol.label in module.by_name for module in self.old.modules)


def _names_for(need: Need, module: Module) -> list[str]:
    selected = module.select(need.selector, as_loader=need.at_load)
    return [symbol.name for symbol in selected.values() if symbol.name]


def _is_guessed(result: Result) -> bool:
    """Whether its cause, or the library that should have it, is guessed from the name alone."""
    if result.cause is None:
        return result.need.dll is None
    return not result.candidates and result.cause not in _SEEN_IN_THE_BUILD


def _gone_with(need: Need, old: Module) -> Result:
    summary = Message("it was exported by {dll}, which is gone", dll=old.name)
    return Result(need, Status.MISSING, dll=old.name, summary=summary, remedy=_RESTORE)


def _removed(need: Need, new: Module) -> Result:
    summary = "no longer exported, and nothing new takes its place"
    return Result(need, Status.MISSING, dll=new.name, summary=summary, remedy=_RESTORE)


def _changed(result: Result, old: Module, new: Module) -> Result | None:
    """Find an ordinal that now reaches another export, or a C name that changed in place."""
    ordinal, name = result.need.selector.ordinal, result.matches[0].label
    before, now = (
        m.by_ordinal.get(ordinal) if ordinal else m.by_name.get(name) for m in (old, new)
    )
    if before is None or now is None:
        return None
    was, is_now = old.meaning_of(ordinal or 0), new.meaning_of(ordinal or 0)
    if ordinal and was and is_now and was != is_now:
        return replace(
            result,
            status=Status.CHANGED,
            matches=(),
            cause=Cause.ORDINAL_SHIFTED,
            summary=SHIFTED,
            detail=Message(
                "it was `{old}`, and is `{new}`", old=readable(was), new=readable(is_now)
            ),
        )
    if change := change_in_place(before, now, old, new):
        return replace(
            result, status=Status.CHANGED, matches=(), cause=change.cause, summary=change.summary
        )
    return None
