"""Chooses a format, and loads its code only then."""

import os
from collections.abc import Iterable
from typing import Literal

from dllaudit.errors import OutputError
from dllaudit.reports.document import View

Format = Literal["text", "markdown", "html", "json", "sarif", "junit", "github", "msbuild"]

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


def render(view: View, name: Format, colour: bool = False, complete: bool = False) -> Iterable[str]:
    """The report, in pieces. `complete` lifts the folding of text and Markdown."""
    if name == "json":
        return view.json()
    if name == "text":
        from dllaudit.reports import terminal

        return view.lines() if view.lines else terminal.render(view.document(), colour, complete)
    if name == "markdown":
        from dllaudit.reports import markdown

        return [markdown.render(view.document(), None if complete else markdown.COMMENT_CHARACTERS)]
    if name == "html":
        from dllaudit.reports import html

        return html.render(view.document())
    from dllaudit.reports.ci import RENDERERS

    return RENDERERS[name](view.document())
