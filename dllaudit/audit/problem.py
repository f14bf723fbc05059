"""The one type for whatever is wrong. It is data until a report words it."""

from dataclasses import KW_ONLY, dataclass, field, fields, replace
from enum import Enum, auto
from typing import NamedTuple

from dllaudit.audit.layouts import Sides
from dllaudit.audit.rules import Cause, Check, Entry, KeyedBy, Rule, Status
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Copy, stable_dll_name
from dllaudit.model.needs import Location, Need, Severity
from dllaudit.model.paths import base_name
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Signature, can_overload
from dllaudit.prose import Message, Text, joined, sentence, worded

# What the key of a lost export starts with.
LOSS_KEY = "export"


class Circumstance(Enum):
    """What may make a problem less grave. The judge decides whether it does."""

    # Only a delay import leads to it, which may never be called.
    DELAYED = auto()
    # No consumer at hand needs it. One that does gets an error of its own.
    UNNEEDED = auto()
    # The user vouches for the DLL, or a requirement of the package brings it.
    ASSUMED = auto()
    # Only a debug binary has it, whose release twin ships, and which no release binary imports.
    DEBUG_TWIN = auto()
    # Only a binary has it that lies where Python cannot import, and that no other imports.
    STRAY = auto()
    # It may well be meant, or may break nothing.
    UNCERTAIN = auto()
    # A class that consumers cannot construct has another size. Its fields may have moved.
    UNPLACED = auto()
    # The build that is compared with had it too.
    OLD = auto()
    # An import library is there in place of its DLL.
    STAND_IN = auto()
    # An expired waiver that would cover nothing anyway.
    IDLE = auto()


_REMARKS: dict[Circumstance | None, str] = {
    Circumstance.OLD: "The old build had this too",
    Circumstance.DEBUG_TWIN: "No release binary imports this debug twin",
    Circumstance.STRAY: "Python cannot import from that binary's folder, and nothing else needs it",
}
# It also serves for a change that an overload would mend, so the two can share a group.
NO_OVERLOAD = (
    "Rebuild the consumer against this build's headers. To keep built consumers loading, restore "
    "the old declaration. Where C++ cannot have both forms under one name, give the new one "
    "another name."
)


class Declared(NamedTuple):
    """Where a header declares a symbol."""

    # Relative to the header folder.
    file: str
    line: int
    # As an editor or a CI system would open it.
    path: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


# Nothing changes one in place. It is not `frozen`, as that would make it far slower to create.
@dataclass(slots=True, unsafe_hash=True)
class Problem:
    """A finding, a lost export or, as a `Result`, an unmet need."""

    rule: Rule | Status
    # What is wrong. Its template may name the fields below, and `{importer}`.
    summary: Text
    dll: str | None = None
    _: KW_ONLY
    cause: Cause | None = None
    # The binaries that need it.
    importers: tuple[str, ...] = ()
    # Of an absent DLL: the stable names of the binaries that cannot load without its importers.
    dependents: frozenset[str] = frozenset()
    # The type or function, by its qualified name, and the member of it.
    subject: str | None = None
    member: str | None = None
    old: int | str | None = None
    new: int | str | None = None
    # Linker names that it is about.
    symbols: tuple[str, ...] = ()
    # The export of an earlier build that is lost, and what may take its place, best first.
    lost: Symbol | None = None
    candidates: tuple[Symbol, ...] = ()
    # The file at fault.
    path: str | None = None
    # The copies of the DLL that have it. Evidence works them out from `path` where none is given.
    copies: tuple[Copy, ...] = ()
    # Where an editor or a CI system should point.
    location: Location | None = None
    # Where the headers declare the symbol.
    declaration: Declared | None = None
    # Tells problems apart that agree in all else of their key.
    aspect: str | None = None
    # What holds for this one alone, of those that share a summary.
    detail: Text = ""
    # What to do, where that is more specific than the catalogue's advice.
    remedy: Text = ""
    circumstance: Circumstance | None = None
    # Set where a manifest's table says how grave it is.
    stated_severity: Severity | None = None
    # The linker or the loader has failed over it, which elsewhere is only a risk.
    did_fail: bool = False
    # Of a changed layout: the change that it follows from, the way from an export to its type,
    # and the layout before and after.
    root: "Problem | None" = field(default=None, compare=False)
    way: tuple[str, ...] = ()
    sides: Sides | None = field(default=None, compare=False)
    # Set by the evidence that records it.
    check: Check = Check.IMPORTS
    # The consumers whose audit met it. An importer may be only one binary of such a wheel.
    consumers: tuple[str, ...] = field(default=(), compare=False)
    # Set by the judge. The severity is None where it is waived or allowed.
    severity: Severity | None = None
    waiver: str | None = None

    def in_file(self, path: str) -> "Problem":
        """Name the file at fault, which is also where an editor or a CI system should point."""
        return replace(self, path=path, location=Location(path))

    @property
    def importer(self) -> str | None:
        return self.importers[0] if self.importers else None

    @property
    def users(self) -> tuple[str, ...]:
        """The importers and the dependents, each of which a waiver has to take in."""
        return (*self.importers, *self.dependents)

    @property
    def copy_labels(self) -> tuple[str, ...]:
        """The labels of its copies, as far as the DLL's name does not tell them from others."""
        return tuple(copy.label for copy in self.copies if copy.has_namesakes)

    @property
    def dll_label(self) -> str | None:
        """The DLL's name, with enough of its path where the build has several of that name."""
        labels = self.copy_labels
        return labels[0] if len(labels) == 1 else self.dll

    @property
    def is_of_layout(self) -> bool:
        return self.rule.check is Check.LAYOUTS

    @property
    def waived(self) -> bool:
        return self.waiver is not None

    @property
    def entry(self) -> Entry:
        """The most specific that the catalogue has for it."""
        return self.cause or self.rule

    @property
    def _is_of_stale_dll(self) -> bool:
        """Whether an outdated copy lacks imports. All its importers then share one finding."""
        if self.rule is Rule.IMPORT_NOT_FOUND:
            # One about a manifest has no machine.
            return self.aspect is not None
        is_runtime = self.rule is Rule.RUNTIME_TOO_OLD and self.aspect == "exports"
        return is_runtime or self.rule is Rule.SHADOWED_DLL

    @property
    def _keyed_by(self) -> KeyedBy:
        # What a stale DLL lacks differs by importer, so each can have its own waiver.
        if self._is_of_stale_dll:
            return KeyedBy.DLL_AND_IMPORTER if len(self.importers) == 1 else KeyedBy.DLL
        return self.rule.keyed_by

    @property
    def has_importer_in_key(self) -> bool:
        return self._keyed_by is KeyedBy.DLL_AND_IMPORTER and len(self.importers) == 1

    @property
    def export(self) -> Symbol:
        """That which is lost, for a problem that is a loss."""
        assert self.lost is not None
        return self.lost

    @property
    def key(self) -> str:
        """The same for the same problem in every run, whatever the counts, folders and order."""
        if self.lost:
            return f"{LOSS_KEY}|{stable_dll_name(self.lost.dll)}|{self.lost.label}"
        names = {
            KeyedBy.DLL_AND_IMPORTER: (self.dll, self.importer),
            KeyedBy.DLL: (self.dll,),
            KeyedBy.NO_FILE: (),
        }[self._keyed_by]
        files = [stable_dll_name(name) for name in names if name]
        return "|".join(filter(None, (self.rule, *files, self.subject, self.member, self.aspect)))

    @property
    def keys(self) -> tuple[str, ...]:
        """Its key, and that of the finding which it shares with other importers."""
        return (self.key, replace(self, importers=()).key) if self._is_of_stale_dll else (self.key,)

    @property
    def occurrence(self) -> tuple[object, ...]:
        """Equal for two reports of one problem in the same files."""
        if self._keyed_by is KeyedBy.NO_FILE:
            return (self.key,)
        place = None if self._keyed_by is KeyedBy.DLL or self._is_of_stale_dll else self.location
        return self.keys[-1], self.path, place, *((c.machine, c.flavour) for c in self.copies)

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for two judged problems of which a report needs only one."""
        return self.occurrence, self.severity, self.symbols, self.new

    @property
    def why(self) -> str:
        """The summary in words."""
        text = self.summary
        if remark := _REMARKS.get(self.circumstance):
            text = Message("{summary}. {remark}", summary=text, remark=remark)
        facts = {each.name: getattr(self, each.name) for each in fields(self)}
        return worded(text, {**facts, "importer": self.importer, "dll": self.dll_label})

    @property
    def message(self) -> str:
        return self.why

    @property
    def recommendation(self) -> Text:
        """What to do."""
        return self.remedy or self._usual_advice(self.lost and signature_of(self.lost.label))

    def _usual_advice(self, wanted: Signature | None) -> str:
        """Give the catalogue's advice, unless that is an overload which would not compile."""
        advises_overload = self.cause in (Cause.TYPE_CHANGED, Cause.QUALIFIER_CHANGED)
        if advises_overload and wanted:
            offered = signature_of(self.candidates[0].label) if self.candidates else wanted
            if not can_overload(wanted, offered):
                return NO_OVERLOAD
        return self.entry.advice

    @property
    def advice(self) -> str:
        return worded(self.recommendation)


# The catalogue speaks of manifests and built consumers. A log or an object is neither.
_OTHER_HEADERS = (
    "Rebuild the consumer against this build's headers, or link the library that belongs to the "
    "headers you use. If both are yours, make the definition agree with its declaration."
)
_OTHER_SYSTEM = (
    "If the headers give it this other form only on Windows, the consumer will follow them there, "
    "so waive this. Otherwise export this overload too, or use the version that it was built with."
)
_BEFORE_LINKING: dict[Entry, str] = {
    Status.MISSING: "Put the library's export macro on the declaration. If it has one, define it "
    "in the DLL, or link a build of the library that is as new as its headers.",
    Cause.TYPE_CHANGED: _OTHER_HEADERS,
    Cause.PARAMETERS_CHANGED: _OTHER_HEADERS,
    Cause.QUALIFIER_CHANGED: _OTHER_HEADERS,
    Cause.MOVED_TO_BASE: "Rebuild the consumer against this build's headers: its source needs no "
    "change. If they still declare it in this class, define it there.",
}


@dataclass(slots=True, unsafe_hash=True)
class Result(Problem):
    """The matcher's answer for one need. Its rule is its status, which may be `ok`."""

    need: Need
    status: Status
    rule: Status = field(init=False)
    _: KW_ONLY
    summary: Text = ""
    dll: str | None = None
    matches: tuple[Symbol, ...] = ()
    # Its DLL is absent, and the user vouches for it.
    assumed: bool = False
    # What `--headers` would tell. It ends the advice where none were given.
    headers_hint: str = ""

    def __post_init__(self) -> None:
        self.rule, self.importers = self.status, (base_name(self.need.consumer),)
        self.location, self.stated_severity = self.need.location, self.need.severity

    @property
    def key(self) -> str:
        return need_key(self.consumer, self.need.dll, self.symbol)

    @property
    def consumer(self) -> str:
        return self.need.consumer

    @property
    def symbol(self) -> str:
        """The entry as it was written."""
        return self.need.selector.text

    @property
    def is_problem(self) -> bool:
        """Whether something is wrong, even if it is waived."""
        return self.need.has_failed or (self.status is not Status.OK and not self.assumed)

    @property
    def why(self) -> str:
        is_old = self.circumstance is Circumstance.OLD
        return f"{self.summary}; the old build lacked it too" if is_old else worded(self.summary)

    @property
    def message(self) -> str:
        why = sentence(self.why) or self.entry.meaning
        return " ".join(filter(None, (why, sentence(self.detail), self.advice)))

    @property
    def recommendation(self) -> Text:
        return joined(self._step, self.headers_hint) if self.headers_hint else self._step

    @property
    def _step(self) -> Text:
        if self.remedy or not self.is_problem:
            return self.remedy
        if self.need.selector.linux and _BEFORE_LINKING.get(self.entry) is _OTHER_HEADERS:
            return _OTHER_SYSTEM
        if self.need.is_entry or self.need.at_load:
            return self._usual_advice(self.need.selector.wanted)
        return _BEFORE_LINKING.get(self.entry, self.entry.advice)


def need_key(consumer: str, dll: str | None, symbol: str) -> str:
    """Make the key of a result, which stays the same from one wheel to the next."""
    files = (stable_dll_name(base_name(consumer)), stable_dll_name(dll or ""))
    return "|".join(filter(None, (*files, symbol)))
