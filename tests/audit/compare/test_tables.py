"""Virtual tables, bases and sizes of two builds, from the DLLs alone."""

import pytest

from tests.support import table_pairs
from tests.support.cli import run, run_json, write
from tests.support.table_pairs import PAIRS, unpack
from tests.support.toolchain import tool


def described(finding):
    subject = "::".join(filter(None, (finding["subject"], finding["member"])))
    return " ".join(
        map(str, (finding["severity"], finding["rule"], subject, finding["old"], finding["new"]))
    )


def found(*arguments):
    return sorted(map(described, run_json(*arguments).json["findings"]))


@pytest.mark.parametrize("name", PAIRS)
def test_diff_finds_what_the_source_changed(here, name):
    unpack(name)
    expected = sorted(PAIRS[name]["finds"])
    done = run_json("diff", "old", "new")
    assert not any(dll["removed"] or dll["changed"] for dll in done.json["dlls"])
    assert sorted(map(described, done.json["findings"])) == expected
    assert done.code == any(line.startswith("error") for line in expected)
    run("exports", "old", "-o", "old.json.gz")
    assert found("diff", "old.json.gz", "new") == expected


@pytest.mark.toolchain
@pytest.mark.parametrize("machine", ["x86", "arm64"])
@pytest.mark.parametrize("name", ["swapped", "inserted", "second_table", "new_override"])
def test_other_machines_give_the_same(here, name, machine):
    table_pairs.build(PAIRS[name] | {"uses": {}}, machine)
    assert found("diff", "old", "new") == sorted(PAIRS[name]["finds"])


@pytest.mark.toolchain
@pytest.mark.parametrize("name", PAIRS)
def test_committed_pair_is_what_its_source_gives(here, name):
    for path in table_pairs.build(PAIRS[name]):
        assert (here / path).read_bytes() == table_pairs.built(name, path)


def test_what_follows_has_the_first_move_as_its_root(here):
    unpack("inserted")
    findings = run_json("diff", "old", "new").json["findings"]
    [root] = [finding for finding in findings if not finding["root"]]
    assert (root["subject"], root["member"]) == ("Pool", "b")
    assert "with `extra()` added above" in root["message"]
    assert {finding["root"] for finding in findings} == {None, root["key"]}


def test_root_that_is_harmless_alone_says_why_it_fails(here):
    unpack("appended_to_a_base")
    [root] = [f for f in run_json("diff", "old", "new").json["findings"] if not f["root"]]
    assert "As a result, `Arena::c()` moved from slot 1 to 2" in root["message"]


@pytest.mark.parametrize(
    ("name", "consumer", "fails"),
    [
        ("swapped", "caller", True),
        ("swapped", "heir", True),
        ("swapped", "bystander", False),
        ("inserted", "caller", True),
        ("appended", "caller", False),
        ("appended", "heir", True),
        ("appended_after_folded", "caller", False),
        ("interface_grew", "caller", True),
        ("interface_grew", "bystander", False),
        ("interface_swapped", "caller", True),
        ("turned_polymorphic", "caller", True),
        ("grown", "caller", True),
        ("grown", "heir", True),
        ("grown", "bystander", False),
        ("hidden_class", "caller", False),
        ("behind_virtual_calls", "caller", True),
        ("behind_virtual_calls", "bystander", False),
        ("behind_virtual_calls", "through_pure", True),
        ("behind_virtual_calls", "through_c", True),
        # Without headers, nothing says that its C function returns no class.
        ("behind_virtual_calls", "c_bystander", True),
    ],
)
@pytest.mark.parametrize("command", ["diff old new", "release new --previous old --allow major"])
def test_change_is_shown_and_fails_only_whom_it_breaks(here, command, name, consumer, fails):
    unpack(name)
    done = run_json(*command.split(), "-c", f"{consumer}.dll")
    assert done.code == fails
    assert {line.split()[1] for line in PAIRS[name]["finds"]} <= set(done.rules)
    failed = {f["importer"] for f in done.json["findings"] if f["severity"] == "error"}
    assert failed == ({f"{consumer}.dll"} if fails else set())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("swapped", "error virtual-moved Pool::used 0 1"),
        ("folded_swapped", "error virtual-moved Pool::a 0 1"),
        ("appended", "error virtuals-changed Pool 2 3"),
        ("grown", "error size-changed Store 24 32"),
    ],
)
def test_consumer_that_derives_shows_what_it_was_built_with(here, name, expected):
    unpack(name)
    assert found("check", "old", "-c", "heir.dll") == []
    assert expected in found("check", "new", "-c", "heir.dll")
    run("exports", "new", "-o", "new.json")
    run("exports", "heir.dll", "-o", "heir.json")
    assert expected in found("check", "new.json", "-c", "heir.json")
    assert run("matrix", "old", "-c", "heir.dll").code == 0
    both = run_json("matrix", "old", "new", "-c", "heir.dll")
    assert both.code == 1
    assert [cell["passed"] for cell in both.json["cells"]] == [True, False]


def test_consumer_that_only_calls_needs_the_old_build(here):
    unpack("swapped")
    done = run_json("check", "new", "-c", "caller.dll")
    assert done.code == 0
    assert "give the build that it was made for to `diff`" in " ".join(done.json["not_checked"])


COMMANDS = [
    "diff old new",
    "diff old new -c heir.dll",
    "release new --previous old -c heir.dll",
    "check new -c heir.dll",
    "matrix new -c heir.dll",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_verdict_says_how_deep_it_looked(here, command):
    unpack("swapped")
    deep, shallow = (run_json(*command.split(), *more) for more in ([], ["--names-only"]))
    assert (deep.code, shallow.code) == (1, 0)
    assert deep.json["depth"]["dlls"] == {"kit.dll": "virtual-tables"}
    assert shallow.json["depth"]["dlls"] == {"kit.dll": "names"}
    assert "compared names and virtual tables of 1 DLL" in deep.json["not_checked"][-1]
    assert "compared names of 1 dll" in run(*command.split(), "--names-only", "--all").prose.lower()
    for line in (command, command.replace("new", "old")):
        assert "Compared names and virtual tables of 1 DLL" in run(*line.split()).prose


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("without_rtti", "1 virtual table of kit.dll without RTTI"),
        ("members_without_rtti", "kit.dll, which has virtual functions and no RTTI"),
        ("last_virtual_went", "for which kit.dll no longer has a virtual table"),
    ],
)
def test_tables_that_cannot_be_read_are_named_in_a_passing_verdict(here, name, note):
    unpack(name)
    done = run("diff", "old", "new")
    assert done.code == 0
    assert done.prose.count(note) == 1
    assert "Compared names of 1 DLL" in done.prose


@pytest.mark.toolchain
def test_tables_of_mingw_are_not_said_to_be_compared(here):
    methods = ["virtual int used() { return 1; }", "virtual int peak() { return 2; }"]
    for side, order in (("old", methods), ("new", methods[::-1])):
        source = f"struct __declspec(dllexport) Pool {{ virtual ~Pool(); {' '.join(order)} }};"
        path = write(f"{side}/kit.cpp", source + "Pool::~Pool() {}")
        tool("x86_64-w64-mingw32-g++", "-shared", "-static", "-o", f"{side}/kit.dll", path)
    done = run("diff", "old", "new")
    assert "Compared names of 1 DLL" in done.prose
    assert "The virtual tables of kit.dll, which are in MinGW's format" in done.prose


def test_headers_do_not_make_unread_tables_count_as_compared(here):
    unpack("without_rtti")
    for side in ("old", "new"):
        write(f"{side}/include/kit.h", "struct Pool { virtual int a(); virtual int b(); };")
    assert "Compared names and headers of 1 DLL." in run("diff", "old", "new").prose


def test_pure_slots_are_not_shown_as_unchanged_or_as_added_last(here):
    unpack("interface_grew")
    done = run("diff", "old", "new")
    assert "It needs a major version" in done.prose
    assert "unknown" in done.prose
    assert not {"unchanged", "added"} & set(done.prose.split())


def test_slots_in_doubt_are_counted(here):
    unpack("new_override")
    # `Base` and `Leaf` have two slots each, and all four hold the one folded function.
    notes = run_json("diff", "old", "new").json["not_checked"]
    assert any(note.startswith("The order of 4 of 4 slots") for note in notes)
