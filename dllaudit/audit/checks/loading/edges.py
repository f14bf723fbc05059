"""What all faults of one import of one DLL have in common."""

from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.needs import Location
from dllaudit.prose import Message


def on_edge(graph: LoadGraph, edge: Edge, rule: Rule, wording: str, **facts: object) -> Problem:
    """Make the problem of an edge, with the chain that leads to it and the lacking symbols."""
    is_absent_delay = edge.provider is None and edge.is_delayed
    is_optional = is_absent_delay or edge.importer in graph.delayed
    if is_optional:
        wording += ", on first use of a delay import"
    dll = edge.provider.name if edge.provider else edge.dll
    return Problem(
        rule,
        Message(wording + ". Chain: {chain}", **facts, chain=graph.chain(edge.importer, dll)),
        dll,
        importers=(edge.importer.name,),
        symbols=tuple(entry.label for entry in edge.lacking),
        path=edge.provider.path if edge.provider else None,
        location=Location(edge.importer.path),
        circumstance=Circumstance.DELAYED if is_optional else None,
    )
