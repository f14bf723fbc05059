"""Real packages against their own headers. The answers are model-labelled, from llvm-readobj."""

import pytest

from tests.support import conda_packages, wheels
from tests.support.cli import run_json

pytestmark = pytest.mark.wheels


def checked(package):
    """The causes of the failures by qualified name, what passed, and the whole report."""
    done = run_json("check", package, "--headers", package)
    results = done.json["results"]
    failing = {r["symbol"].partition("(")[0]: r["cause"] for r in results if r["severity"]}
    assert done.code == bool(failing)
    return failing, [r["symbol"] for r in results if not r["severity"]], done.out


def test_libssh2():
    failing, _, _ = checked(conda_packages.package("libssh2", "1.11.1"))
    assert failing == {"libssh2_sign_sk": "not-annotated"}


def test_yaml_cpp():
    failing, _, report = checked(conda_packages.package("yaml-cpp", "0.8.0"))
    assert {name.split("::")[1]: cause for name, cause in failing.items()} == {
        "EmitFromEvents": "not-annotated",
        "DeepRecursion": "not-annotated",
        "BuildGraphOfNextDocument": "not-annotated",
        "IsNull": "not-defined",
    }
    assert "EmitTag" not in report
    assert "is_streamable" not in report


@pytest.mark.parametrize(
    ("name", "version", "exported"),
    [
        ("zstd", "1.5.7", "ZSTD_compress"),
        ("libcurl", "8.21.0", "curl_easy_init"),
        ("reproc-cpp", "14.2.5.post0", "?wait@process@reproc@@"),
    ],
)
def test_nothing_is_lacking(name, version, exported):
    failing, passing, _ = checked(conda_packages.package(name, version))
    assert failing == {}
    assert any(symbol.startswith(exported) for symbol in passing)


def test_icu():
    failing, passing, _ = checked(conda_packages.package("icu", "78.3"))
    assert "ucal_open_78" in passing
    assert all(name.startswith("icu_78::") for name in failing)
    assert len(failing) < 50


def test_mujoco():
    failing, _, report = checked(wheels.wheel("mujoco-3.3.6"))
    # The headers of `mujoco::usd` have no macro at all.
    annotated = {name for name in failing if not name.startswith("mujoco::usd::")}
    assert annotated == {"mj_loadUSD", "mj_parseUSD", "mj_parseUSDStage"}
    assert "another DLL: MJCPHYSICS_API" in report


def test_torch():
    failing, _, report = checked(wheels.unpacked("torch-2.0.1"))
    names = ("THPDtype_New", "torch::getTHPDtype", "THPStreamClass", "THPUtils_unpackLongs")
    assert [failing[name] for name in names] == ["not-annotated"] * 4
    assert "c10::cuda::device_count" not in failing
    assert "another DLL: C10_CUDA_API" in report
