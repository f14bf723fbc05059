"""Which file an import or a forwarder gets. Whether that is good is for the checks to say."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

from dllaudit.audit.loader.copies import is_of_other_configuration
from dllaudit.audit.loader.redirection import asks_for_common_controls_6
from dllaudit.audit.loader.search_order import (
    Lookup,
    OrderedSearch,
    Outcome,
    Source,
    UnorderedSearch,
    is_program,
    likeliest,
)
from dllaudit.model.binary import Symbol, machines_agree
from dllaudit.model.build import Build
from dllaudit.model.module import Module
from dllaudit.model.surroundings import Surroundings
from dllaudit.names.selector import exact_selector
from dllaudit.prose import Message
from dllaudit.settings import Settings
from dllaudit.windows.assemblies import COMMON_CONTROLS
from dllaudit.windows.dlls import is_windows_dll

# Far more than any real chain has.
_MOST_FORWARDS = 64
_TRAIL_ENDS = {
    Outcome.ABSENT: "and {dll} is not among the inputs",
    Outcome.DAMAGED: "and {dll} could not be read",
    Outcome.NO_SYMBOL: "which {dll} does not export",
    Outcome.WRONG_MACHINE: "and {dll} is for another machine",
    Outcome.CYCLE: "in a circle",
}


class Trail(NamedTuple):
    """Where a forwarder leads."""

    end: Outcome
    # Each forwarder's text, in order.
    steps: tuple[str, ...]
    # The DLLs that get loaded on the way, and the exports that are used.
    modules: list[Module]
    targets: list[Symbol]
    # The last DLL named.
    dll: str

    @property
    def dead_end(self) -> Message | None:
        """Say how it fails, or None if it reaches an export."""
        if self.end not in _TRAIL_ENDS:
            return None
        route = ", then to ".join(self.steps[:6])
        return Message("forwards to {route}, " + _TRAIL_ENDS[self.end], route=route, dll=self.dll)


def file_name(module_name: str) -> str:
    """Add `.dll` to a name with no dot, as the loader does. A final dot asks for no extension."""
    return module_name.removesuffix(".") if "." in module_name else f"{module_name}.dll"


class Resolver:
    """Finds DLLs as the loader of one process would."""

    def __init__(
        self,
        build: Build,
        settings: Settings,
        bundled: Sequence[Module] = (),
        surroundings: Surroundings | None = None,
    ) -> None:
        """`bundled` are a consumer's own DLLs, which count where the build has no such name."""
        self.build = build
        self.settings = settings
        self.surroundings = surroundings or Surroundings()
        self.search = (
            OrderedSearch(build, settings, self.surroundings)
            if self.surroundings.has_search_order
            else UnorderedSearch(build, settings, bundled, self.surroundings)
        )
        self.has_rivals = self.search.has_rivals
        # Set for one process: what it was asked to load last, and what it has, by name.
        self._root: Module | None = None
        self._loaded: dict[str, Lookup] = {}

    def loading(self, root: Module) -> Self:
        """Make the resolver of a process that has what this one has, and loads `root` by path."""
        process = copy(self)
        process._root = root
        process._loaded = {root.name.lower(): Lookup(Outcome.FOUND, [root]), **self._loaded}
        return process

    def copies(
        self, dll: str | None, machine: str | None, importer: Module | None = None
    ) -> list[Module]:
        """List the copies that may be taken for a name or pattern. All of them have to serve."""
        named = self.build.named(dll)
        fitting = [m for m in named if machine is None or machines_agree(machine, m.machine)]
        if importer is None:
            return fitting
        shipped = [m for m in fitting if not is_of_other_configuration(m, importer, self.build)]
        return likeliest(importer, shipped)

    def locate(self, dll: str, importer: Module) -> Lookup:
        """Find the file that an import gets. One that the process has loaded comes first."""
        name = file_name(dll).lower()
        root = self._root or importer
        if name == COMMON_CONTROLS and self._gets_common_controls_6(importer, root):
            # It comes from WinSxS, even if the process has System32's already.
            return Lookup(Outcome.ASSUMED)
        found = self.search.find(name, importer, root)
        if self._root is None:
            return found
        earlier = self._loaded.get(name)
        if earlier is None:
            # Without a search order, what is assumed for one importer may be beside the next.
            is_settled = found.outcome is Outcome.ASSUMED and self.surroundings.has_search_order
            if is_settled or found.outcome is Outcome.FOUND:
                self._loaded[name] = found
            return found
        is_same = earlier.copies == found.copies and earlier.outcome is found.outcome
        if is_same and found.source is not Source.OFF_PATH:
            return found
        if not all(machines_agree(m.machine, importer.machine) for m in earlier.copies):
            return found
        # What was off the search path for the first importer is no surer for the second.
        is_doubtful = earlier.source is Source.OFF_PATH or not earlier.copies
        return earlier if is_doubtful else earlier._replace(source=Source.LOADED)

    def _gets_common_controls_6(self, importer: Module, root: Module) -> bool:
        program = None if is_program(root) else self.surroundings.program
        modules = filter(None, (importer, root, program))
        return any(asks_for_common_controls_6(module, self.surroundings) for module in modules)

    def follow(self, module: Module, symbol: Symbol) -> Trail:
        """Follow a forwarder through every copy that may be taken, up to the first fault."""
        trail = Trail(Outcome.FOUND, steps=(), modules=[], targets=[], dll=module.name)
        pending: list[tuple[Module, Symbol, tuple[str, ...]]] = [(module, symbol, ())]
        seen = set()
        while pending:
            module, symbol, steps = pending.pop()
            if not symbol.forwarder:
                continue
            if symbol.forwarder in steps or len(steps) == _MOST_FORWARDS:
                return trail._replace(end=Outcome.CYCLE, steps=steps)
            if (module, symbol) in seen:
                continue
            seen.add((module, symbol))
            dll, _, target = symbol.forwarder.rpartition(".")
            outcome, copies, source = self.locate(dll, module)
            trail = trail._replace(
                end=outcome, steps=(*steps, symbol.forwarder), dll=file_name(dll)
            )
            if trail.dead_end:
                return trail
            # Windows' own files fit together, so they are not followed further.
            if source is Source.SYSTEM and is_windows_dll(trail.dll):
                continue
            for taken in copies:
                trail.modules.append(taken)
                seen_as = taken.view_for(module.machine)
                found = seen_as.select(exact_selector(target), as_loader=True).values()
                if not found:
                    return trail._replace(end=Outcome.NO_SYMBOL)
                trail.targets.extend(found)
                pending += [(seen_as, export, trail.steps) for export in found]
        return trail
