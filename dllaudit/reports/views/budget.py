"""The report of `budget`."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from dllaudit.audit.checks.files import NEAR_LIMIT_SHARE, share_of_limit
from dllaudit.audit.commands.budget import Budgets, Drop, Growth, Usage
from dllaudit.audit.commands.budget_plan import Kind, Origin, Step
from dllaudit.audit.loader.copies import copy_of
from dllaudit.audit.rules import Rule
from dllaudit.grouping import grouped
from dllaudit.limits import EXPORTS_PER_DLL
from dllaudit.model.binary import Symbol
from dllaudit.model.module import Module
from dllaudit.prose import count_of, listing
from dllaudit.reports.document import (
    Bar,
    Bars,
    Block,
    BuildVerdict,
    Cell,
    Document,
    Gauge,
    Group,
    Notes,
    Section,
    Table,
    Tone,
    View,
)
from dllaudit.reports.titles import title_of
from dllaudit.reports.views import records
from dllaudit.reports.views.groups import finding_groups, number
from dllaudit.reports.wording import errors_of, failure_headline, headline_that_fits, name_item

if TYPE_CHECKING:
    from dllaudit.reports.shapes import (
        BudgetJson,
        CountJson,
        GrowthJson,
        PlanStepJson,
        SavingJson,
        UsageJson,
    )

_BARS = 12
_GROWTHS_SHOWN = 3
_MOVE_THE_MACRO = (
    "Exporting a class exports all its members, inline and unwritten ones too. Move the export "
    "macro from the classes to the members that a source file defines and consumers need."
)
_ADVICE = {
    Kind.ASSIGNMENT: _MOVE_THE_MACRO,
    Kind.DESTRUCTOR: _MOVE_THE_MACRO,
    Kind.TABLE: _MOVE_THE_MACRO,
    Kind.STATIC_DATA: _MOVE_THE_MACRO,
    Kind.TEMPLATE: "Consumers can compile a template that its header defines. Take the macro off "
    "it, or off the classes that derive from it, and keep what `extern template` promises.",
    Kind.INTERNAL: "That a namespace is internal is a guess from its name. Keep what inline code "
    "of the public headers calls.",
    Kind.BUNDLED: "That a namespace is bundled is a guess from its name. Build it with no export "
    "macro.",
    Kind.UNUSED: "Unused means by the inputs of this run. Other consumers may need it.",
}
_INSTEAD_OF_EXPORT_ALL = (
    "Export-all exports every inline function and template too. `dllaudit def` writes a .def file "
    "without those, and `exclude` in `[public]` takes these selectors."
)
_TRY_ONE = "`--drop SELECTOR` tries a step, and lists what breaks."


def view(budgets: Budgets) -> View:
    return View(
        lambda: _document(budgets),
        lambda: records.dump(_json(budgets)),
        budgets.severities,
        verdict=budgets,
        command="budget",
        headline=lambda: _headline(budgets),
        summary=lambda: _summary(budgets),
        verdicts=lambda: [BuildVerdict(budgets, budgets.build.label)],
    )


def _ranked(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))


def _json(budgets: Budgets) -> "BudgetJson":
    dlls = [_usage_json(usage, budgets.dropped) for usage in budgets.dlls]
    return {**records.verdict_json(budgets), "dlls": dlls}


def _usage_json(usage: Usage, dropped: list[str]) -> "UsageJson":
    module, parts, unused, drop = usage.module, usage.parts, usage.unused, usage.drop

    def listed(counts: Counter[str]) -> "list[CountJson]":
        return [{"name": name, "count": count} for name, count in _ranked(counts)]

    def saving(change: Step | Drop) -> "SavingJson":
        return {
            "saves": len(change.symbols),
            "breaks": [
                {"consumer": user, "symbols": _names(symbols, module)}
                for user, symbols in change.breaks.items()
            ],
        }

    def step_json(step: Step) -> "PlanStepJson":
        places = step.origin.places if step.origin else ()
        return {
            "selector": step.selector,
            "kind": step.kind,
            **saving(step),
            "declaration": {"file": places[0].file, "line": places[0].line} if places else None,
            "declarations": len(places) if step.origin else None,
            "macro": step.origin.macro if step.origin else None,
        }

    record: UsageJson = {
        **records.binary_json(module),
        "limit": EXPORTS_PER_DLL,
        "headroom": EXPORTS_PER_DLL - len(module.exports),
        "groups": listed(parts.namespaces),
        "classes": listed(parts.classes),
        "templates": listed(parts.templates),
        "special_members": listed(parts.special_members),
        "third_party": listed(parts.third_party),
        "plan": {"saves": _total_saving(usage.plan), "steps": list(map(step_json, usage.plan))},
        "unused": None,
        "drop": {"selectors": dropped, **saving(drop)} if drop else None,
        "growth": _growth_json(usage.growth) if usage.growth else None,
    }
    if unused is not None:
        record["unused"] = [
            {"name": name, "count": count, "symbols": _names(unused[name], module)}
            for name, count in _ranked(_counted(unused))
        ]
    return record


def _growth_json(growth: Growth) -> "GrowthJson":
    return {
        "previous_count": growth.previous_count,
        "groups": [
            {
                "name": name,
                "count": count,
                "added": growth.added[name],
                "removed": growth.removed[name],
            }
            for name, count in _net(growth)
        ],
    }


def _net(growth: Growth) -> list[tuple[str, int]]:
    """List each namespace that changed with its net growth, the greatest first."""
    net = growth.added.copy()
    net.subtract(growth.removed)
    return _ranked(net)


def _names(symbols: list[Symbol], module: Module) -> list[str]:
    return sorted(module.name_of(symbol) or symbol.label for symbol in symbols)


def _counted(groups: dict[str, list[Symbol]]) -> Counter[str]:
    return Counter({name: len(symbols) for name, symbols in groups.items()})


def _total_saving(steps: list[Step]) -> int:
    return len({symbol for step in steps for symbol in step.symbols})


def gauge(module: Module, label: str) -> Gauge:
    count = len(module.exports)
    is_near = count >= NEAR_LIMIT_SHARE * EXPORTS_PER_DLL
    tone: Tone = "warn" if is_near else "pass"
    return Gauge(label, count, EXPORTS_PER_DLL, "fail" if count > EXPORTS_PER_DLL else tone)


def _bars(title: str, counts: Counter[str], total: int) -> list[Block]:
    bars = [Bar(*entry) for entry in _ranked(counts)]
    return [Bars(f"{title} ({counts.total():,})", total, bars, _BARS)] if bars else []


def _breakdown(usage: Usage) -> list[Block]:
    parts, total = usage.parts, len(usage.module.exports)
    unused = "Used by no consumer given, and by no other binary of the build"
    return [
        *_bars("By namespace", parts.namespaces, total),
        *_bars("By class", parts.classes, total),
        *_bars("By template", parts.templates, total),
        *_bars("Special members", parts.special_members, total),
        *_bars("Probably bundled libraries", parts.third_party, total),
        *_bars(unused, _counted(usage.unused or {}), total),
    ]


def _plan_section(usage: Usage, label: str, budgets: Budgets) -> Section:
    if not usage.plan:
        return Section("", [])
    columns = ["Saves", "Selector", "What"]
    rows = [
        [number(len(step.symbols)), Cell(step.selector, is_code=True), Cell(step.kind)]
        for step in usage.plan
    ]
    by_origin = grouped((step for step in usage.plan if step.origin), lambda step: step.origin)
    notes = [_declared(steps, origin) for origin, steps in by_origin.items() if origin]
    if budgets.is_prediction:
        notes.append(_INSTEAD_OF_EXPORT_ALL)
    else:
        notes += dict.fromkeys(_ADVICE[step.kind] for step in usage.plan)
    if budgets.knows_users:
        columns.append("Would break")
        for row, step in zip(rows, usage.plan, strict=True):
            row.append(_breaks_cell(step.breaks))
    if usage.unused is None:
        notes.append(f"Give consumers with `-c` or `-m` to see whom else it breaks. {_TRY_ONE}")
    else:
        notes.append(_TRY_ONE)
    saving = count_of(_total_saving(usage.plan), "export")
    return Section(
        f"A plan for {label}, which saves {saving}",
        [Table(columns, rows, is_whole=True), Notes(notes)],
    )


def _breaks_cell(breaks: dict[str, list[Symbol]]) -> Cell:
    if not breaks:
        return Cell("none of the inputs")
    users = sorted(breaks, key=lambda user: -len(breaks[user]))
    used = {symbol for symbols in breaks.values() for symbol in symbols}
    return Cell(f"{listing(users, 2)} ({len(used):,} in use)", "warn")


def _declared(steps: list[Step], origin: Origin) -> str:
    selectors = listing([f"`{step.selector}`" for step in steps], len(steps))
    if not origin.places:
        return f"Not declared in the headers: {selectors}."
    others = f" and {count_of(len(origin.places) - 1, 'more place')}" if origin.places[1:] else ""
    macro = f", with `{origin.macro}`" if origin.macro else ""
    return f"Declared at {origin.places[0]}{others}{macro}: {selectors}."


def _growth_section(usage: Usage, label: str) -> Section:
    growth, count = usage.growth, len(usage.module.exports)
    if growth is None or not (growth.added or growth.removed):
        return Section("", [])
    rows = [
        [
            Cell(f"{net:+,}", is_number=True),
            number(growth.added[name]),
            number(growth.removed[name]),
            Cell(name, is_code=True),
        ]
        for name, net in _net(growth)
    ]
    title = f"What changed in {label}, from {growth.previous_count:,} exports to {count:,}"
    return Section(title, [Table(["Net", "Added", "Removed", "Namespace"], rows)])


def _drop_section(budgets: Budgets, labels: dict[Module, str]) -> Section:
    rows = [
        [
            Cell(labels[usage.module]),
            number(len(drop.symbols)),
            number(len(usage.module.exports) - len(drop.symbols)),
            _breaks_cell(drop.breaks) if budgets.knows_users else Cell("not known"),
        ]
        for usage in budgets.dlls
        if (drop := usage.drop) and drop.symbols
    ]
    table = Table(["Binary", "Saves", "Leaves", "Would break"], rows)
    return Section("", [table] if rows else [], "drop")


def _unused_section(usage: Usage, label: str) -> Section:
    unused = usage.unused or {}
    groups = [
        Group(
            "info", "unused", name, sources=_names(unused[name], usage.module), make_item=name_item
        )
        for name, _ in _ranked(_counted(unused))
    ]
    return Section(f"The unused exports of {label}", groups, is_detail=True)


def _headline(budgets: Budgets) -> str:
    errors = errors_of(budgets)
    return (
        failure_headline(errors)
        if errors
        else headline_that_fits(_outcome(budgets), "Found no errors.")
    )


def _summary(budgets: Budgets) -> list[str]:
    outcome = _outcome(budgets)
    return [] if outcome == _headline(budgets) else [outcome]


def _outcome(budgets: Budgets) -> str:
    if budgets.dropped:
        drops = [usage.drop for usage in budgets.dlls if usage.drop]
        saving = count_of(sum(len(drop.symbols) for drop in drops), "export")
        users = listing(sorted({user for drop in drops for user in drop.breaks}))
        headline = f"Dropping {listing(budgets.dropped)} saves {saving}"
        if budgets.knows_users:
            headline += f", and breaks {users or 'none of the inputs'}"
    else:
        fullest = budgets.dlls[0]
        count = len(fullest.module.exports)
        label = copy_of(fullest.module, budgets.build).label
        subject = f"A DLL of {label} would have" if budgets.is_prediction else f"{label} has"
        headline = f"{subject} {count_of(count, 'export')}, {share_of_limit(count)} of the limit"
        if fullest.growth:
            headline += f" ({fullest.grown_by:+,} since the previous build)"
    return f"{headline}."


def _document(budgets: Budgets) -> Document:
    labels = {usage.module: copy_of(usage.module, budgets.build).label for usage in budgets.dlls}
    # The gauges show which DLLs are near the limit.
    findings = finding_groups(f for f in budgets.findings if f.rule is not Rule.NEAR_EXPORT_LIMIT)
    for group in findings:
        if group.status == Rule.OVER_BUDGET:
            # Its advice is to run this very command.
            group.advice = ""
        elif group.status == Rule.EXPORT_IN_USE:
            # The names are what was asked for, and no mere evidence of the heading.
            group.is_evidence = False
    over_budget = {f.path for f in budgets.findings if f.rule is Rule.OVER_BUDGET}
    fastest = sorted(budgets.dlls, key=lambda usage: -usage.grown_by)[:_GROWTHS_SHOWN]
    leading: list[Section] = []
    others: list[Section] = []
    for usage in budgets.dlls:
        label = labels[usage.module]
        meter = gauge(usage.module, label)
        is_full = usage is budgets.dlls[0] or meter.tone != "pass"
        # Whoever tries a step has seen the rest.
        is_shown = (is_full or usage.module.path in over_budget) and not budgets.dropped
        plan = _plan_section(usage, label, budgets)
        fill = Section(f"What fills {label}", _breakdown(usage))
        growth = _growth_section(usage, label)
        if is_shown:
            leading += [Section("", [meter]), plan, growth]
            leading.append(replace(fill, is_detail=usage.growth is not None))
        else:
            others.append(replace(growth, is_detail=usage not in fastest))
            others += (replace(section, is_detail=True) for section in (plan, fill))
        others.append(_unused_section(usage, label))
    rows = [
        [
            Cell(label),
            number(len(module.exports)),
            Cell(share_of_limit(len(module.exports)), is_number=True),
            number(EXPORTS_PER_DLL - len(module.exports)),
        ]
        for module, label in labels.items()
    ]
    table = [Table(["Binary", "Exports", "Of the limit", "Room"], rows)] if len(rows) > 1 else []
    gaps = [f"{gap}." for gap in budgets.not_checked]
    tone: Tone = "warn" if budgets.findings else "pass"
    return Document(
        "budget",
        title_of(budgets.build),
        tone if budgets.passed else "fail",
        _headline(budgets),
        [
            _drop_section(budgets, labels),
            Section("", findings, "problems"),
            Section("Not checked", [Notes(gaps)] if gaps else [], "not-checked"),
            *leading,
            Section("All binaries", table, is_detail=bool(budgets.dropped)),
            *others,
        ],
        summary=_summary(budgets),
    )
