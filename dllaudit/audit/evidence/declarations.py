"""The evidence of the public headers as a consumer: is what they declare exported?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dllaudit.audit.checks.declared_needs import DeclaredNeeds, Doubt, names_in_companions
from dllaudit.audit.declared.index import Declarations
from dllaudit.audit.declared.promises import Promise, Promises
from dllaudit.audit.declared.shared import declarations_of
from dllaudit.audit.headers.definitions import Definitions
from dllaudit.audit.loader.copies import Copies
from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.problem import Circumstance, Problem, Result
from dllaudit.audit.public.tables import PublicTables
from dllaudit.audit.results import Evidence, NotChecked
from dllaudit.audit.rules import Check, Rule
from dllaudit.inputs.headers.header_set import HeaderSet
from dllaudit.model.build import Build, BuildHeaders, Copy, stable_dll_name
from dllaudit.model.headers import Header
from dllaudit.model.module import Module
from dllaudit.model.needs import HEADERS, Location, Need
from dllaudit.model.paths import base_name
from dllaudit.model.policy import Requirements
from dllaudit.prose import Message
from dllaudit.settings import Settings
from dllaudit.windows.flavours import flavour_of

_HOW_TO_RECORD = (
    "Whether what the headers newly declare is exported, as the old release's declarations are "
    "unknown. Give them with `--old-headers DIR`, or record them: "
    "`dllaudit exports OLD --headers DIR -o baseline.json.gz`"
)


def of_declarations(
    build: Build, headers: HeaderSet, requirements: Requirements, settings: Settings
) -> Evidence:
    """Hold a build against all that its headers declare."""
    check = _Check(build, headers, requirements, settings)
    evidence = check.evidence()
    evidence.checks.append(Check.DECLARATIONS)
    if not (evidence.results or evidence.problems) and check.dlls:
        evidence.note(["The functions that the headers define too, which are all they declare"])
    elif not (evidence.results or evidence.problems):
        summary = Message("the headers declare nothing that this build would have to export")
        remedy = "Give the library's public headers with `--headers`."
        nothing = Problem(Rule.NOTHING_CHECKED, summary, aspect=HEADERS, remedy=remedy)
        evidence.problems.append(replace(nothing, circumstance=Circumstance.UNCERTAIN))
    return evidence


def of_new_declarations(
    build: Build,
    headers: HeaderSet,
    old: Build,
    requirements: Requirements,
    settings: Settings,
) -> Evidence:
    """Hold a build against what its headers declare and the old release's, if known, did not."""
    if not _are_known(old.headers, headers):
        return Evidence(not_checked=[NotChecked(_HOW_TO_RECORD, needs_input=True)])
    return _Check(build, headers, requirements, settings).evidence(old.headers.parsed)


def _are_known(old: BuildHeaders, new: HeaderSet) -> bool:
    """A package may hold only a few of its headers, which would make the others look new."""
    if not old.parsed or old.origin != "own":
        return bool(old.parsed)
    then, now = ({base_name(each.name) for each in some} for some in (old.parsed, new.headers))
    return 2 * len(then & now) >= len(now)


class _Check:
    def __init__(
        self, build: Build, headers: HeaderSet, requirements: Requirements, settings: Settings
    ) -> None:
        self.headers, self.requirements, self.settings = headers, requirements, settings
        self.copies = Copies(build)
        self.every = needs_by_variant(build, headers, requirements, settings)
        self.dlls = {stable_dll_name(dll) for needs in self.every for dll in needs.dlls}

    def evidence(self, old: Sequence[Header] | None = None) -> Evidence:
        evidence, older = Evidence(), set[object]()
        doubts: dict[Doubt, dict[object, str]] = defaultdict(dict)
        for needs in filter(self._is_of_the_library, self.every):
            earlier = None
            if old is not None:
                machine = needs.declarations.machine
                earlier = Promises(Declarations(old, self.headers.types, machine))
            # The DLLs that export nothing declared, although they should.
            idle: dict[Module, None] = {}
            for promise, need in needs:
                is_exported = isinstance(need, Need) and not need.selector.patterns
                if not is_exported and self._is_of_dll_elsewhere(promise, needs):
                    need = Doubt.OTHER_VARIANT
                if earlier and needs.promises.is_also_in(promise, earlier):
                    older.update(() if is_exported or isinstance(need, Doubt) else [_id(promise)])
                elif isinstance(need, Need):
                    evidence.results.append(self._result(need, needs.matcher))
                    is_idle = evidence.results[-1].is_problem and not needs.dlls
                    idle |= dict.fromkeys(_suspects(needs.build) if is_idle else ())
                elif owner := self._idle_owner(promise, need, needs):
                    idle[owner] = None
                else:
                    doubts[need][_id(promise)] = _label(promise, need, needs)
            evidence.record(Check.IMPORTS, map(_exports_nothing, idle), self.copies)
        evidence.not_checked += _notes(doubts, len(older))
        evidence.not_checked += _unread(self.headers.headers)
        return evidence

    def _is_of_the_library(self, needs: DeclaredNeeds) -> bool:
        """A launcher for another machine, or another library's debug twin, is not."""
        return not self.dlls or not self.dlls.isdisjoint(needs.build.by_stable_name)

    def _is_of_dll_elsewhere(self, promise: Promise, needs: DeclaredNeeds) -> bool:
        """Whether a DLL exports it that was not built for this machine and flavour."""
        others = (other for other in self.every if other is not needs)
        dlls = [(other, dll) for other in others for dll in other.dlls_with(promise)]
        return bool(dlls) and not any(needs.has_twin_of(dll, other) for other, dll in dlls)

    def _idle_owner(self, promise: Promise, doubt: Doubt, needs: DeclaredNeeds) -> Module | None:
        macro = needs.promises.annotation(promise) if doubt is Doubt.OTHER_DLL else None
        return needs.owner_of(macro, self.requirements.macros) if macro else None

    def _result(self, need: Need, matcher: Matcher) -> Result:
        result = matcher.match(need)
        if not result.is_problem and len(self.every) == 1:
            return result
        copies = result.copies or matcher.copies_for(need, result.dll, None)
        # The matcher knows only this machine and flavour, and labels must tell all copies apart.
        return replace(result, copies=tuple(each for c in copies for each in self._labelled(c)))

    def _labelled(self, copy: Copy) -> tuple[Copy, ...]:
        if found := self.copies.at(None, copy.path, None):
            return found
        if copy.label or len(self.every) == 1:
            return (copy,)
        # No one DLL is at fault, and so only this tells the reader where to look.
        return (
            copy._replace(label=f"the {copy.machine} {copy.flavour} build", has_namesakes=True),
        )


def needs_by_variant(
    build: Build, headers: HeaderSet, requirements: Requirements, settings: Settings
) -> list[DeclaredNeeds]:
    """Give the needs for each machine and flavour, as an `#if` may be on for only one."""
    variants = defaultdict(list)
    for module in build.modules:
        variants[module.machine, flavour_of(module)].append(module)
    parts = [replace(build, modules=modules) for modules in variants.values()]
    tables = PublicTables(requirements.policies)
    # An index can be large, so it is read before the headers fill the memory.
    static = names_in_companions(build)
    macros = Definitions(headers)
    return [
        DeclaredNeeds(
            Promises(declarations_of(headers, part)),
            Matcher(part, settings),
            tables,
            macros,
            static,
        )
        for part in (parts if len(parts) > 1 else [build])
    ]


def _suspects(build: Build) -> list[Module]:
    """List the DLLs that may be the library, where none exports anything declared."""
    dlls = [module for module in build.modules if not module.name.lower().endswith(".exe")]
    return [module for module in dlls if not module.exports] or dlls or build.modules


def _id(promise: Promise) -> object:
    """Equal for one promise on every machine."""
    return promise.entity.declaration, promise.instantiation


def _label(promise: Promise, doubt: Doubt, needs: DeclaredNeeds) -> str:
    """Name the macro or the test that is in doubt, or else the declaration."""
    if doubt is Doubt.OTHER_DLL:
        return needs.promises.annotation(promise) or ""
    if doubt is Doubt.OPTION:
        return min(needs.open_tests(promise)[0])
    return needs.promises.signature(promise).qualified_name


def _notes(doubts: dict[Doubt, dict[object, str]], older: int) -> Iterator[NotChecked]:
    if older:
        wording = (
            "{count:declaration} not exported, which the old release declared too. "
            "For the list, run `dllaudit check BUILD --headers DIR --declared`"
        )
        yield NotChecked(Message(wording, count=older), needs_input=True)
    for doubt, labels in doubts.items():
        text = Message(
            "{count:declaration} not exported, {why}", count=len(labels), why=doubt.value
        )
        yield NotChecked(text, needs_input=True, names=tuple(labels.values()))


def _unread(headers: Sequence[Header]) -> Iterator[NotChecked]:
    for header in headers:
        for why, line in header.contents.problems[:1]:
            place = Location(header.name, line)
            text = Message("Some declarations of {place}: {why}", place=str(place), why=why)
            yield NotChecked(text, needs_input=True)


def _exports_nothing(module: Module) -> Problem:
    return Problem(
        Rule.NO_DECLARATION_EXPORTED,
        Message("{dll} exports none of what its headers declare"),
        module.name,
        path=module.path,
        location=Location(module.path),
    )
