"""`budget`: how near is each DLL to 65,535 exports, what fills it, and what can go?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.checks.files import budget_problems, limit_problems, unreadable_problems
from dllaudit.audit.commands.budget_plan import Step, plan, selected
from dllaudit.audit.commands.budget_usage import Breakdown, break_down
from dllaudit.audit.evidence.users import Users
from dllaudit.audit.judge import Terms, judge
from dllaudit.audit.loader.copies import Copies
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.results import Evidence, Verdict
from dllaudit.audit.rules import Check, Rule
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build
from dllaudit.model.module import Module
from dllaudit.model.needs import Consumer
from dllaudit.model.policy import Requirements
from dllaudit.names.selector import Selector, SelectorParser
from dllaudit.prose import Message
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from dllaudit.audit.headers.targets import Targets
    from dllaudit.inputs.headers.header_set import HeaderSet


class Drop(NamedTuple):
    """What `--drop` takes from one DLL."""

    symbols: list[Symbol]
    # What each user would lose.
    breaks: dict[str, list[Symbol]]


class Growth(NamedTuple):
    """How a DLL's exports differ from those of the previous build, by namespace."""

    previous_count: int
    added: Counter[str]
    removed: Counter[str]


@dataclass(eq=False)
class Usage:
    """What fills one DLL, and what can go."""

    module: Module
    parts: Breakdown
    plan: list[Step]
    # By namespace. This and the rest are None where their input was not given.
    unused: dict[str, list[Symbol]] | None
    drop: Drop | None
    growth: Growth | None

    @property
    def grown_by(self) -> int:
        return len(self.module.exports) - self.growth.previous_count if self.growth else 0


@dataclass(frozen=True, kw_only=True)
class Budgets(Verdict):
    """The outcome of `budget`."""

    build: Build
    # The fullest first.
    dlls: list[Usage]
    is_prediction: bool
    dropped: list[str]
    # False for one DLL with no consumer, where nobody can be seen to break.
    knows_users: bool


def budget(
    build: Build,
    requirements: Requirements,
    settings: Settings,
    *,
    is_prediction: bool = False,
    drop: Sequence[str] = (),
    previous: Build | None = None,
    headers: "HeaderSet | None" = None,
) -> Budgets:
    """Break each DLL's exports down, and judge it against the limit, its budgets and `drop`."""
    selectors = list(map(SelectorParser(requirements.types).parse, drop))
    consumers = requirements.consumers
    if is_prediction and consumers:
        consumers = _directed_at(build, consumers, settings)
    users = Users(build, consumers, settings)
    targets = _targets(headers, build) if headers else None
    earlier = _predecessors(build, previous) if previous else {}
    dlls = []
    for module in sorted(build.modules, key=lambda module: -len(module.exports)):
        parts = break_down(module.exports, module.name, settings.progress)
        dropped = selected(module, selectors)
        usage = Usage(
            module,
            parts,
            plan(module, parts, users, targets),
            unused=_unused(parts, users.of(module)) if consumers else None,
            drop=Drop(dropped, users.of_any(module, dropped)) if selectors else None,
            growth=_growth(module, earlier.get(module)) if previous else None,
        )
        dlls.append(usage)

    evidence, copies = Evidence(), Copies(build)
    problems = [*_limit_problems(build, dlls, requirements), *unreadable_problems(build)]
    problems += unreadable_problems(previous) if previous else ()
    if consumers:
        from dllaudit.audit.evidence.consumer import unreadable_parts

        problems += (problem for consumer in consumers for problem in unreadable_parts(consumer))
    evidence.record(Check.BUDGETS, problems, copies)
    if selectors:
        evidence.record(Check.DROPS, _drop_problems(dlls, selectors), copies)
    if selectors and not consumers:
        gap = "Whom it breaks outside the build: give consumers with `-c` or `-m`"
        evidence.note([gap], needs_input=True)
    return Budgets.of(
        judge([evidence], Terms(requirements.policies, settings.today)).verdict,
        build=build,
        dlls=dlls,
        is_prediction=is_prediction,
        dropped=list(drop),
        knows_users=users.are_known,
    )


def _directed_at(build: Build, consumers: list[Consumer], settings: Settings) -> list[Consumer]:
    """Direct the consumers' needs at the predicted DLL, which has no name of its own yet."""
    from dllaudit.audit.evidence.unlinked import dll_names, redirected

    own = dll_names(build, consumers, settings).own
    return [redirected(consumer, own, build.modules[0].name) for consumer in consumers]


def _targets(headers: "HeaderSet", build: Build) -> "Targets":
    from dllaudit.audit.declared.shared import declarations_of
    from dllaudit.audit.headers.targets import Targets

    return Targets(declarations_of(headers, build), build)


def _predecessors(build: Build, previous: Build) -> dict[Module, Module]:
    from dllaudit.audit.compare.names import counterparts

    if len(build.modules) == len(previous.modules) == 1:
        return {build.modules[0]: previous.modules[0]}
    return {new: old for old, new in counterparts(previous, build) if old and new}


def _growth(module: Module, old: Module | None) -> Growth:
    def only_in(one: list[Symbol], other: list[Symbol]) -> Counter[str]:
        labels = {symbol.label for symbol in other}
        return break_down([s for s in one if s.label not in labels], module.name).namespaces

    before = old.exports if old else []
    return Growth(len(before), only_in(module.exports, before), only_in(before, module.exports))


def _unused(parts: Breakdown, used: dict[Symbol, set[str]]) -> dict[str, list[Symbol]]:
    idle = {name: [s for s in own if s not in used] for name, own in parts.by_namespace.items()}
    return {name: symbols for name, symbols in idle.items() if symbols}


def _limit_problems(build: Build, dlls: list[Usage], requirements: Requirements) -> list[Problem]:
    """Hold each DLL against the limit and its budgets, as it would be after `--drop`."""
    modules, smaller = [], set()
    for usage in dlls:
        module = usage.module
        if usage.drop and (gone := set(usage.drop.symbols)):
            module = module.with_exports(s for s in module.exports if s not in gone)
            smaller.add(module.path)
        modules.append(module)
    problems = [problem for module in modules for problem in limit_problems(module)]
    for policy in requirements.policies:
        problems += budget_problems(replace(build, modules=modules), policy)
    return [
        replace(problem, summary=Message("after the drop, {rest}", rest=problem.summary))
        if problem.path in smaller
        else problem
        for problem in problems
    ]


def _drop_problems(dlls: list[Usage], selectors: list[Selector]) -> Iterator[Problem]:
    for usage in dlls:
        module = usage.module
        for user, symbols in usage.drop.breaks.items() if usage.drop else ():
            yield Problem(
                Rule.EXPORT_IN_USE,
                Message("{importer} uses {symbols:export} that {dll} would drop"),
                module.name,
                importers=(user,),
                symbols=tuple(sorted(module.name_of(each) or each.label for each in symbols)),
            ).in_file(module.path)
    for selector in selectors:
        if not any(selected(usage.module, [selector]) for usage in dlls):
            yield Problem(
                Rule.NOTHING_CHECKED,
                Message("`{subject}` matches no export, so nothing is dropped for it"),
                subject=selector.text,
                remedy="Correct the selector. `dllaudit find` shows what is near it.",
                circumstance=Circumstance.UNCERTAIN,
            )
