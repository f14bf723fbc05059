"""The cache of `pypi:` builds. An entry is there whole or not at all, and may be deleted any time.

An entry is a zip file of a wheel's snapshot, its headers and the names in its static libraries.
What those headers say gets an entry of its own, once a run has needed it.
"""

import hashlib
import io
import json
import os
import uuid
import zipfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dllaudit.errors import FetchError, InputError, OutputError
from dllaudit.inputs.builds.read import read_paths
from dllaudit.inputs.builds.type_walk import SavedTypes, all_types
from dllaudit.inputs.cache import VARIABLE, cache_folder, digest_of_code
from dllaudit.inputs.files.digests import digests
from dllaudit.inputs.files.file import LINKED_SUFFIXES
from dllaudit.model.build import Build, BuildHeaders, Compiled, StaticLibrary, Unreadable
from dllaudit.model.public_types import PublicTypes
from dllaudit.model.types import Types, Unusable
from dllaudit.settings import Settings
from dllaudit.snapshot.binaries import decode_build, write_snapshot

if TYPE_CHECKING:
    from dllaudit.model.headers import Header

# The code that decides what an entry holds. It is hashed into the key, so none outlives that code.
_READERS = (
    "formats/**/*.py",
    "inputs/**/*.py",
    "limits.py",
    "model/*.py",
    "names/*.py",
    "snapshot/*.py",
)
_DIGEST_BYTES = hashlib.sha256().digest_size


def entry_path(title: str, kind: str, facts: Iterable[str]) -> Path:
    key = hashlib.sha256("\n".join([digest_of_code(*_READERS), *facts]).encode()).hexdigest()
    return cache_folder() / "pypi" / f"{title}-{key[:32]}.{kind}"


def read_entry(path: Path) -> bytes | None:
    """Return an entry's content, or None if it is absent or damaged."""
    with suppress(OSError):
        data = path.read_bytes()
        body = data[:-_DIGEST_BYTES]
        if data[-_DIGEST_BYTES:] == _checksum(path, body):
            return body
    return None


def prepare(path: Path) -> None:
    """Create the entry's folder, so that an unwritable cache is refused before the download."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from None


def write_entry(path: Path, body: bytes) -> None:
    # The folder may have been cleared meanwhile.
    prepare(path)
    temporary = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(body + _checksum(path, body))
        temporary.replace(path)
    except OSError as error:
        # Windows refuses to replace a file that another run has written and is reading.
        if read_entry(path) is None:
            raise _unwritable(path, error) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def _checksum(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()


def _unwritable(path: Path, error: OSError) -> OutputError:
    return OutputError(
        f"cannot write to the cache {path.parent}: {error.strerror}; "
        f"set {VARIABLE} to another folder"
    )


def pack(wheel: Path, settings: Settings) -> bytes:
    """Make a wheel's entry. It holds more than this run may need, so as to serve every command."""
    from dllaudit.inputs.headers.discovery import headers_in

    folder = f"{wheel.parent}{os.sep}"
    try:
        everything = replace(settings, layouts=True, inner_classes=True)
        build = read_paths([str(wheel)], everything, LINKED_SUFFIXES)
        if not build.modules:
            raise FetchError("its wheel has no DLL or import library that can be read")
        for module in build.modules:
            module.saved_types = all_types(module)
            # The entry's paths lose the folder of the download.
            module.outer_folders = 0
        parts = {"snapshot.json": "".join(write_snapshot(build, is_lean=True))}
        for position, library in enumerate(build.static_libraries):
            parts[f"names-{position}.json"] = json.dumps(list(library.read_names()))
        headers = headers_in([str(wheel)])
        parts["headers.json"] = json.dumps([list(map(astuple, headers.files)), headers.unreadable])
        facts = {
            "wheel": wheel.name,
            "sha256": digests("", wheel)[0].sha256,
            "is_object": [library.is_object for library in build.static_libraries],
        }
    except InputError as error:
        raise FetchError(str(error).replace(folder, "")) from None
    parts["facts.json"] = json.dumps(facts)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for name, text in parts.items():
            # Paths then start with the wheel's name, as if it lay in the working folder.
            archive.writestr(name, text.replace(json.dumps(folder)[1:-1], ""))
    return packed.getvalue()


def pack_compiled(wheel: Path, settings: Settings) -> bytes:
    """Make the entry of how its static libraries were compiled, which is slow and seldom needed."""
    build = read_paths([str(wheel)], replace(settings, layouts=False), LINKED_SUFFIXES)
    return json.dumps([library.compiled for library in build.static_libraries]).encode()


def unpack(entry: bytes, layouts: bool, compiled: Callable[[], bytes]) -> tuple[Build, str]:
    """Return an entry's build and its wheel's SHA-256. The checksum stands in for validation."""
    archive = zipfile.ZipFile(io.BytesIO(entry))

    def part(name: str) -> Any:
        return json.loads(archive.read(name))

    facts = part("facts.json")
    build = decode_build(part("snapshot.json"), facts["wheel"], layouts)
    parsed = entry_path(Path(facts["wheel"]).stem, "headers", [facts["sha256"]])
    build.headers = BuildHeaders(partial(_headers, parsed, partial(part, "headers.json")))
    for module in build.modules:
        # The types serve as the PDB would, and this run's headers say which of them are public.
        if saved := module.saved_types:
            module.find_types, module.saved_types = cache(partial(_as_pdb, saved)), None
    build.static_libraries = [
        StaticLibrary(
            build.static_libraries[position].path,
            read_names=partial(part, f"names-{position}.json"),
            read_compiled=partial(_compiled, compiled, position),
            is_object=is_object,
        )
        for position, is_object in enumerate(facts["is_object"])
    ]
    return build, facts["sha256"]


def _headers(path: Path, saved: Callable[[], Any], known: "Sequence[Header]") -> "list[Header]":
    from dllaudit.inputs.headers.discovery import facts_of
    from dllaudit.inputs.headers.header_set import HeaderSet
    from dllaudit.inputs.headers.parsing import HeaderText, pack_headers, unpack_headers

    if entry := read_entry(path):
        return unpack_headers(entry, known)
    texts, problems = saved()
    files, unreadable = [HeaderText(*row) for row in texts], [Unreadable(*row) for row in problems]
    headers = facts_of(HeaderSet(files, unreadable=unreadable, known=known))
    # This entry saves no download, so a cache that is read-only can do without it.
    with suppress(OutputError):
        write_entry(path, pack_headers(headers))
    return headers


def _as_pdb(saved: PublicTypes | Unusable) -> Types | Unusable:
    return SavedTypes(saved) if isinstance(saved, PublicTypes) else saved


def _compiled(packed: Callable[[], bytes], position: int) -> list[Compiled]:
    return [
        Compiled(machine, tuple(map(tuple, settings)), tuple(libraries))
        for machine, settings, libraries in json.loads(packed())[position]
    ]
