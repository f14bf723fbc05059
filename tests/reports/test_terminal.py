"""Every report opens with one short verdict, cuts no word, and says each thing once."""

import shutil

import pytest

import dllaudit
from dllaudit.reports.outcomes import render_outcome
from tests.support import forge, wheels
from tests.support.cli import (
    PLUGIN,
    PLUGIN_LOG,
    PLUGIN_MANIFEST,
    SAMPLES,
    V1,
    V2,
    manifest,
    run,
    write,
)
from tests.support.reading import assert_reads_well

pytestmark = pytest.mark.usefixtures("here")

LONG = "a_very_long_name_" * 6
DRAW = SAMPLES / "draw"


@pytest.mark.parametrize(
    "arguments",
    [
        ("check", V1),
        ("check", V2, "-m", PLUGIN_MANIFEST),
        ("check", V2, "--headers", V2.parent / "include"),
        ("explain", PLUGIN_LOG, V2),
        ("deps", "plugin", "--env", SAMPLES / "env"),
        ("diff", V1, V2, "-c", PLUGIN),
        ("diff", DRAW / "1.0", DRAW / "1.1"),
        ("release", V2, "--previous", V1, "--allow", "major"),
        ("matrix", V1, V2, "-c", PLUGIN),
        ("headers", V2.parent / "include", "--build", V2),
        ("budget", V1, "--drop", "geo::Box::*", "-c", PLUGIN),
    ],
    ids=lambda arguments: arguments[0],
)
def test_the_samples_read_well(arguments):
    assert_reads_well(run(*arguments).out)


@pytest.mark.parametrize(
    "line",
    [
        "check {new} -c {user}",
        "check {old} -c {user}",
        "deps {user} {new}",
        "diff {old} {new}",
        "diff {old} {new} -c {user}",
        "diff {old} {old} -c {user}",
        "release {new} --previous {old}",
        "matrix {old} {new} -c {user}",
        "budget {old}",
        "budget {old} --drop {long}*",
        "find {long} {old}",
        "find other_{long} {old}",
        "exports {old}",
    ],
)
def test_long_names_and_paths_read_well(line):
    old, new = (f"?{LONG}@@YAXPEAU{LONG}x@@PEAU{LONG}y@@{last}@Z" for last in "HI")
    paths = {"old": "old", "new": "new", "user": f"{LONG}.exe", "long": LONG}
    write(f"old/{LONG}.dll", forge.dll([old]))
    write(f"new/{LONG}.dll", forge.dll([new]))
    write(paths["user"], forge.dll(imports={f"{LONG}.dll": [old]}))
    done = run(*line.format(**paths).split())
    assert done.code in (0, 1), done.err
    assert_reads_well(done.out)


def test_symbols_that_would_fold_alike_are_shown_whole():
    names = [f"?get@?$Single@U{LONG}{last}@@@@SAXXZ" for last in "xy"]
    write("old/kit.dll", forge.dll([*names, "kept"]))
    write("new/kit.dll", forge.dll(["kept"]))
    done = run("diff", "old", "new")
    assert all(f"Single<{LONG}{last}>::get()" in done.out for last in "xy")


def test_warnings_that_fail_a_run_are_its_only_verdict():
    shutil.copytree(V1, "bin")
    write("bin/broken.dll", b"MZ")
    needs = manifest("geo::perimeter")
    assert run("check", "bin", "-m", needs).out.startswith(
        "PASS  Found no errors, but 1 warning.\n"
    )
    done = run("check", "bin", "-m", needs, "--fail-on", "warning")
    assert done.out.startswith("FAIL  Found 1 warning, and --fail-on allows none.\n")


def test_an_inserted_enumerator_is_one_short_table():
    names = [f"MODE_{letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
    for folder, members in (("old", names), ("new", [names[0], "MODE_FRESH", *names[1:]])):
        write(f"{folder}/kit.dll", forge.dll(["kit_set"]))
        header = (
            f"enum Mode {{ {', '.join(members)} }};\n__declspec(dllexport) int kit_set(enum Mode);"
        )
        write(f"{folder}/include/kit.h", header)
    out = run("diff", "old", "new").out
    assert "MODE_FRESH" in out and "15 moved" in out
    assert out.count("went from") == 1 and len(out.splitlines()) <= 22
    assert run("diff", "old", "new", "--all").out.count("went from") == 19


def test_a_checklist_leaves_out_what_cannot_apply():
    out = run("release", V1).out
    assert "[ ] Nothing public was lost" in out
    assert not any(word in out for word in ("forbidden", "Waivers", "artifacts agree"))
    steps = run("release", V1, "-f", "json").json["checklist"]
    assert {"forbidden", "waivers", "artifacts"} <= {step["id"] for step in steps}


def test_an_allowed_loss_has_a_mark_of_its_own():
    assert (
        "[~] What was lost is allowed"
        in run("release", V2, "--previous", V1, "--allow", "major").out
    )


def test_the_export_limit_is_left_to_the_authors_of_the_library():
    write("bin/big.dll", forge.dll([f"f{number}" for number in range(64_000)]))
    write("app.exe", forge.dll(imports={"big.dll": ["f1"]}))
    audit = dllaudit.check("bin", consumers=["app.exe"])
    assert "warning" not in render_outcome(audit, "text", "error")
    assert "near-export-limit" not in render_outcome(audit, "text", "error")
    assert "near-export-limit" in render_outcome(audit, "text", "warning")
    assert "near-export-limit" in run("check", "bin").out


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("old", "new", "dll"),
    [
        ("pyarrow-19.0.1", "pyarrow-20.0.0", "pyarrow/arrow.dll"),
        ("torch-2.1.0", "torch-2.5.1", "torch/lib/c10.dll"),
        ("torch-2.1.0", "torch-2.5.1", "torch/lib/torch_python.dll"),
    ],
)
def test_real_wheels_read_well(old, new, dll):
    outcome = dllaudit.diff(*(wheels.unpacked(name) / dll for name in (old, new)))
    assert not outcome.passed
    for name in ("text", "markdown"):
        assert_reads_well(render_outcome(outcome, name, "error"))
