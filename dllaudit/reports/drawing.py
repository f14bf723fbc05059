"""Lays a picture out in columns, so that arrows run from left to right and between the boxes."""

import re
from collections import defaultdict
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from dllaudit.grouping import grouped
from dllaudit.reports.document import Arrow, Box, Picture
from dllaudit.reports.plain import visible

# In pixels. They go with the fonts of `.picture` in figures.css.
_NAME_LETTER = 7.9
_NOTE_LETTER = 7.3
_LINE = 16
_PADDING = 8
_COLUMN_GAP = 44
_ROW_GAP = 10
_LONGEST_TEXT = 36
_SWEEPS = 4
# As much as fits on a line, up to a space or a folder's end if there is one.
_WRAPPED = re.compile(rf".{{1,{_LONGEST_TEXT}}}(?:$|(?<=[ /\\]))|.{{{_LONGEST_TEXT}}}")

# A column and a box. In a column before the box's own, it is the lane of the arrows to that box.
_Slot = tuple[int, int]


class Placed(NamedTuple):
    """A box with its position and size in pixels."""

    box: Box
    x: int
    y: int
    width: int
    height: int
    # Each with its baseline. The first is the name.
    texts: list[tuple[str, int]]


class Drawing(NamedTuple):
    """A picture that is ready to be written as SVG."""

    width: int
    height: int
    boxes: list[Placed]
    # Each with its SVG path. Marked ones come last, to lie on top.
    arrows: list[tuple[Arrow, str]]


def draw(picture: Picture) -> Drawing:
    columns = _columns(picture)
    texts = [
        [visible(box.name), *(line for n in box.notes for line in _WRAPPED.findall(visible(n)))]
        for box in picture.boxes
    ]
    heights = {(columns[n], n): _LINE * len(lines) + _PADDING for n, lines in enumerate(texts)}
    widths = [0] * (max(columns, default=0) + 1)
    for column, (name, *notes) in zip(columns, texts, strict=True):
        widest = max([len(name) * _NAME_LETTER, *(len(note) * _NOTE_LETTER for note in notes)])
        widths[column] = max(widths[column], round(widest) + 2 * _PADDING)
    lefts = [2 + sum(widths[:n]) + n * _COLUMN_GAP for n in range(len(widths))]
    routes = {arrow: _route(arrow, columns) for arrow in picture.arrows}
    centres = _vertical_centres(heights, list(routes.values()))

    boxes = []
    for (column, n), height in heights.items():
        top = centres[column, n] - height // 2
        lines = [(text, top + _LINE * row) for row, text in enumerate(texts[n], 1)]
        boxes.append(Placed(picture.boxes[n], lefts[column], top, widths[column], height, lines))
    arrows = []
    for arrow in sorted(routes, key=lambda arrow: (bool(arrow.tone), arrow.tone == "fail")):
        steps: list[str] = []
        for start, end in pairwise(routes[arrow]):
            x, y = lefts[start[0]] + widths[start[0]], centres[start]
            to_x, to_y = lefts[end[0]] - _PADDING, centres[end]
            bend = _COLUMN_GAP // 2
            steps.append(f"{'L' if steps else 'M'}{x} {y}")
            steps.append(f"C{x + bend} {y} {to_x - bend} {to_y} {to_x} {to_y}h1")
        arrows.append((arrow, "".join(steps)))
    bottom = max(
        (centre + heights.get(slot, 0) // 2 for slot, centre in centres.items()), default=0
    )
    return Drawing(lefts[-1] + widths[-1] + _ROW_GAP, bottom + 4, boxes, arrows)


def importers(picture: Picture, box: int) -> list[str]:
    """Put the arrows that end at a box in words."""
    names = (
        picture.boxes[arrow.start].name + (f" ({arrow.style})" if arrow.style else "")
        for arrow in picture.arrows
        if arrow.end == box
    )
    return list(dict.fromkeys(names))


def _columns(picture: Picture) -> list[int]:
    """Give each box a column right of all that lead to it, ignoring arrows that close a cycle."""
    sources = defaultdict(list)
    for arrow in picture.arrows:
        sources[arrow.end].append(arrow.start)
    columns: dict[int, int] = {}

    def column_of(box: int) -> int:
        if box not in columns:
            columns[box] = -1
            columns[box] = 1 + max(map(column_of, sources[box]), default=-1)
        return columns[box]

    return [column_of(box) for box in range(len(picture.boxes))]


def _route(arrow: Arrow, columns: list[int]) -> list[_Slot]:
    first, last = columns[arrow.start], columns[arrow.end]
    lanes = [(column, arrow.end) for column in range(first + 1, last)]
    return [(first, arrow.start), *lanes, (last, arrow.end)]


def _vertical_centres(heights: dict[_Slot, int], routes: list[list[_Slot]]) -> dict[_Slot, int]:
    """Place each slot vertically. Sweeps move it towards its neighbours, to undo crossings."""
    before, after = defaultdict(list), defaultdict(list)
    for start, end in (pair for route in routes for pair in pairwise(route)):
        before[end].append(start)
        after[start].append(end)
    centres = dict.fromkeys([*heights, *before], 0.0)
    stacks = grouped(sorted(centres), lambda slot: slot[0])
    forth = [(stack, before) for stack in stacks.values()]
    back = [(stack, after) for stack in reversed(stacks.values())]
    for stack, neighbours in (forth + back) * _SWEEPS + forth:
        wished = {slot: fmean(centres[n] for n in neighbours[slot] or [slot]) for slot in stack}
        stack.sort(key=wished.__getitem__)
        top = 0.0
        for slot in stack:
            centres[slot] = top + heights.get(slot, 0) / 2
            top += heights.get(slot, 0) + _ROW_GAP
        shift = fmean(wished[slot] - centres[slot] for slot in stack)
        for slot in stack:
            centres[slot] += shift
    highest = min((at - heights.get(slot, 0) / 2 for slot, at in centres.items()), default=0)
    return {slot: round(at - highest) + 4 for slot, at in centres.items()}
