"""Tells which library a Linux consumer takes a name from, where the build does not export it.

A Linux binary lists its libraries and its symbols, and seldom says which belongs to which. A name
counts as the build's unless something speaks for a library that the build has no DLL for.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

from dllaudit.audit.match.diagnosis import Diagnosis
from dllaudit.audit.problem import Result
from dllaudit.audit.rules import Status
from dllaudit.model.build import stable_dll_name
from dllaudit.model.needs import Need
from dllaudit.names.library_names import stem_of
from dllaudit.names.linux_libraries import (
    is_base_library,
    is_counterpart,
    is_of_base_library,
    is_runtime_name,
    library_stem,
)
from dllaudit.names.signature import Signature
from dllaudit.prose import Message, command, listing
from dllaudit.windows.dlls import is_assumed_by_user
from dllaudit.windows.symbols import mingw_symbol, python_symbol, runtime_symbol

_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])")
# Python for Linux has names that the table, which is made from its DLLs, lacks.
_PYTHON_NAME = re.compile(r"_?Py[A-Z_]\w*")
_RESERVED_NAME = re.compile(r"(__[A-Za-z0-9]+_)\w*")


class LinuxSuppliers:
    """Decides whether an unmet Linux need is the build's, or another library's."""

    def __init__(self, diagnosis: Diagnosis, assume: tuple[str, ...]) -> None:
        self.diagnosis = diagnosis
        self.assume = assume
        self._dlls = [stable_dll_name(module.name) for module in diagnosis.build.modules]
        self.has_counterpart = cache(self._has_counterpart)

    def _has_counterpart(self, library: str) -> bool:
        return any(is_counterpart(library, dll) for dll in self._dlls)

    def explain(self, need: Need, diagnose: Callable[[], Result]) -> Result:
        """Give an unmet need its result. `diagnose` does so for one that is the build's."""
        wanted = need.selector.wanted
        if wanted is None or not need.selector.patterns:
            summary = "its Linux name cannot be translated into a declaration"
            remedy = "Look it up with `dllaudit find`, and waive it if it is exported."
            return Result(need, Status.UNCHECKED, summary=summary, remedy=remedy)
        absent = self._absent(need)
        if not absent or self.diagnosis.everything.index.named(wanted):
            return diagnose()
        if named := self.named_after(need):
            return self._unchecked(need, named)
        if not self._looks_own(wanted):
            return self._unchecked(need, absent)
        result = diagnose()
        doubt = "it may instead come from {libraries}, for which this build has no DLL"
        return replace(result, detail=result.detail or Message(doubt, libraries=absent))

    def is_foreign(self, need: Need) -> bool:
        """Whether it is by its name a runtime's, Python's or the base system's."""
        assert need.selector.linux is not None
        wanted, name = need.selector.linux.signature, need.selector.text
        if need.selector.linux.is_mangled or is_runtime_name(wanted):
            return is_runtime_name(wanted)
        absent = (each for each in need.linux_libraries if not self.has_counterpart(each))
        return bool(
            python_symbol(name)
            or runtime_symbol(name)
            or mingw_symbol(name)
            or any(is_of_base_library(name, library) for library in absent)
            or (_PYTHON_NAME.fullmatch(name) and not self._looks_own(wanted))
        )

    def reserved_prefix(self, need: Need) -> str | None:
        """Give `__tool_*` for a name that C reserves, unless the build exports such names."""
        found = _RESERVED_NAME.fullmatch(need.selector.text)
        if found is None or self._absent(need):
            return None
        names = self.diagnosis.everything.index.names
        return None if any(found[1] in name for name in names) else f"{found[1]}*"

    def _looks_own(self, wanted: Signature) -> bool:
        return self.diagnosis.own_names(self.diagnosis.everything.index).covers(wanted)

    def _absent(self, need: Need) -> tuple[str, ...]:
        # The names of the base system's libraries are known, and have been set aside.
        libraries = (each for each in need.linux_libraries if not is_base_library(each))
        return tuple(each for each in libraries if not self.has_counterpart(each))

    def named_after(self, need: Need) -> tuple[str, ...]:
        """Find the absent libraries that fit its scope best, as `libkit_gpu.so` does `kit::gpu`."""
        words = _scope_words(need.selector.wanted) if need.selector.wanted else set()
        shared = {each: words & _file_words(library_stem(each)) for each in self._absent(need)}
        fits = {each: len(found) for each, found in shared.items() if found - self._dll_words}
        return tuple(each for each in fits if fits[each] == max(fits.values()))

    @cached_property
    def _dll_words(self) -> set[str]:
        return {word for dll in self._dlls for word in _file_words(stem_of(dll))}

    def _unchecked(self, need: Need, libraries: tuple[str, ...]) -> Result:
        open_ones = tuple(each for each in libraries if not self._is_assumed(each))
        result = Result(need, Status.UNCHECKED, dll=(open_ones or libraries)[0])
        if not open_ones:
            return replace(
                result, summary=Message("{dll} is assumed", dll=result.dll), assumed=True
            )
        summary = "it probably comes from {libraries}, for which this build has no DLL"
        remedy = "Add the library's DLL to the build's paths, or vouch for it with {option}."
        option = command(" ".join(["--assume {}"] * len(open_ones)), *open_ones) or "`--assume`"
        return replace(
            result,
            summary=Message(summary, libraries=listing(list(open_ones), by="or")),
            remedy=Message(remedy, option=option),
        )

    def _is_assumed(self, library: str) -> bool:
        by_dll = any(is_counterpart(library, dll) for dll in self.assume)
        return by_dll or is_assumed_by_user(library, self.assume)


def _file_words(stem: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(stem.removeprefix("lib"))}


def _scope_words(wanted: Signature) -> set[str]:
    """List the namespaces and classes of a name, or else its first word."""
    words = [part.base for part in wanted.scope] or _WORD.findall(wanted.name[0].base)[:1]
    return {word.lower() for word in words}
