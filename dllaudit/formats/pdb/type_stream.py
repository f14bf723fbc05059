"""The numbered records of the type and id streams, and which of them defines a name.

The linker notes a record's offset about every 8 KB, and each record's hash. With those, neither a
number nor a name needs a pass over the stream.
"""

import re
import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache, reduce
from operator import xor
from typing import NamedTuple

from dllaudit.formats.bounded import decode_name
from dllaudit.formats.pdb.msf import Container, Info, damaged, read_hash_table, words, wrong_kind
from dllaudit.model.types import Source, Tag

# Lower numbers stand for built-in types.
FIRST_INDEX = 0x1000
_HEADER = struct.Struct("<4x4IH2x8I")
_MAX_BUCKETS = 0x40000
_PIECES_KEPT = 512


def name_hash(name: bytes) -> int:
    """Hash a name as the linker does for a PDB's tables."""
    whole = len(name) & ~3
    value = reduce(xor, words(name), 0)
    rest = name[whole:]
    value ^= int.from_bytes(rest[:2], "little") ^ int.from_bytes(rest[2:], "little")
    value |= 0x20202020
    value ^= value >> 11
    return value ^ (value >> 16)


class RecordTable:
    """The records of one stream, by their index and by their hash."""

    def __init__(self, container: Container, number: int, what: str) -> None:
        self._what = what
        self._stream = container.stream(number, what)
        header = _HEADER.unpack(self._stream.read(0, _HEADER.size))
        self._start, first, self._end, size, hashes, key_size, self._buckets, *parts = header
        self._hashes, offsets, self._preferred = parts[0:2], parts[2:4], parts[4:6]
        self.count: int = self._end - first
        if first != FIRST_INDEX or not 0 <= 4 * self.count <= size <= self._stream.size:
            raise damaged(f"the header of {what} does not fit it")
        self._piece = lru_cache(_PIECES_KEPT)(self._read_piece)
        self._firsts, self._offsets = [FIRST_INDEX], [0]
        if self.count:
            if key_size != 4 or self._hashes[1] != 4 * self.count:
                raise damaged(f"{what} lacks the hashes of its records")
            if not 0 < self._buckets <= _MAX_BUCKETS:
                raise damaged(f"{what} is said to have {self._buckets:,} hash buckets")
            self._index = container.stream(hashes, f"the index of {what}")
            pairs = words(self._index.read(*offsets))
            self._firsts += pairs[2::2]
            self._offsets += pairs[3::2]
        self._firsts.append(self._end)
        self._offsets.append(size)

    def _read_piece(self, number: int) -> list[bytes]:
        start, end = self._offsets[number : number + 2]
        data = self._stream.read(self._start + start, end - start)
        records, at, size = [], 0, len(data)
        while at < size:
            start = at + 2
            at = start + data[at] + 256 * data[at + 1]
            records.append(data[start:at])
        if at != size or len(records) != self._firsts[number + 1] - self._firsts[number]:
            raise damaged(f"the records of {self._what} do not agree with its index")
        return records

    def record(self, index: int) -> bytes:
        """The record at this index, which starts with its kind in two bytes."""
        if not FIRST_INDEX <= index < self._end:
            raise damaged(f"{self._what} has no record {index:#x}")
        number = bisect_right(self._firsts, index) - 1
        return self._piece(number)[index - self._firsts[number]]

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        for number, first in enumerate(self._firsts[:-1]):
            yield from enumerate(self._read_piece(number), first)

    @cached_property
    def _chains(self) -> tuple["array[int]", "array[int]"]:
        """The last record of each bucket, and for each record the one before it."""
        last = array("I", bytes(4 * self._buckets))
        before = words(self._index.read(*self._hashes))
        for place, bucket in enumerate(before):
            before[place] = last[bucket]
            last[bucket] = place + FIRST_INDEX
        return last, before

    def in_bucket(self, key: bytes) -> list[int]:
        """In ascending order, the records whose key may be this one."""
        if not self.count:
            return []
        last, before = self._chains
        found = []
        index = last[name_hash(key) % self._buckets]
        while index:
            found.append(index)
            index = before[index - FIRST_INDEX]
        return found[::-1]

    @cached_property
    def preferred(self) -> set[int]:
        """Definitions that an incremental link went back to, though later ones have their name."""
        if not self._preferred[1]:
            return set()
        return set(read_hash_table(self._index.read(*self._preferred), 0)[0].values())


_CLASS = struct.Struct("<4xHI8x")
_WIDE_CLASS = struct.Struct("<2xII10x")
# For each kind of record, its tag and where its options and its list of members are.
_TAG_RECORDS: dict[bytes, tuple[Tag, struct.Struct]] = {
    b"\x04\x15": ("class", _CLASS),
    b"\x05\x15": ("struct", _CLASS),
    b"\x06\x15": ("union", struct.Struct("<4xHI")),
    b"\x07\x15": ("enum", struct.Struct("<4xH4xI")),
    b"\x19\x15": ("struct", _CLASS),
    b"\x08\x16": ("class", _WIDE_CLASS),
    b"\x09\x16": ("struct", _WIDE_CLASS),
    b"\x0a\x16": ("union", struct.Struct("<2xII2x")),
    b"\x0b\x16": ("struct", _WIDE_CLASS),
}
_FORWARD, _SCOPED, _HAS_UNIQUE_NAME = 0x80, 0x100, 0x200
# lld keeps the compiler's record, which names a string record. link.exe's names an offset.
_STRING, _SOURCE_LINE, _MODULE_SOURCE_LINE = b"\x05\x16", b"\x06\x16", b"\x07\x16"
_LINE_KINDS = (_SOURCE_LINE, _MODULE_SOURCE_LINE)
_LINE = struct.Struct("<2sIII")
# The size of each kind of number, and whether it has a sign.
_NUMBERS = {0x8000: (1, True), 0x8001: (2, True), 0x8002: (2, False), 0x8003: (4, True)}
_NUMBERS |= {0x8004: (4, False), 0x8009: (8, True), 0x800A: (8, False)}
_NUMBERS |= {0x8017: (16, True), 0x8018: (16, False)}
_ANONYMOUS = re.compile(r"(<(unnamed-|anonymous-|lambda_)[^<>]*>|\b__unnamed(_[0-9a-f]+)?)$")
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")


def read_number(data: bytes, at: int) -> tuple[int, int]:
    """A number of any width, and where it ends."""
    value = data[at] | data[at + 1] << 8
    if value < 0x8000:
        return value, at + 2
    if value not in _NUMBERS:
        raise damaged(f"a type holds a number of the unknown kind {value:#x}")
    size, is_signed = _NUMBERS[value]
    end = at + 2 + size
    return int.from_bytes(data[at + 2 : end], "little", signed=is_signed), end


def is_anonymous(name: str) -> bool:
    return (name.endswith(">") or "__unnamed" in name) and _ANONYMOUS.search(name) is not None


class TagRecord(NamedTuple):
    """The head of a class, union or enum, which may be only a forward reference."""

    tag: Tag
    options: int
    members: int
    # For an enum, the index of its underlying type.
    size: int
    name: bytes
    unique_name: bytes

    @property
    def is_forward(self) -> bool:
        return bool(self.options & _FORWARD)


def read_tag(record: bytes) -> TagRecord | None:
    known = _TAG_RECORDS.get(record[:2])
    if known is None:
        return None
    tag, layout = known
    options, members = layout.unpack_from(record)
    if tag == "enum":
        size, at = int.from_bytes(record[6:10], "little"), layout.size
    else:
        size, at = read_number(record, layout.size)
    name, rest = record[at:].split(b"\0", 1)
    unique_name = rest[: rest.index(0)] if options & _HAS_UNIQUE_NAME else b""
    return TagRecord(tag, options, members, size, name, unique_name)


class Tags:
    """Finds the definition of a class or enum by its name, and the line that it stands on."""

    def __init__(self, types: RecordTable, ids: RecordTable | None, info: Info) -> None:
        self._types = types
        self._ids = ids
        self._info = info
        self._path = cache(self._read_path)

    def at(self, index: int) -> TagRecord:
        found = read_tag(self._types.record(index))
        if found is None:
            raise wrong_kind(index, "a class")
        return found

    def _in_bucket(self, key: bytes) -> dict[int, TagRecord]:
        return {
            index: found
            for index in self._types.in_bucket(key)
            if (found := read_tag(self._types.record(index))) and not found.is_forward
        }

    @cached_property
    def _not_hashed_by_name(self) -> dict[bytes, list[int]]:
        """Local and anonymous types, by both their names. Only this needs a pass over them all."""
        found: dict[bytes, list[int]] = {}
        for index, record in self._types:
            tag = read_tag(record) if record[:2] in _TAG_RECORDS else None
            if tag is None or tag.is_forward:
                continue
            if tag.options & _SCOPED or is_anonymous(decode_name(tag.name)):
                for name in {tag.name, tag.unique_name}:
                    found.setdefault(name, []).append(index)
        return found

    def with_name(self, name: str) -> list[int]:
        key = name.encode("utf-8", "replace")
        found = [index for index, tag in self._in_bucket(key).items() if tag.name == key]
        return found or self._not_hashed_by_name.get(key, [])

    def definition_of(self, forward: TagRecord) -> int | None:
        unique = forward.unique_name
        key = unique if forward.options & _SCOPED and unique else forward.name
        named = {
            index: tag
            for index, tag in self._in_bucket(key).items()
            if tag.name == forward.name and (tag.tag == "enum") == (forward.tag == "enum")
        }
        found = [index for index, tag in named.items() if tag.unique_name == unique]
        if is_anonymous(decode_name(forward.name)):
            # Such a name alone tells no two types apart.
            found = (found or self._not_hashed_by_name.get(unique, [])) if unique else []
        elif not found and b"`anonymous" not in forward.name:
            # `class` may declare what `struct` defines, and C what C++ does.
            found = list(named)
        return self._choose(found) if len(found) > 1 else next(iter(found), None)

    def _choose(self, indexes: list[int]) -> int:
        """Pick one of a name's several definitions, as a forward reference does not say which.

        Consumers can only see one from a header. Of that header's, the last is the current one,
        as an incremental link leaves the earlier ones in place.
        """
        sources = {index: self.source(index) for index in indexes}
        paths = {index: source.path.lower() if source else "" for index, source in sources.items()}
        headers = [path for path in paths.values() if path and not path.endswith(_SOURCE_SUFFIXES)]
        chosen = headers[0] if headers else paths[indexes[0]]
        candidates = [index for index in indexes if paths[index] == chosen]
        return max(self._types.preferred.intersection(candidates) or candidates)

    def _read_path(self, kind: bytes, file: int) -> str:
        if kind == _MODULE_SOURCE_LINE or self._ids is None:
            return self._info.name_at(file)
        record = self._ids.record(file)
        if record[:2] != _STRING:
            raise damaged(f"id {file:#x} is used as a file's name, and is none")
        return decode_name(record[6 : record.index(0, 6)])

    def source(self, index: int) -> Source | None:
        if self._ids is None:
            return None
        key = index.to_bytes(4, "little")
        for record in map(self._ids.record, self._ids.in_bucket(key)):
            if record[:2] in _LINE_KINDS and record[2:6] == key:
                kind, _, file, line = _LINE.unpack_from(record)
                return Source(self._path(kind, file), line)
        return None

    @cached_property
    def by_file(self) -> dict[str, "array[int]"]:
        found: dict[str, array[int]] = {}
        for _, record in self._ids or ():
            if record[:2] in _LINE_KINDS:
                kind, index, file, _ = _LINE.unpack_from(record)
                found.setdefault(self._path(kind, file), array("I")).append(index)
        return found
