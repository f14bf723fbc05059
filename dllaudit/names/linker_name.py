"""Parses a linker name into the `Signature` that it declares."""

import re
from contextlib import suppress
from functools import lru_cache

from dllaudit.names.demangle import demangle, demangle_name_alone, is_gnu
from dllaudit.names.parser import INLINE_NAMESPACES, PLAIN
from dllaudit.names.signature import CONVERSION, Component, Name, Signature
from dllaudit.names.tokens import ParseError, split_list

_CACHED = 1 << 16
_FUNCTION_LEAF = re.compile(r"(?!operator$)~?\w+|operator=")
# The demangler repeats a class's arguments in the names of its constructors.
_OF_TEMPLATE = re.compile(r"((?:\w++::)*+(\w++)(<.*>))::(~?\2)\3")
_TABLE = re.compile(r"const ([^`(]+)::(`vftable')")
_VARIABLE = re.compile(r"([^(`]*[ *&])(\w++(?:::\w++(?=::))*+)::((?!operator)\w+)")
_SPECIFIERS = re.compile(r"(?:(public|protected|private): )?(?:(static|virtual) )?")
_NAMED_TYPE = re.compile(r"(?:class|struct|union|enum) (\w+(?:::\w+)+)( const)?(?: (&&?|\*))? ?")
_QUALIFIERS = frozenset({"", " const", " &", " &&", " const &", " const &&"})


def parse_in_pieces(text: str) -> Signature | None:
    """Parse the usual forms of demangled MSVC names, faster than `Parser`. None for any other.

    Their results, scopes and parameters recur thousands of times, so each is parsed once.
    """
    head, _, rest = text.partition("__cdecl ")
    name, parenthesis, tail = rest.partition("(")
    if not parenthesis:
        return _variable(text)
    outer, _, own = name.rpartition("::")
    if own.endswith(">") and (found := _OF_TEMPLATE.fullmatch(name)) and ">::" not in found[3]:
        outer, own = found[1], found[4]
    if "(" in head or "`" in text or not (leaf := _leaf(own)) or (scope := _scope(outer)) is None:
        return None
    result, access, storage = _head(head, "f()")
    parameters, qualifiers = _tail(tail)
    return Signature(scope + leaf, result, parameters, qualifiers, access, storage, "__cdecl")


def _variable(text: str) -> Signature | None:
    if (table := _TABLE.fullmatch(text)) and (owner := _scope(table[1])):
        return Signature((*owner, Component(table[2])))
    found = None if "(" in text else _VARIABLE.fullmatch(text)
    if found is None or (scope := _scope(found[2])) is None:
        return None
    kind, access, storage = _head(found[1], "f")
    return Signature((*scope, Component(found[3])), kind, access=access, storage=storage)


@lru_cache(_CACHED)
def _leaf(text: str) -> Name:
    return (Component(text),) if _FUNCTION_LEAF.fullmatch(text) else ()


@lru_cache(_CACHED)
def _scope(text: str) -> Name | None:
    if "operator" in text or text.count("<") != text.count(">"):
        return None
    parts = text.split("::") if text else []
    if "<" in text or not INLINE_NAMESPACES.isdisjoint(parts):
        return PLAIN.signature(f"{text}::f").scope
    return tuple(map(Component, parts))


@lru_cache(_CACHED)
def _head(text: str, declarator: str) -> tuple[str, str, str]:
    """The type, access and storage in the text before a name, for which `declarator` stands."""
    specifiers = _SPECIFIERS.match(text)
    if specifiers and (kind := _named_type(text[specifiers.end() :])):
        return kind, specifiers[1] or "", specifiers[2] or ""
    signature = PLAIN.signature(text + declarator)
    return signature.type, signature.access, signature.storage


@lru_cache(_CACHED)
def _tail(text: str) -> tuple[tuple[str, ...], str]:
    """The parameters and qualifiers, from what follows the opening parenthesis."""
    inside, parenthesis, qualifiers = text.rpartition(")")
    if not parenthesis or qualifiers not in _QUALIFIERS or "operator" in text or "->" in text:
        parsed = PLAIN.signature(f"f({text}")
        return parsed.parameters or (), parsed.qualifiers
    return () if inside == "void" else tuple(map(_parameter, split_list(inside))), qualifiers


@lru_cache(_CACHED)
def _parameter(text: str) -> str:
    is_const_value = text.endswith(" const")
    return (not is_const_value and _named_type(text)) or PLAIN.parameter(text)


def _named_type(text: str) -> str | None:
    """A class or enum of a namespace that is no template, or a pointer or reference to one."""
    found = _NAMED_TYPE.fullmatch(text)
    if found is None or "::__" in text or "operator" in text or "std::" in text:
        return None
    name, const, pointer = found.groups("")
    return f"{'const ' if const else ''}{name}{pointer}"


# x86's _stdcall@8, @fastcall@8 and vectorcall@@8. MinGW exports the first as stdcall@8.
_DECORATED = re.compile(r"(?:@(\w+)@|(\w+)@@|_?(\w+)@)\d+")
_CONVENTION_OF_GROUP = {1: "__fastcall", 2: "__vectorcall", 3: "__stdcall"}
_GNU_START = re.compile(r"_Z(?:N[VKRO]*)?")
_LENGTH = re.compile(r"[1-9][0-9]{0,3}")
_GNU_TABLE = re.compile(r"(vtable|typeinfo|typeinfo name|VTT) for (.*)")


@lru_cache(1 << 17)
def signature_of(name: str) -> Signature:
    """The signature of a linker name. Where its types cannot be read, it is a bare name."""
    return parse_linker_name(name)


def parse_linker_name(name: str) -> Signature:
    """As `signature_of`, for a pass over all exports, which would only fill its cache."""
    text = demangle(name)
    if text == name:
        decorated = _DECORATED.fullmatch(name)
        if decorated and decorated.lastindex:
            convention = _CONVENTION_OF_GROUP[decorated.lastindex]
            plain = (Component(decorated[decorated.lastindex]),)
            return Signature(plain, convention=convention, language="c")
        if name.startswith("?"):
            return _bare_name(name, text)
        return Signature((Component(name),), language="c")
    try:
        if is_gnu(name):
            return parse_gnu(text)
        text = text.replace("decltype(auto)", "auto")
        return parse_in_pieces(text) or PLAIN.signature(text)
    except (ParseError, RecursionError):
        if is_gnu(name):
            return Signature((Component(text),), language="gnu")
        return _bare_name(name, text)


def gnu_name_alone(name: str) -> tuple[str, ...]:
    """The scope and identifier of a GNU name that cannot be demangled, as far as they are plain."""
    start = _GNU_START.match(name)
    parts, at = [], start.end() if start else len(name)
    while length := _LENGTH.match(name, at):
        at = length.end() + int(length[0])
        parts.append(name[length.end() : at])
        if name[2] != "N":
            break
    return (*parts, CONVERSION) if name.startswith("cv", at) else tuple(parts)


def _bare_name(name: str, text: str) -> Signature:
    """The scope and identifier of an MSVC name. If not even those can be read, its text."""
    if function := demangle_name_alone(name):
        with suppress(ParseError):
            return Signature(PLAIN.signature(function).name)
    return Signature((Component(text),))


# A name with no template or back-reference, and the code of its kind. `?4` is `operator=`.
_PLAIN_NAME = re.compile(
    r"\?(?:\?4|([A-Za-z_]\w*)@)((?:[A-Za-z_]\w*@)*)@([0-3A-FI-NQ-VY])", re.ASCII
)
_ACCESS_OF_KIND = {
    kind: access
    for kinds, access in (("0ABCDEF", "private"), ("1IJKLMN", "protected"), ("2QRSTUV", "public"))
    for kind in kinds
}


def sketch_of(name: str) -> Signature:
    """As `signature_of`, but most names are not demangled, and so have only a name and an access.

    Such a function has no parameters. A constructor always has its own.
    """
    return plain_sketch(name) or signature_of(name)


def plain_sketch(name: str) -> Signature | None:
    """As `sketch_of`, but None for a name that would have to be demangled."""
    plain = _PLAIN_NAME.match(name)
    if plain is None or (scope := _plain_scope(plain[2])) is None:
        return None
    leaf, kind = plain[1] or "operator=", plain[3]
    parameters = None if kind.isdigit() else ()
    return Signature((*scope, Component(leaf)), "", parameters, "", _ACCESS_OF_KIND.get(kind, ""))


@lru_cache(_CACHED)
def _plain_scope(text: str) -> Name | None:
    parts = text.split("@")[-2::-1]
    return tuple(map(Component, parts)) if INLINE_NAMESPACES.isdisjoint(parts) else None


def readable(name: str) -> str:
    signature = signature_of(name)
    return name if signature.language == "c" else signature.readable


def parse_gnu(text: str) -> Signature:
    if table := _GNU_TABLE.fullmatch(text):
        text = f"{table[2]}::`{table[1]}'"
    text = text.replace("(anonymous namespace)", "`anonymous namespace'")
    return PLAIN.signature(text)._replace(language="gnu")
