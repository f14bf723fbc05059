"""The `dllaudit` program."""

import atexit
import gc
import os
import sys
from copy import copy
from typing import Annotated

import typer

from dllaudit.cli import authoring, commands
from dllaudit.cli.console import note, show_text, standard_streams, unwinding_on_signals
from dllaudit.cli.defaults import with_project
from dllaudit.cli.options import with_groups
from dllaudit.errors import DllauditError
from dllaudit.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # Plain help keeps the examples' lines as they are, and loads faster.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        show_text([f"dllaudit {__version__}\n"])
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Audit what MSVC-built DLLs export against what their consumers need.

    Exit codes: 0 passed, 1 the audit found errors, 2 could not audit.

    \b
    Examples:
      dllaudit check build/bin build/lib -m consumers.toml -o report.html
      dllaudit find "mylib::Widget::draw" build/bin
    """


for _command in (
    authoring.init,
    commands.check,
    commands.find,
    commands.exports,
    authoring.capture,
    commands.explain,
    commands.deps,
    commands.diff,
    commands.matrix,
    commands.budget,
    authoring.def_,
    commands.release,
    commands.headers,
    authoring.fix,
    commands.rules,
):
    app.command()(with_project(with_groups(_command)))


def main() -> None:
    # A run makes few cycles and many small tuples, which the collector would scan again and again.
    gc.disable()
    # Python collects once more on its way out, whatever it is told, but passes over what is frozen.
    atexit.register(gc.freeze)
    # The thread that unpacks a wheel needs the interpreter often, and each time only briefly.
    sys.setswitchinterval(0.0002)
    # pydantic would read the metadata of every installed package in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    with standard_streams(), unwinding_on_signals():
        _run()


def _app_for(arguments: list[str]) -> typer.Typer:
    """Copy the app with only the command that is asked for, as typer prepares all that it has."""
    lean = copy(app)
    lean.registered_commands = [
        command
        for command in app.registered_commands
        if command.callback and [command.callback.__name__] == arguments[:1]
    ]
    return lean if lean.registered_commands else app


def _run() -> None:
    try:
        # Paths are expanded where they are read. Here the `*` of a selector would be expanded too.
        _app_for(sys.argv[1:])(prog_name="dllaudit", windows_expand_args=False)
    except (DllauditError, OSError) as error:
        # Typer writes help and usage errors itself, to a stream that may be closed or full.
        note(f"dllaudit: {error}")
        sys.exit(2)
    except MemoryError:
        note("dllaudit: there is not enough memory for these inputs")
        sys.exit(2)
