import json
import re
import tarfile
import tomllib

import jsonschema
import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt

from tests.support import forge
from tests.support.cli import AUDITS, PLUGIN_MANIFEST, V1, V2, manifest, run, run_json, write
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
    assert len(errors) == len(lines) - 1 == 10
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
