"""Writes the tables from their sources. The same sources give the same bytes."""

from argparse import ArgumentParser
from collections.abc import Mapping
from pathlib import Path

from dllaudit.windows.generator import rows, sources, stl
from dllaudit.windows.table import FOLDER, Facts, table_text

_SOURCES = {
    "--win32json": "a checkout of marlersoft/win32json",
    "--mingw": "MinGW-w64 for x64: the folder with include and lib",
    "--mingw-x86": "the same for x86",
    "--gcc": "the folder with MinGW's libgcc.a and libstdc++.dll.a",
    "--wine": "the folder with Wine's x64 DLLs",
    "--runtime": "a folder with the x64 DLLs of the UCRT and the VC runtime",
    "--stl": "a checkout of microsoft/STL",
}


def main() -> None:
    parser = ArgumentParser("python -m dllaudit.windows.generator", description=__doc__)
    for option, meaning in _SOURCES.items():
        parser.add_argument(option, type=Path, required=True, metavar="DIR", help=meaning)
    parser.add_argument("--python", type=Path, nargs="+", required=True, metavar="DLL")
    parser.add_argument("--output", type=Path, default=FOLDER, metavar="DIR")
    given = parser.parse_args()

    metadata = sources.read_metadata(given.win32json)
    offers = rows.read_offers(given.mingw)
    own = rows.windows_dlls(metadata, offers, given.wine)
    redistributable = rows.redistributable_dlls(given.runtime)
    kinds = {
        "windows": own,
        "known": rows.listed_dlls("known"),
        "redistributable": redistributable | rows.listed_dlls("redistributable"),
        "debug": rows.listed_dlls("debug"),
    }
    runtime = rows.runtime_names(given.runtime, given.mingw_x86)
    sdk = rows.windows_names(metadata, offers, own, given.mingw)
    tables: dict[str, Mapping[str, Facts]] = {
        "dlls": {dll: (kind,) for kind, dlls in kinds.items() for dll in dlls},
        "windows": {name: row for name, row in sdk.items() if name not in runtime},
        "runtime": runtime,
        "stl": stl.static_names(given.stl),
        "mingw": rows.mingw_names(given.mingw, given.mingw_x86, given.gcc),
        "python": rows.python_names(given.python),
    }
    for table, names in tables.items():
        (given.output / f"{table}.txt").write_bytes(table_text(names).encode())
        print(f"{table}: {len(names):,}")


if __name__ == "__main__":
    main()
