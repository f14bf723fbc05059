"""The functions whose outcome is a report, and `render`, which writes that."""

from __future__ import annotations

import os
from datetime import date
from typing import TYPE_CHECKING

from dllaudit.api.loading import (
    Names,
    assign_headers,
    earlier_headers,
    header_set,
    load_needs,
    load_requirements,
    optional_headers,
    refuse_stray_old_headers,
    settings_for,
    with_layouts,
)
from dllaudit.errors import InputError
from dllaudit.model.paths import Paths, as_list
from dllaudit.settings import Progress, silent

if TYPE_CHECKING:
    from dllaudit.audit.commands.budget import Budgets
    from dllaudit.audit.commands.deps import Deps
    from dllaudit.audit.commands.diff import Diff
    from dllaudit.audit.commands.exports import Exports
    from dllaudit.audit.commands.find import Search
    from dllaudit.audit.commands.fix import Patch
    from dllaudit.audit.commands.headers import HeaderListing
    from dllaudit.audit.commands.matrix import Matrix
    from dllaudit.audit.commands.release import Release
    from dllaudit.audit.results import Audit, Verdict
    from dllaudit.model.paths import PathLike
    from dllaudit.model.policy import Bump
    from dllaudit.reports.render import FailLevel, Format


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

    settings = settings_for(python_version, platform, progress, assume, today, declared)
    settings = with_layouts(settings, names_only or not consumers, pdb)
    needs, settings = load_needs(manifests, consumers, settings)
    build = load_build(builds, settings)
    return run(build, needs, settings, optional_headers(headers, needs, settings))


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
    from dllaudit.inputs.builds.pypi.spec import with_wheels_for, with_wheels_for_host
    from dllaudit.inputs.environment.targets import load_surroundings, load_target
    from dllaudit.inputs.files.file import IMAGE_SUFFIXES

    settings = settings_for(python_version, platform, progress, assume, today)
    needs, settings = load_needs(manifests, (), settings)
    # A program whose search path is given is its own host.
    if (path or system) and not (host or env) and isinstance(target, str | os.PathLike):
        host = target if os.fspath(target).lower().endswith(".exe") else None
    surroundings = load_surroundings(settings, env, host, path, system, windows)
    settings = with_wheels_for_host(settings, surroundings)
    loaded = load_target(target or (None if env else host), surroundings, settings)
    settings = with_wheels_for(settings, loaded.modules)
    others = surroundings.adopt(load_build(builds, settings, IMAGE_SUFFIXES)) if builds else None
    given = optional_headers(headers, needs, settings)
    return run(loaded, others, settings, surroundings, tree, given, needs)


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
    from dllaudit.inputs.builds.load import load_build
    from dllaudit.inputs.files.file import LINKED_SUFFIXES, blaming, single_file
    from dllaudit.model.build import Build

    source = "standard input" if isinstance(log, bytes) else os.fspath(log)
    with blaming(source):
        text = decode_text(log)[0] if isinstance(log, bytes) else single_file(source).text()
    link = read_link_log(text)
    has_failed = bool(link.failures or link.cut_off)
    errors = [] if has_failed else read_load_errors(text)
    settings = settings_for(python_version, platform, progress)

    def linked() -> Build:
        """Load the build together with its objects, as a linker may be given those too."""
        return load_build(builds, settings, LINKED_SUFFIXES) if builds else Build()

    if not has_failed and not errors:
        from dllaudit.audit.commands.explain import nothing_failed

        build = linked() if link.warnings else Build()
        raise InputError(nothing_failed(link, source, build))
    if errors and not (builds or env or host):
        raise InputError(
            f"{source} is about a failure to load: give the program with --host, "
            "the Python environment with --env, or the binaries after the log"
        )
    needs = load_requirements(manifests, (), settings)
    given = optional_headers(headers, needs, settings)
    if has_failed:
        from dllaudit.audit.commands.explain import explain as explain_link

        return explain_link(link, source, linked(), needs, settings, given)
    from dllaudit.audit.commands.explain_load import explain_load
    from dllaudit.inputs.builds.pypi.spec import with_wheels_for_host
    from dllaudit.inputs.environment.targets import failed_load, load_surroundings

    surroundings = load_surroundings(settings, env, host, path, system, windows)
    build = surroundings.adopt(
        load_build(builds, with_wheels_for_host(settings, surroundings)) if builds else Build()
    )
    loads = [failed_load(error, build, surroundings, settings) for error in errors]
    return explain_load(loads, source, build, surroundings, needs, settings, given, tree)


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
    from dllaudit.inputs.builds.load import load_side_by_side, refuse_old_inside

    settings = settings_for(python_version, platform, progress, assume, today)
    settings = with_layouts(settings, names_only, pdb)
    needs, settings = load_needs(manifests, consumers, settings)
    refuse_old_inside(os.fspath(old), as_list(new))
    before, after = load_side_by_side([as_list(old), as_list(new)], settings)
    headers = as_list(headers)
    given = optional_headers(headers, needs, settings)
    earlier = earlier_headers(old_headers, headers, old, as_list(new), before, needs, settings)
    assign_headers(before, earlier, [after], given)
    return run(before, after, needs, settings, given, _allowed(allow))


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
    from dllaudit.inputs.builds.columns import load_columns
    from dllaudit.inputs.files.file import expand

    settings = settings_for(python_version, platform, progress, assume, today)
    settings = with_layouts(settings, names_only or not consumers, pdb)
    paths = expand(builds)
    needs, settings = load_needs(manifests, consumers, settings)
    given = optional_headers(headers, needs, settings)
    columns = load_columns(paths, settings)
    if given:
        from dllaudit.inputs.headers.discovery import sharing

        columns = sharing(columns, given)
    return run(columns, needs, settings, given)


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
    from dllaudit.inputs.builds.artifacts import load_release
    from dllaudit.inputs.files.digests import digests
    from dllaudit.inputs.files.file import expand
    from dllaudit.manifest.read import manifest_paths
    from dllaudit.windows.versions import parse_version

    refuse_stray_old_headers(old_headers, previous)
    manifests, consumers, headers = manifest_paths(manifests), as_list(consumers), as_list(headers)
    oldest = None if windows is None else parse_version(windows)
    names_only = names_only or not (consumers or previous)
    settings = settings_for(python_version, platform, progress, assume, today, declared)
    settings = with_layouts(settings, names_only, pdb)
    needs, settings = load_needs(manifests, consumers, settings)
    paths, earlier = expand(builds), [os.fspath(previous)] if previous else []
    artifacts, last = load_release(paths, earlier[0] if earlier else None, settings)
    roles = {"artifact": paths, "previous": earlier, "manifest": manifests, "consumer": consumers}
    inputs = [digest for role, given in roles.items() for digest in digests(role, given)]
    given = optional_headers(headers, needs, settings)
    if previous and last:
        found = earlier_headers(old_headers, headers, previous, paths, last, needs, settings)
        assign_headers(last, found, artifacts.values(), given)
    return run(artifacts, last, needs, inputs, settings, oldest, given, _allowed(allow))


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

    settings = settings_for(python_version, platform, progress)
    settings = with_layouts(settings, names_only, pdb)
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
    from dllaudit.inputs.builds.columns import is_history, load_columns
    from dllaudit.inputs.builds.load import load_build
    from dllaudit.inputs.files.file import expand

    settings = settings_for(python_version, platform, progress)
    needs, settings = load_needs((), consumers, settings)
    paths = expand(builds)
    if is_history(paths):
        from dllaudit.audit.commands.find_releases import find_in_releases

        if headers:
            raise InputError("--headers are those of one build: name one release")
        if consumers:
            raise InputError("-c shows the users of one build: name one release, or run `matrix`")
        return find_in_releases(pattern, load_columns(paths, settings))
    build = load_build(paths, settings)
    search = run(pattern, build, optional_headers(headers, needs, settings))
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
    from dllaudit.inputs.builds.pypi.spec import with_wheels_for

    settings = settings_for(python_version, platform, progress, assume)
    needs, settings = load_needs(manifests, consumers, settings)
    build = (predict_build if export_all else load_exporting_build)(builds, settings)
    earlier = None
    if previous:
        earlier = load_exporting_build(previous, with_wheels_for(settings, build.modules))
    return run(
        build,
        needs,
        settings,
        is_prediction=export_all,
        drop=as_list(drop),
        previous=earlier,
        headers=optional_headers(headers, needs, settings),
    )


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

    settings = settings_for(python_version, platform, progress, assume)
    needs, settings = load_needs(manifests, consumers, settings)
    build = load_exporting_build(builds, settings)
    return list_headers(header_set(files, needs, settings), build, needs, settings)


def render(
    outcome: Verdict | Exports | Search | HeaderListing | Patch,
    format: Format = "text",
    fail_on: FailLevel = "error",
) -> str:
    """Return the report that the command line would write for this outcome."""
    from dllaudit.reports.outcomes import render_outcome

    return render_outcome(outcome, format, fail_on)


def _allowed(allow: Bump | None) -> Bump | None:
    if allow not in (None, "patch", "minor", "major"):
        raise InputError(f"{allow!r} is no version bump; use patch, minor or major")
    return allow
