"""Zip files, tar archives and conda packages, with their names, links, duplicates and limits.

A zip file's members are unpacked when they are read. A tar archive is read in one pass, which
keeps the wanted members in a temporary file.
"""

import io
import posixpath
import stat
import tarfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from itertools import chain
from typing import IO, NamedTuple, Protocol, Self
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from dllaudit import limits
from dllaudit.errors import FormatError
from dllaudit.inputs.files.file import File, Member, Spool, check_size, chunks_of
from dllaudit.inputs.files.kinds import HEAD_BYTES

_LINK_STEPS = 40
_EMPTY_ZIP = b"PK\x05\x06" + bytes(18)
_CONDA_INDEX = "info/index.json"


class MemberFilter(Protocol):
    """Says which members of an archive are wanted."""

    def matches_name(self, name: str) -> bool:
        """Is a file of this name wanted, whatever it holds?"""

    def may_match(self, name: str) -> bool:
        """May a file of this name be wanted for what it holds?"""

    def matches_content(self, head: bytes, size: int) -> bool: ...

    def progress(self, label: str, done: int, total: int, /) -> None: ...


class Entry(NamedTuple):
    """A name in an archive: a member, a link, or one that cannot be read."""

    name: str
    size: int = 0
    member: Member | None = None
    checksum: int = 0
    # For a link, the name in the archive that it leads to.
    link: str | None = None
    problem: str | None = None


class SizeLimit:
    """Limits what one archive on disk unpacks to, together with the archives in it."""

    def __init__(self) -> None:
        self._bytes = self._entries = 0

    def add(self, size: int, entries: int = 0) -> None:
        self._bytes += size
        self._entries += entries
        if self._bytes > limits.UNPACKED_ARCHIVE_BYTES:
            raise FormatError(f"it unpacks to over {limits.UNPACKED_ARCHIVE_BYTES >> 30} GB")
        if self._entries > limits.ARCHIVE_ENTRIES:
            raise FormatError(f"it holds over {limits.ARCHIVE_ENTRIES:,} files")


class Archive(ABC):
    """A kind of archive. A new one is a subclass, listed in `walk.ARCHIVE_KINDS`."""

    # A file with such a name is reported if it turns out to be no archive.
    suffixes: tuple[str, ...]

    def __init__(self, file: File, wanted: MemberFilter, limit: SizeLimit) -> None:
        self.file = file
        self.wanted = wanted
        self.limit = limit

    @staticmethod
    @abstractmethod
    def may_start_with(head: bytes) -> bool: ...

    @classmethod
    def claims(cls, file: File, head: bytes) -> bool:
        return cls.may_start_with(head)

    @abstractmethod
    def entries(self) -> Iterator[Entry]:
        """Yield the links and the wanted members, and count them against the limit."""

    def files(self) -> list[File]:
        by_name = self._by_name()
        found = []
        for _, entry in sorted(by_name.items()):
            target = entry if entry.link is None else _followed(entry, by_name)
            if target is None:
                if not self.wanted.matches_name(entry.name):
                    continue
                target = Entry("", problem=f"it is a link to {entry.link}, which cannot be read")
            elif target is not entry:
                self.limit.add(target.size)
            path = f"{self.file.path}/{entry.name}"
            relative = posixpath.join(self.file.relative or "", entry.name)
            file = File(path, target.size, relative, target.member, self.file)
            found.append(replace(file, problem=target.problem) if target.problem else file)
        return found

    def _by_name(self) -> dict[str, Entry]:
        """Index the entries by lower-case name, since Windows unpacks `A.dll` over `a.dll`."""
        found: dict[str, Entry] = {}
        for entry in self.entries():
            entry = entry._replace(
                name=_normalized(entry.name), link=entry.link and _normalized(entry.link)
            )
            first = found.setdefault(entry.name.lower(), entry)
            # tar stores a file that it is given twice as a link to itself.
            if entry.link != first.name and _content(entry) != _content(first):
                problem = "the archive holds different files under this one name"
                found[entry.name.lower()] = Entry(first.name, problem=problem)
        return found


def _content(entry: Entry) -> tuple[int, int, str | None]:
    return entry.size, entry.checksum, entry.link


def _normalized(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/")


def _followed(entry: Entry, by_name: dict[str, Entry]) -> Entry | None:
    """Follow a link to its target. Returns None if that is not in the archive."""
    for _ in range(_LINK_STEPS):
        if entry.link is None:
            return entry
        if entry.link.lower() not in by_name:
            return None
        entry = by_name[entry.link.lower()]
    return None


def symbolic_link(name: str, target: str) -> Entry:
    if target.startswith("/"):
        return Entry(name, link=f"..{target}")
    return Entry(name, link=posixpath.join(posixpath.dirname(name), target))


@contextmanager
def unpacking(*also: type[Exception]) -> Iterator[None]:
    """Turn what a decompressor raises into `FormatError`."""
    from lzma import LZMAError

    # RuntimeError stands for a password, and for an unknown method of compression.
    errors: tuple[type[Exception], ...] = (
        zlib.error,
        LZMAError,
        EOFError,
        RuntimeError,
        OSError,
        ValueError,
        OverflowError,
        *also,
    )
    try:
        yield
    except errors as error:
        raise FormatError(f"it cannot be unpacked: {str(error) or 'it is cut short'}") from None


# Small enough to stay in the processor's cache between inflating and writing.
_CHUNK = 1 << 20


def _inflated(archive: ZipFile, member: ZipInfo) -> Iterator[bytes]:
    """Unpack a member with ISA-L, at twice the speed of the standard library."""
    from isal import isal_zlib

    # Described as stored and without a checksum, the member is read as it lies in the file.
    packed = ZipInfo(member.orig_filename)
    packed.header_offset, packed.flag_bits = member.header_offset, member.flag_bits
    packed.compress_size = packed.file_size = member.compress_size
    inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
    size = checksum = 0
    with archive.open(packed) as stream:
        while not inflater.eof and size <= member.file_size:
            data = inflater.unconsumed_tail or stream.read(_CHUNK // 4)
            try:
                chunk = inflater.decompress(data, _CHUNK)
            except isal_zlib.error as error:  # type: ignore[misc]
                raise BadZipFile(error) from None
            if not data and not chunk:
                break
            size, checksum = size + len(chunk), isal_zlib.crc32(chunk, checksum)
            yield chunk
    if (size, checksum) != (member.file_size, member.CRC):
        raise BadZipFile("its size or checksum is not the recorded one")


def _listed(file: File) -> list[ZipInfo]:
    with unpacking(BadZipFile), file.open() as stream, ZipFile(stream) as archive:
        return archive.infolist()


@dataclass(frozen=True)
class ZipMember(Member):
    """A member whose zip file is open only while it is read, as Windows locks an open file."""

    archive: File
    info: ZipInfo

    @contextmanager
    def _reopened(self) -> Iterator[ZipFile]:
        # A wheel's list of members is slow to read again, and `info` has all that is needed of it.
        with ZipFile(io.BytesIO(_EMPTY_ZIP)) as unlisted, self.archive.open() as stream:
            unlisted.fp = stream
            with unpacking(BadZipFile):
                yield unlisted

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._reopened() as archive, archive.open(self.info) as stream:
            yield stream

    def chunks(self) -> Iterator[bytes]:
        if self.info.compress_type != ZIP_DEFLATED:
            yield from super().chunks()
            return
        with self._reopened() as archive:
            yield from _inflated(archive, self.info)


class Zip(Archive):
    """A zip file, such as a wheel or a NuGet package."""

    suffixes: tuple[str, ...] = (".whl", ".zip", ".nupkg")

    @staticmethod
    def may_start_with(head: bytes) -> bool:
        return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))

    def entries(self) -> Iterator[Entry]:
        file = seekable(self.file)
        listed = _listed(file)
        self.limit.add(0, len(listed))
        is_nuget = self.file.name.lower().endswith(".nupkg")
        for info in listed:
            # NuGet stores `libstdc++-6.dll` as `libstdc%2B%2B-6.dll`.
            name = unquote(info.filename) if is_nuget else info.filename
            if not self.wanted.may_match(name) or name.endswith(("/", "\\")):
                continue
            if entry := self._entry(name, ZipMember(file, info)):
                self.limit.add(entry.size)
                yield entry

    def _entry(self, name: str, member: ZipMember) -> Entry | None:
        info = member.info
        entry = Entry(name, info.file_size, member, info.CRC)
        is_link = stat.S_ISLNK(info.external_attr >> 16)
        if self.wanted.matches_name(name) and not is_link:
            return entry
        try:
            with member.open() as stream:
                head = stream.read(HEAD_BYTES)
        except FormatError as error:
            return Entry(name, problem=str(error))
        if is_link:
            return symbolic_link(name, head.decode(errors="replace"))
        return entry if self.wanted.matches_content(head, info.file_size) else None


def seekable(file: File) -> File:
    """Copy a zip member to a temporary file, as each seek back would unpack it from its start."""
    if not isinstance(file.member, ZipMember):
        return file
    check_size(file.size)
    copy = Spool(file.path).keep(file.member.chunks())
    return File(file.path, copy.size, member=copy)


# Headers that describe the next one, and that tarfile reads into memory whole.
_EXTENDED = (b"x", b"g", b"X", b"L", b"K")
_DECOMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"


class _StrictHeader(tarfile.TarInfo):
    """Refuses a damaged header, which tarfile would take for the end of the archive."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            header = super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise FormatError(f"it is cut short or damaged ({error})") from None
        if header.size < 0:
            raise FormatError("it is damaged (a size is negative)")
        return header

    # tarfile's hook for subclasses, between a header and what follows it.
    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        if self.type in _EXTENDED and not 0 <= self.size <= limits.TAR_HEADER_BYTES:
            raise FormatError(f"the header of one member has {self.size:,} bytes")
        header: tarfile.TarInfo = super()._proc_member(tar)  # type: ignore[misc]
        return header


def _members_of(stream: IO[bytes]) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """Yield the members of a tar stream. Each can be read only until the next is asked for."""
    from conda_package_streaming.package_streaming import tar_generator

    yield from tar_generator(stream, partial(tarfile.open, tarinfo=_StrictHeader, bufsize=1 << 16))


def _is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ")


@contextmanager
def _decompressed(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    magic = stream.read(6)
    stream.seek(0)
    if magic.startswith(_ZSTANDARD_MAGIC):
        # The standard library's module or its backport, whichever this Python has.
        from conda_package_streaming.package_streaming import zstd

        with unpacking(zstd.ZstdError), zstd.open(stream) as plain:
            yield plain
    elif module := next((name for m, name in _DECOMPRESSORS.items() if magic.startswith(m)), None):
        with unpacking(), import_module(module).open(stream) as plain:
            yield plain
    else:
        yield stream


class Tar(Archive):
    """A tar archive, plain or compressed."""

    suffixes: tuple[str, ...] = (
        *(".tar", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"),
        *(".tgz", ".tbz2", ".txz"),
    )

    @staticmethod
    def may_start_with(head: bytes) -> bool:
        return head.startswith((*_DECOMPRESSORS, _ZSTANDARD_MAGIC)) or _is_tar(head)

    @classmethod
    def claims(cls, file: File, head: bytes) -> bool:
        """Whether it is a tar archive. It looks inside, as a snapshot is compressed too."""
        if not cls.may_start_with(head):
            return False
        if file.name.lower().endswith(cls.suffixes):
            return True
        try:
            with file.peek() as stream, _decompressed(stream) as plain:
                return _is_tar(plain.read(512))
        except FormatError:
            return False

    def entries(self) -> Iterator[Entry]:
        with self.file.open() as stream:
            yield from self.entries_of(stream)

    def entries_of(self, stream: IO[bytes]) -> Iterator[Entry]:
        spool = Spool(self.file.path)
        with unpacking(tarfile.TarError), _decompressed(stream) as plain:
            for tar, info in _members_of(plain):
                # A member that is not wanted must still be unpacked to get past it.
                self.limit.add(info.size + info.offset_data - info.offset, 1)
                self.wanted.progress(f"Unpacking {self.file.name}", stream.tell(), self.file.size)
                if self.wanted.may_match(info.name) and (entry := self._entry(tar, info, spool)):
                    yield entry
            # The checksum comes last.
            for chunk in chunks_of(plain):
                self.limit.add(len(chunk))

    def _entry(self, tar: tarfile.TarFile, info: tarfile.TarInfo, spool: Spool) -> Entry | None:
        if info.issym():
            return symbolic_link(info.name, info.linkname)
        if info.islnk():
            return Entry(info.name, link=info.linkname)
        is_named = self.wanted.matches_name(info.name)
        if (stream := tar.extractfile(info)) is None:
            is_odd = is_named and not info.isdir()
            return Entry(info.name, problem="it is not a regular file") if is_odd else None
        head = stream.read(HEAD_BYTES)
        if not is_named and not self.wanted.matches_content(head, info.size):
            return None
        try:
            check_size(info.size)
        except FormatError as error:
            return Entry(info.name, problem=str(error))
        kept = spool.keep(chain([head], chunks_of(stream)))
        return Entry(info.name, kept.size, kept, kept.checksum)


class Conda(Tar):
    """A `.conda` package: a zip file around a tar archive. The older `.tar.bz2` is a `Tar`."""

    suffixes = (".conda",)

    @staticmethod
    def may_start_with(head: bytes) -> bool:
        return Zip.may_start_with(head)

    @classmethod
    def claims(cls, file: File, head: bytes) -> bool:
        """Whether it is named as one. Under another name it is read as a plain zip file."""
        return cls.may_start_with(head) and file.name.lower().endswith(cls.suffixes)

    def entries(self) -> Iterator[Entry]:
        file = seekable(self.file)
        listed = _listed(file)
        parts = [i for i in listed if fnmatchcase(i.filename, "pkg-*.tar.zst")]
        if len(parts) != 1:
            raise FormatError(f"a conda package holds one pkg-*.tar.zst, and it has {len(parts)}")
        with ZipMember(file, parts[0]).open() as stream:
            yield from self.entries_of(stream)
        # The rest of the other part is the recipe and its tests, which are not installed.
        for info in listed if self.wanted.matches_name(_CONDA_INDEX) else ():
            if fnmatchcase(info.filename, "info-*.tar.zst"):
                with suppress(FormatError), ZipMember(file, info).open() as stream:
                    yield from [e for e in self.entries_of(stream) if e.name == _CONDA_INDEX]
