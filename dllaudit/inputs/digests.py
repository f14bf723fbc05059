"""The SHA-256 of each input, so that a checklist says exactly what it vouches for."""

import hashlib
import os
from collections.abc import Iterable
from typing import NamedTuple

from dllaudit.inputs.files import (
    IMAGE_SUFFIXES,
    LIBRARY_SUFFIXES,
    OBJECT_SUFFIXES,
    PathLike,
    blaming,
    expand,
    files_under,
    named_file,
)

_CHUNK = 1 << 20


class Digest(NamedTuple):
    role: str
    path: str
    sha256: str


def digests(role: str, paths: PathLike | Iterable[PathLike]) -> list[Digest]:
    """A folder has one for each file that is read from it."""
    suffixes = {
        "manifest": (".toml",),
        "consumer": IMAGE_SUFFIXES + LIBRARY_SUFFIXES + OBJECT_SUFFIXES,
    }.get(role, IMAGE_SUFFIXES + LIBRARY_SUFFIXES)
    found = []
    for path in expand(paths):
        for file in files_under(path, suffixes) if os.path.isdir(path) else [named_file(path)]:
            digest = hashlib.sha256()
            with blaming(file.path), file.open() as stream:
                while chunk := stream.read(_CHUNK):
                    digest.update(chunk)
            found.append(Digest(role, file.path, digest.hexdigest()))
    return found
