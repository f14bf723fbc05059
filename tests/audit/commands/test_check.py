import zipfile
from pathlib import Path

import pytest

from tests.support import forge
from tests.support.cli import PLUGIN_MANIFEST, V1, V2, manifest, run, run_json, write
from tests.support.forge import CODE, DATA

pytestmark = pytest.mark.usefixtures("here")


def test_healthy_sample_passes_in_two_lines():
    done = run("check", V1, "-m", PLUGIN_MANIFEST)
    assert (done.code, done.err) == (0, "")
    verdict, scope = done.out.splitlines()
    assert verdict.startswith("PASS") and "8 symbols" in scope


@pytest.mark.parametrize("files", ["*", "*.dll", "*.lib"])
def test_broken_sample(files):
    done = run_json("check", V2 / files, "-m", PLUGIN_MANIFEST)
    assert done.code == 1
    assert done.statuses == ["ok", "ok", "missing", "changed", "moved", "ok", "ok", "ok"]


def test_dll_and_library_that_disagree():
    write("a.dll", forge.dll(["both", "private"]))
    write("a.lib", forge.lib("A.DLL", ["both", "gone"]))
    done = run_json("check", ".", "-m", manifest("both", "private", "gone"))
    assert done.statuses == ["ok", "unlinkable", "unlinkable"]
    assert [(f["rule"], f["symbols"]) for f in done.json["findings"]] == [
        ("stale-import-library", ["gone"])
    ]


def test_private_and_noname_exports_are_healthy():
    write("a.dll", forge.dll(["DllGetClassObject", (None, CODE)]))
    write("a.lib", forge.lib("a.dll", [("hidden", 2)]))
    done = run_json("check", ".", "-m", manifest("hidden", "#2", dll="a.dll"))
    assert (done.code, done.statuses, done.rules) == (0, ["ok", "ok"], [])


def test_library_whose_ordinal_now_means_another_function_is_stale():
    write("a.dll", forge.dll(["new", "old"]))
    write("a.lib", forge.lib("a.dll", [("old", 1)]))
    done = run_json("check", ".", "-m", manifest("old"))
    assert (done.statuses, done.rules) == (["unlinkable"], ["stale-import-library"])


def test_library_has_the_last_word_on_data():
    write("a.dll", forge.dll(["table"]))
    write("a.lib", forge.lib("a.dll", [("table", DATA)]))
    assert run_json("find", "table", ".").json["matches"][0]["kind"] == "data"


@pytest.mark.parametrize("keys", [{}, {"dll": "a.dll"}, {"dll": "A*"}])
def test_each_copy_is_checked_against_its_own_library(keys):
    for config, names in {"Debug": ["f"], "Release": ["f", "g"]}.items():
        write(f"bin/{config}/a.dll", forge.dll(names))
        write(f"lib/{config}/a.lib", forge.lib("a.dll", names))
    done = run_json("check", ".", "-m", manifest("f", "g", **keys))
    assert (done.statuses, done.rules) == (["ok", "missing"], [])
    message = done.json["results"][1]["message"]
    assert "Debug" in message
    assert "Release" not in message


def test_absent_dll_fails_unless_assumed():
    needs = manifest("geo::area", tail='[[require]]\ndll = "Other.dll"\nsymbols = ["f"]')
    assert run_json("check", V1, "-m", needs).statuses == ["ok", "unchecked"]
    assert "Other.dll is not among the inputs" in run("check", V1, "-m", needs).out
    assert run("check", V1, "-m", needs).code == 1
    assumed = run_json("check", V1, "-m", needs, "--assume", "oth*")
    assert (assumed.code, assumed.json["assumed"]) == (0, ["other.dll"])


def test_assuming_everything_is_no_pass():
    done = run_json("check", V1, "-m", manifest("f", dll="other.dll"), "--assume", "*")
    assert (done.code, done.rules) == (1, ["nothing-checked"])


def test_assuming_a_dll_that_is_there_hides_nothing():
    assert run("check", V2, "-m", PLUGIN_MANIFEST, "--assume", "*").code == 1


@pytest.mark.parametrize("damaged", ["b.dll", "b.lib"])
def test_damaged_file_in_a_folder_matters_only_to_what_needs_it(damaged):
    for name in "ab":
        write(f"{name}.dll", forge.dll([name]))
        write(f"{name}.lib", forge.lib(f"{name}.dll", [name]))
    write(damaged, Path(damaged).read_bytes()[:-10])
    fine = run_json("check", ".", "-m", manifest("a"))
    assert (fine.code, fine.rules) == (0, ["unreadable-file"])
    needed = run_json("check", ".", "-m", manifest("b"))
    assert (needed.code, needed.statuses) == (1, ["unchecked"])
    named = run("check", damaged, "-m", "needs.toml")
    assert named.code == 2
    assert "truncated" in named.err


def test_empty_folder_is_refused(here):
    (here / "empty").mkdir()
    done = run("check", "empty", "-m", PLUGIN_MANIFEST)
    assert done.code == 2
    assert "no binaries" in done.err


def test_wheel_reads_like_its_folder():
    with zipfile.ZipFile("geo 2.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for file in V2.iterdir():
            wheel.write(file, f"../../geo/{file.name.upper()}")
    packed = run_json("check", "geo 2.whl", "-m", PLUGIN_MANIFEST)
    assert packed.statuses == run_json("check", V2, "-m", PLUGIN_MANIFEST).statuses


def test_machine():
    write("x86/a.dll", forge.dll(["f"], machine="x86"))
    needs = manifest("f", top='machine = "x64"')
    done = run_json("check", ".", "-m", needs)
    assert (done.code, done.causes, done.rules) == (1, ["wrong-machine"], ["wrong-machine"])
    write("x64/a.dll", forge.dll(["f"]))
    assert run("check", ".", "-m", needs).code == 0


def test_exact_entry_is_no_pattern():
    write("a.dll", forge.dll(["?f@@YAXXZ", "g*"]))
    assert run_json("check", ".", "-m", manifest("f", "g*", "?f*", exact=True)).statuses == [
        "changed",
        "ok",
        "missing",
    ]


def test_warning_fails_only_when_asked():
    command = ("check", V1, "-m", manifest("absent", severity="warning"))
    assert [run(*command, *extra).code for extra in ([], ["--fail-on", "warning"])] == [0, 1]
    assert run("check", V2, "-m", PLUGIN_MANIFEST, "--fail-on", "never").code == 0


@pytest.mark.parametrize(
    ("tail", "rules"),
    [
        ('[[forbid]]\nsymbols = ["geo::Box::*"]', ["forbidden-export"]),
        ('[[forbid]]\nsymbols = ["google::*"]', []),
        ('[[forbid]]\ndll = "typo.dll"\nsymbols = ["x"]', ["dll-not-found"]),
        (
            '[[forbid]]\nsymbols = ["geo::Box::g*"]\n'
            '[[waive]]\nreason = "r"\nsymbols = ["geo::Box::grow"]',
            [],
        ),
        ('[[budget]]\ndll = "geo_io.dll"\nmax_exports = 1', []),
        ('[[budget]]\ndll = "geo_io.dll"\nmax_exports = 0', ["over-budget"]),
        ('[[budget]]\ndll = "typo.dll"\nmax_exports = 9', ["dll-not-found"]),
    ],
)
def test_policy(tail, rules):
    done = run_json("check", V1, "-m", manifest("geo::area", tail=tail))
    assert (done.code, done.rules) == (len(rules), rules)


@pytest.mark.parametrize(
    ("waived", "until", "code", "rules"),
    [
        ("geo::scaled", "2999-01-01", 0, []),
        ("geo::*", "2999-01-01", 0, []),
        ("geo::scaled", "2020-01-01", 1, ["waiver-expired"]),
        ("geo::scaled(char)", "2999-01-01", 1, ["waiver-unused"]),
    ],
)
def test_waiver(waived, until, code, rules):
    tail = f'[[waive]]\nsymbols = ["{waived}"]\nreason = "porting"\nuntil = {until}'
    done = run_json("check", V2, "-m", manifest("geo::scaled(const geo::Box&, int)", tail=tail))
    assert (done.code, done.rules, done.statuses) == (code, rules, ["changed"])
    assert done.json["results"][0]["waived"] == (code == 0)


@pytest.mark.parametrize(("count", "rules"), [(58_981, []), (58_982, ["near-export-limit"])])
def test_warning_starts_at_ninety_percent(count, rules):
    write("a.dll", forge.dll([f"f{number}" for number in range(count)]))
    done = run_json("check", "a.dll", "-m", manifest("f1"))
    assert (done.code, done.rules) == (0, rules)


def test_unsorted_names():
    write("a.dll", forge.dll(["b", "a"], sort=False))
    done = run_json("check", ".", "-m", manifest("a"))
    assert (done.code, done.rules) == (1, ["unsorted-names"])


def test_forwarders():
    targets = {"good": "b.f", "ordinal": "b.#1", "system": "NTDLL.RtlFree", "bad": "b.gone"}
    targets |= {"circle": "a.circle", "far": "c.f"}
    write("a.dll", forge.dll(list(targets.items())))
    write("b.dll", forge.dll(["f"]))
    done = run_json("check", ".", "-m", manifest(*targets, dll="a.dll"))
    assert done.statuses == ["ok", "ok", "ok", "missing", "missing", "unchecked"]
    assert done.rules == ["broken-forwarder"] * 3


def test_many_wildcards(here):
    write("a.dll", forge.dll([f"?f@C{n}@@QEAAXXZ" for n in range(0, 300, 2)]))
    done = run_json("check", "a.dll", "-m", manifest(*(f"C{n}::*" for n in range(300))))
    assert done.statuses == ["ok", "missing"] * 150
    assert {len(result["matches"]) for result in done.json["results"]} == {0, 1}
