"""One header's tokens, with its macros expanded as they are reached."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from operator import attrgetter

from dllaudit import limits
from dllaudit.formats.cpp.macros import Expander, Macro, TooVast
from dllaudit.formats.cpp.preprocessor import Event, Outline
from dllaudit.formats.cpp.tokens import Token, tokens_in
from dllaudit.model.headers import Condition

_CLOSING = {"(": ")", "[": "]", "{": "}"}
_POSITION = attrgetter("position")


class Macros(dict[str, Macro | None]):
    """A header's own macros, over those of all headers. It notes what it asked the latter for."""

    def __init__(self, shared: Callable[[str], Macro | None]) -> None:
        self.shared = shared
        self.asked: list[str] = []

    def __missing__(self, word: str) -> Macro | None:
        self.asked.append(word)
        macro = self[word] = self.shared(word)
        return macro


class Stream:
    def __init__(self, text: str, outline: Outline, shared: Callable[[str], Macro | None]) -> None:
        self.macros = Macros(shared)
        # One that this header defines further down is no macro yet.
        self.macros.update({event.text: None for event in outline.events if event.macro})
        self.problems: list[tuple[str, int]] = []
        # The positions of the `#include`s that were passed, and the values of `#pragma pack`.
        self.includes: list[int] = []
        self.packing = [0]
        self._expander = Expander(self.macros)
        self._events = outline.events[::-1]
        self._line_starts = [0, *(found.end() for found in re.finditer("\r\n?|\n", text))]
        self._changes, self._conditions = _conditions_by_position(outline)
        # Both are stacks, with the next token last.
        self._source = _tokens(text, outline)[::-1]
        self._ready: list[Token] = []
        self._end = Token("", len(text))

    def line_of(self, position: int) -> int:
        return bisect_right(self._line_starts, position)

    def condition_at(self, position: int) -> Condition:
        return self._conditions[bisect_right(self._changes, position) - 1]

    def take(self, expands: bool = True) -> Token:
        """Give the next token, whose text is empty at the end."""
        while not self._ready:
            token = self._source.pop() if self._source else self._end
            while self._events and self._events[-1].position < token.position:
                self._apply(self._events.pop())
            if not expands or self.macros[token.text] is None:
                return token
            self._ready += (Token(w, token.position, True) for w in reversed(self._expand(token)))
        return self._ready.pop()

    def peek(self) -> Token:
        self._ready.append(self.take())
        return self._ready[-1]

    def put_back(self, token: Token) -> None:
        self._ready.append(token)

    def group(self, opening: Token) -> Token:
        """Read up to the bracket that closes this one, and put all that inside it."""
        inside = opening.inside = []
        closing = _CLOSING[opening.text]
        while (token := self.take()).text not in (closing, ""):
            if token.text == "}" or (token.text == ";" and closing != "}"):
                # The bracket is never closed, which must not cost the rest of the header.
                self.put_back(token)
                break
            inside.append(self.group(token) if token.text in _CLOSING else token)
        return opening

    def skip_body(self) -> set[str]:
        """Pass over a function's body, whose macros stay as they are, and give its words."""
        words, depth = set(), 1
        while depth and (text := self.take(expands=False).text):
            depth += (text == "{") - (text == "}")
            words.add(text)
        return words

    def _expand(self, token: Token) -> list[str]:
        try:
            if self._expander.work <= limits.MACRO_TOKENS_PER_HEADER:
                return self._expander.expand([token.text], self._source)
            problem = f"its macros expand to over {limits.MACRO_TOKENS_PER_HEADER:,} tokens"
            self._source.clear()
        except TooVast:
            problem = f"`{token.text}` expands to over {limits.MACRO_TOKENS:,} tokens"
        self.problems.append((problem, self.line_of(token.position)))
        return []

    def _apply(self, event: Event) -> None:
        if event.word == "include":
            self.includes.append(event.position)
        elif event.word == "pragma":
            self.pack(event.text)
        else:
            self.macros[event.text] = event.macro

    def pack(self, pragma: str) -> None:
        """Follow the likes of `pack(push, 4)`."""
        words = re.findall(r"\w+", pragma)[1:]
        words = [macro.body if (macro := self.macros[word]) else word for word in words]
        if "push" in words:
            self.packing.append(self.packing[-1])
        elif "pop" in words and len(self.packing) > 1:
            self.packing.pop()
        if not words or words[-1] in ("1", "2", "4", "8", "16"):
            self.packing[-1] = int(words[-1]) if words else 0


def _tokens(text: str, outline: Outline) -> list[Token]:
    """List the tokens of all branches that are not off.

    A branch that needs an option is left out if it holds only part of a statement, as that part
    would run into the one of the default branch.
    """
    tokens = [token for start, end in outline.code for token in tokens_in(text, start, end)]
    for branch in outline.branches:
        if not branch.is_default:
            start, end = (
                bisect_left(tokens, at, key=_POSITION) for at in (branch.start, branch.end)
            )
            count = [token.text for token in tokens[start:end]].count
            is_balanced = count("{") == count("}") and count("(") == count(")")
            if not (is_balanced and (count(";") or count("}"))):
                del tokens[start:end]
    return tokens


def _conditions_by_position(outline: Outline) -> tuple[list[int], list[Condition]]:
    """List where the condition changes, and what it is from there on."""
    edges: list[tuple[int, bool, Condition]] = []
    for branch in outline.branches:
        edges += [(branch.start, True, branch.condition), (branch.end + 1, False, ())]
    around: list[Condition] = [()]
    positions, conditions = [0], [around[0]]
    for position, opens, condition in sorted(edges):
        if opens:
            around.append(condition)
        else:
            around.pop()
        positions.append(position)
        conditions.append(around[-1])
    return positions, conditions
