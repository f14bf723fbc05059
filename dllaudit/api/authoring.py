"""The functions that make the text of a file: a manifest, a .def file, a patch or settings."""

from __future__ import annotations

import os
from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from dllaudit.api.commands import check, release, render
from dllaudit.api.loading import (
    Names,
    earlier_headers,
    header_set,
    load_needs,
    optional_headers,
    refuse_stray_old_headers,
    settings_for,
    with_layouts,
    with_wheels_of,
)
from dllaudit.errors import InputError
from dllaudit.model.paths import Paths, as_list, base_name, is_spec
from dllaudit.settings import Progress, Settings, silent

if TYPE_CHECKING:
    from dllaudit.audit.commands.exports import Exports
    from dllaudit.audit.commands.fix import Patch
    from dllaudit.audit.commands.module_definition import DefFile
    from dllaudit.audit.results import Verdict
    from dllaudit.manifest.starter import Starter
    from dllaudit.model.paths import PathLike
    from dllaudit.reports.render import FailLevel


class ManifestText(NamedTuple):
    """The text of a manifest, and what to tell whoever saves it."""

    text: str
    # What it lists, as `3 symbols`.
    summary: str
    # What was left out.
    notes: list[str]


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
) -> ManifestText:
    """Make the text of a consumer's manifest. With `update`, refresh that manifest's text."""
    from dllaudit.audit.commands.capture import capture as run
    from dllaudit.inputs.builds.load import load_build
    from dllaudit.inputs.consumers.load import load_consumers
    from dllaudit.inputs.consumers.operators import load_operators
    from dllaudit.inputs.files.file import expand, single_file
    from dllaudit.manifest.write import update_manifest, write_manifest
    from dllaudit.prose import count_of
    from dllaudit.windows.dlls import without_api_sets

    settings = settings_for(python_version, platform, progress, assume)
    sources, providers = expand(sources), expand(providers)
    consumers = load_consumers(sources, settings, as_one=True)
    consumers += [load_operators(operators, providers)] if operators else []
    settings = with_wheels_of(consumers, settings)
    found = run(consumers, load_build(providers, settings) if providers else None, settings)
    omitted = {
        "not in the provider": found.left_out,
        "assumed to be present": without_api_sets(found.assumed),
    }
    notes = [
        f"Left out, {why}: {', '.join(sorted(names))}" for why, names in omitted.items() if names
    ]
    command = _capture_command(sources, providers, operators, settings.assume, name)
    header = [f"Made by: {command}", *notes, *found.not_checked]
    if update:
        text = update_manifest(single_file(update).text(), update, found.needs, header)
    else:
        text = write_manifest(name or consumers[0].name, found.needs, header)
    distinct = {((need.dll or "").lower(), need.selector.text) for need in found.needs}
    said = [notes[0], *found.not_checked] if found.left_out else found.not_checked
    return ManifestText(text, count_of(len(distinct), "symbol"), said)


def _capture_command(
    sources: list[str],
    providers: list[str],
    operators: str | None,
    assume: Iterable[str],
    name: str | None,
) -> str:
    """Spell the command without any folders, so that a manifest is the same on every machine."""
    from dllaudit.prose import quoted

    def word(text: str) -> str:
        return quoted(text) or "..."

    words = ["dllaudit capture", *(word(base_name(path)) for path in sources[:8])]
    words += ["..."] if len(sources) > 8 else []
    words += ["--operators", word(base_name(operators))] if operators else []
    words += [f"--provider {word(base_name(path))}" for path in providers]
    words += [f"--assume {word(dll)}" for dll in assume]
    words += ["--name", word(name)] if name else []
    return " ".join(words)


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

    settings = settings_for(python_version, platform, progress, assume, today, declared)
    needs, settings = load_needs(manifests, consumers, settings)
    source = load_sources(sources, settings)
    return run(source, needs, settings, optional_headers(headers, needs, settings), dll)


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

    settings = settings_for(python_version, platform, progress, assume, today, declared)
    needs, settings = load_needs(manifests, consumers, settings)
    build, given = load_exporting_build(builds, settings), header_set(headers, needs, settings)
    return run(audit(build, needs, settings, given, explains=False), given, needs)


def waivers(
    outcome: Verdict, *, fail_on: FailLevel = "error", update: PathLike | None = None
) -> ManifestText:
    """Make a manifest that waives just this outcome's failures, with the reasons in `update`."""
    from dllaudit.audit.waivers import could_show, known_failures, unwaivable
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
    if kept := earlier.kept(failures, lambda waiver: could_show(outcome.checks_run, waiver)):
        notes.append(f"Kept {count_of(len(kept), 'waiver')} of what this run did not check")
    return ManifestText(earlier.rewritten(failures + kept), summary, notes)


def pruned_manifests(outcome: Verdict) -> dict[str, str]:
    """Give the text of each manifest without the waivers that this outcome reports as unused."""
    from dllaudit.audit.rules import Rule
    from dllaudit.inputs.files.file import named_file
    from dllaudit.manifest.pruning import without_waivers
    from dllaudit.manifest.shipped import shipped_manifests

    unused: dict[str, set[tuple[int | None, str]]] = {}
    for finding in outcome.findings:
        place = finding.location
        is_own = place and place.path not in shipped_manifests().values()
        if finding.rule is Rule.WAIVER_UNUSED and place and is_own:
            unused.setdefault(place.path, set()).add((place.line, finding.subject or ""))
    return {path: without_waivers(named_file(path).text(), path, unused[path]) for path in unused}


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
    refuse_stray_old_headers(old_headers, previous)
    builds, manifests, consumers, headers, old_headers = (
        list(map(starter.portable, as_list(paths)))
        for paths in (builds, manifests, consumers, headers, old_headers)
    )
    settings = settings_for(python_version, platform, progress, assume)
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

    table: dict[str, str | list[str] | bool] = {
        "build": builds,
        "previous": starter.BASELINE,
        "manifests": [starter.FOLDER, *manifests],
        "consumers": consumers,
        "headers": headers,
        "declared": shared["declared"],
        "assume": list(settings.assume),
    }
    return starter.Starter(
        files={
            starter.BASELINE: snapshot,
            starter.WAIVERS: known.text,
            OWN_FILE: starter.settings_text(table),
        },
        summaries={
            starter.BASELINE: f"{summary(baseline.build)} of {last or 'this build'}",
            starter.WAIVERS: f"waivers for {known.summary}",
            OWN_FILE: "the settings",
        },
        notes=starter.outside_notes([*builds, *manifests, *consumers, *headers]),
    )


def _baseline(
    builds: Paths, previous: str | None, headers: Paths, old_headers: Paths, settings: Settings
) -> Exports:
    """Load the last release with its own headers, or else the build with those that are given."""
    from dllaudit.audit.commands.exports import Exports
    from dllaudit.inputs.builds.load import (
        load_exporting_build,
        load_side_by_side,
        refuse_old_inside,
    )
    from dllaudit.inputs.files.file import expand
    from dllaudit.model.policy import Requirements

    paths, settings = expand(builds), with_layouts(settings)
    if previous is None:
        build, old_headers = load_exporting_build(paths, settings), headers
    elif is_spec(previous):
        # The build says which of the release's wheels is meant.
        build = load_side_by_side([paths, [previous]], settings)[1]
    else:
        refuse_old_inside(previous, paths)
        build = load_exporting_build(previous, settings)
    old = previous or paths[0]
    build.headers = earlier_headers(
        old_headers, headers, old, paths, build, Requirements(), settings
    )
    return Exports(build)
