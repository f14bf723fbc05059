"""Chooses a format, and loads its code only then."""

import os
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from typing import Literal

from dllaudit.errors import OutputError
from dllaudit.prose import count_of
from dllaudit.reports.document import Document, View

Format = Literal["text", "markdown", "html", "json", "sarif", "junit", "github", "msbuild"]
FailLevel = Literal["error", "warning", "never"]

LISTING_FORMATS: tuple[Format, ...] = ("text", "markdown", "html", "json")
AUDIT_FORMATS: tuple[Format, ...] = (*LISTING_FORMATS, "sarif", "junit", "github", "msbuild")
# The longer of two that overlap comes first.
_SUFFIXES: dict[str, Format] = {
    ".html": "html",
    ".htm": "html",
    ".md": "markdown",
    ".markdown": "markdown",
    ".sarif.json": "sarif",
    ".json": "json",
    ".json.gz": "json",
    ".txt": "text",
    ".sarif": "sarif",
    ".xml": "junit",
}


def format_of(path: str, allowed: tuple[Format, ...]) -> Format:
    known = {suffix: name for suffix, name in _SUFFIXES.items() if name in allowed}
    for suffix, name in known.items():
        if os.path.basename(path).lower().endswith(suffix):
            return name
    raise OutputError(f"{path}: its extension names no format; use one of {', '.join(known)}")


def render(
    view: View,
    name: Format,
    colour: bool = False,
    complete: bool = False,
    fail_on: FailLevel = "error",
) -> Iterable[str]:
    """Write the report, in pieces. `complete` lifts the folding of text and Markdown."""
    if fail_on == "warning" and view.severities["warning"] and not view.severities["error"]:
        view = _failing_on_warnings(view)
    if name == "json":
        return view.json()
    if name == "text":
        from dllaudit.reports import terminal

        return view.lines() if view.lines else terminal.render(view.document(), colour, complete)
    if name == "markdown" and view.markdown:
        return view.markdown()
    if name == "markdown":
        from dllaudit.reports import markdown

        return [markdown.render(view.document(), None if complete else markdown.COMMENT_CHARACTERS)]
    if name == "html":
        from dllaudit.reports import html

        return html.render(view.document())
    from dllaudit.reports.ci.run import Run

    run = Run(view, warnings_fail=fail_on == "warning", never_fails=fail_on == "never")
    pieces: Iterable[str] = import_module(f"dllaudit.reports.ci.{name}").render(run)
    return pieces


def _failing_on_warnings(view: View) -> View:
    """Turn the verdict into FAIL, so that no report says PASS above an exit code of 1."""

    headline = (
        f"Found {count_of(view.severities['warning'], 'warning')}, and --fail-on allows none."
    )

    def document() -> Document:
        passing = view.document()
        sections = [
            replace(section, is_aside=False)
            if any(group.tone == "warn" for group in section.groups)
            else section
            for section in passing.sections
        ]
        return replace(passing, tone="fail", headline=headline, sections=sections)

    return replace(view, document=document, headline=lambda: headline)
