"""Compares the virtual tables, bases and size of a class, whatever they were read from.

Each source has an adapter to `ClassShape`, and leaves out what it does not know. Nothing is
concluded from what is left out.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.layouts import Row, Sides
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.names.class_names import DESTRUCTOR
from dllaudit.prose import Message

if TYPE_CHECKING:
    from dllaudit.model.types import Virtual


class Grade(IntEnum):
    """How far two types differ."""

    SAME = 0
    # It depends on the values, or on how it is used.
    DOUBTFUL = 1
    DIFFERENT = 2


class Slot(NamedTuple):
    """What a source knows of the function in one slot of a virtual table."""

    # Those that it may be, as `used(int) const`: several if the linker folded them, or none.
    methods: frozenset[str] = frozenset()
    # Its types as text. The result has the calling convention, if that is an unusual one.
    returns: str = ""
    parameters: tuple[str, ...] = ()
    is_pure: bool = False
    # From a source that knows more of types than their names.
    typed: "Virtual | None" = None


@dataclass
class Table:
    """A virtual table."""

    slots: Mapping[int, Slot] = field(default_factory=dict)
    # Whether each slot has the name with which it was declared, as a binary cannot promise.
    is_exact: bool = True

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Every slot that each method may be in."""
        places = defaultdict(list)
        for place, slot in self.slots.items():
            for method in sorted(slot.methods):
                places[method].append(place)
        return dict(places)

    @cached_property
    def certain(self) -> dict[int, str]:
        """The method of each slot whose name is beyond doubt."""
        # In a binary, a name that fits two slots is wrong for one, which was folded onto it.
        return {
            place: method
            for place, slot in self.slots.items()
            for method in slot.methods
            if len(slot.methods) == 1 and (self.is_exact or len(self.places[method]) == 1)
        }

    @property
    def length(self) -> int:
        return len(self.slots)

    def methods_at(self, place: int) -> frozenset[str]:
        return self.slots.get(place, Slot()).methods

    @property
    def rows(self) -> tuple[Row, ...]:
        return tuple(
            Row(place, _slot_text(slot), is_certain=place in self.certain)
            for place, slot in self.slots.items()
        )


@dataclass(frozen=True)
class Base:
    """A base class. Two are equal if they are the same class in the same place."""

    name: str
    # Its offset. A source without offsets gives a text such as `position 2`.
    place: int | str
    is_virtual: bool = False
    # False for a base of a base, where the source compares that base in its own turn.
    is_own: bool = field(default=True, compare=False)
    # False if the class is known not to grow by naming it, as for an empty one.
    takes_room: bool = field(default=True, compare=False)

    @property
    def row(self) -> Row:
        return Row(self.place, f"virtual {self.name}" if self.is_virtual else self.name)

    def __str__(self) -> str:
        return f"{self.row.text} at {self.place}"


class ClassShape(NamedTuple):
    """A class as one source shows it in one build."""

    name: str
    # Each by the base that it is for, as `Tag in Item`, and the class's own by "".
    tables: Mapping[str, Table] = {}
    bases: Sequence[Base] = ()
    size: int | None = None


def uncertain_unless(is_certain: bool) -> Circumstance | None:
    return None if is_certain else Circumstance.UNCERTAIN


def gravest_first(changes: list[Problem]) -> list[Problem]:
    return sorted(changes, key=lambda change: change.circumstance is not None)


def with_cause(change: Problem, added: Sequence[str] = (), removed: Sequence[str] = ()) -> Problem:
    """Say which members came or went above the one that moved, unless some did each."""
    if bool(added) == bool(removed):
        return change
    summary = Message(
        "{change}, with {others} {cause} above",
        change=change.summary,
        others=in_backticks(added or removed),
        cause="added" if added else "removed",
    )
    return replace(change, summary=summary)


def in_backticks(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"`{name}`" for name in names)


def size_change(subject: str, old: int, new: int, circumstance: Circumstance | None) -> Problem:
    verb = "grew" if new > old else "shrank"
    summary = Message("`{subject}` {verb} from {old} to {new:byte}", verb=verb)
    return Problem(
        Rule.SIZE_CHANGED, summary, subject=subject, old=old, new=new, circumstance=circumstance
    )


def base_changes(
    old: ClassShape, new: ClassShape, is_kept: Callable[[Base], bool] | None = None
) -> list[Problem]:
    """Report the bases that moved, went or came.

    `is_kept` says whether all that an old base held is still in its place. A source without fields
    has none. It cannot show which difference matters, so they make one problem together.
    """
    gone = [base for base in old.bases if base.is_own and base not in new.bases]
    come = [base for base in new.bases if base.is_own and base not in old.bases]
    keeps_room = (
        old.size is not None and old.size == new.size and len(old.tables) == len(new.tables)
    )
    if not gone and (keeps_room or not come):
        return []
    if is_kept is None:
        names, places = {base.name for base in new.bases}, {base.place for base in come}
        # One in the place of another may be the same, renamed. An empty one takes no room.
        is_certain = any(b.name in names or not (b.place in places or keeps_room) for b in gone)
        sides = Sides("offset", *(tuple(base.row for base in side.bases) for side in (old, new)))
        return [
            replace(_base_change(old.name, None, gone, come, is_certain=is_certain), sides=sides)
        ]
    changes = []
    for was in (base for base in gone if not is_kept(base)):
        now = [base for base in new.bases if base.name == was.name]
        changes.append(_base_change(old.name, was.name, [was], now[:1], is_certain=True))
    known = {base.name for base in old.bases}
    for base in come:
        if base.takes_room and base.name not in known and not keeps_room:
            changes.append(_base_change(old.name, base.name, [], [base], is_certain=False))
    return changes


def _base_change(
    subject: str, member: str | None, gone: list[Base], come: list[Base], *, is_certain: bool
) -> Problem:
    template = "`{subject}` had the base `{old}`, and now has `{new}`"
    if not gone:
        template = "`{subject}` gained the base `{new}`"
    elif not come:
        template = "`{subject}` lost the base `{old}`"
    return Problem(
        Rule.BASES_CHANGED,
        Message(template),
        subject=subject,
        member=member,
        old=", ".join(map(str, gone)) or None,
        new=", ".join(map(str, come)) or None,
        circumstance=uncertain_unless(is_certain),
    )


def grade_by_text(was: Slot, now: Slot) -> Grade:
    """Say how far two virtual functions differ, going by the names of their types."""
    # An override may return a pointer or reference to a more derived class.
    is_covariant = all(slot.returns.endswith(("*", "&")) for slot in (was, now))
    if was.parameters != now.parameters or (was.returns != now.returns and not is_covariant):
        return Grade.DIFFERENT
    return Grade.SAME if was.methods == now.methods else Grade.DOUBTFUL


def table_changes(
    old: ClassShape, new: ClassShape, grade: Callable[[Slot, Slot], Grade] = grade_by_text
) -> list[Problem]:
    """Report the virtual functions that moved, changed, went or came, the gravest first."""
    # A table that came or went with a base is a change of the bases.
    pairs = (
        _TablePair(old.name, name, table, new.tables[name], grade)
        for name, table in old.tables.items()
        if name in new.tables
    )
    return gravest_first([change for pair in pairs for change in pair.changes()])


def virtual_moved(
    subject: str, table: str, method: str, old: int, new: int | str | None, template: str
) -> Problem:
    """Report that a method left its slot: for another, or for none."""
    member = _member_name(method)
    return Problem(
        Rule.VIRTUALS_CHANGED if new is None else Rule.VIRTUAL_MOVED,
        Message(template, method=method),
        subject=subject,
        member=member,
        old=old,
        new=new,
        aspect=f"{method.removeprefix(member)} {table}".strip() or None,
    )


@dataclass
class _TablePair:
    """One table of a class in two builds."""

    subject: str
    name: str
    old: Table
    new: Table
    grade: Callable[[Slot, Slot], Grade]

    def changes(self) -> list[Problem]:
        changes = [change for place in self.old.certain for change in self._of_slot(place)]
        changes.sort(key=lambda change: change.rule is not Rule.VIRTUAL_MOVED)
        if self.old.length != self.new.length:
            changes.append(self._of_length(has_others=bool(changes)))
        sides = Sides("slot", self.old.rows, self.new.rows) if changes else None
        return [replace(change, sides=sides) for change in changes]

    def _successor(self, place: int) -> int | None:
        """Find the new slot of an old function, or of a new function that took its place."""
        method, there = self.old.certain[place], self.new.certain.get(place)
        if there == method:
            return place
        if places := self.new.places.get(method):
            # An override with another result can fill two slots. The first stands for both.
            return places[0] if places[0] in self.new.certain else None
        return place if there and there not in self.old.places else None

    def _of_slot(self, place: int) -> Iterator[Problem]:
        method, now = self.old.certain[place], self._successor(place)
        if now is None:
            if self.new.is_exact:
                template = "`{subject}::{method}` in slot {old} is no virtual function any more"
                yield virtual_moved(self.subject, self.name, method, place, None, template)
            return
        if now != place:
            yield self._moved(method, place, now)
        methods = {method, self.new.certain[now]}
        before, after = self.old.slots[place], self.new.slots[now]
        if DESTRUCTOR not in methods:
            grade = self.grade(before, after)
        elif len(methods) > 1 and self.new.is_exact:
            grade = Grade.DIFFERENT
        else:
            return
        # Under another name alone, it may be the same function.
        if grade or len(set(map(_member_name, methods))) > 1:
            yield Problem(
                Rule.VIRTUALS_CHANGED,
                Message(
                    "slot {slot} of `{subject}` held `{old}`, and now holds `{new}`", slot=place
                ),
                subject=self.subject,
                member=_member_name(method),
                old=f"{before.returns} {method}".strip(),
                new=f"{after.returns} {self.new.certain[now]}".strip(),
                aspect=f"{place} {self.name}".strip(),
                circumstance=uncertain_unless(grade == Grade.DIFFERENT),
            )

    def _moved(self, method: str, was: int, now: int) -> Problem:
        template = "`{subject}::{method}` moved from slot {old} to {new}"
        change = virtual_moved(self.subject, self.name, method, was, now, template)
        growth = self.new.length - self.old.length
        added = _only_in(self.new, self.old, above=now) if now > was and growth > 0 else []
        removed = _only_in(self.old, self.new, above=was) if now < was and growth < 0 else []
        # More names than slots gained or lost are renamings, which move nothing.
        return with_cause(change, added, removed) if len(added + removed) <= abs(growth) else change

    def _added(self) -> list[Slot]:
        """List the new slots: by their names if those are exact, and else the last."""
        slots = self.new.slots
        if self.new.is_exact:
            return [
                slot for slot in slots.values() if self.old.places.keys().isdisjoint(slot.methods)
            ]
        return [slots[place] for place in range(self.old.length, self.new.length)]

    def _of_length(self, *, has_others: bool) -> Problem:
        old, new = self.old, self.new
        template = "`{subject}` has {new:virtual function}, and had {old}"
        if self.name:
            template = "`{subject}` has {new:virtual function} for `{aspect}`, and had {old}"
        circumstance: Circumstance | None = Circumstance.UNCERTAIN
        if new.length < old.length or (not new.is_exact and _is_displaced(old, new)):
            circumstance = None
        elif not new.is_exact and not _ends_alike(old, new):
            template += ". Nothing shows that the new ones come last, so the others may have moved"
            circumstance = None
        elif any(slot.is_pure for slot in self._added()):
            template += ". A new one is pure, so every class that derives from it lacks it"
            circumstance = None
        elif old.slots and not (new.is_exact and has_others):
            template += ". The new ones come last, which breaks only classes that derive from it"
        return Problem(
            Rule.VIRTUALS_CHANGED,
            Message(template),
            subject=self.subject,
            old=old.length,
            new=new.length,
            aspect=self.name or None,
            circumstance=circumstance,
        )


def _only_in(one: Table, other: Table, above: int) -> list[str]:
    return [m for place, m in one.certain.items() if place < above and m not in other.places]


def _ends_alike(old: Table, new: Table) -> bool:
    """Whether the last old slot is known to hold what it held, and no later one may."""
    ending = old.methods_at(old.length - 1)
    later = map(new.methods_at, range(old.length, new.length))
    return bool(ending & new.methods_at(old.length - 1)) and all(map(ending.isdisjoint, later))


def _is_displaced(old: Table, new: Table) -> bool:
    """Whether some function left its slot, even if folding hides which."""
    return any(
        slot.methods
        and new.methods_at(place)
        and slot.methods.isdisjoint(new.methods_at(place))
        and all(method in new.places for method in slot.methods)
        for place, slot in old.slots.items()
    )


def _member_name(method: str) -> str:
    """Give `used` for `used(int) const`."""
    return "operator()" if method.startswith("operator()") else method.partition("(")[0]


def _slot_text(slot: Slot) -> str:
    if methods := sorted(slot.methods):
        return " or ".join(methods) if len(methods) < 3 else f"(one of {len(methods)} folded)"
    return "(pure)" if slot.is_pure else "(not exported)"
