"""Runs a command's work, writes its reports, and ends with its exit code."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn, TypeVar

import typer

from dllaudit.api import authoring as api
from dllaudit.cli import console
from dllaudit.cli.files import check_destination, manifest_bytes, protect_inputs, save
from dllaudit.cli.options import AuditReport, Report, WaivingReport
from dllaudit.errors import OutputError
from dllaudit.reports.document import View
from dllaudit.reports.plain import inert, visible
from dllaudit.reports.render import AUDIT_FORMATS, LISTING_FORMATS, FailLevel, format_of, render

if TYPE_CHECKING:
    from dllaudit.audit.results import Verdict

_Outcome = TypeVar("_Outcome")


def deliver(
    work: Callable[..., _Outcome],
    view_of: Callable[[_Outcome], View],
    report: Report,
    *,
    reads_stdin: bool = False,
) -> NoReturn:
    """Call `work` with the keyword `progress`, and report its outcome."""
    shown, complete = report.shown, report.complete
    if shown == "msbuild":
        console.use_oem_code_page()
    fail_on = report.fail_on if isinstance(report, AuditReport) else "error"
    allowed = AUDIT_FORMATS if isinstance(report, AuditReport) else LISTING_FORMATS
    files = {path: format_of(path, allowed) for path in report.outputs}
    summary = os.environ.get("GITHUB_STEP_SUMMARY") if shown == "github" else None
    waivers = report.write_waivers if isinstance(report, WaivingReport) else None
    if waivers and os.path.realpath(waivers) in map(os.path.realpath, files):
        raise OutputError(f"cannot write both a report and the waivers to {waivers}")
    written = [*files, waivers] if waivers else [*files]
    for path in written:
        check_destination(path)
    with console.progress_bar() as progress:
        view = view_of(work(progress=progress))
        protect_inputs([*written, summary] if summary else written, reads_stdin=reads_stdin)
        remarks = []
        if view.verdict and waivers:
            remarks += _write_waivers(view.verdict, waivers, fail_on)
        if view.verdict and isinstance(report, WaivingReport) and report.prune_waivers:
            remarks += _prune_waivers(view.verdict)
        for position, (path, name) in enumerate(files.items()):
            progress(f"Writing {path}", position, len(files))
            save(path, console.encoded(render(view, name, complete=complete, fail_on=fail_on)))
    if summary:
        _append_summary(view, summary)
    if view.brief:
        console.show_text([f"{inert(visible(view.brief))}\n"])
    elif shown is None or shown in ("text", "msbuild"):
        console.show_text(render(view, shown or "text", console.wants_colour(), complete, fail_on))
    else:
        console.show(console.encoded(render(view, shown, complete=complete, fail_on=fail_on)))
    for remark in remarks:
        console.note(remark)
    errors, warnings = view.severities["error"], view.severities["warning"]
    failures = {"never": 0, "warning": errors + warnings}.get(fail_on, errors)
    raise typer.Exit(1 if failures else 0)


def _write_waivers(verdict: "Verdict", path: str, fail_on: FailLevel) -> list[str]:
    """Write the waivers for this run's failures, and return the notes for standard error."""
    update = path if os.path.isfile(path) and os.path.getsize(path) else None
    made = api.waivers(verdict, fail_on=fail_on, update=update)
    save(path, [manifest_bytes(made.text, update)])
    wrote = (
        f"Wrote {path}, which waives {made.summary}. "
        "It applies where the settings or -m name it or its folder."
    )
    return [wrote, *(f"{note}." for note in made.notes)]


def _prune_waivers(verdict: "Verdict") -> list[str]:
    """Take this run's unused waivers out of their manifests, and return the notes to show."""
    pruned = api.pruned_manifests(verdict)
    for path in pruned:
        check_destination(path)
    for path, text in pruned.items():
        save(path, [manifest_bytes(text, path)])
    notes = [f"Removed the unused waivers from {path}." for path in pruned]
    return notes or ["No waiver to remove."]


def _append_summary(view: View, path: str) -> None:
    from dllaudit.reports import markdown

    try:
        with open(path, "ab") as stream:
            # The limit is on all that one step writes, which may be several reports.
            room = max(markdown.SUMMARY_BYTES - stream.tell() - 1, 1)
            stream.writelines(console.encoded([markdown.render(view.document(), room), "\n"]))
    except OSError as error:
        raise OutputError(f"cannot write the job summary {path}: {error.strerror}") from None
