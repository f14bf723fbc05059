"""Keeps the classes of large DLLs, by their content, in the form that snapshots have."""

from collections.abc import Callable

import msgspec
from isal import isal_zlib

from dllaudit.inputs import store
from dllaudit.inputs.cache import digest_of_code
from dllaudit.inputs.files.file import File, chunks_of
from dllaudit.model.classes import Classes
from dllaudit.snapshot.class_layouts import decode_classes, encode_classes

_CODE = (
    "formats/bounded.py",
    "formats/pe.py",
    "formats/rtti/*.py",
    "inputs/builds/class*.py",
    "limits.py",
    "model/classes.py",
    "names/class_names.py",
    "snapshot/class_layouts.py",
)


def cached_classes(file: File, read: Callable[[], Classes]) -> Classes:
    """Give the classes that `read` gave for this content before, or else call it and keep them."""
    key = f"{digest_of_code(*_CODE)} {_checksums(file)}"
    if entries := store.load("classes", [key])[key]:
        return decode_classes(file.name, msgspec.json.decode(entries[0]))
    classes = read()
    store.save("classes", [(key, msgspec.json.encode(encode_classes(classes)))])
    return classes


def _checksums(file: File) -> str:
    """Give the size and each megabyte's CRC. SHA-256 would take the time that an entry saves."""
    with file.open() as stream:
        sums = [f"{isal_zlib.crc32(chunk):08x}" for chunk in chunks_of(stream)]
    return f"{file.size} {''.join(sums)}"
