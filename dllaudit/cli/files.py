"""Writes files whole or not at all, and never over one that the run has read."""

import os
import stat
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from typing import TextIO

from dllaudit.errors import OutputError

_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_Identity = tuple[int, int] | str


def check_destination(path: str) -> None:
    """Refuse a path that cannot be written, so that no work is done for nothing."""
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(folder):
        raise OutputError(f"cannot write {path}: the folder {folder} does not exist")
    if os.path.isdir(path):
        raise OutputError(f"cannot write {path}: it is a folder")
    # `save` renames a new file over it, which POSIX would allow.
    if os.path.isfile(path) and not os.stat(path).st_mode & _WRITE_BITS:
        raise OutputError(f"cannot write {path}: it is read-only")


def save(path: str, chunks: Iterable[bytes]) -> None:
    """Write a file. The earlier one stays until the new one is complete."""
    target = os.path.realpath(path)
    is_device = os.path.exists(target) and not os.path.isfile(target)
    partial = target if is_device else f"{target}.{os.getpid()}.tmp"
    try:
        with open(partial, "wb") as stream:
            stream.writelines(_compressed(chunks) if path.lower().endswith(".gz") else chunks)
        if not is_device:
            if os.path.exists(target):
                os.chmod(partial, os.stat(target).st_mode)
            os.replace(partial, target)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if not is_device:
            with suppress(OSError):
                os.chmod(partial, 0o600)
                os.remove(partial)


def holds(path: str, data: bytes) -> bool:
    """Whether a file has just these contents."""
    if not os.path.isfile(path) or os.path.getsize(path) != len(data):
        return False
    with open(path, "rb") as stream:
        return stream.read() == data


def save_new(files: Mapping[str, bytes]) -> None:
    """Write files that do not exist yet, with their folders: all of them, or else none."""
    with ExitStack() as undo:
        for path, data in files.items():
            folder = os.path.dirname(path)
            try:
                if folder and not os.path.isdir(folder):
                    os.mkdir(folder)
                    undo.callback(os.rmdir, folder)
                # This claims the name, and fails if another run has done so meanwhile.
                open(path, "xb").close()
            except OSError as error:
                raise OutputError(f"cannot write {path}: {error.strerror or error}") from None
            undo.callback(os.remove, path)
            save(path, [data])
        undo.pop_all()


def manifest_bytes(text: str, earlier: str | None) -> bytes:
    """Encode a manifest as the file that it was made from is encoded, or else in UTF-8."""
    from dllaudit.formats.text import encode_like
    from dllaudit.inputs.files.file import named_file

    original = named_file(earlier).read() if earlier and os.path.isfile(earlier) else b""
    return encode_like(original, text)


def _compressed(chunks: Iterable[bytes]) -> Iterable[bytes]:
    import zlib

    # Unlike the gzip module this records no time, so the same inputs give the same bytes.
    deflater = zlib.compressobj(wbits=31)
    yield from map(deflater.compress, chunks)
    yield deflater.flush()


def protect_inputs(
    outputs: Iterable[str] = (), *, updated: str | None = None, reads_stdin: bool = False
) -> None:
    """Refuse outputs, standard output among them, that the run has read, apart from `updated`.

    Call it after the work and before the first write.
    """
    written = {file_identity(path): path for path in outputs}
    if updated:
        written.pop(file_identity(updated), None)
    written.setdefault(_stream_identity(sys.stdout), "to standard output")
    written.pop(None, None)
    if not written:
        return
    from dllaudit.inputs.files.file import OPENED

    read = {file_identity(path): os.path.normpath(path) for path in sorted(OPENED)}
    if reads_stdin:
        read[_stream_identity(sys.stdin)] = "standard input"
    for identity, output in written.items():
        if identity in read:
            raise OutputError(
                f"cannot write {output}: this run reads that file ({read[identity]}); "
                "choose another name"
            )


def file_identity(file: str | int) -> _Identity | None:
    """Identify a regular file, by whatever path or link it is reached. None for anything else."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    if status.st_ino:
        return status.st_dev, status.st_ino
    # Some network drives give every file the number 0.
    return os.path.normcase(os.path.realpath(file)) if isinstance(file, str) else None


def _stream_identity(stream: TextIO) -> _Identity | None:
    try:
        return file_identity(stream.fileno())
    except OSError:
        return None
