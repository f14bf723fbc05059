"""Measures the seconds and the peak megabytes of a command."""

import shlex
import statistics
import subprocess
import sys
import time

PYTHON = shlex.quote(sys.executable)
PROGRAM = f"{PYTHON} -m dllaudit"
# A child's peak memory starts at its parent's, so a small process does the measuring.
_METER = """
import os, sys
pid = os.posix_spawnp("sh", ["sh", "-c", sys.argv[1] + " >/dev/null"], os.environ)
_, status, usage = os.wait4(pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss)
"""
_WARMED_UP = """
import sys, time
from dllaudit.cli.main import main
for line in sys.argv[1:]:
    sys.argv, start = ["dllaudit", *line.split()], time.process_time()
    try:
        main()
    except SystemExit as exit:
        code = exit.code
print(time.process_time() - start, file=sys.stderr)
sys.exit(code)
"""


def _run(command, exit_codes):
    done = subprocess.run([sys.executable, "-S", "-c", _METER, command], capture_output=True)
    code, kilobytes = map(int, done.stdout.split())
    if code not in exit_codes or b"Traceback" in done.stderr:
        sys.exit(f"{command} ended with {code}:\n{done.stderr.decode()}")
    return done.stderr, kilobytes / 1000


def whole_process(command):
    """Time by the clock."""
    start = time.perf_counter()
    _, peak = _run(command, (0, 1))
    return time.perf_counter() - start, peak


def work_alone(arguments, warm_up, exit_code):
    """CPU time, in a process that has loaded all it needs by a first run on tiny inputs."""
    errors, peak = _run(
        f"{PYTHON} {shlex.join(['-c', _WARMED_UP, warm_up, arguments])}", [exit_code]
    )
    return float(errors.split()[-1]), peak


def in_turns(measure, commands, runs):
    """They take turns, so that a busy machine slows all. Returns each one's median and peak."""
    rounds = [[measure(command) for command in commands] for _ in range(runs)]
    return [
        (statistics.median(run[0] for run in side), max(run[1] for run in side))
        for side in zip(*rounds, strict=True)
    ]


def beside_peers(rows, is_wanted, runs):
    """Print a line for each row: a name, arguments, a peer, and targets for the ratio and memory.

    A row whose name ends in "first run" gets an empty cache each time.
    """
    print(f"{'':30}seconds   peer  ratio target    MB  peer target")
    for name, command, peer, ratio, memory in rows:
        if is_wanted(name):
            command, peer = command() if callable(command) else (command, peer)
            fresh = 'DLLAUDIT_CACHE_DIR="$(mktemp -d -p .)" ' if name.endswith("first run") else ""
            commands = (f"{fresh}{PROGRAM} {command}", peer)
            # Once for the disk's cache, and for dllaudit's.
            in_turns(whole_process, commands, 1)
            (seconds, peak), (theirs, their_peak) = in_turns(whole_process, commands, runs)
            times = f"{seconds:7.2f}{theirs:7.2f}{seconds / theirs:7.2f}{ratio:7.2f}"
            print(f"{name:30}{times}{peak:6.0f}{their_peak:6.0f}{memory or '':>7}", flush=True)
