"""What the static libraries and objects of a build have of a needed symbol."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import islice

from dllaudit.audit.match import near_matches
from dllaudit.audit.match.known_names import Unresolved
from dllaudit.audit.match.other_forms import MOST_CANDIDATES
from dllaudit.audit.match.pool import Pool
from dllaudit.audit.problem import Result
from dllaudit.audit.rules import Cause
from dllaudit.model.binary import ImportTable, Offer, Symbol
from dllaudit.model.build import Build, StaticLibrary
from dllaudit.model.module import Library, Module
from dllaudit.model.paths import base_name
from dllaudit.names.index import Bases
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Signature
from dllaudit.names.similarity import copying_kind, is_free_operator
from dllaudit.prose import Message

_NAMES_SAMPLED = 2000
# A `this` or a pointer of 64 bits, or a C name with no underscore.
_OF_64_BITS = re.compile(r"[A-Za-z]|\?.*(?:@[A-V]E[A-D]A|[PA]E[AB])")
_OF_X86 = re.compile(r"_[A-Ya-z]|\?.*@@(?:[A-V][AB]E|YG)")
_OTHER_SIGNATURE = (Cause.TYPE_CHANGED, Cause.PARAMETERS_CHANGED, Cause.QUALIFIER_CHANGED)


class StaticLibraries:
    """Diagnoses a need from what a build's static libraries and objects define."""

    def __init__(self, build: Build) -> None:
        self.libraries = build.static_libraries
        self._has_dlls = any(module.exports for module in build.modules)
        self._as_pool = cache(_as_pool)

    def defining(self, name: Unresolved) -> Result | None:
        """Find the very symbol in a static library or an object."""
        # A binary that is linked already has no use for a static library.
        if name.need.at_load:
            return None
        for library in self.libraries:
            if library.index.select(name.need.selector):
                file = base_name(library.path)
                cause: Cause | None = Cause.STATIC_LIBRARY
                remedy = _how_to_link(name, file)
                if library.is_object and self._has_dlls:
                    # It may well be a DLL's own object, and then headers can tell the cause.
                    cause = None
                    remedy = (
                        "If {file} is part of a DLL, put the export macro on the declaration. "
                        "Otherwise add {file} to the link that failed."
                    )
                return name.missing(
                    cause,
                    "defined in the {kind} {file}, and exported by no DLL",
                    remedy,
                    kind="object" if library.is_object else "static library",
                    file=file,
                    macro=name.library and name.library.static,
                )
        return None

    def near(self, name: Unresolved, search: Callable[[Pool], Result | None]) -> Result | None:
        """Find a near match with `search`, which is given a library's like names as exports."""
        if name.need.at_load or name.need.dll:
            return None
        for library in self.libraries:
            relatives = _relatives(name.wanted, library)
            if relatives and (found := search(self._as_pool(library, relatives))):
                return _as_static(found, base_name(library.path))
        return None

    def namesakes(self, name: Unresolved) -> Result | None:
        """Find definitions of the same name, none of which can be taken for this one."""
        wanted = name.wanted
        # Every library has some `operator<<`.
        if name.is_imported or is_free_operator(wanted):
            return None
        for library in self.libraries:
            file = base_name(library.path)
            if names := near_matches.by_likeness(wanted, _overloads(wanted, library)):
                summary = "other overloads are defined in {file}, and none matches"
                remedy = (
                    "Define this overload, or make its declaration agree with the one that is "
                    "meant. If {file} is older than its headers, build it again."
                )
            elif names := _outside_its_class(wanted, library):
                summary = "its definition in {file} probably lacks the `{owner}::` before its name"
                remedy = "Write `{owner}::` there. Without it, that is a function of its own."
            else:
                continue
            candidates = tuple(Symbol(each, file, None, "code") for each in names[:MOST_CANDIDATES])
            owner = wanted.scope[-1].base if wanted.scope else None
            return name.missing(
                Cause.NOT_DEFINED, summary, remedy, file=file, owner=owner, candidates=candidates
            )
        return None


def _overloads(wanted: Signature, library: StaticLibrary) -> list[str]:
    """List its overloads, without the copy constructors that a compiler adds."""
    forms = ((name, signature_of(name)) for name in library.index.named(wanted))
    return [name for name, form in forms if form.name == wanted.name and not copying_kind(form)]


def _outside_its_class(wanted: Signature, library: StaticLibrary) -> list[str]:
    """Find a definition such as `int size() {...}` where `int Box::size() {...}` was meant."""
    if not wanted.access or wanted.parameters is None or not library.is_object:
        return []
    free = Signature((*wanted.scope[:-1], wanted.name[-1]))
    forms = ((name, signature_of(name)) for name in library.index.named(free))
    return [
        name
        for name, form in forms
        if not form.access and (form.type, form.parameters) == (wanted.type, wanted.parameters)
    ]


def _how_to_link(name: Unresolved, file: str) -> str:
    """Choose the template of the remedy for a symbol that a static library defines."""
    failure = name.need.failure
    if failure and failure.lacks_dllimport and not failure.is_imported:
        order = ", after the files that need it" if name.is_gnu else ""
        return "Link {file}" + order + ". If you do, check that it is built for the same machine."
    if name.is_imported and file.endswith(".rlib"):
        return (
            "rustc writes the `__imp_` names of a crate's statics itself, and {file} lacks this "
            "one. Build again with one rustc and without LTO. If LTO is what loses it, that is a "
            "bug of rustc."
        )
    if name.is_imported and name.is_from_rust:
        return 'Link {file} as a static library: put `kind = "static"` in its `#[link]`.'
    advice = "Link {file}, and declare the symbol without `dllimport`"
    if name.library and name.library.static:
        return advice + ": define `{macro}` when compiling {source}."
    if name.is_imported:
        return advice + ": its header probably has a macro for that, with STATIC in its name."
    return advice + "."


def _relatives(wanted: Signature, library: StaticLibrary) -> tuple[str, ...]:
    index = library.index

    def scope_exists(scope: Bases) -> bool:
        return not scope or any(index.in_scope(scope))

    names = near_matches.other_forms(wanted, index)
    return tuple(names or near_matches.relocated(wanted, index, scope_exists))


def _as_pool(library: StaticLibrary, names: tuple[str, ...]) -> Pool:
    file, machine = base_name(library.path), machine_of(library)
    table = ImportTable(file, machine, [Offer(name, name, None, "code") for name in names])
    return Pool(
        [Module(file, library.path, machine, None, [Library(library.path, table)])], verb="defined"
    )


def machine_of(library: StaticLibrary) -> str:
    """Tell x86 from x64 by how the names are spelled, as only their index was read."""
    sample = list(islice(library.index.names, _NAMES_SAMPLED))
    is_x86 = sum(1 for name in sample if _OF_X86.match(name))
    return "x86" if is_x86 > sum(1 for name in sample if _OF_64_BITS.match(name)) else "x64"


def _as_static(found: Result, file: str) -> Result:
    advice = ""
    if found.cause in _OTHER_SIGNATURE:
        advice = (
            "Compile the consumer with the headers and definitions that {file} was built with, "
            "or make the definition agree with its declaration."
        )
    elif found.cause is Cause.NOT_INSTANTIATED:
        advice = "Move the template's definition to its header, or instantiate it in {file}."
    return replace(
        found,
        dll=None,
        summary=Message("{summary}, in {file}", summary=found.summary, file=file),
        remedy=found.remedy or Message(advice, file=file),
    )
