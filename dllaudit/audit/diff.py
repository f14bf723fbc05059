"""`diff`: what changed between two builds, and whom does it break?"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dllaudit.audit.changes import Change, DllChanges, compare_builds
from dllaudit.audit.check import check_consumers
from dllaudit.audit.health import unreadable_findings
from dllaudit.audit.matcher import Matcher
from dllaudit.audit.policy import Waivers
from dllaudit.audit.results import BROKEN, Finding, Result, Verdict
from dllaudit.formats.pe_image import Symbol
from dllaudit.formats.table import machines_agree
from dllaudit.inputs.build import Build
from dllaudit.inputs.needs import Consumer, Location, Severity
from dllaudit.progress import Progress, silent


@dataclass(frozen=True, kw_only=True)
class Diff(Verdict):
    """The outcome of `diff`. Its results are those of the consumers against the new build."""

    old: Build
    new: Build
    dlls: list[DllChanges]
    # Without any, every name that went is a break.
    consumers: list[str]
    # The old build's exports that the consumers use.
    used: set[Symbol]

    @cached_property
    def causes(self) -> list[list[Change]]:
        """The changes that share a cause, the largest group first."""
        groups = defaultdict(list)
        for dll in self.dlls:
            for change in dll.changed + dll.moved:
                groups[change.summary].append(change)
        return sorted(groups.values(), key=lambda group: (-len(group), group[0].summary))

    @property
    def severities(self) -> Counter[Severity | None]:
        breaks = 0 if self.consumers else sum(len(d.removed) + len(d.changed) for d in self.dlls)
        return super().severities + Counter({"error": breaks})


def diff(
    old: Build,
    new: Build,
    consumers: list[Consumer],
    assume: Sequence[str] = (),
    progress: Progress = silent,
) -> Diff:
    dlls = compare_builds(old, new, _ordinals_in_use(old, consumers), progress)
    verdict = check_consumers(new, consumers, assume, progress)
    users = {consumer.name: consumer for consumer in consumers if consumer.uses_symbols}
    before, waivers = Matcher(old), Waivers(consumers)
    changes = {change.old: change for dll in dlls for change in dll.changed}
    results, used = [], set()
    for result in verdict.results:
        had = before.exports_for(result.need)
        used.update(had)
        if result.status in BROKEN and not had and old.named(result.need.dll):
            result = _as_broken_before(result)
        elif result.status == "ok" and (change := _unseen_by_check(result, had, changes)):
            changed = Result(result.need, "changed", result.dll, change.cause, change.summary)
            changed = replace(changed, detail=_describe_ordinal(change))
            result = waivers.apply(users[result.consumer], changed)
        results.append(result)
    severity: Severity = "warning" if users else "error"
    return Diff(
        results=results,
        findings=[
            # What a waiver covers is not all known to the check.
            *(finding for finding in verdict.findings if finding.rule != "waiver-unused"),
            *unreadable_findings(old, "error"),
            *unreadable_findings(new, severity),
            *_changed_machines(dlls, severity),
        ],
        assumed=verdict.assumed,
        unseen=verdict.unseen,
        old=old,
        new=new,
        dlls=dlls,
        consumers=list(users),
        used=used,
    )


def _ordinals_in_use(old: Build, consumers: list[Consumer]) -> dict[str, set[int]]:
    uses = [(entry.dll, entry.ordinal) for module in old.modules for entry in module.imports]
    uses += [(need.dll or "", need.selector.ordinal) for c in consumers for need in c.needs]
    in_use = defaultdict(set)
    for dll, ordinal in uses:
        if ordinal is not None:
            for module in old.named(dll):
                in_use[module.name.lower()].add(ordinal)
    return in_use


def _as_broken_before(result: Result) -> Result:
    summary = f"{result.summary}; the old build lacked it too"
    return replace(result, need=result.need._replace(severity="warning"), summary=summary)


def _unseen_by_check(
    result: Result, had: list[Symbol], changes: dict[Symbol, Change]
) -> Change | None:
    """The name or ordinal is still there, and no longer stands for the same thing."""
    by_ordinal = result.need.selector.ordinal is not None
    for change in filter(None, map(changes.get, had)):
        is_same_name = change.old.name == change.new.name and change.cause != "ordinal-shifted"
        is_renumbered = change.old.ordinal != change.new.ordinal
        if is_same_name or (by_ordinal and (is_renumbered or change.old.name != change.new.name)):
            return change
    if by_ordinal and had and had[0].name and result.matches[0].name not in (None, had[0].name):
        return Change(had[0], result.matches[0], "ordinal-shifted", "an ordinal was given anew")
    return None


def _describe_ordinal(change: Change) -> str:
    if change.cause != "ordinal-shifted":
        return ""
    if change.old.ordinal == change.new.ordinal:
        return f"it was `{change.old.label}`, and is `{change.new.label}`"
    return f"`{change.old.label}` now has the ordinal {change.new.ordinal}"


def _changed_machines(dlls: list[DllChanges], severity: Severity) -> Iterator[Finding]:
    for dll in dlls:
        if dll.old and dll.new and not machines_agree(dll.old.machine, dll.new.machine):
            message = f"{dll.new.name} was for {dll.old.machine}, and is for {dll.new.machine}"
            yield Finding(
                "wrong-machine", severity, dll.new.name, message, (), Location(dll.new.path)
            )
