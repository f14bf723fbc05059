"""Published releases with what looks like a fault. The answers are model-labelled."""

import pytest

from tests.support import conda_packages, wheels
from tests.support.cli import run, run_json

pytestmark = pytest.mark.wheels


def release(old, new):
    return run_json("release", new, "--previous", old, "--allow", "minor")


def of_wheels(name, old, new):
    return release(wheels.wheel(f"{name}-{old}"), wheels.wheel(f"{name}-{new}"))


def absent(done, severity):
    findings = (f for f in done.json["findings"] if f["rule"] == "dll-not-found")
    return {finding["dll"].lower() for finding in findings if finding["severity"] == severity}


@pytest.mark.parametrize(
    ("name", "versions", "requirements"),
    [
        ("libtiff", ("4.7.1", "4.7.2"), "lerc libdeflate libjpeg-turbo liblzma libzlib zstd"),
        ("libcurl", ("8.18.0", "8.21.0"), "libpsl libssh2 libzlib"),
    ],
)
def test_requirements_bring_the_absent_dlls(name, versions, requirements):
    done = release(*(conda_packages.package(name, version) for version in versions))
    assert done.code == 0
    assert [each for each in requirements.split() if f"({each})" not in done.out] == []


def test_unnamed_namespaces_of_wxpython():
    done = of_wheels("wxpython", "4.2.3", "4.2.4")
    assert (done.code, done.json["losses"]) == (0, [])


def test_debug_twins_and_an_optional_dll_of_usd():
    done = of_wheels("usd_core", "25.5", "25.5.1")
    assert done.code == 0
    assert absent(done, "warning") >= {"libhwloc-5.dll", "vcruntime140d.dll"}


def test_new_toolset_of_ctranslate2():
    report = of_wheels("ctranslate2", "4.6.0", "4.6.1").json
    errors = [e for e in report["losses"] + report["findings"] if e["severity"] == "error"]
    assert len(errors) <= 40
    assert "type_info" not in str(report["findings"])


def test_openmp_runtime_of_torch_fails_although_the_last_release_needed_it():
    done = of_wheels("torch", "2.4.0", "2.4.0")
    assert (done.code, absent(done, "error")) == (1, {"libomp140.x86_64.dll"})


def test_init_on_a_conda_package(here):
    folder = conda_packages.unpacked("libtiff", "4.7.2")
    previous = conda_packages.package("libtiff", "4.7.1")
    headers = folder / "Library" / "include"
    assert run("init", folder, "--previous", previous, "--headers", headers).code == 0
    assert "dll-not-found" not in (here / "abi" / "known.toml").read_text()
    assert (run("check").code, run("release").code) == (0, 0)
