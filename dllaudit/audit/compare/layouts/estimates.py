"""Cuts the changes of one type down to what its headers show.

The comparer works with numbers, so an unknown size or value gets a stand-in. Here a change that
rests on one is worded without it, and is a warning if other stand-ins could undo it.
"""

import re
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from dllaudit.audit.declared.types.definitions import Definitions
from dllaudit.audit.declared.types.scopes import Entry
from dllaudit.audit.declared.types.written import Written
from dllaudit.audit.layouts import Row, Sides
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.headers import Class, Enum, Fact
from dllaudit.model.needs import Location
from dllaudit.model.types import Record
from dllaudit.prose import Message

_OF_SLOTS = (Rule.VIRTUAL_MOVED, Rule.VIRTUALS_CHANGED)
_COUNTER = re.compile(
    r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:count|max|last(?:one|entry)?|num|total|sentinel|ending)_*$"
    r"|(?:^|_)(?:NUM|NB|N)_"
)
_LEAST = re.compile(r"(?i:min)_*$")


class _Side(NamedTuple):
    """A type in one release."""

    definitions: Definitions
    position: int

    @property
    def entry(self) -> Entry | None:
        origin = self.definitions.origins[self.position]
        return origin if isinstance(origin, Entry) else None

    def members(self) -> list[tuple[str, Fact]]:
        """List its enumerators, or its fields and virtual functions, in every branch."""
        match self.entry and self.entry.fact:
            case Enum(enumerators=enumerators):
                return [(each.name, each) for each in enumerators]
            case Class(fields=fields) if self.entry:
                methods = self.definitions.layouts.members(self.entry)
                virtuals = [(each.name[-1].base, each) for each in methods if each.is_virtual]
                return [*((each.name, each) for each in fields), *virtuals]
        return []

    def doubts(self) -> set[object]:
        """List what may give it other members than those that were read."""
        if not self.entry or not isinstance(fact := self.entry.fact, Class | Enum):
            return set()
        tests = {test for _, member in self.members() for test in member.condition}
        is_partial = fact.is_partial or bool(self.entry.header.contents.problems)
        return {*tests.difference(fact.condition), is_partial}

    def guesses(self) -> frozenset[str]:
        origin = self.definitions.origins[self.position]
        return self.definitions.layouts.extent(Written(origin, "")).guesses

    def has_unknown_base(self) -> bool:
        entry = self.entry
        return bool(entry and self.definitions.layouts.may_have_virtuals(Written(entry, "")))

    def marks_overrides(self) -> bool:
        return any(getattr(member, "is_override", False) for _, member in self.members())

    def field_number(self, name: str) -> int | None:
        record = self.definitions.reached(self.position).definition
        names = [field.name for field in record.fields] if isinstance(record, Record) else []
        name = name.partition(".")[0]
        return names.index(name) + 1 if name in names else None

    def enumerator_texts(self) -> dict[str, str]:
        """Spell the values that could not be worked out."""
        if not self.entry or not isinstance(self.entry.fact, Enum):
            return {}
        values = self.definitions.reader.enumerators(self.entry)
        texts, last, steps = {}, "", 0
        for each in (each for each in self.entry.fact.enumerators if each.name in values):
            last, steps = (each.value, 0) if each.value else (last, steps + 1)
            if not values[each.name].is_certain:
                texts[each.name] = f"`{last} + {steps}`" if steps else f"`{last}`"
        return texts


def _uncertain(change: Problem, *, when: bool = True) -> Problem:
    return replace(change, circumstance=Circumstance.UNCERTAIN) if when else change


class Estimates:
    """One type in two releases, each by its index."""

    def __init__(self, then: Definitions, old: int, now: Definitions, new: int) -> None:
        self.old, self.new = _Side(then, old), _Side(now, new)
        self._guesses = self.old.guesses(), self.new.guesses()
        self._texts = self.old.enumerator_texts(), self.new.enumerator_texts()
        instances = (side.entry and side.entry.instance for side in (self.old, self.new))
        self._is_doubtful = self.old.doubts() != self.new.doubts()
        self._is_doubtful |= any(each.is_doubtful for each in instances if each)

    def is_guess(self, change: Problem) -> bool:
        """Whether a binary's own word on this change would be better."""
        if change.rule in _OF_SLOTS:
            has_unknown_base = self.old.has_unknown_base() or self.new.has_unknown_base()
            return self._is_doubtful or has_unknown_base
        return self._is_doubtful or any(self._guesses)

    def location(self, member: str | None) -> Location | None:
        entry, lines = self.new.entry, (f.line for name, f in self.new.members() if name == member)
        line = next(lines, None)
        return Location(entry.header.path or entry.header.name, line) if entry and line else None

    def revised(
        self, changes: list[Problem], sides: Sides | None
    ) -> tuple[list[Problem], Sides | None]:
        found = [_uncertain(c, when=self._is_doubtful) for c in map(self._revised, changes) if c]
        if sides and sides.unit == "offset" and any(self._guesses):
            sides = Sides("position", _numbered(sides.old), _numbered(sides.new))
        return found, None if any(self._texts) else sides

    def _revised(self, change: Problem) -> Problem | None:
        if change.rule is Rule.ENUM_CHANGED and change.member:
            return self._of_enumerator(change, change.member)
        if change.rule in _OF_SLOTS:
            return self._of_slot(change)
        return self._without_sizes(change) if any(self._guesses) else change

    def _of_enumerator(self, change: Problem, name: str) -> Problem | None:
        was, now = (texts.get(name) for texts in self._texts)
        if change.new is None and (entry := self.old.entry):
            # It may have gone to another enum, or have become a constant or a macro.
            definitions = self.new.definitions
            scopes = definitions.scopes
            found = scopes.best(scopes.values.named((*entry.name[:-1], name)))
            value = found and definitions.reader.constant(found)
            if value and isinstance(change.old, int) and (value.number - change.old) % 2**32 == 0:
                return None
            change = _uncertain(change, when=name in scopes.macros)
        if self._is_counter(change, name):
            return None
        if was or now:
            return _uncertain(replace(change, old=was or change.old, new=now or change.new))
        return change

    def _is_counter(self, change: Problem, name: str) -> bool:
        """Whether it is such as `MODE_COUNT`, and moved only with the values that it counts."""
        if name not in self._counters or not isinstance(change.old, int) or change.new is None:
            return False
        # An end mark may count macros too. A `NAME_MAX` that grows alone is a limit.
        has_grown = int(change.new) > change.old
        return self._has_gained or (has_grown and name.upper().endswith("LAST"))

    @cached_property
    def _has_gained(self) -> bool:
        return not dict(self.new.members()).keys() <= dict(self.old.members()).keys()

    @cached_property
    def _counters(self) -> set[str]:
        names = [name for name, _ in self.old.members()]
        # Beside a `MIN`, a `MAX` is a choice like any other.
        greatest = {_LEAST.sub("max", name).lower() for name in names if _LEAST.search(name)}
        return {name for name in names if _COUNTER.search(name) and name.lower() not in greatest}

    def _of_slot(self, change: Problem) -> Problem:
        if not (self.old.has_unknown_base() or self.new.has_unknown_base()):
            return change
        summary = Message(
            "{change} (not counting the slots of a base that the headers do not define)",
            change=change.summary,
        )
        # Without `override`, any of its virtual functions may be one of that base's.
        is_known = self.old.marks_overrides() and self.new.marks_overrides()
        return _uncertain(replace(change, summary=summary), when=not is_known)

    def _without_sizes(self, change: Problem) -> Problem | None:
        before, after = self._guesses
        # Sizes that are unknown on both sides cancel out, and one more can only add.
        is_nested = before <= after or after <= before
        member = change.member or ""
        if change.rule is Rule.FIELD_CHANGED and change.aspect != "type":
            was, now = self.old.field_number(member), self.new.field_number(member)
            if change.aspect == "removed":
                template = "`{subject}::{member}`, which was field {old}, was removed"
            elif was != now and now:
                template = "`{subject}::{member}` was field {old}, and is now field {new}"
            else:
                template = "`{subject}::{member}` moved, as what lies above it changed"
            change = replace(change, summary=Message(template), old=was, new=now)
            return _uncertain(change, when=before != after and (was == now or not is_nested))
        if change.rule is Rule.BASES_CHANGED:
            template = "`{subject}` has its base `{member}` in another place"
            if not (change.old and change.new):
                template = "`{subject}` {verb} the base `{member}`"
            summary = Message(template, verb="lost" if change.old else "gained")
            change = replace(change, summary=summary, old=None, new=None)
            return _uncertain(change, when=not is_nested)
        if change.rule in (Rule.SIZE_CHANGED, Rule.ENUM_CHANGED):
            verb = "grew" if int(change.new or 0) > int(change.old or 0) else "shrank"
            is_known = before == after or self._has_more_fields()
            template = "`{subject}` {verb}" if is_known else "`{subject}` may have another size"
            change = replace(change, summary=Message(template, verb=verb), old=None, new=None)
            return _uncertain(change, when=not is_known)
        return _uncertain(change, when=change.rule is Rule.SIGNATURE_CHANGED)

    def _has_more_fields(self) -> bool:
        """Whether all that was unknown is still there, with fields beside it that are new."""
        return self._guesses[0] < self._guesses[1] and self._has_gained


def _numbered(rows: tuple[Row, ...]) -> tuple[Row, ...]:
    return tuple(Row(number, row.text) for number, row in enumerate(rows[:-1], 1))
