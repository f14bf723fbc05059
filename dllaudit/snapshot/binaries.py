"""Writes a build as a snapshot, and reads it back."""

import io
import json
import zlib
from collections.abc import Iterator
from json.encoder import encode_basestring_ascii as quoted
from typing import Any, Literal, NotRequired

import msgspec
from typing_extensions import TypedDict

from dllaudit import limits
from dllaudit.errors import FormatError
from dllaudit.model.binary import Assembly, Image, Import, ImportTable, Kind, Offer, Symbol
from dllaudit.model.build import Build, BuildHeaders, StaticLibrary, Unreadable
from dllaudit.model.module import Library, Module
from dllaudit.names.demangle import demangle
from dllaudit.snapshot.class_layouts import ClassesJson, decode_classes, encode_classes
from dllaudit.snapshot.header_facts import decode_headers, encode_headers
from dllaudit.snapshot.type_records import PublicTypesJson, decode_types, encode_types
from dllaudit.windows.runtime import toolset_of

SCHEMA = 1
_GZIP_PIECE = 16_384


class SymbolJson(TypedDict):
    name: str | None
    demangled: str | None
    dll: str
    ordinal: int | None
    kind: Kind
    forwarder: NotRequired[str]
    readable: NotRequired[str]


class BinaryJson(TypedDict):
    path: str
    name: str
    machine: str
    export_count: int


class ImportJson(TypedDict):
    dll: str
    name: str | None
    ordinal: int | None
    delayed: bool


class AssemblyJson(TypedDict):
    name: str
    version: str


class OfferJson(TypedDict):
    link_name: str
    name: str | None
    ordinal: int | None
    kind: Literal["code", "data"]


class LibraryViewJson(TypedDict):
    machine: str
    offers: list[OfferJson]
    linked_in: list[str]
    constants: list[str]


class ViewExportJson(TypedDict):
    name: str | None
    ordinal: int | None
    kind: Kind
    forwarder: str | None


class ImageViewJson(TypedDict):
    """What ARM64 or ARM64EC processes see of an ARM64X image."""

    machine: str
    names_sorted: bool
    imports: list[ImportJson]
    exports: list[ViewExportJson]


class LibraryJson(TypedDict):
    """An import library, as its difference from offering each named export under its own name."""

    path: str
    machine: str
    omits: list[str]
    adds: list[OfferJson]
    linked_in: NotRequired[list[str]]
    constants: NotRequired[list[str]]
    views: NotRequired[list[LibraryViewJson]]


class UnreadableJson(TypedDict):
    path: str
    reason: str


class SnapshotBinaryJson(BinaryJson):
    is_image: bool
    names_sorted: bool
    imports: list[ImportJson]
    import_libraries: list[LibraryJson]
    toolset: NotRequired[list[int]]
    file_version: NotRequired[list[int]]
    assemblies: NotRequired[list[AssemblyJson]]
    dependent_load_flags: NotRequired[int]
    views: NotRequired[list[ImageViewJson]]
    classes: NotRequired[ClassesJson]
    types: NotRequired[PublicTypesJson]
    in_headers: NotRequired[list[str]]
    outer_folders: NotRequired[int]
    requirements: NotRequired[list[str]]
    is_without_code: NotRequired[bool]
    exports: list[SymbolJson]


class SnapshotJson(TypedDict):
    schema: Literal[1]
    static_libraries: list[str]
    unreadable: list[UnreadableJson]
    binaries: list[SnapshotBinaryJson]
    # Each is a `model.headers.Header`.
    headers: NotRequired[list[Any]]


def write_snapshot(build: Build, *, is_lean: bool = False) -> Iterator[str]:
    """Yield the JSON in pieces, a line for each import and export, so that it diffs well.

    A module's types are taken from `saved_types`. A lean snapshot omits the headers, and the
    fields that only other programs read, and so only `decode_build` takes it.
    """
    head = {
        "schema": SCHEMA,
        "static_libraries": [library.path for library in build.static_libraries],
        "unreadable": [file._asdict() for file in build.unreadable],
    }
    yield f'{json.dumps(head)[:-1]}, "binaries": ['
    for position, module in enumerate(build.modules):
        yield ",\n" if position else "\n"
        yield from _encode_module(module, is_lean)
    yield "\n]"
    if not is_lean and build.headers.parsed:
        yield ', "headers": '
        yield from encode_headers(build.headers.parsed)
    yield "}\n"


def read_snapshot(data: bytes, label: str, layouts: bool = True) -> Build:
    """Validate and decode a snapshot, which may be gzipped."""
    from pydantic import TypeAdapter, ValidationError

    try:
        document, headers = _split(_gunzipped(data))
    except (ValueError, RecursionError, zlib.error) as error:
        raise FormatError(f"it is not a whole snapshot: {error}") from None
    version = document.get("schema") if isinstance(document, dict) else None
    if isinstance(version, int) and version > SCHEMA:
        raise FormatError(f"it is a snapshot with schema {version}, which needs a newer dllaudit")
    try:
        snapshot = TypeAdapter(SnapshotJson).validate_python(document, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise FormatError(
            f"it is not a snapshot from `dllaudit exports` ({place}: {first['msg'].lower()})"
        ) from None
    if not snapshot["binaries"]:
        raise FormatError("the snapshot holds no binaries")
    build = decode_build(snapshot, label, layouts)
    if headers is not None:
        build.headers = BuildHeaders(lambda known: decode_headers(headers, label), "recorded")
    return build


def _split(data: bytes) -> tuple[object, msgspec.Raw | None]:
    """Parse the JSON except for its headers, which are large and seldom needed."""
    encoding = json.detect_encoding(data)
    text = data if encoding == "utf-8" else data.decode(encoding)
    try:
        parts = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        headers = parts.pop("headers", None)
        return {key: json.loads(bytes(part)) for key, part in parts.items()}, headers
    except msgspec.DecodeError:
        # Only `json` takes the lone surrogate that stands for a stray byte in a name.
        document = json.loads(text)
        if not isinstance(document, dict) or "headers" not in document:
            return document, None
        return document, msgspec.Raw(json.dumps(document.pop("headers")).encode())


def decode_build(snapshot: SnapshotJson, label: str, layouts: bool) -> Build:
    """Decode a snapshot whose shape is known to be right."""
    return Build(
        label,
        [_decode_module(binary, layouts) for binary in snapshot["binaries"]],
        [StaticLibrary(path) for path in snapshot["static_libraries"]],
        [Unreadable(**entry) for entry in snapshot["unreadable"]],
    )


def _gunzipped(data: bytes) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    plausible = max(limits.SNAPSHOT_RATIO * len(data), limits.SNAPSHOT_BYTES_AT_ANY_RATIO)
    inflater, text = zlib.decompressobj(wbits=31), io.BytesIO()
    # In pieces, as zlib would hold the whole twice.
    for start in range(0, len(data), _GZIP_PIECE):
        text.write(inflater.decompress(data[start : start + _GZIP_PIECE]))
        if text.tell() > limits.SNAPSHOT_BYTES:
            raise FormatError(
                f"it unpacks to over {limits.SNAPSHOT_BYTES >> 20} MB, which is the limit"
            )
        if text.tell() > plausible:
            raise FormatError(
                f"it unpacks to over {limits.SNAPSHOT_RATIO} times its size, as no snapshot does"
            )
        if inflater.eof:
            return text.getvalue()
    raise ValueError("it is cut short")


def _encode_module(module: Module, is_lean: bool) -> Iterator[str]:
    image = module.image
    facts: dict[str, object] = {
        "path": module.path,
        "name": module.name,
        "machine": module.machine,
        "export_count": len(module.exports),
        "is_image": image is not None,
        "names_sorted": image is None or image.names_sorted,
        "import_libraries": [_encode_library(library, module) for library in module.libraries],
    }
    if module.in_headers is not None:
        facts["in_headers"] = sorted(module.in_headers)
    if module.outer_folders:
        facts["outer_folders"] = module.outer_folders
    if module.requirements:
        facts["requirements"] = module.requirements
    if module.is_without_code:
        facts["is_without_code"] = True
    if toolset := toolset_of(module):
        facts["toolset"] = toolset
    if image and image.file_version:
        facts["file_version"] = image.file_version
    if image and image.assemblies is not None:
        facts["assemblies"] = [assembly._asdict() for assembly in image.assemblies]
    if image and image.dependent_load_flags:
        facts["dependent_load_flags"] = image.dependent_load_flags
    if image and image.views:
        facts["views"] = list(map(_encode_view, image.views))
    yield json.dumps(facts)[:-1]
    compact = json.JSONEncoder(separators=(",", ":")).encode
    if module.classes is not None:
        yield f',\n"classes": {compact(encode_classes(module.classes))}'
    if module.saved_types:
        yield f',\n"types": {compact(encode_types(module.saved_types))}'
    yield ',\n"imports": ['
    for index, entry in enumerate(module.imports):
        yield f"{',' if index else ''}\n  {json.dumps(entry._asdict())}"
    yield '], "exports": ['
    # Formatted by hand, which is several times faster than `json.dumps` for 60,000 exports.
    dll = quoted(module.name)
    for index, (name, _, ordinal, kind, forwarder) in enumerate(module.exports):
        line = f'{"," if index else ""}\n  {{"name": {"null" if name is None else quoted(name)}'
        if not is_lean:
            demangled = "null" if name is None else quoted(demangle(name))
            line += f', "demangled": {demangled}, "dll": {dll}'
        line += f', "ordinal": {"null" if ordinal is None else ordinal}, "kind": "{kind}"'
        yield line + ("}" if forwarder is None else f', "forwarder": {quoted(forwarder)}}}')
    yield "]}"


def _decode_module(binary: SnapshotBinaryJson, layouts: bool) -> Module:
    name, machine = binary["name"], binary["machine"]
    exports = [
        Symbol(entry["name"], name, entry["ordinal"], entry["kind"], entry.get("forwarder"))
        for entry in binary["exports"]
    ]
    if len(exports) != binary["export_count"]:
        raise FormatError(f"{name} lists {len(exports):,} of {binary['export_count']:,} exports")
    # What the views of an ARM64X image have in common.
    shared = {
        "linker_version": _decode_version(name, binary.get("toolset"), 2),
        "file_version": _decode_version(name, binary.get("file_version"), 4),
        "dependent_load_flags": binary.get("dependent_load_flags", 0),
    }
    if "assemblies" in binary:
        shared["assemblies"] = tuple(Assembly(**entry) for entry in binary["assemblies"])
    image = Image(
        machine,
        exports,
        [Import(**entry) for entry in binary["imports"]],
        binary["names_sorted"],
        views=tuple(_decode_view(view, name, shared) for view in binary.get("views", ())),
        **shared,
    )
    libraries = [_decode_library(entry, name, exports) for entry in binary["import_libraries"]]
    module = Module(name, binary["path"], machine, image if binary["is_image"] else None, libraries)
    module.outer_folders = binary.get("outer_folders", 0)
    module.requirements = tuple(binary.get("requirements", ()))
    module.is_without_code = binary.get("is_without_code", False)
    if "in_headers" in binary:
        module.in_headers = frozenset(binary["in_headers"])
    if layouts and "classes" in binary:
        classes = decode_classes(name, binary["classes"])
        module.find_classes = lambda: classes
    if layouts and "types" in binary:
        module.saved_types = decode_types(name, binary["types"])
    return module


def _decode_version(dll: str, parts: list[int] | None, length: int) -> Any:
    if parts and len(parts) != length:
        raise FormatError(f"{dll} has a toolset or file version of the wrong length")
    return tuple(parts) if parts else None


def _encode_view(view: Image) -> dict[str, object]:
    return {
        "machine": view.machine,
        "names_sorted": view.names_sorted,
        "imports": [entry._asdict() for entry in view.imports],
        "exports": [
            {"name": s.name, "ordinal": s.ordinal, "kind": s.kind, "forwarder": s.forwarder}
            for s in view.exports
        ],
    }


def _decode_view(view: ImageViewJson, dll: str, shared: dict[str, Any]) -> Image:
    exports = [Symbol(dll=dll, **entry) for entry in view["exports"]]
    imports = [Import(**entry) for entry in view["imports"]]
    return Image(view["machine"], exports, imports, view["names_sorted"], **shared)


def _encode_library(library: Library, module: Module) -> dict[str, object]:
    table = library.table
    plain = dict.fromkeys(map(_plain_offer, module.by_name.values()))
    offered = set(table.offers)
    optional = {
        "linked_in": table.linked_in,
        "constants": table.constants,
        "views": [
            {
                "machine": view.machine,
                "offers": [offer._asdict() for offer in view.offers],
                "linked_in": view.linked_in,
                "constants": view.constants,
            }
            for view in table.views
        ],
    }
    return {
        "path": library.path,
        "machine": table.machine,
        "omits": [offer.link_name for offer in plain if offer not in offered],
        "adds": [offer._asdict() for offer in table.offers if offer not in plain],
        **{key: value for key, value in optional.items() if value},
    }


def _decode_library(library: LibraryJson, dll: str, exports: list[Symbol]) -> Library:
    omitted = {None, *library["omits"]}
    offers = [_plain_offer(symbol) for symbol in exports if symbol.name not in omitted]
    views = (
        ImportTable(
            dll,
            view["machine"],
            [Offer(**offer) for offer in view["offers"]],
            linked_in=tuple(view["linked_in"]),
            constants=tuple(view["constants"]),
        )
        for view in library.get("views", ())
    )
    table = ImportTable(
        dll,
        library["machine"],
        offers + [Offer(**offer) for offer in library["adds"]],
        linked_in=tuple(library.get("linked_in", ())),
        constants=tuple(library.get("constants", ())),
        views=tuple(views),
    )
    return Library(library["path"], table)


def _plain_offer(symbol: Symbol) -> Offer:
    """Return what an ordinary import library offers for this export."""
    return Offer(symbol.label, symbol.name, None, "data" if symbol.kind == "data" else "code")
