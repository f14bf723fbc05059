"""`find`: is this exported, by which DLL, and which library do I link?"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.problem import Circumstance, Problem, Result
from dllaudit.errors import SelectorError
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build, PackageRelease
from dllaudit.model.module import Module
from dllaudit.model.needs import Consumer, Need
from dllaudit.names.demangle import demangle, is_gnu
from dllaudit.names.index import Bases, containing, identifiers_in
from dllaudit.names.linker_name import readable, signature_of
from dllaudit.names.linux import declaration_in
from dllaudit.names.selector import Selector, SelectorParser, linux_selector
from dllaudit.names.signature import Component, Signature, bases
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from dllaudit.audit.compare.names import Change
    from dllaudit.inputs.headers.header_set import HeaderSet

# Words of demangled text that no linker name holds verbatim.
_NOT_VERBATIM = """
    operator vftable vbtable vbase dtor ctor closure default scalar vector deleting anonymous
    namespace const volatile void bool char short int long float double signed unsigned wchar_t
    uint64_t __int64 class struct union enum public protected private static virtual __cdecl
    wstring nullptr_t new delete
"""


class Hit(NamedTuple):
    """One export that matches."""

    symbol: Symbol
    module: Module
    # Differs from the symbol's name where only the import library has one.
    link_name: str
    # The consumers and the build's own binaries that use it. None where no consumer was given.
    users: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Search:
    """The outcome of `find`."""

    pattern: str
    build: Build
    hits: list[Hit]
    # True if the pattern selected nothing, and was found as a part of names.
    is_partial: bool = False
    # Why there is no match, with the nearest exports.
    diagnosis: Result | None = None
    # Qualified names that end in the pattern, but for letter case.
    suggestions: list[str] = field(default_factory=list)
    findings: list[Problem] = field(default_factory=list)

    @property
    def matches(self) -> list[Symbol]:
        return [hit.symbol for hit in self.hits]


class SearchedRelease(NamedTuple):
    """The search in one of several releases."""

    path: str
    release: PackageRelease | None
    # None where it could not be fetched, and then `problem` says why.
    search: Search | None
    problem: str = ""
    # Since the last release of its package that was searched.
    changes: "tuple[Change, ...]" = ()


@dataclass(frozen=True, kw_only=True)
class ReleaseSearch(Search):
    """The outcome of `find` in several releases. Its hits are those of all of them."""

    releases: list[SearchedRelease]
    not_checked: list[str]


def selector_in(pattern: str) -> Selector | None:
    """Parse a pattern. None if it can only be a part of names."""
    if not pattern.strip():
        raise SelectorError("the pattern is empty")
    try:
        selector = SelectorParser().parse(pattern)
    except SelectorError:
        return None
    name = selector.linker_name
    if name and is_gnu(name) and (text := declaration_in(name)):
        # A DLL that MinGW built has this very name.
        return linux_selector(text)._replace(alternatives=(name,))
    return selector


def find(pattern: str, build: Build, headers: "HeaderSet | None" = None) -> Search:
    """Try the pattern as a selector, then as a part of names, and else say why nothing fits."""
    selector = selector_in(pattern)
    findings = _unreadable(build) if build.unreadable else []
    if selector and (hits := _hits(build, {m: m.select(selector) for m in build.modules})):
        return Search(pattern, build, hits, findings=findings)
    wanted = selector.wanted if selector and not selector.has_wildcard else None
    declared = _declared_names(wanted, build, headers) if wanted and headers else []
    # A name that the headers declare is meant as a whole.
    is_whole = wanted and bases(wanted.name) in declared
    if not is_whole and (hits := _hits(build, {m: _holding(pattern, m) for m in build.modules})):
        return Search(pattern, build, hits, is_partial=True, findings=findings)
    if selector is None:
        return Search(pattern, build, [], findings=findings)
    suggestions = []
    if wanted:
        name = bases(wanted.name)
        completions = [each for each in declared if each[-len(name) :] == name]
        if len(completions) == 1:
            # It was written without its outer scopes.
            scope = tuple(map(Component, completions[0][: -len(name)]))
            wanted = wanted._replace(name=(*scope, *wanted.name))
            selector = Selector(wanted.readable, patterns=(wanted,)) if scope else selector
        similar = {*declared, *_exported_names(name, build)} - {name, bases(wanted.name)}
        suggestions = [] if bases(wanted.name) in declared else sorted(map("::".join, similar))
    diagnosis = _diagnosis(selector, build, headers)
    return Search(
        pattern, build, [], diagnosis=diagnosis, suggestions=suggestions, findings=findings
    )


def with_users(search: Search, consumers: list[Consumer], settings: Settings) -> Search:
    """Add to each hit who uses it."""
    from dllaudit.audit.evidence.consumer import unreadable_parts
    from dllaudit.audit.evidence.users import Users
    from dllaudit.audit.judge import findings_of

    users = Users(search.build, consumers, settings)
    hits = [
        hit._replace(users=tuple(sorted(users.of(hit.module).get(hit.symbol, ()))))
        for hit in search.hits
    ]
    unread = findings_of(problem for each in consumers for problem in unreadable_parts(each))
    return replace(search, hits=hits, findings=search.findings + unread)


def _unreadable(build: Build) -> list[Problem]:
    from dllaudit.audit.checks.files import unreadable_problems
    from dllaudit.audit.judge import findings_of

    return findings_of(unreadable_problems(build, Circumstance.UNNEEDED))


def _diagnosis(selector: Selector, build: Build, headers: "HeaderSet | None") -> Result:
    # Most searches find something, and need none of what this imports.
    from dllaudit.audit.evidence.consumer import explained
    from dllaudit.audit.judge import Terms, judge
    from dllaudit.audit.match.diagnosis import Diagnosis
    from dllaudit.audit.results import Evidence
    from dllaudit.model.policy import Requirements

    diagnoser = Diagnosis(build)
    evidence = Evidence([diagnoser.explain(Need("", selector), diagnoser.everything)])
    evidence = explained(evidence, build, headers, Requirements())
    return judge([evidence], Terms()).verdict.results[0]


def _ends_alike(name: Bases, ending: Bases) -> bool:
    return [part.lower() for part in name[-len(ending) :]] == [part.lower() for part in ending]


def _declared_names(wanted: Signature, build: Build, headers: "HeaderSet") -> list[Bases]:
    from dllaudit.audit.declared.shared import declarations_of

    ending = bases(wanted.name)
    return [name for name in declarations_of(headers, build).names if _ends_alike(name, ending)]


def _exported_names(ending: Bases, build: Build) -> Iterator[Bases]:
    for index in (module.index for module in build.modules):
        leaves = (leaf for leaf in index.leaves if leaf.lower() == ending[-1].lower())
        names = (
            bases(signature_of(each).name) for leaf in leaves for each in index.with_leaf(leaf)
        )
        yield from (name for name in names if _ends_alike(name, ending))


def _hits(build: Build, selected: dict[Module, dict[str, Symbol]]) -> list[Hit]:
    hits = []
    for module in build.modules:
        names = {symbol: name for name, symbol in reversed(selected[module].items())}
        found = [Hit(s, module, name) for s, name in names.items() if module.is_exported(s)]
        hits += sorted(found, key=lambda hit: hit.link_name)
    return hits


def _holding(part: str, module: Module) -> dict[str, Symbol]:
    """Find the names with this part in their linker name or in their text."""
    table = module.by_link_name
    found = {name: symbol for name, symbol in table.items() if part in name}
    if "?" in part or "@" in part:
        return found
    verbatim = [word for word in identifiers_in(part) if word not in _NOT_VERBATIM]
    for name in containing(table, verbatim):
        if name not in found and (part in demangle(name) or (verbatim and part in readable(name))):
            found[name] = table[name]
    return found
