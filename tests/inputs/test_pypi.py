"""`pypi:` builds, with a folder of wheels as the index. pip is slow, so its answers are shared."""

import json
import os
import shutil
from contextlib import chdir
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
from packaging.version import Version

import dllaudit
from dllaudit.errors import FetchError
from dllaudit.inputs.builds.pypi import cache as snapshots
from dllaudit.inputs.builds.pypi import pip
from dllaudit.inputs.builds.pypi.pip import read_listing
from dllaudit.inputs.builds.pypi.spec import WheelTarget, parse_spec
from dllaudit.reports.shapes import json_schema
from tests.support import forge
from tests.support.cli import (
    PLUGIN,
    PLUGIN_LOG,
    PLUGIN_MANIFEST,
    SAMPLE_HEADERS,
    SAMPLES,
    manifest,
    run,
    run_json,
    write,
)
from tests.support.index import geo, isolate, wheel

OLD, NEW = "pypi:geo==1.9", "pypi:geo==1.11"
PYTHON = ["--python-version", "3.11", "--platform", "win_amd64"]


def sample(version):
    files = [path for path in (SAMPLES / version).rglob("*") if path.suffix in (".dll", ".lib")]
    static = forge.archive([(forge.obj(["only_static"]), ["only_static"])])
    return {"geo/static.lib": static, **{f"geo/{path.name}": path.read_bytes() for path in files}}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """1.9 and 1.11 are the samples. The first run, which fills the cache, is made here."""
    root = tmp_path_factory.mktemp("a b")
    folder = root / "index"
    wheels = {
        OLD: wheel(folder, "geo", "1.9", sample("v1")),
        NEW: wheel(folder, "geo", "1.11", sample("v2")),
    }
    geo(folder, "1.10", "f").write_bytes(b"cut short")
    geo(folder, "1.12", "f", tag="cp312-cp312-win_amd64")
    geo(folder, "2.0rc1", "f")
    write(folder / "geo-1.13.tar.gz", b"never opened")
    write(root / "pip.py", "raise SystemExit('this is not pip')")
    activities = []
    with pytest.MonkeyPatch.context() as patch, chdir(root):
        isolate(patch, root / "cache", no_index=1, find_links=folder.as_uri(), quiet=2)
        patch.setattr(pip, "list_versions", cache(pip.list_versions))
        first = dllaudit.matrix(
            "pypi:Geo>=1",
            consumers=PLUGIN,
            python_version="3.11",
            progress=lambda activity, *_: activities.append(activity),
        )
        yield SimpleNamespace(**locals())


@pytest.fixture
def downloads(index, here, monkeypatch):
    """A copy of the filled cache, and the versions that are downloaded from now on."""
    monkeypatch.setenv(snapshots.VARIABLE, str(shutil.copytree(index.root / "cache", here / "c")))
    asked = []

    def download(package, version, target, scratch, report):
        asked.append(str(version))
        if source := index.wheels.get(f"pypi:geo=={version}"):
            return Path(shutil.copy(source, scratch))
        raise FetchError(index.first.unfetched["pypi:geo==1.10"])

    monkeypatch.setattr(pip, "download", download)
    return asked


def entries():
    return sorted(Path("c/pypi").iterdir())


def test_first_run(index):
    assert index.first.builds == [OLD, "pypi:geo==1.10", NEW]
    assert index.first.unfetched == {"pypi:geo==1.10": "its wheel is damaged"}
    assert [cell.verdict.passed for cell in index.first.rows[0]] == [True, False, False]
    assert any(text.startswith("Fetching geo 1.11 (3 of 3)") for text in index.activities)
    kept = [path for path in (index.root / "cache").rglob("*") if path.is_file()]
    assert [path.suffix for path in kept] == [".snapshot"] * 2


def test_second_run_downloads_only_what_failed(index, downloads):
    done = run_json("matrix", "pypi:geo>=1", "-c", PLUGIN, *PYTHON)
    assert (done.code, downloads) == (1, ["1.10"])
    assert done.out == dllaudit.render(index.first, "json")
    jsonschema.Draft202012Validator(json.loads(json_schema())).validate(done.json)
    (found,) = done.json["ranges"]
    assert (found["works"], found["unchecked"], found["first_broken"]) == (
        ["1.9"],
        ["1.10"],
        "1.11",
    )
    assert found["requirement"] == "geo>=1.9,<1.10"
    prose = run("matrix", "pypi:geo>=1", "-c", PLUGIN, *PYTHON).prose
    assert "not fetched: its wheel is damaged" in prose
    assert "no wheel for that: 1.12, 1.13" in prose


@pytest.mark.parametrize(
    "command",
    [
        ["check", NEW, "-c", PLUGIN],
        ["check", NEW, "-m", PLUGIN_MANIFEST, "--headers", SAMPLE_HEADERS],
        ["check", OLD, "-m", "static.toml"],
        ["check", SAMPLES / "v2" / "bin", "-c", OLD],
        ["find", "geo::*", OLD],
        ["exports", NEW],
        ["explain", PLUGIN_LOG, NEW],
        ["deps", PLUGIN, NEW],
        ["deps", NEW, "--tree"],
        ["diff", OLD, NEW],
        ["diff", OLD, NEW, "-c", PLUGIN, "--names-only"],
        ["matrix", OLD, NEW, "-c", PLUGIN],
        ["find", "geo::*", OLD, NEW],
        ["budget", NEW, "-c", PLUGIN],
        ["release", NEW, "--previous", OLD, "-c", PLUGIN],
        ["headers", SAMPLE_HEADERS, "--build", NEW],
        ["fix", NEW, "-m", PLUGIN_MANIFEST, "--headers", SAMPLE_HEADERS],
        ["capture", PLUGIN, "--provider", OLD],
    ],
    ids=lambda command: command[0],
)
def test_a_cached_answer_is_that_of_the_wheel(index, downloads, command):
    manifest("only_static", path="static.toml")
    names = {spec: Path(shutil.copy(path, ".")).name for spec, path in index.wheels.items()}
    shown = [] if command[0] in ("fix", "capture") else ["-f", "json"]
    cached = run(*command, *shown, *PYTHON)
    direct = run(*(names.get(word, word) for word in command), *shown)
    text = cached.out
    for spec, name in names.items():
        text = text.replace(f'--provider "{spec}"', f"--provider {name}").replace(spec, name)
    assert (cached.code, downloads) == (direct.code, []) and direct.code != 2
    if command[0] == "matrix":
        assert json.loads(text)["cells"] == direct.json["cells"]
    else:
        assert text.splitlines() == direct.out.splitlines()


def test_find_does_not_pass_over_an_unfetched_release(downloads):
    done = run_json("find", "geo::*", "pypi:geo", *PYTHON)
    assert done.code == 1
    assert [r["problem"] for r in done.json["releases"]] == [None, "its wheel is damaged", None]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-99], lambda data: b"\0" + data[1:]]
)
def test_a_damaged_entry_is_fetched_again(downloads, damage):
    good = run("exports", NEW, *PYTHON)
    entries()[0].write_bytes(damage(entries()[0].read_bytes()))
    assert run("exports", NEW, *PYTHON) == run("exports", NEW, *PYTHON) == good
    assert downloads == ["1.11"]


def test_the_headers_of_a_release_are_parsed_once(index, downloads, monkeypatch):
    for spec, names in ((OLD, "RED, BLUE"), (NEW, "RED, GREEN, BLUE")):
        files = {
            "geo/geo.dll": forge.dll(["paint"]),
            "include/color.h": f"enum color {{ {names} }};".encode(),
            "include/geo.h": b'#include "color.h"\nint paint(enum color with);',
        }
        monkeypatch.setitem(index.wheels, spec, wheel("own", "geo", spec.split("=")[-1], files))
    shutil.rmtree("c")
    first = run("diff", OLD, NEW, *PYTHON)
    assert first.code == 1 and "BLUE" in first.out

    saved = [path for path in entries() if path.suffix == ".headers"]
    saved[1].write_bytes(saved[1].read_bytes()[1:])
    assert run("diff", OLD, NEW, *PYTHON) == first
    monkeypatch.delattr("dllaudit.inputs.headers.parsing.preprocess")
    assert run("diff", OLD, NEW, *PYTHON) == first
    assert downloads == ["1.9", "1.11"]


def test_an_interrupted_write_leaves_nothing(downloads, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    shutil.rmtree("c")
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        dllaudit.find("f", OLD, python_version="3.11", platform="win_amd64")
    assert entries() == []


def test_what_the_key_tells_apart(index, downloads, monkeypatch):
    log = pip.list_versions("geo", ("3.11", "cp311", "win_amd64"))

    def is_fetched(*options):
        downloads.clear()
        assert run("exports", OLD, *PYTHON, *options).code == 0
        return bool(downloads)

    monkeypatch.setattr(pip, "list_versions", lambda *_: log)
    assert not is_fetched()
    assert is_fetched("--python-version", "3.12")
    assert is_fetched("--platform", "win32")
    status = index.wheels[OLD].stat()
    os.utime(index.wheels[OLD], (0, 0))
    assert is_fetched()
    os.utime(index.wheels[OLD], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not is_fetched()
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "digest_of_code", lambda *patterns: "another dllaudit")
        assert is_fetched()
    log = log.replace("/index/", "/mirror/")
    assert is_fetched()
    # A pip that names no files gets no entry.
    log = "Available versions: 1.9"
    assert is_fetched() and is_fetched()


@pytest.mark.parametrize(
    ("python", "machine", "target"),
    [
        ("python39.dll", "x86", ("3.9", "cp39", "win32")),
        ("python313t.dll", "arm64", ("3.13", "cp313t", "win_arm64")),
    ],
)
@pytest.mark.parametrize(
    "command", [["check", OLD, "-c"], ["matrix", "pypi:geo", "-c"], ["diff", OLD]]
)
def test_defaults_are_the_consumers(here, monkeypatch, python, machine, target, command):
    asked = []
    monkeypatch.setattr(pip, "list_versions", lambda _, target: asked.append(target) or "")
    run(*command, write("x.pyd", forge.dll(["f"], {python: ["Py_Main"]}, machine=machine)))
    assert asked == [target]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["check", "pypi:geo>=1"], "one release is needed"),
        (["diff", "pypi:geo==1.*", NEW], "one release is needed"),
        (["matrix", OLD, "-c", "pypi:geo"], "one release is needed"),
        (["check", OLD, "--headers", OLD], "pip download"),
        (["budget", "--export-all", OLD], "pip download"),
        (["check", OLD, "-m", OLD], "cannot serve here"),
        (["check", "pypi:geo==1.12"], "no wheel for Python 3.11 on win_amd64"),
        (["check", "pypi:geo==1.10"], "pypi:geo==1.10: its wheel is damaged"),
        (["find", "f", "pypi:geo>7"], "there are 1.9, 1.10, 1.11"),
        (["find", "f", "pypi:--index-url=x"], "not a package"),
        (["find", "f", "pypi:geo==1 --no-binary geo"], "not a package"),
        (["find", "f", "pypi:"], "not a package"),
        (["find", "f", "pypi:geo[x]==1"], "extras"),
        (["find", "f", "pypi:geo @ https://me:secret@localhost/g.whl"], "no address"),
        (["check", OLD, "--python-version=-x"], "such as 3.12"),
        (["check", OLD, "--platform", "linux_x86_64"], "win_amd64"),
    ],
)
def test_one_clear_error(downloads, command, words):
    done = run(command[0], *PYTHON, *command[1:])
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert words in done.err and "secret" not in done.err


def test_consumers_for_two_pythons_need_a_choice(here):
    for minor in (11, 12):
        write(f"dist/x{minor}.pyd", forge.dll(imports={f"python3{minor}.dll": ["Py_Main"]}))
    assert "3.11 and 3.12: say with --python-version" in run("matrix", OLD, "-c", "dist").err


def test_an_absent_pin_is_a_column(downloads):
    done = run_json("matrix", "pypi:geo==7", OLD, "-c", PLUGIN, *PYTHON)
    assert [cell["passed"] for cell in done.json["cells"]] == [True, False]
    assert (done.code, done.json["ranges"][0]["unchecked"]) == (1, ["7"])


def test_a_cache_that_cannot_be_written(downloads, monkeypatch):
    monkeypatch.setenv(snapshots.VARIABLE, str(write("file", "")))
    assert snapshots.VARIABLE in run("exports", OLD, *PYTHON).err
    assert downloads == []


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        (">=1.11", ["1.11"]),
        (">=1.11rc1", ["1.11", "2.0rc1"]),
        (">1.11", ["2.0rc1"]),
        ("==1.9.0", ["1.9"]),
    ],
)
def test_prereleases_are_taken_as_by_pip(index, versions, expected):
    log = pip.list_versions("geo", WheelTarget("3.11", "cp311", "win_amd64"))
    listing = read_listing(log, "geo", "3.11")
    assert listing.matching(parse_spec(f"pypi:geo{versions}")) == list(map(Version, expected))


def test_no_part_of_an_address_is_repeated():
    log = "ERROR: Odd reply from https://me:secret@localhost/token/simple?key=secret (/token/geo/)"
    assert pip.reason_in(log) == "pip says: Odd reply from [address] [address]"
