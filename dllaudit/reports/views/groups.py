"""Problems as groups: one for each cause, the worst and largest first."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from functools import partial

from dllaudit.audit.problem import Problem, Result
from dllaudit.audit.rules import Rule
from dllaudit.model.module import Module
from dllaudit.model.paths import base_name
from dllaudit.prose import sentence
from dllaudit.reports.document import SYMBOLS, TONES, Cell, Group, Item, Table, Tone
from dllaudit.reports.wording import (
    advice_of,
    by_cause,
    commas,
    context_of,
    copies_context,
    finding_item,
    heading_of,
    import_chains,
    name_item,
    shared_item,
    status_of,
    unlisted_symbols,
)

_CONSEQUENCES = ("change that follows from it", "changes that follow from it")
# From this many on, changes that have only a sentence to show are one list.
_SHORTEST_LIST = 4
_ORDER: list[Tone] = ["fail", "warn", "skip", "info", "pass"]
# Faults from which missing and duplicate symbols follow.
_ROOT_CAUSES = (
    Rule.WRONG_MACHINE,
    Rule.LIBRARY_NOT_FOUND,
    Rule.INVALID_LINK_INPUT,
    Rule.SETTINGS_DIFFER,
)


def layout_groups(findings: list[Problem]) -> list[Group]:
    """Group each layout change with those that follow from it, and list the lesser ones."""
    families = defaultdict(list)
    for finding in findings:
        variants = ((copy.machine, copy.flavour) for copy in finding.copies)
        families[_edit(finding.root or finding), finding.copy_labels, *variants].append(finding)
    groups = []
    plain: dict[object, list[Problem]] = defaultdict(list)
    retyped = Counter(map(_retyping, families.values()))
    for family in families.values():
        # Where the root is waived, or is no part of this list, the next stands in for it.
        root, *rest = sorted(family, key=lambda finding: finding.root is not None)
        if (cause := _retyping(family)) and retyped[cause] >= _SHORTEST_LIST:
            plain[cause] += family
        elif rest or root.sides or root.way:
            groups.append(_root_group(root, rest))
        else:
            kind = root.rule, root.severity, root.waiver, root.recommendation, root.copy_labels
            plain[kind].append(root)
    for alike in plain.values():
        if len(alike) < _SHORTEST_LIST:
            groups += [_root_group(finding, []) for finding in alike]
        else:
            groups.append(_list_group(alike))
    return groups


def _edit(root: Problem) -> object:
    """Give what is equal for one change, also in several instantiations of a template."""
    if root.location and root.location.line and "<" in (root.subject or ""):
        return root.rule, root.location, root.member, root.aspect, root.waiver
    return root.key


def _item_maker(findings: list[Problem]) -> Callable[[Problem], Item]:
    """Make items of which only the first in each file gives its whole path."""
    first = {each.location.path: each for each in reversed(findings) if each.location}

    def make_item(finding: Problem) -> Item:
        item, place = finding_item(finding), finding.location
        if not place or first[place.path] is finding:
            return item
        notes = (note.replace(place.path, base_name(place.path)) for note in item.notes)
        is_said = place == first[place.path].location
        return item._replace(notes=() if is_said else tuple(notes))

    return make_item


def _retyping(findings: list[Problem]) -> tuple[object, ...] | None:
    """Give what prototypes share in which one type became another, as a typedef can cause."""
    kinds = {(f.rule, f.old, f.new, f.severity, f.waiver, f.copy_labels) for f in findings}
    are_prototypes = all(f.rule is Rule.SIGNATURE_CHANGED and not f.way for f in findings)
    return kinds.pop() if are_prototypes and len(kinds) == 1 else None


def _root_group(root: Problem, rest: list[Problem]) -> Group:
    is_error = any(finding.severity == "error" for finding in rest)
    place = f"at {root.location}" if root.location and root.location.line else ""
    group = Group(
        "fail" if is_error else TONES[root.severity],
        root.rule,
        sentence(root.message),
        advice_of(root),
        context=commas(context_of([root, *rest]), place),
        finding=finding_item(root),
        # A type to which no export leads is its own way.
        way=() if root.way == (root.subject,) else root.way,
        sides=root.sides,
    )
    if rest:
        # The root's own type is in the table above, so other types tell more.
        group.sources = sorted(rest, key=lambda finding: finding.subject == root.subject)
        group.make_item, group.nouns = _item_maker([root, *group.sources]), _CONSEQUENCES
        # Where the root only warns, the sentences say why the group fails.
        if root.sides and (root.severity == "error" or not is_error):
            group.in_sides = sum(finding.subject == root.subject for finding in rest)
    return group


def _list_group(findings: list[Problem]) -> Group:
    first = findings[0]
    what = "sizes changed" if first.rule is Rule.SIZE_CHANGED else "changes of this kind"
    if _retyping(findings):
        what = f"changes from `{first.old}` to `{first.new}`"
    return Group(
        TONES[first.severity],
        first.rule,
        f"{len(findings):,} {what}.",
        advice_of(first),
        context=context_of(findings),
        sources=findings,
        make_item=_item_maker(findings),
        nouns=("finding", "findings"),
    )


def number(value: int) -> Cell:
    return Cell(f"{value:,}", is_number=True)


def _tone(result: Result) -> Tone:
    return TONES[result.severity] if result.severity or result.waived or result.assumed else "pass"


def result_groups(results: Iterable[Result]) -> list[Group]:
    """Make a group of the results of each cause, the worst first."""
    groups = []
    for shared in by_cause(results):
        first = shared[0]
        status = status_of(first)
        selector = first.need.selector
        is_from_source = selector.linker_name is None and selector.ordinal is None
        groups.append(
            Group(
                _tone(first),
                status,
                heading_of(first),
                advice=first.advice if first.severity else "",
                cause=first.cause,
                context=context_of(shared),
                sources=_by_symbol(shared),
                make_item=partial(shared_item, among=len({r.consumer for r in shared})),
                is_worth_listing=status != "unchecked" or is_from_source,
            )
        )
    return ordered(groups)


def _by_symbol(results: list[Result]) -> list[list[Result]]:
    """Group results by symbol, so that each is shown once however many consumers need it."""
    symbols = defaultdict(list)
    for result in results:
        selector = result.need.selector
        dll = result.dll or result.need.dll or ""
        symbols[selector.linker_name or selector.text, dll.lower()].append(result)
    return list(symbols.values())


def finding_groups(findings: Iterable[Problem], listed: Container[str] = ()) -> list[Group]:
    """Make the groups of findings, without the symbols that are `listed` as results."""
    findings = list(findings)
    groups = [_finding_group(finding, listed) for finding in findings if not finding.is_of_layout]
    return groups + layout_groups([finding for finding in findings if finding.is_of_layout])


def _finding_group(finding: Problem, listed: Container[str]) -> Group:
    place = str(finding.location) if finding.location and finding.location.line else ""
    return Group(
        TONES[finding.severity],
        finding.rule,
        sentence(finding.message),
        advice_of(finding),
        context=commas(copies_context(finding), place),
        sources=unlisted_symbols(finding, listed),
        make_item=name_item,
        is_worth_listing=not _names_its_symbols(finding),
        is_evidence=bool(finding.importers),
        finding=finding_item(finding),
    )


def _names_its_symbols(finding: Problem) -> bool:
    """Whether the summary names all of the finding's symbols, so that a list would repeat it."""
    if finding.rule is Rule.WINDOWS_TOO_OLD:
        return len(finding.symbols) == 1
    return bool(finding.importers) and finding.symbols == (finding.subject,)


def ordered(groups: Iterable[Group]) -> list[Group]:
    """Sort groups: the worst first, causes before their effects, and then by size."""

    def rank(group: Group) -> tuple[int, bool, bool, bool, int]:
        is_root = group.status in _ROOT_CAUSES
        is_unchecked = group.status == "unchecked"
        # A list of lesser changes is long, and says less than one that is shown whole.
        is_list = group.finding is None and group.nouns != SYMBOLS
        return _ORDER.index(group.tone), is_unchecked, not is_root, is_list, -group.count

    return sorted(groups, key=rank)


def problem_groups(results: Iterable[Result], findings: Iterable[Problem]) -> list[Group]:
    """Group all that fails or warns, the worst first."""
    failing = [result for result in results if result.severity]
    open_findings = [finding for finding in findings if not finding.waived]
    chains = import_chains(failing, open_findings)
    folded = set(map(id, chains.values()))
    open_findings = [finding for finding in open_findings if id(finding) not in folded]
    groups = result_groups(failing)
    if chains:
        told: set[int] = set()
        groups = [_with_chain(group, chains, told) for group in ordered(groups)]
    listed = {result.symbol for result in failing}
    return ordered(groups + finding_groups(open_findings, listed))


def _with_chain(group: Group, chains: dict[object, Problem], told: set[int]) -> Group:
    """Add the findings' keys to a group's items, and the import chain unless it was `told`."""

    def chains_of(results: list[Result]) -> Iterator[Problem]:
        return filter(None, (chains.get((each.key, each.copy_labels)) for each in results))

    def make_item(results: list[Result]) -> Item:
        item = group.make_item(results)
        keys = dict.fromkeys(chain.key for chain in chains_of(results))
        return item._replace(keys=(*item.keys, *keys))

    first = next((chain for results in group.sources for chain in chains_of(results)), None)
    if first is None:
        return group
    heading = group.heading if id(first) in told else f"{group.heading} {sentence(first.message)}"
    told.add(id(first))
    context = commas(first.rule, group.context)
    return replace(group, heading=heading, context=context, make_item=make_item)


def modules_table(modules: list[Module]) -> Table:
    rows = [
        [
            Cell(module.name),
            Cell(module.machine),
            number(len(module.exports)),
            Cell(module.path, is_code=True, is_path=True),
            Cell(
                ", ".join(lib.path for lib in module.libraries) or "none",
                is_code=True,
                is_path=True,
            ),
        ]
        for module in modules
    ]
    return Table(["Binary", "Machine", "Exports", "Path", "Import library"], rows)
