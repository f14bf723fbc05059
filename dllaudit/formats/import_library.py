"""Import libraries, in MSVC's short form and in GNU's long form."""

import struct
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal

from dllaudit import limits
from dllaudit.errors import FormatError
from dllaudit.formats import ar
from dllaudit.formats.bounded import Bytes, decode_c_string, decode_name, machine_name
from dllaudit.formats.coff import (
    ANONYMOUS_MAGIC,
    ANY_MACHINE,
    CoffObject,
    read_object,
    without_ec_marks,
)
from dllaudit.grouping import grouped
from dllaudit.model.binary import ImportTable, Offer, machines_agree
from dllaudit.names.demangle import IMPORT_PREFIX


@dataclass
class _Symbols:
    """The symbols that the ordinary objects of an import library define."""

    defined: set[str] = field(default_factory=set)
    # Weak symbols, and what they stand for.
    aliases: dict[str, str] = field(default_factory=dict)

    def add(self, found: CoffObject) -> None:
        spell = without_ec_marks if found.machine == "arm64ec" else str
        for symbol in found.symbols:
            if symbol.is_undefined:
                continue
            if symbol.fallback is None:
                self.defined.add(spell(symbol.name))
            else:
                self.aliases[spell(symbol.name)] = spell(symbol.fallback)

    def targets(self) -> dict[str, str]:
        """Where each alias ends, through any others. One in a circle ends nowhere."""
        ends: dict[str, str] = {}
        for name in self.aliases:
            trail: dict[str, None] = {}
            while name in self.aliases and name not in self.defined and name not in ends:
                trail[name] = None
                ends[name] = ""
                name = self.aliases[name]
            ends |= dict.fromkeys(trail, ends.get(name, name))
        return ends


def _with_ordinary_objects(
    tables: list[ImportTable], data: Bytes, offsets: set[int]
) -> list[ImportTable]:
    """The tables, with what the members at these offsets add for each one's machine."""
    by_machine = {table.machine: _Symbols() for table in tables}
    indexed = ar.names_by_member(data)
    for offset, member in ar.members(data):
        if offset not in offsets:
            continue
        try:
            found = read_object(member)
        except FormatError:
            # /GL and LTO hide an object's symbols, but the linker finds them in the index too.
            for symbols in by_machine.values():
                symbols.defined.update(indexed.get(offset, []))
            continue
        for machine, symbols in by_machine.items():
            if found.machine == ANY_MACHINE or machines_agree(found.machine, machine):
                symbols.add(found)
    additions = {machine: _additions(symbols) for machine, symbols in by_machine.items()}
    return [_extended(table, *additions[table.machine]) for table in tables]


def _additions(symbols: _Symbols) -> tuple[tuple[str, ...], dict[str, list[str]]]:
    """The names that get linked in, and the aliases of each name that the objects leave open."""
    names = set(symbols.defined)
    aliases = defaultdict(list)
    for alias, target in symbols.targets().items():
        if target in symbols.defined:
            names.add(alias)
        else:
            aliases[target].append(alias)
    return tuple(sorted({name.removeprefix(IMPORT_PREFIX) for name in names})), aliases


def _extended(
    table: ImportTable, linked_in: tuple[str, ...], aliases: dict[str, list[str]]
) -> ImportTable:
    offers: dict[str, Offer] = {}
    for offer in table.offers:
        for pointer in aliases.get(IMPORT_PREFIX + offer.link_name, []):
            name = pointer.removeprefix(IMPORT_PREFIX)
            offers[name] = offer._replace(link_name=name, kind="data")
        if offer.kind == "code":
            for name in aliases.get(offer.link_name, []):
                offers[name] = offer._replace(link_name=name)
    # A symbol's own import comes last, and so has the last word on its kind.
    return replace(table, offers=[*offers.values(), *table.offers], linked_in=linked_in)


SHORT_IMPORT_MAGIC = ANONYMOUS_MAGIC + b"\0\0"
_SHORT_HEADER = struct.Struct("<6xH4xIHH")
_FLAGS_OFFSET = 18
_CONSTANT = 2
_BY_ORDINAL, _BY_NAME, _NO_PREFIX, _UNDECORATE, _EXPORT_AS = range(5)
# These alone mark the library of a DLL that exports nothing, whose index is short.
_DESCRIPTOR_MARKS = (b"__IMPORT_DESCRIPTOR_", b"_iname\0")


def may_hold_imports(index: bytes | None) -> bool:
    # On linker names, searching backwards takes half the time.
    if index is None or index.rfind(IMPORT_PREFIX.encode()) >= 0:
        return True
    return any(mark in index[: limits.MEGABYTE] for mark in _DESCRIPTOR_MARKS)


def read_import_tables(data: Bytes) -> list[ImportTable]:
    """One table for each DLL that the library imports from. A static library has none."""
    short: dict[tuple[bytes, int], list[Offer]] = defaultdict(list)
    constants: set[str] = set()
    objects: list[CoffObject] = []
    ordinary: set[int] = set()
    for offset, member in ar.members(data):
        if member.startswith(SHORT_IMPORT_MAGIC):
            dll, machine, offer = _short_import(member)
            short[dll, machine].append(offer)
            if member[_FLAGS_OFFSET] & 3 == _CONSTANT:
                constants.add(offer.link_name)
        elif b".idata$" in member[:1024]:
            objects.append(read_object(member))
        else:
            ordinary.add(offset)
    found = [
        (decode_name(dll), machine_name(code), offers) for (dll, code), offers in short.items()
    ]
    found += _long_imports(objects)
    named = {dll_name.lower() for dll_name, _, _ in found}
    for descriptor in objects:
        # A DLL that exports nothing still has a descriptor.
        raw = descriptor.contents(b".idata$2") and descriptor.contents(b".idata$6")
        if raw and decode_c_string(raw).lower() not in named:
            found.append((decode_c_string(raw), descriptor.machine, []))
    tables = [ImportTable(*fields) for fields in found]
    if constants:
        tables = [
            replace(t, constants=tuple(o.link_name for o in t.offers if o.link_name in constants))
            for t in tables
        ]
    # A static library's objects are never parsed here: it can have hundreds of megabytes.
    if tables and ordinary:
        tables = _with_ordinary_objects(tables, data, ordinary)
    by_dll = grouped(tables, lambda table: table.dll.lower())
    return [_merged(parts) for parts in by_dll.values()]


def _merged(parts: list[ImportTable]) -> ImportTable:
    """Merge one DLL's tables. An ARM64X library has one for ARM64 and one for ARM64EC."""
    native = [part for part in parts if part.machine == "arm64"]
    emulated = [part for part in parts if part.machine in ("arm64ec", "x64")]
    if not native or not emulated:
        return _joined(parts, parts[0].machine)
    views = (_joined(native, "arm64"), _joined(emulated, "arm64ec"))
    return replace(_joined(parts, "arm64x"), views=views)


def _joined(parts: list[ImportTable], machine: str) -> ImportTable:
    if len(parts) == 1:
        return replace(parts[0], machine=machine)
    return ImportTable(
        parts[0].dll,
        machine,
        list(dict.fromkeys(offer for part in parts for offer in part.offers)),
        tuple(dict.fromkeys(name for part in parts for name in part.linked_in)),
        tuple(dict.fromkeys(name for part in parts for name in part.constants)),
    )


def _short_import(member: bytes) -> tuple[bytes, int, Offer]:
    try:
        machine, _, hint, flags = _SHORT_HEADER.unpack_from(member)
        symbol, dll, rest = member[_SHORT_HEADER.size :].split(b"\0", 2)
    except (struct.error, ValueError):
        raise FormatError("an import member is truncated") from None
    link_name = name = decode_name(symbol)
    kind: Literal["code", "data"] = "data" if flags & 3 else "code"
    name_type = flags >> 2 & 7
    if name_type == _BY_NAME:
        # Nearly all are of this type, and this is twice as quick as calling the class.
        return dll, machine, tuple.__new__(Offer, (link_name, name, None, kind))
    if machine_name(machine) == "arm64ec":
        link_name = without_ec_marks(link_name)
    if name_type == _BY_ORDINAL:
        return dll, machine, Offer(link_name, None, hint, kind)
    if name_type == _EXPORT_AS:
        name = decode_c_string(rest)
    elif name_type in (_NO_PREFIX, _UNDECORATE):
        name = name[name.startswith(("?", "@", "_")) :]
        name = name.partition("@")[0] if name_type == _UNDECORATE else name
    else:
        raise FormatError(f"the import of {link_name} has the unknown name type {name_type}")
    return dll, machine, Offer(link_name, name, None, kind)


def _long_imports(objects: list[CoffObject]) -> list[tuple[str, str, list[Offer]]]:
    """Read GNU's long form, as the DLL, the machine and the offers of each table."""
    # Each import refers to a head object, which refers to the object with the DLL's name.
    defined_in = {s.name: member for member in objects for s in member.symbols if s.section > 0}

    def referred(member: CoffObject) -> CoffObject | None:
        targets = (defined_in.get(s.name) for s in member.symbols if s.is_undefined)
        return next(filter(None, targets), None)

    offers: dict[tuple[str, str], list[Offer]] = defaultdict(list)
    for member in objects:
        defined = [symbol.name for symbol in member.symbols if symbol.section > 0]
        pointer = next((name for name in defined if name.startswith(IMPORT_PREFIX)), None)
        slot = member.contents(b".idata$4") or member.contents(b".idata$5")
        if pointer is None or not slot:
            continue
        head = referred(member)
        tail = head and referred(head)
        if not head or not tail:
            raise FormatError(f"the import of {pointer} leads to no DLL's name")
        dll = decode_c_string(tail.contents(b".idata$7") or head.contents(b".idata$6"))
        link_name = pointer.removeprefix(IMPORT_PREFIX)
        kind: Literal["code", "data"] = "code" if link_name in defined else "data"
        if slot[-1] & 0x80:
            offer = Offer(link_name, None, int.from_bytes(slot[:2], "little"), kind)
        else:
            offer = Offer(link_name, decode_c_string(member.contents(b".idata$6")[2:]), None, kind)
        offers[dll, member.machine].append(offer)
    return [(dll, machine, found) for (dll, machine), found in offers.items()]
