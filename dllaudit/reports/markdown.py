"""A document as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterator

from dllaudit.audit.layouts import Sides
from dllaudit.prose import count_of
from dllaudit.reports import plain, side_by_side
from dllaudit.reports.document import (
    MARKS,
    VERDICTS,
    Bars,
    Block,
    Cell,
    Checklist,
    Document,
    Gauge,
    Group,
    Item,
    Notes,
    Section,
    Table,
    Tree,
    left_out,
)
from dllaudit.reports.folding import shorten, shorten_pair
from dllaudit.reports.plain import visible

# What GitHub takes as a comment or an issue, and as a job summary.
COMMENT_CHARACTERS = 65_536
SUMMARY_BYTES = 1 << 20

_NAME_WIDTH = 140
_ITEMS_IN_VIEW = 12
_BRANCHES_PER_ITEM = 4
# Groups of a section, and items of a group or rows of a table.
_FOLDINGS = [(1000, 1000), (200, 100), (60, 30), (40, 12), (25, 5), (15, 2), (8, 1), (3, 0), (0, 0)]
_PUNCTUATION = re.compile(r"[\\`*\[\]<>|&~#$!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[-+=:]|:(?=//)")


def escape(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", visible(text))


def code(text: str) -> str:
    """Write any text as one code span."""
    text = visible(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text or ' '}{fence}"


def prose(text: str) -> str:
    """Write prose as Markdown, in which only its `code` is markup."""
    return "".join(code(s.text) if s.marked else escape(s.text) for s in plain.prose_spans(text))


def render(document: Document, most_bytes: int | None) -> str:
    """Write the report, folded until it fits, and say how much was left out."""
    for groups, items in _FOLDINGS if most_bytes else [(1 << 62, 1 << 62)]:
        size = 0
        lines = []
        for line in _Writer(groups, items).document(document):
            lines.append(line)
            size += len(line.encode()) + 1
            if most_bytes and size > most_bytes and groups:
                break
        else:
            break
    return "\n".join(lines).rstrip() + "\n"


class _Writer:
    def __init__(self, most_groups: int, most_items: int) -> None:
        self.most_groups = most_groups
        self.most_items = most_items

    def document(self, document: Document) -> Iterator[str]:
        verdict = f"{VERDICTS[document.tone]}: " if VERDICTS[document.tone] else ""
        yield f"# {verdict}{escape(document.headline)}\n"
        yield from (f"{escape(line)}\n" for line in document.summary)
        yield f"`dllaudit {document.command}` on {code(document.subject)}\n"
        for section in document.text_sections:
            yield from self.section(section)

    def section(self, section: Section) -> Iterator[str]:
        if section.is_detail:
            yield f"<details><summary>{html.escape(visible(section.title))}</summary>\n"
        elif section.title:
            yield f"## {escape(section.title)}\n"
        shown = 0
        for block in section.blocks:
            shown += isinstance(block, Group)
            if not isinstance(block, Group):
                yield from self.figure(block)
                yield ""
            elif shown <= self.most_groups:
                yield from self.group(block)
        if rest := section.groups[self.most_groups :]:
            yield f"Left out: {left_out(rest)}.\n"
        if section.is_detail:
            yield "</details>\n"

    def group(self, group: Group) -> Iterator[str]:
        yield f"### {group.status}: {prose(group.heading)}\n"
        facts = [VERDICTS[group.tone], "" if group.has_consequences else group.size]
        facts += [escape(group.context), code(group.cause) if group.cause else ""]
        yield f"{', '.join(filter(None, facts))}\n"
        if group.way:
            yield f"{prose(group.way_in_words)}\n"
        if group.sides:
            yield from self.sides(group.sides)
        if group.advice:
            yield f"**What to do:** {prose(group.advice)}\n"
        in_view = _ITEMS_IN_VIEW if group.is_worth_listing or group.count <= _ITEMS_IN_VIEW else 0
        shown = min(group.count, self.most_items)
        if group.has_consequences:
            in_view = 0
        for position, item in enumerate(group.items(shown)):
            if position == in_view:
                summary = group.size if group.has_consequences else f"{shown - position:,} more"
                yield f"\n<details><summary>{summary}</summary>\n"
            yield from self.item(item, group)
        yield "\n</details>\n" if shown > in_view else ""
        if group.count > shown:
            nouns = (f"more {noun}" for noun in group.nouns)
            yield f"Left out: {count_of(group.count - shown, *nouns)}.\n"

    def sides(self, sides: Sides) -> Iterator[str]:
        rows = []
        for line in side_by_side.lines(sides, max(self.most_items, _ITEMS_IN_VIEW)):
            if isinstance(line, side_by_side.Fold):
                cells = [Cell(text) for text in ("", f"... {line.caption}", "", "", "")]
            else:
                cells = []
                for place, spans in zip(line.places, line.texts, strict=True):
                    cells += [Cell(place), Cell(plain.text_of(spans), is_code=bool(spans))]
                cells.append(Cell(line.change, "fail" if line.change else None))
            rows.append(cells)
        unit = sides.unit.capitalize()
        yield from self.table(Table([unit, "Old", unit, "New", "Change"], rows))
        yield ""

    def item(self, item: Item, group: Group) -> Iterator[str]:
        if item.rule:
            yield f"- {' '.join(map(prose, (item.title, *item.notes)))}"
            return
        title = shorten(item.name if item.contrast else item.title, _NAME_WIDTH, item.name)
        notes = " ".join(map(prose, item.remarks))
        yield f"- {code(title)}: {notes}" if notes else f"- {code(title)}"
        block = []
        is_shortened = not item.contrast and title != item.title
        sides = shorten_pair(item.contrast, _NAME_WIDTH, item.name) if item.contrast else []
        is_shortened |= sides != list(item.contrast or ())
        for label, shown in zip(group.labels, sides, strict=False):
            block.append(f"{label:<5}  {visible(plain.text_of(shown))}")
            if carets := plain.underline(shown):
                block.append(f"{'':7}{carets}")
        if block:
            yield from (f"  {line}" for line in _fenced(block))
        if is_shortened:
            whole = map(plain.text_of, item.contrast) if item.contrast else [item.title]
            yield "  <details><summary>In full</summary>\n"
            yield from (f"  {code(text)}\n" for text in whole)
            yield "  </details>\n"

    def figure(self, block: Block) -> Iterator[str]:
        if isinstance(block, Table):
            yield from self.table(block)
        elif isinstance(block, Gauge):
            yield f"{code(block.label)}: {block.caption}"
        elif isinstance(block, Bars):
            rows = [
                [
                    Cell(bar.label, is_code=True),
                    Cell(f"{bar.size:,}", is_number=True),
                    Cell(f"{bar.size / max(block.total, 1):.1%}", is_number=True),
                ]
                for bar in block.shown()
            ]
            yield from self.table(Table([block.title, "Exports", "Share"], rows))
        elif isinstance(block, Checklist):
            for tone, title, detail, _ in block.tasks:
                state = {"fail": " **Failed.**", "skip": " *Not checked.*"}.get(tone, "")
                yield f"- {MARKS[tone]} {escape(title)}.{state} {prose(detail)}"
        elif isinstance(block, Tree):
            yield from self.tree(block)
        elif isinstance(block, Notes):
            yield from (f"- {prose(line)}" for line in block.lines)

    def tree(self, tree: Tree) -> Iterator[str]:
        shown = tree.branches[: self.most_items * _BRANCHES_PER_ITEM]
        yield from _fenced([visible(b.stem + b.mark + b.text) for b in shown])
        if rest := len(tree.branches) - len(shown):
            yield f"\nLeft out: {count_of(rest, 'more line')}."

    def table(self, table: Table) -> Iterator[str]:
        rows = table.rows[: max(self.most_items, 2 * _ITEMS_IN_VIEW)]
        yield f"| {' | '.join(map(escape, table.columns))} |"
        is_number = [cell.is_number for cell in rows[0]] if rows else [False] * len(table.columns)
        yield f"|{'|'.join(' ---: ' if right else ' --- ' for right in is_number)}|"
        for row in rows:
            yield f"| {' | '.join(map(_cell, row))} |"
        if len(table.rows) > len(rows):
            yield f"\nLeft out: {count_of(len(table.rows) - len(rows), 'more row')}."


def _fenced(lines: list[str]) -> list[str]:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", "".join(lines)))])
    return [f"{fence}text", *lines, fence]


def _cell(cell: Cell) -> str:
    # A pipe ends a cell even inside a code span.
    text = code(cell.text) if cell.is_code and "|" not in cell.text else escape(cell.text)
    return f"**{text}**" if cell.tone == "fail" else text
