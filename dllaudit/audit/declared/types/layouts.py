"""Works out the size of each type in the headers, and the offsets in each class.

A type of unknown size is taken to be as large as a pointer, and the result says so.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from dllaudit.audit.declared.classes import Classes, Placed
from dllaudit.audit.declared.types import system
from dllaudit.audit.declared.types.placement import Extent, Member, Placement
from dllaudit.audit.declared.types.reading import Reader
from dllaudit.audit.declared.types.scopes import Context, Entry, Scopes
from dllaudit.audit.declared.types.written import ArrayOf, Foreign, Written
from dllaudit.formats.cpp.expressions import Value
from dllaudit.model.headers import Base, Class, Declaration, Enum, Field, Header
from dllaudit.model.types import Primitive


class PlacedBase(NamedTuple):
    """A base class and where it lies."""

    type: Written
    listed: Base
    # For a virtual base, that of the pointer to the table of virtual bases.
    offset: int = 0
    is_direct: bool = True


class PlacedField(NamedTuple):
    """A field and where it lies."""

    type: Written
    declared: Field
    offset: int
    bit_offset: int
    bit_width: int | None


class Layout(NamedTuple):
    """The room that a class takes, and where its parts lie."""

    extent: Extent
    bases: Sequence[PlacedBase] = ()
    virtual_bases: Sequence[PlacedBase] = ()
    fields: Sequence[PlacedField] = ()
    # It starts with a table pointer that no base gave it.
    has_table_pointer: bool = False


class Layouts:
    """The layouts of one release's classes, for one size of pointer."""

    def __init__(self, headers: Sequence[Header], pointer_size: int) -> None:
        self.pointer_size = pointer_size
        self.scopes = Scopes(headers, is_x86=pointer_size == 4)
        self.reader = Reader(self.scopes, pointer_size, self._size_of)
        self._classes = Classes(headers)
        self._known: dict[Entry, Layout] = {}
        self._open: set[Entry] = set()
        self.methods = cache(self._methods)

    def _size_of(self, found: Written) -> Value:
        extent = self.extent(found)
        return Value(extent.size, not extent.guesses)

    def members(self, entry: Entry) -> list[Declaration]:
        """List a class's methods and static variables, in every branch of every `#if`."""
        assert isinstance(entry.fact, Class)
        return self._classes.members(Placed(entry.header, entry.fact))

    def _methods(self, entry: Entry) -> list[Declaration]:
        members = self.members(entry)
        return [m for m in members if m.parameters is not None and self.scopes.is_seen(m, entry)]

    def underlying(self, entry: Entry) -> Written:
        assert isinstance(entry.fact, Enum)
        found = self.reader.type(entry.fact.underlying or "int", entry.around)
        is_sound = isinstance(found.form, Primitive | Foreign)
        return found if is_sound else Written(system.INT, "int")

    def extent(self, found: Written) -> Extent:
        match found.form:
            case Primitive(size=size):
                return Extent(size, size or 1)
            case Entry(fact=Enum()):
                return self.extent(self.underlying(found.form))
            case Entry():
                return self.of(found.form).extent
            case Foreign(name, size=size):
                return self._foreign(name, size)
            case ArrayOf(element, length):
                one = self.extent(element)
                return one._replace(size=one.size * length)
        return Extent(self.pointer_size, self.pointer_size)

    def _foreign(self, name: str, size: int | None = None) -> Extent:
        guesses = frozenset(() if size else [name])
        size = size or self.pointer_size
        return Extent(size, self.pointer_size, guesses=guesses, base_size=size)

    def of(self, entry: Entry) -> Layout:
        if entry not in self._known:
            self._open.add(entry)
            self._known[entry] = Layout(self._foreign(entry.name[-1]))
            self._known[entry] = self._lay_out(entry)
            self._open.discard(entry)
        return self._known[entry]

    def _part(self, text: str, context: Context) -> Written:
        """Read the type of a base or field. No class holds itself, so that is a namesake."""
        found = self.reader.type(text, context)
        is_circular = isinstance(found.form, Entry) and found.form in self._open
        return Written(Foreign(found.spelling), found.spelling) if is_circular else found

    def _lay_out(self, entry: Entry) -> Layout:
        head = entry.fact
        assert isinstance(head, Class)
        room = Placement(is_union=head.tag == "union", packing=head.packing)
        room.required = self._alignment(head.alignment, entry, room)
        if head.is_partial:
            room.guesses.add("a macro")
        if entry.instance and entry.instance.is_doubtful:
            room.guesses.add("a specialization")
        listed = [PlacedBase(self._part(b.type, entry.around), b) for b in head.bases]
        # Those with a virtual table come first.
        direct = [base for base in listed if not base.listed.is_virtual]
        direct.sort(key=lambda base: not self.extent(base.type).has_table)
        bases = [base._replace(offset=room.add_base(self.extent(base.type))) for base in direct]
        shared = self._virtual_bases(listed)
        pointer = self._base_table_pointer(bases, room) if shared else 0
        fields = [
            self._place(each, entry, room)
            for each in head.fields
            if self.scopes.is_seen(each, entry)
        ]
        is_extending = any(self.extent(base.type).has_table for base in bases)
        is_own = not is_extending and self._needs_table(entry, listed)
        shift = room.prepend_table_pointer(self.pointer_size) if is_own else 0
        return Layout(
            room.finish([self.extent(b.type) for b in shared], has_table=is_own or is_extending),
            [base._replace(offset=base.offset + shift) for base in bases],
            [base._replace(offset=pointer + shift) for base in shared],
            [each._replace(offset=each.offset + shift) for each in fields],
            has_table_pointer=is_own,
        )

    def _needs_table(self, entry: Entry, bases: list[PlacedBase]) -> bool:
        """Whether a class with no table to extend brings a virtual function of its own."""
        virtuals = [m for m in self.methods(entry) if m.is_virtual and not m.is_override]
        # The base's stand-in has room for the pointer, which is most likely its own.
        return bool(virtuals) and not any(map(self.may_have_virtuals, (b.type for b in bases)))

    def may_have_virtuals(self, base: Written) -> bool:
        """Whether a base may have virtual functions that the headers do not show."""
        if isinstance(base.form, Entry) and isinstance(base.form.fact, Class):
            pending = [base.form]
            for entry in pending:
                layout = self.of(entry)
                for form in (each.type.form for each in (*layout.bases, *layout.virtual_bases)):
                    if isinstance(form, Foreign) and not form.size:
                        return True
                    if isinstance(form, Entry) and isinstance(form.fact, Class):
                        # An override spells out the default arguments that its base leaves open.
                        is_open = form.instance and form.instance.has_defaults
                        if is_open and self.of(form).extent.has_table:
                            return True
                        pending += [] if form in pending else [form]
        return isinstance(base.form, Foreign) and not base.form.size

    def _inherited(self, base: PlacedBase) -> Sequence[PlacedBase]:
        form = base.type.form
        is_class = isinstance(form, Entry) and isinstance(form.fact, Class)
        return self.of(form).virtual_bases if isinstance(form, Entry) and is_class else ()

    def _virtual_bases(self, listed: list[PlacedBase]) -> list[PlacedBase]:
        found: dict[str, PlacedBase] = {}
        for base in listed:
            for each in self._inherited(base):
                found.setdefault(each.type.spelling, each._replace(is_direct=False))
            if base.listed.is_virtual:
                found[base.type.spelling] = base
        return list(found.values())

    def _base_table_pointer(self, bases: list[PlacedBase], room: Placement) -> int:
        """Place the pointer to the table of virtual bases, unless a base has one."""
        # Constructors and overrides decide whether there is more room before a virtual base.
        room.guesses.add("a virtual base")
        for base in bases:
            if inherited := self._inherited(base):
                return base.offset + inherited[0].offset
        return room.add(Member(Extent(self.pointer_size, self.pointer_size)))[0]

    def _place(self, declared: Field, entry: Entry, room: Placement) -> PlacedField:
        found = self._part(declared.type, entry.inside)
        extent = self.extent(found)
        required = max(extent.required, self._alignment(declared.alignment, entry, room))
        width = self._number(declared.bits, entry, room) if declared.bits else None
        offset, bit = room.add(Member(extent._replace(required=required), width))
        return PlacedField(found, declared, offset, bit, width)

    def _alignment(self, text: str, entry: Entry, room: Placement) -> int:
        return max(self._number(text, entry, room), 1) if text else 1

    def _number(self, text: str, entry: Entry, room: Placement) -> int:
        value = self.reader.value(text, entry.inside)
        if value.is_certain and value.number >= 0:
            return value.number
        room.guesses.add(entry.inside.substituted(text))
        return 1
