"""`init`, and the waivers that a new baseline leaves unused."""

import os
import tomllib
from pathlib import Path

import pytest

import dllaudit
from dllaudit.cli import files
from dllaudit.errors import OutputError
from tests.support import forge
from tests.support.cli import PLUGIN, V1, V2, run, run_json, write

pytestmark = pytest.mark.usefixtures("here")
WRITTEN = ["abi/baseline.json.gz", "abi/known.toml", "dllaudit.toml"]


def library(folder, exported, declared=None, imports=None):
    write(f"{folder}/bin/kit.dll", forge.dll(exported, imports=imports))
    lines = (f"__declspec(dllimport) int {name}(void);\n" for name in declared or exported)
    write(f"{folder}/include/kit.h", "".join(lines))


def tree():
    return {path.as_posix(): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_green():
    for command in ("check", "release"):
        done = run_json(command)
        assert (done.code, "waiver-unused" in done.rules) == (0, False), done.out


def test_todays_faults_are_waived_and_the_next_break_fails():
    library("out", ["kit_a", "kit_b"], ["kit_a", "kit_b", "kit_old"])
    done = run("init", "out/bin", "--headers", "out/include")
    assert (done.code, [path in done.out for path in WRITTEN]) == (0, [True] * 3)
    assert "kit_old" in Path("abi/known.toml").read_text()
    assert_green()
    library("out", ["kit_a"])
    done = run("release")
    assert (done.code, "kit_b" in done.out) == (1, True)


@pytest.mark.parametrize(
    "arguments", [[V1], [V2, "--previous", V1], [V2, "--previous", V1, "-c", PLUGIN]], ids=len
)
def test_gate_is_green_without_headers(arguments):
    done = run("init", *arguments)
    assert (done.code, "lies outside this folder" in done.out) == (0, True)
    assert_green()


def test_headers_are_still_checked_once_there_is_a_consumer():
    library("out", ["kit_a"])
    run("init", "out/bin", "--headers", "out/include")
    write("use.dll", forge.dll(imports={"kit.dll": ["kit_a"]}))
    assert run("capture", "use.dll", "-o", "abi/use.toml").code == 0
    assert_green()
    library("out", ["kit_a"], ["kit_a", "kit_new"])
    assert run("check").code == 1


def test_baseline_has_the_headers_of_the_last_release():
    library("old", ["kit_a", "kit_gone", "kit_inner"], ["kit_a", "kit_gone"])
    library("new", ["kit_a"])
    assert run("init", "new/bin", "--previous", "old/bin", "--headers", "new/include").code == 0
    known = Path("abi/known.toml").read_text()
    assert ("kit_gone" in known, "kit_inner" in known) == (True, False)
    assert_green()


def test_project_works_from_another_place(here, monkeypatch):
    library("a/my 'out'", ["kit_a"], ["kit_a", "kit_old"], {"vendor.dll": ["v"]})
    monkeypatch.chdir("a")
    out = here / "a" / "my 'out'"
    assert run("init", out / "bin" / "*.dll", "--headers", out / "include").code == 0
    table = tomllib.loads(Path("dllaudit.toml").read_text())["tool"]["dllaudit"]
    assert (table["build"], table["headers"]) == (["my 'out'/bin/*.dll"], ["my 'out'/include"])
    assert here.name not in Path("abi/known.toml").read_text()
    monkeypatch.chdir(here)
    os.rename("a", "b")
    monkeypatch.chdir("b/abi")
    assert_green()


@pytest.mark.parametrize("path", [*WRITTEN, "abi", "pyproject.toml"])
def test_nothing_is_overwritten_or_hidden(path):
    write(path, '[tool.dllaudit]\nbuild = "x"\n')
    before = tree()
    done = run("init", V1)
    assert (done.code, path in done.err, tree()) == (2, True, before)


@pytest.mark.parametrize(
    "arguments", [["absent"], [V1, "--headers", "absent"], [V1, "-c", V1 / "x"]]
)
def test_bad_input_leaves_nothing(arguments):
    assert (run("init", *arguments).code, tree()) == (2, {})


def test_gate_that_cannot_be_green_is_refused():
    write("abi/public.toml", 'schema = 1\n[public]\nexclude = ["*"]\n')
    library("out", ["kit_a"])
    before = tree()
    done = run("init", "out")
    assert (done.code, "is public" in done.err, tree()) == (2, True, before)


def test_failing_last_write_takes_the_others_back(monkeypatch):
    save = files.save

    def failing(path, chunks):
        if path == "dllaudit.toml":
            raise OutputError("the disk is full")
        save(path, chunks)

    monkeypatch.setattr(files, "save", failing)
    assert (run("init", V1).code, tree()) == (2, {})


def test_function_writes_nothing():
    assert (list(dllaudit.init(V2, previous=V1).files), tree()) == (WRITTEN, {})


def test_new_baseline_leaves_waivers_that_one_command_removes():
    library("old", ["kit_a", "kit_b", "kit_c"], ["kit_a", "kit_b", "kit_c", "kit_old"])
    library("new", ["kit_a"], ["kit_a", "kit_old"], {"vendor.dll": ["v"]})
    run("init", "new/bin", "--previous", "old/bin", "--headers", "new/include")
    assert_green()
    assert run("exports", "-o", "abi/baseline.json.gz").code == 0
    # The two lost exports, and the dependency that was new.
    assert run_json("release").rules.count("waiver-unused") == 3
    assert run("release", "--prune-waivers").code == 0
    known = Path("abi/known.toml").read_text()
    assert [name in known for name in ("kit_b", "new-dependency", "kit_old")] == [0, 0, 1]
    assert_green()
