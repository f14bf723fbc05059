"""The expected values were established with LLVM 19's tools."""

import shutil

import pytest

from dllaudit.inputs.builds.load import load_build
from dllaudit.names.demangle import demangle
from dllaudit.names.linker_name import readable, signature_of
from dllaudit.names.selector import SelectorParser
from dllaudit.settings import Settings
from tests.support import wheels
from tests.support.cli import IPEX, run, run_json

pytestmark = pytest.mark.wheels

IPEX_STATUSES = {
    "2.0.1": ["missing"] * 9,
    "2.1.0": ["ok"] * 9,
    "2.5.1": ["ok", "ok", "missing", *["ok"] * 6],
    "2.9.1": ["ok", "ok", "missing", "ok", "ok", "changed", "ok", "ok", "ok"],
}


@pytest.mark.parametrize("version", IPEX_STATUSES)
def test_ipex_manifest(version, torch_lib):
    folder = torch_lib(version)
    for build in (
        wheels.torch(version),
        folder,
        folder / "torch_python.dll",
        folder / "torch_python.lib",
    ):
        done = run_json("check", build, "-m", IPEX)
        assert done.statuses == IPEX_STATUSES[version]
        assert done.code == (version != "2.1.0")
        assert set(done.rules) <= {"near-export-limit"}
        assert not done.json["results"][2]["candidates"]


def test_added_const_is_marked(torch_lib):
    lines = run("check", torch_lib("2.9.1") / "torch_python.dll", "-m", IPEX).out.splitlines()
    (at,) = [number for number, line in enumerate(lines) if "^" in line]
    assert lines[at - 1][lines[at].index("^") : len(lines[at])] == "const"


def test_library_of_another_release_is_stale(torch_lib, here):
    shutil.copy(torch_lib("2.4.0") / "c10.lib", here)
    shutil.copy(torch_lib("2.5.1") / "c10.dll", here)
    done = run_json("check", here)
    assert (done.code, done.rules) == (1, ["stale-import-library"])


def test_exports_are_selected_by_their_own_texts(torch_lib):
    parser = SelectorParser()
    checked = 0
    for module in load_build(torch_lib("2.1.0") / "*.dll", Settings()).modules:
        for name in [name for name in module.by_name if name.startswith("?")][::3]:
            assert "?" not in signature_of(name).qualified_name
            assert "__cdecl" not in readable(name)
            for text in (demangle(name), readable(name)):
                assert name in module.index.select(parser.parse(text)), text
            checked += 1
    assert checked > 20_000
