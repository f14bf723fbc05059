"""The VC runtime must be there, and at least as new as the toolset of what imports it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from dllaudit.audit.checks.loading.edges import on_edge
from dllaudit.audit.checks.loading.packages import installer_command
from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.loader.search_order import Outcome
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.grouping import grouped
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.model.surroundings import Package, Surroundings
from dllaudit.prose import Message, Text
from dllaudit.windows.dlls import (
    is_debug_runtime_dll,
    is_openmp_llvm_dll,
    is_redistributable_dll,
    is_ucrt_dll,
)
from dllaudit.windows.runtime import (
    CONSTEXPR_MUTEX,
    CONSTEXPR_MUTEX_RUNTIME,
    Toolset,
    dotted,
    is_older,
    runtime_name,
    runtime_version,
    toolset_of,
)
from dllaudit.windows.symbols import runtime_symbol

_LOCKS = ("_Mtx_lock", "_Mtx_trylock")
_CONSTRUCTOR = "_Mtx_init_in_situ"
REPAIR_UCRT = (
    "Before Windows 10, install the Universal C Runtime's update, which the latest Visual C++ "
    "redistributable brings, and remove any ucrtbase.dll or api-ms-win-crt-*.dll from beside the "
    "program. From Windows 10 on it is part of Windows: update or repair that."
)


class Redistributable(NamedTuple):
    """The Visual C++ redistributable that some binaries need."""

    machine: str
    # The newest of their toolsets, as `14.42`. None where none states its own.
    version: str | None = None
    # The binaries with that toolset, and the runtime's DLLs that any of them imports.
    importers: tuple[str, ...] = ()
    dlls: tuple[str, ...] = ()

    def __str__(self) -> str:
        least = f", {self.version} or newer" if self.version else ""
        return f"Visual C++ redistributable ({self.machine}){least}"


def needed_redistributable(graph: LoadGraph) -> list[Redistributable]:
    """Work out the redistributable for each machine. A renamed copy of its DLLs needs none."""
    uses = (e for e in graph.edges if is_redistributable_dll(e.dll))
    outside = (edge for edge in uses if not runtime_name(edge.importer.name))
    by_machine = grouped(outside, lambda edge: _installer_machine(edge.importer))
    needed = []
    for machine, edges in sorted(by_machine.items()):
        newest = _newest_toolset(edges)
        importers = {edge.importer.name for edge in edges if toolset_of(edge.importer) == newest}
        dlls = {edge.dll.lower() for edge in edges}
        version = dotted(newest) if newest else None
        needed.append(Redistributable(machine, version, (*sorted(importers),), (*sorted(dlls),)))
    return needed


def crash_problems(graph: LoadGraph) -> Iterator[Problem]:
    """Report each copy of the runtime that is known to crash, and for which importers."""
    wording = (
        ". Locking a `std::mutex` that was compiled by 14.40 or later crashes in this "
        "runtime: WinError 1114 while loading, or 0xC0000005 later"
    )
    for runtime, edges in _users_by_runtime(graph).items():
        if crashing := [edge for edge in edges if _crashes(runtime, edge)]:
            problem = _too_old(runtime, crashing, graph.surroundings, wording)
            yield replace(problem, aspect="mutex", circumstance=_doubt_of_crash(graph, crashing))


def runtime_problems(graph: LoadGraph, surroundings: Surroundings) -> Iterator[Problem]:
    """Report each copy that is older than its importers, and is not known to break them."""
    wording = ". Microsoft does not support that, though every import is there"
    for runtime, edges in _users_by_runtime(graph).items():
        outdated = [
            edge
            for edge in edges
            if is_older(runtime, toolset_of(edge.importer))
            if not _crashes(runtime, edge) and not _is_usual(edge, surroundings)
        ]
        if outdated:
            problem = _too_old(runtime, outdated, surroundings, wording)
            yield replace(problem, circumstance=Circumstance.UNCERTAIN)


def _users_by_runtime(graph: LoadGraph) -> dict[Module, list[Edge]]:
    """Group, by copy of the runtime, the edges that find all their imports in it."""
    users = defaultdict(list)
    for edge in graph.edges:
        runtime = edge.provider
        if not runtime or edge.outcome is not Outcome.FOUND or edge.lacking:
            continue
        if runtime_name(runtime.name) and not runtime_name(edge.importer.name):
            users[runtime].append(edge)
    return users


def _crashes(runtime: Module, edge: Edge) -> bool:
    return locks_unconstructed_mutex(edge) and is_older(runtime, CONSTEXPR_MUTEX_RUNTIME)


def explain_runtime(graph: LoadGraph, edge: Edge) -> Problem | None:
    """Explain a DLL of the runtime that is absent or lacks exports."""
    surroundings = graph.surroundings
    if edge.outcome is Outcome.ABSENT:
        return _absent(graph, edge, surroundings)
    runtime, symbols = edge.provider, tuple(entry.label for entry in edge.lacking)
    if symbols and is_ucrt_dll(edge.dll):
        wording = (
            "{path}, of the Universal C Runtime, is old or damaged. It lacks {symbols:import} of "
            "{importers} (WinError 127)"
        )
        problem = on_edge(graph, edge, Rule.RUNTIME_TOO_OLD, wording)
        return replace(problem, aspect="exports", remedy=REPAIR_UCRT)
    if not runtime or not symbols or not runtime_name(runtime.name):
        return None
    if not is_older(runtime, toolset_of(edge.importer)) and not any(map(runtime_symbol, symbols)):
        return None
    wording = ". It lacks {symbols:import} (WinError 127): {symbols}"
    return replace(
        _too_old(runtime, [edge], surroundings, wording),
        symbols=symbols,
        aspect="exports",
        circumstance=Circumstance.DELAYED if graph.is_deferred(edge) else None,
    )


def _absent(graph: LoadGraph, edge: Edge, surroundings: Surroundings) -> Problem | None:
    dll, rule = edge.dll.lower(), Rule.DLL_NOT_FOUND
    remedy: Text
    if is_debug_runtime_dll(dll):
        nature = "It is part of the debug runtime, which comes with no redistributable"
        remedy = "Use a Release build. A Debug build runs only where Visual Studio is installed."
    elif is_openmp_llvm_dll(dll):
        nature = "It is the runtime of `/openmp:llvm`, which comes with no redistributable"
        remedy = (
            "Use a version that does not import it, or rebuild with `/openmp` or with an OpenMP "
            "runtime that may be shipped. Only Visual Studio's C++ tools install this one."
        )
    elif is_ucrt_dll(dll):
        nature, remedy = "It is part of the Universal C Runtime", REPAIR_UCRT
    elif is_redistributable_dll(dll):
        nature = "It is part of the Visual C++ redistributable"
        machine = _installer_machine(edge.importer)
        needed = (r for r in needed_redistributable(graph) if r.machine == machine)
        remedy = Message("Install the {it}.", it=str(next(needed, Redistributable(machine))))
        # `vcruntime140_1.dll` and its like were added to the redistributable over the years.
        elder = dll.partition("_")[0] + ".dll"
        if "_" in dll and surroundings.system and surroundings.system.get(elder):
            rule = Rule.RUNTIME_TOO_OLD
            nature = "The Visual C++ redistributable that is installed is too old to have it"
    else:
        return None
    is_optional = graph.is_deferred(edge)
    return Problem(
        rule,
        Message(
            "{dll} is not found (WinError 126). {nature}. {how} by {importers}. Chain: {chain}",
            nature=nature,
            how="Delay-loaded" if is_optional else "Needed",
            chain=graph.chain(edge.importer, edge.dll),
        ),
        dll,
        importers=(edge.importer.name,),
        location=Location(edge.importer.path),
        remedy=remedy,
        circumstance=Circumstance.DELAYED if is_optional else None,
    )


def _too_old(
    runtime: Module, edges: list[Edge], surroundings: Surroundings, effect: str
) -> Problem:
    version, toolset = runtime_version(runtime), _newest_toolset(edges)
    owner = surroundings.owner_of(runtime)
    wording = "{path}, of {owner}," if owner else "{path}"
    wording += " is version {old}" if version else " states no version"
    wording += ", and is loaded for {importers}"
    if toolset:
        wording += ", built with toolset {new}"
    if len({toolset_of(edge.importer) for edge in edges}) > 1:
        wording += " at the newest"
    return Problem(
        Rule.RUNTIME_TOO_OLD,
        Message(wording + effect, owner=str(owner)),
        runtime.name,
        importers=tuple(sorted({edge.importer.name for edge in edges})),
        old=dotted(version) if version else None,
        new=dotted(toolset) if toolset else None,
        path=runtime.path,
        location=Location(edges[0].importer.path),
        remedy=_remedy(runtime, dotted(toolset) if toolset else None, surroundings),
    )


def _remedy(runtime: Module, least: str | None, surroundings: Surroundings) -> Message:
    needed = str(Redistributable(_installer_machine(runtime), least))
    if surroundings.system and surroundings.system.get(runtime.name) is runtime:
        return Message("Install the {it}.", it=needed)
    if owner := surroundings.owner_of(runtime):
        if owner.installer != "conda":
            action, advice = "upgrade", "Run {run}, which brings this copy."
        elif _was_overwritten(runtime, owner):
            action, advice = "reinstall", "Run {run}: its file was overwritten."
        else:
            action, advice = "upgrade", "Run {run}: its copy is taken before the one in System32."
        return Message(advice, run=installer_command(owner.installer, action, owner.name))
    if not is_redistributable_dll(runtime.name):
        advice = "Ship the {dll} of the toolset that builds its importers."
        return Message(advice, dll=runtime_name(runtime.name))
    advice = "Replace this copy with that of the {it}, or delete it and install that."
    return Message(advice, it=needed)


def _was_overwritten(runtime: Module, owner: Package) -> bool:
    """Whether the file is older than its conda package, whose version is that of its files."""
    stated = re.match(r"14\.(\d+)\.", owner.version)
    return stated is not None and is_older(runtime, (14, int(stated[1])))


def locks_unconstructed_mutex(edge: Edge) -> bool:
    """Whether the importer locks a `std::mutex` without calling the runtime's constructor."""
    names = {entry.name for entry in edge.imports}
    toolset = toolset_of(edge.importer) or CONSTEXPR_MUTEX
    return toolset >= CONSTEXPR_MUTEX and _CONSTRUCTOR not in names and not names.isdisjoint(_LOCKS)


def _doubt_of_crash(graph: LoadGraph, edges: list[Edge]) -> Circumstance | None:
    """Find a reason to doubt a crash: a binary of an unknown toolset may be old and harmless."""
    known = [edge for edge in edges if toolset_of(edge.importer)]
    if not known:
        return Circumstance.UNCERTAIN
    return Circumstance.DELAYED if all(graph.is_deferred(edge) for edge in known) else None


def _is_usual(edge: Edge, surroundings: Surroundings) -> bool:
    """Whether healthy installations have such an older copy, which users cannot replace."""
    runtime, importer = edge.provider, edge.importer
    assert runtime is not None
    home = surroundings.environment.home if surroundings.environment else None
    # Python's own serves every extension, of however new a toolset.
    if home and runtime.name.lower().startswith("vcruntime") and home.get(runtime.name) is runtime:
        return True
    owner = surroundings.owner_of(runtime)
    # A renamed copy serves only the binaries that were tested with it, as in numpy and pandas.
    is_private = runtime_name(runtime.name) != runtime.name.lower()
    return is_private or (owner is not None and owner is surroundings.owner_of(importer))


def _newest_toolset(edges: list[Edge]) -> Toolset | None:
    return max(filter(None, (toolset_of(edge.importer) for edge in edges)), default=None)


def _installer_machine(module: Module) -> str:
    return "arm64" if module.machine.startswith("arm64") else module.machine
