"""Binaries against what will load them: an interpreter, a program, or what a wheel's tags say."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from dllaudit.audit.checks.loading.edges import on_edge
from dllaudit.audit.checks.loading.packages import installer_command
from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.loader.search_order import Outcome, is_program
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.binary import machines_agree
from dllaudit.model.build import folders_of
from dllaudit.model.module import Module
from dllaudit.model.paths import base_name, wheel_around
from dllaudit.model.surroundings import Surroundings
from dllaudit.prose import Message, Text
from dllaudit.windows.python import (
    Python,
    file_tag,
    imported_pythons,
    python_of_dll,
    wheel_targets,
)

_RETAG = "Build it with the Python and for the machine that the wheel's name says, or correct that."


def host_problems(graph: LoadGraph, surroundings: Surroundings) -> Iterator[Problem]:
    """Report the binaries that are for another machine or Python than what loads them."""
    program, pythons = surroundings.program, _interpreters(surroundings)
    targets = [root for root in graph.roots if _is_loaded_by_host(root, graph)]
    problems: list[tuple[Module, Problem]] = []
    if program:
        problems += _machine_problems(targets, program.machine, program.name)
    elif surroundings.environment and (machine := surroundings.environment.machine):
        problems += _machine_problems(targets, machine, "the environment's launcher")
    if pythons:
        holder = program.name if program and surroundings.host else "the environment"
        problems += _python_problems(graph, targets, pythons, holder)
    for module, problem in problems:
        if owner := surroundings.owner_of(module):
            remedy = Message(
                "{owner} was installed for another Python. In this one, run {run}.",
                owner=owner,
                run=installer_command(owner.installer, "replace", owner.name),
            )
            problem = replace(problem, remedy=remedy)
        yield problem


def wheel_problems(graph: LoadGraph) -> Iterator[Problem]:
    """Report the binaries that contradict the tags in the name of their wheel."""
    wheels = defaultdict(list)
    for module in graph.roots:
        if wheel := wheel_around(module.path):
            wheels[wheel].append(module)
    for wheel, modules in wheels.items():
        pythons, machines = wheel_targets(base_name(wheel))
        extensions = list(filter(_is_extension, modules))
        libraries = [module for module in modules if module.name.lower().endswith(".dll")]
        problems: list[tuple[Module, Problem]] = []
        for machine in machines:
            problems += _machine_problems(
                extensions or _stranded(modules, machine), machine, "its wheel"
            )
        for python in pythons:
            problems += _python_problems(graph, extensions or libraries, [python], "its wheel")
        yield from (replace(problem, aspect="wheel", remedy=_RETAG) for _, problem in problems)


def two_python_problems(graph: LoadGraph) -> Iterator[Problem]:
    """Report the DLLs that import another Python than the extension that loads them."""
    if _interpreters(graph.surroundings):
        return
    imported = {module: _versioned_python(module) for module in graph.parents}
    if len({python for python in imported.values() if python}) < 2:
        return
    # Where a build has a copy for each Python, the package picks one.
    offered: dict[Module, set[Python | None]] = defaultdict(set)
    for edge in graph.edges:
        if edge.provider:
            offered[edge.provider].update(map(_versioned_python, edge.rivals))
    for extension in filter(_is_extension, graph.roots):
        if python := imported.get(extension):
            for module, problem in _python_problems(graph, [extension], [python], extension.name):
                if module is not extension and python not in offered[module]:
                    yield replace(
                        problem, remedy=f"Use a {module.name} that is built for {python}."
                    )


def _versioned_python(module: Module) -> Python | None:
    return next((python for python in imported_pythons(module) if python.version), None)


def explain_python(graph: LoadGraph, edge: Edge) -> Problem | None:
    """Explain a DLL of Python that is absent or lacks exports."""
    python = python_of_dll(edge.dll)
    if python and edge.lacking and graph.surroundings.environment:
        wording = (
            "{path} lacks {symbols:import} of {importer} (WinError 127), which was therefore "
            "built for another release of Python"
        )
        remedy: Text = Message(
            "Use the newest release of the Python that it was built for, or install a build of "
            "{name} for this one.",
            name=edge.importer.name,
        )
        return replace(on_edge(graph, edge, Rule.WRONG_PYTHON, wording), remedy=remedy)
    if python is None or not python.is_debug or edge.outcome is not Outcome.ABSENT:
        return None
    wording = "{dll} is not found (WinError 126). Only a debug build of Python has it"
    remedy = (
        "Build in Release or RelWithDebInfo. For `python_d.exe`, add this DLL or `--assume` it."
    )
    return replace(on_edge(graph, edge, Rule.DLL_NOT_FOUND, wording), symbols=(), remedy=remedy)


def _interpreters(surroundings: Surroundings) -> list[Python]:
    """List the Python that runs, then the free-threaded and debug ones that share its folders."""
    program, environment = surroundings.program, surroundings.environment
    running = [python for python in imported_pythons(program) if python.version] if program else []
    if environment is None or not (running or environment.version):
        return running
    home, is_free_threaded = environment.home, environment.is_free_threaded
    first = running[0] if running else Python(environment.version, bool(is_free_threaded))
    threads = (False, True) if is_free_threaded is None else (is_free_threaded,)
    kinds = [Python(first.version, free, debug) for free in threads for debug in (False, True)]
    others = [kind for kind in kinds if (home.get(kind.dll) if home else not kind.is_debug)]
    return [first, *others]


def _is_extension(module: Module) -> bool:
    return module.name.lower().endswith(".pyd")


def _is_loaded_by_host(root: Module, graph: LoadGraph) -> bool:
    """Whether the host loads it. A package's launchers and helpers are for other processes."""
    if root is graph.surroundings.program or is_program(root):
        return False
    is_helper = len(graph.roots) > 1 and graph.surroundings.owner_of(root) is not None
    return _is_extension(root) or (_has_native_code(root) and not is_helper)


def _has_native_code(module: Module) -> bool:
    """Whether it is more than resources or .NET code, which say x86 and serve any machine."""
    return bool(module.exports) or any(e.dll.lower() != "mscoree.dll" for e in module.imports)


def _stranded(modules: list[Module], machine: str) -> list[Module]:
    """List all of a wheel's binaries, if none of them is of use on this machine."""
    native = list(filter(_has_native_code, modules))
    for module in native:
        is_emulated = module.machine == "x86" or machine == "arm64"
        if machines_agree(module.machine, machine) or (
            is_emulated and module.name.lower().endswith(".exe")
        ):
            return []
    return native


def _chosen(modules: Iterable[Module], fits: Callable[[Module], bool]) -> Iterator[Module]:
    """Pick the variants that fit, as of `m.cp311-*.pyd` and `m.cp312-*.pyd`, or else all."""
    variants = defaultdict(list)
    for module in modules:
        *above, folder = folders_of(module) or [""]
        # As in `py311/m.pyd` and `x86/m.pyd`.
        family = "" if re.search(r"\d\d", folder) else folder
        variants[*above, family, module.name.lower().partition(".")[0]].append(module)
    for same in variants.values():
        yield from list(filter(fits, same)) or same


def _machine_problems(
    modules: list[Module], machine: str, holder: str
) -> Iterator[tuple[Module, Problem]]:
    def misfit(module: Module) -> tuple[str, str] | None:
        tag = file_tag(module.name)
        if not machines_agree(module.machine, machine):
            return module.machine, "{path} is for {new}, and {holder} is for {old} (WinError 193)"
        if tag and tag.machine and not machines_agree(tag.machine, machine):
            return tag.machine, "{path} is named for {new}, and {holder} is for {old}"
        return None

    for module in _chosen(modules, lambda module: not misfit(module)):
        if found := misfit(module):
            problem = _problem(Rule.WRONG_MACHINE, found[1], module, holder)
            yield module, replace(problem, old=machine, new=found[0])


def _python_problems(
    graph: LoadGraph, targets: list[Module], pythons: list[Python], holder: str
) -> Iterator[tuple[Module, Problem]]:
    """Report the targets, and what they load, that suit none of these Pythons."""

    def misfit(module: Module) -> tuple[Python, str] | None:
        for needed in imported_pythons(module):
            if not any(python.serves(needed) for python in pythons):
                return needed, "{path} imports {python}, of {new}, and {holder} is for {old}"
        tag = file_tag(module.name)
        if tag and all(tag.python != python._replace(is_debug=False) for python in pythons):
            return tag.python, "{path} is named for {new}, and {holder} is for {old}"
        return None

    for module in _with_dependencies(graph, _chosen(targets, lambda module: not misfit(module))):
        if found := misfit(module):
            problem = _problem(Rule.WRONG_PYTHON, found[1], module, holder, python=found[0].dll)
            yield module, replace(problem, old=str(pythons[0]), new=str(found[0]))


def _with_dependencies(graph: LoadGraph, starts: Iterable[Module]) -> list[Module]:
    """Add all that they load, but for Python's own DLLs and those of other wheels."""
    loads: dict[Module, list[Module]] = defaultdict(list)
    for edge in graph.edges:
        if not edge.is_delayed:
            loads[edge.importer] += edge.loaded
    reached = list(starts)
    seen = set(reached)
    for module in reached:
        wheel = wheel_around(module.path)
        for found in loads[module]:
            if found not in seen and wheel in (None, wheel_around(found.path)):
                seen.add(found)
                reached.append(found)
    return [module for module in reached if not python_of_dll(module.name)]


def _problem(rule: Rule, wording: str, module: Module, holder: str, **facts: str) -> Problem:
    return Problem(
        rule, Message(wording, holder=holder, **facts), module.name, aspect="host"
    ).in_file(module.path)
