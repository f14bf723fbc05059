"""Finds the headers of each build: those that it holds, or that are given or lie beside it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dllaudit.errors import InputError
from dllaudit.inputs.files.kinds import HEADER_SUFFIXES
from dllaudit.inputs.files.walk import distinct_files
from dllaudit.inputs.headers.header_set import HeaderSet, header_text
from dllaudit.inputs.headers.parsing import PART_SUFFIXES
from dllaudit.model.build import BuildHeaders, Column, Unreadable
from dllaudit.model.headers import Contents, Header
from dllaudit.model.paths import base_name
from dllaudit.settings import Progress, silent


def headers_in(
    roots: list[str], known: Sequence[Header] = (), progress: Progress = silent
) -> HeaderSet:
    """Read the headers under these paths. There may be none, and a bad one is no error."""
    found = HeaderSet([], known=known, progress=progress)
    met = distinct_files(roots, HEADER_SUFFIXES + PART_SUFFIXES)
    for file in met:
        try:
            text = None if file.problem else header_text(file)
        except InputError:
            text = None
        if text and "\0" not in text.text:
            found.files.append(text)
        elif file.name.lower().endswith(HEADER_SUFFIXES):
            found.unreadable.append(Unreadable(file.path, "it cannot be read as text"))
    return found


def facts_of(headers: HeaderSet) -> list[Header]:
    """Give what each header says, and for each unreadable file a header with that problem."""
    unread = (
        Header(base_name(path), Contents(problems=[(reason, 0)]), path)
        for path, reason in headers.unreadable
    )
    return [*headers.headers, *unread] if headers.files else []


def as_given(headers: HeaderSet) -> BuildHeaders:
    return BuildHeaders(lambda known: facts_of(headers), "given")


def sharing(columns: Iterable[Column], headers: HeaderSet) -> Iterator[Column]:
    """Give each of several builds the same headers."""
    for column in columns:
        if column.build:
            column.build.headers = as_given(headers)
        yield column


def headers_beside(headers: list[str], old: str, new: list[str]) -> BuildHeaders | None:
    """Find the old build's headers by where the new build's lie.

    With `v1/bin` and `v2/bin` as builds, `v1/include` stands for `v2/include`. Each given path
    must lie in a new build's tree, as a part of the old headers would make the rest look internal.
    """
    given = {Path(os.path.abspath(path)) for path in headers}
    places: dict[Path, Path] = {}
    for build in new:
        before, after = Path(os.path.abspath(old)), Path(os.path.abspath(build))
        while before.name and before.name.lower() == after.name.lower():
            before, after = before.parent, after.parent
        if not before.is_relative_to(after):
            inside = (path for path in given if path.is_relative_to(after))
            places |= {path: before / path.relative_to(after) for path in inside}
    # Where the headers were given as the new package, the old one's are its own.
    found = sorted(
        {str(path) for path in places.values() if path.exists()} - {os.path.abspath(old)}
    )
    if not found or len(places) < len(given):
        return None
    return BuildHeaders(lambda known: facts_of(headers_in(found, known)), "given")
