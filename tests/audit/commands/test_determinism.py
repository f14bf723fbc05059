"""The order of a set of strings differs between processes. No output may."""

import json
import os
import subprocess
import sys

from tests.support import forge
from tests.support.cli import AUDITS, PLUGIN, ROOT, SAMPLE_HEADERS, V2, manifest, write

# One process runs all commands, as starting Python takes longer than they do.
RUNNER = """
import json, sys
from tests.support.cli import run
json.dump([run(*command) for command in json.load(sys.stdin)], sys.stdout)
"""
NAMES = [f"?{name}@geo@@YAHH@Z" for name in ("area", "bend", "clip", "dent", "edge", "fold")]
WAIVED = ["geo::area", "geo::*", "*::area", "geo::a*", "geo::area(int)", NAMES[0]]


def _tangled_commands():
    """Many DLLs with many faults, and a symbol that several waivers cover."""
    dlls = [f"part{letter}.dll" for letter in "abcdef"]
    absent = {f"gone{letter}.dll": ["f"] for letter in "uvwxyz"}
    for number, dll in enumerate(dlls):
        imports = {other: NAMES for other in dlls if other != dll}
        write(f"old/{dll}", forge.dll(NAMES, imports))
        exports = [*NAMES[1 + number % 3 :], NAMES[0].replace("HH", "HN"), ("via", "lost.f")]
        write(f"new/{dll}", forge.dll(exports, imports | absent))
        write(f"new/{dll[:-4]}.lib", forge.lib(dll, NAMES))
    write("app.exe", forge.dll(imports={dll: [*NAMES, "via"] for dll in dlls}))
    write("app.obj", forge.obj(undefined=[f"__imp_{name}" for name in NAMES]))
    waivers = [f'[[waive]]\nsymbols = ["{s}"]\nreason = "waiver {n}"' for n, s in enumerate(WAIVED)]
    needs = manifest(*NAMES, tail="\n".join(waivers))
    consumers = ["-m", needs, "-c", "app.exe", "-c", "app.obj"]
    return [
        ["check", "new", *consumers],
        ["deps", "app.exe", "new"],
        ["diff", "old", "new", *consumers],
        ["matrix", "old", "new", *consumers],
        ["release", "new", "--previous", "old", *consumers],
        ["budget", "new", "-c", "app.exe"],
        ["find", "geo::*", "new"],
    ]


def test_output_is_the_same_under_every_hash_seed(here):
    tangled = _tangled_commands()
    commands = [[*c, "-f", form] for c in tangled for form in ("json", "text")]
    commands += [[*c, "-f", "sarif"] for c in tangled[:5]]
    commands += [[*c, "-f", "json"] for c in AUDITS.values()]
    commands += [["exports", V2], ["capture", PLUGIN], ["headers", SAMPLE_HEADERS, "--build", V2]]
    listed = write("commands.json", json.dumps(commands, default=str))
    outputs = []
    for seed in ("1", "2", "3"):
        search = os.pathsep.join([str(ROOT), *sys.path])
        settings = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": search}
        done = subprocess.run(
            [sys.executable, "-c", RUNNER],
            input=listed.read_bytes(),
            env=settings,
            capture_output=True,
            check=True,
        )
        outputs.append(json.loads(done.stdout))
    for command, first, *others in zip(commands, *outputs, strict=True):
        code, out, err = first
        assert code in (0, 1) and out, (command, err)
        assert all(other == first for other in others), command
    results = json.loads(outputs[0][0][1])["results"]
    assert any(result["waived"] for result in results)
