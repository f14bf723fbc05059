"""Which of a PDB's types the public headers define.

A PDB has the paths of the machine that built it, and installing may have moved or renamed a header.
So a type is known by its name, and only failing that by its file.
"""

from functools import cache
from itertools import takewhile

from dllaudit.audit.public.header_names import HeaderNames
from dllaudit.grouping import grouped
from dllaudit.inputs.builds.type_walk import Place
from dllaudit.model.headers import Declaration, Header
from dllaudit.model.module import Module
from dllaudit.model.types import Enum, Named, Types
from dllaudit.names.index import Bases, identifiers_in
from dllaudit.names.selector import scope_selector
from dllaudit.names.signature import bases


class HeaderTypes:
    """Places the types of one DLL's PDB in its public headers, or outside them."""

    def __init__(self, names: HeaderNames, module: Module, types: Types) -> None:
        self._names, self._types = names, types
        self.are_of_the_dll = names.describes(module)
        self._by_file_name = grouped(names.headers, lambda header: _parts(header)[0])
        self._copy_of = cache(self._find_copy)

    def place_of(self, named: Named, path: str) -> Place:
        homes = [] if named.is_anonymous else self._names.homes_of(_name(named.name))
        nearest = max(homes, key=lambda header: (_shared(path, header), header.name), default=None)
        if header := nearest or self._copy_of(path):
            return Place("public", header.path or header.name)
        return Place("other" if self.are_of_the_dll and not self._names.unread else "unknown", path)

    def _find_copy(self, path: str) -> Header | None:
        """Find the public header that a PDB's file was installed as."""
        namesakes = self._by_file_name.get(_split(path)[0], [])
        for header in sorted(namesakes, key=lambda header: -_shared(path, header)):
            # The name alone proves nothing: a private `crypto/evp.h` is no `openssl/evp.h`.
            defined = (self._defines(header, named) for named in self._types.defined_in(path))
            if _shared(path, header) > 1 or any(defined):
                return header
        return None

    def _defines(self, header: Header, named: Named) -> bool:
        if not named.is_anonymous:
            return header in self._names.homes_of(_name(named.name))
        found = self._types.definition(named)
        first = [one.name for one in found.enumerators[:1]] if isinstance(found, Enum) else []
        return any(one.name in first for enum in header.contents.enums for one in enum.enumerators)

    def defaults_copies(self, name: str) -> bool:
        classes = self._names.classes
        members = (m for placed in classes.ending_in(_name(name)) for m in classes.members(placed))
        copies = list(filter(_is_copy_constructor, members))
        return bool(copies) and all(each.is_defaulted for each in copies)


def _is_copy_constructor(found: Declaration) -> bool:
    """Whether it is a copy or a move constructor."""
    owner, leaf = bases(found.name[-2:])
    match found.parameters:
        case (only,):
            return owner == leaf and "&" in only and owner in identifiers_in(only)
    return False


def _name(spelled: str) -> Bases:
    return bases(scope_selector(spelled).patterns[0].name)


def _split(path: str) -> list[str]:
    """Split a path, with the file's name first."""
    return path.replace("\\", "/").lower().split("/")[::-1]


def _parts(header: Header) -> list[str]:
    return _split(header.path or header.name)


def _shared(path: str, header: Header) -> int:
    """Count the parts that two paths end in alike."""
    pairs = zip(_split(path), _parts(header), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
