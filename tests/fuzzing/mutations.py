"""Ways to damage an input. Each takes its bytes and a `random.Random`."""

import json
import re
from functools import cache

_EXTREME_WORDS = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\xff\xff\0\0"]
_EXTREME_WORDS += [b"9999", b"????"]
_MARKS = [bytes([mark]) for mark in b"(){}<>[]\"'#*&:;,=@?\\/\r\n\0 "]
# Python takes the first for a digit that `int` refuses, and the others for ends of lines.
_MARKS += [mark.encode() for mark in "\u00b2\u2028\x85\f"]
# By the group of `_TOKEN`. `int` refuses over 4,300 digits.
_EXTREME_TOKENS = {
    1: [b'""', b'"\\u0000"', b'"\\ud800"', b'"?"', b'"*"', b"null", b"[]", b"{}", b"1"],
    2: [b"0", b"1", b"2", b"-1", b"65536", b"9" * 20, b"9" * 5000, b"1e999", b"null"],
    3: [b"", b"true", b"false", b"null"],
}
_TOKEN = re.compile(rb'("[^"\n]*")|(\d+)|([A-Za-z_]\w*)')


@cache
def _filled(data):
    return [at for at, byte in enumerate(data) if byte]


@cache
def _tokens(data):
    every = list(_TOKEN.finditer(data))
    return every, {kind: [t[0] for t in every if t.lastindex == kind] for kind in _EXTREME_TOKENS}


def overwritten(data, chance):
    """Nothing moves, so a format that goes by offsets is read past its header."""
    filled, data = _filled(data), bytearray(data)
    for _ in range(chance.randint(1, 6)):
        at, other = chance.choice(filled), chance.choice(filled)
        replacement = chance.choice(
            [chance.randbytes(1), chance.choice(_EXTREME_WORDS), data[other : other + 8]]
        )
        data[at : at + len(replacement)] = replacement
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.05 else data)


def spliced(data, chance):
    for _ in range(chance.randint(1, 5)):
        at, other = chance.randint(0, len(data)), chance.randint(0, len(data))
        piece = data[other : other + chance.randint(0, 40)]
        replacement = chance.choice([b"", chance.randbytes(2), chance.choice(_MARKS), piece])
        data = data[:at] + replacement + data[at + chance.randint(0, 8) :]
    return data


def reworded(data, chance):
    """A string, number or word gives way to another, so JSON and TOML often still parse."""
    every, by_kind = _tokens(data)
    chosen = chance.sample(every, min(len(every), chance.randint(1, 3)))
    for token in sorted(chosen, key=lambda token: -token.start()):
        others = (by_kind if chance.random() < 0.6 else _EXTREME_TOKENS)[token.lastindex]
        data = data[: token.start()] + chance.choice(others) + data[token.end() :]
    return data


def _places(value, key=None):
    """Each value in a JSON document, as the key that it is under, its holder and its index."""
    if isinstance(value, dict | list):
        for index in value if isinstance(value, dict) else range(len(value)):
            under = index if isinstance(value, dict) else (key,)
            yield under, value, index
            yield from _places(value[index], under)


def revalued(data, chance):
    """JSON keeps its shape, so that it passes validation, and stops making sense."""
    document = json.loads(data)
    places = list(_places(document))
    for key, holder, index in chance.sample(places, chance.randint(1, 6)):
        others = [other[at] for under, other, at in places if under == key]
        extremes = {int: [-1, 0, 1 << 70], str: ["", "?", "@@"], list: [[]], bool: [True, False]}
        choices = chance.choice([others, extremes.get(type(holder[index]), others)])
        holder[index] = json.loads(json.dumps(chance.choice(choices)))
    return json.dumps(document).encode()


def mutated(data, chance):
    is_binary = b"\0" in data
    ways = [overwritten] * 7 + [spliced] if is_binary else [overwritten, *[spliced, reworded] * 2]
    return chance.choice(ways)(data, chance)
