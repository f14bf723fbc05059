"""Adds to an audit what only the headers can tell: the line, the cause, and the wrong macro."""

from collections.abc import Iterator

from dllaudit.audit.declared.shared import declarations_of
from dllaudit.audit.headers.advice import advised
from dllaudit.audit.headers.exporting import macro_for
from dllaudit.audit.headers.library import Library
from dllaudit.audit.headers.planning import Planner
from dllaudit.audit.headers.targets import Target
from dllaudit.audit.headers.tracing import located, trace
from dllaudit.audit.problem import Problem, Result
from dllaudit.audit.results import Evidence, together
from dllaudit.audit.rules import Rule, Status
from dllaudit.inputs.headers.header_set import HeaderSet
from dllaudit.model.build import Build
from dllaudit.model.needs import Location
from dllaudit.model.policy import Macro, Requirements
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Signature
from dllaudit.prose import Message


def with_headers(
    evidence: Evidence, build: Build, headers: HeaderSet, requirements: Requirements
) -> Evidence:
    macros = requirements.macros
    explained = together(evidence)
    explained.note((f"Headers in {p}: {why}" for p, why in headers.unreadable), needs_input=True)
    if not macros and not any(result.is_problem for result in evidence.results):
        # There is nothing to parse the headers for.
        return explained
    library = Library(headers, build, macros)
    planner = Planner(library)
    explained.results = []
    for result in evidence.results:
        targets: list[Target] = []
        if result.is_problem and result.status is not Status.UNCHECKED:
            result, targets = trace(result, library)
            result = advised(result, targets, planner)
        elif result.status is Status.OK and macros:
            targets = _of_matches(result, library)
            result = located(result, targets)
        explained.results.append(result)
        explained.problems += _wrong_macros(result, targets, macros)
    return explained


def declares(headers: HeaderSet, build: Build, wanted: Signature) -> bool:
    """Whether the headers declare this, and leave it to the library to define."""
    declarations = declarations_of(headers, build)
    return any(
        not declarations.is_inline(entity, build) and entity.own_annotation != "dllimport"
        for entity in declarations.locate(wanted)
    )


def _of_matches(result: Result, library: Library) -> list[Target]:
    selector = result.need.selector
    if selector.wanted and selector.has_wildcard:
        return library.targets.locate(selector.wanted)
    fits = (library.targets.locate(signature_of(symbol.label)) for symbol in result.matches)
    return [found[0] for found in fits if len(found) == 1]


def _wrong_macros(
    result: Result, targets: list[Target], macros: dict[str, Macro]
) -> Iterator[Problem]:
    own, selector = macro_for(result.dll, macros), result.need.selector
    for target in targets if result.dll else ():
        owners = [dll for dll, macro in macros.items() if macro.name == target.annotation]
        if owners and (own is None or own.name != target.annotation):
            wanted = None if selector.has_wildcard else selector.wanted
            yield Problem(
                Rule.WRONG_MACRO,
                Message(
                    "`{subject}` belongs to {dll}, and {at} declares it with `{old}`, the macro of "
                    + ("{owner}. It should have `{new}`" if own else "{owner}"),
                    at=str(target.place),
                    owner=owners[0],
                ),
                result.dll,
                subject=wanted.qualified_name if wanted else result.symbol,
                old=target.annotation,
                new=own.name if own else None,
                location=Location(target.place.path, target.place.line),
            )
