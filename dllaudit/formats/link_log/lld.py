"""The messages of lld-link, which also links for MinGW. It prints C++ names demangled only."""

import re
from bisect import bisect_right

from dllaudit.formats.link_log.lines import CUT, LogEntry, link_input, unwrapped, with_cuts
from dllaudit.formats.log_text import without_escapes
from dllaudit.model.messages import Failure, Kind, Linker, LinkInput, Spelling

LIMIT_PHRASE = "too many errors emitted, stopping now (use"
# The code that link.exe has for the same error.
CODES = {
    "entry point must be defined": "LNK1561",
    "subsystem must be defined": "LNK1561",
    "is not compatible with SEH": "LNK2026",
    "duplicate resource:": "CVT1100",
    "cannot delay-load": "LNK1194",
}
PHRASES: dict[str, Kind] = {
    "undefined symbol:": "unresolved",
    "duplicate symbol:": "duplicate",
    "too many exported symbols": "too-many",
    ": machine type": "machine",
    "could not open '": "cannot-open",
    "failed to write output '": "cannot-open",
    "unable to find library": "cannot-open",
    ": unknown file type": "invalid-file",
    ": bad file type": "invalid-file",
    "unknown argument": "invalid-option",
    "/failifmismatch: mismatch detected for '": "mismatch",
    "locally defined symbol imported:": "imported-local",
    ": is not a native COFF file": "compiler-version",
    "(Producer: '": "compiler-version",
    **dict.fromkeys(CODES, "other"),
}

_SEVERITY = re.compile(r"(error|warning) ?:(?: |$)")
_ERROR = re.compile(r"(?:lld-link|ld\.lld)(?:-\d+)?(?:\.exe)? ?: error ?:")
_LINKER = re.compile(r"lld|link", re.IGNORECASE)
# Under this name it takes GNU ld's options and MinGW's libraries.
_FOR_MINGW = re.compile(r"\bld\.lld")
_ENTRY_POINT = re.compile(r"_*(?:w?(?:Win|Dll)?main)(?:CRTStartup)?(?:@\d+)?", re.IGNORECASE)
_DELAY_HELPER = "__delayLoadHelper2"
_DETAIL = re.compile(r"\n *>>>")
_MACHINES = re.compile(r" (\w+) conflicts with (\w+)")
_VALUE = re.compile(r"^ *>>> (.+) has value (.*)$", re.MULTILINE)
_OPTION = re.compile(r":? '?([-/][^\s']*)")
_VERSIONS = re.compile(r"([^']*)' Reader: '([^']*)'")
_EC_MARK = re.compile(r" \((?:EC|native) symbol\)", re.IGNORECASE)
_LINES = 40


def read(entry: LogEntry) -> Failure | None:
    """Read one message. None if it is of no known kind, or only looks like one."""
    kind = PHRASES[entry.key]
    *before, file = _SEVERITY.split(entry.head, maxsplit=1)
    file = file.strip().removesuffix(":")
    linker: Linker = "gnu" if before and _FOR_MINGW.search(before[0]) else "lld"
    failure = Failure(kind, entry.line, linker=linker, is_warning="warning" in before)
    body = _EC_MARK.sub("", entry.body)
    line = body.partition("\n")[0]
    if kind in ("unresolved", "duplicate"):
        # In a sentence of other output, as in the name of a test.
        if not before and re.search(r"\w ?$", entry.head) and not _DETAIL.search(body):
            return None
        return _about_symbol(failure, with_cuts(entry), is_root=file == "<root>")
    if kind == "too-many":
        return failure
    if kind == "machine":
        return _machine(failure, link_input(file), line)
    if kind == "mismatch":
        return _mismatch(failure, body)
    if kind == "imported-local":
        symbol, _, defining = line.removesuffix(" [LNK4217]").rpartition(" (defined in ")
        other = link_input(defining.removesuffix(")"))
        return _named(failure._replace(source=link_input(file), other=other), symbol)
    # Other programs use the remaining phrases too.
    if not before or not _LINKER.search(before[0]):
        return None
    if kind == "cannot-open":
        file = line.partition("': ")[0].strip().removesuffix("'")
        return failure._replace(subject=file, is_output="output" in entry.key)
    if kind == "other":
        source = link_input(file.removeprefix("/safeseh:"))
        return failure._replace(subject=CODES[entry.key], source=source)
    if kind == "invalid-option":
        option = _OPTION.match(line)
        linker = "lld" if "link" in before[0].rpartition("lld")[2] else "gnu"
        return failure._replace(subject=option[1], linker=linker) if option else None
    if versions := _VERSIONS.match(line):
        return failure._replace(value=versions[1], other_value=versions[2])
    source = link_input(file)
    if kind == "invalid-file":
        return failure._replace(subject=source.file)
    return failure._replace(subject=source.file, source=source)


def unknown_errors(text: str, known: list[int]) -> list[int]:
    """The lines of errors with no phrase in `known`, whose line may be wrapped below `error:`."""
    if "lld" not in text:
        return []
    lines = enumerate(without_escapes(text).split("\n"), 1)
    starts = [number for number, line in lines if _ERROR.search(line)]
    explained = {bisect_right(starts, line) - 1 for line in known}
    return [line for at, line in enumerate(starts) if at not in explained]


def _machine(failure: Failure, source: LinkInput, line: str) -> Failure | None:
    if not (found := _MACHINES.match(line)):
        return None
    return failure._replace(
        subject=source.file, source=source, value=found[1], other_value=found[2]
    )


def _mismatch(failure: Failure, body: str) -> Failure:
    (other, other_value), (source, value), *_ = [*_VALUE.findall(body), ("", ""), ("", "")]
    return failure._replace(
        subject=body.partition("'")[0],
        source=link_input(source),
        value=value.strip(),
        other=link_input(other),
        other_value=other_value.strip(),
    )


def _about_symbol(failure: Failure, body: str, is_root: bool) -> Failure | None:
    head, *details = _DETAIL.split(body, maxsplit=_LINES)
    symbol = _EC_MARK.sub("", unwrapped(head, has_details=bool(details)))
    places = _places([_EC_MARK.sub("", detail.replace(CUT, "")) for detail in details])
    if failure.kind == "duplicate":
        first, again, *_ = [*places, "", ""]
        return _named(failure._replace(source=link_input(again), other=link_input(first)), symbol)
    # The command line asks for a root: an export, unless /entry or /delayload needs it.
    if is_root and not _ENTRY_POINT.fullmatch(symbol) and _DELAY_HELPER not in symbol:
        failure = failure._replace(kind="undefined-export")
    file, _, function = (places[0] if places else "").partition(":(")
    # /force makes a warning of it, and leaves a program that crashes there.
    failure = failure._replace(source=link_input(file), function=function[:-1], is_warning=False)
    return _named(failure, symbol)


def _places(details: list[str]) -> list[str]:
    """The files in the `>>>` lines. With debug information the object is below its source line."""
    places: list[str] = []
    for detail in details:
        line = detail.partition("\n")[0]
        if line.startswith((" referenced by ", " defined at ", " defined in ")):
            places.append(line.split(" ", 3)[3].strip())
        elif places and line.startswith("  "):
            places[-1] = line.strip()
    return places


def _named(failure: Failure, symbol: str) -> Failure | None:
    plain = symbol.strip().removeprefix("__declspec(dllimport) ")
    failure = failure._replace(is_imported=plain != symbol.strip())
    return failure._replace(subject=plain, spelling=_spelling(plain)) if plain else None


def _spelling(symbol: str) -> Spelling:
    if re.fullmatch(r"[\w@$?#]+", symbol):
        return "linker-name"
    # Linking MinGW objects, it prints GNU's spelling, which has no type before the name.
    is_msvc = re.search(r"__cdecl|__[a-z]{1,9}call|^[^(<]* ", symbol) and " for " not in symbol
    return "msvc" if is_msvc else "gnu"
