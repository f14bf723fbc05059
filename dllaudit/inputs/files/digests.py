"""The SHA-256 of each input, so that a checklist says exactly what it vouches for."""

import hashlib
import os
from collections.abc import Iterable
from typing import NamedTuple

from dllaudit.inputs.files.file import (
    BUILD_SUFFIXES,
    FETCHED_DIGESTS,
    LINKED_SUFFIXES,
    PIPE_DIGESTS,
    File,
    blaming,
    chunks_of,
    expand,
    is_pipe,
    named_file,
)
from dllaudit.inputs.files.walk import FileSearch, files_named
from dllaudit.model.paths import Paths


class Digest(NamedTuple):
    """The hash of one input. Its role is `artifact`, `previous`, `manifest` or `consumer`."""

    role: str
    path: str
    sha256: str


def digests(role: str, paths: Paths) -> list[Digest]:
    """Hash each input: an archive as a whole, and a folder by each file that is read from it."""
    found = []
    for path in expand(paths):
        if path in PIPE_DIGESTS and is_pipe(path):
            found.append(Digest(role, path, PIPE_DIGESTS[path]))
        elif path in FETCHED_DIGESTS:
            found.append(Digest(role, path, FETCHED_DIGESTS[path]))
        else:
            found += [Digest(role, file.path, _sha256(file)) for file in _files_of(role, path)]
    return found


def _files_of(role: str, path: str) -> Iterable[File]:
    if not os.path.isdir(path):
        return [named_file(path)]
    if role == "manifest":
        return files_named(path, ".toml")
    return FileSearch(LINKED_SUFFIXES if role == "consumer" else BUILD_SUFFIXES).in_folder(path)


def _sha256(file: File) -> str:
    digest = hashlib.sha256()
    with blaming(file.path), file.open() as stream:
        for chunk in chunks_of(stream):
            digest.update(chunk)
    return digest.hexdigest()
