"""Which build of a matrix shows what an ordinal stood for."""

from itertools import permutations

import pytest

from tests.support import forge
from tests.support.cli import manifest, run_json, write

pytestmark = pytest.mark.usefixtures("here")


def failing(builds, *options):
    cells = run_json("matrix", *builds, *options).json["cells"]
    return {cell["build"] for cell in cells if not cell["passed"]}


def waiver():
    return write("known.toml", 'schema = 1\n[[waive]]\nsymbols = ["h"]\nreason = "not called"\n')


@pytest.mark.parametrize("builds", list(permutations(["whole", "shifted", "kept"])))
def test_waived_name_hides_no_shifted_ordinal_in_any_order(builds):
    write("whole/geo.dll", forge.dll(["f", "g", "h"]))
    write("shifted/geo.dll", forge.dll(["g", "f"]))
    write("kept/geo.dll", forge.dll(["f", "g"]))
    write("app.exe", forge.dll([], {"geo.dll": [1, "h"]}))
    assert failing(builds, "-c", "app.exe", "-m", waiver()) == {"shifted"}


def test_builds_are_compared_although_none_has_every_name():
    write("first/geo.dll", forge.dll(["f", "g"]))
    write("second/geo.dll", forge.dll(["g", "f"]))
    write("app.exe", forge.dll([], {"geo.dll": [1, "h"]}))
    assert failing(["first", "second"], "-c", "app.exe", "-m", waiver()) == {"second"}
    optional = '[[require]]\nsymbols = ["h"]\nseverity = "warning"'
    needs = manifest("#1", dll="geo.dll", tail=optional)
    assert failing(["first", "second"], "-m", needs) == {"second"}


@pytest.mark.parametrize(("other", "machine"), [("arm64", "arm64"), ("Debug", "x64")])
@pytest.mark.parametrize("position", [0, 1, 2])
def test_manifest_has_a_reference_for_each_machine_and_flavour(other, machine, position):
    write("old/geo.dll", forge.dll(["f", "g"]))
    write("new/geo.dll", forge.dll(["g", "f"]))
    write(f"{other}/geo.dll", forge.dll(["g", "f"], machine=machine))
    builds = ["old", "new"]
    builds.insert(position, other)
    assert failing(builds, "-m", manifest("#1", dll="geo.dll")) == {"new"}
