"""Whole-process time and peak memory, beside the peers in the same run.

    python -m tests.benchmark [--runs N] [WORD...]

With words, only the rows that hold one of them run. It needs Linux, LLVM 19, unzip and the
wheels of tests/support/wheels.py. Nothing here passes or fails: targets are shown beside results.
"""

import argparse
import compileall
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

from tests.support import forge, wheels
from tests.support.cli import IPEX, ROOT, manifest, write

PROGRAM = f"{shlex.quote(sys.executable)} -m dllaudit"
# A child's peak memory starts at its parent's, so a small process does the measuring.
METER = """
import os, sys
pid = os.posix_spawnp("sh", ["sh", "-c", sys.argv[1] + " >/dev/null"], os.environ)
_, status, usage = os.wait4(pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss)
"""


def measure(command):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-S", "-c", METER, command], capture_output=True)
    code, kilobytes = map(int, done.stdout.split())
    if code not in (0, 1) or b"Traceback" in done.stderr:
        sys.exit(f"{command} ended with {code}:\n{done.stderr.decode()}")
    return time.perf_counter() - start, kilobytes / 1000


def compare(command, peer, runs):
    """The two take turns, so that a busy machine slows both. Returns medians and peaks."""
    measure(command), measure(peer)
    rounds = [(measure(command), measure(peer)) for _ in range(runs)]
    return [
        (statistics.median(run[0] for run in side), max(run[1] for run in side))
        for side in zip(*rounds, strict=True)
    ]


def real_rows():
    """Name, command, peer, and the targets for the ratio and for memory."""
    quoted = {v: shlex.quote(str(wheels.unpacked(f"torch-{v}"))) for v in wheels.TORCH_VERSIONS}
    lib = {version: f"{folder}/torch/lib" for version, folder in quoted.items()}
    dll = {version: f"{folder}/torch_cpu.dll" for version, folder in lib.items()}
    readobj = {version: f"llvm-readobj-19 --coff-exports {path}" for version, path in dll.items()}
    wheel, vision, ipex = (
        shlex.quote(str(path))
        for path in (wheels.torch("2.1.0"), wheels.wheel(wheels.VISION), IPEX)
    )
    manifest(
        "at::_ops::add_Tensor::call", "at::Tensor::sum", "torch::Library::*", dll="torch_cpu.dll"
    )
    find, usual = f"find at::_ops::add_Tensor::call {dll['2.1.0']}", readobj["2.1.0"]
    nm = f"llvm-nm-19 -C {lib['2.1.0']}/torch_cpu.lib | grep add_Tensor::call"
    fix = f"fix {lib['2.0.1']} -m {ipex} --headers {quoted['2.0.1']}/torch/include"
    return [
        ("find", find, usual, 0.4, 100),
        ("find, to llvm-nm | grep", find, nm, 1.0, None),
        ("check, one DLL", f"check {dll['2.1.0']} -m needs.toml", usual, 0.6, 100),
        ("exports", f"exports {dll['2.1.0']}", usual, 0.9, 150),
        ("exports as JSON", f"exports {dll['2.1.0']} -f json", usual, 0.9, 150),
        ("check, torch/lib", f"check {lib['2.1.0']} -m {ipex}", usual, 1.0, 200),
        (
            "check, wheel, to unzip",
            f"check {wheel} -m {ipex}",
            f"unzip -p {wheel} '*.dll'",
            1.0,
            None,
        ),
        ("check -c", f"check {lib['2.5.1']} -c {vision}", readobj["2.5.1"], 1.5, None),
        ("diff", f"diff {dll['2.0.1']} {dll['2.1.0']}", usual, 3.0, 300),
        ("fix", fix, readobj["2.0.1"], 5.0, None),
    ]


def function(number, parameter="H"):
    return f"?method{number}@Class{number // 20}@space@@QEAAX{parameter}@Z"


def scaled_command(kind, tenths):
    """Writes the inputs for one tenth of the full size, or for all ten."""
    folder = f"{kind.replace(' ', '-')}-{tenths}"
    is_growing = kind in ("exports", "failing entries", "changes")
    exports = 6000 * (tenths if is_growing else 10)
    dll = write(f"{folder}/a.dll", forge.dll([function(n) for n in range(exports)]))
    entries = range(0, 6000 * tenths, 3)
    if kind == "exports":
        return f"exports {dll}"
    if kind == "changes":
        changed = [function(n, "H" if n % 3 else "N") for n in range(exports)]
        return f"diff {dll} {write(f'{folder}/b.dll', forge.dll(changed))}"
    if kind == "DLLs in a folder":
        for n in range(200 * tenths):
            imports = {f"{max(n - 1, 0)}.dll": [function(0)]}
            write(f"{folder}/all/{n}.dll", forge.dll([function(k) for k in range(50)], imports))
        return f"release {folder}/all"
    if kind == "log lines":
        line = 'a.obj : error LNK2019: unresolved external symbol "void f(void)" ({})\n'
        lines = "".join(line.format(function(n, "N")) + "compiling\n" * 9 for n in entries)
        return f"explain {write(f'{folder}/a.log', lines)} {dll}"
    if kind == "manifest entries":
        symbols = [f"space::Class{n // 20}::method{n}" for n in entries]
    else:
        symbols = [
            function(n, "N") if n % 2 else function(n).replace("method", "gone") for n in entries
        ]
    return f"check {dll} -m {manifest(*symbols, path=f'{folder}/m.toml')} -o {folder}/r.html"


SCALED = [
    "exports",
    "manifest entries",
    "failing entries",
    "changes",
    "DLLs in a folder",
    "log lines",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("words", nargs="*", default=[""])
    options = parser.parse_args()

    def is_wanted(name):
        return any(word in name for word in options.words)

    # As pip does on installing. Otherwise a run may spend its time compiling.
    compileall.compile_dir(ROOT / "dllaudit", quiet=1)
    print(f"Medians of {options.runs} runs, on {os.cpu_count()} cores.")
    print("The peer is llvm-readobj-19 --coff-exports torch_cpu.dll, unless another is named.\n")
    print(f"{'':26}seconds   peer  ratio target    MB  peer target")
    for name, command, peer, ratio, memory in real_rows():
        if is_wanted(name):
            (seconds, peak), (theirs, their_peak) = compare(
                f"{PROGRAM} {command}", peer, options.runs
            )
            times = f"{seconds:7.2f}{theirs:7.2f}{seconds / theirs:7.2f}{ratio:7.1f}"
            print(f"{name:26}{times}{peak:6.0f}{their_peak:6.0f}{memory or '':>7}", flush=True)
    print(f"\n{'Ten times the':26}seconds  tenth  ratio    MB  ratio  (target: 12)")
    for kind in SCALED:
        if is_wanted(f"ten times the {kind}"):
            full, tenth = (f"{PROGRAM} {scaled_command(kind, tenths)}" for tenths in (10, 1))
            (seconds, peak), (less, less_peak) = compare(full, tenth, options.runs)
            times = f"{seconds:7.2f}{less:7.2f}{seconds / less:7.1f}"
            print(f"{kind:26}{times}{peak:6.0f}{peak / less_peak:7.1f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main()
