"""A reader returns, or raises one of our own errors."""

import os
import struct
import sys
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dllaudit
from dllaudit.errors import DllauditError, FormatError
from dllaudit.formats.pe import read_image
from dllaudit.inputs.builds.pypi.pip import read_listing
from dllaudit.inputs.requirement_specs import pip_requirement
from dllaudit.names.demangle import demangle
from tests.fuzzing.mutate import run_seeds
from tests.fuzzing.mutate_readers import attempt
from tests.fuzzing.readers import READERS, SEEDS, judge
from tests.support import forge, packing
from tests.support.cli import PLUGIN, PLUGIN_OBJECT, ROOT, V1, run, write
from tests.support.toolchain import tool

# `st.characters` would first spend seconds on a table of all of Unicode.
CHARACTERS = (st.integers(1, 0xD7FF) | st.integers(0xE000, 0x10FFFF)).map(chr)
# Each try writes a file, which is slow on Windows.
READS_FROM_DISK = {"project", "operators", "snapshot", "zip", "tar", "conda"}


@pytest.mark.parametrize("reader", READERS)
def test_damaged_input(reader):
    # An input that is refused as it is would leave most of the reader untried.
    for data in SEEDS[reader]:
        READERS[reader](data)
    for seed in range(50 if reader in READS_FROM_DISK else 200):
        attempt(reader, seed)


@given(st.lists(st.lists(CHARACTERS, min_size=1, max_size=8).map("".join), max_size=8, unique=True))
def test_any_names_are_read_back(names):
    image = read_image(forge.dll(names, {"a.dll": names}), "a.dll")
    assert sorted(image.exports, key=lambda symbol: symbol.ordinal) == [
        (name, "a.dll", ordinal, "code", None) for ordinal, name in enumerate(names, 1)
    ]
    assert [entry.name for entry in image.imports] == names


def test_commands_on_damaged_input(tmp_path):
    run_seeds(range(64), tmp_path)


@pytest.mark.toolchain
def test_commands_on_much_damaged_input():
    """In a process of its own, whose time and memory are bounded."""
    done = tool(sys.executable, "-m", "tests.fuzzing.mutate", 1280, 64, cwd=ROOT)
    assert done.stdout.strip() == "survived 1280"


@pytest.mark.toolchain
def test_readers_on_much_damaged_input():
    done = tool(sys.executable, "-m", "tests.fuzzing.mutate_readers", 30_000, cwd=ROOT)
    assert done.stdout.startswith("0 of 30,000 failed")


@pytest.mark.parametrize(
    "source", [V1 / "geo_core.dll", V1 / "geo_core.lib", PLUGIN, PLUGIN_OBJECT]
)
@pytest.mark.parametrize("step", [7, pytest.param(1, marks=pytest.mark.toolchain)])
def test_a_cut_file_never_passes(here, source, step):
    data = source.read_bytes()
    path, is_build = write(source.name, data), source.parent == V1
    # An archive's last byte may be mere padding.
    for size in range(len(data) - 1 - (source.suffix == ".lib"), -1, -step):
        os.truncate(path, size)
        with suppress(DllauditError):
            audit = dllaudit.check(path) if is_build else dllaudit.check(V1, consumers=path)
            assert not audit.passed, size


@pytest.mark.parametrize("field", [20, 24])
def test_count_that_exceeds_the_file(field):
    data = bytearray(forge.dll(["f"]))
    struct.pack_into("<I", data, 1024 + 16 + field, 0xFFFFFFF)
    with pytest.raises(FormatError, match="entries"):
        read_image(bytes(data), "a.dll")


def test_name_that_would_demangle_to_gigabytes_stays_as_it_is():
    name = "?f@@YAXPEAH" + "".join(f"P6AX{str(n) * 8}@Z" for n in range(9)) + "@Z"
    assert demangle(name) == name


def test_name_past_the_limit(here):
    done = run("exports", write("a.dll", forge.dll(["a", "x" * 70_000, "y"])))
    assert done.code == 2
    assert "65,536 bytes" in done.err


def test_member_that_understates_its_size_is_not_unpacked_whole(here):
    hidden = 32 << 20
    data = bytearray(packing.zipped({"a.dll": b"MZ" + bytes(hidden)}))
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 100_000)
    tracemalloc.start()
    try:
        audit = dllaudit.check(write("a.whl", bytes(data)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "unreadable-file" in [finding.rule for finding in audit.findings]
    assert peak < hidden


@pytest.mark.parametrize(
    ("address", "kept"), [("https://[index/a.whl", 0), ("file:///a%00.whl", 1)]
)
def test_pip_log_with_a_broken_address(address, kept):
    listing = read_listing(f"Found link {address}, version: 1\nAvailable versions: 1", "a", "3.11")
    assert [len(listing.sources(version)) for version in listing.fitting] == [kept]


@pytest.mark.parametrize("end", ["", ".*"])
def test_version_with_more_digits_than_python_converts(end):
    requirement = "a>=1,!=" + "9" * 5000 + end
    assert judge(pip_requirement(requirement, {})) is None
    with pytest.raises(DllauditError, match="not a package with versions"):
        READERS["spec"](requirement.encode())
