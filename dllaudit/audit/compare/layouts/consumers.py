"""What a consumer shows of layouts: which types it uses, and which it was built with."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from dllaudit.audit.compare.layouts.classes import Table, base_changes, virtual_moved
from dllaudit.audit.compare.layouts.rtti import ClassChange, Hierarchy, table_name, table_of
from dllaudit.audit.layouts import Sides
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.public.classes import is_library_class
from dllaudit.audit.rules import Rule
from dllaudit.model import classes as rtti
from dllaudit.model.binary import Symbol
from dllaudit.model.classes import Classes, ClassLayout
from dllaudit.model.module import Module
from dllaudit.names.class_names import class_name, comparable, mentions
from dllaudit.prose import Message

_REBUILD = "Rebuild the consumer against this build, or use the build that it was made for."


class Usage:
    """The types that a consumer uses, going by the exports that it needs and by its own classes."""

    def __init__(
        self,
        symbols: Iterable[Symbol],
        providers: list[Module],
        binaries: Iterable[Module] = (),
    ) -> None:
        self.labels = {symbol.label for symbol in symbols}
        self.providers = [Hierarchy(module.classes) for module in providers if module.classes]
        self.own = [module.classes for module in binaries if module.classes]
        self.mentions = mentions(self.labels)

    @property
    def types(self) -> set[str]:
        """The names of those that it is seen to use, as `comparable`."""
        return self._named | self._instantiated

    def names(self, subject: str) -> bool:
        """Whether a needed export is of this type or names it, or a class derived from it."""
        return comparable(subject) in self._named

    def is_broken_by(self, change: Problem) -> bool:
        """Whether the consumer uses a type in the way that makes an uncertain change a break."""
        name = comparable(change.subject or "")
        if change.circumstance is Circumstance.UNPLACED:
            return True
        if change.rule is Rule.SIZE_CHANGED:
            return name in self.mentions.sized or name in self._instantiated
        is_longer = change.rule is Rule.VIRTUALS_CHANGED and change.member is None
        return is_longer and name in self._instantiated

    @cached_property
    def _named(self) -> set[str]:
        return self._with_bases(self.mentions.named)

    @cached_property
    def _instantiated(self) -> set[str]:
        """The exported classes of which it has a table itself, or from which it derives."""
        layouts = [layout for classes in self.own for layout in classes.values() if layout.tables]
        keys = {layout.key for layout in layouts}
        keys.update(base.key for layout in layouts for base in layout.bases)
        return {
            comparable(class_name(key))
            for key in keys
            if any(provider.classes.exported.get(key) for provider in self.providers)
            or self.names(class_name(key))
        }

    def _with_bases(self, names: frozenset[str]) -> set[str]:
        layouts = (one for name in names for side in self.providers for one in side.named(name))
        return {*names, *(comparable(base.name) for layout in layouts for base in layout.bases)}


def built_with(
    own: Classes, providers: Mapping[Module, Hierarchy]
) -> dict[Module, list[ClassChange]]:
    """Compare the layouts that a binary was built with to those of each DLL that it imports from.

    It shows them only where it derives from a class, or has its own copy of the class's table.
    """
    found: dict[Module, dict[str, ClassChange]] = defaultdict(dict)
    for layout in own.values():
        for module, theirs in _provided(layout, own, providers):
            for change in _differences(layout, theirs, providers[module]):
                # Its copy of the class itself is exact, and a derived class only a bound.
                if change.key not in found[module] or layout.key == theirs.key:
                    found[module][change.key] = ClassChange(
                        theirs, replace(change, remedy=_REBUILD)
                    )
    return {
        module: sorted(each.values(), key=lambda one: one.change.rule is not Rule.VIRTUAL_MOVED)
        for module, each in found.items()
    }


def _provided(
    layout: ClassLayout, own: Classes, providers: Mapping[Module, Hierarchy]
) -> Iterator[tuple[Module, ClassLayout]]:
    """Find a consumer's class, or else its bases, in each copy of the DLL that exports them."""
    for key in filter(is_library_class, (layout.key, *(base.key for base in layout.bases))):
        homes = [module for module, side in providers.items() if side.classes.exported.get(key)]
        if homes and not own.exported.get(key):
            yield from ((m, providers[m].classes[key]) for m in homes if m.name == homes[0].name)
            # A copy answers for its bases, whose own copies are compared too.
            if key == layout.key:
                return


def _differences(own: ClassLayout, theirs: ClassLayout, side: Hierarchy) -> Iterator[Problem]:
    is_copy = own.key == theirs.key
    bound = "" if is_copy else "at most "

    def fits(mine: int, other: int) -> bool:
        # A derived class may add virtual functions and fields of its own.
        return mine == other if is_copy else mine >= other

    for table in theirs.tables:
        if not (counterpart := _counterpart(own, theirs, table)):
            continue
        old = table_of(counterpart.slots, is_exported=False)
        new = table_of(table.slots, theirs.is_exported)
        # Names from derived classes cost time, and cannot change a plain agreement.
        if fits(old.length, new.length) and old.certain.items() <= new.certain.items():
            continue
        new = side.table(theirs, table)
        changes = list(_moves(theirs.name, table_name(table), old, new))
        if not fits(old.length, new.length):
            template = (
                "{importer} was built with {bound}{old:virtual function} in `{subject}`, "
                "which has {new}"
            )
            changes.append(
                Problem(
                    Rule.VIRTUALS_CHANGED,
                    Message(template, bound=bound),
                    subject=theirs.name,
                    old=old.length,
                    new=new.length,
                    aspect=table_name(table) or None,
                )
            )
        yield from (replace(change, sides=Sides("slot", old.rows, new.rows)) for change in changes)
    if is_copy and own.bases != theirs.bases:
        summary = Message(
            "{importer} was built with other bases of `{subject}`: `{old}` for `{new}`"
        )
        for change in base_changes(side.shape(own), side.shape(theirs)):
            yield replace(change, summary=summary) if change.old and change.new else change
    if own.size and theirs.size and not fits(own.size, theirs.size):
        template = "{importer} was built with {bound}{old:byte} for `{subject}`, which has {new}"
        summary = Message(template, bound=bound)
        yield Problem(
            Rule.SIZE_CHANGED, summary, subject=theirs.name, old=own.size, new=theirs.size
        )


def _counterpart(own: ClassLayout, theirs: ClassLayout, table: rtti.Table) -> rtti.Table | None:
    if table.key is None:
        return None
    if own.key == theirs.key:
        return next((mine for mine in own.tables if mine.key == table.key), None)
    # Its other tables are the first ones of its bases, which are compared in their turn.
    served = (mine for mine in own.tables if theirs.key in mine.serves)
    return next(served, None) if table.key == "" else None


def _moves(subject: str, table: str, own: Table, theirs: Table) -> Iterator[Problem]:
    template = "{importer} was built with `{subject}::{method}` in slot {old}, and it is in {new}"
    for place, method in own.certain.items():
        places = theirs.places.get(method, [])
        if not places or place in places:
            continue
        # Among folded functions, a slot that has no name may be the method's true one.
        is_unnamed = place < theirs.length and not theirs.methods_at(place)
        if not is_unnamed or places[0] in theirs.certain:
            new = places[0] if len(places) == 1 else " or ".join(map(str, places))
            yield virtual_moved(subject, table, method, place, new, template)
