"""Finds the wanted files of a folder or an archive, and of the archives in it."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from dllaudit import limits
from dllaudit.errors import FormatError, InputError
from dllaudit.formats.other_systems import other_system
from dllaudit.inputs.files.archive import Archive, Conda, SizeLimit, Tar, Zip
from dllaudit.inputs.files.file import SHARED_OBJECT_SUFFIX, File, blaming, named_file
from dllaudit.inputs.files.kinds import (
    DATA_SUFFIXES,
    HEAD_BYTES,
    HEADER_SUFFIXES,
    LICENSE_NAME,
    SOURCE_SUFFIXES,
    USUAL_SUFFIXES,
    kind_by_content,
    starts_like_a_header,
)
from dllaudit.model.build import OTHER_ARCHIVE, TOO_DEEP
from dllaudit.model.paths import base_name
from dllaudit.settings import Progress, silent

# The first that claims a file reads it.
ARCHIVE_KINDS: tuple[type[Archive], ...] = (Conda, Zip, Tar)
# These may hold DLLs as well, and so are reported.
_UNREAD_SUFFIXES = (".7z", ".rar", ".cab", ".msi")
_ARCHIVE_SUFFIXES = (*(s for kind in ARCHIVE_KINDS for s in kind.suffixes), *_UNREAD_SUFFIXES)
_SKIPPED = (*SOURCE_SUFFIXES, *DATA_SUFFIXES, LICENSE_NAME)


class FileSearch:
    """Finds the files with these suffixes, binaries of those kinds under any name, and such
    headers as have no suffix.

    A file that it cannot look into is among the results too, with a `problem`.
    """

    def __init__(self, suffixes: tuple[str, ...], progress: Progress = silent) -> None:
        self.progress = progress
        self._suffixes = suffixes
        self._named = suffixes + _ARCHIVE_SUFFIXES
        self._kinds = {kind for kind, usual in USUAL_SUFFIXES.items() if usual[0] in suffixes}
        self._wants_headers = HEADER_SUFFIXES[0] in suffixes

    def matches_name(self, name: str) -> bool:
        return name.lower().endswith(self._named)

    def may_match(self, name: str) -> bool:
        if self._kinds or SHARED_OBJECT_SUFFIX in self._suffixes:
            return not name.lower().endswith(_SKIPPED)
        return self.matches_name(name) or (self._wants_headers and "." not in base_name(name))

    def _is_wanted(self, head: bytes, size: int) -> bool:
        is_header = self._wants_headers and starts_like_a_header(head)
        is_foreign = SHARED_OBJECT_SUFFIX in self._suffixes and other_system(head) is not None
        return is_header or is_foreign or kind_by_content(head, size) in self._kinds

    def matches_content(self, head: bytes, size: int) -> bool:
        return self._is_wanted(head, size) or any(
            kind.may_start_with(head) for kind in ARCHIVE_KINDS
        )

    def under(self, path: str) -> list[File]:
        """List the wanted files of a folder or an archive, or else the file itself."""
        if os.path.isdir(path):
            met = [
                found for file in self._on_disk(path) for found in self._examine(file, SizeLimit())
            ]
            return sorted(met, key=lambda file: file.parent is not None)
        file = named_file(path)
        with blaming(path):
            kind = _archive_kind(file, file.head(HEAD_BYTES))
            return [file] if kind is None else self._inside(kind(file, self, SizeLimit()))

    def in_folder(self, root: str) -> Iterator[File]:
        """Yield the files on disk that `under` reads, with each archive as one file."""
        for file in self._on_disk(root):
            with suppress(FormatError):
                if self.matches_name(file.name) or self._identify(file) != (False, None):
                    yield file

    def _on_disk(self, root: str) -> Iterator[File]:
        for path, relative in walk(root):
            if self.may_match(path) and (self.matches_name(path) or os.path.isfile(path)):
                yield File(path, named_file(path).size, relative)

    def _identify(self, file: File) -> tuple[bool, type[Archive] | None]:
        """Whether it is wanted for its content, and the kind of archive that it is."""
        with file.peek() as stream:
            head = stream.read(HEAD_BYTES)
        if self._is_wanted(head, file.size):
            return True, None
        return False, _archive_kind(file, head)

    def _examine(self, file: File, limit: SizeLimit) -> list[File]:
        name = file.name.lower()
        if name.endswith(self._suffixes):
            return [file]
        # numpy's wheel holds an empty file of its own name, left by the tool that packed it.
        if file.parent is not None and not file.size and file.problem is None:
            return []
        try:
            is_wanted, kind = self._identify(file)
            if is_wanted:
                return [file]
            if kind is not None:
                if _depth(file) > limits.ARCHIVE_DEPTH:
                    raise FormatError(TOO_DEEP)
                return self._inside(kind(file, self, limit))
            if name.endswith(_UNREAD_SUFFIXES):
                raise FormatError(OTHER_ARCHIVE)
            if name.endswith(_ARCHIVE_SUFFIXES):
                raise FormatError("it cannot be unpacked: it is not the archive that its name says")
        except FormatError as error:
            return [replace(file, problem=str(error))]
        return []

    def _inside(self, archive: Archive) -> list[File]:
        return [met for file in archive.files() for met in self._examine(file, archive.limit)]


def _archive_kind(file: File, head: bytes) -> type[Archive] | None:
    return next((kind for kind in ARCHIVE_KINDS if kind.claims(file, head)), None)


def _depth(file: File) -> int:
    return 0 if file.parent is None else 1 + _depth(file.parent)


def walk(
    root: str, enters: Callable[[str], bool] = lambda folder: True
) -> Iterator[tuple[str, str]]:
    """Yield the path of each file, and its path below the root."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot list the folder: {error.strerror}")

    # Links are followed, and each folder is entered once, so that a loop of them ends.
    entered: set[object] = set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        real = _identity(folder)
        # Git LFS keeps every earlier version of a binary in `.git`.
        subfolders[:] = [] if real in entered else sorted(set(subfolders) - {".git"})
        subfolders[:] = [name for name in subfolders if enters(os.path.join(folder, name))]
        if real not in entered:
            entered.add(real)
            prefix = os.path.join(folder, "")
            below = prefix[len(os.path.join(root, "")) :].replace(os.sep, "/")
            for name in sorted(names):
                yield prefix + name, below + name


def _identity(folder: str) -> object:
    """Identify a folder by its inode, or by its real path on drives that have none."""
    status = os.stat(folder)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)


def files_named(folder: str, suffix: str) -> list[File]:
    """List the files with this suffix, without entering archives."""
    return [named_file(path) for path, _ in walk(folder) if path.lower().endswith(suffix)]


def distinct_paths(paths: Iterable[str]) -> list[str]:
    """Drop the paths that lead to the same place as an earlier one."""
    found: dict[str, str] = {}
    for path in paths:
        found.setdefault(os.path.normcase(os.path.realpath(path)), path)
    return list(found.values())


def distinct_files(
    paths: Iterable[str], suffixes: tuple[str, ...], progress: Progress = silent
) -> list[File]:
    """List the wanted files under several paths, each once however many ways lead to it."""
    search = FileSearch(suffixes, progress)
    found: dict[tuple[str, str], File] = {}
    real_folder = cache(os.path.realpath)

    def target(file: File) -> str:
        """As `File.target`, without following the same folders for each of thousands of files."""
        if file.parent or file.relative is None or os.path.islink(file.path):
            return file.target
        folder, name = os.path.split(file.path)
        return os.path.join(real_folder(folder), name)

    for path in paths:
        for file in search.under(path):
            # The loader goes by the name, so a link under another name is another DLL.
            key = (os.path.normcase(target(file)), file.name.lower())
            if key not in found or file.relative is None:
                found[key] = file
    return list(found.values())
