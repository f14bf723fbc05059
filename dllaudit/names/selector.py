"""Selectors: the entries of a manifest's `symbols`, and what `find` takes."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from dllaudit import limits
from dllaudit.errors import SelectorError
from dllaudit.names.demangle import IMPORT_PREFIX, is_gnu
from dllaudit.names.linker_name import signature_of
from dllaudit.names.linux import LinuxName
from dllaudit.names.parser import PLAIN, Parser
from dllaudit.names.signature import Component, Language, Signature, is_constructor_or_destructor
from dllaudit.names.standard_types import standard_typedefs
from dllaudit.names.tokens import WILDCARD, ParseError, is_group, mask_operators, tokenize

_ORDINAL = re.compile(r"#([0-9]{1,9})")
_LINK_EXE_PASTE = re.compile(r'"\s*\(((?:__imp_)?\?[^\s()]+)\)$')
_NOISE = re.compile(
    r"/\*.*?\*/|//[^\n]*|\[\[.*?\]\]|__declspec\s*\([^()]*(?:\([^()]*\))?\)"
    r'|extern\s*"C(?:\+\+)?"|\b(?:WINAPI|APIENTRY|CALLBACK|STDMETHODCALLTYPE)\b',
    re.DOTALL,
)
# In default arguments, these would unbalance the brackets.
_LITERAL_OR_SHIFT = re.compile(r""""(?:[^"\\]|\\.)+"|(?<==)\s*'\\?.'|\b\d\w*\s*<<""")
_LEADING_MACRO = re.compile(r"[A-Z][A-Z0-9_]*(?:\([^()]*\))?\s+(?=\S)")
_TRAILING_MACRO = re.compile(r"(?<=\))((?:\s*const)?)\s+[A-Z][A-Z0-9_]*\s*;?$")
_NOT_CPP = re.compile(r"[^\s(<:*`]+")


class Selector(NamedTuple):
    """A linker name, an ordinal, or patterns of which any one may match."""

    text: str
    linker_name: str | None = None
    ordinal: int | None = None
    patterns: tuple[Signature, ...] = ()
    # Set where the text settles it, as `extern "C"` or a linker's spelling does.
    language: Language | None = None
    # Where `size_t` or a calling convention makes the text mean something else on x86.
    x86_patterns: tuple[Signature, ...] = ()
    # Linker names that do as well as `linker_name`, and that the linker tries before it.
    alternatives: tuple[str, ...] = ()
    # Set for a name of a Linux binary, and then it decides. `patterns` has its likeliest reading.
    linux: LinuxName | None = None

    def on(self, machine: str) -> "Selector":
        """Return the selector as it reads on this machine."""
        if machine == "x86" and self.x86_patterns:
            linux = self.linux and self.linux._replace(is_x86=True)
            return self._replace(patterns=self.x86_patterns, linux=linux)
        return self

    @property
    def wanted(self) -> Signature | None:
        """The signature that it asks for. None for an ordinal."""
        if self.patterns:
            return self.patterns[0]
        return None if self.linker_name is None else signature_of(self.linker_name)

    @property
    def has_wildcard(self) -> bool:
        return bool(self.patterns) and has_wildcard(self.patterns[0])


def has_wildcard(pattern: Signature) -> bool:
    return any(WILDCARD in component.base for component in pattern.name)


def exact_selector(text: str) -> Selector:
    """Make a selector for one linker name, or for an ordinal such as `#12`."""
    if ordinal := _ORDINAL.fullmatch(text):
        return Selector(text, ordinal=int(ordinal[1]))
    return Selector(text, linker_name=text)


def linux_selector(text: str) -> Selector:
    """A selector for a declaration with the types that it has on Linux."""
    signature = Signature((Component(text),), language="c")
    if is_gnu(text):
        return Selector(text, linker_name=text, linux=LinuxName(signature))
    if not text.isidentifier():
        with suppress(ParseError):
            signature = PLAIN.signature(text)
    linux = LinuxName(signature)
    wide, x86 = next(linux.readings()), next(linux._replace(is_x86=True).readings())
    return Selector(
        text, patterns=(wide,), x86_patterns=(x86,) if "long" in text else (), linux=linux
    )


def scope_selector(name: str) -> Selector:
    """A selector for the qualified name of a type or a function, however it is spelled."""
    try:
        parts = PLAIN.signature(name).name
    except (ParseError, RecursionError):
        parts = tuple(map(Component, name.split("::")))
    return Selector(name, name, patterns=(Signature(parts),))


class SelectorParser:
    """Parses selectors with one library's typedefs."""

    def __init__(self, types: Mapping[str, str] | None = None) -> None:
        self.wide = Parser(standard_typedefs(64) | dict(types or {}), is_x86=False)
        self.x86 = Parser(standard_typedefs(32) | dict(types or {}), is_x86=True)

    def parse(self, written: str) -> Selector:
        text = written.strip()
        if len(text) > limits.DEMANGLED_CHARACTERS:
            raise SelectorError(f"a selector has over {limits.DEMANGLED_CHARACTERS:,} characters")
        if pasted := _LINK_EXE_PASTE.search(text):
            text = pasted[1]
        elif len(text) > 1 and text[0] == text[-1] == '"':
            text = text.strip('" ')
        text = text.removeprefix(IMPORT_PREFIX)
        if not text:
            raise SelectorError("a selector is empty")
        if text[0] in "?#" or (is_gnu(text) and signature_of(text).language == "gnu"):
            return exact_selector(text)._replace(text=written)
        if _NOT_CPP.fullmatch(text) and not text.isidentifier() and not text.startswith("operator"):
            return Selector(written, linker_name=text)
        try:
            patterns = _readings(self.wide, text)
            has_types = any(mark in text for mark in "( <")
            x86_patterns = _readings(self.x86, text) if has_types else ()
        except ParseError as error:
            raise SelectorError(f"'{written}' is not a name or a signature: {error}") from None
        return Selector(
            written, patterns=patterns, language=_language(text), x86_patterns=x86_patterns
        )


def _readings(parser: Parser, text: str) -> tuple[Signature, ...]:
    text = _LITERAL_OR_SHIFT.sub("0", _NOISE.sub(" ", text)).strip()
    text = _TRAILING_MACRO.sub(r"\1", _without_template_head(mask_operators(text)))
    with_wildcards = _mark_wildcards(text)
    readings = [_without_macros(parser, with_wildcards)]
    if with_wildcards != text and readings[0].parameters is not None:
        # `int*f(int)` could also be a function that returns a pointer.
        with suppress(ParseError):
            if (pointer := _without_macros(parser, text)).type.strip("*"):
                readings.append(pointer)
    return tuple(readings)


def _without_macros(parser: Parser, text: str) -> Signature:
    """Drop leading capitals, such as an export macro, until the rest parses."""
    while True:
        macro = _LEADING_MACRO.match(text)
        try:
            signature = parser.signature(text)
            if not (macro and is_constructor_or_destructor(signature.name)):
                return signature
        except ParseError:
            if not macro:
                raise
        text = text[macro.end() :]


def _language(text: str) -> Language | None:
    if re.search(r'extern\s*"C"', text):
        return "c"
    from_header = text.endswith(";") or _LEADING_MACRO.match(text)
    return "msvc" if "__cdecl" in text and not from_header else None


def _without_template_head(text: str) -> str:
    tokens = tokenize(text) if text.startswith("template") else []
    if len(tokens) > 2 and tokens[0] == "template" and is_group(tokens[1], "<"):
        return text.partition(tokens[1])[2].strip()
    return text


def _mark_wildcards(text: str) -> str:
    """Tell the stars of the name from those of pointers, which brackets or a result type hold."""
    if "*" not in text:
        return text
    spans: list[tuple[int, str]] = []
    at = 0
    for token in tokenize(text):
        if token == "operator" or is_group(token, "("):
            break
        at = text.index(token, at)
        spans.append((at, token))
        at += len(token)
    # The name is the last run of tokens with no space inside.
    start = len(spans) - 1
    while start > 0 and (
        spans[start - 1][0] + len(spans[start - 1][1]) == spans[start][0]
        or "::" in (spans[start - 1][1], spans[start][1])
    ):
        start -= 1
    run = spans[max(start, 0) :]
    while start > 0 and run and run[0][1] in ("*", "&", "&&"):
        run.pop(0)
    if text[at:].lstrip().startswith(("(*", "(&", "(__cdecl", "(__stdcall", "operator")):
        run = [] if run and run[-1][1] == "*" else run
    characters = list(text)
    for position, token in run:
        if token == "*":
            characters[position] = WILDCARD
    return "".join(characters)
