"""The names that a compiler leaves in a DLL, and that are no part of its interface."""

import re
from collections.abc import Iterable

from dllaudit.names.class_names import STANDARD_SCOPES
from dllaudit.names.demangle import demangle, is_gnu
from dllaudit.names.entry_points import is_loaders_entry_point
from dllaudit.names.linker_name import signature_of

_UNSPELLABLE = re.compile(r"<lambda_|\?A0x[0-9a-fA-F]+@|@\?A@|_GLOBAL__N_")
_GENERATED = re.compile(
    r"""\?\?_[RC]                       # RTTI, string literals
    | \?\?_[GE] | \?\?__[EF]            # deleting destructors, initializers of variables
    | \?\?_[HIJLMN]@ | \?\?__[CDGH]@    # the loops that construct and destroy arrays
    | \?\?_B | \?\?__J | \?\$(?:TSS|S)\d+@ | _?_ZGV     # guards of static variables
    | \?_OptionsStorage@                # the static variable of printf and scanf
    | __(?:real|[xyz]mm)@               # constants
    | _?_(?:CT\?\?_R0|(?:CTA|TI[CVU]*)\d+(?:\?|P[A-E]|[C-O]$))  # what describes a thrown type
    """,
    re.VERBOSE,
)
# The C runtime's headers define these inline.
_OF_C_HEADERS = re.compile(
    r"_*(?:v?(?:f|s|sn|sc|c)?w?(?:printf|scanf)(?:_[cpsl])*|local_stdio_\w+_options"
    r"|Avx2WmemEnabledWeakValue|isa_available_default)"
)
_PLACEMENT_OPERATORS = re.compile(r"\?\?(?:2|_U)@YAPE?AX(?:_K|I)PE?AX@Z|\?\?(?:3|_V)@YAXPE?AX0@Z")
# Function templates of `std`, outside any class. A library may specialize and export a few.
_STANDARD_FUNCTION = re.compile(r"\?\?\$\w+@.*?@std@@YA")
_MOST_SPECIALIZED = 10


def exports_everything(names: Iterable[str]) -> bool:
    """Whether these exports are those of export-all, as they hold what no one would annotate."""
    standard = 0
    for name in names:
        if _STANDARD_FUNCTION.match(name) and is_of_standard_library(name):
            standard += 1
        if standard > _MOST_SPECIALIZED or name.startswith("?_OptionsStorage@"):
            return True
    return False


def is_incidental(name: str) -> bool:
    """Whether no consumer can spell a linker name, or each compiles it for itself."""
    if _UNSPELLABLE.search(name) or _GENERATED.match(name) or _PLACEMENT_OPERATORS.fullmatch(name):
        return True
    if is_gnu(name) and re.search(r"\{lambda\(|'lambda\d*'", demangle(name)):
        return True
    signature = signature_of(name)
    is_of_c_headers = _OF_C_HEADERS.fullmatch(signature.name[0].base) and signature.language == "c"
    return bool(is_of_c_headers) or is_of_standard_library(name) or is_loaders_entry_point(name)


def is_of_standard_library(name: str) -> bool:
    scope = signature_of(name).scope
    return bool(scope) and scope[0].base in STANDARD_SCOPES
