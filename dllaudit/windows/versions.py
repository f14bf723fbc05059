"""Versions of Windows, and the first in which an import can be bound."""

import re
from fnmatch import fnmatchcase
from functools import cache

from dllaudit.errors import InputError
from dllaudit.model.surroundings import WindowsVersion
from dllaudit.windows.dlls import is_api_set, is_windows_dll
from dllaudit.windows.symbols import windows_symbol

# The first release of each, oldest first.
_RELEASES: dict[str, WindowsVersion] = {
    "2000": (5, 0, 0),
    "XP": (5, 1, 0),
    "Vista": (6, 0, 0),
    "7": (6, 1, 0),
    "8": (6, 2, 0),
    "8.1": (6, 3, 0),
    "10": (10, 0, 10240),
    "11": (10, 0, 22000),
}
_NUMBERS = re.compile(r"(6\.[1-3]|10\.0)(?:\.(\d{1,6})(?:\.\d+)?)?")


def parse_version(text: str) -> WindowsVersion:
    """Parse the name of a Windows from 7 on, or the numbers as `ver` prints them."""
    name = text.lower().strip().removeprefix("windows").strip()
    if name in _RELEASES and _RELEASES[name] >= _RELEASES["7"]:
        return _RELEASES[name]
    if numbers := _NUMBERS.fullmatch(name):
        major, minor = map(int, numbers[1].split("."))
        first = next(release for release in _RELEASES.values() if release[:2] == (major, minor))
        return max(first, (major, minor, int(numbers[2] or 0)))
    raise InputError(
        f"`{text}` is no version of Windows: give 7, 8, 8.1, 10, 11 or a build such as 10.0.17763"
    )


def version_name(version: WindowsVersion) -> str:
    """The name of a version, as in `Windows 8.1` or `Windows 10 build 17763`."""
    name = "2000"
    for candidate, release in _RELEASES.items():
        if release[:2] <= version[:2] and (release <= version or candidate == "10"):
            name = candidate
    if version[0] >= 10 and version > _RELEASES[name]:
        return f"Windows {name} build {version[2]}"
    return f"Windows {name}"


# Up to here, Microsoft documents the oldest version that it supported, and not the first.
_WINDOWS_7 = (6, 1, 0)

# No earlier Windows has these DLLs and API sets, whatever is imported from them.
_FIRST_WITH_DLL = {
    (6, 2, 0): (
        "api-ms-win-core-path-*",
        "api-ms-win-core-winrt-*",
        "api-ms-win-shcore-*",
        "combase.dll",
        "dcomp.dll",
        "shcore.dll",
        "xaudio2_8.dll",
        "xinput1_4.dll",
    ),
    (6, 3, 0): ("api-ms-win-shcore-scaling-*",),
    (10, 0, 10240): ("d3d12.dll", "dxcore.dll", "xaudio2_9.dll"),
    (10, 0, 15063): ("icuin.dll", "icuuc.dll"),
    (10, 0, 18362): ("directml.dll", "icu.dll"),
}


def first_windows(dll: str, name: str | None) -> WindowsVersion | None:
    """The first Windows that has this import. None if Windows 7 has it, or it is unknown."""
    dll = dll.lower()
    supplier = windows_symbol(name) if name else None
    claims = [_first_with_dll(dll)]
    # Two DLLs of Windows may have got a function of one name at different times.
    if supplier and (supplier.dll == dll or is_api_set(dll) or is_api_set(supplier.dll or "")):
        claims.append(supplier.first_windows)
    return max((claim for claim in claims if claim and claim > _WINDOWS_7), default=None)


@cache
def may_be_too_new(dll: str) -> bool:
    """Whether an older Windows may lack it. An update gives Windows 7 the UCRT's API sets."""
    return is_windows_dll(dll) or (is_api_set(dll) and "-crt-" not in dll.lower())


@cache
def _first_with_dll(dll: str) -> WindowsVersion | None:
    versions = (
        version
        for version, patterns in _FIRST_WITH_DLL.items()
        if any(fnmatchcase(dll, pattern) for pattern in patterns)
    )
    return max(versions, default=None)
