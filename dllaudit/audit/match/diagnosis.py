"""Why a symbol is not exported as it is needed. Every command explains failures with this."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from dllaudit.audit.match import known_names, near_matches
from dllaudit.audit.match.known_names import Unresolved
from dllaudit.audit.match.other_forms import (
    MOST_CANDIDATES,
    OtherForms,
    candidates_of,
    with_build_setting,
)
from dllaudit.audit.match.own_names import OwnNames
from dllaudit.audit.match.pool import Pool
from dllaudit.audit.match.static_libraries import StaticLibraries
from dllaudit.audit.problem import Result
from dllaudit.audit.rules import Cause, Status
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build
from dllaudit.model.needs import Need
from dllaudit.model.paths import base_name
from dllaudit.names.difference import compare
from dllaudit.names.index import Bases, NameIndex
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Component, Signature, bases, spell
from dllaudit.prose import Message

# For a link that failed. Its headers declare the symbol, and may be newer than the DLL.
_OLDER_OR_UNDEFINED = (
    "If the library is older than its headers, build it again, and see that no older copy comes "
    "first on the linker's path. Otherwise define it in a source file that is compiled into the "
    "DLL."
)
# `operator=` and the virtual table, which the compiler exports for an annotated class.
_MADE_FOR_A_WHOLE_CLASS = ("??4", "??_7")
# Looking for a misspelling compares against every name, so only the first failures get it.
_SPELLING_SEARCHES = 100
_SIMILAR_ENOUGH = 85


class Diagnosis:
    """Tries the causes of an unmet need in turn, the surest first."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self.everything = Pool(build.modules)
        self.spelling_searches = 0
        self.other_forms = OtherForms()
        self.static = StaticLibraries(build)
        self.own_names = cache(OwnNames)
        self.first_in_scope = cache(_first_in_scope)

    def explain(self, need: Need, searched: Pool, whole: Pool | None = None) -> Result:
        """Find why `searched` lacks a symbol. `whole` is the build, if that is more."""
        modules, whole = searched.modules, whole or searched
        dll = modules[0].name if need.dll and len(modules) == 1 else need.dll
        wanted = need.selector.on(modules[0].machine if modules else "").wanted
        if wanted is None:
            return _of_other_version(need, dll) if need.at_load else _of_ordinal(need, dll)
        name = Unresolved(need, wanted, dll)
        if need.selector.has_wildcard:
            return (
                self.static.defining(name)
                or _without_exports(name, searched)
                or _of_wildcard(name, is_owed=self._is_owed(name, whole))
            )

        if need.is_declaration:
            # Its header shows whose it is and where it belongs, so there is little to guess.
            changed = self.other_forms.changed(name, searched)
            if changed and _has_leaf(changed.candidates[:1], wanted):
                return changed
            return _without_exports(name, searched) or name.missing(None, "not exported")

        def near_in(pool: Pool) -> Result | None:
            return self.other_forms.changed(name, pool) or self._in_other_scope(name, pool, pool)

        result = (
            self.other_forms.changed(name, searched)
            or self.other_forms.changed(name, whole)
            or self.static.defining(name)
            or known_names.diagnose_from_name(name)
            or known_names.renamed_by_macro(name, self._indexes(need, whole))
            or known_names.spelled_for_fortran(name, self._indexes(need, whole))
            or self._in_other_scope(name, searched, whole)
            or self.static.near(name, near_in)
            or self.other_forms.in_base_class(name, whole)
            or self.other_forms.other_overloads(name, whole)
        )
        if result:
            return with_build_setting(result, wanted)
        result = self._absent(name, searched, whole)
        if not result.candidates and result.cause in (None, Cause.NOT_DEFINED, Cause.OTHER_VERSION):
            candidates = tuple(self._similarly_spelled(wanted, searched))[:MOST_CANDIDATES]
            return replace(result, candidates=candidates)
        return result

    def _indexes(self, need: Need, whole: Pool) -> Iterator[NameIndex]:
        yield whole.index
        if not need.at_load:
            yield from (library.index for library in self.build.static_libraries)

    def _in_other_scope(self, name: Unresolved, searched: Pool, whole: Pool) -> Result | None:
        wanted, scope_exists = name.wanted, partial(self.scope_exists, pool=whole)
        for pool in dict.fromkeys((searched, whole)):
            if names := near_matches.relocated(wanted, pool.index, scope_exists):
                ranked = near_matches.by_likeness(wanted, names)
                difference = compare(wanted, signature_of(ranked[0]))
                if difference and difference.cause == "namespace-moved":
                    owners = {each: pool.holders(each)[0] for each in ranked}
                    return name.missing(
                        Cause.NAMESPACE_MOVED,
                        "probably {change}",
                        change=difference.summary,
                        candidates=candidates_of(ranked, owners),
                    )
        return None

    def _absent(self, name: Unresolved, searched: Pool, whole: Pool) -> Result:
        """Diagnose a symbol of which the build has nothing, in any form."""
        empty, scope = _without_exports(name, searched), bases(name.wanted.scope)
        if name.need.at_load:
            return empty or _of_other_version(name.need, name.dll)
        sibling = self.first_in_scope(scope, whole) if scope else None
        if sibling and signature_of(sibling).access:
            return _of_member(name, whole.index.in_scope(scope))
        if self._is_owed(name, whole):
            return empty or name.missing(None, "not exported")
        return (
            known_names.diagnose_as_foreign(name)
            or empty
            or self.static.namesakes(name)
            or self._left_out_of_static_library(name)
            or _without_evidence(name, self.build)
        )

    def _is_owed(self, name: Unresolved, whole: Pool) -> bool:
        """Whether the symbol is the build's to export."""
        return bool(name.need.dll) or self.own_names(whole.index).covers(name.wanted)

    def _left_out_of_static_library(self, name: Unresolved) -> Result | None:
        # What is imported comes from a DLL, of whose headers any object may hold inline functions.
        if name.is_imported:
            return None
        for library in self.build.static_libraries:
            if self.own_names(library.index).covers(name.wanted):
                similar = self._similar_names(name.wanted, library.index)
                return _of_static_library(name, base_name(library.path), next(similar, ""))
        return None

    def scope_exists(self, scope: Bases, pool: Pool | None = None) -> bool:
        """Whether anything is exported directly from this class or namespace."""
        return not scope or self.first_in_scope(scope, pool or self.everything) is not None

    def _similarly_spelled(self, wanted: Signature, pool: Pool) -> Iterator[Symbol]:
        for name in self._similar_names(wanted, pool.index):
            yield pool.holders(name)[0].by_link_name[name]

    def _similar_names(self, wanted: Signature, index: NameIndex) -> Iterator[str]:
        self.spelling_searches += 1
        if self.spelling_searches > _SPELLING_SEARCHES:
            return
        from rapidfuzz import fuzz, process

        leaf = wanted.name[-1].base
        similar = process.extract(
            leaf,
            list(index.leaves),
            scorer=fuzz.ratio,
            processor=str.lower,
            score_cutoff=_SIMILAR_ENOUGH,
        )
        for _, spelling in sorted((-score, text) for text, score, _ in similar if text != leaf):
            names = index.named(wanted._replace(name=(*wanted.scope, Component(spelling))))
            yield from near_matches.by_likeness(wanted, names)


def _has_leaf(symbols: Iterable[Symbol], wanted: Signature) -> bool:
    return all(signature_of(each.label).name[-1].base == wanted.name[-1].base for each in symbols)


def _first_in_scope(scope: Bases, pool: Pool) -> str | None:
    return next(pool.index.in_scope(scope), None)


def _of_other_version(need: Need, dll: str | None) -> Result:
    """Diagnose an import of a built consumer. It linked once, so the library had it then."""
    summary = Message(
        "{what}: the consumer was built with another version of {dll}",
        what="nothing has this ordinal" if need.selector.ordinal is not None else "not exported",
        dll=dll or "the library",
    )
    result = Result(need, Status.MISSING, dll=dll, cause=Cause.OTHER_VERSION, summary=summary)
    return replace(result, headers_hint="`--headers` shows what became of its declaration.")


def _of_ordinal(need: Need, dll: str | None) -> Result:
    remedy = "Pin the ordinal in the DLL's .def file, as in `name @12`, or ask for the name."
    return Result(need, Status.MISSING, dll=dll, summary="nothing has this ordinal", remedy=remedy)


def _of_member(name: Unresolved, siblings: Iterable[str]) -> Result:
    summary = "other members of `{owner}` are exported, so this is probably not defined"
    hint = ""
    if not any(sibling.startswith(_MADE_FOR_A_WHOLE_CLASS) for sibling in siblings):
        summary += " or not annotated"
        hint = (
            "The class seems to be exported member by member, so this one may need the macro as "
            "well: `--headers` settles that."
        )
    remedy = _OLDER_OR_UNDEFINED if name.need.failure else Cause.NOT_DEFINED.advice
    result = name.missing(Cause.NOT_DEFINED, summary, remedy, owner=spell(name.wanted.scope))
    return replace(result, headers_hint=hint)


def _of_wildcard(name: Unresolved, is_owed: bool) -> Result:
    if is_owed:
        remedy = (
            "Put the library's export macro on the class or the declarations that the pattern "
            "stands for. If they were renamed or removed, correct the pattern."
        )
        return name.missing(None, "not exported", remedy)
    summary = "not exported, and nothing in the build has its scope or prefix"
    remedy = "Correct the pattern, or add the library that should have it to the build's paths."
    return name.missing(None, summary, remedy)


def _without_exports(name: Unresolved, searched: Pool) -> Result | None:
    if not searched.modules or any(module.exports for module in searched.modules):
        return None
    remedy = (
        "The export macro probably expanded to nothing, as in a static or NO_EXPORT build. Check "
        "the definitions that the DLL is compiled with."
    )
    dlls = tuple(module.name for module in searched.modules)
    return name.missing(None, "{dlls} exports nothing at all", remedy, dlls=dlls)


def _of_static_library(name: Unresolved, file: str, similar: str) -> Result:
    summary = "{file} has other names of its scope or prefix, so this is probably not defined"
    remedy = (
        "Compile the source file that defines it into {file} or beside it: an option of the "
        "build may leave it out. If the library is older than its headers, build it again or use "
        "those of its version."
    )
    if similar:
        similar = signature_of(similar).qualified_name
        summary += ". It has `{similar}`"
        remedy = "If that is the same function renamed, use one name on both sides. " + remedy
    remedy = _remedy_for_kind(name.wanted) or remedy
    return name.missing(Cause.NOT_DEFINED, summary, remedy, file=file, similar=similar)


def _without_evidence(name: Unresolved, build: Build) -> Result:
    if build.modules or build.static_libraries:
        summary = "not {verb}, and nothing in the build has its name, scope or prefix"
        step = "Add the library that should have it to the build's paths"
    else:
        summary = "Windows, the runtime and Python do not have this name, and no build was given"
        step = "Give the libraries or objects that should have it after the log"
    if name.is_imported:
        guess = (
            "It is declared `dllimport`: link its import library, or for a static library define "
            "the macro that takes `dllimport` off."
        )
    else:
        guess = _remedy_for_kind(name.wanted) or (
            "If it is your own, compile and link the source file that defines it, and see that the "
            "definition is not `static` or `inline`. Otherwise link the library that has it."
        )
    verb = "exported" if build.modules else "defined"
    result = name.missing(None, summary, "{step}. {guess}", verb=verb, step=step, guess=guess)
    hint = "`--headers` tells whether this library declares it."
    return replace(result, headers_hint=hint) if build.modules or build.static_libraries else result


def _remedy_for_kind(wanted: Signature) -> str:
    if any(component.arguments for component in wanted.name):
        return "A template has to be defined in its header, or instantiated for these arguments."
    if wanted.storage == "static" and wanted.parameters is None:
        return "A static data member needs a definition in one source file, or `inline`."
    return ""
