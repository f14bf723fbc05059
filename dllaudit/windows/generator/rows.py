"""The rows of the tables: the names of Windows, of MSVC's runtime, of MinGW's and of Python."""

from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

from dllaudit.names.demangle import is_gnu
from dllaudit.windows.dlls import is_api_set
from dllaudit.windows.generator import sources
from dllaudit.windows.generator.sources import FACTS, Metadata, Row
from dllaudit.windows.table import c_key, cxx_key

_FACTS = FACTS["windows"]

# For each function, the DLL and library of every import library that has it.
Offers = dict[str, list[Row]]


def listed_dlls(kind: str) -> set[str]:
    return set(map(sources.file_name, FACTS["dlls"][kind].split()))


_KNOWN_DLLS = listed_dlls("known")


def read_offers(mingw: Path) -> Offers:
    offers: Offers = defaultdict(list)
    for path in sources.files(mingw, "lib/lib*.a"):
        library = f"{path.stem.removeprefix('lib').lower()}.lib"
        if not library.startswith(tuple(_FACTS["c_libraries"].split())):
            for dll, name in sources.imports_offered(path):
                offers[name].append(Row(dll, library))
    return offers


def windows_dlls(metadata: Metadata, offers: Offers, wine: Path) -> set[str]:
    """Windows' own DLLs. An undocumented one counts only if both MinGW and Wine have it."""
    in_mingw = {row.dll for rows in offers.values() for row in rows if row.dll}
    in_wine = {path.name for path in sources.files(wine, "*")}
    documented = {row.dll for row in metadata.functions.values() if row.dll}
    others = listed_dlls("not_windows")
    return listed_dlls("windows") | {
        dll
        for dll in documented | (in_mingw & in_wine)
        if not is_api_set(dll) and not any(fnmatchcase(dll, other) for other in others)
    }


def windows_names(
    metadata: Metadata, offers: Offers, dlls: set[str], mingw: Path
) -> dict[str, Row]:
    def is_own(row: Row) -> bool:
        if row.dll in _FACTS["left_out_dlls"].split():
            return False
        return row.dll in dlls or is_api_set(row.dll or "")

    rows = dict.fromkeys(metadata.guids, Row())
    for stem in reversed(_FACTS["static"].split()):
        defined = sources.symbols_defined(mingw / "lib" / f"lib{stem}.a")
        rows.update(dict.fromkeys(defined - set(offers), Row(library=f"{stem}.lib")))
    # Windows' DLLs also export private names, such as `Initialize`, which a library may well use.
    declared = sources.words_in_headers(mingw / "include")
    for name in {*metadata.functions, *offers}:
        documented = metadata.functions.get(name)
        offered = sorted(filter(is_own, offers.get(name, [])), key=_preference)
        if documented and (offered or is_own(documented)):
            rows[name] = _agreed(documented, offered)
        elif offered and (name in declared or offered[0].dll in _FACTS["undocumented"].split()):
            rows[name] = offered[0]
    _correct(rows)
    for name in _FACTS["left_out"].split():
        rows.pop(name, None)
    return rows


def _preference(row: Row) -> tuple[bool, bool, bool, Row]:
    stem = (row.library or "").removesuffix(".lib")
    is_umbrella = stem in _FACTS["umbrellas"].split()
    return stem.startswith("api-ms-"), is_umbrella, row.dll not in _KNOWN_DLLS, row


def _agreed(documented: Row, offered: list[Row]) -> Row:
    for row in offered:
        if row.dll == documented.dll and not (row.library or "").startswith("api-ms-"):
            return row._replace(version=documented.version)
    if not offered:
        return documented
    # An API set is another name for some DLL, so there the sources do not disagree.
    agrees = is_api_set(documented.dll or "") or is_api_set(offered[0].dll or "")
    return offered[0]._replace(version=documented.version if agrees else None)


def _correct(rows: dict[str, Row]) -> None:
    for correction in _FACTS["correction"]:
        facts = {field: correction[field] or None for field in Row._fields if field in correction}
        if where := correction.get("where"):
            names = [name for name, row in rows.items() if where.items() <= row._asdict().items()]
        else:
            names = correction["names"].split()
        for name in names:
            rows[name] = rows.get(name, Row())._replace(**facts)


def redistributable_dlls(runtime: Path) -> set[str]:
    return {path.name.lower() for path in sources.files(runtime, "*140*.dll")}


def runtime_names(runtime: Path, mingw_x86: Path) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for start, library in FACTS["runtime"]["libraries"]:
        for path in sources.files(runtime, f"{start}*.dll"):
            for name in sources.exports(path):
                key = cxx_key(name) if name.startswith("?") else name
                rows.setdefault(key, Row(path.name.lower(), library))
    # The x86 UCRT has helpers of its own, such as `_CIsin`. MinGW adds POSIX names to its library.
    for dll, name in sources.imports_offered(mingw_x86 / "lib" / "libucrt.a"):
        if name.startswith(("_CI", "_libm_", "__libm_", "_ftol", "__control87", "_statusfp")):
            rows.setdefault(name, Row(dll, "ucrt.lib"))
    return rows


def mingw_names(mingw: Path, mingw_x86: Path, gcc: Path) -> dict[str, Row]:
    rows = dict.fromkeys(FACTS["mingw"]["names"].split(), Row())
    for machine, folder in (("x64", mingw / "lib"), ("x64", gcc), ("x86", mingw_x86 / "lib")):
        for library in FACTS["mingw"]["libraries"].split():
            if (folder / library).exists():
                for name in sorted(sources.symbols_defined(folder / library)):
                    key = cxx_key(name) if is_gnu(name) else c_key(name, machine)
                    rows.setdefault(key, Row(library=library))
    return {key: row for key, row in rows.items() if not key.startswith("?")}


def python_names(dlls: list[Path]) -> dict[str, Row]:
    exported = {name for path in dlls for name in sources.exports(path)}
    return dict.fromkeys([*exported, *FACTS["python"]["names"].split()], Row())
