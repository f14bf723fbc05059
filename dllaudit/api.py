"""The Python API: paths in, outcomes out. The command line is a thin layer over it.

Each function imports what it needs when it is called, as imports are most of a short run's time.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.progress import Progress, silent

if TYPE_CHECKING:
    from dllaudit.audit.find import Search
    from dllaudit.audit.results import Audit
    from dllaudit.inputs.files import PathLike
    from dllaudit.inputs.needs import Consumer
    from dllaudit.reports.render import Format

    Paths = PathLike | Iterable[PathLike]


def _load_needs(manifests: Paths, consumers: Paths, progress: Progress) -> list[Consumer]:
    loaded = []
    if manifests:
        from dllaudit.manifest.read import load_manifests

        loaded += load_manifests(manifests)
    if consumers:
        from dllaudit.inputs.consumers import load_consumers

        loaded += load_consumers(consumers, progress)
    return loaded


def _with_headers(audit: Audit, headers: Paths, manifests: list[Consumer]) -> Audit:
    return audit


def check(
    builds: Paths,
    manifests: Paths = (),
    consumers: Paths = (),
    *,
    assume: Sequence[str] = (),
    headers: Paths = (),
    progress: Progress = silent,
) -> Audit:
    """Hold a build against manifests and against the binaries or objects of consumers."""
    from dllaudit.audit.check import check as run
    from dllaudit.inputs.load import load_build

    needs = _load_needs(manifests, consumers, progress)
    return _with_headers(run(load_build(builds, progress), needs, assume, progress), headers, needs)


def find(pattern: str, builds: Paths, *, progress: Progress = silent) -> Search:
    """Find the exports that a selector selects, or else those with `pattern` in their name."""
    from dllaudit.audit.find import find as run
    from dllaudit.inputs.load import load_build

    return run(pattern, load_build(builds, progress))


def explain(
    log: PathLike | bytes,
    builds: Paths,
    manifests: Paths = (),
    *,
    headers: Paths = (),
    progress: Progress = silent,
) -> Audit:
    """Explain the failures in a link log, which is given as its path or as its bytes."""
    from dllaudit.audit import explain as explaining
    from dllaudit.formats.link_log import read_log
    from dllaudit.formats.text import decode_text
    from dllaudit.inputs.files import blaming, single_file
    from dllaudit.inputs.load import load_build

    path = "standard input" if isinstance(log, bytes) else os.fspath(log)
    with blaming(path):
        text = decode_text(log)[0] if isinstance(log, bytes) else single_file(path).text()
    failures = read_log(text)
    explaining.require_failures(failures, path)
    macros = _load_needs(manifests, (), progress)
    audit = explaining.explain(failures, path, load_build(builds, progress))
    return _with_headers(audit, headers, macros)


def deps(
    target: Paths, builds: Paths = (), *, assume: Sequence[str] = (), progress: Progress = silent
) -> Audit:
    """Follow the imports and forwarders of every binary in `target`."""
    from dllaudit.audit.deps import deps as run
    from dllaudit.inputs.files import IMAGE_SUFFIXES
    from dllaudit.inputs.load import load_build

    loaded = load_build(target, progress, IMAGE_SUFFIXES)
    return run(loaded, load_build(builds, progress, IMAGE_SUFFIXES) if builds else None, assume)


class CapturedManifest(NamedTuple):
    text: str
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
    assume: Sequence[str] = (),
    progress: Progress = silent,
) -> CapturedManifest:
    """The text of a manifest for a consumer. With `update`, that manifest's text, refreshed."""
    from dllaudit.audit.capture import capture as run
    from dllaudit.audit.results import count_of
    from dllaudit.inputs.consumers import load_consumers
    from dllaudit.inputs.files import base_name, expand, single_file
    from dllaudit.inputs.load import load_build
    from dllaudit.inputs.operators import load_operators
    from dllaudit.inputs.system import without_api_sets
    from dllaudit.manifest.write import update_manifest, write_manifest

    sources, providers = expand(sources), expand(providers)
    consumers = load_consumers(sources, progress, as_one=True)
    consumers += [load_operators(operators, providers)] if operators else []
    found = run(consumers, load_build(providers, progress) if providers else None, list(assume))
    # Names without their folders, so that a manifest is the same on every machine.
    words = [base_name(path) for path in sources[:8]] + ["..."] * (len(sources) > 8)
    words += [f"--operators {base_name(operators)}"] if operators else []
    words += [f"--provider {base_name(path)}" for path in providers]
    words += [f"--assume {dll}" for dll in assume] + ([f"--name {name}"] if name else [])
    omitted = {
        "not in the provider": found.left_out,
        "assumed to be present": without_api_sets(found.assumed),
    }
    notes = [
        f"Left out, {why}: {', '.join(sorted(names))}" for why, names in omitted.items() if names
    ]
    header = [f"Made by: dllaudit capture {' '.join(words)}", *notes]
    if update:
        text = update_manifest(single_file(update).text(), update, found.needs, header)
    else:
        text = write_manifest(name or consumers[0].name, found.needs, header)
    distinct = {((need.dll or "").lower(), need.selector.text) for need in found.needs}
    return CapturedManifest(text, count_of(len(distinct), "symbol"), notes[: bool(found.left_out)])


def render(outcome: Audit | Search, format: Format = "text") -> str:
    """The report that the command line would write for this outcome."""
    from dllaudit.audit.results import Audit
    from dllaudit.reports import render as formats
    from dllaudit.reports.views import audit, find

    view = audit.view(outcome) if isinstance(outcome, Audit) else find.view(outcome)
    return "".join(formats.render(view, format))
