"""What the linker's and the loader's messages say. A file is as written there, or "" if unnamed."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

from dllaudit.model.binary import Import
from dllaudit.model.build import Unreadable
from dllaudit.model.module import Module
from dllaudit.model.paths import base_name

Linker = Literal["link", "lld", "gnu"]
# How a symbol is written: as in the object, or demangled in one of two styles.
Spelling = Literal["linker-name", "msvc", "gnu"]
Kind = Literal[
    "unresolved",  # LNK2001, LNK2019
    "undefined-export",  # the same from a list of exports, or GNU's "cannot export"
    "duplicate",  # LNK2005
    "too-many",  # LNK1189
    "machine",  # LNK1112, LNK4272
    "cannot-open",  # LNK1104, LNK1181: any file, the linker's own output too
    "invalid-file",  # LNK1107, LNK1136
    "invalid-option",  # LNK1117, LNK1146, LNK4044
    "mismatch",  # LNK2038
    "default-library",  # LNK4098
    "imported-local",  # LNK4217, LNK4049, LNK4286
    "compiler-version",  # C1047, C1900, LNK1257
    "other",  # what its code alone explains, such as LNK1561
]


@dataclass(frozen=True, slots=True)
class LinkInput:
    """An object, or a library and its member. GNU ld may name a source file for an object."""

    file: str = ""
    member: str = ""

    def __str__(self) -> str:
        return f"{self.file}({self.member})" if self.member else self.file

    def __bool__(self) -> bool:
        return bool(self.file)


class Failure(NamedTuple):
    """One message, an error or a warning.

    | kind | subject | source | other | value, other_value |
    | --- | --- | --- | --- | --- |
    | unresolved, undefined-export | symbol | refers to it | | |
    | duplicate | symbol | defines it again | defined it first | |
    | imported-local | symbol | imports it | defines it | |
    | machine | file | that file | | its machine, the target's |
    | cannot-open, invalid-file | file | | | |
    | invalid-option | option | | | |
    | mismatch | setting | has `value` | has `other_value` | both values |
    | default-library | library | | | |
    | compiler-version | file | that file | | its version, the linker's |
    | other | link.exe's code | the file that it is about | | |
    """

    kind: Kind
    line: int
    subject: str = ""
    spelling: Spelling = "linker-name"
    # Some reference to the symbol is known to be without `__imp_`.
    lacks_dllimport: bool = False
    # Some reference to it is with `__imp_`.
    is_imported: bool = False
    linker: Linker = "link"
    # Such as LNK2019. Only Microsoft's tools have codes.
    code: str = ""
    is_warning: bool = False
    source: LinkInput = LinkInput()
    other: LinkInput = LinkInput()
    # The function that refers to the symbol: its linker name if the log has it.
    function: str = ""
    # The subject still ends in that function: Korean prints two C names with nothing between.
    is_glued: bool = False
    # The message says that the file was to be written. LNK1104 does not tell.
    is_output: bool = False
    # The line of the first error of the compiler above it, which may have kept a file unbuilt.
    compile_error: int = 0
    value: str = ""
    other_value: str = ""


@dataclass(frozen=True, slots=True)
class CutOff:
    """A sign that the link had errors which the log does not name."""

    linker: Linker
    line: int
    # How many unresolved symbols the linker counted (0 if it does not say), and the log names.
    counted: int = 0
    named: int = 0
    # A symbol that could not be parted from the name of its caller.
    glued: str = ""


@dataclass(frozen=True, slots=True)
class LinkLog:
    """All that was understood of a linker's output."""

    # Each once, in the order of the log. Warnings are among them only if a link failed.
    failures: tuple[Failure, ...] = ()
    # Every warning, whether or not a link failed.
    warnings: tuple[Failure, ...] = ()
    cut_off: CutOff | None = None
    # The lines of the linker's errors that are of no known kind.
    unknown_errors: tuple[int, ...] = ()


class WinError(IntEnum):
    """The Win32 error codes with which loading a DLL fails."""

    NO_MODULE = 126
    NO_PROCEDURE = 127
    BAD_FORMAT = 193
    INIT_FAILED = 1114
    SIDE_BY_SIDE = 14001
    # The machine refuses these, whatever the files hold.
    ACCESS_DENIED = 5
    PATH_TOO_LONG = 206
    VIRUS = 225
    GROUP_POLICY = 1260
    PAGING_FILE = 1455
    APPLICATION_CONTROL = 4551


class LoadError(NamedTuple):
    """One failure to load, as a traceback, a dialog or an exit code tells it."""

    # None where the message has no number and its language is unknown.
    code: WinError | None
    line: int
    # What was being loaded, likeliest first: paths, file names or Python's module names.
    modules: tuple[str, ...] = ()
    # The entry point that a dialog names. An ordinal is `#12`.
    symbol: str | None = None
    # The file that a dialog names. For an entry point that is the importer from Windows 8 on, and
    # before that the DLL which lacks it.
    file: str | None = None
    # The top-level package in which a traceback ends.
    package: str | None = None

    def is_about(self, entry: Import) -> bool:
        """Whether a dialog misses this import: its symbol, or else its DLL."""
        if self.symbol:
            return entry.label == self.symbol
        return entry.dll.lower() == base_name(self.file or "").lower()


class FailedLoad(NamedTuple):
    """A failure to load, with the files at hand that it is about."""

    error: LoadError
    # The binaries to examine.
    modules: list[Module]
    # What the message names, if that is not at hand.
    absent: str | None = None
    # What it names, if that cannot be read.
    damaged: Sequence[Unreadable] = ()
