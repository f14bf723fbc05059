"""Reads local files, folders, archives and snapshots into a `Build`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from threading import Event
from typing import TYPE_CHECKING

from dllaudit import limits
from dllaudit.errors import FormatError, InputError
from dllaudit.formats.coff import is_object
from dllaudit.formats.import_library import may_hold_imports, read_import_tables
from dllaudit.formats.other_systems import refuse_other_system
from dllaudit.formats.pe import read_image
from dllaudit.inputs.builds.requirements import (
    RECORD_SUFFIXES,
    may_be_record,
    package_of,
    read_packages,
)
from dllaudit.inputs.files.file import (
    IMAGE_SUFFIXES,
    OBJECT_SUFFIXES,
    PDB_SUFFIX,
    SHARED_OBJECT_SUFFIX,
    File,
    blaming,
    noting_damage,
)
from dllaudit.inputs.files.kinds import HEAD_BYTES, IMAGE_MAGIC, kind_by_content, kind_by_name
from dllaudit.inputs.files.objects import index_of, is_archive, object_as_library, static_library
from dllaudit.inputs.files.walk import distinct_files
from dllaudit.model.build import Build, BuildHeaders, StaticLibrary, Unreadable, pair_libraries
from dllaudit.model.module import Library, Module
from dllaudit.model.paths import base_name, path_parts, shared_start
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from dllaudit.inputs.builds.pdb_finder import PdbFinder
    from dllaudit.model.headers import Header

_GZIP_MAGIC = b"\x1f\x8b"
_LFS_POINTER = b"version https://git-lfs."


@dataclass
class _Found:
    """What one file adds to a build."""

    images: list[Module] = field(default_factory=list)
    libraries: list[Library] = field(default_factory=list)
    static: list[StaticLibrary] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    # Modules from a snapshot, whose libraries are paired already.
    paired: list[Module] = field(default_factory=list)
    recorded: list[BuildHeaders] = field(default_factory=list)


def is_snapshot(head: bytes) -> bool:
    return head.startswith(_GZIP_MAGIC) or head.lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n")[:1] == b"{"


def read_paths(roots: list[str], settings: Settings, suffixes: tuple[str, ...]) -> Build:
    """Read the files with these suffixes, under paths that exist, as one build."""
    # One pass finds the PDBs too, as a second would unpack a tar archive again.
    wanted = (*suffixes, PDB_SUFFIX) if settings.layouts else suffixes
    found = distinct_files(roots, wanted + RECORD_SUFFIXES, settings.progress)
    files = [file for file in found if not may_be_record(file)]
    if not files or (settings.layouts and all(file.is_pdb for file in files)):
        _refuse_other_systems(roots)
        raise InputError(f"{', '.join(roots)}: no binaries there (no {', '.join(suffixes)} file)")
    label = ", ".join(base_name(os.path.abspath(root)) for root in roots)
    if OBJECT_SUFFIXES[0] not in suffixes:
        build = read_build(label, found, settings)
        named = {file.path for file in files if file.relative is None}
        if holders := [root for root in roots if root not in named]:
            own = BuildHeaders(partial(_headers_in, holders, settings))
            build.headers = BuildHeaders.joined([build.headers, own]) if named else own
        return build
    objects = [file for file in files if _is_object(file)]
    taken = set(map(id, objects))
    build = read_build(label, [file for file in found if id(file) not in taken], settings)
    build.static_libraries += map(object_as_library, objects)
    return build


def _refuse_other_systems(roots: list[str]) -> None:
    for file in distinct_files(roots, (SHARED_OBJECT_SUFFIX,)):
        with blaming(file.path):
            refuse_other_system(file.head())


def _headers_in(roots: list[str], settings: Settings, known: "Sequence[Header]") -> "list[Header]":
    from dllaudit.inputs.headers.discovery import facts_of, headers_in

    return facts_of(headers_in(roots, known, settings.progress))


def _is_object(file: File) -> bool:
    if file.relative is not None:
        if kind := kind_by_name(file.name):
            return kind == "object"
        return not file.problem and kind_by_content(file.head(HEAD_BYTES), file.size) == "object"
    with blaming(file.path):
        return is_object(file.head())


def read_build(label: str, files: list[File], settings: Settings) -> Build:
    """Read these files as one build. Only a damaged one that was named directly is an error."""
    packages = read_packages(filter(may_be_record, files))
    files = [file for file in files if not may_be_record(file)]
    finder = None
    if settings.layouts:
        from dllaudit.inputs.builds.pdb_finder import PdbFinder

        finder = PdbFinder([file for file in files if file.is_pdb], settings.pdbs)
        files = [file for file in files if not file.is_pdb]
    parts = _read_all(files, settings, finder)
    images = [module for part in parts for module in part.images]
    libraries = [library for part in parts for library in part.libraries]
    modules = pair_libraries(images, libraries)
    by_path = {file.path: file for file in files}
    for module in modules:
        module.outer_folders = _outer_folders(by_path[module.path])
        module.requirements, module.is_without_code = package_of(module, packages)
    return Build(
        label,
        modules + [module for part in parts for module in part.paired],
        [library for part in parts for library in part.static],
        [file for part in parts for file in part.unreadable],
        is_one_file=len(files) == 1 and files[0].relative is None,
        headers=BuildHeaders.joined([headers for part in parts for headers in part.recorded]),
    )


def _outer_folders(file: File) -> int:
    """Count the leading folders that the path given for a file shares with the working folder."""
    if not os.path.isabs(file.path):
        return 0
    while file.parent:
        file = file.parent
    given = path_parts(file.path.lower())[: -len(path_parts(file.relative or file.name))]
    return shared_start(given, path_parts(os.getcwd().lower()))


def _read_all(files: list[File], settings: Settings, finder: "PdbFinder | None") -> list[_Found]:
    total = sum(file.size for file in files)
    done = 0
    abandoned = Event()

    def read(file: File) -> _Found:
        remaining = file.size

        def advance(size: int) -> None:
            nonlocal done, remaining
            if abandoned.is_set():
                raise InputError("the work was abandoned")
            done += size
            remaining -= size
            settings.progress(f"Reading {file.name}", done, total)

        advance(0)
        found = _Found()
        with noting_damage(file, found.unreadable):
            found = _read(file, advance, settings, finder)
        advance(remaining)
        return found

    # One archive after the other, so that only one of them is open at a time.
    found: list[_Found] = []
    for parent, group in groupby(files, key=lambda file: file.parent):
        members = list(group)
        found += map(read, members) if parent is None else _in_threads(read, members, abandoned)
    return found


def _in_threads(
    read: Callable[[File], _Found], files: list[File], abandoned: Event
) -> list[_Found]:
    from concurrent.futures import ThreadPoolExecutor

    # Inflating releases the interpreter's lock, so the largest DLL unpacks while the rest is read.
    by_cost = sorted(files, key=lambda f: (not f.name.lower().endswith(IMAGE_SUFFIXES), -f.size))
    with ThreadPoolExecutor(2) as pool:
        try:
            futures = {id(file): pool.submit(read, file) for file in by_cost}
            return [futures[id(file)].result() for file in files]
        except BaseException:
            abandoned.set()
            raise


def _read(
    file: File, advance: Callable[[int], None], settings: Settings, finder: "PdbFinder | None"
) -> _Found:
    head = file.head()
    if head.startswith(IMAGE_MAGIC):
        with file.contents(advance) as data:
            image = read_image(data, file.name)
            module = Module(file.name, file.path, image.machine, image, real_path=file.real_path)
            if settings.layouts:
                from dllaudit.inputs.builds.classes import class_finder

                module.find_classes = class_finder(file, data, image, settings)
            if finder:
                module.find_types = finder.lazily(file, data, image)
        return _Found(images=[module])
    if is_archive(head):
        if may_hold_imports(index_of(file)):
            with file.contents(advance) as data:
                tables = read_import_tables(data)
            if tables:
                return _Found(
                    libraries=[Library(file.path, table, file.real_path) for table in tables]
                )
        return _Found(static=[static_library(file)])
    if file.relative is None and is_snapshot(head):
        from dllaudit.snapshot.binaries import read_snapshot

        build = read_snapshot(file.read(limits.SNAPSHOT_BYTES), file.name, settings.layouts)
        return _Found(
            static=build.static_libraries,
            unreadable=build.unreadable,
            paired=build.modules,
            recorded=[build.headers],
        )
    refuse_other_system(head)
    if head.startswith(_LFS_POINTER):
        raise FormatError("it is a Git LFS pointer in place of the file: run `git lfs pull`")
    if is_object(head):
        raise FormatError("it is an object file, which exports nothing until it is linked")
    raise FormatError(
        "it is not a DLL, a library, an archive or a snapshot" if head else "it is empty"
    )
