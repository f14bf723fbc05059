"""All that gets loaded, starting from some binaries."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from dllaudit.audit.loader.resolver import Resolver, Trail, file_name
from dllaudit.audit.loader.search_order import Outcome, Source, is_program
from dllaudit.model.binary import Import, machines_agree
from dllaudit.model.build import Build, has_hash, real_path_of, stable_dll_name
from dllaudit.model.module import Module
from dllaudit.model.surroundings import Surroundings
from dllaudit.settings import Settings
from dllaudit.windows.dlls import is_known_dll, is_windows_dll
from dllaudit.windows.flavours import flavour_of

_LONGEST_CHAIN = 8
_Reached = tuple[Module, Module | None]


class Edge(NamedTuple):
    """What one binary imports from one copy of one DLL."""

    importer: Module
    dll: str
    imports: list[Import]
    outcome: Outcome
    provider: Module | None = None
    source: Source | None = None
    # The imports that the provider does not export, and those that it forwards.
    lacking: Sequence[Import] = ()
    forwarded: Sequence[tuple[Import, Trail]] = ()
    # Other copies of this machine and flavour. Under a search order, only if something is lacking.
    rivals: Sequence[Module] = ()

    @property
    def is_delayed(self) -> bool:
        return self.imports[0].delayed

    @property
    def is_of_windows(self) -> bool:
        """Whether it is one of Windows' own files, which fit together and are not listed."""
        return self.source is Source.SYSTEM and is_windows_dll(self.dll)

    @property
    def loaded(self) -> list[Module]:
        if self.provider is None or self.outcome is not Outcome.FOUND or self.is_of_windows:
            return []
        return [self.provider, *(m for _, trail in self.forwarded for m in trail.modules)]


@dataclass
class LoadGraph:
    """The binaries that get loaded, and the imports between them."""

    surroundings: Surroundings
    roots: Sequence[Module]
    # Every module reached, with the one through which it was first reached.
    parents: dict[Module, Module | None] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    # Those that only a delay import leads to.
    delayed: set[Module] = field(default_factory=set)

    @property
    def assumed(self) -> list[str]:
        return [edge.dll for edge in self.edges if edge.outcome is Outcome.ASSUMED]

    @cached_property
    def hashed_names(self) -> dict[str, str]:
        """The roots that delvewheel has renamed, under the names that they had."""
        return {stable_dll_name(m.name): m.name for m in self.roots if has_hash(m.name)}

    @cached_property
    def _importers(self) -> dict[Module, list[Module]]:
        importers = defaultdict(list)
        for edge in self.edges:
            for module in () if edge.is_delayed else edge.loaded:
                importers[module].append(edge.importer)
        return importers

    def dependents(self, modules: Iterable[Module]) -> set[Module]:
        """Find the binaries that cannot load without these, which are among them."""
        return reached(modules, self._importers)

    def is_deferred(self, edge: Edge) -> bool:
        """Whether the edge is followed only on first use of a delay import."""
        return edge.is_delayed or edge.importer in self.delayed

    def chain(self, importer: Module, dll: str) -> str:
        """Spell the way from a root to a DLL, as `app.exe -> a.dll -> b.dll`."""
        names = [dll, *(module.name for module in islice(self.lineage(importer), _LONGEST_CHAIN))]
        if len(names) > _LONGEST_CHAIN:
            names[-1] = "..."
        return " -> ".join(reversed(names))

    def lineage(self, module: Module | None) -> Iterator[Module]:
        """Yield a module, and then those through which it was first reached."""
        while module:
            yield module
            module = self.parents[module]


def reached(starts: Iterable[Module], links: Mapping[Module, list[Module]]) -> set[Module]:
    """Follow the links from these modules as far as they lead."""
    pending, seen = list(starts), set()
    while pending:
        if (module := pending.pop()) not in seen:
            seen.add(module)
            pending += links.get(module, ())
    return seen


def whole_graph(build: Build, settings: Settings) -> LoadGraph:
    """Build the load graph from every binary of a build."""
    return load_graph(Resolver(build.loadable, settings), build.loadable.modules)


def load_graph(resolver: Resolver, roots: Sequence[Module]) -> LoadGraph:
    """Follow the imports of the roots. Each that no other loads gets a process to itself."""
    walk = _Walk(LoadGraph(resolver.surroundings, roots))
    empty = start = _Process(resolver, set(), set())
    if program := resolver.surroundings.program:
        start = start.loading(program)
        walk.load(start, [(program, None)])
    # Starting with what nothing imports makes each chain begin where a user would load.
    imported = {dll.lower() for root in roots for dll in {entry.dll for entry in root.imports}}
    for root in sorted(roots, key=lambda root: root.name.lower() in imported):
        if root not in walk.graph.parents:
            # Another program is not loaded into the host.
            process = empty if is_program(root) else start
            walk.load(process.loading(root), [(root, None)])
    at_start = set(walk.graph.parents)
    while walk.later:
        process, reached = walk.later.popleft()
        walk.load(process, [reached])
    walk.graph.delayed = walk.graph.parents.keys() - at_start
    return walk.graph


class _Process(NamedTuple):
    resolver: Resolver
    bound: set[Module]
    # Windows' own DLLs, which are in the graph only where something else breaks them.
    of_windows: set[Module]

    def loading(self, root: Module) -> "_Process":
        """Fork the process to load a root. Where no DLL has a rival, one serves for all."""
        if not self.resolver.has_rivals:
            return self
        return _Process(self.resolver.loading(root), set(self.bound), set(self.of_windows))


class _Walk:
    def __init__(self, graph: LoadGraph) -> None:
        self.graph = graph
        # What a delay import leads to.
        self.later: deque[tuple[_Process, _Reached]] = deque()
        self._edges: dict[tuple[object, ...], Edge] = {}
        self._imports: dict[Module, list[list[Import]]] = {}

    def load(self, process: _Process, starts: list[_Reached]) -> None:
        queue = deque(starts)
        while queue:
            module, parent = queue.popleft()
            if module in process.bound:
                continue
            process.bound.add(module)
            self.graph.parents.setdefault(module, parent)
            for edge in self._edges_of(process.resolver, module):
                if edge.is_delayed:
                    self.later += ((process, (found, module)) for found in edge.loaded)
                elif edge.provider and edge.is_of_windows:
                    self._load_from_windows(process, [module, edge.provider])
                else:
                    queue += ((found, module) for found in edge.loaded)

    def _load_from_windows(self, process: _Process, start: list[Module]) -> None:
        """Follow a DLL of Windows, and add the edges on which another copy breaks it."""
        resolver, chains = process.resolver, deque([start])
        while chains and (system := resolver.surroundings.system):
            *_, importer = chain = chains.popleft()
            if importer in process.of_windows or is_known_dll(importer.name):
                continue
            process.of_windows.add(importer)
            for entries in self._imports_of(importer):
                dll = file_name(entries[0].dll)
                if entries[0].delayed or not isinstance(own := system.get(dll), Module):
                    continue
                outcome, copies, source = resolver.locate(dll, importer)
                if outcome is not Outcome.FOUND:
                    continue
                if copies[0] is own:
                    chains.append([*chain, own])
                    continue
                edge = Edge(importer, dll, entries, outcome, copies[0], source)
                edge = _bound(resolver, edge, copies[0])
                key = importer, entries[0], outcome, *copies
                if key not in self._edges and any(map(own.export_for, edge.lacking)):
                    for parent, module in pairwise(chain):
                        self.graph.parents.setdefault(module, parent)
                    self._edges[key] = edge
                    self.graph.edges.append(edge)

    def _imports_of(self, importer: Module) -> list[list[Import]]:
        """Group its imports by DLL, with the delay imports apart."""
        if importer not in self._imports:
            by_dll = defaultdict(list)
            for entry in importer.imports:
                by_dll[entry.dll.lower(), entry.delayed].append(entry)
            self._imports[importer] = list(by_dll.values())
        return self._imports[importer]

    def _edges_of(self, resolver: Resolver, importer: Module) -> Iterator[Edge]:
        for entries in self._imports_of(importer):
            outcome, copies, source = resolver.locate(entries[0].dll, importer)
            for copy in (copies if outcome is Outcome.FOUND else copies[:1]) or (None,):
                key = importer, entries[0], outcome, copy
                if key not in self._edges:
                    edge = Edge(importer, file_name(entries[0].dll), entries, outcome, copy, source)
                    if copy and outcome is Outcome.FOUND:
                        edge = _bound(resolver, edge, copy)
                    self._edges[key] = edge
                    self.graph.edges.append(edge)
                yield self._edges[key]


def _bound(resolver: Resolver, edge: Edge, provider: Module) -> Edge:
    """Look an edge's imports up in its provider, and note what is lacking or forwarded."""
    lacking, forwarded, rivals = [], [], []
    machine = edge.importer.machine
    seen_as = provider.view_for(machine)
    for entry in edge.imports:
        symbol = seen_as.export_for(entry)
        if symbol is None:
            lacking.append(entry)
        elif symbol.forwarder and not edge.is_of_windows:
            forwarded.append((entry, resolver.follow(seen_as, symbol)))
    if lacking or not resolver.surroundings.has_search_order:
        # A debug copy is no replacement for a release one, nor the other way round.
        flavours = flavour_of(provider), flavour_of(edge.importer)
        rivals = [
            copy
            for copy in resolver.search.every_copy(edge.dll.lower())
            if real_path_of(copy) != real_path_of(provider)
            and machines_agree(copy.machine, machine)
            and flavour_of(copy) in flavours
        ]
    return edge._replace(lacking=lacking, forwarded=forwarded, rivals=rivals)
