"""Keeps text from a binary or a manifest as text."""

import re
from collections.abc import Iterable

from dllaudit.names.contrast import Marked, Span

_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Azure Pipelines and GitHub Actions obey these anywhere in a line.
_LOG_COMMAND = re.compile(r"##(?=(?:vso)?\[)")
# MSBuild fails a build on any line of this shape, which `void Error::what()` has.
_MSBUILD_ERROR = re.compile(
    r"\s*(?:(?:[a-z]?:)?[^:]*:)?(?:[^:]* )?(?:error|warning)(?: +[^: ]*)?\s*:", re.IGNORECASE
)
# Neither a workflow command nor an MSBuild error can start so.
_GUARD = "|:: "


def visible(text: str) -> str:
    """Escape control characters, so that none can end a line or steer a terminal."""
    if not text.isprintable():
        text = _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)
    return _LOG_COMMAND.sub(r"#\\x23", text) if "##" in text else text


def inert(line: str) -> str:
    """Guard a line that a CI system would take for a command or for an error."""
    lowered = line.lower()
    if line.lstrip().startswith("::") or (
        ("error" in lowered or "warning" in lowered) and _MSBUILD_ERROR.match(line)
    ):
        return _GUARD + line.removeprefix(" " * len(_GUARD))
    return line


def prose_spans(prose: str) -> list[Span]:
    """Split prose into spans, with code marked. A name's stray backtick leaves it all plain."""
    parts = prose.split("`")
    if len(parts) % 2 == 0:
        return [Span(prose)]
    return [Span(part, position % 2 == 1) for position, part in enumerate(parts) if part]


def unmarked(prose: str) -> str:
    """Render prose for a place that cannot set code apart, such as a chart's label."""
    return text_of(prose_spans(prose))


def text_of(spans: Iterable[Span]) -> str:
    return "".join([span.text for span in spans])


def underline(spans: Marked) -> str:
    """Draw carets under the marked spans."""
    return "".join(
        [("^" if marked else " ") * len(visible(text)) for text, marked in spans]
    ).rstrip()
