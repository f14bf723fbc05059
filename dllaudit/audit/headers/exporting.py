"""How a library exports, from what its headers declare and its DLLs export. Advice follows that."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, cached_property
from typing import NamedTuple

from dllaudit.audit.declared.entities import Entity
from dllaudit.audit.declared.index import Declarations
from dllaudit.audit.headers.definitions import KEYWORDS, Definitions
from dllaudit.audit.headers.targets import Target
from dllaudit.grouping import grouped
from dllaudit.model.build import Build, dll_matches
from dllaudit.model.headers import Header
from dllaudit.model.policy import Macro
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Language
from dllaudit.prose import Message, Text, listing

_STRAY_SHARE = 0.05


class Way(Enum):
    MACRO = auto()
    # By a .def file, or by export-all, which writes one.
    LIST = auto()
    # It exports nothing, and its headers have no export macro.
    NONE = auto()


class Declined(Exception):
    """Why a symbol is left alone, and what to do by hand if that is not just to annotate it."""

    def __init__(self, reason: Text, remedy: Text = "") -> None:
        super().__init__(reason)
        self.remedy = remedy


class _Use(NamedTuple):
    """An export macro on a declaration."""

    macro: str
    line: int
    is_member: bool
    is_data: bool


def macro_for(dll: str | None, macros: dict[str, Macro]) -> Macro | None:
    return next((m for pattern, m in macros.items() if dll and dll_matches(pattern, dll)), None)


class Exporting:
    def __init__(
        self,
        declarations: Declarations,
        definitions: Definitions,
        build: Build,
        stated: dict[str, Macro],
    ) -> None:
        """`stated` are the macros that manifests give, by the pattern of their DLL."""
        self.declarations, self.definitions = declarations, definitions
        self.build, self.stated = build, stated
        self.way = cache(self._way)
        self.defect = cache(self._defect)
        self._uses = cache(self._find_uses)
        self._uses_below = cache(self._count_uses_below)
        self._dll_of = cache(self._find_dll)
        self._likeliest_in = cache(self._find_likeliest_in)

    @cached_property
    def _exported(self) -> dict[Entity, set[str]]:
        """The DLLs that export each declaration."""
        symbols = self.declarations.exported(self.build).symbols
        lowered = cache(lambda *dlls: {dll.lower() for dll in dlls})
        return {entity: lowered(*(each.dll for each in own)) for entity, own in symbols.items()}

    @cached_property
    def _dlls_by_macro(self) -> dict[str, set[str]]:
        """The DLLs that export something with each macro."""
        found: dict[str, set[str]] = defaultdict(set)
        for entity, dlls in self._exported.items():
            if macro := self.declarations.annotation(entity):
                found[macro] |= dlls
        return dict(found)

    @cached_property
    def _exported_by_header(self) -> dict[Header, list[Entity]]:
        return grouped(self._exported, lambda entity: entity.header)

    def is_of_build(self, target: Target) -> bool:
        """Whether the build exports something else of its header, or with its macro."""
        return target.header in self._exported_by_header or target.annotation in self._dlls_by_macro

    def languages_in(self, header: Header) -> set[Language]:
        """Tell how the library names this header's global functions that state no linkage."""
        symbols = self.declarations.exported(self.build).symbols
        return {
            signature_of(symbol.label).language
            for entity in self._exported_by_header.get(header, ())
            if not entity.declaration.is_c and len(entity.declaration.name) == 1
            for symbol in symbols[entity]
        }

    def way_of(self, dll: str | None, header: Header) -> Way:
        """Without a DLL, it is that of the one which exports the rest of the header."""
        return Way.MACRO if macro_for(dll, self.stated) else self.way(self._dll_of(dll, header))

    def _find_dll(self, dll: str | None, header: Header) -> str | None:
        if dll:
            return next((module.name.lower() for module in self.build.named(dll)), None)
        beside = {d for e in self._exported_by_header.get(header, ()) for d in self._exported[e]}
        return beside.pop() if len(beside) == 1 else None

    def _way(self, dll: str | None) -> Way:
        # Export-all needs a macro for data all the same, so only functions tell.
        has_macro = Counter(
            self.declarations.annotation(entity) is not None
            for entity, dlls in self._exported.items()
            if dll in (None, *dlls) and entity.declaration.parameters is not None
            if not entity.is_inline and not entity.declaration.template_parameters
        )
        if has_macro:
            return Way.LIST if has_macro[False] > has_macro[True] else Way.MACRO
        if self.stated or self.definitions.export_macros or self._uses_below(""):
            return Way.MACRO
        exports = any(m.exports for m in self.build.modules if dll in (None, m.name.lower()))
        return Way.MACRO if exports or not self.build.modules else Way.NONE

    def choose(self, dll: str | None, target: Target) -> Macro:
        """Give the macro that a manifest states, or that the nearest declarations have."""
        if macro := macro_for(dll, self.stated):
            return macro
        own = self._dll_of(dll, target.header)
        names = next(filter(None, self._candidates(own, target)), [])
        if not names:
            raise Declined("the headers have no export macro for its DLL: define one")
        if len(names) > 1:
            used = listing([f"`{name}`" for name in sorted(names)])
            raise Declined(f"the headers use {used}: name its macro in a manifest's [macros]")
        stated = (macro for macro in self.stated.values() if macro.name == names[0])
        return next(stated, Macro(names[0], None))

    def _candidates(self, dll: str | None, target: Target) -> Iterator[list[str]]:
        """List the macros that may suit: of its header, of each folder around it, and unused."""
        kind = {"is_member": target.owner is not None, "is_data": target.is_data}
        names, line = self._likeliest_in(target.header, dll, **kind), target.place.line
        uses = self._uses(target.header) if len(names) > 1 else []
        before = [use.macro for use in uses if use.line < line and use.macro in names]
        after = [use.macro for use in uses if use.line > line and use.macro in names]
        yield after[:1] if after and before[-1:] == after[:1] else names
        for folder in _folders_of(target.header):
            yield self._likeliest_in(folder, dll, **kind)
        for unused in ({m.name for m in self.stated.values()}, self.definitions.export_macros):
            yield [name for name in unused if self._is_choice(name) and self._may_export(name, dll)]

    def _may_export(self, macro: str, dll: str | None) -> bool:
        """Whether nothing shows that it is another DLL's."""
        if dll is None or dll in self._dlls_by_macro.get(macro, ()):
            return True
        is_stated = any(each.name == macro for each in self.stated.values())
        has_own = any(dll in dlls for dlls in self._dlls_by_macro.values())
        return not (has_own or is_stated or macro in self._dlls_by_macro)

    def _find_likeliest_in(
        self, place: Header | str, dll: str | None, is_member: bool, is_data: bool
    ) -> list[str]:
        """In a header or a folder, prefer what stands on the same kind of thing."""
        uses = self._uses_below(place) if isinstance(place, str) else self._count_uses([place])
        kept = [use for use in uses if self._may_export(use.macro, dll)]
        # One that exports nothing here is that of an absent DLL, unless it is a stray.
        least = sum(uses[use] for use in kept) * _STRAY_SHARE
        kept = [use for use in kept if use.macro in self._dlls_by_macro or uses[use] > least]
        kept = [use for use in kept if use.is_member == is_member] or kept
        kept = [use for use in kept if use.is_data == is_data] or kept
        names = list(dict.fromkeys(use.macro for use in sorted(kept, key=lambda use: -uses[use])))
        dlls = {frozenset(self._dlls_by_macro.get(name, ())) for name in names}
        # Of several for one DLL, the most common is the plain one.
        return names[:1] if len(dlls) == 1 and all(dlls) else names

    def _find_uses(self, header: Header) -> list[_Use]:
        contents = header.contents
        uses = [_Use(c.annotation, c.line, True, False) for c in contents.classes if c.annotation]
        uses += (
            _Use(each.annotation, each.line, each.owner is not None, each.parameters is None)
            for each in contents.declarations
            if each.annotation
        )
        return sorted((use for use in uses if self._is_choice(use.macro)), key=lambda u: u.line)

    def _count_uses_below(self, folder: str) -> Counter[_Use]:
        return self._count_uses(self._by_folder[folder])

    def _count_uses(self, headers: list[Header]) -> Counter[_Use]:
        return Counter(use._replace(line=0) for header in headers for use in self._uses(header))

    @cached_property
    def _by_folder(self) -> dict[str, list[Header]]:
        found = defaultdict(list)
        for header in self.declarations.headers:
            for folder in _folders_of(header):
                found[folder].append(header)
        return found

    def _is_choice(self, name: str) -> bool:
        """Whether it is a library's plain export macro.

        That rules out a variant that also deprecates, one for the `export` of C++ modules, and one
        that is only the `dllexport` or the `dllimport` of another.
        """
        if any(macro.name == name for macro in self.stated.values()):
            return True
        is_idle = self.definitions.of(name) and self.definitions.expansion(name) <= {"export"}
        if is_idle and name not in self._dlls_by_macro:
            return False
        return not (name in KEYWORDS or "DEPRECATED" in name or name in self.definitions.halves)

    def _defect(self, name: str) -> Message | None:
        """Say why the macro cannot be trusted to export. What it exports already settles it."""
        words = self.definitions.expansion(name)
        if name in KEYWORDS or name in self._dlls_by_macro:
            return None
        has_exports = any(module.exports for module in self.build.modules)
        if not self.definitions.of(name):
            text = "no header defines `{name}`, and nothing exported has it: check its spelling"
        elif "dllexport" not in words:
            text = "`{name}` never expands to `__declspec(dllexport)` in these headers"
        elif not self.definitions.may_be_empty(name):
            return None
        elif name in self._on_undefined or not has_exports:
            text = "nothing that has `{name}` is exported, so it probably expanded to nothing"
        else:
            return None
        return Message(text, name=name)

    @cached_property
    def _on_undefined(self) -> set[str | None]:
        """The macros that stand on something which the library has to define."""
        return {
            self.declarations.annotation(entity)
            for entity in self.declarations
            if not entity.is_defined
            and not (entity.declaration.is_pure or entity.declaration.template_parameters)
        }

    def switch_of(self, name: str) -> list[str]:
        """List the defines that make the macro `dllexport`, if nothing with it is exported."""
        is_working = name in self._dlls_by_macro
        return [] if is_working else self.definitions.switches(name).giving("dllexport")


def _folders_of(header: Header) -> Iterator[str]:
    """List the folders around a header, from the innermost to the empty string."""
    folder = header.name.replace("\\", "/").lstrip("/")
    while folder:
        folder = posixpath.dirname(folder)
        yield folder
