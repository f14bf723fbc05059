"""Each name of the Python API that docs/reports.md shows."""

import json

import pytest

import dllaudit
from tests.support.cli import (
    PLUGIN,
    PLUGIN_LOG,
    PLUGIN_MANIFEST,
    SAMPLE_HEADERS,
    V1,
    V2,
    run,
    run_json,
)

pytestmark = pytest.mark.usefixtures("here")

NEEDS = {"manifests": PLUGIN_MANIFEST}
# The arguments and keywords of each function, and the arguments of the same command.
CALLS = {
    "check": ([V2], NEEDS, [V2, "-m", PLUGIN_MANIFEST]),
    "find": (["geo::describe", V2], {}, ["geo::describe", V2]),
    "exports": ([V2], {"headers": SAMPLE_HEADERS}, [V2, "--headers", SAMPLE_HEADERS]),
    "explain": ([PLUGIN_LOG, V2], {}, [PLUGIN_LOG, V2]),
    "deps": ([PLUGIN, V2], {}, [PLUGIN, V2]),
    "diff": ([V1, V2], {}, [V1, V2]),
    "matrix": ([[V1, V2]], NEEDS, [V1, V2, "-m", PLUGIN_MANIFEST]),
    "budget": ([V2], {}, [V2]),
    "release": ([V2], {"previous": V1}, [V2, "--previous", V1]),
    "headers": ([SAMPLE_HEADERS, V2], {}, [SAMPLE_HEADERS, "--build", V2]),
}


def test_the_public_names():
    others = ["capture", "fix", "render", "DllauditError", "__version__"]
    assert set(dllaudit.__all__) >= {*CALLS, *others}


@pytest.mark.parametrize("name", CALLS)
def test_a_function_gives_the_report_of_its_command(name, here):
    arguments, keywords, words = CALLS[name]
    outcome = getattr(dllaudit, name)(*arguments, **keywords)
    assert json.loads(dllaudit.render(outcome, "json")) == run_json(name, *words).json
    assert not list(here.iterdir())


def test_the_results_of_check_and_find():
    audit = dllaudit.check(V2, manifests=PLUGIN_MANIFEST)
    statuses = {result.symbol: result.status for result in audit.results}
    assert not audit.passed
    assert (statuses["geo::describe"], statuses["geo::perimeter"]) == ("moved", "missing")
    assert dllaudit.render(audit, "html", "error").lower().startswith("<!doctype html")
    (symbol,) = dllaudit.find("geo::describe", V2).matches
    assert symbol.dll == "geo_io.dll"


def test_the_symbols_of_exports():
    homes = {s.dll for s in dllaudit.exports(V2).symbols if s.name and "?describe@geo@" in s.name}
    assert homes == {"geo_io.dll"}


def test_paths_may_come_from_an_iterator():
    outcome = dllaudit.release(V1, consumers=PLUGIN.parent.glob("plugin.dll"))
    inputs = json.loads(dllaudit.render(outcome, "json"))["inputs"]
    assert [each["path"] for each in inputs if each["role"] == "consumer"] == [str(PLUGIN)]


def test_capture():
    assert dllaudit.capture(PLUGIN, V1).text == run("capture", PLUGIN, "--provider", V1).out


def test_fix_renders_as_a_patch_only():
    patch = dllaudit.fix(V2, PLUGIN_MANIFEST, headers=SAMPLE_HEADERS)
    printed = run("fix", V2, "-m", PLUGIN_MANIFEST, "--headers", SAMPLE_HEADERS).out
    assert dllaudit.render(patch, "text") == printed and "perimeter" in printed
    with pytest.raises(dllaudit.DllauditError, match="only format is text"):
        dllaudit.render(patch, "json")


def test_what_exits_with_2_raises():
    with pytest.raises(dllaudit.DllauditError, match="no such file"):
        dllaudit.check("absent.dll")
