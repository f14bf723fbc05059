"""The catalogue of statuses, causes and rules. It feeds `rules`, the reports and the docs."""

from dllaudit.audit.rules.causes import SOURCE_CAUSES, Cause
from dllaudit.audit.rules.entry import BROKEN, Check, Entry, KeyedBy, Status
from dllaudit.audit.rules.findings import Rule

__all__ = [
    "BROKEN",
    "CATALOGUE",
    "SOURCE_CAUSES",
    "Cause",
    "Check",
    "Entry",
    "KeyedBy",
    "Rule",
    "Status",
]

CATALOGUE: list[Entry] = [*Status, *Cause, *Rule]
