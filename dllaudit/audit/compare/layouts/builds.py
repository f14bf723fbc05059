"""Compares the layouts of two builds, and puts each change under the one that it follows from."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.compare.layouts.rtti import ClassChange, RttiComparison
from dllaudit.audit.compare.names import counterparts
from dllaudit.audit.layouts import Depth
from dllaudit.audit.loader.copies import copy_of
from dllaudit.audit.loader.resolver import Resolver
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.results import Evidence
from dllaudit.audit.rules import Rule
from dllaudit.model.binary import Symbol, machines_agree
from dllaudit.model.build import Build, Copy
from dllaudit.model.module import Module
from dllaudit.names.class_names import comparable
from dllaudit.prose import Message
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from dllaudit.audit.compare.layouts.headers import BuildHeaderTypes, HeaderComparison
    from dllaudit.audit.compare.layouts.typed import TypeComparison
    from dllaudit.audit.public.types import BuildTypes

_OF_SLOTS = (Rule.VIRTUAL_MOVED, Rule.VIRTUALS_CHANGED)


class DllLayouts(NamedTuple):
    """One DLL in two builds. Each comparison is None unless both builds allow it."""

    old: Module
    new: Module
    tables: RttiComparison | None = None
    types: "TypeComparison | None" = None
    # Headers that are the same in both builds need no comparison.
    has_headers: bool = False
    headers: "HeaderComparison | None" = None

    @property
    def depth(self) -> Depth:
        if self.types:
            return Depth.TYPES
        if self.has_headers:
            return Depth.HEADERS
        return Depth.TABLES if self.has_tables else Depth.NAMES

    @property
    def has_tables(self) -> bool:
        return self.tables is not None and self.tables.has_tables

    def reach(self, symbols: list[Symbol]) -> list[str]:
        """Name the types to which a PDB or the headers show a way from these old exports."""
        labels = [symbol.label for symbol in symbols]
        declared = self.headers.reach(labels) if self.headers else []
        return declared + (self.types.exposure.reach(labels) if self.types else [])


class BuildLayouts:
    """The layouts of two builds, with each DLL compared as deep as both allow."""

    def __init__(self, old: Build, new: Build, settings: Settings) -> None:
        self.old, self.new = old, new
        # What kept PDBs from showing more.
        self.remarks = Evidence()
        matched = counterparts(old, new)
        self.gone = [then for then, now in matched if then and not now]
        resolver = Resolver(new.loadable, settings)
        pairs = [
            (then, home)
            for then, now in matched
            if then and now
            for home in _homes(then, now, resolver)
        ]
        exported = {
            key
            for module in old.modules
            if module.classes
            for key, is_exported in module.classes.exported.items()
            if is_exported
        }
        self.dlls: list[DllLayouts] = []
        # By machine and flavour, as a change follows only from one in the same build tree.
        found: dict[object, tuple[list[Problem], list[ClassChange]]] = defaultdict(lambda: ([], []))
        for position, (then, now) in enumerate(pairs):
            settings.progress("Comparing layouts", position, len(pairs))
            self.dlls.append(dll := self._with_headers(self._compare(then, now)))
            copy = copy_of(now, new)
            of_pdbs, of_rtti = found[copy.machine, copy.flavour]
            if dll.types:
                of_pdbs += (in_copy(change, now, copy) for change in dll.types.changes())
            for layout, change in dll.tables.changes(exported) if dll.tables else ():
                if not dll.types or comparable(layout.name) not in dll.types.settled:
                    of_rtti.append(ClassChange(layout, in_copy(change, now, copy)))
            if dll.headers:
                declared = [in_copy(change, now, copy) for change in dll.headers.changes()]
                of_pdbs += _unless_seen(declared, dll.headers.estimated, of_rtti)
        self.changes = [
            change
            for of_pdbs, of_rtti in found.values()
            for change in under_roots(of_rtti, _across_dlls(of_pdbs))
        ]

    def _compare(self, old: Module, new: Module) -> DllLayouts:
        if not machines_agree(old.machine, new.machine):
            return DllLayouts(old, new)
        before, after = old.classes, new.classes
        tables = None
        if before is not None and after is not None and not (before.problem or after.problem):
            tables = RttiComparison(before, after, list(old.by_name))
        if not any(module.types or module.saved_types for module in (old, new)):
            return DllLayouts(old, new, tables)
        # Most builds have no PDB, and need not wait for these imports.
        from dllaudit.audit.compare.layouts.typed import compare_types

        return DllLayouts(old, new, tables, compare_types(old, new, *self._types, self.remarks))

    def _with_headers(self, dll: DllLayouts) -> DllLayouts:
        if not machines_agree(dll.old.machine, dll.new.machine) or not self._header_types:
            return dll
        has_headers, headers = self._header_types.compare(dll.old, dll.new, dll.types, self.remarks)
        return dll._replace(has_headers=has_headers, headers=headers)

    @cached_property
    def _header_types(self) -> "BuildHeaderTypes | None":
        if not (self.old.headers.parsed and self.new.headers.parsed):
            return None
        from dllaudit.audit.compare.layouts.headers import BuildHeaderTypes

        return BuildHeaderTypes(self.old.headers.parsed, self.new.headers.parsed)

    @cached_property
    def _types(self) -> "tuple[BuildTypes, BuildTypes]":
        from dllaudit.audit.public.types import BuildTypes

        return BuildTypes(self.old.headers), BuildTypes(self.new.headers)


def _homes(old: Module, new: Module, resolver: Resolver) -> list[Module]:
    """List the new DLL, and those to which it now forwards what it used to hold itself."""
    homes = [new]
    for symbol in new.exports:
        was = symbol.forwarder and old.by_name.get(symbol.label)
        if was and not was.forwarder:
            homes += resolver.follow(new, symbol).modules
    return list(dict.fromkeys(homes))


def in_copy(change: Problem, module: Module, copy: Copy) -> Problem:
    """Say in which copy of which DLL a change was found."""
    root = change.root and in_copy(change.root, module, copy)
    return replace(change, dll=module.name, copies=(copy,), root=root)


def _unless_seen(
    declared: list[Problem], estimated: Container[object], of_rtti: list[ClassChange]
) -> Iterator[Problem]:
    """Drop the changes that headers only estimate, where RTTI shows them."""
    seen = {_claim(change): change for _, change in reversed(of_rtti)}

    def shown(change: Problem) -> Problem | None:
        return seen.get(_claim(change)) if (change.subject, change.rule) in estimated else None

    for change in declared:
        if not shown(change):
            yield replace(change, root=change.root and (shown(change.root) or change.root))


def _across_dlls(changes: list[Problem]) -> list[Problem]:
    """Put the change of a type that several DLLs use under that in the first of them."""
    roots: dict[object, Problem] = {}
    found = []
    # An enum that an export leads to belongs to that DLL, and not to all whose headers lie near it.
    reached = {change.subject for change in changes if len(change.way) > 1}
    for change in changes:
        if change.way == (change.subject,) and change.subject in reached:
            continue
        own = change.root or change
        identity = own.rule, own.subject, own.member, own.aspect, own.old, own.new
        root = roots.setdefault(identity, own) if own.way else own
        found.append(change if root.dll == own.dll else replace(change, root=root, sides=None))
    return found


def once_for_all_dlls(changes: Iterable[Problem]) -> list[Problem]:
    """Keep the change of a type that no export names for the first DLL that may take it."""
    homes: dict[object, str | None] = {}

    def is_kept(change: Problem) -> bool:
        if change.way != (change.subject,):
            return True
        variants = [(copy.machine, copy.flavour) for copy in change.copies]
        what = change.rule, change.subject, change.member, change.aspect, change.old, change.new
        return homes.setdefault((what, change.circumstance, *variants), change.dll) == change.dll

    return list(filter(is_kept, changes))


def under_roots(of_rtti: list[ClassChange], of_pdbs: Iterable[Problem] = ()) -> list[Problem]:
    """Give RTTI's changes their roots, and add those that no PDB shows to the PDBs' changes."""
    changes = list(of_pdbs)
    known = set(map(_claim, changes))
    # By type, and by whether it is of slots: slots follow from slots, and offsets from offsets.
    roots: dict[tuple[str, bool], Problem] = {}
    for change in changes:
        topic = comparable(change.subject or ""), change.rule in _OF_SLOTS
        roots.setdefault(topic, change.root or change)
    # A class has more bases than any of its bases has.
    for layout, change in sorted(of_rtti, key=lambda each: len(each.layout.bases)):
        if _claim(change) in known:
            continue
        names = [comparable(layout.name), *(comparable(base.name) for base in layout.bases)]
        topics = [(name, change.rule in _OF_SLOTS) for name in names]
        root = next((roots[topic] for topic in topics if topic in roots), None)
        other = roots.get((names[0], False))
        if root is None and other and other.rule is Rule.BASES_CHANGED and not other.circumstance:
            root = other
        roots.setdefault(topics[0], root or change)
        changes.append(replace(change, root=root, sides=None) if root else change)
    return changes


def _claim(change: Problem) -> tuple[object, ...]:
    """Give what is equal for one change as RTTI and as a PDB shows it."""
    kind = Rule.VIRTUAL_MOVED if change.rule in _OF_SLOTS else change.rule
    return change.copies, comparable(change.subject or ""), kind


def with_roots(changes: list[Problem], importers: tuple[str, ...] = ()) -> list[Problem]:
    """Add the roots of these changes, each as grave as the worst that follows from it."""

    def identity(change: Problem) -> tuple[object, ...]:
        return change.key, change.copies, change.old, change.new

    found = {identity(change): change for change in changes}
    for change in changes:
        if not change.root:
            continue
        root = found.setdefault(
            identity(change.root), replace(change.root, circumstance=Circumstance.UNCERTAIN)
        )
        if root.circumstance and not change.circumstance:
            summary = Message(
                "{change}. As a result, {consequence.why}",
                change=root.summary,
                consequence=replace(change, importers=importers),
            )
            found[identity(root)] = replace(root, summary=summary, circumstance=None)
    return [replace(change, importers=importers) for change in found.values()]
