"""Files that version 0.1.0 saved, and the verdicts that it gave with them.

python -m tests.support.released PROGRAM    writes tests/data/released again with that version
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from tests.support import forge, table_pairs, type_pairs
from tests.support.agreement import problems_in
from tests.support.cli import ROOT, write
from tests.support.forge import CODE, DATA

SAVED = ROOT / "tests" / "data" / "released"

AREA, GONE, DESCRIBE = "?area@geo@@YAHH@Z", "?perimeter@geo@@YAHH@Z", "?describe@geo@@YAXXZ"
SCALE, WIDER_SCALE, COUNT = "?scale@geo@@YAXH@Z", "?scale@geo@@YAXN@Z", "?count@geo@@3HA"
GROW = "?grow@Box@geo@@QEAAXXZ"

SAVING = [
    "capture plugin.dll --provider v1 -o captured.toml",
    "exports v1 -o names.json",
    "exports v1 -o names.json.gz",
    "exports v1 --headers v1-include -o declared.json",
    "exports fields/old -o fields.json",
    "exports enum/old --headers enum/old/include -o enum.json",
    "exports tables/old -o tables.json",
    "diff v1 v2 --write-waivers losses.toml",
    "check v2 -c plugin.dll --write-waivers needs.toml",
    "deps broken --write-waivers imports.toml",
    "diff fields/old fields/new --write-waivers fields.toml",
    "diff enum.json enum/new --write-waivers enum.toml",
    "diff tables/old tables/new --write-waivers tables.toml",
]
# Each command, and its exit code by how the inputs are made.
AUDITS = {
    "check v1 -m captured.toml": 0,
    "check v2 -m captured.toml": 1,
    "check names.json -m written.toml": 0,
    "check v2 -m written.toml": 1,
    "deps plugin.dll names.json --assume vendor.dll": 0,
    "matrix names.json v2 -m captured.toml": 1,
    "diff names.json v1": 0,
    "diff v1 names.json.gz": 0,
    "diff names.json.gz v2": 1,
    "diff names.json v2 --headers v2-include": 1,
    "diff declared.json v2 --headers v2-include": 1,
    "diff fields.json fields/old": 0,
    "diff fields.json fields/new": 1,
    "diff enum.json enum/new --headers enum/new/include": 1,
    "diff tables.json tables/old": 0,
    "diff tables.json tables/new": 1,
    "diff v1 v2 -m losses.toml": 0,
    "release v2 --previous names.json --allow minor -m losses.toml": 0,
    "check v2 -c plugin.dll -m needs.toml": 0,
    "deps broken": 1,
    "deps broken -m imports.toml": 0,
    "diff fields.json fields/new -m fields.toml": 0,
    "diff enum.json enum/new -m enum.toml": 0,
    "diff tables.json tables/new -m tables.toml": 0,
    "diff tables.json tables/new -m fields.toml": 1,
}
# The errors that 0.1.0 missed, as it took what the new headers lack for internal.
MISSED = {
    "diff names.json v2 --headers v2-include": [
        f"export|core.dll|{DESCRIBE} moved",
        f"export|core.dll|{GONE} removed",
    ]
}


def write_inputs():
    kept = [(None, CODE), AREA, GROW, (COUNT, DATA), ("nap", "kernel32.Sleep"), "DllRegisterServer"]
    offered = [("hidden", 1), AREA, GROW, (COUNT, DATA), "nap"]
    builds = {"v1": ([SCALE, GONE, DESCRIBE], []), "v2": ([WIDER_SCALE], [DESCRIBE])}
    for folder, (core, io) in builds.items():
        write(f"{folder}/core.dll", forge.dll(kept + core, {"kernel32.dll": ["Sleep"]}))
        write(f"{folder}/core.lib", forge.lib("core.dll", offered + core))
        write(f"{folder}/io.dll", forge.dll(["parse", *io], delayed={"core.dll": [AREA]}))
        write(f"{folder}/io.lib", forge.lib("io.dll", ["parse", *io]))
    write("v1-include/geo.h", "namespace geo { int area(int); int perimeter(int); }\n")
    write("v2-include/geo.h", "namespace geo { int area(int); void scale(double); }\n")
    imports = {"core.dll": [AREA, SCALE, GONE, DESCRIBE, 1], "vendor.dll": ["v"]}
    write("plugin.dll", forge.dll(["start"], imports))
    write("broken/a.dll", forge.dll(["f"]))
    write("broken/b.dll", forge.dll(["g"], {"a.dll": ["gone"], "absent.dll": ["h"]}))
    for folder, pair in (("fields", "field_removed"), ("enum", "enumerator_inserted")):
        for path, data in type_pairs.stored(pair).items():
            write(f"{folder}/{path}", data)
    for side in ("old", "new"):
        write(f"tables/{side}/kit.dll", table_pairs.built("swapped", f"{side}/kit.dll"))


def errors_in(report):
    return sorted(" ".join(name) for name, level in problems_in(report).items() if level == "error")


def fields_in(value, place=""):
    """The path of each field of a JSON report."""
    if isinstance(value, list):
        return {field for item in value for field in fields_in(item, place)}
    if isinstance(value, dict):
        return {f for key, item in value.items() for f in fields_in(item, f"{place}/{key}")} | {
            f"{place}/{key}" for key in value
        }
    return set()


def _record(program):
    def run(line):
        # PYTHONPATH could lead the released program to today's code.
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run([program, *line.split()], capture_output=True, env=variables)

    write_inputs()
    shutil.copy(SAVED / "written.toml", ".")
    for line in SAVING:
        run(line)
        shutil.copy(line.split()[-1], SAVED)
    verdicts = {}
    for line, code in AUDITS.items():
        done = run(f"{line} -f json")
        assert done.returncode == code, (line, done.stdout, done.stderr)
        report = json.loads(done.stdout)
        verdicts[line] = {"errors": errors_in(report), "fields": sorted(fields_in(report))}
    lines = (f"{json.dumps(line)}: {json.dumps(verdict)}" for line, verdict in verdicts.items())
    write(SAVED / "verdicts.json", "{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    released = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        _record(released)
