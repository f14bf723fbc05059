"""What a release lost, the version bump, and the public scope."""

import json
import zipfile

import pytest

import dllaudit
from tests.audit.rules.rules import RULES
from tests.support import forge
from tests.support.cli import manifest, run, run_json, write

AREA, VOLUME, CACHE = "?area@geo@@YAHH@Z", "?volume@geo@@YAHH@Z", "?cache@detail@geo@@YAHXZ"
BOX_SIZE, BOX_GROW = "?size@Box@geo@@QEBAHXZ", "?grow@Box@geo@@QEAAXXZ"


@pytest.fixture
def builds(here):
    write("old/geo.dll", forge.dll([AREA, CACHE]))
    write("lean/geo.dll", forge.dll([AREA]))
    write("more/geo.dll", forge.dll([AREA, CACHE, VOLUME]))


def public(path="public.toml", **keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
    return write(path, "\n".join(["schema = 1", "[public]", *lines]))


def lost(done):
    return [loss["symbol"] for loss in done.json["losses"]]


def pair(old, new):
    write("old/geo.dll", forge.dll(old))
    write("new/geo.dll", forge.dll(new))
    return ["diff", "old", "new"]


@pytest.mark.parametrize(
    ("new", "bump", "codes"),
    [("old", "patch", "00000"), ("more", "minor", "00100"), ("lean", "major", "11110")],
)
def test_bump_and_what_is_allowed(builds, new, bump, codes):
    """The codes are of diff and of release alone, and then of either with each bump allowed."""
    commands = (["diff", "old", new], ["release", new, "--previous", "old"])
    for command, alone in zip(commands, codes, strict=False):
        done = run_json(*command)
        assert (done.json["bump"], done.code) == (bump, int(alone))
        assert f"a {bump} version" in run(*command).prose.lower()
        for allow, code in zip(("patch", "minor", "major"), codes[2:], strict=True):
            assert run(*command, "--allow", allow, "--fail-on", "warning").code == int(code)


def test_broken_consumer_fails_whatever_is_allowed(builds):
    for command in (["diff", "old", "lean"], ["release", "lean", "--previous", "old"]):
        assert run(*command, "--allow", "major", "-m", manifest(CACHE)).code == 1
        assert run(*command, "--allow", "major", "-m", manifest(AREA)).code == 0
        assert run(*command, "--allow", "minor", "-m", manifest(AREA)).code == 1


def test_allow_needs_something_to_compare_with(builds):
    done = run("release", "lean", "--allow", "minor")
    assert (done.code, "--previous" in done.err) == (2, True)
    assert run_json("release", "lean").json["bump"] is None
    with pytest.raises(dllaudit.DllauditError, match="no version bump"):
        dllaudit.diff("old", "lean", allow="tiny")


def test_release_names_what_it_lost(builds):
    write("old/geo_c.dll", forge.dll(["geo_area"]))
    command = ["release", "lean", "--previous", "old"]
    done = run(*command)
    assert done.code == 1
    assert [text for text in ("geo_c.dll", "cache", "major") if text not in done.prose] == []
    assert "Ready to ship" not in done.out
    assert "- [!] Nothing public was lost" in run(*command, "-f", "markdown").out
    strict = run_json(*command, "--allow", "minor")
    assert [s["id"] for s in strict.json["checklist"] if s["state"] == "failed"] == [
        "public-interface"
    ]
    keys = [f"export|geo.dll|{CACHE}", "export|geo_c.dll|geo_area"]
    assert [loss["key"] for loss in strict.json["losses"]] == keys


def test_losses_reach_ci(builds):
    command = ["release", "lean", "--previous", "old", "-f"]
    (result,) = run(*command, "sarif").json["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("removed", "error")
    assert "::error " in run(*command, "github").out
    assert "error DLLAUDIT_REMOVED" in run(*command, "msbuild").out


def test_each_artifact_is_held_against_its_own_machine(here):
    for machine in ("x64", "x86"):
        write(f"old/{machine}/a.dll", forge.dll(["f", machine], machine=machine))
    for machine in ("x64", "x86", "arm64"):
        write(f"{machine}/a.dll", forge.dll(["f", machine], machine=machine))

    def outcome(*artifacts):
        done = run_json("release", *artifacts, "--previous", "old")
        dropped = [f["subject"] for f in done.json["findings"] if f["rule"] == "machine-dropped"]
        return done.json["bump"], lost(done), dropped

    assert outcome("x64", "x86") == ("patch", [], [])
    assert outcome("arm64", "x64", "x86") == ("minor", [], [])
    assert outcome("x64") == ("major", [], ["x86"])
    write("x86/a.dll", forge.dll(["f"], machine="x86"))
    assert outcome("x64", "x86") == ("major", ["x86"], [])


def test_copies_in_the_wheels_for_several_pythons_are_lost_once(here):
    for tag in ("cp311", "cp312"):
        write(f"old/{tag}/a.dll", forge.dll(["f", "g"]))
        write(f"{tag}/a.dll", forge.dll(["f"]))
    assert lost(run_json("release", "cp311", "cp312", "--previous", "old")) == ["g"]
    assert lost(run_json("release", "old/cp311", "--previous", "old")) == []


def test_damaged_previous_release_is_no_pass(builds):
    write("old/b.dll", forge.dll(["g"])[:700])
    done = run_json("release", "more", "--previous", "old", "--allow", "minor")
    assert (done.code, done.rules) == (1, ["unreadable-file"])


def test_layouts_count_as_far_as_they_are_public(here):
    case = RULES["virtual-moved"]
    for path, content in ((case.both or {}) | case.broken).items():
        write(path, content() if callable(content) else content)
    old, new = case.command.split()[1:3]
    release = ["release", new, "--previous", old]
    done = run_json(*release)
    (subject,) = {f["subject"] for f in done.json["findings"] if f["rule"] == "virtual-moved"}
    assert (done.json["bump"], run("diff", old, new).code) == ("major", 1)
    assert {f["severity"] for f in done.json["findings"] if f["subject"] == subject} == {"error"}
    assert "virtual-moved" in run(*release, "--allow", "minor", "-f", "sarif").out
    assert run("diff", old, new, "--allow", "major").code == 0
    done = run_json("diff", old, new, "-m", public(exclude=[f"{subject}::*"]))
    assert subject not in {finding["subject"] for finding in done.json["findings"]}
    assert any(subject in key for key in done.json["left_out"]["findings"])
    assert run("diff", old, new, "-m", public(include=[f"{subject}::*"])).code == 1


def wheel(version, exports):
    path = f"geo-{version}-py3-none-win_amd64.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("geo/geo.dll", forge.dll(exports))
    return path


@pytest.mark.parametrize(
    ("old", "new", "instead"),
    [
        ("1.2.0", "1.2.1", "2.0.0"),
        ("1.2", "1.3rc1", "2.0.0"),
        ("1.2.0", "2.0.0", None),
        ("0.3.1", "0.3.2", "0.4.0"),
        ("0.3.1", "0.4.0", None),
        ("0.0.7", "0.0.8", None),
        ("2.0rc1", "2.0", None),
        ("1.3", "1.2", None),
        ("2025.4.0", "2025.4.1", "2025.5.0"),
        ("2025.3.0", "2025.4.0", None),
    ],
)
def test_version_that_promises_too_much(here, old, new, instead):
    done = run_json("release", wheel(new, ["f"]), "--previous", wheel(old, ["f", "g"]))
    advice = [f["advice"] for f in done.json["findings"] if f["rule"] == "bump-too-small"]
    assert [text.split()[-1] for text in advice] == ([f"{instead}."] if instead else [])


def test_version_numbers_say_what_may_break(here):
    previous = ["--previous", wheel("1.4", ["f", "g"])]
    assert run("release", wheel("1.5", ["f"]), *previous).code == 1
    done = run_json("release", wheel("2.0", ["f"]), *previous)
    assert (done.code, done.json["bump"]) == (0, "major")
    assert run("release", wheel("2.0", ["f"]), *previous, "--allow", "minor").code == 1


def test_version_is_known_from_a_snapshot_and_needs_a_break(here):
    run("exports", wheel("1.0", ["f", "g"]), "-o", "last.json")
    assert run_json("diff", "last.json", wheel("1.1", ["f"])).rules == ["bump-too-small"]
    assert run_json("diff", "last.json", wheel("1.0.1", ["f", "g", "h"])).rules == []


def test_public_interface_only(builds):
    command = ["diff", "old", "lean", "-m", public(exclude=["geo::detail::*"])]
    done = run_json(*command)
    assert (done.code, done.json["bump"], done.json["left_out"]["count"]) == (0, "patch", 1)
    assert "1 internal change" in run(*command).prose
    assert "cache" not in run(*command).out
    assert "geo::detail::cache" in run(*command, "--all").out
    wide = run("diff", "old", "lean", "-m", public(include=["geo::*"]))
    assert (wide.code, "cache" in wide.out) == (1, True)


def test_consumer_of_an_internal_name_still_breaks(builds):
    scope = public(exclude=["geo::detail::*"])
    assert run("diff", "old", "lean", "-m", scope, "-m", manifest(CACHE)).code == 1


def test_tables_of_several_manifests_add_up(here):
    for name in "abc":
        write(f"old/{name}.dll", forge.dll([f"{name}_gone", f"{name}_private", "kept"]))
        write(f"new/{name}.dll", forge.dll(["kept"]))
    public("scope/a.toml", dlls=["A.dll"], include=["a_*"])
    public("scope/b.toml", dlls=["b*.dll"])
    assert lost(run_json("diff", "old", "new", "-m", "scope")) == [
        *("a_gone", "a_private", "b_gone", "b_private")
    ]
    # Without `dlls` or `include`, a table takes in every DLL.
    public("scope/rest.toml", exclude=["*_private"])
    assert lost(run_json("diff", "old", "new", "-m", "scope")) == ["a_gone", "b_gone", "c_gone"]


def test_entry_that_matches_nothing_fails_while_something_is_lost(here):
    for side, names in (("old", ["b_f", "b_g"]), ("new", ["b_f"])):
        write(f"{side}/a.dll", forge.dll(["a_f"]))
        write(f"{side}/b.dll", forge.dll(names))
    scope = ["-m", public(dlls=["a.dll", "b"])]
    done = run_json("release", "new", "--previous", "old", "--allow", "patch", *scope)
    assert (done.code, done.rules) == (1, ["public-unused"])
    assert run("release", "old", "--previous", "old", *scope).code == 0


def test_scope_that_holds_nothing_is_no_pass(builds):
    done = run_json("diff", "old", "lean", "-m", public(dlls=["goe.dll"]))
    assert (done.code, done.rules[-1]) == (1, "nothing-checked")


SHAPE = [
    "??0Shape@geo@@QEAA@XZ",
    "??0Shape@geo@@QEAA@AEBV01@@Z",
    "??1Shape@geo@@UEAA@XZ",
    "??4Shape@geo@@QEAAAEAV01@AEBV01@@Z",
    "??_7Shape@geo@@6B@",
    "?hide@Shape@geo@@AEAAXXZ",
]


def test_notes(here):
    private, protected = "?a@Box@geo@@AEAAXXZ", "?b@Box@geo@@IEAAXXZ"
    old = [*SHAPE, private, protected, BOX_GROW, BOX_SIZE, "??0Box@geo@@QEAA@XZ", CACHE, "a`<b>"]
    command = [*pair(old, [BOX_SIZE, VOLUME]), "-m", public(exclude=["geo::detail::*"]), "--notes"]
    done = run(*command, "-o", "notes.md")
    assert [line for line in done.out.splitlines()[3:] if line] == [
        "### Removed",
        "- class `geo::Shape` removed",
        "- `` a`<b> ``",
        "- public `geo::Box::Box()`",
        "- public `void geo::Box::grow()`",
        "- protected `void geo::Box::b()`",
        "### Added",
        "- `int geo::volume(int)`",
        "### Private members",
        "- Removed: private `void geo::Box::a()`",
    ]
    assert (here / "notes.md").read_text().splitlines() == done.out.splitlines()


def test_notes_of_a_class_that_moved_and_a_dll_that_went(here):
    pair([*SHAPE, AREA], [AREA])
    write("new/shapes.dll", forge.dll(SHAPE))
    write("old/gone.dll", forge.dll(["f", "g"]))
    notes = run("diff", "old", "new", "--notes").out
    assert notes.count("Shape") == 1
    assert "- `gone.dll` removed, with 2 exports" in notes


# Of `static int count` within `geo::Box::grow()`, and the guard of its initialisation.
COUNT, GUARD = (f"?{name}@?1??grow@Box@geo@@QEAAXXZ@4HA" for name in ("count", "$TSS0"))


def test_notes_fold_the_static_variables_of_a_function(here):
    def lines(old, new):
        notes = run(*pair([AREA, *old], [AREA, *new]), "--notes").out
        return [line for line in notes.splitlines() if line.startswith("- ")]

    statics, constructor = [COUNT, GUARD], "??0Box@geo@@QEAA@XZ"
    assert lines([constructor, BOX_GROW, *statics], []) == ["- class `geo::Box` removed"]
    assert lines([BOX_GROW, *statics], []) == ["- public `void geo::Box::grow()`"]
    assert lines([BOX_GROW, *statics], [BOX_GROW]) == ["- static variables of `geo::Box::grow`"]


def test_static_variable_is_as_public_as_its_function(here):
    command = pair([AREA, BOX_GROW, COUNT], [AREA, BOX_GROW])
    write("include/geo.h", "namespace geo { int area(int); struct Box { void grow() {} }; }")
    assert lost(run_json(*command, "--old-headers", "include")) == [COUNT]
    assert lost(run_json(*command, "-m", public(include=["geo::Box::grow"]))) == [COUNT]
    assert lost(run_json(*command, "-m", public(exclude=["geo::Box::grow"]))) == []


def test_release_lists_once_what_its_consumers_meet_too(here):
    write("b/geo.dll", forge.dll(["f"], imports={"libpq.dll": ["connect"]}))
    command = ["release", "b"]
    for name in ("one.dll", "two.dll"):
        command += ["-c", write(name, forge.dll(imports={"geo.dll": ["f"]}))]
    done = run_json(*command)
    assert done.rules == ["dll-not-found"]
    assert [cell["passed"] for cell in done.json["cells"]] == [False, False]
    for name in ("text", "markdown", "html"):
        assert run(*command, "--all", "-f", name).prose.count("is not among the inputs") == 1
    assert len(run(*command, "-f", "sarif").json["runs"][0]["results"]) == 1


def test_empty_list_leaves_everything_public(builds):
    assert lost(run_json("diff", "old", "lean", "-m", public(exclude=[]))) == [CACHE]


def test_notes_name_a_deduced_return_type(here):
    notes = run(*pair([BOX_SIZE], ["?size@Box@geo@@QEBA@XZ"]), "--notes").out
    assert "- `int` became `auto`." in notes


@pytest.mark.parametrize("command", ["diff old new", "release new --previous old"])
@pytest.mark.parametrize(
    ("was", "target", "bump"),
    [
        (forge.CODE, "core.area", "patch"),
        (forge.CODE, "core.misspelled", "major"),
        (forge.CODE, "absent.area", "major"),
        ("core.area", "core.misspelled", "major"),
        ("core.misspelled", "core.misspelled", "patch"),
    ],
)
def test_export_that_now_forwards_to_nothing(here, command, was, target, bump):
    for side, leads_to in (("old", was), ("new", target)):
        write(f"{side}/geo.dll", forge.dll([("geo_area", leads_to), "geo_kept"]))
        write(f"{side}/core.dll", forge.dll(["area"]))
    command = [*command.split(), "--allow", "patch"]
    done = run_json(*command, "--write-waivers", "known.toml")
    assert (done.json["bump"], done.code) == (bump, int(bump == "major"))
    assert done.rules.count("broken-forwarder") <= 1
    assert run(*command, "-m", "known.toml").code == 0
    assert run(*command, "-m", public(exclude=["geo_area"])).code == 0


def test_notes_name_the_machine_that_a_dll_was_dropped_for(here):
    for path in ("old/x64", "old/arm64", "new/x64"):
        write(f"{path}/geo.dll", forge.dll([AREA], machine=path[4:]))
    assert "`arm64/geo.dll` for arm64 removed" in run("diff", "old", "new", "--notes").out


def test_notes_own_up_to_a_failure_that_they_do_not_show(builds):
    command = ["diff", "old", "lean", "--notes"]
    assert "leave out" not in run(*command).err
    assert "leave out 1 failure" in run(*command, "--allow", "major", "-m", manifest(CACHE)).err


@pytest.mark.parametrize(("name", "is_named"), [("geo-2.dll", True), ("GEO.dll", False)])
def test_file_that_was_compared_under_another_name(builds, name, is_named):
    new = write(f"new/{name}", forge.dll([AREA, CACHE]))
    for command in (["diff", "old/geo.dll", new], ["release", new, "--previous", "old/geo.dll"]):
        assert ("was taken for geo.dll" in run(*command).prose) == is_named


def test_one_version_announces_no_break_for_another(here):
    previous = ["--previous", wheel("1.4", ["f", "g"])]
    wheels = [wheel("1.5", ["f"]), wheel("2.0", ["f"])]
    assert run("release", *wheels, *previous).code == 1
    assert run("release", *reversed(wheels), *previous).code == 1


def test_nuget_package_has_its_version_in_its_name(here):
    for version, exports in (("1.4.0", ["f", "g"]), ("1.5.0", ["f"]), ("2.0.0", ["f"])):
        with zipfile.ZipFile(f"Geo.v143.{version}.nupkg", "w") as archive:
            archive.writestr("native/geo.dll", forge.dll(exports))
    previous = ["--previous", "Geo.v143.1.4.0.nupkg"]
    assert run("release", "Geo.v143.1.5.0.nupkg", *previous).code == 1
    assert run("release", "Geo.v143.2.0.0.nupkg", *previous).code == 0
