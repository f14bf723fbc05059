"""`check`: does this build export what its consumers need, and will they load?"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dllaudit.audit.evidence.build import of_build, of_policy
from dllaudit.audit.evidence.consumer import ConsumerCheck, explained, of_headers, unseen_notes
from dllaudit.audit.judge import Terms, judge
from dllaudit.audit.layouts import names_of
from dllaudit.audit.problem import Problem, Result
from dllaudit.audit.results import Audit, Evidence, together
from dllaudit.audit.rules import Check, Rule
from dllaudit.model.build import Build
from dllaudit.model.needs import HEADERS
from dllaudit.model.policy import Requirements
from dllaudit.prose import Message, count_of, listing
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet


def check(
    build: Build,
    requirements: Requirements,
    settings: Settings,
    headers: "HeaderSet | None" = None,
    explains: bool = True,
) -> Audit:
    """Audit a build. Without `explains`, headers are at most a consumer and give no causes."""
    parties, own = gather(ConsumerCheck(build, settings, headers=headers), requirements)
    evidence = together(*parties, of_headers(build, headers, requirements, settings) or Evidence())
    evidence.add(own)
    has_headers = Check.DECLARATIONS in evidence.checks
    if not (has_headers and build.modules):
        evidence.problems += _emptiness_problems(build, requirements)
    evidence.note(unseen_notes(build, evidence.results))
    evidence.depths = evidence.depths or names_of(build.modules)
    evidence = explained(evidence, build, headers if explains else None, requirements)
    verdict = judge([evidence], Terms(requirements.policies, settings.today)).verdict
    scope = _scope(build, requirements, verdict.results, has_headers)
    is_owner = has_headers or any(policy.limits_exports for policy in requirements.policies)
    is_for_consumers = bool(requirements.consumers) and not is_owner
    return Audit.of(
        verdict, command="check", build=build, scope=scope, is_for_consumers=is_for_consumers
    )


def gather(checker: ConsumerCheck, requirements: Requirements) -> tuple[list[Evidence], Evidence]:
    """Gather the evidence of each party, and that of the build."""
    parties, audits = [], []
    for party in requirements.parties:
        evidence = Evidence()
        if party.consumer:
            audits.append(checker.of_consumer(party))
            evidence.add(audits[-1].evidence)
        if party.policy:
            evidence.add(of_policy(checker.build, party.policy, requirements, checker.settings))
        parties.append(evidence)
    return parties, of_build(checker.build, checker.settings, audits)


def _emptiness_problems(build: Build, requirements: Requirements) -> Iterator[Problem]:
    policies = requirements.policies
    if policies and not requirements.parties and not any(p.stands_alone for p in policies):
        wording = "the manifests require nothing, forbid nothing and set no budget"
        yield Problem(Rule.NOTHING_CHECKED, Message(wording), aspect="manifests")
    elif not requirements.parties and not build.modules:
        yield Problem(Rule.NOTHING_CHECKED, "no DLL or import library could be read")


def _scope(
    build: Build, requirements: Requirements, results: list[Result], has_headers: bool
) -> str:
    """Say what was checked against what, as `4 symbols of app against 2 binaries`."""
    images = len(build.loadable.modules)
    libraries = len({library.path for module in build.modules for library in module.libraries})
    files = [count_of(images, "binary", "binaries")] if images else []
    files += [count_of(libraries, "import library", "import libraries")] if libraries else []
    against = listing(files) or "no DLL"
    policies = requirements.policies
    names = [party.name for party in requirements.parties]
    names += [HEADERS] if has_headers else []
    if not names:
        return f"{against} alone, as no manifest or consumer was given"
    counts = {
        "symbol": sum(not result.assumed for result in results),
        "forbidden pattern": sum(len(policy.forbidden) for policy in policies),
        "budget": sum(len(policy.budgets) for policy in policies),
    }
    asked = listing([count_of(number, noun) for noun, number in counts.items() if number])
    return f"{asked or 'nothing'} of {listing(names)} against {against}"
