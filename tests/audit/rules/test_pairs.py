"""Each id of `dllaudit rules` is shown by a broken fixture, and not by its healthy twin."""

import pytest

from tests.audit.rules.causes import CAUSES, STATUSES
from tests.audit.rules.pdb_rules import TYPE_RULES
from tests.audit.rules.rules import RULES
from tests.support.cli import run_json, write

TABLES = {"status": STATUSES, "cause": CAUSES, "rule": RULES | TYPE_RULES}
PAIRS = {(kind, name): pair for kind, table in TABLES.items() for name, pair in table.items()}

each_pair = pytest.mark.parametrize(("kind", "name"), PAIRS)


def run_with(pair, files):
    for path, content in ((pair.both or {}) | files).items():
        write(path, content() if callable(content) else content)
    return run_json(*pair.command.split())


def shown(document):
    """The kind and id of all that a report holds against the build."""
    ids = {("rule", f["rule"]) for f in document["findings"] if not f.get("waived")}
    for result in document.get("results", []):
        if result["severity"] and result["cause"]:
            ids.add(("cause", result["cause"]))
        elif result["severity"]:
            ids.add(("status", result["status"]))
    # The JSON of `diff` has this rule as a list of names.
    if any(dll.get("removed") for dll in document.get("dlls", [])):
        ids.add(("rule", "removed"))
    return ids


def test_every_id_of_the_catalogue_has_a_pair():
    catalogue = {(rule["kind"], rule["id"]) for rule in run_json("rules").json["rules"]}
    # The healthy twins are `ok`, and what is `changed` always has a cause.
    assert set(PAIRS) == catalogue - {("status", "ok"), ("status", "changed")}


@each_pair
def test_broken_fixture_shows_just_its_id(here, kind, name):
    pair = PAIRS[kind, name]
    done = run_with(pair, pair.broken)
    assert done.code == pair.exit_code, done.out + done.err
    ids = shown(done.json)
    assert (kind, name) in ids
    assert {found for _, found in ids} == {name, *pair.also}


@each_pair
def test_healthy_twin_shows_nothing(here, kind, name):
    pair = PAIRS[kind, name]
    done = run_with(pair, pair.healthy)
    if pair.command.startswith("explain"):
        # It never passes: a healthy log is one in which it finds nothing to explain.
        assert (done.code, done.out) == (2, "")
        assert "no link or load failure" in done.err
    else:
        assert done.code == 0, done.out + done.err
        assert done.json["passed"]
        assert shown(done.json) == set()
