"""The messages of link.exe. It speaks the user's language, so codes and quotes are the keys."""

import re
from collections.abc import Callable

from dllaudit.formats.link_log.languages import NAME, duplicate_name, own_text, unresolved_names
from dllaudit.formats.link_log.lines import LogEntry, link_input
from dllaudit.model.messages import Failure, Kind, LinkInput

KEYS = r"LNK\d{4}(?!\])|(?:C1047|C1900|CVT1100)(?=[:\t])"
COUNT_CODE = "LNK1120"
WARNINGS_AS_ERRORS_CODE = "LNK1218"
# These only count the errors above them.
_SUMMARIES = ("LNK1169", "LNK1319")
# Their code says it all. windows/tables/link_errors.toml has what each means.
PLAIN_CODES = re.findall(
    r"\w+",
    """
    CVT1100 LNK1000 LNK1102 LNK1103 LNK1106 LNK1123 LNK1127 LNK1140 LNK1143 LNK1158 LNK1165
    LNK1170 LNK1180 LNK1194 LNK1201 LNK1221 LNK1235 LNK1236 LNK1241 LNK1248 LNK1281 LNK1318
    LNK1327 LNK1561 LNK2011 LNK2017 LNK2026
    """,
)

_EC_MARK = re.compile(r" ?\((?:EC|native) symbol\)", re.IGNORECASE)
_SUFFIX = r"\.(?:obj|o|ao|lib|rlib|a|res|exp|def|dll|exe|pyd|sys)"
_INPUT = re.compile(
    rf"(?<![\w.+\\/:~$-])[\w.+\\/:~$-]+{_SUFFIX}(?!\.?\w)(?:\([^()\s]+\))?",
    re.ASCII | re.IGNORECASE,
)
_ENDS_AS_INPUT = re.compile(rf"{_SUFFIX}(?:\([^()]+\))?$", re.IGNORECASE)
# An apostrophe, as in "doesn't" and "d'ouvrir", has a letter before it.
_QUOTED = re.compile(
    r"(?<![A-Za-z])'((?:[^']|'(?=[A-Za-z]))*+)'"
    r'|"([^"]*+)"'
    r"|[\u201c\u201e\xab]([^\u201c\u201d\u201e\xab\xbb]*+)[\u201c\u201d\xbb]"
)
_MACHINE = re.compile(
    r"\b(?:x86|x64|amd64|arm64ec|arm64x|arm64|arm|thumb)\b", re.ASCII | re.IGNORECASE
)
_OLD_IMPORTED = re.compile(rf"defined symbol ({NAME})|(?<!\S)(\?[^\s@]*+@\S++)")


def read(entry: LogEntry) -> Failure | None:
    """Read one message. None if it is of no known kind, or only looks like one."""
    if entry.key not in _CODES:
        return None
    kind, reader = _CODES[entry.key]
    is_warning = entry.key.startswith("LNK4")
    failure = Failure(
        kind, entry.line, code=entry.key, is_warning=is_warning, source=_source(entry)
    )
    return reader(failure, _EC_MARK.sub("", entry.body))


def count_of_unresolved(entry: LogEntry) -> tuple[str, int]:
    """The output of a link, and the number in its LNK1120."""
    number = re.search(r"(?<![A-Za-z0-9])[0-9]{1,9}", own_text(entry.body))
    return _source(entry).file, int(number[0]) if number else 0


def is_truncated(entry: LogEntry) -> bool:
    """Whether a message that could not be read is about an unresolved symbol all the same."""
    if entry.key == "LNK2019" and entry.head.rstrip().endswith("error"):
        return not _is_mention(entry.body)
    return entry.key in ("LNK2001", "LNK2019") and own_text(entry.body).count('"') == 1


def is_unknown_error(entry: LogEntry) -> bool:
    is_error = entry.key.startswith(("LNK1", "LNK2")) and re.match(r" ?[:\t]", entry.body)
    return bool(is_error) and entry.key not in (*_CODES, *_SUMMARIES)


def _source(entry: LogEntry) -> LinkInput:
    """The input file that is named before the code, or in a later column of the Error List."""
    before = re.split(r" ?: [^:]*$", entry.head)[0].rpartition(": ")[2]
    columns = entry.body.partition("\n")[0].split("\t")[1:]
    files = (text.strip() for text in [before, *reversed(columns)])
    return link_input(next(filter(_ENDS_AS_INPUT.search, files), ""))


def _line(body: str) -> str:
    return own_text(body).replace("\n", "")


def _quoted(text: str) -> list[str]:
    """The quoted values. If a wrong code page garbled Chinese quotes, the ASCII parts instead."""
    found = ["".join(groups).strip() for groups in _QUOTED.findall(text)]
    return [value for value in found if value] or _ascii_parts(text)


def _ascii_parts(text: str) -> list[str]:
    is_latin = len(re.findall(r"[^\x00-\x7f]", text)) < 8
    parts = [] if is_latin else re.findall(r"(?:[A-Z]:)?[\w.\\/+-]+", text, re.ASCII)
    return [part for part in parts if part != "."]


def _inputs(text: str) -> list[LinkInput]:
    quoted = [value for value in _quoted(text) if _ENDS_AS_INPUT.search(value)]
    return [link_input(file) for file in quoted or _INPUT.findall(text)]


def _with_symbol(failure: Failure, symbol: str) -> Failure:
    return failure._replace(subject=symbol, spelling="msvc" if " " in symbol else "linker-name")


def _is_mention(body: str) -> bool:
    """Whether the code is only mentioned, as in a commit's subject or a test's name."""
    # A paste that lost its tabs has no separator either, but it has a linker name.
    return not re.match(r"\s?[:\t]", body) and not re.search(r"[?@]\w*@", own_text(body))


def _unresolved(failure: Failure, body: str) -> Failure | None:
    names = unresolved_names(body, failure.code == "LNK2019", may_guess=not _is_mention(body))
    if names is None:
        return None
    # The link of the library itself, whose list of exports names what it does not define.
    if failure.source.file.lower().endswith((".exp", ".def")):
        failure = failure._replace(kind="undefined-export")
    # Korean alone starts with the symbol, and has no name after it when the two are glued.
    text = body.lstrip(": \t")
    is_glued = failure.code == "LNK2019" and not names.function and text.startswith(names.symbol)
    is_glued = is_glued and not _line(body).isascii()
    return _with_symbol(failure, names.symbol)._replace(function=names.function, is_glued=is_glued)


def _duplicate(failure: Failure, body: str) -> Failure | None:
    files = _INPUT.findall(_line(body))
    names = duplicate_name(body) if files or not _is_mention(body) else None
    other = link_input(files[0] if files else "")
    return _with_symbol(failure, names.symbol)._replace(other=other) if names else None


def _machine(failure: Failure, body: str) -> Failure:
    value, other, *_ = [*_MACHINE.findall(_line(body).lower()), "", ""]
    return failure._replace(subject=failure.source.file, value=value, other_value=other)


def _named(failure: Failure, body: str) -> Failure | None:
    text = _line(body)
    # A wrapped line may end just before the name.
    names = _quoted(text) or _INPUT.findall(text) or _quoted(" ".join(body.split("\n", 2)[:2]))
    return failure._replace(subject=names[0], source=LinkInput()) if names else None


def _invalid(failure: Failure, body: str) -> Failure:
    return failure._replace(subject=failure.source.file, source=LinkInput())


def _mismatch(failure: Failure, body: str) -> Failure | None:
    text = _line(body)
    files = _INPUT.findall(text)
    text = text.replace(files[0], "") if files else text
    values = _quoted(text)
    # Japanese quotes the file in place of the second value.
    values = values if len(values) > 2 else _ascii_parts(text) or values
    if not values:
        return None
    setting, value, other_value, *_ = [*values, "", ""]
    other = link_input(files[0] if files else "")
    return failure._replace(subject=setting, value=value, other_value=other_value, other=other)


def _imported_local(failure: Failure, body: str) -> Failure | None:
    text = _line(body)
    # Before Visual Studio 2019 the message had no quotes and named only the importer.
    old = _OLD_IMPORTED.search(text)
    if not (files := _inputs(text)) and old:
        return failure._replace(subject=old[1] or old[2])
    symbols = [value for value in _quoted(text) if not _ENDS_AS_INPUT.search(value)]
    if not symbols:
        return None
    defining = files[0] if files else LinkInput()
    importing = files[1] if len(files) > 1 else failure.source
    return failure._replace(subject=symbols[0].split()[0], source=importing, other=defining)


def _output(failure: Failure, body: str) -> Failure | None:
    """Read the output file's name, which stands in the sentence without quotes."""
    found = re.search(r"[^\s\"']+\.[A-Za-z]\w+", _line(body))
    return failure._replace(subject=found[0], source=LinkInput(), is_output=True) if found else None


def _old_object(failure: Failure, body: str) -> Failure:
    file, other, *_ = [*_inputs(_line(body)), LinkInput(), LinkInput()]
    return failure._replace(subject=file.file, source=file, other=other)


def _compiler_passes(failure: Failure, body: str) -> Failure:
    value, other, *_ = [*re.findall(r"[0-9]{8}", _line(body)), "", ""]
    return failure._replace(value=value, other_value=other)


def _without_details(failure: Failure, body: str) -> Failure:
    return failure._replace(source=LinkInput())


def _code_only(failure: Failure, body: str) -> Failure | None:
    """Accept a code that explains itself, unless no colon follows and it is only mentioned."""
    return failure._replace(subject=failure.code) if re.match(r" ?[:\t]", body) else None


_CODES: dict[str, tuple[Kind, Callable[[Failure, str], Failure | None]]] = {
    "LNK2001": ("unresolved", _unresolved),
    "LNK2019": ("unresolved", _unresolved),
    "LNK2005": ("duplicate", _duplicate),
    "LNK1189": ("too-many", _without_details),
    "LNK1112": ("machine", _machine),
    "LNK4272": ("machine", _machine),
    "LNK1104": ("cannot-open", _named),
    "LNK1168": ("cannot-open", _output),
    "LNK1181": ("cannot-open", _named),
    "LNK1107": ("invalid-file", _invalid),
    "LNK1136": ("invalid-file", _invalid),
    "LNK1117": ("invalid-option", _named),
    "LNK1146": ("invalid-option", _named),
    "LNK4044": ("invalid-option", _named),
    "LNK2038": ("mismatch", _mismatch),
    "LNK4098": ("default-library", _named),
    "LNK4049": ("imported-local", _imported_local),
    "LNK4217": ("imported-local", _imported_local),
    "LNK4286": ("imported-local", _imported_local),
    "C1047": ("compiler-version", _old_object),
    "C1900": ("compiler-version", _compiler_passes),
    "LNK1257": ("compiler-version", _without_details),
    **dict.fromkeys(PLAIN_CODES, ("other", _code_only)),
}
