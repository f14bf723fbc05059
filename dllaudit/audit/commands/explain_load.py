"""`explain` for a failure to load: what `deps` finds, given that the failure did happen."""

from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from dllaudit.audit.checks.files import unreadable_problem
from dllaudit.audit.checks.loading import suspects
from dllaudit.audit.checks.loading.side_by_side import absent_assembly
from dllaudit.audit.commands.deps import Deps
from dllaudit.audit.evidence.build import Loading, of_loading
from dllaudit.audit.evidence.consumer import explained
from dllaudit.audit.judge import Terms, judge
from dllaudit.audit.loader.search_order import Outcome
from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.problem import Circumstance, Problem, Result
from dllaudit.audit.results import Evidence, together
from dllaudit.audit.rules import Rule, Status
from dllaudit.inputs.consumers.texts import needs_in_dialogs
from dllaudit.model.build import Build
from dllaudit.model.messages import FailedLoad, WinError
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.model.paths import base_name
from dllaudit.model.policy import Requirements
from dllaudit.model.surroundings import Surroundings
from dllaudit.prose import Message, count_of, listing
from dllaudit.settings import Settings
from dllaudit.windows.assemblies import assembly_with

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet

# The faults that can end in each error, likeliest first.
_CAUSES = {
    WinError.NO_MODULE: (
        Rule.WRONG_PYTHON,
        Rule.PACKAGE_MISMATCH,
        Rule.DLL_NOT_FOUND,
        Rule.NOT_ON_SEARCH_PATH,
        # Windows passes over a DLL for another machine, and may then report none.
        Rule.WRONG_MACHINE,
    ),
    WinError.NO_PROCEDURE: (
        Rule.SHADOWED_DLL,
        Rule.PACKAGE_MISMATCH,
        Rule.IMPORT_NOT_FOUND,
        Rule.RUNTIME_TOO_OLD,
        Rule.WINDOWS_TOO_OLD,
        Rule.WRONG_PYTHON,
        Rule.BROKEN_FORWARDER,
        Rule.UNSORTED_NAMES,
    ),
    WinError.BAD_FORMAT: (Rule.WRONG_MACHINE, Rule.UNREADABLE_FILE),
    WinError.INIT_FAILED: (Rule.RUNTIME_TOO_OLD, Rule.WRONG_PYTHON),
}
# An old runtime either lacks an export, or has them all and crashes.
_RUNTIME_LACKS_EXPORTS = {WinError.NO_PROCEDURE: True, WinError.INIT_FAILED: False}
_ANY_CAUSE = tuple(dict.fromkeys(rule for rules in _CAUSES.values() for rule in rules))


def explain_load(
    failures: list[FailedLoad],
    path: str,
    build: Build,
    surroundings: Surroundings,
    requirements: Requirements,
    settings: Settings,
    headers: "HeaderSet | None" = None,
    show_tree: bool = False,
) -> Deps:
    """Load what each message names, and put first the problems that can end in its error."""
    surroundings = replace(surroundings, has_failed=True)

    @cache
    def loading_of(*modules: Module) -> Loading:
        return of_loading(Build(build.label, [*modules]), build, settings, surroundings)

    evidence = Evidence()
    for failure in failures:
        place = Location(path, failure.error.line)
        loading = loading_of(*failure.modules)
        case = _LoadFailure(failure, place, loading, given=build, settings=settings)
        evidence.add(case.evidence())
    evidence.results = list({(r.key, r.dll): r for r in evidence.results}.values())
    targets = list(dict.fromkeys(module for failure in failures for module in failure.modules))
    loaded, graph, _ = loading_of(*targets)
    whole = _with_libraries(loaded, build)
    evidence = explained(evidence, whole, headers, requirements)
    evidence.results = list(map(_for_a_loader, evidence.results))
    against = build.label or listing([module.name for module in targets]) or "the environment"
    scope = f"{count_of(len(failures), 'failure')} in {base_name(path)} against {against}"
    verdict = judge([evidence], Terms()).verdict
    return Deps.of(
        verdict, command="explain", build=whole, scope=scope, graph=graph, show_tree=show_tree
    )


def _with_libraries(loaded: Build, given: Build) -> Build:
    """Add the given import libraries, which cannot be loaded but tell what a DLL exports."""
    modules = list(dict.fromkeys([*given.modules, *loaded.modules]))
    return replace(given, label=given.label or loaded.label, modules=modules)


def _for_a_loader(result: Result) -> Result:
    """Advise as for a lost export: the importer did link, unless a header shows otherwise."""
    if result.status is Status.MISSING and result.cause is None and result.declaration is None:
        return replace(result, remedy=Rule.IMPORT_NOT_FOUND.advice)
    return result


class _LoadFailure:
    """One message, and the loading of what it names."""

    def __init__(
        self,
        failure: FailedLoad,
        place: Location,
        loading: Loading,
        given: Build,
        settings: Settings,
    ) -> None:
        self.error, self.absent, self.place = failure.error, failure.absent, place
        self.damaged = failure.damaged
        self.graph, self.observed = loading.graph, loading.evidence
        self.build = _with_libraries(loading.build, given)
        self.settings = settings
        self.causes = _CAUSES.get(self.error.code, ()) if self.error.code else _ANY_CAUSE

    def evidence(self) -> Evidence:
        if self.damaged:
            return Evidence(problems=list(map(unreadable_problem, self.damaged)))
        problems, not_checked = self.observed.problems, []
        if self.absent and self.graph.parents:
            not_checked.append(f"{self.absent}, which the message names and the inputs do not have")
        if self.error.code in (WinError.NO_PROCEDURE, WinError.INIT_FAILED):
            # Windows had found every DLL by then, in places that are not among the inputs.
            absent = [problem for problem in problems if self._is_unfound(problem)]
            problems = [problem for problem in problems if not self._is_unfound(problem)]
            if names := sorted({problem.dll for problem in absent if problem.dll}):
                not_checked.append(self._unfound_note(listing(names, 30)))
        fitting = sorted(filter(self._fits, problems), key=self._rank)
        others = [problem for problem in problems if not self._fits(problem)]
        if not any(map(_is_proof, fitting)):
            preloaded = suspects.preloaded_problems(self.graph, self.build, self.settings)
            fitting += filter(self._fits, preloaded)
            fitting = list(map(_suspected, fitting))
        results = self.observed.results
        if self.error.symbol:
            fitting, results = self._entry_point(fitting)
        elif not fitting:
            fitting = [replace(self._guess(), location=self.place)]
        problems = list(map(_without_assume, fitting + others))
        evidence = together(replace(self.observed, results=results, problems=problems))
        evidence.note(not_checked, needs_input=True)
        return evidence

    def _unfound_note(self, names: str) -> str:
        if self.graph.surroundings.has_search_order:
            return f"What is in no folder that is searched, which would be WinError 126: {names}"
        return f"What is needed and the inputs lack: {names}"

    def _rank(self, problem: Problem) -> int:
        return self.causes.index(problem.rule) if problem.rule in self.causes else len(self.causes)

    def _fits(self, problem: Problem) -> bool:
        """Whether a problem can end in the error of this message."""
        error = self.error
        # A delay import that fails raises an exception of its own, later.
        if problem.circumstance is Circumstance.DELAYED:
            return False
        if error.symbol:
            return error.symbol in (*problem.symbols, problem.subject)
        if error.code is WinError.SIDE_BY_SIDE:
            return problem.rule is Rule.DLL_NOT_FOUND and bool(assembly_with(problem.dll or ""))
        if error.file and error.code is WinError.NO_MODULE:
            return problem.rule in self.causes and (problem.dll or "").lower() == error.file.lower()
        if error.code is WinError.BAD_FORMAT and problem.rule is Rule.DLL_NOT_FOUND:
            return any(
                e.outcome is Outcome.DAMAGED and e.dll == problem.dll for e in self.graph.edges
            )
        if error.code is WinError.NO_MODULE:
            return self._is_unfound(problem) or (
                problem.rule in self.causes and not problem.symbols
            )
        if problem.rule is Rule.RUNTIME_TOO_OLD and error.code in _RUNTIME_LACKS_EXPORTS:
            return bool(problem.symbols) == _RUNTIME_LACKS_EXPORTS[error.code]
        return problem.rule in self.causes

    def _is_unfound(self, problem: Problem) -> bool:
        """Whether the problem is of an absent DLL, and not of one that lacks symbols."""
        if problem.rule in (Rule.RUNTIME_TOO_OLD, Rule.WINDOWS_TOO_OLD, Rule.PACKAGE_MISMATCH):
            return (problem.dll or "").lower() in self._absent_dlls
        return problem.rule in (Rule.DLL_NOT_FOUND, Rule.NOT_ON_SEARCH_PATH)

    @cached_property
    def _absent_dlls(self) -> set[str]:
        return {edge.dll.lower() for edge in self.graph.edges if edge.outcome is Outcome.ABSENT}

    def _guess(self) -> Problem:
        """Name the likeliest cause, where the files show no problem that fits."""
        error = self.error
        if error.code and error.code in suspects.REFUSALS:
            return suspects.refusal(error.code)
        if error.code is WinError.SIDE_BY_SIDE:
            return absent_assembly(self.graph) or suspects.unexplained(error, self.graph)
        if error.file and error.code is WinError.NO_PROCEDURE:
            problem = suspects.platform_entry_point(error, self.graph)
            return problem or suspects.unexplained(error, self.graph)
        if error.file:
            return suspects.absent_dll(error.file, self.graph, self.build)
        if error.code is WinError.NO_MODULE and (self.absent or "").lower().endswith(".dll"):
            wording = "{dll} itself is probably what is absent: it is not among these files"
            remedy = "Install it, or give the folder that has it."
            return Problem(Rule.DLL_NOT_FOUND, Message(wording), self.absent, remedy=remedy)
        is_absence = error.code in (WinError.NO_MODULE, None)
        runtime = suspects.uninstalled_runtime(self.graph) if is_absence else None
        return runtime or suspects.unexplained(error, self.graph)

    def _entry_point(self, fitting: list[Problem]) -> tuple[list[Problem], list[Result]]:
        """Give the dialog's symbol a result, unless a problem already accounts for it."""
        [need] = needs_in_dialogs([self.error], self.place.path)
        own = [result for result in self.observed.results if result.symbol == need.selector.text]
        rest = [result for result in self.observed.results if result.symbol != need.selector.text]
        if own:
            need = need._replace(consumer=own[0].need.consumer)
            return fitting, [replace(own[0], need=need, circumstance=None), *rest]
        if fitting:
            return fitting, rest
        # The dialog's file may be the importer of an ordinal, and then its imports name the DLL.
        edges = (e for e in self.graph.edges if any(map(self.error.is_about, e.imports)))
        if need.dll and (edge := next(edges, None)):
            need = need._replace(dll=edge.dll)
        result = Matcher(self.build, self.settings).match(need)
        problem = None if result.matches else suspects.platform_entry_point(self.error, self.graph)
        if problem:
            return [replace(problem, location=self.place)], rest
        return [], [result, *rest]


def _without_assume(problem: Problem) -> Problem:
    """Replace the advice to use `--assume`, which mends nothing once loading has failed."""
    if problem.rule is Rule.DLL_NOT_FOUND and not problem.remedy:
        return replace(problem, remedy="Put it beside the program, or install what it belongs to.")
    return problem


def _is_proof(problem: Problem) -> bool:
    """Whether it makes loading fail, as opposed to putting it at risk."""
    return problem.circumstance is None and problem.rule is not Rule.NOT_ON_SEARCH_PATH


def _suspected(problem: Problem) -> Problem:
    """Blame what is only a risk to `deps`, which does not know that loading failed."""
    summary = Message("probably the cause: {risk}", risk=problem.summary)
    return replace(problem, summary=summary, circumstance=None, did_fail=True)
