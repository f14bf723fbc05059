"""Small libraries built twice by clang-cl, and what `diff` must say of each."""

from pathlib import Path

import pytest

from tests.support import type_pairs
from tests.support.cli import run, run_json

pytestmark = pytest.mark.toolchain


@pytest.mark.parametrize("name", type_pairs.PAIRS)
def test_pair_has_its_answer_from_pdbs_from_a_snapshot_and_from_headers(here, name):
    type_pairs.put(type_pairs.build(name))
    assert run("exports", "old", "-o", "old.json").code == 0
    for old in ("old", "old.json"):
        done = run_json("diff", old, "new")
        type_pairs.assert_answer(name, done)
        assert done.json["depth"]["types"] == 1
    if type_pairs.PAIRS[name].get("shipped", True):
        for side in type_pairs.SIDES:
            Path(side, "kit.pdb").unlink()
        type_pairs.assert_answer_of_headers(name, run_json("diff", "old", "new"))
