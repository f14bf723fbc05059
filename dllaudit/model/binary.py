"""What a DLL, a program or an import library exports, imports and offers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

# ARM64EC code runs in, and links to, x64 processes.
_SERVES = {"arm64ec": {"x64", "arm64ec"}, "arm64x": {"x64", "arm64", "arm64ec", "arm64x"}}


def machines_agree(one: str, other: str) -> bool:
    """Whether code for one machine can be linked to, or load, code for the other."""
    return bool(_SERVES.get(one, {one}) & _SERVES.get(other, {other}))


Kind = Literal["code", "data", "forwarder"]


class Symbol(NamedTuple):
    """One export. `name` is the linker name, or None where there is only an ordinal."""

    name: str | None
    dll: str
    # None where only an import library is at hand, as it records no ordinal for a named export.
    ordinal: int | None
    kind: Kind
    forwarder: str | None = None

    @property
    def label(self) -> str:
        return f"#{self.ordinal}" if self.name is None else self.name


class Import(NamedTuple):
    """One name or ordinal that a binary takes from a DLL."""

    dll: str
    name: str | None
    ordinal: int | None = None
    delayed: bool = False

    @property
    def label(self) -> str:
        return f"#{self.ordinal}" if self.name is None else self.name


class Assembly(NamedTuple):
    """A side-by-side assembly, such as `Microsoft.VC90.CRT`."""

    name: str
    version: str


@dataclass(frozen=True)
class Image:
    """The facts of a PE file: a DLL or a program."""

    machine: str
    exports: list[Symbol]
    imports: list[Import]
    # The loader bisects the name table, so it misses names in one that is out of order.
    names_sorted: bool = True
    # From the header, as (14, 42), and from the version resource.
    linker_version: tuple[int, int] | None = None
    file_version: tuple[int, int, int, int] | None = None
    # Those that its embedded manifest asks for. None if it has no manifest.
    assemblies: tuple[Assembly, ...] | None = None
    # The value of `/DEPENDENTLOADFLAG`.
    dependent_load_flags: int = 0
    # Of an ARM64X image, what ARM64 and what ARM64EC processes see. The fields above hold both.
    views: tuple["Image", ...] = ()


class Offer(NamedTuple):
    """A symbol that the linker may resolve, and the name or ordinal that it then imports."""

    link_name: str
    name: str | None
    ordinal: int | None
    kind: Literal["code", "data"]


@dataclass(frozen=True)
class ImportTable:
    """What one library offers from one DLL. A library can name many."""

    dll: str
    machine: str
    offers: list[Offer]
    # What the library's ordinary objects define. The linker copies it in, and nothing is imported.
    linked_in: tuple[str, ...] = ()
    # The link names of CONSTANT imports: data that links without `dllimport` too.
    constants: tuple[str, ...] = ()
    # Of an ARM64X library, what it offers to ARM64 and to ARM64EC. The fields above hold both.
    views: tuple["ImportTable", ...] = ()
