"""The commands that write a report: their arguments, their help, and the API call of each."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from dllaudit.api import commands as api
from dllaudit.cli import console
from dllaudit.cli.delivery import deliver
from dllaudit.cli.options import (
    Allow,
    Assume,
    AuditReport,
    Builds,
    Consumers,
    Declared,
    Fetching,
    Headers,
    Layouts,
    ListingFormat,
    ListingReport,
    Loading,
    Manifests,
    Needs,
    OldestWindows,
    OldHeaders,
    Outputs,
    ReleaseAllow,
    WaivingReport,
    builds_argument,
    keywords,
    repeatable,
)
from dllaudit.errors import InputError
from dllaudit.reports.document import View
from dllaudit.reports.render import LISTING_FORMATS, format_of


def check(
    builds: Builds,
    *,
    needs: Needs,
    headers: Headers,
    declared: Declared = False,
    layouts: Layouts,
    fetching: Fetching,
    report: WaivingReport,
) -> None:
    """Does this build export what its consumers need?

    It also compares each DLL with its import library and with the limit of 65,535 exports.

    \b
    Examples:
      dllaudit check build/Release --headers include
      dllaudit check build/bin build/lib -m consumers.toml -o report.html -o report.md
      dllaudit check mylib-2.0-win_amd64.whl -c my_ext.pyd --assume "cudart*.dll"
      dllaudit check build/Release -m consumers.toml --headers include -f msbuild
    """
    from dllaudit.reports.views.audit import view

    shared = keywords(needs, layouts, fetching, headers=headers, declared=declared)
    deliver(partial(api.check, builds, **shared), view, report)


def explain(
    log: Annotated[
        str,
        Argument(metavar="LOG", help="The linker's output or the loader's message. - reads stdin."),
    ],
    builds: Annotated[
        list[str] | None,
        Argument(
            metavar="[BUILD...]", help="The library or your objects. A link log can do without."
        ),
    ] = None,
    *,
    manifests: Manifests,
    headers: Headers,
    loading: Loading,
    fetching: Fetching,
    report: AuditReport,
) -> None:
    """Why did this link or load fail?

    Reads the output of link.exe, lld-link and GNU ld, and also Python's tracebacks, exit codes
    and the loader's dialogs.
    Exits with 1 when it has failures to explain, and with 2 when the log has none. A manifest only
    lends its [macros] to --headers.

    \b
    Examples:
      dllaudit explain build.log mylib/bin mylib/lib
      dllaudit explain traceback.txt --env .venv
      cmake --build . 2>&1 | dllaudit explain - mylib/lib --headers mylib/include
    """
    from dllaudit.reports.views.deps import view

    source = console.read_input() if log == "-" else log
    shared = keywords(loading, fetching, manifests=manifests, headers=headers)
    work = partial(api.explain, source, builds or (), **shared)
    deliver(work, view, report, reads_stdin=log == "-")


def deps(
    target: Annotated[
        str | None,
        Argument(
            metavar="[TARGET]",
            help="A binary, a folder or a wheel. With --env, also a module or a package.",
        ),
    ] = None,
    builds: Annotated[
        list[str] | None, Argument(metavar="[BUILD...]", help="Where the target's other DLLs are.")
    ] = None,
    *,
    manifests: Manifests,
    assume: Assume,
    headers: Headers,
    loading: Loading,
    fetching: Fetching,
    report: WaivingReport,
) -> None:
    """Will this binary, or every binary in this folder or wheel, load?

    Reports what would end in WinError 126, 127 or 193, with the chain that leads there.

    \b
    Examples:
      dllaudit deps mylib-2.0-win_amd64.whl
      dllaudit deps torchaudio --env .venv
      dllaudit deps plugin.dll --host app.exe --path libs --assume nvcuda.dll
    """
    from dllaudit.reports.views.deps import view

    shared = keywords(loading, fetching, manifests=manifests, assume=assume, headers=headers)
    deliver(partial(api.deps, target, builds or (), **shared), view, report)


def diff(
    old: Annotated[
        str, Argument(metavar="[OLD]", help="The earlier build: a DLL, folder, wheel or snapshot.")
    ] = "",
    new: Annotated[str, Argument(metavar="[NEW]", help="The later build.")] = "",
    *,
    needs: Needs,
    headers: Headers,
    old_headers: OldHeaders,
    layouts: Layouts,
    fetching: Fetching,
    allow: Allow = None,
    notes: Annotated[
        bool, Option("--notes", help="Write a changelog's section in place of the report.")
    ] = False,
    report: WaivingReport,
) -> None:
    """What changed between two builds, and whom does it break?

    With consumers, only what they use fails. Without any, every public name that is no longer
    exported is a break, and so is a broken layout.

    \b
    Examples:
      dllaudit diff baseline.json.gz build/Release -o changes.html
      dllaudit diff mylib-1.0-win_amd64.whl mylib-2.0-win_amd64.whl -m manifests
    """
    from dllaudit.audit.commands.diff import Diff
    from dllaudit.prose import count_of
    from dllaudit.reports.views.diff import notes_view, view

    def as_notes(changes: Diff) -> View:
        if count := changes.errors_besides_changes:
            left_out = count_of(count, "failure")
            console.note(f"The notes leave out {left_out}. Run without --notes for the report.")
        return notes_view(changes, complete=report.complete)

    shared = keywords(needs, layouts, fetching, headers=headers, old_headers=old_headers)
    work = partial(api.diff, old, new, allow=allow, **shared)
    deliver(work, as_notes if notes else view, report)


def matrix(
    builds: Annotated[
        list[str],
        Argument(
            metavar="BUILD...",
            help="The builds to try. A range such as pypi:NAME>=1 gives one for each release.",
        ),
    ],
    needs: Needs,
    headers: Headers,
    layouts: Layouts,
    fetching: Fetching,
    report: WaivingReport,
) -> None:
    """Which consumer works with which build?

    \b
    Examples:
      dllaudit matrix "pypi:torch>=2.0" -c dist/my_extension.whl
      dllaudit matrix wheels/mylib-*.whl -c my_ext.pyd
      dllaudit matrix v1.json.gz v2.json.gz build/Release -m manifests -o matrix.html
    """
    from dllaudit.reports.views.matrix import view

    work = partial(api.matrix, builds, **keywords(needs, layouts, fetching, headers=headers))
    deliver(work, view, report)


def budget(
    builds: Builds,
    export_all: Annotated[
        bool,
        Option(
            "--export-all",
            help="Take objects or static libraries, and predict CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS.",
        ),
    ] = False,
    previous: Annotated[
        str | None, Option("--previous", metavar="OLD", help="Show what grew since this build.")
    ] = None,
    *,
    drop: Annotated[
        list[str],
        repeatable(
            "--drop",
            metavar="SELECTOR",
            help="Show what removing these exports saves, and whom it breaks. Repeatable.",
        ),
    ],
    needs: Needs,
    headers: Headers,
    fetching: Fetching,
    report: WaivingReport,
) -> None:
    """How near is each DLL to 65,535 exports, what fills it, and what can go?

    It starts with a plan: the changes that save most, and whom they would break. Given consumers,
    it also shows what none of them uses. With --drop it exits with 1 if that breaks anyone.

    \b
    Examples:
      dllaudit budget build/Release -m manifests -o budget.html
      dllaudit budget build/Release --drop "mylib::detail::*" -c my_ext.pyd
      dllaudit budget --export-all build/CMakeFiles/mylib.dir
    """
    from dllaudit.reports.views.budget import view

    shared = keywords(needs, fetching, headers=headers, drop=drop, previous=previous)
    work = partial(api.budget, builds, export_all=export_all, **shared)
    deliver(work, view, report)


def release(
    builds: Annotated[
        list[str], builds_argument("The artifacts of the release, such as its wheels.")
    ],
    previous: Annotated[
        str | None, Option("--previous", metavar="OLD", help="The last release, or its snapshot.")
    ] = None,
    windows: OldestWindows = None,
    allow: ReleaseAllow = None,
    *,
    needs: Needs,
    headers: Headers,
    old_headers: OldHeaders,
    declared: Declared = False,
    layouts: Layouts,
    fetching: Fetching,
    report: WaivingReport,
) -> None:
    """May we ship?

    Goes through a checklist, whose Markdown pastes into a release issue as a task list.
    With --previous, a public break fails unless the version numbers or --allow permit it.

    \b
    Examples:
      dllaudit release dist/*.whl --previous baseline.json.gz -m manifests -o release.md
    """
    from dllaudit.reports.views.release import view

    shared = keywords(
        needs, layouts, fetching, headers=headers, old_headers=old_headers, declared=declared
    )
    work = partial(api.release, builds, previous=previous, windows=windows, allow=allow, **shared)
    deliver(work, view, report)


def find(
    pattern: Annotated[str, Argument(metavar="PATTERN", help="A selector, or any part of a name.")],
    builds: Builds,
    consumers: Consumers,
    headers: Headers,
    fetching: Fetching,
    report: ListingReport,
) -> None:
    """Is this exported, by which DLL, and which .lib do I link?

    Exits with 1 if nothing matches, or a release could not be fetched. With --headers it says why
    a declared name is not exported, and with -c who uses each match.

    \b
    Examples:
      dllaudit find "mylib::Widget::draw" build/Release
      dllaudit find "mylib::resize(size_t, const std::string&)" mylib.dll
      dllaudit find "mylib::detail::*" mylib-1.0-win_amd64.whl
      dllaudit find THPLayoutType "pypi:torch>=2.0"
    """
    from dllaudit.reports.views.find import view

    shared = keywords(fetching, consumers=consumers, headers=headers)
    deliver(partial(api.find, pattern, builds, **shared), view, report)


def exports(
    builds: Builds,
    readable: Annotated[
        bool, Option("--readable", help="Spell names as a header would. Slower on large DLLs.")
    ] = False,
    *,
    headers: Headers,
    layouts: Layouts,
    fetching: Fetching,
    report: ListingReport,
) -> None:
    """What is exported?

    The JSON form is a snapshot, which every command takes in place of the build. It holds
    layouts and what the build's own headers declare too, unless --names-only is given.

    \b
    Examples:
      dllaudit exports mylib.dll --readable
      dllaudit exports build/Release -o baseline.json.gz
    """
    from dllaudit.audit.commands.exports import Exports
    from dllaudit.reports.views.exports import summary, view, without_types

    formats = [report.shown, *(format_of(path, LISTING_FORMATS) for path in report.outputs)]
    # Only a snapshot shows what layouts and headers say.
    if "json" not in formats:
        headers, layouts.names_only = [], True

    def as_listing(found: Exports) -> View:
        build, listing = found.build, view(found, readable)
        # Whoever saves a snapshot does not want 60,000 lines on the screen as well.
        if report.outputs and report.shown is None:
            listing.brief = f"Wrote {summary(build)} to {', '.join(report.outputs)}"
            if build.unreadable:
                listing.brief += f"; {len(build.unreadable):,} could not be read"
            listing.brief += "".join(f"; {note}" for note in without_types(build))
        return listing

    work = partial(api.exports, builds, **keywords(layouts, fetching, headers=headers))
    deliver(work, as_listing, report)


def headers(
    files: Annotated[list[str], Argument(metavar="HEADER...", help="Headers, or folders of them.")],
    builds: Annotated[
        list[str],
        repeatable(
            "--build", metavar="BUILD", help="The build that should export them. Repeatable."
        ),
    ],
    needs: Needs,
    fetching: Fetching,
    report: ListingReport,
) -> None:
    """Which declarations of this header are exported?

    It lists those that are not exported, and with --all the rest.

    \b
    Examples:
      dllaudit headers include/mylib/widget.h --build build/Release -m manifests
    """
    from dllaudit.reports.views.headers import view

    work = partial(api.headers, files, builds, **keywords(needs, fetching))
    deliver(work, view, report)


def rules(
    name: Annotated[str | None, Argument(metavar="[ID]", help="A status, cause or rule.")] = None,
    shown: ListingFormat = None,
    *,
    outputs: Outputs,
) -> None:
    """What does this status, cause or rule mean?

    \b
    Examples:
      dllaudit rules
      dllaudit rules needs-dllimport
    """
    from dllaudit.audit.rules import CATALOGUE
    from dllaudit.reports.views.rules import view

    chosen = [rule for rule in CATALOGUE if name is None or rule.value == name.lower()]
    if name and not chosen:
        from rapidfuzz import fuzz

        closest = max(CATALOGUE, key=lambda rule: fuzz.WRatio(rule.value, name.lower()))
        raise InputError(f"no status, cause or rule is called '{name}'; did you mean '{closest}'?")
    deliver(lambda progress: chosen, view, ListingReport(shown=shown, outputs=outputs))
