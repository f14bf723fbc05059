"""A header's directives and tokens."""

import re
from functools import lru_cache

from msgspec import Struct

# In Shift-JIS a letter can end in the byte of a backslash, which then continues no line.
_COMMENT = r"/\*.*?(?:\*/|\Z)|//(?:[^\r\n\\]++|(?<![^\0-\x7f])\\\r?\n|\\)*+"
_LITERAL = (
    r'R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)|"(?:[^"\\\r\n]++|\\\r\n|\\.)*+"'
    r"|'(?<![0-9A-Fa-f]')(?:\\.|[^'\\\r\n]){1,8}'"
)
_IN_DIRECTIVE = r'[^\r\n\\/"]++|\\[ \t]*\r?\n|"(?:[^"\\\r\n]++|\\[^\r\n])*+"|[\\/"]'
# Each alternative starts with a plain character, which lets `re` skip to the next of them.
_DIRECTIVE = re.compile(
    rf"#[ \t]*(\w*)((?:{_COMMENT}|{_IN_DIRECTIVE})*+)|{_COMMENT}|{_LITERAL}", re.DOTALL
)
_BLANKS = re.compile(rf'("(?:[^"\\\r\n]++|\\.)*+")|{_COMMENT}|\\[ \t]*\r?\n', re.DOTALL)
_SPACE = rf"(?:[\s\\\ufeff\ufffd\x1a]++|{_COMMENT})*+"
_TOKEN = re.compile(
    rf"{_SPACE}((?:[LuU]|u8)?(?:{_LITERAL})|\d(?:[\w.]|'(?=\w))*+|[\w$]++"
    r"|::|->|\.\.\.|##|<=>|&&|\|\||<<|>>|[<>=!]=|.|\Z)",
    re.DOTALL,
)


class Directive(Struct, gc=False):
    word: str
    # The rest of it on one line, without comments.
    text: str
    start: int
    end: int


class Token(Struct, gc=False):
    text: str
    # In the header's text. For what a macro expands to, that of the call.
    position: int
    is_expanded: bool = False
    # What stands between an opening bracket and its partner, once a parser has read that.
    inside: "list[Token] | None" = None


def directives_in(text: str) -> list[Directive]:
    return [
        Directive(found[1], _one_line(found[2]), *found.span())
        for found in _DIRECTIVE.finditer(text)
        if found[1] is not None
    ]


def _one_line(text: str) -> str:
    if "/" in text or "\\" in text:
        text = _BLANKS.sub(lambda found: found[1] or " ", text)
    return text.strip()


def tokens_in(text: str, start: int, end: int) -> list[Token]:
    return [Token(m[1], m.start(1)) for m in _TOKEN.finditer(text, start, end) if m[1]]


@lru_cache(1 << 14)
def split(text: str) -> tuple[str, ...]:
    """Cut a short text, such as a macro's body, into tokens."""
    return tuple([found[1] for found in _TOKEN.finditer(text) if found[1]])


@lru_cache(1 << 14)
def is_identifier(text: str) -> bool:
    return text.replace("$", "_").isidentifier()
