"""`matrix`: which consumer works with which build, and with which range of releases?"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.checks.files import index_notes, unfetched_problem
from dllaudit.audit.commands.check import gather
from dllaudit.audit.commands.matrix_ranges import Range, TriedRelease, file_names, range_of
from dllaudit.audit.evidence.build import of_policy
from dllaudit.audit.evidence.consumer import TAKEN_AS_FOREIGN, ConsumerCheck, explained
from dllaudit.audit.judge import Terms, findings_of, judge
from dllaudit.audit.problem import Problem, Result
from dllaudit.audit.results import Evidence, Verdict, combined, together
from dllaudit.audit.rules import BROKEN, Status
from dllaudit.errors import InputError
from dllaudit.model.build import Build, Column, Flavour, PackageRelease
from dllaudit.model.policy import Party, Requirements
from dllaudit.settings import Settings
from dllaudit.windows.flavours import variant_of

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet

# A machine and flavour, or None for any.
_Variant = tuple[str, Flavour] | None


class MatrixCell(NamedTuple):
    """The verdict on one consumer against one build."""

    consumer: str
    # The build's path.
    build: str
    verdict: Verdict


@dataclass(frozen=True, kw_only=True)
class Matrix(Verdict):
    """The outcome of `matrix`. As a verdict it is that of all its cells together."""

    builds: list[str]
    # A row for each consumer, with a cell for each build.
    rows: list[list[MatrixCell]]
    # Findings that belong to no cell.
    remarks: list[Problem]
    # For each consumer, and each package whose releases are among the builds.
    ranges: list[Range] = field(default_factory=list)
    # Why, by the build's path.
    unfetched: dict[str, str] = field(default_factory=dict)


def matrix(
    columns: Iterable[Column],
    requirements: Requirements,
    settings: Settings,
    headers: "HeaderSet | None" = None,
) -> Matrix:
    """Run `check` for each build and party.

    The builds are taken one at a time and few are kept, so a long history fits in memory.
    """
    parties = requirements.parties
    if not parties:
        raise InputError("a matrix needs a consumer: give a manifest with -m, or a binary with -c")
    grid = _Grid(requirements, settings, headers)
    paths, notes = [], Evidence()
    # Of the builds that could not be fetched: the verdict by position, and why by path.
    unfetched, reasons = {}, {}
    # Each package's releases with their positions, and the names of their files.
    releases: dict[str, list[tuple[PackageRelease, int]]] = defaultdict(list)
    shipped: dict[str, set[str]] = defaultdict(set)
    for position, column in enumerate(columns):
        path, build, release, problem = column
        paths.append(path)
        notes.note(index_notes(column), needs_input=True)
        if release:
            releases[release.package].append((release, position))
        if build is None:
            # No waiver applies: it could only turn what is unknown into a pass.
            unfetched[position] = Verdict(findings=findings_of([unfetched_problem(column)]))
            reasons[path] = problem
            continue
        if release:
            names = [module.name for module in build.modules]
            shipped[release.package] |= file_names(names + [f.path for f in build.unreadable])
        grid.add(build, position)
    grid.compare_misfits()
    grid.share_names()

    parts = [together(cell, grid.of_builds[at]) for (_, at), cell in grid.cells.items()]
    judged = judge([*parts, notes], Terms(requirements.policies, settings.today))
    verdicts = {
        (row, at): unknown for row in range(len(parties)) for at, unknown in unfetched.items()
    }
    remarks: list[Problem] = []
    for (place, cell), verdict in zip(grid.cells.items(), judged.parts, strict=False):
        # What fails a build by itself fails each of its cells. The rest of it is said once.
        aside = {p.occurrence for p in grid.of_builds[place[1]].problems}
        aside -= {p.occurrence for p in cell.problems}
        aside -= {f.occurrence for f in verdict.findings if f.severity == "error"}
        remarks += (f for f in verdict.findings if f.occurrence in aside)
        findings = [f for f in verdict.findings if f.occurrence not in aside]
        verdicts[place] = replace(verdict, findings=findings)
    rows = [
        [MatrixCell(party.name, path, verdicts[row, at]) for at, path in enumerate(paths)]
        for row, party in enumerate(parties)
    ]
    ranges = [
        range_of(
            row[0].consumer,
            [TriedRelease(r, None if at in unfetched else row[at].verdict) for r, at in placed],
            shipped[package],
        )
        for row in rows
        for package, placed in releases.items()
    ]
    return Matrix.of(
        combined([judged.verdict, *unfetched.values()]),
        builds=paths,
        rows=rows,
        remarks=list({f.identity: f for f in remarks}.values()) + judged.waiver_findings,
        ranges=ranges,
        unfetched=reasons,
    )


class _Grid:
    """The evidence of each cell, with what the other builds show."""

    def __init__(
        self, requirements: Requirements, settings: Settings, headers: "HeaderSet | None"
    ) -> None:
        self.requirements, self.settings, self.headers = requirements, settings, headers
        # By row and column.
        self.cells: dict[tuple[int, int], Evidence] = {}
        self.of_builds: dict[int, Evidence] = {}
        # For a row and a variant, the first build that the consumer fits, as if made for it.
        self.references: dict[tuple[int, _Variant], Build] = {}
        # The cells that a waiver may let pass although their consumer does not fit.
        self.misfits: list[tuple[int, int, Build]] = []

    def add(self, build: Build, column: int) -> None:
        @cache
        def checker(previous: Build | None) -> ConsumerCheck:
            return ConsumerCheck(build, self.settings, previous, self.headers)

        found, self.of_builds[column] = gather(checker(None), self.requirements)
        has_waivers = any(policy.waivers for policy in self.requirements.policies)
        for row, evidence in enumerate(found):
            self.cells[row, column] = explained(evidence, build, self.headers, self.requirements)
            if _fits(evidence):
                self._compare(row, column, build, checker)
            elif has_waivers and any(r.status is Status.OK for r in evidence.results):
                self.misfits.append((row, column, build))

    def compare_misfits(self) -> None:
        """Compare the waiting cells. If no build fits, that which lacks least is the reference."""
        for row, column, build in sorted(self.misfits, key=lambda m: _lacks(self.cells[m[:2]])):
            checker = partial(ConsumerCheck, build, self.settings, headers=self.headers)
            self._compare(row, column, build, checker)

    def _compare(
        self, row: int, column: int, build: Build, checker: Callable[[Build], ConsumerCheck]
    ) -> None:
        """Add what only another build shows: what an ordinal stood for, and changed layouts."""
        party = self.requirements.parties[row]
        variants = _variants(party, build, self.cells[row, column])
        references = [self.references.setdefault((row, each), build) for each in variants]
        if others := [other for other in dict.fromkeys(references) if other is not build]:
            evidence = checker(others[0]).of_consumer(party).evidence
            if party.policy:
                evidence.add(of_policy(build, party.policy, self.requirements, self.settings))
            self.cells[row, column] = explained(evidence, build, self.headers, self.requirements)

    def share_names(self) -> None:
        """Fail a cell for a name that it took for Windows', if another build exports that name."""
        exported = {
            (row, result.symbol): result
            for (row, _), cell in self.cells.items()
            for result in cell.results
            if result.status is Status.OK and not result.need.dll
        }
        for (row, _), cell in self.cells.items():
            for note in [note for note in cell.not_checked if note.what == TAKEN_AS_FOREIGN]:
                lost = {name: exported[row, name] for name in note.names if (row, name) in exported}
                summary = "not exported, although another of the builds exports it"
                cell.results += (
                    Result(found.need, Status.MISSING, dll=found.dll, summary=summary)
                    for found in lost.values()
                )
                cell.not_checked.remove(note)
                if rest := tuple(name for name in note.names if name not in lost):
                    cell.not_checked.append(note._replace(names=rest))


def _variants(party: Party, build: Build, evidence: Evidence) -> Sequence[_Variant]:
    """List the variants for which a consumer is built anew: a manifest stands for one of each."""
    if not (party.consumer and party.consumer.is_manifest):
        return [None]
    dlls = {result.dll for result in evidence.results if result.dll}
    return sorted({variant_of(module) for dll in dlls for module in build.named(dll)})


def _lacks(evidence: Evidence) -> int:
    """Count the names and tables by which a consumer was not built for this build."""
    needs = (result for result in evidence.results if result.need.severity == "error")
    tables = (each for each in evidence.problems if each.is_of_layout and not each.circumstance)
    return sum(result.status in BROKEN for result in needs) + len(list(tables))


def _fits(evidence: Evidence) -> bool:
    """Whether the consumer may have been built for this build."""
    return any(result.status is Status.OK for result in evidence.results) and not _lacks(evidence)
