"""A declaration in one canonical spelling, so that equal text means an equal type."""

import re
from operator import itemgetter
from typing import Literal, NamedTuple

from dllaudit.names.standard_types import ALIASES

Language = Literal["c", "msvc", "gnu"]

# The base of a conversion operator's name. Its target type stands as the arguments.
CONVERSION = "operator "

_BASE = itemgetter(0)
_BRACKET = re.compile(r"[<>)\[]")
_BLOCK = re.compile(r"`\d+'")


class Component(NamedTuple):
    """One part of a qualified name: `vector` and `<int>`."""

    base: str
    arguments: str = ""


Name = tuple[Component, ...]


def spell(name: Name) -> str:
    """Write a qualified name as C++ does, with `std::string` for `std::basic_string<char>`."""
    if len(name) > 1 and name[0].base == "std":
        head = f"std::{name[1].base}{name[1].arguments}"
        if head in ALIASES:
            return "::".join([ALIASES[head], *map("".join, name[2:])])
    return "::".join([base + arguments for base, arguments in name])


def bases(name: Name) -> tuple[str, ...]:
    """List the parts of a qualified name without their template arguments."""
    return tuple(map(_BASE, name))


def is_within(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether one scope is the other with namespaces put in, as `a::v2::b` is for `a::b`."""
    shorter, longer = sorted((one, other), key=len)
    rest = iter(longer)
    return all(part in rest for part in shorter)


def is_constructor_or_destructor(name: Name) -> bool:
    return len(name) > 1 and name[-1].base.lstrip("~") == name[-2].base


def unusual_convention(convention: str) -> str:
    """Return a calling convention, or nothing for one that a header need not state."""
    return "" if convention in ("__cdecl", "__thiscall") else convention


def enclosing_function(name: Name) -> Name:
    """The function that holds a static variable, as `f` in "f::`2'::x". Empty if none does."""
    blocks = (at for at, part in enumerate(name) if _BLOCK.fullmatch(part.base))
    return name[: next(blocks, 0)]


class Signature(NamedTuple):
    """A function, a variable or a bare name. Fields that its text did not state are empty."""

    name: Name
    # The result of a function, or the type of a variable.
    type: str = ""
    # None for a variable, and for a bare name.
    parameters: tuple[str, ...] | None = None
    qualifiers: str = ""
    access: str = ""
    storage: str = ""
    convention: str = ""
    language: Language = "msvc"

    @property
    def qualified_name(self) -> str:
        return spell(self.name)

    @property
    def scope(self) -> Name:
        return self.name[:-1]

    @property
    def readable(self) -> str:
        """The declaration as a header would have it."""
        return self._declare(unusual_convention(self.convention))

    @property
    def detailed(self) -> str:
        """The declaration with the access, storage and convention that `readable` leaves out."""
        access = self.access and f"{self.access}:"
        return " ".join(filter(None, (access, self.storage, self._declare(self.convention))))

    def _declare(self, convention: str) -> str:
        name, kind, parameters, qualifiers, _, _, _, _ = self
        text = f"{convention} {spell(name)}" if convention else spell(name)
        if parameters is not None:
            text = f"{text}({', '.join(parameters)}){qualifiers}"
        if ")" not in kind and "[" not in kind:
            return f"{kind} {text}" if kind else text
        at = _declarator_position(kind)
        return f"{kind[:at]} {text}{kind[at:]}"


def _declarator_position(type_text: str) -> int:
    """Where the name goes: at the end, except in the likes of `void(*)(int)` and `int[3]`."""
    depth = 0
    for bracket in _BRACKET.finditer(type_text):
        depth += (bracket[0] == "<") - (bracket[0] == ">")
        if depth == 0 and bracket[0] != ">":
            return bracket.start()
    return len(type_text)


def can_overload(one: Signature, other: Signature) -> bool:
    """Whether C++ lets both be declared. A result, `static` or access tells no overloads apart."""
    if one.name != other.name:
        return True
    if one.parameters is None or other.parameters is None:
        return False
    if one.parameters != other.parameters:
        return True
    if "static" in (one.storage, other.storage):
        return False
    # Either both have a reference qualifier, or neither has.
    are_alike = ("&" in one.qualifiers) == ("&" in other.qualifiers)
    return are_alike and one.qualifiers != other.qualifiers


def is_copy_constructor(signature: Signature) -> bool:
    """Whether it is a copy or a move constructor."""
    return is_constructor_or_destructor(signature.name) and takes_own_class(signature)


def takes_own_class(signature: Signature) -> bool:
    """Whether its only parameter is a reference to its own class."""
    if len(signature.parameters or ()) != 1:
        return False
    owner = spell(signature.scope)
    return signature.parameters in ((f"const {owner}&",), (f"{owner}&",), (f"{owner}&&",))
