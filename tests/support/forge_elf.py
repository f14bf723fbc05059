"""Writes small ELF shared objects from the System V ABI, with any names at all.

tests/formats/test_elf.py holds what this writes against LLVM.
"""

import struct
from typing import NamedTuple

GLOBAL, WEAK, THREAD_LOCAL = 0x10, 0x20, 0x16
MACH_O = b"\xcf\xfa\xed\xfe\x0c\0\0\x01" + bytes(24)
_STRTAB, _DYNAMIC, _DYNSYM, _VERNEED, _VERSYM = 3, 6, 11, 0x6FFFFFFE, 0x6FFFFFFF
_NEEDED, _SONAME = 1, 14


class Import(NamedTuple):
    name: str
    info: int = GLOBAL
    # The library whose version it has.
    library: str | None = None


class _Strings(bytearray):
    def add(self, text):
        self += b"\0" + text.encode()
        return len(self) - len(text.encode())


def shared_object(imports=(), needed=(), defined=(), soname=None, kind=3):
    """An import is a name or an `Import`. `kind` is 1 for an object that is not linked."""
    imports = [Import(each) if isinstance(each, str) else each for each in imports]
    versioned = sorted({each.library for each in imports if each.library})
    names = _Strings()
    rows = [(each.name, each.info, 0) for each in imports] + [(name, GLOBAL, 1) for name in defined]
    symbols = bytes(24) + b"".join(
        struct.pack("<IBxH16x", names.add(name), info, section) for name, info, section in rows
    )
    tags = [(_NEEDED, name) for name in dict.fromkeys([*needed, *versioned])]
    tags += [(_SONAME, soname)] if soname else []
    dynamic = b"".join(struct.pack("<QQ", tag, names.add(name)) for tag, name in tags) + bytes(16)
    indexes = [versioned.index(each.library) + 2 if each.library else 1 for each in imports]
    versions = struct.pack(f"<{len(rows) + 1}H", 0, *indexes, *[1] * len(defined))
    needs = b"".join(
        struct.pack("<HHIII", 1, 1, names.add(library), 16, 32 * (library != versioned[-1]))
        + struct.pack("<IHHII", 0, 0, index, names.add("V1"), 0)
        for index, library in enumerate(versioned, 2)
    )
    labels = map(names.add, (".dynstr", ".dynsym", ".dynamic", ".gnu.version", ".gnu.version_r"))
    labels = list(labels)
    # Type, contents, link, info and the size of an entry.
    sections = [
        (_STRTAB, bytes(names) + b"\0", 0, 0, 0),
        (_DYNSYM, symbols, 1, 1, 24),
        (_DYNAMIC, dynamic, 1, 0, 16),
        (_VERSYM, versions, 2, 0, 2),
        (_VERNEED, needs, 1, len(versioned), 0),
    ]
    body, headers = b"", bytes(64)
    for label, (of_type, data, link, info, size) in zip(labels, sections, strict=True):
        place = (64 + len(body), len(data))
        headers += struct.pack("<II16xQQIIQQ", label, of_type, *place, link, info, 8, size)
        body += data + bytes(-len(data) % 8)
    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0")
    header += struct.pack("<HHI16xQ4x6H", kind, 62, 1, 64 + len(body), 64, 56, 0, 64, 6, 1)
    return header + body + headers
