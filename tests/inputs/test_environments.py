"""Environments as their tools lay them out, and the names that lead to their binaries."""

import os
from pathlib import Path

import pytest

import dllaudit
from dllaudit.errors import InputError
from dllaudit.inputs.environment import targets as inputs
from dllaudit.inputs.files.file import OPENED
from dllaudit.inputs.requirement_specs import conda_requirement
from dllaudit.model.surroundings import Package
from dllaudit.settings import Settings
from dllaudit.windows.versions import parse_version, version_name
from tests.support import forge
from tests.support.environments import (
    SITE,
    conda_environment,
    conda_package,
    extension,
    installation,
    pip_package,
    put,
    virtual_environment,
)

DLL = forge.dll(["f"])
pytestmark = pytest.mark.usefixtures("here")
ENV = Path("env")
TAG = "cp311-win_amd64.pyd"


def around(**options):
    return inputs.load_surroundings(Settings(), **({"env": ENV} | options))


def roots(target, surroundings=None):
    build = inputs.load_target(target, surroundings or around(), Settings())
    return [module.name for module in build.modules]


def owner(name):
    environment = around().environment
    return environment.owner_of(*environment.copies_of(name))


@pytest.fixture
def stocked():
    installation(ENV)
    files = {f"sound/_io.{TAG}": extension("_io"), "sound/fx/_echo.pyd": extension("_echo")}
    files |= {"sound/_io.cp39-win_amd64.pyd": DLL, "sound/_io_d.pyd": DLL, "sound/pure.py": ""}
    pip_package(ENV, "Py-Sound", "1.0", files | {"sound/codec.dll": DLL}, ["mathlib"])
    pip_package(ENV, "mathlib", "2.0", {"../../Library/bin/math.dll": DLL})
    pip_package(ENV, "player", "3.0", {"player.py": ""}, ["py.sound"])
    pip_package(ENV, "words", "1.0", {"words/__init__.py": ""})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, ["_echo.pyd", f"_io.{TAG}"]) for name in (None, "sound", "py_sound", "player")),
        ("sound.pure", ["_echo.pyd", f"_io.{TAG}"]),
        ("Sound._IO", [f"_io.{TAG}"]),
        ("sound.fx", ["_echo.pyd"]),
        ("_echo", ["_echo.pyd"]),
        ("mathlib", ["math.dll"]),
        ("codec.dll", ["codec.dll"]),
        (["_echo", "env/python311.dll"], ["_echo.pyd", "python311.dll"]),
    ],
)
def test_names(stocked, name, expected):
    Path("sound").mkdir()
    assert roots(name) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [("suond", "nearest name is `sound`"), ("sound._oi", "`sound._io`"), ("words", "no extension")],
)
def test_names_that_lead_nowhere(stocked, name, message):
    with pytest.raises(InputError, match=message):
        roots(name)


@pytest.mark.parametrize("given", ["emv", ".", "env/Lib", "env/python.exe"])
def test_no_environment(stocked, given):
    with pytest.raises(InputError, match=r"Did you mean env\?"):
        around(env=given)


def test_environment_for_linux():
    put(ENV / "pyvenv.cfg", "home = /usr/bin")
    put(ENV / "lib/python3.11/site-packages/a.py", "")
    with pytest.raises(InputError, match="no environment for Windows"):
        around()


def test_only_what_is_asked_for_is_read(stocked):
    OPENED.clear()
    roots("_echo")
    binaries = {Path(path).name for path in OPENED if path.endswith((".dll", ".pyd"))}
    assert binaries == {"_echo.pyd"}


def test_a_file_is_one_module(stocked):
    folder = ENV / SITE / "sound"
    surroundings = around(path=[folder.resolve()])
    (named,) = inputs.load_target(folder / "codec.dll", surroundings, Settings()).modules
    assert surroundings.path[0].get("CODEC.DLL") is named
    assert surroundings.environment.copies_of("Codec.dll") == [named]


def test_virtual_environment_from_another_machine():
    virtual_environment(ENV, r"Q:\Python312", machine="x86")
    put(ENV / "pyvenv.cfg", "home = Q:\\Python312\nuv = 0.5\nversion_info = 3.12".encode("utf-16"))
    found = around().environment
    assert (found.home, found.interpreter, found.version) == (None, None, (3, 12))
    assert found.machine == "x86"


@pytest.mark.parametrize("shares", [False, True])
def test_virtual_environment_on_conda(shares):
    base = conda_environment(Path("base").resolve(), "3.10")
    pip_package(base, "a", "1", {"_a.pyd": DLL})
    put(base / "DLLs/_ssl.pyd", DLL)
    put(base / "pkgs/old/python310.dll", DLL)
    virtual_environment(ENV, base)
    put(ENV / "pyvenv.cfg", f"home = {base}\ninclude-system-site-packages = {shares}")
    found = around().environment
    assert found.version == (3, 10)
    assert [Path(folder.path) for folder in found.added_folders] == [base / "Library/bin"]
    assert roots(None) == (["_a.pyd", "_ssl.pyd"] if shares else ["_ssl.pyd"])
    assert str(owner("python310.dll")) == "python 3.10.9"


def test_embedded_python_in_capitals():
    put(ENV / "PYTHON.EXE", forge.dll(imports={"PYTHON313.DLL": ["Py_Main"]}))
    put(ENV / "python313._pth", "python313.zip\n.\nvendor\n#import site")
    put(ENV / "_SSL.PYD", DLL)
    put(ENV / "vendor/a/_a.pyd", DLL)
    assert around().environment.version == (3, 13)
    assert roots(None) == ["_a.pyd", "_SSL.PYD"]


@pytest.mark.parametrize("by_finder", [False, True])
def test_editable_install(by_finder):
    installation(ENV)
    source = put(Path("src/kit/_kit.pyd").resolve(), DLL).parent
    files = {"__editable__.kit.pth": str(source.parent)}
    if by_finder:
        mapping = {"kit": str(source)}
        files = {"__editable___kit_finder.py": f"MAPPING: dict[str, str] = {mapping}\n"}
    pip_package(ENV, "my-kit", "0.1", files)
    assert roots("kit") == roots("my-kit") == ["_kit.pyd"]
    assert owner("_kit.pyd").name == "my-kit"


def test_editable_install_from_another_machine():
    pip_package(installation(ENV), "kit", "0.1", {"__editable__.kit.pth": r"Q:\src"})
    with pytest.raises(InputError, match=r"Q:\\src, which is not here"):
        roots("kit")


def test_editable_install_that_is_not_followed_is_named():
    pip_package(installation(ENV), "other", "1", {"other/_other.pyd": DLL})
    pip_package(ENV, "kit", "0.1", {"_kit_editable_loader.py": ""})
    assert any("kit 0.1" in note for note in dllaudit.deps(env=ENV).not_checked_lines)
    with pytest.raises(InputError, match="`kit` is installed"):
        roots("kit")


def test_egg_info():
    site = installation(ENV) / SITE
    put(site / "old/_old.pyd", DLL)
    put(site / "old-1.2.egg-info/PKG-INFO", "Name: old\nVersion: 1.2\n")
    put(site / "old-1.2.egg-info/top_level.txt", "old\n")
    put(site / "old-1.2.egg-info/requires.txt", 'a>1\n\n[:os_name == "posix"]\nb\n\n[gpu]\nc\n')
    package = owner("_old.pyd")
    found = around().environment.requirements_of(package)
    assert str(package) == "old 1.2"
    assert [(r.text, r.is_extra) for r in found] == [("a>1", False), ("c", True)]


def test_reach_is_judged_for_windows():
    installation(ENV, "3.9")
    requires = ['win; sys_platform == "win32"', 'linux; sys_platform == "linux"', "not valid!"]
    requires += ['gpu; extra == "gpu"', 'new; python_version >= "3.10"', "absent"]
    pip_package(ENV, "top", "1", {"top.dll": DLL}, requires)
    for name in ("win", "linux", "gpu", "new", "deep"):
        pip_package(ENV, name, "1", {}, ["deep", "top"])
    found = around().environment
    reach = found.dependency_closure(found.owner_of(*found.copies_of("top.dll")))
    assert [package.name for package in reach] == ["top", "win", "gpu", "deep"]


def test_conda_and_pip_in_one_environment():
    conda_environment(ENV)
    files = {f"{SITE}/t/t.dll": DLL, f"{SITE}/t-1.dist-info/METADATA": "Name: t\nVersion: 1"}
    conda_package(ENV, "pyt", "1", files)
    assert (owner("t.dll").installer, roots("t"), roots("pyt")) == ("conda", ["t.dll"], ["t.dll"])
    pip_package(ENV, "t", "2", {"t/t.dll": DLL})
    assert str(owner("t.dll")) == "t 2"


def test_damaged_conda_record():
    put(conda_environment(ENV) / "conda-meta/a-1-0.json", "{")
    with pytest.raises(InputError, match=r"a-1-0\.json: it is damaged"):
        owner("python311.dll")


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [
        *((spec, True) for spec in ("a", "a >=2.7,<2.8.0a0", "a 2.7.* cpu*", "a=2.7", "a 1|2.7.1")),
        *((spec, False) for spec in ("a 2.7", "a >=2.8", "a 2.6.*", "a * cuda*")),
        ("a >=9e", None),
    ],
)
def test_conda_specs(spec, allowed):
    assert conda_requirement(spec).allows(Package("a", "2.7.1", "conda", build="cpu_0")) is allowed


def test_modules_in_messages(stocked):
    pip_package(ENV, "video", "1", {"video/codec.dll": DLL})

    def folders(text):
        return [Path(m.path).parent.name for m in inputs.files_meant_by(around(), text)]

    assert folders(r"C:\\Users\\x\\Lib\\site-packages\\Video\\codec.dll") == ["video"]
    assert folders("codec.dll") == ["sound", "video"]
    assert folders("_echo") == ["fx"]
    assert folders("_none") == []


@pytest.mark.parametrize(("machine", "system"), [("x64", "System32"), ("x86", "SysWOW64")])
def test_defaults_on_windows(monkeypatch, machine, system):
    for folder in ("Windows/System32", "Windows/SysWOW64", "tools"):
        Path(folder).mkdir(parents=True)
    monkeypatch.setattr(inputs, "_own_windows", lambda: "Windows")
    monkeypatch.setenv("PATH", os.pathsep.join(["gone", "", '"tools"']))
    found = around(env=None, host=put(Path("app.exe"), forge.dll(machine=machine)))
    assert Path(found.system.path).name == system
    assert [folder.path for folder in found.path] == ["tools"]
    assert not around(env=None).has_search_order


def test_versions_of_windows():
    texts = ["7", "6.1.7601", "8.1", "10", "10.0.17763", "10.0.22000.1", "Windows 11"]
    names = ["7", "7", "8.1", "10", "10 build 17763", "11", "11"]
    assert [version_name(parse_version(text)) for text in texts] == [f"Windows {n}" for n in names]
    with pytest.raises(InputError, match=r"give 7, 8, 8\.1"):
        parse_version("9")
