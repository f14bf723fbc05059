"""Layouts of public wheels, which have no PDBs. The answers were checked against their headers."""

import pytest

from tests.support import wheels
from tests.support.cli import run, run_json

pytestmark = pytest.mark.wheels

RULES = ("virtual-moved", "virtuals-changed", "bases-changed", "size-changed")


def changes(*arguments):
    document = run_json(*arguments).json
    assert document["depth"]["virtual_tables"]
    return {
        (f["rule"], f["subject"], f["member"], f["old"], f["new"]): f["severity"]
        for f in document["findings"]
        if f["rule"] in RULES
    }


def test_storage_grew(torch_lib):
    found = changes("diff", torch_lib("2.0.1") / "c10.dll", torch_lib("2.1.0") / "c10.dll")
    assert ("size-changed", "c10::StorageImpl", None, 80, 96) in found


def test_slot_moved_since_a_snapshot(here, torch_lib):
    run("exports", torch_lib("2.4.0") / "c10.dll", "-o", "old.json.gz")
    found = changes("diff", "old.json.gz", torch_lib("2.5.1") / "c10.dll")
    assert found["virtuals-changed", "c10::SymNodeImpl", None, 61, 62] == "error"
    assert found["virtual-moved", "c10::SymNodeImpl", "constant_bool", 57, 58] == "error"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("torch-2.1.0", "torch-2.1.2"),
        ("torch-2.4.0", "torch-2.4.1"),
        ("pyarrow-19.0.0", "pyarrow-19.0.1"),
        ("openvino-2025.4.0", "openvino-2025.4.1"),
        # It exports all, so a newer toolset changed classes of `std` in it.
        ("ctranslate2-4.6.0", "ctranslate2-4.6.1"),
    ],
)
def test_patch_release_is_quiet(old, new):
    assert changes("diff", wheels.wheel(old), wheels.wheel(new)) == {}


def test_torchvision_was_built_with_a_shorter_table(torch_lib):
    found = changes("check", torch_lib("2.4.0"), "-c", wheels.wheel(wheels.VISION))
    interface = "c10::impl::DeviceGuardImplInterface"
    assert found["virtuals-changed", interface, None, 18, 21] == "error"


def test_torchvision_agrees_with_a_patch_release():
    assert changes("check", wheels.torch("2.1.2"), "-c", wheels.wheel(wheels.VISION)) == {}


def test_function_inserted_into_arrows_memory_pool():
    found = changes("diff", wheels.wheel("pyarrow-19.0.1"), wheels.wheel("pyarrow-20.0.0"))
    assert found["virtual-moved", "arrow::MemoryPool", "num_allocations", 8, 9] == "error"


def test_arrows_own_extension_is_a_user_of_that_pool():
    old, new = (wheels.unpacked(f"pyarrow-{v}") / "pyarrow" for v in ("19.0.1", "20.0.0"))
    found = changes("diff", old / "arrow.dll", new / "arrow.dll", "-c", old / "arrow_python.dll")
    assert found["virtual-moved", "arrow::MemoryPool", "num_allocations", 8, 9] == "error"
