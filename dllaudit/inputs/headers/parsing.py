"""The texts of a library's headers to what they say. None is parsed twice with the same macros."""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

from isal import isal_zlib
from msgspec import Raw, msgpack
from msgspec.structs import replace

from dllaudit.formats.cpp.macros import SharedMacros
from dllaudit.formats.cpp.preprocessor import Include, Preprocessor, Source
from dllaudit.inputs import store
from dllaudit.inputs.cache import digest_of_code
from dllaudit.inputs.headers import workers
from dllaudit.model.headers import Contents, Header
from dllaudit.settings import Progress, silent

_Item = TypeVar("_Item")

# All entries at once would take tens of megabytes, which the process would not give back.
_ENTRIES_AT_ONCE = 300
_READERS = ("formats/cpp/*.py", "model/headers.py", "names/*.py", "limits.py")
_ENTRY = msgpack.Decoder(tuple[Contents, list[str]])
_UNDECODED = re.compile("[\ud800-\udfff]")
# Such a file is part of a header only if one includes it.
PART_SUFFIXES = (".inc", ".tcc", ".tpp", ".txx", ".icc")


@dataclass(eq=False)
class HeaderText:
    # As an editor would open it, and below the folder or archive that was given.
    path: str
    name: str
    # Bytes that are not valid in the encoding are kept as surrogates.
    text: str
    encoding: str = "utf-8"

    @classmethod
    def decode(cls, path: str, name: str, data: bytes, encoding: str) -> "HeaderText":
        return cls(path, name, data.decode(encoding, _error_handler(encoding)), encoding)

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding, _error_handler(self.encoding))


def _error_handler(encoding: str) -> str:
    return "surrogateescape" if encoding == "utf-8" else "surrogatepass"


class Includes:
    """Finds the header that an `#include` names, with no include folders to go by."""

    def __init__(self, files: Mapping[Source, HeaderText]) -> None:
        self.files = files
        self._by_path: dict[str, Source] = {}
        self._by_ending: dict[str, list[Source]] = defaultdict(list)
        for source, file in sorted(files.items(), key=lambda each: len(each[1].name)):
            path = _normal(file.path)
            self._by_path[path] = source
            parts = path.split("/")
            # A bare name may not start anywhere: `<Python.h>` is not the library's own `python.h`.
            is_at_top = "/" not in _normal(file.name) or parts[-2:-1] == ["include"]
            for start in range(len(parts) - (not is_at_top)):
                self._by_ending["/".join(parts[start:])].append(source)

    def resolve(self, include: Include, includer: Source) -> Source | None:
        path = _normal(include.path)
        if include.is_quoted:
            folder = posixpath.dirname(_normal(self.files[includer].path))
            if beside := self._by_path.get(_normal(posixpath.join(folder, path))):
                return beside
        return next(iter(self._by_ending.get(path, ())), None)


@lru_cache(1 << 12)
def _normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/").lower())


def preprocess(
    files: Iterable[HeaderText], export_macros: Collection[str] = ()
) -> tuple[Preprocessor, Includes]:
    includes = Includes({Source(_clean(file.text)): file for file in files})
    parts = {s for s, file in includes.files.items() if file.name.lower().endswith(PART_SUFFIXES)}
    preprocessor = Preprocessor(list(includes.files), includes.resolve, export_macros)
    preprocessor.run(parts)
    return preprocessor, includes


def _clean(text: str) -> str:
    """Replace what could not be decoded, letter for letter, so that positions stay."""
    return text if text.isascii() else _UNDECODED.sub("\ufffd", text)


def parse(
    preprocessor: Preprocessor,
    files: Mapping[Source, HeaderText],
    known: Sequence[Header] = (),
    progress: Progress = silent,
) -> dict[Source, Header]:
    """Parse each header that is for Windows, unless the cache or `known` has what it says."""
    macros = preprocessor.shared
    keys = {source: _key(source) for source in files if source.condition is not None}
    earlier = {header.digest.partition("-")[0]: header for header in known}
    found: dict[Source, Header] = {}
    shared: dict[Any, Any] = {}

    def take(source: Source, contents: Contents, words: list[str], digest: str) -> None:
        """Take a result if it was made with today's macros."""
        if digest in ("", current := _digest(keys[source], source, words, macros)):
            file = files[source]
            _share_equal_parts(contents, shared)
            found[source] = Header(
                file.name, contents, file.path, current, " ".join(words), source.condition or ()
            )

    for source, key in keys.items():
        if header := earlier.get(key):
            take(source, header.contents, header.words.split(), header.digest)
    for batch in _batches([source for source in keys if source not in found]):
        cached = store.load("headers", (keys[source] for source in batch))
        for source in batch:
            for entry in cached.get(keys[source], ()):
                digest, _, body = entry.partition(b"\n")
                take(source, *_ENTRY.decode(body), digest.decode())

    rest = [source for source in keys if source not in found]
    jobs = [workers.Job(source.text, source.outline, source.last_steps) for source in rest]
    for results in _batches(workers.parse(jobs, macros, progress)):
        rows = []
        for position, parsed in results:
            take(source := rest[position], *_ENTRY.decode(parsed), "")
            rows.append((keys[source], found[source].digest.encode() + b"\n" + parsed))
        store.save("headers", rows)
    _mark_fragments(found)
    for source, header in found.items():
        header.includes = tuple(files[to].name for to, under in source.included() if not under)
    return {source: found[source] for source in keys}


def pack_headers(headers: Iterable[Header]) -> bytes:
    """Encode parsed headers, with the contents apart so that `unpack_headers` can skip them."""
    pairs = [(replace(header, contents=Contents()), header.contents) for header in headers]
    return isal_zlib.compress(msgpack.encode(pairs))


def unpack_headers(data: bytes, known: Sequence[Header]) -> list[Header]:
    """Decode headers. One that is also in `known` shares its contents with that."""
    earlier = {header.digest: header.contents for header in known if header.digest}
    pairs = msgpack.decode(isal_zlib.decompress(data), type=list[tuple[Header, Raw]])
    shared: dict[Any, Any] = {}
    for header, encoded in pairs:
        if header.digest in earlier:
            header.contents = earlier[header.digest]
        else:
            header.contents = msgpack.decode(encoded, type=Contents)
            _share_equal_parts(header.contents, shared)
    return [header for header, _ in pairs]


def _batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    rest = iter(items)
    while batch := list(islice(rest, _ENTRIES_AT_ONCE)):
        yield batch


def _share_equal_parts(contents: Contents, shared: dict[Any, Any]) -> None:
    """Keep one copy of each scope, type and parameter, of which decoding makes thousands."""
    one = shared.setdefault
    for each in contents.declarations:
        each.name = tuple(map(one, each.name, each.name))
        each.type = one(each.type, each.type)
        each.annotation = one(each.annotation, each.annotation)
        if each.parameters:
            each.parameters = tuple(map(one, each.parameters, each.parameters))


def _key(source: Source) -> str:
    facts = digest_of_code(*_READERS), source.text, source.outline
    return hashlib.sha256(msgpack.encode(facts)).hexdigest()[:32]


def _digest(key: str, source: Source, words: list[str], macros: SharedMacros) -> str:
    look_up = macros.seen_by(source.last_steps)
    used = [(word, look_up(word)) for word in words if word in macros.by_name]
    return f"{key}-{hashlib.sha256(msgpack.encode(used)).hexdigest()[:16]}"


def _mark_fragments(headers: Mapping[Source, Header]) -> None:
    pending = [
        found
        for source, header in headers.items()
        if (positions := set(header.contents.nested_includes))
        for include, found in source.includes
        if found and include.start in positions
    ]
    for source in pending:
        if source in headers:
            headers[source].is_fragment = True
