"""Loads the builds of `matrix` and `find` one at a time, with each package's in version order."""

import gc
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.errors import FetchError, InputError
from dllaudit.inputs.builds.load import load_build
from dllaudit.inputs.files.file import BUILD_SUFFIXES
from dllaudit.model.build import Build, Column, PackageRelease
from dllaudit.model.paths import SPEC_PREFIX, is_spec, wheel_name
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from packaging.version import Version

    from dllaudit.inputs.builds.pypi.fetch import Index


_EXPORTS_BEFORE_COLLECTING = 100_000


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
