"""Reads and writes the tables, and gives the key under which they list a symbol on any machine.

A generated table is groups of names, each under a line of the facts that they share.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Signature


def c_key(name: str, machine: str | None) -> str:
    """A C name without x86's decoration: `_Sleep@4` is `Sleep`, and `__errno` is `_errno`."""
    if machine != "x86":
        return name
    if name.endswith(tuple("0123456789")) and "@" in name:
        return signature_of(name).name[0].base
    return name.removeprefix("_")


def cxx_key(name: str) -> str:
    return signature_key(signature_of(name))


def signature_key(signature: Signature) -> str:
    """A C++ name's key. A member has its class's, as no library can add one to the runtime's.

    Template arguments stay: `std::swap<geo::Box>` is a library's. So do the parameters of a global
    function, which a library can overload, as with `operator new(size_t, geo::Arena&)`.
    """
    key = "::".join(map("".join, signature.name[:2]))
    if len(signature.name) > 1:
        return key
    if signature.parameters is None:
        return f"{signature.type} {key}".lstrip()
    parameters = (
        "size_t" if p in ("uint64_t", "unsigned int") else p for p in signature.parameters
    )
    return f"{key}({', '.join(parameters)})"


FOLDER = Path(__file__).with_name("tables")
_UNKNOWN = "-"

Facts = tuple[str | None, ...]


@cache
def read_toml(table: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads((FOLDER / f"{table}.toml").read_text("utf-8"))


def read_groups(table: str) -> Iterator[tuple[Facts, list[str]]]:
    _notice, *groups = (FOLDER / f"{table}.txt").read_text("utf-8").split("\n\n")
    for group in groups:
        heading, *names = group.splitlines()
        yield tuple(None if fact == _UNKNOWN else fact for fact in heading[1:-1].split()), names


def table_text(rows: Mapping[str, Facts]) -> str:
    groups: dict[str, list[str]] = defaultdict(list)
    for name, facts in rows.items():
        groups[f"[{' '.join(fact or _UNKNOWN for fact in facts)}]"].append(name)
    notice = (
        "# Written by dllaudit.windows.generator. NOTICE.md has the sources and their licences."
    )
    blocks = ["\n".join([heading, *sorted(groups[heading])]) for heading in sorted(groups)]
    return "\n\n".join([notice, *blocks]) + "\n"
