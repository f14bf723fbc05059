"""An old and a new layout, aligned member by member, for every format to show."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import Literal, NamedTuple

from dllaudit.audit.layouts import Row, Sides
from dllaudit.names.contrast import Marked, Span, mark

Change = Literal["", "moved", "added", "removed", "changed", "unknown"]

# A shorter run takes no more room than the line that would stand for it.
_SHORTEST_FOLD = 2


class Pair(NamedTuple):
    """One line of the comparison: an old member, a new one, or both."""

    change: Change
    old: Row | None
    new: Row | None

    @property
    def places(self) -> tuple[str, str]:
        return str(self.old.place) if self.old else "", str(self.new.place) if self.new else ""

    @property
    def texts(self) -> tuple[Marked, Marked]:
        """The old and the new text, with what differs marked."""
        if self.old and self.new and self.change == "changed":
            return mark(self.old.text, self.new.text)
        differs = self.old is None or self.new is None or self.old.text != self.new.text
        differs = differs and self.change not in ("", "unknown")
        old, new = ((Span(row.text, differs),) if row else () for row in (self.old, self.new))
        return old, new


class Fold(NamedTuple):
    """Pairs that one line stands for."""

    pairs: list[Pair]

    @property
    def caption(self) -> str:
        changes = [pair.change or "unchanged" for pair in self.pairs]
        counts = [f"{changes.count(word):,} {word}" for word in dict.fromkeys(changes)]
        return ", ".join(counts)


def lines(
    sides: Sides, most: int | None = None, longest_run: int | None = None
) -> list[Pair | Fold]:
    """Align the layouts. Fold long unchanged runs, and others until `most` lines are left.

    With `longest_run`, no more rows than that are shown of a run of like changes.
    """
    runs = [list(run) for _, run in groupby(_with_doubts(_pairs(sides)), lambda pair: pair.change)]

    def keeping(kept: int | None) -> list[Pair | Fold]:
        last = len(runs) - 1
        return [
            line for at, run in enumerate(runs) for line in _folded(run, kept, at == 0, at == last)
        ]

    if most is None:
        return keeping(None)
    for kept in (longest_run, 3, 1):
        if len(shown := keeping(kept)) <= most:
            return shown
    rest: list[Pair] = []
    for line in shown[most - 1 :]:
        rest += line.pairs if isinstance(line, Fold) else [line]
    return [*shown[: most - 1], Fold(rest)]


def _folded(run: list[Pair], kept: int | None, is_first: bool, is_last: bool) -> list[Pair | Fold]:
    if run[0].change not in ("", "unknown"):
        start, end = kept or len(run), len(run)
    else:
        # One on either side of a change says where it is.
        start, end = 0 if is_first else 1, len(run) if is_last else len(run) - 1
    if end - start < _SHORTEST_FOLD:
        return [*run]
    return [*run[:start], Fold(run[start:end]), *run[end:]]


def _with_doubts(pairs: Iterator[Pair]) -> Iterator[Pair]:
    """Claim nothing of slots without a certain name: not that they stayed, nor which are new."""

    def is_in_doubt(pair: Pair) -> bool:
        return not all(row.is_certain for row in (pair.old, pair.new) if row)

    for is_doubtful, group in groupby(pairs, is_in_doubt):
        run = list(group)
        # A run that one side lacks altogether did come or go.
        is_unknown = is_doubtful and any(pair.old and pair.new for pair in run)
        for pair in run:
            is_claim = pair.change in ("", "added", "removed")
            yield pair._replace(change="unknown") if is_unknown and is_claim else pair


def _pairs(sides: Sides) -> Iterator[Pair]:
    from rapidfuzz.distance import Hamming, Levenshtein

    before, after = _for_alignment(sides.old, sides.new), _for_alignment(sides.new, sides.old)
    olds, news = (Counter(row.text for row in rows) for rows in (sides.old, sides.new))
    in_both = olds.keys() & news.keys()
    # Parameters of one type share their text. One more of those was added, and did not move.
    kept = {text for text in in_both if olds[text] == news[text]}
    # With no name in common, nothing shows that a member moved.
    if not any(_is_named(row) and row.text in in_both for row in sides.old):
        yield from (
            Pair(_change(*pair, in_both), *pair) for pair in zip_longest(sides.old, sides.new)
        )
        return
    # Two members that swapped read best across from each other.
    is_in_step = Hamming.distance(before, after) == Levenshtein.distance(before, after)
    for step in (Hamming if is_in_step else Levenshtein).opcodes(before, after):
        rows = sides.old[step.src_start : step.src_end], sides.new[step.dest_start : step.dest_end]
        for old, new in zip_longest(*rows):
            yield Pair(_change(old, new, in_both if old and new else kept), old, new)


def _is_named(row: Row) -> bool:
    """Whether the member is known. A text such as `(not exported)` may stand for any."""
    return not row.text.startswith("(")


def _for_alignment(side: tuple[Row, ...], other: tuple[Row, ...]) -> list[str]:
    """List a side's texts, giving an unnamed member the name that the other side has there."""
    own, theirs = ({row.text for row in rows} for rows in (side, other))
    # Where both sides have such members, they line up with each other.
    only_theirs = {row.place: row.text for row in other if row.text not in own and _is_named(row)}
    return [
        row.text if _is_named(row) or row.text in theirs else only_theirs.get(row.place, row.text)
        for row in side
    ]


def _change(old: Row | None, new: Row | None, in_both: set[str]) -> Change:
    named = [row.text for row in (old, new) if row and _is_named(row)]
    if old is None or new is None:
        if named and named[0] in in_both:
            return "moved"
        return "added" if new else "removed"
    if old.text == new.text or (len(named) < 2 and in_both.isdisjoint(named)):
        return "" if old.place == new.place else "moved"
    return "moved" if in_both.issuperset(named) else "changed"
