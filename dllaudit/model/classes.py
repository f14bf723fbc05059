"""Classes as a binary's run-time type information shows them: bases, virtual tables and size."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from dllaudit.names.class_names import class_name, method_of

# "unknown" is a function that no export or import names.
SlotKind = Literal["method", "destructor", "pure", "unknown"]


class Slot(NamedTuple):
    kind: SlotKind
    # The sorted linker names of the methods that it may hold: several where the linker folded
    # identical functions. In a class that is not exported, only an imported one can be trusted.
    symbols: tuple[str, ...] = ()
    # The DLL from which it is imported, which makes its one name exact.
    dll: str | None = None

    @property
    def methods(self) -> frozenset[str]:
        """The methods that it may hold, as `used(int) const`, so an override equals its base."""
        return frozenset(map(method_of, self.symbols))


class Base(NamedTuple):
    key: str
    # From the start of the class, or else from that of the virtual base that it is or lies in.
    offset: int
    # Whether it is inherited as `virtual` by the class that names it.
    is_virtual: bool = False
    # 1 for a direct base. The bases of each follow it, in the order of their declaration.
    depth: int = 1

    @property
    def name(self) -> str:
        return class_name(self.key)


class Table(NamedTuple):
    # What identifies it among its class's tables in another build. It is empty for the table at
    # the start of the object, and else the keys of the bases down to the first that starts with
    # it, joined by spaces. None where that could not be told, so that it cannot be compared.
    key: str | None
    # Of its pointer in the complete object.
    offset: int
    slots: tuple[Slot, ...]
    # The keys of the classes that start with this pointer, the most derived first. The first table
    # of each of them is the beginning of this one.
    serves: tuple[str, ...] = ()


@dataclass(frozen=True)
class ClassLayout:
    # The class's part of a linker name, as `Pool@kit@@`. `struct` and `class` give the same.
    key: str
    bases: tuple[Base, ...]
    # By offset. Those that the linker dropped are absent.
    tables: tuple[Table, ...]
    # `sizeof`, where the deleting destructor shows it.
    size: int | None = None
    # This binary exports one of its members or tables.
    is_exported: bool = False

    @cached_property
    def name(self) -> str:
        return class_name(self.key)


@dataclass(eq=False)
class Classes(Mapping[str, ClassLayout]):
    """A binary's classes by key. Each is worked out when it is first asked for."""

    # Every key, and whether that class is exported. Asking this costs nothing.
    exported: Mapping[str, bool]
    load_layout: Callable[[str], ClassLayout]
    # The linker names of exported tables that have no RTTI, so that their end cannot be told.
    without_rtti: tuple[str, ...] = ()
    # Why nothing could be read, if so.
    problem: str | None = None
    # The keys of a class's bases, where those can be had without working it out.
    base_keys: Callable[[str], Iterable[str]] | None = None
    _known: dict[str, ClassLayout] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls,
        layouts: list[ClassLayout],
        without_rtti: tuple[str, ...] = (),
        problem: str | None = None,
    ) -> "Classes":
        by_key = {layout.key: layout for layout in layouts}
        exported = {layout.key: layout.is_exported for layout in layouts}
        return cls(exported, by_key.__getitem__, without_rtti, problem)

    def bases_of(self, key: str) -> Iterable[str]:
        return self.base_keys(key) if self.base_keys else (base.key for base in self[key].bases)

    def __getitem__(self, key: str) -> ClassLayout:
        if key not in self._known:
            self._known[key] = self.load_layout(key)
        return self._known[key]

    def __contains__(self, key: object) -> bool:
        return key in self.exported

    def __iter__(self) -> Iterator[str]:
        return iter(self.exported)

    def __len__(self) -> int:
        return len(self.exported)
