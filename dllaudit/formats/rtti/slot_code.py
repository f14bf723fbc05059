"""What the code behind a slot is: a thunk, an import or a function."""

import re
import struct
from collections.abc import Callable
from typing import NamedTuple

from dllaudit.formats.pe import Reader
from dllaudit.model.binary import Import

_LONGEST_THUNK = 48

_X64_ADJUSTOR = re.compile(
    # vtordisp: movsxd rax, [rcx - n]; sub rcx, rax
    rb"(?:\x48\x63(?:\x41.|\x81....)\x48(?:\x2b\xc8|\x29\xc1)"
    # or as clang has it: xor eax, eax; sub eax, [rcx - n]; cdqe; add rcx, rax
    rb"|\x31\xc0\x2b(?:\x41.|\x81....)\x48\x98\x48\x01\xc1)?"
    # sub, add or lea on rcx
    rb"(?:\x48(?:\x83[\xe9\xc1].|\x81[\xe9\xc1]....|\x8d\x49.|\x8d\x89....))?\xe9",
    re.DOTALL,
)
_X86_ADJUSTOR = re.compile(
    # vtordisp: sub ecx, [ecx - n]
    rb"(?:\x2b(?:\x49.|\x89....))?"
    # sub or add on ecx, or on [esp + 4] where `this` is on the stack
    rb"(?:\x83(?:[\xe9\xc1]|[\x6c\x44]\x24\x04).|\x81(?:[\xe9\xc1]|[\x6c\x44]\x24\x04)....)?\xe9",
    re.DOTALL,
)
# As mask and value: add or sub x0, x0, #n; ldursw xN, [x0, #-n]; sub x0, x0, xN; the same on xN.
_ARM64_ADJUSTMENTS = (
    (0xBF8003FF, 0x91000000),
    (0xFFF00FE0, 0xB8900000),
    (0xFFE0FFE0, 0xCB000000),
    (0xBF80001F, 0x91000000),
    # clang's vtordisp: ldur w8, [x0, #-n]; neg w8, w8; add xN, x0, w8, sxtw
    (0xFFF00FFF, 0xB8500008),
    (0xFFFFFFFF, 0x4B0803E8),
    (0xFFFFFFE0, 0x8B28C000),
)
_ARM64_BRANCH_TO_X16 = 0xD61F0200


def _signed(value: int, bits: int) -> int:
    value &= (1 << bits) - 1
    return value - (1 << bits) if value >> bits - 1 else value


def _rip_relative(code: bytes, address: int, at: int) -> int:
    """Where the 32-bit displacement at this position, the last of its instruction, points."""
    return address + at + 4 + int.from_bytes(code[at : at + 4], "little", signed=True)


def _intel_jump(code: bytes, address: int) -> int | None:
    return _rip_relative(code, address, 1) if code[0] == 0xE9 else None


def _intel_adjustor(pattern: re.Pattern[bytes]) -> Callable[[bytes, int], int | None]:
    def follow(code: bytes, address: int) -> int | None:
        found = pattern.match(code)
        return _rip_relative(code, address, found.end()) if found and found.end() > 1 else None

    return follow


def _x64_import(code: bytes, address: int, image_base: int) -> int | None:
    """Decode an import thunk."""
    # A method that only tail-calls an import has a REX prefix before the same instruction.
    return _rip_relative(code, address, 2) if code.startswith(b"\xff\x25") else None


def _x86_import(code: bytes, address: int, image_base: int) -> int | None:
    """Decode an import thunk. A method that only tail-calls one is aligned and padded."""
    if not code.startswith(b"\xff\x25") or (address % 16 == 0 and code[6] in b"\xcc\x90"):
        return None
    return int.from_bytes(code[2:6], "little") - image_base


def _arm64_page(instruction: int, address: int) -> int | None:
    """The page that `adrp x16` loads, or None for another instruction."""
    if instruction & 0x9F00001F != 0x90000010:
        return None
    pages = _signed((instruction >> 5 & 0x7FFFF) << 2 | instruction >> 29 & 3, 21)
    return (address & ~0xFFF) + (pages << 12)


def _arm64_import(code: bytes, address: int, image_base: int) -> int | None:
    first, load, branch = struct.unpack_from("<3I", code)
    page = _arm64_page(first, address)
    if page is None or load & 0xFFC003FF != 0xF9400210 or branch != _ARM64_BRANCH_TO_X16:
        return None
    return page + 8 * int(load >> 10 & 0xFFF)


def _arm64_jump(code: bytes, address: int) -> int | None:
    """Decode `b`, or the far jump of `adrp`, `add` and `br`."""
    first, add, branch = struct.unpack_from("<3I", code)
    if first >> 26 == 5:
        return address + 4 * _signed(first, 26)
    page = _arm64_page(first, address)
    if page is None or add & 0xFFC003FF != 0x91000210 or branch != _ARM64_BRANCH_TO_X16:
        return None
    return page + int(add >> 10 & 0xFFF)


def _arm64_adjustor(code: bytes, address: int) -> int | None:
    for index, instruction in enumerate(struct.unpack_from("<5I", code)):
        if not any(instruction & mask == value for mask, value in _ARM64_ADJUSTMENTS):
            return _arm64_jump(code[4 * index :], address + 4 * index) if index else None
    return None


class Thunks(NamedTuple):
    """One machine's thunk decoders. Each gives where the bytes at an address lead, or None."""

    # How any of the three kinds begins, which rules out most functions at once.
    start: re.Pattern[bytes]
    jump: Callable[[bytes, int], int | None]
    # The sizes that an entry can have in an incremental link's table of jumps.
    jump_sizes: tuple[int, ...]
    # It moves `this` to another base, by a constant or by a vtordisp field, and jumps.
    adjustor: Callable[[bytes, int], int | None]
    # It gives the place in the import address table.
    imported: Callable[[bytes, int, int], int | None]


_X64_START = re.compile(
    rb"\xe9|\xff\x25|\x31\xc0\x2b|\x48(?:\x63|[\x81\x83][\xe9\xc1]|\x8d[\x49\x89])"
)
_X86_START = re.compile(rb"[\xe9\x2b\x81\x83]|\xff\x25")
_ANY = re.compile(b"")

_THUNKS = {
    "x64": Thunks(_X64_START, _intel_jump, (5,), _intel_adjustor(_X64_ADJUSTOR), _x64_import),
    "x86": Thunks(_X86_START, _intel_jump, (5,), _intel_adjustor(_X86_ADJUSTOR), _x86_import),
    "arm64": Thunks(_ANY, _arm64_jump, (4, 12), _arm64_adjustor, _arm64_import),
}


_LONGEST_DESTRUCTOR = 4096
_LONGEST_CHAIN = 8
# mov edx, a constant; at most a few short instructions; and a direct or an imported call.
_CALL_WITH_CONSTANT = re.compile(rb"\xba...\0(?=(.{0,16}?)(\xe8|\xff\x15))", re.DOTALL)
# lea of an address that is _rip_relative to the next instruction, after its REX prefix.
_TAKES_ADDRESS = re.compile(rb"\x8d(?<=[\x48\x4c].)[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]", re.DOTALL)
# How far from a function the other code of its source file is looked for.
_NEAR = 0x8000
_PLAIN_DEALLOCATORS = ("??3@YAXPEAX_K@Z", "??3@YAXPEAX@Z", "free", "_free_base")
_OTHER_DEALLOCATORS = ("??3", "_aligned_free")


class Function(NamedTuple):
    """The code behind a slot, after any jump of an incremental link."""

    address: int
    imported: Import | None
    # Where it goes on to, if it may be a thunk that adjusts `this`.
    adjusts_for: "Function | None"

    @property
    def last(self) -> "Function":
        return self.adjusts_for or self


class Excerpt(NamedTuple):
    """The code of what may be a deleting destructor."""

    address: int
    code: bytes
    # Those of the addresses that it calls, or calls through, that may be `operator delete`,
    # each with whether it is known to take no alignment.
    deallocators: dict[int, bool]


class Code:
    def __init__(self, reader: Reader, machine: str, exports: dict[str, int]) -> None:
        self.reader = reader
        self.machine = machine
        self.exports = exports
        self.thunks = _THUNKS[machine]
        reader.imports()
        self._deallocates: dict[int, bool | None] = {}

    def at(self, address: int, size: int = _LONGEST_THUNK) -> bytes:
        """The code at an address, with zeros for what is not code."""
        section = self.reader.section_at(address)
        if section is None or not section.executable:
            return bytes(size)
        start = section.offset + address - section.start
        end = min(start + size, section.offset + section.stored)
        return self.reader.data[start:end].ljust(size, b"\0")

    def function(self, address: int, depth: int = 0) -> Function:
        code = self.at(address)
        if not self.thunks.start.match(code):
            return Function(address, None, None)
        target = self.thunks.jump(code, address)
        if target is not None and self._is_in_jump_table(address):
            address, code = target, self.at(target)
        place = self.thunks.imported(code, address, self.reader.image_base)
        if place is not None:
            return Function(address, self.reader.imports_by_address.get(place), None)
        target = None if depth else self.thunks.adjustor(code, address)
        return Function(address, None, None if target is None else self.function(target, 1))

    def _is_in_jump_table(self, address: int) -> bool:
        """Whether it is in an incremental link's jump table. A lone jump is a tail call."""
        for size in self.thunks.jump_sizes:
            near = [address + size * step for step in (-2, -1, 1, 2)]
            jumps = [self.thunks.jump(self.at(other), other) is not None for other in near]
            if any(jumps[at] and jumps[at + 1] for at in range(3)):
                return True
        return False

    def addresses_taken_near(self, address: int, wanted: range) -> list[int]:
        """The `wanted` addresses that the code around this function takes. x64 only."""
        section = self.reader.section_at(address)
        if self.machine != "x64" or section is None:
            return []
        start = max(section.start, address - _NEAR)
        code = self.at(start, 2 * _NEAR)
        taken = (_rip_relative(code, start, found.end()) for found in _TAKES_ADDRESS.finditer(code))
        return [target for target in taken if target in wanted]

    def excerpt(self, address: int) -> Excerpt | None:
        """The code at an address, or None if it cannot be a destructor that passes a size."""
        if self.machine != "x64":
            return None
        code = self.at(address, _LONGEST_DESTRUCTOR)
        # Padding ends it. Where there is none, `class_size` finds the end.
        code = code[: code.find(b"\xcc\xcc")]
        called = {}
        for call in _CALL_WITH_CONSTANT.finditer(code):
            target = _rip_relative(code, address, call.end(2))
            if target not in self._deallocates:
                self._deallocates[target] = self._as_deallocator(target)
            if (is_plain := self._deallocates[target]) is not None:
                called[target] = is_plain
        return Excerpt(address, code, called) if called else None

    def _as_deallocator(self, address: int) -> bool | None:
        """Whether this `operator delete` is known to take no alignment. None if it is not one."""
        # A sized `operator delete` is imported, or else drops the size and jumps on.
        address = self.function(address).address
        for step in range(_LONGEST_CHAIN):
            code = self.at(address)
            if code.startswith((b"\xff\x25", b"\x48\xff\x25")):
                address = _rip_relative(code, address, code.index(b"\x25") + 1)
            if entry := self.reader.imports_by_address.get(address):
                if entry.name in _PLAIN_DEALLOCATORS:
                    return True
                return False if entry.label.startswith(_OTHER_DEALLOCATORS) else None
            target = self.thunks.jump(code, address)
            if target is None:
                # The runtime is linked in, or the operator is replaced by one that does nothing.
                return False if step > 0 or code[0] in b"\xc2\xc3" else None
            address = target
        return False
