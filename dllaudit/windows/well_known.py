"""The table of well-known symbols whose name alone shows why a link failed."""

import re
from fnmatch import translate
from functools import cache, cached_property
from typing import Any, NamedTuple

from dllaudit.windows.table import read_toml


class KnownSymbol(NamedTuple):
    """Names that show one cause, with the words for it."""

    names: re.Pattern[str]
    cause: str
    summary: str
    # Empty where the cause's own advice says it all.
    remedy: str = ""
    # Empty for any linker.
    linkers: tuple[str, ...] = ()
    # Whether the reference is with `dllimport`, where that matters.
    is_imported: bool | None = None


class KnownLibrary(NamedTuple):
    """A library that can be told by its names."""

    names: re.Pattern[str]
    title: str
    # What a consumer has to define for the static library, and for the DLL.
    static: str = ""
    shared: str = ""


class Mismatch(NamedTuple):
    """Words in a signature that show a setting in which the two sides differ."""

    words: str
    cause: str = ""
    remedy: str = ""
    # One side has the word in `std`, and the other in a namespace of its own.
    replaces_std: bool = False


class WellKnown:
    """The table's rows. Each part is compiled on first use, as most runs need only the signs."""

    def __init__(self) -> None:
        self._rows = read_toml("well_known")
        self.mismatches = [Mismatch(**row) for row in self._rows["mismatch"]]

    @cached_property
    def signs(self) -> list[KnownSymbol]:
        return [KnownSymbol(**_compiled(row)) for row in self._rows["sign"]]

    @cached_property
    def hints(self) -> list[KnownSymbol]:
        return [KnownSymbol(**_compiled(row)) for row in self._rows["hint"]]

    @cached_property
    def libraries(self) -> list[KnownLibrary]:
        return [KnownLibrary(**_compiled(row)) for row in self._rows["library"]]


@cache
def well_known() -> WellKnown:
    return WellKnown()


def _compiled(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"names": re.compile("|".join(map(translate, row["names"].split())))}
