"""`explain`: why did this link fail?"""

from typing import TYPE_CHECKING

from dllaudit.audit.checks.files import unreadable_problems
from dllaudit.audit.checks.linking.link_errors import link_problems
from dllaudit.audit.checks.linking.log import (
    after_moc,
    after_skipped_libraries,
    after_wrong_machine,
    cut_off_problems,
)
from dllaudit.audit.evidence.consumer import explained
from dllaudit.audit.judge import Terms, judge
from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.problem import Circumstance
from dllaudit.audit.results import Audit, Evidence
from dllaudit.inputs.consumers.texts import needs_in_log
from dllaudit.model.build import Build
from dllaudit.model.messages import LinkLog
from dllaudit.model.paths import base_name
from dllaudit.model.policy import Requirements
from dllaudit.prose import count_of, sentence
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet


def explain(
    log: LinkLog,
    path: str,
    build: Build,
    requirements: Requirements,
    settings: Settings,
    headers: "HeaderSet | None" = None,
) -> Audit:
    """Explain a link log. Manifests lend only macros and typedefs, and waive nothing."""
    failures = list(log.failures)
    matcher = Matcher(build, settings)
    results = after_wrong_machine([matcher.match(need) for need in needs_in_log(failures, path)])
    evidence = Evidence(
        after_skipped_libraries(after_moc(results), failures),
        list(link_problems(failures, path, build)),
    )
    evidence.problems += cut_off_problems(log.cut_off, path)
    if log.unknown_errors:
        evidence.note([f"{path}: {_unknown(log)}"], needs_input=True)
    blamed = {base_name(f.subject).lower() for f in failures if f.kind == "invalid-file"}
    unreadable = unreadable_problems(build, Circumstance.UNNEEDED)
    evidence.problems += (
        problem for problem in unreadable if (problem.dll or "").lower() not in blamed
    )
    evidence = explained(evidence, build, headers, requirements)
    count = count_of(len(failures), "failure")
    scope = f"{count} in {base_name(path)}"
    if build.label:
        scope += f" against {build.label}"
    verdict = judge([evidence], Terms()).verdict
    return Audit.of(verdict, command="explain", build=build, scope=scope)


def nothing_failed(log: LinkLog, path: str, build: Build) -> str:
    """Write the message for a log without a failure, with what its warnings mean."""
    notes = [
        f"Warning {problem.rule}: {sentence(problem.message)} {problem.advice}"
        for problem in link_problems(list(log.warnings), path, build)
    ]
    message = f"{path}: no link or load failure found in it"
    if log.unknown_errors:
        message = f"{path}: the link failed with {_unknown(log)}"
    return " ".join([f"{message}.", *notes]) if notes else message


def _unknown(log: LinkLog) -> str:
    count = len(log.unknown_errors)
    where = "at line" if count == 1 else "from line"
    errors = count_of(count, "error")
    return f"{errors} of a kind that dllaudit does not explain, {where} {log.unknown_errors[0]}"
