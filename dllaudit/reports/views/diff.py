"""The report of `diff`, whose groups of changed names `release` shows too."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from dllaudit.audit.commands.diff import Diff
from dllaudit.audit.compare.names import Change, DllChanges
from dllaudit.audit.layouts import Depth, depth_lines, depth_summary
from dllaudit.audit.problem import Problem
from dllaudit.audit.results import Verdict
from dllaudit.model.binary import Symbol
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import bases
from dllaudit.prose import count_of, listing, sentence, worded
from dllaudit.reports.document import (
    TONES,
    BuildVerdict,
    Cell,
    Document,
    Group,
    Section,
    Table,
    Tone,
    View,
)
from dllaudit.reports.titles import title_of
from dllaudit.reports.views import records
from dllaudit.reports.views.audit import excused_section, unchecked_section
from dllaudit.reports.views.groups import finding_groups, number, problem_groups
from dllaudit.reports.wording import (
    breakdown,
    breaking_changes,
    bump_sentence,
    by_change,
    by_copy,
    commas,
    dlls_of,
    errors_of,
    failure_headline,
    headline_that_fits,
    layout_warnings,
    listed_once,
    loss_item,
    symbol_item,
)

if TYPE_CHECKING:
    from dllaudit.reports.shapes import ChangeJson, DiffJson, DllChangesJson, LeftOutJson


# A namespace with fewer names than this gets no group of its own.
_SMALLEST_GROUP = 10
_T = TypeVar("_T")


def view(diff: Diff) -> View:
    return View(
        lambda: _document(diff),
        lambda: records.dump(_json(diff)),
        diff.severities,
        verdict=diff,
        command="diff",
        headline=lambda: _headline(diff),
        summary=lambda: _summary(diff),
        verdicts=lambda: [BuildVerdict(diff, diff.new.label)],
    )


def notes_view(diff: Diff, *, complete: bool) -> View:
    """Show a diff with a changelog's section as its text and its Markdown."""
    from dllaudit.reports import changelog

    notes = partial(changelog.render, diff, complete)
    return replace(view(diff), lines=notes, markdown=notes)


def _json(diff: Diff) -> "DiffJson":
    return {
        **records.verdict_json(diff),
        "bump": diff.bump,
        "causes": [
            {"summary": group[0].why, "cause": group[0].cause, "count": len(group)}
            for group in by_change(diff.losses)
        ],
        "results": [records.result_json(result) for result in diff.results],
        "dlls": [_dll_json(dll) for dll in diff.dlls],
        "losses": [records.loss_json(loss) for loss in diff.losses],
        "left_out": left_out_json(diff),
    }


def left_out_json(diff: Diff) -> "LeftOutJson":
    return {
        "count": diff.left_out.count,
        "dlls": [_dll_json(dll) for dll in diff.left_out.dlls],
        "findings": [problem.key for problem in diff.left_out.problems],
    }


def _dll_json(dll: DllChanges) -> "DllChangesJson":
    return {
        "name": dll.module.name,
        "old": records.binary_json(dll.old) if dll.old else None,
        "new": records.binary_json(dll.new) if dll.new else None,
        "removed": [records.symbol_json(symbol) for symbol in dll.removed],
        "added": [records.symbol_json(symbol) for symbol in dll.added],
        "changed": [_change_json(change) for change in dll.changed],
        "moved": [_change_json(change) for change in dll.moved],
    }


def _change_json(change: Change) -> "ChangeJson":
    return {
        "old": records.symbol_json(change.old),
        "new": records.symbol_json(change.new),
        "cause": change.cause,
        "summary": worded(change.summary),
    }


def _counts(diff: Diff) -> dict[str, int]:
    dlls = diff.dlls
    return {
        "changed": sum(len(dll.changed) for dll in dlls),
        "moved": sum(len(dll.moved) for dll in dlls),
        "removed": sum(len(dll.lost) for dll in dlls),
        "added": sum(symbol not in diff.arrived for dll in dlls for symbol in dll.added),
    }


def summary(diff: Diff) -> str:
    counts = listing([f"{count:,} {word}" for word, count in _counts(diff).items() if count])
    binaries = count_of(len(diff.dlls), "binary", "binaries")
    what = "Public exports" if diff.left_out.count else "Exports"
    return f"{what} of {binaries}: {counts}" if counts else f"{what} of {binaries} keep their names"


def _headline(diff: Diff) -> str:
    errors = errors_of(diff)
    breaking = breaking_changes(diff)
    if hurt := listed_once(r.consumer for r in diff.results if r.severity == "error"):
        return headline_that_fits(
            f"{failure_headline(errors).removesuffix('.')} for {hurt}.", failure_headline(errors)
        )
    if errors and set(map(id, errors)) <= set(map(id, breaking)):
        return f"Found {count_of(len(errors), 'breaking change')}."
    if errors:
        return failure_headline(errors)
    if diff.bump == "major" and not diff.consumers:
        return f"Found {count_of(len(breaking), 'breaking change')}, as a major version may have."
    uncertain = layout_warnings(diff)
    template = (
        f"Nothing certainly breaks{{}}, but {uncertain} may." if uncertain else "Nothing breaks{}."
    )
    if diff.consumers:
        count = count_of(len(diff.consumers), "consumer")
        return headline_that_fits(
            *(template.format(f" for {whom}") for whom in (listing(diff.consumers), count))
        )
    return template.format("") if uncertain else "Found no breaking change."


def _summary(diff: Diff) -> list[str]:
    depth = depth_lines(diff.depths)
    if diff.passed and any(each.depth in (Depth.NAMES, Depth.TABLES) for each in diff.depths):
        depth = [f"Compared {depth_summary(diff.depths)}; fields and enums need headers or PDBs."]
    # The line on exports counts the lost ones by kind.
    errors = errors_of(diff)
    kinds = breakdown(errors) if any(not error.lost for error in errors) else []
    exports = [] if kinds and not diff.consumers else [f"{summary(diff)}."]
    return [*kinds, bump_sentence(diff), *exports, *depth]


def _marked_label(dll: DllChanges) -> str:
    if dll.old and dll.new:
        return dll.label
    return f"{dll.label} ({'new' if dll.new else 'gone'})"


def dlls_table(diff: Diff) -> list[Table]:
    rows = [
        [
            Cell(_marked_label(dll)),
            *(number(len(module.exports) if module else 0) for module in (dll.old, dll.new)),
            *map(number, (len(dll.changed), len(dll.moved), len(dll.lost), len(dll.added))),
        ]
        for dll in sorted(diff.dlls, key=lambda dll: -len(dll.removed) - len(dll.changed))
        if not dll.is_empty
    ]
    columns = ["Binary", "Before", "After", "Changed", "Moved out", "Removed", "Added"]
    return [Table(columns, rows)] if rows else []


def _document(diff: Diff) -> Document:
    tone, counted = tone_of(diff), unwaived(diff)
    is_aside = bool(diff.consumers) and not diff.break_severity
    added = _added_groups(diff.dlls, "info")
    causes = _cause_groups(diff, counted, tone)
    return Document(
        "diff",
        title_of(diff.new, f"{diff.old.label} to {diff.new.label}"),
        "pass" if diff.passed else "fail",
        _headline(diff),
        [
            Section("What breaks", problem_groups(diff.results, diff.findings), "problems"),
            Section(
                "Binaries that changed", dlls_table(diff), "binaries", is_aside=len(diff.dlls) == 1
            ),
            Section("Changes by cause", causes, "causes", is_aside=is_aside),
            Section("Removed", _removed_groups(diff, counted, tone), "removed", is_aside=is_aside),
            Section(
                f"Added ({sum(group.count for group in added):,})", added, "added", is_detail=True
            ),
            *aside_sections(diff),
            excused_section(diff),
            unchecked_section(diff),
        ],
        terminal_lines=60,
        summary=_summary(diff),
    )


def unwaived(verdict: Verdict) -> list[Problem]:
    return [loss for loss in verdict.losses if not loss.waived]


def tone_of(diff: Diff) -> Tone:
    return TONES[diff.break_severity] if diff.break_severity else "info"


def lost_groups(diff: Diff, losses: list[Problem], tone: Tone) -> list[Group]:
    return _removed_groups(diff, losses, tone) + _cause_groups(diff, losses, tone)


def aside_sections(diff: Diff) -> list[Section]:
    """Show the changes that do not count."""
    waived = [loss for loss in diff.losses if loss.waived]
    internal = diff.left_out
    groups = lost_groups(diff, internal.losses, "skip") + finding_groups(internal.problems)
    groups += _added_groups(internal.dlls, "skip")
    groups = [replace(group, advice="") for group in groups]
    title = f"Waived changes ({len(waived):,})"
    return [
        Section(title, lost_groups(diff, waived, "skip"), "waived-changes", is_detail=True),
        Section(f"Not public ({internal.count:,})", groups, "not-public", is_detail=True),
    ]


def _loss_group(diff: Diff, losses: list[Problem], tone: Tone, heading: str) -> Group:
    """Make one group of lost names, with those first that a consumer uses."""
    first = losses[0]
    in_use = sum(loss.export in diff.used for loss in losses)
    return Group(
        tone,
        first.rule,
        heading,
        advice=first.advice if tone in ("fail", "warn") else "",
        cause=first.cause,
        context=commas(f"in {dlls_of(losses)}", f"{in_use:,} in use" if in_use else ""),
        sources=sorted(losses, key=lambda loss: loss.export not in diff.used),
        make_item=loss_item,
    )


def _cause_groups(diff: Diff, losses: list[Problem], tone: Tone) -> list[Group]:
    """Group the names that have a successor by what changed, with the shortest names first."""
    groups = []
    for same in by_change(losses):
        group = _loss_group(diff, same, tone, sentence(same[0].why))
        group.labels = ("old", "new")
        group.sources = sorted(same, key=lambda p: (p.export not in diff.used, len(p.export.label)))
        groups.append(group)
    return groups


def _removed_groups(diff: Diff, losses: list[Problem], tone: Tone) -> list[Group]:
    """Group the names that have no successor by DLL and namespace."""
    gone = {dll.module.path for dll in diff.dlls + diff.left_out.dlls if not dll.new}
    groups = []
    for same in by_copy(losses):
        is_whole = same[0].copies[0].path in gone or same[0].cause is not None
        for scope, some in _by_scope(same, lambda loss: loss.export, is_whole=is_whole):
            heading = f"Removed from {scope}." if scope else sentence(some[0].why)
            groups.append(_loss_group(diff, some, tone, heading))
    return sorted(groups, key=lambda group: -group.count)


def _added_groups(dlls: list[DllChanges], tone: Tone) -> list[Group]:
    arrived = {change.new for dll in dlls for change in dll.moved}
    groups = []
    for dll in dlls:
        added, context = [s for s in dll.added if s not in arrived], f"in {dll.label}"
        for scope, some in _by_scope(added, lambda symbol: symbol, is_whole=not dll.old):
            heading = (
                f"Added to {scope or dll.label}." if dll.old else f"All of {dll.label} is new."
            )
            groups.append(
                Group(tone, "added", heading, context=context, sources=some, make_item=symbol_item)
            )
    return sorted(groups, key=lambda group: -group.count)


def _by_scope(
    items: list[_T], symbol_of: Callable[[_T], Symbol], *, is_whole: bool
) -> Iterator[tuple[str, list[_T]]]:
    """Split one DLL's names by namespace. The heading is empty where they stay together."""
    by_scope = defaultdict(list)
    for item in items:
        scope = () if is_whole else bases(signature_of(symbol_of(item).label).scope)[:2]
        by_scope["::".join(scope)].append(item)
    for name in [name for name, some in by_scope.items() if len(some) < _SMALLEST_GROUP]:
        small = by_scope.pop(name)
        by_scope[""] += small
    for name, some in by_scope.items():
        rest = "other scopes" if len(by_scope) > 1 else ""
        yield f"`{name}`" if name else rest, some
