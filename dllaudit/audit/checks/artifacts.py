"""Whether builds agree in what they export and in what they need from outside."""

from collections.abc import Iterator

from dllaudit.audit.checks.loading.optional import unused_binaries
from dllaudit.audit.compare.names import counterparts
from dllaudit.audit.loader.graph import whole_graph
from dllaudit.audit.loader.search_order import requirement_for
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.binary import machines_agree
from dllaudit.model.build import Build, stable_dll_name
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import bases
from dllaudit.prose import Message
from dllaudit.settings import Settings
from dllaudit.windows.dlls import is_assumed, is_system_dll

_IS_REQUIRED = "The package requires {package}, which brings it, to judge by its name."


def new_dependencies(build: Build, previous: Build, settings: Settings) -> Iterator[Problem]:
    """Report the DLLs from outside that the build needs and the previous one did not."""
    known = _outside(previous, previous)
    for key, uses in sorted(_outside(build, previous).items()):
        if key not in known:
            dll = uses[0][1]
            package = requirement_for(dll, uses[0][0], build)
            yield Problem(
                Rule.NEW_DEPENDENCY,
                Message(
                    "{dll} is new since {since}, and is needed by {importers}", since=previous.label
                ),
                dll,
                importers=tuple(sorted({module.name for module, _, _ in uses})),
                location=Location(uses[0][0].path),
                circumstance=_circumstance(uses, build, settings),
                remedy=Message(_IS_REQUIRED, package=package) if package else "",
            )


def _circumstance(
    uses: list[tuple[Module, str, bool]], build: Build, settings: Settings
) -> Circumstance | None:
    """Find why users may do without a new dependency, or will have it."""
    pressing = [(module, dll) for module, dll, delayed in uses if not delayed]
    if not pressing:
        return Circumstance.DELAYED
    pressing = [
        (module, dll)
        for module, dll in pressing
        if not is_assumed(dll, settings.assume) and not requirement_for(dll, module, build)
    ]
    if not pressing:
        return Circumstance.ASSUMED
    unused = unused_binaries(whole_graph(build, settings))
    # A stray DLL may be loaded by its path after all, and then a new need of it is a break.
    reasons = [
        why if why is Circumstance.DEBUG_TWIN or module.name.lower().endswith(".pyd") else None
        for module, _ in pressing
        for why in [unused.get(module)]
    ]
    return reasons[0] if all(reasons) else None


def _outside(build: Build, previous: Build) -> dict[str, list[tuple[Module, str, bool]]]:
    """Map the DLLs that a build lacks to their uses. One of Windows counts if it used to ship."""
    outside: dict[str, list[tuple[Module, str, bool]]] = {}
    for module in build.modules:
        for dll, delayed in dict.fromkeys((entry.dll, entry.delayed) for entry in module.imports):
            is_given = is_system_dll(dll) and not previous.named(dll)
            if not is_given and not any(copy.image for copy in build.named(dll)):
                outside.setdefault(stable_dll_name(dll), []).append((module, dll, delayed))
    return outside


def disagreements(first: Build, other: Build, settings: Settings) -> Iterator[Problem]:
    for one, two in counterparts(first, other):
        # Among DLLs, an import library does not stand in for one.
        if first.has_images and other.has_images:
            one, two = (module if module and module.image else None for module in (one, two))
        if one and two:
            yield from _differing(one, two)
        elif (alone := one or two) and alone.exports:
            yield Problem(
                Rule.ARTIFACTS_DIFFER,
                Message(
                    "{path} has no counterpart in {artifact}",
                    artifact=(other if one else first).label,
                ),
                alone.name,
                circumstance=(
                    Circumstance.ASSUMED if is_assumed(alone.name, settings.assume) else None
                ),
            ).in_file(alone.path)


def _differing(one: Module, two: Module) -> Iterator[Problem]:
    """Compare two copies' exports and dependencies. Across machines, by qualified names only."""
    is_same_machine = machines_agree(one.machine, two.machine)
    circumstance = None if is_same_machine else Circumstance.UNCERTAIN
    exports = {module: _exports(module, is_same_machine) for module in (one, two)}
    for has, lacks in ((one, two), (two, one)):
        mine, theirs = exports[has], exports[lacks]
        if names := sorted(mine[key] for key in mine.keys() - theirs.keys()):
            yield Problem(
                Rule.ARTIFACTS_DIFFER,
                Message("{path} lacks {symbols:export} of {other}", other=has.path),
                has.name,
                symbols=tuple(names),
                aspect="exports",
                circumstance=circumstance,
            ).in_file(lacks.path)
        if lacks.image and (dlls := sorted(_dependencies(has) - _dependencies(lacks))):
            yield Problem(
                Rule.ARTIFACTS_DIFFER,
                Message(
                    "{path} needs {dlls}, and {other} does not", dlls=tuple(dlls), other=lacks.path
                ),
                has.name,
                aspect="dependencies",
                circumstance=circumstance,
            ).in_file(has.path)


def _exports(module: Module, is_exact: bool) -> dict[object, str]:
    labels = (symbol.label for symbol in module.exports)
    return {label if is_exact else bases(signature_of(label).name): label for label in labels}


def _dependencies(module: Module) -> set[str]:
    dlls = {entry.dll for entry in module.imports}
    return {stable_dll_name(dll) for dll in dlls if not is_system_dll(dll)}
