"""A written waiver covers nothing worse, and writing the file again loses nothing."""

import codecs
import tomllib
from pathlib import Path

import pytest

from tests.support import forge
from tests.support.cli import manifest, run, run_json, write
from tests.support.type_pairs import stored

WRITE, KNOWN = ("--write-waivers", "known.toml"), ("-m", "known.toml")
DIFF = ("diff", "old", "new")
REASON = '"known failure, with no reason given yet"'
F_INT, F_LONG = "?f@@YAXH@Z", "?f@@YAXJ@Z"


def known():
    return Path("known.toml").read_text("utf-8")


def adopt(*command):
    assert run(*command, *WRITE).code == 1
    assert run(*command, *KNOWN).code == 0


def without_limits():
    """Make the file what version 0.1 would have saved."""
    limits = ("machine", "flavour", "importers", "status", "severity", "old", "new")
    lines = (line for line in known().splitlines(True) if line.split(" =")[0] not in limits)
    write("known.toml", "".join(lines).replace("#: ", "# "))


def assert_only_limits_stop(*command):
    done = run(*command, *KNOWN)
    assert (done.code, "no longer fails" in done.prose) == (1, False)
    without_limits()
    assert run(*command, *KNOWN).code == 0


@pytest.mark.parametrize(("folder", "machine"), [("arm64", "arm64"), ("Debug", "x64")])
def test_not_another_copy(here, folder, machine):
    write(f"old/{folder}/geo.dll", forge.dll(["f", "g"], machine=machine))
    write(f"new/{folder}/geo.dll", forge.dll(["f"], machine=machine))
    for build in ("old", "new"):
        write(f"{build}/bin/geo.dll", forge.dll(["f", "g"]))
    adopt(*DIFF)
    write("new/bin/geo.dll", forge.dll(["f"]))
    assert_only_limits_stop(*DIFF)


@pytest.mark.parametrize("dll", [{}, {"dll": "geo.dll"}, {"dll": "absent.dll"}])
def test_not_a_need_on_another_machine(here, dll):
    write("arm/geo.dll", forge.dll(["f"], machine="arm64"))
    write("x64/geo.dll", forge.dll(["f"]))
    needs = ("-m", manifest("gone", **dll))
    adopt("check", "arm", *needs)
    assert_only_limits_stop("check", "x64", *needs)


@pytest.mark.parametrize("command", ["release", "deps"])
def test_not_another_importer(here, command):
    write("b/core.dll", forge.dll(["f"]))
    write("b/plugin.dll", forge.dll(["p"], imports={"libpq.dll": ["connect"]}))
    adopt(command, "b")
    write("b/core.dll", forge.dll(["f"], imports={"libpq.dll": ["connect"]}))
    assert_only_limits_stop(command, "b")


def test_not_another_value(here):
    for path, content in stored("enumerator_inserted").items():
        write(path, content() if callable(content) else content)
    adopt(*DIFF)
    # The same enumerator goes back to its earlier value.
    back = ("diff", "new", "old")
    findings = run_json(*back, *KNOWN).json["findings"]
    keys = {key for table in tomllib.loads(known())["waive"] for key in table["keys"]}
    assert keys <= {finding["key"] for finding in findings if finding["severity"] == "error"}
    without_limits()
    findings = run_json(*back, *KNOWN).json["findings"]
    assert keys == {finding["key"] for finding in findings if finding["waived"]}


@pytest.mark.parametrize("command", [DIFF, ("check", "new", "-c", "use.dll")])
def test_not_a_removal_where_it_excused_a_change(here, command):
    write("old/geo.dll", forge.dll(["g", F_INT]))
    write("new/geo.dll", forge.dll(["g", F_LONG]))
    write("use.dll", forge.dll(imports={"geo.dll": [F_INT]}))
    adopt(*command)
    write("new/geo.dll", forge.dll(["g"]))
    assert_only_limits_stop(*command)


def test_a_change_where_it_excused_a_removal(here):
    write("old/geo.dll", forge.dll(["g", F_INT]))
    write("new/geo.dll", forge.dll(["g"]))
    adopt(*DIFF)
    write("new/geo.dll", forge.dll(["g", F_LONG]))
    assert run(*DIFF, *KNOWN).code == 0


def test_not_a_greater_overrun(here):
    command = ("budget", "b", "-m", write("m.toml", '[[budget]]\ndll = "geo.dll"\nmax_exports = 1'))
    write("b/geo.dll", forge.dll([*"abc"]))
    adopt(*command)
    write("b/geo.dll", forge.dll([*"ab"]))
    assert run(*command, *KNOWN).code == 0
    write("b/geo.dll", forge.dll([*"abcd"]))
    assert_only_limits_stop(*command)


@pytest.fixture
def lost(here):
    write("old/geo.dll", forge.dll(["f", "g", "h"]))
    write("new/geo.dll", forge.dll(["f"]))
    adopt(*DIFF)


def test_a_waiver_for_one_importer_does_not_excuse_a_loss_for_all(lost):
    write("known.toml", known().replace("[[waive]]", '[[waive]]\nimporters = ["plugin.dll"]'))
    assert run(*DIFF, *KNOWN).code == 1


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('machine = "amd64"', "'machine' must be 'x86', 'x64'"),
        ('flavour = "Debug"', "'flavour' must be 'debug' or 'release'"),
        ('flavor = "debug"', "unknown key 'flavor'; did you mean 'flavour'?"),
        ('importers = "a.dll"', "'importers' must be a list"),
        ("importers = []", "'importers' is empty"),
        ('status = "gone"', "'status' must be 'changed'"),
        ('severity = "note"', "'severity' must be"),
        ("old = 1.5", "'old' must be a whole number, or a string"),
        ("new = true", "'new' must be a whole number, or a string"),
    ],
)
def test_mistake_in_a_limit(lost, line, said):
    done = run(*DIFF, "-m", write("w.toml", f'[[waive]]\nreason = "r"\ndll = "a"\n{line}'))
    assert (done.code, f"w.toml:4: {said}" in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    "content",
    [
        'schema = 1\n[public]\nexclude = ["a::*" "b::*"]\n',
        "Notes, and no TOML at all.\n",
        '[[waive]]\nkey = "k"\nraeson = "r"\n',
        '[[waive]]\nkey = "k"\nreason = "r"\nsymbols = ["geo::*"]\n',
        bytes(range(256)),
    ],
)
def test_file_that_it_cannot_carry_over_is_refused(lost, content):
    before = write("known.toml", content).read_bytes()
    done = run(*DIFF, *WRITE)
    assert (done.code, "known.toml" in done.err) == (2, True)
    assert Path("known.toml").read_bytes() == before


def commented():
    text = known().replace("[[waive]]", "# agreed in March\n[[waive]]  # by the team")
    text = text.replace(REASON, '"Сборка"  # ticket 12')
    text = text.replace('  "export|geo.dll|g",', '  # ask Ann\n  "export|geo.dll|g",  # unused')
    return f"# Сборка для выпуска\n{text}\n# the end\n"


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (b"", "cp1251"),
        (b"", "utf-16-le"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_same_failures_leave_an_edited_file_as_it_is(lost, mark, encoding, newline):
    edited = mark + commented().replace("\n", newline).encode(encoding)
    write("known.toml", edited)
    assert run(*DIFF, *WRITE).code == 1
    assert Path("known.toml").read_bytes() == edited


@pytest.mark.parametrize("exports", [["g"], ["f", "g", "h"]])
def test_comments_outlive_their_entries(lost, exports):
    write("known.toml", commented())
    write("new/geo.dll", forge.dll(exports))
    run(*DIFF, *WRITE)
    for text in ("agreed in March", "by the team", "ticket 12", "ask Ann", "unused", "the end"):
        assert known().count(f"# {text}\n") == 1
    assert "removed: g" not in known()
    assert run(*DIFF, *KNOWN, "--fail-on", "warning").code == 0


def test_file_of_version_0_1_gains_limits_and_keeps_its_reason(lost):
    write("known.toml", known().replace(REASON, '"ours"'))
    expected = known()
    without_limits()
    run(*DIFF, *WRITE)
    assert known() == expected


def test_expired_waiver_stays_expired(lost):
    write("known.toml", known().replace(REASON, '"for now"\nuntil = 2020-01-01'))
    done = run(*DIFF, *WRITE)
    assert "The waivers of 2 failures have expired" in done.err
    done = run_json(*DIFF, *KNOWN)
    assert (done.code, set(done.rules)) == (1, {"waiver-expired"})
    assert not any(loss["waived"] for loss in done.json["losses"])
