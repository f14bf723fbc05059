"""Renders the outcome of any API function. The command line imports only the view it needs."""

from collections.abc import Callable
from typing import Any, get_args

from dllaudit.audit.commands.budget import Budgets
from dllaudit.audit.commands.deps import Deps
from dllaudit.audit.commands.diff import Diff
from dllaudit.audit.commands.exports import Exports
from dllaudit.audit.commands.find import ReleaseSearch, Search
from dllaudit.audit.commands.fix import Patch
from dllaudit.audit.commands.headers import HeaderListing
from dllaudit.audit.commands.matrix import Matrix
from dllaudit.audit.commands.module_definition import DefFile
from dllaudit.audit.commands.release import Release
from dllaudit.audit.results import Audit
from dllaudit.errors import OutputError
from dllaudit.reports.document import View
from dllaudit.reports.patch import unified_diff
from dllaudit.reports.render import AUDIT_FORMATS, FailLevel, Format, render
from dllaudit.reports.views import (
    audit,
    budget,
    deps,
    diff,
    exports,
    find,
    headers,
    matrix,
    release,
)

_VIEWS: dict[type, Callable[[Any], View]] = {
    Audit: audit.view,
    Budgets: budget.view,
    DefFile: audit.view,
    Deps: deps.view,
    Diff: diff.view,
    Exports: exports.view,
    HeaderListing: headers.view,
    Matrix: matrix.view,
    Release: release.view,
    ReleaseSearch: find.view,
    Search: find.view,
}


def render_outcome(outcome: object, name: Format, fail_on: FailLevel) -> str:
    """Check the arguments, as no parser has, and return the whole report."""
    if name not in AUDIT_FORMATS:
        raise OutputError(f"{name!r} is no format; use one of {', '.join(AUDIT_FORMATS)}")
    if fail_on not in (levels := get_args(FailLevel)):
        raise OutputError(f"{fail_on!r} is no level to fail on; use one of {', '.join(levels)}")
    if isinstance(outcome, Patch):
        if name != "text":
            raise OutputError(f"a patch cannot be written as {name}; its only format is text")
        # Each header has its own encoding, and this way its bytes can be had back.
        return b"".join(unified_diff(outcome.edits)).decode("utf-8", "surrogateescape")
    if view := _VIEWS.get(type(outcome)):
        return "".join(render(view(outcome), name, fail_on=fail_on))
    known = ", ".join(kind.__name__ for kind in _VIEWS)
    raise OutputError(f"{type(outcome).__name__} has no report; these have: {known}")
