"""Faults of the search: the wrong copy of a DLL is taken, or the right one may not be found."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dllaudit.audit.checks.loading.edges import on_edge
from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.loader.redirection import confinement, has_no_code
from dllaudit.audit.loader.search_order import Source, is_program, searches_path
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.model.surroundings import Environment, Surroundings
from dllaudit.prose import Message


class _Winner(NamedTuple):
    why: str
    remedy: str


_REMOVE = "Remove {taken}, or replace it with {other}."
_WINNERS = {
    Source.LOADED: _Winner(
        "a process has one DLL of a name, and this one is loaded first",
        "Use one version of it throughout, such as {other}, or give the two different names.",
    ),
    Source.BESIDE: _Winner("it lies beside the binary that is loaded", _REMOVE),
    Source.PROGRAM: _Winner("it lies beside {program}", _REMOVE),
    Source.SYSTEM: _Winner(
        "System32 is searched before the other's folder",
        "Put {other} beside {program}, or update what installed {taken}.",
    ),
    Source.PATH: _Winner(
        "its folder is the first on PATH that has one",
        "Put the folder of {other} earlier on PATH, or remove {taken}.",
    ),
}


def described(module: Module, surroundings: Surroundings) -> str:
    """Give a module's path, with its version and its package where those are known."""
    owner = surroundings.owner_of(module)
    notes = [f"version {module.file_version}"] if module.file_version else []
    if owner or surroundings.environment:
        notes.append(f"from {owner or 'no package'}")
    return f"{module.path} ({', '.join(notes)})" if notes else module.path


def explain_shadowing(graph: LoadGraph, edge: Edge) -> Problem | None:
    """Explain a failing import by a copy that is taken before the one that would serve."""
    surroundings = graph.surroundings
    serving = [copy for copy in edge.rivals if all(map(copy.export_for, edge.lacking))]
    if not edge.provider or not edge.lacking or not serving or edge.source not in _WINNERS:
        return None
    other = max(serving, key=lambda copy: _is_meant(copy, edge.importer, surroundings))
    # The copy that its own package ships is no intruder, whatever an unrelated package has.
    is_own = _is_meant(edge.provider, edge.importer, surroundings)
    if is_own and not _is_meant(other, edge.importer, surroundings):
        return None
    program = surroundings.program
    names = {
        "taken": edge.provider.path,
        "other": other.path,
        "program": program.name if program else "the program",
    }
    winner = _WINNERS[edge.source]
    owner = surroundings.owner_of(other)
    facts = {
        "taken": described(edge.provider, surroundings),
        "other": described(other, surroundings),
        "why": Message(winner.why, **names),
        "owner": owner and owner.name,
    }
    wording = (
        "{taken} is taken, as {why}. It lacks {symbols:import} of {importers} (WinError 127), "
        "which {other} has"
    )
    if owner and edge.source is not Source.LOADED:
        wording += ". This holds unless {owner} loads its own copy by its full path first"
    problem = on_edge(graph, edge, Rule.SHADOWED_DLL, wording, **facts)
    return replace(problem, remedy=Message(winner.remedy, **names))


def _is_meant(copy: Module, importer: Module, surroundings: Surroundings) -> bool:
    python, owner = surroundings.environment, surroundings.owner_of(importer)
    return bool(python and owner and python.owner_of(copy) in python.dependency_closure(owner))


def shadow_problem(
    importer: Module,
    *,
    lacking: Module,
    other: Module,
    symbols: Sequence[str],
    surroundings: Surroundings,
) -> Problem:
    """Report two copies that differ, where it is not known which of them Windows takes."""
    return Problem(
        Rule.SHADOWED_DLL,
        Message(
            "{lacking} lacks {symbols:import} of {importers}, which {other} has. Loading fails "
            "with WinError 127 where the former is found first",
            lacking=described(lacking, surroundings),
            other=described(other, surroundings),
        ),
        lacking.name,
        importers=(importer.name,),
        symbols=tuple(symbols),
        path=lacking.path,
        location=Location(importer.path),
        remedy=(
            f"Remove {lacking.path}, or replace it with {other.path}. With `--host` or "
            "`--env`, the search order tells which is taken."
        ),
    )


def search_problems(graph: LoadGraph, surroundings: Surroundings) -> Iterator[Problem]:
    """Report the DLLs that load only if the search path, which is not known, is right."""
    taken = {(edge.importer, edge.provider) for edge in graph.edges}
    failing = {edge.dll.lower() for edge in graph.edges if edge.lacking}
    for edge in graph.edges:
        provider = edge.provider
        if provider and edge.source is Source.OFF_PATH:
            yield _off_path(graph, edge, provider, surroundings)
        if provider is None or edge.dll.lower() in failing:
            continue
        for rival in (copy for copy in edge.rivals if (edge.importer, copy) not in taken):
            # One that another binary takes, as a Debug program its Debug DLL, is there for that.
            if rival in graph.parents and graph.parents[rival] is not None:
                continue
            if lost := [entry.label for entry in edge.imports if not rival.export_for(entry)]:
                problem = shadow_problem(
                    edge.importer,
                    lacking=rival,
                    other=provider,
                    symbols=lost,
                    surroundings=surroundings,
                )
                yield replace(problem, circumstance=Circumstance.UNCERTAIN)


def how_to_add(python: Environment, folder: str) -> str:
    if searches_path(python):
        return f"put {folder} on PATH"
    return f"call `os.add_dll_directory` with {folder}"


def _off_path(
    graph: LoadGraph, edge: Edge, provider: Module, surroundings: Surroundings
) -> Problem:
    owner, user = surroundings.owner_of(provider), surroundings.owner_of(edge.importer)
    wording = "{importer} needs {dll}, which is only at {copy}, where the loader does not look"
    rule, flags = Rule.NOT_ON_SEARCH_PATH, confinement(edge.importer, edge.dll.lower())
    if flags:
        wording += ": its `/DEPENDENTLOADFLAG` limits the search to {flags}"
        remedy = f"Link {edge.importer.name} without that flag, or delay-load {provider.name}."
        # A DLL's host may have loaded the file by its path. Nothing runs before a program.
        rule = Rule.DLL_NOT_FOUND if is_program(edge.importer) else rule
    elif owner is user and has_no_code(edge.importer, surroundings):
        wording += ": its distribution has no Python code that could add that folder"
        remedy = (
            f"Put {provider.name} beside the module, or move the module into a package whose "
            "`__init__.py` calls `os.add_dll_directory`."
        )
    elif python := surroundings.environment:
        if owner and user and owner not in python.dependency_closure(user):
            wording += ": {user} does not require {owner}"
        step = how_to_add(python, f"the folder of {provider.path}")
        remedy = (
            f"Import {owner.name} first, or {step}." if owner else f"Before the import, {step}."
        )
    else:
        remedy = f"Put {provider.name} beside the program, or its folder on PATH."
    facts = {
        "copy": described(provider, surroundings),
        "user": user and user.name,
        "owner": owner and owner.name,
        "flags": tuple(f"LOAD_LIBRARY_SEARCH_{flag.name}" for flag in flags),
    }
    problem = on_edge(graph, edge, rule, wording, **facts)
    return replace(problem, symbols=(), remedy=remedy)
