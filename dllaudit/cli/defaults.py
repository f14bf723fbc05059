"""Applies `[tool.dllaudit]`: fills in what the command line leaves out, and guards its files."""

from collections.abc import Callable, Iterable
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

from dllaudit.cli.console import note
from dllaudit.cli.files import file_identity
from dllaudit.cli.options import as_command
from dllaudit.errors import InputError, OutputError

_NEEDS = {"manifests": "manifests", "consumers": "consumers", "assume": "assume"}
_BUILD = {"builds": "build"}
_HEADERS = {"headers": "headers"}
_DECLARED = _HEADERS | {"declared": "declared"}
_CHANGES = _NEEDS | _HEADERS | {"old_headers": "old-headers", "allow": "allow"}
# For each command, the key that stands in for each of its parameters.
_KEYS = {
    "check": _BUILD | _NEEDS | _DECLARED,
    "release": _BUILD | {"previous": "previous"} | _CHANGES | _DECLARED,
    "diff": {"old": "previous", "new": "build"} | _CHANGES,
    "matrix": _NEEDS,
    "budget": _BUILD | _NEEDS | _HEADERS,
    # What a DLL exports must not depend on the folder in which its link runs.
    "def": {"declared": "declared"},
    "fix": _BUILD | _NEEDS | _DECLARED,
    "headers": _BUILD | _NEEDS,
    "deps": {"assume": "assume", "manifests": "manifests"},
    "find": _BUILD | _HEADERS,
    "exports": _BUILD | _HEADERS,
}
_SINGLE = ("old", "new", "previous", "allow")
# What the command line calls those without which a command cannot run.
_REQUIRED = {"builds": "BUILD", "old": "OLD", "new": "NEW"}
_ALSO_REQUIRED = {"fix": {"headers": "--headers DIR"}, "headers": {"builds": "--build BUILD"}}
# The key whose files a command is there to make, and so may replace.
_MAKES = {"exports": "previous", "capture": "manifests"}
_NO_CONFIG = Annotated[bool, Option("--no-config", help="Ignore the project's [tool.dllaudit].")]


def with_project(command: Callable[..., None]) -> Callable[..., None]:
    """Add the project's settings to a command, and `--no-config`, which every command takes."""
    keys = _KEYS.get(command.__name__, {})
    required = _REQUIRED | _ALSO_REQUIRED.get(command.__name__, {})

    def run(no_config: bool, **values: Any) -> None:
        absent = {name: key for name, key in keys.items() if name in values and not values[name]}
        if absent and not no_config:
            values |= _from_project(absent, _owners(command.__name__, values))
        for name, key in absent.items():
            if name in required and not values[name]:
                raise InputError(
                    f"give {required[name]}, or set '{key}' in the table [tool.dllaudit] "
                    "of dllaudit.toml or pyproject.toml"
                )
        if not no_config:
            outputs = [*values.get("outputs", ()), values.get("output")]
            _protect_project(filter(None, outputs), spared_key=_MAKES.get(command.__name__))
        command(**values)

    option = Parameter("no_config", Parameter.KEYWORD_ONLY, default=False, annotation=_NO_CONFIG)
    return as_command(run, command, [*signature(command).parameters.values(), option])


def _protect_project(outputs: Iterable[str], spared_key: str | None) -> None:
    """Refuse to replace the settings or a file that they name, even if this run reads neither."""
    existing = {identity: path for path in outputs if (identity := file_identity(path))}
    if not existing:
        return
    from dllaudit.manifest.project_settings import find_project, holds_policy

    project = find_project()
    if project is None:
        return
    guarded = {project.path: "it holds the project's settings"}
    manifests = [("manifests", path) for path in project.manifest_files()]
    for key, path in [*project.named_paths(), *manifests]:
        named = f"{project.place(key)} names it as '{key}'"
        if key != spared_key:
            guarded[path] = named
        elif key == "manifests" and file_identity(path) in existing and holds_policy(path):
            guarded[path] = f"{named}, and it holds more than needs, which only --update keeps"
    for path, why in guarded.items():
        if (identity := file_identity(path)) in existing:
            raise OutputError(f"cannot write {existing[identity]}: {why}; choose another name")


def _owners(command: str, values: dict[str, Any]) -> dict[str, tuple[str, list[str]]]:
    """For each key of headers, the key of their build and what the command line gives for it."""
    old = values.get("old") or values.get("previous")
    owners = {"old-headers": ("previous", [old] if old else [])}
    if command in ("budget", "exports", "find"):
        owners["headers"] = ("build", values["builds"])
    return owners


def _from_project(
    absent: dict[str, str], owners: dict[str, tuple[str, list[str]]]
) -> dict[str, Any]:
    """Look up the values of these parameters, each under its key, and say which were taken."""
    from dllaudit.manifest.project_settings import find_project
    from dllaudit.prose import listing

    project = find_project()
    if project is None:
        return {}
    taken: dict[str, Any] = {}
    for name, key in absent.items():
        if key == "declared":
            taken |= {name: True} if project.table.get(key) else {}
            continue
        # The project's headers must not pass for those of another build.
        if key in owners and not project.names_all(*owners[key]):
            continue
        values = project.values(key)
        if name in _SINGLE and len(values) > 1:
            raise InputError(
                f"{project.place(key)}: '{key}' names {len(values)} paths, "
                "and one is needed here; give it on the command line"
            )
        if values:
            taken[name] = values[0] if name in _SINGLE else values
    if taken:
        note(f"Using {listing([absent[name] for name in taken], len(taken))} from {project.path}.")
    return taken
