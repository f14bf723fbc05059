"""The Python API: paths in, outcomes out. The command line is a thin layer over it.

Each function imports what it needs when it is called, as imports are most of a short run's time.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from dllaudit.progress import Progress, silent

if TYPE_CHECKING:
    from dllaudit.audit.find import Search
    from dllaudit.audit.results import Audit
    from dllaudit.inputs.files import PathLike
    from dllaudit.reports.render import Format

    Paths = PathLike | Iterable[PathLike]


def check(
    builds: Paths, manifests: Paths = (), *, assume: Sequence[str] = (), progress: Progress = silent
) -> Audit:
    from dllaudit.audit.check import check as run
    from dllaudit.inputs.load import load_build
    from dllaudit.manifest.read import load_manifests

    consumers = load_manifests(manifests)
    return run(load_build(builds, progress), consumers, assume, progress)


def find(pattern: str, builds: Paths, *, progress: Progress = silent) -> Search:
    """Find the exports that a selector selects, or else those with `pattern` in their name."""
    from dllaudit.audit.find import find as run
    from dllaudit.inputs.load import load_build

    return run(pattern, load_build(builds, progress))


def render(outcome: Audit | Search, format: Format = "text") -> str:
    """The report that the command line would write for this outcome."""
    from dllaudit.audit.results import Audit
    from dllaudit.reports import render as formats
    from dllaudit.reports.views import audit, find

    view = audit.view(outcome) if isinstance(outcome, Audit) else find.view(outcome)
    return "".join(formats.render(view, format))
