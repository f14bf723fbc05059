"""Module-definition (.def) files. To the linker they are a stream of words, whatever the lines."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dllaudit.errors import FormatError, OutputError

# Old editors end a file with Ctrl-Z.
_WORD = re.compile(r""""[^"]*"?|'[^']*'|;.*|==?|,|STUB:|[^\s=,;"\x1a]+""")
_NUMBER = re.compile(r"0[xX](?P<hexadecimal>[0-9a-fA-F]+)|[0-9]+")
_HIGHEST_ORDINAL = 0xFFFF
_SUFFIXES = {"LIBRARY": ".dll", "NAME": ".exe"}
_STATEMENTS = {
    *_SUFFIXES,
    *("DESCRIPTION", "EXPORTS", "HEAPSIZE", "IMPORTS", "SECTIONS", "SEGMENTS", "STACKSIZE"),
    *("STUB", "STUB:", "VERSION"),
}
_ATTRIBUTES = {"NONAME", "PRIVATE", "DATA", "CONSTANT", "RESIDENTNAME"}
# After `=` stands the internal name, and after the others the name in the DLL.
_RENAMINGS = {"=", "==", "EXPORTAS"}
_RESERVED = {*_STATEMENTS, *_ATTRIBUTES, *_RENAMINGS, ","}
# Each linker has keywords of its own, and all are words in capitals.
_NEEDS_NO_QUOTES = re.compile(r"(?![A-Z0-9]+$)[A-Za-z_?@][\w?@$]*", re.ASCII)
# Quotes have no escapes, and do not keep `@5` from being an ordinal. `\xNN` is a byte of no text.
_UNWRITABLE = re.compile(r'["\x00-\x1f\x7f\x85\u2028\u2029]|\\x[0-9a-f]{2}|^@?$|^@\d')


class DefinedExport(NamedTuple):
    """An export as a .def file lists it."""

    # As the DLL exports it.
    name: str
    line: int
    ordinal: int | None = None
    attributes: frozenset[str] = frozenset()


class ModuleDefinition(NamedTuple):
    """A .def file that was read."""

    dll: str | None
    exports: list[DefinedExport]


class Entry(NamedTuple):
    """An export to write."""

    name: str
    is_data: bool = False
    # Only for one that the DLL exports without its name.
    ordinal: int | None = None
    forwarder: str | None = None


class _Word(NamedTuple):
    # With its quotes, so that a quoted word is never a keyword.
    text: str
    line: int


def is_module_definition(text: str) -> bool:
    if "EXPORTS" not in text:
        return False
    first = next(_words(text), None)
    if first and first.text in _STATEMENTS:
        return True
    return re.search(r"^[ \t]*EXPORTS(?:[\s;]|$)", text, re.MULTILINE) is not None


def read_module_definition(text: str) -> ModuleDefinition:
    dll = None
    exports: list[DefinedExport] = []
    words = deque(_words(text))
    # What other statements say is passed over, as link.exe does with those it does not know.
    while words:
        keyword = words.popleft()
        if keyword.text == "EXPORTS":
            while words and words[0].text not in _STATEMENTS:
                exports.append(_export(words))
        elif keyword.text in _SUFFIXES and words and words[0].text not in {*_STATEMENTS, "BASE"}:
            name = _unquoted(words.popleft())
            if name:
                dll = name if "." in name else name + _SUFFIXES[keyword.text]
    return ModuleDefinition(dll, exports)


def _words(text: str) -> Iterator[_Word]:
    for number, line in enumerate(text.splitlines(), 1):
        for word in _WORD.findall(line):
            if word[0] != ";":
                yield _Word(word, number)


def _unquoted(word: _Word) -> str:
    if word.text[0] != '"':
        return word.text
    if word.text.count('"') != 2:
        raise FormatError(f"line {word.line}: a quotation mark is not closed")
    return word.text[1:-1]


def _starts_ordinal(text: str) -> bool:
    """Whether the word starts an ordinal. `@f@8` does not: it is a fastcall export."""
    return text == "@" or (text[0] == "@" and text[1].isdigit())


def _name(word: _Word) -> str:
    if word.text in _RESERVED or _starts_ordinal(word.text):
        raise FormatError(f"line {word.line}: '{word.text}' stands where a name must be")
    if not (name := _unquoted(word)):
        raise FormatError(f"line {word.line}: an export has no name")
    return name


def _export(words: deque[_Word]) -> DefinedExport:
    first = words.popleft()
    name = _name(first)
    ordinal = None
    attributes = set()
    while words:
        text, line = words[0]
        if text in _ATTRIBUTES:
            attributes.add(words.popleft().text)
        elif text in _RENAMINGS:
            words.popleft()
            if not words:
                raise FormatError(f"line {line}: a name must follow '{text}'")
            other = _name(words.popleft())
            name = name if text == "=" else other
        elif _starts_ordinal(text):
            ordinal = _ordinal(words)
        else:
            break
    return DefinedExport(name, first.line, ordinal, frozenset(attributes))


def _ordinal(words: deque[_Word]) -> int:
    text, line = words.popleft()
    digits = words.popleft().text if text == "@" and words else text[1:]
    if len(digits) <= 16 and (number := _NUMBER.fullmatch(digits)):
        ordinal = int(digits, 16 if number["hexadecimal"] else 10)
        if 1 <= ordinal <= _HIGHEST_ORDINAL:
            return ordinal
    raise FormatError(f"line {line}: an ordinal from 1 to {_HIGHEST_ORDINAL:,} must follow '@'")


def write_module_definition(entries: Iterable[Entry], dll: str | None = None) -> str:
    """Write a .def file. Without `dll`, the linker takes the name of its output."""
    lines = []
    if dll:
        lines.append(f"{'NAME' if dll.lower().endswith('.exe') else 'LIBRARY'} {_quoted(dll)}")
    lines.append("EXPORTS")
    for name, is_data, ordinal, forwarder in entries:
        words = [_quoted(name)]
        words += ["=", _quoted(forwarder)] if forwarder else []
        words += [f"@{ordinal}", "NONAME"] if ordinal is not None else []
        words += ["DATA"] if is_data else []
        lines.append(f"    {' '.join(words)}")
    return "\n".join([*lines, ""])


def _quoted(name: str) -> str:
    if _UNWRITABLE.search(name):
        raise OutputError(f"a .def file cannot hold the name '{name}'")
    return name if _NEEDS_NO_QUOTES.fullmatch(name) else f'"{name}"'
