"""`release`: may we ship?"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.checks.files import share_of_limit
from dllaudit.audit.commands.diff import Diff
from dllaudit.audit.commands.matrix import MatrixCell
from dllaudit.audit.evidence.build import of_artifacts, of_build, of_policy
from dllaudit.audit.evidence.change import explained_changes, of_change
from dllaudit.audit.evidence.consumer import ConsumerCheck, explained, of_headers
from dllaudit.audit.judge import Judgement, Terms, judge
from dllaudit.audit.layouts import names_of
from dllaudit.audit.problem import Problem
from dllaudit.audit.public import Scope
from dllaudit.audit.results import Evidence, Verdict, combined, together
from dllaudit.audit.rules import Check
from dllaudit.errors import InputError
from dllaudit.inputs.files.digests import Digest
from dllaudit.model.binary import Symbol, machines_agree
from dllaudit.model.build import Build
from dllaudit.model.needs import HEADERS, Consumer
from dllaudit.model.policy import Bump, Policy, Requirements
from dllaudit.model.surroundings import Surroundings, WindowsVersion
from dllaudit.prose import count_of, listing
from dllaudit.settings import Settings
from dllaudit.windows.versions import version_name

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet


_NO_PREVIOUS = "Give the last release with --previous"
# The checks of something that a release need not have.
_ONLY_IF_PRESENT = (Check.BANS, Check.WAIVERS, Check.ARTIFACTS)


class Step(NamedTuple):
    """An item of the checklist."""

    id: str
    title: str
    # None where it could not be checked.
    verdict: Verdict | None
    # What was checked, or why nothing was.
    detail: str
    # False where the release has nothing of the kind, so that no input is lacking.
    applies: bool = True

    @property
    def changes(self) -> Diff | None:
        return self.verdict if isinstance(self.verdict, Diff) else None


@dataclass(frozen=True, kw_only=True)
class Release(Verdict):
    """The outcome of `release`. As a verdict it is that of all its steps together."""

    # Under their paths.
    artifacts: dict[str, Build]
    steps: list[Step]
    # A row for each consumer.
    rows: list[list[MatrixCell]]
    # From the previous release to the artifacts.
    changes: Diff | None
    inputs: list[Digest]

    @property
    def bump(self) -> Bump | None:
        return self.changes.bump if self.changes else None

    @property
    def own_changes(self) -> list[Problem]:
        """The findings of `changes` that no consumer's cell has."""
        kept = set(map(id, self.findings))
        return [f for f in self.changes.findings if id(f) in kept] if self.changes else []

    @cached_property
    def beyond_cells(self) -> set[object]:
        """The findings that a later step lists, and a consumer's cell need not repeat."""
        verdicts = (s.verdict for s in self.steps if s.id != "consumers" and not s.changes)
        findings = [f for verdict in verdicts if verdict for f in verdict.findings]
        return {finding.identity for finding in findings + self.own_changes}


def release(
    artifacts: dict[str, Build],
    previous: Build | None,
    requirements: Requirements,
    inputs: list[Digest],
    settings: Settings,
    windows: WindowsVersion | None = None,
    headers: "HeaderSet | None" = None,
    allow: Bump | None = None,
) -> Release:
    if allow and previous is None:
        raise InputError("--allow needs the last release to compare with: give it with --previous")
    builds = list(artifacts.values())
    checkers = {
        path: ConsumerCheck(b, settings, previous, headers) for path, b in artifacts.items()
    }
    # For each consumer, its name and its evidence against each artifact.
    consumers = [
        (
            party.name,
            {
                path: checkers[path].of_consumer(party, is_whole=True).evidence
                for path in _meant_for(party.consumer, artifacts)
            },
        )
        for party in requirements.parties
        if party.consumer
    ]
    declared = {
        path: evidence
        for path, build in artifacts.items()
        if (evidence := of_headers(build, headers, requirements, settings, previous))
    }
    consumers += [(HEADERS, declared)] if declared else []
    cells = [
        explained(evidence, artifacts[path], headers, requirements)
        for _, row in consumers
        for path, evidence in row.items()
    ]
    own = together(
        *(
            of_build(build, settings, whole=Surroundings(windows=windows), previous=previous)
            for build in builds
        ),
        *(
            of_policy(build, policy, requirements, settings)
            for build in builds
            for policy in requirements.policies
        ),
        of_artifacts(builds, previous, settings),
        Evidence(depths=names_of(module for build in builds for module in build.modules)),
    )
    seen = None
    if previous:
        scope = Scope(requirements, previous, builds)
        seen = of_change(
            previous, [*checkers.values()], requirements.consumers, scope, is_release=True
        )

    terms = Terms(requirements.policies, settings.today, allow, is_release=True)
    lost = explained_changes(seen.changes, builds, headers, requirements) if seen else None
    judged = judge([*cells, own], terms, lost)
    verdicts = iter(judged.parts)
    rows = [[MatrixCell(name, path, next(verdicts)) for path in row] for name, row in consumers]
    changes = None
    if previous and seen and (compatibility := judged.compatibility):
        shown = {"old": previous, "new": builds[0], "consumers": [], "used": set[Symbol]()}
        changes = Diff.of_changes(compatibility.verdict, seen, compatibility, **shown)
    steps = [
        _consumers_step(rows, previous),
        *_own_steps(judged, builds, previous, requirements.policies, windows),
        Step(
            "public-interface",
            "Nothing public was lost",
            changes,
            f"Since {previous.label}" if previous else _NO_PREVIOUS,
        ),
    ]
    return Release.of(
        judged.verdict, artifacts=artifacts, steps=steps, rows=rows, changes=changes, inputs=inputs
    )


def _meant_for(consumer: Consumer, artifacts: dict[str, Build]) -> list[str]:
    """Pick the artifacts for the consumer's machine, or all if there is none."""
    machines = {need.machine for need in consumer.needs}
    fitting = [
        path
        for path, build in artifacts.items()
        if any(not m or machines_agree(m, d.machine) for m in machines for d in build.modules)
    ]
    return fitting or list(artifacts)


def _consumers_step(rows: list[list[MatrixCell]], previous: Build | None) -> Step:
    verdict = combined([cell.verdict for row in rows for cell in row])
    names = [row[0].consumer for row in rows]
    count = sum(len(row[0].verdict.results) for row in rows)
    if not rows:
        detail = "Give consumers with -m, -c or --headers"
    elif previous and names == [HEADERS]:
        # What the last release declared too is compared in the step for losses.
        detail = f"{count_of(count, 'new declaration')} in the headers"
    else:
        detail = f"{count_of(count, 'symbol')} of {listing(names)}"
    return Step("consumers", "Consumers are satisfied", verdict if rows else None, detail)


def _own_steps(
    judged: Judgement,
    builds: list[Build],
    previous: Build | None,
    policies: list[Policy],
    windows: WindowsVersion | None,
) -> list[Step]:
    """Sort what was found in the artifacts themselves by the check that found it."""
    own = judged.parts[-1]

    def step(
        name: str, title: str, check: Check, ran: object, checked: str, lack: str = ""
    ) -> Step:
        findings = [finding for finding in own.findings if finding.check is check]
        verdict = Verdict(findings=judged.waiver_findings if check is Check.WAIVERS else findings)
        if check is Check.DEPENDENCIES:
            verdict = replace(own, findings=findings)
        is_needless = check in _ONLY_IF_PRESENT and not (checked and ran) and not verdict.findings
        detail = checked if ran and checked else lack
        return Step(name, title, verdict if ran or findings else None, detail, not is_needless)

    modules = [module for build in builds for module in build.modules]
    images = [module for module in modules if module.image]
    libraries = sum(len(module.libraries) for module in images)
    for_windows = f", for {version_name(windows)} and later" if windows else ""
    forbidden = sum(len(policy.forbidden) for policy in policies)
    waivers = sum(len(policy.waivers) for policy in policies)
    fullest = max(modules, key=lambda module: len(module.exports))
    share = share_of_limit(len(fullest.exports))
    return [
        step(
            "import-libraries",
            "Import libraries agree with their DLLs",
            Check.IMPORT_LIBRARIES,
            libraries,
            count_of(libraries, "import library", "import libraries"),
            "No DLL comes with its import library",
        ),
        step(
            "dependencies",
            "Every dependency ships",
            Check.DEPENDENCIES,
            images,
            f"The imports of {count_of(len(images), 'binary', 'binaries')}{for_windows}",
            "There are only import libraries",
        ),
        step(
            "new-dependencies",
            "No new outside dependency",
            Check.NEW_DEPENDENCIES,
            previous and all(build.has_images for build in (previous, *builds)),
            f"Since {previous.label}" if previous else "",
            "Import libraries show none" if previous else _NO_PREVIOUS,
        ),
        step(
            "forbidden",
            "Nothing forbidden is exported",
            Check.BANS,
            forbidden,
            count_of(forbidden, "forbidden pattern"),
            "No manifest has a [[forbid]] table",
        ),
        step(
            "budget",
            "Exports are within budget",
            Check.BUDGETS,
            modules,
            f"The fullest is {fullest.name}, at {share} of the limit",
        ),
        step(
            "waivers",
            "Waivers are in date",
            Check.WAIVERS,
            policies,
            count_of(waivers, "waiver") if waivers else "",
            "There are none" if policies else "No manifest was given",
        ),
        step(
            "artifacts",
            "The artifacts agree in exports and dependencies",
            Check.ARTIFACTS,
            len(builds) > 1,
            count_of(len(builds), "artifact"),
            "There is only one artifact",
        ),
    ]
