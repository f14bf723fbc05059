"""Seeded mutations of the sample binaries, each run through the commands that read it.

    python -m tests.robustness.mutate COUNT

Ends in a traceback that names the seed if one raises, hangs, or needs over 1 GB.
"""

import faulthandler
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import dllaudit
from tests.support.cli import PLUGIN, PLUGIN_OBJECT, V1, V2

SEEDS = [*sorted(V1.iterdir()), *sorted(V2.iterdir()), PLUGIN, PLUGIN_OBJECT]
EXTREMES = [
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\xff\xff\0\0",
    b"9999",
    b"????",
]


def mutated(data, chance):
    data = bytearray(data)
    filled = [at for at, byte in enumerate(data) if byte]
    for _ in range(chance.randint(1, 6)):
        at = chance.choice(filled)
        other = chance.choice(filled)
        replacement = chance.choice(
            [chance.randbytes(1), chance.choice(EXTREMES), data[other : other + 8]]
        )
        data[at : at + len(replacement)] = replacement
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.05 else data)


def audit(path):
    questions = [
        lambda: dllaudit.check(path, consumers=PLUGIN),
        lambda: dllaudit.check(V1, consumers=path),
        lambda: dllaudit.budget(path, export_all=path.suffix == ".obj"),
        lambda: dllaudit.diff(V1 / "geo_core.dll", path),
        lambda: dllaudit.deps(path),
    ]
    for question in questions:
        with suppress(dllaudit.DllauditError):
            dllaudit.render(question())


def main(count):
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(count):
            faulthandler.dump_traceback_later(60, exit=True)
            source = SEEDS[seed % len(SEEDS)]
            path = Path(scratch, source.name)
            path.write_bytes(mutated(source.read_bytes(), random.Random(seed)))
            try:
                audit(path)
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
    print(f"survived {count}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
