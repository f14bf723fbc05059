import hashlib

import pytest

from tests.support import forge
from tests.support.cli import PLUGIN, PLUGIN_MANIFEST, V1, V2, manifest, run, run_json, write


def states(done):
    return {step["id"]: step["state"] for step in done.json["checklist"]}


@pytest.fixture
def healthy(here):
    for folder in ("old", "one", "two"):
        write(f"{folder}/a.dll", forge.dll(["f", "g"], imports={"KERNEL32.dll": ["Sleep"]}))
        write(f"{folder}/a.lib", forge.lib("a.dll", ["f", "g"]))
    manifest("f", tail='[[forbid]]\nsymbols = ["secret"]')
    return ["release", "one", "two", "--previous", "old", "-m", "needs.toml"]


def test_healthy_release(healthy, here):
    done = run_json(*healthy)
    assert (done.code, set(states(done).values())) == (0, {"passed"})
    digests = {entry["sha256"] for entry in done.json["inputs"]}
    assert digests == {hashlib.sha256(path.read_bytes()).hexdigest() for path in here.rglob("*.*")}
    assert run(*healthy, "-f", "markdown").out.count("\n- [x] ") == 8


WAIVER = '[[waive]]\nsymbols = ["x"]\nreason = "r"\nuntil = 2020-01-01'
FAULTS = {
    "consumers": lambda: manifest("absent"),
    "import-libraries": lambda: write("one/a.lib", forge.lib("a.dll", ["f", "g", "gone"])),
    "dependencies new-dependencies": lambda: write(
        "one/t.exe", forge.dll(imports={"x.dll": ["x"]})
    ),
    "forbidden": lambda: manifest("f", tail='[[forbid]]\nsymbols = ["g"]'),
    "budget": lambda: manifest("f", tail='[[budget]]\ndll = "a.dll"\nmax_exports = 1'),
    "waivers": lambda: manifest("f", tail=WAIVER),
    "artifacts": lambda: write("two/a.dll", forge.dll(["f", "g", "h"])),
}


@pytest.mark.parametrize("failing", FAULTS)
def test_each_item_fails_alone(healthy, failing):
    FAULTS[failing]()
    done = run_json(*healthy)
    assert done.code == 1
    assert [name for name, state in states(done).items() if state == "failed"] == failing.split()


def test_what_was_not_checked_is_not_ticked():
    found = states(run_json("release", V1 / "geo_core.dll"))
    assert [name for name in found if found[name] == "passed"] == ["dependencies", "budget"]


def test_matrix():
    done = run_json("matrix", V1, V2, "-m", PLUGIN_MANIFEST, "-c", PLUGIN)
    cells = [(cell["consumer"], cell["passed"], cell["broken"]) for cell in done.json["cells"]]
    assert done.code == 1
    assert cells == [
        ("plugin", True, 0),
        ("plugin", False, 3),
        ("plugin.dll", True, 0),
        ("plugin.dll", False, 3),
    ]
    assert run("matrix", V1).code == 2


def test_budget_groups(here):
    members = [
        "??4Box@geo@@QEAAAEAV01@AEBV01@@Z",
        "??0Box@geo@@QEAA@AEBV01@@Z",
        "??0Box@geo@@QEAA@H@Z",
    ]
    others = ["?f@?$Vec@H@geo@@QEAAXXZ", "?f@protobuf@google@@YAXXZ", "plain"]
    write("a.dll", forge.dll(members + others))
    (dll,) = run_json("budget", "a.dll", "-m", manifest("geo::*")).json["dlls"]
    counts = {
        key: {entry["name"]: entry["count"] for entry in value}
        for key, value in dll.items()
        if isinstance(value, list)
    }
    assert counts == {
        "groups": {"geo": 4, "google::protobuf": 1, "(C names)": 1},
        "classes": {"geo::Box": 3, "geo::Vec": 1},
        "templates": {"geo::Vec": 1},
        "special_members": {"assignment operators": 1, "copy and move constructors": 1},
        "third_party": {"google::protobuf": 1},
        "unused": {"google::protobuf": 1, "(C names)": 1},
    }


def test_export_all_fails_before_the_link_does(here):
    write("a.obj", forge.obj([f"f{number}" for number in range(65_536)]))
    done = run_json("budget", "--export-all", "a.obj")
    assert (done.code, done.rules) == (1, ["over-budget"])


@pytest.mark.parametrize(
    ("added", "count"), [("", "0 new declarations"), ("g", "1 new declaration")]
)
def test_headers_count_as_what_they_add_to_the_last_release(here, added, count):
    for side, names in (("old", "f"), ("new", f"f{added}")):
        write(f"{side}/a.dll", forge.dll(list(names)))
        declarations = (f'extern "C" __declspec(dllimport) int {name}();' for name in names)
        write(f"{side}-include/a.h", "\n".join(declarations))
    headers = ["--headers", "new-include", "--old-headers", "old-include"]
    done = run("release", "new", "--previous", "old", *headers)
    assert f"[x] Consumers are satisfied. {count} in the headers." in done.out


def test_each_way_to_accept_a_break_works_as_the_report_says(here):
    write("old/a.dll", forge.dll(["f", "g"]))
    write("new/a.dll", forge.dll(["f"]))
    write("abi/known.toml", "schema = 1\nwaive = []")
    write("dllaudit.toml", '[tool.dllaudit]\nbuild = "new"\nprevious = "old"\nmanifests = "abi"')
    failed = run("release", "--write-waivers", "abi/accepted.toml")
    assert failed.code == 1
    assert "`--allow major`" in " ".join(failed.out.split())
    assert run("release", "--allow", "major", "-m", "abi/known.toml").code == 0
    assert "the settings or -m name it or its folder" in failed.err
    assert run("release").code == 0
