"""What ties a DLL to its PDB: the CodeView entry of its debug directory, and its addresses."""

from array import array
from typing import NamedTuple

from dllaudit.errors import FormatError
from dllaudit.formats.bounded import Bytes, decode_c_string, take, unpack
from dllaudit.formats.pe import Reader
from dllaudit.model.types import PdbIdentity

_DEBUG, _CODEVIEW = 6, 2
_ENTRY_WORDS = 7
_MAX_ENTRIES = 64
_MAGIC = b"RSDS"


class DebugLink(NamedTuple):
    """The PDB that a DLL names, and the address of each export by its ordinal."""

    identity: PdbIdentity
    # On the machine that linked it.
    path: str
    first_ordinal: int
    addresses: "array[int]"


def read_debug_link(data: Bytes) -> DebugLink | None:
    """Read the CodeView entry. None if it is absent or damaged, which the loader ignores."""
    reader, what = Reader(data), "the debug directory"
    start, size = reader.directory(_DEBUG)
    try:
        for number in range(min(size // (4 * _ENTRY_WORDS), _MAX_ENTRIES)):
            entry = reader.array("I", start + 4 * _ENTRY_WORDS * number, _ENTRY_WORDS, what)
            kind, length, _, offset = entry[3:]
            if kind == _CODEVIEW and take(data, offset, len(_MAGIC), what) == _MAGIC:
                record = take(data, offset, length, what)
                identity = PdbIdentity(*unpack("<4x16sI", record, 0, what))
                path = decode_c_string(record[24:])
                first, addresses = reader.export_addresses()
                return DebugLink(identity, path, first, array("I", addresses))
    except FormatError:
        pass
    return None
