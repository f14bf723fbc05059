"""No input is held for longer than it is read, as Windows keeps a linker from replacing it."""

import gc
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import dllaudit
from dllaudit.inputs.files.file import File
from tests.support.cli import PLUGIN_MANIFEST, SAMPLES, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

CALLS = {
    "check": lambda old, new: dllaudit.check(new, PLUGIN_MANIFEST, headers=new),
    "consumers": lambda old, new: dllaudit.check(new, consumers=[old, "extension.zip"]),
    "diff": lambda old, new: dllaudit.diff(old, new),
    "release": lambda old, new: dllaudit.release(new, previous=old),
    "exports": lambda old, new: dllaudit.exports([old, new]),
    "deps": lambda old, new: dllaudit.deps("extension/plugin.dll", [old, new]),
}


def held(folder):
    """List the files under a folder that this process has open or mapped."""
    maps = Path("/proc/self/maps").read_text()
    paths = [line.split(maxsplit=5)[-1] for line in maps.splitlines() if str(folder) in line]
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            paths.append(os.readlink(descriptor))
    return {path for path in paths if path.startswith(f"{folder}/")}


@pytest.fixture
def overlaps(here, monkeypatch):
    """Map each input that is opened to the other inputs that were still held at that time."""
    found = {}
    peek = File.peek

    def watched(file):
        if file.member is None:
            found.setdefault(file.name, set()).update(held(here) - {file.target})
        return peek(file)

    monkeypatch.setattr(File, "peek", watched)
    # The command line never collects, so nothing may wait for the collector.
    gc.disable()
    yield found
    gc.enable()


def release(version, kind):
    """Copy a release that has PDBs, virtual tables and headers, and pack it."""
    shutil.copytree(SAMPLES / "draw" / version, version)
    write(f"{version}/draw-{version}.dist-info/METADATA", f"Name: draw\nVersion: {version}\n")
    if kind == "folder":
        return version
    if kind != "folder of zips":
        return shutil.make_archive(version, kind, version)
    shutil.make_archive(f"dist{version}/draw", "zip", version)
    shutil.make_archive(f"dist{version}/geo", "zip", SAMPLES / "v1")
    return f"dist{version}"


@pytest.mark.parametrize("kind", ["folder", "zip", "gztar", "folder of zips"])
@pytest.mark.parametrize("call", CALLS)
def test_one_input_is_held_at_a_time_and_none_afterwards(here, overlaps, call, kind):
    shutil.copytree(SAMPLES / "extension", "extension")
    shutil.make_archive("extension", "zip", "extension")
    outcome = CALLS[call](release("1.0", kind), release("1.1", kind))
    assert held(here) == set()
    # A report asks for what was left unread.
    dllaudit.render(outcome, "json")
    assert held(here) == set()
    assert set().union(*overlaps.values()) == set()
    assert overlaps
    if (call, kind) == ("diff", "folder"):
        assert "geo_draw.pdb" in overlaps


@pytest.mark.parametrize("kind", ["folder", "zip"])
def test_nothing_is_held_by_an_error(here, overlaps, kind):
    whole = (SAMPLES / "v1" / "bin" / "geo_core.dll").read_bytes()
    with pytest.raises(dllaudit.DllauditError, match=r"cut\.dll") as kept:
        dllaudit.check([write("cut.dll", whole[:700]), release("1.0", kind)])
    assert kept.value
    assert held(here) == set()


def test_the_watch_sees_a_handle_and_a_map(here):
    with File(str(write("a.dll", b"MZ")), 2).contents():
        assert held(here) == {str(here / "a.dll")}
