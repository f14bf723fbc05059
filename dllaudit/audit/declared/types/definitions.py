"""Gives the classes and enums of headers the shapes that those of a PDB have."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from dllaudit.audit.declared.types import system
from dllaudit.audit.declared.types.layouts import Layouts, PlacedBase
from dllaudit.audit.declared.types.scopes import Context, Entry
from dllaudit.audit.declared.types.written import ArrayOf, Foreign, FunctionOf, PointerTo, Written
from dllaudit.formats.pdb.definitions import Defined, VirtualTables
from dllaudit.model import headers
from dllaudit.model.headers import UNNAMED, Class, Declaration
from dllaudit.model.public_types import Reached
from dllaudit.model.types import (
    Array,
    Base,
    Enum,
    Enumerator,
    Field,
    Function,
    Named,
    Pointer,
    Primitive,
    Record,
    Source,
    Type,
    Virtual,
)
from dllaudit.names.signature import spell


class Definitions:
    """One release's types for one kind of target. A type's index is its place in `origins`."""

    def __init__(self, layouts: Layouts, *, is_msvc: bool) -> None:
        self.layouts, self.scopes, self.reader = layouts, layouts.scopes, layouts.reader
        self._is_msvc = is_msvc
        self.origins: list[Entry | Foreign] = []
        self.type, self.named = cache(self._type), cache(self._named)
        self.reached, self._defined = cache(self._reached), cache(self._define)
        self._special_members = cache(self._find_special_members)
        self.of_signature = cache(self._of_signature)
        self._tables = VirtualTables(self._defined)

    def _type(self, found: Written) -> Type:
        spelling = found.spelling
        match found.form:
            case Primitive():
                return replace(found.form, spelling=spelling)
            case Entry() | Foreign():
                return replace(self.named(found.form), spelling=spelling)
            case PointerTo(target):
                return Pointer(self.type(target), self.layouts.pointer_size, spelling)
            case ArrayOf(element, length):
                return Array(self.type(element), self.type(element).size * length, spelling)
            case FunctionOf(returns, parameters, convention, is_variadic):
                return Function(
                    self.type(returns),
                    tuple(map(self.type, parameters)),
                    convention,
                    is_variadic,
                    returns_indirectly=any(self._special_members(returns.form).values()),
                    spelling=f"{found.left} {convention}{found.right}",
                )

    def _of_signature(
        self, result: str, parameters: tuple[str, ...] | None, *, is_method: bool
    ) -> Type:
        """Give the type that a linker name spells."""
        written = self.reader.type(result, Context())
        if parameters is not None:
            written = self.reader.function(written, parameters, "", Context())
        found = self.type(written)
        return replace(found, has_this=is_method) if isinstance(found, Function) else found

    def _named(self, origin: Entry | Foreign) -> Named:
        extent = self.layouts.extent(Written(origin, ""))
        size = extent.size
        if isinstance(origin, Foreign):
            name, index = origin.name, None
            if origin.arguments or name.startswith("std::"):
                index = len(self.origins)
                self.origins.append(origin)
            return Named("class", name, size, index, name, is_unknown=not origin.size)
        path = self.scopes.name_of(origin)
        tag = origin.fact.tag if isinstance(origin.fact, Class) else "enum"
        self.origins.append(origin)
        name, index = "::".join(path), len(self.origins) - 1
        is_anonymous = any(part.startswith(UNNAMED) for part in path)
        # Another instantiation in its place may then be the same, under other spellings.
        is_unknown = bool(origin.instance and extent.guesses)
        return Named(tag, name, size, index, name, is_anonymous=is_anonymous, is_unknown=is_unknown)

    def _reached(self, index: int) -> Reached:
        origin, definition = self.origins[index], self._defined(index).definition
        if isinstance(origin, Foreign):
            arguments = tuple(map(self.named, origin.arguments))
            return Reached(definition, "standard", arguments=arguments)
        if origin.name[0] == "std":
            return Reached(definition, "standard")
        arguments = tuple(map(self.named, self.reader.arguments.get(origin, ())))
        return Reached(definition, "public", self._tables.tables(index), arguments)

    def _define(self, index: int) -> Defined:
        origin = self.origins[index]
        named = self.named(origin)
        if isinstance(origin, Foreign):
            return Defined(Record("class", named.name, named.size))
        source = Source(origin.header.path or origin.header.name, origin.fact.line)
        if isinstance(origin.fact, headers.Enum):
            return Defined(self._enum(origin, named, source))
        layout = self.layouts.of(origin)
        bases = [*self._bases(layout.bases), *self._bases(layout.virtual_bases)]
        introduced, overriders = self._virtuals(origin, named, bases)
        record = Record(
            named.tag,
            named.name,
            named.size,
            fields=tuple(self._fields(origin, 0)),
            bases=tuple(bases),
            virtuals=introduced,
            source=source,
            has_table_pointer=layout.has_table_pointer,
            is_anonymous=named.is_anonymous,
            **self._special_members(origin),
        )
        return Defined(record, overriders)

    def _enum(self, entry: Entry, named: Named, source: Source) -> Enum:
        form = self.layouts.underlying(entry).form
        underlying = form if isinstance(form, Primitive) and form.size else system.INT
        span = 1 << 8 * underlying.size
        lowest = -span // 2 if underlying.is_signed else 0
        values = tuple(
            Enumerator(name, (value.number - lowest) % span + lowest)
            for name, value in self.reader.enumerators(entry).items()
        )
        return Enum(named.name, named.size, underlying, values, source, named.is_anonymous)

    def _bases(self, placed: Sequence[PlacedBase]) -> Iterator[Base]:
        for position, base in enumerate(placed, 1):
            if isinstance(found := self.type(base.type), Named):
                place = position if base.listed.is_virtual else None
                yield Base(found, base.offset, place, base.is_direct, base.listed.access)

    def _fields(self, entry: Entry, start: int) -> Iterator[Field]:
        for found, declared, offset, bit, width in self.layouts.of(entry).fields:
            if declared.name:
                own = self.type(found)
                yield Field(declared.name, own, start + offset, bit, width, declared.access)
            elif isinstance(found.form, Entry) and isinstance(found.form.fact, Class):
                yield from self._fields(found.form, start + offset)

    def _find_special_members(self, form: object) -> dict[str, bool]:
        """Say which special members a class has that run code, by the names of `Record`."""
        if not isinstance(form, Entry) or not isinstance(form.fact, Class):
            return {}
        own = form.name[-1]
        methods = [each for each in self.layouts.methods(form) if not each.is_defaulted]
        names = {each.name[-1].base for each in methods}
        copying = {
            each.name[-1].base
            for each in methods
            if len(words := " , ".join(each.parameters or ()).split()) > 1
            and own in words
            and "," not in words
            and not {"&", "&&"}.isdisjoint(words)
        }
        return {
            "has_constructor": own in names,
            "has_copy_constructor": own in copying,
            "has_destructor": f"~{own}" in names,
            "has_assignment": "operator=" in copying,
        }

    def _virtuals(
        self, entry: Entry, named: Named, bases: list[Base]
    ) -> tuple[tuple[Virtual, ...], tuple[Virtual, ...]]:
        """Give the virtual functions that a class introduces, and those that override."""
        inherited: dict[str, set[str]] = {}
        first = 0
        for base in bases:
            tables = () if base.type.index is None else self._tables.tables(base.type.index)
            for table in tables:
                for each in table.virtuals:
                    inherited.setdefault(_family(each.name), set()).add(_parameters(each))
                if not table.path and not base.offset and base.virtual_index is None:
                    first = max(first, len(table.virtuals))
        # Overloads stand together, where the first method of their name is declared.
        groups: dict[object, list[Virtual]] = {}
        overriders = []
        for method in self.layouts.methods(entry):
            name = spell(method.name[-1:])
            group = groups.setdefault(name if self._is_msvc else method, [])
            if method.is_template or not (method.is_virtual or _family(name) in inherited):
                continue
            virtual = self._virtual(method, entry, named)
            if _parameters(virtual) in inherited.get(_family(name), ()):
                overriders.append(virtual)
            elif method.is_virtual and not method.is_override:
                # GCC gives a destructor two slots.
                group[:0] = [virtual] * (2 if name[0] == "~" and not self._is_msvc else 1)
        ordered = enumerate((each for group in groups.values() for each in group), first)
        return tuple(replace(each, slot=slot) for slot, each in ordered), tuple(overriders)

    def _virtual(self, method: Declaration, entry: Entry, owner: Named) -> Virtual:
        written, name = self.reader.declaration(method, entry.inside), spell(method.name[-1:])
        function = self.type(written)
        assert isinstance(function, Function) and isinstance(written.form, FunctionOf)
        return Virtual(
            name,
            replace(function, owner=owner, has_this=True),
            slot=0,
            is_pure=method.is_pure,
            introduced_by=owner.name,
            defined_by=owner.name,
            spelling=name + written.form.listed + method.qualifiers,
        )


def _family(name: str) -> str:
    """Give what a method's name shares with those of its overrides."""
    return "~" if name.startswith("~") else name


def _parameters(virtual: Virtual) -> str:
    return virtual.spelling.removeprefix(virtual.name)
