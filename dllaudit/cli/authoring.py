"""Commands that write a project's settings, a manifest, a .def file or a patch."""

import os
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from dllaudit.api import authoring as api
from dllaudit.cli import console
from dllaudit.cli.files import (
    check_destination,
    holds,
    manifest_bytes,
    protect_inputs,
    save,
    save_new,
)
from dllaudit.cli.options import (
    Assume,
    Builds,
    Declared,
    Fetching,
    Headers,
    Needs,
    OldHeaders,
    keywords,
)
from dllaudit.errors import OutputError


def init(
    builds: Annotated[
        list[str], Argument(metavar="BUILD...", help="Where your build puts its DLLs or packages.")
    ],
    previous: Annotated[
        str | None,
        Option("--previous", metavar="OLD", help="The last release. Without it, this build is."),
    ] = None,
    *,
    needs: Needs,
    headers: Headers,
    old_headers: OldHeaders,
    fetching: Fetching,
) -> None:
    """Set up the gate in this folder.

    Writes dllaudit.toml, a snapshot of the last release and the waivers for today's failures, so
    that `dllaudit check` and `dllaudit release` pass until something new breaks. It overwrites
    nothing.

    \b
    Examples:
      dllaudit init build/Release --headers include
      dllaudit init "dist/*.whl" --previous pypi:mylib==1.4.0
    """
    from dllaudit.reports.plain import inert, visible

    with console.progress_bar() as progress:
        shared = keywords(needs, fetching, headers=headers, old_headers=old_headers)
        made = api.init(builds, previous=previous, **shared, progress=progress)
    save_new({path: text.encode() for path, text in made.files.items()})
    lines = [f"Wrote {len(made.files)} files."]
    lines += [f"  {path}: {summary}." for path, summary in made.summaries.items()]
    lines += made.notes
    lines.append("Read the waivers, and commit these three files.")
    lines.append("`dllaudit check` and `dllaudit release` now pass until something new breaks.")
    console.show_text(f"{inert(visible(line))}\n" for line in lines)


def capture(
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="SOURCE...",
            help="A consumer's binaries, folder, wheel, objects, static library, link log or .def.",
        ),
    ] = None,
    providers: Annotated[
        list[str] | None,
        Option(
            "--provider",
            metavar="BUILD",
            help="Keep only what is needed from this build. Repeatable.",
        ),
    ] = None,
    operators: Annotated[
        str | None,
        Option(
            "--operators", metavar="FILE", help="A list of PyTorch's aten:: operators to capture."
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write the manifest to this file."),
    ] = None,
    update: Annotated[
        str | None,
        Option("--update", metavar="FILE", help="Refresh this manifest, keeping what you added."),
    ] = None,
    name: Annotated[str | None, Option("--name", help="The consumer's name in reports.")] = None,
    *,
    assume: Assume,
    fetching: Fetching,
) -> None:
    """Write the manifest for this consumer.

    \b
    Examples:
      dllaudit capture my_ext.pyd --provider mylib/bin -o my_ext.toml
      dllaudit capture build/*.obj --provider mylib/bin --update my_ext.toml
      dllaudit capture --operators ops.txt --provider torch-2.1.0-cp311-cp311-win_amd64.whl
    """
    if not sources and not operators:
        raise BadParameter("give a SOURCE, or --operators")
    destination = output or update
    if destination:
        check_destination(destination)
    with console.progress_bar() as progress:
        manifest = api.capture(
            sources or (),
            providers or (),
            operators=operators,
            update=update,
            name=name,
            assume=assume,
            **keywords(fetching),
            progress=progress,
        )
    protect_inputs([output] if output else [], updated=update)
    data = manifest_bytes(manifest.text, update)
    if destination:
        save(destination, [data])
        console.note(f"Wrote {manifest.summary} to {destination}.")
    else:
        console.show([data])
    for note in manifest.notes:
        console.note(note)


def def_(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...",
            help="Objects, static libraries or folders of them, or a DLL. @FILE lists one a line.",
        ),
    ],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write this file, unless it is unchanged."),
    ] = None,
    dll: Annotated[
        str | None,
        Option("--dll", metavar="NAME", help="The DLL's name, where the inputs name several."),
    ] = None,
    *,
    needs: Needs,
    headers: Headers,
    declared: Declared = False,
    fetching: Fetching,
) -> None:
    """Write the .def file for these objects, or for this DLL.

    For objects it lists what they define, without inline functions and templates. [public] narrows
    that, and with -m, -c or --headers it holds only the needs. For a DLL it lists the exports, from
    which `lib /def` makes an import library. Exits with 1, and writes nothing, if a need is
    undefined or the limit of 65,535 is passed.

    \b
    Examples:
      dllaudit def build/CMakeFiles/mylib.dir -o mylib.def
      dllaudit def @objects.txt --headers include -o mylib.def
      dllaudit def vendor.dll -o vendor.def
    """
    from dllaudit.prose import count_of
    from dllaudit.reports.render import render
    from dllaudit.reports.views.audit import view

    with console.progress_bar() as progress:
        shared = keywords(needs, fetching, headers=headers, declared=declared, dll=dll)
        made = api.module_definition(sources, **shared, progress=progress)
    protect_inputs([output] if output else [])
    if not made.passed or made.findings:
        for line in "".join(render(view(made), "text", complete=False)).splitlines():
            console.note(line)
    else:
        for gap in made.not_checked:
            console.note(f"Not checked: {gap}.")
    if not made.passed:
        raise Exit(1)
    data, exports = made.text.encode(), count_of(len(made.symbols), "export")
    if output is None:
        console.show([data])
    elif holds(output, data):
        console.note(f"{output} is up to date, with {exports}.")
    else:
        check_destination(output)
        save(output, [data])
        console.note(f"Wrote {exports} to {output}.")


def fix(
    builds: Builds,
    headers: Headers,
    needs: Needs,
    fetching: Fetching,
    declared: Declared = False,
    apply: Annotated[
        bool, Option("--apply", help="Also write the changes to the headers.")
    ] = False,
) -> None:
    """Print the patch that exports what is missing.

    Its paths are relative to DIR. Exits with 1 if something fails that the patch does not mend.

    \b
    Examples:
      dllaudit fix build/Release --headers include
      dllaudit fix build/Release -m consumers.toml --headers include > export.patch
      dllaudit fix build/Release -c build.log --headers include --apply
    """
    from dllaudit.names.linker_name import readable
    from dllaudit.prose import count_of
    from dllaudit.reports.patch import unified_diff

    with console.progress_bar() as progress:
        shared = keywords(needs, fetching, headers=headers, declared=declared)
        patch = api.fix(builds, **shared, progress=progress)
    protect_inputs()
    if apply:
        for edit in patch.edits:
            if not os.path.isfile(edit.path):
                raise OutputError(f"cannot write {edit.path}: unpack the wheel to change it")
            check_destination(edit.path)
        for edit in patch.edits:
            save(edit.path, [edit.new])
    console.show(unified_diff(patch.edits))
    for result, reason in patch.left:
        name = result.need.selector.linker_name
        console.note(f"Left alone: {readable(name) if name else result.symbol}: {reason}.")
    for failure in patch.unmended:
        console.note(f"Not mended {failure}")
    for note in patch.notes:
        console.note(note)
    if patch.annotated:
        console.note(
            f"Annotated already: {count_of(len(patch.annotated), 'symbol')}. "
            "Build the library again, and see that it defines them."
        )
    files = count_of(len(patch.edits), "header")
    mended = count_of(patch.symbols_mended, "symbol")
    if patch.edits:
        console.note(f"{'Changed' if apply else 'The patch changes'} {files}, for {mended}.")
    else:
        console.note("Nothing to fix." if patch.is_complete else "No header was changed.")
    raise Exit(0 if patch.is_complete else 1)
