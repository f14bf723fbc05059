"""The report of a load: that of any audit, with the graph as a tree, a picture and JSON."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from dllaudit.audit.checks.loading.vc_runtime import needed_redistributable
from dllaudit.audit.checks.loading.windows_version import oldest_windows
from dllaudit.audit.commands.deps import Deps
from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.loader.search_order import Outcome, Source
from dllaudit.audit.problem import Problem
from dllaudit.audit.results import Audit
from dllaudit.audit.rules import Rule
from dllaudit.grouping import grouped
from dllaudit.model.module import Module
from dllaudit.model.surroundings import Surroundings, WindowsVersion
from dllaudit.prose import count_of, listing
from dllaudit.reports.document import (
    VERDICTS,
    Arrow,
    Box,
    Branch,
    Document,
    Notes,
    Picture,
    Section,
    Tone,
    Tree,
    View,
)
from dllaudit.reports.views import audit, records
from dllaudit.reports.wording import commas
from dllaudit.windows.dlls import is_api_set, is_windows_dll, without_api_sets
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
    links = Links(deps)
    if not links.roots:
        return document
    sections = [Section("Load graph", [picture(links)], "graph")]
    if deps.show_tree:
        loads = tree(links)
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


_WINDOWS_DLLS_NAMED = 3
_REASONS: dict[Source | None, str] = {
    Source.LOADED: "loaded already",
    Source.BESIDE: "beside what is loaded",
    Source.PROGRAM: "beside the program",
    Source.PACKAGE: "in an added folder",
    Source.SYSTEM: "in System32",
    Source.PATH: "on PATH",
    Source.ANYWHERE: "among the inputs",
    Source.OFF_PATH: "in no folder that is searched",
}
# More than fit on a screen or a page cannot be followed by eye.
_MOST_BOXES = 24
_MOST_ARROWS = 32
_LONGEST_FOLDER = 24
_RIVALS_NAMED = 3
_OF_RIVALS = (Rule.SHADOWED_DLL, Rule.RUNTIME_TOO_OLD)
_FOLDS = {"Windows": "of Windows", "Assumed": "assumed"}
_WORST_FIRST: list[Tone | None] = ["fail", "warn", "skip", None]
_PROBLEMS = {
    Outcome.ABSENT: "not found",
    Outcome.DAMAGED: "unreadable",
    Outcome.WRONG_MACHINE: "for another machine",
}


@dataclass(frozen=True, eq=False)
class Link:
    """One binary's use of one DLL. That of a root has no importer."""

    importer: Module | None
    name: str
    module: Module | None
    # Why this copy won.
    source: Source | None = None
    is_delayed: bool = False
    # The DLL whose forwarder leads here.
    forwarder: str = ""
    problem: str = ""
    tone: Tone | None = None
    # Other copies that have all that the importer needs.
    rivals: tuple[Module, ...] = ()


class Links:
    """The imports of a load graph, each marked with its findings."""

    def __init__(self, deps: Deps) -> None:
        self.deps = deps
        self._findings = grouped(deps.findings, lambda finding: (finding.dll or "").lower())
        self.roots = [
            self._marked(Link(None, module.name, module))
            for module, parent in deps.graph.parents.items()
            if parent is None
        ]
        self.of: dict[Module, list[Link]] = defaultdict(list)
        for edge in deps.graph.edges:
            self.of[edge.importer] += map(self._marked, _links(edge))
        # Where each binary was first reached, which is where it is shown in full.
        self.first = {root.module: root for root in self.roots}
        for link in self.all:
            if link.module and deps.graph.parents.get(link.module) is link.importer:
                self.first.setdefault(link.module, link)

    @property
    def all(self) -> list[Link]:
        return [*self.roots, *(link for links in self.of.values() for link in links)]

    def path_to(self, link: Link) -> list[Link]:
        """Return the links from a root to this one."""
        path = [link]
        while path[-1].importer in self.first:
            path.append(self.first[path[-1].importer])
        return path[::-1]

    def fold_of(self, link: Link) -> str | None:
        """Return the heading under which a link is only named. A marked one is never folded."""
        if link.tone:
            return None
        if link.module and link.source is not Source.SYSTEM:
            return None
        if is_windows_dll(link.name) or is_api_set(link.name):
            return "Windows"
        return None if link.module else "Assumed"

    def _marked(self, link: Link) -> Link:
        findings = [f for f in self._findings.get(link.name.lower(), ()) if _concerns(f, link)]
        if not findings and not link.problem:
            return link
        severities = {finding.severity for finding in findings}
        if not findings:
            # One finding can stand for several DLLs, and names only one of them.
            is_optional = link.is_delayed or link.importer in self.deps.graph.delayed
            severities = {"warning" if is_optional or self.deps.passed else "error"}
        tone: Tone = "skip"
        if any(severities):
            tone = "fail" if "error" in severities else "warn"
        rules = ", ".join(dict.fromkeys(finding.rule for finding in findings))
        is_shadowed = any(finding.rule in _OF_RIVALS for finding in findings)
        rivals = link.rivals if is_shadowed else ()
        return replace(link, tone=tone, problem=link.problem or rules, rivals=rivals)


def _concerns(finding: Problem, link: Link) -> bool:
    if link.importer and finding.importers and link.importer.name not in finding.importers:
        return False
    is_served = link.module and not link.problem
    if is_served and finding.rule in (Rule.DLL_NOT_FOUND, Rule.IMPORT_NOT_FOUND):
        return False
    # Where the order is unknown, the copy at fault is not the one in the graph.
    if finding.rule is Rule.SHADOWED_DLL:
        return link.importer is not None
    return not (finding.path and link.module) or finding.path == link.module.path


def _links(edge: Edge) -> Iterator[Link]:
    name = edge.provider.name if edge.provider else edge.dll
    problem = _PROBLEMS.get(edge.outcome, "")
    if edge.lacking:
        problem = f"lacks {count_of(len(edge.lacking), 'import')}"
    elif dead_ends := sum(bool(trail.dead_end) for _, trail in edge.forwarded):
        problem = count_of(dead_ends, "broken forwarder")
    link = Link(edge.importer, name, edge.provider, edge.source, edge.is_delayed)
    rivals = (copy for copy in edge.rivals if all(map(copy.export_for, edge.lacking)))
    yield replace(link, problem=problem, rivals=tuple(rivals))
    onward = replace(link, source=None, forwarder=name)
    trails = [trail for _, trail in edge.forwarded]
    for module in dict.fromkeys(module for trail in trails for module in trail.modules):
        if module is not edge.provider:
            yield replace(onward, name=module.name, module=module)
    for dll in sorted({trail.dll for trail in trails if trail.end is Outcome.ABSENT}):
        yield replace(onward, name=dll, module=None, problem=_PROBLEMS[Outcome.ABSENT])


def tree(links: Links) -> Tree:
    """Draw what loads and from where, in ASCII, which every console can show."""
    branches = []
    # Each with what is drawn before it, and before its children.
    pending: list[tuple[Link | str, str, str]] = [(root, "", "") for root in links.roots[::-1]]
    while pending:
        entry, stem, indent = pending.pop()
        if isinstance(entry, str):
            branches.append(Branch(stem, entry))
            continue
        branches.append(Branch(stem, _described(entry, links), entry.tone, entry.problem))
        if entry.module and links.first.get(entry.module) is entry:
            for position, child in enumerate(_children(links.of[entry.module], links)[::-1]):
                fork, below = ("+- ", "|  ") if position else ("\\- ", "   ")
                pending.append((child, indent + fork, indent + below))
    return Tree(branches)


def _children(imports: list[Link], links: Links) -> list[Link | str]:
    """List the imports that get a line of their own, then lines that only name the rest."""
    shown: list[Link | str] = []
    folds = defaultdict(list)
    for link in imports:
        if fold := links.fold_of(link):
            folds[fold].append(link)
        elif link.tone or link.forwarder or links.first.get(link.module) is link:
            shown.append(link)
        else:
            folds["Shown elsewhere"].append(link)
    if repeated := folds["Shown elsewhere"]:
        shown.append(f"Shown elsewhere: {_names(repeated)}")
    rest = []
    if own := without_api_sets(link.name.lower() for link in folds["Windows"]):
        rest.append(f"Windows: {listing(sorted(own), _WINDOWS_DLLS_NAMED)}")
    if assumed := folds["Assumed"]:
        rest.append(f"Assumed: {_names(assumed).lower()}")
    return [*shown, ". ".join(rest)] if rest else shown


def _names(links: list[Link]) -> str:
    return ", ".join(f"{link.name} (delayed)" if link.is_delayed else link.name for link in links)


def _described(link: Link, links: Links) -> str:
    text = link.name
    facts = []
    if module := link.module:
        text += f" in {_folder(module)}"
        version = module.file_version
        facts += [str(links.deps.surroundings.owner_of(module) or "")]
        facts += [f"file version {version}" if version else "", _REASONS.get(link.source, "")]
    if link.is_delayed:
        facts.append("delayed")
    if link.forwarder:
        facts.append(f"forwarded by {link.forwarder}")
    return f"{text} ({'; '.join(filter(None, facts))})" if any(facts) else text


def picture(links: Links) -> Picture:
    """Choose the part of the graph to draw, and what its boxes say."""
    unfolded = [link for link in links.all if not links.fold_of(link)]
    marked = sorted((link for link in unfolded if link.tone), key=_rank)
    if len({_target(link) for link in unfolded}) <= _MOST_BOXES:
        drawn, caption = unfolded, ""
    else:
        drawn = _paths(_each_dll_first(marked) or _largest_first(unfolded, links), links)
        part = "what leads to a finding" if marked else "the roots that load most"
        caption = f"The graph is large, so this shows only {part}. `--tree` lists all of it."
    if sum(link.importer is not None for link in drawn) > _MOST_ARROWS:
        drawn = [link for link in drawn if link.tone or links.first.get(link.module) is link]
        caption += " Of the healthy imports of a DLL, only the first is shown."
    legend = "Each arrow leads from a binary to a DLL that it loads."
    if any(link.is_delayed or link.forwarder for link in drawn):
        legend += " A dashed arrow is a delay import, and a dotted one follows a forwarder."
    # The worst is entered last, and so it stays.
    tones = {step: link.tone for link in marked[::-1] for step in links.path_to(link)}
    tones |= {link: link.tone for link in marked}
    boxes: dict[Hashable, Box] = {}
    copies = Counter(m.name.lower() for m in {link.module for link in drawn} if m)
    for link in sorted(drawn, key=_rank):
        boxes.setdefault(_target(link), _box(link, links, copies[link.name.lower()] > 1))
    places = {target: place for place, target in enumerate(boxes)}
    arrows = [
        Arrow(places[link.importer], places[_target(link)], tones.get(link), _style(link))
        for link in drawn
        if link.importer in places and link.importer is not link.module
    ]
    return Picture(caption.strip(), legend, list(boxes.values()), arrows)


def _target(link: Link) -> Hashable:
    return link.module or link.name.lower()


def _rank(link: Link) -> int:
    return _WORST_FIRST.index(link.tone)


def _style(link: Link) -> str:
    if link.is_delayed:
        return "delayed"
    return "forwarded" if link.forwarder else ""


def _each_dll_first(marked: list[Link]) -> list[Link]:
    """Take the DLLs in turns, so that one which 200 binaries miss leaves room for other faults."""
    seen: Counter[Hashable] = Counter()
    turns = {}
    for link in marked:
        turns[link] = seen[_target(link)]
        seen[_target(link)] += 1
    return sorted(marked, key=turns.__getitem__)


def _largest_first(unfolded: list[Link], links: Links) -> list[Link]:
    roots = {link: links.path_to(link)[0] for link in unfolded}
    order = {root: n for n, (root, _) in enumerate(Counter(roots.values()).most_common())}
    return sorted(unfolded, key=lambda link: order[roots[link]])


def _paths(wanted: list[Link], links: Links) -> list[Link]:
    """Collect paths to as many wanted links as fit. Of one that is too long, keep the end."""
    drawn: dict[Link, None] = {}
    targets: set[Hashable] = set()
    for link in wanted:
        path = links.path_to(link)[-_MOST_BOXES:]
        if len(more := targets.union(map(_target, path))) <= _MOST_BOXES:
            targets = more
            drawn |= dict.fromkeys(path)
    return list(drawn)


def _box(link: Link, links: Links, has_namesake: bool) -> Box:
    lines = [f"{VERDICTS[link.tone]} {link.problem}"] if link.tone else []
    if module := link.module:
        if link.tone:
            lines += _copies(link, module, links.deps.surroundings)
        else:
            version = module.file_version and f"version {module.file_version}"
            lines.append(f"in {_short_folder(module)}" if has_namesake else "")
            lines.append(str(links.deps.surroundings.owner_of(module) or version or ""))
        lines.append(_folded(module, links))
    path = link.module.path if link.module else link.name
    return Box(link.name, [line for line in lines if line], path, link.tone)


def _copies(link: Link, taken: Module, surroundings: Surroundings) -> Iterator[str]:
    """Say where the copy at fault lies and whose it is, and the same of those that it hides."""

    def copy(module: Module, reason: str | None = None) -> str:
        owner, version = surroundings.owner_of(module), module.file_version
        package = f"of {owner or 'no package'}" if surroundings.environment else ""
        facts = commas(reason, package, version and f"file version {version}")
        return f"the copy in {_folder(module)}" + (f" ({facts})" if facts else "")

    is_known = surroundings.has_search_order and link.source is not Source.OFF_PATH
    yield f"{'Loaded' if is_known else 'Found'}: {copy(taken, _REASONS.get(link.source))}"
    for rival in link.rivals[:_RIVALS_NAMED]:
        yield f"{'It hides' if is_known else 'Or else'}: {copy(rival)}"
    if rest := link.rivals[_RIVALS_NAMED:]:
        yield f"and {count_of(len(rest), 'more copy', 'more copies')}"


def _folder(module: Module) -> str:
    return module.path.removesuffix(module.name).rstrip("/\\") or "."


def _short_folder(module: Module) -> str:
    folder = PureWindowsPath(module.path).parent
    both = "/".join(folder.parts[-2:]) or "."
    return both if len(both) <= _LONGEST_FOLDER else folder.name


def _folded(module: Module, links: Links) -> str:
    counts = Counter(map(links.fold_of, links.of[module]))
    parts = [f"{counts[fold]} {word}" for fold, word in _FOLDS.items() if counts[fold]]
    return f"+ {', '.join(parts)}" if parts else ""
