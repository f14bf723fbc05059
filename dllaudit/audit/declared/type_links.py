"""Which types the headers' prototypes, fields and virtual functions name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dllaudit.model.headers import Declaration, Header
from dllaudit.names.index import Bases
from dllaudit.names.signature import bases, is_within

_NAME = re.compile(r"[A-Za-z_]\w*(?:\s*::\s*\w+)*")


class Described(NamedTuple):
    """A class, enum, alias, function or variable, with the types that it names, as text."""

    name: Bases
    types: tuple[str, ...] = ()
    # An `#include` or an unknown macro in its body may add more.
    is_partial: bool = False


class TypeLinks:
    """Follows the names in types. Where a name may mean several types, it leads to all."""

    def __init__(self, headers: Sequence[Header]) -> None:
        self._types: dict[str, list[Described]] = defaultdict(list)
        self._free: dict[str, list[Described]] = defaultdict(list)
        for contents in (header.contents for header in headers):
            virtuals: dict[int, list[str]] = defaultdict(list)
            for found in contents.declarations:
                if found.owner is None:
                    described = Described(bases(found.name), _types_of(found))
                    self._free[described.name[-1]].append(described)
                elif found.is_virtual:
                    virtuals[found.owner] += _types_of(found)
            types = [Described(bases(enum.name)) for enum in contents.enums]
            types += (Described(bases(alias.name), (alias.type,)) for alias in contents.aliases)
            for index, head in enumerate(contents.classes):
                parts = [base.type for base in head.bases] + [field.type for field in head.fields]
                types.append(
                    Described(bases(head.name), (*parts, *virtuals[index]), head.is_partial)
                )
            for described in types:
                self._types[described.name[-1]].append(described)

    def of_export(self, name: str) -> list[Described]:
        """List the declarations of a C function or variable."""
        return self._free.get(name, [])

    def of_type(self, name: Bases) -> list[Described]:
        """List the definitions of a type. A macro may hide some of its namespaces."""
        return [each for each in self._types.get(name[-1], ()) if is_within(each.name, name)]

    def closure(self, starts: Iterable[Described]) -> set[Described]:
        """Collect these, and the types that they lead to at any depth."""
        found = set(starts)
        pending = list(found)
        for described in pending:
            fresh = set(self._named_by(described)) - found
            found |= fresh
            pending += fresh
        return found

    def _named_by(self, user: Described) -> Iterator[Described]:
        for text in set(_NAME.findall(" ".join(user.types))):
            path = tuple(part.strip() for part in text.split("::"))
            namesakes = self._types.get(path[-1], [])
            spellings = {user.name[:depth] + path for depth in range(len(user.name) + 1)}
            # One that is not in an enclosing scope may come from a base or a `using`.
            yield from [each for each in namesakes if each.name in spellings] or namesakes
            # What qualifies a name may be an alias or a class.
            yield from (each for part in path[:-1] for each in self._types.get(part, ()))


def _types_of(declaration: Declaration) -> tuple[str, ...]:
    return declaration.type, *(declaration.parameters or ())
