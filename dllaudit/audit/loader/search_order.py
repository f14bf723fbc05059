"""Where the loader looks for a DLL that the process does not have yet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from dllaudit.audit.loader.copies import is_of_other_configuration
from dllaudit.audit.loader.redirection import (
    SearchFlags,
    assembly_folders,
    confinement,
    has_no_code,
)
from dllaudit.model.binary import machines_agree
from dllaudit.model.build import Build, Unreadable, folders_of, real_path_of, stable_dll_name
from dllaudit.model.module import Module
from dllaudit.model.paths import base_name, path_parts, wheel_around
from dllaudit.model.surroundings import Environment, Folder, Surroundings
from dllaudit.settings import Settings
from dllaudit.windows import dlls
from dllaudit.windows.flavours import flavour_of
from dllaudit.windows.packages import package_with

# From this version on, Python looks for an extension's DLLs in added folders, and not on PATH.
_SAFE_SEARCH_PYTHON = (3, 8)
_File = Module | Unreadable


class Outcome(Enum):
    """How the search for a DLL, or for a forwarder's target, ends."""

    FOUND = auto()
    ASSUMED = auto()
    ABSENT = auto()
    DAMAGED = auto()
    WRONG_MACHINE = auto()
    # Only a forwarder ends in these.
    NO_SYMBOL = auto()
    CYCLE = auto()


class Source(StrEnum):
    """Why a copy is the one taken."""

    # The process has a module of that name already.
    LOADED = "loaded"
    # In the folder of the binary that is loaded by its path.
    BESIDE = "beside"
    PROGRAM = "program"
    # In a folder that the interpreter or a package adds.
    PACKAGE = "package"
    SYSTEM = "system"
    PATH = "path"
    # Among the inputs, with no search order to go by.
    ANYWHERE = "anywhere"
    # In no folder that is known to be searched.
    OFF_PATH = "off-path"


class Lookup(NamedTuple):
    """The answer of a search for a DLL."""

    outcome: Outcome
    # Each copy that may be the one taken.
    copies: Sequence[Module] = ()
    source: Source | None = None


class UnorderedSearch:
    """Finds a DLL anywhere in the build, for when there is no search path to go by."""

    def __init__(
        self,
        build: Build,
        settings: Settings,
        bundled: Sequence[Module],
        surroundings: Surroundings,
    ) -> None:
        self.build = build
        self.surroundings = surroundings
        self.assume = settings.assume
        self.bundled = Build("", list(bundled))

    @property
    def has_rivals(self) -> bool:
        """Whether it can matter who asks first."""
        return any(len(group.by_name) < len(group.modules) for group in (self.build, self.bundled))

    def every_copy(self, name: str) -> list[Module]:
        return self.build.by_name.get(name) or self.bundled.by_name.get(name, [])

    def _excludes(self, importer: Module, copy: Module) -> bool:
        """Whether no user has both: they are of two configurations, or of one project's wheels."""
        if is_of_other_configuration(copy, importer, self.build):
            return True
        own, other = self._wheels.get(importer), self._wheels.get(copy)
        return bool(own and other and own != other and _project(own) == _project(other))

    @cached_property
    def _wheels(self) -> dict[Module, str | None]:
        return {module: wheel_around(module.path) for module in self.build.modules}

    def _are_out_of_reach(self, copies: list[Module], name: str, importer: Module) -> bool:
        """Whether the files show that the loader finds none of these, whatever the search path."""
        if is_program(importer):
            return confinement(importer, name) == SearchFlags.SYSTEM32
        if not has_no_code(importer, self.surroundings) or beside(importer, copies):
            return False
        # pip installs what is under `NAME.data` elsewhere.
        return all(
            copy.is_without_code and not any(p.endswith(".data") for p in path_parts(copy.path))
            for copy in copies
        )

    def find(self, name: str, importer: Module, root: Module) -> Lookup:
        if name not in self.build.by_name and self.build.damaged_file(name):
            return Lookup(Outcome.DAMAGED)
        named = [copy for copy in self.every_copy(name) if not self._excludes(importer, copy)]
        if fitting := [m for m in named if machines_agree(importer.machine, m.machine)]:
            source = Source.BESIDE if beside(importer, fitting) else Source.ANYWHERE
            if self._are_out_of_reach(fitting, name, importer):
                if dlls.is_assumed(name, self.assume):
                    return Lookup(Outcome.ASSUMED)
                source = Source.OFF_PATH
            return Lookup(Outcome.FOUND, likeliest(importer, fitting), source)
        # A copy beside the importer is taken before any that the user vouches for.
        if not beside(importer, named) and dlls.is_assumed(name, self.assume):
            return Lookup(Outcome.ASSUMED)
        if named:
            return Lookup(Outcome.WRONG_MACHINE, likeliest(importer, named))
        if not self.surroundings.has_failed and requirement_for(name, importer, self.build):
            return Lookup(Outcome.ASSUMED)
        return Lookup(Outcome.ABSENT)


class OrderedSearch:
    """Windows' order for a program, and Python's for an extension module."""

    has_rivals = True

    def __init__(self, build: Build, settings: Settings, surroundings: Surroundings) -> None:
        self.build = build
        self.assume = settings.assume
        self.surroundings = surroundings

    def every_copy(self, name: str) -> list[Module]:
        surroundings = self.surroundings
        files = _in([surroundings.host_folder, surroundings.system, *surroundings.path], name)
        files += surroundings.environment.copies_of(name) if surroundings.environment else []
        modules = [file for file in files if isinstance(file, Module)]
        modules += self.build.by_name.get(name, [])
        return list({real_path_of(module): module for module in modules}.values())

    def find(self, name: str, importer: Module, root: Module) -> Lookup:
        if dlls.is_api_set(name) or self._is_beside_absent_python(name):
            return Lookup(Outcome.ASSUMED)
        misfits = []
        for source, files in self._places(name, importer, root):
            if source is Source.SYSTEM and self._is_given(name):
                return Lookup(Outcome.ASSUMED)
            for file in files:
                if source is not Source.SYSTEM and (own := self._for_known_dlls(name)):
                    return Lookup(Outcome.FOUND, [own], Source.SYSTEM)
                if isinstance(file, Unreadable):
                    return Lookup(Outcome.DAMAGED, (), source)
                if machines_agree(file.machine, importer.machine):
                    return Lookup(Outcome.FOUND, [file], source)
                # The loader goes on, and reports this one only if it finds no other.
                misfits.append(file)
        if self._has_python(name, root) or dlls.is_assumed_by_user(name, self.assume):
            return Lookup(Outcome.ASSUMED)
        if misfits:
            return Lookup(Outcome.WRONG_MACHINE, misfits[:1])
        return self._off_path(name, importer, root)

    def _for_known_dlls(self, name: str) -> Module | None:
        """Give System32's copy of a DLL that a KnownDLL needs, which is then known as well."""
        system = self.surroundings.system
        return self._known_dlls.get(name) if system and system.file(name) else None

    @cached_property
    def _known_dlls(self) -> dict[str, Module]:
        """The KnownDLLs in System32, and all that they import."""
        found: dict[str, Module] = {}
        pending = list(dlls.known_dlls())
        while pending and self.surroundings.system:
            name = pending.pop()
            if name not in found and isinstance(file := self.surroundings.system.get(name), Module):
                found[name] = file
                pending += {entry.dll.lower() for entry in file.imports if not entry.delayed}
        return found

    def _is_beside_absent_python(self, name: str) -> bool:
        python = self.surroundings.environment
        is_elsewhere = python is not None and python.home is None and self.surroundings.host is None
        return is_elsewhere and dlls.comes_with_python(name)

    def _has_python(self, name: str, root: Module) -> bool:
        """Whether it is a DLL of Python that the process has. A program has to find its own."""
        system, python = self.surroundings.system, self.surroundings.environment
        must_find_it = is_program(root) and system and not python
        return dlls.is_python_dll(name) and not must_find_it

    def _is_given(self, name: str) -> bool:
        return self.surroundings.system is None and dlls.is_system_dll(name)

    def _places(
        self, name: str, importer: Module, root: Module
    ) -> Iterator[tuple[Source, Sequence[_File]]]:
        surroundings, python = self.surroundings, self.surroundings.environment
        # From Windows 10 on, a copy of the UCRT beside the program is never taken either.
        if dlls.is_known_dll(name) or name == "ucrtbase.dll":
            yield Source.SYSTEM, _in([surroundings.system], name)
            return
        # A manifest's assemblies come before any search.
        for module in (importer, root):
            yield Source.BESIDE, _in(assembly_folders(module, surroundings).values(), name)
        if searched := confinement(importer, name):
            yield from self._confined_places(searched, name, importer, root)
            return
        if python and root is not surroundings.program and not is_program(root):
            yield from self._places_for_extension(python, name, importer, root)
            return
        yield self._application_folder(name, root)
        yield Source.SYSTEM, _in([surroundings.system], name)
        yield Source.PATH, _in(surroundings.path, name)
        if python:
            # Activating an environment puts its folders on PATH, and a launcher its package's.
            yield Source.PACKAGE, _within_reach(python, name, importer, root)
            yield Source.PACKAGE, _in([python.home], name)

    def _application_folder(self, name: str, root: Module) -> tuple[Source, Sequence[_File]]:
        program = self.surroundings.program
        if program is None or (is_program(root) and root is not program):
            return Source.BESIDE, self._beside_root(name, root)
        return Source.PROGRAM, _in([self._program_folder], name)

    def _confined_places(
        self, searched: SearchFlags, name: str, importer: Module, root: Module
    ) -> Iterator[tuple[Source, Sequence[_File]]]:
        if SearchFlags.DLL_LOAD_DIR in searched:
            yield Source.BESIDE, self._beside_root(name, importer)
        if SearchFlags.APPLICATION_DIR in searched:
            yield self._application_folder(name, root)
        if SearchFlags.USER_DIRS in searched and (python := self.surroundings.environment):
            yield from self._added_places(python, name, importer, root)
        # Flags that leave it out are rare, and which of its DLLs are loaded already is unknown.
        yield Source.SYSTEM, _in([self.surroundings.system], name)

    def _added_places(
        self, python: Environment, name: str, importer: Module, root: Module
    ) -> Iterator[tuple[Source, Sequence[_File]]]:
        files = _within_reach(python, name, importer, root)
        if has_no_code(root, self.surroundings):
            # What it requires may have been imported first, and conda adds its own folders.
            own = [file for file in files if python.owner_of(file) is python.owner_of(root)]
            files = [file for file in files if file not in own] + _in(python.added_folders, name)
        else:
            yield Source.PACKAGE, self._in_wheel_of(name, root)
        yield Source.PACKAGE, files

    def _places_for_extension(
        self, python: Environment, name: str, importer: Module, root: Module
    ) -> Iterator[tuple[Source, Sequence[_File]]]:
        if dlls.is_python_dll(name):
            # Python's own are loaded before any extension, whatever copies a package has.
            yield Source.PROGRAM, _in([self._program_folder, python.home], name)
            if python.home is None:
                return
        yield Source.BESIDE, self._beside_root(name, root)
        if not searches_path(python):
            yield Source.PROGRAM, _in([self._program_folder], name)
        yield from self._added_places(python, name, importer, root)
        yield Source.SYSTEM, _in([self.surroundings.system], name)
        if searches_path(python):
            yield Source.PATH, _in(self.surroundings.path, name)

    @property
    def _program_folder(self) -> Folder | None:
        python = self.surroundings.environment
        return self.surroundings.host_folder or (python.home if python else None)

    def _beside_root(self, name: str, root: Module) -> Sequence[_File]:
        python = self.surroundings.environment
        files = self.surroundings.files if python or is_program(root) else None
        on_disk = _in([files.folder_of(root)], name) if files else []
        return on_disk or beside(root, self.build.by_name.get(name, []))

    def _in_wheel_of(self, name: str, root: Module) -> list[Module]:
        """List the copies in the root's wheel, which will add its folders once installed."""
        wheel = wheel_around(root.path)
        copies = self.build.by_name.get(name, []) if wheel else []
        return [copy for copy in copies if wheel_around(copy.path) == wheel]

    def _unsearched(self, name: str, importer: Module, root: Module) -> list[Module]:
        """List the copies off the search path, such as those in a plugin's own folder."""
        files = self.surroundings.files if self.surroundings.host else None
        nearby = _in(map(files.folder_of, (importer, root)), name) if files else []
        return [*self.every_copy(name), *(file for file in nearby if isinstance(file, Module))]

    def _off_path(self, name: str, importer: Module, root: Module) -> Lookup:
        # No package can be counted on to bring what Windows or the redistributable should have.
        copies = [] if dlls.is_system_dll(name) else self._unsearched(name, importer, root)
        if fitting := [copy for copy in copies if machines_agree(copy.machine, importer.machine)]:
            loader = self.surroundings.host or self.surroundings.environment
            is_order_known = loader or confinement(importer, name)
            source = Source.OFF_PATH if is_order_known else Source.ANYWHERE
            nearest = likeliest(importer, fitting)
            return Lookup(Outcome.FOUND, _best_first(name, importer, nearest + fitting)[:1], source)
        if self.build.damaged_file(name):
            return Lookup(Outcome.DAMAGED)
        return Lookup(Outcome.ABSENT)


def requirement_for(dll: str, importer: Module, build: Build) -> str | None:
    """Name the requirement of the importer's package that brings an absent DLL.

    A DLL that ships with a hash in its name was meant to come from the package itself.
    """
    is_own = any(module.image for module in build.by_stable_name.get(stable_dll_name(dll), ()))
    return None if is_own else package_with(dll, importer.requirements)


def _project(wheel: str) -> str:
    return base_name(wheel).lower().partition("-")[0]


def is_program(module: Module) -> bool:
    return module.name.lower().endswith(".exe")


def searches_path(python: Environment) -> bool:
    """Whether this Python looks for an extension's DLLs on PATH."""
    return python.version is not None and python.version < _SAFE_SEARCH_PYTHON


def _in(folders: Iterable[Folder | None], name: str) -> list[_File]:
    return [file for folder in folders if folder and (file := folder.get(name))]


def _within_reach(python: Environment, name: str, importer: Module, root: Module) -> list[_File]:
    """List the copies in the importer's package and in those that it requires."""
    owners = filter(None, (python.owner_of(importer), python.owner_of(root)))
    packages = dict.fromkeys(p for owner in owners for p in python.dependency_closure(owner))
    files = [file for package in packages for file in python.copies_in(package, name)]
    files += _in(python.added_folders, name)
    # Added folders are searched in no fixed order, so the copy that is meant gets the benefit.
    modules = [file for file in files if isinstance(file, Module)]
    return [*_best_first(name, importer, modules)] or files


def _best_first(name: str, importer: Module, copies: list[Module]) -> list[Module]:
    if len(set(copies)) < 2:
        return copies
    wanted = [entry for entry in importer.imports if entry.dll.lower() == name]
    return sorted(copies, key=lambda copy: not all(map(copy.export_for, wanted)))


def beside(importer: Module, copies: list[Module]) -> list[Module]:
    """Keep the copies that lie in the importer's folder."""
    return [copy for copy in copies if folders_of(copy) == folders_of(importer)]


def likeliest(importer: Module, copies: list[Module]) -> list[Module]:
    """Pick the copy beside it, or else those of its flavour that share most folders with it."""
    if len(copies) < 2:
        return copies
    if neighbours := beside(importer, copies):
        return neighbours
    flavour = flavour_of(importer)
    copies = [copy for copy in copies if flavour_of(copy) == flavour] or copies
    here = Counter(folders_of(importer))
    shared = {copy: (here & Counter(folders_of(copy))).total() for copy in copies}
    most = max(shared.values())
    return [copy for copy in copies if shared[copy] == most]
