"""The linker's version and the file's."""

import pefile

from dllaudit.formats.pe import read_image
from tests.support import forge

VERSIONED = forge.dll(["f"], linker=(14, 42), version=(14, 43, 34808, 7))


def test_both_versions_are_read():
    image = read_image(VERSIONED, "a.dll")
    assert (image.linker_version, image.file_version) == ((14, 42), (14, 43, 34808, 7))
    fixed = pefile.PE(data=VERSIONED).VS_FIXEDFILEINFO[0]
    assert (fixed.FileVersionMS, fixed.FileVersionLS) == (14 << 16 | 43, 34808 << 16 | 7)


def test_a_file_need_not_have_a_version():
    assert read_image(forge.dll(["f"]), "a.dll").file_version is None


def test_damaged_resources_cost_only_the_version():
    root = pefile.PE(data=VERSIONED, fast_load=True)
    start = root.get_offset_from_rva(root.OPTIONAL_HEADER.DATA_DIRECTORY[2].VirtualAddress)
    for field in (16, 20, 44, 68, 72):
        damaged = bytearray(VERSIONED)
        damaged[start + field : start + field + 4] = b"\xff" * 4
        image = read_image(bytes(damaged), "a.dll")
        assert (image.file_version, image.exports[0].name) == (None, "f")
