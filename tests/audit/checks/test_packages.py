"""Packages that do not fit together are named, with the command that mends them."""

from pathlib import Path

import pytest

from tests.support import forge
from tests.support.cli import run, run_json
from tests.support.environments import (
    SITE,
    conda_environment,
    conda_package,
    extension,
    installation,
    pip_package,
)

pytestmark = pytest.mark.usefixtures("here")
ENV = Path("env")
AUDIO = {"audio/__init__.py": "", "audio/_audio.pyd": extension("_audio", {"engine.dll": ["mix"]})}
NEWER = {"tensor/lib/engine.dll": forge.dll(["blend"])}


def advice():
    done = run("deps", "audio", "--env", ENV)
    assert done.code == 1
    assert run_json("deps", "audio", "--env", ENV).rules == ["package-mismatch"]
    assert "export macro" not in done.prose
    return done.prose


@pytest.mark.parametrize(
    ("requirement", "words"),
    [
        ("tensor==2.7", "audio 2.7 requires tensor==2.7, and tensor 2.8 is installed"),
        ("tensor (<2.8)", 'python -m pip install "tensor<2.8"'),
        ("tensor<2.8", 'python -m pip install audio "tensor==2.8"'),
        ("tensor>=2", "pip install --upgrade audio tensor`"),
        ("tensor==2.8", '--force-reinstall --no-deps "audio==2.7" "tensor==2.8"'),
        ("bridge", "bridge 1 requires tensor~=2.7.0, and tensor 2.8 is installed"),
        ("plain", "does not name tensor"),
    ],
)
def test_built_for_another_version(requirement, words):
    pip_package(installation(ENV), "tensor", "2.8", NEWER)
    pip_package(ENV, "bridge", "1", {}, ["tensor~=2.7.0"])
    pip_package(ENV, "plain", "1", {}, ["tensor"])
    pip_package(ENV, "audio", "2.7", AUDIO, [requirement])
    text = advice()
    assert words in text
    assert "mix" in text


def test_conda():
    conda_package(conda_environment(ENV), "tensor", "2.8", {"Library/bin/engine.dll": forge.dll()})
    files = {f"{SITE}/{path}": data for path, data in AUDIO.items()}
    conda_package(ENV, "audio", "2.7", files, ["tensor >=2.7,<2.8.0a0"])
    assert 'conda install "tensor >=2.7,<2.8.0a0"' in advice()


def test_required_package_is_absent():
    pip_package(installation(ENV), "audio", "2.7", AUDIO, ["six", "libengine>=2"])
    text = advice()
    assert 'pip install "libengine>=2"' in text
    assert "six" not in text


def test_the_one_absent_requirement_may_have_any_name():
    pip_package(installation(ENV), "audio", "2.7", AUDIO, ["tensor"])
    assert "pip install tensor`" in advice()


@pytest.mark.parametrize("requires", [['pytest; extra == "test"'], ["filelock", "sympy"]])
def test_absent_dll_that_no_requirement_explains(requires):
    pip_package(installation(ENV), "audio", "2.7", AUDIO, requires)
    assert run_json("deps", "audio", "--env", ENV).rules == ["dll-not-found"]


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize(
    ("version", "words"),
    [("2.7", '--force-reinstall --no-deps "audio==2.7"'), ("2.7$(x)", "came: pip by hand")],
)
def test_damaged_installation(is_deleted, version, words):
    pip_package(installation(ENV), "audio", version, AUDIO | NEWER)
    if is_deleted:
        (ENV / SITE / "tensor/lib/engine.dll").unlink()
    assert words in advice()


def test_violated_pin_that_breaks_nothing():
    pip_package(installation(ENV), "tensor", "2.8", {"tensor/engine.dll": forge.dll(["mix"])})
    pip_package(ENV, "audio", "2.7", AUDIO, ["tensor==2.7", "absent"])
    done = run_json("deps", "--env", ENV)
    assert (done.code, done.rules) == (0, [])
