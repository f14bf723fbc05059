"""Standard streams, the progress bar, and signals that ask the program to end."""

import errno
import io
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from threading import Event, Thread
from typing import TextIO

from dllaudit.errors import InputError, OutputError
from dllaudit.limits import TEXT_BYTES
from dllaudit.settings import Progress, silent

_SECONDS_BEFORE_PROGRESS = 1.0


def discard(stream: TextIO) -> None:
    """Send what is left of a failed stream to the null device."""
    # Python would otherwise try to flush it again as it exits, and end with code 120.
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, stream.fileno())
    os.close(null)


@contextmanager
def standard_streams() -> Iterator[None]:
    """Make the use of a closed stream an `OSError`, as the use of a full one is."""
    # Python has None for a closed stream, and `print` and typer would pass over that in silence.
    # The null device, opened the wrong way round, fails every read or write.
    for name, mode, access in (
        ("stdin", "r", os.O_WRONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_RDONLY),
    ):
        if getattr(sys, name) is None:
            null = os.open(os.devnull, access)
            setattr(sys, name, os.fdopen(null, mode, encoding="utf-8", errors="backslashreplace"))
    try:
        yield
    finally:
        # Every write is flushed at once, so what is left here has failed and was dealt with.
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                discard(stream)


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Make a request to end unwind the stack as Ctrl+C does, which removes temporary files."""
    with ExitStack() as restore:
        for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            # One that is ignored, as under `nohup`, stays so.
            if number and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                restore.callback(signal.signal, number, signal.SIG_DFL)
        yield


def read_input() -> bytes:
    """Read standard input, to one byte past the limit, so that the reader can tell it is over."""
    try:
        return sys.stdin.buffer.read(TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read standard input: {error.strerror}") from None


def wants_colour() -> bool:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()
    return True


def use_oem_code_page() -> None:
    """On Windows, write to pipes and files in the code page in which MSBuild decodes a step."""
    if sys.platform == "win32":
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
                stream.reconfigure(encoding="oem", errors="backslashreplace")


def encoded(pieces: Iterable[str], encoding: str = "utf-8") -> Iterator[bytes]:
    remaining = iter(pieces)
    while batch := list(islice(remaining, 512)):
        yield "".join(batch).encode(encoding, "backslashreplace")


def show_text(pieces: Iterable[str]) -> None:
    """Print text in the encoding of the console or pipe, with escapes for what it cannot hold."""
    show(encoded(pieces, sys.stdout.encoding or "utf-8"))


def show(chunks: Iterable[bytes]) -> None:
    """Write bytes to standard output."""
    try:
        for chunk in chunks:
            rest = memoryview(chunk)
            # Under PYTHONUNBUFFERED, a disk that fills up takes part of a write without an error.
            while rest:
                rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        discard(sys.stdout)
        # A reader that has seen enough, such as `head`, does not change the verdict.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise OutputError(f"cannot write to standard output: {error.strerror}") from None


def note(text: str) -> None:
    """Print a line to standard error."""
    from dllaudit.reports.plain import inert, visible

    # There is nowhere to report that this failed, and the exit code does not depend on it.
    with suppress(OSError):
        print(inert(visible(text)), file=sys.stderr, flush=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a progress bar on a terminal once the work has taken a second, and then erase it."""
    if not sys.stderr.isatty():
        yield silent
        return
    state = ("Working", 0, 0)
    finished = Event()

    def update(activity: str, done: int, total: int) -> None:
        nonlocal state
        state = (activity, done, total)

    def draw() -> None:
        if finished.wait(_SECONDS_BEFORE_PROGRESS):
            return
        from rich import progress
        from rich.console import Console

        from dllaudit.reports.plain import visible

        columns = [
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.description}", markup=False),
        ]
        console = Console(stderr=True)
        with progress.Progress(
            *columns, console=console, transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task("")
            while True:
                activity, done, total = state
                bar.update(task, description=visible(activity), completed=done, total=total or None)
                if finished.wait(0.1):
                    break

    thread = Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield update
    finally:
        finished.set()
        thread.join()
