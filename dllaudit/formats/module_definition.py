"""Module-definition (.def) files."""

import re
from typing import NamedTuple

from dllaudit.errors import FormatError

_TOKEN = re.compile(r'"[^"]*"|;.*|==?|[^\s=;"]+')
_ORDINAL = re.compile(r"@([0-9]{0,5})")
_OTHER_STATEMENTS = {"DESCRIPTION", "HEAPSIZE", "IMPORTS", "SECTIONS", "STACKSIZE", "VERSION"}
_ATTRIBUTES = {"NONAME", "PRIVATE", "DATA", "CONSTANT"}


class DefinedExport(NamedTuple):
    name: str
    line: int
    ordinal: int | None = None
    attributes: frozenset[str] = frozenset()


class ModuleDefinition(NamedTuple):
    dll: str | None
    exports: list[DefinedExport]


def is_module_definition(text: str) -> bool:
    return re.search(r"^[ \t]*EXPORTS(?:\s|$)", text, re.MULTILINE) is not None


def read_module_definition(text: str) -> ModuleDefinition:
    dll = None
    exports: list[DefinedExport] = []
    in_exports = False
    for number, line in enumerate(text.splitlines(), 1):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != ";"]
        keyword = tokens[0] if tokens else ""
        if keyword in ("LIBRARY", "NAME"):
            in_exports = False
            name = tokens[1].strip('"') if len(tokens) > 1 and tokens[1] != "BASE" else ""
            suffix = ".dll" if keyword == "LIBRARY" else ".exe"
            dll = (name if "." in name else name + suffix) if name else None
        elif keyword in _OTHER_STATEMENTS:
            in_exports = False
        elif keyword == "EXPORTS" or in_exports:
            in_exports = True
            _add_exports(exports, tokens[keyword == "EXPORTS" :], number)
    return ModuleDefinition(dll, exports)


def _add_exports(exports: list[DefinedExport], tokens: list[str], line: int) -> None:
    remaining = iter(tokens)
    for position, token in enumerate(remaining):
        ordinal = _ORDINAL.fullmatch(token)
        if not ordinal and token not in ("=", "==") and not (position and token in _ATTRIBUTES):
            if not token.strip('"'):
                raise FormatError(f"line {line}: an export has no name")
            exports.append(DefinedExport(token.strip('"'), line))
        elif not exports:
            raise FormatError(f"line {line}: '{token}' stands before any export's name")
        elif ordinal:
            number = ordinal[1] or next(remaining, "")
            if not re.fullmatch(r"[0-9]{1,5}", number):
                raise FormatError(f"line {line}: an ordinal must follow '@'")
            exports[-1] = exports[-1]._replace(ordinal=int(number))
        elif token in _ATTRIBUTES:
            exports[-1] = exports[-1]._replace(attributes=exports[-1].attributes | {token})
        # After `=` stands the internal name. After GNU's `==` stands the name in the DLL.
        elif (other := next(remaining, "").strip('"')) and token == "==":
            exports[-1] = exports[-1]._replace(name=other)
