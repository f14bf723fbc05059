"""Trees that hold a DLL for several machines and flavours, side by side."""

import pytest

from tests.support import forge
from tests.support.cli import manifest, run, run_json, write
from tests.support.packing import zipped

RELEASE_RUNTIME, DEBUG_RUNTIME = {"msvcp140.dll": ["_Mtx_lock"]}, {"msvcp140d.dll": ["_Mtx_lock"]}
COMPARISONS = ["diff old new", "release new --previous old"]


def posix(path):
    return path and path.replace("\\", "/")


def losses(done):
    found = done.json["losses"]
    return [(e["symbol"], e["machine"], e["flavour"], posix(e["path"])) for e in found]


@pytest.mark.parametrize("command", COMPARISONS)
@pytest.mark.parametrize("debug", ["Debug", "DEBUG", "debug/bin"])
def test_stale_debug_copy_hides_no_loss(here, command, debug):
    write("old/bin/geo.dll", forge.dll(["f", "g"]))
    write(f"new/{debug}/geo.dll", forge.dll(["f", "g"]))
    write("new/Release/geo.dll", forge.dll(["f"]))
    done = run_json(*command.split())
    assert (done.code, losses(done)) == (1, [("g", "x64", "release", "new/Release/geo.dll")])


def test_debug_folder_supplies_no_dependency_of_the_release(here):
    for folder in ("Debug", "Release"):
        write(f"out/{folder}/geo.dll", forge.dll(["f"], {"io.dll": ["h"]}))
    write("out/Debug/io.dll", forge.dll(["h"]))
    done = run_json("release", "out")
    found = [(f["rule"], f["dll"], f["flavour"]) for f in done.json["findings"]]
    assert (done.code, found) == (1, [("dll-not-found", "io.dll", "release")])
    write("out/Release/io.dll", forge.dll(["h"]))
    assert run("release", "out").code == 0


def test_consumer_gets_the_copy_of_its_own_flavour(here):
    write("pkg/bin/geo.dll", forge.dll(["f"], RELEASE_RUNTIME))
    write("pkg/debug/bin/geo.dll", forge.dll(["f"], DEBUG_RUNTIME))
    write("plug.dll", forge.dll(["run"], {"geo.dll": ["f"]} | RELEASE_RUNTIME))
    assert run("deps", "plug.dll", "pkg", "--fail-on", "warning").code == 0
    assert run_json("check", "pkg", "-c", "plug.dll").rules == []
    done = run_json("check", "pkg/debug", "-c", "plug.dll", "--fail-on", "warning")
    assert (done.code, done.rules) == (1, ["flavours-mixed"])


@pytest.mark.parametrize("command", COMPARISONS)
def test_report_says_which_copy_lost_it(here, command):
    for folder in ("old/desktop", "new/desktop", "old/server"):
        write(f"{folder}/geo.dll", forge.dll(["f", "g"]))
    write("new/server/geo.dll", forge.dll(["f"]))
    assert "server/geo.dll" in run(*command.split()).out
    assert losses(run_json(*command.split())) == [("g", "x64", "release", "new/server/geo.dll")]


# Two copies that Visual Studio, vcpkg and NuGet put side by side, with their machines.
SIBLINGS = {
    "visual-studio": {"x64/Debug": "x64", "x64/Release": "x64"},
    "vcpkg": {"x64-windows/debug/bin": "x64", "x64-windows/bin": "x64"},
    "nuget": {"runtimes/win-arm64/native": "arm64", "runtimes/win-x64/native": "x64"},
}
OLD, CHANGED = "?f@@YAXH@Z", "?f@@YAXN@Z"


@pytest.fixture(params=SIBLINGS)
def put(request, here):
    """Write a binary into both folders, each with its own exports and imports."""

    def put(root, name, *contents):
        for (folder, machine), each in zip(SIBLINGS[request.param].items(), contents, strict=True):
            if each is not None:
                write(f"{root}/{folder}/{name}", forge.dll(*each, machine=machine))
        return [f"{root}/{folder}/{name}" for folder in SIBLINGS[request.param]]

    return put


def failing_paths(done):
    parts = [done.json, *done.json.get("cells", ())]
    found = [each for part in parts for each in part.get("results", []) + part.get("findings", [])]
    errors = [each for each in found if each["severity"] == "error"]
    return {posix(copy["path"]) for each in errors for copy in each.get("copies", [each])}


def waive(*arguments):
    run(*arguments, "--write-waivers", "known.toml")
    gate = [*arguments, "-m", "known.toml"]
    assert run(*gate).code == 0
    return gate


@pytest.mark.parametrize("command", ["check", "matrix", "release", "diff old"])
@pytest.mark.parametrize("broken", [[0], [1], [0, 1]])
def test_consumers_of_each_copy_are_checked(put, command, broken):
    put("old", "geo.dll", *[[["f", "g"]]] * 2)
    paths = put("new", "geo.dll", *([["f"] if at in broken else ["f", "g"]] for at in (0, 1)))
    put("apps", "app.exe", *[[[], {"geo.dll": ["f", "g"]}]] * 2)
    done = run_json(*command.split(), "new", "-c", "apps")
    assert failing_paths(done) == {paths[at] for at in broken}


def test_programs_of_one_flavour_each_get_their_own_copy(here):
    for folder in ("desktop", "server"):
        write(f"out/{folder}/geo.dll", forge.dll(["f"]))
        write(f"apps/{folder}/app.exe", forge.dll([], {"geo.dll": ["f", "g"]}))
    done = run_json("check", "out", "-c", "apps")
    assert failing_paths(done) == {"out/desktop/geo.dll", "out/server/geo.dll"}


@pytest.mark.parametrize("broken", [0, 1])
def test_sibling_is_no_replacement_for_a_broken_copy(put, broken):
    put("out", "geo.dll", *([["f"] if at == broken else ["f", "g"]] for at in (0, 1)))
    put("out", "app.exe", *[[[], {"geo.dll": ["g"]}]] * 2)
    assert run_json("deps", "out").rules == ["import-not-found"]


@pytest.mark.parametrize("command", ["check", "matrix", "release"])
def test_debug_folder_serves_no_release_program(here, command):
    write("out/Debug/geo.dll", forge.dll(["f"]))
    write("out/Release/app.exe", forge.dll([], {"geo.dll": ["f"]}))
    assert run(command, "out", "-c", "out/Release/app.exe").code == 1


@pytest.mark.parametrize("command", ["check", "matrix", "release", "diff old"])
@pytest.mark.parametrize("keys", [{}, {"dll": "geo*.dll"}])
def test_twin_of_another_name_hides_no_loss(put, command, keys):
    for root, exports in (("old", ["f", "g"]), ("new", ["f"])):
        put(root, "geod.dll", [["f", "g"]], None)
        paths = put(root, "geo.dll", None, [exports])
        put(root, "helper.dll", [["help"]], None)
    needs = manifest("f", "g", **keys)
    assert run(*command.split(), "old", "-m", needs).code == 0
    done = run_json(*command.split(), "new", "-m", needs)
    assert failing_paths(done) == {paths[1]}


@pytest.mark.parametrize("command", ["check", "release", "diff old"])
@pytest.mark.parametrize("worse", [0, 1])
def test_waived_change_in_both_copies_hides_no_removal_in_one(put, command, worse):
    put("old", "geo.dll", *[[["keep", OLD]]] * 2)
    put("new", "geo.dll", *[[["keep", CHANGED]]] * 2)
    gate = waive(*command.split(), "new", "-m", manifest(OLD, dll="geo.dll"))
    paths = put("new", "geo.dll", *([["keep"] + [CHANGED] * (at != worse)] for at in (0, 1)))
    assert failing_paths(run_json(*gate)) == {paths[worse]}


@pytest.mark.parametrize("first", [0, 1])
def test_waived_ordinal_of_one_copy_hides_no_shift_in_the_other(put, first):
    put("old", "geo.dll", *[[["f", "g"]]] * 2)
    put("new", "geo.dll", *([["g", "f"] if at == first else ["f", "g"]] for at in (0, 1)))
    gate = waive("diff", "old", "new", "-m", manifest("#1", dll="geo.dll"))
    paths = put("new", "geo.dll", *[[["g", "f"]]] * 2)
    assert failing_paths(run_json(*gate)) == {paths[1 - first]}


def test_old_fault_of_one_copy_excuses_none_of_the_other(put):
    sound, broken = [["f"]], [["f"], {"absent.dll": ["x"]}]
    put("old", "geo.dll", broken, sound)
    put("new", "geo.dll", sound, broken)
    assert run("diff", "old", "old").code == 0
    assert run_json("diff", "old", "new").rules == ["dll-not-found"]


def test_old_fault_is_known_in_a_build_of_the_other_flavour(here):
    for folder in ("old", "Debug"):
        write(f"{folder}/geo.dll", forge.dll(["f"], {"absent.dll": ["x"]}))
    assert run("diff", "old", "Debug").code == 0


@pytest.mark.parametrize("outer", ["Debug", "release"])
@pytest.mark.parametrize("as_snapshot", [False, True])
def test_folder_around_the_project_names_no_flavour(here, monkeypatch, outer, as_snapshot):
    project = here / outer / "project"
    write(project / "pkg/bin/geo.dll", forge.dll(["f", "g"]))
    write(project / "pkg/debug/bin/geo.dll", forge.dll(["f"]))
    monkeypatch.chdir(project)
    _, _, *options = waive("check", "pkg", "-m", manifest("g"))

    def code():
        if as_snapshot:
            run("exports", project / "pkg", "-o", "pkg.json")
        return run("check", "pkg.json" if as_snapshot else project / "pkg", *options).code

    assert code() == 0
    write("pkg/bin/geo.dll", forge.dll(["f"]))
    assert code() == 1


def test_working_folder_inside_the_build_keeps_its_flavour(here, monkeypatch):
    write("out/Debug/geo.dll", forge.dll(["f"]))
    monkeypatch.chdir("out/Debug")
    assert run_json("find", "f", here / "out").json["matches"][0]["flavour"] == "debug"


@pytest.mark.parametrize("keys", [{}, {"dll": "geo.dll"}])
@pytest.mark.parametrize("gone", [0, 1])
def test_copy_that_is_gone_breaks_a_manifest_unless_its_tree_is_left_out(put, keys, gone):
    paths = put("old", "geo.dll", *[[["f"]]] * 2)
    put("new", "geo.dll", *(None if at == gone else [["f"]] for at in (0, 1)))
    gate = ["diff", "old", "new", "-m", manifest("f", **keys)]
    assert run(*gate).code == 0
    put("new", "io.dll", *[[["h"]]] * 2)
    assert failing_paths(run_json(*gate)) == {paths[gone]}


@pytest.mark.parametrize(("debug", "release"), [("Debug", "Release"), ("debug/bin", "bin")])
def test_debug_copy_stands_in_only_where_no_release_was_built(here, debug, release):
    write(f"out/{debug}/geo.dll", forge.dll(["f"]))
    write("out/vendor/zlib.dll", forge.dll(["inflate"]))
    write("app.exe", forge.dll([], {"geo.dll": ["f"]}))
    assert run("check", "out", "-c", "app.exe").code == 0
    write(f"out/{release}/io.dll", forge.dll(["h"]))
    assert run_json("check", "out", "-c", "app.exe").statuses == ["unchecked"]


def test_name_has_not_moved_to_a_dll_of_another_variant(put):
    put("out", "geo.dll", *[[["keep"]]] * 2)
    put("out", "io.dll", [["h", "f"]], [["h"]])
    done = run_json("check", "out", "-m", manifest("f", dll="geo.dll"))
    assert sorted(done.statuses) == ["missing", "moved"]


@pytest.mark.parametrize(("debug", "release"), [("Debug", "Release"), ("debug/bin", "bin")])
def test_dll_that_is_left_only_in_the_debug_tree_is_gone(here, debug, release):
    for folder in ("old/bin", f"new/{debug}", f"new/{release}"):
        write(f"{folder}/geo.dll", forge.dll(["f"]))
        io = write(f"{folder}/io.dll", forge.dll(["h"]))
    needs = [manifest("h"), manifest("h", dll="io.dll", path="named.toml")]
    commands = [*COMPARISONS, *(f"check new -m {path}" for path in needs)]
    assert {run(*command.split()).code for command in commands} == {0}
    io.unlink()
    assert {run(*command.split()).code for command in commands} == {1}


def wheel(root, version, python, members):
    name = f"{root}/geo-{version}-{python}-{python}-win_amd64.whl"
    return write(name, zipped({path: forge.dll(exports) for path, exports in members.items()}))


@pytest.mark.parametrize("command", COMPARISONS)
@pytest.mark.parametrize("gone", ["geo/io.dll", "geo/b/_c.pyd"])
def test_namesake_in_another_wheel_or_package_is_no_successor(here, command, gone):
    whole = {"geo/io.dll": ["h"], "geo/a/_c.pyd": ["PyInit__c"], "geo/b/_c.pyd": ["PyInit__c"]}
    for python in ("cp311", "cp312"):
        wheel("old", "1.0", python, whole)
        wheel("new", "1.1", python, whole)
    assert run(*command.split()).code == 0
    wheel("new", "1.1", "cp312", {path: whole[path] for path in whole if path != gone})
    done = run_json(*command.split())
    assert (done.code, [each[0] for each in losses(done)]) == (1, whole[gone])


def test_artifact_is_compared_with_the_old_one_of_its_kind(here):
    for root in ("old", "new"):
        write(f"{root}/Release/geo.dll", forge.dll(["f"]))
        write(f"{root}/Debug/geo.dll", forge.dll(["f", "dump"]))
    command = ["release", "new/Release", "new/Debug", "--previous", "old"]
    assert run_json(*command).json["bump"] == "patch"
    write("new/Debug/geo.dll", forge.dll(["f"]))
    assert run_json(*command).json["bump"] == "major"


@pytest.mark.parametrize(
    "command", ["diff p/last p", "release p --previous p/last", "init p --previous p/last"]
)
def test_old_release_inside_the_new_build_is_refused(here, command):
    write("p/last/io.dll", forge.dll(["h"]))
    write("p/bin/geo.dll", forge.dll(["f"]))
    done = run(*command.split())
    assert (done.code, "p/last lies in p" in done.err) == (2, True)


@pytest.mark.parametrize("option", ["-o", "--update"])
def test_captured_needs_keep_their_machines(here, option):
    names = {"x64": "f", "x86": "_f@4"}
    for machine, name in names.items():
        write(f"b/{machine}/geo.dll", forge.dll([name], machine=machine))
        write(f"apps/{machine}/app.exe", forge.dll([], {"geo.dll": [name]}, machine=machine))
    run("capture", "apps/x64", "-o", "m.toml")
    run("capture", "apps", option, "m.toml")
    assert run_json("check", "b", "-m", "m.toml").statuses == ["ok", "ok"]
    write("b/x86/geo.dll", forge.dll(["other"], machine="x86"))
    assert failing_paths(run_json("check", "b", "-m", "m.toml")) == {"b/x86/geo.dll"}
