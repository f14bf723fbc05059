"""SARIF 2.1.0, as GitHub's code scanning takes it."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from dllaudit.audit.rules import Entry
from dllaudit.model.needs import Location
from dllaudit.reports.ci.annotations import Annotation, annotate, in_workspace
from dllaudit.reports.ci.run import Level, Run
from dllaudit.version import __version__

# GitHub takes 25,000, and drops all but these in silence.
_RESULTS = 5_000
# What is waived is left out: GitHub ignores `suppressions`, and would open an alert for it.
_LEVELS = {Level.ERROR: "error", Level.WARNING: "warning"}
_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def render(run: Run) -> Iterator[str]:
    annotations = annotate((p for p in run.problems if p.level in _LEVELS), _RESULTS, fill=True)
    rules = {annotation.problem.id: annotation.problem.rule for annotation in annotations}
    indexes = {name: index for index, name in enumerate(rules)}
    seen: Counter[str] = Counter()
    results = []
    for annotation in annotations:
        problem, digest = annotation.problem, _digest(annotation)
        seen[digest] += 1
        result = {
            "ruleId": problem.id,
            "ruleIndex": indexes[problem.id],
            "level": _LEVELS[problem.level],
            "message": _message(annotation.text()),
            "locations": [{"physicalLocation": _place(annotation.location)}],
            # GitHub tells alerts apart by this one alone.
            "partialFingerprints": {"primaryLocationLineHash": f"{digest}:{seen[digest]}"},
        }
        results.append(result)
    driver = {
        "name": "dllaudit",
        "version": __version__,
        "rules": [*map(_rule, rules, rules.values())],
    }
    runs = [{"tool": {"driver": driver}, "results": results}]
    yield json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": runs}, indent=1) + "\n"


def _digest(annotation: Annotation) -> str:
    identity = json.dumps([annotation.key, annotation.problem.build])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def _message(text: str) -> dict[str, str]:
    # `{0}` is a placeholder, and `[text](target)` a link.
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "\\](")}


def _rule(name: str, rule: Entry) -> dict[str, object]:
    return {
        "id": name,
        "shortDescription": _message(name.replace("-", " ").capitalize()),
        "fullDescription": _message(rule.meaning),
        "help": _message(rule.advice),
    }


def _place(location: Location) -> dict[str, object]:
    file = in_workspace(location.path)
    uri = Path(file).as_uri() if os.path.isabs(file) else quote(os.fsencode(file))
    return {"artifactLocation": {"uri": uri}, "region": {"startLine": location.line or 1}}
