"""Tells which of an object's references are not the build's to export.

An object does not say which DLL it expects a symbol from. What the build does not export is
therefore a failure, unless the tables have it as a name of the runtime, of Windows or of Python.
"""

from collections import Counter
from functools import cached_property

from dllaudit.audit.match.matcher import Matcher
from dllaudit.model.needs import Need
from dllaudit.windows.dlls import is_system_dll
from dllaudit.windows.symbols import (
    is_mingw_internal,
    mingw_symbol,
    python_symbol,
    runtime_symbol,
    windows_symbol,
)

# Fewer names in common with a DLL of Windows are chance.
_LEAST_SHARED_NAMES = 3


class ForeignNames:
    """Looks a need up in the tables of Windows, of the runtimes and of Python."""

    def __init__(self, *matchers: Matcher) -> None:
        """Take the matchers of the build and of any earlier one, whose exports are not foreign."""
        self.matchers = matchers

    def origin(self, need: Need) -> str | None:
        """Return `runtime`, `windows` or `python`, or None if the build should have the symbol."""
        origin = self._listed_origin(need)
        if origin and not any(matcher.exports_for(need) for matcher in self.matchers):
            return origin
        return None

    def _listed_origin(self, need: Need) -> str | None:
        name, machine = need.selector.text, need.machine
        if runtime_symbol(name, machine):
            return "runtime"
        if supplier := windows_symbol(name, machine):
            return None if supplier.dll in self._replaced_dlls else "windows"
        if python_symbol(name, machine):
            return "python"
        # To MSVC, `strcasecmp` and `pthread_create` are some library's.
        if is_mingw_internal(name, machine) or (need.from_mingw and mingw_symbol(name, machine)):
            return "runtime"
        return None

    @cached_property
    def _replaced_dlls(self) -> set[str]:
        """Find the DLLs of Windows, such as ICU, of which the build has its own version."""
        replaced = set()
        for matcher in self.matchers:
            for module in matcher.build.modules:
                if is_system_dll(module.name):
                    continue
                names = [name for name in module.by_name if not name.startswith("?")]
                suppliers = filter(None, map(windows_symbol, names))
                for dll, shared in Counter(supplier.dll for supplier in suppliers).items():
                    if dll and shared >= _LEAST_SHARED_NAMES and shared > len(names) / 2:
                        replaced.add(dll)
        return replaced
