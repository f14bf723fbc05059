"""Which types consumers make for themselves, so that their code holds the size."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from dllaudit.model.public_types import PublicTypes, Reached, functions_in, links_in
from dllaudit.model.types import Array, Function, Named, Pointer, Record, Type
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import is_copy_constructor

CONSTRUCTOR_PREFIX = "??0"
# The first field of a struct that tells the library how much of it there is.
_STATES_ITS_SIZE = re.compile(r"cb|cbsize|dwsize|\w*(struct_?size|size_?of_?struct|version)", re.I)
# The standard templates whose inline code lays out their first argument side by side.
_SEQUENCES = ("std::vector", "std::deque", "std::span", "std::initializer_list")


def allow_construction(constructors: Iterable[str]) -> bool:
    """Whether consumers can make or derive from a class that exports these constructors."""
    signatures = list(map(signature_of, constructors))
    # The compiler exports a public copy constructor even where all others are private.
    deciding = [one for one in signatures if not is_copy_constructor(one)] or signatures
    return any(one.access != "private" for one in deciding)


class Construction:
    """Tells the records that consumers make from those that only the library does."""

    def __init__(self, types: PublicTypes) -> None:
        self._types = types
        self._constructors: dict[int | None, list[str]] = defaultdict(list)
        for label, owner in types.owners.items():
            if label.startswith(CONSTRUCTOR_PREFIX):
                self._constructors[owner.index].append(label)
        # Those that the library points to in a call, as `this` too, and those that it gives out.
        self._taken = {owner.index for owner in types.owners.values()}
        self._given: set[int | None] = set()
        for found in types.exports.values():
            self._note_export(found)
        for reached in types.reached.values():
            for virtual in (one for table in reached.tables for one in table.virtuals):
                self._note_export(virtual.type)
        # The library may call a function that a field points to.
        fields = (one for reached in types.reached.values() for _, one in reached.members())
        callbacks = (one for one in fields if isinstance(one, Pointer) and any(functions_in(one)))
        self._given.update(_indexes(callbacks))
        self._close(self._given)
        self._close(self._taken)

    def is_made_by_consumers(self, index: int) -> bool:
        """Whether consumers reserve the room for this record."""
        reached = self._types.reached[index]
        if reached.visibility in ("other", "standard") or varies_in_size(reached):
            return False
        if any(self._is_sequence_of(one, reached) for one in self._types.reached.values()):
            return True
        if index in self._constructors:
            return allow_construction(self._constructors[index])
        # An inline constructor leaves no trace. But what is asked for has to come from somewhere.
        return index in self._taken and index not in self._given

    @staticmethod
    def _is_sequence_of(holder: Reached, element: Reached) -> bool:
        template, _, arguments = holder.definition.name.partition("<")
        name = element.definition.name
        return template in _SEQUENCES and arguments.startswith((f"{name},", f"{name}>"))

    def _note_export(self, found: Type) -> None:
        if not isinstance(found, Function):
            # The library holds its own variables.
            self._given.update(_indexes([found]))
            return
        taken = {_pointed_to(one) for one in found.parameters}
        self._taken |= taken
        # A reference is to a value that a consumer may as well copy, or make anew.
        results = [] if found.returns.spelling.endswith("&") else [found.returns]
        # A pointer to a pointer, or a callback, is another way to give a result.
        results += (one for one in found.parameters if _gives_back(one))
        self._given |= set(_indexes(results)) - taken

    def _close(self, indexes: set[int | None]) -> None:
        """Add the types to which the fields of these lead."""
        pending = list(indexes)
        for index in pending:
            if reached := self._types.reached.get(-1 if index is None else index):
                record = reached.definition
                fields = record.fields if isinstance(record, Record) else ()
                held = [field.type for field in fields if field.access == "public"]
                fresh = set(_indexes([*held, *reached.arguments])) - indexes
                indexes |= fresh
                pending += fresh


def _indexes(types: Iterable[Type]) -> Iterator[int | None]:
    return (link.target.index for one in types for link in links_in(one, ""))


def _pointed_to(found: Type) -> int | None:
    target = found.target if isinstance(found, Pointer) else None
    return target.index if isinstance(target, Named) else None


def _gives_back(parameter: Type) -> bool:
    is_indirect = isinstance(parameter, Pointer) and isinstance(parameter.target, Pointer)
    return is_indirect or any(functions_in(parameter))


def varies_in_size(reached: Reached) -> bool:
    """Whether a plain struct starts with its size or version, or ends in an open array."""
    record = reached.definition
    if not isinstance(record, Record) or record.has_constructor or not record.fields:
        return False
    first, last = record.fields[0], record.fields[-1].type
    is_open_ended = isinstance(last, Array) and last.length <= 1
    return is_open_ended or _STATES_ITS_SIZE.fullmatch(first.name) is not None
