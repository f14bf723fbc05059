"""What the version numbers of two releases promise."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from dllaudit.audit.results import VersionStep
from dllaudit.grouping import grouped
from dllaudit.model.build import Build, stable_dll_name
from dllaudit.model.module import Module

# The folders of a member's path that name a wheel, a conda package or a NuGet package.
_PACKAGES = (
    re.compile(r"([^-]+)-(\d[^-]*)(?:-[^-]+){3,4}\.whl", re.IGNORECASE),
    re.compile(r"(.+)-(\d[^-]*)-[^-]+\.(?:conda|tar\.bz2)", re.IGNORECASE),
    re.compile(r"(.+?)\.(\d+(?:\.\d+){2,3}(?:-[\w.]+)?)\.nupkg", re.IGNORECASE),
)
_YEARS = range(1990, 2100)


class _Numbered(NamedTuple):
    name: str
    version: Version


def version_steps(
    old: Build, new: list[Build], pairs: Iterable[tuple[Module | None, Module | None]]
) -> dict[str, set[VersionStep]]:
    """Find how the version moved for each old DLL: that of its package, or else its own.

    Every version among the new ones counts, so that one cannot announce a break for another.
    """
    numbered = {_package(module) for build in new for module in build.modules}
    packages = grouped(filter(None, numbered), lambda package: package.name)
    successors = grouped(pairs, lambda pair: pair[0])
    steps: dict[str, set[VersionStep]] = defaultdict(set)
    for module in old.modules:
        later = [now for _, now in successors.get(module, ()) if now]
        before = _package(module)
        after = packages.get(before.name) if before else None
        if not after:
            before = _resource(module)
            # Many projects never raise the number in their resources.
            resources = filter(None, map(_resource, later))
            after = [each for each in resources if before and each.version != before.version]
        if before and after:
            for name in {stable_dll_name(each.name) for each in (module, *later)}:
                steps[name] |= {_step(each.name, before.version, each.version) for each in after}
    return steps


def _step(owner: str, old: Version, new: Version) -> VersionStep:
    # What 2.0rc1 brought may still change before 2.0.
    is_preview = old.is_prerelease and Version(old.base_version) == Version(new.base_version)
    is_same_series = (old.epoch, _series(old)) == (new.epoch, _series(new))
    *first, last = _series(old)
    return VersionStep(
        owner,
        str(old),
        str(new),
        promises_compatibility=is_same_series
        and new >= old
        and not is_preview
        and any(old.release),
        announces_break=new > old and any(old.release) and not is_same_series,
        next_breaking=".".join(map(str, [*first, last + 1, 0, 0][:3])),
    )


def _package(module: Module) -> _Numbered | None:
    for folder in reversed(module.path.replace("\\", "/").split("/")):
        for found in filter(None, (pattern.fullmatch(folder) for pattern in _PACKAGES)):
            try:
                # As in OpenSSL's 1.1.1w, a letter may count patches.
                number = re.sub(r"(?<=\d)[a-z]$", "", found[2])
                return _Numbered(re.sub(r"[-_.]+", "-", found[1]).lower(), Version(number))
            except InvalidVersion:
                return None
    return None


def _resource(module: Module) -> _Numbered | None:
    return _Numbered(module.name, Version(module.file_version)) if module.file_version else None


def _series(version: Version) -> tuple[int, ...]:
    """Cut a version after its first number that is not 0, as in 1.x, 0.3.x and 0.0.7."""
    numbers = (version.major, version.minor, version.micro)
    # A year says nothing of compatibility, so 2025.4.x is a series.
    if version.major in _YEARS:
        return numbers[:2]
    return numbers[: next((at for at, number in enumerate(numbers, 1) if number), 3)]
