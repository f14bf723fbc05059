"""Files on disk and members of archives, behind one interface."""

import glob
import io
import mmap
import os
import stat
import tempfile
import weakref
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import IO, Any

from dllaudit import limits
from dllaudit.errors import FormatError, InputError
from dllaudit.formats.bounded import Bytes
from dllaudit.formats.other_systems import refuse_other_system
from dllaudit.formats.text import decode_text
from dllaudit.model.build import Unreadable
from dllaudit.model.paths import SPEC_PREFIX, Paths, as_list, base_name, is_spec, path_parts

# The files on disk that were opened as inputs, which no output may replace.
OPENED: set[str] = set()


IMAGE_SUFFIXES = (".dll", ".pyd", ".exe")
LIBRARY_SUFFIXES = (".lib", ".a")
OBJECT_SUFFIXES = (".obj", ".o")
# What a build is read from, and the same with the objects that a linker may be given.
BUILD_SUFFIXES = IMAGE_SUFFIXES + LIBRARY_SUFFIXES
LINKED_SUFFIXES = BUILD_SUFFIXES + OBJECT_SUFFIXES
PDB_SUFFIX = ".pdb"
# A search for it finds every binary of Linux and macOS.
SHARED_OBJECT_SUFFIX = ".so"
CHUNK = limits.MEGABYTE
_SMALL_FILE = 8 * limits.MEGABYTE

# The SHA-256 of what each pipe last gave, as it cannot be read again.
PIPE_DIGESTS: dict[str, str] = {}
# The same of the wheel that each `pypi:` build last stood for.
FETCHED_DIGESTS: dict[str, str] = {}


class Member(ABC):
    """The bytes of a file that is not on disk under its own name."""

    @abstractmethod
    def open(self) -> AbstractContextManager[IO[bytes]]: ...

    def chunks(self) -> Iterator[bytes]:
        with self.open() as stream:
            yield from chunks_of(stream)


@dataclass(frozen=True)
class File:
    """A file on disk, a member of an archive, or what a pipe gave."""

    # As reports show it. A member of an archive reads `x.whl/lib/x.dll`.
    path: str
    size: int
    # The path below the folder or archive in which it was met. None if it was named directly.
    relative: str | None = None
    member: Member | None = None
    # The archive that holds it.
    parent: "File | None" = None
    # Why it cannot be read, where that is known already. Opening it raises this.
    problem: str | None = None

    @property
    def name(self) -> str:
        return base_name(self.path)

    @property
    def is_pdb(self) -> bool:
        return self.path.lower().endswith(PDB_SUFFIX)

    @property
    def real_path(self) -> str:
        """The path with its folder's links resolved. A link to a file counts where it is."""
        if self.parent is not None:
            return self.target
        return os.path.join(os.path.realpath(os.path.dirname(self.path)), self.name)

    @cached_property
    def target(self) -> str:
        """The path with every link resolved, so that all ways to one file give the same."""
        if self.parent is not None:
            return self.parent.target + self.path[len(self.parent.path) :]
        return os.path.realpath(self.path)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        if self.member is None and self.parent is None:
            OPENED.add(os.path.join(os.getcwd(), self.path))
        return self.peek()

    @contextmanager
    def peek(self) -> Iterator[IO[bytes]]:
        """Open it only to see what it is, which does not make it an input."""
        if self.problem is not None:
            raise FormatError(self.problem)
        if self.member is not None:
            with self.member.open() as stream:
                yield stream
            return
        try:
            if not os.path.isfile(self.path):
                raise FormatError("it is not a regular file, or is a broken link")
            with open(self.path, "rb") as stream:
                yield stream
        except OSError as error:
            raise FormatError(f"it cannot be read: {error.strerror or error}") from None

    def head(self, size: int = 64) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def read(self, limit: int = limits.TEXT_BYTES) -> bytes:
        if self.size > limit:
            refuse_other_system(self.head())
            raise FormatError(f"it has over {limit // limits.MEGABYTE} MB, which is the limit")
        with self.open() as stream:
            # Asked for all at once, zipfile unpacks up to 1 GB, whatever size the member states.
            return stream.read() if self.member is None else b"".join(chunks_of(stream))

    def text(self, limit: int = limits.TEXT_BYTES) -> str:
        with blaming(self.path):
            return decode_text(self.read(limit))[0]

    @contextmanager
    def contents(self, advance: Callable[[int], None] = lambda size: None) -> Iterator[Bytes]:
        """Map the whole file, so that only the parts that are read take memory.

        Nothing stays mapped or open afterwards, so the next build can overwrite the file. Small
        files are maps too: pefile keeps what it is given in a cycle of references, which the
        command line never collects, and a map can be closed under it.
        """
        check_size(self.size)
        if not self.size or self.problem is not None:
            yield self.read()
        elif self.member is None:
            with self.open() as stream, _mapped(stream) as data:
                yield data
        elif self.size <= _SMALL_FILE:
            with mmap.mmap(-1, self.size) as data:
                if data.write(self.read(_SMALL_FILE)) != self.size:
                    raise FormatError("it cannot be unpacked: its size is not the recorded one")
                yield data
        else:
            # A file without a name, which the system removes however the process ends.
            with using_temporary_folder(self.path), tempfile.TemporaryFile() as copy:
                for chunk in self.member.chunks():
                    copy.write(chunk)
                    advance(len(chunk))
                copy.flush()
                with _mapped(copy) as data:
                    yield data


def _mapped(stream: IO[bytes]) -> mmap.mmap:
    try:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    except ValueError:
        raise FormatError("it is empty") from None


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    while chunk := stream.read(CHUNK):
        yield chunk


def check_size(size: int) -> None:
    if size > limits.UNPACKED_MEMBER_BYTES:
        raise FormatError(f"it has {size:,} bytes, more than any DLL or library can")


@contextmanager
def using_temporary_folder(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: cannot unpack it into the temporary folder: {error.strerror}"
        ) from None


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Turn a reader's `FormatError` into an `InputError` that names the file."""
    try:
        yield
    except FormatError as error:
        raise InputError(f"{path}: {error}") from None


@contextmanager
def noting_damage(file: File, unreadable: list[Unreadable]) -> Iterator[None]:
    """List a damaged file that was met in a folder or an archive. A named one is an error."""
    try:
        yield
    except FormatError as error:
        if file.relative is None:
            raise InputError(f"{file.path}: {error}") from None
        unreadable.append(Unreadable(file.path, str(error)))


def short_name(path: str) -> str:
    """Return a file's or folder's name, and a wheel's without its tags."""
    if is_spec(path):
        return path[len(SPEC_PREFIX) :].replace("==", "-")
    name = base_name(os.path.abspath(path))
    return "-".join(name.split("-")[:2]) if name.lower().endswith(".whl") else name


def label_of(paths: list[str]) -> str:
    """Name several paths after the first, as `a.obj and 2 more`."""
    name = short_name(paths[0])
    return f"{name} and {len(paths) - 1:,} more" if len(paths) > 1 else name


def distinct_names(paths: list[str]) -> list[str]:
    """Return short names, or where those repeat, the parts of the paths that differ."""
    names = [short_name(path) for path in paths]
    if len(set(names)) < len(names):
        parts = list(map(path_parts, paths))
        shared = set(parts[0]).intersection(*parts)
        names = ["/".join(part for part in own if part not in shared) for own in parts]
    return names if all(names) and len(set(names)) == len(names) else paths


def without_stray_quote(path: str) -> str:
    r"""Take off the quotation mark that cmd.exe makes of the end of "C:\out\"."""
    return path if os.path.exists(path) else path.removesuffix('"')


def expand(paths: Paths) -> list[str]:
    """Expand wildcards, which cmd.exe leaves to the program, and refuse a path that is absent.

    A `pypi:` build is passed on as it is.
    """
    found = []
    for path in map(without_stray_quote, as_list(paths)):
        if os.path.exists(path) or is_spec(path):
            found.append(path)
        elif matched := sorted(glob.glob(path.replace("[", "[[]"), recursive=True)):
            found += matched
        else:
            raise InputError(f"{path or 'an empty path'}: no such file or folder")
    return list(dict.fromkeys(found))


def named_file(path: str) -> File:
    """Make the `File` of a path that was given directly. An absent one fails when opened."""
    if is_spec(path):
        raise InputError(
            "a pypi: build cannot serve here, as only a snapshot of its binaries is kept; "
            "get the wheel with `pip download`, and give its path"
        )
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return File(path, 0)
    return File(path, status.st_size if stat.S_ISREG(status.st_mode) else 0)


def is_pipe(path: str) -> bool:
    return not is_spec(path) and stat.S_ISFIFO(os.stat(path).st_mode)


def file_or_pipe(path: str) -> File:
    """Open a path as a `File`. A pipe is read to its end first."""
    if not is_pipe(path):
        return named_file(path)
    import hashlib

    try:
        with open(path, "rb") as stream:
            data = stream.read(limits.TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: it cannot be read: {error.strerror}") from None
    if len(data) > limits.TEXT_BYTES:
        raise InputError(f"{path}: it has over {limits.TEXT_BYTES >> 20} MB, which is the limit")
    PIPE_DIGESTS[path] = hashlib.sha256(data).hexdigest()
    return File(path, len(data), member=Spool(path).keep([data]))


def single_file(path: str) -> File:
    """Expand a path that must name one file or pipe."""
    found = expand(path)
    if len(found) > 1 or os.path.isdir(found[0]):
        raise InputError(f"{path}: one file is needed here")
    return file_or_pipe(found[0])


class Spool:
    """Keeps what can be read only once, or only from its start, in one temporary file.

    The file has no name, so the system removes it however the process ends.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = Lock()
        self._end = 0
        with using_temporary_folder(path):
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, chunks: Iterable[bytes]) -> "Spooled":
        start, checksum = self._end, 0
        for chunk in chunks:
            checksum = zlib.crc32(chunk, checksum)
            rest = memoryview(chunk)
            with self._lock, using_temporary_folder(self._path):
                self._file.seek(self._end)
                while rest:
                    rest = rest[self._file.write(rest) :]
            self._end += len(chunk)
        return Spooled(self, start, self._end - start, checksum)

    def read_into(self, offset: int, buffer: memoryview) -> int:
        with self._lock:
            self._file.seek(offset)
            return self._file.readinto(buffer)


@dataclass(frozen=True)
class Spooled(Member):
    """One part of a `Spool`."""

    spool: Spool
    start: int
    size: int
    checksum: int

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_Window(self))


class _Window(io.RawIOBase):
    def __init__(self, part: Spooled) -> None:
        self._part = part
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._part.size}[whence]
        if origin + offset < 0:
            raise OSError("an offset lies before the start of the file")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        left = self._part.size - self._position
        if left <= 0:
            return 0
        offset = self._part.start + self._position
        count = self._part.spool.read_into(offset, memoryview(buffer)[:left])
        self._position += count
        return count
