"""Finds the PDB that was written with a DLL."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import PurePath

from dllaudit.errors import InputError
from dllaudit.formats.bounded import Bytes
from dllaudit.formats.pdb.debug_directory import DebugLink, read_debug_link
from dllaudit.grouping import grouped
from dllaudit.inputs.files.archive import seekable
from dllaudit.inputs.files.file import PDB_SUFFIX, File, expand, named_file
from dllaudit.inputs.files.walk import distinct_files
from dllaudit.model.binary import Image
from dllaudit.model.paths import base_name
from dllaudit.model.types import Types, Unusable


class PdbFinder:
    """Finds the PDBs of one build. It opens none until a DLL's types are asked for."""

    def __init__(self, in_build: list[File], folders: tuple[str, ...]) -> None:
        self._in_build = _by_name(in_build)
        # A mistyped folder is an error, and not a quiet audit without types.
        self._folders = expand(folders)

    def lazily(self, dll: File, data: Bytes, image: Image) -> Callable[[], Types | Unusable | None]:
        link = read_debug_link(data)
        return cache(lambda: self._find(dll, link, image))

    @cached_property
    def _under_folders(self) -> dict[str, list[File]]:
        return _by_name(distinct_files(self._folders, (PDB_SUFFIX,)))

    def _find(self, dll: File, link: DebugLink | None, image: Image) -> Types | Unusable | None:
        failures = []
        for file, is_expected in self._candidates(dll, link):
            found = _open(file, link, image)
            if not isinstance(found, Unusable):
                return found
            if is_expected or found.reason != "other-build":
                failures.append(found)
        # What is wrong with its own PDB says more than that some other is not its own.
        return min(failures, key=lambda found: found.reason == "other-build", default=None)

    def _candidates(self, dll: File, link: DebugLink | None) -> Iterator[tuple[File, bool]]:
        """Yield the files to try, each with whether it lies where this DLL's PDB belongs."""
        recorded = [base_name(link.path)] if link and link.path else []
        names = list(dict.fromkeys([*recorded, PurePath(dll.name).stem + PDB_SUFFIX]))
        lowered = list(dict.fromkeys(name.lower() for name in names))
        in_build = [file for name in lowered for file in self._in_build.get(name, [])]
        if dll.parent is None:
            beside = _on_disk(os.path.dirname(dll.path), lowered)
        else:
            beside = [file for file in in_build if _folder(file) == _folder(dll)]
        yield from ((file, True) for file in beside)
        if link is None:
            return
        # A package keeps them apart, and a build tree has one for each configuration.
        seen = {file.target for file in beside}
        yield from ((file, file.relative is None) for file in in_build if file.target not in seen)
        # A symbol store can be vast, so its one place is tried before any folder is listed.
        for folder in self._folders:
            for name in dict.fromkeys([*names, *lowered]):
                for tier in ("", name[:2]):
                    path = os.path.join(folder, tier, name, link.identity.key, name)
                    if os.path.isfile(path):
                        yield named_file(path), True
        for name in lowered:
            yield from ((file, True) for file in self._under_folders.get(name, []))


def _by_name(files: list[File]) -> dict[str, list[File]]:
    return grouped(files, lambda file: file.name.lower())


def _folder(file: File) -> str:
    return file.path.rpartition("/")[0].lower()


def _on_disk(folder: str, names: list[str]) -> list[File]:
    """List the folder's files of these names, in any letter case, as on Windows."""
    with suppress(OSError):
        listed = [entry for entry in sorted(os.listdir(folder or ".")) if entry.lower() in names]
        paths = [os.path.join(folder, entry) for entry in listed]
        return [named_file(path) for path in paths if not os.path.isdir(path)]
    return []


def _open(file: File, link: DebugLink | None, image: Image) -> Types | Unusable:
    from dllaudit.formats.pdb.reader import open_pdb

    if link is None:
        detail = "it is another build's: the DLL was linked without /DEBUG, and names no PDB"
        return Unusable(file.path, "other-build", detail)
    try:
        file = seekable(file)
    except InputError as error:
        return Unusable(file.path, "damaged", str(error))
    native = image.views[0] if image.views else image
    addresses = {
        symbol.label: link.addresses[symbol.ordinal - link.first_ordinal]
        for symbol in native.exports
        if symbol.ordinal is not None and not symbol.forwarder
    }
    return open_pdb(file.path, file.open, file.size, link.identity, addresses)
