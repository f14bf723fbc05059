"""Loads a release: its artifacts, each of which may be several paths, and the previous one."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from dllaudit.errors import InputError
from dllaudit.inputs.builds.load import load_side_by_side, refuse_old_inside
from dllaudit.inputs.builds.read import read_build
from dllaudit.inputs.files.file import BUILD_SUFFIXES, PDB_SUFFIX, blaming, named_file
from dllaudit.inputs.files.kinds import HEAD_BYTES, HEADER_SUFFIXES, kind_by_content
from dllaudit.inputs.files.walk import distinct_files, walk
from dllaudit.model.binary import machines_agree
from dllaudit.model.build import Build, stable_dll_name
from dllaudit.model.paths import is_spec
from dllaudit.settings import Settings


def load_release(
    paths: list[str], previous: str | None, settings: Settings
) -> tuple[dict[str, Build], Build | None]:
    """Load a release's artifacts, each under its first path, and the previous release."""
    if not paths:
        raise InputError("no build was given")
    if previous:
        refuse_old_inside(previous, paths)
    groups = _artifacts(paths, settings)
    builds = load_side_by_side([*groups, [previous]] if previous else groups, settings)
    artifacts = {group[0]: build for group, build in zip(groups, builds, strict=False)}
    return artifacts, builds[-1] if previous else None


@dataclass
class _Artifact:
    paths: list[str]
    # Each DLL's name with "dll" for the file itself, and with "lib" for its import library.
    files: set[tuple[str, str]]
    machines: set[str]

    def fits(self, other: "_Artifact") -> bool:
        pairs = [(one, two) for one in self.machines for two in other.machines]
        agrees = not pairs or any(machines_agree(*pair) for pair in pairs)
        return agrees and self.files.isdisjoint(other.files)

    def nearness(self, path: str) -> int:
        """Count the folder names that it shares with the path, as `Debug/bin` and `Debug/lib`."""
        return max((_folder_names(own) & _folder_names(path)).total() for own in self.paths)


def _artifacts(paths: list[str], settings: Settings) -> list[list[str]]:
    """Group the paths of a release into its artifacts.

    Folders and single binaries join, as `bin` and `lib` do, while no DLL or import library repeats
    and their machines agree. An archive, a snapshot or a `pypi:` build is an artifact by itself.
    """
    loose = [path for path in paths if _is_loose(path)]
    parts = [_survey(path, settings) for path in loose] if len(loose) > 1 else []
    joined: list[_Artifact] = []
    # Paths with DLLs go first, so that each path of libraries can choose among all the artifacts.
    for part in sorted(filter(None, parts), key=lambda part: min(_kinds(part), default="none")):
        if fitting := [artifact for artifact in joined if artifact.fits(part)]:
            nearest = max(fitting, key=lambda artifact: artifact.nearness(part.paths[0]))
            nearest.paths += part.paths
            nearest.files |= part.files
            nearest.machines |= part.machines
        else:
            joined.append(part)
    groups = {path: artifact.paths for artifact in joined for path in artifact.paths}
    return [groups.get(path, [path]) for path in paths if groups.get(path, [path])[0] == path]


def _folder_names(path: str) -> Counter[str]:
    return Counter(Path(os.path.abspath(path).lower()).parts)


def _kinds(artifact: _Artifact) -> set[str]:
    return {kind for _, kind in artifact.files}


def _is_loose(path: str) -> bool:
    if is_spec(path) or os.path.isdir(path):
        return not is_spec(path)
    file = named_file(path)
    with blaming(path):
        return file.is_pdb or kind_by_content(file.head(HEAD_BYTES), file.size) is not None


def _survey(path: str, settings: Settings) -> _Artifact | None:
    """Find the DLLs and import libraries under a path.

    Returns None for an empty or wholly damaged one, which then stays apart and is refused.
    """
    files = [f for f in distinct_files([path], BUILD_SUFFIXES) if not f.is_pdb]
    build = read_build(path, files, replace(settings, layouts=False))
    if not build.modules:
        names = (name.lower() for name, _ in walk(path)) if os.path.isdir(path) else [path.lower()]
        belongs = build.static_libraries or any(
            name.endswith((*HEADER_SUFFIXES, PDB_SUFFIX)) for name in names
        )
        if build.unreadable or not belongs:
            return None
    held = {(stable_dll_name(m.name), "dll") for m in build.modules if m.image}
    held |= {(stable_dll_name(m.name), "lib") for m in build.modules if m.libraries}
    return _Artifact([path], held, {module.machine for module in build.modules})
