"""Lines that MSBuild and Visual Studio list as errors and warnings."""

import os
from collections.abc import Iterator

from dllaudit.reports.ci.annotations import annotate
from dllaudit.reports.ci.run import Level, Run
from dllaudit.reports.plain import visible

_LINES = 100


def render(run: Run) -> Iterator[str]:
    for annotation in annotate((p for p in run.problems if p.level <= Level.WARNING), _LINES):
        problem, location = annotation.problem, annotation.location
        # Visual Studio resolves a relative path from the project, not from the working folder.
        origin = visible(os.path.abspath(location.path))
        # An error line fails the build whatever the exit code is.
        kind = "error" if run.fails(problem.level) and not run.never_fails else "warning"
        code = "DLLAUDIT_" + problem.id.upper().replace("-", "_")
        yield f"{origin}({location.line or 1},1): {kind} {code}: {annotation.text(' | ')}\n"
    yield run.verdict_line
