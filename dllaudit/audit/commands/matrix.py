"""`matrix`: which consumer works with which build, and with which range of releases?"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.checks.files import index_notes, unfetched_problem
from dllaudit.audit.commands.check import gather
from dllaudit.audit.evidence.build import of_policy
from dllaudit.audit.evidence.consumer import TAKEN_AS_FOREIGN, ConsumerCheck, explained
from dllaudit.audit.judge import Terms, findings_of, judge
from dllaudit.audit.problem import Problem, Result
from dllaudit.audit.results import Evidence, Verdict, combined, together
from dllaudit.audit.rules import BROKEN, Cause, Rule, Status
from dllaudit.errors import InputError
from dllaudit.model.build import (
    Build,
    Column,
    Flavour,
    PackageRelease,
    dll_matches,
    stable_dll_name,
)
from dllaudit.model.paths import base_name
from dllaudit.model.policy import Party, Requirements
from dllaudit.settings import Settings
from dllaudit.windows.flavours import variant_of

if TYPE_CHECKING:
    from packaging.version import Version

    from dllaudit.inputs.headers.header_set import HeaderSet

# A machine and flavour, or None for any.
_Variant = tuple[str, Flavour] | None


class Range(NamedTuple):
    """One consumer and one package. Versions are ascending."""

    consumer: str
    package: str
    tried: list[str]
    works: list[str]
    # The first that is broken after the last that works.
    first_broken: str | None
    # It admits those that work, and no other that is known. None if none works.
    requirement: str | None
    # What fails in each broken release.
    broken: dict[str, list[Problem]]
    # Those that could not be fetched.
    unchecked: list[str]
    # DLLs that the consumer needs and that no release has. They are not judged here.
    elsewhere: list[str]


@dataclass(frozen=True)
class Tried:
    release: PackageRelease
    # None where it could not be fetched.
    verdict: Verdict | None


def file_names(paths: Iterable[str]) -> set[str]:
    return {stable_dll_name(base_name(path)) for path in paths}


def unchecked_by_dll(verdict: Verdict) -> dict[str, list[Result]]:
    """Group the needs that fail because their DLL is not at hand."""
    needed = defaultdict(list)
    for result in verdict.results:
        if result.severity == "error" and result.status is Status.UNCHECKED and result.dll:
            needed[result.dll].append(result)
    return needed


def _from_elsewhere(verdict: Verdict, shipped: set[str]) -> list[str]:
    """List the absent DLLs that no release ships, not even under a new name."""
    return sorted(
        dll
        for dll, results in unchecked_by_dll(verdict).items()
        if not any(dll_matches(stable_dll_name(dll), name) for name in shipped)
        and not all(result.candidates for result in results)
    )


def range_of(consumer: str, tried: list[Tried], shipped: set[str]) -> Range:
    """Sum up the releases, given in version order. `shipped` are the `file_names` of them all."""
    verdicts: dict[Version, list[Verdict | None]] = defaultdict(list)
    for one in tried:
        verdicts[one.release.version].append(one.verdict)
    works, unchecked, broken, elsewhere = [], [], {}, set()
    for version, given in verdicts.items():
        failures: list[Problem] = []
        for verdict in _for_its_machine([verdict for verdict in given if verdict]):
            others = _from_elsewhere(verdict, shipped)
            elsewhere.update(others)
            failures += _failures(verdict, others, shipped)
        if failures:
            broken[version] = failures
        elif None in given:
            unchecked.append(version)
        else:
            works.append(version)
    package = tried[0].release.package
    offered = {v for one in tried if one.release.offered for v in one.release.offered.versions}
    return Range(
        consumer=consumer,
        package=package,
        tried=list(map(str, verdicts)),
        works=list(map(str, works)),
        first_broken=next((str(v) for v in broken if works and v > works[-1]), None),
        requirement=package + _specifiers(works, set(verdicts), offered) if works else None,
        broken={str(version): failures for version, failures in broken.items()},
        unchecked=list(map(str, unchecked)),
        elsewhere=sorted(elsewhere),
    )


def _for_its_machine(verdicts: list[Verdict]) -> list[Verdict]:
    """Leave out a release's wheels for another machine, which pip would not take."""
    fitting = [v for v in verdicts if all(r.cause is not Cause.WRONG_MACHINE for r in v.results)]
    return fitting or verdicts


def _failures(verdict: Verdict, elsewhere: list[str], shipped: set[str]) -> list[Problem]:
    failing = [result for result in verdict.results if result.severity == "error"]
    own = [result for result in failing if result.dll not in elsewhere]
    # Where all that it needs is elsewhere, nothing shows that it works with this package.
    if all(result.assumed or result.dll in elsewhere for result in verdict.results):
        own = failing
    errors = (finding for finding in verdict.findings if finding.severity == "error")
    return [*own, *(finding for finding in errors if not _is_among_others(finding, shipped))]


def _is_among_others(finding: Problem, shipped: set[str]) -> bool:
    """Whether it is a failing import between DLLs that are not the package's."""
    files = file_names([finding.dll or "", *finding.importers])
    return finding.rule is Rule.IMPORT_NOT_FOUND and files.isdisjoint(shipped)


def _specifiers(works: list["Version"], tried: set["Version"], offered: set["Version"]) -> str:
    from packaging.specifiers import SpecifierSet

    first, last = works[0], works[-1]
    # pip passes over pre-releases unless the requirement names one.
    has_prereleases = first.is_prerelease or last.is_prerelease
    known = tried | {v for v in offered if has_prereleases or not v.is_prerelease}
    others = sorted(known.difference(works))
    after = next((version for version in others if version > last), None)
    # Only an index can tell that no release lies between two.
    is_next = after in offered and after and not after.local and not after.is_prerelease
    if len(works) == 1 and not is_next:
        bounds = f"=={last}"
    else:
        bounds = f">={first.public},<{after}" if is_next else f">={first.public},<={last.public}"

    def without_others(specifiers: str) -> str:
        holes = SpecifierSet(specifiers).filter(others, prereleases=True)
        return ",".join([specifiers, *(f"!={version}" for version in holes)])

    written = without_others(bounds)
    # `!=1.0` shuts out `1.0+cpu` as well, and `<2.0` shuts out `2.0rc1`.
    if len(list(SpecifierSet(written).filter(works, prereleases=True))) < len(works):
        return without_others(f"=={last}")
    return written


class Pairing(NamedTuple):
    consumer: str
    # The build's path.
    build: str
    verdict: Verdict


@dataclass(frozen=True, kw_only=True)
class Matrix(Verdict):
    """The outcome of `matrix`. As a verdict it is that of all its cells together."""

    builds: list[str]
    # A row for each consumer, with a cell for each build.
    rows: list[list[Pairing]]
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
        [Pairing(party.name, path, verdicts[row, at]) for at, path in enumerate(paths)]
        for row, party in enumerate(parties)
    ]
    ranges = [
        range_of(
            row[0].consumer,
            [Tried(r, None if at in unfetched else row[at].verdict) for r, at in placed],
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
