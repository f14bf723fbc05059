"""A project's `[tool.dllaudit]`: the arguments that its commands would otherwise be given."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from dllaudit import limits
from dllaudit.errors import InputError, ManifestError
from dllaudit.formats.text import decode_text
from dllaudit.inputs.files.file import blaming, expand, named_file
from dllaudit.inputs.files.walk import files_named
from dllaudit.manifest.shipped import shipped_manifests
from dllaudit.manifest.toml_source import Lines, check_complexity, parse_toml, unknown_key
from dllaudit.model.paths import is_spec
from dllaudit.model.policy import Bump

OWN_FILE = "dllaudit.toml"
_FILE_NAMES = (OWN_FILE, "pyproject.toml")
_LISTS = ("build", "manifests", "consumers", "headers", "old-headers", "assume")
_KEYS = (*_LISTS, "previous", "allow", "declared")
_OF_MANIFESTS = ("public", "require", "forbid", "budget", "waive", "macros", "types")
_PATH_KEYS = ("build", "manifests", "consumers", "headers", "old-headers", "previous")


@dataclass(frozen=True)
class Project:
    """The settings of one file, with the lines that errors point to."""

    path: str
    table: dict[str, Any]
    lines: Lines

    def values(self, key: str) -> list[str]:
        """Return a key's values as the command line would give them, from the working folder."""
        texts = self._texts(key)
        if key not in _PATH_KEYS:
            return texts
        return [path for item, text in enumerate(texts) for path in self._paths(key, item, text)]

    def named_paths(self) -> Iterator[tuple[str, str]]:
        """List each key with each path that it names and that exists."""
        for key in _PATH_KEYS:
            for item, text in enumerate(self._texts(key)):
                with suppress(InputError):
                    yield from ((key, path) for path in self._paths(key, item, text))

    def manifest_files(self) -> Iterator[str]:
        """List the manifests that it names, also by their folder."""
        for key, path in self.named_paths():
            if key == "manifests":
                yield from (
                    (f.path for f in files_named(path, ".toml")) if os.path.isdir(path) else [path]
                )

    def names_all(self, key: str, paths: list[str]) -> bool:
        """Whether each of these paths is one that the key names, or lies in such a folder."""
        named = [Path(path).resolve() for each, path in self.named_paths() if each == key]
        return all(any(map(Path(path).resolve().is_relative_to, named)) for path in paths)

    def place(self, *keys: str | int) -> str:
        return f"{self.path}:{self.lines.of('tool', 'dllaudit', *keys)}"

    def _texts(self, key: str) -> list[str]:
        given = self.table.get(key, [])
        return [given] if isinstance(given, str) else given

    def _paths(self, key: str, item: int, text: str) -> list[str]:
        if is_spec(text):
            return [text]
        # One file serves a desk on Windows and CI on Linux.
        path = os.path.normpath(os.path.join(os.path.dirname(self.path), text.replace("\\", "/")))
        if key == "manifests" and not os.path.exists(path) and text.lower() in shipped_manifests():
            return [shipped_manifests()[text.lower()]]
        try:
            return expand(path)
        except InputError as error:
            raise InputError(f"{self.place(key, item)}: '{key}' names {error}") from None


def find_project() -> Project | None:
    """Read the nearest file with the table, from the working folder upwards."""
    for path in _candidates():
        file = named_file(path)
        is_own = file.name == OWN_FILE
        if not is_own and file.size <= limits.TOML_BYTES:
            with blaming(path), file.peek() as stream:
                # Another project's file is neither decoded nor judged. UTF-16 has the zeros.
                if b"dllaudit" not in stream.read().replace(b"\0", b""):
                    continue
        text = file.text(limits.TOML_BYTES)
        check_complexity(text, path)
        document, lines = parse_toml(text, path), Lines(text)
        if is_own and (stray := next((key for key in document if key in _KEYS), None)):
            raise ManifestError(
                f"{path}:{lines.of(stray)}: '{stray}' must stand below a line [tool.dllaudit]"
            )
        tools = document.get("tool")
        if isinstance(tools, dict) and "dllaudit" in tools:
            if is_own and (stray := next((key for key in document if key in _OF_MANIFESTS), None)):
                raise ManifestError(
                    f"{path}:{lines.of(stray)}: '{stray}' has no effect here. Put it in a "
                    "manifest, and name that in 'manifests'"
                )
            project = Project(path, tools["dllaudit"], lines)
            _validate(project)
            return project
        if is_own:
            raise ManifestError(
                f"{path}:1: it has no table [tool.dllaudit]. Put the settings below that line "
                "or, if this is a manifest, give it another name"
            )
        for place in (("dllaudit",), ("tools", "dllaudit")):
            holder = document.get("tools") if len(place) > 1 else document
            if isinstance(holder, dict) and "dllaudit" in holder:
                raise ManifestError(f"{path}:{lines.of(*place)}: write [tool.dllaudit]")
    return None


def holds_policy(path: str) -> bool:
    """Whether a manifest has more than `capture` writes, even if it has a slip."""
    tables = "|".join(name for name in _OF_MANIFESTS if name != "require")
    # Not through `File`, as no output may replace what that has read.
    with blaming(path), open(path, "rb") as stream:
        text = decode_text(stream.read(limits.TOML_BYTES))[0]
    return re.search(rf"^[ \t\[]*(?:{tables})[ \t]*[\].=]", text, re.MULTILINE) is not None


def _candidates() -> Iterator[str]:
    for depth in range(len(Path.cwd().parents) + 1):
        paths = (os.path.join(*[os.pardir] * depth, name) for name in _FILE_NAMES)
        yield from filter(os.path.isfile, paths)


def _validate(project: Project) -> None:
    if not isinstance(project.table, dict):
        raise ManifestError(f"{project.place()}: write [tool.dllaudit], as one table")
    for key, value in project.table.items():
        if cause := _mistake(key, value):
            raise ManifestError(f"{project.place(key)}: {cause}")


def _mistake(key: str, value: Any) -> str | None:
    if key not in _KEYS:
        return unknown_key(key, _KEYS)
    if key == "declared":
        return None if isinstance(value, bool) else "'declared' must be true or false"
    if key == "allow":
        is_bump = value in get_args(Bump)
        return None if is_bump else """'allow' must be "patch", "minor" or "major\""""
    texts = value if isinstance(value, list) and key in _LISTS else [value]
    if not all(isinstance(text, str) for text in texts):
        kind = "a string in quotes, or a list of them" if key in _LISTS else "a string in quotes"
        return f"'{key}' must be {kind}"
    if not all(text.isprintable() for text in texts):
        return f"'{key}' holds a control character; write a path with / or in 'single quotes'"
    return None if all(texts) else f"'{key}' holds an empty string"
