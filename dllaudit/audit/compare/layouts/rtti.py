"""Compares the classes of two builds of one DLL as RTTI shows them."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from dllaudit.audit.compare.layouts.classes import (
    Base,
    ClassShape,
    Slot,
    Table,
    base_changes,
    size_change,
    table_changes,
)
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.public.classes import ClassExposure, is_library_class
from dllaudit.audit.rules import Rule
from dllaudit.formats.rtti.locators import MemberIndex
from dllaudit.grouping import grouped
from dllaudit.model import classes as rtti
from dllaudit.model.classes import Classes, ClassLayout
from dllaudit.names.class_names import DESTRUCTOR, class_name, comparable, leaf_of_key, leaf_of_name
from dllaudit.names.index import SortedNames
from dllaudit.names.linker_name import signature_of
from dllaudit.prose import Message


class ClassChange(NamedTuple):
    """A change, with the class whose bases may show what it follows from."""

    layout: ClassLayout
    change: Problem


@lru_cache(1 << 15)
def _slot(slot: rtti.Slot, is_trusted: bool) -> Slot:
    if slot.kind == "destructor":
        return Slot(frozenset([DESTRUCTOR]))
    if not slot.symbols or not (is_trusted or slot.dll):
        return Slot(is_pure=slot.kind == "pure")
    signature = signature_of(slot.symbols[0])
    return Slot(slot.methods, signature.type, signature.parameters or ())


def table_of(slots: Iterable[rtti.Slot], is_exported: bool) -> Table:
    """Adapt a table of a binary. Unless its class is exported, only imports name its slots."""
    # A method that is not exported can be folded onto one that is.
    return Table(dict(enumerate(_slot(slot, is_exported) for slot in slots)), is_exact=False)


def table_name(table: rtti.Table) -> str:
    return " in ".join(map(class_name, reversed((table.key or "").split())))


class Hierarchy:
    """Gives the classes of one binary as shapes."""

    def __init__(self, classes: Classes) -> None:
        self.classes = classes

    def shape(self, layout: ClassLayout) -> ClassShape:
        tables = {table_name(t): self.table(layout, t) for t in layout.tables if t.key is not None}
        # By name, as the key of a class in an unnamed namespace differs from build to build.
        bases = {Base(base.name, base.offset, base.is_virtual) for base in layout.bases}
        return ClassShape(layout.name, tables, sorted(bases, key=lambda b: b.row), layout.size)

    def table(self, layout: ClassLayout, table: rtti.Table) -> Table:
        """Adapt a table, naming its pure and folded functions by derived classes' overrides."""
        own = table_of(table.slots, layout.is_exported)
        unnamed = own.slots.keys() - own.certain.keys()
        if table.key != "" or not unnamed:
            return own
        tables = (t for key in self._derived.get(layout.key, ()) for t in self.classes[key].tables)
        # Most derived classes leave those slots as they are, and so have nothing to tell.
        overriding = dict.fromkeys(
            other.slots
            for other in tables
            if layout.key in other.serves
            and any(at < len(other.slots) and other.slots[at] != table.slots[at] for at in unnamed)
        )
        slots = dict(own.slots)
        for other in (table_of(each, is_exported=True) for each in overriding):
            for place in unnamed.intersection(other.certain):
                slots[place] = other.slots[place]._replace(is_pure=own.slots[place].is_pure)
        return Table(slots, is_exact=False)

    def named(self, name: str) -> Iterator[ClassLayout]:
        """Find the classes whose name is this, as `comparable`."""
        for key in self._by_leaf.get(leaf_of_name(name), ()):
            if comparable(class_name(key)) == name:
                yield self.classes[key]

    @cached_property
    def _by_leaf(self) -> dict[str, list[str]]:
        return grouped(self.classes, leaf_of_key)

    @cached_property
    def _derived(self) -> dict[str, list[str]]:
        """The exported classes that derive from each class."""
        derived = defaultdict(list)
        for key in (key for key, is_exported in self.classes.exported.items() if is_exported):
            for base in dict.fromkeys(self.classes.bases_of(key)):
                derived[base].append(key)
        return dict(derived)


class RttiComparison:
    """The classes of one DLL in two builds. `exports` are the old build's."""

    def __init__(self, old: Classes, new: Classes, exports: list[str]) -> None:
        self.old, self.new, self.exports = old, new, exports
        self.before, self.after = Hierarchy(old), Hierarchy(new)
        self.exposure = ClassExposure(old, exports)

    @property
    def has_tables(self) -> bool:
        """Whether there is anything to compare: a class of the library's that both builds show."""
        return any(key in self.new and is_library_class(key) for key in self.old)

    def changes(self, elsewhere: Container[str]) -> Iterator[ClassChange]:
        """Report the changes. `elsewhere` has the keys that any DLL of the build exports."""
        found = {key: self._of_class(key) for key in self.exposure.exported if self._differs(key)}
        # An interface has only pure slots, so what moved in it shows in a derived class alone.
        tables = (table for key in found if found[key] for table in self.old[key].tables)
        for key in sorted({key for table in tables for key in table.serves} - found.keys()):
            is_here = key in self.old and (self.old.exported[key] or key not in elsewhere)
            if is_here and key in self.new and is_library_class(key):
                found[key] = self._of_class(key)
        for key in self.exposure.perhaps_named():
            if key not in found and key not in elsewhere and self._differs(key):
                found[key] = self._of_unexported(key)
        for key, changes in found.items():
            yield from (ClassChange(self.old[key], change) for change in changes)
        yield from self._turned_polymorphic()

    def _differs(self, key: str) -> bool:
        return key in self.new and self.old[key] != self.new[key]

    def _of_class(self, key: str) -> list[Problem]:
        old, new = self.before.shape(self.old[key]), self.after.shape(self.new[key])
        changes = base_changes(old, new) + table_changes(old, new)
        if old.size and new.size and old.size != new.size:
            circumstance = None if self.exposure.is_sized(self.old[key]) else Circumstance.UNPLACED
            changes.append(size_change(old.name, old.size, new.size, circumstance))
        return changes

    def _of_unexported(self, key: str) -> list[Problem]:
        changes = self._of_class(key)
        use = self.exposure.use_of(self.old[key]) if changes else None
        if use == "value":
            return changes
        return [replace(c, circumstance=Circumstance.UNCERTAIN) for c in changes] if use else []

    def _turned_polymorphic(self) -> Iterator[ClassChange]:
        """Report the classes that got a first virtual function. Only exports show the old ones."""
        fresh = (key for key, is_own in self.new.exported.items() if is_own and key not in self.old)
        exports = SortedNames(self.exports)
        for key in filter(is_library_class, fresh):
            # With either of these, the binary would have had the table of a polymorphic class.
            was_whole = exports.has(f"??0{key}") or exports.has(f"??4{key}")
            if not was_whole or exports.has(f"??_7{key}") or not self.new[key].tables:
                continue
            members = MemberIndex(name for name in self.exports if key.partition("@")[0] in name)
            if not members.virtual_methods(key):
                change = Problem(
                    Rule.VIRTUALS_CHANGED,
                    Message(
                        "`{subject}` had no virtual function and has {new}, "
                        "so a pointer to their table moves its fields"
                    ),
                    subject=class_name(key),
                    old=0,
                    new=sum(len(table.slots) for table in self.new[key].tables),
                )
                yield ClassChange(self.new[key], change)

    def unnamed_slots(self) -> tuple[int, int]:
        """Count the exported classes' slots that have no single name, and all their slots."""
        tables = (table for key in self.exposure.exported for table in self.old[key].tables)
        slots = [slot for table in tables for slot in table.slots]
        named = sum(slot.kind == "destructor" or len(slot.symbols) == 1 for slot in slots)
        return len(slots) - named, len(slots)
