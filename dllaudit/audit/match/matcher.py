"""Gives one need its status against one build. Every command matches with this."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from dllaudit.audit.loader.copies import Copies, has_sibling_tree
from dllaudit.audit.loader.resolver import Resolver, file_name
from dllaudit.audit.loader.search_order import Outcome
from dllaudit.audit.match.diagnosis import Diagnosis
from dllaudit.audit.match.linux_suppliers import LinuxSuppliers
from dllaudit.audit.match.pool import Pool
from dllaudit.audit.problem import Result
from dllaudit.audit.rules import Cause, Status
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build, Copy, Unreadable, stable_dll_name
from dllaudit.model.module import Module, library_name
from dllaudit.model.needs import Need
from dllaudit.names.demangle import demangle
from dllaudit.names.difference import compare_texts
from dllaudit.names.entry_points import is_entry_point
from dllaudit.names.linker_name import signature_of
from dllaudit.prose import Message, command
from dllaudit.settings import Settings
from dllaudit.windows.dlls import is_assumed
from dllaudit.windows.flavours import variant_of


class Matcher:
    """Matches needs against one build, and keeps the indexes that this takes."""

    def __init__(self, build: Build, settings: Settings) -> None:
        self.build = build
        self.resolver = Resolver(build, settings)
        self.diagnosis = Diagnosis(build)
        self.linux = LinuxSuppliers(self.diagnosis, settings.assume)
        self.copies = Copies(build)
        self._variant_of = cache(variant_of)
        self._is_beside_a_release = cache(partial(has_sibling_tree, flavour="release", build=build))
        self._pool_of = cache(Pool)
        self._searched = cache(self._copies)
        self._around = cache(self._without_other_copies)

    def _copies(self, dll: str | None, machine: str | None, importer: Module | None = None) -> Pool:
        copies = self.resolver.copies(dll, machine, importer)
        return self._pool_of(tuple(module.view_for(machine) for module in copies))

    def _without_other_copies(self, searched: Pool, machine: str | None) -> Pool:
        """Pool the build without these DLLs' twins and copies, and other variants of the rest."""
        whole = self._searched(None, machine)
        others = {m for name in searched.by_name for m in whole.by_name.get(name, ())}
        others.update(m for name in searched.by_name for m in whole.twins.get(name, ()))
        variants = set(map(variant_of, searched.modules))
        for copies in whole.by_name.values():
            if len(foreign := [m for m in copies if variant_of(m) not in variants]) < len(copies):
                others.update(foreign)
        others.difference_update(searched.modules)
        return self._pool_of(tuple(m for m in whole.modules if m not in others))

    def match(self, need: Need, importer: Module | None = None) -> Result:
        """Give a need its result. `importer` has the need, and may make one copy the likeliest."""
        dll = _dll_of(need)
        searched = self._searched(dll, need.machine, importer)
        if not searched.modules and (named := self.build.named(dll)):
            if others := self._searched(dll, need.machine).modules:
                return _other_configuration(need, others)
            return _wrong_machine(need, named)
        result = self._among(need, searched)
        # Another copy, or the import library, may be the one that is broken.
        if damaged := self.build.damaged(result.dll if result else dll):
            return _unreadable(need, damaged)
        if result:
            return result
        if dll and not searched.modules:
            return self._absent_dll(need, dll)
        if need.selector.linux:
            return self.linux.explain(need, lambda: self._elsewhere(need, searched))
        return self._elsewhere(need, searched)

    def copies_for(self, need: Need, dll: str | None, importer: Module | None) -> tuple[Copy, ...]:
        """Identify the copies that were searched for a need, or else the one that is absent."""
        found = self.resolver.copies(dll, need.machine, importer) if dll else []
        if found:
            return tuple(map(self.copies.of, found))
        # No one DLL is at fault, but the failure is still that of a machine and a flavour.
        modules = [importer] if importer else self._searched(None, need.machine).modules
        variants = sorted(set(map(self._variant_of, modules)))
        return tuple(Copy(machine, flavour, None, dll or "") for machine, flavour in variants)

    def exports_for(self, need: Need) -> list[Symbol]:
        """Look the symbol up in the first DLL that exports it, without a diagnosis."""
        for module in self._searched(_dll_of(need), need.machine).worth_asking(need.selector):
            if found := [symbol for symbol in _select(need, module) if module.is_exported(symbol)]:
                return found
        return []

    def match_in(self, need: Need, module: Module) -> Result:
        """Match a need against the one copy that the loader would take."""
        view = module.view_for(need.machine)
        result = self._in_module(need, view) or self._elsewhere(need, self._pool_of((view,)))
        return replace(result, copies=(self.copies.of(module),))

    def twins_lacking(self, result: Result) -> list[Module]:
        """List the DLLs that lack a met need, and stand for its DLL in another machine or flavour.

        Such a twin has a name of its own, as `zlibd.dll` has, so its exports identify it.
        """
        searched = self._searched(_dll_of(result.need), result.need.machine)
        twins = searched.twins.get((result.dll or "").lower(), ())
        return [twin for twin in twins if self.is_unmet_beside(result.need, twin)]

    def only_for_debugging(self, result: Result) -> list[Result]:
        """Fail a met need whose DLL is in the debug tree alone, with no twin in the release's."""
        need, whole = result.need, self._searched(None, result.need.machine)
        dlls = {dll.lower() for dll in (result.dll, *(s.dll for s in result.matches)) if dll}
        copies = [copy for dll in sorted(dlls) for copy in whole.by_name.get(dll, ())]
        if not copies or not all(map(self._is_beside_a_release, copies)):
            return []
        if not dlls.isdisjoint(whole.twins):
            return []
        absent = Copy(copies[0].machine, "release", None, copies[0].name)
        return [replace(_other_configuration(need, copies), dll=result.dll, copies=(absent,))]

    def is_unmet_beside(self, need: Need, module: Module) -> bool:
        """Whether the build has DLLs of this one's machine and flavour, and none has the need."""
        if not self._searched(None, need.machine).alike(module).modules:
            return False
        return not self._among(need, self._searched(_dll_of(need), need.machine).alike(module))

    def _among(self, need: Need, searched: Pool) -> Result | None:
        """Look for a DLL that has the symbol in every one of its copies."""
        asked = searched.modules if need.is_private else searched.worth_asking(need.selector)
        verdicts = []
        for name in dict.fromkeys(module.name.lower() for module in asked):
            group = searched.by_name[name]
            outcomes = {module: self._in_module(need, module) for module in group}
            results = [result for module in group if (result := outcomes[module])]
            failing = [m for m in group if (r := outcomes[m]) is None or r.status is not Status.OK]
            if results and failing:
                first = outcomes[failing[0]] or self.diagnosis.explain(
                    need, self._pool_of((failing[0],))
                )
                first = replace(
                    first, dll=group[0].name, copies=tuple(map(self.copies.of, failing))
                )
                verdicts.append(_with_paths(first, failing, group))
            elif results:
                verdicts.append(results[0])
        good = [verdict for verdict in verdicts if verdict.status is Status.OK]
        if len(good) > 1:
            return replace(good[0], matches=tuple(s for found in good for s in found.matches))
        return next(iter(good or verdicts), None)

    def _in_module(self, need: Need, module: Module) -> Result | None:
        selected = _select(need, module)
        if not selected:
            if not need.at_load and not need.is_private and module.select_linked_in(need.selector):
                summary = _about(module, "defined by an object in {library}")
                result = Result(need, Status.OK, dll=module.name, summary=summary)
                return _explain_failure_of_exported(result, module) if need.has_failed else result
            is_private = need.is_private and not need.has_failed
            if (is_private or need.selector.ordinal is not None) and module.image is None:
                wording = "ordinals and private exports cannot be checked without {dll}"
                return Result(
                    need, Status.UNCHECKED, dll=module.name, summary=_about(module, wording)
                )
            return None
        results = [self._obstacle(need, module, symbol) for symbol in selected]
        good = tuple(s for s, problem in zip(selected, results, strict=True) if problem is None)
        if not good:
            return results[0]
        copies = (self.copies.of(module),)
        result = Result(need, Status.OK, dll=module.name, matches=good, copies=copies)
        return _explain_failure_of_exported(result, module) if need.has_failed else result

    def _obstacle(self, need: Need, module: Module, symbol: Symbol) -> Result | None:
        """Find what keeps a selected symbol from being usable, if anything."""
        problem = partial(
            Result, need, status=Status.UNLINKABLE, dll=module.name, matches=(symbol,)
        )
        if not module.is_exported(symbol):
            summary = _about(module, "{library} offers it, but {dll} does not export it")
            return problem(summary=summary, matches=())
        if not need.is_private and not module.is_offered(symbol):
            summary = _about(module, "{dll} exports it, but {library} does not offer it")
            return problem(summary=summary)
        if need.lacks_dllimport and module.needs_dllimport(symbol, need.selector):
            summary = Message("exported as data, and referred to without `dllimport`")
            return problem(cause=Cause.NEEDS_DLLIMPORT, summary=summary)
        if symbol.forwarder and (trail := self.resolver.follow(module, symbol)).dead_end:
            summary = Message("it {route}", route=trail.dead_end)
            if trail.end in (Outcome.ABSENT, Outcome.DAMAGED):
                return problem(status=Status.UNCHECKED, summary=summary)
            remedy = "Export the forwarder's target, or correct the forwarder."
            return problem(status=Status.MISSING, summary=summary, remedy=remedy)
        return None

    def _elsewhere(self, need: Need, searched: Pool) -> Result:
        whole = self._around(searched, need.machine)
        is_movable = need.dll and _is_movable(need)
        for module in whole.worth_asking(need.selector) if is_movable else ():
            if module.name.lower() in searched.by_name:
                continue
            if found := tuple(s for s in _select(need, module) if module.is_exported(s)):
                dll = searched.modules[0].name if len(searched.modules) == 1 else need.dll
                remedy = (
                    "Link the consumer against {library}. To keep built consumers loading, leave a "
                    "forwarder in {old}."
                )
                return Result(
                    need,
                    Status.MOVED,
                    dll=dll,
                    summary=_about(module, "exported by {dll}, not by {old}", old=dll),
                    remedy=_about(module, remedy, old=dll),
                    matches=found,
                    candidates=found,
                )
        result = self.diagnosis.explain(need, searched, whole)
        if not need.at_load and not result.detail and searched.may_hide_link_names:
            result = replace(
                result,
                detail="its import library, which was not given, may offer it under this name",
            )
        if need.dll:
            return _with_paths(result, searched.modules, self.build.named(result.dll))
        return result

    def _absent_dll(self, need: Need, dll: str) -> Result:
        result = Result(need, Status.UNCHECKED, dll=dll)
        if is_assumed(dll, self.resolver.settings.assume):
            return replace(result, summary=Message("{dll} is assumed", dll=dll), assumed=True)
        whole = self._searched(None, need.machine)
        searchable = whole.worth_asking(need.selector) if _is_movable(need) else ()
        found = tuple(symbol for module in searchable for symbol in _select(need, module)[:1])
        summary = "{dll} is not among the inputs"
        remedy = "Add {dll} to the build's paths, or vouch for it with {option}."
        if renamed := whole.by_stable_name.get(stable_dll_name(dll)):
            summary = "{dll} is called {renamed} in this build, and the loader goes by the name"
            remedy = (
                "Rebuild the consumer. In a manifest, put `*` in place of the part that differs."
            )
        return replace(
            result,
            summary=Message(summary, dll=dll, renamed=renamed),
            detail=Message("{dll} exports it", dll=found[0].dll) if found else "",
            remedy=Message(remedy, dll=dll, option=command("--assume {}", dll) or "`--assume`"),
            candidates=found,
        )


def _wrong_machine(need: Need, named: list[Module]) -> Result:
    summary = Message(
        "{dll} is for {machines}, and the consumer is for {machine}",
        dll=need.dll or "the build",
        machines=tuple(sorted({module.machine for module in named})),
        machine=need.machine,
    )
    return Result(need, Status.MISSING, dll=need.dll, cause=Cause.WRONG_MACHINE, summary=summary)


def _other_configuration(need: Need, copies: Sequence[Module]) -> Result:
    summary = Message(
        "{dll} is only in the folder of another configuration: {paths}",
        dll=need.dll or copies[0].name,
        paths=tuple(module.path for module in copies),
    )
    remedy = "Build the DLL in the consumer's configuration too."
    return Result(need, Status.UNCHECKED, dll=need.dll, summary=summary, remedy=remedy)


def _about(module: Module, template: str, **facts: object) -> Message:
    """Make a message that may name a module as `{dll}`, and its import library as `{library}`."""
    return Message(template, dll=module.name, library=library_name(module), **facts)


def _dll_of(need: Need) -> str | None:
    return file_name(need.dll) if need.dll and need.at_load and "*" not in need.dll else need.dll


def _is_movable(need: Need) -> bool:
    """Whether an export of another DLL can be the one that is needed."""
    return need.selector.ordinal is None and not is_entry_point(need.selector.text)


def _select(need: Need, module: Module) -> list[Symbol]:
    selector = need.selector
    found = module.select(selector, as_loader=need.at_load)
    if need.has_failed and selector.patterns and selector.language == "msvc":
        # lld-link prints no linker name, but its text is exact in what a selector leaves open.
        found = {
            name: symbol
            for name, symbol in found.items()
            if signature_of(name)[:3] == selector.patterns[0][:3]
            and compare_texts(selector.text, demangle(name)).cause != "class-vs-struct"
        }
    return list(dict.fromkeys(found.values()))


def _explain_failure_of_exported(result: Result, module: Module) -> Result:
    if result.need.at_load:
        cause = None
        summary = "this {dll} exports it, so Windows probably loaded another copy"
        remedy = "Look for an older {dll} beside the program, on PATH or in memory."
    else:
        cause = Cause.NOT_ON_LINK_LINE
        summary = "{dll} exports it, so {library} is probably not on the link line"
        remedy = "Link {library}. If you do, check that the consumer is built for {machine}."
    return replace(
        result,
        cause=cause,
        summary=_about(module, summary),
        remedy=_about(module, remedy, machine=module.machine),
    )


def _with_paths(result: Result, failing: Sequence[Module], copies: list[Module]) -> Result:
    """Name the copies that fail, where the build has several of the DLL."""
    if len(copies) < 2 or len({module.name.lower() for module in copies}) > 1:
        return result
    return in_copies(result, failing)


def in_copies(result: Result, copies: Sequence[Module]) -> Result:
    """Add the paths of these copies to a result's summary."""
    paths = tuple(module.path for module in copies)
    return replace(result, summary=Message("{why}, in {paths}", why=result.summary, paths=paths))


def _unreadable(need: Need, damaged: list[Unreadable]) -> Result:
    summary = Message("{paths} could not be read", paths=tuple(file.path for file in damaged))
    remedy = "Build or download the damaged file again."
    return Result(need, Status.UNCHECKED, dll=need.dll, summary=summary, remedy=remedy)
