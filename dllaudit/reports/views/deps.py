"""The report of a load: that of any audit, with the graph as a tree, a picture and JSON."""

from dataclasses import replace
from typing import TYPE_CHECKING

from dllaudit.audit.checks.loading.vc_runtime import needed_redistributable
from dllaudit.audit.checks.loading.windows_version import oldest_windows
from dllaudit.audit.commands.deps import Deps
from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.results import Audit
from dllaudit.model.module import Module
from dllaudit.model.surroundings import WindowsVersion
from dllaudit.prose import listing
from dllaudit.reports.document import Document, Notes, Section, View
from dllaudit.reports.views import audit, records
from dllaudit.reports.views.load_graph import Uses, picture, tree
from dllaudit.windows.versions import version_name

if TYPE_CHECKING:
    from dllaudit.reports.shapes import DepsJson, EdgeJson, LoadedJson


def view(outcome: Audit) -> View:
    """Show an audit, with its load graph if it has one."""
    if not isinstance(outcome, Deps):
        return audit.view(outcome)
    return replace(
        audit.view(outcome),
        document=lambda: _document(outcome),
        json=lambda: records.dump(_json(outcome)),
    )


def _document(deps: Deps) -> Document:
    document = audit.document(deps)
    uses = Uses(deps)
    if not uses.roots:
        return document
    sections = [Section("Load graph", [picture(uses)], "graph")]
    if deps.show_tree:
        loads = tree(uses)
        sections.append(Section("What loads", [loads], "tree"))
        sections.append(Section("What it needs", [Notes(_needs(deps.graph))], "needs"))
        # The tree was asked for, so it is whole and takes no room from the findings.
        document.terminal_lines = (document.terminal_lines or 0) + len(loads.branches)
    after_problems = sum(section.anchor == "problems" for section in document.sections)
    document.sections[after_problems:after_problems] = sections
    return document


def _needs(graph: LoadGraph) -> list[str]:
    lines = ["No import is known to be newer than Windows 7."]
    if oldest := oldest_windows(graph):
        uses = dict.fromkeys(f"`{use.symbol}` in {use.importer.name}" for use in oldest.imports)
        lines = [f"{version_name(oldest.version)} or newer, for {listing([*uses], 2)}."]
    runtimes = [
        f"The {runtime}, for {listing([*runtime.importers], 2)}."
        for runtime in needed_redistributable(graph)
    ]
    return lines + (runtimes or ["No binary imports from the Visual C++ redistributable."])


def _as_option(version: WindowsVersion) -> str:
    """Spell a version of Windows as `--windows` takes it."""
    name = version_name(version).removeprefix("Windows ")
    return ".".join(map(str, version)) if "build" in name else name


def _json(deps: Deps) -> "DepsJson":
    graph = deps.graph
    oldest = oldest_windows(graph)
    providers = [edge.provider for edge in graph.edges if edge.provider]
    return {
        **audit.audit_json(deps),
        "oldest_windows": _as_option(oldest.version) if oldest else None,
        "redistributable": [
            {"machine": runtime.machine, "version": runtime.version, "dlls": [*runtime.dlls]}
            for runtime in needed_redistributable(graph)
        ],
        "nodes": [_node(module, deps) for module in dict.fromkeys([*graph.parents, *providers])],
        "edges": [_edge(edge) for edge in graph.edges],
    }


def _node(module: Module, deps: Deps) -> "LoadedJson":
    owner = deps.surroundings.owner_of(module)
    return {
        "name": module.name,
        "path": module.path,
        "package": owner.name if owner else None,
        "package_version": owner.version if owner else None,
        "version": module.file_version,
    }


def _edge(edge: Edge) -> "EdgeJson":
    onward = (module.path for _, trail in edge.forwarded for module in trail.modules)
    return {
        "importer": edge.importer.path,
        "dll": edge.dll,
        "path": edge.provider.path if edge.provider else None,
        "outcome": edge.outcome.name.lower().replace("_", "-"),
        "source": edge.source,
        "delayed": edge.is_delayed,
        "lacking": [entry.label for entry in edge.lacking],
        "forwards_to": list(dict.fromkeys(onward)),
    }
