"""No output replaces a file that the run reads."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import forge
from tests.support.cli import PLUGIN_LOG, ROOT, SAMPLES, V1, manifest, run, write

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
HEADER = next((SAMPLES / "v2" / "include").rglob("*.h")).relative_to(SAMPLES).as_posix()
DLL = "v2/bin/geo_io.dll"
FIX = "fix v2/bin -m plugin.toml --headers v2/include"


@pytest.fixture
def files(here):
    """Inputs of every kind, and a function that gives the bytes of all files."""
    shutil.copytree(SAMPLES, here, dirs_exist_ok=True)
    shutil.copy("plugin.toml", "needs.txt")
    write("manifests/plugin.toml", (here / "plugin.toml").read_bytes())
    shutil.copy(PLUGIN_LOG, "log.txt")
    shutil.make_archive("packed", "zip", V1)
    assert run("exports", V1, "-o", "base.json").code == 0
    return lambda: {path: path.read_bytes() for path in here.rglob("*") if path.is_file()}


def assert_refused(files, command, name):
    before = files()
    done = run(*command.split())
    assert (done.code, done.out) == (2, "")
    assert "this run reads that file" in done.err
    assert os.path.basename(name) in done.err
    assert files() == before


@pytest.mark.parametrize(
    "command",
    [
        "check base.json",
        "check v2/bin -c base.json",
        "find area base.json",
        "exports base.json",
        "explain log.txt base.json",
        "deps extension/plugin.dll base.json",
        "diff base.json v2/bin",
        "matrix base.json v2/bin -m plugin.toml",
        "budget base.json",
        "release v2/bin --previous base.json",
        "headers v2/include --build base.json",
    ],
)
def test_every_command_writes_none_of_its_reports(files, command):
    assert_refused(files, f"{command} -o first.md -o base.json -o last.html", "base.json")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("check v2/bin -m needs.txt", "needs.txt"),
        ("explain log.txt v2/bin", "log.txt"),
        ("diff base.json v2/bin", "v2/../base.json"),
        ("diff bas*.json v2/bin", "./base.json"),
        ("capture log.txt", "log.txt"),
        ("capture extension/plugin.dll", "extension/plugin.dll"),
        ("capture extension/plugin.dll --provider v2/bin", DLL),
        ("capture extension/plugin.dll --provider packed.zip", "packed.zip"),
        ("capture extension/plugin.dll --update plugin.toml", "extension/plugin.dll"),
    ],
)
def test_every_kind_of_input(files, command, name):
    assert_refused(files, f"{command} -o {name}", name)


@pytest.mark.parametrize("link", [os.link, pytest.param(os.symlink, marks=posix_only)])
@pytest.mark.parametrize("name", [DLL, HEADER, "manifests/plugin.toml"])
def test_link_to_a_file_in_a_given_folder(files, link, name):
    link(name, "report.txt")
    assert_refused(files, "check v2/bin -m manifests --headers v2/include -o report.txt", name)


def test_operator_list(files):
    write("ops.txt", "aten::add\n")
    write("torch/native_functions.yaml", "- func: add(Tensor self) -> Tensor\n")
    write("torch/torch_cpu.dll", forge.dll(["?call@add@_ops@at@@SAXXZ"]))
    assert_refused(files, "capture --operators ops.txt --provider torch -o ops.txt", "ops.txt")


def test_other_letter_case(files):
    if os.path.exists("BASE.JSON"):
        assert_refused(files, "exports base.json -o BASE.JSON", "BASE.JSON")
    else:
        assert run("exports", "base.json", "-o", "BASE.JSON").code == 0


def test_job_summary(files, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "log.txt")
    assert_refused(files, "explain log.txt v2/bin -f github", "log.txt")


@pytest.mark.parametrize(
    ("command", "stream", "mode", "name"),
    [
        ("explain - v2/bin -o log.txt", "stdin", "rb", "log.txt"),
        (FIX, "stdout", "ab", HEADER),
        (f"{FIX} --apply", "stdout", "ab", "plugin.toml"),
    ],
)
def test_redirected_stream(files, command, stream, mode, name):
    before = files()
    with open(name, mode) as file:
        done = subprocess.run(
            [sys.executable, "-m", "dllaudit", *command.split()],
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            stderr=subprocess.PIPE,
            **{stream: file},
        )
    assert (done.returncode, files()) == (2, before)
    assert os.path.basename(name) in done.stderr.decode()


@pytest.mark.parametrize(
    "command",
    [
        "check v1/bin -m manifests -o v1/bin/r.html -o v1/bin/r.json -o manifests/r.md",
        "exports v1/bin -o v1/bin/base.json.gz -o v1/bin/base.json",
        "release v1/bin -o v1/bin/r.md",
        "deps v1/bin -o v1/bin/r.txt",
        "headers v2/include --build v2/bin -o v2/include/r.txt",
        "capture extension -o extension/needs.toml",
        "capture extension/plugin.dll --update plugin.toml",
        "capture extension/plugin.dll --update plugin.toml -o ./plugin.toml",
    ],
)
def test_second_run_replaces_the_output_of_the_first(files, command):
    first = run(*command.split())
    written = files()
    assert first.code != 2
    assert (run(*command.split()), files()) == (first, written)


@pytest.fixture
def project(files):
    write("snapshot.json", b"{}")
    manifest("f", path="needs.txt")
    keys = ['build = ["v2/bin", "snap*.json", "absent"]', 'previous = "base.json"']
    keys += ['manifests = ["needs.txt"]', 'consumers = "log.txt"']
    write("dllaudit.toml", "\n".join(["[tool.dllaudit]", *keys]))
    return files


@pytest.mark.parametrize(
    "command",
    [
        "check v1/bin -c extension/plugin.dll -m plugin.toml -o base.json",
        "find area v1/bin -o snapshot.json",
        "rules -o needs.txt",
        "explain v1/bin/geo_io.dll -o ./log.txt",
        "exports v1/bin -o needs.txt",
        "capture extension/plugin.dll -o base.json",
        "capture extension/plugin.dll -o dllaudit.toml",
    ],
)
def test_file_that_the_settings_name_and_this_run_does_not_read(project, command):
    before = project()
    done = run(*command.split())
    assert (done.code, "cannot write" in done.err, "dllaudit.toml" in done.err) == (2, True, True)
    assert project() == before


@pytest.mark.parametrize(
    "command",
    [
        "exports v2/bin -o base.json",
        "capture extension/plugin.dll -o needs.txt",
        "rules --no-config -o base.json",
    ],
)
def test_named_file_can_be_made_anew(project, command):
    before = project()
    assert run(*command.split()).code == 0
    assert project() != before


@pytest.mark.parametrize("read_only", ["a.h", "b.h"])
def test_read_only_header_stops_all_of_a_fix(here, read_only):
    write("b/geo.dll", forge.dll(["geo_a0", "geo_b0"]))
    for name in "ab":
        lines = ["#define API __declspec(dllexport)", f"API int geo_{name}0(void);"]
        write(f"h/{name}.h", "\n".join([*lines, f"int geo_{name}(void);\n"]))
    command = ["fix", "b", "-m", manifest("geo_a", "geo_b"), "--headers", "h", "--apply"]
    before = {path: path.read_bytes() for path in here.glob("h/*")}
    (here / "h" / read_only).chmod(0o444)
    done = run(*command)
    assert (done.code, f"{read_only}: it is read-only" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in here.glob("h/*")} == before
    (here / "h" / read_only).chmod(0o644)
    assert "Changed 2 headers" in run(*command).err


@pytest.mark.parametrize("command", ["capture app.exe", "def b/geo.dll"])
def test_waivers_in_the_folder_of_manifests_are_not_replaced(here, command):
    write("b/geo.dll", forge.dll(["f"]))
    write("app.exe", forge.dll([], {"geo.dll": ["f", "g"]}))
    run("init", "b", "-c", "app.exe")
    before = (here / "abi/known.toml").read_bytes()
    assert run(*command.split(), "-o", "abi/known.toml").code == 2
    assert (here / "abi/known.toml").read_bytes() == before
    assert [run("capture", "app.exe", "-o", "abi/app.toml").code for _ in range(2)] == [0, 0]
