"""Says whether a type of the new build can stand where one of the old build stood."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from dllaudit import limits
from dllaudit.audit.compare.layouts.classes import Grade
from dllaudit.model.public_types import PublicTypes, Reached
from dllaudit.model.types import (
    Array,
    Base,
    Enum,
    Field,
    Function,
    Named,
    Pointer,
    Primitive,
    Record,
    Type,
)

# Unions inside unions can describe any number of parts in a few records.
_MOST_PARTS = 10_000
_RESERVED = re.compile(
    r"(?:^|[._]|^[a-z]{1,3}(?=[A-Z]))(?i:reserved|rsvd|unused|spare|padding|pad|dummy|filler)"
    r"(?:_?\d+|_*)$|^_*(?i:reserved|unused)"
)


def is_reserved(field: Field) -> bool:
    """Whether a field is room that was set aside, which only its name can tell."""
    return _RESERVED.search(field.name) is not None


def place(field: Field) -> tuple[int, int | None]:
    """Give a field's first bit, and a bit field's width."""
    return field.offset * 8 + field.bit_offset, field.bit_width


def overlap(one: Field, other: Field) -> bool:
    (start, width), (other_start, other_width) = place(one), place(other)
    end, other_end = (
        start + (width or one.type.size * 8),
        other_start + (other_width or other.type.size * 8),
    )
    return start < other_end and other_start < end


def record_of(types: PublicTypes, found: Type) -> Record | None:
    reached = types.of(found) if isinstance(found, Named) else None
    return reached.definition if reached and isinstance(reached.definition, Record) else None


def own_fields(types: PublicTypes, record: Record) -> list[Field]:
    """List a record's fields. One of a nameless type stands as its own, as `value.number`."""
    return list(islice(_opened(types, record, 0), _MOST_PARTS + len(record.fields)))


def _opened(types: PublicTypes, record: Record, depth: int) -> Iterator[Field]:
    for field in record.fields:
        inner = record_of(types, field.type)
        if inner and inner.is_anonymous and inner.fields and depth < limits.TYPE_DEPTH:
            for part in _opened(types, inner, depth + 1):
                yield _within(part, f"{field.name}.", field.offset)
        else:
            yield field


def _within(field: Field, prefix: str, offset: int) -> Field:
    bits = field.bit_offset, field.bit_width
    return Field(prefix + field.name, field.type, offset + field.offset, *bits, field.access)


def all_bases(types: PublicTypes, record: Record) -> list[Base]:
    """List a record's bases and theirs, each at its offset in the whole."""
    found = list(record.bases)
    for base in islice(found, _MOST_PARTS):
        if base.virtual_index is None and (inner := record_of(types, base.type)):
            found += (
                replace(further, offset=base.offset + further.offset)
                for further in inner.bases
                if further.virtual_index is None
            )
    return found


def all_fields(types: PublicTypes, record: Record) -> list[Field]:
    """List the fields of a record, its bases and its members at any depth, outermost first."""
    found: list[Field] = []
    pending = [(record, 0, "")]
    for holder, offset, prefix in islice(pending, _MOST_PARTS):
        for base in holder.bases:
            if base.virtual_index is None and (inner := record_of(types, base.type)):
                pending.append((inner, offset + base.offset, prefix))
        for field in holder.fields:
            found.append(_within(field, prefix, offset))
            if inner := record_of(types, field.type):
                pending.append((inner, found[-1].offset, f"{found[-1].name}."))
        if len(found) > _MOST_PARTS + len(record.fields):
            break
    return found


def leaves(types: PublicTypes, found: Type) -> list[Field]:
    """List the numbers, pointers and arrays that a value consists of."""
    record = record_of(types, found)
    fields = all_fields(types, record) if record else [Field("", found, 0)]
    return [field for field in fields if not record_of(types, field.type)]


def is_empty(types: PublicTypes, named: Named) -> bool:
    return named.size <= 1 and record_of(types, named) is not None and not leaves(types, named)


def _unless(is_same: bool, grade: Grade = Grade.DIFFERENT) -> Grade:
    return Grade.SAME if is_same else grade


def is_void(found: Type) -> bool:
    return isinstance(found, Primitive) and found.kind == "void"


def is_unknown(found: Type) -> bool:
    return isinstance(found, Named) and found.is_unknown


def scalar_kind(found: Type) -> str | None:
    if isinstance(found, Primitive):
        return found.kind
    if isinstance(found, Pointer):
        return "pointer"
    return "integer" if isinstance(found, Named) and found.tag == "enum" else None


class Equivalence:
    """Grades pairs of types by their representation.

    Two types of one name are the same here. What changed inside them is a problem of their own.
    """

    def __init__(self, old: PublicTypes, new: PublicTypes) -> None:
        self.old, self.new = old, new
        # The new type that was met in each old one's place. One name can have several layouts.
        self.partners: dict[int, Named] = {}
        # The names of the types at which the depth limit ended a comparison.
        self.cut: set[str] = set()
        self._renamed: dict[tuple[int | None, int | None], Grade] = {}
        self._depth = 0

    def of(self, old: Type, new: Type) -> Grade:
        """Grade two types as values in memory."""
        if self._depth >= limits.TYPE_STEPS:
            self.cut.add(old.spelling)
            return Grade.SAME
        self._depth += 1
        grade = self._of(old, new)
        self._depth -= 1
        return grade

    def _of(self, old: Type, new: Type) -> Grade:
        if old != new and (is_unknown(old) or is_unknown(new)):
            return Grade.DOUBTFUL
        if isinstance(old, Named) and isinstance(new, Named):
            return self._of_named(old, new)
        if isinstance(old, Pointer) and isinstance(new, Pointer):
            return self._of_pointers(old, new)
        if isinstance(old, Array) and isinstance(new, Array):
            if isinstance(old.element, Array) != isinstance(new.element, Array):
                return Grade.DOUBTFUL if old.size == new.size else Grade.DIFFERENT
            return max(self.of(old.element, new.element), _unless(old.length == new.length))
        if isinstance(old, Function) and isinstance(new, Function):
            return self.of_functions(old, new)
        if old.size != new.size:
            return Grade.DIFFERENT
        if record_of(self.old, old) or record_of(self.new, new):
            return self._of_leaves(old, new)
        kinds = {scalar_kind(old), scalar_kind(new)}
        if kinds in ({"integer", "bool"}, {"integer", "pointer"}):
            return Grade.DOUBTFUL
        return _unless(len(kinds) == 1 and None not in kinds)

    def _of_pointers(self, old: Pointer, new: Pointer) -> Grade:
        if old.size != new.size or (old.member_of is None) != (new.member_of is None):
            return Grade.DIFFERENT
        before, after = old.target, new.target
        if is_void(before) or is_void(after):
            return Grade.SAME
        if isinstance(before, Named) and isinstance(after, Named) and before.name != after.name:
            # A handle, of which consumers know nothing but the name.
            if not self.old.of(before) and before.tag != "enum":
                return _unless(not self.new.of(after), Grade.DOUBTFUL)
            if not self.new.of(after):
                return Grade.DOUBTFUL
        return self.of(before, after)

    def _of_named(self, old: Named, new: Named) -> Grade:
        is_nameless = old.is_anonymous or new.is_anonymous
        if (old.name == new.name or is_nameless) and (old.tag == "enum") == (new.tag == "enum"):
            if old.index is not None:
                self.partners.setdefault(old.index, new)
            return Grade.SAME
        key = (old.index, new.index)
        if key not in self._renamed:
            # A type that leads back to itself is alike unless something else in it differs.
            self._renamed[key] = Grade.SAME
            self._renamed[key] = self._of_renamed(old, new)
        return self._renamed[key]

    def _of_renamed(self, old: Named, new: Named) -> Grade:
        before, after = self.old.of(old), self.new.of(new)
        if before is None or after is None:
            return Grade.DOUBTFUL if old.size == new.size else Grade.DIFFERENT
        if isinstance(before.definition, Enum) and isinstance(after.definition, Enum):
            return _of_enums(before.definition, after.definition)
        grade = max(self._of_leaves(old, new), self._of_tables(before, after))
        if "standard" in (before.visibility, after.visibility):
            # Equal fields do not make a `set` a `multiset`, and hide what a `function` takes.
            grade = max(grade, Grade.DOUBTFUL, _unless(_template(old) == _template(new)))
        return max(grade, _unless(old.size == new.size))

    def _of_leaves(self, old: Type, new: Type) -> Grade:
        at: dict[object, list[Field]] = defaultdict(list)
        places: dict[str, object] = {}
        for leaf in leaves(self.new, new):
            at[place(leaf)].append(leaf)
            places.setdefault(leaf.name, place(leaf))
        grade = Grade.SAME
        for leaf in leaves(self.old, old):
            if not is_reserved(leaf):
                grades = [self.of(leaf.type, other.type) for other in at[place(leaf)]]
                has_stayed = place(leaf) == places.get(leaf.name, place(leaf))
                grade = max(grade, min(grades, default=Grade.DIFFERENT), _unless(has_stayed))
        return grade

    def _of_tables(self, old: Reached, new: Reached) -> Grade:
        before, after = ([v for t in side.tables for v in t.virtuals] for side in (old, new))
        if len(before) > len(after):
            return Grade.DIFFERENT
        grades = [_unless(len(before) == len(after), Grade.DOUBTFUL)]
        names = {virtual.name for virtual in after}
        for was, now in zip(before, after, strict=False):
            grades.append(_unless(was.name == now.name or was.name not in names))
            grades.append(self.of(was.type, now.type))
        return max(grades)

    def of_passed(self, old: Type, new: Type) -> Grade:
        """Grade an argument or result. A struct does not always travel as its only field does."""
        grade = self.of(old, new)
        kinds = {scalar_kind(old), scalar_kind(new)}
        if None in kinds and len(kinds) == 2 and not (is_unknown(old) or is_unknown(new)):
            return max(grade, Grade.DIFFERENT if "float" in kinds else Grade.DOUBTFUL)
        return grade

    def of_functions(self, old: Function, new: Function) -> Grade:
        """Grade a function that either side may call, as a callback or a virtual function."""
        pairs = zip(old.parameters, new.parameters, strict=False)
        return max(
            [
                self.of_passed(old.returns, new.returns),
                *(self.of_passed(was, now) for was, now in pairs),
                _unless(len(old.parameters) == len(new.parameters)),
                _unless(old.convention == new.convention),
                _unless(is_variadic(old) == is_variadic(new), Grade.DOUBTFUL),
            ]
        )


def is_variadic(function: Function) -> bool:
    """Whether it takes `...` after a parameter. C's `f()` is recorded as `f(...)`."""
    return function.is_variadic and bool(function.parameters)


def _template(named: Named) -> str:
    return named.name.partition("<")[0]


def _of_enums(old: Enum, new: Enum) -> Grade:
    now = {one.name: one.value for one in new.enumerators}
    values = set(now.values())
    is_kept = all(
        now.get(one.name, one.value) == one.value and one.value in values for one in old.enumerators
    )
    return _unless(is_kept and old.size == new.size)
