"""Walks from a DLL's exports to the types that consumers can see, by its headers."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from dllaudit.audit.declared.types.definitions import Definitions
from dllaudit.audit.declared.types.scopes import Context, Entry
from dllaudit.formats.cpp.tokens import split
from dllaudit.model.headers import Class, Declaration, Enum, Header
from dllaudit.model.module import Module
from dllaudit.model.public_types import PublicTypes, Reached, links_in
from dllaudit.model.types import Named, Type
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Signature, bases

# Namespaces that by custom are not for consumers.
_INTERNAL = re.compile(r"_*(?:details?|internal|impl|private)_*", re.IGNORECASE)
# The first two identifiers of a C++ name, of which the first is empty for such as an operator.
_MSVC_START = re.compile(r"\?(?:\?_?[0-9A-Z])?([^@]*)@([^@]*)")


class DeclaredExports:
    """The exports of one DLL that its headers declare, with their types."""

    def __init__(self, definitions: Definitions, module: Module) -> None:
        self.definitions, self._scopes = definitions, definitions.scopes
        self._module = module
        self.types: dict[str, Type] = {}
        self.owners: dict[str, Named] = {}
        # Of functions and variables that are no members.
        self.declarations: dict[str, Entry] = {}
        # The headers that declare them, and their outermost namespaces.
        self._homes: set[Header] = set()
        self._namespaces: set[tuple[str, ...]] = set()

    def declares_any(self) -> bool:
        return any(self._declared())

    def _declared(self) -> Iterator[tuple[str, Signature, Entry]]:
        """List each export with its declaration, or else with its class."""
        for symbol in self._module.exports:
            name = self._module.name_of(symbol)
            if name and not symbol.forwarder and self._may_be_declared(name):
                signature = signature_of(name)
                if entry := self._entry(signature):
                    yield symbol.label, signature, entry

    def _may_be_declared(self, name: str) -> bool:
        """Rule most foreign names out, without the cost of demangling them."""
        start = _MSVC_START.match(name)
        types, values = self._scopes.types, self._scopes.values
        return not start or start[1] in types or start[2] in types or start[1] in values

    def _entry(self, export: Signature) -> Entry | None:
        name, scopes = bases(export.name), self._scopes
        if export.language == "c":
            found = scopes.values.named(name)
            # x86 puts an underscore first.
            if not found and self._module.machine == "x86":
                found = scopes.values.named((name[-1].removeprefix("_"),))
            return scopes.best([each for each in found if isinstance(each.fact, Declaration)])
        if name[0] == "std" or any(part.arguments for part in export.scope):
            return None
        owner = scopes.find_type(name[:-1], Context()) if export.scope else None
        if owner and isinstance(owner.fact, Class) and not owner.is_forward:
            return owner
        entry = None if export.access else scopes.find_value(name, Context())
        return entry if entry and isinstance(entry.fact, Declaration) else None

    def read(self) -> None:
        definitions, reader = self.definitions, self.definitions.reader
        for label, export, entry in self._declared():
            self._homes.add(entry.header)
            self._namespaces.add(entry.name[:-1][:1])
            if isinstance(entry.fact, Declaration):
                self.declarations[label] = entry
            else:
                self.owners[label] = definitions.named(entry)
            is_stated = export.language == "c" or export.parameters is None
            if isinstance(entry.fact, Declaration) and is_stated:
                self.types[label] = definitions.type(reader.declaration(entry.fact, entry.around))
            elif export.type or export.parameters:
                self.types[label] = definitions.of_signature(
                    _spaced(export.type or "void"),
                    export.parameters and tuple(map(_spaced, export.parameters)),
                    is_method=bool(export.access) and export.storage != "static",
                )

    @cached_property
    def reached(self) -> dict[int, Reached]:
        distinct = {id(found): found for found in self.types.values()}.values()
        linked = (link.target for found in distinct for link in links_in(found, ""))
        return self._walk([*self.owners.values(), *linked])

    def _walk(self, pending: list[Named]) -> dict[int, Reached]:
        reached: dict[int, Reached] = {}
        for named in pending:
            if named.index is not None and named.index not in reached:
                found = reached[named.index] = self.definitions.reached(named.index)
                pending += (link.target for link in found.links())
        return reached

    def constants(self) -> Iterator[tuple[Entry, str]]:
        """List the enums whose values may go to an export as plain integers, with their classes."""
        folders = {posixpath.dirname(header.name) for header in self._homes}
        classes = {found.definition.name for found in self.reached.values()}
        for entry in self._scopes.enums:
            assert isinstance(entry.fact, Enum)
            scope = entry.name[:-1]
            if entry.fact.is_scoped or entry.fact.access == "private":
                continue
            if owner := "::".join(scope) if scope and self._scopes.types.named(scope) else "":
                is_wanted = owner in classes
            else:
                is_wanted = entry.header in self._homes or (
                    scope[:1] in self._namespaces
                    and posixpath.dirname(entry.header.name) in folders
                    and not entry.header.is_fragment
                )
            is_chosen = self._scopes.best(self._scopes.types.named(entry.name), entry.header)
            if is_wanted and is_chosen == entry and not any(map(_INTERNAL.fullmatch, scope)):
                yield entry, owner

    def public_types(self, constants: Mapping[str, tuple[Named, Reached]]) -> PublicTypes:
        """Collect it all. `constants` are further enums, each under the label of a mock export."""
        types, reached = dict(self.types), dict(self.reached)
        for label, (named, found) in constants.items():
            assert named.index is not None
            types[label], reached[named.index] = named, found
        return PublicTypes(types, reached, self.owners, has_headers=True)


def _spaced(text: str) -> str:
    """Spell a demangled type as a header's facts do."""
    return " ".join(split(text.replace(">", " > ")))
