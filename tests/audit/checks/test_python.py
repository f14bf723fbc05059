"""Extensions against the interpreter, and a wheel against its tags."""

import zipfile

import pytest

from tests.support import environments, forge
from tests.support.cli import run, run_json, write

pytestmark = pytest.mark.usefixtures("here")
PYTHON, MACHINE = ["wrong-python"], ["wrong-machine"]


def linked(python=None, machine="x64"):
    return forge.dll(["f"], {f"python{python}.dll": ["Py_Main"]} if python else {}, machine=machine)


THROUGH_A_DLL = {"m.pyd": forge.dll(imports={"core.dll": ["f"]}), "core.dll": linked("39")}
HELPERS = {"m.pyd": linked("311"), "t32.exe": linked("39", "x86"), "hook.dll": linked("39", "x86")}
# Files, and what is wrong with them for CPython 3.11 on x64.
PACKAGES = {
    "fitting": ({"m.cp311-win_amd64.pyd": linked("311")}, []),
    "stable abi": ({"m.pyd": linked("3")}, []),
    "other version": ({"m.pyd": linked("39")}, PYTHON),
    "other tag": ({"m.cp312-win_amd64.pyd": linked()}, PYTHON),
    "free-threaded": ({"m.pyd": linked("311t")}, PYTHON),
    "through a dll": (THROUGH_A_DLL, PYTHON),
    "other machine": ({"m.pyd": linked(machine="arm64")}, MACHINE),
    "named for another machine": ({"m.cp311-win32.pyd": linked()}, MACHINE),
    "helpers": (HELPERS, []),
    "variants by tag": ({f"m.cp{v}-win_amd64.pyd": linked(v) for v in ("39", "311")}, []),
    "variants by folder": ({f"{m}/m.pyd": linked(machine=m) for m in ("x86", "x64")}, []),
    "namesake": ({"a/m.pyd": linked("311"), "b/m.pyd": linked("39")}, PYTHON),
}


def wheel(tags, files):
    path = write(f"dist/m-1.0-{tags}.whl", b"")
    with zipfile.ZipFile(path, "w") as archive:
        for name, contents in files.items():
            archive.writestr(f"m/{name}", contents)
    return path


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_against_the_interpreter(here, name):
    files, rules = PACKAGES[name]
    environments.installation(here / "env")
    environments.pip_package(here / "env", "m", "1", {f"m/{n}": f for n, f in files.items()})
    assert run_json("deps", "--env", "env").rules == rules


@pytest.mark.parametrize("name", PACKAGES)
def test_a_wheel_against_its_tags(name):
    files, rules = PACKAGES[name]
    assert run_json("release", wheel("cp311-cp311-win_amd64", files)).rules == rules
    assert run_json("deps", "dist").rules == rules


@pytest.mark.parametrize(
    ("tags", "files", "rules"),
    [
        ("cp39-abi3-win_amd64", {"m.pyd": linked("3")}, []),
        ("cp39-abi3-win_amd64", {"m.pyd": linked("39")}, PYTHON),
        ("cp39-abi3-win_amd64", {"m.cp39-win_amd64.pyd": linked("3")}, PYTHON),
        ("cp313-cp313t-win_amd64", {"m.cp313t-win_amd64.pyd": linked("313t")}, []),
        ("cp313-cp313t-win_amd64", {"m.pyd": linked("3")}, PYTHON),
        ("cp311-cp311-win_amd64 (1)", {"m.pyd": linked("39")}, PYTHON),
        ("py3-none-any", {"m.pyd": linked("39", "x86")}, []),
        ("py3-none-win_amd64", {"a.dll": linked(machine="x86")}, MACHINE),
        ("py3-none-win_amd64", {"a.dll": linked(machine="x86"), "b.dll": linked()}, []),
        ("py3-none-win_amd64", {"a.exe": linked(machine="x86")}, []),
        ("py3-none-win_amd64", {"a.exe": linked(machine="arm64")}, MACHINE),
        ("untagged", {"m.pyd": linked("39")}, []),
    ],
)
def test_what_tags_promise(tags, files, rules):
    assert run_json("deps", wheel(tags, files)).rules == rules


def test_a_dll_against_an_interpreter_of_another_machine(here):
    environments.installation(here / "env", machine="x86")
    write("kit.dll", linked())
    done = run_json("deps", "kit.dll", "--env", "env")
    assert (done.code, done.rules) == (1, MACHINE)
    assert "python.exe is for x86" in done.json["findings"][0]["message"]


def test_a_debug_python_is_not_assumed():
    write("m_d.pyd", linked("311_d"))
    done = run("deps", "m_d.pyd")
    assert done.code == 1
    assert "debug build of Python" in done.prose
    assert run("deps", "m_d.pyd", "--assume", "python311_d.dll").code == 0


def test_an_installation_may_have_its_debug_binaries(here):
    environments.installation(here / "env")
    write("env/python311_d.dll", forge.dll(["Py_Main"]))
    environments.pip_package(here / "env", "m", "1", {"m_d.pyd": linked("311_d")})
    assert run_json("deps", "--env", "env").rules == []
