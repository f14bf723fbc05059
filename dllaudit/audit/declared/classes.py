"""The classes that headers define, with their bases and members."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from dllaudit.model.headers import Base, Class, Declaration, Header
from dllaudit.names.index import Bases
from dllaudit.names.signature import bases
from dllaudit.names.tokens import is_word, tokenize


class Placed(NamedTuple):
    """A class's head, and the header that has it."""

    header: Header
    head: Class

    @property
    def outer(self) -> "Placed | None":
        """The class in whose body it stands."""
        return placed_at(self.header, self.head.owner)


def placed_at(header: Header, index: int | None) -> Placed | None:
    return None if index is None else Placed(header, header.contents.classes[index])


def written_name(base: Base) -> Bases:
    """Give a base's qualified name as it is written, without template arguments."""
    return tuple(filter(is_word, tokenize(base.type)))


class Classes:
    def __init__(self, headers: Sequence[Header]) -> None:
        self._definitions: dict[str, list[Placed]] = defaultdict(list)
        self._heads: dict[str, list[Placed]] = defaultdict(list)
        self._by_name = {header.name: header for header in headers}
        for header in headers:
            for head in header.contents.classes:
                self._definitions[head.name[-1].base].append(Placed(header, head))
            for head in header.contents.class_heads:
                self._heads[head.name[-1].base].append(Placed(header, head))
        self.ending_in = cache(self._ending_in)
        self.annotation = cache(self._annotation)
        self.is_private = cache(self._is_private)
        self._members_by_class = cache(_members_by_class)

    def _ending_in(self, name: Bases) -> list[Placed]:
        """List the definitions whose qualified name ends so."""
        found = self._definitions.get(name[-1], ())
        return [each for each in found if bases(each.head.name)[-len(name) :] == name]

    def named(self, name: Bases) -> list[Placed]:
        """List the definitions of this class, and its specializations."""
        return [each for each in self.ending_in(name) if len(each.head.name) == len(name)]

    def forward_declarations(self, name: Bases) -> list[Placed]:
        """List those of its forward declarations that have an export macro."""
        heads = self._heads.get(name[-1], ())
        return [e for e in heads if _is_annotated_forward(e.head) and bases(e.head.name) == name]

    def _annotation(self, placed: Placed) -> str | None:
        """Give its export macro. It takes on that of a forward declaration that precedes it."""
        if placed.head.annotation:
            return placed.head.annotation
        forwards = self.forward_declarations(bases(placed.head.name))
        reached = self._reached_from(placed.header) if forwards else set()
        return next((head.annotation for header, head in forwards if header.name in reached), None)

    def _reached_from(self, header: Header) -> set[str]:
        """Name a header and those that it includes, at any depth."""
        pending, names = [header], {header.name}
        for each in pending:
            new = set(each.includes) - names
            names |= new
            pending += (self._by_name[name] for name in new if name in self._by_name)
        return names

    def _is_private(self, placed: Placed) -> bool:
        """Whether it is a private nested class or lies in one, even if defined outside that."""
        if placed.head.access == "private":
            return True
        if outer := placed.outer:
            return self.is_private(outer)
        name = bases(placed.head.name)
        heads = (each for each in self._heads.get(name[-1], ()) if each.outer)
        return any(bases(each.head.name) == name and self.is_private(each) for each in heads)

    def instantiations(self, name: Bases) -> list[Placed]:
        """List the explicit instantiations of a class template, wherever they stand."""
        heads = self._heads.get(name[-1], ())
        return [each for each in heads if each.head.instantiation]

    def members(self, placed: Placed) -> list[Declaration]:
        return self._members_by_class(placed.header).get(placed.head, [])

    def base_of(self, placed: Placed, base: Base) -> list[Placed]:
        """Find a base's definitions, from the innermost scope outwards."""
        scope, path = bases(placed.head.name[:-1]), written_name(base)
        spellings = (scope[:depth] + path for depth in range(len(scope), -1, -1) if path)
        return next(filter(None, map(self.ending_in, spellings)), [])

    def ancestors(self, placed: Placed) -> Iterator[Placed]:
        """List its bases that the headers define, nearest first."""
        pending, seen = [placed], {placed}
        for derived in pending:
            for base in derived.head.bases:
                new = [each for each in self.base_of(derived, base) if each not in seen]
                seen.update(new)
                pending += new
                yield from new


def _is_annotated_forward(head: Class) -> bool:
    return head.annotation is not None and not head.instantiation


def _members_by_class(header: Header) -> dict[Class, list[Declaration]]:
    members = defaultdict(list)
    for declaration in header.contents.declarations:
        if declaration.owner is not None:
            members[header.contents.classes[declaration.owner]].append(declaration)
    return members
