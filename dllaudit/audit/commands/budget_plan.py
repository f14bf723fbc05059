"""The few changes that would save a DLL most exports."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.commands.budget_usage import (
    ASSIGNMENTS,
    DESTRUCTORS,
    GLOBAL_NAMESPACE,
    Breakdown,
)
from dllaudit.audit.evidence.users import Users
from dllaudit.audit.problem import Declared
from dllaudit.errors import SelectorError
from dllaudit.model.binary import Symbol
from dllaudit.model.module import Module
from dllaudit.names.linker_name import signature_of
from dllaudit.names.selector import Selector, SelectorParser
from dllaudit.names.signature import bases

if TYPE_CHECKING:
    from dllaudit.audit.headers.targets import Targets

_MOST_STEPS = 6
# Each candidate that is tried costs a search of the exports.
_MOST_TRIED = 12
_LEAST_SHARE = 0.01


class Kind(StrEnum):
    """What a step drops."""

    ASSIGNMENT = ASSIGNMENTS
    DESTRUCTOR = DESTRUCTORS
    TABLE = "virtual tables"
    STATIC_DATA = "static data members"
    TEMPLATE = "instances of a template"
    INTERNAL = "internal namespace"
    BUNDLED = "bundled library"
    UNUSED = "unused namespace"


_MEMBER_KINDS = {"operator=": Kind.ASSIGNMENT, "~*": Kind.DESTRUCTOR, "*vftable*": Kind.TABLE}


class Origin(NamedTuple):
    """Where the headers declare what a step drops, or the classes that it belongs to."""

    places: tuple[Declared, ...]
    # The export macro that most of those have.
    macro: str | None


class Step(NamedTuple):
    """One step of a plan: a selector, and what dropping its exports saves and breaks."""

    selector: str
    kind: Kind
    symbols: list[Symbol]
    # What each user would lose.
    breaks: dict[str, list[Symbol]]
    # None without headers.
    origin: Origin | None


def selected(module: Module, selectors: Sequence[Selector]) -> list[Symbol]:
    found = (symbol for selector in selectors for symbol in module.select(selector).values())
    return list(filter(module.is_exported, dict.fromkeys(found)))


def plan(module: Module, parts: Breakdown, users: Users, targets: "Targets | None") -> list[Step]:
    """Choose the steps that save most, and leave out one that mostly repeats the others."""
    least = max(2, _LEAST_SHARE * len(module.exports))
    worthwhile = (each for each in _candidates(module, parts, users) if each[0] >= least)
    parser, steps, covered = SelectorParser(), [], set[Symbol]()
    for _, text, kind in sorted(worthwhile, key=lambda c: (-c[0], c[1]))[:_MOST_TRIED]:
        try:
            symbols = selected(module, [parser.parse(text)])
        except SelectorError:
            # A scope such as a lambda's has no name that a selector could hold.
            continue
        breaks = users.of_any(module, symbols)
        is_new = 2 * len(covered.intersection(symbols)) < len(symbols)
        # A wildcard reaches into nested namespaces, where the step may no longer be what it says.
        if is_new and not (kind is Kind.UNUSED and breaks):
            covered.update(symbols)
            origin = _origin(symbols, targets) if targets else None
            steps.append(Step(text, kind, symbols, breaks, origin))
        if len(steps) == _MOST_STEPS:
            break
    return sorted(steps, key=lambda step: -len(step.symbols))


def _candidates(module: Module, parts: Breakdown, users: Users) -> Iterator[tuple[int, str, Kind]]:
    """Yield the number of exports, the selector and the kind of each step that could be taken."""
    for (namespace, leaf), count in parts.members.items():
        classes = "*" if namespace == GLOBAL_NAMESPACE else f"{namespace}::*"
        yield count, f"{classes}::{leaf}", _MEMBER_KINDS.get(leaf, Kind.STATIC_DATA)
    for name, count in parts.third_party.items():
        yield count, f"{name}::*", Kind.BUNDLED
    for name, count in parts.internal.items():
        yield count, f"{name}::*", Kind.INTERNAL
    for name, count in parts.templates.items():
        yield count, name if name in parts.function_templates else f"{name}::*", Kind.TEMPLATE
    for name, symbols in parts.by_namespace.items() if users.consumers else ():
        if not name.startswith("(") and users.of(module).keys().isdisjoint(symbols):
            yield len(symbols), f"{name}::*", Kind.UNUSED


def _origin(symbols: list[Symbol], targets: "Targets") -> Origin:
    macros: dict[Declared, str | None] = {}
    for signature in (signature_of(symbol.label) for symbol in symbols):
        # No header declares what the compiler makes for a class.
        owners = targets.of_class(bases(signature.scope)) if signature.scope else []
        found = [each for each in owners if each.annotation] or targets.locate(signature) or owners
        macros.update((target.place, target.annotation) for target in found[:1])
    usual = Counter(filter(None, macros.values())).most_common(1)
    return Origin(tuple(sorted(macros)), usual[0][0] if usual else None)
