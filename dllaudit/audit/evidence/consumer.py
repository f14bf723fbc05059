"""The evidence of a consumer: whether it links and loads with one build."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.checks.linking.log import cut_off_problems, other_error_notes
from dllaudit.audit.checks.linux import without_linux_names
from dllaudit.audit.checks.loading.imports import (
    absence_notes,
    absence_problems,
    load_problems,
    requirement_notes,
)
from dllaudit.audit.compare.history import History
from dllaudit.audit.compare.successors import Pairings
from dllaudit.audit.layouts import names_of
from dllaudit.audit.loader.copies import Copies
from dllaudit.audit.loader.graph import Edge, LoadGraph, load_graph
from dllaudit.audit.loader.resolver import Resolver, file_name
from dllaudit.audit.loader.search_order import Outcome
from dllaudit.audit.match.foreign_names import ForeignNames
from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.problem import Circumstance, Problem, Result
from dllaudit.audit.results import Evidence, NotChecked
from dllaudit.audit.rules import Check, Rule, Status
from dllaudit.model.binary import Import
from dllaudit.model.build import Build, real_path_of
from dllaudit.model.module import Module
from dllaudit.model.needs import Consumer, Location, Need
from dllaudit.model.paths import base_name
from dllaudit.model.policy import Party, Requirements
from dllaudit.prose import Message, listing
from dllaudit.settings import Settings
from dllaudit.windows.dlls import is_assumed, is_system_dll

if TYPE_CHECKING:
    from dllaudit.audit.checks.layout_changes import LayoutCheck
    from dllaudit.inputs.headers.header_set import HeaderSet


class ConsumerAudit(NamedTuple):
    """One consumer against one build."""

    consumer: Consumer
    evidence: Evidence
    # What it loads, without the imports that already have a failing result.
    graph: LoadGraph

    def without_known_failures(self, graph: LoadGraph) -> LoadGraph:
        """Take the imports out of a graph that a result of this consumer reports."""
        own = {real_path_of(module) for module in self.consumer.binaries}
        problems = (result for result in self.evidence.results if result.is_problem)
        # For each import, the paths of the copies that lack it. An absent DLL has none.
        known: dict[tuple[str, str], set[str | None]] = defaultdict(set)
        for result in problems:
            name = file_name(result.need.dll or "").lower()
            known[name, result.symbol].update(copy.path for copy in result.copies)

        def rest(edge: Edge) -> Edge | None:
            if not known or real_path_of(edge.importer) not in own:
                return edge
            dll = edge.dll.lower()
            if edge.outcome is not Outcome.FOUND:
                return None if (dll, edge.imports[0].label) in known else edge
            path = edge.provider and edge.provider.path

            def is_new(entry: Import) -> bool:
                return path not in known.get((dll, entry.label), ())

            return edge._replace(
                lacking=list(filter(is_new, edge.lacking)),
                forwarded=[pair for pair in edge.forwarded if is_new(pair[0])],
            )

        return replace(graph, edges=[edge for edge in map(rest, graph.edges) if edge])


# What the note on an object's references to Windows and Python starts with.
TAKEN_AS_FOREIGN = "Taken for names of Windows or Python"


class ConsumerCheck:
    """Audits consumers against one build, with what an earlier build adds if there is one."""

    def __init__(
        self,
        build: Build,
        settings: Settings,
        previous: Build | None = None,
        headers: "HeaderSet | None" = None,
    ) -> None:
        self.build = build
        self.headers = headers
        self.settings = settings
        self.matcher = Matcher(build, settings)
        self.pairings = Pairings(build)
        self.history = History(previous, build, self.pairings) if previous else None
        earlier = [Matcher(previous, settings)] if previous else []
        self.foreign = ForeignNames(self.matcher, *earlier)
        self.layouts: LayoutCheck | None = None
        if settings.layouts:
            from dllaudit.audit.checks import layout_changes

            self.layouts = layout_changes.LayoutCheck(build, settings, previous)

    def of_consumer(self, party: Party, is_whole: bool = False) -> ConsumerAudit:
        """Check a party's needs, the layouts that it relies on, and all that it loads.

        With `is_whole` the build is all that ships, so a DLL that is absent further down is a
        problem. Otherwise that is not checked.
        """
        consumer = party.consumer
        assert consumer is not None
        evidence, copies = self._needs(consumer), Copies(self.build, consumer.binaries)
        results = evidence.results
        audit = ConsumerAudit(consumer, evidence, self._graph(consumer, results))
        graph = audit.without_known_failures(audit.graph)
        problems = [*unreadable_parts(consumer), *self._stand_ins(results), *load_problems(graph)]
        # With nothing else to check, it is a fault to need nothing from the build.
        if not (party.policy and party.policy.limits_exports):
            problems += _idle_problems(consumer, results)
        if is_whole:
            problems += absence_problems(graph)
        else:
            evidence.not_checked += absence_notes(graph)
        evidence.not_checked += requirement_notes(graph)
        evidence.record(Check.ENTRIES if consumer.is_manifest else Check.IMPORTS, problems, copies)
        evidence.files.append(consumer.name)
        evidence.assumed += (dll for dll in graph.assumed if not is_system_dll(dll))
        evidence.note(other_error_notes(consumer), needs_input=True)
        dlls = {result.dll for result in results if result.dll}
        evidence.depths += names_of(module for dll in dlls for module in self.build.named(dll))
        if self.layouts:
            seen = self.layouts.of_consumer(consumer)
            evidence.add(replace(seen, problems=[]))
            evidence.record(Check.LAYOUTS, seen.problems, copies)
        evidence.problems = [replace(p, consumers=(consumer.name,)) for p in evidence.problems]
        return audit._replace(graph=graph)

    def _needs(self, consumer: Consumer) -> Evidence:
        evidence = Evidence()
        binaries = {Location(module.path): module for module in consumer.binaries}
        foreign = []
        needs, evidence.not_checked = without_linux_names(consumer, self.foreign.matchers)
        for position, need in enumerate(needs):
            self.settings.progress(f"Checking {consumer.name}", position, len(needs))
            if need.at_load and need.dll and self._is_met_outside(consumer, file_name(need.dll)):
                if is_system_dll(file_name(need.dll)):
                    evidence.assumed.append(need.dll)
            elif consumer.is_unlinked and not need.at_load and (origin := self._origin(need)):
                if origin != "runtime":
                    foreign.append(need.selector.text)
            else:
                importer = binaries.get(need.location) if need.location else None
                evidence.results += self._results(self._settled(need), importer)
        if foreign:
            evidence.not_checked.append(
                NotChecked(TAKEN_AS_FOREIGN, needs_input=True, names=tuple(foreign))
            )
        evidence.assumed += [r.dll for r in evidence.results if r.assumed and r.dll]
        return evidence

    def _origin(self, need: Need) -> str | None:
        """Tell whose a name is that an object refers to, unless the build should have it."""
        origin = self.foreign.origin(need)
        # A library may have a name in common with Windows, but hardly with the runtime.
        if origin not in (None, "runtime") and self.headers and need.selector.wanted:
            from dllaudit.audit.headers.results import declares

            return None if declares(self.headers, self.build, need.selector.wanted) else origin
        return origin

    def _settled(self, need: Need) -> Need:
        """Rule out a Linux consumer's other libraries for a name that the headers declare."""
        linux = need.selector.linux
        if not (self.headers and linux and need.linux_libraries):
            return need
        if self.matcher.exports_for(need) or self.matcher.linux.named_after(need):
            return need
        from dllaudit.audit.headers.results import declares

        is_declared = any(declares(self.headers, self.build, each) for each in linux.readings())
        return need._replace(linux_libraries=()) if is_declared else need

    def _results(self, need: Need, importer: Module | None) -> list[Result]:
        """Give a need one result, or one for each failing copy where the copies fare differently.

        A waiver for what became of it in one copy then hides nothing in the next.
        """
        result = self._with_history(self.matcher.match(need, importer), importer)
        if need.has_failed:
            return [result]
        # A binary asks for one copy. Any other need is one of every machine and flavour.
        is_there = any(copy.path for copy in result.copies)
        history = None if importer else self.history
        gone = history.in_dropped_copies(need, self.matcher) if history and is_there else []
        if not result.is_problem:
            twins = self.matcher.twins_lacking(result) if result.status is Status.OK else []
            if result.status is Status.OK and not (importer or gone):
                gone = self.matcher.only_for_debugging(result)
            return [self._in_copy(need, twin) for twin in twins] or gone or [result]
        return self._by_copy(result, importer) + gone

    def _by_copy(self, result: Result, importer: Module | None) -> list[Result]:
        need = result.need
        copies = self.matcher.resolver.copies(result.dll or "", need.machine, importer)
        if len(copies) < 2 or result.status is Status.UNCHECKED:
            return [result]
        failing = [found for copy in copies if (found := self._in_copy(need, copy)).is_problem]
        is_same = {(r.status, *r.copies) for r in failing} == {
            (result.status, copy) for copy in result.copies
        }
        return [result] if is_same or not failing else failing

    def _in_copy(self, need: Need, copy: Module) -> Result:
        return self._with_history(self.matcher.match_in(need, copy), None, [copy])

    def _with_history(
        self, matched: Result, importer: Module | None, copies: list[Module] | None = None
    ) -> Result:
        need, result = matched.need, matched
        if self.history and result.status in (Status.OK, Status.CHANGED, Status.MISSING):
            is_ok = result.status is Status.OK
            dll = result.dll if is_ok or need.dll else None
            copies = copies or self.matcher.resolver.copies(dll, need.machine, importer)
            result = (self.history.review if is_ok else self.history.explain)(result, copies)
        if not result.copies and result.is_problem:
            found = matched.copies or self.matcher.copies_for(need, result.dll, importer)
            return replace(result, copies=found)
        return result

    def _is_met_outside(self, consumer: Consumer, dll: str) -> bool:
        """An import from Windows or from the consumer's package, unless the build has that DLL."""
        if consumer.is_manifest or self.build.named(dll) or self.build.damaged(dll):
            return False
        return dll.lower() in consumer.own_dlls or is_system_dll(dll)

    def _graph(self, consumer: Consumer, results: list[Result]) -> LoadGraph:
        """From its binaries, and from the DLLs that would serve what is not linked yet."""
        resolver = Resolver(self.build.loadable, self.settings, consumer.binaries)
        own = {Location(module.path) for module in consumer.binaries}
        unlinked = [result for result in results if result.need.location not in own]
        roots: dict[Module, None] = dict.fromkeys(consumer.binaries)
        for result in unlinked:
            for dll in dict.fromkeys([result.dll, *(symbol.dll for symbol in result.matches)]):
                copies = resolver.copies(dll, result.need.machine) if dll else []
                roots.update(dict.fromkeys(copies))
                forwarders = (s for s in result.matches if s.forwarder and s.dll == dll)
                trails = (resolver.follow(copy, s) for s in forwarders for copy in copies)
                roots.update(dict.fromkeys(module for t in trails for module in t.modules))
        return load_graph(resolver, list(roots))

    def _stand_ins(self, results: list[Result]) -> Iterator[Problem]:
        """Among DLLs, an import library alone is more likely a leftover than a stand-in."""
        served = (result for result in results if result.status is Status.OK and result.dll)
        choices = dict.fromkeys(
            tuple(dict.fromkeys([result.dll, *(symbol.dll for symbol in result.matches)]))
            for result in served
        )
        for dlls in choices if self.build.has_images else ():
            copies = [copy for dll in dlls for copy in self.build.named(dll)]
            if any(copy.image and copy.libraries for copy in copies):
                continue
            for copy in copies:
                is_there = self.build.loadable.named(copy.name)
                if not is_there and not is_assumed(copy.name, self.settings.assume):
                    yield Problem(
                        Rule.DLL_NOT_FOUND,
                        Message(
                            "{dll} is not among the inputs, only its import library {library}",
                            library=copy.path,
                        ),
                        copy.name,
                        location=Location(copy.path),
                        circumstance=Circumstance.STAND_IN,
                    )


def unreadable_parts(consumer: Consumer) -> Iterator[Problem]:
    """Report the parts of a consumer whose needs are unknown."""
    yield from cut_off_problems(consumer.cut_off, consumer.path)
    for file in consumer.unreadable:
        yield Problem(
            Rule.UNREADABLE_FILE,
            Message("{path}: {reason}, so its needs are unknown", reason=file.reason),
            importers=(base_name(file.path),),
            circumstance=None if file.is_damaged else Circumstance.UNCERTAIN,
        ).in_file(file.path)


def _idle_problems(consumer: Consumer, results: list[Result]) -> Iterator[Problem]:
    """Report a consumer that needs nothing from the build, as a pass would say nothing."""
    if not consumer.may_need_nothing and all(result.assumed for result in results):
        yield Problem(
            Rule.NOTHING_CHECKED,
            Message("{name} needs nothing from the DLLs of this build", name=consumer.name),
            importers=(base_name(consumer.name),),
            location=Location(consumer.path),
        )


def unseen_notes(build: Build, results: list[Result]) -> list[str]:
    """Name the needed DLLs of which only the file, or only the import library, was read."""
    used = [module for dll in {r.dll for r in results if r.dll} for module in build.named(dll)]
    notes = []
    if alone := sorted({module.name for module in used if not module.libraries}):
        notes.append(f"Import libraries: none is among the inputs for {listing(alone)}")
    if absent := sorted({module.name for module in used if not module.image}):
        notes.append(f"The DLL itself: only an import library was read for {listing(absent)}")
    return notes


def of_headers(
    build: Build,
    headers: "HeaderSet | None",
    requirements: Requirements,
    settings: Settings,
    old: Build | None = None,
) -> Evidence | None:
    """Hold a build against what its headers declare, or declare since `old`.

    None unless they are a consumer.
    """
    if headers is None or (requirements.consumers and not (settings.declared or old)):
        return None
    from dllaudit.audit.evidence.declarations import of_declarations, of_new_declarations

    if old:
        return of_new_declarations(build, headers, old, requirements, settings)
    return of_declarations(build, headers, requirements, settings)


def explained(
    evidence: Evidence, build: Build, headers: "HeaderSet | None", requirements: Requirements
) -> Evidence:
    """Add what the headers say of each result, if there are headers."""
    if headers is None:
        return evidence
    from dllaudit.audit.headers.results import with_headers

    return with_headers(evidence, build, headers, requirements)
