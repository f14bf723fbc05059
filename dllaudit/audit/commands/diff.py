"""`diff`: what changed between two builds, and whom does it break?"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dllaudit.audit.checks.files import unreadable_problems
from dllaudit.audit.checks.loading.imports import absence_problems
from dllaudit.audit.checks.regressions import KnownProblems, change_problems
from dllaudit.audit.compare.names import DllChanges, counterparts
from dllaudit.audit.evidence.build import of_build, of_policy
from dllaudit.audit.evidence.change import Comparison, LeftOut, explained_changes, of_change
from dllaudit.audit.evidence.consumer import ConsumerCheck, explained, of_headers, unseen_notes
from dllaudit.audit.judge import Compatibility, Terms, judge
from dllaudit.audit.loader.copies import Copies
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.public import Scope
from dllaudit.audit.results import Evidence, Verdict, placed
from dllaudit.audit.rules import BROKEN, Check, Rule, Status
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build
from dllaudit.model.needs import Severity
from dllaudit.model.policy import Bump, Party, Requirements
from dllaudit.model.surroundings import Surroundings
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet


# They say that something could not be checked, which is no better for having been so before.
_NEVER_OLD = (Rule.UNREADABLE_FILE, Rule.NOTHING_CHECKED, Rule.LOG_CUT_OFF)


@dataclass(frozen=True, kw_only=True)
class Diff(Verdict):
    """The outcome of `diff`. Its results are those of the consumers against the new build."""

    old: Build
    new: Build
    # The public changes.
    dlls: list[DllChanges]
    left_out: LeftOut
    bump: Bump
    allow: Bump | None
    # That of each lost name without a waiver.
    break_severity: Severity | None
    # Of the findings that are public changes.
    broken_keys: set[str]
    # Without any, every public name that went is a break.
    consumers: list[str]
    # The old build's exports that the consumers use.
    used: set[Symbol]

    @classmethod
    def of_changes(
        cls, verdict: Verdict, seen: Comparison, judged: Compatibility, **more: Any
    ) -> "Diff":
        return cls.of(
            verdict,
            dlls=seen.dlls,
            left_out=seen.left_out,
            bump=judged.bump,
            allow=judged.allow,
            break_severity=judged.break_severity,
            broken_keys={problem.key for problem in seen.changes.breaks},
            **more,
        )

    @cached_property
    def arrived(self) -> set[Symbol]:
        """Added to one DLL only because they moved from another."""
        return {change.new for dll in self.dlls for change in dll.moved}

    @property
    def errors_besides_changes(self) -> int:
        """Such as a broken consumer or an expired waiver, which no changelog lists."""
        others = (finding for finding in self.findings if finding.key not in self.broken_keys)
        severities = [each.severity for each in self.results] + [each.severity for each in others]
        return severities.count("error")


def diff(
    old: Build,
    new: Build,
    requirements: Requirements,
    settings: Settings,
    headers: "HeaderSet | None" = None,
    allow: Bump | None = None,
) -> Diff:
    """Compare two builds, and audit the consumers against the new one."""
    consumers = requirements.consumers
    before, after = ConsumerCheck(old, settings), ConsumerCheck(new, settings, old, headers)
    scope = Scope(requirements, old, [new])
    seen = of_change(old, [after], consumers, scope)
    pairs = [(then, now) for then, now in counterparts(old, new) if then and now]
    renamed = {then.name: now.name for then, now in pairs}
    used = {s for each in consumers for n in each.needs for s in before.matcher.exports_for(n)}

    evidence = Evidence()
    for party in requirements.parties:
        if party.consumer:
            evidence.add(_of_consumer(party, before, after, renamed))
        if party.policy:
            evidence.add(of_policy(new, party.policy, requirements, settings))
    evidence.add(of_headers(new, headers, requirements, settings, old) or Evidence())
    evidence.add(_of_build(old, new, settings, renamed, bool(consumers)))
    # The other DLLs' regressions count as far as they are public.
    needed = {symbol.dll for symbol in used}
    hits = (DllChanges(then, now) for then, now in pairs if then.name in needed)
    problems = (problem for dll in hits for problem in change_problems(dll, new))
    evidence.record(Check.CHANGES, problems, after.matcher.copies)
    evidence.note(unseen_notes(new, evidence.results))

    terms = Terms(requirements.policies, settings.today, allow, consumers_decide=bool(consumers))
    changes = explained_changes(seen.changes, [new], headers, requirements)
    judged = judge([explained(evidence, new, headers, requirements)], terms, changes)
    assert judged.compatibility is not None
    names = [consumer.name for consumer in consumers]
    return Diff.of_changes(
        judged.verdict, seen, judged.compatibility, old=old, new=new, consumers=names, used=used
    )


def _of_consumer(
    party: Party, before: ConsumerCheck, after: ConsumerCheck, renamed: dict[str, str]
) -> Evidence:
    """Gather a consumer's evidence, and mark what the old build failed in too."""
    audit = after.of_consumer(party)
    evidence, absent = audit.evidence, list(absence_problems(audit.graph))
    if not (evidence.problems or absent or any(r.status in BROKEN for r in evidence.results)):
        return evidence
    earlier = before.of_consumer(party, is_whole=True).evidence
    lacked = {
        result.need
        for result in earlier.results
        if result.status is not Status.OK and before.build.named(result.need.dll)
        if not before.matcher.exports_for(result.need)
    }
    evidence.results = [
        replace(r, circumstance=Circumstance.OLD) if r.status in BROKEN and r.need in lacked else r
        for r in evidence.results
    ]
    had = (problem for problem in earlier.problems if problem.rule not in _NEVER_OLD)
    known = KnownProblems(had, before.build, renamed)
    fresh, old = known.split(evidence.problems)
    evidence.problems = fresh + [replace(each, circumstance=Circumstance.OLD) for each in old]
    copies = Copies(after.build, audit.consumer.binaries)
    newly_absent = known.split(placed(absent, Check.IMPORTS, copies))[0]
    evidence.problems += newly_absent
    reported = {problem.dll for problem in newly_absent}
    evidence.not_checked = [
        note for note in evidence.not_checked if not (note.names and reported >= set(note.names))
    ]
    return evidence


def _of_build(
    old: Build, new: Build, settings: Settings, renamed: dict[str, str], has_consumers: bool
) -> Evidence:
    """Gather the problems of the new build that the old one did not have."""

    def problems_of(build: Build) -> list[Problem]:
        found = of_build(build, settings, whole=Surroundings()).problems
        return [p for p in found if p.check is not Check.BUDGETS and p.rule not in _NEVER_OLD]

    unneeded = Circumstance.UNNEEDED if has_consumers else None
    evidence = Evidence(problems=list(unreadable_problems(new, unneeded)))
    evidence.checks += (Check.WAIVERS, Check.IMPORTS)
    problems = problems_of(new)
    fresh = KnownProblems(problems_of(old), old, renamed).split(problems)[0] if problems else []
    for problem in fresh:
        is_absent = problem.dll and not (problem.path or new.named(problem.dll))
        if not is_absent or old.loadable.named(problem.dll):
            evidence.problems.append(problem)
        # An import library shows no dependency, so none can be called new.
        elif old.has_images:
            evidence.problems.append(
                replace(problem, circumstance=problem.circumstance or unneeded)
            )
    return evidence
