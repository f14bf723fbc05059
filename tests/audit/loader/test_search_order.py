"""Which copy of a DLL is taken, by Microsoft's documented order and by CPython's flags."""

import pytest

from tests.support import environments as envs
from tests.support import forge
from tests.support.cli import run, write

OLD, NEW = forge.dll(["open"]), forge.dll(["open", "reserve"])
USES = {"store.dll": ["reserve"]}


def rules(*command):
    found = run(*command, "-f", "json").json["findings"]
    return [(finding["rule"], finding["severity"]) for finding in found]


@pytest.mark.parametrize(
    ("old", "new", "fails"),
    [
        ("app", "system", True),
        ("system", "app", False),
        ("system", "first", True),
        ("first", "system", False),
        ("first", "second", True),
        ("second", "first", False),
    ],
)
def test_order_for_a_program(here, old, new, fails):
    write("app/app.exe", forge.dll(imports=USES))
    for folder in ("system", "first", "second"):
        write(f"{folder}/other.dll", OLD)
    write(f"{old}/Store.DLL", OLD)
    write(f"{new}/store.dll", NEW)
    command = "deps", "app/app.exe", "--system", "system", "--path", "first", "--path", "second"
    assert rules(*command) == ([("shadowed-dll", "error")] if fails else [])


def test_dll_on_path_takes_its_own_imports_from_beside_the_program(here):
    write("app/app.exe", forge.dll(imports={"net.dll": ["start"]}))
    write("app/store.dll", OLD)
    write("libs/net.dll", forge.dll(["start"], USES))
    write("libs/store.dll", NEW)
    assert rules("deps", "--host", "app/app.exe", "--path", "libs") == [("shadowed-dll", "error")]
    # With no host, the order is unknown.
    assert rules("deps", "libs/net.dll", "libs", "app/store.dll") == [("shadowed-dll", "warning")]


def test_copy_for_another_machine_is_passed_over(here):
    write("app/app.exe", forge.dll(imports=USES))
    write("app/store.dll", forge.dll(["reserve"], machine="x86"))
    write("empty/other.dll", OLD)
    write("libs/store.dll", NEW)
    assert rules("deps", "app/app.exe", "--path", "libs") == []
    assert rules("deps", "app/app.exe", "--path", "empty") == [("wrong-machine", "error")]


def test_known_dll_is_never_taken_from_beside_the_program(here):
    write("app/app.exe", forge.dll(imports={"kernel32.dll": ["Sleep"]}))
    write("app/kernel32.dll", OLD)
    assert rules("deps", "--host", "app/app.exe") == []


@pytest.mark.parametrize("command", [("deps", "a/top.dll", "a", "b"), ("check", "a", "b")])
def test_process_has_one_dll_of_a_name(here, command):
    write("a/top.dll", forge.dll(imports={"store.dll": ["open"], "use.dll": ["use"]}))
    write("a/store.dll", OLD)
    write("b/use.dll", forge.dll(["use"], USES))
    write("b/store.dll", NEW)
    assert ("shadowed-dll", "error") in rules(*command)


def test_programs_with_a_copy_each_do_not_meet(here):
    write("a/one.exe", forge.dll(imports={"store.dll": ["open"]}))
    write("a/store.dll", OLD)
    write("b/two.exe", forge.dll(imports=USES))
    write("b/store.dll", NEW)
    assert rules("deps", ".") == []


def _environment(here, requires=("base",)):
    root = envs.installation(here / "env")
    envs.pip_package(root, "base", "2.0", {"base/libs/store.dll": NEW})
    files = {"quick/__init__.py": "", "quick/_quick.pyd": envs.extension("_quick", USES)}
    envs.pip_package(root, "quick", "1.0", files, requires)
    return root


def test_older_copy_beside_python(here):
    root = _environment(here)
    assert rules("deps", "quick", "--env", root) == []
    write("env/store.dll", OLD)
    done = run("deps", "quick", "--env", root)
    text = " ".join(done.out.split())
    assert done.code == 1
    assert all(part in text for part in ("shadowed-dll", "reserve", "base 2.0", "full path"))
    assert "export macro" not in text


def test_dll_of_a_package_that_is_not_required(here):
    root = _environment(here, requires=())
    assert rules("deps", "quick", "--env", root) == [("not-on-search-path", "warning")]


@pytest.mark.parametrize("folder", ["Library/mingw-w64/bin", "Library/usr/bin", "Scripts", "bin"])
def test_conda_adds_more_than_library_bin(here, folder):
    root = envs.conda_environment(here / "env")
    envs.pip_package(root, "quick", "1", {"quick.pyd": envs.extension("quick", USES)})
    write(root / folder / "store.dll", NEW)
    assert rules("deps", "quick", "--env", root) == []


def test_copy_beside_a_plugin_is_off_the_hosts_path(here):
    write("app/app.exe", forge.dll())
    write("plugins/plugin.dll", forge.dll(["start"], USES))
    write("plugins/store.dll", NEW)
    command = "deps", "plugins/plugin.dll", "--host", "app/app.exe"
    assert rules(*command) == [("not-on-search-path", "warning")]


@pytest.mark.parametrize(
    ("absent", "rule"), [("store_gpu.dll", "package-mismatch"), ("codec.dll", "dll-not-found")]
)
def test_other_version_is_blamed_only_for_a_dll_like_its_own(here, absent, rule):
    root = envs.installation(here / "env")
    envs.pip_package(root, "base", "2", {"base/store.dll": NEW})
    module = envs.extension("quick", USES | {absent: ["open"]})
    envs.pip_package(root, "quick", "1", {"quick.pyd": module}, ["base==1"])
    assert rules("deps", "quick", "--env", root) == [(rule, "error")]


def test_python_does_not_search_path(here):
    root = _environment(here)
    write("tools/store.dll", OLD)
    assert rules("deps", "quick", "--env", root, "--path", "tools") == []
