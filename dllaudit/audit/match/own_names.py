"""Tells whether a name that a library lacks looks like one of its own."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property

from dllaudit.names.index import NameIndex
from dllaudit.names.signature import Signature
from dllaudit.windows.symbols import windows_symbol

# The outermost scope, in MSVC's names without templates and in GNU's.
_MSVC_ROOT = re.compile(r"\?(?:\?_?[0-9A-Z]|\w+@)(?:\w+@)*?(\w+)@@")
_GNU_ROOT = re.compile(r"_?_ZNK?(\d+)")
_GLOBAL = re.compile(r"\?(\w+)@@|[_@]?([A-Za-z]\w*)(?:@@?\d+)?$")
_WORD = re.compile(r"[A-Z][a-z0-9]+")
# As in glfwInit, THPDtype_New, geo_area, Tcl_Eval and GeoArea.
_PREFIX = re.compile(
    r"_*([a-z][a-z0-9]+(?=[A-Z])|[A-Z]{2,}(?=[A-Z][a-z])|[A-Za-z0-9]+_"
    rf"|{_WORD.pattern}(?=[A-Z]))"
)
# Every library has names that start so.
_COMMON = re.compile(r"(?:get|set|is|has|to|on|do|add|make|create|init|free|read|write|new)_?")


class OwnNames:
    """The namespaces, classes and prefixes of a library's names."""

    def __init__(self, index: NameIndex) -> None:
        self.index = index

    def covers(self, wanted: Signature) -> bool:
        """Whether a name has the library's outermost scope, or the prefix of its C names."""
        if wanted.scope:
            root = wanted.scope[0].base
            return root != "std" and (root in self._roots or any(self.index.in_scope((root,))))
        prefix = _prefix(wanted.name[0].base)
        sharing = self._prefixes[prefix] if prefix else 0
        if prefix and _WORD.fullmatch(prefix):
            # Windows and many libraries start names with such a word, so most have to share it.
            is_of_windows = windows_symbol(wanted.name[0].base.lstrip("_"))
            return sharing > 1 and 2 * sharing > self._prefixes.total() and not is_of_windows
        return sharing > 1 or 2 * sharing >= max(self._prefixes.total(), 1)

    @cached_property
    def _roots(self) -> Collection[str]:
        roots = set()
        for name in self.index.names:
            if found := _MSVC_ROOT.match(name):
                roots.add(found[1])
            elif found := _GNU_ROOT.match(name):
                roots.add(name[found.end() :][: int(found[1])])
        return roots

    @cached_property
    def _prefixes(self) -> Counter[str | None]:
        found = filter(None, map(_GLOBAL.match, self.index.names))
        return Counter(map(_prefix, {each[1] or each[2] for each in found}))


def _prefix(name: str) -> str | None:
    found = _PREFIX.match(name)
    return found[1] if found and not _COMMON.fullmatch(found[1].lower()) else None
