"""Each rebuilt public report gets the cause that its thread found."""

import tomllib
from pathlib import Path

import pytest

from tests.public_reports.building import build
from tests.support.cli import run, run_json

pytestmark = pytest.mark.toolchain

TABLE = Path(__file__).parents[2] / "public_reports" / "cases.toml"
CASES = tomllib.loads(TABLE.read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", CASES)
def test_answer_has_the_threads_cause(name, here):
    case = CASES[name]
    build(case)
    arguments = case["command"].split()[1:]
    done = run(*arguments)
    assert done.code == 1, done.err
    assert case["says"]
    assert [words for words in case["says"] if words not in done.prose] == [], done.out
    assert "never" in case or case["must_not"].startswith("Only")
    assert [words for words in case.get("never", []) if words in done.prose] == [], done.out
    if "export macro" not in case["must"] and "dllimport" not in case["must"]:
        assert "export macro" not in done.prose

    answer = run_json(*arguments)
    ids = {*answer.causes, *answer.rules}
    if case.get("misses_id"):
        assert ids != set(case["ids"]), "The answer has the id now. Take `misses_id` off."
        pytest.xfail(f"The answer has {ids}, and the thread {case['ids']}.")
    assert ids == set(case["ids"])
