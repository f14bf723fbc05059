"""Translates a name of a Linux binary into the forms that its declaration has on Windows.

The name records neither access nor, for most functions, a result. Typedefs are resolved in it,
and some resolve differently on Windows, so one Linux type has several Windows spellings.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from dllaudit.names.demangle import demangle
from dllaudit.names.linker_name import parse_gnu
from dllaudit.names.parser import PLAIN
from dllaudit.names.signature import CONVERSION, Component, Signature
from dllaudit.names.tokens import GROUP, ParseError, mask_operators, split_list

# Virtual tables, type information, guards and the like. MSVC makes its own where they are used.
_COMPILER_MADE = re.compile(r"_Z(?:T[VTISCHW]|G[VRT])")
_VECTORS = {"float": (32, ""), "double": (64, "d"), "long long": (64, "i")}

# What to take out of demangled text, or respell, before it is parsed.
_NOTATION = {
    r"^(?:non-virtual|virtual|covariant return) thunk to ": "",
    r"\[abi:\w+\]": "",
    # Inline namespaces of libstdc++ and libc++.
    r"(?<=::)(?:_V2|__exception_ptr|__fs|__ndk1|__n4861)::": "",
    # A template argument of an enumeration, a character or a pointer is a bare number to MSVC.
    r"\([^()]+\)(?=-?\d)": "",
    r"(?<=[< ])nullptr\b": "0",
    # Operators of an expression in a template's signature, which would unbalance the brackets.
    r" (?:[<>]=?|<<|>>) |(?<!operator)->": "+",
    rf"decltype ?{GROUP}": "auto",
    **{
        rf"{element} vector\[{bits // size}\]": f"__m{bits}{suffix}"
        for element, (size, suffix) in _VECTORS.items()
        for bits in (128, 256, 512)
    },
}

_ARGUMENT = rf"((?:[^<>(),]|{GROUP})+?)"
_LIST = r"<std::_List_val<std::_List_simple_types<\2>>>"
_NANOSECONDS = "std::chrono::duration<long, std::ratio<1, 1000000000>>"

# The types that the two standard libraries define differently, each with what it may be to MSVC.
_STANDARD_TYPES = {
    r"\b__va_list_tag\*|\bstd::__va_list\b": ["char*"],
    r"\b_IO_FILE\b": ["_iobuf"],
    r"\b__mbstate_t\b": ["_Mbstatet"],
    r"\b_G_fpos(?:64)?_t\b": ["int64_t"],
    r"\bstd::_Ios_(?:Openmode|Iostate|Fmtflags|Seekdir)\b": ["int"],
    r"\bstd::type_info\b": ["type_info"],
    r"\b(std::mersenne_twister_engine<)unsigned long(?=, 32,)": [r"\1unsigned int"],
    r"\b(std::chrono::duration<)long(?=, std::ratio<(?:60|3600|86400|604800)>>)": [
        r"\1int",
        r"\1long",
    ],
    # `std::dynamic_extent` on x86.
    rf"\b(std::span<{_ARGUMENT})>": [r"\1>", r"\1, 4294967295>"],
    # The last is `high_resolution_clock`.
    rf"\bstd::chrono::system_clock, {_NANOSECONDS}": [
        "std::chrono::system_clock, std::chrono::duration<int64_t, std::ratio<1, 10000000>>",
        "std::chrono::system_clock, std::chrono::nanoseconds",
        "std::chrono::steady_clock, std::chrono::nanoseconds",
    ],
    r"\b__gnu_cxx::__normal_iterator<(?:(const) )?(\w+)\*, std::w?string>": [
        r"std::_String_\1_iterator<std::_String_val<std::_Simple_types<\2>>>"
    ],
    rf"\b__gnu_cxx::__normal_iterator<(?:(const) )?{_ARGUMENT}(?: (const))?\*, std::vector<\2>>": [
        r"std::_Vector_\1\3_iterator<std::_Vector_val<std::_Simple_types<\2>>>"
    ],
    rf"\bstd::_List_(const_)?iterator<{_ARGUMENT}>": [rf"std::_List_\1iterator{_LIST}"],
    rf"\bstd::__detail::_Node_(const_)?iterator<{_ARGUMENT}, 0, \d>": [
        rf"std::_List_\1iterator{_LIST}"
    ],
    rf"\bstd::__detail::_Node_(const_)?iterator<{_ARGUMENT}, 1, \d>": [
        rf"std::_List_const_iterator{_LIST}"
    ],
    rf"\bstd::_Rb_tree_(const_)?iterator<{_ARGUMENT}>": [
        r"std::_Tree_\1iterator<std::_Tree_val<std::_Tree_simple_types<\2>>>"
    ],
    # What the rows above leave where there was no `const`.
    r"\b(std::_(?:String|Vector))__iterator\b": [r"\1_iterator"],
}
# Compiling the table takes longer than a whole small audit, and few types need it.
_MAY_BE_STANDARD = re.compile(r"\b_|std::(?:type_info|mersenne|chrono|span)")

# `int64_t` and `size_t` are `long` on Linux, and so is `long`. The likeliest comes first.
_LONG = re.compile(r"\b((?:unsigned )?long)\b(?! double)")
_LONG_ON_WINDOWS = {"long": ("int64_t", "long"), "unsigned long": ("uint64_t", "unsigned long")}
_LONG_ON_X86 = {
    "long": ("int64_t", "long", "int"),
    "unsigned long": ("unsigned int", "uint64_t", "unsigned long"),
}
_MOST_READINGS = 256
# A Linux name has no calling convention, and no `const` on a pointer that is passed by value.
_UNRECORDED = re.compile(r" ?__(?:std|fast|vector)call ?|(?<=\*) const(?=[,)]|$)")


def declaration_in(name: str) -> str | None:
    """Spell the C++ declaration behind a Linux symbol. None for what the compiler made.

    A C name, and one that cannot be parsed, stay as they are.
    """
    if _COMPILER_MADE.match(name):
        return None
    text = _demangled(name)
    if text == name:
        return name
    for pattern, replacement in _NOTATION.items():
        text = re.sub(pattern, replacement, text)
    try:
        return parse_gnu(text)._replace(type="").readable
    except ParseError:
        return name


def _demangled(name: str) -> str:
    """Demangle a name. LLVM refuses many conversions, such as `operator std::string()`."""
    text = demangle(name)
    for code in re.finditer("cv", name) if text == name and name.endswith("Ev") else ():
        # Read it as a method that takes the target type, which refers back to the same parts.
        target = name[code.end() : -2].removesuffix("B5cxx11")
        method = re.fullmatch(
            r"(.*)::cv\((.+)\)(.*)", demangle(f"{name[: code.start()]}2cvE{target}")
        )
        if method:
            return method.expand(r"\1::operator \2()\3")
    return text


class LinuxName(NamedTuple):
    """A declaration with the types that it has on Linux."""

    signature: Signature
    # The Windows machine that it is read for.
    is_x86: bool = False

    @property
    def is_mangled(self) -> bool:
        """False for a C function, and for a global variable, whose name Linux leaves plain."""
        name = self.signature.name
        return len(name) > 1 or bool(name[0].arguments) or self.signature.parameters is not None

    def readings(self) -> Iterator[Signature]:
        """Yield the signatures that it may have on Windows, the likeliest first."""
        own, count = self.signature, len(self.signature.name)
        choices = [self._arguments(part) for part in own.name]
        choices += [_spellings(text, self.is_x86) for text in own.parameters or ()]
        for choice in islice(product(*choices), _MOST_READINGS):
            name = (
                Component(part.base, text) for part, text in zip(own.name, choice, strict=False)
            )
            yield own._replace(name=tuple(name), parameters=own.parameters and choice[count:])

    def is_exported_as(self, export: Signature) -> bool:
        """Whether an export of the same qualified name is this very declaration."""
        own = self.signature
        if export.language == "c":
            return not self.is_mangled
        if own.parameters is None or export.parameters is None:
            has_form = own.parameters == export.parameters
        else:
            has_form = (
                own.qualifiers == export.qualifiers
                and len(own.parameters) == len(export.parameters)
                and all(map(self._is_same_parameter, own.parameters, export.parameters))
            )
        return has_form and all(
            _is_among(found.arguments, part.arguments, *self._arguments(part))
            for part, found in zip(own.name, export.name, strict=True)
        )

    def _is_same_parameter(self, own: str, found: str) -> bool:
        return _is_among(found, own, *_spellings(own, self.is_x86)) or self._is_dependent(own)

    def _is_dependent(self, parameter: str) -> bool:
        """Whether it is like `typename T::size_type`, which only MSVC resolves in the name."""
        arguments = self.signature.name[-1].arguments
        if not arguments.startswith("<"):
            return False
        marks = [">::", *(f"{argument}::" for argument in split_list(arguments[1:-1]))]
        return bool(re.search(r"\bauto\b", parameter)) or any(mark in parameter for mark in marks)

    def _arguments(self, part: Component) -> tuple[str, ...]:
        if part.base == CONVERSION:
            return _spellings(part.arguments, self.is_x86)
        return tuple([text[1:] for text in _spellings(f"T{part.arguments}", self.is_x86)])


def _is_among(found: str, *spellings: str) -> bool:
    recorded = _UNRECORDED.sub("", found)
    return any(_UNRECORDED.sub("", text) == recorded for text in spellings)


@lru_cache(1 << 14)
def _spellings(linux_type: str, is_x86: bool) -> tuple[str, ...]:
    """List what a type may be on Windows, the likeliest first."""
    texts = [linux_type]
    if _MAY_BE_STANDARD.search(linux_type):
        for pattern, forms in _STANDARD_TYPES.items():
            texts = list(dict.fromkeys(re.sub(pattern, f, text) for text in texts for f in forms))
    longs = _LONG_ON_X86 if is_x86 else _LONG_ON_WINDOWS
    spellings: list[str] = []
    for text in texts:
        choices = product(*(longs.get(piece, (piece,)) for piece in _LONG.split(text)))
        spellings += map("".join, islice(choices, _MOST_READINGS))
    if spellings == [linux_type]:
        return (linux_type,)
    # Parsing again gives an instantiation its usual name, such as `std::chrono::seconds`.
    return tuple([PLAIN.type(mask_operators(text)) for text in spellings])
