"""The report of `find`, in one build or across releases."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import singledispatch
from itertools import groupby
from typing import TYPE_CHECKING

from dllaudit.audit.commands.find import Hit, ReleaseSearch, Search, SearchedRelease
from dllaudit.audit.loader.copies import Copies
from dllaudit.audit.results import Verdict
from dllaudit.grouping import grouped
from dllaudit.inputs.files.file import distinct_names
from dllaudit.model.build import stable_dll_name
from dllaudit.model.module import Module, library_name
from dllaudit.names.linker_name import readable
from dllaudit.prose import count_of, listing, sentence
from dllaudit.reports.document import (
    BuildVerdict,
    Cell,
    Document,
    Group,
    Notes,
    Section,
    Table,
    View,
)
from dllaudit.reports.plain import inert, visible
from dllaudit.reports.titles import title_of
from dllaudit.reports.views import records
from dllaudit.reports.views.groups import problem_groups
from dllaudit.reports.wording import (
    copy_key,
    headline_that_fits,
    loss_item,
    name_item,
    version_ranges,
)
from dllaudit.windows.flavours import flavour_of

if TYPE_CHECKING:
    from dllaudit.reports.shapes import FindJson, MatchJson, SearchedJson


@singledispatch
def view(search: Search) -> View:
    return View(
        lambda: _document(search),
        lambda: records.dump(_json(search)),
        Counter([] if search.hits else ["error"]),
        (lambda: _lines(search)) if search.hits else None,
        command="find",
        headline=lambda: _headline(search),
        summary=lambda: _summary(search),
        verdicts=lambda: [_verdict(search)],
    )


@view.register
def _releases_view(search: ReleaseSearch) -> View:
    is_whole = all(release.search for release in search.releases)
    return View(
        lambda: _releases_document(search),
        lambda: records.dump(_releases_json(search)),
        Counter([] if search.hits and is_whole else ["error"]),
        command="find",
        headline=lambda: _releases_headline(search),
        summary=lambda: _releases_summary(search),
        verdicts=lambda: [_verdict(search)],
    )


def _verdict(search: Search) -> BuildVerdict:
    results = [search.diagnosis] if search.diagnosis else []
    return BuildVerdict(Verdict(results=results, findings=search.findings), search.build.label)


def _diagnosis_section(search: Search) -> Section:
    """Show why nothing matches, if a cause or a similar name is known, and the unreadable files."""
    diagnosis = search.diagnosis
    results = []
    if diagnosis and (
        diagnosis.cause or diagnosis.candidates or (diagnosis.detail and not search.suggestions)
    ):
        results.append(diagnosis)
    return Section("", problem_groups(results, search.findings))


def _match_json(hit: Hit) -> "MatchJson":
    libraries = hit.module.libraries
    return {
        **records.symbol_json(hit.symbol),
        "machine": hit.module.machine,
        "flavour": flavour_of(hit.module),
        "path": hit.module.path,
        "import_library": libraries[0].path if libraries else None,
        "used_by": None if hit.users is None else list(hit.users),
    }


def _json(search: Search) -> "FindJson":
    diagnosis = search.diagnosis
    return {
        "schema": 1,
        "matches": list(map(_match_json, search.hits)),
        "partial": search.is_partial,
        "cause": diagnosis.cause if diagnosis else None,
        "candidates": [records.symbol_json(s) for s in diagnosis.candidates] if diagnosis else [],
        "declaration": records.declaration_json(diagnosis) if diagnosis else None,
        "suggestions": search.suggestions,
        "findings": [records.finding_json(finding) for finding in search.findings],
    }


def _headline(search: Search) -> str:
    if not search.hits:
        binaries = count_of(len(search.build.modules), "binary", "binaries")
        opening = f"No export of {binaries} matches"
        return headline_that_fits(f"{opening} {search.pattern}", f"{opening} the pattern")
    found = f"Found {count_of(len(search.hits), 'export')}"
    if not search.is_partial:
        return found
    return headline_that_fits(
        f"{found} with {search.pattern} in the name", f"{found} with that in the name"
    )


def _summary(search: Search) -> list[str]:
    if search.hits or not search.suggestions:
        return []
    return [f"Did you mean {listing(search.suggestions, by='or')}?"]


def _origin(module: Module) -> str:
    library = f"its import library, usually {library_name(module)}"
    if module.libraries:
        library = module.libraries[0].path
    return f"{module.path if module.image else module.name} ({module.machine}); link {library}"


def _facts(hit: Hit) -> str:
    symbol = hit.symbol
    facts = [f"forwards to {symbol.forwarder}" if symbol.forwarder else symbol.kind]
    if symbol.ordinal is not None:
        facts.append(f"ordinal {symbol.ordinal}")
    if symbol.name is None:
        facts.append("by ordinal only")
    if not hit.module.is_offered(symbol):
        facts.append("but that library does not offer it")
    if hit.users is not None:
        facts.append(f"used by {listing(list(hit.users), 12) or 'none of the inputs'}")
    return ", ".join(facts)


def _by_module(search: Search) -> list[tuple[Module, list[Hit]]]:
    return [(module, list(hits)) for module, hits in groupby(search.hits, lambda hit: hit.module)]


def _lines(search: Search) -> Iterator[str]:
    lines = [_headline(search)]
    for module, hits in _by_module(search):
        lines.append(_origin(module))
        for hit in hits:
            text = readable(hit.link_name)
            name = f"{hit.link_name}  " if text != hit.link_name else ""
            lines += [f"    {text}", f"      {name}({_facts(hit)})"]
    lines += [f"Not searched: {finding.message}" for finding in search.findings]
    return (f"{inert(visible(line))}\n" for line in lines)


def _document(search: Search) -> Document:
    groups = [
        Group(
            "pass",
            "exported",
            _origin(module),
            sources=hits,
            make_item=lambda hit: name_item(hit.link_name, _facts(hit))._replace(
                dlls=(hit.module.name,)
            ),
        )
        for module, hits in _by_module(search)
    ]
    sections = [Section("", groups), _diagnosis_section(search)]
    return Document(
        "find",
        title_of(search.build),
        "info",
        _headline(search),
        sections,
        summary=_summary(search),
    )


def _releases_json(search: ReleaseSearch) -> "FindJson":
    return {**_json(search), "releases": list(map(_searched_json, search.releases))}


def _searched_json(searched: SearchedRelease) -> "SearchedJson":
    path, release, search, problem, changes = searched
    return {
        "build": path,
        "package": release.package if release else None,
        "version": str(release.version) if release else None,
        "problem": problem or None,
        "matches": list(map(_match_json, search.hits)) if search else [],
        "changed": [
            {"old": records.symbol_json(old), "new": records.symbol_json(new), "cause": cause}
            for old, new, cause, _ in changes
        ],
    }


def _release_labels(search: ReleaseSearch) -> tuple[str, list[str]]:
    """Label the releases by package and version where those tell them apart, or else by name."""
    known = {r.release[:2]: None for r in search.releases if r.release}
    if len(known) == len(search.releases) and len({package for package, _ in known}) == 1:
        return f"{search.build.label} ", [str(version) for _, version in known]
    return "", distinct_names([release.path for release in search.releases])


def _releases_headline(search: ReleaseSearch) -> str:
    searches = [release.search for release in search.releases if release.search]
    total = count_of(len(searches), "release")
    template = f"No export of {total} matches {{}}."
    if having := sum(bool(each.hits) for each in searches):
        what = "Names with {} in them are" if search.is_partial else "{} is"
        template = f"{what} exported in {having:,} of {total}."
    return headline_that_fits(
        template.format(search.pattern), sentence(template.format("the pattern"))
    )


def _releases_summary(search: ReleaseSearch) -> list[str]:
    package, labels = _release_labels(search)
    having = [
        label
        for label, release in zip(labels, search.releases, strict=True)
        if release.search and release.search.hits
    ]
    lines = [f"Found in {package}{version_ranges(having, labels)}."] if having else []
    if unfetched := sum(release.search is None for release in search.releases):
        lines.append(f"{unfetched:,} more could not be fetched.")
    return lines


def _releases_table(search: ReleaseSearch, labels: list[str]) -> Table:
    rows = []
    for label, (_, _, found, problem, changes) in zip(labels, search.releases, strict=True):
        if found is None:
            cell = Cell(f"not fetched: {problem}", "fail")
        elif found.hits:
            cell = Cell(count_of(len(found.hits), "export"), "pass")
        else:
            cell = Cell("none in what could be read" if found.findings else "none", "skip")
        changed = Cell(f"{len(changes):,} changed", "warn") if changes else Cell("")
        rows.append([Cell(label), cell, changed])
    width = 3 if any(release.changes for release in search.releases) else 2
    return Table(["Release", "Matches", "Since the last"][:width], [row[:width] for row in rows])


def _exported_groups(search: ReleaseSearch, package: str, labels: list[str]) -> Iterator[Group]:
    """Group the names that one copy of a DLL exports in the same releases."""
    having: dict[tuple[object, str], dict[str, str]] = defaultdict(dict)
    for label, release in zip(labels, search.releases, strict=True):
        if not release.search:
            continue
        copies = Copies(release.search.build)
        for hit in release.search.hits:
            dll = copy_key(copies.of(hit.module)) or stable_dll_name(hit.module.name)
            having[dll, hit.link_name][label] = copies.of(hit.module).label
    groups = defaultdict(list)
    for (_, name), dlls in having.items():
        groups[tuple(dlls), list(dlls.values())[-1]].append(name)
    for (where, dll), names in groups.items():
        heading = f"In {package}{version_ranges(list(where), labels)}."
        yield Group(
            "pass", "exported", heading, context=f"by {dll}", sources=names, make_item=name_item
        )


def _changed_groups(search: ReleaseSearch, package: str, labels: list[str]) -> Iterator[Group]:
    for label, release in zip(labels, search.releases, strict=True):
        groups = grouped(release.changes, lambda change: (change.cause, change.summary))
        for (cause, summary), changes in groups.items():
            yield Group(
                "warn",
                "changed" if cause else "moved",
                sentence(summary),
                cause=cause,
                context=f"in {package}{label}",
                labels=("old", "new"),
                sources=changes,
                make_item=lambda change: loss_item(change.as_loss())._replace(keys=()),
            )


def _releases_document(search: ReleaseSearch) -> Document:
    package, labels = _release_labels(search)
    notes = [f"{note}." for note in search.not_checked]
    sections = [
        Section("", [_releases_table(search, labels)], "releases"),
        Section("", list(_exported_groups(search, package, labels)), "exported"),
        Section("", list(_changed_groups(search, package, labels)), "changed"),
        _diagnosis_section(search),
        Section("Not checked", [Notes(notes)] if notes else [], "not-checked"),
    ]
    return Document(
        "find",
        search.build.label,
        "info",
        _releases_headline(search),
        sections,
        terminal_lines=None,
        summary=_releases_summary(search),
    )
