"""A log without what terminals and build tools add to it."""

import re

_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_TIME = r"\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,:]\d+)?Z?\]? ?"
_PREFIXES = (
    r"\d+(?::\d+)?>(?!>(?!>>))",  # MSBuild, also before the >>> of lld
    r"\[(?:[a-z]+|\d+/\d+)\] ?",  # VS Code, ninja
    _TIME,
    rf"[^\t\n]{{1,99}}\t[^\t\n]{{1,99}}\t(?=\d{{4}}-){_TIME}",  # gh run view --log
    r"##\[(?:error|warning)\]",  # GitHub Actions, Azure Pipelines
    r"#\d+ \d+\.\d+ ",  # Docker
    r"= note: ",  # cargo
    r"[>│] ",  # a quotation, rattler-build
)
_PREFIX = re.compile(rf"^(?:[ \t]{{0,8}}(?:{'|'.join(_PREFIXES)}))+", re.MULTILINE)


def plain_log(text: str) -> str:
    """Strip colours and line prefixes. Each line keeps its number."""
    return without_prefixes(without_escapes(text))


def without_escapes(text: str) -> str:
    """Strip terminal escapes, and normalize line ends and no-break spaces."""
    return _ESCAPES.sub("", text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " "))


def without_prefixes(text: str) -> str:
    return _PREFIX.sub("", text)
