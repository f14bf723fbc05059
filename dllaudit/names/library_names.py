"""The names of library files and packages, and how two names for one library differ."""

import re
from typing import NamedTuple

_EXTENSION = re.compile(r"\.(dll\.a|dll\.lib|a\.lib|lib|a|dll|pyd|obj|o)$", re.IGNORECASE)
# What builds add to a library's name. Each is taken off the end, as often as it fits.
_TAGS = {
    "toolset": r"[-_.](?:vc|msvc|v(?=1[0-4]\d$)|mgw|clangw?|gcc)\d+",
    "machine": r"[-_.](?:x64|x86|x32|a64|win32|win64|amd64|arm64)",
    "runtime": r"[-_](?:mt|md)",
    "debug": r"[-_](?:debug|dbg|s?gy?d|d|m[td]d)|(?<=\d)d",
    "static": r"[-_]?static|[-_][sa]",
    "shared": r"[-_](?:shared|imp|dll)",
    "version": r"(?:[-_.]\d+)+|\d+",
}
_LAST_TAG = re.compile("(?:" + "|".join(f"(?P<{k}>{v})" for k, v in _TAGS.items()) + ")$")
_LONGEST_NAME = 255


class _Parts(NamedTuple):
    core: str
    tags: dict[str, str]


def canonical_package(name: str) -> str:
    """Normalize a package's name as PyPI does, without the cost of importing `packaging`."""
    return re.sub(r"[-_.]+", "-", name).lower()


def stem_of(name: str) -> str:
    return _EXTENSION.sub("", name)


def name_differences(wanted: str, found: str) -> list[str] | None:
    """The kinds of tag in which two file names differ. None if they are of different libraries."""
    one, other = _parts(wanted), _parts(found)
    kinds = [kind for kind in ("prefix", *_TAGS) if one.tags.get(kind) != other.tags.get(kind)]
    if one.core == other.core:
        return kinds
    # Many names end in a `d` of their own, so it is a tag only beside the name without it.
    if f"{one.core}d" == other.core or f"{other.core}d" == one.core:
        return list(dict.fromkeys([*kinds, "debug"]))
    return None


def _parts(name: str) -> _Parts:
    core = stem_of(name).lower()[:_LONGEST_NAME]
    tags = {}
    if core.startswith("lib") and core != "lib":
        core, tags["prefix"] = core.removeprefix("lib"), "lib"
    while (tag := _LAST_TAG.search(core, 1)) and tag.lastgroup:
        tags[tag.lastgroup] = tag[0] + tags.get(tag.lastgroup, "")
        core = core[: tag.start()]
    return _Parts(core, tags)
