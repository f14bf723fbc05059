"""Every report tells apart the copies of a DLL in trees of Visual Studio, vcpkg and NuGet."""

import base64
import re
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import forge
from tests.support.cli import manifest, run, run_json, write

# Folder, machine and flavour. In the new build, the first two copies are the broken ones.
TREES = {
    "visual-studio": [
        ("x64/Debug", "x64", "debug"),
        ("ARM64/Release", "arm64", "release"),
        ("x64/Release", "x64", "release"),
        ("ARM64/Debug", "arm64", "debug"),
    ],
    "vcpkg": [
        ("x64-windows/debug/bin", "x64", "debug"),
        ("arm64-windows/bin", "arm64", "release"),
        ("x64-windows/bin", "x64", "release"),
        ("arm64-windows/debug/bin", "arm64", "debug"),
    ],
    "nuget": [
        ("runtimes/win-x64/native", "x64", "release"),
        ("runtimes/win-arm64/native", "arm64", "release"),
        ("runtimes/win-x86/native", "x86", "release"),
    ],
}
COMMANDS = {
    "check": ["check", "new", "-m", "needs.toml"],
    "diff": ["diff", "old", "new"],
    "release": ["release", "new", "--previous", "old"],
    "matrix": ["matrix", "old", "new", "-m", "needs.toml"],
    "budget": ["budget", "new", "-m", "needs.toml"],
}
OLD_EXPORTS = ["keep", "lost", "?f@@YAXH@Z"]
NEW_EXPORTS = ["keep", "fresh", "another", "?f@@YAXN@Z"]


@pytest.fixture(params=TREES)
def tree(request, here):
    for position, (folder, machine, _) in enumerate(TREES[request.param]):
        write(f"old/{folder}/core.dll", forge.dll(OLD_EXPORTS, machine=machine))
        exports = NEW_EXPORTS if position < 2 else OLD_EXPORTS
        write(f"new/{folder}/core.dll", forge.dll(exports, machine=machine))
    manifest("keep", "lost", tail='[[budget]]\ndll = "core.dll"\nmax_exports = 3')
    return TREES[request.param]


def labels(tree):
    """The last two folders of each copy, which are enough in these trees but for vcpkg's debug."""
    return ["/".join([*folder.split("/")[-2:], "core.dll"]) for folder, _, _ in tree]


def fingerprints(*arguments):
    results = run(*arguments, "-f", "sarif").json["runs"][0]["results"]
    return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results]


def copy_of(record):
    return record["machine"], record["flavour"], Path(record["path"]).as_posix()


@pytest.mark.parametrize("command", COMMANDS)
def test_json_names_the_broken_copies(tree, command):
    document = run_json(*COMMANDS[command]).json
    records = [
        record
        for part in (document, *document.get("cells", ()))
        for field in ("results", "findings", "losses")
        for record in part.get(field, ())
        if record["severity"] == "error"
    ]
    named = {copy_of(copy) for record in records for copy in record.get("copies", [record])}
    assert named == {(m, flavour, f"new/{folder}/core.dll") for folder, m, flavour in tree[:2]}


@pytest.mark.parametrize("name", ["text", "markdown", "sarif", "junit", "github", "msbuild"])
@pytest.mark.parametrize("command", COMMANDS)
def test_reports_name_the_broken_copies(tree, command, name):
    report = re.sub(r"\\+", "/", run(*COMMANDS[command], "--all", "-f", name).out)
    assert [label for label in labels(tree)[:2] if label not in report] == []


def test_html_filters_by_copy(tree):
    page = run(*COMMANDS["diff"], "-f", "html").out
    packed = re.search(r'<template id="data">(.*)</template>', page)[1]
    facets = zlib.decompress(base64.b64decode(packed)).decode().partition('"facets"')[2]
    assert [label for label in labels(tree)[:2] if label not in facets] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_no_fingerprint_or_case_needs_a_counter(tree, command):
    assert {mark.rpartition(":")[2] for mark in fingerprints(*COMMANDS[command])} == {"1"}
    cases = ElementTree.fromstring(run(*COMMANDS[command], "-f", "junit").out).iter("testcase")
    assert [case.get("name") for case in cases if case.get("name").endswith(" (2)")] == []


def test_a_fingerprint_stays_when_another_copy_is_mended(tree):
    before = set(fingerprints(*COMMANDS["diff"]))
    marks = []
    for folder, machine, _ in tree[:2]:
        write(f"new/{folder}/core.dll", forge.dll(OLD_EXPORTS, machine=machine))
        marks.append(set(fingerprints(*COMMANDS["diff"])))
        write(f"new/{folder}/core.dll", forge.dll(NEW_EXPORTS, machine=machine))
    assert marks[0].isdisjoint(marks[1])
    assert marks[0] | marks[1] == before


def test_notes_name_copies_unless_all_changed(tree):
    def lines(word):
        notes = run(*COMMANDS["diff"], "--notes").out
        return [line for line in notes.splitlines() if word in line]

    for (line,) in (lines("`lost`"), lines("is now")):
        assert line.count("core.dll") == 2
        assert [label for label in labels(tree)[:2] if label not in line] == []
    for folder, machine, _ in tree:
        write(f"new/{folder}/core.dll", forge.dll(NEW_EXPORTS, machine=machine))
    assert lines("`lost`") == ["- `lost` (core.dll)"]
    assert lines("is now") == ["  - `void f(int)` is now `void f(double)`"]


def test_an_absent_dll_is_named_with_its_importers_machine_and_flavour(tree):
    for folder, machine, _ in tree[:2]:
        write(f"new/{folder}/core.dll", forge.dll([], {"absent.dll": ["f"]}, machine=machine))
    report = run("deps", "new").prose
    for _, machine, flavour in tree[:2]:
        assert f"absent.dll ({machine}, {flavour}) is not among the inputs" in report
    assert len({mark.partition(":")[0] for mark in fingerprints("deps", "new")}) == 2


def test_find_names_each_copy(tree):
    matches = run_json("find", "fresh", "new").json["matches"]
    expected = {(m, flavour, f"new/{folder}/core.dll") for folder, m, flavour in tree[:2]}
    assert set(map(copy_of, matches)) == expected
    report = run("find", "fresh", "new").out.replace("\\", "/")
    assert [path for _, _, path in expected if path not in report] == []


def test_a_release_tells_its_artifacts_apart(here):
    for machine in ("x64", "arm64"):
        write(f"old/{machine}/core.dll", forge.dll(["keep", "lost"], machine=machine))
        write(f"new/{machine}/core.dll", forge.dll(["keep"], machine=machine))
    arguments = ["release", "new/x64", "new/arm64", "--previous", "old"]
    report = run(*arguments).prose
    assert "Removed from x64/core.dll." in report
    assert "Removed from arm64/core.dll." in report
    assert len({mark.partition(":")[0] for mark in fingerprints(*arguments)}) == 2
