"""What the checks saw, and the verdict that the judge makes of it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from dllaudit.audit.layouts import DllDepth, beyond_depth, deepest
from dllaudit.audit.loader.copies import Copies
from dllaudit.audit.problem import Problem, Result
from dllaudit.audit.rules import BROKEN, Check
from dllaudit.grouping import grouped
from dllaudit.model.build import Build, Flavour
from dllaudit.model.needs import Severity
from dllaudit.prose import Text, listing


class NotChecked(NamedTuple):
    """Something that an audit could not see."""

    what: Text
    # More inputs would close this gap, so no report folds it away.
    needs_input: bool = False
    # Listed after `what`. Entries that differ only in these become one.
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.worded(30)

    def worded(self, most_names: int) -> str:
        names = listing([*self.names], most_names)
        return f"{self.what}: {names}" if names else str(self.what)


def merged(notes: Iterable[NotChecked]) -> list[NotChecked]:
    """Keep one of each, with those first that more inputs would close."""
    names: dict[NotChecked, set[str]] = {}
    for note in notes:
        names.setdefault(note._replace(names=()), set()).update(note.names)
    ordered = sorted(names, key=lambda note: not note.needs_input)
    return [note._replace(names=tuple(sorted(names[note]))) for note in ordered]


@dataclass
class Evidence:
    """What some checks saw. Nothing in it has a severity or a waiver yet."""

    results: list[Result] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # The DLLs that were needed, absent, and taken on trust.
    assumed: list[str] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    # How deep each DLL was compared.
    depths: list[DllDepth] = field(default_factory=list)
    # Which checks ran, and on which machines, flavours, binaries and consumers.
    checks: list[Check] = field(default_factory=list)
    variants: list[tuple[str, Flavour]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    def record(self, check: Check, problems: Iterable[Problem], copies: Copies) -> None:
        """Note that a check ran, and what it found in which copy of a DLL."""
        self.checks.append(check)
        self.variants += copies.variants
        self.files += copies.names
        self.problems += placed(problems, check, copies)

    def note(self, texts: Iterable[Text], needs_input: bool = False) -> None:
        """Add to what was not checked."""
        self.not_checked += (NotChecked(text, needs_input) for text in texts)

    def add(self, other: "Evidence") -> None:
        for name, items in vars(other).items():
            getattr(self, name).extend(items)


def placed(problems: Iterable[Problem], check: Check, copies: Copies) -> list[Problem]:
    """Give each problem the check that found it, and the copy of the DLL that has it."""
    return [
        replace(
            each, check=check, copies=each.copies or copies.at(each.dll, each.path, each.location)
        )
        for each in problems
    ]


def together(*parts: Evidence) -> Evidence:
    """Join evidence into a new whole, and leave the parts as they are."""
    whole = Evidence()
    for part in parts:
        whole.add(part)
    return whole


class ChecksRun(NamedTuple):
    """What a run looked at. It can say nothing of a waiver for anything else."""

    checks: frozenset[Check] = frozenset()
    variants: frozenset[tuple[str, Flavour]] = frozenset()
    # The stable names of binaries and consumers, and without a suffix those of damaged files.
    files: frozenset[str] = frozenset()
    damaged: frozenset[str] = frozenset()
    depths: tuple[DllDepth, ...] = ()
    # The build is all that ships, so a DLL that is not among the files is gone.
    is_whole: bool = False


class VersionStep(NamedTuple):
    """How the version number of a package or DLL moved."""

    owner: str
    old: str
    new: str
    promises_compatibility: bool
    announces_break: bool
    # The lowest number that would announce one.
    next_breaking: str


@dataclass
class Changes:
    """The evidence of a change: what became of an earlier build's public interface."""

    losses: list[Problem] = field(default_factory=list)
    # Breaks that are no lost name: of layouts, machines, forwarders and import libraries.
    breaks: list[Problem] = field(default_factory=list)
    additions: list[Problem] = field(default_factory=list)
    # By the stable name of each DLL of the earlier build, where both numbers are known.
    versions: dict[str, set[VersionStep]] = field(default_factory=dict)
    # What the comparison saw besides changes, such as a PDB that does not fit.
    remarks: Evidence = field(default_factory=Evidence)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Judged evidence. It passes if nothing in it is an error."""

    results: list[Result] = field(default_factory=list)
    findings: list[Problem] = field(default_factory=list)
    losses: list[Problem] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    depths: list[DllDepth] = field(default_factory=list)
    # All that has a severity, before like problems were merged: what waivers would have to cover.
    unwaived: list[Problem] = field(default_factory=list)
    checks_run: ChecksRun = field(default_factory=ChecksRun)

    @classmethod
    def of(cls, verdict: "Verdict", **more: Any) -> Self:
        """Make a command's outcome from a verdict and what else that command shows."""
        return cls(**vars(verdict), **more)

    @property
    def not_checked_lines(self) -> list[str]:
        return [*map(str, self.not_checked), *beyond_depth(self.depths)]

    @property
    def severities(self) -> Counter[Severity | None]:
        return Counter(each.severity for each in (*self.results, *self.findings, *self.losses))

    @property
    def passed(self) -> bool:
        return not self.severities["error"]

    @property
    def broken(self) -> int:
        return sum(result.status in BROKEN for result in self.results)


@dataclass(frozen=True, kw_only=True)
class Audit(Verdict):
    """The outcome of `check`, `explain` or `deps`."""

    command: str
    build: Build
    # What was checked, in a few words.
    scope: str
    # Its reader asks only whether consumers work, and may have no say in the library.
    is_for_consumers: bool = False


def _for_all(same: list[Problem]) -> Problem:
    """Keep one of the reports of a finding, with the consumers of them all."""
    if len(same) == 1:
        return same[0]
    return replace(same[-1], consumers=tuple(sorted({c for each in same for c in each.consumers})))


def combined(verdicts: list[Verdict]) -> Verdict:
    """Join verdicts, and keep one of each finding that several have."""
    findings = (finding for verdict in verdicts for finding in verdict.findings)
    return Verdict(
        results=[result for verdict in verdicts for result in verdict.results],
        findings=list(map(_for_all, grouped(findings, lambda each: each.identity).values())),
        losses=[loss for verdict in verdicts for loss in verdict.losses],
        assumed=sorted({dll for verdict in verdicts for dll in verdict.assumed}),
        not_checked=merged(note for verdict in verdicts for note in verdict.not_checked),
        depths=deepest(depth for verdict in verdicts for depth in verdict.depths),
        unwaived=[problem for verdict in verdicts for problem in verdict.unwaived],
    )
