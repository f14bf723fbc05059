"""The keys of a manifest."""

from datetime import date, datetime, time
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from dllaudit.model.build import Flavour
from dllaudit.model.needs import Severity

SCHEMA = 1

Text = Annotated[str, Meta(min_length=1)]
Symbols = Annotated[list[Text], Meta(min_length=1)]
WaivedStatus = Literal["changed", "moved", "unlinkable", "missing", "unchecked", "removed", "ok"]
# A machine that dllaudit has no name for goes by its number.
AnyMachine = Annotated[
    str,
    Meta(
        pattern=r"^(x86|x64|arm64(ec|x)?|0x[0-9a-f]{4})\Z",
        description="must be 'x86', 'x64', 'arm64', 'arm64ec' or 'arm64x'",
    ),
]


class Table(Struct, forbid_unknown_fields=True):
    """A table of a manifest, in which an unknown key is an error."""


class Forbid(Table):
    symbols: Symbols
    dll: Text | None = None
    reason: str | None = None
    severity: Severity = "error"
    exact: bool = False

    @property
    def is_verbatim(self) -> bool:
        """Whether a leading `__imp_` of an exact entry is part of the name."""
        return False


class Require(Forbid):
    machine: Literal["x86", "x64", "arm64"] | None = None
    at_load: bool = False
    private: bool = False
    linux: bool = False
    libraries: list[Text] = []

    @property
    def is_verbatim(self) -> bool:
        return self.at_load


class Budget(Table):
    dll: Text
    max_exports: Annotated[int, Meta(ge=0)]
    reason: str | None = None
    severity: Severity = "error"


class Waive(Table, kw_only=True):
    symbols: Symbols = []
    rule: Text | None = None
    dll: Text | None = None
    key: Text | None = None
    keys: Symbols = []
    reason: Text
    until: date | None = None
    exact: bool = False
    machine: AnyMachine | None = None
    flavour: Flavour | None = None
    importers: Symbols = []
    status: WaivedStatus | None = None
    severity: Severity | None = None
    old: int | str | None = None
    new: int | str | None = None

    @property
    def is_verbatim(self) -> bool:
        return bool(self.key or self.keys)


class Public(Table):
    dlls: Symbols = []
    include: Symbols = []
    exclude: list[Text] = []


class Macro(Table):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")]
    header: Annotated[str, Meta(pattern=r'^[^<>"\r\n]+\Z')] | None = None


class Manifest(Table):
    """The whole document. Each of the classes above is the table of its name."""

    version: Literal[1] = field(default=1, name="schema")
    consumer: Text | None = None
    machine: Literal["x86", "x64", "arm64"] | None = None
    assume: list[Text] = []
    public: Public | None = None
    types: dict[str, Text] = {}
    macros: dict[str, Macro] = {}
    require: list[Require] = []
    forbid: list[Forbid] = []
    budget: list[Budget] = []
    waive: list[Waive] | None = None


def convert(document: dict[str, Any]) -> Manifest:
    """Check a TOML document against these tables. Raises msgspec's `ValidationError`."""
    # TOML has these types of its own, so a string in quotes is none of them.
    return msgspec.convert(document, Manifest, builtin_types=(date, datetime, time))
