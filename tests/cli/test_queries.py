import pytest

import dllaudit
from tests.support.cli import V1, V2, run, run_json


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("geo::area", 1),
        ("perim", 1),
        ("Box::gro", 1),
        ("?area@geo", 1),
        ("geo::*e", 4),
        ("nope", 0),
    ],
)
def test_find(pattern, count):
    done = run_json("find", pattern, V1)
    assert (done.code, len(done.json["matches"])) == (int(count == 0), count)


def test_find_names_the_library_to_link():
    assert "geo_io.lib" in run("find", "geo::describe", V2).out


def test_find_explains_a_near_miss():
    done = run("find", "geo::scaled(const geo::Box&, int)", V2)
    assert done.code == 1
    assert "unsigned int" in done.out
    assert "geo::perimeter" in run("find", "geo::perimiter", V1).out


def test_exports():
    assert "geo::Box geo::parse_square(const char*)" in run("exports", V1, "--readable").out
    (binary,) = run_json("exports", V1 / "geo_io.dll").json["binaries"]
    assert binary["exports"] == [
        {
            "name": "?parse_square@geo@@YA?AVBox@1@PEBD@Z",
            "demangled": "class geo::Box __cdecl geo::parse_square(char const *)",
            "dll": "geo_io.dll",
            "ordinal": 1,
            "kind": "code",
        }
    ]


def test_rules():
    assert "dllimport" in run("rules", "needs-dllimport").out
    unknown = run("rules", "stale")
    assert unknown.code == 2
    assert "stale-import-library" in unknown.err


def test_version():
    assert run("--version") == (0, f"dllaudit {dllaudit.__version__}\n", "")
