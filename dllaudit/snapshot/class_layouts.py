"""A binary's classes in a snapshot. Most slots are inherited, so each is written once."""

from typing import NotRequired

from typing_extensions import TypedDict

from dllaudit.errors import FormatError
from dllaudit.model.classes import Base, Classes, ClassLayout, Slot, SlotKind, Table


class SlotJson(TypedDict):
    kind: SlotKind
    symbols: list[str]
    dll: str | None


class BaseJson(TypedDict):
    key: str
    offset: int
    is_virtual: bool
    depth: int


class TableJson(TypedDict):
    """`slots` are positions in the binary's list of slots."""

    key: str | None
    offset: int
    slots: list[int]
    serves: list[str]


class ClassJson(TypedDict):
    """`bases` and `tables` are positions in the binary's lists of those."""

    key: str
    exported: bool
    size: int | None
    bases: list[int]
    tables: list[int]


class ClassesJson(TypedDict):
    """What run-time type information shows. A key is a class's part of a linker name."""

    problem: NotRequired[str]
    without_rtti: list[str]
    slots: list[SlotJson]
    bases: list[BaseJson]
    tables: list[TableJson]
    classes: list[ClassJson]


# In place of the class's own key, so that classes can share a table.
_ITSELF = ""


def encode_classes(classes: Classes) -> ClassesJson:
    bases: dict[Base, int] = {}
    tables: dict[Table, int] = {}
    slots: dict[Slot, int] = {}
    layouts: list[ClassJson] = [
        {
            "key": key,
            "exported": layout.is_exported,
            "size": layout.size,
            "bases": [bases.setdefault(base, len(bases)) for base in layout.bases],
            "tables": [
                tables.setdefault(_renamed(table, key, _ITSELF), len(tables))
                for table in layout.tables
            ],
        }
        for key, layout in classes.items()
    ]
    listed: list[TableJson] = [
        {
            "key": table.key,
            "offset": table.offset,
            "slots": [slots.setdefault(slot, len(slots)) for slot in table.slots],
            "serves": list(table.serves),
        }
        for table in tables
    ]
    written: ClassesJson = {
        "without_rtti": list(classes.without_rtti),
        "slots": [{"kind": s.kind, "symbols": list(s.symbols), "dll": s.dll} for s in slots],
        "bases": [
            {"key": b.key, "offset": b.offset, "is_virtual": b.is_virtual, "depth": b.depth}
            for b in bases
        ],
        "tables": listed,
        "classes": layouts,
    }
    if classes.problem:
        written["problem"] = classes.problem
    return written


def _renamed(table: Table, old: str, new: str) -> Table:
    serves = tuple([new if key == old else key for key in table.serves])
    return Table(table.key, table.offset, table.slots, serves)


def decode_classes(dll: str, saved: ClassesJson) -> Classes:
    _check_positions(dll, "slot", [t["slots"] for t in saved["tables"]], len(saved["slots"]))
    _check_positions(dll, "base", [c["bases"] for c in saved["classes"]], len(saved["bases"]))
    _check_positions(dll, "table", [c["tables"] for c in saved["classes"]], len(saved["tables"]))
    if any((slot["kind"] == "method") != bool(slot["symbols"]) for slot in saved["slots"]):
        raise FormatError(f"a slot of {dll} has names that do not fit its kind")
    entries = {entry["key"]: entry for entry in saved["classes"]}
    if len(entries) != len(saved["classes"]):
        raise FormatError(f"{dll} lists a class twice")
    slots = [Slot(slot["kind"], tuple(slot["symbols"]), slot["dll"]) for slot in saved["slots"]]
    bases = [Base(**base) for base in saved["bases"]]
    tables = [
        Table(t["key"], t["offset"], tuple([slots[at] for at in t["slots"]]), tuple(t["serves"]))
        for t in saved["tables"]
    ]

    def layout_of(key: str) -> ClassLayout:
        entry = entries[key]
        return ClassLayout(
            key,
            tuple([bases[at] for at in entry["bases"]]),
            tuple([_renamed(tables[at], _ITSELF, key) for at in entry["tables"]]),
            entry["size"],
            entry["exported"],
        )

    exported = {key: entry["exported"] for key, entry in entries.items()}
    return Classes(exported, layout_of, tuple(saved["without_rtti"]), saved.get("problem"))


def _check_positions(dll: str, what: str, lists: list[list[int]], count: int) -> None:
    if any(positions and not 0 <= min(positions) <= max(positions) < count for positions in lists):
        raise FormatError(f"a class of {dll} refers to a {what} that the snapshot does not list")
