"""Classes, their methods and the other types that linker names and RTTI spell."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import is_constructor_or_destructor, spell

DESTRUCTOR = "destructor"
# The plain, the vector deleting and the scalar deleting one.
DESTRUCTOR_PREFIXES = ("??1", "??_E", "??_G")
_INTERNAL = re.compile(r"_*(?:details?|internal|impl|private)_*", re.IGNORECASE)
# The outermost namespaces and classes of the C++ runtimes.
STANDARD_SCOPES = frozenset({"std", "stdext", "type_info", "__gnu_cxx", "__cxxabiv1"})


@lru_cache(1 << 15)
def class_name(key: str) -> str:
    """Demangle a class's key: `kit::Pool` for `Pool@kit@@`. If that fails, return the key."""
    return spell(signature_of(f"??_7{key}6B@").scope) or key


def is_internal_scope(scope: Iterable[str]) -> bool:
    """Whether a part of it is such as `detail`, which by custom is not for consumers."""
    return any(map(_INTERNAL.fullmatch, scope))


def is_standard(name: str) -> bool:
    """Whether a class is the C++ runtime's, of which each consumer compiles its own copy."""
    return name.partition("::")[0] in STANDARD_SCOPES


@lru_cache(1 << 16)
def method_of(symbol: str) -> str:
    """What a method shares with its overrides: its name, parameters and qualifiers."""
    if symbol.startswith(DESTRUCTOR_PREFIXES):
        return DESTRUCTOR
    signature = signature_of(symbol)
    if signature.parameters is None:
        return symbol
    return f"{spell(signature.name[-1:])}({', '.join(signature.parameters)}){signature.qualifiers}"


_TOKEN = re.compile(r"(?:::)?[\w$]+|\S")
_TAG = re.compile(r"\b(?:class|struct|union|enum) ")
_TYPE_CODE = re.compile(r"(?=[UV](?:\?\$)?([\w$]+)$)")


class Mentions(NamedTuple):
    """The types that linker names mention, each spelled as `comparable` does."""

    # The class that it is a member of, and all that its type and parameters name at any depth.
    named: frozenset[str]
    # Those whose size the caller has to know: it constructs one, or passes or gets one by value.
    sized: frozenset[str]


def comparable(name: str) -> str:
    """Normalize a type's name, so that a linker name and a PDB spell it alike."""
    return _TAG.sub("", name).replace(" ", "")


def mentions(symbols: Iterable[str]) -> Mentions:
    named: set[str] = set()
    sized: set[str] = set()
    for signature in map(signature_of, symbols):
        owner = comparable(spell(signature.scope))
        named.add(owner)
        if is_constructor_or_destructor(signature.name) and signature.name[-1].base[0] != "~":
            sized.add(owner)
        for text in (signature.type, *(signature.parameters or ())):
            named.update(names_in(text))
            sized.add(comparable(text.removeprefix("const ")))
    return Mentions(frozenset(named), frozenset(sized & named))


def names_in(text: str) -> Iterator[str]:
    """The type names in a type's text: `A<B>::C` and `B` for `const A<B>::C&`."""
    start, end = None, 0
    enclosing: list[int | None] = []
    for token in _TOKEN.finditer(f"{text};"):
        if token[0] == "<":
            enclosing.append(start)
            start = None
        elif not token[0].startswith("::"):
            if start is not None:
                yield comparable(text[start:end])
            if token[0] == ">":
                start = enclosing.pop() if enclosing else None
            else:
                start = token.start() if token[0].isidentifier() else None
        end = token.end()


def leaf_of_key(key: str) -> str:
    """The unqualified name in a class's key: `Pool` for `Pool@kit@@` and `?$Pool@H@kit@@`."""
    return key.removeprefix("?$").partition("@")[0]


def leaf_of_name(name: str) -> str:
    """A name without its scope and template arguments: `Pool` for `kit::Pool<int>`."""
    return path_of_name(name)[-1]


def path_of_name(name: str) -> tuple[str, ...]:
    """The parts of a name without template arguments: `kit` and `Pool` for `kit::Pool<int>`."""
    outside, depth = "", 0
    for piece in re.split("([<>])", name):
        depth += (piece == "<") - (piece == ">")
        if depth == 0 and piece != ">":
            outside += piece
    return tuple(outside.split("::"))


def possible_leaves(symbols: Iterable[str]) -> set[str]:
    """A superset of the leaves of the classes that these take or return, without demangling."""
    # What follows their names is the same for many.
    types = {symbol.partition("@@")[2] for symbol in symbols}
    pieces = set("@".join(types).split("@"))
    return {leaf for piece in pieces for leaf in _TYPE_CODE.findall(piece)}
