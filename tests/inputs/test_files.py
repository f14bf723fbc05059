"""Which files of a folder are read, and what a run remembers of them."""

import gc
import hashlib
import os
import sys
import threading
import tracemalloc

import pytest

from dllaudit.inputs.builds.load import load_build
from dllaudit.inputs.consumers.load import load_consumers
from dllaudit.inputs.files.digests import digests
from dllaudit.inputs.files.file import OPENED
from dllaudit.settings import Settings
from tests.support import forge
from tests.support.cli import run, run_json, write
from tests.support.packing import tarred, zipped

GEO = forge.dll(["area"])
APP = forge.dll(imports={"geo.dll": ["area"]})
LOG = b"a.obj : error LNK2019: unresolved external symbol volume referenced in function main\n"
pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("name", ["addon.node", "solver.mexw64", "plugin", "blob.txt"])
def test_binary_of_any_name_has_its_imports_checked(name):
    write("broken/geo.dll", forge.dll(["other"]))
    write(f"broken/{name}", APP)
    done = run("release", "broken")
    assert (done.code, name in done.out) == (1, True)


def test_binary_of_any_name_serves_an_import():
    write("sound/geo.ocx", GEO)
    write("sound/use.dll", forge.dll(imports={"geo.ocx": ["area"]}))
    assert run("deps", "sound").code == 0


def test_only_a_binarys_name_or_a_binarys_start_is_reported():
    members = {
        "geo.dll": GEO,
        "text.dll": b"no binary",
        "cut.node": GEO[:200],
        "initials": b"MZ wrote this. " * 20,
        "linux.node": b"\x7fELF" + bytes(200),
        "package.deb": b"!<arch>\ndebian-binary   " + bytes(200),
        "empty": b"",
        "COPYING.LIB": b"GNU LESSER GENERAL PUBLIC LICENSE",
    }
    for name, data in members.items():
        write(f"b/{name}", data)
    for path in ("b", write("b.zip", zipped(members)), write("b.tar", tarred(members))):
        build = load_build(path, Settings())
        assert [module.name for module in build.modules] == ["geo.dll"]
        assert [os.path.basename(f.path) for f in build.unreadable] == ["cut.node", "text.dll"]


def test_two_spellings_are_one_module():
    write("b/geo.dll", GEO)
    write("b/a.whl", zipped({"in.dll": GEO}))
    spellings = ["b", "b/../b/geo.dll", os.path.abspath("b/a.whl"), "./b/a.whl"]
    build = load_build(spellings, Settings())
    assert [module.real_path for module in build.modules] == [
        os.path.realpath("b/geo.dll"),
        os.path.realpath("b/a.whl") + "/in.dll",
    ]
    assert len(load_consumers(["b/geo.dll", "b/../b/geo.dll"], Settings())) == 1


@pytest.mark.parametrize("name", ["app.obj", "app.lo"])
def test_stale_program_beside_fresh_objects(name):
    write("b/geo.dll", GEO)
    write("c/app.exe", forge.dll(imports={"geo.dll": ["area", "removed"]}))
    write(f"c/{name}", forge.obj(["main"], ["__imp_area", "__imp_volume"]))
    done = run("check", "b", "-c", "c")
    assert (done.code, "volume" in done.out, "removed" in done.out) == (1, True, True)


def test_objects_get_names_from_the_dlls_beside_them_unless_the_build_has_those():
    write("b/geo.dll", GEO)
    write("c/app.exe", forge.dll(imports={"geo.dll": ["area"], "vendor.dll": ["paint"]}))
    write("c/own.dll", forge.dll(["help"]))
    write("c/geo.dll", forge.dll(["area", "volume"]))
    write("c/app.obj", forge.obj(["main"], ["__imp_area", "__imp_help", "__imp_paint"]))
    assert run("check", "b", "-c", "c", "--assume", "vendor.dll").code == 0
    write("c/new.obj", forge.obj(["more"], ["__imp_volume"]))
    assert run("check", "b", "-c", "c", "--assume", "vendor.dll").code == 1


@pytest.mark.parametrize(("age", "code"), [(100, 0), (-100, 1)])
def test_unreadable_object_counts_if_newer_than_the_program(age, code):
    write("b/geo.dll", GEO)
    linked = write("c/app.exe", APP).stat().st_mtime
    os.utime(write("c/app.obj", b"BC\xc0\xde" + bytes(100)), (linked - age, linked - age))
    assert run("check", "b", "-c", "c").code == code


def test_capture_names_once_what_program_and_objects_both_need():
    write("c/app.exe", APP)
    write("c/app.obj", forge.obj(["main"], ["__imp_area", "__imp_volume"]))
    text = run("capture", "c").out
    assert (text.count("area"), text.count("volume")) == (1, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a FIFO")
@pytest.mark.parametrize("command", [("explain", "log", "b"), ("check", "b", "-c", "log")])
def test_pipe_as_a_log(command):
    write("b/geo.dll", GEO)
    os.mkfifo("b/never-opened")
    os.mkfifo("log")
    threading.Thread(target=write, args=("log", LOG), daemon=True).start()
    assert run_json(*command).statuses == ["missing"]
    if "-c" in command:
        assert digests("consumer", "log")[0].sha256 == hashlib.sha256(LOG).hexdigest()


def test_inputs_are_recorded_and_files_beside_them_are_not():
    inputs = {"b/addon.node": APP, "b/a.tgz": tarred({"geo.dll": GEO}, "gz"), "b/geo.dll": GEO}
    for name, data in {**inputs, "b/report.json": b"{}"}.items():
        write(name, data)
    OPENED.clear()
    load_build("b", Settings())
    assert set(map(os.path.realpath, OPENED)) == set(map(os.path.realpath, inputs))
    found = {d.path.replace(os.sep, "/"): d.sha256 for d in digests("artifact", "b")}
    assert found == {name: hashlib.sha256(data).hexdigest() for name, data in inputs.items()}


@pytest.mark.parametrize("path", ["b", "b.zip"])
def test_bytes_are_let_go_without_the_garbage_collector(path):
    members = {f"b/{number}.dll": GEO + bytes(1 << 20) for number in range(12)}
    for name, data in {**members, "b.zip": zipped(members)}.items():
        write(name, data)
    load_build(path, Settings())
    gc.disable()
    tracemalloc.start()
    try:
        load_build(path, Settings())
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < 4 << 20
