"""One PDB, as the `Types` of the DLL that it was written for."""

import re
import struct
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

from dllaudit import limits
from dllaudit.errors import InputError
from dllaudit.formats.bounded import decode_c_string
from dllaudit.formats.pdb.decoder import Decoder, too_deep
from dllaudit.formats.pdb.definitions import Definitions, VirtualTables
from dllaudit.formats.pdb.msf import Container, Dbi, Info, Opener, PdbError, Stream, damaged
from dllaudit.formats.pdb.type_stream import RecordTable, Tags
from dllaudit.model.binary import Symbol
from dllaudit.model.types import (
    Definition,
    Named,
    PdbIdentity,
    Source,
    Type,
    Unusable,
    VirtualTable,
)
from dllaudit.names.linker_name import signature_of
from dllaudit.names.parser import PLAIN
from dllaudit.names.signature import Signature, bases
from dllaudit.names.tokens import ParseError

_DATA, _PUBLIC, _PROCEDURE, _PROCEDURE_REFERENCE = 0x110D, 0x110E, 0x1110, 0x1125
# The three kinds in the symbol stream have one shape: two numbers, a section or module, a name.
_GLOBAL = struct.Struct("<HHIIH")
_PROCEDURE_START = struct.Struct("<HH24xIIHx")
_LONGEST_RECORD = 0x10002
_WINDOW = 4 * _LONGEST_RECORD
_PLAIN_CPP_NAME = re.compile(r"\?((?:[A-Za-z_]\w*@)+)@")
_C_DECORATION = re.compile(r"[_@]?(.*?)(?:@@?\d+)?", re.DOTALL)


def _globals(stream: Stream) -> Iterator[tuple[int, int, int, int, bytes]]:
    start = 0
    while start < stream.size:
        data = stream.read_up_to(start, _WINDOW)
        is_last = start + len(data) == stream.size
        at, end = 0, len(data) - (_GLOBAL.size if is_last else _LONGEST_RECORD)
        while at < end:
            length, kind, first, offset, home = _GLOBAL.unpack_from(data, at)
            if length < 2 or at + 2 + length > len(data):
                raise damaged("a record runs past the symbol stream")
            if kind in (_PUBLIC, _PROCEDURE_REFERENCE, _DATA):
                yield kind, first, offset, home, data[at + _GLOBAL.size : at + 2 + length]
            at += 2 + length
        if is_last:
            return
        start += at


def _undecorated(name: str) -> str:
    """Strip C decoration: `f` for x86's `_f`, `_f@8` and `@f@8`, and for `f@@8`."""
    found = _C_DECORATION.fullmatch(name)
    return found[1] if found else name


class _ExportTypes:
    """Finds the type of each export, from the procedure and data records at its address.

    The address alone does not say which record is meant, as the linker folds equal functions and
    constants into one. Nor does the name: records have no decoration, and a .def file can rename.
    """

    def __init__(self, dbi: Dbi, decoder: Decoder, addresses: Mapping[str, int]) -> None:
        self._dbi = dbi
        self._decoder = decoder
        self._addresses = dict(addresses)
        self._sections = dict(enumerate(dbi.section_addresses(), 1))
        self._by_signature: dict[int, dict[object, list[int]]] = {}
        procedures = self._read_globals()
        if self._follow_thunks():
            procedures = self._read_globals()
        wanted = set(self._addresses.values())
        for module, offsets in procedures.items():
            self._read_procedures(dbi.module(module), offsets, wanted)

    def _read_globals(self) -> dict[int, "array[int]"]:
        """Index the symbols at the exports' addresses. Return each module's procedure offsets."""
        self._publics = Counter[int]()
        self._records: defaultdict[int, defaultdict[str, list[int]]]
        self._records = defaultdict(lambda: defaultdict(list))
        procedures: defaultdict[int, array[int]] = defaultdict(lambda: array("I"))
        wanted, sections = set(self._addresses.values()), self._sections
        for kind, type_index, offset, home, name in _globals(self._dbi.symbols()):
            if kind == _PROCEDURE_REFERENCE:
                procedures[home].append(offset)
            elif home in sections and (address := sections[home] + offset) in wanted:
                if kind == _PUBLIC:
                    self._publics[address] += 1
                else:
                    self._records[address][decode_c_string(name)].append(type_index)
        return procedures

    def _follow_thunks(self) -> bool:
        """Move exports past an incremental link's thunks, by name. Return whether any moved."""
        lost = {label for label, address in self._addresses.items() if address not in self._publics}
        moved = {}
        for kind, _, offset, home, raw in _globals(self._dbi.symbols()) if lost else ():
            if kind == _PUBLIC and home in self._sections:
                name = decode_c_string(raw)
                if name not in lost and self._dbi.pointer_size == 4:
                    name = name[1:] if name[1:] in lost else _undecorated(name)
                if name in lost:
                    moved[name] = self._sections[home] + offset
        self._addresses |= moved
        return bool(moved)

    def _read_procedures(self, stream: Stream, offsets: "array[int]", wanted: set[int]) -> None:
        data, start, end, sections = b"", 0, 0, self._sections
        for place in sorted(offsets):
            if place >= end:
                data, start = stream.read_up_to(place, _WINDOW), place
                end = start + _WINDOW - _LONGEST_RECORD
            at = place - start
            if len(data) - at < _PROCEDURE_START.size:
                raise damaged("a procedure lies outside its module's stream")
            length, kind, type_index, offset, home = _PROCEDURE_START.unpack_from(data, at)
            if kind == _PROCEDURE and (address := sections.get(home, 0) + offset) in wanted:
                name = decode_c_string(data[at + _PROCEDURE_START.size : at + 2 + length])
                self._records[address][name].append(type_index)

    def type_of(self, label: str) -> Type | None:
        address = self._addresses.get(label)
        if address is None or address not in self._records:
            return None
        indexes = self._candidates(label, address)
        # What was compiled for line numbers alone has a record without a type.
        found = [self._decoder.type(index) for index in indexes if index]
        if len(found) < 2:
            return found[0] if found else None
        # A variable is listed again for a file that declares it without its length.
        largest = max(found, key=lambda one: one.size)
        return largest if all(one == largest or one.size < largest.size for one in found) else None

    def _candidates(self, label: str, address: int) -> list[int]:
        records = self._records[address]
        if label in records:
            return records[label]
        if len(records) == 1 and self._publics[address] <= 1:
            return next(iter(records.values()))
        if label.startswith("?"):
            plain = _PLAIN_CPP_NAME.match(label)
            named = records.get("::".join(plain[1].split("@")[-2::-1]), []) if plain else []
            if len(named) == 1:
                return named
            if found := self._signatures_at(address).get(_key(signature_of(label))):
                return found
        elif _undecorated(label) in records:
            return records[_undecorated(label)]
        # It is one of them under another name, unless something without a record lies there too.
        every = [index for indexes in records.values() for index in indexes]
        return every if self._publics[address] <= len(every) and len(set(every)) == 1 else []

    def _signatures_at(self, address: int) -> dict[object, list[int]]:
        if address not in self._by_signature:
            found = self._by_signature[address] = {}
            for name, indexes in self._records[address].items():
                for index in indexes:
                    try:
                        signature = PLAIN.signature(name + self._decoder.decode(index).parameters)
                    except ParseError:
                        continue
                    found.setdefault(_key(signature), []).append(index)
        return self._by_signature[address]


def _key(signature: Signature) -> object:
    """A signature without the member's template arguments, which compilers record differently."""
    return signature.scope, bases(signature.name), signature.parameters, signature.qualifiers


_TYPES, _DBI, _IDS = 2, 3, 4
# Records are read without a check for each field, so one that ends early raises one of these.
_FAILURES = (InputError, struct.error, IndexError, ValueError)
_Result = TypeVar("_Result")


def open_pdb(
    path: str, opener: Opener, size: int, identity: PdbIdentity, addresses: Mapping[str, int]
) -> "Pdb | Unusable":
    """Open the PDB of a DLL, given the `identity` that it records and its exports by label."""
    try:
        if size > limits.PDB_BYTES:
            raise PdbError(f"it has over {limits.PDB_BYTES >> 30} GB, the limit", "too-large")
        return Pdb(path, Container(opener, size), identity, addresses)
    except _FAILURES as error:
        return _unusable(path, error)


def _unusable(path: str, error: Exception) -> Unusable:
    if isinstance(error, PdbError):
        return Unusable(path, error.reason, str(error))
    if isinstance(error, InputError):
        return Unusable(path, "damaged", str(error))
    return Unusable(path, "damaged", "it is damaged: a record ends early or points nowhere")


class Pdb:
    """The `Types` of a PDB that was checked against its DLL."""

    def __init__(
        self, path: str, container: Container, identity: PdbIdentity, addresses: Mapping[str, int]
    ) -> None:
        self.path = path
        self.problem: Unusable | None = None
        self._addresses = addresses
        info = Info(container)
        if info.guid != identity.guid or not container.has_stream(_DBI):
            raise _other_build(PdbIdentity(info.guid, info.age), identity)
        self._dbi = Dbi(container)
        # Tools that add to a PDB raise the age in its info stream, and leave the linker's.
        if (age := self._dbi.age or info.age) != identity.age:
            raise _other_build(PdbIdentity(info.guid, age), identity)
        if info.is_fastlink:
            detail = "it was made by /DEBUG:FASTLINK, which leaves the types in the object files"
            raise PdbError(detail, "fastlink")
        if self._dbi.is_stripped:
            raise PdbError("it is stripped (/PDBSTRIPPED), and so has no types", "stripped")
        if container.has_stream(_TYPES):
            types = RecordTable(container, _TYPES, "the type stream")
        if not container.has_stream(_TYPES) or not types.count:
            detail = "it has no types: it is stripped, or no file was compiled with /Zi or /Z7"
            raise PdbError(detail, "stripped")
        has_ids = info.has_ids and container.has_stream(_IDS)
        ids = RecordTable(container, _IDS, "the id stream") if has_ids else None
        self._tags = Tags(types, ids, info)
        self._decoder = Decoder(types, self._tags, self._dbi.pointer_size)
        self._definitions = Definitions(types, self._tags, self._decoder)
        self._tables = VirtualTables(self._definitions.of)

    def _attempt(self, read: Callable[[], _Result]) -> _Result | None:
        if self.problem is None:
            try:
                return read()
            except _FAILURES as error:
                self.problem = _unusable(self.path, error)
            # Bases, anonymous members and pointers can each stay within the limit, and add up.
            except RecursionError:
                self.problem = _unusable(self.path, too_deep())
        return None

    @cached_property
    def _exports(self) -> _ExportTypes:
        return _ExportTypes(self._dbi, self._decoder, self._addresses)

    def of_export(self, symbol: Symbol) -> Type | None:
        return self._attempt(lambda: self._exports.type_of(symbol.label))

    def definition(self, named: Named) -> Definition | None:
        if (index := named.index) is None:
            return None
        return self._attempt(lambda: self._definitions.of(index).definition)

    def source(self, named: Named) -> Source | None:
        if (index := named.index) is None:
            return None
        return self._attempt(lambda: self._tags.source(index))

    def tables(self, named: Named) -> tuple[VirtualTable, ...]:
        if (index := named.index) is None:
            return ()
        return self._attempt(lambda: self._tables.tables(index)) or ()

    def named(self, name: str) -> list[Named]:
        return self._attempt(lambda: self._all(self._tags.with_name(name))) or []

    def defined_in(self, path: str) -> list[Named]:
        return self._attempt(lambda: self._all(self._tags.by_file.get(path, ()))) or []

    def _all(self, indexes: Iterable[int]) -> list[Named]:
        return [self._decoder.named(index) for index in dict.fromkeys(indexes)]


def _other_build(found: PdbIdentity, wanted: PdbIdentity) -> PdbError:
    detail = f"it is another build's: its id is {found.key}, and the DLL asks for {wanted.key}"
    return PdbError(detail, "other-build")
