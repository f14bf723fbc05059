"""Folders as Windows sees them, in any letter case, and those that make up a Python environment.

Each binary is read when it is first asked for.
"""

import ntpath
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from dllaudit.errors import FormatError, InputError
from dllaudit.formats.package_records import (
    read_editable_finder,
    read_path_file,
    read_venv_settings,
)
from dllaudit.formats.pe import read_image
from dllaudit.inputs.files.file import named_file
from dllaudit.model.build import Build, Unreadable
from dllaudit.model.module import Module
from dllaudit.model.paths import base_name
from dllaudit.prose import closest


class Disk:
    """Keeps one `Module` for each file, however it is reached."""

    def __init__(self) -> None:
        self._folders: dict[str, DiskFolder] = {}
        self._files: dict[str, Module | Unreadable] = {}

    def folder(self, path: str) -> "DiskFolder":
        if path not in self._folders:
            self._folders[path] = DiskFolder(path, self)
        return self._folders[path]

    def folder_of(self, module: Module) -> "DiskFolder | None":
        """Return a module's folder, or None for a member of an archive or a snapshot."""
        if not module.real_path or not os.path.isfile(module.path):
            return None
        return self.folder(os.path.dirname(module.path) or os.curdir)

    def real_path(self, path: str) -> str:
        """Resolve the folder's links. A link to a file counts where it is, as for the loader."""
        folder, name = os.path.split(path)
        return os.path.join(self.folder(folder or os.curdir).real_path, name)

    def read(self, path: str) -> Module | Unreadable:
        real_path = self.real_path(path)
        key = os.path.normcase(real_path)
        if key not in self._files:
            file = named_file(path)
            try:
                with file.contents() as data:
                    image = read_image(data, file.name)
                self._files[key] = Module(
                    file.name, path, image.machine, image, real_path=real_path
                )
            except FormatError as error:
                self._files[key] = Unreadable(path, str(error))
        return self._files[key]

    def adopt(self, build: Build) -> Build:
        return replace(build, modules=[self._adopted(module) for module in build.modules])

    def _adopted(self, module: Module) -> Module:
        if module.image is None or self.folder_of(module) is None:
            return module
        known = self._files.setdefault(os.path.normcase(module.real_path), module)
        if not isinstance(known, Module):
            return module
        known.libraries = known.libraries or module.libraries
        return known


class DiskFolder:
    """A `Folder` on disk, which is listed once."""

    def __init__(self, path: str, disk: Disk) -> None:
        self.path = path
        self.disk = disk

    @cached_property
    def real_path(self) -> str:
        return os.path.realpath(self.path)

    @cached_property
    def entries(self) -> dict[str, list[str]]:
        """Paths by lower-case name. Made on Linux, an environment has both `Lib` and `lib`."""
        try:
            names = sorted(os.listdir(self.path)) if os.path.isdir(self.path) else []
        except OSError as error:
            raise InputError(f"{self.path}: cannot list the folder: {error.strerror}") from None
        entries: dict[str, list[str]] = {}
        for name in names:
            entries.setdefault(name.lower(), []).append(os.path.join(self.path, name))
        return entries

    def file(self, name: str) -> str | None:
        paths = self.entries.get(name.lower(), [])
        return next((path for path in paths if not os.path.isdir(path)), None)

    def below(self, *names: str) -> "DiskFolder | None":
        if not names:
            return self
        for path in filter(os.path.isdir, self.entries.get(names[0].lower(), [])):
            if found := self.disk.folder(path).below(*names[1:]):
                return found
        return None

    def ending_in(self, *suffixes: str) -> list[str]:
        return [paths[0] for name, paths in self.entries.items() if name.endswith(suffixes)]

    def get(self, name: str) -> Module | Unreadable | None:
        path = self.file(name)
        return self.disk.read(path) if path else None


INTERPRETER = "python.exe"
# python.org installs this one beside the ordinary interpreter.
_FREE_THREADED = re.compile(r"python3\.\d+t\.exe")
_SITE = ("Lib", "site-packages")


class PathEntry(NamedTuple):
    """A folder that a file in site-packages makes importable, as for an editable install."""

    source: str
    # As written, which may be a path of another machine.
    written: str
    folder: DiskFolder | None
    # The package that the folder is. Empty if the folder holds packages.
    package: str = ""

    @property
    def is_absent(self) -> bool:
        """Whether it is an absolute path that this machine lacks."""
        is_absolute = bool(ntpath.splitdrive(self.written)[0]) or self.written.startswith("/")
        # It may also lead to an egg or to a single module.
        return is_absolute and not any(os.path.exists(self.written + end) for end in ("", ".py"))


@dataclass
class EnvironmentFolders:
    """The folders of one Python environment: its root, its interpreter's, and its packages'."""

    disk: Disk
    root: DiskFolder
    # Of pyvenv.cfg. None if it is no virtual environment.
    venv: dict[str, str] | None

    @cached_property
    def base_executable(self) -> str:
        """The interpreter that pyvenv.cfg names, as virtualenv or venv writes it."""
        venv = self.venv or {}
        return venv.get("base-executable") or venv.get("executable", "")

    @cached_property
    def interpreter_name(self) -> str:
        scripts = self.root.below("Scripts") if self.venv is not None else None
        # If it was made from another virtual environment, only its launchers tell.
        names = [base_name(self.base_executable).lower(), *(scripts.entries if scripts else ())]
        return next(filter(_FREE_THREADED.fullmatch, names), INTERPRETER)

    @cached_property
    def home(self) -> DiskFolder | None:
        if self.venv is None:
            return self.root
        home = self._folder_at(self.root.path, self.venv.get("home", ""))
        return home if home and home.file(self.interpreter_name) else None

    @cached_property
    def prefixes(self) -> list[DiskFolder]:
        return [self.root, self.home] if self.home and self.home is not self.root else [self.root]

    @cached_property
    def sites(self) -> list[DiskFolder]:
        shares = (self.venv or {}).get("include-system-site-packages", "").lower() == "true"
        prefixes = self.prefixes if shares else [self.root]
        return [site for prefix in prefixes if (site := prefix.below(*_SITE))]

    @cached_property
    def path_entries(self) -> list[PathEntry]:
        entries = []
        # An embedded Python lists its folders in a file beside the interpreter.
        path_files = self.root.ending_in("._pth")
        for site in self.sites:
            path_files += site.ending_in(".pth")
            for path in site.ending_in("_finder.py"):
                if os.path.basename(path).startswith("__editable__"):
                    mapping = read_editable_finder(named_file(path).text())
                    entries += [self._path_entry(path, to, name) for name, to in mapping.items()]
        for path in filter(os.path.isfile, path_files):
            entries += [
                self._path_entry(path, line) for line in read_path_file(named_file(path).text())
            ]
        return [entry for entry in entries if entry.folder not in (self.root, *self.sites)]

    @cached_property
    def unfollowed(self) -> list[str]:
        """meson-python's loaders of editable installs, which run the build to find its modules."""
        return [path for site in self.sites for path in site.ending_in("_editable_loader.py")]

    def _path_entry(self, source: str, written: str, package: str = "") -> PathEntry:
        return PathEntry(
            source, written, self._folder_at(os.path.dirname(source), written), package
        )

    def _folder_at(self, start: str, written: str) -> DiskFolder | None:
        path = os.path.normpath(os.path.join(start, written.replace("\\", "/")))
        if not written or not os.path.isdir(path):
            return None
        return self.root if os.path.samefile(path, self.root.path) else self.disk.folder(path)


def find_folders(path: str, disk: Disk) -> EnvironmentFolders:
    root = disk.folder(os.path.normpath(path))
    if not is_environment(root):
        problem = "it is no Python environment (no pyvenv.cfg, conda-meta or python.exe)"
        if not os.path.exists(path):
            problem = "no such folder"
        nearest = _nearest_environment(root.path, disk)
        raise InputError(f"{path}: {problem}" + (f". Did you mean {nearest}?" if nearest else ""))
    if not (root.file(INTERPRETER) or root.below(*_SITE) or root.below("Library")):
        raise InputError(
            f"{path}: it is no environment for Windows (no python.exe or Lib/site-packages)"
        )
    settings = root.file("pyvenv.cfg")
    return EnvironmentFolders(
        disk, root, read_venv_settings(named_file(settings).text()) if settings else None
    )


def is_environment(folder: DiskFolder) -> bool:
    if folder.file("pyvenv.cfg") or folder.below("conda-meta"):
        return True
    # The python.exe in a virtual environment's Scripts only starts the real one.
    return (
        bool(folder.file(INTERPRETER)) and os.path.basename(folder.real_path).lower() != "scripts"
    )


def environment_of_interpreter(path: str, disk: Disk) -> str | None:
    """Find the environment that a python.exe belongs to. Returns None for other programs."""
    folder, name = os.path.split(path)
    if name.lower() not in (INTERPRETER, "pythonw.exe"):
        return None
    root = disk.folder(folder or os.curdir)
    if os.path.basename(root.real_path).lower() == "scripts":
        root = disk.folder(os.path.normpath(os.path.join(root.path, os.pardir)))
    return root.path if is_environment(root) else None


def _nearest_environment(path: str, disk: Disk) -> str | None:
    """Suggest an environment: one above the path, or the closest name in it or beside it."""

    def environments(paths: list[str]) -> list[str]:
        found = []
        for candidate in paths:
            with suppress(InputError):
                if is_environment(disk.folder(candidate)):
                    found.append(candidate)
        return found

    def inside(folder: str) -> list[str]:
        with suppress(InputError):
            return environments(disk.folder(folder).ending_in(""))
        return []

    above = [os.path.normpath(os.path.join(path, *[os.pardir] * up)) for up in (1, 2)]
    if holding := environments(above):
        return holding[0]
    return closest(path, map(os.path.normpath, inside(path) or inside(above[0])))
