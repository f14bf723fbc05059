"""The file system, the pipe and the keyboard."""

import ctypes
import errno
import os
import random
import select
import signal
import subprocess
import sys
import zipfile
from unittest import mock

import pytest

import dllaudit
from dllaudit import limits
from tests.support import forge
from tests.support.cli import PLUGIN_MANIFEST, ROOT, V1, V2, manifest, run, run_json, write

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links or signals")
# Large enough to be mapped, and to be unpacked into a temporary file.
LARGE = forge.dll(["f"]) + bytes(9 << 20)


def program(*arguments, prelude="", stderr=subprocess.PIPE, **environment):
    code = f"{prelude}\nfrom dllaudit.cli.main import main; main()"
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
    )


def zipped(members):
    with zipfile.ZipFile("a.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in members.items():
            wheel.writestr(name, data)
    return "a.whl"


@pytest.mark.parametrize("encoding", ["cp1252", "cp936", "ascii"])
def test_pipe_that_cannot_hold_a_name(here, encoding):
    write("a.dll", forge.dll(["größe_한"]))
    out, err = program("exports", "a.dll", PYTHONIOENCODING=encoding).communicate()
    assert (out.split()[-1], err) == ("größe_한".encode(encoding, "backslashreplace"), b"")


def test_a_document_is_utf8_in_any_pipe(here):
    write("a.dll", forge.dll(["größe_한"]))
    out, _ = program("exports", "a.dll", "-f", "markdown", PYTHONIOENCODING="cp1252").communicate()
    assert "größe_한" in out.decode()


@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows' code pages")
@pytest.mark.parametrize("utf8_mode", ["0", "1"])
def test_msbuild_gets_the_oem_code_page(here, utf8_mode):
    def as_msbuild_reads(*arguments):
        streams = program("check", *arguments, "-f", "msbuild", PYTHONUTF8=utf8_mode).communicate()
        return b"".join(streams).decode(code_page)

    code_page = f"cp{ctypes.windll.kernel32.GetOEMCP()}"
    if code_page not in ("cp437", "cp850", "cp852"):
        pytest.skip(f"{code_page} may have no ü")
    needs = manifest("lost", path="Müller/needs.toml")
    assert as_msbuild_reads(V1, "-m", needs).startswith(f"{here / needs}(")
    assert "Müller.dll: no such file" in as_msbuild_reads("Müller.dll")


def test_closed_pipe_is_quiet(here):
    process = program("exports", write("a.dll", forge.dll([f"f{n}" for n in range(30_000)])))
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_wildcards_spaces_and_letter_case(here):
    for file in V1.iterdir():
        write(f"Program Files [x64]/{file.name.upper()}", file.read_bytes())
    pattern = here / "Program Files [x64]" / "GEO_*"
    assert run("check", pattern, "-m", PLUGIN_MANIFEST).code == 0


def test_nothing_stays_open(here):
    files = [write("a.dll", LARGE), here / zipped({"a.dll": LARGE})]
    found = [dllaudit.find("f", file) for file in files]
    for file in files:
        if sys.platform == "linux":
            held = [os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd")]
            with open("/proc/self/maps") as maps:
                assert str(file.resolve()) not in maps.read() + " ".join(held)
        file.unlink()
    assert [len(search.matches) for search in found] == [1, 1]


def test_member_that_climbs_out_is_read_and_not_written(here):
    os.mkdir("inner")
    os.chdir("inner")
    assert run("find", "f", zipped({"../a.dll": LARGE})).code == 0
    assert [path.name for path in here.rglob("*")] == ["inner", "a.whl"]


@pytest.mark.parametrize("at", [60, 5000])
def test_corrupt_member(here, at):
    noisy = LARGE[:2048] + random.Random(0).randbytes(8000) + LARGE[2048:]
    data = bytearray((here / zipped({"a.dll": noisy})).read_bytes())
    data[at] ^= 0x55
    done = run_json("deps", write("a.whl", bytes(data)))
    assert (done.code, done.rules) == (1, ["unreadable-file"])


@pytest.mark.parametrize(
    ("limit", "words"),
    [("UNPACKED_ARCHIVE_BYTES", "unpacks to over"), ("UNPACKED_MEMBER_BYTES", "more than any")],
)
def test_unpacked_size(here, monkeypatch, limit, words):
    monkeypatch.setattr(limits, limit, 1 << 20)
    done = run("exports", zipped({"a.dll": LARGE}))
    assert done.code == 2
    assert words in done.err


def test_log_size(here):
    with open("big.log", "wb") as log:
        log.truncate(limits.TEXT_BYTES + 1)
    assert "128 MB" in run("explain", "big.log", V1).err


@posix_only
def test_loop_of_links(here):
    write("build/a.dll", forge.dll(["f"]))
    os.symlink("..", "build/up")
    os.symlink("loop.dll", "build/loop.dll")
    done = run_json("check", "build")
    assert (len(done.json["binaries"]), done.rules) == (1, ["unreadable-file"])


@pytest.mark.parametrize(
    ("accident", "code"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
def test_earlier_report_outlives_a_failed_write(here, accident, code):
    def half_written(document):
        yield "x" * 100_000
        raise accident

    write("report.html", "earlier")
    with mock.patch("dllaudit.reports.html.render", half_written):
        assert run("check", V2, "-o", "report.html").code == code
    assert {path.name: path.read_text() for path in here.iterdir()} == {"report.html": "earlier"}


@posix_only
def test_full_disk_while_unpacking(here):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))"
    process = program("exports", zipped({"a.dll": LARGE}), prelude=limit, TMPDIR=str(here))
    (line,) = process.communicate()[1].splitlines()
    assert (process.returncode, os.listdir()) == (2, ["a.whl"])
    assert b"temporary folder" in line


@posix_only
def test_ctrl_c():
    # A shell has its background jobs ignore this signal.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = program("explain", "-", V1, prelude=prelude)
    # The pipe holds less than this, so the write ends only once the program is reading.
    process.stdin.write(bytes(1 << 20))
    process.send_signal(signal.SIGINT)
    assert (b"Traceback" in process.communicate()[1], process.returncode) == (False, 130)


@posix_only
def test_progress_shows_on_a_terminal():
    import pty

    reader, terminal = pty.openpty()
    held = (
        "import sys; from dllaudit.cli import console; from dllaudit.inputs.builds import read\n"
        "console._SECONDS_BEFORE_PROGRESS = 0.01; real = read._read\n"
        "read._read = lambda *given: sys.stdin.read() or real(*given)"
    )
    process = program("check", V1 / "geo_io.dll", prelude=held, stderr=terminal, TERM="xterm")
    # The work goes on once its standard input is closed.
    shown = b""
    while b"Reading geo_io.dll" not in shown and select.select([reader], [], [], 20)[0]:
        shown += os.read(reader, 1 << 16)
    out, _ = process.communicate()
    os.close(terminal)
    os.close(reader)
    assert b"Reading geo_io.dll" in shown
    assert out.startswith(b"PASS")
