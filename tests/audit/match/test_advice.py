"""Advice fits its reader, names what it rests on, and passes over nothing in a log."""

import pytest

from dllaudit.audit.compare.successors import Pairings
from dllaudit.inputs.builds.load import load_build
from dllaudit.model.classes import Base, Classes, ClassLayout
from dllaudit.settings import Settings
from tests.support import forge
from tests.support.cli import manifest, run, run_json, write

pytestmark = pytest.mark.usefixtures("here")

AREA, AREA_OF_LONG, SECRET = "?area@geo@@YAHH@Z", "?area@geo@@YAHJ@Z", "?secret@geo@@YAHXZ"
PUTS = ["?put@geo@@YAHH@Z", "?put@geo@@YAHFF@Z"]
PUT_SHAPES = "?put@geo@@YAHPEAUShape@1@00@Z"


def log(*symbols):
    lines = (f"a.obj : error LNK2001: unresolved external symbol {name}\n" for name in symbols)
    return write("link.log", "".join(lines))


@pytest.mark.parametrize(
    ("symbol", "words"), [(SECRET, "waive the entry"), (AREA_OF_LONG, "built consumers")]
)
def test_entries_and_built_consumers_are_not_put_to_whoever_cannot_link(symbol, words):
    write("b/geo.dll", forge.dll([AREA]))
    write("use.obj", forge.obj(undefined=[symbol]))
    assert words in run("check", "b", "-m", manifest(symbol)).prose
    for command in (["explain", log(symbol), "b"], ["check", "b", "-c", "use.obj"]):
        done = run(*command)
        assert done.code == 1
        assert words not in done.prose


def test_headers_are_asked_for_only_if_none_were_given():
    write("b/geo.dll", forge.dll([AREA]))
    write("inc/geo.h", "int other();")
    assert "`--headers`" in run("explain", log("zip_open"), "b").prose
    assert "`--headers`" not in run("explain", "link.log", "b", "--headers", "inc").prose


@pytest.mark.parametrize("file", ["geo.dll", "geo.obj"])
def test_overloads_that_do_not_match_are_listed(file):
    write(file, forge.dll(PUTS) if file == "geo.dll" else forge.obj(PUTS))
    text = run("explain", log(PUT_SHAPES), file).prose
    for words in ("none matches", "`int geo::put(int)`", "`int geo::put(short, short)`"):
        assert words in text


@pytest.mark.parametrize(("defined", "is_meant"), [("?size@@YAHH@Z", 1), ("?size@@YAHN@Z", 0)])
def test_method_defined_without_its_class(defined, is_meant):
    write("box.obj", forge.obj([defined]))
    assert ("`Box::`" in run("explain", log("?size@Box@@QEAAHH@Z"), "box.obj").prose) == is_meant


def test_signals_follow_the_rest_of_mocs_output():
    meta = "?metaObject@Panel@@UEBAPEBUQMetaObject@@XZ"
    signal, getter = "?changed@Panel@@QEAAXH@Z", "?width@Panel@@QEAAHXZ"
    done = run_json("explain", log(meta, signal, getter, "?changed@Other@@QEAAXH@Z"))
    assert done.causes == ["moc-not-run", "moc-not-run", None, None]
    assert run_json("explain", log(signal)).causes == [None]


@pytest.mark.parametrize(
    "command", ["check b -c", "diff b b -c", "release b -c", "matrix b -c", "capture"]
)
def test_other_errors_of_a_log_are_named(command):
    write("b/geo.dll", forge.dll([AREA]))
    with open(log(AREA), "a") as stream:
        stream.write("b.obj : error LNK2005: count already defined in a.obj\n")
    assert "1 link error of another kind, at line 2" in run(*command.split(), "link.log").prose


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("HEAD is now at 1a2b3c4 Fix LNK2019 in static_build", 2),
        ("HEAD is now at 1a2b3c4 Avoid LNK2005 with unity builds", 2),
        ("ok 3 - reports duplicate symbol: geo_area", 2),
        ("ok 4 - reports undefined symbol: geo_area", 2),
        ("Error LNK2019 unresolved external symbol geo_area referenced in function main", 1),
        ("Error LNK2005 count already defined in a.obj", 1),
        ("undefined symbol: geo_area", 1),
    ],
)
def test_a_mention_is_no_failure(line, code):
    assert run("explain", write("build.log", line)).code == code


@pytest.mark.parametrize(
    ("bases", "summary"),
    [
        (["Shape@@"], "moved from `Disc` to its base class `Shape`"),
        (["Round@@"], None),
        (["Shape@other@@"], None),
        (None, "probably moved from `Disc` to `Shape`, if that is its base class"),
    ],
)
def test_rtti_says_who_is_a_base(bases, summary):
    kept = ["??0Disc@@QEAA@XZ", "??0Shape@@QEAA@XZ"]
    old = load_build(write("old/geo.dll", forge.dll([*kept, "?size@Disc@@QEBAHXZ"])), Settings())
    new = load_build(write("new/geo.dll", forge.dll([*kept, "?size@Shape@@QEBAHXZ"])), Settings())
    if bases:
        record = ClassLayout("Disc@@", tuple(Base(key, 0) for key in bases), ())
        new.modules[0].find_classes = lambda record=record: Classes.of([record])
    pairs = Pairings(new).between(old.modules[0], new.modules[0])
    assert [str(pair.summary) for pair in pairs.values()] == ([summary] if summary else [])
