"""Paths as text, with either kind of slash."""

import os
import re
from collections.abc import Iterable
from itertools import takewhile
from operator import eq

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

SPEC_PREFIX = "pypi:"


def as_list(given: Paths) -> list[str]:
    """Make a list of one path or name, or of any iterable of them."""
    return [os.fspath(one) for one in ([given] if isinstance(given, str | os.PathLike) else given)]


def base_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def wheel_around(path: str) -> str | None:
    """The path of the innermost wheel that holds this file, with forward slashes."""
    path = path.replace("\\", "/")
    end = path.lower().rfind(".whl/")
    return path[: end + len(".whl")] if end >= 0 else None


def wheel_name(path: str) -> str:
    """Give a wheel's name in lower case, without the ` (1)` of a browser's second download."""
    return re.sub(r" ?\(\d+\)(?=\.whl$)", "", base_name(path).lower())


def shared_start(one: Iterable[str], other: Iterable[str]) -> int:
    """Count the leading parts that two paths have in common."""
    return sum(takewhile(bool, map(eq, one, other)))


def is_spec(path: str) -> bool:
    """Whether it names releases on a package index, in place of a file."""
    return path[: len(SPEC_PREFIX)].lower() == SPEC_PREFIX


def path_parts(path: str) -> list[str]:
    return path.replace("\\", "/").split("/")
