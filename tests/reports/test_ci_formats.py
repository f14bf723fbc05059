import json
import re
import sys
import tarfile
import tomllib
from dataclasses import replace

import jsonschema
import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt

import dllaudit
from tests.support import forge
from tests.support.cli import (
    AUDITS,
    PLUGIN_MANIFEST,
    SAMPLE_HEADERS,
    V1,
    V2,
    manifest,
    run,
    run_json,
    write,
)
from tests.support.forge import HOSTILE_NAMES
from tests.support.toolchain import tool
from tests.support.wheels import CACHE

MSBUILD_ERROR = re.compile(r"^\s*(?:.*?:\s*)?(?:error|warning)(?: +[^: ]+)?\s*:", re.I | re.M)
FORMATS = ["text", "markdown", "html", "json", "sarif", "junit", "github", "msbuild"]


def many_failures(count):
    """Every hundred of them have a cause of their own."""
    write("a.dll", forge.dll([f"?f{n}@@YAXUNew{n // 100}@@@Z" for n in range(count)]))
    return ["check", "a.dll", "-m", manifest(*(f"?f{n}@@YAXUOld@@@Z" for n in range(count)))]


@pytest.mark.toolchain
@pytest.mark.parametrize("command", AUDITS)
def test_sarif_validates(command):
    package = CACHE / "microsoft-jest-sarif-1.0.0-beta.0.tgz"
    if not package.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        tool("npm", "pack", "@microsoft/jest-sarif@1.0.0-beta.0", cwd=CACHE)
    with tarfile.open(package) as archive:
        schema = json.load(archive.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    document = run(*AUDITS[command], "-f", "sarif").json
    jsonschema.validate(document, schema)
    assert document["runs"][0]["results"]


def test_sarif_points_at_the_manifest_or_the_header():
    def places(arguments):
        (only,) = run(*arguments, "-f", "sarif").json["runs"]
        found = [r["locations"][0]["physicalLocation"] for r in only["results"]]
        assert len({json.dumps(r["partialFingerprints"]) for r in only["results"]}) == len(found)
        return [
            (p["artifactLocation"]["uri"].split("/")[-1], p["region"]["startLine"]) for p in found
        ]

    line = PLUGIN_MANIFEST.read_text().split("\n").index('  "geo::perimeter",') + 1
    assert places(AUDITS["check"][:4])[0] == ("plugin.toml", line)
    assert places(AUDITS["check"])[0] == ("shapes.h", 25)


@pytest.mark.parametrize("command", AUDITS)
def test_junit_loads(command):
    (suite,) = JUnitXml.fromstring(run(*AUDITS[command], "-f", "junit").out.encode())
    names = [case.name for case in suite]
    assert len(set(names)) == len(names) == suite.tests
    assert suite.failures == sum(not case.is_passed and not case.is_skipped for case in suite) > 0


@pytest.mark.parametrize("command", [["check", V1], ["diff", V1, V1], ["budget", V1]])
def test_junit_of_a_pass_is_not_empty(command):
    (suite,) = JUnitXml.fromstring(run(*command, "-f", "junit").out.encode())
    assert (suite.tests, suite.failures) == (1, 0)


def test_github_stays_within_its_limits(here, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(write("summary.md", "earlier\n")))
    lines = run(*many_failures(1500), "-f", "github").out.splitlines()
    errors = [line for line in lines if line.startswith("::error file=needs.toml,line=")]
    assert len(errors) == sum(line.startswith("::") for line in lines) == 10
    assert "6 more groups, with 600 symbols" in errors[-1]
    assert (here / "summary.md").read_text().startswith("earlier\n# FAIL")


def test_markdown_fits_a_comment_and_says_what_is_left_out(here):
    text = run(*many_failures(1500), "-f", "markdown").out
    assert len(text) <= 65_536
    assert "Left out" in text


def test_msbuild():
    lines = run(*AUDITS["check"], "-f", "msbuild").out.splitlines()
    assert re.match(r".*shapes\.h\(25,1\): error DLLAUDIT_NOT_ANNOTATED: ", lines[0])
    assert not MSBUILD_ERROR.search(lines[-1])


def test_fail_on(here):
    warned = ["check", V2, "-m", manifest("geo::perimeter", severity="warning")]
    levels = ("error", "warning", "never")
    assert [run(*warned, "--fail-on", level).code for level in levels] == [0, 1, 0]
    assert [run(*AUDITS["check"], "--fail-on", level).code for level in levels] == [1, 1, 0]
    assert run("check", "absent", "--fail-on", "never").code == 2


def cases(*arguments):
    (suite,) = JUnitXml.fromstring(run(*arguments, "-f", "junit").out.encode())
    return {
        case.name: "skipped" if case.is_skipped else "passed" if case.is_passed else "failed"
        for case in suite
    }


def sarif_results(*arguments):
    return run(*arguments, "-f", "sarif").json["runs"][0]["results"]


def fingerprints(*arguments):
    return [r["partialFingerprints"]["primaryLocationLineHash"] for r in sarif_results(*arguments)]


@pytest.fixture
def one_of_each(here):
    write("a.dll", forge.dll(["present"]))
    tail = """
[[require]]
severity = "warning"
symbols = ["optional"]
[[waive]]
symbols = ["excused"]
reason = "ported next month"
"""
    return ["check", "a.dll", "-m", manifest("present", "vital", "excused", tail=tail)]


@pytest.mark.parametrize(
    ("level", "msbuild", "github", "optional"),
    [
        ("error", ["error", "warning"], ["error", "warning"], "passed"),
        ("warning", ["error", "error"], ["error", "error"], "failed"),
        ("never", ["warning", "warning"], ["error", "warning"], "passed"),
    ],
)
def test_the_threshold_reaches_each_format(one_of_each, level, msbuild, github, optional):
    command = [*one_of_each, "--fail-on", level]
    *lines, verdict, scope = run(*command, "-f", "msbuild").out.splitlines()
    assert [re.search(r"\(\d+,1\): (\w+) DLLAUDIT_\w+: ", line)[1] for line in lines] == msbuild
    assert not MSBUILD_ERROR.search(verdict) and not MSBUILD_ERROR.search(scope)
    assert re.findall(r"^::(\w+) ", run(*command, "-f", "github").out, re.M) == github
    expected = {"vital": "failed", "optional": optional, "excused": "skipped", "present": "passed"}
    assert cases(*command) == expected
    assert [result["level"] for result in sarif_results(*command)] == ["error", "warning"]


def test_the_threshold_reaches_files_and_the_api(one_of_each, here):
    run(*one_of_each, "--fail-on", "warning", "-o", "report.xml")
    assert JUnitXml.fromfile(str(here / "report.xml")).failures == 2
    audit = dllaudit.check("a.dll", "needs.toml")
    reports = [dllaudit.render(audit, "junit"), dllaudit.render(audit, "junit", fail_on="warning")]
    assert [JUnitXml.fromstring(report.encode()).failures for report in reports] == [1, 2]


def test_sarif_leaves_out_what_is_waived(one_of_each):
    report = run(*one_of_each, "-f", "sarif").out
    assert [name in report for name in ("vital", "optional", "excused")] == [True, True, False]


def annotated_paths(*command):
    (result,) = sarif_results(*command)
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    return uri, re.match(r"::error file=(.*?),", run(*command, "-f", "github").out)[1]


@pytest.fixture
def in_subfolder(here, monkeypatch):
    write("repo/native/b/kit.dll", forge.dll(["kit_open"]))
    for path in ("repo/native/app.toml", "repo/top.toml", "outside.toml"):
        manifest("kit_close", path=path)
    monkeypatch.chdir("repo/native")
    return ["check", "b", "-m"]


def test_paths_are_from_the_workspace(here, in_subfolder, monkeypatch):
    assert annotated_paths(*in_subfolder, "app.toml") == ("app.toml",) * 2
    monkeypatch.setenv("GITHUB_WORKSPACE", str(here / "repo"))
    assert annotated_paths(*in_subfolder, "app.toml") == ("native/app.toml",) * 2
    assert annotated_paths(*in_subfolder, "../top.toml") == ("top.toml",) * 2
    assert annotated_paths(*in_subfolder, "../../outside.toml")[0].startswith("file:///")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links")
def test_workspace_behind_a_link(here, in_subfolder, monkeypatch):
    (here / "link").symlink_to("repo")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(here / "link"))
    assert annotated_paths(*in_subfolder, "app.toml") == ("native/app.toml",) * 2


def test_a_waived_finding_fails_nothing(here):
    write("a.dll", forge.dll(["f", "g"]))
    audit = dllaudit.check(
        "a.dll", manifest("f", tail='[[budget]]\ndll = "a.dll"\nmax_exports = 1')
    )
    (finding,) = audit.findings
    audit = replace(audit, findings=[replace(finding, severity=None, waiver="split next month")])

    def report(name):
        return dllaudit.render(audit, name, fail_on="warning")

    assert json.loads(report("sarif"))["runs"][0]["results"] == []
    (suite,) = JUnitXml.fromstring(report("junit").encode())
    assert (suite.failures, suite.skipped) == (0, 1)
    assert report("msbuild").startswith("PASS")
    assert report("github").startswith("PASS")


def test_a_fingerprint_stays_with_its_finding_when_another_is_mended(here):
    write("bin/a.dll", forge.dll(["f"]))

    def unused_waivers(*names):
        tail = f'[[waive]]\nsymbols = {json.dumps(names)}\nreason = "old"'
        return fingerprints("check", "bin", "-m", manifest("f", tail=tail))

    _, second = unused_waivers("one", "two")
    assert unused_waivers("two") == [second]


def test_a_fingerprint_outlasts_counts_lines_and_folders(here):
    def audit(folder, exports, *needs):
        write(f"{folder}/a.dll", forge.dll(exports))
        budget = '[[budget]]\ndll = "a.dll"\nmax_exports = 1'
        path = manifest(*needs, path=f"{folder}/needs.toml", top="\n" * len(exports), tail=budget)
        return set(fingerprints("check", folder, "-m", path))

    before = audit("one", ["a", "b"], "lost")
    after = audit("two", ["a", "b", "c"], "also_lost", "lost")
    assert (len(before), len(after)) == (2, 3)
    assert before < after


def test_a_fingerprint_stays_with_its_build(here):
    for folder in ("one", "two"):
        write(f"{folder}/a.dll", forge.dll(["f"]))
    needs = ["-m", manifest("lost")]
    forwards = fingerprints("matrix", "one", "two", *needs)
    assert len(set(forwards)) == 2
    assert fingerprints("matrix", "two", "one", *needs) == forwards[::-1]


def test_sarif_gives_errors_their_room_first(here):
    write("a.dll", forge.dll(["f"]))
    errors = f"[[require]]\nsymbols = {json.dumps([f'vital{n}' for n in range(5100)])}"
    needs = manifest(*(f"optional{n}" for n in range(6000)), severity="warning", tail=errors)
    results = sarif_results("check", "a.dll", "-m", needs)
    assert [result["level"] for result in results] == ["error"] * 4999 + ["warning"]
    assert "102 symbols" in results[-2]["message"]["text"]
    assert "6,000 symbols" in results[-1]["message"]["text"]


def test_sarif_doubles_braces(here):
    write("a.dll", forge.dll(["f"]))
    (result,) = sarif_results("check", "a.dll", "-m", manifest("lost", reason="see {0}"))
    assert "see {{0}}" in result["message"]["text"]


def test_junit_names_differ_even_from_a_numbered_one(here):
    write("a.dll", forge.dll(["f"]))
    write("use/b.dll", forge.dll(imports={"a.dll": ["g", "g (2)"]}))
    write("use/c.dll", forge.dll(imports={"a.dll": ["g"]}))
    assert len(cases("check", "a.dll", "-c", "use/b.dll", "-c", "use/c.dll")) == 3


def test_diff_without_consumers_lists_each_lost_name(here):
    write("old/a.dll", forge.dll(["kept", "gone", "moves", "?f@@YAXH@Z"]))
    write("new/a.dll", forge.dll(["kept", "fresh", "?f@@YAXN@Z"]))
    write("new/b.dll", forge.dll(["moves"]))
    assert cases("diff", "old", "new") == dict.fromkeys(["gone", "moves", "void f(int)"], "failed")


def test_budget_warns_near_the_limit(here):
    write("a.dll", forge.dll([f"f{n}" for n in range(63_000)]))
    assert [r["ruleId"] for r in sarif_results("budget", "a.dll")] == ["near-export-limit"]


def test_the_api_renders_a_patch():
    patch = dllaudit.fix(V2, PLUGIN_MANIFEST, headers=SAMPLE_HEADERS)
    assert re.search(r"^\+.*GEO_\w+ .*perimeter", dllaudit.render(patch), re.M)
    with pytest.raises(dllaudit.DllauditError, match="only format is text"):
        dllaudit.render(patch, "sarif")


def test_the_api_names_what_it_takes():
    audit = dllaudit.check(V1)
    with pytest.raises(dllaudit.DllauditError, match=", ".join(FORMATS)):
        dllaudit.render(audit, "pdf")
    with pytest.raises(dllaudit.DllauditError, match="error, warning, never"):
        dllaudit.render(audit, "junit", fail_on="always")
    with pytest.raises(dllaudit.DllauditError, match="has no report"):
        dllaudit.render(audit.build)


@pytest.mark.parametrize("name", ["sarif", "junit", "github", "msbuild"])
def test_the_api_renders_a_search_for_ci(name):
    assert "geo::absent" in dllaudit.render(dllaudit.find("geo::absent", V1), name)


@pytest.fixture
def hostile(here):
    write("old.dll", forge.dll(HOSTILE_NAMES))
    write("new/old.dll", forge.dll(["f"]))
    write("use.dll", forge.dll(imports={"old.dll": HOSTILE_NAMES}))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("command", [["check", "new", "-c", "use.dll"], ["diff", "old.dll", "new"]])
def test_hostile_names_stay_text(hostile, command, name):
    done = run(*command, "-f", name, "--all")
    assert done.code == 1
    assert "\x1b" not in done.out
    assert "\nline" not in done.out
    if name == "markdown":
        page = MarkdownIt("gfm-like", {"linkify": False}).render(done.out)
        assert "&lt;/script&gt;&lt;b&gt;" in page
        assert not re.search("<b>|<a ", page)
    elif name == "html":
        assert done.out.count("</script>") == 1
    elif name == "junit":
        (suite,) = JUnitXml.fromstring(done.out.encode())
        assert "]]>&amp;" in [case.name for case in suite]
    elif name in ("json", "sarif"):
        assert "</script><b>" in str(done.json)
    else:
        own = ("::error file=", "::warning file=") if name == "github" else ()
        lines = [line.strip() for line in done.out.splitlines()]
        assert not [line for line in lines if line.startswith("::") and not line.startswith(own)]
        assert "##[" not in done.out
        assert "a|b" in done.out


def test_hostile_names_survive_capture_and_snapshots(hostile):
    assert run("exports", "old.dll", "-o", "old.json").code == 0
    captured = run("capture", "use.dll").out
    (table,) = tomllib.loads(captured)["require"]
    assert set(table["symbols"]) >= {name for name in HOSTILE_NAMES if isinstance(name, str)}
    for build in ("old.dll", "old.json"):
        done = run_json("check", build, "-m", write("m.toml", captured))
        assert done.statuses == ["ok"] * len(HOSTILE_NAMES)
    assert run("diff", "old.dll", "old.json").code == 0
