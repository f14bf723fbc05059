"""The rows that a report shows of a layout, and how deep each DLL was compared."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from dllaudit.model.module import Module
from dllaudit.prose import count_of, listing


class Row(NamedTuple):
    """One slot, field, base or enumerator."""

    # The slot, offset or value. Text for such as a bit field's `8.3`.
    place: int | str
    # As `int used() const` or `long long id`. Rows with equal text are the same member.
    text: str
    # False where a binary does not show which function a slot holds.
    is_certain: bool = True


class Sides(NamedTuple):
    """A layout as it was and as it is, to be shown side by side."""

    # What a row's place is: "slot", "offset" or "value".
    unit: str
    old: tuple[Row, ...]
    new: tuple[Row, ...]


class Depth(StrEnum):
    """How far a DLL was compared. Each shows more than those before it."""

    NAMES = "names"
    TABLES = "virtual-tables"
    HEADERS = "headers"
    TYPES = "types"


class DllDepth(NamedTuple):
    """How far one DLL was compared."""

    dll: str
    depth: Depth
    # Its headers were compared, and no table of the DLL itself.
    skips_tables: bool = False


def deepest(depths: Iterable[DllDepth]) -> list[DllDepth]:
    """Keep the greatest depth of each DLL, sorted by its name."""
    order = list(Depth)
    ranked = sorted(depths, key=lambda each: order.index(each.depth))
    return sorted({each.dll.lower(): each for each in ranked}.values())


def depth_counts(depths: list[DllDepth]) -> dict[Depth, int]:
    """Count the DLLs that were compared at least to each depth, and those by headers alone."""
    order = list(Depth)
    ranks = [order.index(each.depth) for each in depths]
    counts = {depth: sum(rank >= order.index(depth) for rank in ranks) for depth in order}
    counts[Depth.TABLES] -= sum(each.skips_tables for each in depths)
    return counts | {Depth.HEADERS: counts[Depth.HEADERS] - counts[Depth.TYPES]}


def depth_summary(depths: list[DllDepth]) -> str:
    """Word the depths, as `names and virtual tables of 3 DLLs, and types of 1`."""
    reached: dict[int, list[str]] = {}
    for depth, count in depth_counts(depths).items():
        if count:
            reached.setdefault(count, []).append(depth.replace("-", " "))
    return ", and ".join(
        f"{listing(words)} of {count_of(count, 'DLL')}" for count, words in reached.items()
    )


def depth_lines(depths: list[DllDepth]) -> list[str]:
    """Say how deep the comparison looked, if there was one."""
    return [f"Compared {depth_summary(depths)}."] if depths else []


def beyond_depth(depths: list[DllDepth]) -> list[str]:
    """Write the note under "Not checked" that says what lies beyond these depths."""
    if not depths:
        return []
    reached = {each.depth for each in depths}
    if Depth.NAMES in reached:
        rest = "Layouts, enums, C signatures and behaviour"
    elif Depth.TABLES in reached:
        rest = "Behaviour, and the fields, enums and C signatures that only headers or PDBs show"
    elif Depth.HEADERS in reached:
        rest = "Behaviour, macros, and the layouts of templates"
    else:
        rest = "Behaviour"
    return [f"{rest}: this compared {depth_summary(depths)}"]


def names_of(modules: Iterable[Module]) -> list[DllDepth]:
    """Say of each DLL that its names were compared."""
    return [DllDepth(module.name, Depth.NAMES) for module in modules]
