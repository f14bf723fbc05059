"""The patch version of a Python, and whether it is free-threaded."""

import os

import pytest

from dllaudit.inputs.builds.pypi.spec import target_of, with_wheels_for_host
from dllaudit.inputs.environment.targets import load_surroundings
from dllaudit.settings import Settings
from tests.support import forge, packing
from tests.support.cli import run, run_json
from tests.support.environments import (
    SITE,
    conda_environment,
    extension,
    installation,
    pip_package,
    put,
    virtual_environment,
)


def from_pyvenv(root):
    return virtual_environment(root, r"C:\Python311")


def from_the_interpreter(root):
    """Its Python was updated after it was made."""
    home = installation(root.with_name("home"))
    imports = {"python311.dll": ["Py_Main"]}
    put(home / "python.exe", forge.dll(imports=imports, version=(3, 11, 9150, 1013)))
    put(virtual_environment(root, home) / "pyvenv.cfg", f"home = {home}\nversion = 3.11.1\n")
    return root


@pytest.mark.parametrize("make", [from_pyvenv, from_the_interpreter, conda_environment])
@pytest.mark.parametrize(
    ("condition", "applies"), [(">= '3.11.3'", True), ("< '3.11.3'", False), ("> '3.11.9'", False)]
)
def test_markers_use_the_patch_version(tmp_path, make, condition, applies):
    root = make(tmp_path / "env")
    pip_package(root, "base", "2.0", {"base/libs/core.dll": forge.dll(["f"])})
    files = {"fast/__init__.py": "", "fast/_fast.pyd": extension("_fast", {"core.dll": ["f"]})}
    pip_package(root, "fast", "1.0", files, [f"base; python_full_version {condition}"])
    done = run_json("deps", "fast", "--env", root)
    assert done.rules == ([] if applies else ["not-on-search-path"])


@pytest.mark.parametrize(
    ("required", "python", "is_fetched"),
    [
        (">=3.11.4", "3.11", True),
        ("<=3.11", "3.11", True),
        (">=3.11.4", "3.11.2", False),
        (">=3.12", "3.11", False),
    ],
)
def test_requires_python_with_a_patch_version(tmp_path, monkeypatch, required, python, is_fetched):
    name, info = "kit-1.4-py3-none-win_amd64.whl", "kit-1.4.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: kit\nVersion: 1.4\nRequires-Python: {required}\n"
    members = {
        "kit/kit.dll": forge.dll(["kit_open"]),
        f"{info}/METADATA": metadata.encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\n",
    }
    put(tmp_path / "simple/kit" / name, packing.zipped(members))
    link = f'<!DOCTYPE html><a href="{name}" data-requires-python="{required}">{name}</a>'
    put(tmp_path / "simple/kit/index.html", link)
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "simple").as_uri())
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    for variable in ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "PIP_NO_INDEX"):
        monkeypatch.delenv(variable, raising=False)
    done = run("exports", "pypi:kit==1.4", "--python-version", python)
    assert ("kit_open" in done.out, "no wheel" in done.err) == (is_fetched, not is_fetched)


def beside_the_ordinary_python(tmp_path, executable, is_here=True):
    home = r"C:\Python313"
    if is_here:
        home = installation(tmp_path / "home", "3.13")
        put(home / "python313t.dll", forge.dll(["Py_Main"]))
        put(home / "python3.13t.exe", forge.dll(imports={"python313t.dll": ["Py_Main"]}))
    root = virtual_environment(tmp_path / "env", home)
    settings = f"home = {home}\nversion = 3.13.5\nexecutable = {home}\\{executable}\n"
    return put(root / "pyvenv.cfg", settings).parent


@pytest.mark.parametrize("built_for", ["313", "313t"])
@pytest.mark.parametrize(
    ("executable", "is_here", "runs"),
    [
        ("python3.13t.exe", True, "313t"),
        ("python3.13t.exe", False, "313t"),
        ("python.exe", True, "313"),
    ],
)
def test_free_threaded_beside_the_ordinary_python(tmp_path, executable, is_here, runs, built_for):
    root = beside_the_ordinary_python(tmp_path, executable, is_here)
    module = extension("fast", {f"python{built_for}.dll": ["Py_Main"]})
    put(root / SITE / f"fast.cp{built_for}-win_amd64.pyd", module)
    assert run_json("deps", "--env", root).rules == ([] if built_for == runs else ["wrong-python"])


@pytest.mark.parametrize(
    ("executable", "abi"), [("python3.13t.exe", "313t"), ("python.exe", "313")]
)
def test_an_environment_takes_its_own_wheels_and_modules(tmp_path, executable, abi):
    root = beside_the_ordinary_python(tmp_path, executable)
    settings = with_wheels_for_host(Settings(), load_surroundings(Settings(), env=root))
    assert target_of(settings.wheels).abi == f"cp{abi}"
    for tag in ("313", "313t"):
        put(root / SITE / f"fast.cp{tag}-win_amd64.pyd", extension("fast"))
    names = [node["name"] for node in run_json("deps", "fast", "--env", root).json["nodes"]]
    assert [name for name in names if name.endswith(".pyd")] == [f"fast.cp{abi}-win_amd64.pyd"]
