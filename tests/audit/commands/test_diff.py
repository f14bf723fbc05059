import gzip
import json

import pytest

from tests.support import forge
from tests.support.cli import PLUGIN, PLUGIN_MANIFEST, ROOT, V1, V2, manifest, run, run_json, write
from tests.support.forge import CODE, DATA


def names(symbols):
    return [symbol["name"] for symbol in symbols]


def diff_of(old, new, *options):
    write("old/a.dll", forge.dll(old))
    write("new/a.dll", forge.dll(new))
    return run_json("diff", "old", "new", *options)


def test_samples():
    done = run_json("diff", V1, V2)
    core, io = done.json["dlls"]
    assert done.code == 1
    assert [name.split("@")[0] for name in names(core["removed"])] == ["?describe", "?perimeter"]
    assert [(c["old"]["name"][:7], c["cause"]) for c in core["changed"]] == [
        ("?scaled", "type-changed")
    ]
    assert [change["new"] for change in core["moved"]] == io["added"]


def test_overloads_pair_one_to_one(here):
    old = ["?f@@YAXH@Z", "?f@@YAXUS@a@@@Z", "?f@@YAXMM@Z"]
    (dll,) = diff_of(old, ["?f@@YAXUS@b@@@Z", "?f@@YAXMN@Z"]).json["dlls"]
    pairs = {change["old"]["name"]: change["new"]["name"] for change in dll["changed"]}
    assert pairs == {old[1]: "?f@@YAXUS@b@@@Z", old[2]: "?f@@YAXMN@Z"}
    assert names(dll["removed"]) == old[:1]


def test_namesake_is_no_successor(here):
    (dll,) = diff_of(["?size@Box@@QEBAHXZ"], ["?size@Bag@@QEBAHXZ"]).json["dlls"]
    assert (len(dll["removed"]), len(dll["added"]), dll["changed"]) == (1, 1, [])


def test_additions_pass(here):
    assert diff_of(["f"], ["e", "f"]).code == 0


def test_only_what_consumers_use_fails(here):
    assert diff_of(["f", "g"], ["f"], "-m", manifest("f")).code == 0
    assert diff_of(["f", "g"], ["f"], "-m", manifest("g")).code == 1


def test_what_was_broken_before_is_a_warning(here):
    done = diff_of(["f"], ["f"], "-m", manifest("g"))
    assert (done.code, done.json["results"][0]["severity"]) == (0, "warning")


def test_code_turning_into_data(here):
    for options in ([], ["-m", manifest("f")]):
        done = diff_of([("f", CODE)], [("f", DATA)], *options)
        assert done.code == 1
        assert "code became data" in done.json["causes"][0]["summary"]


@pytest.mark.parametrize("new", [["e", "f", "g"], ["f", "h"]])
def test_shifted_ordinal_matters_only_to_who_imports_it(here, new):
    by_name = write("name.dll", forge.dll(imports={"a.dll": ["f"]}))
    by_ordinal = write("ordinal.dll", forge.dll(imports={"a.dll": [2]}))
    assert diff_of(["f", "g"], new, "-c", by_name).code == 0
    done = diff_of(["f", "g"], new, "-c", by_ordinal)
    assert (done.code, done.causes) == (1, ["ordinal-shifted"])


def test_nameless_export_is_followed_through_its_library(here):
    write("old/a.lib", forge.lib("a.dll", [("f", 1), ("g", 2)]))
    write("new/a.lib", forge.lib("a.dll", [("g", 1), ("f", 2)]))
    done = diff_of([(None, CODE)] * 2, [(None, CODE)] * 2)
    assert (done.code, done.json["causes"][0]["count"]) == (1, 2)


def test_hashed_file_names(here):
    for folder, digit in (("old", "a"), ("new", "b")):
        write(f"{folder}/zlib-{digit * 32}.dll", forge.dll(["inflate"]))
    assert diff_of(["f"], ["f"]).code == 0


def test_damaged_dll_is_no_pass_and_no_removal(here):
    write("old/b.dll", forge.dll(["g"]))
    write("new/b.dll", forge.dll(["g"])[:700])
    done = diff_of(["f"], ["f"])
    assert (done.code, done.rules) == (1, ["unreadable-file"])
    assert not any(dll["removed"] for dll in done.json["dlls"])


@pytest.mark.parametrize("snapshot", ["v.json", "v.json.gz"])
@pytest.mark.parametrize("build", [V1, V2, V2 / "geo_core.lib"])
def test_snapshot_gives_the_results_of_its_build(here, snapshot, build):
    assert run("exports", build, "-o", snapshot).code == 0
    data = (here / snapshot).read_bytes()
    assert json.loads(gzip.decompress(data) if snapshot.endswith("gz") else data)["schema"] == 1
    for command in (
        ["check", "-m", PLUGIN_MANIFEST],
        ["check", "-c", PLUGIN],
        ["find", "area"],
        ["exports"],
        ["budget"],
        ["diff", V1],
    ):
        assert run_json(*command, snapshot) == run_json(*command, build)
    done = run_json("diff", build, snapshot)
    assert (done.code, done.json["causes"]) == (0, [])
    assert not any(dll["added"] or dll["removed"] for dll in done.json["dlls"])


def test_snapshot_of_a_released_format_still_opens():
    snapshot = ROOT / "tests" / "data" / "snapshot-schema-1.json"
    assert run_json("check", snapshot, "-c", PLUGIN).statuses == ["ok"] * 9
    assert run("diff", snapshot, V1).code == run("diff", V1, snapshot).code == 0
