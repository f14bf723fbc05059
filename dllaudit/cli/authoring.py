"""Commands that write a manifest or a patch."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from dllaudit import api
from dllaudit.cli import console
from dllaudit.cli.options import Assume
from dllaudit.cli.saving import check_destination, save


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
        Option("--provider", metavar="BUILD", help="Keep only this build's DLLs. Repeatable."),
    ] = None,
    operators: Annotated[
        str | None, Option("--operators", metavar="FILE", help="A list of aten:: operators.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="In place of standard output.")
    ] = None,
    update: Annotated[
        str | None,
        Option("--update", metavar="FILE", help="Refresh this manifest, keeping what you added."),
    ] = None,
    name: Annotated[str | None, Option("--name", help="The consumer's name in reports.")] = None,
    assume: Assume = None,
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
            assume=assume or (),
            progress=progress,
        )
    if destination:
        save(destination, console.encoded([manifest.text]))
        console.note(f"Wrote {manifest.summary} to {destination}.")
    else:
        console.show(console.encoded([manifest.text]))
    for note in manifest.notes:
        console.note(note)
