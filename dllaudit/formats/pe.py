"""The export, import and delay-import tables of a DLL or program, its version and manifest.

pefile reads the headers and resources. Its table parsers stop without an error at 8,192
exports, at 512 bytes of a name and at unusual characters, so they are not used.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, compress, count, filterfalse, islice, repeat
from operator import add, le
from typing import Any, NamedTuple

from dllaudit import limits
from dllaudit.errors import FormatError
from dllaudit.formats.assembly_manifest import read_assemblies
from dllaudit.formats.bounded import (
    Bytes,
    Strings,
    check_count,
    decode_name,
    machine_name,
    take,
    unpack,
)
from dllaudit.model.binary import Image, Import, Kind, Symbol

_DYNAMIC_TABLE = "the dynamic relocation table"
_ARM64X_RELOCATIONS = 6
_ZERO_FILL, _VALUE, _DELTA = range(3)


class _Fixup(NamedTuple):
    """A change that the loader makes to an ARM64X image for x64 and ARM64EC processes."""

    address: int
    size: int
    value: int
    is_added: bool = False

    def applied_to(self, old: bytes) -> bytes:
        value = self.value + int.from_bytes(old, "little") if self.is_added else self.value
        return (value % (1 << 8 * self.size)).to_bytes(self.size, "little")


def _arm64x_fixups(data: Bytes, offset: int) -> Iterator[_Fixup]:
    """Read the ARM64X fixups in the dynamic relocation table, and skip its other kinds."""
    version, size = unpack("<II", data, offset, _DYNAMIC_TABLE)
    if version != 1:
        raise FormatError(f"{_DYNAMIC_TABLE} has the unknown version {version}")
    table = take(data, offset + 8, size, _DYNAMIC_TABLE)
    at = 0
    while at < size:
        kind, length = unpack("<QI", table, at, _DYNAMIC_TABLE)
        if kind == _ARM64X_RELOCATIONS:
            yield from _fixups_in_blocks(take(table, at + 12, length, _DYNAMIC_TABLE))
        at += 12 + length


def _fixups_in_blocks(blocks: bytes) -> Iterator[_Fixup]:
    at = 0
    while at < len(blocks):
        page, size = unpack("<II", blocks, at, _DYNAMIC_TABLE)
        yield from _fixups_in_page(page, take(blocks, at + 8, size - 8, _DYNAMIC_TABLE))
        at += size


def _fixups_in_page(page: int, records: bytes) -> Iterator[_Fixup]:
    at = 0
    # A record of 0 pads the block.
    while at < len(records) and (record := unpack("<H", records, at, _DYNAMIC_TABLE)[0]):
        address, kind, argument = page + (record & 0xFFF), record >> 12 & 3, record >> 14
        size = 1 << argument
        at += 2
        if kind == _ZERO_FILL:
            yield _Fixup(address, size, 0)
        elif kind == _VALUE:
            yield _Fixup(
                address, size, int.from_bytes(take(records, at, size, _DYNAMIC_TABLE), "little")
            )
            at += size + size % 2
        elif kind == _DELTA:
            delta = unpack("<H", records, at, _DYNAMIC_TABLE)[0] * (8 if argument & 2 else 4)
            yield _Fixup(address, 4, -delta if argument & 1 else delta, is_added=True)
            at += 2
        else:
            raise FormatError(f"{_DYNAMIC_TABLE} has a record of the unknown kind {kind}")


_RT_VERSION, _RT_MANIFEST = 16, 24
# The ids of the manifests that the loader uses for a binary's imports.
_PROGRAM_MANIFEST, _DLL_MANIFEST = 1, 2
_SIGNATURE = 0xFEEF04BD
# After three words, the key VS_VERSION_INFO in UTF-16, and padding.
_FIXED_INFO = struct.Struct("<40xI4x4H")
# Windows defines 24 types, and a binary has few versions or manifests.
_MAX_RESOURCE_ENTRIES = 256


def _resource(headers: Any, root: int, kind: int, number: int | None = None) -> bytes | None:
    """Read a resource of a `pefile.PE`, and not its icons and strings: there can be thousands."""
    if not root:
        return None
    try:
        offset = 0
        # The type, the id and the language, of which None takes the first.
        for wanted in (kind, number, None):
            length = sum(struct.unpack("<12xHH", headers.get_data(root + offset, 16)))
            places = (root + offset + 16 + 8 * i for i in range(min(length, _MAX_RESOURCE_ENTRIES)))
            entries = map(headers.parse_resource_entry, places)
            offset = next(e.OffsetToDirectory for e in entries if wanted in (None, e.Name))
        data = headers.parse_resource_data_entry(root + offset)
        return bytes(headers.get_data(data.OffsetToData, min(data.Size, limits.MEGABYTE) or 1))
    # It is absent or damaged. pefile then also raises errors that are not its own.
    except Exception:
        return None


def _file_version(resource: bytes | None) -> tuple[int, int, int, int] | None:
    """The file version. None if damaged, as the loader ignores such damage."""
    if resource is None or len(resource) < _FIXED_INFO.size:
        return None
    signature, minor, major, patch, build = _FIXED_INFO.unpack_from(resource)
    return (major, minor, build, patch) if signature == _SIGNATURE else None


_EXPORTS, _IMPORTS, _RESOURCES, _LOAD_CONFIG, _DELAY_IMPORTS = 0, 1, 2, 10, 13
_PE32_PLUS = 0x20B
_EXECUTABLE = 0x20000000
_IS_DLL = 0x2000
_LOAD_FLAGS_OFFSET, _WIDE_LOAD_FLAGS_OFFSET = 0x36, 0x4E
_HYBRID_METADATA_OFFSET = 0xC8
_DYNAMIC_RELOCATIONS_OFFSET = 0xE0


class _Section(NamedTuple):
    start: int
    end: int
    offset: int
    stored: int
    executable: bool


def read_image(data: Bytes, file_name: str) -> Image:
    """Read an image. Its exports carry `file_name`, as the loader ignores the name inside it."""
    reader = Reader(data)
    machine = reader.machine()
    patched = reader.arm64ec_view() if machine == "arm64x" else None
    if patched is None:
        return reader.image(machine, file_name)
    native = reader.image("arm64", file_name)
    emulated = Reader(patched).image("arm64ec", file_name)
    labels = {symbol.label for symbol in native.exports}
    return replace(
        native,
        machine=machine,
        exports=native.exports + [each for each in emulated.exports if each.label not in labels],
        imports=list(dict.fromkeys(native.imports + emulated.imports)),
        names_sorted=native.names_sorted and emulated.names_sorted,
        views=(native, emulated),
    )


class Reader:
    def __init__(self, data: Bytes) -> None:
        import pefile

        # On failing, pefile closes itself, which is a full garbage collection and nothing else.
        headers = pefile.PE.__new__(pefile.PE)
        headers.close = lambda: None
        try:
            pefile.PE.__init__(headers, data=data, fast_load=True)
        # On damaged headers pefile also raises errors that are not its own.
        except Exception as error:
            cause = str(error).strip("'. ")
            raise FormatError(f"its PE headers are truncated or damaged ({cause})") from None
        optional = headers.OPTIONAL_HEADER
        self.data = data
        self.strings = Strings(data)
        self.machine_code: int = headers.FILE_HEADER.Machine
        self.image_base: int = optional.ImageBase
        self.headers_size: int = optional.SizeOfHeaders
        self.is_wide: bool = optional.Magic == _PE32_PLUS
        self.directories = [(entry.VirtualAddress, entry.Size) for entry in optional.DATA_DIRECTORY]
        self.sections = [
            _Section(
                start=section.VirtualAddress,
                end=section.VirtualAddress + max(section.Misc_VirtualSize, section.SizeOfRawData),
                offset=section.PointerToRawData,
                stored=section.SizeOfRawData,
                executable=bool(section.Characteristics & _EXECUTABLE),
            )
            for section in headers.sections
        ]
        lacks_directories = len(self.directories) < min(optional.NumberOfRvaAndSizes, 16)
        if lacks_directories or len(self.sections) != headers.FILE_HEADER.NumberOfSections:
            raise FormatError("its section table is truncated or damaged")
        needed = max((s.offset + s.stored for s in self.sections if s.stored), default=0)
        if needed > len(data):
            raise FormatError(
                f"it is truncated: its sections need {needed:,} bytes, and it has {len(data):,}"
            )
        self.recent = _Section(0, 0, 0, 0, False)
        # Where the loader puts each import's address. `imports` fills it.
        self.imports_by_address: dict[int, Import] = {}
        self.linker_version = optional.MajorLinkerVersion, optional.MinorLinkerVersion
        resources = self.directory(_RESOURCES)[0]
        self.file_version = _file_version(_resource(headers, resources, _RT_VERSION))
        is_dll = headers.FILE_HEADER.Characteristics & _IS_DLL
        manifest_id = _DLL_MANIFEST if is_dll else _PROGRAM_MANIFEST
        self.manifest = _resource(headers, resources, _RT_MANIFEST, manifest_id)

    def section_at(self, address: int) -> _Section | None:
        if not self.recent.start <= address < self.recent.end:
            found = next((s for s in self.sections if s.start <= address < s.end), None)
            if found is None:
                return None
            self.recent = found
        return self.recent

    def offset(self, address: int, size: int, what: str) -> int:
        section = self.section_at(address)
        if section is None or address - section.start + size > section.stored:
            raise FormatError(f"{what} (at address {address:#x}) lies outside the file's sections")
        return section.offset + address - section.start

    def array(self, code: str, address: int, length: int, what: str) -> tuple[int, ...]:
        if not length:
            return ()
        check_count(length, what)
        size = length * {"H": 2, "I": 4, "Q": 8}[code]
        return unpack(f"<{length}{code}", self.data, self.offset(address, size, what), what)

    def string(self, address: int, what: str) -> bytes:
        return self.strings.at(self.offset(address, 1, what), what)

    def directory(self, index: int) -> tuple[int, int]:
        return self.directories[index] if index < len(self.directories) else (0, 0)

    def machine(self) -> str:
        """The machine's name. An ARM64X image says ARM64 in its header, but has hybrid metadata."""
        name = machine_name(self.machine_code)
        address, size = self.directory(_LOAD_CONFIG)
        if name == "arm64" and address and size >= _HYBRID_METADATA_OFFSET + 8:
            hybrid = self.array("Q", address + _HYBRID_METADATA_OFFSET, 1, "the load configuration")
            return "arm64x" if hybrid[0] else name
        return name

    def arm64ec_view(self) -> bytes | None:
        """An ARM64X image with the loader's patches, which swap in other headers and tables."""
        address, size = self.directory(_LOAD_CONFIG)
        if size < _DYNAMIC_RELOCATIONS_OFFSET + 8:
            return None
        what = "an ARM64X relocation"
        field = self.offset(address + _DYNAMIC_RELOCATIONS_OFFSET, 6, what)
        start, section = unpack("<IH", self.data, field, what)
        if not section:
            return None
        if section > len(self.sections):
            raise FormatError("its dynamic relocation table lies outside the file's sections")
        patched = bytearray(self.data)
        for patch in _arm64x_fixups(self.data, self.sections[section - 1].offset + start):
            at = patch.address
            if at >= self.headers_size:
                home = self.section_at(at)
                # Variables that start as zero take no room in the file, and hold no table.
                if home and at - home.start >= home.stored:
                    continue
                at = self.offset(at, patch.size, what)
            patched[at : at + patch.size] = patch.applied_to(take(self.data, at, patch.size, what))
        return bytes(patched)

    def image(self, machine: str, file_name: str) -> Image:
        exports, names_sorted = self.exports(file_name)
        return Image(
            machine,
            exports,
            self.imports(),
            names_sorted=names_sorted,
            linker_version=self.linker_version,
            file_version=self.file_version,
            assemblies=None if self.manifest is None else read_assemblies(self.manifest),
            dependent_load_flags=self.dependent_load_flags(),
        )

    def dependent_load_flags(self) -> int:
        """The flags in the load configuration. 0 if that is absent, too short or damaged."""
        address, what = self.directory(_LOAD_CONFIG)[0], "the load configuration"
        offset = _WIDE_LOAD_FLAGS_OFFSET if self.is_wide else _LOAD_FLAGS_OFFSET
        with suppress(FormatError):
            # Its own size counts: for old versions of Windows, x86's directory always says 64.
            if address and self.array("I", address, 1, what)[0] >= offset + 2:
                return self.array("H", address + offset, 1, what)[0]
        return 0

    def export_addresses(self) -> tuple[int, tuple[int, ...]]:
        """The first ordinal, and the address for each from there on."""
        start = self.directory(_EXPORTS)[0]
        if not start:
            return 0, ()
        base, slots, _, table = self.array("I", start, 8, "the export directory")[4:]
        return base, self.array("I", table, slots, "the export address table")

    def exports(self, dll: str) -> tuple[list[Symbol], bool]:
        start, size = self.directory(_EXPORTS)
        if not start:
            return [], True
        slots, named, *tables = self.array("I", start, 10, "the export directory")[5:]
        base, addresses = self.export_addresses()
        pointers = self.array("I", tables[1], named, "the export name table")
        indexes = self.array("H", tables[2], named, "the export ordinal table")
        if indexes and max(indexes) >= slots:
            raise FormatError("the export ordinal table points past the export address table")
        names, is_sorted = self.export_names(pointers)
        nameless = list(filterfalse(set(indexes).__contains__, range(slots)))
        labels: list[str | None] = [*names, *[None] * len(nameless)]
        slot_of = [*indexes, *nameless]
        # Address 0 is a hole in the ordinals, not an export.
        if not all(addresses):
            is_export = [addresses[slot] for slot in slot_of]
            labels, slot_of = list(compress(labels, is_export)), list(compress(slot_of, is_export))
        kinds = self.kinds(addresses, start, start + size)
        targets = {
            slot: decode_name(self.string(addresses[slot], "a forwarder"))
            for slot in (range(slots) if "forwarder" in kinds else ())
            if kinds[slot] == "forwarder"
        }
        ordinals, own_kinds = map(add, repeat(base), slot_of), map(kinds.__getitem__, slot_of)
        rows = zip(labels, repeat(dll), ordinals, own_kinds, map(targets.get, slot_of))
        # Calling the class itself for each of 60,000 would take as long as all the rest.
        return list(map(tuple.__new__, repeat(Symbol), rows)), is_sorted

    def export_names(self, pointers: tuple[int, ...]) -> tuple[list[str], bool]:
        """The names, and whether they are sorted. One split reads those that lie back to back."""
        what = "an export's name"
        if pointers and 0 <= pointers[-1] - pointers[0] <= limits.TABLE_TEXT_BYTES // 4:
            start, size = self.offset(pointers[0], 1, what), pointers[-1] - pointers[0]
            if self.offset(pointers[-1], 1, what) == start + size:
                block = self.data[start : start + size] + self.string(pointers[-1], what)
                names = block.decode("latin-1").split("\0")
                sizes = [len(name) + 1 for name in names]
                is_dense = tuple(accumulate(sizes[:-1], initial=pointers[0])) == pointers
                if is_dense and block.isascii() and max(sizes) <= limits.NAME_BYTES:
                    return names, all(map(le, names, islice(names, 1, None)))
        raw = [self.string(pointer, what) for pointer in pointers]
        return list(map(decode_name, raw)), all(map(le, raw, islice(raw, 1, None)))

    def kinds(self, addresses: tuple[int, ...], start: int, end: int) -> list[Kind]:
        """The kind of each address. One inside the export directory is always a forwarder."""
        edges = sorted({0, start, end, *(edge for s in self.sections for edge in s[:2])})
        between: list[Kind] = []
        for edge in edges:
            section = self.section_at(edge)
            kind: Kind = "code" if section and section.executable else "data"
            between.append("forwarder" if start <= edge < end else kind)
        return list(map(between.__getitem__, map(bisect_right, repeat(edges[1:]), addresses)))

    def imports(self) -> list[Import]:
        found: list[Import] = []
        for lookup, _, _, name, bound in self.descriptors(_IMPORTS, 5, 3, "the import table"):
            self.add_imports(found, name, lookup or bound, bound, bias=0, delayed=False)
        for fields in self.descriptors(_DELAY_IMPORTS, 8, 1, "the delay-import table"):
            # Visual C++ 6 wrote full addresses where later linkers write relative ones.
            bias = 0 if fields[0] & 1 else self.image_base
            name, places, table = fields[1] - bias, fields[3] - bias, fields[4] - bias
            self.add_imports(found, name, table, places, bias=bias, delayed=True)
        return found

    def descriptors(
        self, directory: int, length: int, name_field: int, what: str
    ) -> Iterator[tuple[int, ...]]:
        address = self.directory(directory)[0]
        while address and (fields := self.array("I", address, length, what))[name_field]:
            yield fields
            address += 4 * length

    def add_imports(
        self, found: list[Import], name: int, table: int, places: int, bias: int, delayed: bool
    ) -> None:
        dll = decode_name(self.string(name, "an imported DLL's name"))
        size, what = 8 if self.is_wide else 4, f"the list of imports from {dll}"
        for address in count(table, size):
            at = self.offset(address, size, what)
            entry = int.from_bytes(self.data[at : at + size], "little")
            if not entry:
                break
            if entry >> (8 * size - 1):
                found.append(Import(dll, None, entry & 0xFFFF, delayed))
            else:
                imported = decode_name(self.string(entry - bias + 2, "an import's name"))
                found.append(Import(dll, imported, None, delayed))
            self.imports_by_address[places + address - table] = found[-1]
        check_count(len(found), "the import table")
