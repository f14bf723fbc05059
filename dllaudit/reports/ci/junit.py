"""JUnit's XML, as GitLab and Jenkins read it."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dllaudit.prose import listing
from dllaudit.reports.ci.annotations import annotate, in_workspace
from dllaudit.reports.ci.run import Level, Run
from dllaudit.reports.plain import visible

_CASES = 25_000
# Of the items of a checklist. One that was not checked has none.
_LEVELS = {"fail": Level.ERROR, "warn": Level.WARNING, "pass": Level.PASSED}
_COUNTED = {
    "tests": "testcase",
    "failures": "*/failure",
    "skipped": "*/skipped",
    "errors": "*/error",
}


def render(run: Run) -> Iterator[str]:
    suite = Element("testsuite", name=f"dllaudit {run.command}")
    seen: Counter[str] = Counter()
    for case in _cases(run):
        # GitLab drops a case whose name repeats.
        name = unique = case.attrib["name"]
        while seen[unique]:
            seen[name] += 1
            unique = f"{name} ({seen[name]})"
        seen[unique] += 1
        case.set("name", unique)
        suite.append(case)
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in _COUNTED.items()}
    root = Element("testsuites", suite.attrib)
    root.append(suite)
    indent(root)
    yield '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, "unicode") + "\n"


def _cases(run: Run) -> Iterator[Element]:
    for tone, title, detail, _ in run.checklist:
        yield _case(run, "checklist", title, _LEVELS.get(tone), detail, visible(detail))
    for annotation in annotate(run.problems, _CASES - len(run.checklist)):
        problem, location = annotation.problem, annotation.location
        name, text = annotation.title, annotation.text()
        if annotation.copies:
            name += f" in {listing([*annotation.copies])}"
        case = _case(run, problem.status, name, problem.level, problem.heading, text)
        case.set("file", visible(in_workspace(location.path)))
        case.set("line", str(location.line or 1))
        yield case
    # Jenkins fails on a report with no case in it.
    if not (run.checklist or run.problems):
        yield _case(run, run.command, run.headline, Level.PASSED, "", "")


def _case(run: Run, kind: str, name: str, level: Level | None, message: str, text: str) -> Element:
    # Jenkins splits a class name at its last dot, so a DLL's name cannot be part of it.
    case = Element("testcase", classname=f"dllaudit.{kind}", name=visible(name))
    if level is None or level in (Level.WAIVED, Level.ASSUMED):
        SubElement(case, "skipped", message=visible(message)).text = text
    elif run.fails(level):
        SubElement(case, "failure", message=visible(message)).text = text
    elif level is Level.WARNING:
        SubElement(case, "system-out").text = text
    return case
