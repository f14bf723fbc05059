"""Waivers by rule, DLL and key, and those that --write-waivers writes."""

import errno
import tomllib
from pathlib import Path
from unittest import mock

import pytest

from tests.audit.rules.rules import RULES
from tests.support import forge
from tests.support.cli import manifest, run, run_json, write

CACHE = "?cache@detail@geo@@YAHXZ"
WRITE, KNOWN = ("--write-waivers", "known.toml"), ("-m", "known.toml")


def waive(*lines):
    return write("w.toml", "\n".join(["schema = 1", "[[waive]]", 'reason = "ours"', *lines]))


@pytest.fixture
def lost_cache(here):
    write("old/geo.dll", forge.dll(["f", CACHE]))
    write("new/geo.dll", forge.dll(["f"]))
    return ["diff", "old", "new", "-m"]


@pytest.mark.parametrize(
    ("lines", "covers"),
    [
        (['symbols = ["geo::detail::cache"]'], True),
        (['rule = "removed"'], True),
        (['dll = "GEO*.dll"'], True),
        ([f'key = "export|geo.dll|{CACHE}"'], True),
        (['rule = "removed"', 'symbols = ["geo::*"]', 'dll = "geo.dll"'], True),
        (['rule = "removed"', 'symbols = ["other::*"]'], False),
        (['symbols = ["geo::*"]', 'dll = "other.dll"'], False),
        (['rule = "moved"'], False),
    ],
)
def test_waiver_in_a_diff(lost_cache, lines, covers):
    done = run_json(*lost_cache, waive(*lines))
    expected = (0, [], "patch") if covers else (1, ["waiver-unused"], "major")
    assert (done.code, done.rules, done.json["bump"]) == expected
    assert done.json["losses"][0]["waived"] is covers


def test_waived_loss_is_shown_with_its_reason(lost_cache):
    command = [*lost_cache, waive('rule = "removed"')]
    assert "Waived: ours" in run(*command, "--all").out
    assert run(*command, "-f", "sarif").json["runs"][0]["results"] == []


def test_expired_waiver_covers_nothing(lost_cache):
    done = run_json(*lost_cache, waive('rule = "removed"', "until = 2020-01-01"))
    assert (done.code, done.rules) == (1, ["waiver-expired"])
    assert done.json["losses"][0]["severity"] == "error"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('rule = "dll-not-fond"', "w.toml:4: unknown rule 'dll-not-fond'; did you mean 'dll-not-f"),
        ('rule = "nothing-checked"', "w.toml:4: the rule 'nothing-checked' cannot be waived"),
        ("", "w.toml:2: this 'waive' table needs the key 'symbols', 'rule', 'dll' or 'key'"),
        ('dll = "a"\n[public]\nexlude = []', "w.toml:6: unknown key 'exlude'; did you mean 'exc"),
        ('dll = "a"\n[public]\ninclude = ["f(("]', "w.toml:6: 'f((' is not a name"),
        ('dll = "a"\n[public]\ninclude = []', "w.toml:6: 'include' is empty"),
    ],
)
def test_mistake_gets_its_line(lost_cache, line, said):
    done = run(*lost_cache, waive(line))
    assert (done.code, said in done.err) == (2, True), done.err


def test_waiver_of_a_finding(here):
    write("b/plugin.dll", forge.dll(["start"], imports={"libpq.dll": ["connect"]}))
    waivers = waive('rule = "dll-not-found"', 'dll = "libpq.dll"')
    done = run("release", "b", "-m", waivers)
    assert (done.code, "1 waived: ours" in done.prose) == (0, True)
    (finding,) = run_json("deps", "b", "-m", waivers).json["findings"]
    assert (finding["waived"], finding["severity"]) == (True, None)
    # `check` does not look for that DLL, and so cannot call the waiver unused.
    assert run("check", "b", "-m", waivers, "--fail-on", "warning").code == 0
    write("b/other.dll", forge.dll(imports={"libssl.dll": ["connect"]}))
    assert run("deps", "b", "-m", waivers).code == 1


def test_manifest_can_assume_a_dll(here):
    write("b/plugin.dll", forge.dll(["start"], imports={"cudart64_12.dll": ["f"]}))
    write("m.toml", 'assume = ["cudart*.dll"]')
    for command in ("deps", "release"):
        assert (run(command, "b").code, run(command, "b", "-m", "m.toml").code) == (1, 0)


@pytest.mark.parametrize(
    "line",
    [
        'rule = "import-not-found"',
        'key = "import-not-found|a.dll|app.exe|x64"',
        'key = "app.exe|a.dll|gone"',
    ],
)
def test_failing_import_answers_to_its_finding_and_to_its_result(here, line):
    write("b/app.exe", forge.dll(imports={"a.dll": ["gone"]}))
    write("b/a.dll", forge.dll(["f"]))
    assert run("deps", "b", "-m", waive(line), "--fail-on", "warning").code == 0


def files_of(pair, files):
    for path, content in ((pair.both or {}) | files).items():
        write(path, content() if callable(content) else content)


ADOPTABLE = [
    name
    for name, pair in RULES.items()
    if pair.exit_code and not pair.command.startswith("explain")
    if name not in ("nothing-checked", "waiver-expired")
]


@pytest.mark.parametrize("rule", ADOPTABLE)
def test_every_failure_can_be_adopted_and_is_named_once_mended(here, rule):
    pair = RULES[rule]
    command = pair.command.split()
    files_of(pair, pair.broken)
    assert run(*command, *WRITE).code == 1
    done = run_json(*command, *KNOWN)
    assert (done.code, "waiver-unused" in done.rules) == (0, False), done.out
    for path in pair.broken:
        Path(path).unlink()
    files_of(pair, pair.healthy)
    done = run_json(*command, *KNOWN)
    # A run with no copy for a waiver's machine cannot tell that it is mended.
    assert (done.code, set(done.rules)) == (
        0,
        set() if rule == "wrong-machine" else {"waiver-unused"},
    )


def test_symbols_alone_do_not_waive_a_layout(here):
    pair = RULES["virtual-moved"]
    files_of(pair, pair.broken)
    command = [*pair.command.split(), "-m"]
    assert run(*command, waive('symbols = ["*"]')).code == 1
    assert run(*command, waive('symbols = ["*"]', 'rule = "virtual-moved"')).code == 0


@pytest.fixture
def failing(here):
    write("b/geo.dll", forge.dll(["f"]))
    write("use.dll", forge.dll(imports={"geo.dll": ["f", "gone"], "absent.dll": ["h"]}))
    return ["check", "b", "-c", "use.dll"]


@pytest.mark.parametrize("name", ["check", "matrix", "release"])
def test_only_new_failures_fail(failing, name):
    command = [name, *failing[1:]]
    run(*command, *WRITE)
    assert run(*command, *KNOWN, "--fail-on", "warning").code == 0
    write("b/geo.dll", forge.dll(["gone"]))
    done = run(*command, *KNOWN)
    assert done.code == 1
    assert "use.dll|geo.dll|gone covers nothing" in done.prose


@pytest.mark.parametrize("command", ["check", "deps", "release"])
def test_new_symbol_within_a_waived_finding_fails(here, command):
    write("b/app.dll", forge.dll(["start"], imports={"a.dll": ["f", "g", "h"]}))
    write("b/a.dll", forge.dll(["f", "g"]))
    run(command, "b", *WRITE)
    assert run(command, "b", *KNOWN).code == 0
    write("b/a.dll", forge.dll(["f"]))
    done = run_json(command, "b", *KNOWN)
    assert [f["symbols"] for f in done.json["findings"] if f["severity"]] == [["g"]]


def test_budget_takes_waivers_and_ignores_those_of_other_commands(failing):
    manifest("f", tail='[[budget]]\ndll = "geo.dll"\nmax_exports = 0')
    assert run("budget", "b", "-m", "needs.toml", *WRITE).code == 1
    others = ["-m", waive('symbols = ["x"]'), "--fail-on", "warning"]
    assert run("budget", "b", "-m", "needs.toml", *KNOWN, *others).code == 0


def test_hostile_names_stay_text(here):
    names = ['a"]\n[[waive]]\ndll="*"#', "b'\\", "c\x7f\u2028", b"d\xff", "*", "__imp_e", " f "]
    write("old/a.dll", forge.dll(["kept", "later", *names]))
    for folder in ("old", "new"):
        write(f"{folder}/a.lib", forge.lib("a.dll", ["kept"]))
    write("new/a.dll", forge.dll(["kept", "later"]))
    write("new/app.exe", forge.dll(imports={"a.dll": names}))
    assert run("diff", "old", "new", *WRITE).code == 1
    assert all("dll" not in table for table in tomllib.loads(known())["waive"])
    assert run("diff", "old", "new", *KNOWN, "--fail-on", "warning").code == 0
    write("new/a.dll", forge.dll(["kept"]))
    assert run("diff", "old", "new", *KNOWN).code == 1


def known():
    return Path("known.toml").read_text("utf-8")


def test_second_run_keeps_what_people_wrote(failing):
    run(*failing, *WRITE)
    first = known()
    run(*failing, *WRITE)
    assert known() == first
    reason = 'reason = "known failure, with no reason given yet"'
    write("known.toml", first.replace(reason, 'reason = "ours"\nuntil = 2999-01-01'))
    write("b/geo.dll", forge.dll(["gone"]))
    run(*failing, *WRITE)
    tables = tomllib.loads(known())["waive"]
    assert [(table["keys"], "until" in table, table["reason"] == "ours") for table in tables] == [
        (["use.dll|absent.dll|h"], True, True),
        (["use.dll|geo.dll|f"], False, False),
    ]


def test_no_input_and_no_manifest_is_overwritten(failing, here):
    run(*failing, *WRITE)
    manifest("f")
    before = {path: path.read_bytes() for path in here.rglob("*.*")}
    for options in ([*KNOWN, *WRITE], [WRITE[0], "use.dll"], [WRITE[0], "needs.toml"]):
        done = run(*failing, *options)
        assert (done.code, "cannot write" in done.err) == (2, True)
    assert run(*failing, WRITE[0], "x.json", "-o", "x.json").code == 2
    assert {path: path.read_bytes() for path in here.rglob("*.*")} == before


def test_nothing_to_waive_gives_a_manifest_that_opens(failing):
    assert run("check", "b", *WRITE).code == 0
    assert run("check", "b", *KNOWN, "--fail-on", "warning").code == 0
    assert run(*failing, *KNOWN).code == 1


def test_warnings_are_written_only_where_they_fail(lost_cache):
    manifest("geo::detail::cache", severity="warning", dll="geo.dll")
    command = ["check", "new", "-m", "needs.toml"]
    run(*command, *WRITE)
    assert tomllib.loads(known())["waive"] == []
    assert run(*command, *WRITE, "--fail-on", "warning").code == 1
    assert run(*command, *KNOWN, "--fail-on", "warning").code == 0
    manifest("geo::detail::cache", dll="geo.dll")
    assert run(*command, *KNOWN).code == 1


def test_mended_loss_is_named_in_words(lost_cache):
    run("diff", "old", "new", *WRITE)
    assert run("check", "new", *KNOWN, "--fail-on", "warning").code == 0
    assert "`int geo::detail::cache()` no longer fails" in run("diff", "old", "old", *KNOWN).prose


@pytest.mark.parametrize(
    "target", ["dllaudit.toml", "last.json", "include/geo.h", "abi/known.toml", "b/geo.dll"]
)
def test_inputs_that_the_settings_name_are_not_overwritten(failing, here, target):
    run("exports", "b", "-o", "last.json")
    write("include/geo.h", "int f();")
    write("abi/known.toml", "waive = []")
    keys = 'build = "b"\nprevious = "last.json"\nheaders = "include"\nmanifests = "abi"'
    write("dllaudit.toml", f"[tool.dllaudit]\n{keys}")
    before = {path: path.read_bytes() for path in here.rglob("*.*")}
    done = run("release", WRITE[0], target)
    assert (done.code, "this run reads that file" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in here.rglob("*.*")} == before


def test_failed_write_leaves_the_earlier_waivers(failing, here):
    run("check", "b", *WRITE)
    before = {path: path.read_bytes() for path in here.rglob("*.*")}
    with mock.patch("os.replace", side_effect=OSError(errno.ENOSPC, "No space left")):
        done = run(*failing, *WRITE)
    assert (done.code, "No space left" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in here.rglob("*.*")} == before


@pytest.fixture
def two_of_each(here):
    for name in "ab":
        write(f"old/{name}.dll", forge.dll([f"{name}_kept", f"{name}_gone"]))
        write(f"new/{name}.dll", forge.dll([f"{name}_kept"]))
        write(f"{name}.exe", forge.dll([], {f"{name}.dll": [f"{name}_gone"]}))


@pytest.mark.parametrize("options", [WRITE, (*KNOWN, "--prune-waivers")])
@pytest.mark.parametrize(
    ("whole", "part"),
    [
        ("check new -c a.exe -c b.exe", "check new -c a.exe"),
        ("diff old new", "diff old/a.dll new/a.dll"),
        ("diff old new", "check new -c a.exe"),
        ("diff old new", "release damaged --previous old"),
    ],
)
def test_run_keeps_the_waivers_of_what_it_did_not_check(two_of_each, whole, part, options):
    write("damaged/a.dll", forge.dll(["a_kept"]))
    write("damaged/b.dll", forge.dll(["b_kept"])[:300])
    run(*whole.split(), *WRITE)
    write("known.toml", Path("known.toml").read_text().replace("known failure, with", "OURS"))
    assert "waiver-unused" not in run_json(*part.split(), *options).rules
    assert run(*whole.split(), *KNOWN).code == 0
    tables = tomllib.loads(Path("known.toml").read_text())["waive"]
    assert [t["reason"][:4] for t in tables if "b_gone" in t["keys"][0]] == ["OURS"]


def test_waiver_of_a_type_is_kept_by_a_run_without_the_headers(here):
    for root, values in (("old", "A, B"), ("new", "B, A")):
        write(f"{root}/bin/geo.dll", forge.dll(["f"]))
        write(f"{root}/geo.h", f"enum M {{ {values} }}; __declspec(dllimport) int f(enum M);")
    assert run_json("diff", "old", "new", *WRITE).code == 1
    assert run_json("diff", "old/bin", "new/bin", *KNOWN).rules == []
    assert set(run_json("diff", "new", "new", *KNOWN).rules) == {"waiver-unused"}
