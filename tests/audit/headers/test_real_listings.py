"""`headers` on real libraries. The answers are model-labelled, from headers and llvm-readobj."""

import pytest

from tests.support import conda_packages
from tests.support.cli import run_json

pytestmark = pytest.mark.wheels


def states(name, version):
    package = conda_packages.package(name, version)
    listed = run_json("headers", package, "--build", package).json["declarations"]
    return [(entry["name"], entry["state"]) for entry in listed]


def test_overloads_with_typedefs_of_the_standard_library():
    found = states("reproc-cpp", "14.2.5.post0")
    assert ("reproc::process::wait", "exported") in found
    assert {state for _, state in found} <= {"exported", "inline", "no-need"}


def test_functions_that_macros_rename():
    found = states("icu", "78.3")
    assert ("ucal_open_78", "exported") in found
    assert {state for name, state in found if name.startswith("ucal_")} == {"exported"}
