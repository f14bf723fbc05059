"""The workflow commands of GitHub Actions."""

from collections.abc import Iterator

from dllaudit.reports.ci.annotations import Annotation, annotate, in_workspace
from dllaudit.reports.ci.run import Level, Run
from dllaudit.reports.plain import visible

# What GitHub shows of each kind for one step, and of one message.
_ANNOTATIONS = 10
_MESSAGE_CHARACTERS = 4096


def render(run: Run) -> Iterator[str]:
    errors = [p for p in run.problems if run.fails(p.level)]
    warnings = [p for p in run.problems if p.level is Level.WARNING and not run.fails(p.level)]
    for kind, problems in (("error", errors), ("warning", warnings)):
        for annotation in annotate(problems, _ANNOTATIONS):
            yield f"::{kind} {_properties(annotation)}::{_message(annotation)}\n"
    yield run.verdict_line


def _escaped(text: str, reserved: str = "%\r\n") -> str:
    return text.translate({ord(mark): f"%{ord(mark):02X}" for mark in reserved})


def _properties(annotation: Annotation) -> str:
    file = _escaped(visible(in_workspace(annotation.location.path)), "%\r\n:,")
    line = annotation.location.line or 1
    return f"file={file},line={line},title=dllaudit {annotation.problem.id}"


def _message(annotation: Annotation) -> str:
    text = annotation.text()
    while len(_escaped(text)) > _MESSAGE_CHARACTERS:
        text = f"{text[: min(len(text) - 200, _MESSAGE_CHARACTERS)]}..."
    return _escaped(text)
