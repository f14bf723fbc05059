"""What keeps the binaries of a load graph from loading."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from dllaudit.audit.checks.files import order_problems
from dllaudit.audit.checks.loading.edges import on_edge
from dllaudit.audit.checks.loading.hosts import explain_python, two_python_problems
from dllaudit.audit.checks.loading.packages import explain_packages
from dllaudit.audit.checks.loading.shadowing import explain_shadowing, how_to_add
from dllaudit.audit.checks.loading.side_by_side import explain_side_by_side
from dllaudit.audit.checks.loading.vc_runtime import crash_problems, explain_runtime
from dllaudit.audit.checks.loading.windows_version import explain_windows
from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.loader.redirection import confinement
from dllaudit.audit.loader.resolver import Trail
from dllaudit.audit.loader.search_order import Outcome
from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.problem import Circumstance, Problem, Result
from dllaudit.audit.results import NotChecked
from dllaudit.audit.rules import Rule
from dllaudit.model.build import Flavour, stable_dll_name
from dllaudit.model.module import Module
from dllaudit.model.needs import Location, Need
from dllaudit.names.selector import Selector
from dllaudit.prose import Message
from dllaudit.windows.dlls import is_debug_runtime_dll, is_known_dll, is_system_dll, is_windows_dll
from dllaudit.windows.packages import package_with

# Each may know why an import fails. The first that does is taken.
_EXPLAINERS = (
    explain_side_by_side,
    explain_shadowing,
    explain_runtime,
    explain_windows,
    explain_python,
    explain_packages,
)


def _explanation(graph: LoadGraph, edge: Edge) -> Problem | None:
    if not edge.lacking and edge.outcome is not Outcome.ABSENT:
        return None
    return next(filter(None, (explain(graph, edge) for explain in _EXPLAINERS)), None)


def load_problems(graph: LoadGraph) -> Iterator[Problem]:
    """Report the failures that the files at hand prove, whatever else the machine has."""
    for edge in graph.edges:
        provider = edge.provider
        if edge.outcome is Outcome.DAMAGED:
            yield _not_found(graph, edge, edge.dll, "could not be read")
        elif provider and edge.outcome is Outcome.WRONG_MACHINE:
            wording = "{path} is for {new}, not {old} (WinError 193)"
            problem = on_edge(graph, edge, Rule.WRONG_MACHINE, wording)
            yield replace(problem, old=edge.importer.machine, new=provider.machine)
        elif edge.lacking:
            if explanation := _explanation(graph, edge):
                yield explanation
            else:
                wording = "{path} lacks {symbols:import} of {importers} (WinError 127)"
                problem = on_edge(graph, edge, Rule.IMPORT_NOT_FOUND, wording)
                yield replace(problem, aspect=edge.importer.machine)
        if provider and edge.outcome is Outcome.FOUND and not is_system_dll(edge.dll):
            yield from _mixed_flavours(graph, edge, provider)
        for entry, trail in edge.forwarded:
            if trail.dead_end and trail.end is not Outcome.ABSENT:
                yield _bad_forwarder(graph, edge, entry.label, trail)
    for module in graph.parents:
        yield from order_problems(module)
    yield from crash_problems(graph)
    yield from two_python_problems(graph)


def absence_problems(graph: LoadGraph) -> Iterator[Problem]:
    """Report the absent DLLs, for inputs that are meant to be whole."""
    is_ordered = graph.surroundings.has_search_order
    state = "is in no folder that is searched" if is_ordered else "is not among the inputs"
    for edge, dll in _absences(graph):
        explanation = _explanation(graph, edge) if edge.outcome is Outcome.ABSENT else None
        yield explanation or _not_found(graph, edge, dll, state)
    for edge in graph.edges:
        for entry, trail in edge.forwarded:
            if trail.dead_end and trail.end is Outcome.ABSENT:
                yield _bad_forwarder(graph, edge, entry.label, trail)


def absence_notes(graph: LoadGraph) -> list[NotChecked]:
    """Name the absent DLLs, for inputs that may be only part of a build."""
    absent = defaultdict(set)
    for edge, dll in _absences(graph):
        absent[edge.importer.name].add(dll)
    what = "What {importer} needs and the inputs lack"
    return [
        NotChecked(Message(what, importer=importer), needs_input=True, names=tuple(dlls))
        for importer, dlls in sorted(absent.items())
    ]


def requirement_notes(graph: LoadGraph) -> Iterator[NotChecked]:
    """Name the absent DLLs that a requirement of their importer's package is taken to bring."""
    for edge in graph.edges:
        is_absent = edge.outcome is Outcome.ASSUMED and not is_system_dll(edge.dll)
        if is_absent and (package := package_with(edge.dll, edge.importer.requirements)):
            what = "DLLs that the package's requirements bring, to judge by their names"
            yield NotChecked(what, needs_input=True, names=(f"{edge.dll.lower()} ({package})",))


def failing_imports(graph: LoadGraph, matcher: Matcher) -> Iterator[Result]:
    """Give a result, with its cause, for each import that is not met."""
    for edge in graph.edges:
        importer, provider = edge.importer, edge.provider
        astray = [entry for entry, trail in edge.forwarded if trail.dead_end]
        explanation = _explanation(graph, edge) if edge.lacking else None
        is_ordered = graph.surroundings.has_search_order
        for entry in astray if explanation and is_ordered else [*edge.lacking, *astray]:
            assert provider is not None
            need = Need(
                importer.name,
                Selector(entry.label, entry.name, entry.ordinal),
                provider.name,
                Location(importer.path),
                machine=importer.machine,
                at_load=True,
                is_private=True,
            )
            result = matcher.match_in(need, provider)
            # Whoever asks about an installation has no declaration to annotate.
            if entry not in astray and (explanation or is_ordered):
                advice = explanation.recommendation if explanation else Rule.IMPORT_NOT_FOUND.advice
                result = replace(result, remedy=advice)
            is_optional = importer in graph.delayed
            yield replace(result, circumstance=Circumstance.DELAYED) if is_optional else result


def _absences(graph: LoadGraph) -> Iterator[tuple[Edge, str]]:
    for edge in sorted(graph.edges, key=lambda edge: edge.dll.lower()):
        if edge.outcome is Outcome.ABSENT:
            yield edge, edge.dll
        for dll in sorted({t.dll for _, t in edge.forwarded if t.end is Outcome.ABSENT}):
            yield edge, dll


def _bad_forwarder(graph: LoadGraph, edge: Edge, export: str, trail: Trail) -> Problem:
    is_misfit = trail.end is Outcome.WRONG_MACHINE
    rule, code = (Rule.WRONG_MACHINE, 193) if is_misfit else (Rule.BROKEN_FORWARDER, 127)
    wording = "`{subject}` in {dll} {route} (WinError {code})"
    problem = on_edge(graph, edge, rule, wording, route=trail.dead_end, code=code)
    return replace(problem, subject=export, symbols=())


def _not_found(graph: LoadGraph, edge: Edge, dll: str, state: str) -> Problem:
    is_optional = graph.is_deferred(edge)
    dependents = () if is_optional else graph.dependents([edge.importer]) - {edge.importer}
    return Problem(
        Rule.DLL_NOT_FOUND,
        Message(
            "{dll} {state} (WinError {code}). {how} by {importers}. Chain: {chain}",
            state=state,
            code=193 if edge.outcome is Outcome.DAMAGED else 126,
            how="Delay-loaded" if is_optional else "Needed",
            chain=graph.chain(edge.importer, dll),
        ),
        dll,
        importers=(edge.importer.name,),
        dependents=frozenset(stable_dll_name(module.name) for module in dependents),
        location=Location(edge.importer.path),
        remedy=_where_to_get(graph, edge, dll),
        circumstance=Circumstance.DELAYED if is_optional else None,
    )


def _where_to_get(graph: LoadGraph, edge: Edge, dll: str) -> str:
    """Advise on an absent DLL. Empty where the rule's own advice will do."""
    around = graph.surroundings
    if edge.outcome is Outcome.DAMAGED:
        return f"Replace the damaged {dll}: build, download or install it again."
    if around.system and is_known_dll(dll):
        return f"Every Windows has it, so {around.system.path} is not a whole System32."
    if around.system and is_windows_dll(dll):
        return (
            "It is part of Windows, and may not be shipped. Add the feature that has it, such as "
            "the Media Feature Pack on an N edition, or use an edition that has it."
        )
    if confinement(edge.importer, dll.lower()):
        return f"Put it where the `/DEPENDENTLOADFLAG` of {edge.importer.name} lets Windows look."
    if not around.has_search_order and (hashed := graph.hashed_names.get(dll.lower())):
        return (
            f"It ships as {hashed}, and this import was not renamed with it. Repair the wheel "
            "with delvewheel's `--analyze-existing`, or keep the name with its `--no-mangle`."
        )
    if around.environment and (user := around.owner_of(edge.importer)):
        return (
            f"No installed package has it, so see what else {user.name} asks you to install. If "
            f"this machine has it, {how_to_add(around.environment, 'its folder')}."
        )
    return ""


def _cpp_runtime(module: Module) -> Flavour | None:
    """Tell which C++ runtime it imports. Only that one changes the layout of containers."""
    kinds = {is_debug_runtime_dll(dll) for dll in module.imported_dlls if dll.startswith("msvcp")}
    return None if len(kinds) != 1 else "debug" if kinds.pop() else "release"


def _mixed_flavours(graph: LoadGraph, edge: Edge, provider: Module) -> Iterator[Problem]:
    ours, theirs = _cpp_runtime(edge.importer), _cpp_runtime(provider)
    if ours and theirs and ours != theirs:
        wording = "{importer} uses the {old} C++ runtime, and {path} the {new} one"
        problem = on_edge(graph, edge, Rule.FLAVOURS_MIXED, wording)
        yield replace(problem, symbols=(), old=ours, new=theirs)
