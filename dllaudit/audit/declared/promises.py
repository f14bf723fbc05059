"""Which declarations leave it to a library to export something."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from dllaudit.audit.declared.classes import Placed
from dllaudit.audit.declared.entities import Entity, path_of
from dllaudit.audit.declared.index import Declarations
from dllaudit.audit.declared.overloads import Fit
from dllaudit.model.headers import ANONYMOUS_NAMESPACE, UNNAMED, Condition, Declaration, Header
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Component, Signature, bases, is_within
from dllaudit.names.tokens import split_list

# A program or a DLL defines these for itself.
_ENTRY_POINTS = {("main",), ("wmain",), ("WinMain",), ("wWinMain",), ("DllMain",)}
_LENGTH_FROM_A_TEST = re.compile(r"\[[^\]]*[?!]")


class Promise(NamedTuple):
    """A function or variable that headers declare, and that a consumer cannot compile itself."""

    entity: Entity
    # The explicit instantiation that makes a class template's member one.
    instantiation: Placed | None = None

    @property
    def header(self) -> Header:
        return self.instantiation.header if self.instantiation else self.entity.header

    @property
    def condition(self) -> Condition:
        """The tests around its instantiation."""
        placed = self.instantiation
        return placed.header.condition + placed.head.condition if placed else ()

    @property
    def line(self) -> int:
        return (self.instantiation.head if self.instantiation else self.entity.declaration).line


class Promises:
    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations

    @cached_property
    def every(self) -> list[Promise]:
        return [promise for entity in self.declarations for promise in self._of(entity)]

    def _of(self, entity: Entity) -> list[Promise]:
        first, every = entity.declaration, entity.declarations
        if any(each.is_pure or each.is_deleted for each in every):
            return []
        if any(each.instantiation for each in every):
            # One that is not `extern` is compiled by whoever includes the header.
            return [Promise(entity)] if all(e.instantiation != "definition" for e in every) else []
        if first.template_parameters:
            return self._of_instantiations(entity)
        if (entity.is_defined and not entity.definition_test) or _is_assertion(first):
            return []
        path = bases(first.name)
        is_local = any(part == ANONYMOUS_NAMESPACE or part.startswith(UNNAMED) for part in path)
        # Written with its scope, a friend names what some other header declares.
        is_foreign = first.is_friend and first.is_qualified
        return [] if is_local or is_foreign or path in _ENTRY_POINTS else [Promise(entity)]

    def _of_instantiations(self, entity: Entity) -> list[Promise]:
        owner, first = entity.owner, entity.declaration
        if owner is None or first.template_parameters != owner.head.template_parameters:
            return []
        is_inline = first.is_defined or any(each.says_inline for each in entity.declarations)
        if is_inline or owner.head.name[-1].arguments:
            return []
        name = bases(owner.head.name)
        return [
            Promise(entity, each)
            for each in self.declarations.classes.instantiations(name)
            if is_within(bases(each.head.name), name)
            # `extern` keeps a consumer from compiling even what a header defines.
            if each.head.instantiation == "extern" or not entity.is_defined
        ]

    def annotation(self, promise: Promise) -> str | None:
        stated = promise.instantiation and promise.instantiation.head.annotation
        return stated or self.declarations.annotation(promise.entity)

    def signature(self, promise: Promise) -> Signature:
        """Spell it as its linker name would, as far as the headers tell."""
        found, overloads = promise.entity.declaration, self.declarations.overloads
        if found.is_c:
            return Signature(found.name[-1:], language="c")
        name, bound = found.name, self._arguments(promise)
        if bound:
            owner = Component(name[-2].base, f"<{', '.join(bound.values())}>")
            name = (*name[:-2], owner, name[-1])
        parameters = overloads.parameters(found, bound)
        return Signature(name, parameters=parameters, qualifiers=found.qualifiers)

    def _arguments(self, promise: Promise) -> Mapping[str, str]:
        if promise.instantiation is None:
            return {}
        stated = split_list(promise.instantiation.head.name[-1].arguments[1:-1])
        types = map(self.declarations.overloads.parser.type, stated)
        return dict(zip(promise.entity.declaration.template_parameters, types, strict=False))

    def is_kept_by(self, promise: Promise, link_name: str) -> bool:
        """Whether an export of the promise's entity is for its template arguments."""
        if promise.instantiation is None:
            return True
        real = split_list(signature_of(link_name).name[-2].arguments[1:-1])
        pairs = zip(self._arguments(promise).values(), real, strict=False)
        return all(self.declarations.overloads.fit(*pair, ()) for pair in pairs)

    def is_also_in(self, promise: Promise, earlier: "Promises") -> bool:
        """Whether earlier headers promised the same to the same audience, however spelled."""
        found = promise.entity.declaration
        is_private = self.declarations.is_private(promise.entity)
        for entity in earlier.declarations.named(path_of(found)):
            then = entity.declaration
            if earlier.declarations.is_private(entity) and not is_private:
                continue
            if not (found.is_c and then.is_c) and not self._are_alike(promise.entity, entity):
                continue
            arguments = [[*earlier._arguments(each).values()] for each in earlier._of(entity)]
            if [*self._arguments(promise).values()] in arguments:
                return True
        return False

    def _are_alike(self, one: Entity, other: Entity) -> bool:
        a, b = one.declaration, other.declaration
        if a.parameters is None or b.parameters is None:
            return a.parameters == b.parameters
        return (len(a.parameters), a.qualifiers, a.name[-1]) == (
            len(b.parameters),
            b.qualifiers,
            b.name[-1],
        ) and all(fit >= Fit.LIKELY for fit in self.declarations.overloads.agreement(a, b))


def _is_assertion(found: Declaration) -> bool:
    """Whether it is C's old static assertion, an array whose length is negative if a test fails."""
    types = (found.type, *(found.parameters or ()))
    return (
        found.is_generated and not found.annotation and any(map(_LENGTH_FROM_A_TEST.search, types))
    )
