"""A document as text for a terminal or a build log."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from dllaudit.audit.layouts import Sides
from dllaudit.names.contrast import Marked, Span
from dllaudit.prose import count_of
from dllaudit.reports import plain, side_by_side
from dllaudit.reports.document import (
    MARKS,
    SYMBOLS,
    VERDICTS,
    Bars,
    Block,
    Checklist,
    Document,
    Gauge,
    Group,
    Item,
    Notes,
    Section,
    Table,
    Tone,
    Tree,
    left_out,
)
from dllaudit.reports.folding import shorten, shorten_pair
from dllaudit.reports.plain import inert, visible
from dllaudit.reports.side_by_side import Fold, Pair

# Fixed, so that the same inputs give the same bytes.
_WIDTH = 100
_MEMBER_WIDTH = 38
_BAR_WIDTH = 24
_FINDINGS_SHOWN = 12
_EVIDENCE_SHOWN = 3
_INDENT = "    "
_LIKE_ROWS_SHOWN = 4
# Of what differs in the old and in the new layout.
_SIDE_TONES: tuple[Tone, Tone] = ("fail", "pass")
_COLOURS: dict[Tone, str] = {
    "fail": "1;31",
    "warn": "1;33",
    "pass": "1;32",
    "skip": "2",
    "info": "1",
}
_UNLIMITED = 1 << 62


class _Folding(NamedTuple):
    """How much of each part a report shows."""

    groups: int
    contrasts: int
    items: int
    rows: int
    # How many of a section's groups get more than a heading.
    described: int = _UNLIMITED
    # The lines of a layout.
    members: int = 24


_EVERYTHING = _Folding(groups=_UNLIMITED, contrasts=_UNLIMITED, items=_UNLIMITED, rows=_UNLIMITED)
_FOLDINGS = [
    _Folding(groups=40, contrasts=3, items=30, rows=40),
    _Folding(groups=30, contrasts=1, items=12, rows=20),
    _Folding(groups=20, contrasts=1, items=6, rows=12, described=8, members=12),
    _Folding(groups=12, contrasts=1, items=3, rows=10, described=4, members=8),
    _Folding(groups=8, contrasts=1, items=1, rows=8, described=2, members=6),
    _Folding(groups=5, contrasts=1, items=1, rows=5, described=1, members=6),
    _Folding(groups=3, contrasts=1, items=1, rows=3, described=1, members=5),
    _Folding(groups=2, contrasts=1, items=1, rows=3, described=1, members=5),
    _Folding(groups=1, contrasts=1, items=1, rows=3, described=1, members=5),
    _Folding(groups=3, contrasts=0, items=0, rows=3, described=0),
]


def render(document: Document, colour: bool, complete: bool) -> Iterator[str]:
    return (f"{line}\n" for line in _fitting(document, colour, complete))


def _fitting(document: Document, colour: bool, complete: bool) -> list[str]:
    """Write the document in the most detail that its lines allow."""
    if complete or document.terminal_lines is None:
        return list(_Writer(_EVERYTHING, colour, complete).document(document))
    for detail in _FOLDINGS[:-1]:
        written = _Writer(detail, colour, complete).document(document)
        lines = list(islice(written, document.terminal_lines + 1))
        if len(lines) <= document.terminal_lines:
            return lines
    return list(_Writer(_FOLDINGS[-1], colour, complete).document(document))


class _Writer:
    def __init__(self, detail: _Folding, colour: bool, complete: bool) -> None:
        self.detail = detail
        self.colour = colour
        self.complete = complete
        self.has_folded = False

    def paint(self, text: str, tone: Tone) -> str:
        return f"\x1b[{_COLOURS[tone]}m{text}\x1b[0m" if self.colour and text else text

    def wrap(self, prose: str, first: str, rest: str) -> Iterator[str]:
        lines = textwrap.wrap(
            visible(prose),
            _WIDTH,
            initial_indent=first,
            subsequent_indent=rest,
            break_long_words=False,
            break_on_hyphens=False,
        )
        return map(inert, lines)

    def titled(self, word: str, tone: Tone, text: str) -> Iterator[str]:
        """Write a word in its colour, and the text after it."""
        first, *rest = self.wrap(f"{word}  {text}".strip(), "", _INDENT)
        yield first.replace(word, self.paint(word, tone), 1)
        yield from rest

    def document(self, document: Document) -> Iterator[str]:
        yield from self.titled(VERDICTS[document.tone], document.tone, document.headline)
        indent = " " * len(f"{VERDICTS[document.tone]}  ")
        for line in document.summary:
            yield from self.wrap(line, indent, indent)
        for section in document.text_sections:
            if self.complete or not (section.is_detail or section.is_aside):
                yield from self.section(section)
            elif not section.is_detail and (section.groups or document.terminal_lines is None):
                self.has_folded = True
        if self.has_folded:
            yield ""
            yield "Add --all, or -o report.html, for what is folded here."

    def section(self, section: Section) -> Iterator[str]:
        if section.title and not (section.groups and section.anchor == "problems"):
            yield ""
            yield self.paint(inert(visible(section.title)), "info")
        shown = 0
        for block in section.blocks:
            if not isinstance(block, Group):
                if isinstance(block, Bars) or not (section.title or isinstance(block, Notes)):
                    yield ""
                yield from self.figure(block)
            elif (shown := shown + 1) <= min(self.detail.groups, self.detail.described):
                yield ""
                yield from self.group(block)
            elif shown <= self.detail.groups:
                if shown == self.detail.described + 1:
                    yield ""
                yield from self.brief_group(block)
        if rest := section.groups[self.detail.groups :]:
            self.has_folded = True
            yield f"... and {left_out(rest)}"

    def brief_group(self, group: Group) -> Iterator[str]:
        self.has_folded = True
        text = ". ".join(filter(None, (group.size, group.heading)))
        if group.has_consequences:
            text = f"{group.heading} And {group.size}."
        yield from self.titled(group.status, group.tone, text)

    def group(self, group: Group) -> Iterator[str]:
        facts = ["" if group.has_consequences else group.size, group.context]
        tag = f"[{group.cause}]" if group.cause else ""
        word = f"{VERDICTS[group.tone]} {group.status}".strip()
        yield from self.titled(word, group.tone, f"{', '.join(filter(None, facts))}  {tag}")
        yield from self.wrap(group.heading, "  ", "  ")
        advice = list(self.wrap(group.advice, "  -> ", "     "))
        yield from self.wrap(group.way_in_words, "  ", "    ")
        if group.sides:
            yield from self.sides(group.sides)
        if group.nouns != SYMBOLS:
            yield from (*self.findings(group), *advice)
            return
        items = list(self.items(group)) if group.is_worth_listing or self.complete else []
        if group.is_evidence and items:
            yield from (*advice, "  Symbols:", *items)
        else:
            yield from (*items, *advice)

    def sides(self, sides: Sides) -> Iterator[str]:
        lines = whole = side_by_side.lines(sides)
        if not self.complete:
            lines = side_by_side.lines(sides, self.detail.members, _LIKE_ROWS_SHOWN)
        self.has_folded |= lines != whole
        width = _UNLIMITED if self.complete else _MEMBER_WIDTH
        return map(inert, _two_columns(sides.unit, lines, width, self.paint))

    def findings(self, group: Group) -> Iterator[str]:
        most = _UNLIMITED if self.complete else min(self.detail.items, _FINDINGS_SHOWN)
        count = group.count if self.complete else group.count - group.in_sides
        if group.has_consequences and count:
            if not self.complete:
                most = min(most, self.detail.contrasts * _EVIDENCE_SHOWN)
            if most < min(count, _EVIDENCE_SHOWN):
                self.has_folded = True
                yield f"  And {count_of(count, *group.nouns)}."
                return
            yield f"  And {count_of(count, *group.nouns)}:"
        said = group.finding.notes if group.finding else ()
        for item in group.items(min(most, count)):
            notes = (note for note in item.notes if note not in said)
            yield from self.wrap(" ".join((item.title, *notes)), "    ", "      ")
        if count > most:
            self.has_folded = True
            yield f"    and {count - most:,} more"

    def items(self, group: Group) -> Iterator[str]:
        names = []
        most = self.detail.items
        if group.is_evidence and not self.complete:
            most = min(most, _EVIDENCE_SHOWN)
        items = list(group.items(most))
        width = _UNLIMITED if self.complete else _WIDTH - len(_INDENT)
        folded = {item.title: shorten(item.title, width, item.name) for item in items}
        alike = Counter(folded.values())
        for position, item in enumerate(items):
            if item.contrast and position >= self.detail.contrasts:
                names.append(item.name)
            else:
                # Folding must not hide all that tells two symbols apart.
                title = item.title if alike[folded[item.title]] > 1 else folded[item.title]
                yield from self.item(item._replace(title=title), group, width)
        rest = group.count - len(items)
        self.has_folded |= bool(names or rest)
        if names or rest:
            more = [f"{rest:,} more"] if rest else []
            short = Counter(shorten(name, _WIDTH - 10) for name in names)
            once = [name if times == 1 else f"{name} ({times})" for name, times in short.items()]
            listed = ", ".join(once + more)
            yield from self.wrap(f"and {listed}", "    ", "      ")

    def item(self, item: Item, group: Group, width: int) -> Iterator[str]:
        if item.contrast:
            sides = shorten_pair(item.contrast, width - len("needs  "), item.name)
            for label, shown in zip(group.labels, sides, strict=True):
                yield from self.marked(f"    {label:<5}  ", shown, label == group.labels[0])
        else:
            yield inert(f"    {visible(item.title)}")
        for name in item.link_names if self.complete else ():
            if name != item.title:
                yield inert(f"      {visible(name)}")
        for note in item.remarks:
            yield from self.wrap(note, "      ", "      ")

    def marked(self, prefix: str, spans: Marked, is_old: bool) -> Iterator[str]:
        line = inert(prefix + visible(plain.text_of(spans)))
        if self.colour:
            tone: Tone = "fail" if is_old else "pass"
            parts = [
                self.paint(visible(s.text), tone) if s.marked else visible(s.text) for s in spans
            ]
            yield line[: len(prefix)] + "".join(parts)
            return
        yield line
        if carets := plain.underline(spans):
            yield " " * len(prefix) + carets

    def figure(self, block: Block) -> Iterator[str]:
        if isinstance(block, Table):
            yield from self.table(block)
        elif isinstance(block, Gauge):
            bar = self.paint(_bar(block.value, block.limit, "."), block.tone)
            yield inert(f"  [{bar}] {visible(block.label)}  {block.caption}")
        elif isinstance(block, Bars):
            yield inert(f"  {visible(block.title)}")
            for label, size, is_rest in block.shown(self.detail.rows):
                figures = f"{size:>8,} {size / max(block.total, 1):>6.1%}"
                text = visible(shorten(label, 70))
                yield inert(f"  {figures}  {_bar(0 if is_rest else size, block.total, ' ')} {text}")
        elif isinstance(block, Checklist):
            for tone, title, detail, _ in block.tasks:
                state = {"fail": " FAILED.", "skip": " Not checked."}.get(tone, "")
                first, *rest = self.wrap(f"{title}.{state} {detail}", f"  {MARKS[tone]} ", " " * 6)
                yield from (first.replace(MARKS[tone], self.paint(MARKS[tone], tone), 1), *rest)
        elif isinstance(block, Tree):
            for branch in block.branches:
                mark = visible(branch.mark)
                line = inert(f"  {branch.stem}{mark}{visible(branch.text)}")
                yield line.replace(mark, self.paint(mark, branch.tone), 1) if branch.tone else line
        elif isinstance(block, Notes):
            for line in block.lines if self.complete or block.brief is None else block.brief:
                yield from self.wrap(line, "  ", "    ")

    def table(self, table: Table) -> Iterator[str]:
        rows = table.rows if table.is_whole else table.rows[: self.detail.rows]
        texts = [[visible(text) for text in table.columns]]
        texts += [[visible(cell.text) for cell in row] for row in rows]
        widths = [min(max(map(len, column)), 72) for column in zip(*texts, strict=True)]
        is_number = [cell.is_number for cell in rows[0]] if rows else [False] * len(widths)
        for position, row in enumerate(texts):
            cells = [
                text.rjust(width) if right else text.ljust(width)
                for text, width, right in zip(row, widths, is_number, strict=True)
            ]
            for column, cell in enumerate(rows[position - 1] if position else []):
                cells[column] = self.paint(cells[column], cell.tone) if cell.tone else cells[column]
            yield inert(f"  {'  '.join(cells)}".rstrip())
        if rest := len(table.rows) - len(rows):
            self.has_folded = True
            yield f"  ... and {rest:,} more"


def _bar(value: int, whole: int, empty: str) -> str:
    filled = min(round(_BAR_WIDTH * value / max(whole, 1)), _BAR_WIDTH)
    return "#" * filled + empty * (_BAR_WIDTH - filled)


def _two_columns(
    unit: str, lines: list[Pair | Fold], width: int, paint: Callable[[str, Tone], str]
) -> Iterator[str]:
    """Write an old and a new layout side by side. `width` is the most for one member's text."""
    pairs = [line for line in lines if isinstance(line, Pair)]
    texts = {pair: _fitted(pair, width) for pair in pairs}
    place_width = max([len(unit), *(len(place) for pair in pairs for place in pair.places)])
    widths = [
        max([len("old"), *(len(plain.text_of(both[side])) for both in texts.values())])
        for side in (0, 1)
    ]

    def row(places: tuple[str, str], sides: list[Marked], change: str) -> str:
        cells = []
        for place, spans, room, tone in zip(places, sides, widths, _SIDE_TONES, strict=True):
            text = "".join(paint(text, tone) if marked else text for text, marked in spans)
            padding = " " * (room - len(plain.text_of(spans)))
            cells.append(f"{place:>{place_width}}  {text}{padding}")
        return f"{_INDENT}{' | '.join(cells)}  {paint(change, 'warn')}".rstrip()

    yield row((unit, unit), [(Span("old"),), (Span("new"),)], "")
    for line in lines:
        if isinstance(line, Fold):
            yield f"{_INDENT}{'...':>{place_width}}  {paint(line.caption, 'skip')}"
        else:
            yield row(line.places, texts[line], line.change)


def _fitted(pair: Pair, width: int) -> list[Marked]:
    """Make a row's two texts safe to print, and fold them to the width."""
    old, new = (tuple(Span(visible(text), marked) for text, marked in side) for side in pair.texts)
    if pair.change == "changed":
        return shorten_pair((old, new), width)
    return [tuple(Span(shorten(s.text, width), s.marked) for s in side) for side in (old, new)]
