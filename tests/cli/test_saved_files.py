"""Files as Windows programs save them, and as the released version of dllaudit saved them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import released
from tests.support.cli import PLUGIN_LOG, PLUGIN_MANIFEST, ROOT, SAMPLES, V2, run, run_json, write
from tests.support.environments import SITE, conda_environment, extension, put

pytestmark = pytest.mark.usefixtures("here")

INFO = f"env/{SITE}/plugin-1.0.dist-info"
ENVIRONMENT = ("deps", "--env", "env")
SETTINGS = f"[tool.dllaudit]\nbuild = {json.dumps(str(V2))}\nconsumers = 'env/{SITE}/plugin'\n"
TRACEBACK = "ImportError: DLL load failed while importing _C: The specified procedure is absent.\n"
CONDA_RECORD = json.dumps(
    {"name": "kit", "version": "3", "files": [f"{SITE}/m.pyd", "Library/bin/lost.dll"]}, indent=1
)
SNAPSHOT = ROOT / "tests/data/snapshot-schema-1.json"
# The file, its text unless it is a sample, the command, and words that show that it was read.
KINDS = [
    ("a.toml", PLUGIN_MANIFEST, ("check", V2, "-m", "a.toml"), "geo::perimeter"),
    ("pyproject.toml", SETTINGS, ("check",), "geo::perimeter"),
    ("a.log", PLUGIN_LOG, ("explain", "a.log", V2), "geo::perimeter"),
    ("a.txt", TRACEBACK, ("explain", "a.txt", "--env", "env"), "geo==1.0"),
    ("a.def", "LIBRARY geo_core\nEXPORTS\n absent\n", ("check", V2, "-c", "a.def"), "absent"),
    ("a.json", SNAPSHOT, ("exports", "a.json"), "geo_core.dll"),
    # Three of the environment, and two of the interpreter.
    ("env/pyvenv.cfg", "home = ../python\n", ENVIRONMENT, "5 binaries"),
    (f"env/{SITE}/a.pth", "../../../src\n", ENVIRONMENT, "lost.dll"),
]
RECORDS = [
    (f"{INFO}/METADATA", SAMPLES / INFO / "METADATA", ENVIRONMENT, "requires geo==1.0"),
    (f"{INFO}/RECORD", SAMPLES / INFO / "RECORD", ENVIRONMENT, "requires geo==1.0"),
    ("python/conda-meta/kit.json", CONDA_RECORD, ("deps", "kit", "--env", "python"), "lost.dll"),
]


@pytest.fixture
def environments(here):
    shutil.copytree(SAMPLES / "env", "env")
    module = extension("m", {"lost.dll": ["f"]})
    put(conda_environment(Path("python")) / SITE / "m.pyd", module)
    put(Path("src/m.pyd"), module)


def saved(path, text, encoding):
    text = text.read_text("utf-8") if isinstance(text, Path) else text
    write(path, text.replace("\n", "\r\n").encode(encoding))


@pytest.mark.parametrize("kind", KINDS + RECORDS, ids=lambda kind: Path(kind[0]).name)
def test_with_a_byte_order_mark(kind, environments):
    path, text, command, words = kind
    saved(path, text, "utf-8-sig")
    assert words in run(*command).prose


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: Path(kind[0]).name)
def test_as_powershell_redirects_it(kind, environments):
    path, text, command, words = kind
    saved(path, text, "utf-16")
    assert words in run(*command).prose


@pytest.mark.parametrize("kind", RECORDS, ids=lambda kind: Path(kind[0]).name)
def test_an_installers_record_in_utf16_is_refused(kind, environments):
    path, text, command, _ = kind
    saved(path, text, "utf-16")
    done = run(*command)
    assert done.code == 2
    assert f"{Path(path).name}: it was saved as UTF-16" in done.err


def test_a_folder_of_another_machine_is_named_as_not_checked(here, environments):
    write("one.py", "")
    write(f"env/{SITE}/a.pth", f"Q:\\src\npython311.zip\n{here / 'one'}\n{here / 'src'}\n")
    said = run(*ENVIRONMENT).prose
    assert "Q:\\src, which the environment imports from" in said.partition("Not checked")[2]
    assert said.count("imports from") == 1


@pytest.fixture
def released_files(here):
    released.write_inputs()
    shutil.copytree(released.SAVED, here, dirs_exist_ok=True)


@pytest.mark.parametrize("line", released.AUDITS)
def test_files_of_the_released_version_give_its_verdicts(released_files, line):
    then = json.loads(Path("verdicts.json").read_bytes())[line]
    done = run_json(*line.split())
    assert done.code == released.AUDITS[line], done.err
    assert released.errors_in(done.json) == sorted(then["errors"] + released.MISSED.get(line, []))
    # Less is internal today, so those lists may be empty.
    fields = {field for field in then["fields"] if not field.startswith("/left_out/dlls/")}
    if line == "diff tables.json tables/new -m fields.toml":
        # Only an unused waiver had a place, and a run without types calls none of a field unused.
        fields -= {"/findings/location/file", "/findings/location/line"}
    assert released.fields_in(done.json) >= fields


@pytest.mark.parametrize("name", ["names", "declared", "fields", "enum", "tables"])
def test_a_snapshot_of_the_released_version_opens_whole(released_files, name):
    then = json.loads(Path(f"{name}.json").read_bytes())["binaries"]
    now = run_json("exports", f"{name}.json").json["binaries"]
    assert [{key: new[key] for key in old} for old, new in zip(then, now, strict=True)] == then


def test_schema_that_is_written_as_a_fraction(here):
    write("m.toml", 'schema = 1.0\n[[require]]\nsymbols = ["geo::area"]\n')
    assert run("check", V2, "-m", "m.toml").code == 0
