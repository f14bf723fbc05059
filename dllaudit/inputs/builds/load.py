"""Loads builds from what the user names: local paths and `pypi:` releases."""

import os
from pathlib import Path

from dllaudit.errors import InputError
from dllaudit.inputs.builds.read import read_paths
from dllaudit.inputs.files.file import BUILD_SUFFIXES, distinct_names, expand
from dllaudit.model.build import Build, BuildHeaders
from dllaudit.model.paths import Paths, is_spec
from dllaudit.settings import Settings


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
    from dllaudit.inputs.builds.pypi.spec import with_wheels_for

    settings = with_wheels_for(settings, parts[0].modules if parts else ())
    parts += [fetch_release(root, settings, suffixes) for root in roots if is_spec(root)]
    modules = [module for part in parts for module in part.modules]
    return Build(
        ", ".join(part.label for part in parts),
        sorted(modules, key=lambda module: (module.name.lower(), module.path)),
        [library for part in parts for library in part.static_libraries],
        [file for part in parts for file in part.unreadable],
        headers=BuildHeaders.joined([part.headers for part in parts]),
    )


def load_exporting_build(paths: Paths, settings: Settings) -> Build:
    """Load a build, and refuse one that has no DLL or import library."""
    build = load_build(paths, settings)
    if not build.modules:
        reasons = [f"{path}: {reason}" for path, reason in build.unreadable]
        reasons += [f"{library.path} is a static library" for library in build.static_libraries]
        raise InputError(f"no DLL or import library could be read: {'; '.join(reasons[:3])}")
    return build


def refuse_old_inside(old: str, new: list[str]) -> None:
    """Refuse an old release in a folder of the new build, where it would hide what was lost."""
    # No folder is searched for snapshots.
    if not os.path.exists(old) or old.lower().endswith((".json", ".json.gz")):
        return
    above = Path(old).resolve().parents
    if outer := next((path for path in new if Path(path).resolve() in above), None):
        raise InputError(
            f"the old release {old} lies in {outer}, and would count as a part of the new build; "
            "move it, or name only the new build's own folders"
        )


def load_side_by_side(groups: list[list[str]], settings: Settings) -> list[Build]:
    """Load each group of paths as a build, with labels that tell the builds apart."""
    from dllaudit.inputs.builds.pypi.spec import with_wheels_for

    # The local builds come first, as they say which wheels to fetch.
    local = [None if is_spec(g[0]) else load_exporting_build(g, settings) for g in groups]
    settings = with_wheels_for(settings, (m for build in local if build for m in build.modules))
    builds = [b or load_exporting_build(g, settings) for b, g in zip(local, groups, strict=True)]
    names = iter(distinct_names([path for group in groups for path in group]))
    for build, group in zip(builds, groups, strict=True):
        build.label = " + ".join(next(names) for _ in group)
    return builds
