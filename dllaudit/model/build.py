"""A build: its DLLs with their import libraries, and the release that it is."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from dllaudit.grouping import grouped
from dllaudit.model.binary import machines_agree
from dllaudit.model.module import Library, Module
from dllaudit.model.paths import base_name, path_parts
from dllaudit.names.index import NameIndex

if TYPE_CHECKING:
    from packaging.version import Version

    from dllaudit.model.headers import Header

_HASH = r"-[0-9a-f]{8,64}(?=\.dll$)"
TOO_DEEP = "it is an archive too deep in others: give it by itself"
OTHER_ARCHIVE = "this kind of archive is not read: unpack it first"


class Unreadable(NamedTuple):
    """A file among the inputs that could not be read, and why."""

    path: str
    reason: str

    @property
    def is_damaged(self) -> bool:
        """Whether it is damaged, and not just an archive that was left unopened."""
        return self.reason not in (TOO_DEEP, OTHER_ARCHIVE)


Flavour = Literal["debug", "release"]


class Copy(NamedTuple):
    """Which of a build's files of one name is meant."""

    machine: str
    flavour: Flavour
    # None for a DLL that is needed and absent.
    path: str | None
    # What a report calls it.
    label: str
    # Its name alone would not tell it from other copies.
    has_namesakes: bool = False


class Compiled(NamedTuple):
    """How an object was compiled, as far as it tells the linker."""

    # None for one that holds no code.
    machine: str | None
    # The keys and values that must agree throughout a link.
    settings: tuple[tuple[str, str], ...] = ()
    default_libraries: tuple[str, ...] = ()


@dataclass(eq=False)
class StaticLibrary:
    """A static library, or an object, which only `explain` takes as part of a build."""

    path: str
    # Called only when a failure needs explaining: one index can have 40 MB.
    read_names: Callable[[], Iterable[str]] = list
    read_compiled: Callable[[], list[Compiled]] = list
    is_object: bool = False

    @cached_property
    def compiled(self) -> list[Compiled]:
        """Each way in which some member was compiled. This reads the whole file."""
        return self.read_compiled()

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(dict.fromkeys(self.read_names()))


@lru_cache(1024)
def stable_dll_name(dll: str) -> str:
    """The name without what changes between wheels: delvewheel's hash and Python's tag."""
    return re.sub(rf"{_HASH}|\.cp\d+t?-win\w+(?=\.pyd$)", "", dll.lower())


def has_hash(dll: str) -> bool:
    """Whether delvewheel has put a hash into its name."""
    return re.search(_HASH, dll.lower()) is not None


def dll_matches(pattern: str, name: str) -> bool:
    """Whether a name fits a pattern with `*`, in any letter case."""
    return fnmatchcase(name.lower(), pattern.lower().replace("[", "[[]"))


def names_dll(pattern: str, name: str) -> bool:
    """Whether the pattern matches the DLL, ignoring what changes from one release to the next."""
    return dll_matches(pattern, name) or dll_matches(
        stable_dll_name(pattern), stable_dll_name(name)
    )


@dataclass(eq=False)
class BuildHeaders:
    """The headers that belong to a build. They are found and parsed when first asked for."""

    # It is given the headers that need not be parsed again if they are unchanged.
    read: "Callable[[Sequence[Header]], list[Header]]" = lambda known: []
    # The build holds them, an option of this run names them, or its snapshot has them.
    origin: Literal["own", "given", "recorded"] = "own"
    # Those of the release before it.
    earlier: "BuildHeaders | None" = None

    @cached_property
    def parsed(self) -> "list[Header]":
        """What each says. A file that could not be read is there too, with a problem."""
        return self.read(self.earlier.parsed if self.earlier else ())

    @classmethod
    def joined(cls, parts: "list[BuildHeaders]") -> "BuildHeaders":
        if len(parts) == 1:
            return parts[0]
        return cls(lambda known: [header for part in parts for header in part.read(known)])


@dataclass(eq=False)
class Build:
    """The binaries and libraries that are audited as one. `Build()` holds nothing."""

    label: str = ""
    modules: list[Module] = field(default_factory=list)
    static_libraries: list[StaticLibrary] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    # It was named directly, and so its name may be that of a mere copy.
    is_one_file: bool = False
    headers: BuildHeaders = field(default_factory=BuildHeaders)

    @cached_property
    def has_images(self) -> bool:
        return any(module.image for module in self.modules)

    @cached_property
    def loadable(self) -> "Build":
        """The build without the DLLs of which there is only an import library."""
        return replace(self, modules=[module for module in self.modules if module.image])

    @cached_property
    def by_name(self) -> Mapping[str, list[Module]]:
        """The copies of each DLL, under its name in lower case."""
        return grouped(self.modules, lambda module: module.name.lower())

    @cached_property
    def by_stable_name(self) -> Mapping[str, list[Module]]:
        return grouped(self.modules, lambda module: stable_dll_name(module.name))

    @cached_property
    def _matching(self) -> dict[str, list[Module]]:
        return {}

    def named(self, pattern: str | None) -> list[Module]:
        """List the copies of the DLLs that a name or a pattern with `*` fits. None fits all."""
        if pattern is None:
            return self.modules
        if "*" in pattern:
            if pattern not in self._matching:
                self._matching[pattern] = [m for m in self.modules if dll_matches(pattern, m.name)]
            return self._matching[pattern]
        return self.by_name.get(pattern.lower(), [])

    def damaged_file(self, name: str) -> bool:
        """Whether a file of just this name could not be read."""
        return any(base_name(file.path).lower() == name.lower() for file in self.unreadable)

    def damaged(self, pattern: str | None) -> list[Unreadable]:
        """Unreadable files that may be this DLL or its import library."""
        if not self.unreadable:
            return []
        stem = (pattern or "*").rsplit(".", 1)[0]
        spellings = (pattern or "*", f"{stem}.lib", f"lib{stem}.dll.a", f"{stem}.dll.a")
        return [
            file
            for file in self.unreadable
            if file.is_damaged
            and any(dll_matches(spelling, base_name(file.path)) for spelling in spellings)
        ]


def real_path_of(file: Module | Library) -> str:
    """Where the file is, however its path was typed."""
    return file.real_path or file.path


def folders_of(file: Module | Library) -> list[str]:
    """List the folders of its real path, in lower case."""
    return path_parts(real_path_of(file).lower())[:-1]


def nearest(file: Module | Library, modules: list[Module]) -> list[Module]:
    """Those that share most folders with the file, as `lib/Debug` does with `bin/Debug`."""
    if len(modules) < 2:
        return modules
    here = Counter(folders_of(file))

    def nearness(module: Module) -> tuple[int, int]:
        there = Counter(folders_of(module))
        return (here & there).total(), -(there - here).total()

    best = max(map(nearness, modules))
    return [module for module in modules if nearness(module) == best]


def pair_libraries(images: list[Module], libraries: Iterable[Library]) -> list[Module]:
    """Give each library to the nearest DLL of the name that it records, or let it stand for one."""
    copies = grouped(images, lambda module: module.name.lower())
    alone: dict[tuple[str, ...], Module] = {}
    for library in libraries:
        dll, machine = library.table.dll, library.table.machine
        fitting = [m for m in copies.get(dll.lower(), []) if machines_agree(m.machine, machine)]
        if len(owners := nearest(library, fitting)) > 1:
            owners.sort(key=lambda module: _disagreement(module, library))
        if not owners:
            key = (dll.lower(), machine, *folders_of(library))
            module = Module(dll, library.path, machine, image=None, real_path=library.real_path)
            owners = [alone.setdefault(key, module)]
        owners[0].libraries.append(library)
    return sorted([*images, *alone.values()], key=lambda module: (module.name.lower(), module.path))


def _disagreement(module: Module, library: Library) -> int:
    exported = {symbol.name for symbol in module.image.exports} if module.image else set()
    return len(exported ^ {offer.name for offer in library.table.offers})


class Offered(NamedTuple):
    """What an index has of a package."""

    # Every version, also those without a fitting wheel.
    versions: tuple["Version", ...]
    # Sentences on what was asked for, and on what the answer leaves out.
    notes: tuple[str, ...] = ()


class PackageRelease(NamedTuple):
    """The package and version that a build is."""

    # The normalized name.
    package: str
    version: "Version"
    # None for a local wheel, whose neighbours are unknown.
    offered: Offered | None = None


class Column(NamedTuple):
    """One of several builds that stand side by side."""

    # A path, or `pypi:NAME==VERSION`.
    path: str
    # None where it could not be fetched, and then `problem` says why.
    build: Build | None
    release: PackageRelease | None = None
    problem: str = ""
