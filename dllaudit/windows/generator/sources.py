"""Reads what the tables are made from."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dllaudit.formats import ar
from dllaudit.formats.import_library import read_import_tables
from dllaudit.formats.pe import read_image
from dllaudit.names.demangle import IMPORT_PREFIX

FACTS = tomllib.loads(Path(__file__).with_name("facts.toml").read_text("utf-8"))
_NT_VERSIONS = {"8.0": "6.2", "8.1": "6.3"}


class Row(NamedTuple):
    dll: str | None = None
    library: str | None = None
    version: str | None = None


class Metadata(NamedTuple):
    functions: dict[str, Row]
    guids: set[str]


def file_name(dll: str) -> str:
    name = dll.lower()
    return (
        name if name.endswith((".dll", ".drv", ".cpl", ".ocx", ".exe", ".sys")) else f"{name}.dll"
    )


def files(folder: Path, pattern: str) -> list[Path]:
    found = sorted(folder.glob(pattern))
    if not found:
        raise SystemExit(f"{folder} has no {pattern}")
    return found


def read_metadata(folder: Path) -> Metadata:
    found = Metadata({}, set())
    for path in files(folder, "api/*.json"):
        api = json.loads(path.read_bytes())
        for function in api["Functions"]:
            row = Row(file_name(function["DllImport"]), None, _nt_version(function["Platform"]))
            found.functions.setdefault(function["Name"], row)
        found.guids.update(_guids(api))
    return found


def _guids(api: dict[str, Any]) -> Iterator[str]:
    for constant in api["Constants"]:
        if constant["Type"].get("Name") in ("Guid", "PROPERTYKEY", "DEVPROPKEY"):
            yield constant["Name"]
    for declared in api["Types"]:
        if declared["Kind"] == "ComClassID":
            yield f"CLSID_{declared['Name']}"
        elif declared["Kind"] == "Com" and declared["Guid"]:
            yield f"IID_{declared['Name']}"


def _nt_version(platform: str | None) -> str | None:
    """The NT version of a platform. None for a server's, which says nothing of the clients."""
    if platform is None or "Server" in platform:
        return None
    version = platform.removeprefix("windows")
    return ".".join([*_NT_VERSIONS.get(version, version).split("."), "0"][:3])


def exports(path: Path) -> list[str]:
    return [
        symbol.name for symbol in read_image(path.read_bytes(), path.name).exports if symbol.name
    ]


def imports_offered(library: Path) -> Iterator[tuple[str, str]]:
    """Each DLL and name that it imports."""
    for table in read_import_tables(library.read_bytes()):
        for offer in table.offers:
            yield file_name(table.dll), offer.name or offer.link_name


def symbols_defined(library: Path) -> set[str]:
    """The symbols that a library defines, without those that only link its members together."""
    with library.open("rb") as stream:
        index = ar.read_index(stream, library.stat().st_size) or b""
    return {
        name.removeprefix(IMPORT_PREFIX)
        for name in ar.index_names(index)
        if not name.startswith((".", "_head_", "__head_", "__nm_")) and not name.endswith("_iname")
    }


def words_in_headers(folder: Path) -> set[str]:
    words: set[str] = set()
    for path in files(folder, "**/*.h"):
        words.update(re.findall(r"(\w+)\)?\s*\(", path.read_text("latin-1")))
    return words
