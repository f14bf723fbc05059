"""Paths as text, with either kind of slash."""

SPEC_PREFIX = "pypi:"


def base_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def wheel_around(path: str) -> str | None:
    """The path of the innermost wheel that holds this file, with forward slashes."""
    path = path.replace("\\", "/")
    end = path.lower().rfind(".whl/")
    return path[: end + len(".whl")] if end >= 0 else None


def is_spec(path: str) -> bool:
    """Whether it names releases on a package index, in place of a file."""
    return path[: len(SPEC_PREFIX)].lower() == SPEC_PREFIX


def path_parts(path: str) -> list[str]:
    return path.replace("\\", "/").split("/")
