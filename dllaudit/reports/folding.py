"""Shortens signatures by folding whole parameters and template arguments. No word is ever cut."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from dllaudit.grouping import grouped
from dllaudit.names.contrast import Marked, Span
from dllaudit.reports.plain import text_of

ELLIPSIS = "..."
# The first two choices pass over what only looks like a bracket or a comma.
_DELIMITER = re.compile(r"\boperator ?(?:\(\)|<=>|<<|>>|->|[<>,])|->|(?P<real>[<>(),]) ?")
_WORD = re.compile(r"[\w$]+")
_OPENERS = {">": "<", ")": "("}
# A result type up to this long is not worth folding.
_SHORT_RESULT = 24


class _Part(NamedTuple):
    """Where a parameter, a template argument or the result type lies in a signature."""

    start: int
    end: int
    depth: int = 0


def shorten(text: str, width: int, name: str = "") -> str:
    """Fold the result type, then what is farthest from the name, until it fits or none is left."""
    if len(text) <= width:
        return text
    parts = list(_arguments(text))
    outer = [part.start for part in parts if part.depth == 1 and text[part.start - 1] == "("]
    anchor = [_Part(outer[-1], outer[-1])] if outer else [_Part(0, 0)]
    order = _result(text, name) + sorted(parts, key=lambda part: -_distance(part, anchor))
    return text_of(_fitted([(Span(text),)], [(part,) for part in order], width)[0])


def shorten_pair(pair: tuple[Marked, Marked], width: int, name: str = "") -> list[Marked]:
    """Fold two signatures in the same places. Each difference stays in view at least once."""
    texts = [text_of(side) for side in pair]
    if max(map(len, texts)) <= width:
        return list(pair)
    marks = [_marks(side) for side in pair]

    def difference(twins: tuple[_Part, ...]) -> frozenset[tuple[int, str]]:
        return frozenset(
            (side, texts[side][mark.start : mark.end])
            for side, part in enumerate(twins)
            for mark in marks[side]
            if mark.start < part.end and part.start < mark.end
        )

    def is_same(twins: tuple[_Part, ...]) -> bool:
        old, new = (text[part.start : part.end] for text, part in zip(texts, twins, strict=True))
        return old == new and not difference(twins)

    olds, news = map(_by_position, texts, marks)
    twins: list[tuple[_Part, ...]] = [
        both
        for position, parts in olds.items()
        if len(parts) == len(news.get(position, ()))
        for both in zip(parts, news[position], strict=True)
    ]
    results = list(zip(*(_result(text, name) for text in texts), strict=False))
    same = sorted(filter(is_same, twins), key=lambda both: -min(map(_distance, both, marks)))
    repeats = [
        both
        for shown, alike in grouped(twins, difference).items()
        for both in alike
        if shown and alike[0][0].end <= both[0].start
    ]
    order = [*filter(is_same, results), *same, *sorted(repeats, reverse=True)]
    return _fitted(list(pair), order, width)


def _arguments(text: str) -> Iterator[_Part]:
    """Find the parameters and template arguments, each after those that it holds."""
    opened: list[tuple[str, int]] = []
    for found in _DELIMITER.finditer(text):
        sign = found["real"]
        if sign in ("<", "("):
            opened.append((sign, found.end()))
        elif sign and opened and (sign == "," or _OPENERS[sign] == opened[-1][0]):
            bracket, start = opened.pop()
            if start < found.start():
                yield _Part(start, found.start(), len(opened) + 1)
            if sign == ",":
                opened.append((bracket, found.end()))


def _result(text: str, name: str) -> list[_Part]:
    """Find the result type, if it is long."""
    start = text.rfind(f" {name}(") if name else -1
    return [_Part(0, start)] if start > _SHORT_RESULT else []


def _marks(spans: Marked) -> list[_Part]:
    ends = accumulate(len(span.text) for span in spans)
    return [_Part(end - len(s.text), end) for s, end in zip(spans, ends, strict=True) if s.marked]


def _by_position(text: str, marks: list[_Part]) -> dict[tuple[int, int, int], list[_Part]]:
    """Group the arguments by their place among the unmarked words, which both sides share."""
    words = [
        word.start()
        for word in _WORD.finditer(text)
        if not any(mark.start <= word.start() < mark.end for mark in marks)
    ]
    return grouped(
        _arguments(text),
        lambda part: (bisect_left(words, part.start), bisect_left(words, part.end), part.depth),
    )


def _distance(part: _Part, others: list[_Part]) -> float:
    gaps = (max(other.start - part.end, part.start - other.end) for other in others)
    return min(gaps, default=float("inf"))


def _fitted(sides: list[Marked], order: list[tuple[_Part, ...]], width: int) -> list[Marked]:
    """Make as few of the folds, in their order, as bring all sides within the width."""

    def folded(count: int) -> list[Marked]:
        return [_folded(side, [f[at] for f in order[:count]]) for at, side in enumerate(sides)]

    def fits(count: int) -> bool:
        return all(len(text_of(side)) <= width for side in folded(count))

    return folded(bisect_left(range(len(order)), True, key=fits))


def _folded(spans: Marked, parts: list[_Part]) -> Marked:
    """Put an ellipsis in place of each run of neighbouring parts."""
    text = text_of(spans)
    runs: list[_Part] = []
    for part in sorted(parts):
        if runs and text[runs[-1].end : part.start] in ("", ",", ", "):
            runs[-1] = _Part(runs[-1].start, max(runs[-1].end, part.end))
        else:
            runs.append(part)
    kept: list[Span] = []
    done = 0
    for start, end, _ in runs:
        if end - start > len(ELLIPSIS):
            kept += (*_between(spans, done, start), Span(ELLIPSIS))
            done = end
    return (*kept, *_between(spans, done, len(text)))


def _between(spans: Marked, start: int, end: int) -> Iterator[Span]:
    for text, marked in spans:
        if piece := text[max(start, 0) : max(end, 0)]:
            yield Span(piece, marked)
        start, end = start - len(text), end - len(text)
