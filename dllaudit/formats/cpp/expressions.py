"""Evaluates integer constant expressions, some of whose operands may be guesses."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

# As a prefix operator, it makes its operand a guess.
GUESSED = "@"
_NUMBER = re.compile(r"(0[xX][\da-fA-F]+|0[bB][01]+|\d+)(?:[uUlLzZ]*|u?[iI]\d+)")
_WIDEST = (1 << 128) - 1


class Value(NamedTuple):
    number: int
    is_certain: bool = True


UNKNOWN = Value(0, is_certain=False)
# Gives the value of a name. The second argument has the tokens in the parentheses after it.
Lookup = Callable[[str, Sequence[str] | None], Value]


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "~": operator.invert,
    "-": operator.neg,
    "+": operator.pos,
    GUESSED: operator.pos,
}
# From the loosest to the tightest.
_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << min(b, 128), ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda a, b: a - b * _divide(a, b)},
]
_BINARY = {sign: (at, apply) for at, level in enumerate(_LEVELS) for sign, apply in level.items()}


def evaluate(tokens: Sequence[str], lookup: Lookup) -> Value:
    """Give the value, or `UNKNOWN` for what is no such expression."""
    reader = _Reader(tokens, lookup)
    try:
        value = reader.conditional()
    except (IndexError, ValueError, SyntaxError, ArithmeticError, RecursionError):
        return UNKNOWN
    return UNKNOWN if reader.pending else value


class _Reader:
    def __init__(self, tokens: Sequence[str], lookup: Lookup) -> None:
        self.pending = list(reversed(tokens))
        self.lookup = lookup

    def _takes(self, token: str) -> bool:
        return self.pending[-1:] == [token] and bool(self.pending.pop())

    def _expect(self, token: str) -> None:
        if not self._takes(token):
            raise SyntaxError

    def conditional(self) -> Value:
        test = self._binary(0)
        if not self._takes("?"):
            return test
        first = self.conditional()
        self._expect(":")
        second = self.conditional()
        chosen = first if test.number else second
        return Value(chosen.number, chosen.is_certain and test.is_certain)

    def _binary(self, lowest: int) -> Value:
        left = self._operand()
        while self.pending and _BINARY.get(self.pending[-1], (-1,))[0] >= lowest:
            sign = self.pending.pop()
            level, apply = _BINARY[sign]
            right = self._binary(level + 1)
            number = int(apply(left.number, right.number))
            if abs(number) > _WIDEST:
                raise OverflowError
            # One certain operand is enough where it decides the result.
            is_decided = sign in ("||", "&&") and any(
                side.is_certain and bool(side.number) == (sign == "||") for side in (left, right)
            )
            left = Value(number, is_decided or (left.is_certain and right.is_certain))
        return left

    def _operand(self) -> Value:
        token = self.pending.pop()
        if token in _UNARY:
            value = self._operand()
            return Value(int(_UNARY[token](value.number)), value.is_certain and token != GUESSED)
        if token == "(":
            value = self.conditional()
            self._expect(")")
            return value
        if token in ("true", "false"):
            return Value(token == "true")
        if number := _NUMBER.fullmatch(token.replace("'", "") if token[0].isdigit() else ""):
            digits = number[1]
            return Value(int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0))
        if token[-1] == "'":
            letters = ast.literal_eval(token[token.index("'") :])
            return Value(int.from_bytes(letters.encode("latin-1"), "big"))
        if not token.isidentifier():
            raise SyntaxError
        while self._takes("::"):
            token += f"::{self.pending.pop()}"
        if token == "defined" and self.pending[-1] != "(":
            return self.lookup(token, [self.pending.pop()])
        return self.lookup(token, self._arguments() if self._takes("(") else None)

    def _arguments(self) -> list[str]:
        tokens, depth = [], 1
        while depth:
            tokens.append(self.pending.pop())
            depth += (tokens[-1] == "(") - (tokens[-1] == ")")
        return tokens[:-1]
