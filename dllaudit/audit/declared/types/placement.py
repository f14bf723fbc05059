"""Places the bases and fields of a class as MSVC does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Extent(NamedTuple):
    """The room that a type takes."""

    size: int
    alignment: int
    # What `alignas` asks for, which no packing lowers.
    required: int = 1
    # What was guessed to get at the size, such as the name of a type that no header defines.
    guesses: frozenset[str] = frozenset()
    # The room that it takes as a base: none if it is empty, and none for its virtual bases.
    base_size: int = 0
    # It starts with the pointer to a virtual table.
    has_table: bool = False


class Member(NamedTuple):
    """A field or hidden pointer that is to be placed."""

    extent: Extent
    bit_width: int | None = None


def _aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


@dataclass
class Placement:
    """One class. Add its non-virtual bases, then its pointers and members, and then finish."""

    is_union: bool
    # That of `#pragma pack`, or 0.
    packing: int
    required: int = 1
    size: int = 0
    alignment: int = 1
    guesses: set[str] = field(default_factory=set)
    # The size of the unit that holds the last bit field, and how many of its bits are taken.
    _unit: tuple[int, int] = (0, 0)
    _ends_empty: bool = False

    def _take(self, extent: Extent, size: int) -> int:
        alignment = max(min(extent.alignment, self.packing or extent.alignment), extent.required)
        offset = 0 if self.is_union else _aligned(self.size, alignment)
        self.size = max(self.size, offset + size)
        self.alignment = max(self.alignment, alignment)
        self.required = max(self.required, extent.required)
        self.guesses |= extent.guesses
        return offset

    def add_base(self, extent: Extent) -> int:
        if self._ends_empty and not extent.base_size:
            self.size += 1
        self._ends_empty = not extent.base_size
        return self._take(extent, extent.base_size)

    def add(self, member: Member) -> tuple[int, int]:
        """Give a member's offset, and its first bit there."""
        (extent, width), (unit, taken) = member, self._unit
        if width and unit == extent.size and taken + width <= unit * 8 and not self.is_union:
            self._unit = unit, taken + width
            return self.size - unit, taken
        self._unit = (extent.size, width) if width else (0, 0)
        if width == 0:
            return self._take(extent, 0) if unit else self.size, 0
        return self._take(extent, extent.size), 0

    def prepend_table_pointer(self, pointer_size: int) -> int:
        """Make room at the start, and give how far that moves all else."""
        shift = _aligned(pointer_size, self.alignment)
        self.size += shift
        self.alignment = max(self.alignment, min(pointer_size, self.packing or pointer_size))
        return shift

    def finish(self, virtual_bases: Sequence[Extent], *, has_table: bool) -> Extent:
        self.size = base_size = _aligned(self.size, self.alignment)
        for base in virtual_bases:
            self._take(base, base.base_size)
        alignment = max(self.alignment, self.required)
        size = _aligned(self.size or 1, alignment)
        return Extent(size, alignment, self.required, frozenset(self.guesses), base_size, has_table)
