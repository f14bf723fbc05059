"""Matches waivers with problems, reports those that cover none, and lists those to write."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from datetime import date
from itertools import product
from typing import NamedTuple

from dllaudit.audit.layouts import Depth, deepest
from dllaudit.audit.problem import LOSS_KEY, Circumstance, Problem, Result, need_key
from dllaudit.audit.results import ChecksRun, Evidence, Verdict
from dllaudit.audit.rules import BROKEN, CATALOGUE, Check, KeyedBy, Rule, Status
from dllaudit.errors import ManifestError
from dllaudit.model.build import Copy, names_dll, stable_dll_name
from dllaudit.model.needs import HEADERS
from dllaudit.model.paths import base_name
from dllaudit.model.policy import KnownFailure, Limits, Policy, Waiver, storable
from dllaudit.names.index import WildcardIndex, matches
from dllaudit.names.linker_name import readable
from dllaudit.names.selector import Selector, exact_selector, scope_selector
from dllaudit.names.signature import bases
from dllaudit.prose import Message, Text, closest

# With these waived, a pass would say nothing.
UNWAIVABLE = (Rule.NOTHING_CHECKED, Rule.WAIVER_EXPIRED, Rule.WAIVER_UNUSED)
# Those whose `symbols` are each a failure, which a waiver of that symbol alone covers.
_OF_SYMBOLS = (Rule.FORBIDDEN_EXPORT, Rule.IMPORT_NOT_FOUND, Rule.SHADOWED_DLL)


class Waivable(NamedTuple):
    """A problem, or one of its symbols, in the form that a waiver is compared with.

    An import that fails can be both a result and part of a finding, and answers to either.
    """

    problem: Problem
    rules: tuple[str | None, ...]
    keys: tuple[str, ...]
    dlls: tuple[str | None, ...]
    entry: Selector | None
    # False where a waiver must name the rule or the key as well. One that excuses a class's
    # missing methods must not hide that the class has grown.
    is_of_symbol: bool = True
    # Of the need or the lost export.
    status: str | None = None


def of_result(result: Result, within: Problem | None) -> Waivable:
    """Make the failure of an unmet need. `within` is the finding that lists it, if one does."""
    need = result.need
    rules: list[str | None] = [result.status, result.cause]
    keys = [result.key, *within.keys] if within else [result.key]
    if result.status is Status.UNCHECKED:
        rules.append(Rule.DLL_NOT_FOUND)
        keys.append(Problem(Rule.DLL_NOT_FOUND, "", need.dll).key)
    elif need.at_load and result.status in BROKEN:
        rules.append(Rule.IMPORT_NOT_FOUND)
    rules.append(within.rule if within else None)
    dlls = need.dll, result.dll
    return Waivable(result, tuple(rules), tuple(keys), dlls, need.selector, status=result.status)


def of_problem(problem: Problem) -> Waivable:
    """Make the failure of a problem that lists no symbols."""
    entry = scope_selector(problem.subject) if problem.subject else None
    keys = problem.keys
    return Waivable(problem, (problem.rule,), keys, (problem.dll,), entry, is_of_symbol=False)


def of_listed(problem: Problem, symbol: str, result: Result | None) -> Waivable:
    """Make the failure of one of a finding's symbols. `result` says the same, if there is one."""
    return Waivable(
        problem,
        (problem.rule, result.status, result.cause) if result else (problem.rule,),
        (*problem.keys, result.key) if result else problem.keys,
        (problem.dll,),
        exact_selector(symbol),
        is_of_symbol=problem.rule in _OF_SYMBOLS,
        status=result.status if result else None,
    )


def of_loss(loss: Problem) -> Waivable:
    entry = exact_selector(loss.export.label)
    return Waivable(
        loss, (loss.rule, loss.cause), (loss.key,), (loss.dll,), entry, status=loss.rule
    )


def result_key(problem: Problem, symbol: str) -> str | None:
    """Return the key that the result for this symbol of a finding would have."""
    is_import = problem.importer and not problem.is_of_layout
    return need_key(problem.importer or "", problem.dll, symbol) if is_import else None


_IDS = sorted({entry.value for entry in CATALOGUE} - {"ok", *UNWAIVABLE})
# A finding's key starts with its rule.
_CHECKS = {LOSS_KEY: Check.CHANGES, HEADERS: Check.DECLARATIONS}
_CHECKS |= {rule.value: rule.check for rule in Rule if rule.check}
_OF_NO_FILE = tuple(rule for rule in Rule if rule.keyed_by is KeyedBy.NO_FILE)
# Only headers and PDBs show these.
_OF_TYPES = (Rule.FIELD_CHANGED, Rule.ENUM_CHANGED, Rule.SIGNATURE_CHANGED)
# Nothing worse can become of a name.
_GONE = (Status.MISSING, Rule.REMOVED)
_OUTSIDE_LIMITS = ": what fails now is in another copy, has another importer or value, or is worse"


class _Listed(NamedTuple):
    position: int
    policy: Policy
    waiver: Waiver


class Waivers:
    """The waivers of all manifests, indexed, with a record of which were used.

    A manifest's waivers cover its own entries, and whatever no manifest states. Those of a
    manifest that requires nothing cover everything.
    """

    def __init__(self, policies: Sequence[Policy], today: date) -> None:
        self.today = today
        self.manifests = {policy.path for policy in policies}
        pairs = [(policy, waiver) for policy in policies for waiver in policy.waivers]
        self.all = [_Listed(position, *pair) for position, pair in enumerate(pairs)]
        self.used: set[int] = set()
        # Those that name a failure, which may lie outside their limits.
        self._named: set[int] = set()
        self._by_key: dict[tuple[str, str | None], list[_Listed]] = defaultdict(list)
        self._by_name: dict[object, list[_Listed]] = defaultdict(list)
        self._with_wildcard: list[_Listed] = []
        self._general: list[_Listed] = []
        paths = []
        for listed in self.all:
            _validate_rule(listed.waiver)
            key, selector = listed.waiver.key, listed.waiver.selector
            if key:
                self._by_key[key, selector.linker_name if selector else None].append(listed)
            elif selector is None:
                self._general.append(listed)
            elif selector.has_wildcard:
                # There may be two readings, as of `int*f(int)`.
                paths += [bases(pattern.name) for pattern in selector.patterns]
                self._with_wildcard += [listed for _ in selector.patterns]
            else:
                self._by_name[_name(selector)].append(listed)
        self._wildcards = WildcardIndex(paths)

    def covering(self, failure: Waivable) -> Waiver | None:
        """Find the first waiver in date that covers it, if each copy and importer has one."""
        problem = failure.problem
        stated_at = problem.location
        manifest = stated_at.path if stated_at and stated_at.path in self.manifests else None
        cases = set(product(problem.copies or [None], problem.users or [None]))
        open_cases, first = set(cases), None
        for position, policy, waiver in self._candidates(failure):
            applies = manifest in (None, policy.path) or policy.owner is None
            if not (applies and _names(waiver, failure)):
                continue
            self._named.add(position)
            covered = {case for case in cases if _is_for(waiver.limits, *case)}
            if covered and _is_within(waiver.limits, failure):
                self.used.add(position)
                if not self._has_expired(waiver):
                    open_cases -= covered
                    first = first or waiver
        return None if open_cases else first

    def _candidates(self, failure: Waivable) -> list[_Listed]:
        entry = failure.entry
        names = {None, storable(entry.linker_name) if entry and entry.linker_name else None}
        places = ((storable(key), name) for key in failure.keys for name in names)
        found = [listed for place in places for listed in self._by_key.get(place, ())]
        found += self._general
        if entry and self._by_name:
            found += self._by_name.get(_name(entry), ())
        if entry and self._with_wildcard and entry.wanted:
            fitting = self._wildcards.fitting(bases(entry.wanted.name))
            found += [self._with_wildcard[position] for position in fitting]
        return sorted(found, key=lambda listed: listed.position)

    def _has_expired(self, waiver: Waiver) -> bool:
        return waiver.until is not None and waiver.until < self.today

    def problems(self, run: ChecksRun) -> Iterator[Problem]:
        """Report the waivers that have expired, and those that covered nothing.

        One manifest serves every command, so only a run that would have seen a waiver's failure
        calls it unused.
        """
        for position, policy, waiver in self.all:
            is_used = position in self.used
            was_checked = could_show(run, waiver, policy.owner is not None)
            if self._has_expired(waiver) and (
                is_used or was_checked or Check.WAIVERS in run.checks
            ):
                yield Problem(
                    Rule.WAIVER_EXPIRED,
                    Message(
                        "the waiver of {subject} expired on {until} ({reason})",
                        until=waiver.until,
                        reason=waiver.reason,
                    ),
                    subject=waiver.title,
                    location=waiver.location,
                    circumstance=None if is_used else Circumstance.IDLE,
                )
            elif was_checked and not is_used:
                yield Problem(
                    Rule.WAIVER_UNUSED,
                    Message(
                        "the waiver of {subject} covers nothing that fails{why}",
                        why=_OUTSIDE_LIMITS if position in self._named else _mended(waiver),
                    ),
                    subject=waiver.title,
                    location=waiver.location,
                )


def checks_run(evidence: Sequence[Evidence], is_whole: bool) -> ChecksRun:
    problems = (problem for part in evidence for problem in part.problems)
    damaged = (each.path for each in problems if each.rule is Rule.UNREADABLE_FILE and each.path)
    files = {name for part in evidence for name in part.files}
    return ChecksRun(
        checks=frozenset(check for part in evidence for check in part.checks),
        variants=frozenset(variant for part in evidence for variant in part.variants),
        files=frozenset(storable(stable_dll_name(base_name(name))) for name in files),
        damaged=frozenset(map(_stem, damaged)),
        depths=tuple(deepest(depth for part in evidence for depth in part.depths)),
        is_whole=is_whole,
    )


def _stem(path: str) -> str:
    return stable_dll_name(base_name(path)).rsplit(".", 1)[0]


def could_show(run: ChecksRun, waiver: Waiver, has_own_entries: bool = False) -> bool:
    """Whether the run would report the failure that this waiver is for, if it were still there."""
    first, *rest = (waiver.key or "").split("|")
    rule, limits = waiver.rule or first, waiver.limits
    check = _CHECKS.get(rule, Check.ENTRIES if has_own_entries else Check.IMPORTS)
    if check not in run.checks:
        return False
    if (limits.machine or limits.flavour) and not any(limits.includes(*v) for v in run.variants):
        return False
    dll = rest[0] if rest else stable_dll_name(waiver.dll or "")
    if not run.damaged.isdisjoint(map(_stem, (dll, *rest[1:2], *limits.importers))):
        return False
    if check is Check.LAYOUTS:
        too_shallow = (Depth.NAMES, Depth.TABLES) if rule in _OF_TYPES else (Depth.NAMES,)
        if any(stable_dll_name(d.dll) == dll and d.depth in too_shallow for d in run.depths):
            return False
    if not waiver.key or has_own_entries or first in (HEADERS, *_OF_NO_FILE):
        return True
    if first != LOSS_KEY and first not in _IDS:
        # The key of a need starts with its consumer.
        return first in run.files
    if limits.importers and not run.is_whole:
        return any(names_dll(name, file) for name in limits.importers for file in run.files)
    return run.is_whole or not run.files.isdisjoint(rest[:2])


def _mended(waiver: Waiver) -> Text:
    """Spell out the linker name in a key, which is hard to read."""
    name = waiver.selector.text if waiver.selector else (waiver.key or "").rpartition("|")[2]
    is_decorated = waiver.key and readable(name) != name
    return Message(": `{name}` no longer fails", name=readable(name)) if is_decorated else ""


def _validate_rule(waiver: Waiver) -> None:
    rule = waiver.rule
    if rule in UNWAIVABLE:
        raise ManifestError(f"{waiver.rule_location}: the rule '{rule}' cannot be waived")
    if rule is not None and rule not in _IDS:
        raise ManifestError(
            f"{waiver.rule_location}: unknown rule '{rule}'; did you mean '{closest(rule, _IDS)}'? "
            "`dllaudit rules` lists them"
        )


def _name(selector: Selector) -> object:
    """Return the index key that a selector without wildcards shares with all that it selects."""
    return bases(selector.wanted.name) if selector.wanted else selector.ordinal


def _names(waiver: Waiver, failure: Waivable) -> bool:
    """Whether a waiver names this failure, whatever its limits. A candidate's key does already."""
    if waiver.rule and waiver.rule not in failure.rules:
        return False
    if waiver.dll and not any(dll and names_dll(waiver.dll, dll) for dll in failure.dlls):
        return False
    if waiver.selector is None or (waiver.key and waiver.selector.linker_name):
        return True
    may_select = failure.is_of_symbol or not waiver.is_by_symbol
    return may_select and failure.entry is not None and _selects(waiver.selector, failure.entry)


def _selects(waiver: Selector, entry: Selector) -> bool:
    if not waiver.patterns:
        return (waiver.linker_name, waiver.ordinal) == (entry.linker_name, entry.ordinal)
    wanted = entry.wanted
    return waiver.text == entry.text or (
        wanted is not None and any(matches(pattern, wanted) for pattern in waiver.patterns)
    )


def _is_for(limits: Limits, copy: Copy | None, importer: str | None) -> bool:
    """Whether the limits take in this copy and importer. One that is not known is outside."""
    if not (limits.includes(copy.machine, copy.flavour) if copy else limits.includes(None, None)):
        return False
    if importer is None or not limits.importers:
        return not limits.importers
    return any(names_dll(name, storable(base_name(importer))) for name in limits.importers)


def _is_within(limits: Limits, failure: Waivable) -> bool:
    """Whether the failure is the one that the limits describe, or a lesser one."""
    problem = failure.problem
    is_lesser = limits.status in _GONE and failure.status is not None
    if limits.status not in (None, failure.status) and not is_lesser:
        return False
    if limits.severity == "warning" and problem.severity == "error":
        return False
    stated, found = (limits.old, limits.new), (problem.old, problem.new)
    allowed, overrun = _excess(*stated), _excess(*found)
    if problem.rule is Rule.OVER_BUDGET and allowed is not None and overrun is not None:
        return overrun <= allowed
    return all(a is None or storable(str(b)) == str(a) for a, b in zip(stated, found, strict=True))


def _excess(old: int | str | None, new: int | str | None) -> int | None:
    return new - old if isinstance(old, int) and isinstance(new, int) else None


def known_failures(verdict: Verdict, failing: Container[str | None]) -> list[KnownFailure]:
    """List the waivers that would cover the problems of these severities, and nothing worse."""
    alike: dict[tuple[str, Limits], list[Problem]] = defaultdict(list)
    for problem in verdict.unwaived:
        # A version is too low only for breaks that are not waived.
        if problem.severity in failing and problem.rule not in (*UNWAIVABLE, Rule.BUMP_TOO_SMALL):
            for limits in _limits_of(problem):
                alike[problem.key, limits].append(problem)
    return [_known_failure(problems, limits) for (_, limits), problems in alike.items()]


def _limits_of(problem: Problem) -> list[Limits]:
    has_status = problem.lost or isinstance(problem, Result)
    limits = Limits(
        status=problem.rule.value if has_status else None,
        severity="warning" if problem.severity == "warning" else None,
        old=problem.old,
        new=problem.new,
    )
    copies = problem.copies
    return [limits._replace(machine=c.machine, flavour=c.flavour) for c in copies] or [limits]


def _known_failure(problems: list[Problem], limits: Limits) -> KnownFailure:
    first = problems[0]
    if isinstance(first, Result):
        topic = f"What {first.consumer} needs of {first.need.dll or 'the build'}"
        name = first.need.selector.linker_name or first.symbol
        return KnownFailure(topic, first.key, f"{first.status}: {readable(name)}", limits=limits)
    if first.lost:
        note = f"{first.rule}: {readable(first.lost.label)}"
        return KnownFailure(f"What {first.dll} has lost", first.key, note, limits=limits)
    # A changed layout breaks whoever uses it, so one that is known without a user is known for all.
    if all(problem.importers for problem in problems) and not first.has_importer_in_key:
        names = {stable_dll_name(base_name(n)) for problem in problems for n in problem.users}
        limits = limits._replace(importers=tuple(sorted(names)))
    symbols = tuple(dict.fromkeys(name for problem in problems for name in problem.symbols))
    return KnownFailure(first.rule, first.key, first.message, symbols, limits)


def unwaivable(verdict: Verdict, failing: Container[str | None]) -> list[str]:
    """List the rules of the failures that no waiver can cover."""
    findings = (finding for finding in verdict.findings if finding.severity in failing)
    return sorted({finding.rule for finding in findings if finding.rule in UNWAIVABLE})
