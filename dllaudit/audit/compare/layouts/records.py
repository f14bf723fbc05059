"""Compares one record or enum of a PDB in two builds."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from dllaudit.audit.compare.layouts.classes import (
    Base,
    ClassShape,
    Grade,
    Slot,
    Table,
    base_changes,
    in_backticks,
    size_change,
    table_changes,
    uncertain_unless,
    with_cause,
)
from dllaudit.audit.compare.layouts.equivalence import (
    Equivalence,
    all_bases,
    all_fields,
    is_empty,
    is_reserved,
    is_unknown,
    leaves,
    overlap,
    own_fields,
    place,
)
from dllaudit.audit.layouts import Row, Sides
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.public_types import PublicTypes, Reached
from dllaudit.model.types import Array, Enum, Enumerator, Field, Named, Pointer, Record, Virtual
from dllaudit.model.types import Base as PdbBase
from dllaudit.names.class_names import DESTRUCTOR, is_standard
from dllaudit.prose import Message

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NEWEST = re.compile(r"(?:latest|newest|current)_*$", re.I)
_COUNTING = re.compile(r"count|max|last|num|end|ending|total|sentinel|limit|n|nb|size", re.I)


def shape_of(types: PublicTypes, reached: Reached, subject: str) -> ClassShape:
    """Adapt a record of a PDB, which names every slot, pure ones too."""
    record = reached.definition
    assert isinstance(record, Record)
    tables = {"": Table()}
    for table in reached.tables:
        slots = {virtual.slot: _slot(virtual) for virtual in table.virtuals}
        tables[" in ".join(reversed(table.path))] = Table(slots)
    bases = [_base(types, base, is_own=base in record.bases) for base in all_bases(types, record)]
    return ClassShape(subject, tables, bases, record.size)


def _slot(virtual: Virtual) -> Slot:
    if virtual.name.startswith(("~", "__vecDelDtor")):
        return Slot(frozenset([DESTRUCTOR]), typed=virtual)
    returns = virtual.type.returns.spelling
    if virtual.type.convention not in ("cdecl", "thiscall"):
        returns += f" __{virtual.type.convention}"
    return Slot(frozenset([virtual.spelling]), returns, is_pure=virtual.is_pure, typed=virtual)


def _base(types: PublicTypes, base: PdbBase, *, is_own: bool) -> Base:
    if base.virtual_index is None:
        takes_room = not is_empty(types, base.type)
        return Base(base.type.name, base.offset, is_own=is_own, takes_room=takes_room)
    entry = f"entry {base.virtual_index} of the table at {base.offset}"
    return Base(base.type.name, entry, is_virtual=True, takes_room=base.is_direct)


class RecordComparison:
    """A class, struct or union in two builds."""

    def __init__(self, subject: str, old: Reached, new: Reached, equivalence: Equivalence) -> None:
        assert isinstance(old.definition, Record) and isinstance(new.definition, Record)
        self.subject, self.equivalence = subject, equivalence
        self.old, self.new = old.definition, new.definition
        self._shapes = (
            shape_of(equivalence.old, old, subject),
            shape_of(equivalence.new, new, subject),
        )
        self.before = own_fields(equivalence.old, self.old)
        self.after = own_fields(equivalence.new, self.new)
        self._was = {field.name: field for field in self.before}
        self._now = {field.name: field for field in self.after}
        self._placed = {(field.name, place(field)): field for field in self.after}
        # Whether its own declaration changed, and not only the size of something in it.
        self.is_edited = list(self._was) != list(self._now)
        self.is_edited |= [b.type for b in self.old.bases] != [b.type for b in self.new.bases]

    def table_changes(self) -> list[Problem]:
        return table_changes(*self._shapes, self._grade_virtuals)

    @property
    def has_same_virtuals(self) -> bool:
        """Whether the virtual functions that the class itself introduces are as they were."""
        before, after = (
            [
                (slot.methods, slot.typed.type.spelling)
                for table in shape.tables.values()
                for slot in table.slots.values()
                if slot.typed and slot.typed.introduced_by == record.name
            ]
            for shape, record in zip(self._shapes, (self.old, self.new), strict=True)
        )
        return before == after

    def _grade_virtuals(self, old: Slot, new: Slot) -> Grade:
        was, now = old.typed, new.typed
        assert was and now
        grade = self.equivalence.of_functions(was.type, now.type)
        # An override may return a pointer or reference to a more derived class.
        is_override = was.defined_by != now.defined_by and was.spelling == now.spelling
        is_covariant = all(isinstance(one.type.returns, Pointer) for one in (was, now))
        return Grade.SAME if is_override and is_covariant else grade

    def changes(self, *, is_sized: bool, is_constructed: bool) -> list[Problem]:
        """Report the changes of bases, fields and size, the likeliest cause of the others first.

        `is_sized` says that it is passed by value or is an element, and `is_constructed` that
        consumers make it themselves.
        """
        self._pair_bases()
        changes = base_changes(*self._shapes, self._is_kept)
        of_fields = [change for field in self.before for change in self._of_field(field)]
        # The first field that moved names those that came or went above it.
        of_fields.sort(key=self._rank)
        if moved := next((c for c in of_fields if c.aspect is None), None):
            of_fields[of_fields.index(moved)] = self._explained(moved)
        changes += of_fields
        if self.old.size != self.new.size:
            # Where a field or a base broke, that error stands for the size too, as does its waiver.
            is_sized |= is_constructed and all(change.circumstance for change in changes)
            changes.append(self._resized(is_sized=is_sized, is_explained=bool(changes)))
        return changes

    def _rank(self, change: Problem) -> tuple[bool, bool]:
        was, now = self._was[change.member or ""], self._now.get(change.member or "")
        is_resized = now and (was.type.size, was.bit_width) != (now.type.size, now.bit_width)
        # A field that grew does no harm itself, and is still the cause where others moved.
        is_cause = not change.circumstance or (change.aspect == "type" and is_resized)
        return not is_cause, change.aspect == "removed"

    def _resized(self, *, is_sized: bool, is_explained: bool) -> Problem:
        change = size_change(self.subject, self.old.size, self.new.size, uncertain_unless(is_sized))
        added = [field.name for field in self.after if field.name not in self._was]
        if is_explained or not added or self.new.size < self.old.size:
            return change
        summary = Message(
            "{change}, with {others} added", change=change.summary, others=in_backticks(added)
        )
        return replace(change, summary=summary)

    def _explained(self, moved: Problem) -> Problem:
        was, now = self._was[moved.member or ""], self._now.get(moved.member or "")
        if now is None:
            return moved
        start, end = place(was)[0], place(now)[0]
        added = [f.name for f in self.after if f.name not in self._was and place(f)[0] < end]
        gone = [f.name for f in self.before if f.name not in self._now and place(f)[0] < start]
        return with_cause(moved, added=added) if end > start else with_cause(moved, removed=gone)

    @cached_property
    def _everywhere(self) -> list[Field]:
        return all_fields(self.equivalence.new, self.new)

    def _change(self, field: Field, aspect: str | None, template: str) -> Problem:
        summary = Message("`{subject}::{member}` " + template)
        return Problem(
            Rule.FIELD_CHANGED, summary, subject=self.subject, member=field.name, aspect=aspect
        )

    def _of_field(self, was: Field) -> Iterator[Problem]:
        if is_reserved(was):
            return
        # An unknown macro after two fields passes for the name of both.
        now = self._placed.get((was.name, place(was))) or self._now.get(was.name)
        if now is None and self._lives_on(was):
            return
        now = now or next((field for field in self._everywhere if field.name == was.name), None)
        now = now or self._renamed(was)
        if now is None:
            # The other members of a union keep the room, and may be all that anybody uses.
            is_shared = any(f.name in self._now and overlap(f, was) for f in self.before)
            change = self._change(was, "removed", "at offset {old} was removed")
            yield replace(change, old=_offset(was), circumstance=uncertain_unless(not is_shared))
            return
        grade = self.equivalence.of(was.type, now.type)
        # The declared type of a bit field only decides where the next one goes.
        if grade and ((was.bit_width and now.bit_width) or self._is_other_member(was, now)):
            grade = Grade.SAME
        if grade == Grade.DOUBTFUL and self._is_private_room(was, now):
            grade = Grade.SAME
        if grade or was.bit_width != now.bit_width:
            self.is_edited = True
            is_certain = grade != Grade.DOUBTFUL and not self._is_extended(was, now)
            template = "was `{old}`, and is now `{new}`"
            if _type(was) == _type(now):
                template = "is a `{new}`, which now names another type"
            change = self._change(was, "type", template)
            yield replace(
                change, old=_type(was), new=_type(now), circumstance=uncertain_unless(is_certain)
            )
        if place(was)[0] != place(now)[0]:
            change = self._change(was, None, "moved from offset {old} to {new}")
            yield replace(change, old=_offset(was), new=_offset(now))

    def _renamed(self, was: Field) -> Field | None:
        """Find the field with a new name that fills exactly the room of a private one."""
        fresh = (now for now in self.after if now.name not in self._was)
        fitting = (f for f in fresh if (place(f), f.type.size) == (place(was), was.type.size))
        return next(fitting, None) if was.access == "private" else None

    def _is_private_room(self, was: Field, now: Field) -> bool:
        """Whether a field is private and kept its place, so that its values are the library's."""
        # Inline code that copies or destroys a standard container depends on its elements.
        are_standard = all(
            isinstance(f.type, Named) and is_standard(f.type.name) for f in (was, now)
        )
        is_in_place = place(was) == place(now) and not any(is_unknown(f.type) for f in (was, now))
        return was.access == "private" and is_in_place and not are_standard

    def _is_other_member(self, was: Field, now: Field) -> bool:
        """Whether a union's pointer became one of those that the union held before."""
        are_pointers = isinstance(was.type, Pointer) and isinstance(now.type, Pointer)
        return are_pointers and any(
            place(field) == place(was) and field.type == now.type
            for field in self.before
            if field is not was
        )

    def _is_extended(self, was: Field, now: Field) -> bool:
        """Whether an array got longer or a bit field wider, and so keeps all that it held."""
        if was.bit_width and now.bit_width:
            return now.bit_width > was.bit_width
        old, new = was.type, now.type
        if not isinstance(old, Array) or not isinstance(new, Array):
            return False
        is_longer = new.length > old.length or (not new.size and old.length == 1)
        return is_longer and not self.equivalence.of(old.element, new.element)

    def _lives_on(self, was: Field) -> bool:
        """Whether a field is still in its place: renamed, or inside a base or a member."""
        return any(
            place(field) == place(was)
            and place(self._was.get(field.name, field)) == place(field)
            and not self.equivalence.of(was.type, field.type)
            for field in self._everywhere
        )

    def _pair_bases(self) -> None:
        """Tell `equivalence` which definition each base has now, as one name can have several."""
        now = {base.type: base.type for base in reversed(all_bases(self.equivalence.new, self.new))}
        for base in self.old.bases:
            if base.type in now:
                self.equivalence.of(base.type, now[base.type])

    def _is_kept(self, base: Base) -> bool:
        """Whether all that a base held is where it was, though the base itself is not."""
        was = next(one for one in self.old.bases if one.type.name == base.name)
        namesakes = [one for one in self._shapes[1].bases if one.name == base.name]
        if any(one.is_virtual for one in (base, *namesakes)):
            return False
        if not base.takes_room:
            return True
        held = leaves(self.equivalence.old, was.type)
        if namesakes or not held:
            others = (b for b in self.new.bases if b.offset == was.offset and not b.virtual_index)
            return not namesakes and any(not self.equivalence.of(was.type, b.type) for b in others)
        return all(self._lives_on(replace(f, offset=was.offset + f.offset)) for f in held)

    @property
    def sides(self) -> Sides:
        return Sides("offset", _rows(self.old, self.before), _rows(self.new, self.after))


def _offset(field: Field) -> int | str:
    """Give a field's offset, or a bit field's byte and bit, as `8.3`."""
    return "{}.{}".format(*divmod(place(field)[0], 8)) if field.bit_width else field.offset


def _type(field: Field) -> str:
    return f"{field.type.spelling} : {field.bit_width}" if field.bit_width else field.type.spelling


def _declared(field: Field) -> str:
    text = field.type.spelling
    ends = [text.find(mark) for mark in ("*)", "[") if mark in text and not text.endswith(">")]
    at = min(ends, default=len(text))
    if text.startswith("*", at):
        return f"{text[: at + 1]}{field.name}{text[at + 1 :]}"
    width = f" : {field.bit_width}" if field.bit_width else ""
    return f"{text[:at]} {field.name}{text[at:]}{width}"


def _rows(record: Record, fields: list[Field]) -> tuple[Row, ...]:
    rows = [Row(0, "(table pointer)")] if record.has_table_pointer else []
    for base in record.bases:
        kind = "virtual base" if base.virtual_index else "base"
        rows.append(Row(base.offset, f"{kind} {base.type.name}"))
    rows += (Row(_offset(field), _declared(field)) for field in fields)
    return *rows, Row(record.size, "(end)")


def enum_changes(subject: str, old: Enum, new: Enum, *, is_private: bool) -> list[Problem]:
    """Report the changes of an enum, the likeliest cause of the others first.

    `is_private` says that only private fields hold it, so that a value which went may be unused.
    """
    was, now = ({one.name: one.value for one in side.enumerators} for side in (old, new))
    if was == now and old.size == new.size:
        return []
    # The values that are left to a new name, or to an alias that had them before.
    kept = {value for name, value in now.items() if was.get(name, value) == value}
    changes = []
    for one in old.enumerators:
        value = now.get(one.name)
        # The same bits, once with a sign and once without.
        if value is not None and (value - one.value) % (1 << 8 * max(old.size, new.size)) == 0:
            continue
        if value is None and one.value in kept:
            continue
        if value is None:
            template = "`{member}` of `{subject}`, which was {old}, was removed"
            may_be_harmless = is_private
        else:
            template = "`{member}` of `{subject}` went from {old} to {new}"
            may_be_harmless = _counts_the_others(one, old, new) or _takes_in_new(one.name, was, now)
        changes.append(
            Problem(
                Rule.ENUM_CHANGED,
                Message(template),
                subject=subject,
                member=one.name,
                old=one.value,
                new=value,
                circumstance=uncertain_unless(not may_be_harmless),
            )
        )
    changes.sort(key=lambda change: (change.circumstance is not None, change.new is None))
    if changes and (first := changes[0].member) in now:
        before, after = list(was), list(now)
        added = [name for name in after[: after.index(first)] if name not in was]
        gone = [name for name in before[: before.index(first)] if name not in now]
        changes[0] = with_cause(changes[0], added, gone)
    if old.size != new.size:
        resized = size_change(subject, old.size, new.size, circumstance=None)
        changes.insert(0, replace(resized, rule=Rule.ENUM_CHANGED))
    return changes


def _counts_the_others(one: Enumerator, old: Enum, new: Enum) -> bool:
    """Whether it is such as `MODE_COUNT`, which stays last and moves when one is appended."""
    is_last = all(one.name in _last_names(side) for side in (old, new))
    return is_last and any(map(_COUNTING.fullmatch, _WORDS.findall(one.name)))


def _takes_in_new(name: str, was: dict[str, int], now: dict[str, int]) -> bool:
    """Whether it is such as `ALL` or `LATEST`, stood for others that stay, and took new ones in.

    Its old value then means what it did.
    """
    stayed = {value for other, value in was.items() if now.get(other) == value}
    fresh = {value for other, value in now.items() if other not in was} - set(was.values())
    old, new = was[name], now[name]
    if _NEWEST.search(name):
        return old in stayed and new in fresh
    had, gained = _bits(old), _bits(new) - _bits(old)
    # Among plain numbers too 3 can become 7, but then another name takes the 3.
    is_vacated = all(value != old or other in was for other, value in now.items())
    return len(had) > 1 and had <= stayed & _bits(new) and gained <= fresh and is_vacated


def _bits(value: int) -> set[int]:
    return {1 << at for at in range(value.bit_length()) if value > 0 and value >> at & 1}


def _last_names(enum: Enum) -> set[str]:
    """Name the enumerators after which come only aliases, or one that fixes the size."""
    names: set[str] = set()
    values = set()
    for one in (each for each in enum.enumerators if not _fixes_the_size(each)):
        names = {*names, one.name} if one.value in values else {one.name}
        values.add(one.value)
    return names


def _fixes_the_size(one: Enumerator) -> bool:
    return one.value == 0x7FFFFFFF or (
        one.value in (-1, 0xFFFFFFFF) and "FORCE" in one.name.upper()
    )


def enum_sides(old: Enum, new: Enum) -> Sides:
    before, after = (tuple(Row(e.value, e.name) for e in side.enumerators) for side in (old, new))
    return Sides("value", before, after)
