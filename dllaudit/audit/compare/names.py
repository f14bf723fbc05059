"""What became of each DLL's exports from one build to another."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from dllaudit.audit.compare.successors import Pairings
from dllaudit.audit.loader.copies import has_sibling_tree, shared_tail, wheel_kind
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Cause, Check, Status
from dllaudit.model.binary import Symbol, machines_agree
from dllaudit.model.build import Build, Copy, nearest, stable_dll_name
from dllaudit.model.module import Module
from dllaudit.model.paths import path_parts, wheel_around
from dllaudit.names.entry_points import is_entry_point
from dllaudit.prose import Message, Text
from dllaudit.settings import Progress
from dllaudit.windows.flavours import flavour_of

SHIFTED = "an ordinal that is in use has shifted"


class Change(NamedTuple):
    """An export that now has another name, or is in another DLL."""

    old: Symbol
    new: Symbol
    # None for a move to another DLL.
    cause: Cause | None
    summary: Text

    def as_loss(self, *copies: Copy) -> Problem:
        return Problem(
            Status.CHANGED if self.cause else Status.MOVED,
            self.summary,
            self.old.dll,
            cause=self.cause,
            lost=self.old,
            candidates=(self.new,),
            copies=copies,
            check=Check.CHANGES,
        )


@dataclass
class DllChanges:
    """The changes to one DLL's exports.

    A name that moved to another DLL is also in this DLL's `removed` and the other's `added`.
    """

    old: Module | None
    new: Module | None
    removed: list[Symbol] = field(default_factory=list)
    added: list[Symbol] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    moved: list[Change] = field(default_factory=list)
    # Which copy `module` is. Set by the evidence.
    copy: Copy | None = None

    @property
    def label(self) -> str:
        return self.copy.label if self.copy else self.module.name

    @property
    def module(self) -> Module:
        module = self.new or self.old
        assert module is not None
        return module

    @property
    def lost(self) -> list[Symbol]:
        """Removed, and found in no other DLL."""
        moved = {change.old for change in self.moved}
        return [symbol for symbol in self.removed if symbol not in moved]

    @property
    def is_empty(self) -> bool:
        return bool(self.old and self.new) and not (self.removed or self.added or self.changed)

    def only(self, is_kept: Callable[[Symbol], bool]) -> "DllChanges":
        """Keep the changes to some symbols. A changed symbol goes by its old name."""
        return replace(
            self,
            removed=list(filter(is_kept, self.removed)),
            added=list(filter(is_kept, self.added)),
            changed=[change for change in self.changed if is_kept(change.old)],
            moved=[change for change in self.moved if is_kept(change.old)],
        )

    def without(self, part: "DllChanges") -> "DllChanges":
        taken = {*part.removed, *part.added, *(change.old for change in part.changed)}
        return self.only(lambda symbol: symbol not in taken)


def counterparts(old: Build, new: Build) -> list[tuple[Module | None, Module | None]]:
    """Pair each old DLL with every new one that may be its successor.

    Copies are paired within one machine and flavour, and across those only where both are left
    over. Two DLLs that were named directly are compared whatever their names.
    """
    if old.is_one_file and new.is_one_file and len(old.modules) == len(new.modules) == 1:
        return [(old.modules[0], new.modules[0])]
    successors: dict[Module, list[Module]] = defaultdict(list)
    wheels = set(map(wheel_kind, new.modules))
    for name, olds in old.by_stable_name.items():
        news = new.by_stable_name.get(name, [])
        fitting = {(o, n) for o in olds for n in news if _may_succeed(o, n, olds, new, wheels)}
        for is_alike in (_same_variant, _same_machine, lambda one, other: True):
            alike = {pair for pair in product(olds, news) if pair in fitting and is_alike(*pair)}
            pairs = [
                (o, n) for o in olds for n in _closest(o, [m for m in news if (o, m) in alike])
            ]
            claimed = {now for _, now in pairs}
            for now in (module for module in news if module not in claimed):
                pairs += [(o, now) for o in _closest(now, [m for m in olds if (m, now) in alike])]
            for then, now in pairs:
                successors[then].append(now)
            claimed.update(now for _, now in pairs)
            olds = [module for module in olds if module not in successors]
            news = [module for module in news if module not in claimed]
    paired = {now for found in successors.values() for now in found}
    return [
        *((then, now) for then in old.modules for now in successors.get(then) or (None,)),
        *((None, module) for module in new.modules if module not in paired),
    ]


def _may_succeed(
    then: Module, now: Module, olds: list[Module], new: Build, wheels: set[tuple[str, ...]]
) -> bool:
    """Whether the users of one copy can get the other. `olds` are the former's namesakes."""
    flavour = flavour_of(then)
    if flavour != flavour_of(now) and has_sibling_tree(now, flavour, new):
        return False
    was, is_now = wheel_kind(then), wheel_kind(now)
    if was != is_now and was[:1] == is_now[:1] and was in wheels:
        return False
    # The `_C.pyd` of one package is another module than that of the next.
    if was and then.name.lower().endswith(".pyd") and _folder(then) != _folder(now):
        wheel = wheel_around(then.path)
        return not any(_folder(m) == _folder(now) for m in olds if wheel_around(m.path) == wheel)
    return True


def _folder(module: Module) -> list[str]:
    """List the folders that lead to it from the top of its wheel."""
    return path_parts(module.path[len(wheel_around(module.path) or "") :].lower())[:-1]


def _same_machine(one: Module, other: Module) -> bool:
    return machines_agree(one.machine, other.machine)


def _same_variant(one: Module, other: Module) -> bool:
    return _same_machine(one, other) and flavour_of(one) == flavour_of(other)


def _closest(module: Module, alike: list[Module]) -> list[Module]:
    """Pick those whose folders are most like the module's."""
    ranks = {
        other: (other.machine == module.machine, shared_tail(module, other)) for other in alike
    }
    best = max(ranks.values(), default=None)
    return nearest(module, [other for other in alike if ranks[other] == best])


def compare_builds(
    old: Build,
    new: Build,
    ordinals_in_use: dict[Module, set[int]],
    pairings: Pairings,
    progress: Progress,
) -> list[DllChanges]:
    """Compare each DLL with its successor. One that is damaged on either side is left out."""
    pairs = counterparts(old, new)
    dlls = []
    for position, (before, after) in enumerate(pairs):
        progress("Comparing", position, len(pairs))
        if before and after:
            in_use = ordinals_in_use.get(before, set())
            dlls.append(_compare(before, after, in_use, pairings))
        elif before and not new.damaged(before.name):
            dlls.append(DllChanges(before, None, removed=before.exports))
        elif after and not old.damaged(after.name):
            dlls.append(DllChanges(None, after, added=after.exports))
    _follow_moves(dlls, new)
    return dlls


def _compare(old: Module, new: Module, in_use: set[int], pairings: Pairings) -> DllChanges:
    shifts = list(_shifted_ordinals(old, new, in_use))
    gone, fresh = _only_in(old, new), _only_in(new, old)
    changed = [
        Change(old.by_name[name], new.by_name[successor], cause, summary)
        for name, (successor, cause, summary) in sorted(pairings.between(old, new).items())
    ]
    changed += [*_changes_in_place(old, new), *shifts]
    olds, news = {change.old for change in changed}, {change.new for change in changed}
    # A nameless export can be replaced by another under the same ordinal.
    replaced = [
        symbol
        for ordinal, name in old.ordinal_names.items()
        if (symbol := old.by_ordinal.get(ordinal or 0)) and symbol.name is None
        if ordinal in new.by_ordinal and new.meaning_of(ordinal or 0) not in (None, name)
    ]
    removed = [symbol for symbol in gone + replaced if symbol not in olds]
    added = [symbol for symbol in fresh if symbol not in news]
    return DllChanges(old, new, removed=removed, added=added, changed=changed)


def _only_in(module: Module, other: Module) -> list[Symbol]:
    names = other.by_name
    return [
        symbol
        for symbol in module.exports
        if symbol.name not in names and (symbol.name or symbol.ordinal not in other.by_ordinal)
    ]


def change_in_place(before: Symbol, after: Symbol, old: Module, new: Module) -> Change | None:
    """Tell how an export that keeps its name has changed, as far as the binaries show it."""
    was, now = old.decorations.get(before.label), new.decorations.get(after.label)
    if {before.kind, after.kind} == {"code", "data"}:
        summary = Message(
            "{old} became {new}, under the same name", old=before.kind, new=after.kind
        )
    elif was and now and was != now:
        summary = Message("its import library had `{old}`, and has `{new}`", old=was, new=now)
    else:
        return None
    return Change(before, after, Cause.TYPE_CHANGED, summary)


def _changes_in_place(old: Module, new: Module) -> Iterator[Change]:
    for before in old.exports:
        after = (
            new.by_name.get(before.name) if before.name else new.by_ordinal.get(before.ordinal or 0)
        )
        is_suspect = after and (after.kind != before.kind or old.decorations)
        if after and is_suspect and (change := change_in_place(before, after, old, new)):
            yield change


def _shifted_ordinals(old: Module, new: Module, in_use: set[int]) -> Iterator[Change]:
    """Find the ordinals that are in use and have shifted. The linker renumbers others freely."""
    for ordinal in sorted(in_use.union(filter(None, old.ordinal_names))):
        name = old.meaning_of(ordinal)
        after = new.by_link_name.get(name) if name else None
        if after and after.ordinal not in (None, ordinal) and ordinal in old.by_ordinal:
            yield Change(old.by_ordinal[ordinal], after, Cause.ORDINAL_SHIFTED, SHIFTED)


def _follow_moves(dlls: list[DllChanges], new: Build) -> None:
    """Find removed names in other DLLs. One that gained a name is likelier than one that had it."""
    wanted = {symbol.name for dll in dlls for symbol in dll.removed if symbol.name}
    homes = defaultdict(list)
    for dll in dlls:
        for symbol in dll.added:
            if symbol.name and symbol.name in wanted:
                homes[symbol.name].append(dll.module)
    for module in new.modules:
        for name in module.by_name.keys() & wanted:
            homes[name].append(module)
    for dll in dlls:
        for symbol in dll.removed:
            # Another copy of the same DLL is no new home, and nor is a DLL of another variant.
            home = next((m for m in homes.get(symbol.label, ()) if _may_take_over(m, dll)), None)
            if home and not is_entry_point(symbol.label):
                summary = Message("moved from {was} to {now}", was=symbol.dll, now=home.name)
                dll.moved.append(Change(symbol, home.by_name[symbol.label], None, summary))


def _may_take_over(home: Module, dll: DllChanges) -> bool:
    is_other = stable_dll_name(home.name) != stable_dll_name(dll.module.name)
    return is_other and _same_variant(home, dll.module)
