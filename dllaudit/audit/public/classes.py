"""Which classes are public, where a DLL has no PDB and only RTTI shows them."""

from typing import Literal

from dllaudit.audit.public.construction import CONSTRUCTOR_PREFIX, allow_construction
from dllaudit.model.classes import Classes, ClassLayout
from dllaudit.names.class_names import (
    STANDARD_SCOPES,
    class_name,
    comparable,
    is_standard,
    leaf_of_key,
    mentions,
    possible_leaves,
)
from dllaudit.names.index import SortedNames

# In the key of a class that no other binary can name: a lambda's, or one in an unnamed namespace.
_LOCAL_MARKS = ("<lambda_", "@?A0x")


def is_library_class(key: str) -> bool:
    """Whether a class is one that a library shares, and not one that each binary has for itself."""
    if any(mark in key for mark in _LOCAL_MARKS):
        return False
    # Few keys are worth demangling.
    may_be_standard = any(f"{scope}@@" in key for scope in STANDARD_SCOPES)
    return not (may_be_standard and is_standard(class_name(key)))


class ClassExposure:
    """How far consumers depend on each class that RTTI shows. Classes are known by their keys."""

    def __init__(self, classes: Classes, exports: list[str]) -> None:
        self._classes, self._exports = classes, exports
        self._sorted = SortedNames(exports)
        # The classes with an exported member or table, which are public.
        self.exported = [
            k for k, is_own in classes.exported.items() if is_own and is_library_class(k)
        ]

    def perhaps_named(self) -> list[str]:
        """List the classes that an export may take or return, without demangling any name."""
        leaves = possible_leaves(self._exports)
        return [
            key for key in self._classes if leaf_of_key(key) in leaves and is_library_class(key)
        ]

    def is_sized(self, layout: ClassLayout) -> bool:
        """Whether consumers can construct a class, derive from it or hold it by value."""
        if allow_construction(self._sorted.starting_with(CONSTRUCTOR_PREFIX + layout.key)):
            return True
        return self.use_of(layout) == "value"

    def use_of(self, layout: ClassLayout) -> Literal["value", "pointer"] | None:
        """Say how exports name a class. One that they only point to may be opaque."""
        name, leaf = comparable(layout.name), f"{leaf_of_key(layout.key)}@"
        # Its own constructors may be private.
        own = CONSTRUCTOR_PREFIX + layout.key
        used = mentions(s for s in self._exports if leaf in s and not s.startswith(own))
        return "value" if name in used.sized else "pointer" if name in used.named else None
