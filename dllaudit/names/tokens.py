"""C++ text to tokens, in which a bracketed group is one token.

Groups stay whole so that their insides can be parsed once and cached: 60,000 exports are made of
a few thousand distinct types.
"""

import re
from functools import lru_cache


class ParseError(ValueError):
    """The text is not a C++ declaration."""


def _nested(opening: str, closing: str, depth: int) -> str:
    plain = f"[^{opening}{closing}]*"
    inside = plain
    for _ in range(depth):
        inside = f"{plain}(?:[{opening}]{inside}[{closing}]{plain})*"
    return f"[{opening}]{inside}[{closing}]"


# Punctuation that is part of a name moves to a private-use block, where it counts as letters.
_MASK = {code: 0xE000 + code for code in range(128)}
_UNMASK = {masked: code for code, masked in _MASK.items()}
WILDCARD = "\ue080"
_LETTERS = r"\w$\ue000-\ue080"

GROUP = _nested(r"<(\[{", r">)\]}", 24)
_TOKEN = re.compile(rf"~?[{_LETTERS}]+|::|{GROUP}|{_nested('`', chr(39), 3)}|&&|\.\.\.|\S")
_WORD = re.compile(rf"~?[{_LETTERS}]|`")
_OPERATOR = re.compile(
    r"\boperator\b\s*(<=>|<<=|<<(?=\s*(?:[(<]|$))|<=|<(?!\w)|>>?=?|->\*?|\(\s*\)|\[\s*\]|&&|\|\||\+\+|--"
    r"""|(?:new|delete|co_await)\b(?:\s*\[\s*\])?|[-+*/%^&|=!]=?|[~,]|""\s*\w+)"""
)
ARROW = "->".translate(_MASK)


def unmask(text: str) -> str:
    return text if text.isascii() else text.translate(_UNMASK)


def _mask_operator(found: re.Match[str]) -> str:
    symbol = "".join(found[1].split())
    return "operator" + (" " + symbol if symbol[0].isalpha() else symbol).translate(_MASK)


def mask_operators(text: str) -> str:
    """Hide the brackets of `operator<`, `operator()` and `->`, which would unbalance the rest."""
    if "operator" in text:
        text = _OPERATOR.sub(_mask_operator, text)
    return text.replace("->", f" {ARROW} ")


def tokenize(text: str) -> list[str]:
    return _TOKEN.findall(text)


@lru_cache(1 << 15)
def is_word(token: str) -> bool:
    return _WORD.match(token) is not None


def is_group(token: str, opening: str) -> bool:
    return len(token) > 1 and token[0] == opening


def split_list(text: str) -> list[str]:
    """The items of a list, split at the commas that are outside all brackets."""
    items: list[str] = []
    depth = 0
    for part in text.split(","):
        if depth:
            items[-1] += "," + part
        else:
            items.append(part)
        depth += _brackets_opened(part)
    return list(filter(None, map(str.strip, items)))


@lru_cache(1 << 15)
def _brackets_opened(text: str) -> int:
    count = text.count
    return count("<") + count("(") + count("{") - count(">") - count(")") - count("}")
