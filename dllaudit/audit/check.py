"""`check`: does this build export what its consumers need?"""

from collections.abc import Iterator, Sequence
from datetime import date

from dllaudit.audit.foreign import ForeignNames
from dllaudit.audit.health import build_findings
from dllaudit.audit.matcher import Matcher
from dllaudit.audit.policy import Waivers, policy_findings
from dllaudit.audit.results import Audit, Finding, Result, count_of, listing, sorted_dlls
from dllaudit.inputs.build import Build
from dllaudit.inputs.needs import Consumer, Location
from dllaudit.inputs.system import is_system_dll
from dllaudit.progress import Progress, silent


def check(
    build: Build,
    consumers: list[Consumer],
    assume: Sequence[str] = (),
    progress: Progress = silent,
) -> Audit:
    matcher = Matcher(build, assume)
    foreign = ForeignNames(matcher)
    waivers = Waivers(consumers, date.today())
    results: list[Result] = []
    findings: list[Finding] = []
    assumed: set[str] = set()
    unseen: list[str] = []
    for consumer in consumers:
        own: list[Result] = []
        windows: list[str] = []
        for position, need in enumerate(consumer.needs):
            progress(f"Checking {consumer.name}", position, len(consumer.needs))
            if need.at_load and need.dll and _is_satisfied_outside(build, consumer, need.dll):
                assumed.update([need.dll] if is_system_dll(need.dll) else [])
            elif consumer.is_unlinked and (origin := foreign.origin(need)):
                windows += [need.selector.text] * (origin == "windows")
            else:
                own.append(waivers.apply(consumer, matcher.match(need)))
        if windows:
            unseen.append(f"C names that look like those of Windows: {listing(windows, 30)}")
        results += own
        findings += _consumer_findings(consumer, own)
        findings += policy_findings(build, consumer, waivers)
    if consumers and not any(c.needs or c.forbidden or c.budgets for c in consumers):
        findings.append(
            Finding("nothing-checked", "error", None, "the manifests hold only waivers")
        )
    findings += [*waivers.findings(), *build_findings(build, assume)]
    assumed |= {result.dll for result in results if result.assumed and result.dll}
    return Audit(
        "check",
        build,
        results,
        findings,
        consumers,
        sorted_dlls(assumed),
        unseen + _unseen(build, results),
        _scope(build, consumers, results),
    )


def _is_satisfied_outside(build: Build, consumer: Consumer, dll: str) -> bool:
    """A binary's imports from Windows or from its own package, unless the build has that DLL."""
    if consumer.is_manifest or build.named(dll) or build.damaged(dll):
        return False
    return dll.lower() in consumer.own_dlls or is_system_dll(dll)


def _consumer_findings(consumer: Consumer, results: list[Result]) -> Iterator[Finding]:
    for path, reason in consumer.unreadable:
        message = f"{path}: {reason}, so its needs are unknown"
        yield Finding("unreadable-file", "error", None, message, (), Location(path))
    mismatched = {r.summary: r for r in results if r.cause == "wrong-machine" and r.severity}
    for summary, result in mismatched.items():
        yield Finding(
            "wrong-machine", result.need.severity, result.dll, summary, (), result.need.location
        )
    has_policy = consumer.forbidden or consumer.budgets
    expects_results = consumer.needs or not consumer.is_manifest
    if expects_results and not has_policy and all(result.assumed for result in results):
        message = f"{consumer.name} needs nothing from the DLLs of this build"
        yield Finding("nothing-checked", "error", None, message, (), Location(consumer.path))


def _unseen(build: Build, results: list[Result]) -> list[str]:
    used = [module for dll in {r.dll for r in results if r.dll} for module in build.named(dll)]
    notes = []
    if alone := sorted({module.name for module in used if not module.libraries}):
        notes.append(f"Import libraries: none is among the inputs for {listing(alone)}")
    if absent := sorted({module.name for module in used if not module.image}):
        notes.append(f"The DLL itself: only an import library was read for {listing(absent)}")
    return [
        *notes,
        "Class layouts and behaviour: exports show only that a consumer links and loads",
    ]


def _scope(build: Build, consumers: list[Consumer], results: list[Result]) -> str:
    images = sum(module.image is not None for module in build.modules)
    libraries = len({library.path for module in build.modules for library in module.libraries})
    files = [count_of(images, "binary", "binaries")] * bool(images)
    files += [count_of(libraries, "import library", "import libraries")] * bool(libraries)
    against = listing(files) or "no DLL"
    if not consumers:
        return f"{against}, with no manifest or consumer to hold them against"
    counts = {
        "symbol": sum(not result.assumed for result in results),
        "ban": sum(len(consumer.forbidden) for consumer in consumers),
        "budget": sum(len(consumer.budgets) for consumer in consumers),
    }
    asked = listing([count_of(number, noun) for noun, number in counts.items() if number])
    names = listing([consumer.name for consumer in consumers])
    return f"{asked or 'nothing'} of {names} against {against}"
