"""The dynamic symbols of a Linux shared object or program, read with pyelftools."""

import io
import struct
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import IO, Any, NamedTuple, cast

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile

from dllaudit.errors import FormatError
from dllaudit.formats.bounded import Bytes, Strings, check_count, decode_name, take

# pyelftools lets these through on a damaged file.
_DAMAGE = (ELFError, ConstructError, struct.error, ValueError, TypeError, LookupError)
_DAMAGE_OF_OFFSETS = (OverflowError, OSError, AssertionError, AttributeError, RecursionError)
# The name, the binding and type, and the section of a symbol, by the file's class.
_SYMBOL = {32: "I8xBxH", 64: "IBxH16x"}
_GLOBAL, _THREAD_LOCAL, _UNDEFINED = 1, 6, 0
# An index has 15 bits.
_MOST_VERSIONS = 0x7FFF
_MOST_SECTIONS = 4096


class ElfImport(NamedTuple):
    name: str
    # Known only for a symbol with a version.
    library: str | None
    is_thread_local: bool


class ElfFile(NamedTuple):
    """What a Linux shared object or program links, defines and imports."""

    is_64_bit: bool
    soname: str | None
    # The libraries that it is linked against.
    needed: list[str]
    defined: set[str]
    # Without the weak ones, which it can do without.
    imports: list[ElfImport]


def read_elf(data: Bytes) -> ElfFile | None:
    """Read a shared object or a program. None for another kind of ELF file, such as an object."""
    try:
        elf = ELFFile(io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], data))
        return _Reader(elf, data).read() if elf["e_type"] in ("ET_DYN", "ET_EXEC") else None
    except _DAMAGE + _DAMAGE_OF_OFFSETS as error:
        raise FormatError(f"it is a truncated or damaged ELF file ({error})") from None


class _Reader:
    def __init__(self, elf: ELFFile, data: Bytes) -> None:
        self.elf, self.data = elf, data
        if not 0 < elf.num_sections() <= _MOST_SECTIONS:
            raise FormatError("it is an ELF file whose section headers are stripped or damaged")
        self.sections: list[Any] = list(elf.iter_sections())

    def read(self) -> ElfFile:
        found = ElfFile(self.elf.elfclass == 64, None, [], set(), [])
        for dynamic in self._of_type("SHT_DYNAMIC")[:1]:
            tags = list(dynamic.iter_tags())
            found.needed.extend(tag.needed for tag in tags if tag["d_tag"] == "DT_NEEDED")
            sonames = (tag.soname for tag in tags if tag["d_tag"] == "DT_SONAME")
            found = found._replace(soname=next(sonames, None))
            tables = self._of_type("SHT_DYNSYM")
            if not tables:
                raise FormatError("it is a damaged ELF file: it has no table of dynamic symbols")
            self._add_symbols(tables[0], found)
        return found

    def _add_symbols(self, table: Any, found: ElfFile) -> None:
        names = Strings(self._contents(table.stringtable))
        libraries, copied = self._libraries(), self._copied()
        symbols = self._entries(table, _SYMBOL[self.elf.elfclass])
        for index, (offset, info, section) in enumerate(symbols):
            name = decode_name(names.at(offset, "a symbol's name"))
            if section != _UNDEFINED and index not in copied:
                found.defined.add(name)
            elif info >> 4 == _GLOBAL:
                is_thread_local = info & 0xF == _THREAD_LOCAL
                found.imports.append(ElfImport(name, libraries.get(index), is_thread_local))

    def _libraries(self) -> dict[int, str]:
        """Map the index of each symbol with a version to the library that has that version."""
        needs = (
            (version["vna_other"], library.name)
            for section in self._of_type("SHT_GNU_verneed")[:1]
            for library, versions in islice(section.iter_versions(), _MOST_VERSIONS)
            for version in versions
        )
        by_version = dict(islice(needs, _MOST_VERSIONS))
        return {
            index: by_version[version & _MOST_VERSIONS]
            for section in self._of_type("SHT_GNU_versym")[:1]
            for index, (version,) in enumerate(self._entries(section, "H"))
            if version & _MOST_VERSIONS in by_version
        }

    def _copied(self) -> set[int]:
        """Find the variables that a program imports by a copy, and so seems to define."""
        if self.elf["e_type"] != "ET_EXEC" and not self.elf.has_section(".interp"):
            return set()
        from elftools.elf.descriptions import describe_reloc_type

        is_copy = cache(lambda kind: describe_reloc_type(kind, self.elf).endswith("_COPY"))
        return {
            relocation["r_info_sym"]
            for section in self._of_type("SHT_RELA", "SHT_REL")
            for relocation in section.iter_relocations()
            if is_copy(relocation["r_info_type"])
        }

    def _of_type(self, *types: str) -> list[Any]:
        return [section for section in self.sections if section["sh_type"] in types]

    def _contents(self, section: Any) -> bytes:
        return take(self.data, section["sh_offset"], section["sh_size"], "an ELF section")

    def _entries(self, section: Any, fields: str) -> Iterator[tuple[int, ...]]:
        """Unpack a table at once, which is many times faster than pyelftools' entry by entry."""
        layout = struct.Struct(("<" if self.elf.little_endian else ">") + fields)
        check_count(section["sh_size"] // layout.size, "an ELF section")
        return layout.iter_unpack(self._contents(section))
