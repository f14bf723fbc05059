"""The `Environment` of a folder on disk, and the binaries that a module's name stands for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from dllaudit.errors import InputError
from dllaudit.grouping import grouped
from dllaudit.inputs.environment.distributions import TEXT_SUFFIXES, Packages
from dllaudit.inputs.environment.folders import (
    INTERPRETER,
    Disk,
    DiskFolder,
    EnvironmentFolders,
    find_folders,
)
from dllaudit.inputs.files.walk import walk
from dllaudit.inputs.requirement_specs import LAST_PATCH, windows_markers
from dllaudit.model.build import Unreadable
from dllaudit.model.module import Module
from dllaudit.model.paths import base_name
from dllaudit.model.surroundings import Package, Requirement
from dllaudit.names.library_names import canonical_package
from dllaudit.prose import closest
from dllaudit.windows.python import PLATFORM_MACHINES, imported_pythons

# A base installation of conda holds its other environments and its downloads.
_NOT_ITS_OWN = ("envs", "pkgs", "conda-bld")
_TAG = re.compile(r"\.(cp\d+t?-\w+)\.pyd$")
_LIBRARY = re.compile(r"python(\d)(\d{1,2})t?\.dll")
_VERSION = re.compile(r"(\d)\.(\d{1,2})")
# What conda's build of Python passes to AddDllDirectory when it starts.
_CONDA_ADDS = ("Library/bin", "Library/mingw-w64/bin", "Library/usr/bin", "Scripts", "bin")
_PLATFORM_TAGS = {machine: tag for tag, machine in PLATFORM_MACHINES.items()}


class ImportableFile(NamedTuple):
    """A file where Python imports from."""

    # Its folders and its name up to the first dot, in lower case: ("torch", "_c").
    dotted: tuple[str, ...]
    path: str


class FileIndex:
    """The names of an environment's files, and which of them Python can import."""

    def __init__(self, folders: EnvironmentFolders, tag: str) -> None:
        """The tag is the interpreter's, as in `cp311-win_amd64`, or as much as is known of it."""
        self._folders = folders
        self._tag = tag

    @cached_property
    def import_roots(self) -> list[tuple[DiskFolder, tuple[str, ...]]]:
        """The folders that Python imports from, each with its name if it is a package."""
        folders = self._folders
        standard = folders.home.below("DLLs") if folders.home else None
        roots: list[tuple[DiskFolder, tuple[str, ...]]] = [(standard, ())] if standard else []
        roots += [(site, ()) for site in folders.sites]
        for entry in folders.path_entries:
            if entry.folder:
                roots.append((entry.folder, tuple(filter(None, entry.package.lower().split(".")))))
        return roots

    @cached_property
    def _trees(self) -> dict[str, list[tuple[str, str]]]:
        """The files under each import root, as `walk` gives them."""
        return {root.path: _files_under(root.path, set()) for root, _ in self.import_roots}

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        trees = list(self._trees.values())
        for prefix in self._folders.prefixes:
            others = [prefix.below(name) for name in _NOT_ITS_OWN]
            others.append(prefix.below("Lib", "site-packages"))
            left_out = {*self._trees, *(folder.path for folder in others if folder)}
            trees.append(_files_under(prefix.path, left_out))
        paths = defaultdict(list)
        for tree in trees:
            for path, relative in tree:
                paths[relative.rpartition("/")[2].lower()].append(path)
        return dict(paths)

    def ending_in(self, suffix: str) -> Iterator[ImportableFile]:
        # An embedded Python keeps its standard modules beside the interpreter.
        for path in self._folders.home.ending_in(suffix) if self._folders.home else ():
            yield ImportableFile((os.path.basename(path).lower().partition(".")[0],), path)
        for root, package in self.import_roots:
            for path, relative in self._trees[root.path]:
                if relative.lower().endswith(suffix):
                    *folders, name = relative.lower().split("/")
                    yield ImportableFile((*package, *folders, name.partition(".")[0]), path)

    @cached_property
    def extensions(self) -> list[ImportableFile]:
        """The extension modules. Of several builds of one, those that this interpreter takes."""
        found = (e for e in self.ending_in(".pyd") if all(map(str.isidentifier, e.dotted[:-1])))
        builds = grouped(found, lambda entry: (os.path.dirname(entry.path), entry.dotted))
        chosen = []
        for (folder, dotted), entries in builds.items():
            release = (*dotted[:-1], dotted[-1].removesuffix("_d"))
            if release == dotted or (folder, release) not in builds:
                chosen += [entry for entry in entries if self._fits(entry)] or entries
        return chosen

    def _fits(self, entry: ImportableFile) -> bool:
        tag = _TAG.search(entry.path.lower())
        return tag is None or tag[1].startswith(self._tag)


def _files_under(root: str, left_out: set[str]) -> list[tuple[str, str]]:
    def enters(folder: str) -> bool:
        name = os.path.basename(folder)
        # An editable install's sources often hold the environment itself.
        return not (
            name == "__pycache__"
            or folder in left_out
            or os.path.exists(os.path.join(folder, "pyvenv.cfg"))
        )

    return [file for file in walk(root, enters) if not file[1].endswith(TEXT_SUFFIXES)]


class InstalledEnvironment:
    """An `Environment` on disk. Each fact is read when it is first asked for."""

    def __init__(self, path: str, disk: Disk) -> None:
        self.disk = disk
        self.folders = find_folders(path, disk)
        self.path = self.folders.root.path
        self.home = self.folders.home
        self._reach: dict[Package, list[Package]] = {}
        self._copies: dict[str, dict[Package | None, list[Module | Unreadable]]] = {}
        program = self.home.get(self.folders.interpreter_name) if self.home else None
        # The Store's Python, on which a virtual environment may rest, cannot be opened.
        if isinstance(program, Unreadable) and self.folders.venv is None:
            raise InputError(": ".join(program))
        self.interpreter = program if isinstance(program, Module) else None

    @cached_property
    def version(self) -> tuple[int, int] | None:
        venv = self.folders.venv or {}
        imports = self.interpreter.imports if self.interpreter else []
        matches = [_LIBRARY.fullmatch(entry.dll.lower()) for entry in imports]
        matches += [_VERSION.match(venv.get(key, "")) for key in ("version", "version_info")]
        matches += map(_LIBRARY.fullmatch, self.home.entries if self.home else ())
        return next(((int(match[1]), int(match[2])) for match in matches if match), None)

    @cached_property
    def full_version(self) -> tuple[int, int, int] | None:
        """The version with its patch number, which is the newest if nothing states it."""
        if self.version is None:
            return None
        major, minor = self.version
        image = self.interpreter.image if self.interpreter else None
        # This comes first, as pyvenv.cfg stays as it is when its Python is updated.
        if image and image.file_version and image.file_version[:2] == self.version:
            # 3.11.9 is 3.11.9150: the last three digits are the release's level and serial.
            return major, minor, image.file_version[2] // 1000
        records = self.home.below("conda-meta") if self.home else None
        stated = [name.removeprefix("python-") for name in (records.entries if records else ())]
        stated += [(self.folders.venv or {}).get(key, "") for key in ("version", "version_info")]
        matches = (re.match(rf"{major}\.{minor}\.(\d{{1,3}})", text) for text in stated)
        return major, minor, next((int(match[1]) for match in matches if match), LAST_PATCH)

    @cached_property
    def is_free_threaded(self) -> bool | None:
        folders = self.folders
        pythons = imported_pythons(self.interpreter) if self.interpreter else []
        if folders.interpreter_name != INTERPRETER or any(p.is_free_threaded for p in pythons):
            return True
        # The interpreters of an installation share its packages. A virtual environment has one.
        return False if pythons and folders.base_executable else None

    @cached_property
    def machine(self) -> str | None:
        scripts = self.folders.root.below("Scripts")
        program = self.interpreter or (scripts.get(INTERPRETER) if scripts else None)
        return program.machine if isinstance(program, Module) else None

    @cached_property
    def added_folders(self) -> list[DiskFolder]:
        home = self.home
        if not (home and home.below("conda-meta")):
            return []
        return [folder for path in _CONDA_ADDS if (folder := home.below(*path.split("/")))]

    @cached_property
    def absent_folders(self) -> list[str]:
        entries = [entry for entry in self.folders.path_entries if entry.folder is None]
        return list(dict.fromkeys(entry.written for entry in entries if entry.is_absent))

    @cached_property
    def packages(self) -> Packages:
        return Packages(self.folders, windows_markers(self.full_version, self.machine))

    @cached_property
    def contents(self) -> FileIndex:
        if self.version is None:
            return FileIndex(self.folders, "")
        platform = _PLATFORM_TAGS.get(self.machine or "", "")
        threads = "t" if self.is_free_threaded else ""
        return FileIndex(self.folders, f"cp{self.version[0]}{self.version[1]}{threads}-{platform}")

    @cached_property
    def unfollowed(self) -> list[str]:
        owners = {path: self.packages.owner_of(path) for path in self.folders.unfollowed}
        return sorted({str(owner or base_name(path)) for path, owner in owners.items()})

    def copies_of(self, name: str) -> list[Module | Unreadable]:
        return list(dict.fromkeys(map(self.disk.read, self.contents.by_name.get(name.lower(), []))))

    def copies_in(self, package: Package, name: str) -> list[Module | Unreadable]:
        if name not in self._copies:
            self._copies[name] = grouped(self.copies_of(name), self.owner_of)
        return self._copies[name].get(package, [])

    def owner_of(self, module: Module | Unreadable) -> Package | None:
        return self.packages.owner_of(module.path)

    def extensions_of(self, package: Package) -> list[str]:
        return self._extensions_by_owner.get(package, [])

    @cached_property
    def _extensions_by_owner(self) -> dict[Package | None, list[str]]:
        paths = defaultdict(list)
        for entry in self.contents.extensions:
            paths[self.packages.owner_of(entry.path)].append(entry.path)
        return paths

    def installers_of(self, name: str) -> list[Package]:
        return self.packages.installers_of(name)

    def dependency_closure(self, package: Package) -> list[Package]:
        if package not in self._reach:
            self._reach[package] = self.packages.reach(package, with_extras=True)
        return self._reach[package]

    def requirements_of(self, package: Package) -> list[Requirement]:
        return self.packages.requirements_of(package)


def binaries_named(environment: InstalledEnvironment, name: str) -> list[str] | None:
    """List the binaries of a module, package or distribution, or None for an unknown name."""
    contents, packages = environment.contents, environment.packages
    dotted = tuple(name.lower().split("."))
    if found := _below(contents.extensions, dotted):
        return found
    if _is_importable(environment, dotted):
        # Importing `a.b` runs `a` first, and with it whatever that loads.
        dlls = list(contents.ending_in(".dll"))
        return (
            _below(contents.extensions, dotted[:1])
            or _below(dlls, dotted[:1])
            or _of_packages(environment, packages.by_module.get(dotted[0], []))
        )
    if owners := packages.by_name.get(canonical_package(name)) or packages.by_module.get(
        name.lower()
    ):
        return _of_packages(environment, owners)
    return extensions_named(environment, name) or contents.by_name.get(name.lower())


def extensions_named(environment: InstalledEnvironment, name: str) -> list[str]:
    """Find extension modules by the end of their dotted name, which is all ImportError gives."""
    dotted = tuple(name.lower().split("."))
    return [e.path for e in environment.contents.extensions if e.dotted[-len(dotted) :] == dotted]


def _below(entries: list[ImportableFile], dotted: tuple[str, ...]) -> list[str]:
    return [entry.path for entry in entries if entry.dotted[: len(dotted)] == dotted]


def _is_importable(environment: InstalledEnvironment, dotted: tuple[str, ...]) -> bool:
    for root, package in environment.contents.import_roots:
        if dotted == package:
            return True
        if dotted[: len(package)] == package:
            parent = root.below(*dotted[len(package) : -1])
            if parent and (parent.below(dotted[-1]) or parent.file(f"{dotted[-1]}.py")):
                return True
    return False


def _of_packages(environment: InstalledEnvironment, owners: list[Package]) -> list[str]:
    """List their extension modules, or else their DLLs, or else those of what they require."""
    contents, packages = environment.contents, environment.packages
    extensions = [entry.path for entry in contents.extensions]
    dlls = [p for name, paths in contents.by_name.items() if name.endswith(".dll") for p in paths]
    required = [found for owner in owners for found in packages.reach(owner, with_extras=False)]
    for group in (owners, required):
        for paths in (extensions, dlls):
            if owned := [path for path in paths if packages.owner_of(path) in group]:
                return owned
    return []


def nothing_to_load(environment: InstalledEnvironment, name: str) -> InputError:
    packages = environment.packages
    owners = packages.by_name.get(canonical_package(name)) or packages.by_module.get(
        name.lower(), []
    )
    for entry in environment.folders.path_entries:
        if entry.folder is None and packages.owner_of(entry.source) in owners:
            return InputError(f"`{name}` is installed from {entry.written}, which is not here")
    if any(packages.owner_of(path) in owners for path in environment.folders.unfollowed):
        return InputError(f"`{name}` is installed as editable: give the path of its .pyd")
    return InputError(
        f"`{name}` in {environment.path} has no extension module or DLL, "
        "and neither has anything that it requires"
    )


def unknown_name(environment: InstalledEnvironment, name: str) -> InputError:
    packages = environment.packages
    known = {*packages.by_module, *packages.by_name}
    for dotted, path in environment.contents.extensions:
        spelled = os.path.basename(path).partition(".")[0]
        known |= {spelled, ".".join((*dotted[:-1], spelled))}
        known.update(dotted[:-1][:1])
    nearest = closest(name, sorted(known))
    hint = f". The nearest name is `{nearest}`" if nearest else ""
    return InputError(f"`{name}` is no file, and no module or package of {environment.path}{hint}")
