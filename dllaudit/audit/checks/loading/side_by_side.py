"""DLLs that come from a side-by-side assembly, which a manifest has to ask for."""

from collections.abc import Iterator
from dataclasses import replace

from dllaudit.audit.checks.loading.edges import on_edge
from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.loader.redirection import (
    asks_for_common_controls_6,
    assembly_folders,
    folder_on_disk,
)
from dllaudit.audit.loader.search_order import Outcome, is_program
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.module import Module
from dllaudit.model.surroundings import Surroundings
from dllaudit.prose import Message, joined
from dllaudit.windows.assemblies import (
    COMMON_CONTROLS,
    assembly_with,
    comes_with_windows,
    common_controls_6_function,
    visual_cpp_of,
)

ASK_FOR_VERSION_6 = "Ask for Microsoft.Windows.Common-Controls 6.0 in the program's manifest."


def explain_side_by_side(graph: LoadGraph, edge: Edge) -> Problem | None:
    """Explain a failing import by the assembly that has it."""
    if edge.is_of_windows:
        return _without_version_6(graph, edge)
    assembly = assembly_with(edge.dll)
    if edge.outcome is not Outcome.ABSENT or assembly is None:
        return None
    wording = (
        "{dll} is not found (WinError 126 or 14001). It is part of the side-by-side assembly "
        "{assembly}, and WinSxS was not searched for that. Needed by {importers}"
    )
    problem = on_edge(graph, edge, Rule.DLL_NOT_FOUND, wording, assembly=assembly)
    return replace(problem, remedy=_how_to_get(assembly, edge.importer))


def common_controls_problems(graph: LoadGraph, surroundings: Surroundings) -> Iterator[Problem]:
    """Report the imports that need Common Controls 6, in a program that does not ask for it."""
    for edge in graph.edges:
        if edge.outcome is not Outcome.ASSUMED or edge.dll.lower() != COMMON_CONTROLS:
            continue
        if _program(graph, edge) and not gets_common_controls_6(graph, edge):
            yield from filter(None, [_without_version_6(graph, edge)])


def gets_common_controls_6(graph: LoadGraph, edge: Edge) -> bool:
    """Whether the importer, or anything that leads to it, asks for that version."""
    modules = filter(None, [*graph.lineage(edge.importer), _program(graph, edge)])
    return any(asks_for_common_controls_6(module, graph.surroundings) for module in modules)


def _program(graph: LoadGraph, edge: Edge) -> Module | None:
    *_, root = graph.lineage(edge.importer)
    return root if is_program(root) else graph.surroundings.program


def _without_version_6(graph: LoadGraph, edge: Edge) -> Problem | None:
    labels = (entry.label for entry in edge.lacking or edge.imports)
    functions = {
        label: name for label in labels if (name := common_controls_6_function(edge.dll, label))
    }
    if not functions:
        return None
    wording = (
        "{importer} imports {functions}, which only version 6 of {dll} has (WinError 127), and "
        "no manifest at hand asks for that version"
    )
    problem = on_edge(graph, edge, Rule.IMPORT_NOT_FOUND, wording, functions=(*functions.values(),))
    program = _program(graph, edge)
    # A program with no embedded manifest may have one beside it.
    is_manifest_known = program and (
        (program.image and program.image.assemblies is not None)
        or folder_on_disk(program, graph.surroundings)
    )
    if graph.is_deferred(edge):
        problem = replace(problem, circumstance=Circumstance.DELAYED)
    elif not is_manifest_known or gets_common_controls_6(graph, edge):
        problem = replace(problem, circumstance=Circumstance.UNCERTAIN)
    return replace(problem, symbols=tuple(functions), remedy=ASK_FOR_VERSION_6)


def absent_assembly(graph: LoadGraph) -> Problem | None:
    """Blame WinError 14001 on the assemblies that are neither Windows' own nor beside a binary."""
    wanted = {
        assembly: module
        for module in graph.parents
        for assembly, folder in assembly_folders(module, graph.surroundings).items()
        if not folder and not comes_with_windows(assembly)
    }
    if not wanted:
        return None
    return Problem(
        Rule.DLL_NOT_FOUND,
        Message(
            "a side-by-side assembly is probably not installed (WinError 14001): {importers} "
            "asks for {assemblies}",
            assemblies=tuple(f"{name} {version}".strip() for name, version in wanted),
        ),
        importers=tuple(sorted({module.name for module in wanted.values()})),
        aspect="side-by-side",
        remedy=joined(*dict.fromkeys(_how_to_get(a.name, m) for a, m in wanted.items())),
    )


def _how_to_get(assembly: str, user: Module) -> Message:
    year, is_debug = visual_cpp_of(assembly) or (None, False)
    if is_debug:
        advice = "Use a Release build: only Visual Studio {year} installs {assembly}."
    elif year:
        advice = "Install the latest Visual C++ {year} redistributable ({machine})."
    else:
        advice = "Install {assembly}, or put it in a folder of that name beside {user}."
    return Message(advice, year=year, assembly=assembly, machine=user.machine, user=user.name)
