"""Imports against the version of Windows. The versions are those of Microsoft's documentation."""

import pytest

import dllaudit
from dllaudit.audit.checks.loading.windows_version import oldest_windows
from tests.support import forge
from tests.support.cli import run_json, write

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(
    ("dll", "symbol", "version"),
    [
        ("KERNEL32.dll", "GetSystemTimePreciseAsFileTime", (6, 2, 0)),
        ("user32.dll", "GetDpiForWindow", (10, 0, 14393)),
        ("api-ms-win-core-synch-l1-2-0.dll", "WaitOnAddress", (6, 2, 0)),
        ("bcryptprimitives.dll", "ProcessPrng", (6, 2, 0)),
        ("d3d12.dll", 101, (10, 0, 10240)),
        ("kernel32.dll", "Sleep", None),
        ("ws2_32.dll", "WSAStartup", None),
        ("msi.dll", "MsiOpenDatabaseW", None),
        ("own.dll", "CreateFile2", None),
    ],
)
def test_the_oldest_windows(dll, symbol, version):
    write("a.dll", forge.dll(imports={dll: [symbol]}))
    oldest = oldest_windows(dllaudit.deps("a.dll").graph)
    assert (oldest and oldest.version) == version


def test_a_shipped_copy_replaces_that_of_windows():
    write("b/a.dll", forge.dll(imports={"icuuc.dll": ["u_init"]}))
    assert run_json("deps", "b", "--windows", "7").rules == ["windows-too-old"]
    write("b/icuuc.dll", forge.dll(["u_init"]))
    assert run_json("deps", "b", "--windows", "7").rules == []


@pytest.mark.parametrize("command", ["deps", "release"])
def test_only_the_imports_that_are_too_new_are_named(command):
    write("a.dll", forge.dll(imports={"kernel32.dll": ["CreateFile2", "SetThreadDescription"]}))
    done = run_json(command, "a.dll", "--windows", "8.1")
    (finding,) = done.json["findings"]
    assert (done.code, finding["rule"]) == (1, "windows-too-old")
    assert "SetThreadDescription" in finding["message"]
    assert "CreateFile2" not in finding["message"]
    assert run_json(command, "a.dll", "--windows", "10.0.14393").rules == []


def test_a_delay_import_is_a_warning_and_sets_no_version():
    write("a.dll", forge.dll(delayed={"kernel32.dll": ["CreateFile2"]}))
    done = run_json("deps", "a.dll", "--windows", "7")
    assert (done.code, done.rules) == (0, ["windows-too-old"])
    assert oldest_windows(dllaudit.deps("a.dll").graph) is None


@pytest.mark.parametrize("more", [[], ["--windows", "7"]])
def test_an_export_that_system32_lacks(more):
    write("sys/kernel32.dll", forge.dll(["Sleep"]))
    write("a.dll", forge.dll(imports={"kernel32.dll": ["Sleep", "CreateFile2"]}))
    done = run_json("deps", "a.dll", "--system", "sys", *more)
    assert (done.code, set(done.rules)) == (1, {"windows-too-old"})
    assert "`CreateFile2` (Windows 8)" in done.json["findings"][0]["message"]
