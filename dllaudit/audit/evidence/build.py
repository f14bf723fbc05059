"""The evidence of a build: of its own files, of how it loads, and of what manifests limit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dllaudit.audit.checks import artifacts, files
from dllaudit.audit.checks.loading.hosts import host_problems, wheel_problems
from dllaudit.audit.checks.loading.imports import (
    absence_notes,
    absence_problems,
    failing_imports,
    load_problems,
    requirement_notes,
)
from dllaudit.audit.checks.loading.optional import Excuses
from dllaudit.audit.checks.loading.shadowing import search_problems
from dllaudit.audit.checks.loading.side_by_side import common_controls_problems
from dllaudit.audit.checks.loading.vc_runtime import runtime_problems
from dllaudit.audit.checks.loading.windows_version import windows_problems
from dllaudit.audit.evidence.consumer import ConsumerAudit
from dllaudit.audit.evidence.users import Users
from dllaudit.audit.layouts import names_of
from dllaudit.audit.loader.copies import Copies
from dllaudit.audit.loader.graph import LoadGraph, load_graph, whole_graph
from dllaudit.audit.loader.resolver import Resolver
from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.results import Evidence
from dllaudit.audit.rules import Check
from dllaudit.model.binary import machines_agree
from dllaudit.model.build import Build, real_path_of
from dllaudit.model.policy import Policy, Requirements
from dllaudit.model.surroundings import Surroundings
from dllaudit.prose import listing
from dllaudit.settings import Settings

# These need to know all that is there, so they run only on inputs that are meant to be whole.
_CHECKS_OF_A_WHOLE = (
    search_problems,
    runtime_problems,
    host_problems,
    windows_problems,
    common_controls_problems,
)


def of_build(
    build: Build,
    settings: Settings,
    consumers: Sequence[ConsumerAudit] = (),
    whole: Surroundings | None = None,
    previous: Build | None = None,
) -> Evidence:
    """Check a build's own files, and whether its binaries load.

    With `whole` the build is all that ships, so an absent DLL is a problem. Otherwise that is not
    checked, and what keeps a binary from loading matters only as far as `consumers` need it.
    """
    evidence = Evidence(checks=[Check.WAIVERS, Check.IMPORTS])
    copies = Copies(build)
    loading = Check.DEPENDENCIES if whole else Check.IMPORTS
    evidence.record(loading, _file_problems(build, settings), copies)
    limits = (problem for module in build.modules for problem in files.limit_problems(module))
    evidence.record(Check.BUDGETS, limits, copies)
    stale = (p for module in build.modules for p in files.library_problems(build, module, settings))
    evidence.record(Check.IMPORT_LIBRARIES, stale, copies)
    if whole:
        if build.has_images or build.unreadable:
            evidence.add(of_loading(build, Build(), settings, whole, previous).evidence)
        return evidence
    graph = whole_graph(build, settings)
    excuses = Excuses(graph)
    for consumer in consumers:
        graph = consumer.without_known_failures(graph)
    problems = list(map(excuses.applied, _proven_problems(graph)))
    if consumers:
        problems = [replace(each, circumstance=Circumstance.UNNEEDED) for each in problems]
    else:
        evidence.not_checked += (*absence_notes(graph), *requirement_notes(graph))
    evidence.record(loading, problems, copies)
    return evidence


def _file_problems(build: Build, settings: Settings) -> Iterator[Problem]:
    yield from files.unreadable_problems(build, Circumstance.UNNEEDED)
    resolver = Resolver(build, settings)
    for module in build.modules:
        yield from files.order_problems(module)
        yield from files.forwarder_problems(resolver, module)


def _proven_problems(graph: LoadGraph) -> list[Problem]:
    """List what the files at hand prove, whatever else the machine has."""
    return [*load_problems(graph), *wheel_problems(graph)]


def of_policy(
    build: Build, policy: Policy, requirements: Requirements, settings: Settings
) -> Evidence:
    """Check a build against one manifest's `forbid` and `budget` tables."""
    evidence, copies = Evidence(), Copies(build)
    # That `geo::*` is required does not show that anyone imports `geo::detail::cache`.
    consumers = [
        replace(each, needs=[need for need in each.needs if not need.selector.has_wildcard])
        for each in (requirements.consumers if policy.forbidden else ())
    ]
    users = Users(build, consumers, settings)
    evidence.record(Check.BANS, files.ban_problems(build, policy, users.of), copies)
    evidence.record(Check.BUDGETS, files.budget_problems(build, policy), copies)
    return evidence


def of_artifacts(builds: list[Build], previous: Build | None, settings: Settings) -> Evidence:
    """Compare a release's artifacts with each other, and what they need with the last release."""
    evidence = Evidence()
    for position, build in enumerate(builds):
        copies = Copies(build)
        if position:
            machine = build.modules[0].machine
            peers = [b for b in builds[:position] if machines_agree(b.modules[0].machine, machine)]
            first = (peers or builds)[0]
            problems = artifacts.disagreements(first, build, settings)
            evidence.record(Check.ARTIFACTS, problems, Copies(build, first.modules))
        # An import library shows no dependency, so none can be called new.
        if previous and all(each.has_images for each in (previous, *builds)):
            problems = artifacts.new_dependencies(build, previous, settings)
            evidence.record(Check.NEW_DEPENDENCIES, problems, copies)
    return evidence


class Loading(NamedTuple):
    """What loading some binaries showed."""

    # The target, the others and all that they load, as one.
    build: Build
    graph: LoadGraph
    evidence: Evidence


def of_loading(
    target: Build,
    others: Build,
    settings: Settings,
    surroundings: Surroundings,
    previous: Build | None = None,
) -> Loading:
    """Load each binary of `target` as Windows would. Import libraries do not count for that."""
    hosts = {real_path_of(module): module for module in filter(None, [surroundings.program])}
    roots = [hosts.get(real_path_of(module), module) for module in target.loadable.modules]
    known = {real_path_of(module) for module in roots}
    extra = [module for module in others.loadable.modules if real_path_of(module) not in known]
    given = Build(target.label, roots + extra, unreadable=target.unreadable + others.unreadable)
    resolver = Resolver(given, settings, surroundings=surroundings)
    graph = load_graph(resolver, roots)
    loaded = {real_path_of(module): module for module in (*given.modules, *graph.parents)}
    build = Build(target.label, list(loaded.values()), unreadable=given.unreadable)

    evidence = Evidence(
        results=list(failing_imports(graph, Matcher(build, settings))),
        assumed=graph.assumed,
        depths=names_of(graph.parents),
        checks=[Check.IMPORTS],
    )
    evidence.note(_beyond_the_files(surroundings))
    evidence.note(_unfollowed(surroundings), needs_input=True)
    evidence.not_checked += requirement_notes(graph)
    problems = [
        *_proven_problems(graph),
        *absence_problems(graph),
        *files.unreadable_problems(target),
    ]
    problems += files.unreadable_problems(others, Circumstance.UNNEEDED)
    problems += (problem for check in _CHECKS_OF_A_WHOLE for problem in check(graph, surroundings))
    # An installation has forwarders that lead nowhere by design, and nothing imports them.
    if not surroundings.has_search_order:
        for module in graph.parents:
            problems += files.forwarder_problems(resolver, module)
    if not surroundings.has_failed and (problems or evidence.results):
        excuses = Excuses(graph, whole_graph(previous, settings) if previous else None)
        problems = list(map(excuses.applied, problems))
        evidence.results = list(map(excuses.applied, evidence.results))
    evidence.record(Check.DEPENDENCIES, problems, Copies(build))
    return Loading(build, graph, evidence)


def _unfollowed(surroundings: Surroundings) -> Iterator[str]:
    """Name the parts of a Python environment that could not be read."""
    if python := surroundings.environment:
        if python.unfollowed:
            yield (
                f"The modules of {listing(list(python.unfollowed))}, installed as editable: "
                "give the path of the .pyd in the build folder"
            )
        for folder in python.absent_folders:
            yield f"{folder}, which the environment imports from and which is not on this machine"


def _beyond_the_files(surroundings: Surroundings) -> list[str]:
    notes = ["DLLs that are loaded with `LoadLibrary`, which no import table shows"]
    if not surroundings.has_search_order:
        return [
            *notes,
            "The search path at run time: a DLL anywhere among the inputs counts as found",
        ]
    if python := surroundings.environment:
        notes.append(
            "What Python code does first: a package is taken to add the folders of its own DLLs, "
            "and nothing else to be loaded yet"
        )
        if python.home is None:
            notes.append("The interpreter's folder, which is not on this machine")
    if surroundings.system is None:
        notes.append("System32, which may have other copies: give it with `--system`")
    if surroundings.host:
        notes.append("The Windows folder, the current folder, and the assemblies in WinSxS")
    return notes
