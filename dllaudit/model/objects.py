"""What the objects of a DLL define, before it is linked."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Definition(NamedTuple):
    """A function or variable that a DLL could export."""

    kind: Literal["code", "data"]
    # False for what each consumer compiles for itself, such as an inline function.
    is_own: bool


@dataclass(frozen=True)
class Objects:
    """The objects and static libraries that are linked into one DLL."""

    label: str
    path: str
    machine: str
    # By the name in the object, which on x86 has the C compiler's underscore.
    definitions: dict[str, Definition]
    # What `dllexport` exports, whatever a .def file says.
    annotated: frozenset[str]
