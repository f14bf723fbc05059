"""A snapshot holds the classes of its binaries."""

import json

import pytest

from dllaudit.inputs.builds.load import load_build
from dllaudit.settings import Settings
from tests.support.class_samples import FOLDER, MACHINES
from tests.support.cli import ROOT, V1, run, run_json, write

KIT = FOLDER / "kit-x64.dll"


def classes_of(path):
    return load_build(path, Settings(layouts=True)).modules[0].classes


@pytest.mark.parametrize("name", [f"{n}-{m}.dll" for n in ("kit", "plug") for m in MACHINES])
def test_classes_are_those_of_the_binary(here, name):
    run("exports", FOLDER / name, "-o", "first.json.gz")
    run("exports", "first.json.gz", "-o", "second.json")
    read, saved = classes_of(FOLDER / name), classes_of("second.json")
    assert "Pool@kit@@" in saved
    assert list(saved.items()) == list(read.items())
    assert (saved.exported, saved.without_rtti) == (read.exported, read.without_rtti)


def test_names_only_leaves_them_out_and_the_verdict_says_so(here):
    run("exports", KIT, "-o", "names.json", "--names-only")
    assert "classes" not in json.loads((here / "names.json").read_bytes())["binaries"][0]
    done = run("diff", "names.json", KIT)
    assert done.code == 0
    assert "The layouts of kit-x64.dll: the snapshot holds none" in done.prose


def test_released_snapshot_has_its_layouts_named_as_not_checked():
    released = ROOT / "tests" / "data" / "snapshot-schema-1.json"
    done = run_json("diff", released, V1)
    assert (done.code, set(done.json["depth"]["dlls"].values())) == (0, {"names"})
    assert "the snapshot holds none" in run("diff", released, V1).prose
    assert "snapshot" not in run("diff", V1, V1).prose


@pytest.mark.parametrize(
    ("part", "field", "value", "said"),
    [
        ("tables", "slots", [10_000], "refers to a slot"),
        ("tables", "slots", [-1], "refers to a slot"),
        ("classes", "bases", [10_000], "refers to a base"),
        ("classes", "tables", [10_000], "refers to a table"),
        ("classes", "size", "80", "classes.0.size"),
        ("classes", "key", "Pool@kit@@", "lists a class twice"),
        ("slots", "kind", "other", "slots.0.kind"),
        ("slots", "symbols", [], "do not fit its kind"),
        ("bases", "offset", None, "bases.0.offset"),
    ],
)
def test_malformed_classes_give_one_error(here, part, field, value, said):
    document = run_json("exports", KIT).json
    for entry in document["binaries"][0]["classes"][part]:
        entry[field] = value
    done = run("diff", write("bad.json", json.dumps(document)), KIT)
    assert (done.code, done.out) == (2, "")
    assert "bad.json" in done.err
    assert said in " ".join(done.err.split())


def test_fields_of_a_later_version_are_passed_over(here):
    document = run_json("exports", KIT).json
    for part in ("slots", "bases", "tables", "classes"):
        for entry in document["binaries"][0]["classes"][part]:
            entry["later"] = 1
    assert run("diff", write("later.json", json.dumps(document)), KIT).code == 0
