"""Whole-process time beside the released version, which is installed from git for that."""

import os
import shlex
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from tests.benchmark.meter import beside_peers
from tests.support import wheels
from tests.support.cli import IPEX, PLUGIN_MANIFEST, ROOT, V2

COMMIT = "6bf7342"


def program():
    """The command that runs it, in an environment of its own with what it depends on."""
    home = wheels.CACHE / f"released-{COMMIT}-{sys.implementation.cache_tag}"
    python, finished = home / "bin" / "python", home / "finished"
    if not finished.exists():
        venv.create(home, clear=True, symlinks=True)
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch, "released.zip")
            subprocess.run(["git", "archive", "-o", source, COMMIT], cwd=ROOT, check=True)
            pip = [sys.executable, "-m", "pip", "--python", python]
            subprocess.run([*pip, "install", "--quiet", source], check=True)
        finished.touch()
    # Isolated, so that PYTHONPATH cannot put the checkout in its place.
    return f"{shlex.quote(str(python))} -I -m dllaudit"


def rows():
    """Name, arguments, and the target for the ratio."""
    old, usual, new = (
        wheels.unpacked(f"torch-{version}") / "torch" / "lib"
        for version in ("2.0.1", "2.1.0", "2.5.1")
    )
    dll = usual / "torch_cpu.dll"
    diff = ["diff", old / "torch_cpu.dll", dll]
    consumer = ["check", new, "-c", wheels.wheel(wheels.VISION)]
    return [
        ("check, sample", ["check", V2, "-m", PLUGIN_MANIFEST], 0.85),
        ("diff, first run", diff, 0.75),
        ("diff, cached", diff, 0.75),
        ("check -c, first run", consumer, 0.8),
        ("check -c, cached", consumer, 0.8),
        ("find", ["find", "at::_ops::add_Tensor::call", dll], 1.0),
        ("budget", ["budget", dll], 1.0),
        ("check, IPEX manifest", ["check", usual, "-m", IPEX], 1.0),
    ]


def report(is_wanted, runs):
    os.environ["DLLAUDIT_CACHE_DIR"] = os.path.abspath("cache")
    peer = program()
    lines = ((name, shlex.join(map(str, arguments)), ratio) for name, arguments, ratio in rows())
    print(f"The peer is the same command of the released commit, {COMMIT}.")
    pairs = [(name, line, f"{peer} {line}", ratio, None) for name, line, ratio in lines]
    beside_peers(pairs, is_wanted, runs)
