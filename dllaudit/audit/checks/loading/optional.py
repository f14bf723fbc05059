"""The faults of loading that a release's users need not meet."""

from collections import defaultdict
from dataclasses import replace
from typing import TypeVar

from dllaudit.audit.loader.graph import Edge, LoadGraph, reached
from dllaudit.audit.loader.search_order import Outcome
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.build import stable_dll_name
from dllaudit.model.module import Module
from dllaudit.names.library_names import name_differences
from dllaudit.windows.flavours import debug_twins
from dllaudit.windows.packages import is_obtainable
from dllaudit.windows.wheels import strays

_P = TypeVar("_P", bound=Problem)
_REMEDIES = {
    Circumstance.DEBUG_TWIN: "Leave the debug twin out, unless developers are meant to link it.",
    Circumstance.STRAY: "Leave it out of the wheel. If your code loads it by its path, mend this.",
    Circumstance.OLD: "If users have to install it, tell them, and vouch for it with `--assume`.",
}


class Excuses:
    """Marks the faults of unused binaries, and to DLLs that were absent before."""

    def __init__(self, graph: LoadGraph, earlier: LoadGraph | None = None) -> None:
        """`earlier` is the graph of the last release."""
        self._graph, self._earlier = graph, earlier
        self._unused = {m.path: why for m, why in unused_binaries(graph).items()}
        self._absences = {
            (edge.importer.path, edge.dll.lower()): edge
            for edge in graph.edges
            if edge.outcome is Outcome.ABSENT and not edge.is_delayed
        }

    def applied(self, problem: _P) -> _P:
        why = None if problem.circumstance else self._circumstance(problem)
        return replace(problem, circumstance=why, remedy=_REMEDIES[why]) if why else problem

    def _circumstance(self, problem: Problem) -> Circumstance | None:
        path = problem.location.path if problem.location else ""
        unused = self._unused.get(path)
        edge = self._absences.get((path, (problem.dll or "").lower()))
        if edge is None or problem.rule is not Rule.DLL_NOT_FOUND:
            # A problem of several importers points at the first only.
            return unused if unused is Circumstance.STRAY and len(problem.importers) < 2 else None
        if unused is Circumstance.DEBUG_TWIN:
            return unused
        if self._ships_renamed(edge):
            return None
        return unused or (Circumstance.OLD if self._was_absent(edge) else None)

    def _ships_renamed(self, edge: Edge) -> bool:
        """Whether the absent DLL is there under another name, and so was meant to be found."""
        wanted = stable_dll_name(edge.dll)
        return any(
            name_differences(wanted, stable_dll_name(module.name)) is not None
            or all(entry.name in module.by_name for entry in edge.imports)
            for module in self._graph.roots
            if module is not edge.importer and edge.dll.lower() not in module.imported_dlls
        )

    def _was_absent(self, edge: Edge) -> bool:
        """Whether each binary that cannot load without the DLL could not in the last release."""
        if self._earlier is None or not is_obtainable(edge.dll):
            return False
        before = [
            each.importer
            for each in self._earlier.edges
            if each.outcome is Outcome.ABSENT and not each.is_delayed
            if each.dll.lower() == edge.dll.lower()
        ]
        return _dependents(self._graph, [edge.importer]) <= _dependents(self._earlier, before)


def unused_binaries(graph: LoadGraph) -> dict[Module, Circumstance]:
    """Find the debug twins and the strays that no other binary imports."""
    spare = dict.fromkeys(strays(graph.roots), Circumstance.STRAY)
    spare |= dict.fromkeys(debug_twins(graph.roots), Circumstance.DEBUG_TWIN)
    loads: dict[Module, list[Module]] = defaultdict(list)
    for edge in graph.edges if spare else ():
        loads[edge.importer] += edge.loaded
    used = reached((root for root in graph.roots if root not in spare), loads)
    return {module: why for module, why in spare.items() if module not in used}


def _dependents(graph: LoadGraph, modules: list[Module]) -> set[tuple[str, str]]:
    """Name these binaries, and those that cannot load without them, each with its machine."""
    return {(stable_dll_name(m.name), m.machine) for m in graph.dependents(modules)}
