"""Time and peak memory. Nothing here passes or fails: targets are shown beside results.

    python -m tests.benchmark [--runs N] [--only peers|released|growth|memory|browser] [WORD...]

With words, only the rows that hold one of them run. It needs Linux, and for the peers LLVM 19
with clang-cl and lld-link, unzip, micromamba and the wheels of tests/support/wheels.py. The
released version needs git and a package index, and the browser's rows need Chromium.
"""

import argparse
import compileall
import os
import tempfile
from contextlib import chdir

from tests.benchmark import browser, growth, memory, peers, released
from tests.support.cli import ROOT

KINDS = {
    "peers": peers,
    "released": released,
    "growth": growth,
    "memory": memory,
    "browser": browser,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", choices=KINDS, action="append")
    parser.add_argument("words", nargs="*", default=[""])
    options = parser.parse_args()

    def is_wanted(name):
        return any(word in name for word in options.words)

    # As pip does on installing. Otherwise a run may spend its time compiling.
    compileall.compile_dir(ROOT / "dllaudit", quiet=1)
    print(f"Medians of {options.runs} runs, on {os.cpu_count()} cores.")
    for kind in options.only or KINDS:
        print()
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            KINDS[kind].report(is_wanted, options.runs)


main()
