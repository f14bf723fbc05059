"""The steps with which the API's functions start: settings, needs and headers."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from dllaudit.errors import InputError
from dllaudit.model.paths import Paths, as_list
from dllaudit.settings import Progress, Settings, Wheels

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet
    from dllaudit.model.build import Build, BuildHeaders
    from dllaudit.model.needs import Consumer
    from dllaudit.model.paths import PathLike
    from dllaudit.model.policy import Requirements


Names = str | Iterable[str]


def settings_for(
    python_version: str | None,
    platform: str | None,
    progress: Progress,
    assume: Names = (),
    today: date | None = None,
    declared: bool = False,
) -> Settings:
    """Gather the keywords that most functions take."""
    wheels = Wheels((python_version,) if python_version else (), (platform,) if platform else ())
    return Settings(
        assume=tuple(as_list(assume)),
        today=today or date.today(),
        progress=progress,
        declared=declared,
        wheels=wheels,
    )


def with_layouts(settings: Settings, names_only: bool = False, pdb: Paths = ()) -> Settings:
    """Have virtual tables and PDBs read, unless only names are wanted."""
    from dllaudit.inputs.files.file import expand

    return settings if names_only else replace(settings, layouts=True, pdbs=tuple(expand(pdb)))


def with_wheels_of(consumers: list[Consumer], settings: Settings) -> Settings:
    """Default the wheels of `pypi:` builds to the consumers' Python and machine."""
    from dllaudit.inputs.builds.pypi.spec import with_wheels_for

    return with_wheels_for(
        settings, (binary for consumer in consumers for binary in consumer.binaries)
    )


def load_requirements(manifests: Paths, consumers: Paths, settings: Settings) -> Requirements:
    from dllaudit.model.policy import Requirements

    policies, given = [], []
    if manifests:
        from dllaudit.manifest.read import load_manifests, manifest_paths

        policies = load_manifests(manifest_paths(manifests))
    if consumers:
        from dllaudit.inputs.consumers.load import load_consumers

        given = load_consumers(consumers, settings)
    return Requirements([policy.owner for policy in policies if policy.owner] + given, policies)


def load_needs(
    manifests: Paths, consumers: Paths, settings: Settings
) -> tuple[Requirements, Settings]:
    """Load the manifests and consumers, and return them with the settings for the builds."""
    needs = load_requirements(manifests, consumers, settings)
    settings = with_wheels_of(needs.consumers, settings)
    # Whatever is read after the consumers is a build.
    return needs, replace(settings, assume=(*settings.assume, *needs.assumed), inner_classes=False)


def header_set(paths: Paths, requirements: Requirements, settings: Settings) -> HeaderSet:
    """Load headers, with the export macros and the typedefs that the manifests state."""
    from dllaudit.inputs.headers.header_set import load_headers

    macros = {macro.name for policy in requirements.policies for macro in policy.macros.values()}
    return replace(load_headers(paths, macros, settings), types=requirements.types)


def optional_headers(
    paths: Paths, requirements: Requirements, settings: Settings
) -> HeaderSet | None:
    return header_set(paths, requirements, settings) if paths else None


def refuse_stray_old_headers(old_headers: Paths, previous: PathLike | None) -> None:
    if old_headers and not previous:
        raise InputError("--old-headers needs the last release: give it with --previous")


def earlier_headers(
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
        return as_given(header_set(given, requirements, settings))
    return headers_beside(expand(new_headers), os.fspath(old), new) or build.headers


def assign_headers(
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
