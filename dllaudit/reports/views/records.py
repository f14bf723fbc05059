"""Symbols, results and findings as JSON."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dllaudit.audit.layouts import Depth, depth_counts
from dllaudit.audit.problem import Problem, Result
from dllaudit.audit.results import Verdict
from dllaudit.model.binary import Symbol
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.names.demangle import demangle
from dllaudit.names.linker_name import readable

if TYPE_CHECKING:
    from dllaudit.reports import shapes
    from dllaudit.snapshot.binaries import BinaryJson, SymbolJson


def dump(document: "shapes.DocumentJson") -> Iterator[str]:
    """Write JSON with a line for each field and list entry: quick to write, and easy to diff."""
    for position, (key, value) in enumerate(document.items()):
        yield f'{"," if position else "{"}\n  "{key}": '
        if isinstance(value, list) and value:
            for index, entry in enumerate(value):
                yield f"{',' if index else '['}\n    {json.dumps(entry)}"
            yield "\n  ]"
        else:
            yield json.dumps(value)
    yield "\n}\n"


def symbol_json(symbol: Symbol) -> "SymbolJson":
    name = symbol.name
    record: SymbolJson = {
        "name": name,
        "demangled": name and demangle(name),
        "dll": symbol.dll,
        "ordinal": symbol.ordinal,
        "kind": symbol.kind,
    }
    if name:
        record["readable"] = readable(name)
    if symbol.forwarder:
        record["forwarder"] = symbol.forwarder
    return record


def binary_json(module: Module) -> "BinaryJson":
    return {
        "path": module.path,
        "name": module.name,
        "machine": module.machine,
        "export_count": len(module.exports),
    }


def place_json(location: Location | None) -> "shapes.PlaceJson | None":
    return {"file": location.path, "line": location.line} if location else None


def copy_json(problem: Problem) -> "shapes.CopiesJson":
    """Say which copy of a DLL has the problem, and list them all if several do."""
    if not problem.copies:
        return {"machine": None, "flavour": None, "path": problem.path}
    first = problem.copies[0]
    record: shapes.CopiesJson = {
        "machine": first.machine,
        "flavour": first.flavour,
        "path": first.path,
    }
    if len(problem.copies) > 1:
        record["copies"] = [
            {"machine": copy.machine, "flavour": copy.flavour, "path": copy.path}
            for copy in problem.copies
        ]
    return record


def declaration_json(problem: Problem) -> "shapes.PlaceJson | None":
    declared = problem.declaration
    return place_json(declared and Location(declared.file, declared.line))


def result_json(result: Result) -> "shapes.ResultJson":
    return {
        "key": result.key,
        **copy_json(result),
        "consumer": result.consumer,
        "symbol": result.symbol,
        "dll": result.dll,
        "status": result.status,
        "cause": result.cause,
        "message": result.message,
        "severity": result.severity,
        "waived": result.waived,
        "assumed": result.assumed,
        "reason": result.need.reason,
        "matches": [symbol_json(symbol) for symbol in result.matches],
        "candidates": [symbol_json(symbol) for symbol in result.candidates],
        "declaration": declaration_json(result),
        "location": place_json(result.need.location),
    }


def finding_json(finding: Problem) -> "shapes.FindingJson":
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "dll": finding.dll,
        "message": finding.message,
        "symbols": list(finding.symbols),
        "location": place_json(finding.location),
        "key": finding.key,
        **copy_json(finding),
        "importer": finding.importer,
        "subject": finding.subject,
        "member": finding.member,
        "old": finding.old,
        "new": finding.new,
        "waived": finding.waived,
        "advice": finding.advice,
        "root": finding.root.key if finding.root else None,
        "way": list(finding.way),
    }


def loss_json(loss: Problem) -> "shapes.LossJson":
    return {
        "key": loss.key,
        **copy_json(loss),
        "dll": loss.export.dll,
        "symbol": loss.export.label,
        "status": loss.rule,
        "cause": loss.cause,
        "severity": loss.severity,
        "waived": loss.waived,
        "declaration": declaration_json(loss),
    }


def depth_json(verdict: Verdict) -> "shapes.DepthJson":
    counts = depth_counts(verdict.depths)
    return {
        "names": counts[Depth.NAMES],
        "virtual_tables": counts[Depth.TABLES],
        "headers": counts[Depth.HEADERS],
        "types": counts[Depth.TYPES],
        "dlls": {each.dll: each.depth.value for each in verdict.depths},
    }


def verdict_json(verdict: Verdict) -> "shapes.VerdictJson":
    return {
        "schema": 1,
        "passed": verdict.passed,
        "findings": [finding_json(finding) for finding in verdict.findings],
        "assumed": verdict.assumed,
        "not_checked": verdict.not_checked_lines,
        "depth": depth_json(verdict),
    }
