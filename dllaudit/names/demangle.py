"""Demangles linker names with LLVM's demangler, unless their text would be too long.

Back-references can nest, so 121 bytes can stand for 128 MB of text. The demangler has no limit
of its own and cannot be interrupted, so the length is estimated first.
"""

import re

import pycxxfilt

from dllaudit import limits
from dllaudit.names.msvc_walk import FAILURES, Walk

# The demangler makes this many characters in a few milliseconds.
_SAFE_LENGTH = 1 << 22
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))
# Digits that follow a lowercase letter belong to an identifier.
_MAY_REFER_BACK = re.compile(r"[a-z]\d+|\$0\d|(\d)")
_GNU_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,2}_")


def is_safe_to_demangle(name: str) -> bool:
    """Whether the demangler is sure to finish quickly on this name."""
    if len(name) > limits.MANGLED_CHARACTERS:
        return False
    if name[0] != "?":
        return _gnu_bound(name) <= _SAFE_LENGTH * 16
    # Each back-reference at most doubles the text, as does each nested constructor's name.
    nested = name.count("??")
    if len(name) << len(name.encode().translate(None, _NOT_DIGITS)) + nested <= _SAFE_LENGTH:
        return True
    if len(name) << len("".join(_MAY_REFER_BACK.findall(name))) + nested <= _SAFE_LENGTH:
        return True
    try:
        # The walk counts bytes of the linker name, and each stands for several characters.
        return Walk(name).symbol() <= _SAFE_LENGTH // 16
    except FAILURES:
        return False


def _gnu_bound(name: str) -> float:
    """Bound the text's length. References multiply it only across levels, which end in E."""
    references = len(_GNU_REFERENCE.findall(name))
    levels = min(name.count("E") + 1, references, 200)
    return len(name) * (1 + references / levels) ** levels if levels else len(name)


IMPORT_PREFIX = "__imp_"
_GNU_PREFIXES = ("_Z", "__Z")
_PREFIXES = ("?", *_GNU_PREFIXES)


def is_gnu(name: str) -> bool:
    return name.startswith(_GNU_PREFIXES)


def demangle(name: str) -> str:
    """The C++ text of a linker name. A C name, or one that cannot be demangled, is its own text."""
    if not name.startswith(_PREFIXES):
        return name
    return _by_llvm(name) or _rewritten(name) or name


def demangle_name_alone(name: str) -> str | None:
    """The text of a function of this qualified name, for an MSVC name with unreadable types."""
    if len(name) > limits.MANGLED_CHARACTERS:
        return None
    walk = Walk(name)
    try:
        walk.declared_name()
    except FAILURES:
        return None
    text = _by_llvm(f"{walk.edited()}YAXXZ")
    return text and walk.restored(text)


def _rewritten(name: str) -> str | None:
    """Demangle an MSVC name that has an explicit `this`, or a class or a float as an argument."""
    if name[0] != "?" or len(name) > limits.MANGLED_CHARACTERS:
        return None
    walk = Walk(name)
    try:
        walk.symbol()
    except FAILURES:
        return None
    text = _by_llvm(walk.edited()) if walk.edits and walk.at == len(name) else None
    return text and walk.restored(text)


def _by_llvm(name: str) -> str | None:
    if not is_safe_to_demangle(name):
        return None
    try:
        if name[0] == "?":
            text = pycxxfilt.msvc_demangle(name)
        else:
            text = pycxxfilt.demangle(name[1:] if name.startswith("__Z") else name)
    except ValueError:
        return None
    return text if text and len(text) <= limits.DEMANGLED_CHARACTERS else None
