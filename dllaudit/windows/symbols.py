"""Which symbols Windows, the C and C++ runtime and Python supply, and from where.

Each function takes a linker name without `__imp_`. `machine` is that of the object that refers to
it, so that x86's decoration can be taken off. A name from an import table needs none.
"""

from functools import cache
from typing import NamedTuple

from dllaudit.model.surroundings import WindowsVersion
from dllaudit.names.demangle import is_gnu
from dllaudit.windows.table import c_key, cxx_key, read_groups, read_toml

# They have names of older Microsoft runtimes, such as `__iob_func`, which MSVC no longer links.
MINGW_C_LIBRARIES = ("libmsvcrt.a", "libucrt.a")


class Supplier(NamedTuple):
    """Where a name of Windows or of a runtime comes from."""

    # In lower case. None for a name that is linked statically.
    dll: str | None
    # What to give the linker, where a source says.
    library: str | None
    # None if unknown. Up to Windows 7 it is the oldest that Microsoft documents, not the first.
    first_windows: WindowsVersion | None = None


def windows_symbol(name: str, machine: str | None = None) -> Supplier | None:
    """What supplies this function or GUID of the Windows SDK."""
    if name.startswith("?") or is_gnu(name):
        return None
    return _table("windows").get(c_key(name, machine))


def runtime_symbol(name: str, machine: str | None = None) -> Supplier | None:
    """What supplies this name: the UCRT, the VC runtime or a static library of the toolset."""
    if is_gnu(name):
        return None
    key = cxx_key(name) if name.startswith("?") else c_key(name, machine)
    return _table("runtime").get(key) or _table("stl").get(key) or _toolset_symbol(key)


def mingw_symbol(name: str, machine: str | None = None) -> Supplier | None:
    """What supplies this name in MinGW's runtime. MSVC lacks many, such as `strcasecmp`."""
    if name.startswith("?"):
        return None
    return _table("mingw").get(cxx_key(name) if is_gnu(name) else c_key(name, machine))


def is_mingw_internal(name: str, machine: str | None = None) -> bool:
    """Whether it is a reserved name that only an object made for MinGW refers to."""
    supplier = mingw_symbol(name, machine) if c_key(name, machine).startswith("_") else None
    return supplier is not None and supplier.library not in MINGW_C_LIBRARIES


def python_symbol(name: str, machine: str | None = None) -> bool:
    """Whether some version of CPython exports it."""
    return c_key(name, machine) in _table("python")


@cache
def _table(table: str) -> dict[str, Supplier]:
    rows: dict[str, Supplier] = {}
    for (dll, library, version), names in read_groups(table):
        rows.update(dict.fromkeys(names, Supplier(dll, library, _version(version))))
    return rows


def _version(text: str | None) -> WindowsVersion | None:
    if text is None:
        return None
    major, minor, build = map(int, text.split("."))
    return major, minor, build


def _toolset_symbol(key: str) -> Supplier | None:
    for supplier, names, prefixes in _toolset():
        # The runtime's static parts hold no template that is made for a library's types.
        if key in names or (key.startswith(prefixes) and "<" not in key):
            return supplier
    return None


@cache
def _toolset() -> list[tuple[Supplier, frozenset[str], tuple[str, ...]]]:
    return [
        (
            Supplier(part.get("dll"), part.get("library")),
            frozenset([*part.get("c", "").split(), *part.get("cxx", [])]),
            tuple(part.get("prefixes", [])),
        )
        for part in read_toml("toolset")["part"]
    ]
