"""Which of the paths that `release` is given make one artifact."""

from pathlib import Path

import pytest

from dllaudit.inputs.builds.artifacts import load_release
from dllaudit.settings import Settings
from tests.support import forge
from tests.support.cli import run, run_json, write
from tests.support.packing import zipped

pytestmark = pytest.mark.usefixtures("here")


def tree(root, machine="x64"):
    write(f"{root}/bin/geo.dll", forge.dll(["area"], {"io.dll": ["rd"]}, machine=machine))
    write(f"{root}/bin/io.dll", forge.dll(["rd"], machine=machine))
    write(f"{root}/lib/geo.lib", forge.lib("geo.dll", ["area"], machine=machine))


def artifacts(*paths):
    """The folders that each artifact's files lie in."""
    builds, _ = load_release(list(paths), None, Settings())
    return [
        sorted({Path(file.path).parent.as_posix() for m in b.modules for file in (m, *m.libraries)})
        for b in builds.values()
    ]


@pytest.mark.parametrize(
    "paths",
    [
        ["out/bin", "out/lib"],
        ["out/lib", "out/include", "out/bin"],
        ["out/bin/geo.dll", "out/bin/io.dll", "out/lib/geo.lib"],
    ],
)
def test_one_build_setting_passes_check_and_release(paths):
    tree("out")
    write("out/include/geo.h", "int area(void);")
    write("app.exe", forge.dll([], {"geo.dll": ["area"]}))
    write("dllaudit.toml", f"[tool.dllaudit]\nbuild = {paths}\nconsumers = ['app.exe']\n")
    assert (run("check").code, run("release").code) == (0, 0)


def test_a_stale_library_in_another_folder_is_found():
    tree("out")
    write("out/lib/geo.lib", forge.lib("geo.dll", ["area", "gone"]))
    assert "stale-import-library" in run("release", "out/bin", "out/lib").out


def test_each_library_joins_its_own_tree():
    tree("Debug")
    tree("Release")
    assert artifacts("Release/lib", "Debug/bin", "Release/bin", "Debug/lib") == [
        ["Debug/bin", "Debug/lib"],
        ["Release/bin", "Release/lib"],
    ]


def test_machines_stay_apart():
    tree("a")
    tree("b", "arm64")
    assert artifacts("a/bin", "b/lib") == [["a/bin"], ["b/lib"]]


def test_archives_do_not_lend_each_other_a_dependency():
    tree("out")
    for name in ("geo", "io"):
        write(f"{name}.zip", zipped({f"{name}.dll": Path(f"out/bin/{name}.dll").read_bytes()}))
    assert run_json("release", "geo.zip", "io.zip").code == 1
    assert len(artifacts("geo.zip", "out/bin/io.dll")) == 2


def test_an_empty_folder_is_refused():
    tree("out")
    Path("arm64").mkdir()
    done = run("release", "out/bin", "arm64")
    assert done.code == 2 and "arm64: no binaries there" in done.err
