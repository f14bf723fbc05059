"""Finds what an export macro would have to cover for a symbol: a declaration, or a whole class."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from dllaudit.audit.declared.classes import Placed
from dllaudit.audit.declared.entities import Entity, Site, place_of
from dllaudit.audit.declared.index import Declarations
from dllaudit.audit.problem import Declared
from dllaudit.model.build import Build
from dllaudit.model.headers import Declaration, Header
from dllaudit.names.difference import without_scopes
from dllaudit.names.index import Bases, identifiers_in, matches
from dllaudit.names.signature import Signature, bases
from dllaudit.names.tokens import WILDCARD
from dllaudit.prose import Message, listing


class Target(NamedTuple):
    """One function or variable, or one class."""

    # None for a class.
    entity: Entity | None
    # The class that has to carry the macro, or that may already.
    owner: Placed | None
    header: Header
    place: Declared
    annotation: str | None
    # The consumers of the build see a definition.
    is_inline: bool = False

    @property
    def sites(self) -> tuple[Site, ...]:
        """Its declarations, without a definition that only a header-only build sees."""
        sites = self.entity.sites if self.entity else ()
        return sites if self.is_inline else tuple(s for s in sites if not s.declaration.is_defined)

    @property
    def declarations(self) -> list[Declaration]:
        return [site.declaration for site in self.sites]

    @property
    def is_data(self) -> bool:
        return self.entity is not None and self.entity.declaration.parameters is None

    @property
    def is_private(self) -> bool:
        return self.entity is not None and self.entity.declaration.access == "private"

    @property
    def is_member_template(self) -> bool:
        return self.entity is not None and self.entity.is_member_template


def places(found: Iterable[Declared]) -> str:
    return listing([str(place) for place in found])


def ambiguity(targets: list[Target]) -> Message:
    return Message("several declarations fit: {at}", at=places(each.place for each in targets))


class Targets:
    def __init__(self, declarations: Declarations, build: Build) -> None:
        self.declarations, self.build = declarations, build
        self.classes = declarations.classes

    def of_entity(self, entity: Entity) -> Target:
        annotation = self.declarations.annotation(entity)
        is_inline = self.declarations.is_inline(entity, self.build)
        return Target(entity, entity.owner, entity.header, entity.place, annotation, is_inline)

    def of_class(self, name: Bases) -> list[Target]:
        """List a class's definitions, without its specializations."""
        return [_whole(each) for each in self.classes.named(name) if _is_primary(each)]

    def locate(self, wanted: Signature) -> list[Target]:
        """List the best fits. More than one means that the headers leave it open."""
        name = bases(wanted.name)
        if len(name) > 1 and name[-1] == WILDCARD:
            return self.of_class(name[:-1])
        found = list(map(self.of_entity, self.declarations.locate(wanted)))
        if any(target.is_inline for target in found):
            return self._extern_classes(wanted) or found
        return found

    def _extern_classes(self, wanted: Signature) -> list[Target]:
        """Find the `extern template class` that keeps a consumer from making its own copy."""
        scope = wanted.scope
        if not scope or not scope[-1].arguments:
            return []
        spell = self.declarations.overloads.parser.arguments
        return [
            _whole(each)
            for each in self.classes.instantiations(bases(scope))
            if each.head.instantiation == "extern"
            and without_scopes(spell("", each.head.name[-1].arguments or "<>"))
            == without_scopes(scope[-1].arguments)
        ]

    def has_match(self, pattern: Signature) -> bool:
        """Whether a selector with wildcards fits the name of any declaration."""
        names = (Signature(entity.declaration.name) for entity in self.declarations)
        return any(matches(Signature(pattern.name), name) for name in names)

    def macro_call(self, wanted: Signature) -> Declared | None:
        """Find a call of an unknown macro that is given this name, and so may declare it."""
        return next(iter(self._unknown_calls.get(wanted.name[-1].base.lstrip("~"), ())), None)

    @cached_property
    def _unknown_calls(self) -> dict[str, list[Declared]]:
        calls = defaultdict(list)
        for header in self.declarations.headers:
            for text, line in header.contents.unknown_calls:
                for word in identifiers_in(text):
                    calls[word].append(Declared(header.name, line, header.path))
        return calls


def _is_primary(placed: Placed) -> bool:
    return not placed.head.name[-1].arguments


def _whole(placed: Placed) -> Target:
    return Target(None, placed, placed.header, place_of(*placed), placed.head.annotation)
