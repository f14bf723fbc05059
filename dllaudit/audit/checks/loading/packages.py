"""A failing import in terms of installed packages, with the command that mends it."""

import re
from dataclasses import replace
from typing import NamedTuple

from dllaudit.audit.checks.loading.edges import on_edge
from dllaudit.audit.loader.graph import Edge, LoadGraph
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.surroundings import Environment, Package, Requirement
from dllaudit.prose import Message, command, joined
from dllaudit.windows.dlls import is_debug_runtime_dll, is_system_dll
from dllaudit.windows.packages import may_bring

_COMMANDS = {
    "pip": {
        "install": "python -m pip install",
        "upgrade": "python -m pip install --upgrade",
        "reinstall": "python -m pip install --force-reinstall --no-deps",
        "replace": "python -m pip install --force-reinstall --no-cache-dir",
    },
    "conda": {
        "install": "conda install",
        "upgrade": "conda update",
        "reinstall": "conda install --force-reinstall",
        "replace": "conda install --force-reinstall",
    },
}
_LACKS = "{why}. {holder} lacks {symbols:import} of {importers} (WinError 127)"
_ABSENT = (
    "{dll} is in no folder that is searched (WinError 126), and is needed by {importers}. {why}"
)


class _Advice(NamedTuple):
    why: Message
    remedy: Message


class _Unmet(NamedTuple):
    package: Package
    requirement: Requirement

    @property
    def summary(self) -> Message:
        installed = self.requirement.installed
        state = "and {installed} is installed" if installed else "which is not installed"
        return Message(
            "{package} requires {text}, " + state,
            package=str(self.package),
            text=self.requirement.text,
            installed=str(installed),
        )

    @property
    def command(self) -> str:
        """Write the command for the installer that has the package now, under its name there."""
        name, text, installed, *_ = self.requirement
        if installed and installed.installer == "conda":
            return installer_command("conda", "install", installed.name + text.removeprefix(name))
        return installer_command(self.package.installer, "install", text)


def explain_packages(graph: LoadGraph, edge: Edge) -> Problem | None:
    """Explain a failing import by the packages that the importer and the DLL belong to."""
    environment, user = graph.surroundings.environment, graph.surroundings.owner_of(edge.importer)
    if environment is None or user is None:
        return None
    owner = environment.owner_of(edge.provider) if edge.provider else None
    if edge.provider is None:
        wording, advice = _ABSENT, _of_absence(graph, environment, user, edge)
    else:
        wording, advice = _LACKS, _of_lack(environment, user, owner) if owner else None
    if advice is None:
        return None
    holder = edge.dll if owner in (None, user) else str(owner)
    problem = on_edge(graph, edge, Rule.PACKAGE_MISMATCH, wording, why=advice.why, holder=holder)
    aspect = owner.name if owner else edge.dll.lower()
    return replace(problem, subject=user.name, aspect=aspect, remedy=advice.remedy)


def _of_lack(environment: Environment, user: Package, owner: Package) -> _Advice:
    def about(template: str, **facts: object) -> Message:
        return Message(template, user=user, owner=owner, **facts)

    if owner is user:
        return _Advice(about("Two files of {user} do not fit together"), _reinstall(user))
    for unmet in _unmet(environment, user):
        if unmet.requirement.installed is owner:
            pin = f"{owner.name}=={owner.version}"
            remedy = about(
                "Run {change}. To keep {owner}, install the release of {user.name} that was built "
                "for it: {keep}.",
                change=unmet.command,
                keep=installer_command(user.installer, "install", user.name, pin),
            )
            return _Advice(about("The versions do not fit: {unmet}", unmet=unmet.summary), remedy)
    stated = next((r for r in environment.requirements_of(user) if r.installed is owner), None)
    if user.installer != owner.installer:
        advice = (
            "Here {user.name} came from {user.installer} and {owner.name} from {owner.installer}, "
            "whose builds differ. "
        )
        # Only a requirement shows that the other installer has it, and under which name.
        if stated:
            run = installer_command(user.installer, "install", stated.name)
            advice += "Take both from one: remove {owner.name}, then run {run}."
        else:
            run = installer_command(owner.installer, "upgrade", owner.name)
            advice += "Try {run}, or take {user.name} from {owner.installer} too."
    elif stated and stated.text.endswith("==" + owner.version.partition("+")[0]):
        pins = (f"{package.name}=={package.version.partition('+')[0]}" for package in (user, owner))
        run = installer_command(user.installer, "reinstall", *pins)
        advice = (
            "The versions agree, so the builds differ, as one for CUDA does from one for the CPU. "
            "Take both from one index or channel: {run}."
        )
    else:
        run = installer_command(user.installer, "upgrade", user.name, owner.name)
        advice = (
            "Install releases that were made for each other: try {run}, or go back to the "
            "{owner.name} that was current when {user} came out. If you built {user.name} "
            "yourself, build it again."
        )
    why = "This {user} was not built for this {owner}, though it "
    why += "requires only {text}" if stated else "does not name {owner.name}"
    return _Advice(about(why, text=stated and stated.text), about(advice, run=run))


def _of_absence(
    graph: LoadGraph, environment: Environment, user: Package, edge: Edge
) -> _Advice | None:
    if is_system_dll(edge.dll) or is_debug_runtime_dll(edge.dll):
        return None
    reach = environment.dependency_closure(user)
    for package in environment.installers_of(edge.dll):
        if package in reach and not environment.copies_of(edge.dll):
            why = Message("{owner} installed it, and the file is gone", owner=package)
            return _Advice(why, _reinstall(package))
    suspects = _suspects(graph, environment, user, edge)
    if not suspects:
        return None
    unmet = joined(*(suspect.summary for suspect in suspects), by="; ")
    remedy = Message(
        "Run {commands}. If that does not bring {dll}, see what else {user} asks you to install.",
        commands=joined(*dict.fromkeys(suspect.command for suspect in suspects), by=", then "),
        dll=edge.dll,
        user=user.name,
    )
    why = Message(
        "It may belong to a requirement that is missing or has another version: {unmet}",
        unmet=unmet,
    )
    return _Advice(why, remedy)


def _suspects(
    graph: LoadGraph, environment: Environment, user: Package, edge: Edge
) -> list[_Unmet]:
    """Guess by name which unmet requirements hold the DLL. No metadata lists their files."""
    unmet = _unmet(environment, user)
    named = [item for item in unmet if may_bring(item.requirement.name, edge.dll)]
    # A delay import is often of a driver, which no package brings.
    if named or edge.is_delayed:
        return named
    own = [item for item in unmet if item.package is user and not item.requirement.is_extra]
    if len(own) == 1 and not _brings_others(graph, own[0].requirement.installed, edge.dll):
        return own
    imported = {entry.dll for entry in edge.importer.imports}
    absent = [dll for dll in imported if not is_system_dll(dll) and not environment.copies_of(dll)]
    return [u for u in own if any(may_bring(u.requirement.name, dll) for dll in absent)]


def _brings_others(graph: LoadGraph, package: Package | None, dll: str) -> bool:
    """Whether it is seen to provide DLLs, none of which is named like this one."""
    if package is None:
        return False
    providers = {edge.provider for edge in graph.edges if edge.provider}
    families = {_family(m.name) for m in providers if graph.surroundings.owner_of(m) is package}
    return bool(families) and _family(dll) not in families


def _family(dll: str) -> str:
    """Take the first word of a name such as `c10_cuda`, `libssl-3`, `icuuc73`."""
    return re.split(r"[^a-z]", dll.lower().removeprefix("lib"), maxsplit=1)[0]


def _unmet(environment: Environment, user: Package) -> list[_Unmet]:
    """List a package's unmet requirements, and then those of the packages that it requires."""
    found = []
    for package in environment.dependency_closure(user):
        requirements = environment.requirements_of(package)
        met = {requirement.text for requirement in requirements if requirement.is_met}
        found += [
            _Unmet(package, requirement)
            for requirement in sorted(requirements, key=lambda requirement: requirement.is_extra)
            if requirement.is_met is False
            and requirement.text not in met
            and (package is user or not requirement.is_extra)
        ]
    return found


def _reinstall(package: Package) -> Message:
    run = installer_command(package.installer, "reinstall", f"{package.name}=={package.version}")
    return Message("Install {name} again, from where it came: {run}.", name=package.name, run=run)


def installer_command(installer: str, action: str, *requirements: str) -> str:
    """Write a command of pip or conda, or only name the installer if that is not safe."""
    template = " ".join([_COMMANDS[installer][action], *("{}" for _ in requirements)])
    return command(template, *requirements) or f"{installer} by hand (a name is unsafe to paste)"
