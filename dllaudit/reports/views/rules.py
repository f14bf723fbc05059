"""The report of `rules`."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dllaudit.audit.rules import Entry
from dllaudit.reports.document import Document, Group, Section, View
from dllaudit.reports.views.records import dump

if TYPE_CHECKING:
    from dllaudit.reports.shapes import RulesJson

_TITLES = {"status": "Statuses", "cause": "Causes", "rule": "Rules"}


def view(rules: list[Entry]) -> View:
    data: RulesJson = {
        "schema": 1,
        "rules": [
            {"id": r.value, "kind": r.kind, "meaning": r.meaning, "advice": r.advice} for r in rules
        ],
    }
    return View(lambda: _document(rules), lambda: dump(data), lines=lambda: _lines(rules))


def _lines(rules: list[Entry]) -> Iterator[str]:
    for position, rule in enumerate(rules):
        if position:
            yield "\n"
        yield f"{rule.value} ({rule.kind})\n"
        for text, first in ((rule.meaning, "  "), (rule.advice, "  -> ")):
            yield textwrap.fill(text, 100, initial_indent=first, subsequent_indent=" " * len(first))
            yield "\n"


def _document(rules: list[Entry]) -> Document:
    sections = [
        Section(
            title, [Group("info", r.value, r.meaning, r.advice) for r in rules if r.kind == kind]
        )
        for kind, title in _TITLES.items()
    ]
    return Document("rules", "the catalogue", "info", "Statuses, causes and rules", sections)
