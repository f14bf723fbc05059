"""The needs that a text names: a link log, a loader's dialog or a .def file."""

from collections.abc import Iterable

from dllaudit.errors import InputError
from dllaudit.formats.link_log import read_link_log
from dllaudit.formats.load_errors import read_load_errors
from dllaudit.formats.module_definition import is_module_definition, read_module_definition
from dllaudit.inputs.files.file import File, blaming
from dllaudit.model.messages import Failure, LoadError
from dllaudit.model.needs import Consumer, Location, Need
from dllaudit.model.paths import base_name
from dllaudit.names.linker_name import parse_gnu
from dllaudit.names.parser import PLAIN
from dllaudit.names.selector import Selector, exact_selector
from dllaudit.names.tokens import ParseError


def consumer_of_text(file: File) -> Consumer:
    """Make a consumer of a .def file, a link log or a loader's dialog."""
    text = file.text()
    cut_off, others = None, []
    if is_module_definition(text):
        with blaming(file.path):
            needs = needs_in_definition(file, text)
    else:
        # What a log names is wanted here, and is not yet known to fail against the build at hand.
        log = read_link_log(text)
        cut_off = log.cut_off
        others = [f.line for f in log.failures if f.kind != "unresolved" and not f.is_warning]
        others += log.unknown_errors
        needs = needs_in_log(log.failures, file.path)
        needs = needs or needs_in_dialogs(read_load_errors(text), file.path)
        needs = [need._replace(has_failed=False) for need in needs]
    if not needs:
        raise InputError(
            f"{file.path}: it is not a binary, an object, a .def file with exports, "
            "or a link log with an unresolved symbol"
        )
    return Consumer(file.name, file.path, needs, cut_off=cut_off, other_errors=others)


def needs_in_definition(file: File, text: str) -> list[Need]:
    dll, exports = read_module_definition(text)
    needs = []
    for name, line, ordinal, attributes in exports:
        is_nameless = "NONAME" in attributes and dll and ordinal is not None
        selector = exact_selector(f"#{ordinal}" if is_nameless else name)
        place = Location(file.path, line)
        needs.append(Need(file.name, selector, dll, place, is_private="PRIVATE" in attributes))
    return needs


def needs_in_log(failures: Iterable[Failure], path: str) -> list[Need]:
    return [
        Need(
            base_name(path),
            selector_of(failure),
            location=Location(path, failure.line),
            lacks_dllimport=failure.lacks_dllimport,
            has_failed=True,
            failure=failure,
        )
        for failure in failures
        if failure.kind == "unresolved"
    ]


def needs_in_dialogs(errors: list[LoadError], path: str) -> list[Need]:
    """List the symbols that loader dialogs miss. Their file is the DLL only for an ordinal."""
    return [
        Need(
            base_name(path),
            exact_selector(error.symbol),
            base_name(error.file) if error.file and error.symbol.startswith("#") else None,
            Location(path, error.line),
            at_load=True,
            is_private=True,
            has_failed=True,
        )
        for error in errors
        if error.symbol
    ]


def selector_of(failure: Failure) -> Selector:
    """Make the selector for the symbol of a linker's message, however that spells it."""
    text = failure.subject
    if failure.spelling == "linker-name":
        return exact_selector(text)
    try:
        pattern = parse_gnu(text) if failure.spelling == "gnu" else PLAIN.signature(text)
    except ParseError:
        return exact_selector(text)
    return Selector(text, patterns=(pattern,), language=pattern.language)
