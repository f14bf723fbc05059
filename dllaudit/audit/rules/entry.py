"""What the catalogue says of each id, and the statuses of a need."""

from enum import Enum, StrEnum, auto
from typing import Self

from dllaudit.model.needs import Severity


class Check(Enum):
    """A part of an audit. Evidence records which ran, and a release lists what each found."""

    # The entries of manifests that require something.
    ENTRIES = auto()
    # All that the public headers declare, and not only what is new in them.
    DECLARATIONS = auto()
    # What binaries and objects import, and whatever has no check of its own.
    IMPORTS = auto()
    # That every DLL which is needed is there, and is the one that the loader takes.
    DEPENDENCIES = auto()
    IMPORT_LIBRARIES = auto()
    BANS = auto()
    BUDGETS = auto()
    # Whom `budget --drop` breaks.
    DROPS = auto()
    ARTIFACTS = auto()
    # These three need an earlier build.
    CHANGES = auto()
    LAYOUTS = auto()
    NEW_DEPENDENCIES = auto()
    WAIVERS = auto()


class KeyedBy(Enum):
    """The files that a problem's key names, before its subject, member and aspect."""

    DLL_AND_IMPORTER = auto()
    # One problem, however many binaries run into it.
    DLL = auto()
    # One problem, however many files show it.
    NO_FILE = auto()


class Entry(StrEnum):
    """An id with its texts. It equals that id, since programs compare it with plain strings."""

    meaning: str
    advice: str
    severity: Severity
    # The check without which nobody can say that a waiver of it is unused.
    check: Check | None
    keyed_by: KeyedBy

    def __new__(
        cls,
        name: str,
        meaning: str = "",
        advice: str = "",
        severity: Severity = "error",
        check: Check | None = None,
        keyed_by: KeyedBy = KeyedBy.DLL_AND_IMPORTER,
    ) -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        member.meaning, member.advice, member.severity = meaning, advice, severity
        member.check, member.keyed_by = check, keyed_by
        return member

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def kind(self) -> str:
        """`status`, `cause` or `rule`."""
        return type(self).__name__.lower()


class Status(Entry):
    """What can become of a need."""

    OK = (
        "ok",
        "The symbol is exported. If its import library is among the inputs, that offers it too.",
        "Nothing needs doing.",
    )
    CHANGED = (
        "changed",
        "The qualified name is exported, but not in this form.",
        "Rebuild the consumer against this build's headers, or export the old form as well.",
    )
    MOVED = (
        "moved",
        "The symbol is exported, but not by the DLL that the consumer expects it from.",
        "Link the consumer against the new DLL's import library. To keep built consumers "
        "loading, leave a forwarder in the old DLL.",
    )
    UNLINKABLE = (
        "unlinkable",
        "The DLL and its import library disagree about the symbol.",
        "Ship the import library that was linked together with this DLL, and take PRIVATE off "
        "the symbol if a .def file has it.",
    )
    MISSING = (
        "missing",
        "The symbol is not exported.",
        "Put the library's export macro on the declaration. If it was removed on purpose, port "
        "the consumer or waive the entry.",
    )
    UNCHECKED = (
        "unchecked",
        "The symbol's DLL is not among the inputs, or could not be read.",
        "Add the DLL to the build's paths, or vouch for it with `--assume`.",
    )


BROKEN = (Status.CHANGED, Status.MOVED, Status.UNLINKABLE, Status.MISSING)
