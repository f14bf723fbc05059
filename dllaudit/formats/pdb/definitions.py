"""Decodes the field list of a class or enum into its `Definition`, and builds its vtables."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dllaudit import limits
from dllaudit.formats.bounded import check_count, decode_name
from dllaudit.formats.pdb.decoder import Decoder, too_deep
from dllaudit.formats.pdb.msf import PdbError, damaged, wrong_kind
from dllaudit.formats.pdb.type_stream import FIRST_INDEX, RecordTable, Tags, read_number
from dllaudit.model.types import (
    Access,
    Base,
    Definition,
    Enum,
    Enumerator,
    Field,
    Function,
    Named,
    Pointer,
    Primitive,
    Record,
    Virtual,
    VirtualTable,
)

_LIST, _BIT_FIELD, _OVERLOADS = b"\x03\x12", b"\x05\x12", b"\x06\x12"
_BASE, _VIRTUAL_BASE, _INDIRECT_BASE, _INTERFACE = 0x1400, 0x1401, 0x1402, 0x151A
_CONTINUATION, _TABLE_POINTER, _FRIEND_CLASS = 0x1404, 0x1409, 0x140A
_ENUMERATOR, _FIELD, _OVERLOADED, _METHOD = 0x1502, 0x150D, 0x150F, 0x1511
# Friend functions, static members and nested types, which take no room.
_NAMED_ONLY = (0x150C, 0x150E, 0x1510, 0x1512)
_START = struct.Struct("<HHI")
_ACCESS: tuple[Access, ...] = ("public", "private", "protected", "public")
# By a method's kind.
_VIRTUAL, _INTRODUCING, _PURE = (1, 4, 5, 6), (4, 6), (5, 6)
_GENERATED = 0x100
_HAS_CONSTRUCTORS = 0x2
# MSVC lists this beside a virtual destructor, whose slot it fills.
_DELETING_DESTRUCTOR = "__vecDelDtor"


class _Method(NamedTuple):
    name: bytes
    flags: int
    type: int
    table_offset: int


@dataclass
class _FieldList:
    fields: list[Field] = field(default_factory=list)
    bases: list[Base] = field(default_factory=list)
    methods: list[_Method] = field(default_factory=list)
    enumerators: list[tuple[str, int]] = field(default_factory=list)
    has_table_pointer: bool = False


class Defined(NamedTuple):
    """A definition, with what `VirtualTables` needs besides."""

    definition: Definition
    # The virtual functions that it declares and does not introduce. Their slots are not known.
    overriders: tuple[Virtual, ...] = ()


class Definitions:
    """Decodes the members of each class and enum once."""

    def __init__(self, table: RecordTable, tags: Tags, decoder: Decoder) -> None:
        self._table = table
        self._tags = tags
        self._decoder = decoder
        self._known: dict[int, Defined] = {}
        self._copied = 0

    def of(self, index: int, level: int = 0) -> Defined:
        if index not in self._known:
            if level > limits.TYPE_DEPTH:
                raise too_deep()
            tag, named = self._tags.at(index), self._decoder.named(index)
            listed, seen, following = _FieldList(), {0}, tag.members
            while following not in seen:
                seen.add(following)
                following = self._read_list(following, listed, level)
            if tag.tag == "enum":
                self._known[index] = Defined(self._enum(index, named, tag.size, listed))
            else:
                self._known[index] = self._record(index, named, listed)
        return self._known[index]

    def _read_list(self, index: int, listed: _FieldList, level: int) -> int:
        """Add one record's members to `listed`. Return the record that continues it, or 0."""
        data = self._table.record(index)
        if data[:2] != _LIST:
            raise wrong_kind(index, "a list of members")
        at, following = 2, 0
        while at < len(data):
            if data[at] >= 0xF0:
                at += data[at] & 0xF or 1
                continue
            kind, flags, target = _START.unpack_from(data, at)
            at += _START.size
            if kind == _FIELD:
                offset, start = read_number(data, at)
                at = data.index(0, start) + 1
                name = decode_name(data[start : at - 1])
                listed.fields += self._fields(name, target, offset, _ACCESS[flags & 3], level)
            elif kind == _ENUMERATOR:
                value, start = read_number(data, at - 4)
                at = data.index(0, start) + 1
                listed.enumerators.append((decode_name(data[start : at - 1]), value))
            elif kind == _METHOD:
                offset, start = _table_offset(data, at, flags)
                at = data.index(0, start) + 1
                listed.methods.append(_Method(data[start : at - 1], flags, target, offset))
            elif kind == _OVERLOADED:
                start, at = at, data.index(0, at) + 1
                listed.methods += self._overloads(data[start : at - 1], target)
            elif kind in _NAMED_ONLY:
                at = data.index(0, at) + 1
            elif kind in (_BASE, _INTERFACE, _VIRTUAL_BASE, _INDIRECT_BASE):
                is_virtual = kind in (_VIRTUAL_BASE, _INDIRECT_BASE)
                offset, at = read_number(data, at + 4 if is_virtual else at)
                place, at = read_number(data, at) if is_virtual else (None, at)
                is_direct = kind != _INDIRECT_BASE
                base, access = self._decoder.named(target), _ACCESS[flags & 3]
                listed.bases.append(Base(base, offset, place, is_direct=is_direct, access=access))
            elif kind == _TABLE_POINTER:
                listed.has_table_pointer = True
            elif kind == _CONTINUATION:
                following = target
            elif kind != _FRIEND_CLASS:
                raise damaged(f"a class has a member of the unknown kind {kind:#x}")
        return following

    def _fields(
        self, name: str, index: int, offset: int, access: Access, level: int
    ) -> list[Field]:
        if index >= FIRST_INDEX and (record := self._table.record(index))[:2] == _BIT_FIELD:
            index, width, first = struct.unpack_from("<2xIBB", record)
            return [Field(name, self._decoder.type(index), offset, first, width, access)]
        found = self._decoder.type(index)
        if not name and isinstance(found, Named) and found.index is not None:
            inner = self.of(found.index, level + 1).definition
            if isinstance(inner, Record):
                self._copied += len(inner.fields)
                check_count(self._copied, "the list of anonymous members' fields")
                return [replace(part, offset=offset + part.offset) for part in inner.fields]
        return [Field(name, found, offset, access=access)]

    def _overloads(self, name: bytes, index: int) -> Iterator[_Method]:
        data, at = self._table.record(index), 2
        if data[:2] != _OVERLOADS:
            raise wrong_kind(index, "a list of overloads")
        while at < len(data):
            flags, _, target = _START.unpack_from(data, at)
            offset, at = _table_offset(data, at + _START.size, flags)
            yield _Method(name, flags, target, offset)

    def _enum(self, index: int, named: Named, underlying_index: int, listed: _FieldList) -> Enum:
        underlying = self._decoder.type(underlying_index)
        if not isinstance(underlying, Primitive):
            raise damaged(f"enum {named.name} is not based on a built-in type")
        # Compilers store -1 with a sign or without one, whatever the enum's type is.
        span = 1 << 8 * (underlying.size or 8)
        lowest = -span // 2 if underlying.is_signed else 0
        values = tuple(
            Enumerator(name, (value - lowest) % span + lowest) for name, value in listed.enumerators
        )
        source = self._tags.source(index)
        return Enum(named.name, named.size, underlying, values, source, named.is_anonymous)

    def _record(self, index: int, named: Named, listed: _FieldList) -> Defined:
        introduced: dict[int, Virtual] = {}
        overriders = []
        for method in listed.methods:
            if (kind := method.flags >> 2 & 7) in _VIRTUAL:
                virtual = self._virtual(method, named.name, kind in _PURE)
                if kind not in _INTRODUCING:
                    overriders.append(virtual)
                elif virtual.name != _DELETING_DESTRUCTOR or virtual.slot not in introduced:
                    introduced[virtual.slot] = virtual
        # Whether the compiler lists what it generates depends on what the code happens to use.
        declared = [method for method in listed.methods if not method.flags & _GENERATED]
        own = _constructor_name(named.name).encode() if declared else b""
        constructors = [method for method in declared if method.name.partition(b"<")[0] == own]
        # clang leaves this option out where they are all trivial, as with `= default`.
        runs_code = bool(self._tags.at(index).options & _HAS_CONSTRUCTORS)
        record = Record(
            named.tag,
            named.name,
            named.size,
            fields=tuple(listed.fields),
            bases=tuple(listed.bases),
            virtuals=tuple(introduced[slot] for slot in sorted(introduced)),
            source=self._tags.source(index),
            has_table_pointer=listed.has_table_pointer,
            has_constructor=bool(constructors),
            has_copy_constructor=runs_code and any(self._copies(m, named) for m in constructors),
            has_destructor=any(method.name.startswith(b"~") for method in declared),
            has_assignment=any(m.name == b"operator=" and self._copies(m, named) for m in declared),
            is_anonymous=named.is_anonymous,
        )
        return Defined(record, tuple(overriders))

    def _virtual(self, method: _Method, owner: str, is_pure: bool) -> Virtual:
        function = self._decoder.decode(method.type)
        if not isinstance(function.type, Function):
            raise wrong_kind(method.type, "a function's")
        name, slot = decode_name(method.name), method.table_offset // self._decoder.pointer_size
        spelling = name + function.parameters
        return Virtual(
            name,
            function.type,
            slot,
            is_pure,
            introduced_by=owner,
            defined_by=owner,
            spelling=spelling,
        )

    def _copies(self, method: _Method, owner: Named) -> bool:
        """Whether it takes a reference to its own class and no more, to copy or to move it."""
        function = self._decoder.type(method.type)
        if not isinstance(function, Function) or len(function.parameters) != 1:
            return False
        (only,) = function.parameters
        return isinstance(only, Pointer) and only.target == owner and only.spelling.endswith("&")


def _table_offset(data: bytes, at: int, flags: int) -> tuple[int, int]:
    if flags >> 2 & 7 in _INTRODUCING:
        return struct.unpack_from("<I", data, at)[0], at + 4
    return 0, at


def _constructor_name(name: str) -> str:
    """The name of a class's constructors: `Box` for `geo::Box<geo::Point>`."""
    end, depth = len(name), 0
    while end and (depth or name[end - 1] == ">"):
        end -= 1
        depth += {">": 1, "<": -1}.get(name[end], 0)
    return name[:end].rpartition("::")[2]


class _Place(NamedTuple):
    path: tuple[str, ...] = ()
    # Its path starts at a virtual base, so all ways to that base lead to one table.
    is_shared: bool = False


class _Overrider(NamedTuple):
    virtual: Virtual
    # How many generations lie above the class that defines it. The final overrider has the most.
    generation: int


_Tables = dict[_Place, dict[int, _Overrider]]
_OWN = _Place()


class VirtualTables:
    """Builds a class's whole tables: a PDB gives a slot only in the class that introduces it."""

    def __init__(self, defined: Callable[[int], Defined]) -> None:
        self._defined = defined
        self._known: dict[int, tuple[_Tables, int]] = {}

    def tables(self, index: int) -> tuple[VirtualTable, ...]:
        return tuple(
            VirtualTable(place.path, tuple(slots[slot].virtual for slot in sorted(slots)))
            for place, slots in sorted(self._of(index, 0)[0].items())
        )

    def _of(self, index: int, level: int) -> tuple[_Tables, int]:
        if index in self._known:
            return self._known[index]
        if level > limits.TYPE_DEPTH:
            raise too_deep()
        record, overriders = self._defined(index)
        if not isinstance(record, Record):
            return {}, 0
        tables, generation = self._inherited(record, level)
        # A function that needs a slot of its own, for its return type, still overrides.
        by_key = {_override_key(virtual): virtual for virtual in (*overriders, *record.virtuals)}
        for slots in tables.values():
            for slot, (old, _) in slots.items():
                if new := by_key.get(_override_key(old)):
                    new = replace(new, slot=slot, introduced_by=old.introduced_by)
                    slots[slot] = _Overrider(new, generation)
        for virtual in record.virtuals:
            tables.setdefault(_OWN, {})[virtual.slot] = _Overrider(virtual, generation)
        self._known[index] = tables, generation
        return tables, generation

    def _inherited(self, record: Record, level: int) -> tuple[_Tables, int]:
        tables: _Tables = {}
        generation = 0
        for base in record.bases:
            if not base.is_direct or base.type.index is None:
                continue
            inherited, above = self._of(base.type.index, level + 1)
            generation = max(generation, above + 1)
            is_virtual = base.virtual_index is not None
            for place, slots in inherited.items():
                # The class extends the table whose pointer it starts with.
                is_extended = place == _OWN and not is_virtual and base.offset == 0
                if not place.is_shared and not is_extended:
                    place = _Place((base.type.name, *place.path), is_virtual)
                merged = tables.setdefault(place, {})
                for slot, filled in slots.items():
                    if slot not in merged or merged[slot].generation < filled.generation:
                        merged[slot] = filled
            if len(tables) > limits.TABLES_PER_CLASS:
                detail = f"{record.name} has over {limits.TABLES_PER_CLASS:,} virtual tables"
                raise PdbError(f"{detail}, the limit", "too-large")
        return tables, generation


def _override_key(virtual: Virtual) -> str:
    return "~" if virtual.name.startswith("~") else virtual.spelling
