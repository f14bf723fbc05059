"""`pypi:NAME==1.2`, and the Python and platform for which its wheels are fetched."""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.errors import InputError
from dllaudit.model.binary import machines_agree
from dllaudit.model.module import Module
from dllaudit.model.paths import SPEC_PREFIX
from dllaudit.model.surroundings import Surroundings
from dllaudit.names.library_names import canonical_package
from dllaudit.settings import Settings, Wheels
from dllaudit.windows.python import PLATFORM_MACHINES, file_tag, imported_pythons

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

_FORMS = "write pypi:NAME==1.2 or pypi:NAME>=1,<2"
_PYTHON = re.compile(r"(3)\.?(\d{1,2})(\.\d{1,3})?(t?)")


class Spec(NamedTuple):
    """A parsed `pypi:NAME==1.2`, or a range of releases."""

    text: str
    # Normalized, so it starts with a letter or a digit and pip cannot take it for an option.
    package: str
    versions: "SpecifierSet"

    @property
    def pin(self) -> str | None:
        """The version, if one is asked for and not a range."""
        pins = (s for s in self.versions if s.operator in ("==", "===") and "*" not in s.version)
        return next((specifier.version for specifier in pins), None)


def parse_spec(text: str) -> Spec:
    # Slow to import, and every command loads this module.
    from packaging.requirements import Requirement

    if re.search(r"[@/\\]", text):
        # The text is not repeated, as an address may hold a password.
        raise InputError(
            f"a pypi: build takes no address or path, as pip knows the index; {_FORMS}"
        )
    try:
        wanted = Requirement(text[len(SPEC_PREFIX) :])
        # packaging reads the versions only when they are used, and then refuses a vast number.
        list(wanted.specifier.filter(["0"]))
    except ValueError:
        raise InputError(f"{text}: it is not a package with versions; {_FORMS}") from None
    if wanted.extras or wanted.marker:
        raise InputError(f"{text}: extras and markers do not choose a wheel; {_FORMS}")
    return Spec(text, canonical_package(wanted.name), wanted.specifier)


class WheelTarget(NamedTuple):
    """The Python, ABI and platform that pip is asked for."""

    version: str
    abi: str
    platform: str

    @property
    def minor_version(self) -> str:
        return ".".join(self.version.split(".")[:2])

    def __str__(self) -> str:
        return f"Python {self.version}{'t' if self.abi.endswith('t') else ''} on {self.platform}"


def with_wheels_for(settings: Settings, binaries: Iterable[Module]) -> Settings:
    """Default the wheels' Python and platform to what these binaries are built for."""
    pythons: set[str] = set()
    machines: set[str] = set()
    hosted: set[str] = set()
    for module in binaries:
        tag = file_tag(module.name)
        needed = imported_pythons(module) or ([tag.python] if tag else [])
        pythons |= {
            "{}.{}".format(*python.version) + ("t" if python.is_free_threaded else "")
            for python in needed
            if python.version
        }
        # A wheel may carry helper programs for other machines than that of its extensions.
        (hosted if needed else machines).add(module.machine)
    platforms = {
        platform
        for machine in hosted or machines
        for platform, own in PLATFORM_MACHINES.items()
        if machines_agree(machine, own)
    }
    return _with_defaults(settings, pythons, platforms)


def with_wheels_for_host(settings: Settings, surroundings: Surroundings) -> Settings:
    """Default them to those of the environment, or else the program, that loads the build."""
    if environment := surroundings.environment:
        version, threads = environment.version, "t" if environment.is_free_threaded else ""
        pythons = [f"{version[0]}.{version[1]}{threads}"] if version else []
        platforms = [
            p for p, machine in PLATFORM_MACHINES.items() if machine == environment.machine
        ]
        settings = _with_defaults(settings, pythons, platforms)
    return with_wheels_for(settings, filter(None, [surroundings.program]))


def _with_defaults(
    settings: Settings, pythons: Iterable[str], platforms: Iterable[str]
) -> Settings:
    wheels = settings.wheels
    wheels = Wheels(
        pythons=wheels.pythons or tuple(sorted(pythons)),
        platforms=wheels.platforms or tuple(sorted(platforms)),
    )
    return replace(settings, wheels=wheels)


def target_of(wheels: Wheels) -> WheelTarget:
    """Choose the one target. The defaults are this Python, and this platform or else x64."""
    import sysconfig

    own_platform = sysconfig.get_platform().replace("-", "_")
    own_platform = own_platform if own_platform in PLATFORM_MACHINES else "win_amd64"
    python = _one(wheels.pythons, "--python-version") or "{}.{}".format(*sys.version_info)
    platform = _one(wheels.platforms, "--platform") or own_platform
    if (found := _PYTHON.fullmatch(python)) is None:
        raise InputError(f"--python-version takes a version such as 3.12 or 3.13t, not '{python}'")
    if platform.lower() not in PLATFORM_MACHINES:
        known = ", ".join(PLATFORM_MACHINES)
        raise InputError(f"--platform takes one of {known}, not '{platform}'")
    major, minor, patch, threads = found.groups("")
    # Left to itself, pip takes the ABI from the Python that runs it.
    abi = f"cp{major}{minor}{'m' if int(minor) < 8 else threads}"
    return WheelTarget(f"{major}.{minor}{patch}", abi, platform.lower())


def _one(values: tuple[str, ...], option: str) -> str | None:
    if len(values) > 1:
        raise InputError(
            f"the binaries are built for {' and '.join(values)}: "
            f"say with {option} which wheels to fetch"
        )
    return values[0] if values else None
