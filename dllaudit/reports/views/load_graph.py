"""A load graph as a tree for the terminal, and as a picture for HTML."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

from dllaudit.audit.commands.deps import Deps
from dllaudit.audit.loader.graph import Edge
from dllaudit.audit.loader.search_order import Outcome, Source
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Rule
from dllaudit.grouping import grouped
from dllaudit.model.module import Module
from dllaudit.model.surroundings import Surroundings
from dllaudit.prose import count_of, listing
from dllaudit.reports.document import VERDICTS, Arrow, Box, Branch, Picture, Tone, Tree
from dllaudit.reports.wording import commas
from dllaudit.windows.dlls import is_api_set, is_windows_dll, without_api_sets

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
class Use:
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


class Uses:
    """The uses in a load graph, each marked with its findings."""

    def __init__(self, deps: Deps) -> None:
        self.deps = deps
        self._findings = grouped(deps.findings, lambda finding: (finding.dll or "").lower())
        self.roots = [
            self._marked(Use(None, module.name, module))
            for module, parent in deps.graph.parents.items()
            if parent is None
        ]
        self.of: dict[Module, list[Use]] = defaultdict(list)
        for edge in deps.graph.edges:
            self.of[edge.importer] += map(self._marked, _uses(edge))
        # Where each binary was first reached, which is where it is shown in full.
        self.first = {root.module: root for root in self.roots}
        for use in self.all:
            if use.module and deps.graph.parents.get(use.module) is use.importer:
                self.first.setdefault(use.module, use)

    @property
    def all(self) -> list[Use]:
        return [*self.roots, *(use for uses in self.of.values() for use in uses)]

    def path_to(self, use: Use) -> list[Use]:
        """Return the uses from a root to this one."""
        path = [use]
        while path[-1].importer in self.first:
            path.append(self.first[path[-1].importer])
        return path[::-1]

    def fold_of(self, use: Use) -> str | None:
        """Return the heading under which a use is only named. A marked one is never folded."""
        if use.tone:
            return None
        if use.module and use.source is not Source.SYSTEM:
            return None
        if is_windows_dll(use.name) or is_api_set(use.name):
            return "Windows"
        return None if use.module else "Assumed"

    def _marked(self, use: Use) -> Use:
        findings = [f for f in self._findings.get(use.name.lower(), ()) if _concerns(f, use)]
        if not findings and not use.problem:
            return use
        severities = {finding.severity for finding in findings}
        if not findings:
            # One finding can stand for several DLLs, and names only one of them.
            is_optional = use.is_delayed or use.importer in self.deps.graph.delayed
            severities = {"warning" if is_optional or self.deps.passed else "error"}
        tone: Tone = "skip"
        if any(severities):
            tone = "fail" if "error" in severities else "warn"
        rules = ", ".join(dict.fromkeys(finding.rule for finding in findings))
        is_shadowed = any(finding.rule in _OF_RIVALS for finding in findings)
        rivals = use.rivals if is_shadowed else ()
        return replace(use, tone=tone, problem=use.problem or rules, rivals=rivals)


def _concerns(finding: Problem, use: Use) -> bool:
    if use.importer and finding.importers and use.importer.name not in finding.importers:
        return False
    is_served = use.module and not use.problem
    if is_served and finding.rule in (Rule.DLL_NOT_FOUND, Rule.IMPORT_NOT_FOUND):
        return False
    # Where the order is unknown, the copy at fault is not the one in the graph.
    if finding.rule is Rule.SHADOWED_DLL:
        return use.importer is not None
    return not (finding.path and use.module) or finding.path == use.module.path


def _uses(edge: Edge) -> Iterator[Use]:
    name = edge.provider.name if edge.provider else edge.dll
    problem = _PROBLEMS.get(edge.outcome, "")
    if edge.lacking:
        problem = f"lacks {count_of(len(edge.lacking), 'import')}"
    elif dead_ends := sum(bool(trail.dead_end) for _, trail in edge.forwarded):
        problem = count_of(dead_ends, "broken forwarder")
    use = Use(edge.importer, name, edge.provider, edge.source, edge.is_delayed)
    rivals = (copy for copy in edge.rivals if all(map(copy.export_for, edge.lacking)))
    yield replace(use, problem=problem, rivals=tuple(rivals))
    onward = replace(use, source=None, forwarder=name)
    trails = [trail for _, trail in edge.forwarded]
    for module in dict.fromkeys(module for trail in trails for module in trail.modules):
        if module is not edge.provider:
            yield replace(onward, name=module.name, module=module)
    for dll in sorted({trail.dll for trail in trails if trail.end is Outcome.ABSENT}):
        yield replace(onward, name=dll, module=None, problem=_PROBLEMS[Outcome.ABSENT])


def tree(uses: Uses) -> Tree:
    """Draw what loads and from where, in ASCII, which every console can show."""
    branches = []
    # Each with what is drawn before it, and before its children.
    pending: list[tuple[Use | str, str, str]] = [(root, "", "") for root in uses.roots[::-1]]
    while pending:
        entry, stem, indent = pending.pop()
        if isinstance(entry, str):
            branches.append(Branch(stem, entry))
            continue
        branches.append(Branch(stem, _described(entry, uses), entry.tone, entry.problem))
        if entry.module and uses.first.get(entry.module) is entry:
            for position, child in enumerate(_children(uses.of[entry.module], uses)[::-1]):
                fork, below = ("+- ", "|  ") if position else ("\\- ", "   ")
                pending.append((child, indent + fork, indent + below))
    return Tree(branches)


def _children(imports: list[Use], uses: Uses) -> list[Use | str]:
    """List the imports that get a line of their own, then lines that only name the rest."""
    shown: list[Use | str] = []
    folds = defaultdict(list)
    for use in imports:
        if fold := uses.fold_of(use):
            folds[fold].append(use)
        elif use.tone or use.forwarder or uses.first.get(use.module) is use:
            shown.append(use)
        else:
            folds["Shown elsewhere"].append(use)
    if repeated := folds["Shown elsewhere"]:
        shown.append(f"Shown elsewhere: {_names(repeated)}")
    rest = []
    if own := without_api_sets(use.name.lower() for use in folds["Windows"]):
        rest.append(f"Windows: {listing(sorted(own), _WINDOWS_DLLS_NAMED)}")
    if assumed := folds["Assumed"]:
        rest.append(f"Assumed: {_names(assumed).lower()}")
    return [*shown, ". ".join(rest)] if rest else shown


def _names(uses: list[Use]) -> str:
    return ", ".join(f"{use.name} (delayed)" if use.is_delayed else use.name for use in uses)


def _described(use: Use, uses: Uses) -> str:
    text = use.name
    facts = []
    if module := use.module:
        text += f" in {_folder(module)}"
        version = module.file_version
        facts += [str(uses.deps.surroundings.owner_of(module) or "")]
        facts += [f"file version {version}" if version else "", _REASONS.get(use.source, "")]
    if use.is_delayed:
        facts.append("delayed")
    if use.forwarder:
        facts.append(f"forwarded by {use.forwarder}")
    return f"{text} ({'; '.join(filter(None, facts))})" if any(facts) else text


def picture(uses: Uses) -> Picture:
    """Choose the part of the graph to draw, and what its boxes say."""
    unfolded = [use for use in uses.all if not uses.fold_of(use)]
    marked = sorted((use for use in unfolded if use.tone), key=_rank)
    if len({_target(use) for use in unfolded}) <= _MOST_BOXES:
        drawn, caption = unfolded, ""
    else:
        drawn = _paths(_each_dll_first(marked) or _largest_first(unfolded, uses), uses)
        part = "what leads to a finding" if marked else "the roots that load most"
        caption = f"The graph is large, so this shows only {part}. `--tree` lists all of it."
    if sum(use.importer is not None for use in drawn) > _MOST_ARROWS:
        drawn = [use for use in drawn if use.tone or uses.first.get(use.module) is use]
        caption += " Of the healthy imports of a DLL, only the first is shown."
    legend = "Each arrow leads from a binary to a DLL that it loads."
    if any(use.is_delayed or use.forwarder for use in drawn):
        legend += " A dashed arrow is a delay import, and a dotted one follows a forwarder."
    # The worst is entered last, and so it stays.
    tones = {step: use.tone for use in marked[::-1] for step in uses.path_to(use)}
    tones |= {use: use.tone for use in marked}
    boxes: dict[Hashable, Box] = {}
    copies = Counter(m.name.lower() for m in {use.module for use in drawn} if m)
    for use in sorted(drawn, key=_rank):
        boxes.setdefault(_target(use), _box(use, uses, copies[use.name.lower()] > 1))
    places = {target: place for place, target in enumerate(boxes)}
    arrows = [
        Arrow(places[use.importer], places[_target(use)], tones.get(use), _style(use))
        for use in drawn
        if use.importer in places and use.importer is not use.module
    ]
    return Picture(caption.strip(), legend, list(boxes.values()), arrows)


def _target(use: Use) -> Hashable:
    return use.module or use.name.lower()


def _rank(use: Use) -> int:
    return _WORST_FIRST.index(use.tone)


def _style(use: Use) -> str:
    if use.is_delayed:
        return "delayed"
    return "forwarded" if use.forwarder else ""


def _each_dll_first(marked: list[Use]) -> list[Use]:
    """Take the DLLs in turns, so that one which 200 binaries miss leaves room for other faults."""
    seen: Counter[Hashable] = Counter()
    turns = {}
    for use in marked:
        turns[use] = seen[_target(use)]
        seen[_target(use)] += 1
    return sorted(marked, key=turns.__getitem__)


def _largest_first(unfolded: list[Use], uses: Uses) -> list[Use]:
    roots = {use: uses.path_to(use)[0] for use in unfolded}
    order = {root: n for n, (root, _) in enumerate(Counter(roots.values()).most_common())}
    return sorted(unfolded, key=lambda use: order[roots[use]])


def _paths(wanted: list[Use], uses: Uses) -> list[Use]:
    """Collect paths to as many wanted uses as fit. Of one that is too long, keep the end."""
    drawn: dict[Use, None] = {}
    targets: set[Hashable] = set()
    for use in wanted:
        path = uses.path_to(use)[-_MOST_BOXES:]
        if len(more := targets.union(map(_target, path))) <= _MOST_BOXES:
            targets = more
            drawn |= dict.fromkeys(path)
    return list(drawn)


def _box(use: Use, uses: Uses, has_namesake: bool) -> Box:
    lines = [f"{VERDICTS[use.tone]} {use.problem}"] if use.tone else []
    if module := use.module:
        if use.tone:
            lines += _copies(use, module, uses.deps.surroundings)
        else:
            version = module.file_version and f"version {module.file_version}"
            lines.append(f"in {_short_folder(module)}" if has_namesake else "")
            lines.append(str(uses.deps.surroundings.owner_of(module) or version or ""))
        lines.append(_folded(module, uses))
    path = use.module.path if use.module else use.name
    return Box(use.name, [line for line in lines if line], path, use.tone)


def _copies(use: Use, taken: Module, surroundings: Surroundings) -> Iterator[str]:
    """Say where the copy at fault lies and whose it is, and the same of those that it hides."""

    def copy(module: Module, reason: str | None = None) -> str:
        owner, version = surroundings.owner_of(module), module.file_version
        package = f"of {owner or 'no package'}" if surroundings.environment else ""
        facts = commas(reason, package, version and f"file version {version}")
        return f"the copy in {_folder(module)}" + (f" ({facts})" if facts else "")

    is_known = surroundings.has_search_order and use.source is not Source.OFF_PATH
    yield f"{'Loaded' if is_known else 'Found'}: {copy(taken, _REASONS.get(use.source))}"
    for rival in use.rivals[:_RIVALS_NAMED]:
        yield f"{'It hides' if is_known else 'Or else'}: {copy(rival)}"
    if rest := use.rivals[_RIVALS_NAMED:]:
        yield f"and {count_of(len(rest), 'more copy', 'more copies')}"


def _folder(module: Module) -> str:
    return module.path.removesuffix(module.name).rstrip("/\\") or "."


def _short_folder(module: Module) -> str:
    folder = PureWindowsPath(module.path).parent
    both = "/".join(folder.parts[-2:]) or "."
    return both if len(both) <= _LONGEST_FOLDER else folder.name


def _folded(module: Module, uses: Uses) -> str:
    counts = Counter(map(uses.fold_of, uses.of[module]))
    parts = [f"{counts[fold]} {word}" for fold, word in _FOLDS.items() if counts[fold]]
    return f"+ {', '.join(parts)}" if parts else ""
