"""Follows a consumer's imports to every type that it can get hold of."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from dllaudit.audit.compare.layouts.builds import BuildLayouts
from dllaudit.audit.compare.layouts.rtti import Hierarchy
from dllaudit.audit.problem import Problem
from dllaudit.model.binary import Symbol
from dllaudit.model.classes import ClassLayout
from dllaudit.names.class_names import comparable, is_standard, mentions, names_in, path_of_name
from dllaudit.names.index import Bases
from dllaudit.names.signature import is_within

if TYPE_CHECKING:
    from dllaudit.audit.declared.type_links import Described, TypeLinks


class Reach:
    """The types of the old build that some exports and classes lead to, at any depth.

    PDBs, headers and the linker names of virtual functions each show some ways. A function that
    none of them describes may lead to any class of its DLL.
    """

    def __init__(self, since: BuildLayouts, symbols: list[Symbol], used: Iterable[str]) -> None:
        """`used` names, as `comparable`, the classes that the consumer is seen to use."""
        self._since = since
        # As `comparable`.
        self._names = set(used)
        self._declared: list[Described] = []
        # The new names of the DLLs in which it calls a function of unknown type.
        self._open_dlls: set[str] = set()
        for dll in since.dlls:
            own = [symbol for symbol in symbols if symbol.dll == dll.old.name]
            self._names.update(map(comparable, dll.reach(own)))
            for symbol in own:
                if symbol.forwarder or symbol.label.startswith("?"):
                    continue
                if dll.types and symbol.label in dll.types.old.exports:
                    continue
                declared = self._links.of_export(_c_name(dll.old.name_of(symbol) or ""))
                self._declared += declared
                if not declared:
                    self._open_dlls.add(dll.new.name)
        pending = list(self._names)
        for name in pending:
            fresh = set(self._follow(name)) - self._names
            self._names |= fresh
            pending += fresh

    def has(self, change: Problem) -> bool:
        """Whether some way is known to lead to the type of this change."""
        name = comparable(change.subject or "")
        path = path_of_name(name)
        declared = self._from_headers.get(path[-1], ())
        return name in self._names or any(is_within(path, other) for other in declared)

    def may_have(self, change: Problem) -> bool:
        """Whether a function of unknown type may lead to it."""
        return change.dll in self._open_dlls

    @cached_property
    def _links(self) -> "TypeLinks":
        from dllaudit.audit.declared.type_links import TypeLinks

        return TypeLinks(self._since.old.headers.parsed)

    @cached_property
    def _from_headers(self) -> dict[str, list[Bases]]:
        by_leaf = defaultdict(list)
        for described in self._links.closure(self._declared).difference(self._declared):
            by_leaf[described.name[-1]].append(described.name)
        return by_leaf

    def _follow(self, name: str) -> Iterator[str]:
        """Name the bases of a class, and the types in its virtual functions' signatures."""
        if is_standard(name):
            return
        declared = self._links.of_type(path_of_name(name))
        self._declared += declared
        found = [
            (dll, dll.tables.before, layout)
            for dll in self._since.dlls
            if dll.tables
            for layout in dll.tables.before.named(name)
        ]
        # A DLL that only uses a class may have a copy of its table.
        for dll, side, layout in [each for each in found if each[2].is_exported] or found:
            yield from _named_by(side, layout)
            is_described = any(not each.is_partial for each in declared) or (
                dll.types and name in dll.types.settled
            )
            if not is_described and _has_unnamed_slots(side, layout):
                self._open_dlls.add(dll.new.name)


def _c_name(export: str) -> str:
    """Give `f` for `_f@8`, as x86 spells a `__stdcall` function."""
    return export.removeprefix("_").strip("@").partition("@")[0] if "@" in export else export


def _named_by(side: Hierarchy, layout: ClassLayout) -> Iterator[str]:
    yield from (comparable(base.name) for base in layout.bases)
    for table in layout.tables:
        yield from mentions(name for slot in table.slots for name in slot.symbols).named
        # Overrides in derived classes name the pure ones.
        for slot in side.table(layout, table).slots.values():
            yield from names_in(", ".join((slot.returns, *slot.parameters)))


def _has_unnamed_slots(side: Hierarchy, layout: ClassLayout) -> bool:
    tables = (side.table(layout, table) for table in layout.tables)
    return any(not slot.methods for table in tables for slot in table.slots.values())
