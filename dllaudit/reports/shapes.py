"""The JSON documents.

python -m dllaudit.reports.shapes > dllaudit/schema.json
"""

import json
from typing import Literal, NotRequired

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from dllaudit.model.build import Flavour
from dllaudit.model.needs import Severity
from dllaudit.model.policy import Bump
from dllaudit.snapshot.binaries import BinaryJson, SnapshotJson, SymbolJson
from dllaudit.snapshot.header_facts import headers_schema


class PlaceJson(TypedDict):
    file: str
    line: int | None


class CopyJson(TypedDict):
    """Which copy of a DLL is meant. Null where no copy is."""

    machine: str | None
    flavour: Flavour | None
    path: str | None


class CopiesJson(CopyJson):
    # Only where several copies have the problem. The fields above are those of the first.
    copies: NotRequired[list[CopyJson]]


class ResultJson(CopiesJson):
    key: str
    consumer: str
    symbol: str
    dll: str | None
    status: str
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


class FindingJson(CopiesJson):
    rule: str
    # Null where it is waived.
    severity: Severity | None
    dll: str | None
    message: str
    symbols: list[str]
    location: PlaceJson | None
    key: str
    importer: str | None
    subject: str | None
    member: str | None
    old: int | str | None
    new: int | str | None
    waived: bool
    advice: str
    # The key of the changed layout that this one follows from.
    root: str | None
    # From an export to the type that changed, a step each.
    way: list[str]


class DepthJson(TypedDict):
    # How many DLLs were compared at least so deep.
    names: int
    virtual_tables: int
    types: int
    # How many had their types compared by headers, with no PDBs.
    headers: int
    # For each: "names", "virtual-tables", "headers" or "types".
    dlls: dict[str, str]


class DocumentJson(TypedDict):
    schema: Literal[1]


class VerdictJson(DocumentJson):
    passed: bool
    findings: list[FindingJson]
    assumed: list[str]
    not_checked: list[str]
    depth: DepthJson


class AuditJson(VerdictJson):
    binaries: list[BinaryJson]
    results: list[ResultJson]


class LoadedJson(TypedDict):
    name: str
    path: str
    package: str | None
    package_version: str | None
    # The file's own.
    version: str | None


class EdgeJson(TypedDict):
    # `importer`, `path` and `forwards_to` are paths of nodes.
    importer: str
    dll: str
    path: str | None
    outcome: str
    source: str | None
    delayed: bool
    lacking: list[str]
    forwards_to: list[str]


class RedistributableJson(TypedDict):
    machine: str
    version: str | None
    dlls: list[str]


class DepsJson(AuditJson):
    oldest_windows: str | None
    redistributable: list[RedistributableJson]
    nodes: list[LoadedJson]
    edges: list[EdgeJson]


class MatchJson(SymbolJson):
    machine: str
    flavour: Flavour
    path: str
    import_library: str | None
    # Null where no consumer was given.
    used_by: list[str] | None


class ChangedMatchJson(TypedDict):
    old: SymbolJson
    new: SymbolJson
    # Null for a move to another DLL.
    cause: str | None


class SearchedJson(TypedDict):
    build: str
    package: str | None
    version: str | None
    # Why it could not be fetched.
    problem: str | None
    matches: list[MatchJson]
    # Since the last release that was searched.
    changed: list[ChangedMatchJson]


class FindJson(DocumentJson):
    matches: list[MatchJson]
    partial: bool
    cause: str | None
    candidates: list[SymbolJson]
    # Where the headers declare a name that is not exported.
    declaration: PlaceJson | None
    # Exported or declared names that differ in letter case or by a scope.
    suggestions: list[str]
    findings: list[FindingJson]
    # Only across releases.
    releases: NotRequired[list[SearchedJson]]


class RuleJson(TypedDict):
    id: str
    kind: str
    meaning: str
    advice: str


class RulesJson(DocumentJson):
    rules: list[RuleJson]


class ChangeJson(TypedDict):
    old: SymbolJson
    new: SymbolJson
    cause: str | None
    summary: str


class DllChangesJson(TypedDict):
    name: str
    # Null for a DLL that only one of the builds has.
    old: BinaryJson | None
    new: BinaryJson | None
    removed: list[SymbolJson]
    added: list[SymbolJson]
    changed: list[ChangeJson]
    moved: list[ChangeJson]


class CauseJson(TypedDict):
    summary: str
    cause: str | None
    count: int


class LossJson(CopiesJson):
    key: str
    dll: str
    symbol: str
    # "removed", "changed" or "moved".
    status: str
    cause: str | None
    # Null where it is waived or allowed, or where consumers decide what fails.
    severity: Severity | None
    waived: bool
    # Where the new build's headers declare it, or its successor.
    declaration: PlaceJson | None


class LeftOutJson(TypedDict):
    """The changes that are not public."""

    count: int
    dlls: list[DllChangesJson]
    # The keys of the findings that they would be.
    findings: list[str]


class DiffJson(VerdictJson):
    bump: Bump
    losses: list[LossJson]
    left_out: LeftOutJson
    causes: list[CauseJson]
    results: list[ResultJson]
    dlls: list[DllChangesJson]


class CellJson(TypedDict):
    consumer: str
    build: str
    passed: bool
    broken: int
    # Only those that are not ok.
    results: list[ResultJson]
    findings: list[FindingJson]


class RangeJson(TypedDict):
    consumer: str
    package: str
    # Versions are ascending.
    works: list[str]
    first_broken: str | None
    requirement: str | None
    # The symbols, and the keys of the findings, that fail in `first_broken`.
    broken_by: list[str]
    broken: list[str]
    # Those that could not be fetched.
    unchecked: list[str]
    # Needed DLLs that none of the releases has, and that are not judged here.
    elsewhere: list[str]


class MatrixJson(VerdictJson):
    cells: list[CellJson]
    ranges: list[RangeJson]


class CountJson(TypedDict):
    name: str
    count: int


class UnusedJson(CountJson):
    symbols: list[str]


class BreakJson(TypedDict):
    # A consumer, or a binary of the build.
    consumer: str
    symbols: list[str]


class SavingJson(TypedDict):
    saves: int
    breaks: list[BreakJson]


class DropJson(SavingJson):
    selectors: list[str]


class PlanStepJson(SavingJson):
    selector: str
    kind: str
    # With headers: the first of the declarations, their number and their usual export macro.
    declaration: PlaceJson | None
    declarations: int | None
    macro: str | None


class PlanJson(TypedDict):
    # Of all steps together, which may overlap.
    saves: int
    steps: list[PlanStepJson]


class GrownJson(CountJson):
    """A namespace. Its count is what was added less what was removed."""

    added: int
    removed: int


class GrowthJson(TypedDict):
    previous_count: int
    groups: list[GrownJson]


class UsageJson(BinaryJson):
    limit: int
    headroom: int
    groups: list[CountJson]
    classes: list[CountJson]
    templates: list[CountJson]
    special_members: list[CountJson]
    third_party: list[CountJson]
    plan: PlanJson
    # Null without consumers, `--drop` and `--previous`.
    unused: list[UnusedJson] | None
    drop: DropJson | None
    growth: GrowthJson | None


class BudgetJson(VerdictJson):
    dlls: list[UsageJson]


class StepJson(TypedDict):
    id: str
    title: str
    state: Literal["passed", "failed", "not-checked"]
    detail: str
    # Only those that are not ok.
    results: list[ResultJson]
    findings: list[FindingJson]


class DigestJson(TypedDict):
    role: str
    path: str
    sha256: str


class ReleaseJson(VerdictJson):
    # Null without a previous release.
    bump: Bump | None
    losses: list[LossJson]
    left_out: LeftOutJson | None
    checklist: list[StepJson]
    cells: list[CellJson]
    inputs: list[DigestJson]


class DeclarationJson(TypedDict):
    file: str
    line: int
    name: str
    signature: str
    kind: Literal["code", "data"]
    annotated: bool
    macro: str | None
    exported: bool
    # "not-exported", "exported", "inline", "no-need" or "not-checked".
    state: str
    # Why it is not checked.
    reason: str | None
    uncertain: bool
    inline: bool
    pure: bool
    needed_by: list[str]
    exports: list[SymbolJson]


class HeadersJson(DocumentJson):
    declarations: list[DeclarationJson]
    findings: list[FindingJson]


def json_schema() -> str:
    documents = (
        AuditJson
        | DepsJson
        | FindJson
        | SnapshotJson
        | DiffJson
        | MatrixJson
        | BudgetJson
        | ReleaseJson
        | HeadersJson
        | RulesJson
    )
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "dllaudit"}
    schema = TypeAdapter(documents).json_schema()
    header, definitions = headers_schema()
    schema["$defs"]["SnapshotJson"]["properties"]["headers"]["items"] = header
    schema["$defs"] |= definitions
    return json.dumps(head | schema, indent=1) + "\n"


if __name__ == "__main__":
    print(json_schema(), end="")
