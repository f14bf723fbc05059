"""`[tool.dllaudit]`, and manifests by name."""

import shutil

import pytest

from tests.support.cli import IPEX, PLUGIN, V1, V2, manifest, run, run_json, write

SETTINGS = '[tool.dllaudit]\nbuild = ["out dir"]\nconsumers = ["plugin.dll"]\n'


@pytest.fixture
def project(here):
    """The plugin works with `old`, and lacks three symbols in `out dir`."""
    shutil.copytree(V1, "old")
    shutil.copytree(V2, "out dir")
    shutil.copy(PLUGIN, ".")
    (here / "src" / "deep").mkdir(parents=True)
    return here


def broken(answer):
    return sorted(status for status in answer.statuses if status != "ok")


@pytest.mark.parametrize("name", ["dllaudit.toml", "pyproject.toml"])
@pytest.mark.parametrize("folder", [".", "src/deep"])
def test_check_needs_no_arguments_anywhere_in_the_project(project, monkeypatch, name, folder):
    write(name, SETTINGS)
    monkeypatch.chdir(folder)
    answer = run_json("check")
    assert (answer.code, broken(answer)) == (1, ["changed", "missing", "moved"])
    assert "Using build and consumers from " in answer.err and name in answer.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_as_windows_saves_them(project, encoding):
    text = "[tool.dllaudit]\r\nbuild = 'out dir\\geo_*.dll'\r\nconsumers = '.\\plugin.dll'\r\n"
    write("dllaudit.toml", text.encode(encoding))
    assert broken(run_json("check")) == ["changed", "missing", "moved"]


def test_the_command_line_wins_key_by_key(project):
    write("dllaudit.toml", SETTINGS)
    answer = run_json("check", "old")
    assert (answer.code, set(answer.statuses)) == (0, {"ok"})
    assert answer.err.startswith("Using consumers from dllaudit.toml")


def test_no_config_ignores_even_a_broken_file(project):
    write("dllaudit.toml", "[tool.dllaudit\n")
    assert run("check", "old", "-c", PLUGIN, "--no-config").code == 0
    answer = run("check", "--no-config")
    assert (answer.code, "give BUILD, or set 'build'" in answer.err) == (2, True)


def test_the_nearest_file_with_the_table_is_taken(project, monkeypatch):
    write("pyproject.toml", SETTINGS)
    write("src/pyproject.toml", '[tool.dllaudit]\nbuild = "../old"\nconsumers = "../plugin.dll"\n')
    write("src/deep/pyproject.toml", "not [ TOML, and nobody's concern")
    monkeypatch.chdir("src/deep")
    assert run("check").code == 0


def test_release_and_diff_take_the_previous_build(project):
    write("dllaudit.toml", '[tool.dllaudit]\nbuild = "out dir"\nprevious = "old"\n')
    assert run("diff").out == run("diff", "old", "out dir", "--no-config").out
    assert "geo::perimeter" in run("diff").out
    inputs = run_json("release").json["inputs"]
    assert {digest["role"] for digest in inputs} == {"artifact", "previous"}


def test_queries_take_the_build(project):
    write("dllaudit.toml", SETTINGS)
    assert "geo::scaled(const geo::Box&, unsigned int)" in run("find", "geo::scaled").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('builds = ["old"]', "unknown key 'builds'; did you mean 'build'?"),
        ("build = 3", "'build' must be a string in quotes, or a list of them"),
        ('previous = ["old"]', "'previous' must be a string in quotes"),
        ('allow = "huge"', "'allow' must be"),
        ('build = ""', "'build' holds an empty string"),
        ('build = "out\\bin"', "'build' holds a control character"),
        ('build = "absent"', "'build' names absent: no such file or folder"),
        ("build = [", "this is not valid TOML"),
    ],
)
def test_a_mistake_gets_its_line(project, line, message):
    write("pyproject.toml", f'[project]\nname = "geo"\n\n[tool.dllaudit]\n{line}\n')
    answer = run("check")
    assert (answer.code, answer.out) == (2, "")
    assert f"pyproject.toml:5: {message}" in answer.err


def test_diff_takes_one_build(project):
    write("dllaudit.toml", '[tool.dllaudit]\nbuild = ["old", "out dir"]\nprevious = "old"\n')
    assert "dllaudit.toml:2: 'build' names 2 paths" in run("diff").err


def test_the_settings_are_not_overwritten(project):
    write("dllaudit.toml", SETTINGS)
    (project / "report.json").hardlink_to("dllaudit.toml")
    assert run("check", "-o", "report.json").code == 2
    assert (project / "dllaudit.toml").read_text() == SETTINGS


@pytest.mark.parametrize("command", ["check", "release"])
def test_a_shipped_manifest_by_its_name(here, command):
    by_name, by_path = (run_json(command, V1, "-m", given) for given in ("IPEX-xpu", IPEX))
    assert (by_name.code, by_name.json) == (1, by_path.json)


def test_a_shipped_manifest_in_the_settings(project):
    write("dllaudit.toml", '[tool.dllaudit]\nbuild = "old"\nmanifests = ["ipex-xpu"]\n')
    assert "torch_python.dll" in run("check").out


def test_a_file_wins_over_a_shipped_manifest(here):
    manifest("geo::perimeter", path="ipex-xpu")
    assert run_json("check", V1, "-m", "ipex-xpu").statuses == ["ok"]


def test_an_unknown_name_lists_the_shipped_ones(here):
    answer = run("check", V1, "-m", "ipex")
    assert (answer.code, "comes with" in answer.err, "ipex-xpu" in answer.err) == (2, True, True)


@pytest.mark.parametrize(
    "text",
    [
        "",
        'manifests = ["m.toml"]',
        '[dllaudit]\nmanifests = ["m.toml"]',
        'manifests = ["m.toml"]\n[tool.dllaudit]\nbuild = "old"',
    ],
)
def test_settings_outside_their_table_are_refused(project, text):
    write("dllaudit.toml", text)
    answer = run("check", "old")
    assert (answer.code, answer.out) == (2, "")
    assert "dllaudit.toml:1: " in answer.err and "[tool.dllaudit]" in answer.err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("dllaudit.toml", '[[forbid]]\nsymbols = ["*"]\n[tool.dllaudit]'),
        ("pyproject.toml", '[dllaudit]\nmanifests = ["m.toml"]'),
        ("pyproject.toml", '[tools.dllaudit]\nmanifests = ["m.toml"]'),
    ],
)
def test_table_that_would_have_no_effect_is_refused(here, name, text):
    write(name, text)
    answer = run("check", V1)
    assert (answer.code, f"{name}:1: " in answer.err) == (2, True)
