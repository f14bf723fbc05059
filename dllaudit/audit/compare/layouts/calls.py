"""Compares an export's type in two builds, and how classes are passed to functions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from dllaudit.audit.compare.layouts.classes import (
    Grade,
    gravest_first,
    size_change,
    uncertain_unless,
)
from dllaudit.audit.compare.layouts.equivalence import (
    Equivalence,
    all_bases,
    all_fields,
    is_variadic,
    is_void,
    record_of,
    scalar_kind,
)
from dllaudit.audit.layouts import Row, Sides
from dllaudit.audit.problem import Problem
from dllaudit.audit.public.types import export_name
from dllaudit.audit.rules import Rule
from dllaudit.model.public_types import PublicTypes, functions_in
from dllaudit.model.types import Array, Function, Named, Record, Type
from dllaudit.prose import Message

_WAYS = {True: "through a hidden pointer", False: "in registers"}


class ByValueUse(NamedTuple):
    """A function that takes or returns a class by value."""

    function: Function
    # Empty for a virtual function or a callback.
    label: str


class ByValueUses:
    """The functions that take or return each class by value, by the name of the class."""

    def __init__(self, types: PublicTypes) -> None:
        self.taking: dict[str, list[ByValueUse]] = {}
        self.returning: dict[str, list[ByValueUse]] = {}
        held = [("", one) for reached in types.reached.values() for _, one in reached.members()]
        for label, found in [*types.exports.items(), *held]:
            for function in functions_in(found):
                # A method returns every class through a pointer.
                if isinstance(function.returns, Named) and not function.has_this:
                    uses = self.returning.setdefault(function.returns.name, [])
                    uses.append(ByValueUse(function, label))
                for one in function.parameters:
                    if isinstance(one, Named):
                        self.taking.setdefault(one.name, []).append(ByValueUse(function, label))


class Passing:
    """Finds the classes that now travel another way. A constructor can do that to one."""

    def __init__(self, old: PublicTypes, new: PublicTypes, machine: str) -> None:
        self.old, self.new, self.machine = old, new, machine

    @cached_property
    def before(self) -> ByValueUses:
        return ByValueUses(self.old)

    @cached_property
    def after(self) -> ByValueUses:
        return ByValueUses(self.new)

    def changes(self, subject: str, old: Record, new: Record) -> Iterator[Problem]:
        if not self._fits(old) and not self._fits(new):
            return
        if self._traits(self.old, old) == self._traits(self.new, new):
            return
        returning = self.before.returning.get(old.name), self.after.returning.get(new.name)
        if returning[0] and returning[1]:
            flags = [any(c.function.returns_indirectly for c in side or ()) for side in returning]
            was = flags[0] or not self._fits(old) or _is_class_like(old)
            now = flags[1] or not self._fits(new) or _is_class_like(new)
            if was != now:
                yield _change(subject, "returned", returning[0], is_indirect=now)
            elif not was and _has_special_members(old) != _has_special_members(new):
                now = _has_special_members(new)
                yield _change(subject, "returned", returning[0], is_indirect=now, is_certain=False)
        # On x86 every argument is built in its place on the stack.
        if self.machine != "x86" and (taking := self.before.taking.get(old.name)):
            was = not self._fits(old) or _is_copied_by_code(self.old, old)
            now = not self._fits(new) or _is_copied_by_code(self.new, new)
            if was != now:
                yield _change(subject, "passed", taking, is_indirect=now)

    def _traits(self, types: PublicTypes, record: Record) -> list[object]:
        """List what decides how a record travels. Most keep it, and need no search."""
        held = [record, *_parts(types, record)]
        return [self._fits(record), _is_class_like(record), *map(_special_members, held)]

    def _fits(self, record: Record) -> bool:
        is_arm = self.machine.startswith("arm64")
        return record.size <= 16 if is_arm else record.size in (1, 2, 4, 8)


def _parts(types: PublicTypes, record: Record) -> list[Record]:
    parts = [field.type for field in all_fields(types, record)]
    parts += (base.type for base in all_bases(types, record))
    return [inner for part in parts if (inner := record_of(types, part))]


def _is_copied_by_code(types: PublicTypes, record: Record) -> bool:
    held = [record, *_parts(types, record)]
    return any(one.has_copy_constructor or one.has_table_pointer for one in held)


def _special_members(record: Record) -> tuple[bool, ...]:
    has_copies = record.has_copy_constructor, record.has_assignment
    return record.has_constructor, record.has_destructor, record.has_table_pointer, *has_copies


def _is_class_like(record: Record) -> bool:
    is_closed = any(field.access != "public" for field in record.fields)
    return is_closed or bool(record.bases) or record.has_table_pointer


def _has_special_members(record: Record) -> bool:
    return record.has_constructor or record.has_destructor or record.has_assignment


def _change(
    subject: str, verb: str, uses: list[ByValueUse], *, is_indirect: bool, is_certain: bool = True
) -> Problem:
    template = "`{subject}` is now {aspect} {new}, and was {aspect} {old}"
    if not is_certain:
        template += ", unless its special members are all `= default`"
    labels = tuple(dict.fromkeys(use.label for use in uses))
    return Problem(
        Rule.SIGNATURE_CHANGED,
        Message(template),
        subject=subject,
        old=_WAYS[not is_indirect],
        new=_WAYS[is_indirect],
        aspect=verb,
        remedy="Restore its size, special members, bases and access, on which that depends. "
        "Or rebuild every consumer.",
        circumstance=uncertain_unless(is_certain),
        symbols=labels if all(labels) else (),
    )


def export_changes(label: str, old: Type, new: Type, equivalence: Equivalence) -> list[Problem]:
    """Report the changes of an export's type that its name does not show, the gravest first."""
    if isinstance(old, Function) and isinstance(new, Function):
        # A C++ function's name has its whole signature.
        changes = [] if label.startswith("?") else list(_of_function(label, old, new, equivalence))
    elif isinstance(old, Function) or isinstance(new, Function):
        # The comparison of names reports that code became data.
        changes = []
    else:
        changes = list(_of_variable(label, old, new, equivalence))
    return [replace(change, symbols=(label,)) for change in gravest_first(changes)]


def _of_function(
    name: str, old: Function, new: Function, equivalence: Equivalence
) -> Iterator[Problem]:
    def change(aspect: str, template: str, was: str, now: str, grade: Grade) -> Problem:
        return Problem(
            Rule.SIGNATURE_CHANGED,
            Message(template),
            subject=name,
            old=was,
            new=now,
            aspect=aspect,
            circumstance=uncertain_unless(grade == Grade.DIFFERENT),
            sides=Sides("position", _rows(old), _rows(new)),
        )

    if old.convention != new.convention:
        template = "`{subject}` is called as `__{new}` in place of `__{old}`"
        yield change("convention", template, old.convention, new.convention, Grade.DIFFERENT)
    # A caller that expects nothing ignores the register.
    is_ignored = is_void(old.returns) and scalar_kind(new.returns) in ("integer", "bool", "pointer")
    if not is_ignored and (grade := equivalence.of_passed(old.returns, new.returns)):
        template = "`{subject}` returns `{new}` in place of `{old}`"
        yield change("result", template, old.returns.spelling, new.returns.spelling, grade)
    pairs = list(zip(old.parameters, new.parameters, strict=False))
    grades = [equivalence.of_passed(was, now) for was, now in pairs]
    if len(old.parameters) != len(new.parameters) or is_variadic(old) != is_variadic(new):
        # Where the caller clears the stack, an argument too many at the end does no harm itself.
        is_spare = len(new.parameters) < len(old.parameters) and new.convention == "cdecl"
        is_mild = is_spare or len(new.parameters) == len(old.parameters)
        grade = max([*grades, Grade.DOUBTFUL if is_mild else Grade.DIFFERENT])
        template = "`{subject}` takes `{new}` in place of `{old}`"
        yield change("parameters", template, _listed(old), _listed(new), grade)
        return
    for number, ((was, now), grade) in enumerate(zip(pairs, grades, strict=True), 1):
        if grade:
            template = "{aspect} of `{subject}` was `{old}`, and is now `{new}`"
            yield change(f"parameter {number}", template, was.spelling, now.spelling, grade)


def _parameters(function: Function) -> list[str]:
    spellings = [one.spelling for one in function.parameters]
    return [*spellings, "..."] if is_variadic(function) else spellings


def _listed(function: Function) -> str:
    return f"({', '.join(_parameters(function))})"


def _rows(function: Function) -> tuple[Row, ...]:
    rows = (Row(number, text) for number, text in enumerate(_parameters(function), 1))
    return Row("result", function.returns.spelling), *rows


def _of_variable(label: str, old: Type, new: Type, equivalence: Equivalence) -> Iterator[Problem]:
    is_array = False
    if isinstance(old, Array) and isinstance(new, Array):
        is_array, grade = True, equivalence.of(old.element, new.element)
    else:
        grade = equivalence.of(old, new)
    if grade:
        yield Problem(
            Rule.SIGNATURE_CHANGED,
            Message("the variable `{subject}` was `{old}`, and is now `{new}`"),
            subject=export_name(label),
            old=old.spelling,
            new=new.spelling,
            circumstance=uncertain_unless(grade == Grade.DIFFERENT),
        )
    # That of an opaque type is nobody's business.
    is_known = is_array or scalar_kind(old) or record_of(equivalence.old, old)
    if old.size and new.size and old.size != new.size and is_known:
        # Windows never copies a variable into its consumer, so a longer one still has all it had.
        circumstance = uncertain_unless(new.size < old.size)
        change = size_change(export_name(label), old.size, new.size, circumstance)
        summary = Message("the variable {change}", change=change.summary)
        yield replace(change, summary=summary, aspect="variable")
