"""Bounds-checked reads that name the structure that broke."""

import mmap
import struct
from typing import Any

from dllaudit import limits
from dllaudit.errors import FormatError

Bytes = bytes | mmap.mmap

# The name as Windows and dumpbin abbreviate it.
_MACHINES = {0x14C: "x86", 0x8664: "x64", 0xAA64: "arm64", 0xA641: "arm64ec", 0xA64E: "arm64x"}
_MACHINES |= {0x1C0: "arm", 0x1C4: "arm", 0x200: "ia64"}


def machine_name(code: int) -> str:
    return _MACHINES.get(code, f"0x{code:04x}")


def is_known_machine(code: int) -> bool:
    return code in _MACHINES


def decode_name(raw: bytes) -> str:
    """Decode UTF-8. Other bytes become `\\xNN`, which every report format can carry."""
    return raw.decode("utf-8", "backslashreplace")


def decode_c_string(data: bytes) -> str:
    return decode_name(data.partition(b"\0")[0])


def take(data: Bytes, offset: int, size: int, what: str) -> bytes:
    """Slice the data, or raise a `FormatError` that names `what` was to be read."""
    if offset < 0 or size < 0 or offset + size > len(data):
        raise FormatError(
            f"{what} ({size:,} bytes at offset {offset:#x}) runs past the end: "
            "the file is truncated or damaged"
        )
    return data[offset : offset + size]


def unpack(layout: str, data: Bytes, offset: int, what: str) -> tuple[Any, ...]:
    return struct.unpack(layout, take(data, offset, struct.calcsize(layout), what))


def check_count(count: int, what: str) -> None:
    if count > limits.TABLE_ENTRIES:
        raise FormatError(f"{what} has {count:,} entries; the limit is {limits.TABLE_ENTRIES:,}")


class Strings:
    """Reads NUL-terminated strings, within the limits on one name and on all of them."""

    def __init__(self, data: Bytes) -> None:
        self.data = data
        self.bytes_left = min(limits.TABLE_TEXT_BYTES, limits.MEGABYTE + 16 * len(data))

    def at(self, offset: int, what: str) -> bytes:
        end = self.data.find(b"\0", offset, offset + limits.NAME_BYTES + 1)
        if end < 0:
            raise FormatError(
                f"{what} at offset {offset:#x} has no end within the file "
                f"or within {limits.NAME_BYTES:,} bytes"
            )
        self.bytes_left -= end - offset
        if self.bytes_left < 0:
            raise FormatError(f"{what} overlaps others so often that the table cannot be real")
        return self.data[offset:end]
