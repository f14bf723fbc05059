"""What a consumer asks of a build, whether a manifest, a binary or a link log said it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from dllaudit.model.build import Unreadable
from dllaudit.model.module import Module
from dllaudit.names.selector import Selector

if TYPE_CHECKING:
    from dllaudit.model.messages import CutOff, Failure

Severity = Literal["error", "warning"]
# The consumer whose needs are what a library's own headers declare.
HEADERS = "headers"


class Location(NamedTuple):
    """A file, and a line if it is text."""

    path: str
    line: int | None = None

    def __str__(self) -> str:
        return self.path if self.line is None else f"{self.path}:{self.line}"


class Need(NamedTuple):
    """One symbol that a consumer asks for."""

    consumer: str
    selector: Selector
    dll: str | None = None
    location: Location | None = None
    reason: str | None = None
    severity: Severity = "error"
    machine: str | None = None
    # A linked binary asks the loader, which knows only the names in the DLL itself.
    at_load: bool = False
    # The import library need not offer it.
    is_private: bool = False
    # An object that refers to `x` and not to `__imp_x`, which can resolve only to code.
    lacks_dllimport: bool = False
    # A linker or the loader has already refused it, so it needs a cause even if it is exported.
    has_failed: bool = False
    # An object made by MinGW, whose runtime has names that MSVC's lacks.
    from_mingw: bool = False
    # The message of a link log that names it.
    failure: "Failure | None" = None
    # A manifest states it, so its reader can take it out or waive it.
    is_entry: bool = False
    # The library's own header declares it, at `location`.
    is_declaration: bool = False
    # The libraries that a Linux binary may take it from.
    linux_libraries: tuple[str, ...] = ()


@dataclass(eq=False)
class Consumer:
    """Whatever uses a build: binaries, objects, a manifest, a link log or a .def file."""

    name: str
    path: str
    needs: list[Need]
    is_manifest: bool = False
    # Objects, which do not say which DLL they expect a symbol from.
    is_unlinked: bool = False
    # Objects beside binaries, which may be any that the build left there.
    may_need_nothing: bool = False
    # Its own DLLs and programs, if it is linked already.
    binaries: list[Module] = field(default_factory=list)
    # Parts that could not be read. Their needs are unknown.
    unreadable: list[Unreadable] = field(default_factory=list)
    # Set for a link log that names only some of its needs.
    cut_off: "CutOff | None" = None
    # The lines of a log's errors that are not about an unresolved symbol.
    other_errors: list[int] = field(default_factory=list)
    # Of a Linux consumer: the names of its own files, and the `thread_local` variables it imports.
    own_linux_libraries: frozenset[str] = frozenset()
    thread_locals: set[str] = field(default_factory=set)
    # The Linux binaries that lie among its Windows ones, and were not read.
    unread_linux_files: tuple[str, ...] = ()

    @cached_property
    def own_dlls(self) -> frozenset[str]:
        """Its own DLLs' names in lower case. They count as present where the build lacks them."""
        return frozenset(module.name.lower() for module in self.binaries)
