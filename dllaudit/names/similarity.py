"""Whether two overloads of a name could be one function, before and after a change."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from dllaudit.names.difference import without_scopes
from dllaudit.names.signature import Signature, is_constructor_or_destructor, takes_own_class

_PASSING = re.compile(r"\b(?:const|volatile)\b|[& ]")
_INNERMOST_TYPE = re.compile(r"\b[A-Za-z_][\w$]*\b(?!<)")
_OPERATOR = re.compile(r"operator\W")
_TEXT = re.compile(r"(?:basic_|w|u8|u16|u32)?string(?:_view)?(?:<.*>)?|(?:w?char(?:\d*_t)?)\*")
_INTEGER = re.compile(r"(?:unsigned|signed|char|short|int|long)+|u?int\d+_t|w?char\d*_t")
_REAL = re.compile(r"float|double|longdouble")
# What /Zc:wchar_t- makes of them.
_WIDE = (("wchar_t", "unsigned short"), ("wstring", "basic_string<unsigned short>"))

# How much a parameter says for two overloads being one.
_EQUAL, _SIMILAR, _BOTH_NUMBERS, _SAME_TEMPLATE = 4, 3, 2, 1


class Degree(IntEnum):
    """How likely two overloads are to be one function."""

    # Different functions, whatever else is exported.
    NEVER = 0
    # One function only if the name has no other overload.
    UNLIKE = 1
    # One function only if no other overload fits as well.
    LOOSE = 2
    CLOSE = 3
    # The parameters differ at most in `const`, `&` and the namespaces of their types.
    SAME = 4


class Likeness(NamedTuple):
    """How alike two overloads are. It is greater for the likelier successor."""

    degree: Degree
    # From 0 to 1: how much the parameter lists have in common.
    share: float


@lru_cache(1 << 16)
def _core(parameter: str) -> str:
    text = without_scopes(parameter)
    for native, plain in _WIDE:
        text = text.replace(native, plain)
    return _PASSING.sub("", text)


def core_types(signature: Signature) -> tuple[str, ...]:
    """List the parameters' types without `const`, `&` and namespaces."""
    return tuple(map(_core, signature.parameters or ()))


def copying_kind(signature: Signature) -> str:
    """`copy` or `move` for such a constructor or assignment, which the compiler may have made."""
    name, parameters = signature.name, signature.parameters
    is_special = name[-1].base == "operator=" or is_constructor_or_destructor(name)
    if not (parameters and is_special and takes_own_class(signature)):
        return ""
    return "move" if parameters[0].endswith("&&") else "copy"


def is_free_operator(signature: Signature) -> bool:
    """Whether it is a non-member operator, which only its operands identify."""
    return not signature.access and _OPERATOR.match(signature.name[-1].base) is not None


def likeness(old: Signature, new: Signature) -> Likeness:
    if old.parameters is None or new.parameters is None or old.language != new.language:
        return Likeness(Degree.SAME, 1)
    before, after = core_types(old), core_types(new)
    # A selector may name the class without its scope, and then it does not look like a copy.
    kinds = copying_kind(old), copying_kind(new)
    if kinds[0] != kinds[1] and (all(kinds) or before != after):
        return Likeness(Degree.NEVER, 0)
    if before == after:
        return Likeness(Degree.SAME, 1)
    weight, shared = _in_common(before, after)
    share = 2 * weight / _EQUAL / (len(before) + len(after))
    fewer, more = sorted((len(before), len(after)))
    if is_free_operator(new):
        return Likeness(Degree.CLOSE if shared == more else Degree.NEVER, share)
    if sorted(before) == sorted(after):
        return Likeness(Degree.CLOSE, max(share, 0.9))
    if (0 < shared == fewer and share >= 0.5) or (shared >= 2 and share > 0.6):
        return Likeness(Degree.CLOSE, share)
    return Likeness(Degree.LOOSE if shared == fewer or share >= 0.5 else Degree.UNLIKE, share)


def has_rival(old: Signature, new: Signature, overloads: Iterable[Signature]) -> bool:
    """Whether an overload with other parameters fits `old` as well as `new` does."""
    fit, types = likeness(old, new), core_types(new)
    return any(core_types(other) != types and likeness(old, other) >= fit for other in overloads)


def is_guess(old: Signature, new: Signature, is_overloaded: bool) -> bool:
    """Whether the two differ too much to be sure that `new` replaces `old`."""
    degree = likeness(old, new).degree
    if is_free_operator(new) and old.convention:
        return degree < Degree.SAME or (is_overloaded and old.parameters != new.parameters)
    if is_overloaded:
        return degree < Degree.SAME
    return degree is Degree.UNLIKE and len(core_types(old)) != len(core_types(new))


@lru_cache(1 << 14)
def _in_common(before: tuple[str, ...], after: tuple[str, ...]) -> tuple[int, int]:
    """The weight of the best common subsequence, and how many of its types are similar."""
    row = [(0, 0)] * (len(after) + 1)
    for old in before:
        above, row = row, [(0, 0)]
        for at, new in enumerate(after):
            best = max(row[at], above[at + 1])
            if weight := _weight(old, new):
                total, shared = above[at]
                best = max(best, (total + weight, shared + int(weight > _SAME_TEMPLATE)))
            row.append(best)
    return row[-1]


@lru_cache(1 << 14)
def _weight(old: str, new: str) -> int:
    if old == new:
        return _EQUAL
    kinds = _kind(old), _kind(new)
    if kinds[0] and kinds[0] == kinds[1]:
        return _SIMILAR
    if set(kinds) == {"integer", "real"}:
        return _BOTH_NUMBERS
    # `T`, `T*`, `optional<T>` and `span<T>`.
    if _INNERMOST_TYPE.findall(old) == _INNERMOST_TYPE.findall(new):
        return _SIMILAR
    return _SAME_TEMPLATE if old.partition("<")[0] == new.partition("<")[0] else 0


def _kind(core: str) -> str:
    kinds = (("text", _TEXT), ("integer", _INTEGER), ("real", _REAL))
    return next((kind for kind, pattern in kinds if pattern.fullmatch(core)), "")
