"""Where a binary is loaded: the program or Python, and the folders that the loader searches.

Files are read when they are first asked for, and each is one `Module` however it is reached.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from dllaudit.model.build import Build, Unreadable
from dllaudit.model.module import Module

# The NT version and build: Windows 7 is (6, 1, 0).
WindowsVersion = tuple[int, int, int]


class Folder(Protocol):
    """A folder that the loader may search."""

    @property
    def path(self) -> str: ...

    def get(self, name: str) -> Module | Unreadable | None:
        """The binary of this name, in any letter case."""

    def file(self, name: str) -> str | None:
        """The path of the file of this name, which is not read."""

    def below(self, *names: str) -> "Folder | None": ...


@dataclass(eq=False)
class Package:
    """An installed distribution."""

    name: str
    version: str
    installer: Literal["pip", "conda"]
    # As its metadata spells them.
    requirements: list[str] = field(default_factory=list)
    # conda's build string.
    build: str = ""
    # It lists its files, and none is Python code.
    is_without_code: bool = False

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class Requirement(NamedTuple):
    """A requirement that applies on Windows, with the installed package of its name if any."""

    name: str
    # Without markers, as the installer's command line takes it.
    text: str
    installed: Package | None
    # None where the versions cannot be compared.
    is_met: bool | None
    is_extra: bool


class Files(Protocol):
    """All that was read from disk."""

    def folder_of(self, module: Module) -> Folder | None: ...

    def adopt(self, build: Build) -> Build:
        """The same build, of the very `Module`s that folders give for its files."""


class Environment(Protocol):
    """A virtual environment, a conda environment or an installation of Python."""

    @property
    def path(self) -> str: ...

    @property
    def version(self) -> tuple[int, int] | None: ...

    @property
    def is_free_threaded(self) -> bool | None:
        """None where its packages may be imported by either kind of interpreter."""

    @property
    def machine(self) -> str | None:
        """Its machine, which a virtual environment's launcher shows without the interpreter."""

    @property
    def interpreter(self) -> Module | None:
        """The real `python.exe`, which for a virtual environment may be on another machine."""

    @property
    def home(self) -> Folder | None:
        """The interpreter's folder."""

    @property
    def added_folders(self) -> Sequence[Folder]:
        """The folders that the interpreter adds to the search, as conda's does `Library/bin`."""

    @property
    def unfollowed(self) -> Sequence[str]:
        """The editable installs whose own modules were not found."""

    @property
    def absent_folders(self) -> Sequence[str]:
        """The folders that an editable install or a .pth file names, and this machine lacks."""

    def copies_of(self, name: str) -> list[Module | Unreadable]:
        """Every file of this name, anywhere in the environment."""

    def copies_in(self, package: Package, name: str) -> list[Module | Unreadable]:
        """The package's files of this name."""

    def owner_of(self, module: Module | Unreadable) -> Package | None: ...

    def extensions_of(self, package: Package) -> list[str]:
        """The paths of its extension modules, none of which is read for this."""

    def installers_of(self, name: str) -> list[Package]:
        """The packages that list a file of this name, whether or not it is still there."""

    def dependency_closure(self, package: Package) -> list[Package]:
        """The package, then the installed packages that it requires, at any depth."""

    def requirements_of(self, package: Package) -> list[Requirement]: ...


@dataclass(frozen=True)
class Surroundings:
    """What `--env`, `--host`, `--path`, `--system` and `--windows` say."""

    environment: Environment | None = None
    # The program that loads the target, and its folder.
    host: Module | None = None
    host_folder: Folder | None = None
    path: Sequence[Folder] = ()
    # System32. Where it is given, a DLL of Windows or of the runtime is no longer assumed.
    system: Folder | None = None
    # The oldest that must work.
    windows: WindowsVersion | None = None
    files: Files | None = None
    # A load has failed here, so no absent DLL can be taken for harmless.
    has_failed: bool = False

    @property
    def has_search_order(self) -> bool:
        return bool(self.environment or self.host or self.path or self.system)

    @property
    def program(self) -> Module | None:
        return self.host or (self.environment.interpreter if self.environment else None)

    def adopt(self, build: Build) -> Build:
        return self.files.adopt(build) if self.files else build

    def owner_of(self, module: Module) -> Package | None:
        return self.environment.owner_of(module) if self.environment else None
