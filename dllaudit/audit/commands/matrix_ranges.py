"""The range of a package's releases that a consumer works with, and the requirement for it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.problem import Problem, Result
from dllaudit.audit.results import Verdict
from dllaudit.audit.rules import Cause, Rule, Status
from dllaudit.model.build import PackageRelease, dll_matches, stable_dll_name
from dllaudit.model.paths import base_name

if TYPE_CHECKING:
    from packaging.version import Version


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
class TriedRelease:
    """The verdict on one consumer against one release."""

    release: PackageRelease
    # None where it could not be fetched.
    verdict: Verdict | None


def range_of(consumer: str, tried: list[TriedRelease], shipped: set[str]) -> Range:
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
    """Write version specifiers that admit those that work, and no other known version."""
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
