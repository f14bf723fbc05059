"""Every command takes the file that the linker and the loader would take."""

import pytest

from tests.support import forge
from tests.support.cli import run, run_json, write


@pytest.mark.parametrize("folders", [("a32", "b64"), ("b32", "a64")])
@pytest.mark.parametrize("shifted", ["x86", "x64"])
@pytest.mark.parametrize("machine", ["x86", "x64"])
def test_ordinals_are_those_of_the_consumers_machine(here, folders, shifted, machine):
    for folder, built_for in zip(folders, ("x86", "x64"), strict=True):
        now = ["write", "read"] if built_for == shifted else ["read", "write"]
        write(f"old/{folder}/io.dll", forge.dll(["read", "write"], machine=built_for))
        write(f"new/{folder}/io.dll", forge.dll(now, machine=built_for))
    user = write("use.dll", forge.dll(imports={"io.dll": [1]}, machine=machine))
    is_broken = machine == shifted
    done = run_json("diff", "old", "new", "-c", user)
    assert (done.code, done.causes) == ((1, ["ordinal-shifted"]) if is_broken else (0, [None]))
    assert run("release", "new", "-c", user, "--previous", "old").code == is_broken


@pytest.mark.parametrize("is_sound", [True, False])
@pytest.mark.parametrize("target", ["use.dll", "./use.dll", "../app/use.dll", "{}/app/use.dll"])
@pytest.mark.parametrize("beside", [".", "../app/", "../far/../app", "{}/app"])
def test_spelling_of_a_path_changes_nothing(here, monkeypatch, target, beside, is_sound):
    write("app/use.dll", forge.dll(imports={"io.dll": ["read"]}))
    write("app/io.dll", forge.dll(["read" if is_sound else "write"]))
    write("far/io.dll", forge.dll(["write" if is_sound else "read"]))
    monkeypatch.chdir("app")
    folders = [beside.format(here), "../far"]
    for order in (folders, folders[::-1]):
        assert run("deps", target.format(here), *order).code == (0 if is_sound else 1)


@pytest.mark.parametrize("command", ["check", "deps"])
@pytest.mark.parametrize("is_sound", [True, False])
def test_needed_dll_gets_the_copy_beside_it(here, command, is_sound):
    user = write("use.dll", forge.dll(imports={"mesh.dll": ["build"]}))
    write("bin/mesh.dll", forge.dll(["build"], {"io.dll": ["read"]}))
    write("bin/io.dll", forge.dll(["read" if is_sound else "write"]))
    write("far/io.dll", forge.dll(["write" if is_sound else "read"]))
    paths = ["far", "bin/mesh.dll", here / "bin/io.dll"]
    arguments = [user, *paths] if command == "deps" else [*paths, "-c", user]
    assert run(command, *arguments).code == (0 if is_sound else 1)


@pytest.mark.parametrize("library", ["build/io.lib", "build/lib/io.lib"])
@pytest.mark.parametrize(("recorded", "code"), [("io.dll", 0), ("IO.DLL", 0), ("io_v1.dll", 1)])
def test_import_library_leads_to_the_dll_that_it_records(here, library, recorded, code):
    write("build/io.dll", forge.dll(["read"]))
    write(library, forge.lib(recorded, ["read"]))
    user = write("use.obj", forge.obj(undefined=["__imp_read"]))
    for command in ("check", "matrix", "release"):
        done = run_json(command, "build", "-c", user)
        assert done.code == code, command
        said = " ".join(finding["message"] for finding in done.json["findings"])
        assert recorded in said if code else not said


@pytest.mark.parametrize(
    ("forwarder", "file", "loads"),
    [
        ("io.read", "io.dll", True),
        ("IO.DLL.read", "io.dll", True),
        ("io.ocx.read", "io.ocx", True),
        ("io.pyd.#1", "io.pyd", True),
        ("io-2.5.dll.read", "io-2.5.dll", True),
        ("io-2.5.read", "io-2.5", True),
        ("io-2.5.read", "io-2.5.dll", False),
        ("io.pyd.read", "io.pyd.dll", False),
        ("io.read", "io.pyd", False),
    ],
)
def test_forwarder_gets_an_extension_only_without_a_dot(here, forwarder, file, loads):
    write(f"build/{file}", forge.dll(["read"]))
    write("build/shim.dll", forge.dll([("get", forwarder)]))
    write("build/use.dll", forge.dll(imports={"shim.dll": ["get"]}))
    for command in ("deps", "release"):
        done = run_json(command, "build")
        assert (done.code, bool(done.rules)) == ((0, False) if loads else (1, True))


@pytest.mark.parametrize(("imported", "code"), [("io", 0), ("io.DLL", 0), ("io.2", 1)])
def test_import_gets_an_extension_only_without_a_dot(here, imported, code):
    for name in ("io.dll", "io.2.dll"):
        write(f"build/{name}", forge.dll(["read"]))
    user = write("use.dll", forge.dll(imports={imported: ["read"]}))
    assert run("deps", user, "build").code == code
    assert run("check", "build", "-c", user).code == code


def _library_with_an_object():
    # The first member of a forged import library is its index, and the last its one import.
    imported = forge.lib("io.dll", ["read"]).rpartition(b"`\n")[2]
    helper = forge.obj(defined=["read_all"], undefined=["__imp_read"])
    members = [(imported, ["__imp_read", "read"]), (helper, ["read_all"])]
    return write("build/io.lib", forge.archive(members))


@pytest.mark.parametrize("has_dll", [True, False])
@pytest.mark.parametrize(("wanted", "code"), [("read_all", 0), ("read_none", 1)])
def test_object_inside_an_import_library_links(here, has_dll, wanted, code):
    _library_with_an_object()
    if has_dll:
        write("build/io.dll", forge.dll(["read"]))
    user = write("use.obj", forge.obj(undefined=["__imp_read", wanted]))
    for command in ("check", "matrix", "release") if has_dll else ("check", "matrix"):
        assert run(command, "build", "-c", user).code == code, command


def test_object_inside_an_import_library_serves_no_linked_program(here):
    _library_with_an_object()
    write("build/io.dll", forge.dll(["read"]))
    user = write("use.dll", forge.dll(imports={"io.dll": ["read_all"]}))
    assert run("check", "build", "-c", user).code == 1


def test_object_that_left_the_import_library(here):
    _library_with_an_object()
    write("new/io.lib", forge.lib("io.dll", ["read"]))
    for build in ("build", "new"):
        write(f"{build}/io.dll", forge.dll(["read"]))
    user = write("use.obj", forge.obj(undefined=["__imp_read", "read_all"]))
    assert [run("diff", "build", new, "-c", user).code for new in ("build", "new")] == [0, 1]
