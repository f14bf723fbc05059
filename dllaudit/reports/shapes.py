"""The JSON documents. `schema.json` is generated from these types."""

from typing import Literal

from typing_extensions import TypedDict

from dllaudit.audit.results import Status
from dllaudit.inputs.needs import Severity
from dllaudit.inputs.snapshot import BinaryJson, SymbolJson


class PlaceJson(TypedDict):
    file: str
    line: int | None


class ResultJson(TypedDict):
    consumer: str
    symbol: str
    dll: str | None
    status: Status
    cause: str | None
    message: str
    severity: Severity | None
    waived: bool
    assumed: bool
    reason: str | None
    matches: list[SymbolJson]
    candidates: list[SymbolJson]
    declaration: PlaceJson | None
    location: PlaceJson | None


class FindingJson(TypedDict):
    rule: str
    severity: Severity
    dll: str | None
    message: str
    symbols: list[str]
    location: PlaceJson | None


class DocumentJson(TypedDict):
    schema: Literal[1]


class AuditJson(DocumentJson):
    passed: bool
    binaries: list[BinaryJson]
    results: list[ResultJson]
    findings: list[FindingJson]
    assumed: list[str]
    not_checked: list[str]


class MatchJson(SymbolJson):
    path: str
    import_library: str | None


class FindJson(DocumentJson):
    matches: list[MatchJson]
    partial: bool
    cause: str | None
    candidates: list[SymbolJson]
    findings: list[FindingJson]


class RuleJson(TypedDict):
    id: str
    kind: str
    meaning: str
    advice: str


class RulesJson(DocumentJson):
    rules: list[RuleJson]
