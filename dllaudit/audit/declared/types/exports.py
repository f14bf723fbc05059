"""Walks from a DLL's exports to the types that consumers can see, by its headers."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property

from dllaudit.audit.declared.types.definitions import Definitions
from dllaudit.audit.declared.types.reading import spaced
from dllaudit.audit.declared.types.scopes import Context, Entry
from dllaudit.model.headers import Class, Declaration, Enum, Header
from dllaudit.model.module import Module
from dllaudit.model.public_types import PublicTypes, Reached, links_in
from dllaudit.model.types import Array, Function, Named, Pointer, Primitive, Record, Type
from dllaudit.names.class_names import is_internal_scope
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import CONVERSION, Name, Signature, bases, spell

# The first two identifiers of a C++ name, of which the first is empty for such as an operator.
_MSVC_START = re.compile(r"\?(?:\?_?[0-9A-Z])?([^@]*)@([^@]*)")
_FREE_OPERATOR = re.compile(r"\?\?_?[0-9A-Z](?:\w+@)*@Y")


class DeclaredExports:
    """The exports of one DLL that its headers declare, with their types.

    `is_incidental` tells the members of templates that only export-all let out.
    """

    def __init__(
        self, definitions: Definitions, module: Module, is_incidental: Callable[[Signature], bool]
    ) -> None:
        self.definitions, self._scopes = definitions, definitions.scopes
        self._module, self._is_incidental = module, is_incidental
        self._class_named = cache(self._find_class)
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
        if not start or _FREE_OPERATOR.match(name):
            return True
        # `?$` starts the name of a template.
        first, second = (each.removeprefix("?$") for each in start.groups())
        if first in self._scopes.types or second in self._scopes.types:
            return True
        if not start[1].startswith("?$"):
            return first in self._scopes.values
        # Consumers compile a function template for themselves, unless a header says otherwise.
        namesakes = self._scopes.values.ending_in(first).values()
        facts = (entry.fact for entries in namesakes for entry in entries)
        return any(isinstance(each, Declaration) and not each.is_defined for each in facts)

    def _entry(self, export: Signature) -> Entry | None:
        name, scopes = bases(export.name), self._scopes
        if export.language == "c":
            found = scopes.values.named(name)
            # x86 puts an underscore first.
            if not found and self._module.machine == "x86":
                found = scopes.values.named((name[-1].removeprefix("_"),))
            return scopes.best([each for each in found if isinstance(each.fact, Declaration)])
        if name[0] == "std":
            return None
        if any(part.arguments for part in export.scope):
            return None if self._is_incidental(export) else self._class_named(export.scope)
        if owner := self._class_named(export.scope) if export.scope else None:
            return owner
        entry = None if export.access else scopes.find_value(name, Context())
        return entry if entry and isinstance(entry.fact, Declaration) else None

    def _find_class(self, name: Name) -> Entry | None:
        found: object
        if any(part.arguments for part in name):
            found = self.definitions.reader.type(spaced(spell(name)), Context()).form
        else:
            found = self._scopes.find_type(bases(name), Context())
        if isinstance(found, Entry) and isinstance(found.fact, Class) and not found.is_forward:
            return found
        return None

    def read(self) -> None:
        definitions, reader = self.definitions, self.definitions.reader
        for label, export, entry in self._declared():
            # The template may be another library's.
            if not entry.instance:
                self._homes.add(entry.header)
                self._namespaces.add(entry.name[:-1][:1])
            if isinstance(entry.fact, Declaration):
                self.declarations[label] = entry
            else:
                self.owners[label] = definitions.named(entry)
            leaf = export.name[-1]
            result = leaf.arguments if leaf.base == CONVERSION else export.type
            is_variable = export.parameters is None and not leaf.arguments
            is_stated = export.language == "c" or is_variable
            if isinstance(entry.fact, Declaration) and is_stated:
                self.types[label] = definitions.type(reader.declaration(entry.fact, entry.around))
            elif result or export.parameters:
                self.types[label] = definitions.of_signature(
                    spaced(result or "void"),
                    export.parameters and tuple(map(spaced, export.parameters)),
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
        classes = {found.definition.name for found in self.reached.values()}
        for entry in self._scopes.enums:
            assert isinstance(entry.fact, Enum)
            scope = entry.name[:-1]
            if entry.fact.is_scoped or entry.fact.access == "private":
                continue
            if owner := "::".join(scope) if scope and self._scopes.types.named(scope) else "":
                is_wanted = owner in classes
            else:
                is_wanted = self._is_beside_exports(entry)
            if is_wanted and self._is_chosen(entry) and not is_internal_scope(scope):
                yield entry, owner

    @cached_property
    def _folders(self) -> set[str]:
        return {posixpath.dirname(header.name) for header in self._homes}

    def _is_beside_exports(self, entry: Entry) -> bool:
        """Whether a type is in a header with exports, or in such a folder and namespace."""
        return entry.header in self._homes or (
            entry.name[:-1][:1] in self._namespaces
            and posixpath.dirname(entry.header.name) in self._folders
            and not entry.header.is_fragment
        )

    def _is_chosen(self, entry: Entry) -> bool:
        """Whether its header has this type, and not that of another branch, with no options."""
        scopes = self._scopes
        if isinstance(entry.fact, Enum) and not entry.fact.is_scoped:
            # One without a name is known by its enumerators.
            for first in entry.fact.enumerators[:1]:
                meant = scopes.values.named((*entry.name[:-1], first.name))
                if (found := scopes.best(meant, entry.header)) and found.enum not in (None, entry):
                    return False
        return scopes.best(scopes.types.named(entry.name), entry.header) == entry

    def cast_structs(self) -> Iterator[Entry]:
        """List the plain structs that no export names, and that one may take or give by a cast.

        Either C exports take any pointer, or the struct starts with one that they name, which is
        how C derives.
        """
        if all(label.startswith("?") for label in self.declarations):
            return
        takes_any = any(map(_takes_any_pointer, self._all_types()))
        for entry in self._scopes.classes:
            if len(entry.name) > 1 or not self._is_beside_exports(entry):
                continue
            if not self._is_chosen(entry) or self.definitions.layouts.methods(entry):
                continue
            named = self.definitions.named(entry)
            is_new = named.index not in self.reached and not named.is_anonymous
            if is_new and (takes_any or self.start_of(named.index) in self.reached):
                yield entry

    def _all_types(self) -> Iterator[Type]:
        yield from self.types.values()
        yield from (found for each in self.reached.values() for _, found in each.members())

    def start_of(self, index: int | None) -> int | None:
        """Give the struct that is the first field of this one, if there is one."""
        record = None if index is None else self.definitions.reached(index).definition
        first = record.fields[0].type if isinstance(record, Record) and record.fields else None
        return first.index if isinstance(first, Named) and first.tag != "enum" else None

    def public_types(self, unnamed: Mapping[str, tuple[Named, Reached]]) -> PublicTypes:
        """Collect it all. `unnamed` are further types, each under the label of a mock export."""
        types = dict(self.types)
        reached = self._walk([named for named, _ in unnamed.values()]) | self.reached
        for label, (named, found) in unnamed.items():
            assert named.index is not None
            types[label], reached[named.index] = named, found
        return PublicTypes(types, reached, self.owners, has_headers=True)


def _takes_any_pointer(found: Type) -> bool:
    """Whether it has a `void*` or a `...` in it."""
    match found:
        case Pointer(target=Primitive(kind="void")) | Function(is_variadic=True):
            return True
        case Pointer(target=inner) | Array(element=inner):
            return _takes_any_pointer(inner)
        case Function():
            return any(map(_takes_any_pointer, (found.returns, *found.parameters)))
    return False
