"""What tomllib does not report of a document: lines, comments, and mistakes in plain words."""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any

from dllaudit import limits
from dllaudit.errors import ManifestError
from dllaudit.prose import closest

# Starts a comment that dllaudit wrote, and will replace.
NOTE_MARK = "#: "

Path = tuple[str | int, ...]

# A string may lack its end and is never backtracked into, so any text splits in linear time.
_TOKEN = re.compile(
    r'''"""(?:"{0,2}(?:[^"\\]+|\\.))*+"{0,5}|"(?:[^"\\]+|\\.)*+"?'''
    r"""|'''.*?(?:'{3,5}|\Z)|'[^']*'?|#[^\n]*|[\[\]{}=,.\n]|[^\s\[\]{}=,.#"']+""",
    re.DOTALL,
)


def tokens_of(text: str) -> list[str]:
    """Split TOML into strings, comments, punctuation, line ends and bare words."""
    return _TOKEN.findall(text)


class Lines:
    """The line of each key, array item and comment of a document that tomllib has accepted."""

    def __init__(self, text: str) -> None:
        self._lines: dict[Path, int] = {}
        self._line = 1
        # The lines of the table headers.
        self.headers: list[int] = []
        self.comments: dict[int, str] = {}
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
        """Return the line of this value, or else of the nearest table that holds it."""
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    def find(self, *path: str | int) -> int | None:
        """Return the line of this value, if the document has it."""
        return self._lines.get(path)

    @property
    def with_values(self) -> list[int]:
        """The lines on which a table, a key or an array item starts, in order."""
        return sorted(set(self._lines.values()))

    def _scan(self, text: str) -> Iterator[str]:
        for token in tokens_of(text):
            if token[0] == "#":
                self.comments[self._line] = token.rstrip()
            else:
                yield token
                self._line += token.count("\n")

    def _key(self, token: str) -> Path:
        parts = []
        while token not in ("=", "]"):
            if token != ".":
                parts.append(parse_toml(f"k={token}", "")["k"] if token[0] in "\"'" else token)
            token = next(self._tokens)
        return tuple(parts)

    def _pair(self, table: Path, token: str) -> str:
        path = table + self._key(token)
        for length in range(len(table) + 1, len(path)):
            self._lines.setdefault(path[:length], self._line)
        return self._value(path, next(self._tokens))

    def _value(self, path: Path, token: str) -> str:
        """Record the lines of a value and its parts, and return the token that ends it."""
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


class Comments:
    """The comments that people wrote, to be carried into a new text. Each is handed out once."""

    def __init__(self, lines: Lines) -> None:
        # By the line of the value that they belong to. 0 is the end of the document.
        self._above: dict[int | None, list[str]] = defaultdict(list)
        self._beside: dict[int | None, str] = {}
        anchors = lines.with_values
        for line, text in lines.comments.items():
            at = bisect_left(anchors, line)
            anchor = anchors[at] if at < len(anchors) else 0
            if anchor == line:
                self._beside[line] = text
            elif not text.startswith(NOTE_MARK):
                self._above[anchor].append(text)

    def around(self, line: int | None, text: str, indent: str = "") -> str:
        """Return the text as a line, with the comments that stood above and beside that line."""
        if line in self._beside:
            text += f"  {self._beside.pop(line)}"
        return "".join(f"{indent}{each}\n" for each in (*self._above.pop(line, ()), text))

    def drop(self, line: int | None, notes: Container[str]) -> None:
        """Forget those comments above a line that say one of these."""
        if line in self._above:
            self._above[line] = [text for text in self._above[line] if text[2:] not in notes]

    def rest(self) -> str:
        """Return the comments that were not handed out, in their order."""
        left = [(line, text) for line, texts in self._above.items() for text in texts]
        left += self._beside.items()
        left.sort(key=lambda found: found[0] or math.inf)
        return "".join(f"{text}\n" for _, text in left)


_TOML_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")


def parse_toml(text: str, path: str) -> dict[str, Any]:
    """Parse a document, or raise its mistake with the file and the line."""
    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = _TOML_PLACE.search(str(error))
        line = int(place[1]) if place and place[1] else text.rstrip().count("\n") + 1
        cause = _TOML_PLACE.sub("", str(error))
        raise ManifestError(f"{path}:{line}: this is not valid TOML: {cause}") from None


def check_complexity(text: str, path: str) -> None:
    """Refuse settings that would take far more memory to parse than any real ones."""
    dots = 0
    for count, token in enumerate(_TOKEN.finditer(text), 1):
        if count > limits.TOML_TOKENS:
            raise ManifestError(
                f"{path}: it has over {limits.TOML_TOKENS:,} values, keys, comments and "
                "separators, which is the limit"
            )
        if token[0] in ("=", ",", "\n"):
            dots = 0
        elif token[0] == "." and (dots := dots + 1) >= limits.TOML_KEY_PARTS:
            line = text.count("\n", 0, token.start()) + 1
            raise ManifestError(f"{path}:{line}: a key has over {limits.TOML_KEY_PARTS} parts")


def unknown_key(key: str, valid: Sequence[str]) -> str:
    """Say that a key is unknown, and which valid one is nearest."""
    return (
        f"unknown key '{key}'; did you mean '{closest(key, valid)}'? Valid here: {', '.join(valid)}"
    )
