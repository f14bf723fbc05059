"""Parses headers on all cores. As a program, this is one worker.

`multiprocessing` would not do: on Windows it runs the script of the API's user again.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct, msgpack

from dllaudit.formats.cpp.macros import SharedMacros
from dllaudit.formats.cpp.parser import read_header
from dllaudit.formats.cpp.preprocessor import Outline
from dllaudit.settings import Progress

# Less text than this is parsed before a process has started.
_CHARACTERS_PER_WORKER = 1_000_000
_MOST_WORKERS = 4


class Job(Struct, array_like=True):
    text: str
    outline: Outline
    last_steps: dict[int, int]


def parse(
    jobs: list[Job], macros: SharedMacros, progress: Progress
) -> Iterator[tuple[int, bytes | memoryview]]:
    """Yield each job's position, with what `read_header` gives for it, encoded.

    This process takes the first share.
    """
    size = sum(len(job.text) for job in jobs)
    count = max(1, min(os.cpu_count() or 1, _MOST_WORKERS, size // _CHARACTERS_PER_WORKER))
    shares = [jobs[first::count] for first in range(count)]
    with ThreadPoolExecutor() as threads:
        others = [threads.submit(_in_process, share, macros) for share in shares[1:]]
        for done, entry in enumerate(_parsed(shares[0], macros)):
            progress("Parsing headers", done * count, len(jobs))
            yield done * count, entry
        for first, other in enumerate(others, 1):
            entries = other.result() or _parsed(shares[first], macros)
            yield from zip(range(first, len(jobs), count), entries, strict=True)


def _parsed(jobs: list[Job], macros: SharedMacros) -> Iterator[bytes]:
    for job in jobs:
        yield msgpack.encode(read_header(job.text, job.outline, macros.seen_by(job.last_steps)))


def _in_process(jobs: list[Job], macros: SharedMacros) -> list[memoryview] | None:
    """None if no process can be started, as where Python is embedded."""
    try:
        done = subprocess.run(
            # With -P, nothing in the working folder is imported that this process would not.
            [sys.executable, "-P", "-m", __name__],
            input=msgpack.encode((jobs, macros)),
            capture_output=True,
            check=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        return msgpack.decode(done.stdout, type=list[memoryview])
    except (OSError, subprocess.SubprocessError, ValueError):
        return None


if __name__ == "__main__":
    gc.disable()
    given = msgpack.decode(sys.stdin.buffer.read(), type=tuple[list[Job], SharedMacros])
    sys.stdout.buffer.write(msgpack.encode(list(_parsed(*given))))
