"""The options of one run that do not name its inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

# Called with what is being done, the units done and the units in all, from any thread.
Progress = Callable[[str, int, int], None]


def silent(activity: str, done: int, total: int) -> None:
    """Ignore progress."""


@dataclass(frozen=True)
class Wheels:
    """The Pythons and platforms for which `pypi:` builds are fetched."""

    # The one that was asked for, or else all that the consumers are built for.
    pythons: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    """What loading and auditing need to know besides their inputs."""

    # DLLs that the user vouches for. Each may hold `*`.
    assume: tuple[str, ...] = ()
    # The day against which waivers expire.
    today: date = field(default_factory=date.today)
    progress: Progress = silent
    # Whether to read the classes of each binary, into `Module.classes`.
    layouts: bool = False
    # Also those that no export names. They show what a consumer was built with, and nothing else.
    # Without them, a file on disk is read for its classes only when the audit asks.
    inner_classes: bool = True
    # Where to look for PDBs, besides beside each DLL.
    pdbs: tuple[str, ...] = ()
    # Whether what the headers declare is needed even where there are other consumers.
    declared: bool = False
    wheels: Wheels = field(default_factory=Wheels)
