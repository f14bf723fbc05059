"""The failures to load in a traceback, a dialog or the log of a program that did not start."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from dllaudit.formats.log_text import plain_log
from dllaudit.model.messages import LoadError, WinError
from dllaudit.names.demangle import demangle


class Wording(NamedTuple):
    """How Windows words a failure to load in one language. Each phrase is a regular expression."""

    # In the loader's dialogs: what stands before the symbol, and before the ordinal.
    entry_point: str
    ordinal: str
    # The dialog for an absent DLL, of Windows 10 and of Windows 7. `{}` is the DLL.
    absent_dll: tuple[str, ...]
    # A part of the system's text for WinError 126, and for 127.
    no_module: str
    no_procedure: str


# An accented letter is a dot, since it may have passed through the wrong code page.
WORDINGS = {
    "English": Wording(
        "procedure entry point",
        "ordinal",
        ("{} was not found", "{} is missing from"),
        "specified module could not be found",
        "specified procedure could not be found",
    ),
    "German": Wording(
        "Prozedureinsprungpunkt",
        "Ordnungszahl",
        ("da {}", "weil {}"),
        "angegebene Modul wurde nicht gefunden",
        "angegebene Prozedur wurde nicht gefunden",
    ),
    "French": Wording(
        "entr.e de proc.dure",
        "ordinal",
        ("car {}", "il manque {}"),
        "module sp.cifi. est introuvable",
        "proc.dure sp.cifi.e est introuvable",
    ),
    "Spanish": Wording(
        "entrada del? procedimiento",
        "ordinal",
        ("porque {}", "no se encontr. {}", "porque falta {}"),
        "encontrar el m.dulo especificado",
        "encontr. el proce(?:so|dimiento) especificado",
    ),
    "Portuguese": Wording(
        "entrada d[eo] procedimento",
        "ordinal",
        ("porque {}", "faltando {}"),
        "(?:encontrar|localizar) o m.dulo especificado",
        "(?:encontrar|localizar) o procedimento especificado",
    ),
    "Italian": Wording(
        "punto di ingresso(?: della procedura)?+",
        "ordinale",
        ("perch. {}",),
        "trovare il modulo specificato",
        "trovare la procedura specificata",
    ),
    "Dutch": Wording(
        "(?:ingangs|invoer|toegangs)punt van procedure",
        "rangtelwoord",
        ("omdat {}",),
        "opgegeven module niet vinden",
        "opgegeven procedure niet vinden",
    ),
    "Polish": Wording(
        "wej.cia procedury",
        "porz.dkowej",
        ("nie znaleziono (?:obiektu|pliku) {}",),
        "odnale.. okre.lonego modu.u",
        "odnale.. okre.lonej procedury",
    ),
    "Czech": Wording(
        "bod procedury",
        ".adov. ..slovka",
        ("nena.el {}", "chyb. {}"),
        "modul nebyl nalezen",
        "procedura nebyla nalezena",
    ),
    "Russian": Wording(
        "входа в процедуру",
        "номер",
        ("не обнаружила {}", "отсутствует {}"),
        "не найден указанный модуль",
        "не найдена указанная процедура",
    ),
    "Simplified Chinese": Wording(
        "程序输入点", "序数", ("找不到 {}", "丢失 {}"), "找不到指定的模块", "找不到指定的程序"
    ),
    "Traditional Chinese": Wording(
        "程序輸入點", "序數", ("找不到 {}", "遺失 {}"), "找不到指定的模組", "找不到指定的程序"
    ),
    "Japanese": Wording(
        "エントリ ポイント",
        "序数",
        ("{} が見つからないため", "{} がないため"),
        "指定されたモジュールが見つかりません",
        "指定されたプロシージャが見つかりません",
    ),
    "Korean": Wording(
        "시작 지점",
        "(?:서수|오디날)",
        (r"{} 이\(가\) 없어",),
        "지정된 모듈을 찾을 수 없습니다",
        "지정된 프로시저를 찾을 수 없습니다",
    ),
}


def _any_of(phrases: list[str]) -> str:
    """A pattern for any phrase. A space may be a line break, or absent as in Chinese."""
    return "|".join(phrase.replace(" ", r"\s{0,9}") for phrase in dict.fromkeys(phrases))


_SUFFIX = r"\.(?:dll|pyd|exe|ocx|node)(?![a-z0-9_]|\.[a-z0-9])"
_NAME = r"(?<![a-z0-9_.+-])[a-z0-9_.+-]{1,200}"
# A path may have spaces, if it starts with a drive.
_BINARY = re.compile(
    rf"[a-z]:[\\/][^\n\"<>|?*:]{{0,260}}?{_SUFFIX}|{_NAME}{_SUFFIX}", re.IGNORECASE
)
_TITLE = re.compile(r"^(?:[^\n:]{0,80}: )?([^\n:\\/]{1,100}\.exe) [-\u2013] .*", re.I | re.M)
_DLL = rf"\"?({_NAME}\.dll)\"?"
_ROWS = WORDINGS.values()
_ENTRY_PHRASE = _any_of([row.entry_point for row in _ROWS])
_ENTRY_POINT = re.compile(
    rf"(?:{_ENTRY_PHRASE})\s{{0,9}}[\"“«„']?\s{{0,9}}"
    # Not the word that follows a name which was left out, and not the next line of a title.
    r"(?!could\b|not\b|nella\b|[\w.+-]{1,200}\.(?:exe|dll)\b)"
    r"([A-Za-z_@?][A-Za-z0-9_@$?<>-]*(?:\.[A-Za-z_]\w*)?)",
    re.IGNORECASE,
)
_ORDINAL = re.compile(rf"(?:{_any_of([row.ordinal for row in _ROWS])})\s{{0,9}}(\d{{1,5}})", re.I)
_ABSENT_DLL = re.compile(
    "(?<![a-z])(?:"
    + _any_of([phrase for row in _ROWS for phrase in row.absent_dll]).replace("{}", _DLL)
    + ")",
    re.IGNORECASE,
)
_WRAPPED_NAME = re.compile(r"[\w?@$<>-]+(?:\n[\w?@$<>-]+){0,200}", re.ASCII)
_MANGLED = re.compile(r"(?<![\w?@$])(?:\?|_Z)[\w?@$<>-]+", re.ASCII)
# No word of any language has an underscore, or a capital after a small letter.
_C_NAME = re.compile(r"(?<![\w@])(?=\w{0,80}(?:_|[a-z][A-Z]))[\w@]+", re.ASCII)
_DIALOG_CHARACTERS = 6000
_SENTENCE_CHARACTERS = 400
_MAX_DIALOGS = 1000


def _dialogs(text: str) -> list[LoadError]:
    if worded := list(_entry_points(text)):
        return worded
    # The other keys are too weak to be looked for in a long log.
    if len(text) > _DIALOG_CHARACTERS or "LNK" in text or not _BINARY.search(text):
        return []
    readers = _ordinals, _absent_dlls, _by_shape, _without_symbol
    return next(filter(None, (list(read(text)) for read in readers)), [])


def _line_of(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _program_before(text: str, position: int) -> tuple[str, ...]:
    """The program in the title of the dialog, if that was copied too."""
    return tuple(_TITLE.findall(text, max(position - _SENTENCE_CHARACTERS, 0), position)[-1:])


def _entry_points(text: str) -> Iterator[LoadError]:
    for found in islice(_ENTRY_POINT.finditer(text), _MAX_DIALOGS):
        start = found.start(1)
        if name := _complete_name(text, start) if text[start] == "?" else found[1]:
            yield _missing_procedure(text, found.start(), start + len(name), name)


def _ordinals(text: str) -> Iterator[LoadError]:
    for found in _ORDINAL.finditer(text):
        yield _missing_procedure(text, found.start(), found.end(), f"#{found[1]}")


def _absent_dlls(text: str) -> Iterator[LoadError]:
    for found in _ABSENT_DLL.finditer(text):
        yield _missing_module(text, found.start(), next(filter(None, found.groups())))


def _by_shape(text: str) -> Iterator[LoadError]:
    """Read a dialog in a language that is not in `WORDINGS`, by the shape of its names."""
    title = _TITLE.search(text)
    body = title.end() if title else 0
    files = list(_BINARY.finditer(text, body))
    prose = _BINARY.sub(lambda file: " " * len(file[0]), text)
    mangled = list(_MANGLED.finditer(prose, body))
    words = mangled or list(_C_NAME.finditer(prose, body))
    if len(words) == 1 and (title or words[0][0].startswith("?")):
        start = words[0].start()
        if name := _complete_name(text, start) if text[start] == "?" else words[0][0]:
            yield _missing_procedure(text, start, start + len(name), name)
    elif title and len(files) == 1 and not words and not re.search(r"\d", prose[body:]):
        # Only this dialog names a DLL with no folder, symbol or number.
        name = files[0][0]
        if re.fullmatch(_DLL, name, re.IGNORECASE):
            yield _missing_module(text, files[0].start(), name)


def _without_symbol(text: str) -> Iterator[LoadError]:
    """Read the dialog for an entry point that was typed out without the symbol."""
    if found := re.search(_ENTRY_PHRASE, text, re.IGNORECASE):
        error = _missing_procedure(text, found.start(), found.end(), None)
        if error.file:
            yield error._replace(modules=(*error.modules, error.file))


def _missing_module(text: str, start: int, dll: str) -> LoadError:
    program = _program_before(text, start)
    return LoadError(WinError.NO_MODULE, _line_of(text, start), program, file=dll)


def _missing_procedure(text: str, start: int, end: int, symbol: str | None) -> LoadError:
    """The error for a missing symbol. Most languages name the file after the symbol."""
    file: str | None
    if after := _BINARY.search(text, end, end + _SENTENCE_CHARACTERS):
        file = after[0]
    else:
        before = _TITLE.sub("", text[max(start - _SENTENCE_CHARACTERS, 0) : start])
        file = next(reversed(_BINARY.findall(before)), None)
    program = _program_before(text, start)
    return LoadError(WinError.NO_PROCEDURE, _line_of(text, start), program, symbol, file)


def _complete_name(text: str, start: int) -> str | None:
    """Rejoin a name that the dialog wrapped. It ends on the first line at which it demangles."""
    name = ""
    run = _WRAPPED_NAME.match(text, start)
    for part in run[0].split("\n") if run else ():
        name += part
        if demangle(name) != name or re.fullmatch(r"\?\?@\w{32}@", name):
            return name
    return None


# The status with which a process ends, or that the "Bad Image" dialog shows.
_STATUSES = {
    0xC0000135: WinError.NO_MODULE,
    0xC0000138: WinError.NO_PROCEDURE,
    0xC0000139: WinError.NO_PROCEDURE,
    0xC000007B: WinError.BAD_FORMAT,
    0xC000012F: WinError.BAD_FORMAT,
    0xC0000142: WinError.INIT_FAILED,
    0xC0150002: WinError.SIDE_BY_SIDE,
}
_LOADER_CODES = (
    WinError.NO_MODULE,
    WinError.NO_PROCEDURE,
    WinError.BAD_FORMAT,
    WinError.INIT_FAILED,
    WinError.SIDE_BY_SIDE,
)
# As .NET and COM report them.
_HRESULTS = {0x80070000 + code: code for code in _LOADER_CODES}
_NUMBERS = {
    spelling: code
    for number, code in (_STATUSES | _HRESULTS).items()
    for spelling in (f"{number:x}", f"0x{number:x}", str(number), str(number - 2**32))
} | {
    "status_dll_not_found": WinError.NO_MODULE,
    "status_entrypoint_not_found": WinError.NO_PROCEDURE,
    "status_invalid_image_format": WinError.BAD_FORMAT,
    "status_dll_init_failed": WinError.INIT_FAILED,
}
_NUMBER = rf"(?<![a-z0-9_])({'|'.join(_NUMBERS)})(?![a-z0-9_])"
# A bare "Error 127" is make's word for a command that it did not find.
_WIN_ERROR = (
    r"(?:WinError|WindowsError: \[Error|os error|GetLastError|LoadLibrary[^\n]{0,300}?)"
    r"[ :=()]{1,5}(126|127|193|1114|14001)\b"
)
_TEXTS = {
    WinError.NO_MODULE: _any_of(
        [
            *(row.no_module for row in WORDINGS.values()),
            # From ctypes. Other tools start with the same words.
            r"Could not find module '[^\n]{1,400}(?:dependencies\)|constructor syntax)",
        ]
    ),
    WinError.NO_PROCEDURE: _any_of([row.no_procedure for row in WORDINGS.values()]),
    WinError.BAD_FORMAT: _any_of(["not a valid Win32 application"]),
    WinError.INIT_FAILED: _any_of(["initialization routine failed"]),
    # The text of every language names the tool.
    WinError.SIDE_BY_SIDE: _any_of(["side-by-side configuration is incorrect", r"sxstrace\.exe"]),
}
# Much else ends in these too, so they count only in a message that is about loading.
_OTHER_TEXTS = {
    WinError.ACCESS_DENIED: "access is denied",
    WinError.PATH_TOO_LONG: "filename or extension is too long",
    WinError.VIRUS: "contains a virus",
    WinError.GROUP_POLICY: "blocked by group policy",
    WinError.PAGING_FILE: "paging file is too small",
    WinError.APPLICATION_CONTROL: "application control policy",
    # WinError 182, for an ordinal that is not exported.
    WinError.NO_PROCEDURE: "operating system cannot run",
}
_OTHER_NUMBERS = {str(code.value): code for code in _OTHER_TEXTS} | {"182": WinError.NO_PROCEDURE}
_OTHER_WIN_ERROR = rf"WinError ({'|'.join(_OTHER_NUMBERS)})\][^\n]{{0,300}}Error loading"
# What the system's texts keep in every language.
_MARKS = {WinError.BAD_FORMAT: ("%1", "Win32"), WinError.INIT_FAILED: ("DLL",)}
_IMPORT_ERROR = r"DLL\s+load\s+failed(?:\s+while\s+importing\s+(\w+))?"
_WITHOUT_CODE = (
    r"Module use of python\w{1,9}\.dll conflicts|Could not load this library: .{0,300}\.(?:dll|pyd)"
)
# Of packages that swallow the loader's error, and later miss what their DLL would have registered.
_SWALLOWED = r"RuntimeError: (?:operator (\w+)::\w+ does not exist|Couldn't load custom C\+\+ ops)"
_CODED = [_IMPORT_ERROR, _WIN_ERROR, _OTHER_WIN_ERROR, _NUMBER, *_TEXTS.values()]
_KEY = "|".join([*_CODED, _WITHOUT_CODE, _SWALLOWED])
# A long log is searched only on lines that have one of these, which costs far less.
_HINTS = """
    load failed, winerror, windowserror, os error, getlasterror, loadlibrary, c0000, 8007, -10737,
    32212, -21470, 21479, status_, could not, module use, routine failed, valid win32,
    runtimeerror, side-by-side, sxstrace, c015, -10723, 32226
"""

# Of a traceback: Python's, IPython's two forms, and pytest's.
_FRAME = re.compile(r'^[-> \tE|]{0,9}(?:File "?)?([^\n"]{1,300}\.py)(?:"|:\d| in )', re.MULTILINE)
_STATEMENT = re.compile(
    r"^[-> \d|E]{0,16}(?:from ([\w.]+) import \(?([\w, *]*)|import ([\w.]+))", re.MULTILINE
)
_QUOTED_MODULE = re.compile(
    r"(?:Could not find module|Error loading)\s+[\"']([^\"\n]+?)[\"'][ .\n]"
)
_LINE_CHARACTERS = 2000
_TRACEBACK_CHARACTERS = 4000
_MAX_MESSAGES = 1000


def read_load_errors(text: str) -> list[LoadError]:
    """Each failure once, in the order of the text."""
    text = plain_log(text)
    distinct: dict[LoadError, LoadError] = {}
    for error in [*_dialogs(text), *_messages(text)]:
        distinct.setdefault(error._replace(line=0), error)
    errors = sorted(distinct.values(), key=lambda error: error.line)
    # A dialog is followed by an exit code, and one exception by another that quotes it.
    detailed = {error.code for error in errors if error.modules or error.file or error.symbol}
    return [e for e in errors if e.modules or e.file or e.symbol or e.code not in detailed]


def _messages(text: str) -> Iterator[LoadError]:
    for start, line in islice(_lines_with_keys(text), _MAX_MESSAGES):
        following = text[start + len(line) : start + len(line) + _LINE_CHARACTERS]
        # A console or a mail program may have wrapped the message.
        message = " ".join([line, *following.split("\n")[1:3]]) + "\n"
        before = text[max(start - _TRACEBACK_CHARACTERS, 0) : start]
        before = before.rpartition("Traceback (most recent call last)")[2]
        package, code = _package_of(before), _code(line, message)
        if failed := re.search(_IMPORT_ERROR, message[: len(line) + 100]):
            modules = _imported(before, package, failed[1])
        elif swallowed := re.search(_SWALLOWED, line):
            package = [swallowed[1]] if swallowed[1] else package
            modules = tuple(package[:1])
        elif quoted := _QUOTED_MODULE.search(message):
            modules = (quoted[1].replace("\\\\", "\\"),)
        else:
            # The "Bad Image" and side-by-side dialogs name the file a few lines above.
            is_dialog = "status 0x" in line.lower() or code is WinError.SIDE_BY_SIDE
            near = f"{before[-400:]}{line}" if is_dialog or _program_before(text, start) else line
            near = near.replace("sxstrace.exe", "")
            files = [file.replace("\\\\", "\\") for file in reversed(_BINARY.findall(near))]
            if "Module use of" in line:
                files = list(_imported(before, package, None))
            modules = tuple(dict.fromkeys([*files, *_program_before(text, start)]))
        top = package[0] if package else None
        yield LoadError(code, _line_of(text, start), modules, package=top)


def _lines_with_keys(text: str) -> Iterator[tuple[int, str]]:
    start, is_long = 0, len(text) > _TRACEBACK_CHARACTERS
    hints = [hint.strip() for hint in _HINTS.split(",")]
    key = re.compile(_KEY, re.IGNORECASE)
    for line in text.split("\n"):
        head = line[:_LINE_CHARACTERS]
        lower = head.lower()
        if (not is_long or any(hint in lower for hint in hints)) and key.search(head):
            yield start, head
        start += len(line) + 1


def _code(line: str, message: str) -> WinError | None:
    for text in (line, message):
        if found := re.search(_WIN_ERROR, text, re.IGNORECASE):
            return WinError(int(found[1]))
        if found := re.search(_NUMBER, text, re.IGNORECASE):
            return _NUMBERS[found[1].lower()]
        if found := re.search(_OTHER_WIN_ERROR, text):
            return _OTHER_NUMBERS[found[1]]
        for code, pattern in _TEXTS.items():
            if re.search(pattern, text, re.IGNORECASE):
                return code
        reason = text.partition("load failed")[2].partition(":")[2]
        for code, phrase in _OTHER_TEXTS.items():
            if phrase in reason.lower():
                return code
        for code, marks in _MARKS.items():
            if any(mark in reason for mark in marks):
                return code
    return None


def _package_of(traceback: str) -> list[str]:
    """The package of the last frame in `site-packages`, as in `["scipy", "linalg"]`."""
    for path in reversed(_FRAME.findall(traceback)):
        _, found, below = re.sub(r"[\\/]+", "/", path).rpartition("site-packages/")
        if found:
            return below.split("/")[:-1]
    return []


def _imported(traceback: str, package: list[str], leaf: str | None) -> tuple[str, ...]:
    """The modules that the failing `import` statement may have been loading."""
    # Python names only the last part of the module, and before 3.8 not even that.
    # IPython shows the lines around the failing one too, and marks that with an arrow.
    statements = list(_STATEMENT.finditer(traceback))
    marked = [statement for statement in statements if "->" in statement[0]]
    names = []
    for statement in (marked or statements)[-1:]:
        source = statement[1] or statement[3]
        if dots := len(source) - len(source.lstrip(".")):
            source = ".".join([*package[: len(package) - dots + 1], source[dots:]]).strip(".")
        members = [part.split()[0] for part in (statement[2] or "").split(",") if part.strip(" *")]
        names = [*(f"{source}.{member}".lstrip(".") for member in members), source]
    if leaf:
        names = [name for name in names if name.rpartition(".")[2] == leaf]
        names += [".".join([*package, leaf]), leaf]
    return tuple(dict.fromkeys(filter(None, names)))
