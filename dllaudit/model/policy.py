"""The policy that manifests state: bans, budgets, waivers and the public interface."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

from dllaudit.model.build import Flavour
from dllaudit.model.needs import Consumer, Location, Severity
from dllaudit.names.selector import Selector

Bump = Literal["patch", "minor", "major"]


class Forbidden(NamedTuple):
    """One entry of a `[[forbid]]` table."""

    selector: Selector
    dll: str | None
    reason: str | None
    severity: Severity
    location: Location


class Budget(NamedTuple):
    """A `[[budget]]` table: the most exports that a DLL may have."""

    dll: str
    max_exports: int
    reason: str | None
    severity: Severity
    location: Location


class Limits(NamedTuple):
    """What a waiver is limited to, besides its key. None and () limit nothing."""

    machine: str | None = None
    flavour: Flavour | None = None
    importers: tuple[str, ...] = ()
    # Of a need or a lost export, as `changed` or `removed`.
    status: str | None = None
    # `warning` where it must not cover the same problem as an error.
    severity: Severity | None = None
    old: int | str | None = None
    new: int | str | None = None

    def includes(self, machine: str | None, flavour: Flavour | None) -> bool:
        """Whether a copy of a DLL with this machine and flavour is within the limits."""
        return self.machine in (None, machine) and self.flavour in (None, flavour)


class Waiver(NamedTuple):
    """An excuse for the failures that fit all that it states."""

    selector: Selector | None
    reason: str
    until: date | None
    location: Location
    rule: str | None = None
    dll: str | None = None
    key: str | None = None
    rule_location: Location | None = None
    limits: Limits = Limits()

    @property
    def is_by_symbol(self) -> bool:
        return self.selector is not None and not (self.rule or self.key)

    @property
    def title(self) -> str:
        kind = self.key or self.rule
        what = " for ".join(filter(None, (kind, self.selector.text if self.selector else None)))
        return f"{what or 'everything'} in {self.dll}" if self.dll else what


class KnownFailure(NamedTuple):
    """What `--write-waivers` records. The topic and the note become comments."""

    topic: str
    key: str
    note: str
    symbols: tuple[str, ...] = ()
    limits: Limits = Limits()


def storable(name: str) -> str:
    """Escape what is not valid Unicode in a name, as TOML cannot hold it."""
    return name.encode("utf-8", "backslashreplace").decode()


@dataclass(eq=False)
class Public:
    """What the library promises. An empty `dlls` or `include` limits nothing."""

    dlls: list[tuple[str, Location]]
    include: list[tuple[Selector, Location]]
    exclude: list[tuple[Selector, Location]]


class Macro(NamedTuple):
    """The export macro of one DLL, and the header that defines it."""

    name: str
    header: str | None


@dataclass(eq=False)
class Policy:
    """All that one manifest states."""

    name: str
    path: str
    # The consumer whose needs the same manifest lists, if it lists any.
    owner: Consumer | None = None
    forbidden: list[Forbidden] = field(default_factory=list)
    budgets: list[Budget] = field(default_factory=list)
    waivers: list[Waiver] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    macros: dict[str, Macro] = field(default_factory=dict)
    public: Public | None = None
    assume: tuple[str, ...] = ()
    # It says something of a build that is audited with no consumer.
    stands_alone: bool = False

    @property
    def limits_exports(self) -> bool:
        return bool(self.forbidden or self.budgets)


class Party(NamedTuple):
    """Someone who asks something of a build: a consumer, a manifest's policy, or both."""

    name: str
    consumer: Consumer | None
    policy: Policy | None


@dataclass(frozen=True)
class Requirements:
    """All that a run holds a build against."""

    consumers: list[Consumer] = field(default_factory=list)
    policies: list[Policy] = field(default_factory=list)

    @property
    def parties(self) -> list[Party]:
        return [
            *(Party(p.name, p.owner, p) for p in self.policies if p.owner or p.limits_exports),
            *(Party(c.name, c, None) for c in self.consumers if not c.is_manifest),
        ]

    @property
    def assumed(self) -> tuple[str, ...]:
        return tuple(dll for policy in self.policies for dll in policy.assume)

    @property
    def macros(self) -> dict[str, Macro]:
        return {dll: macro for policy in self.policies for dll, macro in policy.macros.items()}

    @property
    def types(self) -> dict[str, str]:
        return {name: text for policy in self.policies for name, text in policy.types.items()}
