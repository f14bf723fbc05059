"""Pairs each name that went with the new name that took its place, where there is one."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from dllaudit.audit.compare.assignment import best_assignment
from dllaudit.audit.match import near_matches
from dllaudit.audit.match.base_classes import BaseClasses
from dllaudit.audit.match.diagnosis import Diagnosis
from dllaudit.audit.match.other_forms import is_renamed
from dllaudit.audit.match.pool import Pool
from dllaudit.audit.rules import Cause
from dllaudit.grouping import grouped
from dllaudit.model.build import Build
from dllaudit.model.module import Module
from dllaudit.names.difference import compare_names, outline, without_scopes
from dllaudit.names.index import Bases, NameIndex, SortedNames
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Signature, bases
from dllaudit.names.similarity import (
    Degree,
    copying_kind,
    core_types,
    has_rival,
    is_free_operator,
    is_guess,
    likeness,
)
from dllaudit.prose import Message, Text

# Overloads are compared in batches of this many, which keeps the work linear.
_BATCH = 40
# The spelling only decides between pairs whose parameters fit equally.
_SPELLING_WEIGHT = 0.01


def _grouped(
    names: Iterable[str], key: Callable[[Signature], Hashable]
) -> dict[Hashable, list[str]]:
    return grouped(names, lambda name: key(signature_of(name)))


def _assigned(olds: list[str], news: list[str], least: Degree) -> Iterator[tuple[str, str]]:
    """Make the pairs that are best in sum, of those that are at least this alike."""
    for at in range(0, min(len(olds), len(news)), _BATCH):
        rows, columns = olds[at : at + _BATCH], news[at : at + _BATCH]
        if len(rows) == len(columns) == 1:
            if likeness(signature_of(rows[0]), signature_of(columns[0])).degree >= least:
                yield rows[0], columns[0]
            continue
        gains = [[_gain(old, new, least) for new in columns] for old in rows]
        yield from ((rows[row], columns[column]) for row, column in best_assignment(gains))


def _gain(old: str, new: str, least: Degree) -> float:
    from rapidfuzz.distance import Indel

    before, after = signature_of(old), signature_of(new)
    degree, share = likeness(before, after)
    if degree < least:
        return 0
    spelling = Indel.normalized_similarity(",".join(outline(before)), ",".join(outline(after)))
    # Squared, so that two poor pairs do not outweigh a good one.
    return share**2 + _SPELLING_WEIGHT * (1 + spelling)


def _changed_overloads(
    olds: list[str], news: list[str], others: list[str]
) -> Iterator[tuple[str, str, bool]]:
    """Pair overloads, and tell which pairs are guesses. `others` are those that stayed."""
    written = [
        [s for s in map(signature_of, names) if not copying_kind(s)]
        for names in (olds, news, others)
    ]
    is_overloaded = len(written[0]) > 1 or len(written[1]) > 1 or bool(written[2])
    least = Degree.LOOSE if is_overloaded else Degree.UNLIKE
    for some_olds, some_news in _portions(olds, news):
        rivals = [*map(signature_of, some_news[:_BATCH]), *written[2][:_BATCH]]
        for old, new in _assigned(some_olds, some_news, least):
            before, after = signature_of(old), signature_of(new)
            peers = (rival for rival in rivals if len(core_types(rival)) == len(core_types(after)))
            is_close = likeness(before, after).degree > Degree.LOOSE
            if is_close or not has_rival(before, after, peers):
                yield old, new, is_guess(before, after, is_overloaded)


def _portions(olds: list[str], news: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Split too many for one batch by the rarest parameter type that both sides have."""
    if max(len(olds), len(news)) <= _BATCH:
        yield olds, news
        return
    before, after = (
        Counter(core for name in names for core in core_types(signature_of(name)))
        for names in (olds, news)
    )

    def rarest(signature: Signature) -> str:
        shared = (core for core in core_types(signature) if core in before and core in after)
        return min(shared, key=lambda core: (before[core] + after[core], core), default="")

    candidates = _grouped(news, rarest)
    for core, names in _grouped(olds, rarest).items():
        yield names, candidates.get(core, [])


class Successor(NamedTuple):
    """The new name that stands for an old one, and how the two differ."""

    name: str
    cause: Cause
    summary: Text


class Pairings:
    """The pairs between each DLL of a new build and its old self, each worked out once."""

    def __init__(self, new: Build) -> None:
        self.diagnosis = Diagnosis(new)
        self.between = cache(self._between)

    def _between(self, old: Module, new: Module) -> dict[str, Successor]:
        return _Pairing(old, new, self.diagnosis.scope_exists).successors()


class _Pairing:
    """Pairs one DLL's names, the surest first, so that a guess cannot take their names."""

    def __init__(self, old: Module, new: Module, scope_exists: Callable[[Bases], bool]) -> None:
        self.old, self.new, self.scope_exists = old, new, scope_exists
        self.waiting = dict.fromkeys(sorted(old.by_name.keys() - new.by_name.keys()))
        self.free = dict.fromkeys(sorted(new.by_name.keys() - old.by_name.keys()))
        self.pairs: dict[str, Successor] = {}
        self._families = cache(lambda start: _grouped(self._with_start(start), _family))

    def successors(self) -> dict[str, Successor]:
        for step in (self._same_parameters, self._overloads, self._other_names, self._to_bases):
            if self.waiting and self.free:
                step()
        return self.pairs

    def _take(self, old: str, successor: Successor) -> None:
        self.pairs[old] = successor
        del self.waiting[old], self.free[successor.name]

    def _pair(self, old: str, new: str, *, is_guess: bool = False) -> None:
        kind, summary = compare_names(old, new)
        if is_guess or kind == "namespace-moved":
            summary = Message("probably {change}", change=summary)
        self._take(old, Successor(new, Cause(kind), summary))

    def _groups(self, key: Callable[[Signature], Hashable]) -> list[tuple[list[str], list[str]]]:
        news = _grouped(self.free, key)
        olds = _grouped(self.waiting, key)
        return [(names, news[shared]) for shared, names in olds.items() if shared in news]

    def _same_parameters(self) -> None:
        for olds, news in self._groups(_same_core_types):
            for old, new in _assigned(olds, news, Degree.SAME):
                before, after = signature_of(old), signature_of(new)
                # `a::Mode` and `b::Mode` may each have had an operator of their own.
                is_guess = is_free_operator(after) and before.parameters != after.parameters
                self._pair(old, new, is_guess=is_guess)

    def _overloads(self) -> None:
        for olds, news in self._groups(_family):
            family = self._families(_start(news[0])).get(_family(signature_of(news[0])), [])
            others = [name for name in family if name not in self.free]
            for old, new, is_doubtful in _changed_overloads(olds, news, others):
                self._pair(old, new, is_guess=is_doubtful)

    @cached_property
    def _sorted(self) -> SortedNames:
        return SortedNames(self.new.by_name)

    def _with_start(self, start: str) -> list[str]:
        """List the new names that may be overloads, without demangling any."""
        return [name for name in self._sorted.starting_with(start) if _start(name) == start]

    def _other_names(self) -> None:
        """Pair the names that changed their linkage or their namespace."""
        index = NameIndex(dict(self.free))
        for name in list(self.waiting):
            wanted = signature_of(name)
            is_template = any(component.arguments for component in wanted.name)
            forms = [] if is_template else near_matches.other_forms(wanted, index)[:_BATCH]
            forms = [form for form in forms if not is_renamed(name, form, self.new.machine)]
            if not self._pair_with_one_of(name, forms):
                moved = near_matches.relocated(wanted, index, self.scope_exists)
                self._pair_with_one_of(name, moved)

    def _pair_with_one_of(self, name: str, candidates: Iterable[str]) -> bool:
        free = [candidate for candidate in candidates if candidate in self.free]
        for old, new in _assigned([name], free, Degree.SAME):
            self._pair(old, new)
        return name in self.pairs

    def _to_bases(self) -> None:
        classes, fresh = BaseClasses(Pool([self.new])), NameIndex(dict(self.free))
        for name in list(self.waiting):
            wanted = signature_of(name)
            found = classes.moved_member(wanted, fresh) if wanted.access else None
            if found and found.name in self.free:
                self._take(name, Successor(found.name, Cause.MOVED_TO_BASE, found.summary))


def _start(name: str) -> str:
    """Take the part of a linker name that all its overloads share."""
    return name.partition("@@")[0] if name.startswith("?") else ""


def _same_core_types(signature: Signature) -> Hashable:
    return _family(signature), signature.parameters is None, core_types(signature)


def _family(signature: Signature) -> Hashable:
    arguments = "".join([part.arguments for part in signature.name])
    return bases(signature.name), without_scopes(arguments)
