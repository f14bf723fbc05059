"""Sentences as data, and the plurals, lists and commands with which they are worded."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from string import Formatter

_NEEDS_NO_QUOTES = re.compile(r"\w[\w.+-]*", re.ASCII)
# What cmd.exe, PowerShell and sh all leave alone between double quotes. A backslash must not stand
# before another or before the closing quote, and a leading hyphen would make an option.
_QUOTABLE = re.compile(r"(?!-)(?:[\w .,:/*+<>=~|@#'()\[\]-]|!=|\\(?=[^\\]))+")


class Message:
    """A sentence as a template and its facts. Two are equal if both of those are.

    The template is never built from input. In it `{names}` lists a tuple, `{names:export}` and
    `{number:export}` count, as in `2 exports`, and a fact may be another `Message`. Facts that
    the template does not name are dropped, so that they cannot set like messages apart.
    """

    __slots__ = ("facts", "template")

    def __init__(self, template: str, /, **facts: object) -> None:
        self.template = template
        self.facts = {name: facts[name] for name in _fields(template) if name in facts}

    def __bool__(self) -> bool:
        return bool(self.template)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Message)
            and self.template == other.template
            and self.facts == other.facts
        )

    def __hash__(self) -> int:
        return hash((self.template, *self.facts.values()))

    def __repr__(self) -> str:
        return f"Message({self.template!r}, **{self.facts!r})"

    def __str__(self) -> str:
        return worded(self)


# A plain string is a sentence with no facts in it.
Text = Message | str


@cache
def _fields(template: str) -> list[str]:
    return [field.partition(".")[0] for _, field, _, _ in Formatter().parse(template) if field]


def joined(*texts: Text, by: str = " ") -> Message:
    """Make one message of those texts that are not empty."""
    parts = {f"part{position}": text for position, text in enumerate(filter(None, texts))}
    return Message(by.join(f"{{{name}}}" for name in parts), **parts)


def worded(text: Text, context: Mapping[str, object] | None = None) -> str:
    """Fill a message's template from its facts, and from `context` where it has none."""
    if isinstance(text, str):
        return text
    context = context or {}
    return _Wording(context).vformat(text.template, (), {**context, **text.facts})


class _Wording(Formatter):
    def __init__(self, context: Mapping[str, object]) -> None:
        self.context = context

    def format_field(self, value: object, format_spec: str) -> str:
        if isinstance(value, Message):
            return worded(value, self.context)
        if isinstance(value, tuple) and format_spec:
            return count_of(len(value), format_spec)
        if isinstance(value, tuple):
            return listing([self.format_field(item, "") for item in value], 8)
        if isinstance(value, int):
            return count_of(value, format_spec) if format_spec else f"{value:,}"
        return format(value, format_spec)


def sentence(text: Text) -> str:
    """Word it with a full stop, and with a capital unless it starts with a file's name."""
    words = worded(text)
    if words.partition(" ")[0].isalpha():
        words = words[0].upper() + words[1:]
    return words if not words or words[-1] in ".?" else f"{words}."


def count_of(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: list[str], most: int = 4, by: str = "and") -> str:
    if len(items) > most:
        return f"{', '.join(items[: most - 1])} {by} {len(items) - most + 1:,} more"
    return f" {by} ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def closest(word: str, choices: Iterable[str]) -> str | None:
    """Pick the choice that a misspelled word is most like, in any letter case."""
    from rapidfuzz import fuzz

    return max(choices, key=lambda choice: fuzz.ratio(choice.lower(), word.lower()), default=None)


def quoted(name: str) -> str | None:
    """Write a name as one argument for cmd.exe, PowerShell and sh alike, or None if it cannot."""
    if _NEEDS_NO_QUOTES.fullmatch(name):
        return name
    return f'"{name}"' if _QUOTABLE.fullmatch(name) else None


def command(template: str, *names: str) -> str | None:
    """Write a command to paste, with a quoted name for each `{}`. None if one cannot be quoted."""
    arguments = list(map(quoted, names))
    return f"`{template.format(*arguments)}`" if all(arguments) else None
