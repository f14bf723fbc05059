"""What a needed DLL needs in turn counts in every command."""

import shutil

import pytest

from tests.support import forge
from tests.support.cli import manifest, run, run_json, write
from tests.support.generated import with_names_reversed

AUDITS = {
    "check": ["check", "new", "-c", "app.exe"],
    "matrix": ["matrix", "new", "-c", "app.exe"],
    "deps": ["deps", "app.exe", "new"],
    "diff": ["diff", "old", "new", "-c", "app.exe"],
    "release": ["release", "new", "-c", "app.exe"],
}
# How mesh.dll, which the program imports from, comes to need `draw` of leaf.dll.
ROUTES = {
    "import": {"mesh": (["build"], {"leaf.dll": ["draw"]})},
    "ordinal": {"mesh": (["build"], {"leaf.dll": [2]})},
    "letter case": {"mesh": (["build"], {"LEAF.DLL": ["draw"]})},
    "depth": {
        "mesh": (["build"], {"step0.dll": ["go"]}),
        **{f"step{n}": (["go"], {f"step{n + 1}.dll": ["go"]}) for n in range(12)},
        "step12": (["go"], {"leaf.dll": ["draw"]}),
    },
    "cycle": {
        "mesh": (["build"], {"ring.dll": ["go"]}),
        "ring": (["go"], {"mesh.dll": ["build"], "leaf.dll": ["draw"]}),
    },
    "import of a forwarder's target": {
        "mesh": ([("build", "core.build")], {}),
        "core": (["build"], {"leaf.dll": ["draw"]}),
    },
    "import that is forwarded": {
        "mesh": (["build"], {"shim.dll": ["go"]}),
        "shim": ([("go", "leaf.draw")], {}),
    },
}


def _builds(route="import"):
    write("app.exe", forge.dll(imports={"mesh.dll": ["build"]}))
    for name, (exports, imports) in ROUTES[route].items():
        write(f"old/{name}.dll", forge.dll(exports, imports))
    write("old/leaf.dll", forge.dll(["clear", "draw"]))
    shutil.copytree("old", "new")


def _failing(*options):
    codes = {name: run(*command, *options).code for name, command in AUDITS.items()}
    assert set(codes.values()) <= {0, 1}
    return {name for name, code in codes.items() if code}


def _errors(done):
    found = done.json["findings"]
    return {(f["rule"], (f["dll"] or "").lower()) for f in found if f["severity"] == "error"}


@pytest.mark.parametrize("route", ROUTES)
def test_sound_route_gives_no_finding(here, route):
    _builds(route)
    for command in AUDITS.values():
        done = run_json(*command)
        assert (done.code, done.rules) == (0, []), command


@pytest.mark.parametrize("route", ROUTES)
def test_symbol_that_a_dll_lacks_fails_everywhere(here, route):
    _builds(route)
    write("new/leaf.dll", forge.dll(["clear"]))
    assert _failing() == set(AUDITS)
    if route != "import that is forwarded":
        for command in AUDITS.values():
            assert ("import-not-found", "leaf.dll") in _errors(run_json(*command)), command


@pytest.mark.parametrize("route", ROUTES)
def test_dll_for_another_machine_fails_everywhere(here, route):
    _builds(route)
    write("new/leaf.dll", forge.dll(["clear", "draw"], machine="x86"))
    assert _failing() == set(AUDITS)


@pytest.mark.parametrize("route", ROUTES)
def test_absent_indirect_dll(here, route):
    _builds(route)
    (here / "new/leaf.dll").unlink()
    assert _failing() == {"deps", "diff", "release"}
    for command in ("check", "matrix"):
        assert "leaf.dll" in " ".join(run_json(*AUDITS[command]).json["not_checked"]).lower()


@pytest.mark.parametrize("dll", ["mesh", "leaf"])
def test_unsorted_names_fail_everywhere(here, dll):
    _builds()
    exports = ["build", "clear", "draw", "x", "y", "z", "zz"]
    imports = {"leaf.dll": ["draw"]} if dll == "mesh" else {}
    write(f"new/{dll}.dll", with_names_reversed(forge.dll(exports, imports)))
    for command in AUDITS.values():
        assert ("unsorted-names", f"{dll}.dll") in _errors(run_json(*command)), command
    assert _failing() == set(AUDITS)


@pytest.mark.parametrize("kind", ["program", "object", "manifest"])
def test_each_kind_of_consumer_needs_the_whole_chain(here, kind):
    _builds()
    write("new/leaf.dll", forge.dll(["clear"]))
    consumer = {
        "program": ["-c", "app.exe"],
        "object": ["-c", write("app.obj", forge.obj(undefined=["__imp_build"]))],
        "manifest": ["-m", manifest("build", dll="mesh.dll")],
    }[kind]
    assert [run("check", build, *consumer).code for build in ("old", "new")] == [0, 1]
    cells = run_json("matrix", "old", "new", *consumer).json["cells"]
    assert [cell["passed"] for cell in cells] == [True, False]


def test_fault_of_a_dll_that_the_consumer_never_loads(here):
    _builds()
    write("new/extra.dll", forge.dll(["more"], {"leaf.dll": ["never"]}))
    assert _failing() == {"diff", "release"}


def test_absent_delay_loaded_dll_fails_no_consumer(here):
    _builds()
    for build in ("old", "new"):
        write(f"{build}/leaf.dll", forge.dll(["clear", "draw"], delayed={"gpu.dll": ["start"]}))
    assert _failing() == set()


def test_dll_that_is_newly_needed(here):
    _builds()
    write("new/leaf.dll", forge.dll(["clear", "draw"], {"gpu.dll": ["start"]}))
    assert _failing() == {"deps", "diff", "release"}
    assert "gpu.dll" in {dll for _, dll in _errors(run_json(*AUDITS["diff"]))}
    assert run("diff", "old", "new").code == 1
    assert _failing("--assume", "GPU*") == set()


def test_dll_that_was_absent_before_is_no_news(here):
    _builds()
    for build in ("old", "new"):
        (here / build / "leaf.dll").unlink()
    assert _failing() == {"deps", "release"}


@pytest.mark.parametrize("dll", ["KERNEL32.dll", "api-ms-win-core-synch-l1-2-0.dll"])
def test_new_need_of_windows_is_no_break(here, dll):
    _builds()
    write("new/leaf.dll", forge.dll(["clear", "draw"], {dll: ["Sleep"]}))
    assert _failing() == set()


OLD_FAULTS = {
    "another importer": ("tool.exe", [], {"leaf.dll": ["never"]}),
    "the same importer": ("mesh.dll", ["build"], {"leaf.dll": ["draw", "never"]}),
    "an absent DLL": ("mesh.dll", ["build"], {"gpu.dll": ["start"], "leaf.dll": ["draw"]}),
    "a forwarder": ("shim.dll", [("go", "leaf.never")], {}),
}


@pytest.mark.parametrize("fault", OLD_FAULTS)
def test_old_fault_hides_no_new_one(here, fault):
    _builds()
    name, exports, imports = OLD_FAULTS[fault]
    for build in ("old", "new"):
        write(f"{build}/{name}", forge.dll(exports, imports))
    assert run("diff", "old", "new").code == 0
    write("new/leaf.dll", forge.dll(["clear"]))
    assert run(*AUDITS["diff"]).code == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"leaf.dll": ["never"]}, {"leaf.dll": ["never", "not_yet"]}),
        ({"leaf.dll": ["never"]}, {"leaf.dll": ["not_yet"]}),
    ],
)
def test_further_fault_of_one_importer(here, before, after):
    _builds()
    write("old/tool.exe", forge.dll(imports=before))
    write("new/tool.exe", forge.dll(imports=after))
    assert (run("diff", "old", "new").code, run(*AUDITS["diff"]).code) == (1, 1)


def test_new_outside_dll_of_a_binary_that_no_consumer_loads(here):
    _builds()
    write("old/tool.exe", forge.dll(imports={"gpu.dll": ["start"]}))
    write("new/tool.exe", forge.dll(imports={"gpu.dll": ["start"], "npu.dll": ["start"]}))
    assert run("diff", "old", "new").code == 1
    found = run(*AUDITS["diff"], "-f", "json").json["findings"]
    assert [(f["dll"], f["severity"]) for f in found] == [("npu.dll", "warning")]


def test_old_stale_offer_hides_no_new_one(here):
    _builds()
    write("old/leaf.lib", forge.lib("leaf.dll", ["clear", "draw", "never"]))
    shutil.copy("old/leaf.lib", "new")
    assert run("diff", "old", "new").code == 0
    write("new/leaf.lib", forge.lib("leaf.dll", ["clear", "draw", "never", "not_yet"]))
    assert run("diff", "old", "new").code == 1


@pytest.mark.parametrize(
    ("was", "rules"),
    [("unneeded", ["dll-not-found"]), ("there", ["dll-not-found"]), ("absent", [])],
)
def test_absent_dll_with_a_new_hash(here, was, rules):
    """Where both builds are given without it, the new hash alone shows no new dependency."""
    old, new = "msvcp140-0123abcd.dll", "msvcp140-4567cdef.dll"
    write("app.exe", forge.dll(imports={"mesh.dll": ["build"]}))
    write("old/mesh.dll", forge.dll(["build"], {} if was == "unneeded" else {old: ["x"]}))
    write("new/mesh.dll", forge.dll(["build"], {new: ["x"]}))
    if was == "there":
        write(f"old/{old}", forge.dll(["x"]))
    done = run_json(*AUDITS["diff"])
    assert (done.code, done.rules) == (len(rules), rules)
    assert (new in " ".join(done.json["not_checked"])) == (not rules)
