"""No export is named as a successor unless it could be one."""

import random
from itertools import permutations

import pytest

from dllaudit.audit.compare.assignment import best_assignment
from tests.support import forge
from tests.support.cli import manifest, run, run_json, write

TYPES = {"int": "H", "long": "J", "bool": "_N", "double": "N"}
COPY, MOVE = "??0Box@@QEAA@AEBV0@@Z", "??0Box@@QEAA@$$QEAV0@@Z"
AREA = "?area@{}@geo@@QEBANXZ".format
BUILT = "??0{}@geo@@QEAA@XZ".format


def f(*types, name="?f@@YAX"):
    return name + "".join(TYPES.get(word, f"U{word}@@") for word in types) + "@Z"


def shift(operand):
    return f("Out", operand, name="??6@YAX")


def diff(old, new, *options):
    write("old/a.dll", forge.dll(old))
    write("new/a.dll", forge.dll(new))
    return run_json("diff", "old", "new", *options).json


def pairs(old, new):
    return {c["old"]["name"]: c["new"]["name"] for c in diff(old, new)["dlls"][0]["changed"]}


def check(needed, exports):
    write("new/a.dll", forge.dll(exports))
    (result,) = run_json("check", "new", "-m", manifest(needed)).json["results"]
    return result


def named(result):
    return [symbol["name"] for symbol in result["candidates"]]


def test_assignment_is_as_good_as_any_permutation():
    chance = random.Random(1)
    for _ in range(200):
        rows = chance.randint(1, 5)
        gains = [[chance.choice([0, chance.randint(1, 9)]) for _ in range(4)] for _ in range(rows)]
        found = best_assignment(gains)
        assert len(found) == len(dict(found)) == len({column for _, column in found})
        assert sum(gains[row][column] for row, column in found) == max(
            sum(gains[row][at] for row, at in enumerate(order) if row < rows and at < 4)
            for order in permutations(range(5))
        )


def test_overloads_that_all_lost_parameters(here):
    old = [f("Pen", "Ink", "Dot", "Page"), f("Pen", "Ink", "Font", "Word", "Page")]
    new = [f("Dot", "Page"), f("Font", "Word", "Page")]
    assert pairs(old, new) == dict(zip(old, new, strict=True))


def test_hundreds_of_overloads_keep_their_own_successors(here):
    expected = {f(f"Node{n}"): f("Context", f"Node{n}") for n in range(300)}
    assert pairs([*expected, f("Aardvark")], list(expected.values())) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([f("Pen"), f("int")], [f("Page"), f("int")]),
        ([f("Out", "Pen"), f("Out", "Ink")], [f("Out", "Page"), f("Out", "Ink")]),
        ([shift("Pen")], [shift("Page")]),
        (["??0Box@@QEAA@H@Z"], [COPY]),
        ([COPY], [MOVE]),
        (["??4Box@@QEAAAEAV0@H@Z"], ["??4Box@@QEAAAEAV0@AEBV0@@Z"]),
    ],
)
def test_unrelated_overloads_are_removed_and_added(old, new, here):
    assert pairs(old, new) == {}
    assert check(old[0], new)["status"] == "missing"


def test_only_a_guess_says_probably(here):
    sure, guess = (diff([f("int"), *rest], [f("long"), *rest]) for rest in ([], [f("Pen")]))
    assert sure["causes"][0]["summary"] == "`int` became `long`"
    assert guess["causes"][0]["summary"] == "probably `int` became `long`"


def test_check_lists_the_nearest_of_unrelated_overloads(here):
    result = check(shift("Pen"), [shift("Page"), shift("Ink")])
    assert "none matches" in result["message"]
    assert sorted(named(result)) == [shift("Ink"), shift("Page")]


@pytest.mark.parametrize("successor", [f("Pen", "int", "bool"), f("Pen", "Width")])
def test_check_finds_the_one_overload_that_changed(successor, here):
    result = check(f("Pen", "int"), [successor, f("Page"), f("Ink", "Dot")])
    assert (result["status"], named(result)[0]) == ("changed", successor)


@pytest.mark.parametrize("added", [[], [f("Pen", "Width")]])
def test_consumer_is_never_sent_to_an_overload_that_was_there(added, here):
    needed, kept = f("Pen", "int"), f("Pen", "int", "bool")
    consumer = write("app.dll", forge.dll(imports={"a.dll": [needed]}))
    (result,) = diff([needed, kept], [kept, *added], "-c", consumer)["results"]
    assert (result["status"], named(result)) == ("changed" if added else "missing", added)
    released = run("release", "new", "--previous", "old", "-c", consumer)
    assert (released.code, "bool" in released.out, "Width" in released.out) == (
        1,
        False,
        bool(added),
    )


def test_member_that_moved_to_a_base(here):
    old = [AREA("Disc"), BUILT("Disc")]
    new = [AREA("Shape"), BUILT("Shape"), BUILT("Disc")]
    (group,) = diff(old, new)["causes"]
    assert (group["cause"], group["summary"].split()[0]) == ("moved-to-base", "probably")
    # Without the old build, `Shape` is no more than a class with a namesake.
    assert check(AREA("Disc"), new)["cause"] != "moved-to-base"
    stated = check(AREA("Disc"), [*new, "??_7Disc@geo@@6BShape@1@@"])
    assert (stated["cause"], "robably" in stated["message"]) == ("moved-to-base", False)


def test_override_that_fails_to_link_has_not_moved(here):
    write("new/a.dll", forge.dll(["?draw@DiscBase@@UEAAXXZ", "??0Disc@@QEAA@XZ"]))
    log = write("link.log", "a.obj : error LNK2001: unresolved external symbol ?draw@Disc@@UEAAXXZ")
    assert run_json("explain", log, "new").causes == ["not-defined"]


def test_no_move_to_a_base_where_the_class_is_gone_or_the_member_is_old(here):
    base = [AREA("DiscBase"), BUILT("DiscBase")]
    assert pairs([AREA("Disc"), BUILT("Disc")], base) == {}
    assert pairs([AREA("Disc"), BUILT("Disc"), *base], [BUILT("Disc"), *base]) == {}


@pytest.mark.parametrize("own", [[], ["??0DiskError@@QEAA@XZ"], ["??0DiskError@@QEAA@H@Z"]])
def test_inherited_constructor(own, here):
    inherited, copy = "??0Error@@QEAA@HN@Z", "??0DiskError@@QEAA@AEBV0@@Z"
    result = check("??0DiskError@@QEAA@HN@Z", [inherited, copy, *own])
    assert (result["cause"], named(result)) == ("inherited-constructor", [inherited])


def test_constructor_that_grew_is_not_inherited(here):
    result = check("??0DiskError@@QEAA@H@Z", ["??0Error@@QEAA@H@Z", "??0DiskError@@QEAA@HN@Z"])
    assert result["cause"] == "parameters-changed"
