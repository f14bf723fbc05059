"""Tells a debug binary from a release one, by its runtime and its folder."""

from collections.abc import Sequence

from dllaudit.model.build import Flavour, stable_dll_name
from dllaudit.model.module import Module
from dllaudit.model.paths import path_parts
from dllaudit.names.library_names import name_differences
from dllaudit.windows.dlls import is_debug_runtime_dll

_CONFIGURATIONS: dict[str, Flavour] = {
    "debug": "debug",
    "release": "release",
    "relwithdebinfo": "release",
    "minsizerel": "release",
}


def project_folders(module: Module) -> list[str]:
    """List the folders of a module's path as it was given, which a snapshot keeps."""
    return path_parts(module.path.lower())[module.outer_folders : -1]


def configuration_of(module: Module) -> tuple[list[str], Flavour] | None:
    """Find the innermost folder, such as `Debug`, that names a flavour, and those above it."""
    folders = project_folders(module)
    for position in reversed(range(len(folders))):
        if flavour := _CONFIGURATIONS.get(folders[position]):
            return folders[:position], flavour
    return None


def flavour_of(module: Module) -> Flavour:
    if any(map(is_debug_runtime_dll, module.imported_dlls)):
        return "debug"
    configuration = configuration_of(module)
    return configuration[1] if configuration else "release"


def variant_of(module: Module) -> tuple[str, Flavour]:
    """Give the machine and the flavour, which tell a module from its namesakes."""
    return module.machine, flavour_of(module)


def debug_twins(modules: Sequence[Module]) -> list[Module]:
    """List the debug binaries whose release build is among these too, as tbb_debug.dll is."""
    debug = {
        module: stable_dll_name(module.name) for module in modules if flavour_of(module) == "debug"
    }
    return [
        twin
        for twin, name in debug.items()
        if any(
            name_differences(name, stable_dll_name(other.name)) in ([], ["debug"])
            for other in modules
            if other not in debug and other.machine == twin.machine
            if other.name[-4:].lower() == name[-4:]
        )
    ]
