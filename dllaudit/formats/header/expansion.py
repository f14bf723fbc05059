"""Expands a call of a macro that declares things, so that they can be found at that call."""

import re
from collections.abc import Callable

from dllaudit.formats.header.source import Define
from dllaudit.formats.header.tokens import closing

_CALL = re.compile(r"([A-Za-z_]\w*)\s*(?=\()")
_PARAMETER = re.compile(r"(?<!#)#\s*\w+|\w+")
# Enough for a list of several hundred types, and an end to a macro that calls itself.
_MOST_CALLS = 1000
_LONGEST_TEXT = 200_000


def expand(text: str, define_of: Callable[[str], Define | None]) -> str:
    """Only macros with parameters are expanded."""
    at = calls = 0
    while call := _CALL.search(text, at):
        define = define_of(call[1])
        if define is None or define.parameters is None:
            at = call.end()
            continue
        calls += 1
        if calls > _MOST_CALLS or len(text) + len(define.body) > _LONGEST_TEXT:
            return ""
        end = closing(text, call.end())
        body = _substituted(define.parameters, define.body, text[call.end() + 1 : end - 1])
        text, at = f"{text[: call.start()]}{body} {text[end:]}", call.start()
    return text


def _substituted(parameters: tuple[str, ...], body: str, arguments: str) -> str:
    values = [""]
    depth = 0
    for piece in re.split(r"([(),])", arguments):
        depth += (piece == "(") - (piece == ")")
        is_last = len(values) >= len(parameters)
        if piece == "," and not depth and not is_last:
            values.append("")
        else:
            values[-1] += piece
    names = ["__VA_ARGS__" if name == "..." else name for name in parameters]
    meanings = {name: value.strip() for name, value in zip(names, values, strict=False)}
    if len(body) * max(map(len, values)) > 100 * _LONGEST_TEXT:
        return ""
    body = _PARAMETER.sub(lambda w: "0" if w[0][0] == "#" else meanings.get(w[0], w[0]), body)
    return re.sub(r"\s*##\s*", "", body)
