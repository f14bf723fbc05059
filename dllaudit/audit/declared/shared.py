"""Gives all users of a set of headers the same `Declarations`, so that it is indexed once."""

from itertools import chain
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from dllaudit.audit.declared.index import Declarations
from dllaudit.audit.match.static_libraries import machine_of
from dllaudit.model.build import Build

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet

_BY_MACHINE: "WeakKeyDictionary[HeaderSet, dict[str, Declarations]]" = WeakKeyDictionary()


def declarations_of(headers: "HeaderSet", build: Build) -> Declarations:
    """Give what the headers declare for this build's machine."""
    machines = chain(
        (module.machine for module in build.modules), map(machine_of, build.static_libraries)
    )
    machine, made = next(machines, "x64"), _BY_MACHINE.setdefault(headers, {})
    if machine not in made:
        made[machine] = Declarations(headers.headers, headers.types, machine)
    return made[machine]
