"""Published releases with headers and no PDBs. The answers are model-labelled from the headers."""

import pytest

from tests.support import wheels
from tests.support.cli import run_json
from tests.support.conda_packages import package

pytestmark = pytest.mark.wheels

RULES = ("virtual-moved", "virtuals-changed", "bases-changed", "size-changed", "field-changed")
RULES += ("enum-changed", "signature-changed")


def layout_findings(old, new, by_headers):
    document = run_json("diff", old, new).json
    assert bool(document["depth"]["headers"]) == by_headers
    return [finding for finding in document["findings"] if finding["rule"] in RULES]


def errors(*versions, by_headers):
    found = layout_findings(*map(wheels.wheel, versions), by_headers)
    keys = ("subject", "member", "old", "new")
    return [tuple(each[key] for key in keys) for each in found if each["severity"] == "error"]


def test_mujoco_moved_its_flags_and_lost_fields():
    found = errors("mujoco-3.3.5", "mujoco-3.3.6", by_headers=True)
    assert ("mjtDisableBit_", "mjDSBL_GRAVITY", 64, 128) in found
    assert ("mjData_", "B_rownnz", None) in [(owner, field, new) for owner, field, _, new in found]


def test_opencolorio_inserted_pure_virtuals_and_its_wheels_have_no_headers():
    found = errors("opencolorio-2.5.0", "opencolorio-2.5.1", by_headers=False)
    assert found == [("OpenColorIO_v2_5::GpuShaderDesc", None, 33, 35)]


@pytest.mark.parametrize(
    ("name", "old", "new"), [("libcurl", "8.18.0", "8.21.0"), ("libtiff", "4.7.1", "4.7.2")]
)
def test_compatible_c_library_is_quiet(name, old, new):
    assert layout_findings(package(name, old), package(name, new), by_headers=True) == []


@pytest.mark.parametrize("versions", [("2.1.0", "2.1.2"), ("2.4.0", "2.4.1")])
def test_patch_release_of_torch_is_quiet(versions):
    old, new = (wheels.unpacked(f"torch-{version}") for version in versions)
    assert layout_findings(old, new, by_headers=True) == []
