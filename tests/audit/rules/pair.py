"""A broken fixture and its healthy twin, and short ways to write their files."""

import json
from typing import NamedTuple

from tests.support import forge

CHECK = "check build -m needs.toml"


class Pair(NamedTuple):
    """Files are a path and its text, its bytes, or a function that makes them."""

    command: str
    # The files of the broken run, and those of the healthy one.
    broken: dict
    healthy: dict
    both: dict | None = None
    # The severity of the broken run: 1 for an error, 0 for a warning.
    exit_code: int = 1
    # Other ids that this fault cannot occur without.
    also: tuple = ()


def needs(*symbols, tail="", top="", **keys):
    keys = {"dll": "a.dll", "symbols": symbols} | keys
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
    return {"needs.toml": "\n".join(["schema = 1", top, "[[require]]", *lines, tail])}


def dll(*exports, path="build/a.dll", **options):
    return {path: forge.dll(exports, **options)}


def lib(*offers, path="build/a.lib"):
    return {path: forge.lib("a.dll", offers)}


def exported_as(other, needed, machine="x64"):
    """The DLL has another name in place of the one that is needed."""
    broken, healthy = (dll(name, machine=machine) for name in (other, needed))
    return Pair(CHECK, broken, healthy, needs(needed))


def declared_as(declaration, **fields):
    """The DLL lacks `f`, which its header declares like this."""
    macros = '[macros."a.dll"]\nname = "A_API"\n[macros."b.dll"]\nname = "B_API"'
    return Pair(
        f"{CHECK} --headers include",
        dll("other") | {"include/a.h": declaration},
        dll("other", "f") | {"include/a.h": "A_API int f();"},
        needs("f", tail=macros),
        **fields,
    )


def logged(failure, harmless):
    """The twin is a line much like the failure, from a link that succeeded."""
    return Pair("explain link.log build", {"link.log": failure}, {"link.log": harmless}, dll("f"))
