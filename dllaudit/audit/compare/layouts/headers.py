"""Compares the public types of one DLL in two builds, as their headers describe them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from dllaudit.audit.compare.layouts.estimates import Estimates
from dllaudit.audit.compare.layouts.typed import TypeComparison
from dllaudit.audit.declared.types.definitions import Definitions
from dllaudit.audit.declared.types.edits import may_change_types
from dllaudit.audit.declared.types.exports import DeclaredExports
from dllaudit.audit.declared.types.layouts import Layouts
from dllaudit.audit.declared.types.reading import TooLarge
from dllaudit.audit.declared.types.scopes import Entry
from dllaudit.audit.problem import Problem
from dllaudit.audit.public.construction import Construction, varies_in_size
from dllaudit.audit.public.header_names import HeaderNames
from dllaudit.audit.public.incidental import exports_everything
from dllaudit.audit.results import Evidence
from dllaudit.formats.pdb.msf import PdbError
from dllaudit.grouping import grouped
from dllaudit.model.headers import Header
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.model.paths import base_name
from dllaudit.model.public_types import Reached
from dllaudit.model.types import Named
from dllaudit.names.class_names import comparable
from dllaudit.names.signature import Signature
from dllaudit.prose import Message


class _Unnamed(NamedTuple):
    """A type that no export names: an enum that travels as an integer, or a struct by a cast."""

    # The class that it stands in, or nothing.
    owner: str
    old: tuple[Named, Reached]
    new: tuple[Named, Reached]


class HeaderComparison(TypeComparison):
    """The types of one DLL in two builds, with no more claimed than the headers show.

    What `pdbs` has compared is left out.
    """

    def __init__(
        self, old: DeclaredExports, new: DeclaredExports, machine: str, pdbs: TypeComparison | None
    ) -> None:
        self._sides, self._pdbs = (old, new), pdbs
        # Each stands as the type of an export of its own, under such a label.
        self._unnamed = {f"enum {at}": each for at, each in enumerate(_constants(old, new))}
        self._unnamed |= {f"struct {each.old[0].name}": each for each in _cast_structs(old, new)}
        # The subject and the rule of each change that rests on a guess.
        self.estimated: set[tuple[str | None, object]] = set()
        then = old.public_types({label: each.old for label, each in self._unnamed.items()})
        now = new.public_types({label: each.new for label, each in self._unnamed.items()})
        self._indexes = {id(found): index for index, found in now.reached.items()}
        kept = {*now.exports, *now.owners}
        labels = [label for label in {**then.owners, **then.exports} if label in kept]
        super().__init__(then, now, machine, labels, lambda name: None)

    def reach(self, labels: list[str]) -> list[str]:
        """Name the types that these exports lead to, and those that they may take unnamed."""
        found = self.exposure.reach(labels)
        owners = {"", *found} if labels else set()
        return found + [c.old[0].name for c in self._unnamed.values() if c.owner in owners]

    def _compare_export(self, label: str, declaration: object) -> None:
        entry = self._sides[1].declarations.get(label)
        if label in self._unnamed:
            self._equivalence.of(self.old.exports[label], self.new.exports[label])
        elif entry and not (self._pdbs and self._pdbs.describes(label)):
            location = Location(entry.header.path or entry.header.name, entry.fact.line)
            super()._compare_export(label, lambda name: location)

    def _compare_type(self, index: int) -> None:
        name = self.exposure.title(index)
        if self.old.reached[index].definition.is_anonymous:
            name = name.rpartition("::")[0] or name
        is_constant = self.exposure.found[index][1].startswith("enum ")
        if is_constant or not self._is_settled(comparable(name)):
            super()._compare_type(index)

    def _is_settled(self, name: str) -> bool:
        """Whether the PDBs had this type. They spell out a template's default arguments."""
        settled = self._pdbs.settled if self._pdbs else frozenset()
        longer = f"{name[:-1]},"
        return name in settled or (name[-1] == ">" and any(s.startswith(longer) for s in settled))

    def _is_made_by_consumers(self, index: int) -> bool:
        old = self._sides[0]
        if index in old.reached:
            return super()._is_made_by_consumers(index)
        # Who makes the start of a struct makes the whole. Of a `void*` nothing is known.
        start = old.start_of(index)
        if start is None or start not in old.reached or varies_in_size(self.old.reached[index]):
            return False
        return super()._is_made_by_consumers(start)

    @cached_property
    def _construction(self) -> Construction:
        # A mock export shows nothing of who makes a type.
        return Construction(self._sides[0].public_types({}))

    def _revised(self, index: int, new: Reached, changes: list[Problem]) -> list[Problem]:
        then, now = (side.definitions for side in self._sides)
        estimates = Estimates(then, index, now, self._indexes[id(new)])
        changes, sides = estimates.revised(changes, changes[0].sides)
        self.estimated.update((c.subject, c.rule) for c in changes if estimates.is_guess(c))
        way = self.exposure.way(index)
        way = way[-1:] if way[0].partition(".")[0] in self._unnamed else way
        return [
            replace(c, location=estimates.location(c.member) or c.location, way=way, sides=sides)
            for c in changes
        ]


def _constants(old: DeclaredExports, new: DeclaredExports) -> Iterator[_Unnamed]:
    then, now = old.definitions, new.definitions
    for entry, owner in old.constants():
        was = then.named(entry)
        if was.index in old.reached or not (partner := _partner(entry, then, now)):
            continue
        name = was.name
        if was.is_anonymous:
            name = "::".join(entry.name[:-1]) or base_name(entry.header.name)
        was, met = replace(was, name=name), replace(now.named(partner), name=name)
        assert was.index is not None and met.index is not None
        before = then.reached(was.index)
        titled = replace(before.definition, name=name, is_anonymous=False)
        yield _Unnamed(
            owner, (was, replace(before, definition=titled)), (met, now.reached(met.index))
        )


def _cast_structs(old: DeclaredExports, new: DeclaredExports) -> Iterator[_Unnamed]:
    then, now = old.definitions, new.definitions
    namesakes = cache(lambda: grouped(now.scopes.classes, now.scopes.name_of))
    for entry in old.cast_structs():
        found = namesakes().get(then.scopes.name_of(entry), [])
        near = [each for each in found if each.header.name == entry.header.name]
        if partner := now.scopes.best(near or found):
            was, met = then.named(entry), now.named(partner)
            assert was.index is not None and met.index is not None
            yield _Unnamed("", (was, then.reached(was.index)), (met, now.reached(met.index)))


def _partner(entry: Entry, then: Definitions, now: Definitions) -> Entry | None:
    """Find an enum in the new headers: by its name, or else by most of its enumerators."""
    names = ((*entry.name[:-1], name) for name in then.reader.enumerators(entry))
    # Headers that are never included together may each have an enumerator of one name.
    homes = Counter(e.enum for name in names for e in now.scopes.values.named(name) if e.enum)
    was = then.named(entry)

    def rank(each: Entry) -> tuple[object, ...]:
        return (
            not was.is_anonymous and now.named(each) == was,
            base_name(each.header.name) == base_name(entry.header.name),
            -len(now.scopes.options_for(each.fact, each.header)),
            homes[each],
            each.header.name == entry.header.name,
        )

    return max(homes, key=rank, default=None)


class BuildHeaderTypes:
    """Compares DLLs by the headers of two builds."""

    def __init__(self, old: list[Header], new: list[Header]) -> None:
        self._headers = old, new
        self._definitions = cache(self._read)
        self._names = cache(lambda side: HeaderNames(self._headers[side]))

    @cached_property
    def _are_alike(self) -> bool:
        return not may_change_types(*self._headers)

    def _read(self, side: int, pointer_size: int, *, is_msvc: bool) -> Definitions:
        return Definitions(Layouts(self._headers[side], pointer_size), is_msvc=is_msvc)

    def _exports(self, side: int, module: Module) -> DeclaredExports:
        pointer_size = 4 if module.machine in ("x86", "arm") else 8
        is_msvc = not any(name.startswith(("_Z", "__Z")) for name in module.by_name)
        definitions = self._definitions(side, pointer_size, is_msvc=is_msvc)
        is_export_all = cache(lambda: exports_everything(module.by_name))

        def is_incidental(export: Signature) -> bool:
            return is_export_all() and self._names(side).is_inline(export)

        return DeclaredExports(definitions, module, is_incidental)

    def compare(
        self, old: Module, new: Module, pdbs: TypeComparison | None, evidence: Evidence
    ) -> tuple[bool, HeaderComparison | None]:
        """Say whether the headers are of this DLL, and compare them unless they are the same."""
        then = self._exports(0, old)
        try:
            if not then.declares_any():
                return False, None
            if self._are_alike:
                return True, None
            now = self._exports(1, new)
            then.read()
            now.read()
            if not (now.types or now.owners):
                return False, None
            comparison = HeaderComparison(then, now, new.machine, pdbs)
        except (RecursionError, TooLarge, PdbError):
            template = "The types in the headers of {dll}, which are nested too deeply"
            evidence.note([Message(template, dll=new.name)])
            return False, None
        evidence.note(comparison.not_checked(new.name))
        return True, comparison
