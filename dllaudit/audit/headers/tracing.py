"""Finds the declaration of a need that is not met, and takes the cause from it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from dllaudit.audit.headers.exporting import Way
from dllaudit.audit.headers.inheritance import BASE_CAUSES, from_bases
from dllaudit.audit.headers.library import Library
from dllaudit.audit.headers.targets import Target, ambiguity
from dllaudit.audit.problem import Result
from dllaudit.audit.rules import Cause, Status
from dllaudit.model.needs import Location
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Signature, bases
from dllaudit.prose import Message
from dllaudit.windows.symbols import runtime_symbol

# What the export table alone suggests when the needed form is simply not exported.
_ABSENT = (None, Cause.NOT_DEFINED, Cause.OTHER_VERSION)
_GUESSES = (
    *_ABSENT,
    *BASE_CAUSES,
    Cause.NAMESPACE_MOVED,
    Cause.NOT_INSTANTIATED,
    Cause.STATIC_LIBRARY,
    Cause.TYPE_CHANGED,
    Cause.PARAMETERS_CHANGED,
    Cause.QUALIFIER_CHANGED,
)
# Guessed from the name alone: it belongs to Windows, to MinGW or to another library.
_FOREIGN = (Cause.SDK_LIBRARY, Cause.NOT_ON_LINK_LINE, Cause.OTHER_COMPILER, Cause.EXTERN_C)
_NOT_FOUND = (
    "Check the name, and that the headers and the library are of the version that the consumer is "
    "meant for. If another header declares it, give that to `--headers` too."
)


class Traced(NamedTuple):
    result: Result
    # The declarations that fit the need. Empty if they are those of an export instead.
    targets: list[Target]


def located(result: Result, targets: list[Target]) -> Result:
    return replace(result, declaration=targets[0].place) if targets else result


def trace(result: Result, library: Library) -> Traced:
    result = replace(result, headers_hint="")
    wanted = result.need.selector.wanted
    targets = _targets_of(result, library)
    if targets and _is_refuted(result, targets[0], library):
        result = replace(result, cause=None, summary="not exported", remedy="")
    is_open = result.cause in _GUESSES and result.status in (Status.MISSING, Status.CHANGED)
    if wanted and is_open and not targets:
        inherited = from_bases(result, wanted, library.declarations)
        if inherited and inherited.cause:
            return Traced(inherited, [])
        result = inherited or result
    nearest = result.candidates[:1] if result.cause not in _ABSENT else ()
    exported = [t for s in nearest for t in library.targets.locate(signature_of(s.label))]
    if wanted and not targets and not exported and result.status is Status.MISSING:
        return Traced(_not_found(result, wanted, library), [])
    if wanted is None or not targets or (len(exported) == 1 and exported[0] in targets):
        return Traced(located(result, exported if len(exported) == 1 else []), [])
    if len(targets) > 1:
        result = replace(result, detail=ambiguity(targets))
        states = {(target.is_inline, target.annotation is None) for target in targets}
        if len(states) > 1 or wanted.parameters is not None:
            return Traced(result, targets)
    result = located(result, targets)
    if is_open:
        result = _with_cause(result, targets, library, has_other_form=bool(exported))
    return Traced(result, targets)


def _targets_of(result: Result, library: Library) -> list[Target]:
    need, wanted = result.need, result.need.selector.wanted
    if linux := need.selector.linux:
        return next(filter(None, map(library.targets.locate, linux.readings())), [])
    targets = library.targets.locate(wanted) if wanted else []
    if not (need.is_declaration and wanted):
        return targets

    def at_its_line(some: Iterable[Target]) -> list[Target]:
        return [t for t in some if Location(t.place.path, t.place.line) == need.location]

    namesakes = map(library.targets.of_entity, library.declarations.named(bases(wanted.name)))
    return at_its_line(targets) or at_its_line(namesakes) or targets


def _is_refuted(result: Result, target: Target, library: Library) -> bool:
    """Whether the headers declare as their own what was taken for another library's name."""
    if result.cause not in _FOREIGN or result.status is not Status.MISSING or result.candidates:
        return False
    if result.need.is_declaration:
        return True
    # A header may also declare a function of the system, to spare itself an #include.
    wanted = result.need.selector.wanted
    if target.annotation == "dllimport" or (wanted and runtime_symbol(wanted.qualified_name)):
        return False
    is_plain = result.cause is Cause.SDK_LIBRARY and not target.annotation
    return is_plain or library.exporting.is_of_build(target)


def _not_found(result: Result, wanted: Signature, library: Library) -> Result:
    if result.need.selector.has_wildcard and library.targets.has_match(wanted):
        return result
    detail = Message("no declaration of it was found in the headers")
    if others := library.targets.locate(Signature(wanted.name)):
        at = str(others[0].place)
        detail = Message("the headers declare this name only in another form, at {at}", at=at)
    # The advice for a symbol without a cause is to annotate it.
    is_annotating = result.cause is None and (
        not result.remedy or result.need.selector.has_wildcard
    )
    remedy = _NOT_FOUND if is_annotating else result.remedy
    return replace(result, detail=result.detail or detail, remedy=remedy)


def _with_cause(
    result: Result, targets: list[Target], library: Library, has_other_form: bool
) -> Result:
    target, build = targets[0], library.build
    if result.cause in BASE_CAUSES:
        # The class declares it itself.
        result = replace(result, cause=None, candidates=())
    detail = "it is private" if target.is_private else ""
    if result.need.is_declaration and has_other_form:
        # The export of its name has a declaration of its own, so this one is another overload.
        result = replace(result, status=Status.MISSING)
    bare = replace(result, detail=result.detail if len(targets) > 1 else detail, remedy="")
    if target.is_inline:
        summary = "defined in its header, so it needs no export"
        return replace(bare, cause=Cause.INLINE, summary=summary)
    if result.cause == Cause.STATIC_LIBRARY:
        return result
    if result.cause is Cause.NOT_DEFINED and build.static_libraries and not build.modules:
        # No macro puts a definition into a static library.
        return result
    if target.annotation is None:
        if is_unlisted(target, result.dll, library):
            summary = "declared in a header, and not in the list by which the library exports"
            return replace(bare, cause=Cause.NOT_LISTED, summary=summary)
        return replace(bare, cause=Cause.NOT_ANNOTATED, summary="declared without an export macro")
    if not any(module.exports for module in build.named(result.dll)):
        return replace(result, cause=Cause.NOT_DEFINED)
    if result.cause not in _ABSENT and not has_other_form:
        return result
    text, cause = "annotated with `{macro}`, and still not exported", Cause.NOT_DEFINED
    if result.need.at_load:
        text += ": the consumer was built with another version of the library"
        cause = Cause.OTHER_VERSION
    return replace(bare, cause=cause, summary=Message(text, macro=target.annotation))


def is_unlisted(target: Target, dll: str | None, library: Library) -> bool:
    """Whether it is a function of a library that exports those without a macro."""
    return not target.is_data and library.exporting.way_of(dll, target.header) is Way.LIST
