"""A needed symbol whose qualified name is exported in another form."""

import re
from dataclasses import replace
from functools import cache

from dllaudit.audit.match import near_matches
from dllaudit.audit.match.base_classes import BaseClasses
from dllaudit.audit.match.known_names import Unresolved
from dllaudit.audit.match.pool import Pool
from dllaudit.audit.problem import Result
from dllaudit.audit.rules import Cause, Status
from dllaudit.model.binary import Symbol
from dllaudit.model.module import Module
from dllaudit.model.needs import Need
from dllaudit.names.demangle import demangle
from dllaudit.names.difference import Difference, compare, compare_names, compare_texts, outline
from dllaudit.names.linker_name import signature_of
from dllaudit.names.selector import Selector
from dllaudit.names.signature import Component, Signature, bases
from dllaudit.names.similarity import (
    Degree,
    copying_kind,
    core_types,
    has_rival,
    is_guess,
    likeness,
)
from dllaudit.prose import Message
from dllaudit.windows.well_known import Mismatch, well_known

MOST_CANDIDATES = _ARGUMENTS_SHOWN = 5
_WIDE_THIS = re.compile(r"@[A-V]E[GH]?[A-D]A")
_X86_CONVENTIONS = ("__thiscall", "__stdcall", "__fastcall")
_NO_OVERLOAD = (
    "If the headers declare this overload, put the export macro on it and define it. If it was "
    "removed or made inline, rebuild the consumer against this build's headers."
)
_QUALIFIED = re.compile(r"\w+(?:::\w+)*")


def with_build_setting(result: Result, wanted: Signature) -> Result:
    """Blame a setting of the compiler where the difference from the near match points at one."""
    if not result.candidates:
        return result
    nearest = signature_of(result.candidates[0].label)
    if result.cause is Cause.DECORATION:
        return _with_undecorated(result, wanted, nearest)
    # A bare name states no types, so none of the export's can differ from it.
    if wanted.parameters is None and not wanted.type:
        return result
    needed, offered = (set(_QUALIFIED.findall(side.readable)) for side in (wanted, nearest))
    for row in well_known().mismatches:
        ours, theirs = _marked(needed, row), _marked(offered, row)
        if not _differ(ours, theirs, row):
            continue
        if row.cause:
            debug, release = ("consumer", "library") if ours else ("library", "consumer")
            wording = "the {debug} was compiled for Debug, and the {release} for Release"
            summary = Message(wording, debug=debug, release=release)
            detail = Message("only a Debug build has `{name}`", name=min(ours or theirs))
            return replace(
                result, cause=Cause(row.cause), summary=summary, detail=detail, remedy=""
            )
        # A linked consumer or a manifest is as likely to be of a version before the type changed.
        is_open = result.need.dll is None and not result.need.at_load
        if is_open and result.cause is Cause.TYPE_CHANGED:
            return replace(result, remedy=row.remedy)
    return result


def _marked(names: set[str], row: Mismatch) -> set[str]:
    words = set(row.words.split())
    return {name for name in names if not words.isdisjoint(name.split("::"))}


def _differ(ours: set[str], theirs: set[str], row: Mismatch) -> bool:
    if not row.replaces_std:
        return bool(ours) != bool(theirs)
    sides = [{name.startswith("std::") for name in side} for side in (ours - theirs, theirs - ours)]
    return sides in ([{True}, {False}], [{False}, {True}])


def _with_undecorated(result: Result, wanted: Signature, nearest: Signature) -> Result:
    """Advise on a `__stdcall` need whose export a .def file may have left undecorated."""
    if wanted.convention != "__stdcall" or nearest.convention or result.need.at_load:
        return result
    remedy = (
        "If the function is `__stdcall`, the declaration is right, and an import library made from "
        "a .def file with plain names is wrong. Use the one that the DLL's own link wrote, or "
        "make one with `dlltool -k` from a .def file with names such as `f@4`. Otherwise declare "
        "the function `__cdecl`."
    )
    return replace(result, remedy=remedy)


def _difference(selector: Selector, name: str, machine: str) -> Difference:
    """Tell how an export differs from what a selector asks for."""
    wanted, export = selector.wanted, signature_of(name)
    assert wanted is not None
    if _is_for_other_machine(selector, wanted, name, machine):
        return _other_machine(machine)
    if selector.linker_name is not None:
        return compare_names(selector.linker_name, name)
    wanted = wanted._replace(language=selector.language or export.language)
    return compare(wanted, export) or compare_texts(selector.text, demangle(name))


def is_renamed(linked: str | None, name: str, machine: str) -> bool:
    """Whether two names differ by an underscore that is no decoration, as it is only on x86."""
    return machine != "x86" and (linked == f"_{name}" or name == f"_{linked}")


def _other_machine(machine: str) -> Difference:
    other = "a 64-bit machine" if machine == "x86" else "x86"
    wording = "the name is made for {other}, and the library is built for {machine}"
    return Difference("wrong-machine", Message(wording, other=other, machine=machine))


def _lacks_x86_decoration(need: Need) -> bool:
    """Whether a log has a bare C name. On x86 only GNU ld leaves the decoration out."""
    failure = need.failure
    return bool(
        failure and failure.linker != "gnu" and re.fullmatch(r"[A-Za-z]\w*", failure.subject)
    )


def _is_for_other_machine(selector: Selector, wanted: Signature, name: str, machine: str) -> bool:
    if machine != "x86" and wanted.convention in _X86_CONVENTIONS:
        return True
    needed, export = selector.linker_name, signature_of(name)
    # lld prints no linker name. On x86 a member is `__cdecl` only where someone wrote that.
    if needed is None and machine == "x86" and export.convention == "__thiscall":
        return wanted.convention == "__cdecl" and "..." not in (wanted.parameters or ())
    if needed is None or wanted.language != export.language:
        return False
    if wanted.language == "c":
        return machine != "x86" and needed == f"_{name}"
    # A 64-bit name has an E for each pointer, `this` included, and is otherwise the same.
    if machine == "x86" and export.convention == "__thiscall":
        return wanted.convention == "__cdecl" and _WIDE_THIS.search(needed) is not None
    return wanted == export and needed.replace("E", "") == name.replace("E", "")


class OtherForms:
    """Diagnoses a need from the exports of its name: changed, overloaded or inherited ones."""

    def __init__(self) -> None:
        self.family = cache(near_matches.Family)
        self.base_classes = cache(BaseClasses)

    def changed(self, name: Unresolved, pool: Pool) -> Result | None:
        """Find an export that can be taken for this very function, changed."""
        need, wanted, dll = name.need, name.wanted, name.dll
        family = self._family_of(wanted, pool)
        owners = family.owners
        forms = [form for form in family.forms_of(wanted) if form != need.selector.linker_name]
        if not forms:
            is_alone = owners.keys() <= {need.selector.linker_name}
            return None if is_alone else _not_instantiated(name, family, pool.verb)
        ranked = _ranked(wanted, forms)
        if not ranked:
            return None
        owner, nearest = owners[ranked[0]], signature_of(ranked[0])
        if need.at_load and is_renamed(need.selector.linker_name, ranked[0], owner.machine):
            return None
        kind, summary = _difference(need.selector.on(owner.machine), ranked[0], owner.machine)
        if kind == "decoration" and owner.machine == "x86" and _lacks_x86_decoration(need):
            kind, summary = _other_machine("x86")
        if kind != "wrong-machine":
            if not self._is_changed_form(wanted, [*map(signature_of, ranked)], pool):
                return None
            if is_guess(wanted, nearest, is_overloaded=len(ranked) > 1):
                summary = Message("probably {change}", change=summary)
        is_elsewhere = dll and owner.name.lower() != dll.lower()
        return Result(
            need,
            Status.CHANGED,
            dll=dll or owner.name,
            cause=Cause(kind),
            summary=summary,
            detail=Message("{dll} exports it", dll=owner.name) if is_elsewhere else "",
            candidates=candidates_of(ranked, owners),
        )

    def in_base_class(self, name: Unresolved, pool: Pool) -> Result | None:
        """Find the member or constructor in a base of its class."""
        # Every override has a namesake in a base. One that fails to link is declared, not moved.
        if name.need.has_failed and not name.need.at_load and name.wanted.storage == "virtual":
            return None
        classes = self.base_classes(pool)
        for cause, look_up in (
            (Cause.INHERITED_CONSTRUCTOR, classes.inherited_constructor),
            (Cause.MOVED_TO_BASE, classes.moved_member),
        ):
            if found := look_up(name.wanted):
                symbol = pool.holders(found.name)[0].by_link_name[found.name]
                return name.missing(cause, "{where}", where=found.summary, candidates=(symbol,))
        return None

    def other_overloads(self, name: Unresolved, pool: Pool) -> Result | None:
        """Name the overloads that are exported, where none can be taken for this one."""
        wanted, family = name.wanted, self._family_of(name.wanted, pool)
        forms = [form for form in family.forms_of(wanted) if form != name.need.selector.linker_name]
        if wanted.language == "c" or not (ranked := _ranked(wanted, forms, Degree.NEVER)):
            return None
        summary = "other overloads are exported, and none matches"
        candidates = candidates_of(ranked, family.owners)
        return name.missing(None, summary, _NO_OVERLOAD, candidates=candidates)

    def _family_of(self, wanted: Signature, pool: Pool) -> near_matches.Family:
        # All needs of one qualified name have the same relatives, of which there may be thousands.
        stem = Signature(
            tuple(map(Component, bases(wanted.name))),
            access=wanted.access and "public",
            convention=wanted.convention and "__cdecl",
            language=wanted.language,
        )
        return self.family(stem, pool)

    def _is_changed_form(self, wanted: Signature, ranked: list[Signature], pool: Pool) -> bool:
        nearest, *others = ranked
        degree = likeness(wanted, nearest).degree
        if degree is Degree.SAME:
            return True
        if (others and degree is Degree.UNLIKE) or has_rival(wanted, nearest, others):
            return False
        # A constructor that grew is likelier than a base that happens to take the same.
        has_grown = degree is Degree.CLOSE and len(core_types(nearest)) >= len(core_types(wanted))
        return has_grown or not self.base_classes(pool).inherited_constructor(wanted)


def _ranked(wanted: Signature, forms: list[str], least: Degree = Degree.UNLIKE) -> list[str]:
    """Sort the forms, likeliest first, without the members that the compiler adds to a class."""
    names = near_matches.by_likeness(wanted, forms)
    fits = {name: likeness(wanted, signature_of(name)) for name in names}
    kept = [
        name
        for name, fit in fits.items()
        if fit.degree >= least and (fit.degree or not copying_kind(signature_of(name)))
    ]
    return sorted(kept, key=fits.__getitem__, reverse=True)


def candidates_of(ranked: list[str], owners: dict[str, Module]) -> tuple[Symbol, ...]:
    """Give the first few exports of these names."""
    symbols = dict.fromkeys(owners[name].by_link_name[name] for name in ranked)
    return tuple(symbols)[:MOST_CANDIDATES]


def _not_instantiated(name: Unresolved, family: near_matches.Family, verb: str) -> Result:
    exported, arguments = family.by_arguments, outline(name.wanted)[0]
    ranked = [exported[text] for text in near_matches.nearest_texts(arguments, family.arguments)]
    shown = [f"`{text}`" for text in family.arguments[:_ARGUMENTS_SHOWN]]
    if rest := len(exported) - len(shown):
        shown.append(f"{rest:,} more")
    detail, remedy = "{verb} for {shown}", ""
    widened = re.sub(r"\blong\b", "int64_t", arguments.replace("unsigned long", "uint64_t"))
    if widened in exported:
        detail = "`{widened}` is {verb} (`__int64` to MSVC), and `long` has 32 bits on Windows"
        remedy = "Write `int64_t` in place of `long` in the consumer."
        ranked.insert(0, exported[widened])
    result = name.missing(
        Cause.NOT_INSTANTIATED,
        "`{template}` is {verb} for other template arguments only",
        remedy,
        template=name.name,
        verb=verb,
        candidates=candidates_of(ranked, family.owners),
    )
    return replace(result, detail=Message(detail, verb=verb, shown=tuple(shown), widened=widened))
