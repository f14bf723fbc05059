"""The DLL that CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS would make of some objects.

These are the rules of CMake's own COFF reader, which it uses on Windows.
"""

import os
import re
from collections.abc import Iterator

from dllaudit.errors import InputError
from dllaudit.formats.coff import CoffObject
from dllaudit.inputs.files.file import LIBRARY_SUFFIXES, OBJECT_SUFFIXES, blaming, expand, label_of
from dllaudit.inputs.files.objects import objects_in
from dllaudit.inputs.files.walk import distinct_files
from dllaudit.model.binary import Image, Kind, Symbol
from dllaudit.model.build import Build
from dllaudit.model.module import Module
from dllaudit.model.paths import Paths
from dllaudit.settings import Settings

_FUNCTION = 0x20
_READ, _WRITE = 0x40000000, 0x80000000
# Deleting destructors, names with a dot, managed code, and ARM64EC's thunks.
_LEFT_OUT = re.compile(r"^\?\?_[GE]|\.|^__(?:t2m|m2mep|mep)$|\$\$[FJ]|\$i?e(?:ntry|xit)_thunk")
_VFTABLE = "??_7"


def predict_build(paths: Paths, settings: Settings) -> Build:
    roots = expand(paths)
    files = distinct_files(roots, OBJECT_SUFFIXES + LIBRARY_SUFFIXES, settings.progress)
    exports: dict[str, Kind] = {}
    machine = None
    for position, file in enumerate(files):
        settings.progress(f"Reading {file.name}", position, len(files))
        with blaming(file.path):
            for found in objects_in(file):
                machine = machine or found.machine
                exports.update(_exported(found))
    if machine is None:
        raise InputError(f"{', '.join(roots)}: --export-all needs objects or static libraries")
    name = label_of(roots)
    symbols = [Symbol(symbol, name, None, kind) for symbol, kind in sorted(exports.items())]
    image = Image(machine, symbols, [])
    return Build(
        name, [Module(name, roots[0], machine, image, real_path=os.path.realpath(roots[0]))]
    )


def _exported(found: CoffObject) -> Iterator[tuple[str, Kind]]:
    """Yield the functions, writable data and virtual tables. Constants are not exported."""
    for symbol in found.symbols:
        if symbol.section <= 0 or symbol.is_weak or symbol.type not in (0, _FUNCTION):
            continue
        name = symbol.name.lstrip()
        if name.startswith("_"):
            name = name.partition("@")[0].removeprefix("_" if found.machine == "x86" else "")
        if _LEFT_OUT.search(name):
            continue
        section = found.sections[symbol.section - 1]
        if not symbol.type and section.flags & _WRITE:
            yield name, "data"
        elif (
            symbol.type or section.is_code or not section.flags & _READ or name.startswith(_VFTABLE)
        ):
            yield name, "code"
