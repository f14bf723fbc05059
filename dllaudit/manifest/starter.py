"""The files with which `init` starts a project's gate."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dllaudit.errors import OutputError
from dllaudit.inputs.files.file import without_stray_quote
from dllaudit.manifest.project_settings import OWN_FILE, find_project
from dllaudit.manifest.write import toml_string
from dllaudit.model.paths import is_spec

FOLDER = "abi"
BASELINE = f"{FOLDER}/baseline.json.gz"
WAIVERS = f"{FOLDER}/known.toml"


class Starter(NamedTuple):
    """The outcome of `init`."""

    # The text of each file, under its path from the working folder. A `.gz` is yet to be packed.
    files: dict[str, str]
    # What each holds, in a few words.
    summaries: dict[str, str]
    notes: list[str]


def refuse_existing() -> None:
    """Refuse a folder in which `init` would replace or hide a file."""
    for path in (OWN_FILE, BASELINE, WAIVERS):
        if os.path.lexists(path):
            raise OutputError(f"cannot write {path}: it exists, and `init` overwrites nothing")
    if os.path.lexists(FOLDER) and not os.path.isdir(FOLDER):
        raise OutputError(f"cannot make the folder {FOLDER}: a file has that name")
    if (project := find_project()) and not os.path.dirname(project.path):
        raise OutputError(
            f"cannot write {OWN_FILE}: it would hide the settings that {project.path} has already"
        )


def portable(path: str) -> str:
    """Spell a path from the working folder, with the slash that every system takes."""
    if is_spec(path):
        return path
    path = without_stray_quote(path)
    try:
        # The working folder is known without its links, and the path may be typed with them.
        real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        path = min(os.path.relpath(path), os.path.relpath(real), key=lambda p: p.count(os.pardir))
    except ValueError:
        # It is empty or on another drive.
        return path
    return path.replace(os.sep, "/")


def outside_notes(paths: Iterable[str]) -> list[str]:
    return [
        f"{path} lies outside this folder. Correct it in {OWN_FILE} if CI has it elsewhere."
        for path in paths
        if path.split("/")[0] == os.pardir or os.path.isabs(path)
    ]


def settings_text(table: Mapping[str, str | list[str] | bool]) -> str:
    """Write `[tool.dllaudit]`, without the keys that have no value."""
    lines = [
        "# The arguments of `dllaudit check` and `dllaudit release`. Paths start at this file.",
        "[tool.dllaudit]",
    ]
    for key, value in table.items():
        if isinstance(value, list) and value:
            lines.append(f"{key} = [{', '.join(map(toml_string, value))}]")
        elif value:
            lines.append(f"{key} = {toml_string(value) if isinstance(value, str) else 'true'}")
    return "\n".join(lines) + "\n"
