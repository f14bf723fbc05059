"""docs/rules.md, which is written from the catalogue."""

import re

from dllaudit.audit.rules import CATALOGUE, Entry, Rule
from tests.support.cli import ROOT

RULES_PAGE = ROOT / "docs" / "rules.md"

_OPENING = """\
<!-- Written from dllaudit/audit/rules by `python -m tests.docs.examples`. Edit the texts there. -->

# Statuses, causes and rules

This page lists every id that a report can show, and [Terms](reports.md#terms) explains the kinds.
`dllaudit rules ID` also prints what to do about one.
"""
_SECTIONS = {
    "status": "## Statuses",
    "cause": "## Causes",
    "rule": """\
## Rules

The severity is the usual one. An error becomes a warning where the evidence is uncertain or nothing
is known to break, as with an absent DLL that is only delay-loaded.""",
}


def rules_page() -> str:
    parts = [_OPENING]
    for kind, opening in _SECTIONS.items():
        severity = ["Severity"] if kind == "rule" else []
        titles = [kind.capitalize(), *severity, "What it means"]
        rows = [titles, ["---"] * len(titles), *(_cells(e) for e in CATALOGUE if e.kind == kind)]
        parts += [opening + "\n", "".join(f"| {' | '.join(row)} |\n" for row in rows)]
    return "\n".join(parts)


def _cells(entry: Entry) -> list[str]:
    severity = [Rule(entry.value).severity] if entry.kind == "rule" else []
    return [f"`{entry.value}`", *severity, _escaped(entry.meaning)]


def _escaped(text: str) -> str:
    """Outside code, Markdown would take `<windows.h>` for a tag. A bar ends a cell anywhere."""
    return re.sub(r"(`[^`]*`)|<", lambda found: found[1] or "&lt;", text).replace("|", "\\|")
