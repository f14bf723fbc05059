"""`budget`'s plan, `--drop` and `--previous`, and the users that `find` and a ban name too."""

import pytest

from tests.support import forge
from tests.support.cli import manifest, run, run_json, write

pytestmark = pytest.mark.usefixtures("here")

AREA, USED, IDLE = "?area@geo@@YAHXZ", "?used@impl@geo@@YAHXZ", "?idle@impl@geo@@YAHXZ"


def assignment(name):
    return f"??4{name}@ops@geo@@QEAAAEAU012@AEBU012@@Z"


@pytest.fixture(autouse=True)
def build(here):
    write("bin/kit.dll", forge.dll([AREA, USED, IDLE]))
    write("plug.dll", forge.dll(imports={"kit.dll": [USED]}))


def first_dll(*arguments):
    return run_json("budget", *arguments).json["dlls"][0]


def test_the_plan_crosses_scopes_with_kinds_of_member():
    classes = [f"Op{number}" for number in range(5)]
    names = [*map(assignment, classes), *(f"?call@{name}@ops@geo@@SAXXZ" for name in classes)]
    names += [f"?id@{name}@ops@geo@@2HB" for name in classes[:4]]
    names += [f"??_7{name}@ops@geo@@6B@" for name in classes[:3]]
    write("bin/kit.dll", forge.dll([*names, AREA, USED, IDLE]))
    write("bin/tool.exe", forge.dll(imports={"kit.dll": [assignment("Op1")]}))
    structs = "".join(f"struct KIT_API {name} {{ static void call(); }};\n" for name in classes)
    header = f"#define KIT_API __declspec(dllimport)\nnamespace geo::ops {{\n{structs}}}"
    write("include/ops.h", header)
    inputs = ["bin", "-c", "plug.dll", "--headers", "include"]
    steps = first_dll(*inputs)["plan"]["steps"]
    assert [(s["selector"], s["saves"], [b["consumer"] for b in s["breaks"]]) for s in steps] == [
        ("geo::ops::*::operator=", 5, ["tool.exe"]),
        ("geo::ops::*::id", 4, []),
        ("geo::ops::*::*vftable*", 3, []),
        ("geo::impl::*", 2, ["plug.dll"]),
    ]
    origin = [steps[0][key] for key in ("declaration", "declarations", "macro")]
    assert origin == [{"file": "ops.h", "line": 3}, 5, "KIT_API"]
    for step in steps:
        drop = first_dll(*inputs, "--drop", step["selector"])["drop"]
        assert (drop["saves"], drop["breaks"]) == (step["saves"], step["breaks"])
    text = run("budget", *inputs).out
    assert text.index("geo::ops::*::operator=") < text.index("ops.h:3") < text.index("By namespace")


def test_dropping_fails_only_if_it_breaks_someone():
    done = run("budget", "bin", "--drop", "geo::impl::*", "-c", "plug.dll")
    assert done.code == 1
    assert "saves 2 exports, and breaks plug.dll" in done.out and "geo::impl::used" in done.out
    assert run("budget", "bin", "--drop", "geo::impl::idle", "-c", "plug.dll").code == 0
    assert "Not checked" in run("budget", "bin", "--drop", "geo::impl::*").out
    assert run_json("budget", "bin", "--drop", "goe::*").rules == ["nothing-checked"]


@pytest.mark.parametrize(
    "user", [{"imports": {"kit.dll": [3]}}, {"exports": [("old", f"kit.{IDLE}")]}], ids=str
)
def test_dropping_breaks_the_builds_own_binaries(user):
    write("bin/other.dll", forge.dll(**user))
    done = run_json("budget", "bin", "--drop", "geo::impl::idle")
    assert done.code == 1
    assert done.json["dlls"][0]["drop"]["breaks"] == [{"consumer": "other.dll", "symbols": [IDLE]}]


def test_a_manifest_uses_every_copy():
    write("bin/debug/kit.dll", forge.dll([IDLE, AREA, USED]))
    dlls = run_json("budget", "bin", "-m", manifest("geo::impl::*")).json["dlls"]
    assert [dll["unused"] for dll in dlls] == 2 * [[{"name": "geo", "count": 1, "symbols": [AREA]}]]


def test_a_built_consumer_counts_for_objects_that_are_not_linked_yet():
    write("a.obj", forge.obj([AREA, USED, IDLE]))
    command = ["budget", "--export-all", "a.obj", "-c", "plug.dll", "--drop"]
    assert [run(*command, name).code for name in (USED, IDLE)] == [1, 0]


def test_a_budget_is_judged_after_the_drop():
    path = write("m.toml", 'schema = 1\n[[budget]]\ndll = "kit.dll"\nmax_exports = 1')
    codes = [run("budget", "bin", "-m", path, "--drop", s).code for s in (IDLE, "geo::impl::*")]
    assert codes == [1, 0]


def test_the_unused_exports_are_named():
    unused = first_dll("bin", "-c", "plug.dll")["unused"]
    assert {name for group in unused for name in group["symbols"]} == {AREA, IDLE}
    text = run("budget", "bin", "-c", "plug.dll", "--all").out
    assert "geo::impl::idle" in text and "geo::impl::used" not in text


def test_growth_by_namespace():
    write("old/kit.dll", forge.dll([AREA, "?gone@geo@@YAHXZ"]))
    assert first_dll("bin", "--previous", "old")["growth"] == {
        "previous_count": 2,
        "groups": [
            {"name": "geo::impl", "count": 2, "added": 2, "removed": 0},
            {"name": "geo", "count": -1, "added": 0, "removed": 1},
        ],
    }
    assert "+2 2 0 geo::impl" in run("budget", "bin", "--previous", "old").prose


def test_find_names_the_users():
    write("bin/tool.exe", forge.dll(imports={"kit.dll": [USED, AREA]}))
    matches = run_json("find", "geo::*", "bin", "-c", "plug.dll").json["matches"]
    users = {match["name"]: match["used_by"] for match in matches}
    assert users == {AREA: ["tool.exe"], USED: ["plug.dll", "tool.exe"], IDLE: []}
    assert "used by plug.dll and tool.exe" in run("find", USED, "bin", "-c", "plug.dll").out


BAN = '[[forbid]]\nsymbols = ["geo::impl::*"]\n'


@pytest.mark.parametrize("inputs", [["bin", "-c", "plug.dll"], ["bin", "plug.dll"]])
def test_a_ban_says_who_imports_what_it_matches(inputs):
    (ban,) = run_json("check", *inputs, "-m", manifest("geo::*", tail=BAN)).json["findings"]
    assert sorted(ban["symbols"]) == [IDLE, USED]
    assert ban["message"].endswith("`geo::impl::used` is imported by plug.dll")
    waiver = '[[waive]]\nsymbols = ["geo::impl::used"]\nreason = "the plug-in"'
    path = manifest("geo::*", tail=BAN + waiver)
    (ban,) = run_json("check", *inputs, "-m", path).json["findings"]
    assert ban["symbols"] == [IDLE] and "plug.dll" not in ban["message"] + ban["advice"]


@pytest.mark.parametrize(
    "line",
    [
        r"LINK : fatal error LNK1189: library limit of 65535 objects exceeded [C:\w\geo.vcxproj]",
        "lld-link: error: too many exported symbols (got 70000, max 65535)",
    ],
)
def test_a_link_past_the_limit_gets_the_remedies(line):
    done = run("explain", write("link.log", line))
    assert done.code == 1
    for words in ("EXPORT_ALL_SYMBOLS", "dllaudit def", "dllaudit budget", "split", "statically"):
        assert words in done.prose
