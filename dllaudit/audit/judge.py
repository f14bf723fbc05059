"""Evidence and policy to a verdict. No other code gives a severity or applies a waiver."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from dllaudit.audit import waivers
from dllaudit.audit.layouts import deepest
from dllaudit.audit.problem import Circumstance, Problem, Result
from dllaudit.audit.results import Changes, Evidence, Verdict, VersionStep, combined, merged
from dllaudit.audit.rules import Cause, Check, Rule
from dllaudit.audit.waivers import Waivers
from dllaudit.grouping import grouped
from dllaudit.model.build import stable_dll_name
from dllaudit.model.needs import Severity
from dllaudit.model.policy import Bump, Policy
from dllaudit.prose import Message

# A consumer's DLL has to ship, and a waiver to be in date, whoever uses it.
_NO_EXCUSE_FOR_A_RELEASE = (Circumstance.STAND_IN, Circumstance.IDLE)
_RANKS: dict[Severity | None, int] = {"error": 2, "warning": 1, None: 0}


class Terms(NamedTuple):
    """The policy that evidence is judged by."""

    policies: Sequence[Policy] = ()
    today: date = date.min
    # The bump that changes may need. A release without one goes by its version numbers.
    allow: Bump | None = None
    is_release: bool = False
    # Without `allow`, a change then fails only where it hits a consumer.
    consumers_decide: bool = False


class Compatibility(NamedTuple):
    """The verdict on changes."""

    verdict: Verdict
    # The bump that they need, and the one that was allowed.
    bump: Bump
    allow: Bump | None
    # That of a lost name which no waiver covers.
    break_severity: Severity | None


class Judgement(NamedTuple):
    """All that `judge` concludes."""

    # On everything.
    verdict: Verdict
    # On each part of the evidence.
    parts: list[Verdict]
    waiver_findings: list[Problem]
    compatibility: Compatibility | None


def judge(parts: Sequence[Evidence], terms: Terms, changes: Changes | None = None) -> Judgement:
    """Give each problem its waiver or its severity, and report waivers that are out of date."""
    ruling = _Ruling(terms)
    verdicts = [ruling.verdict(part) for part in parts]
    verdict = combined(verdicts)
    compatibility = ruling.compatibility(changes) if changes else None
    if compatibility:
        verdict = _joined(verdict, compatibility.verdict)
    seen = waivers.checks_run([*parts, changes.remarks] if changes else parts, terms.is_release)
    of_waivers = ruling.verdict(Evidence(problems=list(ruling.waivers.problems(seen)))).findings
    verdict = replace(verdict, findings=verdict.findings + of_waivers, checks_run=seen)
    return Judgement(verdict, verdicts, of_waivers, compatibility)


def findings_of(problems: Iterable[Problem]) -> list[Problem]:
    """Judge the problems of a query, which takes no manifest."""
    return judge([Evidence(problems=list(problems))], Terms()).verdict.findings


class _Ruling:
    """One call of `judge`. It remembers which waivers were used."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.waivers = Waivers(terms.policies, terms.today)
        self.no_excuse = _NO_EXCUSE_FOR_A_RELEASE if terms.is_release else ()

    def verdict(self, evidence: Evidence) -> Verdict:
        results = self._results(evidence)
        failing = [result for result in results if result.severity]
        # Waiving its needs makes this problem vanish, and its own waiver has done its part too.
        self._each(_machine_problems(evidence.results))
        problems = self._each([*_machine_problems(failing), *evidence.problems], results)
        return Verdict(
            results=results,
            findings=_merged(problems),
            assumed=sorted({dll.lower() for dll in evidence.assumed}),
            not_checked=merged(evidence.not_checked),
            depths=deepest(evidence.depths),
            unwaived=[*failing, *(problem for problem in problems if problem.severity)],
        )

    def _severity(self, problem: Problem) -> Severity:
        if problem.circumstance and problem.circumstance not in self.no_excuse:
            return "warning"
        return "error" if problem.did_fail else problem.stated_severity or problem.rule.severity

    def _results(self, evidence: Evidence) -> list[Result]:
        listed = evidence.problems if self.waivers.all else ()
        within = {waivers.result_key(each, name): each for each in listed for name in each.symbols}

        def judged(result: Result) -> Result:
            result = replace(result, severity=self._severity(result))
            if self.waivers.all:
                failure = waivers.of_result(result, within.get(result.key))
                if waiver := self.waivers.covering(failure):
                    return replace(result, severity=None, waiver=waiver.reason)
            return result

        return [judged(result) if result.is_problem else result for result in evidence.results]

    def _each(self, problems: Iterable[Problem], results: Sequence[Result] = ()) -> list[Problem]:
        """Judge problems one by one, as a waiver may cover one importer and not the next."""
        graded = [replace(problem, severity=self._severity(problem)) for problem in problems]
        if not self.waivers.all:
            return graded
        failing: dict[str | None, Result] = {r.key: r for r in results if r.is_problem}
        return list(filter(None, (self._waived(problem, failing) for problem in graded)))

    def _waived(self, problem: Problem, results: Mapping[str | None, Result]) -> Problem | None:
        if problem.rule in waivers.UNWAIVABLE:
            return problem
        # Each symbol is a failure of its own, so that a new one is not waived with the old.
        found = {
            name: self.waivers.covering(
                waivers.of_listed(problem, name, results.get(waivers.result_key(problem, name)))
            )
            for name in problem.symbols
        }
        waiver = None
        if not found or (problem.is_of_layout and problem.subject):
            waiver = self.waivers.covering(waivers.of_problem(problem))
        if found and all(found.values()):
            waiver = found[problem.symbols[0]]
        if waiver is None:
            return replace(problem, symbols=tuple(name for name in found if not found[name]))
        if problem.rule is Rule.FORBIDDEN_EXPORT and waiver.is_by_symbol:
            # Such a waiver is an exception to the ban, and not a known failure.
            return None
        return replace(problem, severity=None, waiver=waiver.reason)

    def _loss(self, loss: Problem) -> Problem:
        waiver = self.waivers.covering(waivers.of_loss(loss)) if self.waivers.all else None
        return replace(loss, waiver=waiver.reason) if waiver else loss

    def compatibility(self, changes: Changes) -> Compatibility:
        """Work out the bump that the changes need, and fail those that need more than allowed."""
        losses = list(map(self._loss, changes.losses))
        breaks = self._each(changes.breaks)
        # A change that may break nothing is a warning, and asks for no bump.
        certain = [each for each in breaks if each.severity == "error"]
        certain += (loss for loss in losses if not loss.waived)
        broken = {stable_dll_name(name) for name in {each.dll or "" for each in certain}}

        allow = self.terms.allow
        if allow is None and self.terms.is_release:
            allow = _allowed_by_versions(changes.versions, broken)
        is_excused = allow == "major" or (allow is None and self.terms.consumers_decide)
        severity: Severity | None = None if is_excused else "error"
        if severity:
            losses = [each if each.waived else replace(each, severity=severity) for each in losses]
        elif allow:
            breaks = [replace(each, severity=None) for each in breaks]
        else:
            breaks = [replace(e, severity="warning") if e.severity else e for e in breaks]

        additions = self._each(changes.additions) if allow == "patch" else changes.additions
        has_grown = any(not each.waived for each in additions)
        problems = breaks + additions if allow == "patch" else breaks
        problems += self._each(_broken_promises(changes.versions, broken))
        own = Verdict(
            findings=_merged(problems),
            losses=losses,
            unwaived=[each for each in losses + problems if each.severity],
        )
        bump: Bump = "major" if broken else "minor" if has_grown else "patch"
        return Compatibility(combined([self.verdict(changes.remarks), own]), bump, allow, severity)


def _merged(problems: list[Problem]) -> list[Problem]:
    """Make one finding of a problem that was met on several ways, as grave as on the worst."""
    reports = grouped(problems, lambda problem: problem.occurrence)
    return [same[0] if len(same) == 1 else _gravest(same) for same in reports.values()]


def _gravest(reports: list[Problem]) -> Problem:
    rank = max(_RANKS[problem.severity] for problem in reports)
    worst = [problem for problem in reports if _RANKS[problem.severity] == rank]
    return replace(
        worst[0],
        importers=tuple(sorted({name for problem in worst for name in problem.importers})),
        consumers=tuple(sorted({name for problem in worst for name in problem.consumers})),
        symbols=tuple(dict.fromkeys(name for problem in worst for name in problem.symbols)),
    )


def _joined(own: Verdict, of_changes: Verdict) -> Verdict:
    """Make one finding of a break that a consumer meets too, as grave as the worse of the two."""
    ranks: dict[object, int] = {}
    for finding in own.findings:
        ranks[finding.occurrence] = max(_RANKS[finding.severity], ranks.get(finding.occurrence, 0))
    more = [f for f in of_changes.findings if _RANKS[f.severity] > ranks.get(f.occurrence, -1)]
    outdone = {finding.occurrence for finding in more}
    kept = [finding for finding in own.findings if finding.occurrence not in outdone]
    return replace(combined([own, of_changes]), findings=kept + more)


def _machine_problems(results: list[Result]) -> Iterator[Problem]:
    """Report the wrong machine once for a consumer and a DLL, besides once for each need."""
    mismatched = (result for result in results if result.cause is Cause.WRONG_MACHINE)
    for result in {(r.consumer, r.summary): r for r in mismatched}.values():
        yield Problem(
            Rule.WRONG_MACHINE,
            result.summary,
            result.dll,
            importers=result.importers,
            consumers=(result.consumer,),
            copies=result.copies,
            location=result.location,
            circumstance=result.circumstance,
            stated_severity=result.stated_severity,
        )


def _allowed_by_versions(versions: Mapping[str, set[VersionStep]], broken: set[str]) -> Bump:
    steps = [versions.get(dll) for dll in broken or versions]
    is_announced = all(known and all(step.announces_break for step in known) for known in steps)
    return "major" if steps and is_announced else "minor"


def _broken_promises(
    versions: Mapping[str, set[VersionStep]], broken: set[str]
) -> Iterator[Problem]:
    owners = defaultdict(set)
    for step in (step for dll in broken for step in versions.get(dll, ())):
        if step.promises_compatibility:
            owners[step.old, step.new, step.next_breaking].add(step.owner)
    for (old, new, number), names in sorted(owners.items()):
        yield Problem(
            Rule.BUMP_TOO_SMALL,
            Message(
                "the version of {owners} goes from {old} to {new}, which promises that nothing "
                "public broke",
                owners=tuple(sorted(names)),
            ),
            subject=min(names),
            old=old,
            new=new,
            remedy=Message("Restore what broke, or number this release {number}.", number=number),
            check=Check.CHANGES,
        )
