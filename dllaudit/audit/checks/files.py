"""What is wrong with a build's own files, and with what a manifest forbids or limits."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from dllaudit import limits
from dllaudit.audit.loader.resolver import Resolver
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.binary import Symbol, machines_agree
from dllaudit.model.build import Build, Column, Unreadable
from dllaudit.model.module import Module
from dllaudit.model.paths import base_name
from dllaudit.model.policy import Budget, Forbidden, Policy
from dllaudit.names.linker_name import signature_of
from dllaudit.prose import Message, listing
from dllaudit.settings import Settings
from dllaudit.windows.dlls import is_assumed

NEAR_LIMIT_SHARE = 0.9


def unreadable_problems(
    build: Build, circumstance: Circumstance | None = None
) -> Iterator[Problem]:
    return (unreadable_problem(file, circumstance) for file in build.unreadable)


def unreadable_problem(file: Unreadable, circumstance: Circumstance | None = None) -> Problem:
    return Problem(
        Rule.UNREADABLE_FILE,
        Message("{path}: {reason}", reason=file.reason),
        base_name(file.path),
        remedy="" if file.is_damaged else "Add what it holds to the paths, if that has binaries.",
        circumstance=circumstance if file.is_damaged else Circumstance.UNCERTAIN,
    ).in_file(file.path)


def share_of_limit(count: int) -> str:
    return f"{count / limits.EXPORTS_PER_DLL:.1%}"


def limit_problems(module: Module) -> Iterator[Problem]:
    """Report a DLL that is near or past Windows' limit of exports."""
    count = len(module.exports)
    room = limits.EXPORTS_PER_DLL - count
    if count >= NEAR_LIMIT_SHARE * limits.EXPORTS_PER_DLL:
        yield Problem(
            Rule.OVER_BUDGET if room < 0 else Rule.NEAR_EXPORT_LIMIT,
            Message(
                "{dll} has {count} exports, {share} of the limit: "
                + ("{gap} too many" if room < 0 else "room for {gap} more"),
                count=count,
                share=share_of_limit(count),
                gap=abs(room),
            ),
            module.name,
            old=limits.EXPORTS_PER_DLL if room < 0 else None,
            new=count if room < 0 else None,
        ).in_file(module.path)


def order_problems(module: Module) -> Iterator[Problem]:
    """Report a table of export names that is not sorted, as the loader needs it."""
    if module.image and not module.image.names_sorted:
        yield Problem(
            Rule.UNSORTED_NAMES, Message("the export names of {path} are out of order"), module.name
        ).in_file(module.path)


def forwarder_problems(resolver: Resolver, module: Module) -> Iterator[Problem]:
    """Report the forwarders that lead nowhere. They fail only what needs the symbol."""
    for symbol in module.exports:
        if symbol.forwarder and (route := resolver.follow(module, symbol).dead_end):
            yield Problem(
                Rule.BROKEN_FORWARDER,
                Message("`{subject}` in {path} {route}", route=route),
                module.name,
                subject=symbol.label,
                circumstance=Circumstance.UNNEEDED,
            ).in_file(module.path)


def library_problems(build: Build, module: Module, settings: Settings) -> Iterator[Problem]:
    """Report the import libraries that do not match their DLL."""
    if module.image is None:
        yield from _unpaired_library(build, module, settings)
        return
    for library in module.libraries:
        unsure = (offer for offer in library.table.offers if offer.name not in module.by_name)
        if stale := tuple(offer.link_name for offer in unsure if not module.target_of(offer)):
            yield Problem(
                Rule.STALE_IMPORT_LIBRARY,
                Message(
                    "{path} is stale: it offers {symbols:symbol} that {binary} does not export",
                    binary=module.path,
                ),
                module.name,
                symbols=stale,
            ).in_file(library.path)
            return
    # A C name may be PRIVATE by design, as DllGetClassObject is. A C++ name hardly ever is.
    if absent := tuple(name for name in module.unoffered_names if name[:1] == "?"):
        yield Problem(
            Rule.STALE_IMPORT_LIBRARY,
            Message(
                "{path} may be stale: it lacks {symbols:C++ export} of {binary}", binary=module.path
            ),
            module.name,
            symbols=absent,
            aspect="incomplete",
            circumstance=Circumstance.UNCERTAIN,
        ).in_file(module.libraries[0].path)


def _unpaired_library(build: Build, library: Module, settings: Settings) -> Iterator[Problem]:
    """Report an import library that seems to be meant for a DLL which it does not fit."""
    named = [copy for copy in build.named(library.name) if copy.image]
    for copy in named:
        if not copy.libraries and not machines_agree(copy.machine, library.machine):
            yield Problem(
                Rule.WRONG_MACHINE,
                Message("{path} is for {new}, and {binary} for {old}", binary=copy.path),
                library.name,
                old=copy.machine,
                new=library.machine,
                aspect="import library",
            ).in_file(library.path)
    if named or is_assumed(library.name, settings.assume):
        return
    namesake = f"{base_name(library.path).lower().removesuffix('.lib')}.dll"
    for copy in build.by_name.get(namesake, ()):
        if copy.image and not copy.libraries:
            yield Problem(
                Rule.STALE_IMPORT_LIBRARY,
                Message(
                    "{path} is not that of {binary}: it makes consumers load {new}",
                    binary=copy.path,
                ),
                copy.name,
                old=copy.name,
                new=library.name,
                aspect="another DLL",
                remedy="Ship the DLL under the name that it was linked with, or link it again "
                "under this one. A `LIBRARY` line in a .def file overrides the file's name.",
            ).in_file(library.path)


def ban_problems(
    build: Build, policy: Policy, users_of: Callable[[Module], Mapping[Symbol, set[str]]]
) -> Iterator[Problem]:
    """Report the exports that a manifest forbids, and say which of them are in use."""
    for ban in policy.forbidden:
        yield from _unverifiable(build, ban, f"the ban on {ban.selector.text}")
        for module in build.named(ban.dll):
            selected = module.select(ban.selector)
            names = {s: name for name, s in reversed(selected.items()) if module.is_exported(s)}
            if not names:
                continue
            users = users_of(module)
            used = sorted(name for symbol, name in names.items() if symbol in users)
            problem = Problem(
                Rule.FORBIDDEN_EXPORT,
                Message(
                    "{path} exports {symbols:symbol} forbidden by {subject}{because}",
                    because=_because(ban),
                ),
                module.name,
                subject=ban.selector.text,
                symbols=tuple(sorted(name for s, name in names.items() if s not in users)),
                path=module.path,
                location=ban.location,
                stated_severity=ban.severity,
            )
            # The judge joins the two in the first one's words, unless a waiver takes that away.
            if used:
                importers = {user for symbol in names for user in users.get(symbol, ())}
                yield _in_use(problem, used, sorted(importers))
            if problem.symbols:
                yield problem


def _in_use(ban: Problem, names: list[str], users: list[str]) -> Problem:
    shown = [f"`{name}`" for name in dict.fromkeys(signature_of(n).qualified_name for n in names)]
    summary = Message(
        "{ban}, and {names} " + ("is" if len(shown) == 1 else "are") + " imported by {users}",
        ban=ban.summary,
        names=listing(shown),
        users=tuple(users),
    )
    remedy = Message(
        "Removing all of them would break {users}. End those uses first, or waive the symbols "
        "that must stay. Take the export macro off the rest.",
        users=tuple(users),
    )
    return replace(ban, summary=summary, symbols=tuple(names), remedy=remedy)


def budget_problems(build: Build, policy: Policy) -> Iterator[Problem]:
    for budget in policy.budgets:
        yield from _unverifiable(build, budget, "the budget")
        for module in build.named(budget.dll):
            count, most = len(module.exports), budget.max_exports
            if count > most:
                yield Problem(
                    Rule.OVER_BUDGET,
                    Message(
                        "{path} has {new:export}, {excess} over its budget of {old}{because}",
                        excess=count - most,
                        because=_because(budget),
                    ),
                    module.name,
                    old=most,
                    new=count,
                    path=module.path,
                    location=budget.location,
                    aspect=policy.name,
                    stated_severity=budget.severity,
                )


def _because(table: Forbidden | Budget) -> str:
    return f" ({table.reason})" if table.reason else ""


def _unverifiable(build: Build, table: Forbidden | Budget, what: str) -> Iterator[Problem]:
    """Report a ban or a budget whose DLL is absent or damaged."""
    if damaged := build.damaged(table.dll):
        rule, why = Rule.UNREADABLE_FILE, f"{listing([file.path for file in damaged])} is damaged"
    elif not build.named(table.dll):
        rule, why = Rule.DLL_NOT_FOUND, f"{table.dll or 'a DLL'} is not among the inputs"
    else:
        return
    # `what` is part of the key that saved waivers name, so it cannot be reworded.
    shown = f"whether {table.selector.text} is exported" if isinstance(table, Forbidden) else what
    yield Problem(
        rule,
        Message("{shown} cannot be checked: {why}", shown=shown, why=why),
        table.dll,
        location=table.location,
        aspect=what,
        stated_severity=table.severity,
    )


def unfetched_problem(column: Column) -> Problem:
    return Problem(
        Rule.UNREADABLE_FILE,
        Message("{path} was not fetched: {reason}", reason=column.problem),
        subject=column.path,
        path=column.path,
        remedy="Nothing is known of it. Mend that and run again, or leave this version out.",
    )


def index_notes(column: Column) -> tuple[str, ...]:
    """List what the package index's answer for a release leaves out."""
    return column.release.offered.notes if column.release and column.release.offered else ()
