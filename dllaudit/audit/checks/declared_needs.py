"""Turns what the public headers promise into needs, and sets aside what cannot be judged."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from enum import Enum
from functools import cache, cached_property, partial

from dllaudit.audit.declared.entities import Entity, path_of
from dllaudit.audit.declared.promises import Promise, Promises
from dllaudit.audit.declared.types.system import typedefs
from dllaudit.audit.headers.definitions import KEYWORDS, Definitions
from dllaudit.audit.match.foreign_names import ForeignNames
from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.public.tables import PublicTables
from dllaudit.formats.cpp.macros import mark_by_name
from dllaudit.formats.cpp.preprocessor import holds_on
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build, dll_matches, stable_dll_name
from dllaudit.model.headers import Declaration, negated
from dllaudit.model.module import Module
from dllaudit.model.needs import HEADERS, Location, Need
from dllaudit.model.policy import Macro
from dllaudit.names.linker_name import signature_of
from dllaudit.names.selector import Selector, exact_selector
from dllaudit.names.signature import Signature, bases, is_constructor_or_destructor

_MACRO_NOISE = re.compile(r"API|EXPORTS?|IMPORT|DLL|PUBLIC|DECLSPEC|DECL|EXTERN|^LIB|[\W_\d]")
_LIKE_AN_INTRINSIC = re.compile(r"_(?:[_a-z]|Interlocked|BitScan|ReadWrite|\w*ReturnAddress)")
# After the code of an operator or a constructor, and before a signature or a decoration.
_LINKED_NAME = re.compile(r"(?:\?\?_?\w|\?)?_*([\w@]*?)(?:@@|@\d+$|$)")
# MSVC hashes a name of 4,096 characters, which takes at least so many nested containers.
_TEMPLATES_OF_A_HASH = 8
_SYSTEM_TYPES = typedefs(pointer_size=8)


class Doubt(Enum):
    """Why a declaration that is not exported does not fail. Each ends a sentence about those."""

    OPTION = "under an `#if` that may be off"
    OTHER_DLL = "with a macro that no export has, as that of another DLL"
    OTHER_VARIANT = "by a machine or flavour that lacks their whole DLL"
    THREAD_LOCAL = "`thread_local`, which no DLL can export"
    UNCLEAR = "not understood well enough, for an unknown macro or scope"
    OVERLOAD = "not told from an overload that is exported"
    FRIEND = "declared only as a friend"
    MAYBE_USED = "internal, with a name that inline code has for this or for something else"
    RESERVED = "of a name that may be internal or the compiler's"
    NAMELESS = "perhaps among the exports without a name, which only an import library shows"
    HASHED = "perhaps among the exports whose names were so long that MSVC made hashes of them"
    STATIC_LIBRARY = "defined in a static library of their own"


class DeclaredNeeds:
    """The needs of headers, against DLLs that are all for one machine and of one flavour."""

    def __init__(
        self,
        promises: Promises,
        matcher: Matcher,
        tables: PublicTables,
        macros: Definitions,
        in_companions: Container[str],
    ) -> None:
        """`in_companions` is what `names_in_companions` gives."""
        self.promises, self.declarations = promises, promises.declarations
        self.matcher, self.build = matcher, matcher.build
        self.exported = self.declarations.exported(self.build)
        self._tables, self._macros, self._in_companions = tables, macros, in_companions
        self._is_of_absent_dll = cache(self._marks_absent_dll)
        self._holds = cache(partial(holds_on, self.declarations.machine))
        self._foreign = ForeignNames(matcher)

    def __iter__(self) -> Iterator[tuple[Promise, Need | Doubt]]:
        for promise in self.promises.every:
            symbols = self.exports_of(promise)
            is_public = self._is_public(promise, symbols)
            if not is_public and not self._is_used(promise.entity):
                continue
            test = None if promise.instantiation else promise.entity.definition_test
            # The code that uses an internal one may be under that test too.
            if test and not (
                is_public and test in self.declarations.definition_tests_off(self.build)
            ):
                continue
            if symbols:
                yield promise, self._need(promise, exact_selector(self._link_name(symbols[0])))
            elif not self._is_foreign(promise):
                doubt = self._doubt(promise) or (None if is_public else self._doubt_of_use(promise))
                yield promise, doubt or self._need(promise, self.selector(promise))

    def symbols(self) -> Iterator[Symbol]:
        """List the exports without which a consumer of the headers may fail to link."""
        needed = {promise for promise, _ in self}
        for promise in self.promises.every:
            symbols = self.exports_of(promise)
            if promise in needed and promise.entity in self.exported.uncertain:
                named = Selector("", patterns=(Signature(promise.entity.declaration.name),))
                symbols = self.matcher.exports_for(self._need(promise, named))
            if promise in needed:
                yield from symbols
            else:
                yield from filter(self._is_in_public_table, symbols)

    def _is_in_public_table(self, symbol: Symbol) -> bool:
        """Whether it is virtual, so that even if it is private a consumer's table refers to it."""
        is_virtual = signature_of(self._link_name(symbol)).storage == "virtual"
        return is_virtual and self._tables.has_export(symbol, self.build.named(symbol.dll)[0])

    def exports_of(self, promise: Promise) -> list[Symbol]:
        symbols = self.exported.symbols.get(promise.entity, [])
        if promise.instantiation is None:
            return symbols
        symbols = [*symbols, *self._exports_of_specializations(promise.entity)]
        return [s for s in symbols if self.promises.is_kept_by(promise, self._link_name(s))]

    def _exports_of_specializations(self, member: Entity) -> Iterator[Symbol]:
        """List the exports of a class template's member that went to a `template <>` of it."""
        for other in self.declarations.named(path_of(member.declaration)):
            is_special = other.declaration.is_template and not other.declaration.template_parameters
            for symbol in self.exported.symbols.get(other, ()) if is_special else ():
                if self.declarations.best([member], signature_of(self._link_name(symbol))):
                    yield symbol

    def _link_name(self, symbol: Symbol) -> str:
        if symbol.name:
            return symbol.name
        names = (module.meaning_of(symbol.ordinal or 0) for module in self.build.named(symbol.dll))
        return next(filter(None, names), symbol.label)

    def _need(self, promise: Promise, selector: Selector) -> Need:
        place = Location(promise.header.path, promise.line)
        return Need(HEADERS, selector, location=place, is_declaration=True)

    def selector(self, promise: Promise) -> Selector:
        """Make one whose text stays the same when lines move or parameters are renamed."""
        wanted = self.promises.signature(promise)
        if self._is_c(promise):
            return Selector(wanted.qualified_name, patterns=(wanted._replace(language="c"),))
        return Selector(wanted.readable, patterns=(wanted,))

    def _is_c(self, promise: Promise) -> bool:
        found = promise.entity.declaration
        return found.is_c or (len(found.name) == 1 and not self._exports_cpp)

    @cached_property
    def _exports_cpp(self) -> bool:
        symbols = (symbol for symbols in self.exported.symbols.values() for symbol in symbols)
        return any(signature_of(self._link_name(symbol)).language != "c" for symbol in symbols)

    def _is_public(self, promise: Promise, symbols: list[Symbol]) -> bool:
        entity = promise.entity
        if entity.declaration.is_hidden or self.declarations.is_private(entity):
            return False
        if not self._tables:
            return True
        if symbols:
            copies = ((each, self.build.named(each.dll)[0]) for each in symbols)
            return any(self._tables.has_export(*copy) for copy in copies)
        dlls = self._dlls_by_macro.get(self.promises.annotation(promise)) or self.dlls
        wanted = self.selector(promise).patterns[0]
        return any(self._tables.would_have(wanted, dll) for dll in dlls or [""])

    def _is_used(self, entity: Entity) -> bool:
        name = bases(entity.declaration.name)
        return self.declarations.uses.is_used(name, entity.declaration.access == "private")

    def _doubt_of_use(self, promise: Promise) -> Doubt | None:
        """Uses are known only as words, and a word may well mean another function."""
        entity, wanted = promise.entity, self.promises.signature(promise)
        path = bases(wanted.name)
        namesakes = (other for other in self.declarations.named(path) if other is not entity)
        is_sure = (
            path[-1].isidentifier()
            and not is_constructor_or_destructor(wanted.name)
            and not any(other.is_defined or other in self.exported.symbols for other in namesakes)
            and (entity.owner is None or path[-1] in self.declarations.uses.within(path[:-1]))
        )
        return None if is_sure else Doubt.MAYBE_USED

    def _is_foreign(self, promise: Promise) -> bool:
        """Whether it is the system's, or is declared only so that nothing can copy its class."""
        found, macro = promise.entity.declaration, self.promises.annotation(promise)
        if found.access == "private" and _copies_its_class(found):
            return True
        if macro and macro in self._dlls_by_macro and macro not in KEYWORDS:
            return False
        if not self._is_c(promise):
            return found.name[0].base == "std" and not found.is_template
        # To MinGW, `strcasecmp` is the runtime's, and so it is to a header that declares it.
        need = Need(HEADERS, exact_selector(found.name[-1].base), from_mingw=True)
        return self._foreign.origin(need) is not None

    def _doubt(self, promise: Promise) -> Doubt | None:
        entity, found = promise.entity, promise.entity.declaration
        macro = self.promises.annotation(promise)
        if not self._is_on(promise):
            return Doubt.OPTION
        if macro and self._is_of_absent_dll(macro):
            return Doubt.OTHER_DLL
        if any(each.is_thread_local for each in entity.declarations):
            return Doubt.THREAD_LOCAL
        if (found.is_doubtful and not self._is_type(found.type)) or entity.header.is_fragment:
            return Doubt.UNCLEAR
        if entity in self.exported.uncertain:
            return Doubt.OVERLOAD
        if (
            promise.instantiation
            and len(self.declarations.classes.named(bases(found.name[:-1]))) > 1
        ):
            # A specialization may be what is instantiated.
            return Doubt.OVERLOAD
        if self._has_nameless_exports:
            return Doubt.NAMELESS
        if macro in self._dlls_by_macro and self._may_be_hashed(promise):
            return Doubt.HASHED
        if macro:
            return None
        is_operator = not found.name[-1].base.isidentifier()
        if found.is_friend and not (is_operator or found.is_public_friend or self._is_used(entity)):
            return Doubt.FRIEND
        name = found.name[-1].base
        is_reserved = self._is_c(promise) and _LIKE_AN_INTRINSIC.match(name)
        if is_reserved and not (_prefix(name) in self._prefixes and self._is_used(entity)):
            return Doubt.RESERVED
        is_static = self.dlls and _as_linked(found) in self._in_companions
        return Doubt.STATIC_LIBRARY if is_static else None

    def _may_be_hashed(self, promise: Promise) -> bool:
        if not self._has_hashed_exports or self._is_c(promise):
            return False
        found = promise.entity.declaration
        types = (found.type, *(found.parameters or ()))
        return sum(map(self.declarations.overloads.templates_in, types)) >= _TEMPLATES_OF_A_HASH

    @cached_property
    def _has_hashed_exports(self) -> bool:
        own = (module for module in self.build.modules if module.name in self.dlls)
        return any(name.startswith("??@") for module in own for name in module.by_link_name)

    def _is_type(self, text: str) -> bool:
        """Whether it is the name of a type of the headers or of Windows, and so no macro."""
        overloads = self.declarations.overloads
        return text in overloads.aliases or text in overloads.type_names or text in _SYSTEM_TYPES

    @cached_property
    def _prefixes(self) -> set[str]:
        """The first words of the global names that the library exports, such as `png`."""
        paths = (path_of(entity.declaration) for entity in self.exported.symbols)
        return {_prefix(path[0]) for path in paths if len(path) == 1}

    @cached_property
    def _tests_that_are_on(self) -> set[str]:
        """Those without which something that is exported would not be declared."""
        instantiated = (each for each in self.promises.every if each.instantiation)
        return {
            test for each in instantiated if self.exports_of(each) for test in each.condition
        } | {
            test
            for first, *others in (entity.sites for entity in self.exported.symbols)
            for test in first.condition
            if all(test in other.condition for other in others)
        }

    def open_tests(self, promise: Promise) -> list[set[str]]:
        """List, for each of its declarations, the tests around it that may be off."""
        conditions = (site.condition + promise.condition for site in promise.entity.sites)
        unproven = (set(condition) - self._tests_that_are_on for condition in conditions)
        return [{test for test in tests if not self._holds(test)} for tests in unproven]

    def _is_on(self, promise: Promise) -> bool:
        """Whether some declaration of it is, or one stands in each branch of an `#if`."""
        open_tests = self.open_tests(promise)
        single = {test for tests in open_tests if len(tests) == 1 for test in tests}
        return not all(open_tests) or any(negated(test) in single for test in single)

    @cached_property
    def _dlls_by_macro(self) -> dict[str | None, set[str]]:
        """The DLLs that export something with each macro, and under None those with none."""
        dlls: dict[str | None, set[str]] = defaultdict(set)
        for entity, symbols in self.exported.symbols.items():
            dlls[self.declarations.annotation(entity)].update(symbol.dll for symbol in symbols)
        for promise in (each for each in self.promises.every if each.instantiation):
            for symbol in self.exports_of(promise):
                dlls[self.promises.annotation(promise)].add(symbol.dll)
        return dict(dlls)

    @cached_property
    def dlls(self) -> set[str]:
        """The names of the DLLs that export something declared."""
        return {symbol.dll for symbols in self.exported.symbols.values() for symbol in symbols}

    def dlls_with(self, promise: Promise) -> set[str]:
        """Name the DLLs that export it. It may be a promise for another machine."""
        entities = self.declarations.named(path_of(promise.entity.declaration))
        own = (each for each in entities if each.sites[0] in promise.entity.sites)
        return {symbol.dll for each in own for symbol in self.exported.symbols.get(each, ())}

    def has_twin_of(self, dll: str, other: "DeclaredNeeds") -> bool:
        """Whether a DLL of another machine or flavour is here too, by its name or exports."""
        if stable_dll_name(dll) in self.build.by_stable_name:
            return True
        return not self._declared_exports.keys().isdisjoint(other._exports_by_dll[dll])

    @cached_property
    def _declared_exports(self) -> dict[Declaration, list[Symbol]]:
        return {entity.declaration: found for entity, found in self.exported.symbols.items()}

    @cached_property
    def _exports_by_dll(self) -> dict[str, list[Declaration]]:
        found = defaultdict(list)
        for declaration, symbols in self._declared_exports.items():
            found[symbols[0].dll].append(declaration)
        return found

    def _marks_absent_dll(self, macro: str) -> bool:
        in_use = [each for each in self._dlls_by_macro if each]
        if macro in in_use or not in_use:
            return False
        # The likes of `KIT_DEPRECATED_API` are made of the macro of a DLL that is here.
        parts = self._macros.expansion(macro).intersection(in_use)
        if any(self._macros.expansion(part).issuperset(KEYWORDS) for part in parts):
            return False
        # One that exports nothing on Windows marks no DLL, unless all of the library's are so.
        return self._may_export(macro) or not any(map(self._may_export, in_use))

    def _may_export(self, macro: str) -> bool:
        """Whether it can come to a keyword, or to an export macro that no header defines."""
        words = {macro, *self._macros.expansion(macro)}
        is_unknown = any(mark_by_name(word) and not self._macros.of(word) for word in words)
        return is_unknown or not words.isdisjoint(KEYWORDS)

    def owner_of(self, macro: str, stated: dict[str, Macro]) -> Module | None:
        """Find the DLL that a macro is named after or stated for, if that exports nothing."""
        for module in self.build.modules:
            stem = stable_dll_name(module.name).rpartition(".")[0].upper()
            is_namesake = _MACRO_NOISE.sub("", stem) == _MACRO_NOISE.sub("", macro.upper()) != ""
            is_stated = any(
                m.name == macro and dll_matches(d, module.name) for d, m in stated.items()
            )
            if module.name not in self.dlls and (is_stated or (is_namesake and not module.exports)):
                return module
        return None

    @cached_property
    def _has_nameless_exports(self) -> bool:
        bare = (m for m in self.build.modules if not m.libraries)
        own = (m for m in bare if m.name in self.dlls or not self.dlls)
        return any(symbol.name is None for module in own for symbol in module.exports)


def names_in_companions(build: Build) -> set[str]:
    """List what those static libraries define that are no twin or part of a DLL."""
    exports = {name for module in build.modules for name in module.by_link_name}
    found = set()
    for library in build.static_libraries if exports else ():
        own = set()
        for name in library.read_names():
            if name in exports:
                break
            if match := _LINKED_NAME.match(name):
                own.add(match[1])
        else:
            found |= own
    return found


def _prefix(name: str) -> str:
    return name.lstrip("_").partition("_")[0]


def _as_linked(found: Declaration) -> str:
    """Spell a name as its linker name starts, so that no static library need be demangled."""
    path = path_of(found)
    has_code = is_constructor_or_destructor(found.name) or not path[-1].isidentifier()
    return "@".join(reversed(path[:-1] if has_code else path)).lstrip("_")


def _copies_its_class(found: Declaration) -> bool:
    """Whether it is a constructor or an assignment that takes a reference to its own class."""
    *_, owner, leaf = bases(found.name)
    words = found.parameters[0].split() if found.parameters and len(found.parameters) == 1 else []
    return leaf in (owner, "operator=") and owner in words and not {"&", "&&"}.isdisjoint(words)
