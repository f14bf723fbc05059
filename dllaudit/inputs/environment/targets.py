"""Where a binary is loaded, and which binaries the options or a loader's message name."""

import os
import re
import sys
from contextlib import suppress
from typing import TypeVar

from dllaudit.errors import InputError
from dllaudit.inputs.builds.load import load_build
from dllaudit.inputs.environment import installed
from dllaudit.inputs.environment.folders import Disk, DiskFolder, environment_of_interpreter
from dllaudit.inputs.environment.installed import InstalledEnvironment
from dllaudit.inputs.files.file import IMAGE_SUFFIXES, expand, single_file, without_stray_quote
from dllaudit.model.build import Build, Unreadable
from dllaudit.model.messages import FailedLoad, LoadError, WinError
from dllaudit.model.module import Module
from dllaudit.model.paths import PathLike, Paths, base_name, path_parts, shared_start
from dllaudit.model.surroundings import Surroundings
from dllaudit.settings import Settings
from dllaudit.windows.versions import parse_version

_File = TypeVar("_File", bound=Module | Unreadable)


def load_surroundings(
    settings: Settings,
    env: PathLike | None = None,
    host: PathLike | None = None,
    path: Paths = (),
    system: PathLike | None = None,
    windows: str | None = None,
) -> Surroundings:
    """Open what `--env`, `--host`, `--path` and `--system` name. Windows lends its own."""
    version = None if windows is None else parse_version(windows)
    disk = Disk()
    program = None if host is None else _program(os.fspath(host), disk)
    # Python searches in its own way, and a virtual environment's only starts the real one.
    if program and (started := environment_of_interpreter(program.path, disk)):
        is_launcher = disk.folder(started).file("pyvenv.cfg") is not None
        if env is None or is_launcher:
            env, program = env or started, None
    environment = None
    if env is not None:
        settings.progress("Reading the environment", 0, 1)
        environment = InstalledEnvironment(without_stray_quote(os.fspath(env)), disk)
    folders = _folders(path, disk)
    system_folder = None if system is None else _folders(system, disk)[0]
    loader = program or environment
    if loader and (own := _own_windows()):
        system_folder = system_folder or _own_system(disk.folder(own), loader.machine)
        folders = folders or _own_path(disk)
    host_folder = disk.folder_of(program) if program else None
    return Surroundings(
        environment, program, host_folder, folders, system_folder, version, files=disk
    )


def _program(path: str, disk: Disk) -> Module:
    program = disk.read(single_file(path).path)
    if isinstance(program, Unreadable):
        raise InputError(": ".join(program))
    return program


def _folders(paths: Paths, disk: Disk) -> list[DiskFolder]:
    found = expand(paths)
    for path in found:
        if not os.path.isdir(path):
            raise InputError(f"{path}: a folder is needed here")
    return [disk.folder(os.path.normpath(path)) for path in found]


def _own_windows() -> str | None:
    return os.environ.get("SYSTEMROOT") if sys.platform == "win32" else None


def _own_system(windows: DiskFolder, machine: str | None) -> DiskFolder | None:
    if machine == "x86":
        return windows.below("SysWOW64") or windows.below("System32")
    # To a 32-bit process, System32 is SysWOW64. The real one is here, and is in no listing.
    native = os.path.join(windows.path, "Sysnative")
    return windows.disk.folder(native) if os.path.isdir(native) else windows.below("System32")


def _own_path(disk: Disk) -> list[DiskFolder]:
    """List the folders of this machine's PATH that can be read."""
    folders = []
    for entry in dict.fromkeys(os.environ.get("PATH", "").replace('"', "").split(os.pathsep)):
        try:
            os.scandir(entry).close()
        except OSError:
            continue
        folders.append(disk.folder(os.path.normpath(entry)))
    return folders


def load_target(target: Paths | None, surroundings: Surroundings, settings: Settings) -> Build:
    """Load paths, or names in an environment. The default is all its extension modules."""
    if isinstance(target, str | os.PathLike):
        target = [target]
    given = list(target or ())
    environment = surroundings.environment
    if not isinstance(environment, InstalledEnvironment):
        return surroundings.adopt(load_build(given, settings, IMAGE_SUFFIXES))
    if not given:
        found = [entry.path for entry in environment.contents.extensions]
        if not found:
            raise InputError(f"{environment.path}: it has no extension modules")
        return _read(base_name(os.path.abspath(environment.path)), found, environment, settings)
    named = {item: _binaries(environment, item) for item in given if isinstance(item, str)}
    paths = [item for item in given if not isinstance(item, str) or not named[item]]
    if paths == given:
        return surroundings.adopt(load_build(paths, settings, IMAGE_SUFFIXES))
    found = [path for binaries in named.values() for path in binaries]
    build = _read(", ".join(map(str, given)), found, environment, settings)
    if paths:
        rest = surroundings.adopt(load_build(paths, settings, IMAGE_SUFFIXES))
        build.modules = list(dict.fromkeys(build.modules + rest.modules))
        build.unreadable += rest.unreadable
    return build


def _binaries(environment: InstalledEnvironment, text: str) -> list[str]:
    """List a name's binaries, or none for a path. A name wins over a folder of that name."""
    if not text or os.path.isfile(text) or set(text) & set("/\\*?:") or not text.strip("."):
        return []
    found = installed.binaries_named(environment, text)
    if found or os.path.isdir(text):
        return found or []
    if found is None:
        raise installed.unknown_name(environment, text)
    raise installed.nothing_to_load(environment, text)


def _read(
    label: str, paths: list[str], environment: InstalledEnvironment, settings: Settings
) -> Build:
    files: dict[Module | Unreadable, None] = {}
    for position, path in enumerate(paths):
        settings.progress(f"Reading {base_name(path)}", position, len(paths))
        files[environment.disk.read(path)] = None
    modules = [file for file in files if isinstance(file, Module)]
    unreadable = [file for file in files if isinstance(file, Unreadable)]
    if not modules:
        raise InputError(": ".join(unreadable[0]))
    modules.sort(key=lambda module: (module.name.lower(), module.path))
    return Build(label, modules, unreadable=unreadable)


def files_meant_by(surroundings: Surroundings, text: str) -> list[Module | Unreadable]:
    """Find the files that a message may mean by a module's name or another machine's path."""
    name = base_name(text)
    folders = [surroundings.host_folder, *surroundings.path, surroundings.system]
    files = [folder.get(name) for folder in folders if folder]
    environment = surroundings.environment
    if isinstance(environment, InstalledEnvironment):
        paths = environment.contents.by_name.get(name.lower(), [])
        if name == text:
            paths = installed.extensions_named(environment, name) or paths
        files = [*map(environment.disk.read, paths), *files]
    return _nearest_by_path([file for file in dict.fromkeys(files) if file], text)


def _nearest_by_path(modules: list[_File], text: str) -> list[_File]:
    """Pick the modules whose path ends most like this one."""
    tails = [_shared_tail(os.path.abspath(module.path), text) for module in modules]
    longest = max(tails, default=0)
    return [module for module, tail in zip(modules, tails, strict=True) if tail == longest]


def _shared_tail(*paths: str) -> int:
    parts = [filter(None, reversed(path_parts(path.lower()))) for path in paths]
    return shared_start(*parts)


_INTERPRETER = re.compile(r"python[\w.]*\.exe", re.IGNORECASE)


def failed_load(
    error: LoadError, build: Build, surroundings: Surroundings, settings: Settings
) -> FailedLoad:
    """Find the binaries that a loader's message is about."""
    # The interpreter stands in a dialog's title for whatever it imports.
    wanted = [name for name in error.modules if not _INTERPRETER.fullmatch(base_name(name))]
    named = next(filter(None, (_named(name, build, surroundings) for name in wanted)), [])
    if error.file or error.symbol:
        return FailedLoad(error, _of_dialog(error, named, build, surroundings, settings))
    if named:
        return FailedLoad(error, named)
    if damaged := next(filter(None, (_damaged(name, build, surroundings) for name in wanted)), []):
        return FailedLoad(error, [], damaged=damaged)
    absent = base_name(wanted[0]) if wanted else None
    if others := _in_package(error, surroundings, settings) or _given(build, surroundings):
        return FailedLoad(error, others, absent)
    if absent and absent.lower().endswith(".dll") and error.code is WinError.NO_MODULE:
        return FailedLoad(error, [], absent)
    if absent and isinstance(surroundings.environment, InstalledEnvironment):
        raise installed.unknown_name(surroundings.environment, absent)
    return FailedLoad(error, _installed(surroundings, settings), absent)


def _of_dialog(
    error: LoadError,
    programs: list[Module],
    build: Build,
    surroundings: Surroundings,
    settings: Settings,
) -> list[Module]:
    """Find the program, and the binaries that import what the dialog misses."""

    def importers(modules: list[Module]) -> list[Module]:
        return [module for module in modules if any(map(error.is_about, module.imports))]

    found = importers(_named(error.file, build, surroundings)) if error.file else []
    found = found or importers(build.loadable.modules)
    if surroundings.host:
        programs = [surroundings.host]
    if programs or found:
        return list(dict.fromkeys(programs + found))
    # The importer may be a DLL that an extension module leads to.
    return _in_package(error, surroundings, settings) or _installed(surroundings, settings)


def _named(text: str, build: Build, surroundings: Surroundings) -> list[Module]:
    """Find modules by a path, a file's name or a dotted name."""
    if files := files_meant_by(surroundings, text):
        return [file for file in files if isinstance(file, Module)]
    if found := build.loadable.by_name.get(base_name(text).lower(), []):
        return _nearest_by_path(found, text)
    *packages, leaf = text.lower().split(".")
    extensions = [
        module for module in build.loadable.modules if module.name.lower().endswith(".pyd")
    ]
    found = [module for module in extensions if module.name.lower().partition(".")[0] == leaf]
    if found:
        return _nearest_by_path(found, "/".join([*packages, found[0].name]))
    # The loader adds the extension to a name with none.
    return [] if "." in base_name(text) else _named(f"{text}.dll", build, surroundings)


def _damaged(text: str, build: Build, surroundings: Surroundings) -> list[Unreadable]:
    names = {base_name(text).lower(), text.lower().rpartition(".")[2]}

    def is_named(file: Unreadable) -> bool:
        name = base_name(file.path).lower()
        return name in names or (name.endswith(".pyd") and name.partition(".")[0] in names)

    files = [*files_meant_by(surroundings, text), *filter(is_named, build.unreadable)]
    return [file for file in files if isinstance(file, Unreadable) and file.is_damaged]


def _given(build: Build, surroundings: Surroundings) -> list[Module]:
    return [surroundings.host] if surroundings.host else build.loadable.modules


def _in_package(error: LoadError, surroundings: Surroundings, settings: Settings) -> list[Module]:
    if error.package and surroundings.environment:
        with suppress(InputError):
            return load_target(error.package, surroundings, settings).loadable.modules
    return []


def _installed(surroundings: Surroundings, settings: Settings) -> list[Module]:
    return load_target(None, surroundings, settings).modules if surroundings.environment else []
