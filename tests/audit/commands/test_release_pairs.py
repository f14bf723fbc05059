"""The release gate, with no other option, on published pairs. The answers are model-labelled."""

import pytest

from tests.support import conda_packages, wheels
from tests.support.cli import run_json
from tests.support.release_pairs import PAIRS, WHEELS

pytestmark = pytest.mark.wheels


def fetched(name):
    if name in WHEELS:
        return wheels.wheel(name)
    return conda_packages.package(*name.rsplit("-", 2)[:2])


def case(pair):
    why = pair.get("false_alarm")
    marks = [pytest.mark.xfail(reason=why, raises=AssertionError, strict=True)] if why else []
    return pytest.param(pair, id=f"{pair['old']}..{pair['new']}", marks=marks)


@pytest.mark.parametrize("pair", [case(pair) for pair in PAIRS])
def test_pair_gets_its_verdict(pair):
    old, new = fetched(pair["old"]), fetched(pair["new"])
    done = run_json("release", new, "--previous", old, "--allow", "minor")
    listed = done.json["findings"] + done.json["losses"]
    errors = [each for each in listed if each["severity"] == "error"]
    if "breaks" in pair:
        assert (done.code, done.json["bump"]) == (1, "major")
        assert any(pair["breaks"] in str(each) for each in errors)
    elif "fault" in pair:
        assert (done.code, [each.get("rule") for each in errors]) == (1, [pair["fault"]])
    else:
        assert (done.code, errors) == (0, []), pair["reason"]
