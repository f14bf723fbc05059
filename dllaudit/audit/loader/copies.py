"""Tells the copies of a DLL apart: by machine, by flavour, and by their folders."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, partial

from dllaudit.model.build import Build, Copy, Flavour, folders_of, stable_dll_name
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.model.paths import path_parts, shared_start, wheel_around, wheel_name
from dllaudit.windows.flavours import configuration_of, flavour_of, project_folders, variant_of


def is_of_other_configuration(copy: Module, importer: Module, build: Build) -> bool:
    """Whether the copy lies in a tree, such as `Debug`, that does not ship with the importer.

    A program may use a library of the other flavour on purpose, so the folders must show more:
    the importer has a twin in the copy's tree, or that tree has a sibling for the importer.
    """
    theirs, ours = configuration_of(copy), configuration_of(importer)
    flavour = ours[1] if ours else flavour_of(importer)
    if theirs is None or flavour == theirs[1]:
        return False
    twins = map(configuration_of, build.named(importer.name))
    if (ours and ours[0] == theirs[0]) or any(t and t[1] == theirs[1] for t in twins):
        return True
    return has_sibling_tree(copy, flavour, build)


def has_sibling_tree(copy: Module, flavour: Flavour, build: Build) -> bool:
    """Whether the copy lies in the tree of another flavour, beside which is one for this."""
    theirs = configuration_of(copy)
    if theirs is None or flavour == theirs[1]:
        return False
    # vcpkg has no folder for its releases: `bin` is the sibling of `debug/bin`.
    below = project_folders(copy)[len(theirs[0]) + 1 :]
    return any(
        configuration_of(module) == (theirs[0], flavour)
        or (below and flavour == "release" and project_folders(module) == theirs[0] + below)
        for module in build.modules
    )


def wheel_kind(module: Module) -> tuple[str, ...]:
    """Give the project and the tags of its wheel, which the next release's wheel has too."""
    wheel = wheel_around(module.path)
    parts = wheel_name(wheel).split("-") if wheel else []
    return (*parts[:1], *parts[-3:])


def copy_of(module: Module, build: Build) -> Copy:
    """Identify a module, with as much of its path as sets it apart from its namesakes."""
    own = path_parts(module.path)
    namesakes = build.by_stable_name.get(stable_dll_name(module.name), ())
    others = [path_parts(other.path) for other in namesakes if other.path != module.path]
    depth = 2
    while depth < len(own) and any(own[-depth:] == path[-depth:] for path in others):
        depth += 1
    label = "/".join(own[-depth:]) if others else module.name
    return Copy(module.machine, flavour_of(module), module.path, label, has_namesakes=bool(others))


def shared_tail(one: Module, other: Module) -> int:
    """Count the folders, from the innermost outwards, that two paths have in common."""
    return shared_start(reversed(folders_of(one)), reversed(folders_of(other)))


class Copies:
    """Finds the copy that a problem is about, among a build and the binaries that use it."""

    def __init__(self, build: Build, importers: Iterable[Module] = ()) -> None:
        self.build = build
        self.of = cache(partial(copy_of, build=build))
        self._by_path = {module.path: module for module in (*importers, *build.modules)}
        self._by_path |= {lib.path: module for module in build.modules for lib in module.libraries}

    @cached_property
    def variants(self) -> set[tuple[str, Flavour]]:
        return {variant_of(module) for module in self._by_path.values()}

    @cached_property
    def names(self) -> set[str]:
        return {module.name for module in self._by_path.values()}

    def needed_by(self, importer: Module, dll: str) -> Copy:
        """Identify a copy by its importer, whose machine and flavour tell it from others."""
        machine, flavour = importer.machine, flavour_of(importer)
        if len(self._paths_by_name[importer.name.lower()]) > 1:
            return Copy(machine, flavour, None, f"{dll} ({machine}, {flavour})", has_namesakes=True)
        return Copy(machine, flavour, None, dll)

    @cached_property
    def _paths_by_name(self) -> dict[str, set[str]]:
        paths = defaultdict(set)
        for module in self._by_path.values():
            paths[module.name.lower()].add(module.path)
        return paths

    def at(self, dll: str | None, path: str | None, place: Location | None) -> tuple[Copy, ...]:
        """Go by the file at fault, or else by the binary at `place`, or else by the name."""
        if module := self._by_path.get(path or ""):
            return (self.of(module),)
        named = self.build.named(dll) if dll else []
        user = self._by_path.get(place.path) if place else None
        if user and dll:
            if user in named:
                return (self.of(user),)
            # The copy that this binary needs is absent, or is one of several.
            return (self.needed_by(user, dll),)
        return (self.of(named[0]),) if len(named) == 1 else ()
