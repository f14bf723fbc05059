"""One DLL or program, with the import libraries that belong to it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.model.binary import Image, Import, ImportTable, Offer, Symbol, machines_agree
from dllaudit.model.paths import base_name
from dllaudit.names.index import NameIndex
from dllaudit.names.selector import Selector

if TYPE_CHECKING:
    from dllaudit.model.classes import Classes
    from dllaudit.model.public_types import PublicTypes
    from dllaudit.model.types import Types, Unusable

_OFFERED_NAME = attrgetter("name")


class Library(NamedTuple):
    """The part of an import library that concerns one DLL."""

    path: str
    table: ImportTable
    # As `Module.real_path`.
    real_path: str = ""


@dataclass(eq=False)
class Module:
    """One DLL, known from the file itself, from its import libraries, or from both."""

    name: str
    path: str
    machine: str
    image: Image | None
    libraries: list[Library] = field(default_factory=list)
    # Where it is, however its path was typed. Empty if `path` is all that is known.
    real_path: str = ""
    find_classes: "Callable[[], Classes] | None" = None
    find_types: "Callable[[], Types | Unusable | None] | None" = None
    # What a snapshot has in place of the PDB.
    saved_types: "PublicTypes | Unusable | None" = None
    # The exported names that its headers had, which a snapshot of 0.1.0 holds in their place.
    in_headers: frozenset[str] | None = None
    # How many folders at the start of `path` only lead to the project, and so name no flavour.
    outer_folders: int = 0
    # The names of the packages that its wheel or conda package requires.
    requirements: tuple[str, ...] = ()
    # It is of a wheel that has no Python code.
    is_without_code: bool = False

    @property
    def classes(self) -> "Classes | None":
        """Its virtual tables, which may be read at the first call. None if layouts were not."""
        return self.find_classes() if self.find_classes else None

    @property
    def types(self) -> "Types | Unusable | None":
        """Its PDB, opened at the first call. None if it has none, or layouts were not read."""
        return self.find_types() if self.find_types else None

    @cached_property
    def views(self) -> list["Module"]:
        """The native and the ARM64EC side, if the DLL or one of its libraries has both."""
        images = self.image.views if self.image else ()
        if not images and not any(library.table.views for library in self.libraries):
            return []
        return [
            replace(
                self,
                machine=machine if self.machine == "arm64x" else self.machine,
                image=next((image for image in images if image.machine == machine), self.image),
                libraries=[
                    library._replace(table=table)
                    for library in self.libraries
                    for table in library.table.views or [library.table]
                    if machines_agree(table.machine, machine)
                ],
            )
            for machine in ("arm64", "arm64ec")
            if machines_agree(self.machine, machine)
        ]

    def view_for(self, machine: str | None) -> "Module":
        """What code for this machine sees. Only an ARM64X module differs from itself."""
        if machine is None or machine == "arm64x":
            return self
        return next((view for view in self.views if machines_agree(view.machine, machine)), self)

    @cached_property
    def offers(self) -> list[Offer]:
        return [offer for library in self.libraries for offer in library.table.offers]

    @cached_property
    def exports(self) -> list[Symbol]:
        if self.image is None:
            return list(dict.fromkeys(map(self._as_symbol, self.offers)))
        if not self.libraries:
            return self.image.exports
        # Data can lie in an executable section, so the library has the last word on the kind.
        kinds = {offer.name or offer.ordinal: offer.kind for offer in self.offers}
        return [
            symbol
            if (kind := kinds.get(symbol.name or symbol.ordinal, symbol.kind)) == symbol.kind
            or symbol.forwarder
            else symbol._replace(kind=kind)
            for symbol in self.image.exports
        ]

    def with_exports(self, symbols: Iterable[Symbol]) -> "Module":
        """The DLL that it would be with just these exports, and no imports or libraries."""
        return replace(self, image=Image(self.machine, list(symbols), []), libraries=[])

    @cached_property
    def by_name(self) -> dict[str, Symbol]:
        table = dict(zip(map(itemgetter(0), self.exports), self.exports, strict=True))
        table.pop(None, None)
        return table

    @cached_property
    def by_ordinal(self) -> dict[int, Symbol]:
        return {s.ordinal: s for s in reversed(self.exports) if s.ordinal is not None}

    @cached_property
    def by_link_name(self) -> dict[str, Symbol]:
        """Exports by name, plus what only a library names: x86's `_f`, aliases, NONAME, stale."""
        named = self.by_name
        others = {
            offer.link_name: self.target_of(offer) or self._as_symbol(offer)
            for offer in self.offers
            if offer.link_name not in named or offer.name not in (None, offer.link_name)
        }
        return named | others if others else named

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.by_link_name)

    @cached_property
    def _linked_in(self) -> NameIndex:
        names = (name for library in self.libraries for name in library.table.linked_in)
        return NameIndex(dict.fromkeys(names))

    @cached_property
    def _links_directly(self) -> dict[str | None, bool]:
        constants = {name for library in self.libraries for name in library.table.constants}
        return {o.link_name: o.kind == "code" or o.link_name in constants for o in self.offers}

    @cached_property
    def _offered(self) -> set[str | int | None]:
        ordinals = (o.ordinal for o in self.offers if o.name is None and self.target_of(o))
        return {*(self.by_name.keys() & map(_OFFERED_NAME, self.offers)), *ordinals}

    @property
    def unoffered_names(self) -> list[str]:
        """The exported names that no import library offers. Empty if there is no library."""
        names = filterfalse(self._offered.__contains__, self.by_name if self.libraries else ())
        return [name for name in names if not self.is_offered(self.by_name[name])]

    @cached_property
    def ordinal_names(self) -> dict[int | None, str]:
        """What the import libraries call the exports that they offer by ordinal."""
        return {offer.ordinal: offer.link_name for offer in self.offers if offer.name is None}

    @cached_property
    def decorations(self) -> dict[str, str]:
        """On x86, the libraries' `_f@8` for each export that a .def file calls plain `f`."""
        offers = self.offers if self.machine == "x86" else ()
        return {
            offer.name: offer.link_name
            for offer in offers
            if offer.name and offer.name != offer.link_name
            if offer.link_name.rpartition("@")[2].isdigit()
        }

    @property
    def file_version(self) -> str | None:
        """The version in its resources, as `14.42.34433.0`."""
        version = self.image.file_version if self.image else None
        return ".".join(map(str, version)) if version else None

    @property
    def imports(self) -> list[Import]:
        return self.image.imports if self.image else []

    @cached_property
    def imported_dlls(self) -> frozenset[str]:
        """The names of the DLLs that it imports from, in lower case."""
        return frozenset(map(str.lower, set(map(itemgetter(0), self.imports))))

    def export_for(self, entry: Import) -> Symbol | None:
        """What the loader binds this import to."""
        if entry.name is None:
            return self.by_ordinal.get(entry.ordinal or 0)
        return self.by_name.get(entry.name)

    def meaning_of(self, ordinal: int) -> str | None:
        """The name of what has this ordinal, if the DLL or its import library gives one."""
        symbol = self.by_ordinal.get(ordinal)
        return (symbol.name if symbol else None) or self.ordinal_names.get(ordinal)

    def name_of(self, symbol: Symbol) -> str | None:
        """An export's name, or else what its import library calls it."""
        return symbol.name or self.meaning_of(symbol.ordinal or 0)

    def _as_symbol(self, offer: Offer) -> Symbol:
        return Symbol(offer.name, self.name, offer.ordinal, offer.kind)

    def target_of(self, offer: Offer) -> Symbol | None:
        """The export that a consumer linked against this offer gets, if it is the one meant."""
        if offer.name is not None:
            return self.by_name.get(offer.name)
        symbol = self.by_ordinal.get(offer.ordinal or 0)
        named = self.by_name.get(offer.link_name)
        return None if named and named.ordinal not in (None, offer.ordinal) else symbol

    def is_exported(self, symbol: Symbol) -> bool:
        if symbol.name is None:
            return self.by_ordinal.get(symbol.ordinal or 0) == symbol
        return symbol.name in self.by_name

    def is_offered(self, symbol: Symbol) -> bool:
        """Whether an import library offers the symbol. True if there is no import library."""
        return not self.libraries or symbol.name in self._offered or symbol.ordinal in self._offered

    def needs_dllimport(self, symbol: Symbol, selector: Selector) -> bool:
        """Whether only `__imp_x` links, and not `x`, for a symbol that this selector found."""
        for name in (selector.linker_name, symbol.name):
            if name in self._links_directly:
                return not self._links_directly[name]
        return symbol.kind == "data"

    def select(self, selector: Selector, as_loader: bool = False) -> dict[str, Symbol]:
        """The selected symbols, under the names by which they were found."""
        if selector.ordinal is not None:
            symbol = self.by_ordinal.get(selector.ordinal)
            return {symbol.label: symbol} if symbol else {}
        for alternative in selector.alternatives:
            if found := self.select(Selector(alternative, alternative), as_loader):
                return found
        table = self.by_name if as_loader else self.by_link_name
        names = self.index.select(selector.on(self.machine))
        name = selector.linker_name
        if not names and not as_loader and self.machine == "x86" and name and name[0] == "_":
            # Without the library that would say so, `_f` is what the DLL exports as `f`.
            names = [] if self.libraries or "@" in name else [name[1:]]
        return {name: table[name] for name in names if name in table}

    def select_linked_in(self, selector: Selector) -> list[str]:
        """The selected names that ordinary objects of its import libraries define.

        They serve a consumer that is yet to be linked. The loader knows nothing of them.
        """
        if selector.ordinal is not None:
            return []
        alternatives = [name for name in selector.alternatives if name in self._linked_in.names]
        return alternatives[:1] or list(self._linked_in.select(selector.on(self.machine)))


def library_name(module: Module) -> str:
    """The file to put on the link line."""
    if module.libraries:
        return base_name(module.libraries[0].path)
    return f"{module.name.rsplit('.', 1)[0]}.lib"
