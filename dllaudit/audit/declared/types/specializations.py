"""Chooses among the partial and full specializations of a class template."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_PLACEHOLDER = re.compile(r"__parameter_(\d+)")
# An argument that only a compiler can work out, such as `enable_if_t<is_enum_v<T>>`.
_COMPUTED = re.compile(r"(?:_t|_v|enable_if)<|(?:>|__parameter_\d+)::|decltype")


class Match(NamedTuple):
    """How a specialization fits the arguments of an instantiation."""

    is_certain: bool
    # How much of them it spells out. The most specialized one wins.
    length: int
    # The spellings that its own parameters stand for, by their positions.
    arguments: dict[int, str]


def placeholder(position: int) -> str:
    """Spell a specialization's parameter in its patterns."""
    return f"__parameter_{position}"


def match(patterns: Sequence[str], arguments: Sequence[str]) -> Match | None:
    """Hold a specialization's arguments against those given, of which defaults may be absent."""
    if bool(patterns) != bool(arguments):
        return None
    found: dict[int, str] = {}
    is_certain = all(map(_PLACEHOLDER.fullmatch, patterns[len(arguments) :]))
    for pattern, argument in zip(patterns, arguments, strict=False):
        parts = _PLACEHOLDER.split(pattern)
        # More parameters in one pattern could take very long to try.
        if _COMPUTED.search(pattern) or len(parts) > 7:
            is_certain = False
            continue
        if not (fit := re.fullmatch("(.+?)".join(map(re.escape, parts[::2])), argument)):
            return None
        # `const char*` is no `const T`.
        if parts[::2] == ["const ", ""] and argument.endswith(("*", "&")):
            return None
        # The text may have been cut at a comma of an inner template.
        is_certain &= all(text.count("<") == text.count(">") for text in fit.groups())
        for position, text in zip(parts[1::2], fit.groups(), strict=True):
            if found.setdefault(int(position), text) != text:
                return None
    return Match(is_certain, len(_PLACEHOLDER.sub("", ",".join(patterns))), found)
