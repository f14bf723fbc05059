"""`matrix` and `find` across local wheels."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.version import Version

from dllaudit.audit.commands.matrix_ranges import TriedRelease, range_of
from dllaudit.audit.problem import Result
from dllaudit.audit.results import Verdict
from dllaudit.audit.rules import Status
from dllaudit.model.build import Offered, PackageRelease
from dllaudit.model.needs import Need
from dllaudit.names.selector import exact_selector
from tests.support import forge
from tests.support.cli import run, run_json, write
from tests.support.index import geo, wheel

pytestmark = pytest.mark.usefixtures("here")
AREA_INT, AREA_LONG, AREA_FLOAT = (f"?area@geo@@YAH{code}@Z" for code in "HJM")


def consumer(**more):
    imports = {"geo.dll": ["f"], **{f"{name}.dll": names for name, names in more.items()}}
    return write("ext.pyd", forge.dll(imports=imports))


def ranges(*arguments):
    (found,) = run_json("matrix", *arguments).json["ranges"]
    return found


def test_wheels_are_in_version_order_and_other_builds_stay():
    folder = write("out/geo.dll", forge.dll(["f"])).parent
    late, early, middle = (geo(".", version, "f") for version in ("1.10", "1.9rc1", "1.9"))
    cells = run_json("matrix", late, folder, early, middle, "-c", consumer()).json["cells"]
    assert [cell["build"] for cell in cells] == list(map(str, (early, folder, middle, late)))


def test_a_hole_is_left_out_of_the_requirement():
    exports = {"0.9": "g", "1.0": "f", "1.1": "g", "1.2": "f", "2.0": "g", "2.1": "g"}
    arguments = [*(geo(".", *pair) for pair in exports.items()), "-c", consumer()]
    found = ranges(*arguments)
    assert (found["works"], found["first_broken"]) == (["1.0", "1.2"], "2.0")
    # Local wheels do not say whether there is a 1.3.
    assert found["requirement"] == "geo>=1.0,<=1.2,!=1.1"
    assert found["broken_by"] == ["f"]
    prose = run("matrix", *arguments).prose
    for words in ("geo 1.0 and 1.2", "first broken in 2.0, by `f`", "broken in 1.1", "in 0.9"):
        assert words in prose


def test_none_works():
    found = ranges(geo(".", "1", "g"), geo(".", "2", "g"), "-c", consumer())
    assert (found["works"], found["first_broken"], found["requirement"]) == ([], None, None)


def test_a_dll_from_elsewhere_fails_the_cell_and_not_the_range():
    arguments = [geo(".", "1", "f"), geo(".", "2", "g"), "-c", consumer(avcodec=["decode"])]
    done = run("matrix", *arguments)
    assert "needs avcodec.dll 1 broken, needs avcodec.dll" in done.prose
    answer = run_json("matrix", *arguments).json
    assert [cell["passed"] for cell in answer["cells"]] == [False, False]
    assert answer["ranges"][0]["works"] == ["1"]
    assert answer["ranges"][0]["elsewhere"] == ["avcodec.dll"]
    assumed = run_json("matrix", *arguments, "--assume", "av*.dll").json
    assert [cell["passed"] for cell in assumed["cells"]] == [True, False]


def test_a_dll_that_another_release_has_is_the_packages():
    both = {"geo.dll": forge.dll(["f"]), "gpu.dll": forge.dll(["run"])}
    found = ranges(wheel(".", "geo", "1", both), geo(".", "2", "f"), "-c", consumer(gpu=["run"]))
    assert (found["works"], found["first_broken"], found["elsewhere"]) == (["1"], "2", [])


@pytest.mark.parametrize(
    "files", [{"gpu.dll": b"MZ, cut short"}, {"gpu2.dll": forge.dll(["run"])}], ids=list
)
def test_a_damaged_or_renamed_dll_is_not_from_elsewhere(files):
    release = wheel(".", "geo", "1", {"geo.dll": forge.dll(["f"]), **files})
    assert ranges(release, "-c", consumer(gpu=["run"]))["works"] == []


def test_a_package_that_serves_nothing_does_not_work():
    other = wheel(".", "other", "1", {"other.dll": forge.dll(["h"])})
    assert ranges(other, "-c", consumer())["works"] == []


def test_the_wheel_for_another_machine_does_not_break_its_release():
    x86 = wheel(".", "geo", "1", {"geo.dll": forge.dll(["f"], machine="x86")}, "cp311-cp311-win32")
    assert ranges(x86, geo(".", "1", "f"), "-c", consumer())["works"] == ["1"]


VERSIONS = ["1.0", "1.0+cpu", "1.0.post1", "1.1rc1", "1.1", "1.1+cpu", "1.1+gpu", "2.0a1", "2.0"]
STATES = st.sampled_from(["ok", "missing", "unfetched", "not asked"])


@given(st.lists(STATES, min_size=len(VERSIONS), max_size=len(VERSIONS)), st.booleans())
@example(["missing", *["ok"] * 4, *["missing"] * 4], False)
def test_pip_takes_no_tried_release_that_does_not_work(states, is_listed):
    versions = dict(zip(map(Version, VERSIONS), states, strict=True))
    offered = Offered(tuple(versions)) if is_listed else None
    need = Need("ext", exact_selector("f"))

    def verdict(state):
        severity = None if state == "ok" else "error"
        return Verdict(results=[Result(need, Status(state), dll="geo.dll", severity=severity)])

    tried = [
        TriedRelease(
            PackageRelease("geo", version, offered),
            None if state == "unfetched" else verdict(state),
        )
        for version, state in versions.items()
        if state != "not asked"
    ]
    requirement = range_of("ext", tried, {"geo.dll"}).requirement if tried else None
    assert (requirement is not None) == ("ok" in states)
    if requirement:
        known = versions if is_listed else [one.release.version for one in tried]
        admitted = Requirement(requirement).specifier.filter(known)
        assert {versions[version] for version in admitted} == {"ok"}


def history():
    exports = {"1.0": ["f"], "1.9": [AREA_INT, AREA_FLOAT], "1.10": [AREA_LONG, AREA_FLOAT]}
    return [geo(".", version, *names) for version, names in reversed(exports.items())]


@pytest.mark.parametrize("pattern", ["geo::area", AREA_INT, "geo::area(int)", "area"])
def test_find_says_when_the_signature_changed(pattern):
    releases = run_json("find", pattern, *history()).json["releases"]
    assert [release["version"] for release in releases] == ["1.0", "1.9", "1.10"]
    assert [bool(release["matches"]) for release in releases[:2]] == [False, True]
    changes = [[(c["old"]["name"], c["new"]["name"]) for c in r["changed"]] for r in releases]
    assert changes == [[], [], [(AREA_INT, AREA_LONG)]]


def test_find_in_words():
    done = run("find", "geo::area", *history())
    assert done.code == 0
    assert "exported in 2 of 3 releases. Found in geo 1.9 and 1.10" in done.prose
    assert "in geo 1.10" in done.prose and "geo::area(long)" in done.prose
    assert run("find", "volume", *history()).code == 1


def test_an_overload_that_was_always_there_is_no_new_signature():
    wheels = geo(".", "1", AREA_INT, AREA_LONG), geo(".", "2", AREA_LONG)
    last = run_json("find", AREA_INT, *wheels).json["releases"][1]
    assert (last["matches"], last["changed"]) == ([], [])


def test_a_longer_name_does_not_hide_that_a_symbol_went():
    releases = run_json("find", "init", geo(".", "1", "init"), geo(".", "2", "init_all"))
    assert [len(release["matches"]) for release in releases.json["releases"]] == [1, 0]


def test_the_reason_counts_symbols_as_the_cell_does():
    files = {"geo.dll": forge.dll(["h"], {"base.dll": ["gone"]}), "base.dll": forge.dll(["b"])}
    needs = write("ext.pyd", forge.dll(imports={"geo.dll": ["f", "g"]}))
    prose = run("matrix", geo(".", "1", "f", "g"), wheel(".", "geo", "2", files), "-c", needs).prose
    assert "by `f` (missing, in geo.dll) and 1 more, and by 1 error (import-not-found)." in prose
