"""`def`: which .def file exports what it should?"""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dllaudit.audit.checks.files import limit_problems, unreadable_problems
from dllaudit.audit.evidence.build import of_policy
from dllaudit.audit.evidence.consumer import ConsumerCheck, of_headers, unreadable_parts
from dllaudit.audit.evidence.unlinked import dll_names, redirected
from dllaudit.audit.judge import Terms, judge
from dllaudit.audit.loader.copies import Copies
from dllaudit.audit.problem import Declared, Problem, Result
from dllaudit.audit.public.tables import PublicTables
from dllaudit.audit.results import Audit, Evidence, NotChecked
from dllaudit.audit.rules import Cause, Check, Rule, Status
from dllaudit.errors import InputError
from dllaudit.formats.module_definition import Entry, write_module_definition
from dllaudit.model.binary import Image, ImportTable, Offer, Symbol
from dllaudit.model.build import Build, names_dll
from dllaudit.model.module import Library, Module
from dllaudit.model.objects import Objects
from dllaudit.model.policy import Party, Policy, Requirements
from dllaudit.prose import Message, count_of, listing
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet

# x86's `_stdcall@8`, `@fastcall@8` and `vectorcall@@8`.
_DECORATED = re.compile(r"[_@]([^?@]+)@\d+|([^?@]+)@@\d+")
# These say no more than that the name is absent, and their advice is for a DLL that is linked.
_PLAIN_CAUSES = (None, Cause.NOT_DEFINED, Cause.OTHER_VERSION)


@dataclass(frozen=True, kw_only=True)
class DefFile(Audit):
    """The outcome of `def`. The file is of use only if it has passed."""

    text: str
    symbols: list[Symbol]


def module_definition(
    source: Objects | Build,
    requirements: Requirements,
    settings: Settings,
    headers: "HeaderSet | None" = None,
    dll: str | None = None,
) -> DefFile:
    """List the exports that are needed, or else the library's own that are public."""
    objects = source if isinstance(source, Objects) else None
    if isinstance(source, Objects):
        build, requirements, evidence = _as_if_linked(source, requirements, settings, dll)
    else:
        build, evidence = _one_dll(source, dll), Evidence()
        requirements = _for_dll(build, requirements, settings, build.modules[0].name, evidence)[1]
    (module,) = build.modules
    own = _own_exports(module, objects)
    if requirements.consumers or headers:
        chosen = _needed(build, own, requirements, settings, headers, evidence)
    elif module.machine == "arm64ec" and not any(symbol.kind == "code" for symbol in own):
        # clang-cl gives every ARM64EC function the marks of an inline one.
        raise InputError(
            f"{build.label}: these ARM64EC objects do not show which functions are inline; "
            "say what to export with --headers, -m or -c"
        )
    else:
        chosen = _public(build, own, requirements.policies, evidence)
    symbols = sorted(chosen, key=lambda s: (s.name is None, s.name or "", s.ordinal or 0))

    linked = module.with_exports({*symbols, *_annotated(module, objects)})
    problems = list(limit_problems(linked) if objects else unreadable_problems(build))
    if not symbols and not any(result.is_problem for result in evidence.results):
        problems.append(_nothing_to_export(build))
    evidence.record(Check.BUDGETS, problems, Copies(build))
    for policy in requirements.policies:
        evidence.add(of_policy(replace(build, modules=[linked]), policy, requirements, settings))
    if objects:
        evidence.results = list(map(_as_undefined, evidence.results))
        evidence.problems = list(map(_with_advice_to_narrow, evidence.problems))
    entries = [_entry(symbol, module) for symbol in symbols]
    return DefFile.of(
        judge([evidence], Terms(requirements.policies, settings.today)).verdict,
        command="def",
        build=build,
        scope=f"{count_of(len(symbols), 'export')} of {build.label}",
        text=write_module_definition(entries, None if objects else module.name),
        symbols=symbols,
    )


def _one_dll(build: Build, dll: str | None) -> Build:
    modules = build.named(dll)
    if len(modules) != 1:
        paths = listing([module.path for module in modules or build.modules])
        problem = "a .def file is for one DLL" if modules else f"there is no {dll}"
        raise InputError(f"{problem}: choose among {paths}")
    return replace(build, label=modules[0].name, modules=modules)


def _as_if_linked(
    objects: Objects, requirements: Requirements, settings: Settings, dll: str | None
) -> tuple[Build, Requirements, Evidence]:
    """Make the DLL that exports all that the objects define, and direct the consumers at it."""
    evidence = Evidence()
    needs = (need for consumer in requirements.consumers for need in consumer.needs)
    imported = {need.selector.linker_name for need in needs if need.at_load}
    unnamed = _build_of(objects, objects.label, imported)
    name, requirements = _for_dll(unnamed, requirements, settings, dll, evidence)
    return _build_of(objects, name, imported), requirements, evidence


def _for_dll(
    build: Build,
    requirements: Requirements,
    settings: Settings,
    stated: str | None,
    evidence: Evidence,
) -> tuple[str, Requirements]:
    """Name the DLL, and keep the needs, bans and budgets that concern it."""
    own, others = dll_names(build, requirements.consumers, settings, stated)
    name = stated or next(iter(own), None) or _named_in(requirements.policies) or build.label
    policies = []
    for policy in requirements.policies:
        bans = [ban for ban in policy.forbidden if names_dll(ban.dll or "*", name)]
        budgets = [budget for budget in policy.budgets if names_dll(budget.dll, name)]
        others += (t.dll or "" for t in policy.forbidden if t not in bans)
        others += (t.dll for t in policy.budgets if t not in budgets)
        policies.append(replace(policy, forbidden=bans, budgets=budgets))
    if others:
        evidence.not_checked.append(NotChecked("What is asked of other DLLs", names=tuple(others)))
    consumers = [redirected(consumer, own, name) for consumer in requirements.consumers]
    return name, Requirements(consumers, policies)


def _named_in(policies: list[Policy]) -> str | None:
    """Find the one DLL that the manifests' policy is about."""
    names = {dll for p in policies if p.public for dll, _ in p.public.dlls}
    names |= {ban.dll for policy in policies for ban in policy.forbidden if ban.dll}
    names |= {budget.dll for policy in policies for budget in policy.budgets}
    if len(distinct := sorted({name.lower() for name in names})) > 1:
        raise InputError(f"the manifests name {listing(distinct)}: say with --dll which this is")
    return min(names, default=None)


def _build_of(objects: Objects, name: str, imported: Container[str | None]) -> Build:
    machine, libraries = objects.machine, []
    offers = [
        Offer(link_name, exported, None, definition.kind)
        for link_name, definition in objects.definitions.items()
        for exported in (_x86_names(link_name, imported) if machine == "x86" else [link_name])
    ]
    if machine == "x86":
        libraries.append(Library(objects.path, ImportTable(name, machine, offers)))
    image = Image(machine, [Symbol(offer.name, name, None, offer.kind) for offer in offers], [])
    return Build(objects.label, [Module(name, objects.path, machine, image, libraries)])


def _x86_names(link_name: str, imported: Container[str | None]) -> list[str]:
    """Spell a symbol as `dllexport` would, or as a consumer that is linked already imports it."""
    if decorated := _DECORATED.fullmatch(link_name):
        spellings = (link_name, decorated[1] or decorated[2])
        return [name for name in spellings if name in imported] or [link_name]
    if link_name.startswith("?"):
        return [link_name]
    # The linker puts the underscore back, so a symbol without one cannot be named.
    return [link_name[1:]] if link_name.startswith("_") else []


def _own_exports(module: Module, objects: Objects | None) -> set[Symbol]:
    if objects is None:
        return set(module.exports)
    names = (name for name, definition in objects.definitions.items() if definition.is_own)
    return set(filter(None, map(module.by_link_name.get, names)))


def _annotated(module: Module, objects: Objects | None) -> Iterator[Symbol]:
    for name in objects.annotated if objects else ():
        yield module.by_link_name.get(name) or Symbol(name, module.name, None, "code")


def _public(
    build: Build, own: set[Symbol], policies: list[Policy], evidence: Evidence
) -> set[Symbol]:
    """Keep what `[public]` takes in and no `[[forbid]]` bans."""
    (module,), tables = build.modules, PublicTables(policies)
    idle = (p for p in tables.problems(build, [], has_lost=False) if p.rule is Rule.PUBLIC_UNUSED)
    summary = Message("{subject} in [public] matches nothing in {label}", label=build.label)
    # The other entries name DLLs, of which all but this one are absent.
    included = {selector.text for table in tables.tables for selector, _ in table.include}
    evidence.problems += (replace(p, summary=summary) for p in idle if p.subject in included)
    bans = (ban.selector for policy in policies for ban in policy.forbidden)
    banned = {symbol for selector in bans for symbol in module.select(selector).values()}
    return {symbol for symbol in own - banned if tables.has_export(symbol, module)}


def _needed(
    build: Build,
    own: set[Symbol],
    requirements: Requirements,
    settings: Settings,
    headers: "HeaderSet | None",
    evidence: Evidence,
) -> set[Symbol]:
    checker = ConsumerCheck(build, settings, headers=headers)
    needed: set[Symbol] = set()
    for consumer in requirements.consumers:
        # Whether the consumer loads is not this file's concern.
        seen = checker.of_consumer(Party(consumer.name, consumer, None)).evidence
        evidence.results += seen.results
        evidence.problems += unreadable_parts(consumer)
        evidence.not_checked += (note for note in seen.not_checked if note.needs_input)
        for result in seen.results:
            # `geo::*` does not ask for each template that the library happens to instantiate.
            is_open = result.need.selector.has_wildcard
            needed.update((is_open and own.intersection(result.matches)) or result.matches)
    if headers and (declared := of_headers(build, headers, requirements, settings)):
        from dllaudit.audit.evidence.declarations import needs_by_variant

        evidence.add(declared)
        for needs in needs_by_variant(build, headers, requirements, settings):
            needed.update(needs.symbols())
    return needed


def _nothing_to_export(build: Build) -> Problem:
    return Problem(
        Rule.NOTHING_CHECKED,
        Message("the .def file of {label} would export nothing", label=build.label),
        remedy="Check the paths, and what the manifests and consumers ask of this DLL.",
    )


def _as_undefined(result: Result) -> Result:
    if result.need.is_declaration and (place := result.need.location) and place.line:
        result = replace(result, declaration=Declared(place.path, place.line, place.path))
    if result.status is not Status.MISSING or result.cause not in _PLAIN_CAUSES:
        return result
    return replace(
        result,
        cause=Cause.NOT_DEFINED,
        summary="none of the objects defines it in a way that can be exported",
        remedy="Define it, and not as `static`, `inline` or `thread_local`, or add the object or "
        "static library that does. If nothing should need it, waive it.",
        headers_hint="",
    )


def _with_advice_to_narrow(problem: Problem) -> Problem:
    if problem.rule not in (Rule.OVER_BUDGET, Rule.NEAR_EXPORT_LIMIT):
        return problem
    remedy = (
        "Narrow the file with `[public]` in a manifest, or to the needs of `--headers`, `-c` or "
        "`-m`. What has `dllexport` counts too. Or split the DLL."
    )
    return replace(problem, remedy=remedy)


def _entry(symbol: Symbol, module: Module) -> Entry:
    name = module.name_of(symbol) or f"ordinal_{symbol.ordinal}"
    if symbol.name is None and module.machine == "x86" and not _DECORATED.fullmatch(name):
        name = name.removeprefix("_")
    # With an ordinal, Microsoft's `lib` would have consumers import a named export by it too.
    ordinal = symbol.ordinal if symbol.name is None else None
    return Entry(name, symbol.kind == "data", ordinal, symbol.forwarder)
