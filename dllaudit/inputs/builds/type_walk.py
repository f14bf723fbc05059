"""Walks from a DLL's exports to the types that consumers can see, by its PDB."""

import re
from collections import defaultdict, deque
from collections.abc import Container
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Protocol

from dllaudit import limits
from dllaudit.model.binary import Symbol
from dllaudit.model.module import Module
from dllaudit.model.public_types import PublicTypes, Reached, Visibility, links_in
from dllaudit.model.types import (
    Definition,
    Function,
    Named,
    Record,
    Source,
    Type,
    Types,
    Unusable,
    VirtualTable,
)
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import spell

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu")
_TOOLCHAIN = re.compile(r"/(windows kits|microsoft sdks|vc/tools/msvc|vctools|lib/clang)/")
# Tables, closures and helpers, which no header declares.
_COMPILER_MADE = ("??_7", "??_8", "??_B", "??_D", "??_F", "??_O")
# The largest class that any machine passes in registers.
_REGISTER_BYTES = 16
_NAME_START = re.compile(r"(?<![\w:])(?!std::|__)[A-Za-z_][\w:]*")
_KEYWORDS = {"const", "volatile", "signed", "unsigned", "enum", "struct", "class", "union"}
_KEYWORDS |= {"void", "bool", "char", "short", "int", "long", "float", "double", "wchar_t"}
_KEYWORDS |= {"char8_t", "char16_t", "char32_t"}


class Place(NamedTuple):
    """Where a type is defined."""

    visibility: Visibility
    # The local path, if it is a public header.
    path: str | None


class Headers(Protocol):
    """What a DLL's public headers add to its PDB."""

    @property
    def are_of_the_dll(self) -> bool:
        """Whether they are its own, so that a type which they lack is opaque."""

    def place_of(self, named: Named, path: str) -> Place:
        """Place a type that the PDB has in some header at this path."""

    def defaults_copies(self, name: str) -> bool:
        """Whether a class's copy and move constructors are `= default`, which a PDB can't say."""


def _place_of(types: Types, named: Named, headers: Headers | None) -> Place:
    source = types.source(named)
    if named.name.startswith("std::"):
        return Place("standard", source.path if source else None)
    if source is None:
        return Place("unknown", None)
    path = source.path.replace("\\", "/").lower()
    if _TOOLCHAIN.search(path):
        return Place("standard", source.path)
    if path.endswith(_SOURCE_SUFFIXES):
        return Place("other", source.path)
    return headers.place_of(named, source.path) if headers else Place("unknown", source.path)


class SavedTypes:
    """Serves the result of an earlier walk as a PDB, to be walked again with other headers."""

    path = ""
    problem = None

    def __init__(self, saved: PublicTypes) -> None:
        self.saved = saved
        met = (*saved.owners.values(), *(link.target for link in saved.links()))
        self._by_name: dict[str, list[Named]] = defaultdict(list)
        self._by_file: dict[str, list[Named]] = defaultdict(list)
        for named in {named.index: named for named in met if saved.of(named)}.values():
            self._by_name[named.name].append(named)
            if source := self.source(named):
                self._by_file[source.path].append(named)

    def of_export(self, symbol: Symbol) -> Type | None:
        return self.saved.exports.get(symbol.label)

    def definition(self, named: Named) -> Definition | None:
        return reached.definition if (reached := self.saved.of(named)) else None

    def source(self, named: Named) -> Source | None:
        return definition.source if (definition := self.definition(named)) else None

    def named(self, name: str) -> list[Named]:
        return self._by_name.get(name, [])

    def defined_in(self, path: str) -> list[Named]:
        return self._by_file.get(path, [])

    def tables(self, named: Named) -> tuple[VirtualTable, ...]:
        return reached.tables if (reached := self.saved.of(named)) else ()


class _AnyName:
    def __contains__(self, name: object) -> bool:
        return True


# As `kept`, it takes the opaque types too.
ANY_NAME = _AnyName()


def all_types(module: Module) -> PublicTypes | Unusable | None:
    """Return every type that the module's exports lead to, the opaque ones included."""
    types = module.types
    if types is None or isinstance(types, Unusable):
        return types
    found = walk(types, module.exports, headers=None, kept=ANY_NAME)
    return types.problem or found


def walk(
    types: Types, symbols: list[Symbol], headers: Headers | None, kept: Container[str] = ()
) -> PublicTypes:
    """Collect the types that the exports lead to. Those in `kept` are taken even if opaque."""
    symbols = [symbol for symbol in symbols if not symbol.forwarder]
    walker = _Walker(types, headers, kept)
    exports, owners, untyped = {}, {}, []
    # Many exports have one type.
    met: set[int] = set()
    for symbol in symbols:
        found = types.of_export(symbol)
        if owner := _owner(types, symbol.label, found):
            owners[symbol.label] = owner
            walker.visit(owner, is_needed=True, depth=0)
        if found is not None:
            exports[symbol.label] = found
            is_new = id(found) not in met
            met.add(id(found))
            for link in links_in(found, symbol.label) if is_new else ():
                # A consumer can take a variable's address without knowing its type.
                walker.visit(link.target, is_needed=link.use == "passed", depth=0)
        elif not symbol.label.startswith(_COMPILER_MADE):
            untyped.append(symbol.label)
    walker.finish()
    cut = tuple(sorted(walker.cut))
    has_headers = headers is not None and headers.are_of_the_dll
    return PublicTypes(exports, walker.reached, owners, has_headers, tuple(untyped), cut)


def without_opaque(saved: PublicTypes, kept: Container[str] = ()) -> PublicTypes:
    """Keep those of a snapshot's types that `walk` takes from a PDB."""
    links = (link for found in saved.exports.values() for link in links_in(found, ""))
    pending = [(owner, True) for owner in saved.owners.values()]
    pending += ((link.target, link.use == "passed") for link in links)
    reached: dict[int, Reached] = {}
    for named, is_needed in pending:
        if named.index is None or named.index in reached or not (found := saved.of(named)):
            continue
        if is_needed or named.name in kept or not _is_opaque(named, found.visibility):
            reached[named.index] = found
            pending += ((link.target, link.use != "pointer") for link in found.links())
    met = {named.name for named, _ in pending}
    return replace(saved, reached=reached, cut=tuple(name for name in saved.cut if name in met))


def _is_opaque(named: Named, visibility: Visibility) -> bool:
    return visibility == "other" or (visibility == "standard" and not _is_template(named))


def _owner(types: Types, label: str, found: Type | None) -> Named | None:
    """Return the class of which an export is a member."""
    if isinstance(types, SavedTypes):
        return types.saved.owners.get(label)
    if isinstance(found, Function):
        return found.owner if isinstance(found.owner, Named) else None
    scope = signature_of(label).scope if label.startswith("?") else ()
    return next(iter(types.named(spell(scope))), None) if scope else None


class _Walker:
    def __init__(self, types: Types, headers: Headers | None, kept: Container[str]) -> None:
        self._types, self._headers, self._kept = types, headers, kept
        self._named = cache(types.named)
        self._pending: deque[tuple[Named, int]] = deque()
        self._places: dict[int, Place] = {}
        self._taken: set[int] = set()
        self.reached: dict[int, Reached] = {}
        self.cut: set[str] = set()

    def visit(self, named: Named, is_needed: bool, depth: int) -> None:
        """Queue a type, unless it is opaque and consumers can do without its definition."""
        if named.index is None or named.index in self._taken:
            return
        if named.index not in self._places:
            self._places[named.index] = _place_of(self._types, named, self._headers)
        visibility, _ = self._places[named.index]
        if _is_opaque(named, visibility) and not is_needed and named.name not in self._kept:
            return
        if depth >= limits.TYPE_STEPS:
            self.cut.add(named.name)
            return
        self._taken.add(named.index)
        self._pending.append((named, depth))

    def finish(self) -> None:
        while self._pending:
            named, depth = self._pending.popleft()
            if named.index is not None and (found := self._read(named, *self._places[named.index])):
                self.reached[named.index] = found
                for link in found.links():
                    self.visit(link.target, link.use != "pointer", depth + 1)

    def _read(self, named: Named, visibility: Visibility, path: str | None) -> Reached | None:
        definition = self._types.definition(named)
        if definition is None:
            return None
        if definition.source and path and path != definition.source.path:
            definition = replace(definition, source=Source(path, definition.source.line))
        if not isinstance(definition, Record):
            return Reached(definition, visibility)
        may_fit_registers = definition.has_copy_constructor and definition.size <= _REGISTER_BYTES
        headers = self._headers
        if may_fit_registers and headers and headers.defaults_copies(named.name):
            definition = replace(definition, has_copy_constructor=False)
        # The tables have them all.
        definition = replace(definition, virtuals=()) if definition.virtuals else definition
        if visibility != "standard":
            return Reached(definition, visibility, self._types.tables(named))
        arguments = [one for name in _argument_names(named.name) for one in self._named(name)]
        return Reached(definition, visibility, arguments=tuple(arguments))


def _argument_names(name: str) -> list[str]:
    """List the non-standard types in a template's name: `Key` for `std::map<Key, int>`."""
    names = []
    for found in _NAME_START.finditer(name, name.find("<") + 1 or len(name)):
        end, depth = found.end(), 0
        while end < len(name) and (depth or name[end] in "<:_" or name[end].isalnum()):
            depth += {"<": 1, ">": -1}.get(name[end], 0)
            end += 1
        names.append(name[found.start() : end])
    return [name for name in dict.fromkeys(names) if name not in _KEYWORDS]


def _is_template(named: Named) -> bool:
    """Whether it is a template: no other standard type can hold one of the library's."""
    return "<" in named.name
