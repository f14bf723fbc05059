"""The messages of GNU ld.

Its "more undefined references to `x' follow" leaves out only further uses of that one name.
"""

import re

from dllaudit.formats.link_log.lines import LogEntry, link_input
from dllaudit.model.messages import Failure, Kind, Linker, LinkInput

PHRASES: dict[str, Kind] = {
    "undefined reference to": "unresolved",
    "more undefined references to": "unresolved",
    "cannot export": "undefined-export",
    "multiple definition of": "duplicate",
    "export ordinal too large": "too-many",
    "architecture of input file": "machine",
    "skipping incompatible": "machine",
    ": cannot find": "cannot-open",
    "cannot open output file": "cannot-open",
    ": file format not recognized": "invalid-file",
    ": file not recognized": "invalid-file",
    # With the program's name, as link.exe has the same words.
    "ld: unrecognized option": "invalid-option",
    "ld.exe: unrecognized option": "invalid-option",
    "bytecode stream in file": "compiler-version",
}

_PROGRAM = re.compile(r"(?:^|[\s/\\-])(?:ld(?:\.bfd)?|lld(?:-link)?(?:-\d+)?)(?:\.exe)? ?(?::|$)")
_QUOTED = re.compile(r"\s*[`'\u2018]([^'\u2019]+)['\u2019]")
_FUNCTION = re.compile(r": [Ii]n function [`'\u2018](.+)['\u2019]:$")
_NOT_EXPORTED = re.compile(r" (\S+): symbol (?:not defined|not found|wrong type)")
_OUTPUT_MACHINE = re.compile(r" is incompatible with (\S+) output")
_LTO_VERSIONS = re.compile(r"LTO version (\S+) instead of the expected (\S+)")
_MACHINES = {"i386": "x86", "i386:x86-64": "x64", "aarch64": "arm64"}


def read(entry: LogEntry) -> Failure | None:
    """Read one message. None if it is of no known kind, or only looks like one."""
    kind = PHRASES[entry.key]
    failure = Failure(kind, entry.line, linker="gnu")
    line = entry.body.partition("\n")[0]
    if kind in ("unresolved", "duplicate"):
        return _about_symbol(failure, entry)
    if kind == "undefined-export":
        found = _NOT_EXPORTED.match(line)
        return failure._replace(subject=found[1]) if found else None
    if kind == "too-many":
        return failure
    if entry.key in ("architecture of input file", "bytecode stream in file"):
        return _about_quoted_file(failure, entry.head, line)
    if kind == "invalid-option":
        option = _PROGRAM.search(entry.head + entry.key) and _QUOTED.match(line)
        return failure._replace(subject=option[1]) if option else None
    # Other programs use the remaining phrases too.
    if not (program := _PROGRAM.search(entry.head)):
        return None
    if kind == "machine":
        file = line.partition(" when searching for")[0].strip()
        return failure._replace(subject=file, source=LinkInput(file), is_warning=True)
    if kind == "invalid-file":
        return failure._replace(subject=entry.head[program.end() :].strip())
    if line.startswith(" entry symbol"):
        return None
    linker: Linker = "lld" if "lld" in program[0] else "gnu"
    file = line.partition(": ")[0].strip()
    return failure._replace(subject=file, linker=linker, is_output="output" in entry.key)


def _about_symbol(failure: Failure, entry: LogEntry) -> Failure | None:
    if not (quoted := _QUOTED.match(entry.body)):
        return None
    symbol = re.sub(r"^_imp__", "__imp_", quoted[1].replace("\n", ""))
    is_linker_name = re.fullmatch(r"[\w@$?#]+", symbol)
    failure = failure._replace(subject=symbol, spelling="linker-name" if is_linker_name else "gnu")
    # With debug information, the line before names the object and the function.
    if function := _FUNCTION.search(entry.previous):
        source = _object_in(entry.previous[: function.start()])
        failure = failure._replace(source=source, function=function[1])
    else:
        failure = failure._replace(source=_object_in(entry.head))
    first, is_named, _ = entry.body[quoted.end() :].partition(": first defined here")
    return failure._replace(other=_object_in(first.lstrip("; \n"))) if is_named else failure


def _object_in(place: str) -> LinkInput:
    """The object in `ld: geo.a(area.o):area.c:(.text+0xc)`. A drive letter has a colon too."""
    program = _PROGRAM.search(place)
    place = place[program.end() :] if program else place
    return link_input(re.split(r":(?![/\\])", place)[0])


def _about_quoted_file(failure: Failure, head: str, line: str) -> Failure | None:
    if not (quoted := _QUOTED.match(line)):
        return None
    source = link_input(quoted[1])
    failure = failure._replace(subject=source.file, source=source)
    if versions := _LTO_VERSIONS.search(line):
        return failure._replace(value=versions[1], other_value=versions[2])
    if output := _OUTPUT_MACHINE.search(line):
        own, target = head.strip().rpartition(" ")[2], output[1]
        return failure._replace(
            value=_MACHINES.get(own, own), other_value=_MACHINES.get(target, target)
        )
    return None
