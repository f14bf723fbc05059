"""A command's problems as one list, the worst first, from which every CI format is written."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice
from typing import Any, NamedTuple

from dllaudit.audit.problem import Problem, Result
from dllaudit.audit.rules import Entry, Status
from dllaudit.model.build import stable_dll_name
from dllaudit.model.needs import Location
from dllaudit.prose import Message, Text, sentence
from dllaudit.reports import wording
from dllaudit.reports.document import BuildVerdict, Item, View
from dllaudit.reports.plain import inert, visible


class Level(IntEnum):
    """How a problem counts, the worst first."""

    ERROR = 0
    WARNING = 1
    WAIVED = 2
    ASSUMED = 3
    PASSED = 4


class Instance(NamedTuple):
    """One symbol that has a problem."""

    problem: Problem
    key: str
    item: Item
    location: Location | None = None


@dataclass(frozen=True)
class ProblemGroup:
    """A finding, or the symbols that share a cause."""

    level: Level
    rule: Entry
    status: str
    # The same for the same problem in every run, however many symbols have it.
    key: str
    heading: str
    advice: str
    # Where it is shown if its symbols have no place of their own.
    location: Location
    # The DLLs and the consumers.
    context: str = ""
    # The labels of a finding's copies, where its DLL has namesakes.
    copies: tuple[str, ...] = ()
    # Which of several builds has it.
    build: str = ""
    labels: tuple[str, str] = ("needs", "has")
    # Worded on demand, as an annotation names ten of a problem's 4,000 symbols.
    symbols: Sequence[Any] = ()
    describe: Callable[[Any], Instance] = Instance._make

    @property
    def id(self) -> str:
        # A symbol that a log names can fail although it is exported.
        return "exported" if self.rule is Status.OK else self.rule.value

    def instances(self, start: int = 0, stop: int | None = None) -> Iterator[Instance]:
        return map(self.describe, islice(self.symbols, start, stop))


class Run:
    """What one command gives a CI system."""

    def __init__(self, view: View, warnings_fail: bool, never_fails: bool) -> None:
        self.command = view.command
        self.headline = view.headline()
        self.summary = view.summary()
        self.checklist = view.checklist()
        self.problems = sorted(
            (group for part in view.verdicts() for group in _of_build(part)),
            key=lambda group: (group.level, group.status == Status.UNCHECKED, -len(group.symbols)),
        )
        self.warnings_fail = warnings_fail
        self.never_fails = never_fails

    def fails(self, level: Level) -> bool:
        """Whether to list this level as a failure. `never_fails` spares only the exit code."""
        return level <= (Level.WARNING if self.warnings_fail else Level.ERROR)

    @property
    def verdict_line(self) -> str:
        word = "FAIL" if any(self.fails(problem.level) for problem in self.problems) else "PASS"
        lines = [f"{word}  {self.headline}", *(f"      {line}" for line in self.summary)]
        return "".join(f"{inert(visible(line))}\n" for line in lines)


def _of_build(part: BuildVerdict) -> Iterator[ProblemGroup]:
    verdict, fallback = part.verdict, Location(part.path)
    results = (r for r in verdict.results if part.lists_passes or r.is_problem or r.assumed)
    listed = {result.symbol for result in verdict.results if result.severity}
    for group in (
        *_of_results(results, fallback),
        *(_of_finding(finding, fallback, listed) for finding in verdict.findings),
        # A loss that is allowed has neither a severity nor a waiver, and is left out.
        *_of_losses([loss for loss in verdict.losses if loss.severity]),
        *_of_losses([loss for loss in verdict.losses if loss.waived]),
    ):
        if part.label:
            context = wording.commas(group.context, f"against {part.label}")
            yield replace(group, context=context, build=part.label)
        else:
            yield group


def _of_results(results: Iterable[Result], fallback: Location) -> Iterator[ProblemGroup]:
    for shared in wording.by_cause(results):
        first = shared[0]
        rule = first.entry
        yield ProblemGroup(
            level=_level(first),
            rule=rule,
            status=wording.status_of(first),
            key=_key(first, rule, first.dll and stable_dll_name(first.dll), *_facts(first.summary)),
            heading=wording.heading_of(first),
            advice=first.advice if first.severity else "",
            location=first.need.location or fallback,
            context=wording.context_of(shared),
            symbols=shared,
            describe=_of_result,
        )


def _key(problem: Problem, *parts: str | None) -> str:
    """Join the parts of a key, and what tells the problem's copies from their namesakes."""
    return " ".join(filter(None, (*parts, *map(wording.copy_key, problem.copies))))


def _facts(text: Text) -> Iterator[str]:
    """List the facts of a message, which stay the same however it is worded."""
    for fact in text.facts.values() if isinstance(text, Message) else ():
        for part in fact if isinstance(fact, tuple) else [fact]:
            yield from _facts(part) if isinstance(part, Message) else [str(part)]


def _level(problem: Problem) -> Level:
    if problem.severity:
        return Level.ERROR if problem.severity == "error" else Level.WARNING
    if problem.waived:
        return Level.WAIVED
    return Level.ASSUMED if isinstance(problem, Result) and problem.assumed else Level.PASSED


def _declared_at(problem: Problem) -> Location | None:
    declared = problem.declaration
    return Location(declared.path, declared.line) if declared else None


def _of_loss(loss: Problem) -> Instance:
    return Instance(loss, _key(loss, loss.key), wording.loss_item(loss), _declared_at(loss))


def _of_result(result: Result) -> Instance:
    location = _declared_at(result) or result.need.location
    return Instance(result, _key(result, result.key), wording.result_item(result), location)


def _of_finding(finding: Problem, fallback: Location, listed: Container[str]) -> ProblemGroup:
    return ProblemGroup(
        level=_level(finding),
        rule=finding.rule,
        status=finding.rule,
        key=_key(finding, finding.key),
        heading=sentence(finding.message),
        advice=wording.advice_of(finding),
        location=finding.location or fallback,
        context=wording.copies_context(finding),
        copies=finding.copy_labels,
        symbols=wording.unlisted_symbols(finding, listed),
        describe=lambda name: Instance(
            finding, _key(finding, finding.key, name), wording.name_item(name)
        ),
    )


def _of_losses(losses: list[Problem]) -> Iterator[ProblemGroup]:
    for same in wording.by_change(losses) + wording.by_copy(losses):
        first = same[0]
        if first.candidates:
            key = " ".join([first.entry, *_facts(first.summary)])
            same.sort(key=lambda loss: len(loss.export.label))
        else:
            key = _key(
                first, first.entry, stable_dll_name(first.export.dll), *_facts(first.summary)
            )
        yield ProblemGroup(
            level=_level(first),
            rule=first.entry,
            status=first.rule,
            key=key,
            heading=sentence(first.why),
            advice=first.advice,
            location=Location(first.copies[0].path or first.export.dll),
            context=f"in {wording.dlls_of(same)}",
            labels=("old", "new"),
            symbols=same,
            describe=_of_loss,
        )
