"""A document as one HTML file that needs no network, and no JavaScript to be read.

The page holds the verdict, every group's heading and the first rows. All rows are in it as data,
from which the script draws those that are in view.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from dllaudit.model.needs import Severity
from dllaudit.names.contrast import Marked, Span
from dllaudit.reports import plain, side_by_side
from dllaudit.reports.document import (
    VERDICTS,
    Bar,
    Bars,
    Block,
    Cell,
    Document,
    Group,
    Item,
    Section,
    Table,
    Tone,
)
from dllaudit.reports.drawing import draw, importers
from dllaudit.reports.folding import shorten, shorten_pair
from dllaudit.reports.plain import visible
from dllaudit.version import __version__

_NAME_WIDTH = 170
# Signatures repeat so much that a quick level makes a tenth of them.
_COMPRESSION_LEVEL = 2

_GROUPS_IN_VIEW = 12
_LONGEST_OPEN_LIST = 20
_OPEN_ROWS = 200
# A report with no more rows than this holds all of them as text.
_WRITTEN_ROWS = 1000
_FIRST_ROWS = 50
_FIRST_ROWS_OF_FOLDED = 3
# Of more layouts than this in a section, only the first are unfolded.
_MOST_OPEN_LAYOUTS = 4
_FIRST_LAYOUTS = 1
_FEWEST_CONTENTS = 3
# Blocks and open rows, from which on a page is long.
_LONG_PAGE = 12
# The scripts share one scope, in this order.
_SCRIPTS = [
    *("dom", "data", "filter", "address", "copy", "rows", "pager", "layout"),
    *("blocks", "page", "tools", "links", "print", "main"),
]
_STYLES = ["page", "groups", "figures", "narrow", "print"]
_LAYOUT_LINES = 14
# After an opening bracket or a scope, in a name that is too long for half of the page.
_BREAK = re.compile(r"(\((?!\))|&lt;|::)")
_LONGEST_UNBROKEN = 45

_SEVERITIES: dict[Tone, Severity] = {"fail": "error", "warn": "warning"}

Json = dict[str, object]


def render(document: Document) -> Iterator[str]:
    environment = Environment(
        loader=PackageLoader("dllaudit.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "prose": lambda text: _wrapped(plain.prose_spans(text), "code"),
        "wrapped": _wrapped,
        "member": _member,
        "lines": lines,
        "drawn": draw,
        "importers": importers,
        "aligned": lambda sides: side_by_side.lines(sides, _LAYOUT_LINES),
        "number": "{:,}".format,
        "share": lambda part, whole: f"{100 * part / max(whole, 1):.1f}",
    }
    environment.tests["instance"] = isinstance
    environment.globals |= {kind.__name__: kind for kind in (*get_args(Block), side_by_side.Fold)}
    parts = placed_sections(document)
    return environment.get_template("report.html").generate(
        document=document,
        verdict=VERDICTS[document.tone],
        parts=parts,
        contents=contents(parts),
        data=packed(document),
        style=_joined_files("style", _STYLES, ".css"),
        script=_joined_files("script", _SCRIPTS, ".js"),
        version=__version__,
    )


def lines(item: Item) -> list[tuple[Marked, Marked]]:
    """Return each line of a symbol, both shortened and whole."""
    if item.contrast:
        short_sides = shorten_pair(item.contrast, _NAME_WIDTH, item.name)
        return list(zip(short_sides, item.contrast, strict=True))
    short = shorten(item.title, _NAME_WIDTH, item.name)
    return [((Span(short),), (Span(item.title),))]


def packed(document: Document) -> str:
    """Pack all rows as deflated JSON in base 64, where no name can be taken for markup."""
    deflater = zlib.compressobj(_COMPRESSION_LEVEL)
    chunks = [deflater.compress(piece.encode()) for piece in _rows_json(document)]
    return base64.b64encode(b"".join([*chunks, deflater.flush()])).decode()


def _rows_json(document: Document) -> Iterator[str]:
    """Write the rows as JSON, with an entry in `blocks` for each block of the page."""
    writer = _RowWriter()
    yield '{"blocks": ['
    placed = ((block, section) for section in document.sections for block in section.blocks)
    for position, (block, section) in enumerate(placed):
        yield ("," if position else "") + json.dumps(writer.block(block, section))
    yield f'], "facets": {json.dumps(writer.facets_json())}}}'


class _Facet(NamedTuple):
    """What a row can be filtered by. Thousands of rows share one."""

    dlls: tuple[str, ...]
    # A consumer is here once for each of its results.
    needed_by: tuple[str, ...]
    severity: Severity | None
    status: str
    cause: str | None


class _RowWriter:
    def __init__(self) -> None:
        self.facets: dict[_Facet, int] = {}

    def facets_json(self) -> list[Json]:
        # Windows takes KERNEL32.dll and kernel32.dll for one file.
        spellings: dict[str, str] = {}
        return [
            {
                "dll": _texts(spellings.setdefault(dll.lower(), dll) for dll in dlls),
                "consumer": _texts(dict.fromkeys(needed_by)),
                "neededBy": _texts(needed_by),
                "severity": [severity] if severity else [],
                "status": _texts([status]),
                "cause": _texts([cause] if cause else []),
            }
            for dlls, needed_by, severity, status, cause in self.facets
        ]

    def block(self, block: Block, section: Section) -> Json:
        if isinstance(block, Group):
            return self.group(block, section)
        if isinstance(block, Table):
            rows = [{"cells": list(map(_cell, row))} for row in block.rows]
            return {"kind": "table", "columns": _texts(block.columns), "rows": rows}
        if isinstance(block, Bars):
            return {
                "kind": "bars",
                "total": block.total,
                "rows": list(map(_bar, block.bars)),
                "summary": list(map(_bar, block.shown())),
            }
        return {"kind": "lines"}

    def group(self, group: Group, section: Section) -> Json:
        own = group.finding
        if own is None and not group.count:
            own = Item(group.heading, group.status, keys=(group.status,), rule=group.status)
            own = own._replace(severity=_SEVERITIES.get(group.tone))
        return {
            "kind": "group",
            "labels": group.labels,
            "nouns": group.nouns,
            "isPrinted": group.is_worth_listing and not group.has_consequences,
            "isFinding": group.finding is not None,
            "own": own and self.row(own, own, group, section),
            "rows": [
                # The symbols of a finding are filtered as it is.
                self.row(item, own if own and not item.rule else item, group, section)
                for item in group.items()
            ],
        }

    def row(self, item: Item, owner: Item, group: Group, section: Section) -> Json:
        needed_by = owner.needed_by or owner.consumers
        if section.consumer:
            needed_by = (section.consumer,) * max(len(owner.needed_by), 1)
        severity = owner.severity if owner.rule else _SEVERITIES.get(group.tone)
        facet = _Facet(owner.dlls, needed_by, severity, owner.rule or group.status, group.cause)
        row: Json = {"facet": self.facets.setdefault(facet, len(self.facets))}
        row["name"] = visible(item.name)
        if item.rule:
            row["message"] = _runs(plain.prose_spans(item.title))
        else:
            both = lines(item)
            row["lines"] = [_runs(whole) for _, whole in both]
            if any(short != whole for short, whole in both):
                row["short"] = [_runs(short) for short, _ in both]
        if item.link_names:
            row["linkNames"] = _texts(item.link_names)
        if item.notes:
            row["notes"] = [_runs(plain.prose_spans(note)) for note in item.notes]
        if item.keys:
            row["keys"] = _texts(item.keys)
        if item.keywords:
            row["keywords"] = _texts(item.keywords)
        return row


def _texts(texts: Iterable[str]) -> list[str]:
    return [visible(text) for text in texts]


def _runs(spans: Iterable[Span]) -> list[str]:
    """Turn spans into texts of which every second one is marked."""
    runs: list[str] = []
    for marked, alike in groupby(spans, lambda span: span.marked):
        if marked and not runs:
            runs.append("")
        runs.append(visible(plain.text_of(alike)))
    return runs


def _cell(cell: Cell) -> Json:
    fields = {
        "tone": cell.tone,
        "target": cell.target,
        "isCode": cell.is_code,
        "isNumber": cell.is_number,
        "isPath": cell.is_path,
        "needsOtherDll": cell.needs_other_dll,
    }
    return {"text": visible(cell.text), **{name: value for name, value in fields.items() if value}}


def _bar(bar: Bar) -> Json:
    return {"label": visible(bar.label), "size": bar.size, "isRest": bar.is_rest}


class PlacedBlock(NamedTuple):
    """A block, with how much of it the page shows at first."""

    block: Block
    is_open: bool = False
    # How many of its rows the page holds as text.
    written: int = 0
    shows_layout: bool = True


class PlacedSection(NamedTuple):
    """A section, with its anchor and its placed blocks."""

    section: Section
    anchor: str
    blocks: list[PlacedBlock]
    # The position of the first group that is folded away with all after it.
    fold: int | None

    @property
    def title(self) -> str:
        return self.section.title or "Overview"

    @property
    def tone(self) -> Tone:
        """The tone of its worst group."""
        tones = {group.tone for group in self.section.groups}
        order: tuple[Tone, ...] = ("fail", "warn", "skip", "info", "pass")
        return next((tone for tone in order if tone in tones), "info")


@dataclass
class _RowBudget:
    """Counts down how many more rows the page may show unfolded, and hold as text."""

    is_small: bool
    has_one_list: bool
    open_rows: int = _OPEN_ROWS
    written_rows: int = _WRITTEN_ROWS

    def place(self, block: Block, is_in_view: bool, is_folded: bool) -> PlacedBlock:
        rows = _rows(block)
        is_open = isinstance(block, Table) or (is_in_view and self._opens(block))
        wanted = _FIRST_ROWS if is_open and not is_folded else _FIRST_ROWS_OF_FOLDED
        if self.is_small:
            return PlacedBlock(block, is_open, rows)
        written = min(rows, wanted, self.written_rows) if is_in_view else 0
        self.written_rows -= written
        return PlacedBlock(block, is_open, written)

    def _opens(self, block: Block) -> bool:
        if not isinstance(block, Group) or block.has_consequences:
            return False
        is_short = block.count <= min(_LONGEST_OPEN_LIST, self.open_rows)
        is_wanted = (block.tone in ("fail", "warn") and block.is_worth_listing) or block.count == 1
        if is_short and is_wanted:
            self.open_rows -= block.count
            return True
        return self.has_one_list and block.is_worth_listing


def _rows(block: Block) -> int:
    if isinstance(block, Table):
        return len(block.rows)
    return block.count if isinstance(block, Group) else 0


def placed_sections(document: Document) -> list[PlacedSection]:
    """Decide which blocks are unfolded, and how many rows of each are written as text."""
    total = sum(_rows(block) for section in document.sections for block in section.blocks)
    lists = [group for s in document.sections if not s.is_detail for group in s.groups]
    budget = _RowBudget(total <= _WRITTEN_ROWS, len(lists) == 1)
    parts = []
    for number, section in enumerate(document.sections, 1):
        is_long = len(section.groups) > 2 * _GROUPS_IN_VIEW
        fold = _GROUPS_IN_VIEW if is_long else None
        blocks = [
            budget.place(block, fold is None or position < fold, section.is_detail)
            for position, block in enumerate(section.blocks)
        ]
        layouts = [at for at, b in enumerate(section.blocks) if isinstance(b, Group) and b.sides]
        if len(layouts) > _MOST_OPEN_LAYOUTS:
            for position in layouts[_FIRST_LAYOUTS:]:
                blocks[position] = blocks[position]._replace(shows_layout=False)
        parts.append(PlacedSection(section, section.anchor or f"s{number}", blocks, fold))
    return parts


def contents(parts: list[PlacedSection]) -> list[PlacedSection]:
    """Choose the entries of the table of contents. A short page gets none."""
    titled = [part for part in parts if part.section.title or part is parts[0]]
    in_view = [placed for part in parts if not part.section.is_detail for placed in part.blocks]
    length = len(in_view) + sum(placed.written for placed in in_view if placed.is_open)
    return titled if len(titled) >= _FEWEST_CONTENTS and length >= _LONG_PAGE else []


def _wrapped(spans: Iterable[Span], tag: str) -> Markup:
    texts = [(escape(plain.visible(text)), marked) for text, marked in spans]
    return Markup("".join([f"<{tag}>{text}</{tag}>" if marked else text for text, marked in texts]))


def _member(spans: Marked, tag: str) -> Markup:
    """Mark up a member's name, with places where a long one may break."""
    text = _wrapped(spans, tag)
    is_long = len(plain.text_of(spans)) > _LONGEST_UNBROKEN
    return Markup(_BREAK.sub(r"\1<wbr>", str(text))) if is_long else text


def _finalize(value: object) -> object:
    return plain.visible(value) if type(value) is str else value


def _joined_files(folder: str, names: list[str], suffix: str) -> Markup:
    root = files("dllaudit.reports") / "templates" / folder
    return Markup("\n".join((root / f"{name}{suffix}").read_text("utf-8") for name in names))
