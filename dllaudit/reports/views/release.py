"""The report of `release`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, TypeVar

from dllaudit.audit.commands.release import Release, Step
from dllaudit.audit.layouts import depth_lines
from dllaudit.audit.loader.copies import Copies, copy_of
from dllaudit.audit.problem import Problem
from dllaudit.audit.results import Verdict
from dllaudit.inputs.files.file import distinct_names
from dllaudit.model.build import Build
from dllaudit.prose import count_of, listing
from dllaudit.reports.document import (
    Bar,
    Bars,
    Block,
    BuildVerdict,
    Cell,
    Checklist,
    Document,
    Group,
    Notes,
    Section,
    Table,
    Task,
    Tone,
    View,
)
from dllaudit.reports.plain import unmarked
from dllaudit.reports.titles import title_of
from dllaudit.reports.views import diff, records
from dllaudit.reports.views.audit import excused_section, unchecked_section
from dllaudit.reports.views.budget import gauge
from dllaudit.reports.views.groups import problem_groups
from dllaudit.reports.views.matrix import cell_verdicts, cells_json, grid
from dllaudit.reports.wording import by_change, layout_warnings, step_detail

if TYPE_CHECKING:
    from dllaudit.reports.shapes import ReleaseJson, StepJson

_CAUSES_SHOWN = 8
_P = TypeVar("_P", bound=Problem)


def view(release: Release) -> View:
    return View(
        lambda: _document(release),
        lambda: records.dump(_json(release)),
        release.severities,
        verdict=release,
        command="release",
        headline=lambda: _headline(release),
        summary=lambda: _summary(release),
        verdicts=lambda: _verdicts(release),
        checklist=lambda: list(map(_task, release.steps)),
    )


def _summary(release: Release) -> list[str]:
    if release.changes or release.rows:
        return depth_lines(release.depths)
    return ["Checked the files alone, as no consumer or earlier release was given."]


def _state(step: Step) -> Literal["passed", "failed", "not-checked"]:
    if step.verdict is None:
        return "not-checked"
    return "passed" if step.verdict.passed else "failed"


def _step_json(step: Step) -> "StepJson":
    verdict = step.verdict or Verdict()
    return {
        "id": step.id,
        "title": step.title,
        "state": _state(step),
        "detail": step_detail(step),
        "results": [records.result_json(r) for r in verdict.results if r.status != "ok"],
        "findings": [records.finding_json(finding) for finding in verdict.findings],
    }


def _json(release: Release) -> "ReleaseJson":
    return {
        **records.verdict_json(release),
        "bump": release.bump,
        "checklist": list(map(_step_json, release.steps)),
        "cells": cells_json(release.rows),
        "losses": [records.loss_json(loss) for loss in release.losses],
        "left_out": diff.left_out_json(release.changes) if release.changes else None,
        "inputs": [
            {"role": r, "path": path, "sha256": digest} for r, path, digest in release.inputs
        ],
    }


def _verdicts(release: Release) -> Iterator[BuildVerdict]:
    paths = list(release.artifacts)
    yield from cell_verdicts(release.rows, paths, release.beyond_cells)
    for step in release.steps:
        if step.id != "consumers":
            yield BuildVerdict(_own_verdict(release, step), paths[0])


def _own_verdict(release: Release, step: Step) -> Verdict:
    """Give what a step lists, with labels that tell apart the copies of all the artifacts."""
    verdict = step.verdict or Verdict()
    if step.changes:
        verdict = Verdict(findings=release.own_changes, losses=step.changes.losses)
    if len(release.artifacts) == 1:
        return verdict
    modules = [module for build in release.artifacts.values() for module in build.modules]
    copies = Copies(Build("", modules))

    def relabelled(problem: _P) -> _P:
        known = (
            copies.at(problem.dll, copy.path, None if copy.path else problem.location)
            for copy in problem.copies
        )
        # A DLL that is gone keeps the copy that it was in the previous release.
        pairs = zip(problem.copies, known, strict=True)
        return replace(
            problem,
            copies=tuple(new[0] if new and new[0].path == old.path else old for old, new in pairs),
        )

    return Verdict(
        results=list(map(relabelled, verdict.results)),
        findings=list(map(relabelled, verdict.findings)),
        losses=list(map(relabelled, verdict.losses)),
    )


def _task(step: Step) -> Task:
    tone: Tone = "skip" if step.verdict is None else "fail"
    if step.verdict and step.verdict.passed:
        tone = "warn" if step.verdict.severities["warning"] else "pass"
    return Task(tone, step.title, step_detail(step))


def _linked_task(step: Step, target: str | None) -> Task:
    """Make a step's task. One that passes although something was lost gets a title that is true."""
    task = _task(step)._replace(target=target)
    if (lost := step.changes) and lost.passed:
        if lost.bump == "major":
            return task._replace(tone="warn", title="What was lost is allowed")
        if layout_warnings(lost):
            return task._replace(tone="warn", title="Nothing public is known to be lost")
    return task


def _headline(release: Release) -> str:
    states = Counter(_state(step) for step in release.steps if step.applies)
    if not release.passed:
        return f"Do not ship: {count_of(states['failed'], 'check')} failed."
    passed = f"{count_of(states['passed'], 'check')} passed"
    if release.bump == "major":
        return f"Ready to ship as a major version: {passed}."
    if release.changes and (uncertain := layout_warnings(release.changes)):
        return f"Ready to ship, but first see {uncertain}, which may break consumers."
    return f"Ready to ship: {passed}."


def _groups(release: Release, step: Step) -> list[Group]:
    verdict = _own_verdict(release, step)
    groups = problem_groups(verdict.results, verdict.findings)
    if not step.changes:
        return groups
    losses = diff.unwaived(verdict)
    return diff.lost_groups(step.changes, losses, diff.tone_of(step.changes)) + groups


def _since_previous(release: Release) -> list[Block]:
    if release.changes is None:
        return []
    bars = [Bar(unmarked(group[0].why), len(group)) for group in by_change(release.changes.losses)]
    total = sum(bar.size for bar in bars)
    return [
        Notes([f"{diff.summary(release.changes)}. `dllaudit diff` lists them."]),
        *diff.dlls_table(release.changes),
        *([Bars("Changes by cause", total, bars, _CAUSES_SHOWN)] if bars else []),
    ]


def _document(release: Release) -> Document:
    paths = list(release.artifacts)
    labels = distinct_names(paths)
    table, cell_sections = grid(release.rows, paths, listed=release.beyond_cells)
    tasks, failures = [], []
    for step in (step for step in release.steps if step.applies):
        if step.id == "consumers":
            tasks.append(_linked_task(step, "matrix" if release.rows else None))
        else:
            groups = _groups(release, step)
            tasks.append(_linked_task(step, step.id if groups else None))
            failures.append(
                Section("What was lost" if step.changes else step.title, groups, step.id)
            )
    gauges = []
    for label, build in zip(labels, release.artifacts.values(), strict=True):
        fullest = max(build.modules, key=lambda module: len(module.exports))
        name = copy_of(fullest, build).label
        gauges.append(gauge(fullest, f"{name} in {label}" if len(paths) > 1 else name))
    inputs = [
        [Cell(role), Cell(path, is_code=True), Cell(digest, is_code=True)]
        for role, path, digest in release.inputs
    ]
    return Document(
        "release",
        title_of(release.artifacts[paths[0]], listing(labels, 3) if len(labels) > 1 else None),
        "pass" if release.passed else "fail",
        _headline(release),
        [
            Section("", [Checklist(tasks)], "checklist"),
            Section("Consumers", [table] if release.rows else [], "matrix", is_aside=True),
            *cell_sections,
            *failures,
            Section("Export budget", gauges, "headroom", is_aside=True),
            Section("Since the previous release", _since_previous(release), "since", is_aside=True),
            *(diff.aside_sections(release.changes) if release.changes else ()),
            excused_section(release),
            unchecked_section(release),
            Section(
                "Inputs", [Table(["Role", "Path", "SHA-256"], inputs)], "inputs", is_aside=True
            ),
        ],
        summary=_summary(release),
    )
