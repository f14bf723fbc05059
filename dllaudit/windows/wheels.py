"""Tells by their folders which binaries of a wheel are strays, and which it only vendors."""

import re
from collections.abc import Iterable

from dllaudit.grouping import grouped
from dllaudit.model.module import Module
from dllaudit.model.paths import path_parts, wheel_around

# pip installs these elsewhere, and repair tools keep a wheel's DLLs in those.
_SPECIAL_FOLDER = re.compile(r".+\.data|.*\.(?:libs|dylibs|dlls)", re.IGNORECASE)
_FIRST_WORD = re.compile(r"(?:lib)?([a-z0-9]+)")


def strays(modules: Iterable[Module]) -> list[Module]:
    """List those under a folder that is no package's name, such as `lib.win-amd64-3.9`.

    A wheel that has no other extension module must load them by their paths, and has no strays.
    """
    found: list[Module] = []
    for wheel, members in grouped(modules, lambda module: wheel_around(module.path)).items():
        apart = [module for module in members if wheel and _is_apart(module.path[len(wheel) + 1 :])]
        if apart and any(m.name.lower().endswith(".pyd") for m in set(members) - set(apart)):
            found += apart
    return found


def vendored(modules: Iterable[Module]) -> list[Module]:
    """List those that a repair tool such as delvewheel copied in, for the wheel's own binaries.

    One that is named after the wheel's project is its own library, wherever it lies.
    """
    found: list[Module] = []
    for wheel, members in grouped(modules, lambda module: wheel_around(module.path)).items():
        copied = [m for m in members if wheel and path_parts(m.path)[-2].lower().endswith(".libs")]
        if 0 < len(copied) < len(members):
            found += (module for module in copied if not _is_named_after_project(module))
    return found


def _is_named_after_project(module: Module) -> bool:
    """Whether it is such as `libgeo_core.dll` in `geo_cpu.libs`."""
    project = _FIRST_WORD.match(path_parts(module.path)[-2].lower())
    own = _FIRST_WORD.match(module.name.lower())
    return bool(project and own and project[1] == own[1])


def _is_apart(path: str) -> bool:
    folders = path_parts(path)[:-1]
    if any(map(_SPECIAL_FOLDER.fullmatch, folders)):
        return False
    return not all(folder.isidentifier() for folder in folders)
