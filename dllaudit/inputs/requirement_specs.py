"""Parses the requirements of pip's and conda's packages, as they apply on Windows."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from dllaudit.model.surroundings import Package

_EXTRA = re.compile(r"""extra == "([^"]*)"|"([^"]*)" == extra""")
_CONDA_SPEC = re.compile(r"([\w.-]+)\s*([^\s\[]*)\s*([^\s\[]*)")
_PLATFORM_MACHINES = {"x86": "x86", "arm64": "ARM64"}
# Stands for the newest patch version of a Python.
LAST_PATCH = 99


class ParsedRequirement(NamedTuple):
    """A requirement that applies on Windows."""

    name: str
    # Without markers, as an installer's command line takes it.
    text: str
    # None where the versions are not of a kind that can be compared.
    allows: Callable[[Package], bool | None]
    is_extra: bool = False


def windows_markers(version: tuple[int, int, int] | None, machine: str | None) -> dict[str, str]:
    """Give the environment markers of this Python on Windows."""
    markers = {
        "os_name": "nt",
        "sys_platform": "win32",
        "platform_system": "Windows",
        "platform_release": "10",
        "platform_version": "10.0",
        "platform_machine": _PLATFORM_MACHINES.get(machine or "", "AMD64"),
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
    }
    if version:
        full = ".".join(map(str, version))
        markers["python_version"] = full.rpartition(".")[0]
        markers["python_full_version"] = markers["implementation_version"] = full
    return markers


def pip_requirement(text: str, markers: dict[str, str]) -> ParsedRequirement | None:
    """Parse a requirement of pip's. Returns None if it is invalid or for another platform."""
    from packaging import requirements

    try:
        parsed = requirements.Requirement(text)
        marker, versions = parsed.marker, str(parsed.specifier)
        is_extra = False
        if marker and not marker.evaluate({**markers, "extra": ""}):
            extras = map("".join, _EXTRA.findall(str(marker)))
            is_extra = any(marker.evaluate({**markers, "extra": extra}) for extra in extras)
            if not is_extra:
                return None
    except (ValueError, KeyError, RecursionError):
        return None
    return ParsedRequirement(
        parsed.name,
        parsed.name + versions,
        lambda package: _within(versions, package.version),
        is_extra,
    )


def allows_python(specifiers: str, version: str) -> bool:
    """Whether a `Requires-Python` allows any patch version of a Python such as `3.11`."""
    releases = (f"{version}.{patch}" for patch in range(LAST_PATCH + 1))
    return any(_within(specifiers, release) is not False for release in releases)


def conda_requirement(text: str) -> ParsedRequirement | None:
    """Parse a requirement of conda's. Returns None for a virtual package such as `__cuda`."""
    spec = _CONDA_SPEC.match(text)
    if spec is None or text.startswith("__"):
        return None
    return ParsedRequirement(spec[1], text, partial(_conda_allows, spec[2], spec[3]))


def _conda_allows(versions: str, build: str, package: Package) -> bool | None:
    if build and package.build and not fnmatchcase(package.build, build):
        return False
    answers = [
        _within(",".join(map(_as_specifier, alternative.split(","))), package.version)
        for alternative in versions.split("|")
    ]
    if any(answers):
        return True
    return None if None in answers else False


def _as_specifier(clause: str) -> str:
    if clause in ("", "*"):
        return ""
    if clause[0] == "=" and clause[:2] != "==":
        clause = clause[1:].rstrip(".*") + ".*"
    return "==" + re.sub(r"\.?\*$", ".*", clause) if clause[0].isdigit() else clause


def _within(specifiers: str, version: str) -> bool | None:
    from packaging.specifiers import SpecifierSet
    from packaging.version import Version

    try:
        return not specifiers or SpecifierSet(specifiers).contains(
            Version(version), prereleases=True
        )
    except ValueError:
        return None
