"""Splits a log into entries, and rejoins the lines and names that a console wrapped."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise, zip_longest
from typing import NamedTuple

from dllaudit.formats.log_text import without_escapes, without_prefixes
from dllaudit.model.messages import LinkInput

# Longer than any one message or path, and short enough to keep the work linear.
_BODY_CHARACTERS = 100_000
_HEAD_CHARACTERS = 1000
_CONSOLE_WIDTHS = (79, 80, 119, 120)
_PROJECT = re.compile(r" \[[^\[\]\n]{1,999}proj\] *$", re.MULTILINE)
_MEMBER = re.compile(r"(.+)\(([^()]+)\)")


class LogEntry(NamedTuple):
    """One message of a linker, with the text around its key."""

    line: int
    # The code or phrase that tells its kind, with single spaces.
    key: str
    # The line up to the key, and the line before that.
    head: str
    previous: str
    # From the key to the next message, so it may end in other output.
    body: str
    # Where in the body a console's line ended, and a space may have been lost.
    cuts: tuple[int, ...] = ()


def log_entries(log: str, keys: re.Pattern[str]) -> Iterator[LogEntry]:
    lines = _rejoined(without_escapes(log), keys)
    ends = list(accumulate(map(len, lines)))
    text = "".join(lines)
    found = list(keys.finditer(text))
    for key, following in zip_longest(found, found[1:]):
        end = following.start() if following else len(text)
        if following and (last_break := text.rfind("\n", key.end(), end)) >= 0:
            end = last_break
        before = text[max(key.start() - _HEAD_CHARACTERS, 0) : key.start()]
        earlier, _, head = before.rpartition("\n")
        end = min(end, key.end() + _BODY_CHARACTERS)
        within = ends[bisect_right(ends, key.end()) : bisect_right(ends, end)]
        yield LogEntry(
            line=bisect_right(ends, key.start()) + 1,
            key=" ".join(key[0].split()),
            head=head,
            previous=earlier.rpartition("\n")[2],
            body=_PROJECT.sub("", text[key.end() : end]),
            cuts=tuple(at - key.end() for at in within if text[at - 1] != "\n"),
        )


def link_input(text: str) -> LinkInput:
    """Parse `use.obj` or `geo.lib(area.obj)`."""
    text = text.strip()
    found = _MEMBER.fullmatch(text) if len(text) < _HEAD_CHARACTERS else None
    return LinkInput(found[1], found[2]) if found else LinkInput(text)


def is_unclosed(text: str) -> bool:
    """Whether it stops inside quotes or brackets."""
    count = text.count
    return count('"') % 2 == 1 or count("(") != count(")") or count("[") != count("]")


def _rejoined(text: str, keys: re.Pattern[str]) -> list[str]:
    """Each line without its prefix, and with its line end unless a console put that there."""
    written = text.split("\n")
    lines = without_prefixes(text).split("\n")
    width = max(map(len, written))
    full = {
        at
        for at, following in enumerate(lines[1:])
        if len(written[at]) == width and _may_continue(lines[at], following, keys)
    }
    is_wrapped = width in _CONSOLE_WIDTHS or any(
        is_unclosed(lines[at]) or " " not in lines[at + 1].strip() or at + 1 in full for at in full
    )
    for at in full:
        # What looks like a quotation mark closes a template, unless the line before is quoted too.
        if written[at + 1].startswith("> ") and not written[at].lstrip().startswith("> "):
            lines[at + 1] = written[at + 1]
    return [line if is_wrapped and at in full else f"{line}\n" for at, line in enumerate(lines)]


def _may_continue(before: str, line: str, keys: re.Pattern[str]) -> bool:
    is_detail = line.lstrip().startswith((">>> referenced", ">>> defined", ">>>  "))
    if not line or is_detail or " : " in line or ": error:" in line:
        return False
    if not keys.search(f"{before} {line}"):
        return True
    # Either it starts a message, or it was cut at a space of the key, which joining would lose.
    return not keys.search(line) and bool(keys.search(before + line))


# Stands where a line of the console's full width ended.
CUT = "\r"

_LINES = 40
_CONVENTION = r"__cdecl|__[a-z]{1,9}call"
_CLASS_KEY = "class|struct|union|enum"
_KEYWORD = (
    rf"{_CONVENTION}|{_CLASS_KEY}|const|volatile|static|virtual|unsigned|signed"
    "|void|bool|char|wchar_t|short|int|long|__int64|float|double"
)
_ENDS_IN_KEYWORD = re.compile(rf"(?<![\w:])(?:{_KEYWORD})$")
# What stands here is a name, even if it starts like a keyword.
_ENDS_IN_NAME = re.compile(rf"\b(?:{_CONVENTION}|{_CLASS_KEY}) \w+$")
_ENDS_IN_MARK = re.compile(r"(?:,|\b(?:public|protected|private):|\(dllimport\))$")
_STARTS_WITH_KEYWORD = re.compile(rf"(?:const|volatile|{_CONVENTION})\b|\((?:EC|native)\b")


def with_cuts(entry: LogEntry) -> str:
    edges = (0, *entry.cuts, len(entry.body))
    return CUT.join(entry.body[start:end] for start, end in pairwise(edges))


def unwrapped(text: str, has_details: bool) -> str:
    """Rejoin a demangled name that was wrapped inside a word, or at a space that was dropped."""
    # With no details below it, a name is known to go on only while a bracket is open.
    first, *following = text.strip().split("\n", _LINES)
    for more in following:
        is_open = first.count("(") > first.count(")") or first.count("<") > first.count(">")
        if not more.strip() or not (has_details or is_open):
            break
        first += CUT + more.lstrip()
    name, *pieces = first.split(CUT)
    is_one_word = not re.search(r"[ (:]", first.removeprefix("__declspec(dllimport)").strip())
    for piece in pieces:
        name += f" {piece}" if _lost_space(name[-40:], piece, is_one_word) else piece
    return " ".join(name.split())


def _lost_space(before: str, after: str, is_one_word: bool) -> bool:
    if _ENDS_IN_MARK.search(before):
        return not after.startswith(":")
    if is_one_word:
        return False
    if _STARTS_WITH_KEYWORD.match(after):
        return not before.endswith(("_", ":", "(", "*"))
    if after.startswith(("*", "&")):
        return before[-1:].isalnum() and not before.endswith("operator")
    is_keyword = _ENDS_IN_KEYWORD.search(before) and not _ENDS_IN_NAME.search(before)
    return bool(is_keyword and re.match(r"[A-Za-z_~`]", after))
