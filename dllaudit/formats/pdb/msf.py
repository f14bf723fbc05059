"""The multi-stream file (MSF) of a PDB: numbered streams, scattered over blocks.

The info and DBI streams, which hold its identity, file names and modules, are read here too.
"""

import struct
import sys
from array import array
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import accumulate
from typing import IO, NamedTuple

from dllaudit import limits
from dllaudit.errors import FormatError
from dllaudit.formats.bounded import decode_name
from dllaudit.model.types import Reason

# The file is opened for each read and never held, as Windows would keep the linker from it.
Opener = Callable[[], AbstractContextManager[IO[bytes]]]

MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
_PORTABLE_MAGIC = b"BSJB"
_LFS_POINTER = b"version https://git-lfs."
_HEADER = struct.Struct("<32sI4xII4x")
_BLOCK_SIZES = [512 << doubling for doubling in range(8)]
_ABSENT = 0xFFFFFFFF


class PdbError(FormatError):
    """Why a PDB gives no types."""

    def __init__(self, detail: str, reason: Reason = "damaged") -> None:
        super().__init__(detail)
        self.reason = reason


def damaged(what: str) -> PdbError:
    return PdbError(f"it is damaged: {what}")


def wrong_kind(index: int, expected: str) -> PdbError:
    return damaged(f"type {index:#x} is used as {expected}, and is none")


def words(data: bytes) -> "array[int]":
    found = array("I", data[: len(data) & ~3])
    if sys.byteorder == "big":
        found.byteswap()
    return found


class Stream(NamedTuple):
    """One stream, as the list of its blocks."""

    container: "Container"
    blocks: "array[int]"
    size: int
    what: str

    def read(self, offset: int, size: int) -> bytes:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise damaged(f"{size:,} bytes at offset {offset:#x} lie outside {self.what}")
        block_size = self.container.block_size
        first, skipped = divmod(offset, block_size)
        last = (offset + size - 1) // block_size
        return self.container.read_blocks(self.blocks[first : last + 1])[skipped : skipped + size]

    def read_up_to(self, offset: int, size: int) -> bytes:
        return self.read(offset, min(size, max(self.size - offset, 0)))


class Container:
    """The file itself, and its directory of streams."""

    def __init__(self, opener: Opener, size: int) -> None:
        self._opener = opener
        self._size = size
        with opener() as file:
            head = file.read(_BLOCK_SIZES[0])
        _check_start(head)
        self.block_size: int
        _, self.block_size, block_count, directory_size = _HEADER.unpack_from(head)
        if self.block_size not in _BLOCK_SIZES:
            raise damaged(f"its blocks are said to have {self.block_size:,} bytes")
        if (needed := block_count * self.block_size) > size:
            detail = f"it is truncated: it needs {needed:,} bytes, and it has {size:,}"
            raise PdbError(detail, "truncated")
        # The header lists the blocks that list the blocks of the directory.
        what = "its directory"
        map_size = 4 * self._blocks_for(directory_size)
        map_blocks = words(head[_HEADER.size :])[: self._blocks_for(map_size)]
        blocks = words(self._stream(map_blocks, map_size, what).read(0, map_size))
        self._directory = self._stream(blocks, directory_size, what)
        (count,) = words(self._directory.read(0, 4))
        if count > limits.TABLE_ENTRIES:
            raise damaged(f"it is said to have {count:,} streams")
        sizes = words(self._directory.read(4, 4 * count))
        self._sizes = [0 if size == _ABSENT else size for size in sizes]
        list_sizes = (4 * self._blocks_for(size) for size in self._sizes)
        self._starts = list(accumulate(list_sizes, initial=4 + 4 * count))

    def _blocks_for(self, size: int) -> int:
        return -(-size // self.block_size)

    def _stream(self, blocks: "array[int]", size: int, what: str) -> Stream:
        if size > self._size or len(blocks) != self._blocks_for(size):
            raise damaged(f"{what} is larger than the file")
        return Stream(self, blocks, size, what)

    def has_stream(self, number: int) -> bool:
        return number < len(self._sizes) and self._sizes[number] > 0

    def stream(self, number: int, what: str) -> Stream:
        if number >= len(self._sizes):
            raise damaged(f"{what} is missing")
        start, end = self._starts[number : number + 2]
        blocks = words(self._directory.read(start, end - start))
        return self._stream(blocks, self._sizes[number], what)

    def read_blocks(self, blocks: "array[int]") -> bytes:
        runs: list[list[int]] = []
        for block in blocks:
            if runs and runs[-1][1] == block:
                runs[-1][1] += 1
            else:
                runs.append([block, block + 1])
        parts = []
        with self._opener() as file:
            for start, end in runs:
                if end * self.block_size > self._size:
                    raise damaged(f"block {end - 1:,} lies past its end")
                file.seek(start * self.block_size)
                parts.append(file.read((end - start) * self.block_size))
        data = b"".join(parts)
        if len(data) != len(blocks) * self.block_size:
            raise PdbError("it was truncated while it was being read", "truncated")
        return data


def _check_start(head: bytes) -> None:
    if head.startswith(_PORTABLE_MAGIC):
        raise PdbError("it is a .NET portable PDB, which holds no native types", "portable")
    if head.startswith(_LFS_POINTER):
        raise PdbError("it is a Git LFS pointer in place of the file: run `git lfs pull`")
    if not MAGIC.startswith(head[: len(MAGIC)]):
        raise PdbError("it does not start as a PDB of Visual C++ 7 or later does")
    if len(head) < _BLOCK_SIZES[0]:
        raise PdbError(f"it is truncated: it has only {len(head)} bytes", "truncated")


_INFO, _DBI = 1, 3
_FASTLINK_FEATURE = 0x494E494D
# The versions of Visual C++ 2012 and 2015, which bring the id stream.
_ID_FEATURES = (20091201, 20140508)
_DBI_HEADER = struct.Struct("<8xI8xH2x5I4xIIHH4x")
_STRIPPED_FLAG = 2
_WIDE_MACHINES = (0x8664, 0xAA64, 0xA641, 0xA64E, 0x200)
_MODULE_BYTES, _SECTION_BYTES, _NAMES_HEADER_BYTES = 64, 40, 12
# Places in the DBI's list of further streams.
_ADDRESS_MAP, _SECTION_HEADERS = 4, 5
NO_STREAM = 0xFFFF


def read_hash_table(data: bytes, at: int) -> tuple[dict[int, int], int]:
    """A stored table from numbers to numbers, and where it ends."""
    (count,) = struct.unpack_from("<I", data, at)
    at += 8
    for _ in ("present", "deleted"):
        at += 4 + 4 * struct.unpack_from("<I", data, at)[0]
    pairs = words(data[at : at + 8 * count])
    if len(pairs) != 2 * count:
        raise damaged("a hash table runs past its stream")
    return dict(zip(pairs[::2], pairs[1::2], strict=True)), at + 8 * count


class Info:
    """The info stream: the PDB's identity, its features and its names of files."""

    def __init__(self, container: Container) -> None:
        self._container = container
        stream = container.stream(_INFO, "the info stream")
        data = stream.read(0, stream.size)
        self.age, self.guid, size = struct.unpack_from("<8xI16sI", data)
        self._stream_names = data[32 : 32 + size]
        self._streams, end = read_hash_table(data, 32 + size)
        features = words(data[end:])
        self.is_fastlink = _FASTLINK_FEATURE in features
        self.has_ids = any(feature in features for feature in _ID_FEATURES)

    @cached_property
    def _names(self) -> Stream:
        for offset, number in self._streams.items():
            if self._stream_names.startswith(b"/names\0", offset):
                return self._container.stream(number, "the names stream")
        raise damaged("the names stream is missing")

    def name_at(self, offset: int) -> str:
        data = self._names.read_up_to(_NAMES_HEADER_BYTES + offset, 512)
        if 0 not in data:
            data = self._names.read_up_to(_NAMES_HEADER_BYTES + offset, limits.NAME_BYTES)
        return decode_name(data[: data.index(0)])


class Dbi:
    """The debug information (DBI) stream: the modules, sections and streams of symbols."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self._stream = container.stream(_DBI, "the DBI stream")
        header = _DBI_HEADER.unpack(self._stream.read(0, _DBI_HEADER.size))
        self.age, self._symbols, *sizes, extras_size, edits_size, flags, machine = header
        self._modules_size = sizes[0]
        self._extras = _DBI_HEADER.size + sum(sizes) + edits_size, extras_size
        self.is_stripped = bool(flags & _STRIPPED_FLAG)
        self.pointer_size = 8 if machine in _WIDE_MACHINES else 4

    def symbols(self) -> Stream:
        return self._container.stream(self._symbols, "the symbol stream")

    @cached_property
    def _module_streams(self) -> list[int]:
        data = self._stream.read(_DBI_HEADER.size, self._modules_size)
        found, at = [], 0
        while at < len(data):
            found.append(struct.unpack_from("<H", data, at + 34)[0])
            # The names of the module and of its library follow.
            at = (data.index(0, data.index(0, at + _MODULE_BYTES) + 1) + 4) & ~3
        return found

    def module(self, number: int) -> Stream:
        """The symbol stream of a module. Modules count from 1."""
        if not 0 < number <= len(self._module_streams):
            raise damaged(f"a symbol lies in module {number}, which it does not have")
        return self._container.stream(self._module_streams[number - 1], "a module's stream")

    def _extra(self, place: int) -> Stream | None:
        data = self._stream.read(*self._extras)[2 * place : 2 * place + 2]
        number = int.from_bytes(data, "little") if data else NO_STREAM
        return None if number == NO_STREAM else self._container.stream(number, "a list of sections")

    def section_addresses(self) -> list[int]:
        """Each section's address. Empty if a tool rearranged the DLL after linking."""
        stream = self._extra(_SECTION_HEADERS)
        if stream is None or self._extra(_ADDRESS_MAP) is not None:
            return []
        return list(words(stream.read(0, stream.size))[3 :: _SECTION_BYTES // 4])
