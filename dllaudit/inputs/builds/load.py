"""Loads builds from what the user names: local paths and `pypi:` releases."""

import gc
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.errors import FetchError, InputError
from dllaudit.inputs.builds.read import read_build, read_paths
from dllaudit.inputs.files.file import (
    BUILD_SUFFIXES,
    LINKED_SUFFIXES,
    PDB_SUFFIX,
    blaming,
    distinct_names,
    expand,
    named_file,
)
from dllaudit.inputs.files.kinds import HEAD_BYTES, HEADER_SUFFIXES, kind_by_content
from dllaudit.inputs.files.walk import distinct_files, walk
from dllaudit.model.binary import machines_agree
from dllaudit.model.build import Build, BuildHeaders, Column, PackageRelease, stable_dll_name
from dllaudit.model.paths import SPEC_PREFIX, Paths, is_spec, wheel_name
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from packaging.version import Version

    from dllaudit.inputs.builds.pypi.fetch import Index

_EXPORTS_BEFORE_COLLECTING = 100_000


def load_build(
    paths: Paths,
    settings: Settings,
    suffixes: tuple[str, ...] = BUILD_SUFFIXES,
) -> Build:
    """Load files, folders, archives, snapshots and `pypi:` releases as one build."""
    roots = expand(paths)
    if not roots:
        raise InputError("no build was given")
    local = [root for root in roots if not is_spec(root)]
    parts = [read_paths(local, settings, suffixes)] if local else []
    if local == roots:
        return parts[0]
    from dllaudit.inputs.builds.pypi.fetch import fetch_release
    from dllaudit.inputs.builds.pypi.spec import suiting

    settings = suiting(settings, parts[0].modules if parts else ())
    parts += [fetch_release(root, settings, suffixes) for root in roots if is_spec(root)]
    modules = [module for part in parts for module in part.modules]
    return Build(
        ", ".join(part.label for part in parts),
        sorted(modules, key=lambda module: (module.name.lower(), module.path)),
        [library for part in parts for library in part.static_libraries],
        [file for part in parts for file in part.unreadable],
        headers=BuildHeaders.joined([part.headers for part in parts]),
    )


def load_linked(paths: Paths, settings: Settings) -> Build:
    """Load a build together with its object files, as a linker may be given those too."""
    return load_build(paths, settings, LINKED_SUFFIXES)


def load_exporting_build(paths: Paths, settings: Settings) -> Build:
    """Load a build, and refuse one that has no DLL or import library."""
    build = load_build(paths, settings)
    if not build.modules:
        reasons = [f"{path}: {reason}" for path, reason in build.unreadable]
        reasons += [f"{library.path} is a static library" for library in build.static_libraries]
        raise InputError(f"no DLL or import library could be read: {'; '.join(reasons[:3])}")
    return build


def load_side_by_side(groups: list[list[str]], settings: Settings) -> list[Build]:
    """Load each group of paths as a build, with labels that tell the builds apart."""
    from dllaudit.inputs.builds.pypi.spec import suiting

    # The local builds come first, as they say which wheels to fetch.
    local = [None if is_spec(g[0]) else load_exporting_build(g, settings) for g in groups]
    settings = suiting(settings, (m for build in local if build for m in build.modules))
    builds = [b or load_exporting_build(g, settings) for b, g in zip(local, groups, strict=True)]
    names = iter(distinct_names([path for group in groups for path in group]))
    for build, group in zip(builds, groups, strict=True):
        build.label = " + ".join(next(names) for _ in group)
    return builds


def load_release(
    paths: list[str], previous: str | None, settings: Settings
) -> tuple[dict[str, Build], Build | None]:
    """Load a release's artifacts, each under its first path, and the previous release."""
    if not paths:
        raise InputError("no build was given")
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


def _folder_names(path: str) -> Counter[str]:
    return Counter(Path(os.path.abspath(path).lower()).parts)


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


class _Planned(NamedTuple):
    path: str
    release: PackageRelease | None
    # Takes its position, such as " (2 of 5)", for the progress display.
    load: Callable[[str], Build]


def load_columns(paths: list[str], settings: Settings) -> Iterator[Column]:
    """Load a build for each path and for each release of a range, one at a time."""
    if not paths:
        raise InputError("no build was given")
    planned = _in_version_order(list({p.path: p for p in _plan(paths, settings)}.values()))
    held = 0
    for position, (path, release, load) in enumerate(planned, 1):
        # A build is held in cycles of references, and the command line turns the collector off.
        if held > _EXPORTS_BEFORE_COLLECTING:
            gc.collect()
            held = 0
        try:
            build = load(f" ({position} of {len(planned)})")
        except FetchError as error:
            yield Column(path, None, release, str(error))
        else:
            held += sum(len(module.exports) for module in build.modules)
            yield Column(path, build, release)


def is_history(paths: list[str]) -> bool:
    """Whether these are releases that follow each other, and not the parts of one build."""
    if len(paths) < 2 and not any(map(is_spec, paths)):
        return False
    from dllaudit.inputs.builds.pypi.spec import parse_spec

    specs = [parse_spec(path) for path in paths if is_spec(path)]
    if not all(spec.pin for spec in specs):
        return True
    wheels = (_release_of_wheel(path) for path in paths if not is_spec(path))
    named = [(spec.package, spec.pin) for spec in specs]
    named += [(wheel.package, str(wheel.version)) for wheel in wheels if wheel]
    return len(paths) == len(set(named)) > 1 and len({package for package, _ in named}) == 1


def _plan(paths: list[str], settings: Settings) -> Iterator[_Planned]:
    index = None
    for path in paths:
        if is_spec(path):
            from dllaudit.inputs.builds.pypi.fetch import Index

            index = index or Index(settings)
            yield from _plan_spec(path, index)
        else:
            yield _Planned(path, _release_of_wheel(path), partial(_read, path, settings))


def _plan_spec(text: str, index: "Index") -> Iterator[_Planned]:
    from packaging.version import InvalidVersion, Version

    from dllaudit.inputs.builds.pypi.spec import parse_spec

    spec = parse_spec(text)
    try:
        loads = {v: partial(_fetch, index, spec.package, v) for v in index.versions(spec)}
    except FetchError as error:
        try:
            loads = {Version(spec.pin or ""): partial(_refuse, str(error))}
        except InvalidVersion:
            raise InputError(f"{text}: {error}") from None
    offered = index.offered(spec)
    for version, load in loads.items():
        path = f"{SPEC_PREFIX}{spec.package}=={version}"
        yield _Planned(path, PackageRelease(spec.package, version, offered), load)


def _read(path: str, settings: Settings, place: str) -> Build:
    return load_build(path, settings)


def _fetch(index: "Index", package: str, version: "Version", place: str) -> Build:
    return index.fetch(package, version, place, BUILD_SUFFIXES)[0]


def _refuse(reason: str, place: str) -> Build:
    raise FetchError(reason)


def _release_of_wheel(path: str) -> PackageRelease | None:
    name = wheel_name(path)
    if name.endswith(".whl") and not os.path.isdir(path):
        from packaging.utils import parse_wheel_filename

        with suppress(ValueError):
            return PackageRelease(*parse_wheel_filename(name)[:2])
    return None


def _in_version_order(planned: list[_Planned]) -> list[_Planned]:
    """Sort the releases of each package among themselves, and leave the rest in place."""
    releases = defaultdict(list)
    for position, column in enumerate(planned):
        if column.release:
            releases[column.release.package].append((column.release.version, position))
    turns = {package: iter(sorted(found)) for package, found in releases.items()}
    return [planned[next(turns[c.release.package])[1]] if c.release else c for c in planned]
