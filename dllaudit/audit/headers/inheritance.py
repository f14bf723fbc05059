"""Explains a member that its class does not declare. Exports suggest a base, and headers know."""

from dataclasses import replace

from dllaudit.audit.declared.classes import Placed, written_name
from dllaudit.audit.declared.entities import Entity
from dllaudit.audit.declared.index import Declarations
from dllaudit.audit.problem import Declared, Result
from dllaudit.audit.rules import Cause, Status
from dllaudit.model.binary import Symbol
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Signature, bases, is_constructor_or_destructor, spell
from dllaudit.names.similarity import copying_kind
from dllaudit.prose import Message

BASE_CAUSES = (Cause.INHERITED_CONSTRUCTOR, Cause.MOVED_TO_BASE)


def from_bases(result: Result, wanted: Signature, declarations: Declarations) -> Result | None:
    """Explain a result by its class's bases. None if the class's definition adds nothing."""
    scope = bases(wanted.scope)
    defined = declarations.classes.named(scope) if scope else []
    if len(defined) != 1 or result.need.selector.has_wildcard:
        return None
    (placed,) = defined
    ancestors = list(declarations.classes.ancestors(placed))
    family = (placed, *ancestors)
    knows_all = all(declarations.classes.base_of(c, b) for c in family for b in c.head.bases)
    bare = replace(result, status=Status.MISSING, detail="", remedy="", candidates=())
    if not is_constructor_or_destructor(wanted.name):
        # A member of the same name would hide the base's.
        is_hidden = declarations.named(bases(wanted.name))
        if not is_hidden and (entity := _in_ancestor(wanted, ancestors, declarations)):
            return replace(
                bare,
                cause=Cause.MOVED_TO_BASE,
                summary=Message(
                    "declared by `{base}`, a base class of `{owner}`",
                    base=spell(entity.declaration.name[:-1]),
                    owner=spell(wanted.scope),
                ),
                candidates=_of_class(result, entity),
                declaration=entity.place,
            )
    elif (using := _inherited_constructors(placed)) and wanted.parameters:
        entity = _in_ancestor(wanted, ancestors, declarations)
        # Of a base outside the headers, such as `std::runtime_error`, any form may be one.
        if not copying_kind(wanted) and (
            entity or (not knows_all and result.status is Status.MISSING)
        ):
            return replace(
                bare,
                cause=Cause.INHERITED_CONSTRUCTOR,
                summary=Message("a constructor inherited with `using {name}`", name=using[0]),
                candidates=_of_class(result, entity) if entity else (),
                declaration=Declared(placed.header.name, using[1], placed.header.path),
            )
    if result.cause in BASE_CAUSES and knows_all:
        cause = Cause.OTHER_VERSION if result.need.at_load else None
        summary = "not exported, and the headers show that it is not inherited"
        return replace(bare, cause=cause, summary=summary)
    return None


def _inherited_constructors(placed: Placed) -> tuple[str, int] | None:
    """Find its `using Base::Base`, and the line of that."""
    names = {name for base in placed.head.bases for name in written_name(base)[-1:]}
    for text, line in placed.head.usings:
        scope, _, leaf = text.rpartition("::")
        if leaf in names or scope.rpartition("::")[2] == leaf:
            return text, line
    return None


def _in_ancestor(
    wanted: Signature, ancestors: list[Placed], declarations: Declarations
) -> Entity | None:
    for _, base in ancestors:
        leaf = base.name[-1] if is_constructor_or_destructor(wanted.name) else wanted.name[-1]
        if found := declarations.locate(wanted._replace(name=(*base.name, leaf))):
            return found[0]
    return None


def _of_class(result: Result, entity: Entity) -> tuple[Symbol, ...]:
    """Pick the candidates that the headers bear out."""
    scope = bases(entity.declaration.name[:-1])
    return tuple(s for s in result.candidates if bases(signature_of(s.label).scope) == scope)
