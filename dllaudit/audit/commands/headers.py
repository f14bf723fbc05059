"""`headers`: which declarations of these headers are exported, and who needs them?"""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from dllaudit.audit.checks.declared_needs import DeclaredNeeds, Doubt, names_in_companions
from dllaudit.audit.checks.files import unreadable_problem
from dllaudit.audit.declared.entities import Entity
from dllaudit.audit.declared.index import Declarations
from dllaudit.audit.declared.promises import Promises
from dllaudit.audit.declared.shared import declarations_of
from dllaudit.audit.headers.definitions import Definitions
from dllaudit.audit.judge import findings_of
from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.problem import Circumstance, Declared, Problem
from dllaudit.audit.public.tables import PublicTables
from dllaudit.inputs.headers.header_set import HeaderSet
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build
from dllaudit.model.needs import Need
from dllaudit.model.policy import Requirements
from dllaudit.names.index import matches
from dllaudit.names.signature import Signature
from dllaudit.settings import Settings
from dllaudit.windows.dlls import is_assumed

_NEEDLESS_SPACE = re.compile(
    r" (?=[*&<>,)\[\]])|(?<=[<(\[]) |(?<=[\w>)]) (?=\()|(?<!const) (?=::)|(?<=::) |(?<=\( \*) "
)


class State(StrEnum):
    """What the listing says of a declaration."""

    NOT_EXPORTED = "not-exported"
    EXPORTED = "exported"
    INLINE = "inline"
    # Such as a template, a private member or a function of the system.
    NO_NEED = "no-need"
    NOT_CHECKED = "not-checked"


@dataclass
class Listed:
    """One declaration, with its exports and who needs it."""

    signature: Signature
    place: Declared
    # The export macro, its own or its class's.
    annotation: str | None
    is_inline: bool
    is_pure: bool
    exports: list[Symbol]
    # The headers promise an export that the build lacks.
    is_lacking: bool = False
    # Why it cannot be judged.
    doubt: Doubt | None = None
    needed_by: list[str] = field(default_factory=list)

    @property
    def is_uncertain(self) -> bool:
        return self.state is State.NOT_CHECKED

    @property
    def state(self) -> State:
        if self.is_lacking:
            return State.NOT_EXPORTED
        if self.exports:
            return State.EXPORTED
        if self.is_inline:
            return State.INLINE
        if self.needed_by and self.doubt is not Doubt.OVERLOAD and not self.is_pure:
            return State.NOT_EXPORTED
        return State.NOT_CHECKED if self.doubt else State.NO_NEED


@dataclass(frozen=True)
class HeaderListing:
    """The outcome of `headers`."""

    build: Build
    declarations: list[Listed]
    findings: list[Problem]


def list_headers(
    headers: HeaderSet, build: Build, requirements: Requirements, settings: Settings
) -> HeaderListing:
    declarations = declarations_of(headers, build)
    exported = declarations.exported(build).symbols
    listed = {
        entity: Listed(
            _signature(entity),
            entity.place,
            declarations.annotation(entity),
            is_inline=declarations.is_inline(entity, build),
            is_pure=entity.declaration.is_pure,
            exports=exported.get(entity, []),
        )
        for entity in declarations
    }
    matcher, tables = Matcher(build, settings), PublicTables(requirements.policies)
    macros, static = Definitions(headers), names_in_companions(build)
    for promise, need in DeclaredNeeds(Promises(declarations), matcher, tables, macros, static):
        entry = listed[promise.entity]
        if isinstance(need, Doubt):
            entry.doubt = need
        elif need.selector.patterns:
            found = matcher.exports_for(need)
            entry.exports = entry.exports or found
            entry.is_lacking |= not found

    for need in (need for consumer in requirements.consumers for need in consumer.needs):
        is_elsewhere = not build.named(need.dll) and is_assumed(need.dll or "", settings.assume)
        if not is_elsewhere:
            for entity in _asked_for(need, declarations):
                if need.consumer not in listed[entity].needed_by:
                    listed[entity].needed_by.append(need.consumer)
    ordered = sorted(listed.values(), key=lambda entry: (entry.place.path, entry.place.line))
    unreadable = build.unreadable + headers.unreadable
    problems = (unreadable_problem(file, Circumstance.UNNEEDED) for file in unreadable)
    return HeaderListing(build, ordered, findings_of(problems))


def _signature(entity: Entity) -> Signature:
    found = entity.declaration
    parameters = found.parameters and tuple(map(_compact, found.parameters))
    return Signature(found.name, "", parameters, found.qualifiers)


def _compact(text: str) -> str:
    """Take the spaces out from between tokens where a header would have none."""
    return _NEEDLESS_SPACE.sub("", text)


def _asked_for(need: Need, declarations: Declarations) -> list[Entity]:
    asked = need.selector.wanted
    if asked and need.selector.has_wildcard:
        return [e for e in declarations if matches(asked, _signature(e))]
    return declarations.locate(asked) if asked else []
