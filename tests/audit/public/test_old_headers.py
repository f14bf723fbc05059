"""Where the old release's headers come from, and how a snapshot holds them."""

import json
import os
from pathlib import Path

import pytest

import dllaudit
from dllaudit.inputs.headers import workers
from tests.support import forge
from tests.support.cli import run, run_json, write
from tests.support.packing import zipped

THEN, NOW = "int geo_area(void), geo_len(void);", "int geo_area(void);"
PUBLIC, ALL = ["geo_len"], ["geo_cache", "geo_len"]


@pytest.fixture(autouse=True)
def builds(here):
    write("v1/bin/geo.dll", forge.dll(["geo_area", *ALL]))
    write("v2/bin/geo.dll", forge.dll(["geo_area"]))
    write("then/geo.h", THEN)
    write("now/geo.h", NOW)


def lost(*command):
    return sorted(loss["symbol"] for loss in run_json(*command).json["losses"])


def test_new_headers_alone_make_nothing_internal():
    assert lost("diff", "v1", "v2", "--headers", "now") == ALL
    assert lost("release", "v2", "--previous", "v1", "--headers", "now") == ALL
    assert "geo_len" in run("diff", "v1", "v2", "--headers", "now", "--notes").out


def test_option_and_keyword():
    assert lost("diff", "v1", "v2", "--old-headers", "then") == PUBLIC
    assert lost("release", "v2", "--previous", "v1", "--old-headers", "then") == PUBLIC
    assert dllaudit.diff("v1", "v2", old_headers="then").left_out.count == 1
    done = run("release", "v2", "--old-headers", "then")
    assert (done.code, "--previous" in done.err) == (2, True)


def test_option_overrules_what_a_snapshot_recorded():
    run("exports", "v1", "--headers", "now", "-o", "v1.json")
    assert lost("diff", "v1.json", "v2", "--old-headers", "then") == PUBLIC


def test_headers_in_a_package():
    write(
        "v1.zip", zipped({"geo.dll": Path("v1/bin/geo.dll").read_bytes(), "geo.h": THEN.encode()})
    )
    run("exports", "v1.zip", "-o", "v1.json")
    run("exports", "v1.json", "-o", "copy.json.gz")
    for old in ("v1.zip", "v1.json", "copy.json.gz"):
        assert lost("diff", old, "v2", "--headers", "now") == PUBLIC


def test_headers_beside_the_old_build_count_only_if_they_are_all_there():
    write("v1/include/geo.h", THEN)
    write("v2/include/geo.h", NOW)
    assert lost("diff", "v1/bin", "v2/bin", "--headers", "v2/include") == PUBLIC
    assert lost("diff", "v1/bin", "v2/bin", "--headers", "v2/include", "--headers", "now") == ALL


def test_generated_header_in_the_old_build_hides_nothing_and_is_no_fault():
    write("v1/config.h", "#define GEO_VERSION 1")
    assert lost("diff", "v1", "v2", "--headers", "now") == ALL
    assert run_json("diff", "v1", "v2", "--headers", "now").rules == []


def test_header_without_a_suffix_in_a_package_counts():
    write("v1/include/area.h", NOW)
    write("v1/include/Length", "#pragma once\nint geo_len(void);")
    assert lost("diff", "v1", "v2", "--headers", "now") == PUBLIC


def test_setting_is_only_for_the_projects_previous_release():
    keys = 'build = "v2"\nprevious = "v1"\nold-headers = "then"'
    write("dllaudit.toml", f"[tool.dllaudit]\n{keys}")
    write("v0/geo.dll", Path("v1/bin/geo.dll").read_bytes())
    assert lost("release") == lost("diff") == lost("diff", "./v1") == PUBLIC
    assert lost("release", "--previous", "v0") == lost("diff", "v0") == ALL


@pytest.mark.parametrize(
    ("build", "expected"),
    [([], PUBLIC), (["./v1/bin"], PUBLIC), (["v1/bin/geo.dll"], PUBLIC), (["v0"], ALL)],
)
def test_snapshot_of_the_projects_build_records_its_headers(build, expected):
    write("dllaudit.toml", '[tool.dllaudit]\nbuild = "v1/bin"\nheaders = "then"')
    write("v0/geo.dll", Path("v1/bin/geo.dll").read_bytes())
    assert run("exports", *build, "-o", "last.json").code == 0
    write("then/geo.h", NOW)
    assert lost("release", "v2", "--previous", "last.json") == expected


def test_snapshot_has_no_path_of_the_headers(here):
    for given in ("then", "then/geo.h"):
        saved = run_json("exports", "v1", "--headers", os.path.abspath(given))
        assert [header["name"] for header in saved.json["headers"]] == ["geo.h"]
        assert here.name not in saved.out


def test_headers_that_a_snapshot_has_are_not_parsed_again(here, monkeypatch):
    for folder in ("then", "now"):
        write(f"{folder}/same.h", "struct Same { int a; };")
    run("exports", "v1", "--headers", "then", "-o", "v1.json")
    monkeypatch.setenv("DLLAUDIT_CACHE_DIR", str(here / "empty"))
    parsed, parse = [], workers.parse
    monkeypatch.setattr(
        workers, "parse", lambda jobs, *rest: parsed.extend(jobs) or parse(jobs, *rest)
    )
    assert lost("diff", "v1.json", "v2", "--headers", "now") == PUBLIC
    assert [job.text for job in parsed] == [NOW]


def test_headers_are_not_parsed_where_they_cannot_matter(monkeypatch):
    write("v1/include/geo.h", THEN)
    monkeypatch.delattr(workers, "parse")
    assert lost("diff", "v1", "v2", "--names-only") == ALL


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_snapshot_as_a_shell_saves_it(encoding):
    write("v1.json", run("exports", "v1", "--headers", "then", "-f", "json").out.encode(encoding))
    assert lost("diff", "v1.json", "v2", "--headers", "now") == PUBLIC


@pytest.mark.parametrize(
    "damage",
    [
        {"declarations": "none"},
        {"declarations": [{"line": 1, "name": []}]},
        {"declarations": [{"line": 1, "name": [["f", ""]], "owner": 0}]},
        {"classes": [{"line": 1, "tag": "class", "name": [["A", ""]], "owner": 0}]},
    ],
)
def test_damaged_headers_in_a_snapshot_are_one_error(damage):
    document = run_json("exports", "v1", "--headers", "then").json
    document["headers"][0]["contents"] = damage
    done = run("diff", write("bad.json", json.dumps(document)), "v2", "--headers", "now")
    assert (done.code, done.out) == (2, "")
    assert "bad.json: the headers in this snapshot are damaged" in " ".join(done.err.split())
