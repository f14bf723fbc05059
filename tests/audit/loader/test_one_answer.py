"""A fault that `deps` proves from the files alone fails every command that has those files."""

import pytest

from tests.support import forge
from tests.support.cli import run_json, write
from tests.support.environments import extension
from tests.support.packing import zipped

LOCKS = {"msvcp140.dll": ["_Mtx_lock"]}
AREA = {"geo.dll": ["area"]}


def errors(*command):
    done = run_json(*command)
    rules = sorted({f["rule"] for f in done.json["findings"] if f["severity"] == "error"})
    assert done.code == (1 if rules else 0)
    return rules


def commands(build, consumer):
    return [
        ("check", build, "-c", consumer),
        ("matrix", build, build, "-c", consumer),
        ("diff", "old", build, "-c", consumer),
        ("release", build, "-c", consumer),
        ("deps", consumer, build),
    ]


def exit_codes(build, consumer):
    return {run_json(*command).code for command in commands(build, consumer)}


@pytest.mark.parametrize("locker", ["library", "consumer"])
def test_a_runtime_that_crashes(here, locker):
    own, theirs = (LOCKS, {}) if locker == "library" else ({}, LOCKS)
    write("app.exe", forge.dll(imports=AREA | theirs, linker=(14, 42)))
    for build, version in (("old", 44), ("new", 29)):
        write(f"{build}/geo.dll", forge.dll(["area"], own, linker=(14, 42)))
        write(f"{build}/msvcp140.dll", forge.dll(["_Mtx_lock"], version=(14, version, 0, 0)))
    assert (exit_codes("old", "app.exe"), exit_codes("new", "app.exe")) == ({0}, {1})
    assert errors("check", "new", "-c", "app.exe") == ["runtime-too-old"]
    run_json("exports", "new", "-o", "new.json")
    assert errors("check", "new.json", "-c", "app.exe") == ["runtime-too-old"]


def test_a_library_for_another_python_than_its_consumer(here):
    write("m.pyd", extension("m", AREA | {"python311.dll": ["Py_Main"]}))
    for build, python in (("old", "python311.dll"), ("new", "Python312.dll")):
        library = forge.dll(["area"], {python: ["Py_Main"]})
        write(f"{build}/geo.dll", library)
        write(f"both/{build}/geo.dll", library)
    assert (exit_codes("old", "m.pyd"), exit_codes("new", "m.pyd")) == ({0}, {1})
    assert errors("check", "new", "-c", "m.pyd") == ["wrong-python"]
    assert errors("deps", "m.pyd", "both") == []


@pytest.mark.parametrize("name", ["m.pyd", "m.dll"])
def test_a_wheel_against_its_tags(here, name):
    files = {f"m/{name}": extension("m", {"python310.dll": ["Py_Main"]})}
    for tag, expected in (("cp310", []), ("cp311", ["wrong-python"])):
        wheel = write(f"m-1-{tag}-{tag}-win_amd64.whl", zipped(files))
        assert errors("check", wheel) == errors("deps", wheel) == expected
        assert errors("diff", "m-1-cp310-cp310-win_amd64.whl", wheel) == expected


def test_a_shadowed_import_is_one_finding_and_the_same_fault_without_its_rival(here):
    for build in ("old", "new"):
        write(f"{build}/app/app.exe", forge.dll(imports=AREA))
        write(f"{build}/app/geo.dll", forge.dll(["other"]))
    write("old/spare/geo.dll", forge.dll(["area", "other"]))
    assert run_json("deps", "old").rules == ["shadowed-dll"]
    assert "import-not-found" not in run_json("diff", "old", "new").rules


def test_a_forwarder_to_a_newer_windows(here):
    write("b/shim.dll", forge.dll([("now", "KERNEL32.GetSystemTimePreciseAsFileTime")]))
    write("b/app.exe", forge.dll(imports={"shim.dll": ["now"]}))
    assert errors("deps", "b", "--windows", "7") == ["windows-too-old"]
    assert errors("deps", "b", "--windows", "8") == []


@pytest.mark.parametrize(("holder", "expected"), [("M", ["dll-not-found"]), ("zlib", [])])
def test_a_wheel_is_not_served_by_another_of_its_project(here, holder, expected):
    module = extension("m", {"z.dll": ["f"]})
    write("dist/m-1-cp311-cp311-win_amd64.whl", zipped({"m/m.pyd": module}))
    write(f"dist/{holder}-1-py3-none-win_amd64.whl", zipped({"m/z.dll": forge.dll(["f"])}))
    assert errors("release", "dist") == errors("deps", "dist") == expected
