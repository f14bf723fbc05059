"""The types that one DLL's exports lead to, as facts that need no PDB and no header any more."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from dllaudit.model.types import (
    Array,
    Definition,
    Function,
    Named,
    Pointer,
    Record,
    Type,
    VirtualTable,
)

# What the place of a definition says about it:
#   public    it is in a public header
#   unknown   it is in some header, and nothing says which are public
#   other     it is elsewhere, and is here as a part of something else or for an exported member
#   standard  it is the standard library's, of which only the size counts
Visibility: TypeAlias = Literal["public", "unknown", "other", "standard"]
# How one thing depends on a type: it is a member of it, holds one or an array of them, takes or
# returns it by value, or points to it.
Use: TypeAlias = Literal["owner", "part", "element", "passed", "pointer"]


class Link(NamedTuple):
    """One use of a class or enum."""

    target: Named
    use: Use
    # The field, virtual function or export that has it. Empty for a base.
    member: str

    @property
    def is_held(self) -> bool:
        return self.use in ("part", "element")


@dataclass(frozen=True, slots=True)
class Reached:
    """A class or enum that an export leads to."""

    definition: Definition
    visibility: Visibility
    tables: tuple[VirtualTable, ...] = ()
    # Of a standard template, the other types in its name. Its fields need not show them.
    arguments: tuple[Named, ...] = ()

    def members(self) -> Iterator[tuple[str, Type]]:
        """Its bases, which have no name, its fields and its virtual functions."""
        if isinstance(self.definition, Record):
            yield from (("", base.type) for base in self.definition.bases)
            yield from ((field.name, field.type) for field in self.definition.fields)
            yield from ((one.name, one.type) for table in self.tables for one in table.virtuals)

    def links(self) -> Iterator[Link]:
        for name, found in self.members():
            yield from links_in(found, name)
        yield from (Link(argument, "pointer", "") for argument in self.arguments)


@dataclass(frozen=True)
class PublicTypes:
    """The types of one DLL's exports, and the definitions that those lead to."""

    # By the export's label. An export that the PDB does not describe is absent.
    exports: Mapping[str, Type]
    # By `Named.index`. A type that is absent is opaque.
    reached: Mapping[int, Reached]
    # The class of each exported member or table, by the export's label.
    owners: Mapping[str, Named]
    # Whether anything said which headers are public.
    has_headers: bool = False
    # The labels of the exports that the PDB does not describe.
    untyped: tuple[str, ...] = ()
    # The names of the types that lie deeper than the limit.
    cut: tuple[str, ...] = ()

    def of(self, named: Named) -> Reached | None:
        return None if named.index is None else self.reached.get(named.index)

    def links(self) -> Iterator[Link]:
        """Yield each use of a class or enum, by an export or by another type."""
        for found in self.exports.values():
            yield from links_in(found, "")
        for reached in self.reached.values():
            yield from reached.links()

    @property
    def public_names(self) -> set[str]:
        found = (one.definition for one in self.reached.values() if one.visibility == "public")
        return {definition.name for definition in found if not definition.is_anonymous}

    @cached_property
    def undefined(self) -> dict[str, Named]:
        """By name, the types that something leads to and that have no definition here."""
        targets = (link.target for link in self.links())
        return {target.name: target for target in targets if not self.of(target)}

    @property
    def opaque(self) -> set[str]:
        """The names of the types that the PDB defines, and consumers can only point to."""
        defined = {name for name, named in self.undefined.items() if named.index is not None}
        return defined.difference(self.cut)


def links_in(start: Type, member: str) -> Iterator[Link]:
    """The classes and enums in a type."""
    pending: list[tuple[Type, Use]] = [(start, "part")]
    for found, use in pending:
        if isinstance(found, Named):
            yield Link(found, use, member)
        elif isinstance(found, Pointer):
            pending.append((found.target, "pointer"))
        elif isinstance(found, Array):
            pending.append((found.element, "element" if use == "part" else use))
        elif isinstance(found, Function):
            pending += [(part, "passed") for part in (found.returns, *found.parameters)]


def functions_in(start: Type) -> Iterator[Function]:
    """Yield the function types in a type, such as those of its callbacks."""
    pending = [start]
    for found in pending:
        if isinstance(found, Pointer):
            pending.append(found.target)
        elif isinstance(found, Array):
            pending.append(found.element)
        elif isinstance(found, Function):
            yield found
            pending += (found.returns, *found.parameters)
