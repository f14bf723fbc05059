"""Builds that look whole from one side, and are not."""

import pytest

from tests.support import forge
from tests.support.cli import run, run_json, write
from tests.support.forge import CODE, DATA


def test_leftover_library_does_not_stand_in_for_its_dll(here):
    for folder in ("old", "new"):
        write(f"{folder}/a.dll", forge.dll(["f"]))
        write(f"{folder}/b.lib", forge.lib("b.dll", ["g"]))
    write("old/b.dll", forge.dll(["g"]))
    user = write("use.dll", forge.dll(imports={"b.dll": ["g"]}))
    assert run_json("check", "new", "-c", user).rules == ["dll-not-found"]
    for command in (
        ["diff", "old", "new"],
        ["release", "old", "new"],
        ["release", "new", "-c", user],
    ):
        assert run(*command).code == 1


@pytest.mark.parametrize(
    "name", ["?set_level@@YAXH@Z", "?terminate@@YAXH@Z", "inet_geo", "CreateWidget"]
)
def test_what_the_old_build_exported_is_not_the_runtimes(here, name):
    write("old/a.dll", forge.dll(["f", name]))
    write("new/a.dll", forge.dll(["f"]))
    user = write("use.obj", forge.obj(undefined=["f", name]))
    assert run("diff", "old", "new", "-c", user).code == 1
    assert name.strip("?").partition("@")[0] in run("check", "new", "-c", user).out


@pytest.mark.parametrize(("new", "used"), [(["g", "f"], 1), ([("f", DATA), ("g", CODE)], "f")])
def test_release_knows_what_diff_knows(here, new, used):
    write("old/a.dll", forge.dll(["f", "g"]))
    write("new/a.dll", forge.dll(new))
    user = write("use.dll", forge.dll(imports={"a.dll": [used]}))
    assert run("release", "new", "-c", user).code == 0
    assert run("release", "new", "-c", user, "--previous", "old").code == 1


def test_renamed_dll_breaks_unless_two_files_are_compared(here):
    files = [write(path, forge.dll(["f"])) for path in ("old/a.dll", "new/b.dll")]
    assert (run("diff", "old", "new").code, run("diff", *files).code) == (1, 0)


def test_diff_sees_a_break_inside_the_build(here):
    for folder, exports in (("old", ["f", "g"]), ("new", ["f"])):
        write(f"{folder}/a.dll", forge.dll(exports))
        write(f"{folder}/b.dll", forge.dll(["h"], imports={"a.dll": ["g"]}))
    user = write("use.dll", forge.dll(imports={"b.dll": ["h"]}))
    done = run_json("diff", "old", "new", "-c", user)
    assert (done.code, done.rules) == (1, ["import-not-found"])


def test_export_that_left_the_import_library(here):
    for folder, offers in (("old", ["f", "g"]), ("new", ["f"])):
        write(f"{folder}/a.dll", forge.dll(["f", "g"]))
        write(f"{folder}/a.lib", forge.lib("a.dll", offers))
    assert run_json("diff", "old", "new").rules == ["stale-import-library"]


def test_forwarder_to_another_machine(here):
    write("use.dll", forge.dll(imports={"a.dll": ["f"]}))
    write("a.dll", forge.dll([("f", "b.f")]))
    write("b.dll", forge.dll(["f"], machine="x86"))
    assert "wrong-machine" in run_json("deps", here).rules


def test_each_copy_that_is_as_near_counts(here):
    write("build/Debug/a.dll", forge.dll(["f"]))
    write("build/Release/a.dll", forge.dll(["g"]))
    assert run("deps", write("use.dll", forge.dll(imports={"a.dll": ["f"]})), "build").code == 1


def test_delay_import_that_the_shipped_dll_lacks(here):
    write("use.dll", forge.dll(delayed={"a.dll": ["f"]}))
    write("a.dll", forge.dll(["g"]))
    assert run("deps", here).code == 1


def test_check_that_could_read_no_dll(here):
    write("a.dll", b"MZ")
    assert run("check", here).code == 1


@pytest.mark.parametrize("consumer", [[], ["-c", "app.exe"]])
@pytest.mark.parametrize(("offered", "code"), [("_f@4", 0), ("_f", 0), ("_f@8", 1), ("@f@4", 1)])
def test_stdcall_function_that_keeps_its_plain_name(here, consumer, offered, code):
    for root, name in (("old", "_f@4"), ("new", offered)):
        write(f"{root}/geo.dll", forge.dll(["f"], machine="x86"))
        write(f"{root}/geo.lib", forge.lib("geo.dll", [name], "x86", undecorates=True))
    write("app.exe", forge.dll([], {"geo.dll": ["f"]}, machine="x86"))
    assert run("diff", "old", "new", *consumer).code == code


@pytest.mark.parametrize("command", ["diff old new", "release new -m k.toml", "deps new -m k.toml"])
def test_known_absence_does_not_excuse_a_dll_that_now_loads_its_importer(here, command):
    for root in ("old", "new"):
        write(f"{root}/core.dll", forge.dll(["f"]))
        write(f"{root}/plugin.dll", forge.dll(["p"], {"libpq.dll": ["connect"]}))
        write(f"{root}/tool.exe", forge.dll([], {"plugin.dll": ["p"]}))
    run("release", "old", "--write-waivers", "k.toml")
    write("new/core.dll", forge.dll(["f"], delayed={"plugin.dll": ["p"]}))
    assert run(*command.split()).code == 0
    write("new/core.dll", forge.dll(["f"], {"plugin.dll": ["p"]}))
    done = run(*command.split())
    assert (done.code, "libpq.dll" in done.out) == (1, True)


@pytest.mark.parametrize("command", ["diff old new", "release new --previous old"])
def test_import_library_that_no_longer_ships(here, command):
    for name in ("geo", "io"):
        write(f"old/{name}.lib", forge.lib(f"{name}.dll", [name]))
        for root in ("old", "new"):
            write(f"{root}/{name}.dll", forge.dll([name]))
    # A folder of DLLs alone says nothing of the libraries.
    assert run(*command.split()).code == 0
    write("new/geo.lib", forge.lib("geo.dll", ["geo"]))
    done = run(*command.split())
    assert (done.code, "io.dll no longer comes with its import library" in done.prose) == (1, True)
