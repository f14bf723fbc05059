"""The report of `headers`."""

from collections import Counter
from itertools import groupby
from typing import TYPE_CHECKING

from dllaudit.audit.commands.headers import HeaderListing, Listed, State
from dllaudit.audit.results import Verdict
from dllaudit.prose import count_of, listing
from dllaudit.reports.document import BuildVerdict, Cell, Document, Section, Table, Tone, View
from dllaudit.reports.titles import title_of
from dllaudit.reports.views import records
from dllaudit.reports.views.groups import finding_groups
from dllaudit.reports.wording import listed_once

if TYPE_CHECKING:
    from dllaudit.reports.shapes import HeadersJson

_COUNTED_AS = {
    State.EXPORTED: "exported",
    State.INLINE: "inline",
    State.NO_NEED: "needing no export",
    State.NOT_CHECKED: "not checked",
}


def view(found: HeaderListing) -> View:
    return View(
        lambda: _document(found),
        lambda: records.dump(_json(found)),
        command="headers",
        headline=lambda: _headline(found),
        summary=lambda: _summary(found),
        verdicts=lambda: [BuildVerdict(Verdict(findings=found.findings), found.build.label)],
    )


def _json(found: HeaderListing) -> "HeadersJson":
    return {
        "schema": 1,
        "declarations": [
            {
                "file": entry.place.file,
                "line": entry.place.line,
                "name": entry.signature.qualified_name,
                "signature": entry.signature.readable,
                "kind": "data" if entry.signature.parameters is None else "code",
                "annotated": entry.annotation is not None,
                "macro": entry.annotation,
                "exported": bool(entry.exports),
                "state": entry.state,
                "reason": entry.doubt.value if entry.doubt and entry.is_uncertain else None,
                "uncertain": entry.is_uncertain,
                "inline": entry.is_inline,
                "pure": entry.is_pure,
                "needed_by": entry.needed_by,
                "exports": [records.symbol_json(symbol) for symbol in entry.exports],
            }
            for entry in found.declarations
        ],
        "findings": [records.finding_json(finding) for finding in found.findings],
    }


def _state(entry: Listed) -> tuple[str, Tone | None]:
    if entry.state is State.NOT_EXPORTED:
        return "not exported", "fail" if entry.needed_by else "warn"
    if entry.exports:
        return listed_once(symbol.dll for symbol in entry.exports), "pass"
    if entry.doubt and entry.is_uncertain:
        return f"not checked: {entry.doubt.value}", None
    return "needs no export", None


def _row(entry: Listed) -> list[Cell]:
    state, tone = _state(entry)
    if entry.is_inline:
        state += ", inline"
    if entry.is_pure:
        state += ", pure"
    return [
        Cell(str(entry.place.line), is_number=True),
        Cell(entry.annotation or "not annotated"),
        Cell(state, tone),
        Cell(listing(entry.needed_by)),
        Cell(entry.signature.readable, is_code=True),
    ]


def _headline(found: HeaderListing) -> str:
    counts = Counter(entry.state for entry in found.declarations)
    lacking = counts[State.NOT_EXPORTED]
    verb = "is" if lacking == 1 else "are"
    return f"{lacking:,} of {count_of(counts.total(), 'declaration')} {verb} not exported."


def _summary(found: HeaderListing) -> list[str]:
    counts = Counter(entry.state for entry in found.declarations)
    rest = [f"{counts[state]:,} {words}" for state, words in _COUNTED_AS.items() if counts[state]]
    return [f"The rest: {listing(rest)}."] if rest else []


def _sections(entries: list[Listed], title: str, is_aside: bool) -> list[Section]:
    columns = ["Line", "Macro", "Exported by", "Needed by", "Declaration"]
    return [
        Section(f"{title} {file}", [Table(columns, list(map(_row, own)))], is_aside=is_aside)
        for file, own in groupby(entries, lambda entry: entry.place.file)
    ]


def _document(found: HeaderListing) -> Document:
    lacking = [entry for entry in found.declarations if entry.state is State.NOT_EXPORTED]
    rest = [entry for entry in found.declarations if entry.state is not State.NOT_EXPORTED]
    sections = _sections(lacking, "Not exported in", is_aside=False)
    sections += _sections(rest, "The rest of", is_aside=True)
    return Document(
        "headers",
        title_of(found.build),
        "info",
        _headline(found),
        [Section("", finding_groups(found.findings)), *sections],
        terminal_lines=None,
        summary=_summary(found),
    )
