"""COFF object files, in the ordinary form and in the /bigobj form."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dllaudit.errors import FormatError
from dllaudit.formats.table import (
    Bytes,
    Strings,
    decode_name,
    is_known_machine,
    machine_name,
    take,
    unpack,
)

ANONYMOUS_MAGIC = b"\0\0\xff\xff"
_BIGOBJ_CLASS = bytes.fromhex("c7a1bad1")
_BITCODE_MAGIC = b"BC\xc0\xde"
_EXTERNAL, _WEAK_EXTERNAL = 2, 105


class Section(NamedTuple):
    name: bytes
    offset: int
    size: int
    flags: int


class ObjectSymbol(NamedTuple):
    """A symbol that other objects can see."""

    name: str
    # From 1. 0 is undefined, and negative numbers are absolute or debug symbols.
    section: int
    value: int
    type: int
    is_weak: bool

    @property
    def is_undefined(self) -> bool:
        """With a size it is a common symbol, and a weak one has a fallback: both are defined."""
        return self.section == 0 and self.value == 0 and not self.is_weak


@dataclass(frozen=True)
class CoffObject:
    data: Bytes
    machine: str
    sections: list[Section]
    symbols: list[ObjectSymbol]

    def contents(self, name: bytes) -> bytes:
        """The data of all sections of this name."""
        return b"".join(
            take(self.data, section.offset, section.size, f"the section {decode_name(name)}")
            for section in self.sections
            if section.name == name and section.offset
        )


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
        list(_symbols(data, table, count, record, sections)) if count else [],
    )


def _symbols(
    data: Bytes, table: int, count: int, record: struct.Struct, sections: int
) -> Iterator[ObjectSymbol]:
    records = take(data, table, count * record.size, "the symbol table")
    (size,) = unpack("<I", data, table + len(records), "the string table")
    strings = Strings(take(data, table + len(records), size, "the string table"))
    auxiliary = 0
    for name, value, section, kind, storage, following in record.iter_unpack(records):
        if auxiliary:
            auxiliary -= 1
            continue
        auxiliary = following
        if storage not in (_EXTERNAL, _WEAK_EXTERNAL):
            continue
        if name.startswith(b"\0\0\0\0"):
            name = strings.at(int.from_bytes(name[4:], "little"), "a symbol's name")
        section = section if section <= sections else -1
        text = decode_name(name.rstrip(b"\0"))
        yield ObjectSymbol(text, section, value, kind, storage == _WEAK_EXTERNAL)
