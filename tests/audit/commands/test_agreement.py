"""The commands agree with each other, and with how a random build was made and broken."""

import re
from collections import defaultdict

import pytest

from tests.support import forge
from tests.support.agreement import (
    assert_commands_agree,
    assert_problems_agree,
    assert_snapshots_agree,
)
from tests.support.cli import run, run_json, write
from tests.support.generated import (
    FIRST_ORDINAL,
    HARMFUL,
    HARMLESS,
    generate,
    with_names_reversed,
)
from tests.support.outcomes import build_faults, consumer_load, expected

SEEDS = range(120)


def _entry(export):
    if not export.in_dll:
        return None, None
    target = forge.DATA if export.is_data else forge.CODE
    name = None if export.is_nameless else export.name
    return name, export.forwarder if export.forward else target


def _offer(export):
    if export.is_nameless:
        return export.name, export.ordinal
    return export.name, forge.DATA if export.is_data else forge.CODE


def _image(binary):
    imports = defaultdict(list)
    for dll, symbol in binary.imports:
        imports[dll].append(symbol)
    entries = [_entry(export) for export in binary.exports]
    image = forge.dll(entries, imports, machine=binary.machine, base=FIRST_ORDINAL)
    return image if binary.is_sorted else with_names_reversed(image)


def _write(case):
    """Returns the consumer."""
    for folder, build in (("old", case.old), ("new", case.new)):
        for binary in build.values():
            if binary.is_shipped:
                write(f"{folder}/bin/{binary.name}", _image(binary))
            if case.has_libraries and binary.exports:
                offers = [_offer(export) for export in binary.exports if export.in_library]
                library = forge.lib(binary.name, offers, binary.machine)
                write(f"{folder}/lib/{binary.stem}.lib", library)
    if case.is_object:
        names = [f"__imp_{use.name}" for use in case.uses]
        return write("app/app.obj", forge.obj(["start"], names))
    return write("app/app.exe", _image(case.program))


@pytest.mark.parametrize("seed", SEEDS)
def test_commands_agree(here, seed):
    case = generate(seed)
    assert_commands_agree(case, "old", "new", _write(case))


def _needs(case, kind):
    """The options for the consumer itself, for its manifest, or for a manifest with only a ban."""
    consumer = _write(case)
    if kind == "consumer":
        return "-c", consumer
    if kind == "manifest":
        assert run("capture", consumer, "--provider", "old", "-o", "app.toml").code == 0
        return "-m", "app.toml"
    return "-m", write("ban.toml", 'schema = 1\n[[forbid]]\nsymbols = ["nothing"]\n')


@pytest.mark.parametrize("kind", ["consumer", "manifest", "ban"])
@pytest.mark.parametrize("seed", SEEDS[:25])
def test_commands_report_the_same_problems(here, seed, kind):
    assert_problems_agree("old", "new", *_needs(generate(seed), kind))


@pytest.mark.parametrize("seed", SEEDS[:20])
def test_snapshot_has_the_problems_of_its_build(here, seed):
    assert_snapshots_agree("old", "new", *_needs(generate(seed), "consumer"))


@pytest.mark.parametrize("seed", SEEDS[:30])
def test_sound_build_gives_no_finding(here, seed):
    case = generate(seed)
    consumer = _write(case)
    done = run_json("release", "old", "-c", consumer)
    is_sound = not build_faults(case.old) and not consumer_load(case, case.old).faults
    assert (done.code == 0, done.rules == []) == (is_sound, is_sound)


def test_the_seeds_reach_every_change_and_outcome():
    cases = [generate(seed) for seed in SEEDS]
    outcomes = [expected(case) for case in cases]
    alone = {case.changes[-1] for case in cases if case.changes and not expected(case).diff}
    assert alone >= {change.__name__ for change in HARMFUL}
    harmless = {name for case in cases if expected(case).release for name in case.changes}
    assert harmless >= {change.__name__ for change in HARMLESS}
    for command in ("check", "consumer_deps", "build_deps", "diff", "release"):
        verdicts = [getattr(outcome, command) for outcome in outcomes]
        assert min(verdicts.count(True), verdicts.count(False)) > len(SEEDS) / 5
    assert any(outcome.check and outcome.absent for outcome in outcomes)
    assert any(outcome.diff and not outcome.release for outcome in outcomes)


@pytest.mark.parametrize("command", ["check", "matrix", "release"])
def test_fault_of_the_build_fails_with_only_a_ban(here, command):
    write("b/a.dll", forge.dll(["f"]))
    write("b/other.dll", forge.dll(["g"], {"a.dll": ["gone"]}))
    ban = write("ban.toml", 'schema = 1\n[[forbid]]\nsymbols = ["nothing"]\n')
    done = run(command, "b", "-m", ban)
    assert (done.code, "import-not-found" in done.out) == (1, True)


def test_one_import_is_one_failure(here):
    write("b/geo.dll", forge.dll(["f"]))
    write("plug.dll", forge.dll(["run"], {"geo.dll": ["f", "geo_gone"]}))
    out = run("deps", "plug.dll", "b").out
    assert len(re.findall("^FAIL [a-z]", out, re.MULTILINE)) == 1
    assert out.startswith("FAIL  Found 1 missing symbol.")


def test_matrix_knows_from_one_build_what_an_ordinal_stood_for(here):
    write("old/geo.dll", forge.dll(["area", "volume"]))
    write("new/geo.dll", forge.dll(["volume", "area"]))
    write("app.exe", forge.dll(imports={"geo.dll": [1]}))
    assert run("diff", "old", "new", "-c", "app.exe").code == 1
    cells = run_json("matrix", "old", "new", "-c", "app.exe").json["cells"]
    assert [cell["passed"] for cell in cells] == [True, False]
