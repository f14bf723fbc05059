"""Where layouts are looked for, and where they are left alone."""

import shutil
from pathlib import Path
from unittest import mock

import pytest

from dllaudit.formats.pe import read_image
from tests.support import forge, table_pairs, type_pairs
from tests.support.cli import manifest, run, run_json, write
from tests.support.table_pairs import PAIRS, built, unpack
from tests.support.toolchain import compile_text, tool, wine

pytestmark = pytest.mark.usefixtures("here")


def move_behind_forwarders(side):
    """kit.dll becomes core.dll, and a new kit.dll forwards every export to it."""
    core = Path(side, "kit.dll").rename(f"{side}/core.dll")
    names = [symbol.name for symbol in read_image(core.read_bytes(), core.name).exports]
    write(f"{side}/kit.dll", forge.dll([(name, f"core.{name}") for name in names]))


def failures(*arguments):
    findings = run_json(*arguments).json["findings"]
    return {(f["rule"], f["dll"], f["subject"]) for f in findings if f["severity"] == "error"}


@pytest.mark.parametrize("command", ["diff old new", "check new -c heir.dll"])
def test_class_is_followed_into_the_dll_that_it_moved_to(command):
    unpack("swapped")
    shutil.copytree("old", "same")
    move_behind_forwarders("new")
    move_behind_forwarders("same")
    assert failures(*command.split()) == {("virtual-moved", "core.dll", "Pool")}
    assert failures(*command.replace("new", "same").split()) == set()


@pytest.mark.parametrize("sides", [["new"], ["old", "new"]])
def test_consumer_uses_the_types_behind_a_forwarder(sides):
    type_pairs.put(type_pairs.stored("two_types_of_which_one_changed"))
    for side in sides:
        move_behind_forwarders(side)
    for imported, code in (("use_a", 1), ("use_b", 0)):
        write("app.exe", forge.dll([], {"kit.dll": [imported]}))
        assert run("diff", "old", "new", "-c", "app.exe").code == code


@pytest.mark.parametrize(
    ("consumer", "result", "code"),
    [
        ("through_c", "Pool*", 1),
        ("c_bystander", "Pool*", 0),
        ("through_pure", "Pool*", 1),
        ("through_pure", "Handle", 1),
        ("through_pure", "Clock*", 0),
    ],
)
def test_headers_say_where_c_functions_and_pure_ones_lead(consumer, result, code):
    unpack("behind_virtual_calls")
    for side in ("old", "new"):
        header = table_pairs.chosen(PAIRS["behind_virtual_calls"]["header"], side)
        header = header.replace("Pool* next", f"{result} next").replace("KIT", "")
        write(f"{side}/include/kit.h", f"typedef struct Pool* Handle; {header}")
    assert run("diff", "old", "new", "-c", f"{consumer}.dll").code == code


@pytest.mark.toolchain
def test_program_that_reaches_a_class_by_virtual_calls_gets_the_wrong_value_under_wine():
    pair = PAIRS["behind_virtual_calls"]
    table_pairs.build(pair | {"uses": {}})
    source = table_pairs.chosen(pair["header"], "old") + 'extern "C" int start() '
    source += "{ return context()->device()->pool()->used(); }"
    options = ["/entry:start", "/subsystem:console", "/nodefaultlib", "/out:app.exe"]
    tool("lld-link-19", *options, compile_text("app.cpp", source, "/DKIT=USE"), "old/kit.lib")
    # `used` returns 1, and `peak` 2.
    codes = [wine("../app.exe", cwd=side, check=False).returncode for side in ("old", "new")]
    assert codes == [1, 2]
    assert failures("diff", "old", "new", "-c", "app.exe") == {("virtual-moved", "kit.dll", "Pool")}


def test_layouts_of_a_renamed_dll_are_named_as_not_checked():
    unpack("swapped")
    Path("new/kit.dll").rename("new/kit2.dll")
    notes = run_json("diff", "old", "new").json["not_checked"]
    assert "The layouts of kit.dll, which the new build lacks" in notes


@pytest.mark.parametrize(
    ("command", "reads"),
    [
        ("find Pool::used new", False),
        ("check new -m needs.toml", False),
        ("diff old new --names-only", False),
        ("check new -c heir.dll", True),
    ],
)
def test_only_a_comparison_of_layouts_pays_for_reading_them(monkeypatch, command, reads):
    from dllaudit.inputs.builds import classes

    read = mock.Mock(wraps=classes.read_classes)
    monkeypatch.setattr(classes, "read_classes", read)
    monkeypatch.setenv("DLLAUDIT_CACHE_DIR", "cache")
    unpack("swapped")
    manifest("Pool::used")
    assert run(*command.split()).code == reads
    assert read.called == reads


def with_flavours(changed):
    """Put kit.dll into Debug and Release of both builds. It changes in the folders named."""
    for folder in ("Debug", "Release"):
        for side, source in (("old", "old"), ("new", "new" if folder in changed else "old")):
            write(f"{side}/{folder}/kit.dll", built("inserted", f"{source}/kit.dll"))


@pytest.mark.parametrize("changed", [["Debug"], ["Release"], ["Debug", "Release"]])
def test_each_copy_of_a_dll_has_its_own_root(changed):
    with_flavours(changed)
    roots = [f for f in run_json("diff", "old", "new").json["findings"] if not f["root"]]
    assert sorted(root["flavour"] for root in roots) == [folder.lower() for folder in changed]


@pytest.mark.parametrize(("changed", "code"), [("Debug", 0), ("Release", 1)])
def test_consumer_is_broken_only_by_the_copy_that_it_loads(changed, code):
    with_flavours([changed])
    write("app/Release/caller.dll", built("inserted", "caller.dll"))
    assert run("diff", "old", "new", "-c", "app/Release/caller.dll").code == code
