"""Builds a class's layout from its RTTI records and the code behind its slots."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from dllaudit.formats.rtti.locators import BaseRecord, ClassRecord, MemberIndex
from dllaudit.formats.rtti.slot_code import Code, Excerpt, Function
from dllaudit.grouping import grouped
from dllaudit.model.classes import Base, ClassLayout, Slot, Table
from dllaudit.names.class_names import DESTRUCTOR_PREFIXES

_MAX_STEPS = 2000


class _Subobject(NamedTuple):
    base: Base
    # The keys down to it from the class, or from the virtual base that it is or lies in.
    path: tuple[str, ...]
    virtual_base: str | None


class _Owner(NamedTuple):
    """The base that a table belongs to. The fields are those of `Table`."""

    key: str | None
    serves: tuple[str, ...]


# A virtual base or None, and an offset in that.
_Place = tuple[str | None, int]


def subobjects(records: Sequence[BaseRecord]) -> list[_Subobject]:
    found: list[_Subobject] = []
    # The bases that the next one may lie in, each with the index of the last that does.
    enclosing: list[tuple[int, BaseRecord, _Subobject]] = []
    for index, record in enumerate(records):
        while enclosing and enclosing[-1][0] < index:
            enclosing.pop()
        outer_place, path, virtual_base = None, tuple[str, ...](), None
        if enclosing:
            _, outer_record, (_, path, virtual_base) = enclosing[-1]
            outer_place = outer_record.virtual_base
        is_virtual = record.virtual_base != outer_place
        if is_virtual:
            path, virtual_base = (), record.key
        base = Base(record.key, record.offset, is_virtual, len(enclosing) + 1)
        found.append(_Subobject(base, (*path, record.key), virtual_base))
        enclosing.append((index + record.contained, record, found[-1]))
    return found


def owners(
    key: str,
    parts: list[_Subobject],
    offsets: list[int],
    starts_with_table: Callable[[str], bool | None],
) -> list[_Owner]:
    """Find the base that owns the table at each of these ascending offsets.

    RTTI gives a base's offset unless that base is virtual. Virtual bases lie in a known order, so
    their tables are assigned in each way that fits. `starts_with_table` gives None if unknown.
    """
    # Nearly every class has one table and no virtual base.
    if offsets == [0] and not any(part.virtual_base for part in parts):
        return [_owner(key, parts, (None, 0))]
    fixed = {0} | {part.base.offset for part in parts if part.virtual_base is None}
    count = next((at for at, offset in enumerate(offsets) if offset not in fixed), len(offsets))
    places: list[_Place | None] = [(None, offset) for offset in offsets[:count]]
    order = _virtual_bases(parts)
    assignments = _assignments(order, parts, offsets[count:], starts_with_table)
    if order and not assignments and count and offsets[count - 1]:
        # An empty base at the end has the same offset as the first virtual base.
        assignments = _assignments(order, parts, offsets[count - 1 :], starts_with_table)
        places = places[:-1] if assignments else places
    choices = map(set, zip(*assignments, strict=True))
    places += [choice.pop() if len(choice) == 1 else None for choice in choices]
    places += [None] * (len(offsets) - len(places))
    return [_owner(key, parts, place) for place in places]


def _virtual_bases(parts: list[_Subobject]) -> list[str]:
    """The virtual bases in layout order: each after its own virtual bases."""
    finished: list[Base] = []
    unfinished: list[Base] = []
    for part in parts:
        while unfinished and unfinished[-1].depth >= part.base.depth:
            finished.append(unfinished.pop())
        unfinished.append(part.base)
    return list(dict.fromkeys(base.key for base in finished + unfinished[::-1] if base.is_virtual))


def _assignments(
    order: list[str],
    parts: list[_Subobject],
    offsets: list[int],
    starts_with_table: Callable[[str], bool | None],
) -> list[list[_Place]]:
    """Each way to assign the tables to the virtual bases. Empty if there are too many to try."""
    if not order:
        return []
    inner: dict[str | None, set[int]] = {}
    required: dict[str | None, set[int]] = {}
    for part in parts:
        inner.setdefault(part.virtual_base, set()).add(part.base.offset)
        if starts_with_table(part.base.key):
            required.setdefault(part.virtual_base, set()).add(part.base.offset)

    def steps() -> Iterator[list[_Place] | None]:
        pending: list[tuple[int, list[_Place]]] = [(0, [])]
        while pending:
            index, assigned = pending.pop()
            left = offsets[len(assigned) :]
            yield assigned if index == len(order) and not left else None
            if index == len(order):
                continue
            base = order[index]
            if base not in required:
                pending.append((index + 1, assigned))
            taken: list[int] = []
            for offset in left if starts_with_table(base) is not False else []:
                if offset - left[0] not in inner[base]:
                    break
                taken.append(offset - left[0])
                if required.get(base, set()).issubset(taken):
                    pending.append((index + 1, [*assigned, *[(base, at) for at in taken]]))

    tried = list(islice(steps(), _MAX_STEPS))
    return [each for each in tried if each is not None] if len(tried) < _MAX_STEPS else []


def _owner(key: str, parts: list[_Subobject], place: _Place | None) -> _Owner:
    if place is None:
        return _Owner(None, ())
    there = [part for part in parts if (part.virtual_base, part.base.offset) == place]
    if place == (None, 0):
        return _Owner("", (key, *[part.base.key for part in there]))
    # An empty base at the end of one base has the offset of the next, which comes later.
    paths = [part.path for part in there]
    path = next(path for path in reversed(paths) if path[:-1] not in paths)
    serves = [other[-1] for other in paths if other[: len(path)] == path]
    return _Owner(" ".join(path), tuple(dict.fromkeys(serves)))


class _HiddenBases:
    """Finds the slots that may hold a function of a base that is not exported.

    The linker can fold such a function onto an exported one, whose name is then wrong for it.
    """

    def __init__(
        self,
        classes: dict[str, ClassRecord],
        functions: dict[int, Function],
        methods: Mapping[str, dict[int, list[str]]],
    ) -> None:
        self._classes = classes
        self._functions = functions
        # Each exported class, with its virtual methods at each address.
        self._methods = methods
        self._counts: dict[str, Counter[int]] = {}
        self._inherits = cache(self._holds_its_own)

    def uncertain(self, key: str, owner: _Owner, slots: dict[int, Function]) -> list[int]:
        """The places of those `slots` of one table that may hold a hidden base's function."""
        hidden = self._hidden_bases_of(key, owner)
        if not hidden:
            return []
        return [
            place
            for place, function in slots.items()
            if any(self._may_have(base, function) for base in hidden)
            and not self._is_accounted_for(key, function)
            and not any(self._inherits(base, place, function) for base in owner.serves)
        ]

    def _hidden_bases_of(self, key: str, owner: _Owner) -> set[str]:
        """The hidden bases that start with this table, or derive from a class that does."""
        bases = self._classes[key].bases
        return {
            base.key
            for at, base in enumerate(bases)
            if base.key not in self._methods
            and (
                owner.key is None
                or any(part.key in owner.serves for part in bases[at : at + 1 + base.contained])
            )
        }

    def _slots_at(self, key: str) -> Counter[int]:
        """How many of the class's slots lead to each address, directly or through an adjustor."""
        if key not in self._counts:
            tables = {table.offset: table for table in self._classes[key].tables}.values()
            functions = [self._functions[at] for table in tables for at in table.functions]
            functions += [function.adjusts_for for function in functions if function.adjusts_for]
            self._counts[key] = Counter(function.address for function in functions)
        return self._counts[key]

    def _may_have(self, key: str, function: Function) -> bool:
        """Whether the class may have the function. The linker drops the tables of a mere base."""
        return key not in self._classes or function.last.address in self._slots_at(key)

    def _is_accounted_for(self, key: str, function: Function) -> bool:
        """Whether the class's own methods fill every slot that leads to this function."""
        own = self._methods.get(key, {})
        for address in (function.address, function.last.address):
            if address in own and 0 < self._slots_at(key)[address] <= len(own[address]):
                return True
        return False

    def _holds_its_own(self, base: str, place: int, function: Function) -> bool:
        tables = self._classes[base].tables if base in self._classes else []
        there = [at for t in tables if t.offset == 0 for at in t.functions[place : place + 1]]
        if not there or self._functions[there[0]].last != function.last:
            return False
        return self._is_accounted_for(base, self._functions[there[0]])


_WORD = 8


def trim_overruns(
    classes: dict[str, ClassRecord], code: Code, members: MemberIndex, exported: set[int]
) -> None:
    """Shorten the tables that were read past their end, into an array of functions after them.

    Nothing marks the end of a table, but code takes the address of that array, never of a slot.
    Searching code is slow, so only a table that holds unexpected functions is looked into.
    """
    tables = [(key, table) for key, record in classes.items() for table in record.tables]
    uses = Counter([address for _, table in tables for address in table.functions])
    for key, table in tables:
        if table.address not in exported:
            continue
        # A class that exports its table exports its methods too, but not the deleting destructor.
        virtual = {code.exports[name] for name in members.virtual_methods(key)}
        unexpected = [at for at in table.functions if uses[at] == 1 and at not in virtual]
        if len(unexpected) < 2:
            continue
        functions = map(code.function, unexpected)
        plain = [each.address for each in functions if not (each.imported or each.adjusts_for)]
        if len(plain) > 1:
            places = range(table.address + _WORD, table.address + _WORD * len(table.functions))
            if taken := code.addresses_taken_near(plain[-1], places):
                del table.functions[(min(taken) - table.address) // _WORD :]


_PURE_CALL = "_purecall"
_UNKNOWN, _PURE, _DESTRUCTOR = Slot("unknown"), Slot("pure"), Slot("destructor")


class Layouts:
    """Builds layouts on demand. It reads the code when it is made, and needs no file afterwards."""

    def __init__(
        self,
        classes: dict[str, ClassRecord],
        members: MemberIndex,
        imported: MemberIndex,
        code: Code,
    ) -> None:
        self.classes = classes
        self.members = members
        self.imported = imported
        slots = {at for record in classes.values() for t in record.tables for at in t.functions}
        keys = {base.key for record in classes.values() for base in record.bases}.union(classes)
        methods = {key: members.virtual_methods(key) for key in keys if key in members}
        exported = {code.exports[name] for names in methods.values() for name in names}
        self.functions = {address: code.function(address) for address in sorted(slots | exported)}
        # For each class, the virtual methods that it exports at each address.
        self.methods: dict[str, dict[int, list[str]]] = {key: {} for key in methods}
        for key, names in methods.items():
            for name in names:
                address = self.functions[code.exports[name]].address
                # The plain destructor is in no table, though an empty one is folded onto much.
                if not name.startswith("??1"):
                    self.methods[key].setdefault(address, []).append(name)
        named = {self.functions[address].address for address in exported}
        reached = {self.functions[address].last.address for address in slots}
        self.excerpts: dict[int, Excerpt] = {
            address: excerpt for address in reached - named if (excerpt := code.excerpt(address))
        }
        self.sizes: dict[int, int | None] = {}
        self.hidden = _HiddenBases(classes, self.functions, self.methods)
        self.may_free = {at for at in slots if self.functions[at].last.address in self.excerpts}
        # How many classes export a method at each address.
        self.claims = Counter([address for each in self.methods.values() for address in each])
        # The slots that are the same in every class that may have them, with the class that must
        # then be among its bases. Most slots are inherited, so most are found here.
        self.known_slots: dict[int, tuple[Slot, str | None]] = {}
        self.subobjects = cache(subobjects)

    def layout(self, key: str) -> ClassLayout:
        record = self.classes[key]
        parts = self.subobjects(tuple(record.bases))
        family = list(dict.fromkeys([key, *[base.key for base in record.bases]]))
        has_hidden_base = any(base not in self.methods for base in family[1:])
        by_offset = grouped(sorted(record.tables), lambda table: table.offset)
        tables = []
        sizes: set[int | None] = set()
        found = owners(key, parts, list(by_offset), self._starts_with_table)
        for owner, (table, *copies) in zip(found, by_offset.values(), strict=True):
            functions = [self.functions[address] for address in table.functions]
            for address in self.may_free.intersection(table.functions):
                sizes.add(self._size(self.functions[address]))
            slots = self._slots(functions, family, table.offset, len(by_offset) == 1)
            if has_hidden_base:
                slots = self._without_uncertain(slots, key, owner, functions)
            # Two classes of one name, in different source files.
            agree = all(len(copy.functions) == len(slots) for copy in copies)
            tables.append(Table(owner.key if agree else None, table.offset, slots, owner.serves))
        sizes.discard(None)
        size = sizes.pop() if len(sizes) == 1 else None
        bases = tuple([part.base for part in parts])
        return ClassLayout(key, bases, tuple(tables), size, key in self.members)

    def _starts_with_table(self, key: str) -> bool | None:
        if key not in self.classes:
            return None
        return any(table.offset == 0 for table in self.classes[key].tables)

    def _slots(
        self, functions: list[Function], family: list[str], offset: int, is_only_table: bool
    ) -> tuple[Slot, ...]:
        slots = []
        known_slots = self.known_slots
        for function in functions:
            known = known_slots.get(function.address)
            if known and (known[1] is None or known[1] in family):
                slot = known[0]
            else:
                slot = self._slot(function, family)
            # In the first table, what looks like an adjustor is a method that calls a member's.
            if slot is _UNKNOWN and function.adjusts_for and offset:
                slot = self._slot(function.adjusts_for, family)
            slots.append(slot)
        # More slots than names for them: something unexported was folded onto an export.
        named = [slot for slot in slots if slot.symbols]
        if len(set(named)) < len(named):
            crowded = {slot for slot, count in Counter(named).items() if len(slot.symbols) < count}
            slots = [_UNKNOWN if slot in crowded else slot for slot in slots]
        is_open = is_only_table and _DESTRUCTOR not in slots and _PURE not in slots
        if is_open and slots.count(_UNKNOWN) == 1 and self._has_virtual_destructor(family):
            slots[slots.index(_UNKNOWN)] = _DESTRUCTOR
        return tuple(slots)

    def _without_uncertain(
        self, slots: tuple[Slot, ...], key: str, owner: _Owner, functions: list[Function]
    ) -> tuple[Slot, ...]:
        named = {
            at: functions[at] for at, slot in enumerate(slots) if slot.symbols and not slot.dll
        }
        uncertain = set(self.hidden.uncertain(key, owner, named)) if named else ()
        return tuple([_UNKNOWN if at in uncertain else slot for at, slot in enumerate(slots)])

    def _slot(self, function: Function, family: list[str]) -> Slot:
        address = function.address
        claims = self.claims.get(address, 0)
        holders = [key for key in family if address in self.methods.get(key, ())] if claims else []
        symbols = [name for key in holders for name in self.methods[key][address]]
        slot = self._slot_for(function, symbols, family)
        if claims == len(holders) <= 1 and not function.imported:
            self.known_slots[address] = slot, holders[0] if holders else None
        return slot

    def _slot_for(self, function: Function, symbols: list[str], family: list[str]) -> Slot:
        dll = None
        if not symbols and (entry := function.imported) and entry.name:
            if entry.name == _PURE_CALL:
                return _PURE
            if any(entry.name in self.imported.virtual_methods(key) for key in family):
                symbols, dll = [entry.name], entry.dll
        if not symbols:
            return _DESTRUCTOR if self._size(function) else _UNKNOWN
        for name in symbols:
            if not name.startswith(DESTRUCTOR_PREFIXES):
                return Slot("method", tuple(sorted(symbols)), dll)
        return _DESTRUCTOR

    def _has_virtual_destructor(self, family: list[str]) -> bool:
        return any(
            name.startswith(DESTRUCTOR_PREFIXES)
            for key in family
            for members in (self.members, self.imported)
            for name in members.virtual_methods(key)
        )

    def _size(self, function: Function) -> int | None:
        address = (function.adjusts_for or function).address
        if excerpt := self.excerpts.pop(address, None):
            from dllaudit.formats.rtti.class_size import size_freed_by

            self.sizes[address] = size_freed_by(excerpt)
        return self.sizes.get(address)
