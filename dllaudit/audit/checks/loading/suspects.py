"""What may have made a load fail, where the files at hand prove nothing. Only `explain` guesses."""

from collections.abc import Iterator
from dataclasses import replace

from dllaudit.audit.checks.loading.shadowing import described, shadow_problem
from dllaudit.audit.checks.loading.side_by_side import ASK_FOR_VERSION_6, gets_common_controls_6
from dllaudit.audit.checks.loading.vc_runtime import (
    REPAIR_UCRT,
    locks_unconstructed_mutex,
    needed_redistributable,
)
from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.loader.search_order import OrderedSearch, Outcome, is_program
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.binary import machines_agree
from dllaudit.model.build import Build, real_path_of
from dllaudit.model.messages import LoadError, WinError
from dllaudit.model.module import Module
from dllaudit.model.paths import base_name
from dllaudit.prose import Message, listing
from dllaudit.settings import Settings
from dllaudit.windows import dlls
from dllaudit.windows.assemblies import common_controls_6_function
from dllaudit.windows.runtime import CONSTEXPR_MUTEX_RUNTIME, is_older, toolset_of
from dllaudit.windows.symbols import python_symbol, runtime_symbol, windows_symbol
from dllaudit.windows.versions import first_windows, version_name

# Why the machine would not load a file, and what to do.
REFUSALS = {
    WinError.ACCESS_DENIED: (
        "may not be read or run by this user",
        "Check the permissions of the files, and the log of the virus scanner.",
    ),
    WinError.PATH_TOO_LONG: ("has a path that is too long", "Install it under a shorter path."),
    WinError.VIRUS: (
        "is blocked by the virus scanner",
        "The scanner's log names the file. Get it again from its maker, and tell them.",
    ),
    WinError.GROUP_POLICY: (
        "is blocked by a group policy",
        "Ask the machine's administrator to allow it. AppLocker's event log names the file.",
    ),
    WinError.PAGING_FILE: (
        "needs more memory than is left",
        "Start fewer processes that load it, or enlarge the paging file.",
    ),
    WinError.APPLICATION_CONTROL: (
        "is blocked by an Application Control policy",
        "Use a signed build, or ask the machine's administrator to allow it. The CodeIntegrity "
        "event log names the file.",
    ),
}


def preloaded_problems(graph: LoadGraph, build: Build, settings: Settings) -> Iterator[Problem]:
    """Report the copies off the search path that break a process which has them loaded already.

    A healthy installation has such copies too, so they matter only after a failure.
    """
    around = graph.surroundings
    if not around.has_search_order:
        return
    search = OrderedSearch(build, settings, around)
    for edge in graph.edges:
        if graph.is_deferred(edge) or edge.lacking:
            continue
        if (
            dlls.is_api_set(edge.dll)
            or dlls.is_windows_dll(edge.dll)
            or dlls.is_python_dll(edge.dll)
        ):
            continue
        taken = real_path_of(edge.provider) if edge.provider else None
        for copy in search.every_copy(edge.dll.lower()):
            is_rival = real_path_of(copy) != taken
            if is_rival and machines_agree(copy.machine, edge.importer.machine):
                yield from _problems_with(copy, edge, graph)


def _problems_with(copy: Module, edge: Edge, graph: LoadGraph) -> Iterator[Problem]:
    around = graph.surroundings
    owner = around.owner_of(copy)
    remedy = (
        f"Import {owner.name} last, or update it." if owner else f"Remove or update {copy.path}."
    )
    lost = [entry.label for entry in edge.imports if not copy.export_for(entry)]
    if lost and edge.provider:
        problem = shadow_problem(
            edge.importer, lacking=copy, other=edge.provider, symbols=lost, surroundings=around
        )
        yield replace(problem, remedy=remedy, circumstance=Circumstance.UNCERTAIN)
    is_at_risk = toolset_of(edge.importer) and locks_unconstructed_mutex(edge)
    if is_at_risk and is_older(copy, CONSTEXPR_MUTEX_RUNTIME):
        yield Problem(
            Rule.RUNTIME_TOO_OLD,
            Message(
                "{copy} is too old for the `std::mutex` of {importers}, and is the one that is "
                "used if anything has loaded it before (WinError 1114)",
                copy=described(copy, around),
            ),
            copy.name,
            importers=(edge.importer.name,),
            aspect="mutex",
            remedy=remedy,
            circumstance=Circumstance.UNCERTAIN,
        ).in_file(copy.path)


def refusal(code: WinError) -> Problem:
    why, remedy = REFUSALS[code]
    return Problem(
        Rule.LOAD_UNEXPLAINED,
        Message(
            "the cause is on the machine and not in these files: the module, or a DLL that it "
            "needs, {why} (WinError {aspect})",
            why=why,
        ),
        aspect=str(code),
        remedy=remedy,
    )


def absent_dll(dll: str, graph: LoadGraph, build: Build) -> Problem:
    """Explain why Windows did not find the DLL that a dialog names."""
    around = graph.surroundings
    files = [*build.loadable.named(dll)]
    files += [e.provider for e in graph.edges if e.provider and e.dll.lower() == dll.lower()]
    copies = [file.path for file in files]
    if around.environment:
        copies += [file.path for file in around.environment.copies_of(dll)]
    wording, remedy = "Windows did not find {dll}: ", ""
    if copies:
        wording += "it is at {copies}, which was not on the search path"
        remedy = Rule.NOT_ON_SEARCH_PATH.advice
    elif dlls.is_debug_runtime_dll(dll):
        wording += "it is part of the debug runtime, which only Visual Studio installs"
        remedy = "Use a Release build."
    elif dlls.is_redistributable_dll(dll):
        wording += "it is part of the Visual C++ redistributable"
        remedy = _install_runtime(graph)
    elif version := first_windows(dll, None):
        wording = "Windows did not find {dll}, which came with {new}"
        return Problem(Rule.WINDOWS_TOO_OLD, Message(wording), dll, new=version_name(version))
    elif dlls.is_ucrt_dll(dll):
        wording += "it is part of the Universal C Runtime, which Windows has from version 10 on"
        remedy = _install_runtime(graph)
    else:
        wording += "this build does not have it either"
        remedy = "Put the DLL beside the program, or install what it belongs to."
    importers = {edge.importer.name for edge in graph.edges if edge.dll.lower() == dll.lower()}
    return Problem(
        Rule.DLL_NOT_FOUND,
        Message(wording, copies=tuple(dict.fromkeys(copies))),
        dll,
        importers=(*sorted(importers),),
        remedy=remedy,
    )


def platform_entry_point(error: LoadError, graph: LoadGraph) -> Problem | None:
    """Explain a dialog's symbol that Windows, the runtime or Python should have had."""
    symbol = error.symbol or ""
    edges = [edge for edge in graph.edges if any(map(error.is_about, edge.imports))]
    supplier = windows_symbol(symbol) or runtime_symbol(symbol)
    named = base_name(error.file or "")
    if edges:
        dll = edges[0].dll
    elif dlls.is_system_dll(named) and not (supplier and supplier.dll):
        dll = named
    else:
        dll = (supplier and supplier.dll) or ("python3.dll" if python_symbol(symbol) else "")
    version = first_windows(dll, symbol)
    rule, remedy = Rule.WINDOWS_TOO_OLD, ""
    function = common_controls_6_function(dll, symbol)
    if function and not (edges and all(gets_common_controls_6(graph, edge) for edge in edges)):
        rule, wording = Rule.IMPORT_NOT_FOUND, "`{function}` is only in version 6 of {dll}"
        remedy = ASK_FOR_VERSION_6
    elif dlls.is_ucrt_dll(dll):
        rule, remedy = Rule.RUNTIME_TOO_OLD, REPAIR_UCRT
        wording = "{dll} is part of the Universal C Runtime, which is old or damaged"
        wording += ": it lacks `{subject}`" if symbol else ""
    elif not symbol:
        return None
    elif dlls.is_redistributable_dll(dll):
        rule = Rule.RUNTIME_TOO_OLD
        wording = "the {dll} that was loaded lacks `{subject}`, so it is older than its importer"
        remedy = f"{_install_runtime(graph)} Remove any older {dll} from beside the program."
    elif dlls.is_python_dll(dll):
        rule = Rule.WRONG_PYTHON
        wording = "the Python that ran lacks `{subject}`, so the module is built for another"
    elif version:
        wording = "`{subject}` came with {new}, so this {dll} is that of an older Windows"
    elif dlls.is_windows_dll(dll) or dlls.is_api_set(dll):
        wording = "`{subject}` belongs to Windows' own {dll}, so Windows is probably too old"
        if not dlls.is_known_dll(dll):
            wording += ", or another {dll} lies beside the program or on PATH"
    else:
        return None
    return Problem(
        rule,
        Message(wording, function=function),
        dll.lower(),
        importers=(*sorted({edge.importer.name for edge in edges}),),
        subject=symbol or None,
        symbols=(symbol,) if symbol else (),
        new=version_name(version) if version else None,
        remedy=remedy,
    )


def uninstalled_runtime(graph: LoadGraph) -> Problem | None:
    """Blame WinError 126 on the redistributable, where only assumed DLLs can be absent."""
    is_python = graph.surroundings.environment or any(
        dlls.is_python_dll(edge.dll) or edge.importer.name.lower().endswith(".pyd")
        for edge in graph.edges
    )
    edges = [
        edge
        for edge in graph.edges
        if edge.outcome is Outcome.ASSUMED and dlls.is_redistributable_dll(edge.dll)
        if not graph.is_deferred(edge)
        if not (is_python and dlls.comes_with_python(edge.dll))
    ]
    if not edges:
        return None
    names = sorted({edge.dll.lower() for edge in edges})
    return Problem(
        Rule.DLL_NOT_FOUND,
        Message(
            "the Visual C++ redistributable is probably not installed. It has {names}, needed by "
            "{importers} and in no searched folder at hand. `--system` would settle this",
            names=(*names,),
        ),
        names[0],
        importers=(*sorted({edge.importer.name for edge in edges}),),
        remedy=_install_runtime(graph),
    )


def _install_runtime(graph: LoadGraph) -> str:
    wanted = listing([str(package) for package in needed_redistributable(graph)])
    return f"Install the {wanted or 'latest Visual C++ redistributable'}."


def unexplained(error: LoadError, graph: LoadGraph) -> Problem:
    """List what may still be the cause, where the files show none."""
    remaining = _remaining(error.code, graph)
    return Problem(
        Rule.LOAD_UNEXPLAINED,
        Message(
            "nothing in the files at hand explains {what}. What remains, most likely first: {rest}",
            what=f"WinError {error.code}" if error.code else "this failure",
            rest="; ".join(f"({place}) {text}" for place, text in enumerate(remaining, 1)),
        ),
        aspect=str(error.code) if error.code else None,
        remedy=_next_step(graph),
    )


def _next_step(graph: LoadGraph) -> str:
    """Ask for the options that were not given, and say how to trace the loader."""
    around = graph.surroundings
    wanted = []
    if not (around.environment or around.host):
        wanted.append("`--env` or `--host`")
    if not around.system:
        wanted.append("`--system`")
    if not (around.path or around.environment):
        wanted.append("`--path`")
    trace = "`gflags /i PROGRAM +sls` makes a debugger show each step of the loader."
    if not wanted:
        return f"On the machine that fails, {trace}"
    return f"Give {listing(wanted)}, as on the machine that fails. There, {trace}"


def _remaining(code: WinError | None, graph: LoadGraph) -> Iterator[str]:
    around = graph.surroundings
    assumed = sorted({dll.lower() for dll in graph.assumed})
    runtime = listing([dll for dll in assumed if dlls.is_redistributable_dll(dll)])
    python = listing([dll for dll in assumed if dlls.is_python_dll(dll)])
    if code in (WinError.NO_MODULE, None):
        yield (
            "a package does not add the folder of its DLLs, and from Python 3.8 on PATH is not read"
            if around.environment
            else "a DLL that is here was in no folder that was searched"
        )
        if python and not around.environment:
            yield f"the Python that ran is not that of {python}"
        yield "a DLL that is loaded by `LoadLibrary`, such as a driver's, is absent"
        if not around.system:
            yield "Windows lacks one of its own, as N editions and Server Core do"
    if code in (WinError.NO_PROCEDURE, None):
        yield "another copy of a DLL was loaded earlier, or was found first on the search path"
        if runtime:
            yield f"the {runtime} of that machine is too old"
        if not around.system:
            yield "Windows is too old for an import"
    if code is WinError.SIDE_BY_SIDE:
        yield "a manifest beside the program asks for an assembly that is not installed"
        yield "a manifest or the program's `.config` file is invalid, which `sxstrace` would show"
    if code is WinError.BAD_FORMAT:
        if not around.program and not any(map(is_program, graph.roots)):
            machines = listing(sorted({module.machine for module in graph.parents}))
            yield f"the process is for another machine than {machines or 'the DLL'}"
        yield "a DLL for another machine was found on PATH or in System32"
        yield "the file is damaged there, or is no Windows binary"
    if code is WinError.INIT_FAILED:
        if runtime:
            yield f"the {runtime} of that machine is too old"
        yield "something that was loaded earlier brought an older msvcp140.dll into the process"
        yield "a `DllMain` or a static constructor failed, as for want of a driver or of AVX"
        yield "the process ran out of memory"
