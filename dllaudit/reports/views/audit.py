"""The report of `check`, and of `explain` for a link log."""

from typing import TYPE_CHECKING

from dllaudit.audit.layouts import Depth, depth_lines
from dllaudit.audit.problem import Problem
from dllaudit.audit.results import Audit, Verdict
from dllaudit.audit.rules import Rule
from dllaudit.prose import count_of
from dllaudit.reports.document import BuildVerdict, Document, Notes, Section, View
from dllaudit.reports.titles import title_of
from dllaudit.reports.views import records
from dllaudit.reports.views.groups import (
    finding_groups,
    modules_table,
    problem_groups,
    result_groups,
)
from dllaudit.reports.wording import breakdown, errors_of, failure_headline
from dllaudit.windows.dlls import without_api_sets

if TYPE_CHECKING:
    from dllaudit.reports.shapes import AuditJson

_NAMES_IN_BRIEF = 6


def view(audit: Audit) -> View:
    return View(
        lambda: document(audit),
        lambda: records.dump(audit_json(audit)),
        audit.severities,
        verdict=audit,
        command=audit.command,
        headline=lambda: _headline(audit),
        summary=lambda: _summary(audit),
        verdicts=lambda: [BuildVerdict(audit, audit.build.label, lists_passes=True)],
    )


def audit_json(audit: Audit) -> "AuditJson":
    return {
        **records.verdict_json(audit),
        "binaries": [records.binary_json(module) for module in audit.build.modules],
        "results": [records.result_json(result) for result in audit.results],
    }


def _for_the_library(audit: Audit) -> list[Problem]:
    """List the warnings that a consumer's author can do nothing about."""
    findings = audit.findings if audit.is_for_consumers else []
    return [f for f in findings if f.rule is Rule.NEAR_EXPORT_LIMIT and f.severity == "warning"]


def _warnings(audit: Audit) -> int:
    return audit.severities["warning"] - len(_for_the_library(audit))


def _headline(audit: Audit) -> str:
    if errors := errors_of(audit):
        return failure_headline(errors)
    if warnings := _warnings(audit):
        return f"Found no errors, but {count_of(warnings, 'warning')}."
    return "Found no errors."


def _summary(audit: Audit) -> list[str]:
    remarks = {
        "warning": 0 if audit.passed else _warnings(audit),
        "waived symbol": sum(result.waived for result in audit.results),
        "waived finding": sum(finding.waived for finding in audit.findings),
        "assumed DLL": len(audit.assumed),
    }
    extra = ", ".join(count_of(count, noun) for noun, count in remarks.items() if count)
    scope = f"{audit.scope} ({extra})" if extra else audit.scope
    # Where it went no deeper than names, the count of symbols already says so.
    is_deep = any(each.depth is not Depth.NAMES for each in audit.depths)
    depth = depth_lines(audit.depths) if is_deep else []
    return [*breakdown(errors_of(audit)), f"Checked {scope}.", *depth]


def unchecked_section(verdict: Verdict, shows_leads: bool = False) -> Section:
    """List what was not checked. The terminal shows only the gaps that more inputs would close.

    With `shows_leads` it shows the others too, to a reader who has nothing else to go on.
    """
    names = sorted(without_api_sets(verdict.assumed))
    assumed = [f"Assumed to be present: {', '.join(names)}."] if names else []
    lines = assumed + [f"{note}." for note in verdict.not_checked_lines]
    shown = [note for note in verdict.not_checked if note.needs_input or shows_leads]
    brief = [f"{note.worded(_NAMES_IN_BRIEF)}." for note in shown]
    notes = Notes(lines, assumed + brief if shows_leads else brief)
    return Section("Not checked", [notes] if lines else [], "not-checked", is_aside=not brief)


def excused_section(verdict: Verdict) -> Section:
    excused = [result for result in verdict.results if result.waived or result.assumed]
    waived = [finding for finding in verdict.findings if finding.waived]
    groups = result_groups(excused) + finding_groups(waived)
    return Section(
        f"Waived or assumed ({len(excused) + len(waived):,})", groups, "excused", is_detail=True
    )


def document(audit: Audit) -> Document:
    fine = [result for result in audit.results if result.status == "ok" and not result.is_problem]
    passing = result_groups(fine)
    modules = audit.build.modules
    aside = _for_the_library(audit)
    findings = [finding for finding in audit.findings if finding not in aside]
    return Document(
        audit.command,
        title_of(audit.build),
        "pass" if audit.passed else "fail",
        _headline(audit),
        [
            Section("What to fix", problem_groups(audit.results, findings), "problems"),
            Section("For the library's authors", finding_groups(aside), "library", is_aside=True),
            unchecked_section(audit, shows_leads=audit.command == "deps" and audit.passed),
            excused_section(audit),
            Section(
                f"Passing ({sum(g.count for g in passing):,})", passing, "passing", is_detail=True
            ),
            Section(
                f"Binaries ({len(modules):,})", [modules_table(modules)], "binaries", is_detail=True
            ),
        ],
        summary=_summary(audit),
    )
