"""Problems as messages at a place, folded to as many as a CI system takes."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from dllaudit.model.needs import Location
from dllaudit.prose import count_of
from dllaudit.reports import plain
from dllaudit.reports.ci.run import Instance, ProblemGroup
from dllaudit.reports.document import Item
from dllaudit.reports.folding import shorten, shorten_pair
from dllaudit.reports.wording import commas

_NAME_WIDTH = 300
_NAMES_IN_FOLD = 10


class Annotation(NamedTuple):
    """One message at one place, for a single symbol or for a whole group."""

    problem: ProblemGroup
    # Stays the same while the fault does, even if its line moves or its message changes.
    key: str
    title: str
    lines: list[str]
    location: Location
    # The labels of its copies, where its DLL has namesakes.
    copies: tuple[str, ...] = ()

    def text(self, separator: str = "\n") -> str:
        return separator.join(plain.visible(line) for line in self.lines if line)


def annotate(problems: Iterable[ProblemGroup], most: int, fill: bool = False) -> list[Annotation]:
    """Make at most `most` annotations. The problems come worst first, and get room in that order.

    A problem with too many symbols is one annotation. With `fill`, as many of its symbols as fit
    keep their own.
    """
    levels = [list(same) for _, same in groupby(problems, lambda problem: problem.level)]
    annotations: list[Annotation] = []
    for position, same in enumerate(levels, 1):
        kept_for_the_rest = len(levels) - position
        annotations += _within(same, most - len(annotations) - kept_for_the_rest, fill)
    return annotations


def _within(problems: list[ProblemGroup], most: int, fill: bool) -> Iterator[Annotation]:
    """Fold the largest problems until all fit, or else say how many are left out."""
    counts = [len(problem.symbols) for problem in problems]
    excess = sum(count or 1 for count in counts) - most
    listed = counts.copy()
    for index in sorted(range(len(counts)), key=lambda index: -counts[index]):
        if excess > 0 and counts[index] > 1:
            folded = min(counts[index], excess + 1) if fill else counts[index]
            listed[index] -= folded
            excess -= folded - 1
    shown = len(problems) if len(problems) <= most else most - 1
    for problem, count in zip(problems[:shown], listed, strict=False):
        yield from (_of_symbol(problem, instance) for instance in problem.instances(0, count))
        if count < len(problem.symbols) or not problem.symbols:
            yield _of_problem(problem, count)
    if rest := problems[shown:]:
        symbols = count_of(sum(counts[shown:]), "symbol")
        text = f"Left out: {count_of(len(rest), 'more group')}, with {symbols}."
        key = f"left out {rest[0].level.name}"
        yield Annotation(rest[0], key, text, [text, "The HTML report has all."], rest[0].location)


def _heading(problem: ProblemGroup) -> str:
    return f"{problem.heading} ({commas(problem.status, problem.context)})"


def _spelled(item: Item, labels: tuple[str, str]) -> list[str]:
    if not item.contrast:
        return [shorten(item.title, _NAME_WIDTH, item.name)]
    sides = shorten_pair(item.contrast, _NAME_WIDTH, item.name)
    return [f"{label} {plain.text_of(side)}" for label, side in zip(labels, sides, strict=True)]


def _of_symbol(problem: ProblemGroup, instance: Instance) -> Annotation:
    item = instance.item
    return Annotation(
        problem,
        instance.key,
        shorten(item.title, _NAME_WIDTH, item.name),
        [*_spelled(item, problem.labels), *item.notes, _heading(problem), problem.advice],
        instance.location or problem.location,
        instance.problem.copy_labels,
    )


def _of_problem(problem: ProblemGroup, start: int) -> Annotation:
    """Make one annotation for all of a problem's symbols from `start` on."""
    lines = [_heading(problem), problem.advice]
    location = problem.location
    if named := list(problem.instances(start, start + _NAMES_IN_FOLD)):
        count = len(problem.symbols) - start
        names = [shorten(instance.item.name, _NAME_WIDTH) for instance in named]
        if count > len(named):
            names.append(f"and {count - len(named):,} more left out")
        lines.append(f"{count_of(count, 'symbol')}: {', '.join(names)}.")
        location = named[0].location or location
    return Annotation(problem, problem.key, problem.heading, lines, location, problem.copies)


def in_workspace(path: str) -> str:
    """Make a path relative to GitHub's workspace, or without one to the working folder."""
    workspace = os.environ.get("GITHUB_WORKSPACE") or os.curdir
    # The workspace may be named through a link, which the working folder no longer shows.
    for absolute in (os.path.abspath, os.path.realpath):
        file, root = Path(absolute(path)), absolute(workspace)
        if file.is_relative_to(root):
            return file.relative_to(root).as_posix()
    return Path(os.path.abspath(path)).as_posix()
