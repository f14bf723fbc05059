"""What becomes of a generated build, worked out from its plan and never from its files.

tests/audit/commands/test_agreement_with_wine.py holds this against lld-link and Wine.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

SYSTEM_DLL = "KERNEL32.dll"


class Fault(NamedTuple):
    kind: str
    importer: str
    dll: str
    symbol: str | int | None = None


@dataclass
class Load:
    build: dict
    faults: set = field(default_factory=set)
    loaded: set = field(default_factory=set)
    # Each lookup that succeeded: the DLL, its export, and the name or ordinal asked for.
    bound: list = field(default_factory=list)

    def load(self, binary):
        if binary.name in self.loaded:
            return
        self.loaded.add(binary.name)
        if not binary.is_sorted:
            self.faults.add(Fault("unsorted", "", binary.name.lower()))
        for dll, symbol in binary.imports:
            if dll != SYSTEM_DLL:
                self.bind(binary, dll.lower(), symbol)

    def bind(self, importer, name, symbol, is_forwarded=False):
        dll, who = self.build.get(name), importer.name.lower()
        if dll is None or not dll.is_shipped:
            kind = "absent-forwarded" if is_forwarded else "leftover" if dll else "absent"
            self.faults.add(Fault(kind, who, name))
            return
        if dll.machine != importer.machine:
            self.faults.add(Fault("machine", who, name))
            return
        self.load(dll)
        export = next((e for e in dll.exports if e.in_dll and symbol in (e.name, e.ordinal)), None)
        if export is None:
            self.faults.add(Fault("lacking", who, name, symbol))
            return
        self.bound.append((dll, export, symbol))
        if export.forward:
            self.bind(importer, export.forward[0].lower(), export.forward[1], is_forwarded=True)


def consumer_load(case, build):
    """An object is linked first, and so takes each name from whichever DLL offers it now."""
    load = Load(build)
    if not case.is_object:
        load.load(case.program)
        return load
    offers = {e.name: (dll, e) for dll in build.values() for e in dll.exports if e.in_library}
    for use in case.uses:
        if use.name in offers:
            dll, export = offers[use.name]
            symbol = export.ordinal if export.is_nameless else export.name
            load.bind(case.program, dll.name.lower(), symbol)
        else:
            load.faults.add(Fault("unresolved", case.program.name, "", use.name))
    return load


def build_faults(build):
    load = Load(build)
    for binary in build.values():
        if binary.is_shipped:
            load.load(binary)
    return load.faults


def _has_stale_library(build):
    exports = (export for dll in build.values() if dll.is_shipped for export in dll.exports)
    return any(export.in_library and not export.in_dll for export in exports)


def _is_absence(fault):
    return fault.kind in ("absent", "absent-forwarded", "leftover")


class Expected(NamedTuple):
    """Whether each command passes."""

    # None where the consumer's own import ends at a leftover import library, or at a forwarder to
    # an absent DLL. Such a DLL is neither plainly direct nor plainly indirect.
    check: bool | None
    consumer_deps: bool
    build_deps: bool
    diff: bool
    release: bool
    # The DLLs that a passing `check` or `matrix` has to name.
    absent: set
    # Those that a passing `diff` has to name: newly needed, by binaries the consumer never loads.
    newly_absent: set


def expected(case):
    mine = consumer_load(case, case.new).faults
    inner = build_faults(case.new)
    fresh = inner - build_faults(case.old)
    is_worse = mine - consumer_load(case, case.old).faults or not all(map(_is_absence, fresh))
    shipped = {name.lower() for name in case.old}
    is_worse = is_worse or any(fault.dll.lower() in shipped for fault in fresh)
    is_stale = _has_stale_library(case.new)
    direct = {fault.kind for fault in mine if fault.importer == case.program.name}
    is_unsorted = any(fault.kind == "unsorted" for fault in inner)
    if is_stale or is_unsorted or "absent" in direct or not all(map(_is_absence, mine)):
        check = False
    else:
        check = None if direct else True
    return Expected(
        check=check,
        consumer_deps=not mine,
        build_deps=not inner,
        diff=not (is_worse or is_stale),
        release=not (mine or inner or is_stale),
        absent={fault.dll for fault in mine if _is_absence(fault)},
        newly_absent={fault.dll for fault in fresh if _is_absence(fault)},
    )
