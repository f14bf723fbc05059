"""Results in words, the same in reports for people and in those for CI systems."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, get_args

from dllaudit.audit.problem import NO_OVERLOAD, Circumstance, Problem, Result, need_key
from dllaudit.audit.results import Verdict
from dllaudit.audit.rules import SOURCE_CAUSES, Cause, Rule
from dllaudit.grouping import grouped
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Copy, stable_dll_name
from dllaudit.model.policy import Bump
from dllaudit.names.contrast import contrast, mark
from dllaudit.names.linker_name import readable, signature_of
from dllaudit.names.selector import Selector, exact_selector
from dllaudit.prose import count_of, listing, sentence
from dllaudit.reports.document import Item
from dllaudit.reports.plain import visible

if TYPE_CHECKING:
    from dllaudit.audit.commands.diff import Diff
    from dllaudit.audit.commands.release import Step

_MATCHES_SHOWN = 20
_VERSIONS_LISTED = 4
_BUMPS = get_args(Bump)
# What is left of 100 characters beside the word of the verdict and a guard for CI systems.
_HEADLINE_WIDTH = 90
_COUNTED_STATUSES = ("missing", "changed", "moved", "unchecked")
_LAYOUT_CHANGE = ("change of layout", "changes of layout")
_ERROR = ("error", "errors")


def commas(*parts: str | None) -> str:
    """Join the parts that are not empty."""
    return ", ".join(filter(None, parts))


def listed_once(names: Iterable[str | None], most: int = 4) -> str:
    """List each name once, as `a, b and c`."""
    return listing(list(dict.fromkeys(filter(None, names))), most)


def name_item(name: str, *notes: str) -> Item:
    return Item(readable(name), signature_of(name).qualified_name, (name,), notes=notes)


def symbol_item(symbol: Symbol, *notes: str) -> Item:
    label = symbol.label
    name = signature_of(label).qualified_name
    return Item(
        readable(label), name, (label,), notes=notes, dlls=(symbol.dll,), keywords=_ordinals(symbol)
    )


def _ordinals(*symbols: Symbol) -> tuple[str, ...]:
    return tuple(f"#{symbol.ordinal}" for symbol in symbols if symbol.ordinal is not None)


def _dll_filters(problem: Problem, dll: str | None) -> tuple[str, ...]:
    """List what the HTML report's DLL menu finds a problem by: the name, and each copy."""
    return (dll, *problem.copy_labels) if dll else ()


def finding_item(finding: Problem) -> Item:
    place = [str(finding.location)] if finding.location and finding.location.line else []
    return Item(
        sentence(finding.message),
        finding.subject or finding.rule,
        finding.symbols if finding.is_of_layout else (),
        notes=tuple(f"Defined at {text}." for text in place),
        dlls=_dll_filters(finding, finding.dll),
        consumers=finding.consumers or finding.importers,
        keys=(finding.key,),
        keywords=(*place, *finding.way, *finding.importers),
        rule=finding.rule,
        severity=finding.severity,
    )


def _similar_name(name: str, selector: Selector) -> str:
    """Spell a similar name: with its signature if it is an overload of what is needed."""
    qualified = signature_of(name).qualified_name
    is_overload = selector.wanted and selector.wanted.qualified_name == qualified
    return readable(name) if is_overload else qualified


def result_item(result: Result) -> Item:
    """Show a need: its name, above the nearest export where that differs, and its notes."""
    need, selector = result.need, result.need.selector
    wanted = selector.wanted
    is_plain = wanted is not None and not selector.has_wildcard
    title = readable(selector.linker_name) if selector.linker_name else selector.text
    if wanted and selector.patterns and need.has_failed:
        title = wanted.readable
    link_names = [selector.linker_name] if selector.linker_name else []
    link_names += [symbol.label for symbol in result.matches[:_MATCHES_SHOWN]]
    notes = [sentence(result.detail)]
    marked = None
    nearest = [symbol.name for symbol in result.candidates if symbol.name]
    if result.declaration and result.cause in SOURCE_CAUSES:
        nearest = []
    if nearest and (result.status == "changed" or result.cause is Cause.NAMESPACE_MOVED):
        marked = contrast(selector, nearest[0])
        link_names.append(nearest[0])
    elif nearest and result.status == "missing" and result.cause is not Cause.NOT_INSTANTIATED:
        names = (f"`{_similar_name(name, selector)}`" for name in nearest)
        notes.append(f"Similar: {listed_once(names, 3)}.")
    if result.declaration:
        notes.append(f"Declared at {result.declaration}.")
    if result.waiver:
        notes.append(f"Waived: {result.waiver}.")
    if need.reason:
        notes.append(f"{need.reason} ({need.location})")
    return Item(
        title,
        wanted.qualified_name if wanted and is_plain else title,
        link_names=tuple(dict.fromkeys(link_names)),
        contrast=marked,
        notes=tuple(filter(None, notes)),
        dlls=_dll_filters(result, result.dll or need.dll),
        consumers=(result.consumer,) if result.consumer else (),
        keys=(result.key,),
        keywords=(
            *map(str, filter(None, (result.declaration, result.waiver, need.reason))),
            *_ordinals(*result.matches[:_MATCHES_SHOWN]),
        ),
    )


def shared_item(results: list[Result], among: int) -> Item:
    """Make one item of a symbol for all who need it, of the `among` consumers of its group."""
    items = list(map(result_item, results))
    if len(items) == 1 and among == 1:
        return items[0]
    consumers = tuple(dict.fromkeys(name for item in items for name in item.consumers))
    return items[0]._replace(
        notes=tuple(dict.fromkeys(note for item in items for note in item.notes)),
        consumers=consumers,
        keys=tuple(dict.fromkeys(key for item in items for key in item.keys)),
        keywords=tuple(dict.fromkeys(word for item in items for word in item.keywords)),
        needed_by=tuple(name for item in items for name in item.consumers),
        is_for_some=len(consumers) < among,
    )


def loss_item(loss: Problem) -> Item:
    """Show a lost export, above its successor where that differs."""
    old, new = loss.export, (*loss.candidates, loss.export)[0]
    # Removed exports are grouped by copy, and the others by what changed.
    notes = [f"In {label}." for label in loss.copy_labels if loss.candidates]
    if not (loss.cause or loss.candidates) and signature_of(old.label).access == "private":
        notes.append("It was private, so only inline code of the old headers can have used it.")
    if loss.detail:
        notes.append(sentence(loss.detail))
    if loss.declaration:
        notes.append(f"Declared at {loss.declaration}.")
    if loss.waiver:
        notes.append(f"Waived: {loss.waiver}.")
    item = symbol_item(old, *notes)._replace(keys=(loss.key,), dlls=_dll_filters(loss, old.dll))
    if loss.cause is Cause.ORDINAL_SHIFTED:
        marked = mark(*(f"{readable(s.name or '')} @{s.ordinal}".strip() for s in (old, new)))
    elif old.name != new.name:
        marked = contrast(exact_selector(old.label), new.label)
    else:
        return item
    return item._replace(link_names=tuple(dict.fromkeys((old.label, new.label))), contrast=marked)


def by_change(losses: Iterable[Problem]) -> list[list[Problem]]:
    """Group the losses that have a successor by what changed, the largest group first."""
    groups = grouped((loss for loss in losses if loss.candidates), lambda loss: loss.summary)
    return sorted(groups.values(), key=lambda group: (-len(group), group[0].why))


def by_copy(losses: Iterable[Problem]) -> list[list[Problem]]:
    """Group the removed exports by the copy of the DLL that lost them, and by the reason."""
    removed = (loss for loss in losses if not loss.candidates)
    groups = grouped(removed, lambda loss: (loss.copies, loss.summary, loss.remedy))
    return list(groups.values())


def dlls_of(problems: Iterable[Problem]) -> str:
    """List the problems' DLLs, each with as much of its path as tells it from its namesakes."""
    return listed_once(label for each in problems for label in each.copy_labels or [each.dll])


def status_of(result: Result) -> str:
    if result.waived:
        return "waived"
    if result.assumed:
        return "assumed"
    # A symbol that a log names can fail although it is exported.
    return "exported" if result.status == "ok" and result.is_problem else result.status


def heading_of(result: Result) -> str:
    return sentence(result.why or f"exported by {result.dll}")


def by_cause(results: Iterable[Result]) -> list[list[Result]]:
    """Group the results that agree in severity, cause, remedy and copy."""
    groups = defaultdict(list)
    for r in results:
        is_old = r.circumstance is Circumstance.OLD
        cause = r.cause, r.summary or r.dll, is_old
        remedy = r.entry.advice if r.recommendation is NO_OVERLOAD else r.recommendation
        groups[r.severity, status_of(r), cause, remedy, r.copy_labels].append(r)
    # A group has the advice of its first result, which has to work for all.
    return [sorted(g, key=lambda r: r.recommendation is not NO_OVERLOAD) for g in groups.values()]


def unlisted_symbols(finding: Problem, listed: Container[str]) -> list[str]:
    """Return a finding's symbols without the `listed` ones, which have results of their own."""
    return [name for name in finding.symbols if not finding.importer or name not in listed]


def advice_of(finding: Problem) -> str:
    return f"Waived: {finding.waiver}." if finding.waived else finding.advice


def context_of(problems: Sequence[Problem]) -> str:
    """Say where the problems are and whom they hit, as `in core.dll, for app.exe`."""
    dlls = dlls_of(problems)
    users = listed_once(
        name
        for each in problems
        for name in ([each.consumer] if isinstance(each, Result) else each.importers)
    )
    return commas(dlls and f"in {dlls}", users and f"for {users}")


def copies_context(finding: Problem) -> str:
    """Say which copies have a finding, or nothing where the DLL has no namesakes."""
    return f"in {dlls_of([finding])}" if finding.copy_labels else ""


def headline_that_fits(headline: str, fallback: str) -> str:
    """Choose a headline that has names in it if they fit on the line, or else the one without."""
    return headline if len(visible(headline)) <= _HEADLINE_WIDTH else fallback


def _nouns(problem: Problem) -> tuple[str, str]:
    """Say what a problem is counted as, in the singular and the plural."""
    if problem.lost:
        return f"{problem.rule} export", f"{problem.rule} exports"
    if isinstance(problem, Result) and problem.status in _COUNTED_STATUSES:
        return f"{problem.status} symbol", f"{problem.status} symbols"
    return _LAYOUT_CHANGE if problem.is_of_layout else _ERROR


def import_chains(failing: Sequence[Result], findings: Iterable[Problem]) -> dict[object, Problem]:
    """Find the findings that only repeat failing results, by each such result's key and copies.

    One import that fails is one failure: its result has the cause, and its finding the chain.
    """
    lacking = [each for each in findings if each.rule is Rule.IMPORT_NOT_FOUND and each.symbols]
    imports = grouped(failing if lacking else (), lambda each: (each.symbol, each.copy_labels))
    chains: dict[object, Problem] = {}
    for finding in lacking:
        own = [
            result
            for name in finding.symbols
            for result in imports.get((name, finding.copy_labels), ())
            if result.importer in finding.importers
            if result.key == need_key(result.consumer, finding.dll, name)
        ]
        if {result.symbol for result in own}.issuperset(finding.symbols):
            chains |= {(result.key, result.copy_labels): finding for result in own}
    return chains


def errors_of(verdict: Verdict) -> list[Problem]:
    """List a verdict's errors, without the findings that only repeat a failing result."""
    results = [result for result in verdict.results if result.severity == "error"]
    repeats = set(map(id, import_chains(results, verdict.findings).values()))
    others = (*verdict.losses, *verdict.findings)
    return [*results, *(p for p in others if p.severity == "error" and id(p) not in repeats)]


def tally(problems: Iterable[Problem]) -> str:
    """Count problems by kind, as `2 missing symbols and 1 other error (stale-import-library)`."""
    kinds = grouped(problems, _nouns)
    others = kinds.pop(_ERROR, [])
    parts = [count_of(len(alike), *nouns) for nouns, alike in kinds.items()]
    if others:
        ids = listed_once(
            (p.cause or status_of(p) if isinstance(p, Result) else p.rule for p in others), 3
        )
        parts.append(f"{count_of(len(others), 'other error' if parts else 'error')} ({ids})")
    return listing(parts, len(parts))


def failure_headline(errors: list[Problem]) -> str:
    """Write a failed audit's headline, which names the kind of its errors if they have only one."""
    kinds = set(map(_nouns, errors))
    return f"Found {count_of(len(errors), *(kinds.pop() if len(kinds) == 1 else _ERROR))}."


def breakdown(errors: list[Problem]) -> list[str]:
    """Say what a headline's count is made of, where that is several kinds."""
    return [f"They are {tally(errors)}."] if len(set(map(_nouns, errors))) > 1 else []


def breaking_changes(diff: Diff) -> list[Problem]:
    """List the public changes that break a consumer or may, and that no waiver covers."""
    findings = (finding for finding in diff.findings if finding.key in diff.broken_keys)
    return [change for change in (*diff.losses, *findings) if not change.waived]


def layout_warnings(diff: Diff) -> str:
    """Count, in words, the layout changes that only warn but may break a consumer."""
    roots = {
        finding.key
        for finding in diff.findings
        if finding.severity == "warning" and finding.is_of_layout and not finding.root
        if finding.importers or not diff.consumers
    }
    return count_of(len(roots), *_LAYOUT_CHANGE) if roots else ""


def bump_sentence(diff: Diff) -> str:
    """Say which version the change needs, and what was not counted for it."""
    text = (
        "A patch version is enough" if diff.bump == "patch" else f"It needs a {diff.bump} version"
    )
    if diff.allow and _BUMPS.index(diff.bump) > _BUMPS.index(diff.allow):
        text += f", and only {diff.allow} is allowed"
    waived = sum(loss.waived for loss in diff.losses)
    waived += sum(f.waived and f.key in diff.broken_keys for f in diff.findings)
    counts = {"waived change": waived, "internal change": diff.left_out.count}
    aside = listing([count_of(count, noun) for noun, count in counts.items() if count])
    return f"{text}, not counting {aside}." if aside else f"{text}."


def _of_changes(diff: Diff, since: str) -> str:
    changes = breaking_changes(diff)
    errors = [f for f in diff.findings if f.severity == "error" and f.key not in diff.broken_keys]
    # One finding stands for all the additions to a DLL.
    added = sum(max(len(f.symbols), 1) for f in errors if f.rule is Rule.ADDED)
    changes += (finding for finding in errors if finding.rule is not Rule.ADDED)
    what = commas(tally(changes), count_of(added, "added export") if added else "")
    gone = [dll.label for dll in diff.dlls if not dll.new and dll.lost]
    if what and gone:
        what += f"; {listing(gone)} {'is' if len(gone) == 1 else 'are'} gone"
    return f"{sentence(f'{since}: {what}' if what else since)} {bump_sentence(diff)}"


def step_detail(step: Step) -> str:
    """Say what an item of the checklist checked, or what failed in it."""
    if step.changes:
        return _of_changes(step.changes, step.detail)
    verdict = step.verdict
    if verdict is None or verdict.passed:
        warnings = verdict.severities["warning"] if verdict else 0
        remarks = [count_of(warnings, "warning")] if warnings else []
        judged = [*verdict.results, *verdict.findings] if verdict else []
        if reasons := [each.waiver for each in judged if each.waiver]:
            remarks.append(f"{len(reasons):,} waived: {listed_once(reasons, 3)}")
        return sentence(f"{step.detail} ({'; '.join(remarks)})" if remarks else step.detail)
    errors = errors_of(verdict)
    hurt = Counter(result.consumer for result in verdict.results if result.severity == "error")
    if len(hurt) > 1:
        whom = listing([f"{count:,} for {consumer}" for consumer, count in hurt.items()])
    elif hurt:
        whom = f"for {listing([*hurt])}"
    else:
        whom = (dlls := dlls_of(errors)) and f"in {dlls}"
    return sentence(commas(tally(errors), whom))


def version_ranges(chosen: list[str], versions: list[str]) -> str:
    """List the chosen ones of the versions that were tried, as `1.0 to 1.4 and 2.0`."""
    parts = []
    for is_chosen, group in groupby(versions, set(chosen).__contains__):
        if is_chosen:
            run = list(group)
            parts += run if len(run) <= _VERSIONS_LISTED else [f"{run[0]} to {run[-1]}"]
    return listing(parts, len(parts))


def copy_key(copy: Copy) -> str:
    """Tell a copy from its namesakes, by what stays from one release to the next."""
    if not copy.has_namesakes:
        return ""
    unversioned = re.sub(r"\d+(\.\d+)+", "", stable_dll_name(copy.label))
    return f"{copy.machine} {copy.flavour} {unversioned}"
