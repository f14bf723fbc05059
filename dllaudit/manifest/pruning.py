"""Takes waivers out of a manifest, and leaves the rest of its text as it is."""

import re
from collections.abc import Container, Iterator
from itertools import islice
from typing import Any, NamedTuple

import tomlkit

from dllaudit.errors import ManifestError
from dllaudit.manifest.read import parse_manifest
from dllaudit.manifest.toml_source import NOTE_MARK, Lines, parse_toml
from dllaudit.manifest.write import with_line_ends_of

# A note of dllaudit's whose entry is gone: another note follows it, or the end of the list.
_ORPHANED_NOTE = re.compile(
    rf"^[ \t]+{NOTE_MARK}.*\n(?=(?:\s*#(?!:).*\n)*\s*(?:{NOTE_MARK}|\]))", re.M
)


class _Unused(NamedTuple):
    """What is to go of one [[waive]] table."""

    is_whole: bool
    # Positions in its lists.
    keys: list[int]
    symbols: list[int]


def without_waivers(text: str, path: str, unused: Container[tuple[int | None, str]]) -> str:
    """Remove the waivers that have these lines and titles."""
    plain = text.replace("\r\n", "\n")
    plans = list(_plans(plain, path, unused))
    document: Any = tomlkit.parse(plain)
    is_inline = Lines(plain).find("waive") not in Lines(plain).headers
    for position, plan in reversed(list(enumerate(plans))):
        if not plan.is_whole:
            for name, items in (("keys", plan.keys), ("symbols", plan.symbols)):
                for item in reversed(items):
                    del document["waive"][position][name][item]
        elif is_inline:
            del document["waive"][position]
    plain = _ORPHANED_NOTE.sub("", tomlkit.dumps(document))
    if not is_inline:
        plain = _without_tables(plain, [at for at, plan in enumerate(plans) if plan.is_whole])
    return with_line_ends_of(text, _never_empty(plain, path))


def _plans(text: str, path: str, unused: Container[tuple[int | None, str]]) -> Iterator[_Unused]:
    """Plan each table. It stands for a waiver of each of its symbols under each of its keys."""
    flags = ((w.location.line, w.title) in unused for w in parse_manifest(text, path).waivers)
    for table in parse_toml(text, path).get("waive", ()):
        keys, symbols = table.get("keys", ()), table.get("symbols", ())
        rows = [
            list(islice(flags, len(symbols) or 1)) for _ in range(len(keys) + ("key" in table) or 1)
        ]
        yield _Unused(
            is_whole=all(map(all, rows)),
            keys=[at for at in range(len(keys)) if all(rows[at - len(keys)])],
            symbols=[at for at in range(len(symbols)) if all(row[at] for row in rows)],
        )


def _without_tables(text: str, positions: list[int]) -> str:
    """Cut by lines, as tomlkit takes the comments above a table for a part of the one before."""
    found, lines = Lines(text), text.split("\n")
    cut: set[int] = set()
    for position in positions:
        start = found.of("waive", position) - 1
        end = next((line - 1 for line in found.headers if line - 1 > start), len(lines))
        while lines[end - 1].strip()[:1] in ("", "#"):
            end -= 1
        while start and lines[start - 1].startswith(NOTE_MARK):
            start -= 1
        if start and not lines[start - 1].strip():
            start -= 1
        cut.update(range(start, end))
    return "\n".join(line for at, line in enumerate(lines) if at not in cut)


def _never_empty(text: str, path: str) -> str:
    """Keep a manifest that held only waivers valid, as the settings still name it."""
    try:
        parse_manifest(text, path)
    except ManifestError:
        lines = text.rstrip("\n").split("\n")
        lines.insert(min(Lines(text).headers, default=len(lines) + 1) - 1, "waive = []")
        return "\n".join(lines) + "\n"
    return text
