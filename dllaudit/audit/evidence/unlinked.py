"""Holds consumers against a DLL that is not linked yet, and so has no name."""

from dataclasses import replace
from typing import NamedTuple

from dllaudit.audit.match.matcher import Matcher
from dllaudit.grouping import grouped
from dllaudit.model.build import Build, names_dll
from dllaudit.model.needs import Consumer, Need
from dllaudit.settings import Settings
from dllaudit.windows.dlls import is_assumed, is_system_dll


class DllNames(NamedTuple):
    """The DLLs that consumers name, without those of Windows and those that are assumed."""

    # Those for which the unlinked DLL stands, the likeliest first.
    own: list[str]
    others: list[str]


def dll_names(
    build: Build, consumers: list[Consumer], settings: Settings, stated: str | None = None
) -> DllNames:
    """Tell which DLL the consumers mean: the stated one, or that of which it has most needs.

    If it has none of them, it stands for all, so that no unmet need is set aside.
    """
    needs = (need for consumer in consumers for need in consumer.needs if need.dll)
    by_dll = grouped(needs, lambda need: (need.dll or "").lower())
    named = [d for d in by_dll if not is_system_dll(d) and not is_assumed(d, settings.assume)]
    if stated:
        own = [dll for dll in by_dll if names_dll(dll, stated)]
    else:
        matcher = Matcher(build, settings)
        met = {
            dll: sum(bool(matcher.exports_for(_as_unlinked(need))) for need in by_dll[dll])
            for dll in named
        }
        # Another DLL may well export a few of the same inline functions.
        most = max(met.values(), default=0)
        own = [dll for dll in named if met[dll] == most or 2 * met[dll] > len(by_dll[dll])]
        own.sort(key=lambda dll: -met[dll])
    return DllNames(own, [dll for dll in named if dll not in own])


def _as_unlinked(need: Need) -> Need:
    return need._replace(dll=None, machine=None)


def redirected(consumer: Consumer, dlls: list[str], name: str) -> Consumer:
    """Direct the needs of these DLLs at the one called `name`, and drop those of other DLLs."""
    needs = [
        need._replace(dll=name) if need.dll else need
        for need in consumer.needs
        if need.dll is None or need.dll.lower() in dlls
    ]
    return replace(consumer, needs=needs)
