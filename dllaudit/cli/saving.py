"""Writes a file whole or not at all."""

import os
from collections.abc import Iterable
from contextlib import suppress

from dllaudit.errors import OutputError


def check_destination(path: str) -> None:
    """Refuse before the work, not after it."""
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(folder):
        raise OutputError(f"cannot write {path}: the folder {folder} does not exist")
    if os.path.isdir(path):
        raise OutputError(f"cannot write {path}: it is a folder")


def save(path: str, chunks: Iterable[bytes]) -> None:
    """The earlier file stays until the new one is complete."""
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


def _compressed(chunks: Iterable[bytes]) -> Iterable[bytes]:
    import zlib

    # Unlike the gzip module this records no time, so the same inputs give the same bytes.
    deflater = zlib.compressobj(wbits=31)
    yield from map(deflater.compress, chunks)
    yield deflater.flush()
