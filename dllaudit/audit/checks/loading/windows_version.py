"""Imports that an older Windows does not have."""

from collections.abc import Iterator
from typing import NamedTuple

from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.loader.search_order import Outcome
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.grouping import grouped
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.model.surroundings import Surroundings, WindowsVersion
from dllaudit.prose import Message
from dllaudit.windows.dlls import is_api_set, is_known_dll, is_windows_dll
from dllaudit.windows.runtime import runtime_name
from dllaudit.windows.versions import first_windows, may_be_too_new, version_name


class DatedImport(NamedTuple):
    importer: Module
    dll: str
    symbol: str
    version: WindowsVersion
    # Only a delay import leads to it.
    is_optional: bool


class OldestWindows(NamedTuple):
    version: WindowsVersion
    # Those that no earlier version has.
    imports: list[DatedImport]


def oldest_windows(graph: LoadGraph) -> OldestWindows | None:
    """Find the oldest Windows that can load the graph. None if that may be Windows 7."""
    needed = [entry for entry in _dated_imports(graph) if not entry.is_optional]
    if not needed:
        return None
    version = max(entry.version for entry in needed)
    return OldestWindows(version, [entry for entry in needed if entry.version == version])


def windows_problems(graph: LoadGraph, surroundings: Surroundings) -> Iterator[Problem]:
    """Report the imports that are too new for the oldest Windows, by binary and DLL."""
    oldest = surroundings.windows
    if oldest is None:
        return
    too_new = (entry for entry in _dated_imports(graph) if entry.version > oldest)
    groups = grouped(too_new, lambda entry: (entry.importer, entry.dll, entry.is_optional))
    for (importer, dll, is_optional), entries in groups.items():
        entries.sort(key=lambda entry: entry.version, reverse=True)
        wording = "{importer} needs {new}, and must work on {old}. From {dll} it imports {dated}"
        if is_optional:
            wording += ", on first use of a delay import"
        yield Problem(
            Rule.WINDOWS_TOO_OLD,
            Message(wording, dated=tuple(_dated(entry.symbol, entry.version) for entry in entries)),
            dll,
            importers=(importer.name,),
            old=version_name(oldest),
            new=version_name(entries[0].version),
            symbols=tuple(entry.symbol for entry in entries),
            location=Location(importer.path),
            aspect="delayed" if is_optional else None,
            circumstance=Circumstance.DELAYED if is_optional else None,
        )


def explain_windows(graph: LoadGraph, edge: Edge) -> Problem | None:
    """Explain a DLL of Windows that System32 lacks, or has without some exports."""
    system = graph.surroundings.system
    if system is None or not is_windows_dll(edge.dll):
        return None
    if edge.lacking and edge.provider is system.get(edge.dll):
        wording = "{path} lacks {dated}, which {importer} imports (WinError 127)"
    elif edge.outcome is Outcome.ABSENT and first_windows(edge.dll, None):
        wording = "This Windows has no {dll}, which {importer} imports (WinError 126)"
    else:
        return None
    versions = {entry.label: first_windows(edge.dll, entry.name) for entry in edge.lacking}
    newest = max(filter(None, [*versions.values(), first_windows(edge.dll, None)]), default=None)
    is_optional = graph.is_deferred(edge)
    return Problem(
        Rule.WINDOWS_TOO_OLD,
        Message(
            wording + (". It needs {new}" if newest else "") + ". Chain: {chain}",
            dated=tuple(_dated(*pair) for pair in versions.items()),
            chain=graph.chain(edge.importer, edge.dll),
        ),
        edge.dll.lower(),
        importers=(edge.importer.name,),
        new=version_name(newest) if newest else None,
        symbols=tuple(versions),
        path=edge.provider.path if edge.provider else None,
        location=Location(edge.importer.path),
        circumstance=Circumstance.DELAYED if is_optional else None,
    )


def _dated(symbol: str, version: WindowsVersion | None) -> str:
    return f"`{symbol}` ({version_name(version)})" if version else f"`{symbol}`"


def _dated_imports(graph: LoadGraph) -> Iterator[DatedImport]:
    shipped = {edge.provider for edge in graph.edges if _is_shipped(graph, edge)}
    for edge in graph.edges:
        importer = edge.importer
        is_optional = graph.is_deferred(edge)
        for _, trail in edge.forwarded:
            if trail.end is Outcome.ASSUMED:
                symbol = trail.steps[-1].rpartition(".")[2]
                if version := first_windows(trail.dll, symbol):
                    yield DatedImport(importer, trail.dll.lower(), symbol, version, is_optional)
        if not may_be_too_new(edge.dll) or _is_replaced(graph, edge) or is_api_set(importer.name):
            continue
        # Redistributables are copied whole, with files that nothing loads.
        if runtime_name(importer.name) and importer not in shipped:
            continue
        for entry in edge.imports:
            if version := first_windows(edge.dll, entry.name):
                yield DatedImport(importer, edge.dll.lower(), entry.label, version, is_optional)


def _is_shipped(graph: LoadGraph, edge: Edge) -> bool:
    system = graph.surroundings.system
    return edge.outcome is Outcome.FOUND and not (system and system.get(edge.dll) is edge.provider)


def _is_replaced(graph: LoadGraph, edge: Edge) -> bool:
    """Whether the build has its own copy, as of `d3dcompiler_47.dll` or `icuuc.dll`."""
    return _is_shipped(graph, edge) and not is_known_dll(edge.dll)
