"""Faults that only an earlier build shows, and which faults are new since then."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from dllaudit.audit.compare.names import DllChanges
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.binary import machines_agree
from dllaudit.model.build import Build, stable_dll_name
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.prose import Message
from dllaudit.windows.flavours import flavour_of

_LACKING_IMPORTS = (Rule.IMPORT_NOT_FOUND, Rule.SHADOWED_DLL, Rule.RUNTIME_TOO_OLD)


def change_problems(dll: DllChanges, new: Build) -> Iterator[Problem]:
    """Report what a DLL lost besides names: its machine, its file, or its library's offers."""
    before, after = dll.old, dll.new
    if before is None or after is None:
        return
    if not machines_agree(before.machine, after.machine):
        yield Problem(
            Rule.WRONG_MACHINE,
            Message("{dll} was for {old}, and is for {new}"),
            after.name,
            old=before.machine,
            new=after.machine,
        ).in_file(after.path)
    if before.image and not after.image and new.has_images:
        yield Problem(
            Rule.DLL_NOT_FOUND,
            Message(
                "{dll} is gone, and only its import library is left: {library}", library=after.path
            ),
            after.name,
            location=Location(after.path),
        )
    if before.libraries and _lacks_its_library(after, new):
        yield Problem(
            Rule.STALE_IMPORT_LIBRARY,
            Message("{dll} no longer comes with its import library, though other DLLs do"),
            after.name,
            symbols=tuple(s.label for s in before.exports if before.is_offered(s)),
            aspect="absent",
            remedy="Ship the import library again. Consumers cannot link without it.",
        ).in_file(after.path)
    if before.libraries and after.libraries:
        kept = ((s, after.by_name[n]) for n, s in before.by_name.items() if n in after.by_name)
        if lost := [a.label for b, a in kept if not after.is_offered(a) and before.is_offered(b)]:
            yield Problem(
                Rule.STALE_IMPORT_LIBRARY,
                Message("{path} no longer offers {symbols:export}"),
                after.name,
                symbols=tuple(lost),
                aspect="incomplete",
            ).in_file(after.libraries[0].path)


def _lacks_its_library(dll: Module, build: Build) -> bool:
    """Whether it has no import library, in a build that was given with its libraries."""
    if dll.libraries or not dll.exports or not dll.name.lower().endswith(".dll"):
        return False
    linkable = [module for module in build.modules if module.libraries]
    # A library is paired with one copy, and serves the others too.
    copies = (m for m in linkable if m.name.lower() == dll.name.lower())
    return bool(linkable) and not any(machines_agree(m.machine, dll.machine) for m in copies)


class KnownProblems:
    """Tells new problems from the old build's, by importer and symbol, so that none is hidden."""

    def __init__(self, problems: Iterable[Problem], old: Build, renamed: Mapping[str, str]) -> None:
        """`renamed` has the new names of binaries, where they differ."""
        self.renamed = renamed
        # A binary that the old build has in one flavour only is compared with either.
        self.in_both_flavours = {
            name
            for name, copies in old.by_stable_name.items()
            if len(set(map(flavour_of, copies))) > 1
        }
        problems = list(problems)
        self.dependents: dict[object, set[str]] = defaultdict(set)
        for problem in problems:
            self.dependents[self._identity(problem, None)] |= problem.dependents
        self.counts = Counter(
            (self._identity(problem, symbol), problem.circumstance is None)
            for problem in problems
            for symbol in problem.symbols or (None,)
        )

    def split(self, problems: Iterable[Problem]) -> tuple[list[Problem], list[Problem]]:
        """Return the new problems and the old ones. One with symbols may be in both."""
        fresh, old = [], []
        for problem in problems:
            known = {symbol: self._take(problem, symbol) for symbol in problem.symbols or (None,)}
            if not all(known.values()):
                fresh.append(
                    replace(problem, symbols=tuple(s for s in problem.symbols if not known[s]))
                )
            if any(known.values()):
                old.append(replace(problem, symbols=tuple(s for s in problem.symbols if known[s])))
        return fresh, old

    def _take(self, problem: Problem, symbol: str | None) -> bool:
        """Each old fault answers for one new one, as a DLL can have copies, and none graver."""
        identity = self._identity(problem, symbol)
        if not problem.dependents <= self.dependents[self._identity(problem, None)]:
            return False
        for was_grave in (False, True) if problem.circumstance else (True,):
            if self.counts[identity, was_grave]:
                self.counts[identity, was_grave] -= 1
                return True
        return False

    def _identity(self, problem: Problem, symbol: str | None) -> tuple[object, ...]:
        files = (name or "" for name in (problem.dll, problem.importer))
        names: list[object] = [stable_dll_name(self.renamed.get(name, name)) for name in files]
        flavours = [] if self.in_both_flavours.isdisjoint(names) else problem.copies
        names += (copy.machine for copy in problem.copies)
        names += (copy.flavour for copy in flavours)
        # A lacking import is the same fault, whichever rule gives the reason for it.
        if symbol and problem.rule in _LACKING_IMPORTS:
            return Rule.IMPORT_NOT_FOUND, *names, symbol
        if problem.is_of_layout:
            return problem.key, problem.new, symbol, *names[2:]
        return problem.rule, *names, problem.subject, problem.aspect, symbol
