"""`find` across releases: in which is this exported, and when did it change?"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from dllaudit.audit.checks.files import index_notes, unfetched_problem
from dllaudit.audit.commands.find import ReleaseSearch, Search, SearchedRelease, find, selector_in
from dllaudit.audit.compare.names import Change, compare_builds
from dllaudit.audit.compare.successors import Pairings
from dllaudit.audit.judge import findings_of
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build, Column
from dllaudit.model.module import Module
from dllaudit.names.selector import Selector
from dllaudit.settings import silent


def find_in_releases(pattern: str, columns: Iterable[Column]) -> ReleaseSearch:
    """Search each release, keeping only what concerns the pattern so that many fit in memory."""
    selector = selector_in(pattern)
    releases, findings = [], []
    not_checked: list[str] = []
    for column in columns:
        search = _reduced(find(pattern, column.build), selector) if column.build else None
        releases.append(SearchedRelease(column.path, column.release, search, column.problem))
        findings += search.findings if search else findings_of([unfetched_problem(column)])
        not_checked += index_notes(column)
    # A longer name that merely holds the pattern would hide that the symbol itself is gone.
    if any(r.search and r.search.hits and not r.search.is_partial for r in releases):
        releases = [_without_partial_hits(release) for release in releases]
    searches = [release.search for release in releases if release.search]
    hits = [hit for search in searches for hit in search.hits]
    label = ", ".join(dict.fromkeys(r.release.package if r.release else r.path for r in releases))
    return ReleaseSearch(
        pattern,
        Build(label, [module for search in searches for module in search.build.modules]),
        hits,
        is_partial=any(search.is_partial for search in searches),
        diagnosis=searches[-1].diagnosis if searches and not hits else None,
        findings=findings,
        releases=_with_changes(releases),
        not_checked=list(dict.fromkeys(not_checked)),
    )


def _without_partial_hits(release: SearchedRelease) -> SearchedRelease:
    if release.search and release.search.is_partial:
        return release._replace(search=replace(release.search, hits=[], is_partial=False))
    return release


def _reduced(search: Search, selector: Selector | None) -> Search:
    """Cut the build down to the hits and their overloads, which tell what signature is new."""
    kept: dict[Module, set[Symbol]] = defaultdict(set)
    for hit in search.hits:
        kept[hit.module].add(hit.symbol)
    wanted = selector.wanted if selector and not selector.has_wildcard else None
    if wanted:
        for module in search.build.modules:
            kept[module].update(module.by_link_name[name] for name in module.index.named(wanted))
    small = {module: _with_only(module, kept[module]) for module in search.build.modules}
    hits = [hit._replace(module=small[hit.module]) for hit in search.hits]
    return replace(search, build=Build(search.build.label, list(small.values())), hits=hits)


def _with_only(module: Module, symbols: set[Symbol]) -> Module:
    keys = {key for symbol in symbols for key in (symbol.name, symbol.ordinal)}
    libraries = []
    for library in module.libraries:
        offers = [offer for offer in library.table.offers if (offer.name or offer.ordinal) in keys]
        libraries.append(library._replace(table=replace(library.table, offers=offers, views=())))
    image = module.image
    if image:
        exports = [symbol for symbol in module.exports if symbol in symbols] if symbols else []
        image = replace(image, exports=exports, imports=[], views=())
    return Module(module.name, module.path, module.machine, image, libraries, module.real_path)


def _with_changes(releases: list[SearchedRelease]) -> list[SearchedRelease]:
    latest: dict[str | None, Search] = {}
    compared = []
    for release in releases:
        if new := release.search:
            package = release.release.package if release.release else None
            if old := latest.get(package):
                release = release._replace(changes=_changes(old, new))
            latest[package] = new
        compared.append(release)
    return compared


def _changes(old: Search, new: Search) -> tuple[Change, ...]:
    before, after = set(old.matches), set(new.matches)
    dlls = compare_builds(old.build, new.build, {}, Pairings(new.build), silent)
    changes = (change for dll in dlls for change in (*dll.changed, *dll.moved))
    return tuple(change for change in changes if change.old in before or change.new in after)
