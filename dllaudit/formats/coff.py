"""COFF object files, in the ordinary form and in the /bigobj form, with their linker options."""

import re
import struct
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dllaudit.errors import FormatError
from dllaudit.formats.bounded import (
    Bytes,
    Strings,
    decode_name,
    is_known_machine,
    machine_name,
    take,
    unpack,
)

_ARGUMENT = re.compile(r'(?:"[^"]*+"?|[^ \t\r\n\0\ufeff"]++)++')


@dataclass
class Directives:
    """The linker options that an object carries."""

    # Symbols that `/include:` forces into the link.
    includes: list[str] = field(default_factory=list)
    # The symbols behind `/export:`, whatever they are exported as. A forwarder has none.
    exports: list[str] = field(default_factory=list)
    # `/alternatename:`: a symbol, and the one that stands in for it if nothing defines it.
    alternate_names: dict[str, str] = field(default_factory=dict)
    # `/failifmismatch:`: keys and values. Two values of one key in a link are error LNK2038.
    must_match: list[tuple[str, str]] = field(default_factory=list)
    # `/defaultlib:`, as written: with or without `.lib`, in any letter case.
    default_libraries: list[str] = field(default_factory=list)


def read_directives(text: str) -> Directives:
    found = Directives()
    for argument in _ARGUMENT.findall(text):
        option, _, value = argument.replace('"', "").partition(":")
        if not option.startswith(("/", "-")) or not value:
            continue
        match option[1:].lower():
            case "include":
                found.includes.append(value)
            case "export":
                name, _, internal = value.partition(",")[0].partition("=")
                if "." not in internal:
                    found.exports.append(internal or name)
            case "alternatename":
                name, _, fallback = value.partition("=")
                if not name or not fallback:
                    raise FormatError(f"its directive {option}:{value} is not of the form a=b")
                found.alternate_names[name] = fallback
            case "failifmismatch":
                key, _, setting = value.partition("=")
                found.must_match.append((key, setting))
            case "defaultlib":
                found.default_libraries.append(value)
    return found


ANONYMOUS_MAGIC = b"\0\0\xff\xff"
# Of objects that hold no code, such as those with nothing but aliases.
ANY_MACHINE = machine_name(0)
_BIGOBJ_CLASS = bytes.fromhex("c7a1bad1")
_BITCODE_MAGIC = b"BC\xc0\xde"
_EXTERNAL, _STATIC, _WEAK_EXTERNAL = 2, 3, 105
_COMDAT, _EXECUTE = 0x1000, 0x20000000
_NO_DUPLICATES = 1
_ANTI_DEPENDENCY = 4


class Section(NamedTuple):
    name: bytes
    offset: int
    size: int
    flags: int

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _EXECUTE)


class ObjectSymbol(NamedTuple):
    """A symbol that other objects can see."""

    name: str
    # From 1. 0 is undefined, and negative numbers are absolute or debug symbols.
    section: int
    value: int
    type: int
    is_weak: bool
    # What a weak symbol stands for if nothing else defines it, where other objects can see that.
    fallback: str | None = None
    # The kind of weak symbol with which ARM64EC code refers to a function. It defines nothing.
    is_anti_dependency: bool = False

    @property
    def is_undefined(self) -> bool:
        """Whether it is only a reference. A common symbol (with a size) and an alias are not."""
        if self.is_weak:
            return self.is_anti_dependency
        return self.section == 0 and self.value == 0


@dataclass(frozen=True)
class CoffObject:
    """An object file. Its contents can be read only while `data` is open."""

    data: Bytes
    machine: str
    sections: list[Section]
    symbols: list[ObjectSymbol]
    # By its number, each section's COMDAT selection, which means nothing for other sections.
    selections: dict[int, int]

    @cached_property
    def shared_sections(self) -> set[int]:
        """The numbers of the sections that other objects may have too, as an inline function's."""
        return {
            number
            for number, section in enumerate(self.sections, 1)
            if section.flags & _COMDAT and self.selections.get(number) != _NO_DUPLICATES
        }

    def contents(self, name: bytes, separator: bytes = b"") -> bytes:
        """The data of all sections of this name."""
        sections = [section for section in self.sections if section.name == name and section.offset]
        what = f"the section {decode_name(name)}"
        if sum(section.size for section in sections) > len(self.data):
            raise FormatError(f"{what} is larger than the file, which is truncated or damaged")
        return separator.join(take(self.data, s.offset, s.size, what) for s in sections)

    @property
    def is_from_gcc(self) -> bool:
        """Whether it has GCC's signature, in `.rdata$zzz`: a long name, stored as `/offset`."""
        starts = (section.offset for section in self.sections if section.name.startswith(b"/"))
        return any(self.data[start : start + 6] == b"GCC: (" for start in starts)

    @cached_property
    def directives(self) -> Directives:
        """The linker options in `.drectve`. The first use must be while the file is open."""
        return read_directives(decode_name(self.contents(b".drectve", b" ")))


def without_ec_marks(name: str) -> str:
    """The name by which DLLs and x64 code know a function of ARM64EC code."""
    # `EXP+` marks the x64 entry that the linker makes for a patchable function.
    name = name.removeprefix("EXP+").removeprefix("#")
    if name.startswith("??@"):
        return name.removesuffix("$$h@")
    return name.replace("$$h", "", 1)


def is_object(head: bytes) -> bool:
    return head.startswith((ANONYMOUS_MAGIC, _BITCODE_MAGIC)) or (
        is_known_machine(int.from_bytes(head[:2], "little")) and head[16:18] == b"\0\0"
    )


def read_object(data: Bytes) -> CoffObject:
    if data[:4] == _BITCODE_MAGIC:
        raise FormatError("it holds LLVM bitcode, whose symbols cannot be read: build without LTO")
    if data[:4] == ANONYMOUS_MAGIC:
        if take(data, 12, 4, "the object header") != _BIGOBJ_CLASS:
            raise FormatError("it was compiled with /GL, which hides its symbols: build without it")
        machine, sections, table, count = unpack("<6xH36xIII", data, 0, "the bigobj header")
        start, record = 56, struct.Struct("<8sIiHBB")
    else:
        machine, sections, table, count, optional = unpack("<HH4xIIH2x", data, 0, "the header")
        start, record = 20 + optional, struct.Struct("<8sIHHBB")
        if machine and not is_known_machine(machine):
            raise FormatError("it is not a COFF object file")
    headers = take(data, start, 40 * sections, "the section table")
    return CoffObject(
        data,
        machine_name(machine),
        [
            Section(name.rstrip(b"\0"), offset, size, flags)
            for name, size, offset, flags in struct.iter_unpack("<8s8xII12xI", headers)
        ],
        *(_symbols(data, table, count, record, sections) if count else ([], {})),
    )


def _symbols(
    data: Bytes, table: int, count: int, record: struct.Struct, sections: int
) -> tuple[list[ObjectSymbol], dict[int, int]]:
    """Read the symbols that other objects can see, and the selection of each section."""
    records = take(data, table, count * record.size, "the symbol table")
    (size,) = unpack("<I", data, table + len(records), "the string table")
    strings = Strings(take(data, table + len(records), size, "the string table"))
    symbols: dict[int, ObjectSymbol] = {}
    selections: dict[int, int] = {}
    weak = []
    auxiliary = 0
    for index, fields in enumerate(record.iter_unpack(records)):
        if auxiliary:
            auxiliary -= 1
            continue
        name, value, section, kind, storage, auxiliary = fields
        if storage not in (_EXTERNAL, _WEAK_EXTERNAL):
            if storage == _STATIC and auxiliary and index + 1 < count:
                selections.setdefault(section, records[(index + 1) * record.size + 14])
            continue
        if name.startswith(b"\0\0\0\0"):
            name = strings.at(int.from_bytes(name[4:], "little"), "a symbol's name")
        section = section if section <= sections else -1
        text = decode_name(name.rstrip(b"\0"))
        is_weak = storage == _WEAK_EXTERNAL
        symbols[index] = ObjectSymbol(text, section, value, type=kind, is_weak=is_weak)
        if is_weak and auxiliary:
            weak.append(index)
    for index in weak:
        target, search = unpack("<II", records, (index + 1) * record.size, "a weak symbol")
        fallback = symbols[target].name if target in symbols else None
        symbols[index] = symbols[index]._replace(
            fallback=fallback, is_anti_dependency=search == _ANTI_DEPENDENCY
        )
    return list(symbols.values()), selections
