"""The line of each key and array item of a TOML document, which tomllib does not report."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator

Path = tuple[str | int, ...]

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"'''
    r"""|'''.*?'{3,5}|'[^']*'|#[^\n]*|[\[\]{}=,.\n]|[^\s\[\]{}=,.#"']+""",
    re.DOTALL,
)


def tokens_of(text: str) -> list[str]:
    """Strings, comments, punctuation, line ends and bare words."""
    return _TOKEN.findall(text)


class Lines:
    """Takes a document that tomllib has accepted."""

    def __init__(self, text: str) -> None:
        self._lines: dict[Path, int] = {}
        self._line = 1
        # The lines of the table headers.
        self.headers: list[int] = []
        self._tokens = self._scan(text)
        table: Path = ()
        repeats: Counter[Path] = Counter()
        for token in self._tokens:
            if token == "[":
                self.headers.append(self._line)
                token = next(self._tokens)
                is_array = token == "["
                table = self._key(next(self._tokens) if is_array else token)
                self._lines.setdefault(table, self._line)
                if is_array:
                    next(self._tokens)
                    repeats[table] += 1
                    table = (*table, repeats[table] - 1)
                    self._lines[table] = self._line
            elif token != "\n":
                self._pair(table, token)

    def of(self, *path: str | int) -> int:
        """The line of this value, or else of the nearest table that holds it."""
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    def _scan(self, text: str) -> Iterator[str]:
        for token in tokens_of(text):
            if token[0] != "#":
                yield token
                self._line += token.count("\n")

    def _key(self, token: str) -> Path:
        parts = []
        while token not in ("=", "]"):
            if token != ".":
                parts.append(tomllib.loads(f"k={token}")["k"] if token[0] in "\"'" else token)
            token = next(self._tokens)
        return tuple(parts)

    def _pair(self, table: Path, token: str) -> str:
        path = table + self._key(token)
        for length in range(len(table) + 1, len(path)):
            self._lines.setdefault(path[:length], self._line)
        return self._value(path, next(self._tokens))

    def _value(self, path: Path, token: str) -> str:
        """Returns the token that ends the value."""
        self._lines[path] = self._line
        if token in ("[", "{"):
            is_array, position = token == "[", 0
            token = next(self._tokens)
            while token not in ("]", "}"):
                if token in (",", "\n"):
                    token = next(self._tokens)
                elif is_array:
                    token = self._value((*path, position), token)
                    position += 1
                else:
                    token = self._pair(path, token)
        token = next(self._tokens, "\n")
        while token not in (",", "]", "}", "\n"):
            token = next(self._tokens, "\n")
        return token
