"""A snapshot or a `pypi:` build gives the verdict of the files that it was taken from."""

import shutil
from pathlib import Path

import pytest

from dllaudit.inputs.builds.pypi import pip
from tests.support import forge, type_pairs
from tests.support.agreement import problems_in
from tests.support.cli import run, run_json, write
from tests.support.index import wheel

pytestmark = pytest.mark.usefixtures("here")

VERSIONS = {"old": "1.0", "new": "2.0"}
SPECS = [f"pypi:kit=={version}" for version in VERSIONS.values()]
SHIPPED = [name for name in type_pairs.STORED if type_pairs.PAIRS[name].get("shipped", True)]
TARGET = ["--python-version", "3.11", "--platform", "win_amd64"]


@pytest.fixture
def publish(here, monkeypatch):
    """Stands in for pip, with a wheel for each side of a pair that holds these kinds of file."""
    wheels = {}

    def put(files, *suffixes):
        for side, version in VERSIONS.items():
            own = {
                p[4:]: d for p, d in files.items() if p.startswith(side) and p.endswith(suffixes)
            }
            wheels[version] = wheel("index", "kit", version, own).resolve()
        return list(wheels.values())

    def listed(*_):
        return "\n".join(f"Found link {path.as_uri()} , version: {v}" for v, path in wheels.items())

    def download(package, version, target, scratch, report):
        return Path(shutil.copy(wheels[str(version)], scratch))

    monkeypatch.setenv("DLLAUDIT_CACHE_DIR", str(here / "cache"))
    monkeypatch.setattr(pip, "list_versions", listed)
    monkeypatch.setattr(pip, "download", download)
    return put


@pytest.mark.parametrize("name", type_pairs.STORED)
def test_pypi_releases_have_their_pdbs_and_headers(publish, name):
    publish(type_pairs.stored(name), ".dll", ".pdb", ".h")
    for _ in ("fetched", "cached"):
        type_pairs.assert_answer(name, run_json("diff", *SPECS, *TARGET))


@pytest.mark.parametrize("header", ["own", "other"])
def test_stated_headers_overrule_those_of_a_pypi_release(publish, header):
    files = type_pairs.stored("field_removed")
    wheels = publish(files, ".dll", ".pdb", ".h")
    opaque = "struct Source; int render(const struct Source*);"
    write("stated/api.h" if header == "other" else "stated/kit.h", opaque)
    if header == "own":
        write("stated/kit.h", files["new/include/kit.h"])
    stated = ["--headers", "stated", "--old-headers", "stated"]
    fetched = run_json("diff", *SPECS, *stated, *TARGET)
    assert fetched.code == (header == "own")
    direct = run_json("diff", *wheels, *stated)
    assert problems_in(fetched.json) == problems_in(direct.json)


def test_pypi_release_says_by_its_own_headers_what_was_public(publish):
    files = {
        "old/kit.dll": forge.dll(["kit_a", "kit_b", "kit_internal"]),
        "old/include/kit.h": b"/* caf\xe9 */ int kit_a(void), kit_b(void);",
        "new/kit.dll": forge.dll(["kit_a"]),
    }
    _, new = publish(files, ".dll", ".h")
    write("include/kit.h", "int kit_a(void);")
    for _ in ("fetched", "cached"):
        done = run_json("release", new, "--previous", SPECS[0], "--headers", "include", *TARGET)
        assert [loss["symbol"] for loss in done.json["losses"]] == ["kit_b"]


def test_pdbs_that_are_given_apply_to_a_cached_release(publish):
    files = type_pairs.stored("field_removed")
    publish(files, ".dll", ".h")
    type_pairs.put({f"symbols/{p}": data for p, data in files.items() if p.endswith(".pdb")})
    assert run_json("diff", *SPECS, *TARGET).json["depth"]["types"] == 0
    done = run_json("diff", *SPECS, "--pdb", "symbols", *TARGET)
    type_pairs.assert_answer("field_removed", done)
    assert done.json["depth"]["types"] == 1


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize("sides", [("a.json", "b.json"), ("a.json", "b"), ("a", "b.json")])
def test_headers_apply_to_snapshots_that_were_taken_without(name, sides):
    files = type_pairs.stored(name)
    for side, folder in (("old", "a"), ("new", "b")):
        for file in ("kit.dll", "kit.pdb"):
            write(f"{folder}/{file}", files[f"{side}/{file}"])
        assert run("exports", folder, "-o", f"{folder}.json").code == 0
    write("include/kit.h", files["new/include/kit.h"])
    done = run_json("diff", *sides, "--headers", "include")
    type_pairs.assert_answer(name, done)
