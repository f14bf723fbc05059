"""Builds each report and prints its thread's cause beside dllaudit's answer.

Needs LLVM 19 and MinGW.
"""

import argparse
import contextlib
import os
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.public_reports.building import build
from tests.support.toolchain import tool

HERE = Path(__file__).resolve().parent


def show(name, case):
    settings = os.environ | {"PYTHONPATH": str(HERE.parents[1])}
    done = tool(sys.executable, "-m", *case["command"].split(), check=False, env=settings)
    print(f"=== {name}: {case['url']}")
    print(f"Cause: {case['cause']}")
    if case.get("tentative"):
        print("The thread suggests this cause, and does not confirm it.")
    print(f"Must say: {case['must']}\nMust not say: {case['must_not']}")
    print(f"$ {case['command']}\n{done.stdout}{done.stderr}(exit {done.returncode})\n")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.public_reports", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--table", type=Path, default=HERE / "cases.toml")
    parser.add_argument("--build-only", action="store_true", help="print the logs, not answers")
    options = parser.parse_args()
    cases = tomllib.loads(options.table.read_text(encoding="utf-8"))
    if unknown := [name for name in options.names if name not in cases]:
        parser.error(f"no such case: {', '.join(unknown)}")
    for name in options.names or cases:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            build(cases[name])
            if options.build_only:
                print(f"=== {name}\n{Path('link.log').read_text(encoding='utf-8')}")
            else:
                show(name, cases[name])


if __name__ == "__main__":
    main()
