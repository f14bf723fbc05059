"""Which types are public: how far a DLL's consumers depend on each, and by which way."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from typing import TYPE_CHECKING

from dllaudit.inputs.builds.type_walk import SavedTypes, walk
from dllaudit.model.build import BuildHeaders
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.model.public_types import Link, PublicTypes, Reached, Visibility, links_in
from dllaudit.model.types import Record, Types, Unusable
from dllaudit.names.class_names import is_standard
from dllaudit.names.linker_name import signature_of

if TYPE_CHECKING:
    from dllaudit.audit.public.header_names import HeaderNames


class BuildTypes:
    """Reads the public types of a build's DLLs, from PDBs and headers or from a snapshot."""

    def __init__(self, headers: BuildHeaders) -> None:
        self._headers = headers
        self._are_given = headers.origin == "given"

    @cached_property
    def _names(self) -> "HeaderNames":
        from dllaudit.audit.public.header_names import HeaderNames

        return HeaderNames(self._headers.parsed)

    def declaration(self, name: str) -> Location | None:
        """Find where the function or variable with this unqualified name is first declared."""
        for header in self._headers.parsed:
            for found in header.contents.declarations:
                if found.name[-1].base == name:
                    return Location(header.path or header.name, found.line)
        return None

    def of(self, module: Module, kept: Container[str] = ()) -> PublicTypes | Unusable | None:
        """Walk a DLL's PDB, or its snapshot's types again if headers were given.

        `kept` names types to take even if they are opaque.
        """
        types = module.types or module.saved_types
        if isinstance(types, PublicTypes):
            if not self._are_given:
                return types
            types = SavedTypes(types)
        if types is None or isinstance(types, Unusable):
            return types
        found = self._walk(types, module, kept)
        return types.problem or found

    def of_baseline(self, module: Module, later: "BuildTypes") -> PublicTypes | Unusable | None:
        """Return an old release's types. If it has no headers, those given for the new stand in."""
        saved = module.saved_types
        if self._are_given or not later._are_given:
            return self.of(module)
        if not isinstance(saved, PublicTypes):
            return (self if self._names.describes(module) else later).of(module)
        if saved.has_headers:
            return saved
        again = later._walk(SavedTypes(saved), module, ())
        public = {index: one for index, one in again.reached.items() if one.visibility == "public"}
        return replace(saved, reached={**saved.reached, **public})

    def _walk(self, types: Types, module: Module, kept: Container[str]) -> PublicTypes:
        from dllaudit.audit.public.header_types import HeaderTypes

        headers = HeaderTypes(self._names, module, types) if self._headers.parsed else None
        return walk(types, module.exports, headers, kept)


def export_name(label: str) -> str:
    return signature_of(label).qualified_name if label.startswith("?") else label


class Exposure:
    """How far consumers depend on each type of the old build. Types are known by their indexes."""

    def __init__(self, old: PublicTypes, new: PublicTypes, labels: Iterable[str]) -> None:
        self._types, self._new = old, new
        self._by_name: dict[str, list[Reached]] = defaultdict(list)
        for reached in new.reached.values():
            self._by_name[reached.definition.name].append(reached)
        self.links = cache(self._links)
        self._from_exports = starts = self._starts(labels)
        # The nearest first, each with the type (or the export's label) and member that lead to it.
        self.found = self._walk(starts)
        # Those of which a change is certain to reach consumers, and those whose size they rely on.
        self.public: set[int] = set()
        self.sized: set[int] = set()
        self._mark_public(starts)
        # Those that the library itself names, and not only the standard library's insides.
        own = (index for index in self.found if self.visibility(index) != "standard")
        self.named = {target for target, _ in chain(starts, *map(self.links, own))}

    def namesakes(self, reached: Reached) -> list[Reached]:
        """List the new build's types that have this one's name."""
        return self._by_name.get(reached.definition.name, [])

    def visibility(self, index: int) -> Visibility:
        """Say where a type is defined. If only the new build has headers, they speak for both."""
        reached = self._types.reached[index]
        namesakes = self.namesakes(reached)
        if reached.visibility == "unknown" and self._new.has_headers and namesakes:
            return namesakes[0].visibility
        return reached.visibility

    @property
    def opaque(self) -> set[str]:
        """The names of the types that consumers can only point to."""
        return self._types.opaque | (set() if self._types.has_headers else self._new.opaque)

    @cached_property
    def in_the_open(self) -> set[int]:
        """The types to which some way leads past no private field."""
        pending = list(dict.fromkeys(index for index, _ in self._from_exports))
        found = set(pending)
        for index in pending:
            record = self._types.reached[index].definition
            fields = record.fields if isinstance(record, Record) else ()
            private = {field.name for field in fields if field.access == "private"}
            if self.visibility(index) == "standard":
                private = set()
            fresh = {to for to, link in self.links(index) if link.member not in private} - found
            found |= fresh
            pending += fresh
        return found

    def _links(self, index: int) -> list[tuple[int, Link]]:
        return list(self._known(self._types.reached[index].links()))

    def _known(self, links: Iterable[Link]) -> Iterator[tuple[int, Link]]:
        for link in links:
            if link.target.index is not None and link.target.index in self._types.reached:
                yield link.target.index, link

    def _starts(self, labels: Iterable[str]) -> list[tuple[int, Link]]:
        """List the links from exports to types, with those from a member to its class first."""
        owned: list[Link] = []
        links: list[Link] = []
        met: set[int] = set()
        for label in labels:
            if owner := self._types.owners.get(label):
                # Export-all lets out members of `std`, which each consumer compiles for itself.
                if is_standard(owner.name):
                    continue
                owned.append(Link(owner, "owner", label))
            if (found := self._types.exports.get(label)) and id(found) not in met:
                met.add(id(found))
                links += links_in(found, label)
        return list(self._known(owned + links))

    def _walk(self, starts: list[tuple[int, Link]]) -> dict[int, tuple[int | None, str]]:
        found: dict[int, tuple[int | None, str]] = {}
        for index, link in starts:
            found.setdefault(index, (None, link.member))
        pending = list(found)
        for index in pending:
            for target, link in self.links(index):
                if target not in found:
                    found[target] = (index, link.member)
                    pending.append(target)
        return found

    def _mark_public(self, starts: list[tuple[int, Link]]) -> None:
        pending = [index for index in self.found if self.visibility(index) == "public"]
        for index, link in starts:
            is_by_value = link.use != "pointer" and self.visibility(index) != "other"
            if link.use == "owner" or is_by_value:
                pending.append(index)
            if link.use in ("passed", "element"):
                self.sized.add(index)
        for index in pending:
            if index not in self.public:
                self.public.add(index)
                links = self.links(index)
                pending += (target for target, link in links if link.use != "pointer")
                self.sized.update(t for t, link in links if link.use in ("passed", "element"))

    def way(self, index: int) -> tuple[str, ...]:
        """List the steps from an export to a type, as `("render", "Scene::source", "Source")`."""
        steps, inner = [self.title(index)], ""
        parent, member = self.found[index]
        while parent is not None:
            holder = self._types.reached[parent].definition
            if holder.is_anonymous:
                inner = f".{member}{inner}"
            elif self.visibility(parent) != "standard":
                steps.append(f"{holder.name}::{member}{inner}" if member else holder.name)
                inner = ""
            parent, member = self.found[parent]
        return tuple(dict.fromkeys([export_name(member) + inner, *reversed(steps)]))

    def parts(self, index: int) -> list[int]:
        """List the types that one holds by value, also inside standard and nameless types."""
        found = [index]
        for holder in found:
            is_anonymous = self._types.reached[holder].definition.is_anonymous
            if holder == index or is_anonymous or self.visibility(holder) == "standard":
                held = (part for part, link in self.links(holder) if link.is_held)
                found += [part for part in dict.fromkeys(held) if part not in found]
        return found[1:]

    def title(self, index: int) -> str:
        """Name a type. One without a name is called after the member or export that has it."""
        members: list[str] = []
        while (definition := self._types.reached[index].definition).is_anonymous:
            parent, member = self.found[index]
            if parent is None:
                return "::".join([export_name(member), *members])
            index, members = parent, [member, *members]
        return "::".join([definition.name, *members])

    def reach(self, labels: Iterable[str]) -> list[str]:
        """Name the types that these exports lead to."""
        found = self._walk(self._starts(labels))
        return [self.title(index) for index in found if index in self.found]
