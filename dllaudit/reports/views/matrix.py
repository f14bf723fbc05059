"""The report of `matrix`."""

from collections.abc import Container, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING

from dllaudit.audit.commands.matrix import Matrix, MatrixCell
from dllaudit.audit.commands.matrix_ranges import Range, unchecked_by_dll
from dllaudit.audit.layouts import depth_lines
from dllaudit.audit.problem import Problem, Result
from dllaudit.audit.results import Verdict
from dllaudit.audit.rules import Rule, Status
from dllaudit.inputs.files.file import distinct_names
from dllaudit.names.linker_name import signature_of
from dllaudit.prose import count_of, listing, sentence
from dllaudit.reports.document import (
    BuildVerdict,
    Cell,
    Document,
    Group,
    Notes,
    Section,
    Table,
    View,
)
from dllaudit.reports.titles import title_of_many
from dllaudit.reports.views import records
from dllaudit.reports.views.audit import unchecked_section
from dllaudit.reports.views.groups import finding_groups, problem_groups
from dllaudit.reports.wording import commas, dlls_of, errors_of, tally, version_ranges

if TYPE_CHECKING:
    from dllaudit.reports.shapes import CellJson, MatrixJson, RangeJson


_TABLE_WIDTH = 100


def _range_json(found: Range) -> "RangeJson":
    failures = found.broken.get(found.first_broken or "", [])
    return {
        "consumer": found.consumer,
        "package": found.package,
        "works": found.works,
        "first_broken": found.first_broken,
        "requirement": found.requirement,
        "broken_by": list(dict.fromkeys(map(_symbol_or_key, failures))),
        "broken": list(found.broken),
        "unchecked": found.unchecked,
        "elsewhere": found.elsewhere,
    }


def _symbol_or_key(failure: Problem) -> str:
    return failure.symbol if isinstance(failure, Result) else failure.key


def _range_lines(found: Range) -> Iterator[str]:
    consumer, package, works = found.consumer, found.package, found.works
    if works:
        proviso = ", as far as that package goes" if found.elsewhere else ""
        yield f"{consumer} works with {package} {version_ranges(works, found.tried)}{proviso}."
    elif found.broken:
        yield f"{consumer} works with none of the releases of {package} that were checked."
    if first := found.first_broken:
        yield f"It is first broken in {first}, {_reason(found.broken[first])}"
    last = found.tried.index(works[-1]) if works else len(found.tried)
    start = found.tried.index(works[0]) if works else last
    holes = [version for version in found.tried[start:last] if version in found.broken]
    if holes:
        reason = _reason(found.broken[holes[0]])
        which = f"; in {holes[0]}" if len(holes) > 1 else ","
        yield f"Between those it is broken in {version_ranges(holes, found.tried)}{which} {reason}"
    if earlier := [version for version in found.tried[:start] if version in found.broken]:
        # Without one that works, the release with the least to mend is the best start.
        nearest = earlier[-1] if works else min(earlier[::-1], key=lambda v: len(found.broken[v]))
        where = f"{nearest} and earlier; in {nearest}" if len(earlier) > 1 else f"{nearest},"
        opening = f"It is also broken in {where}" if works else f"It is broken in {nearest},"
        if not works and len(earlier) > 1:
            opening = f"The fewest failures are in {nearest}, where it is broken"
        yield f"{opening} {_reason(found.broken[nearest])}"
    if found.unchecked:
        names = f"{package} {version_ranges(found.unchecked, found.tried)}"
        yield f"Nothing is known of {names}, which could not be fetched."
    if found.elsewhere:
        yield (
            f"It also needs {listing(found.elsewhere, 6)}, which none of these releases has. "
            "Vouch with `--assume` for what comes from elsewhere."
        )
    if found.requirement:
        yield f"Write the requirement `{found.requirement}`."


def _reason(failures: list[Problem]) -> str:
    first = failures[0]
    if not isinstance(first, Result):
        return f"by {tally(failures)}. {sentence(first.message)}"
    if first.status == "unchecked":
        return f"as {first.why}."
    name = first.need.selector.linker_name
    where = f", in {dlls_of([first])}" if first.dll else ""
    title = signature_of(name).qualified_name if name else first.symbol
    # A cell counts symbols alone, and this count must agree with it.
    findings = [failure for failure in failures if not isinstance(failure, Result)]
    symbols = len(failures) - len(findings)
    more = f" and {symbols - 1:,} more" if symbols > 1 else ""
    besides = f", and by {tally(findings)}" if findings else ""
    return f"by `{title}` ({first.status}{where}){more}{besides}."


def view(matrix: Matrix) -> View:
    return View(
        lambda: _document(matrix),
        lambda: records.dump(_json(matrix)),
        matrix.severities,
        verdict=matrix,
        command="matrix",
        headline=lambda: _headline(matrix),
        summary=lambda: _summary(matrix),
        verdicts=lambda: [
            BuildVerdict(Verdict(findings=matrix.remarks), matrix.builds[0]),
            *cell_verdicts(matrix.rows, matrix.builds),
        ],
    )


def _json(matrix: Matrix) -> "MatrixJson":
    return {
        **records.verdict_json(matrix),
        "cells": cells_json(matrix.rows),
        "ranges": list(map(_range_json, matrix.ranges)),
    }


def cells_json(rows: list[list[MatrixCell]]) -> "list[CellJson]":
    return [
        {
            "consumer": consumer,
            "build": build,
            "passed": verdict.passed,
            "broken": verdict.broken,
            "results": [records.result_json(r) for r in verdict.results if r.status != "ok"],
            "findings": [records.finding_json(finding) for finding in verdict.findings],
        }
        for row in rows
        for consumer, build, verdict in row
    ]


def cell_verdicts(
    rows: list[list[MatrixCell]], builds: list[str], listed: Container[object] = ()
) -> Iterator[BuildVerdict]:
    """Give each cell's verdict, without the findings that are `listed` elsewhere."""
    labels = dict(zip(builds, distinct_names(builds), strict=True))
    for _, build, verdict in chain.from_iterable(rows):
        findings = [f for f in verdict.findings if f.identity not in listed]
        # A lone build's name holds its version, which would make each problem new every time.
        label = labels[build] if len(builds) > 1 else ""
        yield BuildVerdict(Verdict(results=verdict.results, findings=findings), build, label)


def grid(
    rows: list[list[MatrixCell]],
    builds: list[str],
    unfetched: Mapping[str, str] | None = None,
    listed: Container[object] = (),
    marks_other_dlls: bool = False,
) -> tuple[Table, list[Section]]:
    """Make the table, and a section for each cell with problems that are not `listed` elsewhere."""
    labels = dict(zip(builds, distinct_names(builds), strict=True))
    table = Table(["Consumer", *labels.values()], [])
    sections: list[Section] = []
    for row in rows:
        cells = dict.fromkeys(builds, Cell("other machine", "skip"))
        fetched = [cell.verdict for cell in row if cell.build not in (unfetched or ())]
        elsewhere = _absent_from_all(fetched) if marks_other_dlls else set()
        for consumer, build, verdict in row:
            if unfetched and build in unfetched:
                cells[build] = Cell(f"not fetched: {unfetched[build]}", "fail")
                continue
            findings = [f for f in verdict.findings if f.identity not in listed]
            groups = problem_groups(verdict.results, findings)
            anchor = f"cell-{len(sections) + 1}" if groups else None
            if anchor:
                for group in groups:
                    group.context = commas(group.context, f"against {labels[build]}")
                title = f"{consumer} against {labels[build]}"
                sections.append(Section(title, groups, anchor, consumer=consumer))
            if verdict.passed:
                cells[build] = (
                    Cell("ok, with warnings", "warn", anchor)
                    if anchor or verdict.severities["warning"]
                    else Cell("ok", "pass")
                )
            else:
                is_open = _lacks_only(verdict, elsewhere)
                cells[build] = Cell(_failure(verdict), "fail", anchor, needs_other_dll=is_open)
        table.rows.append([Cell(row[0].consumer), *cells.values()])
    return table, sections


def _absent_from_all(verdicts: list[Verdict]) -> set[str]:
    absent = [set(unchecked_by_dll(verdict)) for verdict in verdicts]
    return set.intersection(*absent) if absent else set()


def _lacks_only(verdict: Verdict, dlls: set[str]) -> bool:
    """Whether each error is the absence of one of these DLLs, with nothing in its place."""
    errors = [each for each in (*verdict.results, *verdict.findings) if each.severity == "error"]
    return bool(errors) and all(
        each.dll in dlls
        and each.rule in (Status.UNCHECKED, Rule.DLL_NOT_FOUND)
        and not each.candidates
        for each in errors
    )


def _failure(verdict: Verdict) -> str:
    absent = sorted(unchecked_by_dll(verdict))
    if verdict.broken:
        parts = [f"{verdict.broken:,} broken"]
    else:
        rest = [r for r in verdict.results if r.status != "unchecked" or r.dll not in absent]
        parts = [tally(errors_of(Verdict(results=rest, findings=verdict.findings)))]
    if absent:
        parts.append(f"needs {listing(absent, 2)}")
    return commas(*parts)


def _transposed_if_wide(table: Table) -> Table:
    """Give each build a row in place of a column, where the table would be too wide."""
    lines = [list(map(Cell, table.columns)), *table.rows]
    columns = list(zip(*lines, strict=True))
    width = sum(2 + max(len(cell.text) for cell in column) for column in columns)
    if width <= _TABLE_WIDTH or len(columns) <= len(lines):
        return table
    return Table(["Build", *(cell.text for cell in columns[0][1:])], list(map(list, columns[1:])))


def _headline(matrix: Matrix) -> str:
    cells = [cell for row in matrix.rows for cell in row]
    working = sum(cell.verdict.passed for cell in cells)
    verb = "works" if working == 1 else "work"
    return f"{working:,} of {count_of(len(cells), 'pair')} of a consumer and a build {verb}."


def _summary(matrix: Matrix) -> list[str]:
    lines = []
    verdicts = [cell.verdict for row in matrix.rows for cell in row]
    if len(verdicts) > 1 and (everywhere := _absent_from_all(verdicts)):
        lines.append(f"No build has {listing(sorted(everywhere), 3)}.")
    if matrix.unfetched:
        lines.append(f"{count_of(len(matrix.unfetched), 'release')} could not be fetched.")
    return lines + depth_lines(matrix.depths)


def _remarks(findings: list[Problem]) -> list[Group]:
    """Make a group of each finding, with its file's path, as every build may have that name."""
    groups = []
    for finding in findings:
        (group,) = finding_groups([finding])
        if finding.path and (finding.copy_labels or not group.context):
            group.context = finding.path
        groups.append(group)
    return groups


def _document(matrix: Matrix) -> Document:
    table, sections = grid(matrix.rows, matrix.builds, matrix.unfetched, marks_other_dlls=True)
    # One release is no range.
    ranges = [found for found in matrix.ranges if len(found.tried) > 1]
    # Whoever chooses among builds cannot change them, and would read this once for each.
    aside = [f for f in matrix.remarks if f.rule is Rule.NEAR_EXPORT_LIMIT]
    for section in sections:
        section.is_aside = True
    return Document(
        "matrix",
        title_of_many(table.columns[1:], matrix.builds[0]),
        "pass" if matrix.passed else "fail",
        _headline(matrix),
        [
            Section("", [_transposed_if_wide(table)], "matrix"),
            *(
                Section(f"{found.consumer} and {found.package}", [Notes(list(_range_lines(found)))])
                for found in ranges
            ),
            Section("", _remarks([f for f in matrix.remarks if f not in aside]), "problems"),
            *sections,
            Section("For the library's authors", _remarks(aside), is_aside=True),
            unchecked_section(matrix),
        ],
        summary=_summary(matrix),
    )
