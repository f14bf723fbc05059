"""Modules that are searched as one, so that a question costs the same however many they are."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import permutations

from dllaudit.grouping import grouped
from dllaudit.model.build import Flavour, stable_dll_name
from dllaudit.model.module import Module
from dllaudit.names.index import NameIndex
from dllaudit.names.selector import Selector
from dllaudit.windows.flavours import variant_of

# Asking each of this many is cheaper than an index of them all.
_FEW = 4


class Pool:
    """Some modules, with indexes over the names of them all."""

    def __init__(self, modules: Sequence[Module], verb: str = "exported") -> None:
        self.modules = modules
        # What messages call its names: `defined`, where it stands for a static library.
        self.verb = verb

    @cached_property
    def by_name(self) -> dict[str, list[Module]]:
        return grouped(self.modules, lambda module: module.name.lower())

    @cached_property
    def by_stable_name(self) -> dict[str, str]:
        return {stable_dll_name(module.name): module.name for module in reversed(self.modules)}

    @cached_property
    def _by_variant(self) -> dict[tuple[str, Flavour], "Pool"]:
        groups = grouped(self.modules, variant_of)
        return {variant: Pool(modules) for variant, modules in groups.items()}

    def alike(self, module: Module) -> "Pool":
        """Keep the modules that have this one's machine and flavour."""
        return self._by_variant.get(variant_of(module)) or Pool(())

    @cached_property
    def twins(self) -> dict[str, list[Module]]:
        """By a DLL's name, those with half of its exports in each variant that lacks that name."""
        twins = defaultdict(list)
        for own, other in permutations(self._by_variant.values(), 2):
            ours = [m for m in own.modules if m.name.lower() not in other.by_name]
            theirs = [m for m in other.modules if m.name.lower() not in own.by_name]
            for module in ours:
                names = module.by_name.keys()
                shared = {twin: len(names & twin.by_name.keys()) for twin in theirs}
                best = max(shared, key=shared.__getitem__, default=None)
                if best and 2 * shared[best] >= len(names) > 0:
                    twins[module.name.lower()].append(best)
        return {name: list(dict.fromkeys(found)) for name, found in twins.items()}

    @cached_property
    def _holders(self) -> dict[str, tuple[Module, ...]]:
        holders: dict[str, tuple[Module, ...]] = {}
        for module in self.modules:
            names = module.by_link_name
            shared = {name: (*holders[name], module) for name in holders.keys() & names.keys()}
            holders.update(dict.fromkeys(names, (module,)))
            holders.update(shared)
        return holders

    @cached_property
    def _positions(self) -> dict[Module, int]:
        return {module: position for position, module in enumerate(self.modules)}

    @cached_property
    def index(self) -> NameIndex:
        return self.modules[0].index if len(self.modules) == 1 else NameIndex(self._holders)

    @cached_property
    def may_hide_link_names(self) -> bool:
        """Whether an absent import library may offer names that the DLLs do not show.

        A .def file can export by ordinal alone, and on x86 without the decoration.
        """
        return any(
            module.machine == "x86" or any(symbol.name is None for symbol in module.exports)
            for module in self.modules
            if not module.libraries
        )

    @cached_property
    def _with_objects(self) -> list[Module]:
        return [m for m in self.modules if any(library.table.linked_in for library in m.libraries)]

    def holders(self, name: str) -> Sequence[Module]:
        """List the modules that have a name of the index."""
        return self.modules if len(self.modules) == 1 else self._holders[name]

    def worth_asking(self, selector: Selector) -> Sequence[Module]:
        """List, in order, the modules in which a selector may find something."""
        if len(self.modules) <= _FEW or selector.ordinal is not None:
            return self.modules
        names = self.index.select(selector)
        if selector.x86_patterns:
            names += self.index.select(selector.on("x86"))
        for name in filter(None, (selector.linker_name, *selector.alternatives)):
            names += [name, name.removeprefix("_")]
        found = {module for name in names for module in self._holders.get(name, ())}
        found.update(self._with_objects)
        return sorted(found, key=self._positions.__getitem__)
