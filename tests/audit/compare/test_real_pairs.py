"""Changes between public releases whose nature is known from their headers."""

import pytest

from tests.support import wheels
from tests.support.cli import manifest, run_json

pytestmark = pytest.mark.wheels


def openvino(version):
    return wheels.unpacked(f"openvino-{version}") / "openvino" / "libs" / "openvino.dll"


def changes(old, new, start):
    (dll,) = run_json("diff", openvino(old), openvino(new)).json["dlls"]
    return [change for change in dll["changed"] if change["old"]["name"].startswith(start)]


def test_operator_that_became_inline_has_no_successor(torch_lib):
    done = run_json("check", torch_lib("2.9.1"), "-c", wheels.wheel(wheels.AUDIO))
    results = [r for r in done.json["results"] if r["symbol"].startswith("??6c10@@")]
    halves = [result for result in results if "Half@" in result["symbol"]]
    assert halves
    for result in halves:
        assert (result["status"], "none matches" in result["message"]) == ("missing", True)


def test_member_moved_to_its_base(here):
    (change,) = changes("2025.3.0", "2025.4.0", "?get_axis@OneHot@v1@")
    assert change["cause"] == "moved-to-base"
    assert change["new"]["name"].startswith("?get_axis@OneHotBase@util@")
    needs = manifest(change["old"]["name"])
    assert run_json("check", openvino("2025.4.0"), "-m", needs).causes == ["moved-to-base"]


def test_patch_release_lost_a_default_constructor():
    (change,) = changes("2025.4.0", "2025.4.1", "")
    assert change["old"]["name"] == "??0ConvertQuantizeDequantize@pass@ov@@QEAA@XZ"
    assert change["cause"] == "parameters-changed"
