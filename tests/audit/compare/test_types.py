"""Types from PDBs, on the stored pairs. test_type_pairs.py has all of them."""

import json
import shutil
from pathlib import Path

import pytest

from dllaudit import limits
from tests.support import forge, type_pairs
from tests.support.cli import run, run_json, write
from tests.support.packing import zipped

pytestmark = pytest.mark.usefixtures("here")


def put(name):
    type_pairs.put(type_pairs.stored(name))


def snapshot(side, *options):
    assert run("exports", side, "-o", f"{side}.json", *options).code == 0
    return Path(f"{side}.json")


def graded(done):
    return [(f["severity"], f["subject"]) for f in done.json["findings"] if not f["root"]]


def notes(done):
    return " ".join(done.json["not_checked"])


@pytest.mark.parametrize("name", type_pairs.STORED)
def test_pair_has_its_answer_from_pdbs_and_from_a_snapshot(name):
    put(name)
    old, new = snapshot("old"), snapshot("new")
    for sides in (("old", "new"), (old, "new"), ("old", new), (old, new)):
        done = run_json("diff", *sides)
        type_pairs.assert_answer(name, done)
        assert done.json["depth"]["types"] == 1


def test_root_is_shown_once_with_its_header_its_way_and_both_sides():
    put("field_removed")
    text = run("diff", "old", "new").prose
    assert text.count("`Source::draw` moved from offset 16 to 8, with `group` removed above") == 1
    assert "new/include/kit.h:1" in text.replace("\\", "/")
    assert "`render` > `Source`" in text
    assert "16 int (*draw)() | 8 int (*draw)()" in text


def test_c_function_is_shown_at_its_declaration():
    put("parameter_of_a_c_function")
    (finding,) = run_json("diff", "old", "new").json["findings"]
    assert Path(finding["location"]["file"]) == Path("new/include/kit.h")


def test_what_rtti_shows_too_is_reported_once():
    put("seen_through_rtti_too")
    from_pdbs = run_json("diff", "old", "new").json["findings"]
    Path("old/kit.pdb").unlink()
    from_rtti = run_json("diff", "old", "new").json["findings"]
    assert len(from_pdbs) == 2
    # So a waiver holds whether or not the PDBs are at hand.
    assert [f["key"] for f in from_pdbs] == [f["key"] for f in from_rtti]


def test_type_of_two_dlls_has_one_root():
    put("enumerator_inserted")
    for side in type_pairs.SIDES:
        shutil.copy(f"{side}/kit.dll", f"{side}/twin.dll")
    first, second = run_json("diff", "old", "new").json["findings"]
    assert {first["dll"], second["dll"]} == {"kit.dll", "twin.dll"}
    assert (first["root"], second["root"]) == (None, first["key"])


@pytest.mark.parametrize(
    ("name", "imported", "code"),
    [
        ("two_types_of_which_one_changed", "use_a", 1),
        ("two_types_of_which_one_changed", "use_b", 0),
        ("change_behind_two_pointers", "use", 1),
        ("parameter_of_a_c_function", "scale", 1),
        ("result_gained_a_destructor", "?give@@YA?AUS@@XZ", 1),
        ("field_appended", "use", 1),
        ("field_appended_to_what_the_library_makes", "use", 0),
        ("class_with_an_exported_constructor_grew", "??0Pen@@QEAA@XZ", 1),
    ],
)
def test_with_a_consumer_a_change_fails_only_where_it_is_used(name, imported, code):
    put(name)
    write("app.exe", forge.dll([], {"kit.dll": [imported]}))
    for old in ("old", snapshot("old")):
        done = run_json("diff", old, "new", "-c", "app.exe")
        assert done.code == code
        assert done.json["findings"]


def test_release_fails_on_a_changed_type_that_a_consumer_uses():
    put("field_removed")
    write("app.exe", forge.dll([], {"kit.dll": ["render"]}))
    done = run_json("release", "new", "--previous", "old", "-c", "app.exe")
    assert done.code == 1
    assert "field-changed" in done.rules


def test_class_that_consumers_construct_cannot_grow_in_a_patch_release():
    put("class_with_an_exported_constructor_grew")
    assert run_json("diff", "old", "new").json["bump"] == "major"
    done = run_json("release", "new", "--previous", "old")
    assert (done.code, done.rules) == (1, ["size-changed"])


def test_stated_headers_make_a_type_public():
    put("behind_a_pointer_and_no_headers")
    write("include/kit.h", "struct Box { int more; int size; }; int size(struct Box*);")
    for old in ("old", snapshot("old")):
        assert graded(run_json("diff", old, "new")) == [("warning", "Box")]
        assert graded(run_json("diff", old, "new", "--headers", "include")) == [("error", "Box")]


def test_a_change_that_only_warns_is_in_the_headline_with_what_would_settle_it():
    put("behind_a_pointer_and_no_headers")
    for command in (["diff", "old", "new"], ["release", "new", "--previous", "old"]):
        done = run(*command)
        assert done.code == 0
        assert "1 change of layout" in done.out.splitlines()[0]
        assert "`--headers` to settle" in done.prose
        assert "[x] Nothing public" not in done.out
        strict = run(*command, "--fail-on", "warning")
        assert (strict.code, strict.out[:4]) == (1, "FAIL")


def test_stated_headers_make_a_type_opaque():
    put("behind_a_pointer_and_no_headers")
    write("api/other.h", "struct Box; int size(struct Box*);")
    for old in ("old", snapshot("old")):
        assert graded(run_json("diff", old, "new", "--headers", "api")) == []


def test_header_that_installing_moved_is_known_by_what_it_defines():
    put("behind_a_pointer_and_no_headers")
    write("old/sdk/kit/KIT.H", "struct Box { int size; }; int size(struct Box*);".encode("utf-16"))
    assert graded(run_json("diff", "old", "new")) == [("error", "Box")]
    write("old/sdk/kit/KIT.H", "struct Box; int size(struct Box*);")
    assert graded(run_json("diff", "old", "new")) == []


def test_generated_header_in_a_build_tree_hides_nothing():
    put("behind_a_pointer_and_no_headers")
    for side in type_pairs.SIDES:
        write(f"{side}/config.h", "#define KIT_VERSION 2")
    assert graded(run_json("diff", "old", "new")) == [("warning", "Box")]


def test_word_in_a_comment_of_a_generated_header_hides_nothing():
    put("behind_a_pointer_and_no_headers")
    for side in type_pairs.SIDES:
        write(f"{side}/config.h", "/* The size of a box. */\n#define KIT_BOX 2")
    assert graded(run_json("diff", "old", "new")) == [("warning", "Box")]


def test_type_is_known_in_a_header_that_was_renamed():
    put("behind_a_pointer_and_no_headers")
    write("include/boxes.h", "struct Box { int more; int size; }; int size(struct Box*);")
    for old in ("old", snapshot("old")):
        assert graded(run_json("diff", old, "new", "--headers", "include")) == [("error", "Box")]


def test_old_headers_keep_a_type_public_that_the_new_ones_hide():
    put("behind_a_pointer_and_no_headers")
    write("then/kit.h", "struct Box { int size; }; int size(struct Box*);")
    write("now/kit.h", "struct Box; int size(struct Box*);")
    saved = snapshot("old", "--headers", "then")
    for old in (["old", "--old-headers", "then"], [saved]):
        assert graded(run_json("diff", *old, "new", "--headers", "now")) == [("error", "Box")]


def test_headers_of_another_library_make_no_type_opaque():
    put("behind_a_pointer_and_no_headers")
    write("api/other.h", "inline int unrelated() { return 1; }")
    done = run_json("diff", "old", "new", "--headers", "api", "--old-headers", "api")
    assert ("warning", "Box") in graded(done)


def test_headers_and_pdbs_are_read_inside_an_archive():
    files = type_pairs.stored("field_removed")
    for side in type_pairs.SIDES:
        write(f"{side}.zip", zipped({p: data for p, data in files.items() if p.startswith(side)}))
    type_pairs.assert_answer("field_removed", run_json("diff", "old.zip", "new.zip"))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (type_pairs.stored("field_removed")["old/kit.pdb"], "another build's"),
        (type_pairs.stored("field_removed")["new/kit.pdb"][:9000], "truncated"),
    ],
    ids=["other", "cut"],
)
def test_unusable_pdb_is_one_warning_and_the_audit_stands(content, reason):
    put("field_removed")
    write("new/kit.pdb", content)
    shutil.rmtree("old/include")
    saved = run("exports", "new", "-o", "new.json")
    assert reason in " ".join((saved.out + saved.err).split())
    for new in ("new", "new.json"):
        done = run_json("diff", "old", new)
        assert (done.code, done.rules) == (0, ["pdb-mismatch"])
        assert reason in done.json["findings"][0]["message"]
        assert (done.json["depth"]["names"], done.json["depth"]["types"]) == (1, 0)


def test_missing_pdb_is_named_as_not_checked():
    put("field_removed")
    Path("old/kit.pdb").unlink()
    shutil.rmtree("old/include")
    done = run_json("diff", "old", "new")
    assert (done.code, done.rules) == (0, [])
    assert "the old build has no PDB" in notes(done)


def test_type_beyond_the_depth_limit_is_named_as_not_checked(monkeypatch):
    put("change_behind_two_pointers")
    monkeypatch.setattr("dllaudit.limits.TYPE_STEPS", 2)
    done = run_json("diff", "old", "new")
    assert done.rules == ["field-changed", "size-changed"], "which only the headers show"
    assert "over 2 steps from an export, the limit: T" in notes(done)


def test_snapshot_of_a_snapshot_is_the_same():
    put("seen_through_rtti_too")
    first = snapshot("old")
    assert json.loads(snapshot(first).read_text()) == json.loads(first.read_text())


def pointer_to(position):
    return {"spelling": "p", "size": 8, "target": position, "member_of": None}


def nest(types):
    for _ in range(limits.TYPE_DEPTH + 1):
        types["types"].append(pointer_to(len(types["types"]) - 1))


DAMAGE = {
    "export": lambda types: types["exports"].update(render=999),
    "negative": lambda types: types["records"][0]["fields"][0].update(type=-1),
    "cycle": lambda types: types["types"].append(pointer_to(len(types["types"]))),
    "owner": lambda types: types["owners"].update(render=0),
    "twice": lambda types: types["records"].append(types["records"][0]),
    "shape": lambda types: types["records"][0].update(size="large"),
    "deep": nest,
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_malformed_types_in_a_snapshot_are_one_error(kind):
    put("field_removed")
    document = json.loads(snapshot("old").read_text())
    DAMAGE[kind](document["binaries"][0]["types"])
    done = run("diff", write("bad.json", json.dumps(document)), "new")
    assert (done.code, done.out) == (2, "")
    assert "bad.json" in done.err
    assert "Traceback" not in done.err
