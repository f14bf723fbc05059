"""The Python API: paths in, outcomes out. The command line is a thin layer over it.

Each function imports what it needs when it is called, as imports are most of a short run's time.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from dllaudit.errors import InputError
from dllaudit.model.paths import Paths, is_spec
from dllaudit.settings import Progress, Settings, Wheels, silent

if TYPE_CHECKING:
    from dllaudit.audit.commands.budget import Budgets
    from dllaudit.audit.commands.deps import Deps
    from dllaudit.audit.commands.diff import Diff
    from dllaudit.audit.commands.exports import Exports
    from dllaudit.audit.commands.find import Search
    from dllaudit.audit.commands.fix import Patch
    from dllaudit.audit.commands.headers import HeaderListing
    from dllaudit.audit.commands.matrix import Matrix
    from dllaudit.audit.commands.module_definition import DefFile
    from dllaudit.audit.commands.release import Release
    from dllaudit.audit.results import Audit, Verdict
    from dllaudit.inputs.headers.header_set import HeaderSet
    from dllaudit.manifest.starter import Starter
    from dllaudit.model.build import Build, BuildHeaders
    from dllaudit.model.needs import Consumer
    from dllaudit.model.paths import PathLike
    from dllaudit.model.policy import Bump, Requirements
    from dllaudit.reports.render import FailLevel, Format

    Names = str | Iterable[str]


def check(
    builds: Paths,
    manifests: Paths = (),
    consumers: Paths = (),
    *,
    assume: Names = (),
    headers: Paths = (),
    declared: bool = False,
    names_only: bool = False,
    pdb: Paths = (),
    today: date | None = None,
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> Audit:
    """Check a build against manifests and against the binaries or objects of consumers."""
    from dllaudit.audit.commands.check import check as run
    from dllaudit.inputs.builds.load import load_build

    settings = _settings_for(assume, progress, python_version, platform, today, declared)
    settings = _with_layouts(settings, names_only or not consumers, pdb)
    needs, settings = _load_needs(manifests, consumers, settings)
    build = load_build(builds, settings)
    return run(build, needs, settings, _optional_headers(headers, needs, settings))


def deps(
    target: Paths | None = None,
    builds: Paths = (),
    *,
    manifests: Paths = (),
    today: date | None = None,
    assume: Names = (),
    headers: Paths = (),
    env: PathLike | None = None,
    host: PathLike | None = None,
    path: Paths = (),
    system: PathLike | None = None,
    windows: str | None = None,
    tree: bool = False,
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> Deps:
    """Follow the imports and forwarders of every binary in `target`.

    With `env`, the target may be the name of a module or package, or None for all of them.
    """
    from dllaudit.audit.commands.deps import deps as run
    from dllaudit.inputs.builds.load import load_build
    from dllaudit.inputs.builds.pypi.spec import suiting, suiting_host
    from dllaudit.inputs.environment.targets import load_surroundings, load_target
    from dllaudit.inputs.files.file import IMAGE_SUFFIXES

    settings = _settings_for(assume, progress, python_version, platform, today)
    needs, settings = _load_needs(manifests, (), settings)
    # A program whose search path is given is its own host.
    if (path or system) and not (host or env) and isinstance(target, str | os.PathLike):
        host = target if os.fspath(target).lower().endswith(".exe") else None
    around = load_surroundings(
        settings, env=env, host=host, path=path, system=system, windows=windows
    )
    settings = suiting_host(settings, around)
    loaded = load_target(target or (None if env else host), around, settings)
    settings = suiting(settings, loaded.modules)
    others = around.adopt(load_build(builds, settings, IMAGE_SUFFIXES)) if builds else None
    declared = _optional_headers(headers, needs, settings)
    return run(loaded, others, settings, around, tree, declared, needs)


def explain(
    log: PathLike | bytes,
    builds: Paths = (),
    manifests: Paths = (),
    *,
    headers: Paths = (),
    env: PathLike | None = None,
    host: PathLike | None = None,
    path: Paths = (),
    system: PathLike | None = None,
    windows: str | None = None,
    tree: bool = False,
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> Audit:
    """Explain a link log or a loader's message, which is given as its path or as its bytes."""
    from dllaudit.formats.link_log import read_link_log
    from dllaudit.formats.load_errors import read_load_errors
    from dllaudit.formats.text import decode_text
    from dllaudit.inputs.builds.load import load_build, load_linked
    from dllaudit.inputs.files.file import blaming, single_file
    from dllaudit.model.build import Build

    source = "standard input" if isinstance(log, bytes) else os.fspath(log)
    with blaming(source):
        text = decode_text(log)[0] if isinstance(log, bytes) else single_file(source).text()
    link = read_link_log(text)
    has_failed = bool(link.failures or link.cut_off)
    errors = [] if has_failed else read_load_errors(text)
    settings = _settings_for((), progress, python_version, platform)
    if not has_failed and not errors:
        from dllaudit.audit.commands.explain import nothing_failed

        build = load_linked(builds, settings) if builds and link.warnings else Build("", [])
        raise InputError(nothing_failed(link, source, build))
    if errors and not (builds or env or host):
        raise InputError(
            f"{source} is about a failure to load: give the program with --host, "
            "the Python environment with --env, or the binaries after the log"
        )
    macros = _load_requirements(manifests, (), settings)
    declared = _optional_headers(headers, macros, settings)
    if has_failed:
        from dllaudit.audit.commands.explain import explain as explain_link

        build = load_linked(builds, settings) if builds else Build("", [])
        return explain_link(link, source, build, macros, settings, declared)
    from dllaudit.audit.commands.explain_load import explain_load
    from dllaudit.inputs.builds.pypi.spec import suiting_host
    from dllaudit.inputs.environment.targets import failed_load, load_surroundings

    around = load_surroundings(
        settings, env=env, host=host, path=path, system=system, windows=windows
    )
    build = around.adopt(
        load_build(builds, suiting_host(settings, around)) if builds else Build("", [])
    )
    loads = [failed_load(error, build, around, settings) for error in errors]
    return explain_load(loads, source, build, around, macros, settings, declared, tree)


def diff(
    old: PathLike,
    new: PathLike,
    manifests: Paths = (),
    consumers: Paths = (),
    *,
    assume: Names = (),
    headers: Paths = (),
    old_headers: Paths = (),
    names_only: bool = False,
    pdb: Paths = (),
    today: date | None = None,
    python_version: str | None = None,
    platform: str | None = None,
    allow: Bump | None = None,
    progress: Progress = silent,
) -> Diff:
    """Pair each removed export with its successor, and find whom the changes break."""
    from dllaudit.audit.commands.diff import diff as run
    from dllaudit.inputs.builds.load import load_side_by_side

    settings = _settings_for(assume, progress, python_version, platform, today)
    settings = _with_layouts(settings, names_only, pdb)
    needs, settings = _load_needs(manifests, consumers, settings)
    before, after = load_side_by_side([[os.fspath(old)], [os.fspath(new)]], settings)
    declared = _optional_headers(headers, needs, settings)
    earlier = _old_headers(old_headers, headers, old, [os.fspath(new)], before, needs, settings)
    _assign_headers(before, earlier, [after], declared)
    return run(before, after, needs, settings, declared, _allowed(allow))


def matrix(
    builds: Paths,
    manifests: Paths = (),
    consumers: Paths = (),
    *,
    assume: Names = (),
    headers: Paths = (),
    names_only: bool = False,
    pdb: Paths = (),
    today: date | None = None,
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> Matrix:
    """Check each build, one path or one release of a `pypi:` range each, against each consumer."""
    from dllaudit.audit.commands.matrix import matrix as run
    from dllaudit.inputs.builds.load import load_columns
    from dllaudit.inputs.files.file import expand

    settings = _settings_for(assume, progress, python_version, platform, today)
    settings = _with_layouts(settings, names_only or not consumers, pdb)
    paths = expand(builds)
    needs, settings = _load_needs(manifests, consumers, settings)
    declared = _optional_headers(headers, needs, settings)
    columns = load_columns(paths, settings)
    if declared:
        from dllaudit.inputs.headers.discovery import sharing

        columns = sharing(columns, declared)
    return run(columns, needs, settings, declared)


def release(
    builds: Paths,
    manifests: Paths = (),
    consumers: Paths = (),
    *,
    previous: PathLike | None = None,
    windows: str | None = None,
    assume: Names = (),
    headers: Paths = (),
    old_headers: Paths = (),
    declared: bool = False,
    names_only: bool = False,
    pdb: Paths = (),
    today: date | None = None,
    python_version: str | None = None,
    platform: str | None = None,
    allow: Bump | None = None,
    progress: Progress = silent,
) -> Release:
    """Run the checklist for a release whose artifacts are `builds`."""
    from dllaudit.audit.commands.release import release as run
    from dllaudit.inputs.builds.load import load_release
    from dllaudit.inputs.files.digests import digests
    from dllaudit.inputs.files.file import expand
    from dllaudit.manifest.read import manifest_paths
    from dllaudit.windows.versions import parse_version

    manifests = manifest_paths(manifests)
    oldest = None if windows is None else parse_version(windows)
    names_only = names_only or not (consumers or previous)
    settings = _settings_for(assume, progress, python_version, platform, today, declared)
    settings = _with_layouts(settings, names_only, pdb)
    needs, settings = _load_needs(manifests, consumers, settings)
    paths, earlier = expand(builds), [os.fspath(previous)] if previous else []
    artifacts, last = load_release(paths, earlier[0] if earlier else None, settings)
    roles = {"artifact": paths, "previous": earlier, "manifest": manifests, "consumer": consumers}
    inputs = [digest for role, given in roles.items() for digest in digests(role, given)]
    given = _optional_headers(headers, needs, settings)
    if previous and last:
        found = _old_headers(old_headers, headers, previous, paths, last, needs, settings)
        _assign_headers(last, found, artifacts.values(), given)
    elif old_headers:
        raise InputError("--old-headers needs the last release: give it with --previous")
    return run(artifacts, last, needs, inputs, settings, oldest, given, _allowed(allow))


def _allowed(allow: Bump | None) -> Bump | None:
    if allow not in (None, "patch", "minor", "major"):
        raise InputError(f"{allow!r} is no version bump; use patch, minor or major")
    return allow


def exports(
    builds: Paths,
    *,
    headers: Paths = (),
    names_only: bool = False,
    pdb: Paths = (),
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> Exports:
    """List what a build exports. Rendered as JSON, the outcome is the build's snapshot."""
    from dllaudit.audit.commands.exports import Exports
    from dllaudit.inputs.builds.load import load_exporting_build
    from dllaudit.model.build import BuildHeaders

    settings = _settings_for((), progress, python_version, platform)
    settings = _with_layouts(settings, names_only, pdb)
    build = load_exporting_build(builds, settings)
    if headers:
        from dllaudit.inputs.headers.discovery import as_given
        from dllaudit.inputs.headers.header_set import load_headers

        build.headers = as_given(load_headers(headers, (), settings))
    elif names_only:
        build.headers = BuildHeaders()
    return Exports(build)


def find(
    pattern: str,
    builds: Paths,
    *,
    consumers: Paths = (),
    headers: Paths = (),
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> Search:
    """Find the exports that a selector selects, or else those with `pattern` in their name."""
    from dllaudit.audit.commands.find import find as run
    from dllaudit.audit.commands.find import with_users
    from dllaudit.inputs.builds.load import is_history, load_build, load_columns
    from dllaudit.inputs.files.file import expand

    settings = _settings_for((), progress, python_version, platform)
    needs, settings = _load_needs((), consumers, settings)
    paths = expand(builds)
    if is_history(paths):
        from dllaudit.audit.commands.find_releases import find_in_releases

        if headers:
            raise InputError("--headers are those of one build: name one release")
        if consumers:
            raise InputError("-c shows the users of one build: name one release, or run `matrix`")
        return find_in_releases(pattern, load_columns(paths, settings))
    build = load_build(paths, settings)
    search = run(pattern, build, _optional_headers(headers, needs, settings))
    return with_users(search, needs.consumers, settings) if consumers else search


def budget(
    builds: Paths,
    manifests: Paths = (),
    consumers: Paths = (),
    *,
    export_all: bool = False,
    drop: Names = (),
    previous: PathLike | None = None,
    headers: Paths = (),
    assume: Names = (),
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> Budgets:
    """Show what fills each DLL, and what can go. With `export_all`, `builds` are its objects."""
    from dllaudit.audit.commands.budget import budget as run
    from dllaudit.inputs.builds.export_all import predict_build
    from dllaudit.inputs.builds.load import load_exporting_build
    from dllaudit.inputs.builds.pypi.spec import suiting

    settings = _settings_for(assume, progress, python_version, platform)
    needs, settings = _load_needs(manifests, consumers, settings)
    build = (predict_build if export_all else load_exporting_build)(builds, settings)
    earlier = None
    if previous:
        earlier = load_exporting_build(previous, suiting(settings, build.modules))
    return run(
        build,
        needs,
        settings,
        is_prediction=export_all,
        drop=[drop] if isinstance(drop, str) else list(drop),
        previous=earlier,
        headers=_optional_headers(headers, needs, settings),
    )


def module_definition(
    sources: Paths,
    manifests: Paths = (),
    consumers: Paths = (),
    *,
    headers: Paths = (),
    declared: bool = False,
    dll: str | None = None,
    assume: Names = (),
    today: date | None = None,
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> DefFile:
    """Make the text of a .def file, for objects and static libraries or for a DLL."""
    from dllaudit.audit.commands.module_definition import module_definition as run
    from dllaudit.inputs.builds.definitions import load_sources

    settings = _settings_for(assume, progress, python_version, platform, today, declared)
    needs, settings = _load_needs(manifests, consumers, settings)
    source = load_sources(sources, settings)
    return run(source, needs, settings, _optional_headers(headers, needs, settings), dll)


def headers(
    files: Paths,
    builds: Paths,
    manifests: Paths = (),
    consumers: Paths = (),
    *,
    assume: Names = (),
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> HeaderListing:
    """List each declaration of these headers, with its exports and the consumers that need it."""
    from dllaudit.audit.commands.headers import list_headers
    from dllaudit.inputs.builds.load import load_exporting_build

    settings = _settings_for(assume, progress, python_version, platform)
    needs, settings = _load_needs(manifests, consumers, settings)
    build = load_exporting_build(builds, settings)
    return list_headers(_header_set(files, needs, settings), build, needs, settings)


class CapturedManifest(NamedTuple):
    text: str
    summary: str
    # What was left out.
    notes: list[str]


def fix(
    builds: Paths,
    manifests: Paths = (),
    consumers: Paths = (),
    *,
    headers: Paths,
    declared: bool = False,
    assume: Names = (),
    today: date | None = None,
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> Patch:
    """Plan the edits that would export what is missing. Nothing is written."""
    from dllaudit.audit.commands.check import check as audit
    from dllaudit.audit.commands.fix import fix as run
    from dllaudit.inputs.builds.load import load_exporting_build

    settings = _settings_for(assume, progress, python_version, platform, today, declared)
    needs, settings = _load_needs(manifests, consumers, settings)
    build, given = load_exporting_build(builds, settings), _header_set(headers, needs, settings)
    return run(audit(build, needs, settings, given, explains=False), given, needs)


def capture(
    sources: Paths,
    providers: Paths = (),
    *,
    operators: str | None = None,
    update: str | None = None,
    name: str | None = None,
    assume: Names = (),
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> CapturedManifest:
    """Make the text of a consumer's manifest. With `update`, refresh that manifest's text."""
    from dllaudit.audit.commands.capture import capture as run
    from dllaudit.inputs.builds.load import load_build
    from dllaudit.inputs.consumers.operators import load_operators
    from dllaudit.inputs.consumers.references import load_consumers
    from dllaudit.inputs.files.file import expand, single_file
    from dllaudit.manifest.write import update_manifest, write_manifest
    from dllaudit.model.paths import base_name
    from dllaudit.prose import count_of, quoted
    from dllaudit.windows.dlls import without_api_sets

    settings = _settings_for(assume, progress, python_version, platform)
    sources, providers = expand(sources), expand(providers)
    consumers = load_consumers(sources, settings, as_one=True)
    consumers += [load_operators(operators, providers)] if operators else []
    settings = _suiting_consumers(settings, consumers)
    found = run(consumers, load_build(providers, settings) if providers else None, settings)

    def word(text: str) -> str:
        return quoted(text) or "..."

    # Names without their folders, so that a manifest is the same on every machine.
    words = [word(base_name(path)) for path in sources[:8]]
    words += ["..."] if len(sources) > 8 else []
    words += ["--operators", word(base_name(operators))] if operators else []
    words += [f"--provider {word(base_name(path))}" for path in providers]
    words += [f"--assume {word(dll)}" for dll in settings.assume]
    words += ["--name", word(name)] if name else []
    omitted = {
        "not in the provider": found.left_out,
        "assumed to be present": without_api_sets(found.assumed),
    }
    notes = [
        f"Left out, {why}: {', '.join(sorted(names))}" for why, names in omitted.items() if names
    ]
    header = [f"Made by: dllaudit capture {' '.join(words)}", *notes, *found.gaps]
    if update:
        text = update_manifest(single_file(update).text(), update, found.needs, header)
    else:
        text = write_manifest(name or consumers[0].name, found.needs, header)
    distinct = {((need.dll or "").lower(), need.selector.text) for need in found.needs}
    said = [notes[0], *found.gaps] if found.left_out else found.gaps
    return CapturedManifest(text, count_of(len(distinct), "symbol"), said)


def waivers(
    outcome: Verdict, *, fail_on: FailLevel = "error", update: PathLike | None = None
) -> CapturedManifest:
    """A manifest that waives exactly this outcome's failures, with the reasons in `update`."""
    from dllaudit.audit.waivers import known_failures, unwaivable
    from dllaudit.inputs.files.file import named_file
    from dllaudit.manifest.written_waivers import WaiverFile
    from dllaudit.prose import count_of

    failing = ("error", "warning") if fail_on == "warning" else ("error",)
    failures = list(known_failures(outcome, failing))
    file = named_file(os.fspath(update)) if update else None
    earlier = WaiverFile(file.text(), file.path) if file else WaiverFile()
    notes = [f"No waiver can cover {rule}" for rule in unwaivable(outcome, failing)]
    if expired := earlier.expired(failures, date.today()):
        notes.append(
            f"The waivers of {count_of(len(expired), 'failure')} have expired. "
            "They cover nothing until you change their `until`"
        )
    summary = count_of(len({failure.key for failure in failures} - expired), "failure")
    return CapturedManifest(earlier.rewritten(failures), summary, notes)


def pruned_manifests(outcome: Verdict) -> dict[str, str]:
    """Give the text of each manifest without the waivers that this outcome reports as unused."""
    from dllaudit.audit.rules import Rule
    from dllaudit.inputs.files.file import named_file
    from dllaudit.manifest.pruning import without_waivers
    from dllaudit.manifest.shipped import shipped_manifests

    idle: dict[str, set[tuple[int | None, str]]] = {}
    for finding in outcome.findings:
        place = finding.location
        is_own = place and place.path not in shipped_manifests().values()
        if finding.rule is Rule.WAIVER_UNUSED and place and is_own:
            idle.setdefault(place.path, set()).add((place.line, finding.subject or ""))
    return {path: without_waivers(named_file(path).text(), path, idle[path]) for path in idle}


def init(
    builds: Paths,
    manifests: Paths = (),
    consumers: Paths = (),
    *,
    previous: PathLike | None = None,
    assume: Names = (),
    headers: Paths = (),
    old_headers: Paths = (),
    python_version: str | None = None,
    platform: str | None = None,
    progress: Progress = silent,
) -> Starter:
    """Plan the settings, the baseline and the waivers of a green gate in the working folder.

    Nothing is written. Without `previous`, the baseline is the build itself.
    """
    import tempfile
    from glob import glob
    from pathlib import Path

    from dllaudit.audit.results import combined
    from dllaudit.audit.waivers import unwaivable
    from dllaudit.manifest import starter
    from dllaudit.manifest.project_settings import OWN_FILE
    from dllaudit.reports.views.exports import summary

    starter.refuse_existing()
    if old_headers and not previous:
        raise InputError("--old-headers needs the last release: give it with --previous")
    builds, manifests, consumers, headers, old_headers = (
        [starter.portable(os.fspath(path)) for path in _listed(paths)]
        for paths in (builds, manifests, consumers, headers, old_headers)
    )
    settings = _settings_for(assume, progress, python_version, platform)
    last = previous and starter.portable(os.fspath(previous))
    baseline = _baseline(builds, last or None, headers, old_headers, settings)
    snapshot = render(baseline, "json")

    # The settings name the whole folder, so the manifests that lie there already count too.
    manifests = [path for path in manifests if path.split("/")[0] != starter.FOLDER]
    beside = [starter.FOLDER] if glob(f"{starter.FOLDER}/**/*.toml", recursive=True) else []
    shared: dict[str, Any] = {
        "manifests": manifests + beside,
        "consumers": consumers,
        "assume": settings.assume,
        "headers": headers,
        # Otherwise a consumer that is added later would end the check of the headers.
        "declared": bool(headers),
        "python_version": python_version,
        "platform": platform,
        "progress": progress,
    }
    with tempfile.TemporaryDirectory(prefix="dllaudit-") as scratch:
        saved = Path(scratch, os.path.basename(starter.BASELINE))
        saved.write_text(snapshot, "utf-8")
        verdict = combined([check(builds, **shared), release(builds, previous=saved, **shared)])
    if rules := unwaivable(verdict, ("error",)):
        why = next(f.message for f in verdict.findings if f.rule in rules and f.severity == "error")
        raise InputError(f"no waiver can make this gate green: {why}")
    known = waivers(verdict)

    table = {"build": builds, "previous": starter.BASELINE, **shared}
    table["manifests"], table["assume"] = [starter.FOLDER, *manifests], list(settings.assume)
    keys = ("build", "previous", "manifests", "consumers", "headers", "declared", "assume")
    return starter.Starter(
        files={
            starter.BASELINE: snapshot,
            starter.WAIVERS: known.text,
            OWN_FILE: starter.settings_text({key: table[key] for key in keys}),
        },
        summaries={
            starter.BASELINE: f"{summary(baseline.build)} of {last or 'this build'}",
            starter.WAIVERS: f"waivers for {known.summary}",
            OWN_FILE: "the settings",
        },
        notes=starter.outside_notes([*builds, *manifests, *consumers, *headers]),
    )


def _listed(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _baseline(
    builds: Paths, previous: str | None, headers: Paths, old_headers: Paths, settings: Settings
) -> Exports:
    """Load the last release with its own headers, or else the build with those that are given."""
    from dllaudit.audit.commands.exports import Exports
    from dllaudit.inputs.builds.load import load_exporting_build, load_side_by_side
    from dllaudit.inputs.files.file import expand
    from dllaudit.model.policy import Requirements

    paths, settings = expand(builds), _with_layouts(settings, False, ())
    if previous is None:
        build, old_headers = load_exporting_build(paths, settings), headers
    elif is_spec(previous):
        # The build says which of the release's wheels is meant.
        build = load_side_by_side([paths, [previous]], settings)[1]
    else:
        build = load_exporting_build(previous, settings)
    old = previous or paths[0]
    build.headers = _old_headers(old_headers, headers, old, paths, build, Requirements(), settings)
    return Exports(build)


def render(
    outcome: Verdict | Exports | Search | HeaderListing | Patch,
    format: Format = "text",
    fail_on: FailLevel = "error",
) -> str:
    """Return the report that the command line would write for this outcome."""
    from dllaudit.reports.outcomes import render_outcome

    return render_outcome(outcome, format, fail_on)


def _settings_for(
    assume: Names,
    progress: Progress,
    python_version: str | None,
    platform: str | None,
    today: date | None = None,
    declared: bool = False,
) -> Settings:
    names = (assume,) if isinstance(assume, str) else tuple(assume)
    wheels = Wheels((python_version,) if python_version else (), (platform,) if platform else ())
    today = today or date.today()
    return Settings(assume=names, today=today, progress=progress, declared=declared, wheels=wheels)


def _suiting_consumers(settings: Settings, consumers: list[Consumer]) -> Settings:
    """Default the wheels of `pypi:` builds to the consumers' Python and machine."""
    from dllaudit.inputs.builds.pypi.spec import suiting

    return suiting(settings, (binary for consumer in consumers for binary in consumer.binaries))


def _with_layouts(settings: Settings, names_only: bool, pdb: Paths) -> Settings:
    from dllaudit.inputs.files.file import expand

    return settings if names_only else replace(settings, layouts=True, pdbs=tuple(expand(pdb)))


def _load_requirements(manifests: Paths, consumers: Paths, settings: Settings) -> Requirements:
    from dllaudit.model.policy import Requirements

    policies, given = [], []
    if manifests:
        from dllaudit.manifest.read import load_manifests, manifest_paths

        policies = load_manifests(manifest_paths(manifests))
    if consumers:
        from dllaudit.inputs.consumers.references import load_consumers

        given = load_consumers(consumers, settings)
    return Requirements([policy.owner for policy in policies if policy.owner] + given, policies)


def _load_needs(
    manifests: Paths, consumers: Paths, settings: Settings
) -> tuple[Requirements, Settings]:
    """Load the manifests and consumers, and return them with the settings for the builds."""
    needs = _load_requirements(manifests, consumers, settings)
    settings = _suiting_consumers(settings, needs.consumers)
    # Whatever is read after the consumers is a build.
    return needs, replace(settings, assume=(*settings.assume, *needs.assumed), inner_classes=False)


def _header_set(paths: Paths, requirements: Requirements, settings: Settings) -> HeaderSet:
    from dllaudit.inputs.headers.header_set import load_headers

    macros = {macro.name for policy in requirements.policies for macro in policy.macros.values()}
    return replace(load_headers(paths, macros, settings), types=requirements.types)


def _optional_headers(
    paths: Paths, requirements: Requirements, settings: Settings
) -> HeaderSet | None:
    return _header_set(paths, requirements, settings) if paths else None


def _old_headers(
    given: Paths,
    new_headers: Paths,
    old: PathLike,
    new: list[str],
    build: Build,
    requirements: Requirements,
    settings: Settings,
) -> BuildHeaders:
    """Choose the old release's headers: given, recorded, beside it, or else those that it holds."""
    if not given and (not new_headers or build.headers.origin == "recorded"):
        return build.headers
    from dllaudit.inputs.files.file import expand
    from dllaudit.inputs.headers.discovery import as_given, headers_beside

    if given:
        return as_given(_header_set(given, requirements, settings))
    return headers_beside(expand(new_headers), os.fspath(old), new) or build.headers


def _assign_headers(
    old: Build, earlier: BuildHeaders, new: Iterable[Build], given: HeaderSet | None
) -> None:
    """Give each side of a comparison its headers. Those of `--headers` are the new side's."""
    old.headers, stated = earlier, None
    if given:
        from dllaudit.inputs.headers.discovery import as_given

        given.known = earlier.parsed if earlier.origin == "recorded" else ()
        stated = as_given(given)
    for build in new:
        build.headers = stated or replace(build.headers, earlier=earlier)
