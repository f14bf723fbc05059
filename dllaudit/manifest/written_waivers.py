"""Writes the manifest that waives today's failures, keeping what people wrote into it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import NamedTuple, get_args

from dllaudit.errors import OutputError
from dllaudit.grouping import grouped
from dllaudit.manifest.read import parse_manifest
from dllaudit.manifest.schema import SCHEMA, WaivedStatus
from dllaudit.manifest.toml_source import NOTE_MARK, Comments, Lines, parse_toml
from dllaudit.manifest.write import toml_comment, toml_string, with_line_ends_of
from dllaudit.model.policy import KnownFailure, Limits, Waiver, storable
from dllaudit.names.linker_name import readable

_HEADING = (
    "# Made by --write-waivers. Each entry waives one known failure, and any other still fails.\n"
    "# Give each table its real reason, and remove the mended entries with --prune-waivers.\n"
    "# Writing it again keeps your comments, and replaces those that start with `#:`.\n"
)
_DEFAULT_REASON = "known failure, with no reason given yet"
_UNCHECKED = "Not checked by the run that last wrote this file"
_NOTE_WIDTH = 200


class _Table(NamedTuple):
    """What the entries of one [[waive]] table share."""

    # Of the earlier file's table that they come from. New entries come after the last.
    position: int
    title: str
    reason: str
    until: date | None
    limits: Limits
    # Set where the entries are the symbols of this finding. Otherwise they are keys.
    key: str | None


class _Entry(NamedTuple):
    text: str
    note: str
    # In the earlier file.
    line: int | None


class WaiverFile:
    """The file that is to be written again. Its text is empty if there is none yet."""

    def __init__(self, text: str = "", path: str = "") -> None:
        document = parse_toml(text, path)
        waivers = parse_manifest(text, path).waivers if "waive" in document else []
        if set(document) - {"schema", "waive"} or not all(map(_is_by_key, waivers)):
            raise OutputError(
                f"cannot write {path}: it holds more than --write-waivers writes, which would be "
                "lost; choose another name"
            )
        self._text = text
        self._lines = Lines(text)
        self._starts = [self._lines.of("waive", at) for at in range(len(document.get("waive", ())))]
        self._waivers = grouped(waivers, lambda w: (w.key, w.selector and w.selector.text))

    def expired(self, failures: Iterable[KnownFailure], today: date) -> set[str]:
        """Find the keys of the failures whose waiver keeps a date that has passed."""
        return {
            failure.key
            for failure in failures
            for table, _ in self._entries(failure)
            if table.until and table.until < today
        }

    def kept(
        self, failures: list[KnownFailure], was_checked: Callable[[Waiver], bool]
    ) -> list[KnownFailure]:
        """List the failures of the earlier file of which this run can say nothing."""
        entries = (
            (storable(f.key), name, f.limits) for f in failures for name in f.symbols or [None]
        )
        renewed = {
            self._earlier(key, name and storable(name), limits) for key, name, limits in entries
        }
        return [
            KnownFailure(
                _UNCHECKED,
                key,
                _UNCHECKED if symbol else key,
                (symbol,) if symbol else (),
                each.limits,
            )
            for (key, symbol), waivers in self._waivers.items()
            for each in waivers
            if key and each not in renewed and not was_checked(each)
        ]

    def rewritten(self, failures: Iterable[KnownFailure]) -> str:
        """Return the text that waives these failures, with the earlier reasons and comments."""
        tables: dict[_Table, set[_Entry]] = defaultdict(set)
        for failure in sorted(failures, key=lambda f: (f.topic, f.key, repr(f.limits))):
            for table, entry in self._entries(failure):
                tables[table].add(entry)
        comments = Comments(self._lines)
        lines = [] if self._text.strip() else [_HEADING]
        lines.append(comments.around(self._lines.find("schema"), f"schema = {SCHEMA}"))
        for table in sorted(tables, key=lambda table: table.position):
            lines += self._table(table, tables[table], comments)
        if not tables:
            lines.append("waive = []\n")
        for (key, symbol), waivers in self._waivers.items():
            for waiver in waivers:
                comments.drop(waiver.location.line, _unmarked_notes(symbol or key or ""))
        if rest := comments.rest():
            lines.append(f"\n{rest}")
        return with_line_ends_of(self._text, "".join(lines))

    def _entries(self, failure: KnownFailure) -> Iterator[tuple[_Table, _Entry]]:
        key, note = storable(failure.key), failure.note[:_NOTE_WIDTH]
        symbols: list[str | None] = [*map(storable, failure.symbols)]
        for symbol in symbols or [None]:
            earlier = self._earlier(key, symbol, failure.limits)
            line = earlier.location.line if earlier else None
            table = _Table(
                position=bisect_right(self._starts, line) - 1 if line else len(self._starts),
                title=note if symbol else failure.topic,
                reason=earlier.reason if earlier else _DEFAULT_REASON,
                until=earlier.until if earlier else None,
                limits=failure.limits,
                key=key if symbol else None,
            )
            yield table, _Entry(symbol or key, readable(symbol) if symbol else note, line)

    def _earlier(self, key: str, symbol: str | None, limits: Limits) -> Waiver | None:
        """Find the waiver of this failure in the same copy, even if its values have changed."""
        found = [
            waiver
            for name in (symbol, None)
            for waiver in self._waivers.get((key, name), ())
            if waiver.limits.includes(limits.machine, limits.flavour)
        ]
        return min(found, key=lambda waiver: waiver.limits != limits, default=None)

    def _table(self, table: _Table, entries: set[_Entry], comments: Comments) -> Iterator[str]:
        def line_of(*key: str) -> int | None:
            return self._lines.find("waive", table.position, *key)

        comments.drop(line_of(), {toml_comment(table.title)})
        yield f"\n{NOTE_MARK}{toml_comment(table.title)}\n"
        yield comments.around(line_of(), "[[waive]]")
        values = {"reason": table.reason, "until": table.until, **table.limits._asdict()}
        values |= {"key": table.key, "exact": True} if table.key else {}
        for name, value in values.items():
            if value not in (None, ()):
                yield comments.around(line_of(name), f"{name} = {_toml(value)}")
        name = "symbols" if table.key else "keys"
        yield comments.around(line_of(name), f"{name} = [")
        for text, note, line in sorted(entries, key=lambda entry: entry.text):
            comments.drop(line, {toml_comment(note), *_unmarked_notes(text)})
            if note != text:
                yield f"  {NOTE_MARK}{toml_comment(note)}\n"
            yield comments.around(line, f"{toml_string(text)},", indent="  ")
        yield "]\n"


def _is_by_key(waiver: Waiver) -> bool:
    selector = waiver.selector
    return bool(waiver.key) and not (selector and selector.patterns)


def _unmarked_notes(entry: str) -> set[str]:
    """List the notes that version 0.1 may have written above an entry, without a mark."""
    name = readable(entry.rpartition("|")[2])
    notes = (f"{status}: {name}"[:_NOTE_WIDTH] for status in get_args(WaivedStatus))
    return set(map(toml_comment, (name, *notes)))


def _toml(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return toml_string(storable(value)) if isinstance(value, str) else str(value).lower()
