"""Finds the names in a message of link.exe, in each language of Visual Studio."""

import re
from functools import cache
from itertools import groupby
from typing import NamedTuple

from dllaudit.formats.link_log.lines import is_unclosed
from dllaudit.model.messages import Failure

# ruff: noqa: RUF001 (Turkish has a dotless i)


class Language(NamedTuple):
    """How link.exe words its messages about symbols in one language.

    `{0}` is the symbol and `{1}` the function that refers to it. Quotes and commas do not count.
    A wording that is not here is still read if the symbol has a linker name or looks like code.
    """

    # LNK2019 and LNK2001. Versions of the toolset differ, so there can be several of each.
    referenced: tuple[str, ...]
    unresolved: tuple[str, ...]
    # LNK2005, where the symbol does not come first.
    duplicate: tuple[str, ...] = ()


# LNK2019 in en, cs, de, ja, ko, pt-BR and zh-Hans, and LNK2001 in en, it, ja and ko, were held
# against logs that people posted. The rest, and so all of es, fr, pl, ru, tr and zh-Hant, rest
# on no such log.
LANGUAGES = {
    "en": Language(
        ("unresolved external symbol {0} referenced in function {1}",),
        ("unresolved external symbol {0}",),
    ),
    "cs": Language(
        ("Nerozpoznaný externí symbol {0} odkazovaný ve funkci {1}",),
        ("Nerozpoznaný externí symbol {0}",),
    ),
    "de": Language(
        ("Verweis auf nicht aufgelöstes externes Symbol {0} in Funktion {1}",),
        ("Nicht aufgelöstes externes Symbol {0}",),
    ),
    "es": Language(
        ("símbolo externo {0} sin resolver al que se hace referencia en la función {1}",),
        ("símbolo externo {0} sin resolver",),
        ("ya se definió {0} en",),
    ),
    "fr": Language(
        ("symbole externe non résolu {0} référencé dans la fonction {1}",),
        ("symbole externe non résolu {0}",),
    ),
    "it": Language(
        ("riferimento al simbolo esterno {0} non risolto nella funzione {1}",),
        ("simbolo esterno {0} non risolto",),
    ),
    "ja": Language(
        ("未解決の外部シンボル {0} が関数 {1} で参照されました",),
        ("外部シンボル {0} は未解決です",),
    ),
    "ko": Language(
        (
            "{0} 외부 기호(참조 위치: {1} 함수)에서 확인하지 못했습니다.",
            # Nothing parts the two names here. Quotes do, if either is a C++ name.
            "{0} {1} 함수에서 참조되는 확인할 수 없는 외부 기호",
        ),
        ("확인할 수 없는 외부 기호 {0}", "{0} 외부 기호를 확인할 수 없습니다."),
    ),
    "pl": Language(
        ("nierozpoznany symbol zewnętrzny {0} przywołany w funkcji {1}",),
        ("nierozpoznany symbol zewnętrzny {0}",),
    ),
    "pt-BR": Language(
        (
            "símbolo externo não resolvido {0} referenciado na função {1}",
            "símbolo externo indefinido {0} referenciado na função {1}",
        ),
        ("símbolo externo não resolvido {0}", "símbolo externo indefinido {0}"),
    ),
    "ru": Language(
        ("ссылка на неразрешенный внешний символ {0} в функции {1}",),
        ("неразрешенный внешний символ {0}",),
    ),
    "tr": Language(
        (
            "çözümlenmemiş dış sembol {0} için {1} işlevinde başvuru",
            "{0} çözümlenmemiş dış sembolüne {1} işlevinde başvurdu",
        ),
        ("çözümlenmemiş dış sembol {0}",),
    ),
    "zh-Hans": Language(
        (
            "无法解析的外部符号 {0}\uff0c函数 {1} 中引用了该符号",
            "无法解析的外部符号 {0}\uff0c该符号在函数 {1} 中被引用",
        ),
        ("无法解析的外部符号 {0}",),
    ),
    "zh-Hant": Language(
        ("無法解析的外部符號 {0} 在函式 {1} 中被參考",),
        ("無法解析的外部符號 {0}",),
    ),
}


_DECORATED = r"(?:__imp_(?:aux_)?)?\?[^\s()\"'@]*+@[^\s()\"']*+"
# setuptools makes up the name of an extension's entry point, and leaves any slash in it.
_C_NAME = r"_?PyInit_[A-Za-z0-9_/]++|[A-Za-z_@$#][A-Za-z0-9_@$#]*+"
NAME = rf"(?:{_DECORATED}|{_C_NAME})"
# A log's encoding is a guess, so a word with a letter outside ASCII matches any such word.
# A converter leaves `?` for a letter that it lacks.
_FOREIGN_WORD = r"(?=[^ ]*?(?:[^\x00-\x7f]|\?))[^ ]++"
# German puts a second pair of quotes around both the signature and the linker name.
_QUOTED = re.compile(r'"++([^"]*+)(?:("+)(?:\s*+\(([^()"]++)\)(?:"(?![\w`]))?)?)?')
_PARENTHESISED = re.compile(rf"\(({_DECORATED})\)")
_WHOLE_WORD = re.compile(rf"(?<![^ \u201c\u201e\xab]){NAME}(?![^ .:\u201c\u201d\xbb\uff0c])")
_LOOKS_LIKE_CODE = re.compile(r"[_@0-9]|[a-z][A-Z]")
_EMPHASISED_NAME = re.compile(rf"(?<![\w@])(\*\*|`)({NAME})\1(?![\w@])", re.ASCII)
_QUOTES = "\"'\u201c\u201d\u201e\xab\xbb"
# A word of another script, garbled or not. The bytes of one may look like single letters of ASCII.
_OTHER_SCRIPT = rf"(?![^ \n]*?[A-Za-z0-9_@]{{2}}){_FOREIGN_WORD}"
_PLACEHOLDER = "$signature"
# With its signatures taken out, a sentence is no longer than this.
_CHARACTERS = 5000
_LINES = 40


class Names(NamedTuple):
    """The symbol of a message, and the function that refers to it."""

    symbol: str
    function: str = ""


class _Wording(NamedTuple):
    pattern: re.Pattern[str]
    # Only words in ASCII tell one language from another.
    ascii_words: tuple[str, ...]


def own_text(body: str) -> str:
    """The message without the hints, other output and columns of the Error List after it."""
    first, *rest = body.lstrip(": \t").partition("\t")[0].split("\n", _LINES)
    for line in rest:
        if not is_unclosed(first) and not line.lstrip().startswith(("(?", "(__imp_")):
            break
        first += f"\n{line}"
    return first


def unresolved_names(body: str, has_function: bool, may_guess: bool = True) -> Names | None:
    """Find the names in LNK2019 or LNK2001: by their linker names, the wording or their shape."""
    body = _without_markdown(body)
    own = own_text(body)
    decorated = _PARENTHESISED.findall(re.sub(r"\n\s*", "", own))
    if len(decorated) > has_function:
        return Names(*decorated[: 1 + has_function])
    whole = body.lstrip(": \t").partition("\t")[0]
    # A line may have been broken between words or inside one.
    for breaks in range(3) if has_function else ():
        if found := _by_wording(whole.replace("\n", "", breaks), "referenced"):
            return found
    if has_function:
        return _before_function(whole, may_guess)
    return _by_wording(whole, "unresolved") or (_by_shape(own) if may_guess else None)


def _without_markdown(text: str) -> str:
    """Undo a copy from Markdown, which writes `**` for `__` and escapes other underscores."""
    text = _EMPHASISED_NAME.sub(r"\2", text.replace("\\_", "_"))
    return re.sub(r"\*\*(?=[\w@])", "__", text, flags=re.ASCII)


def _before_function(message: str, may_guess: bool) -> Names | None:
    """Read a damaged LNK2019, only as far as the words that lead to the referring function."""
    lead_in = next(filter(None, (pattern.match(message) for pattern in _lead_ins())), None)
    rest = message[lead_in.end() :] if lead_in else message
    place = own_text(_after_symbol().split(rest, maxsplit=1)[0]).strip()
    if not lead_in:
        return _by_shape(place) if may_guess else None
    word = re.match(rf"[{_QUOTES}]*+({NAME})[{_QUOTES}.,]*+(?![^ \n])", place)
    is_signature = re.search(r"::|\b__(?:cdecl|\w+call)\b", place)
    if word and not is_signature:
        return Names(word[1])
    if decorated := _PARENTHESISED.search(re.sub(r"\n\s*", "", place)):
        return Names(decorated[1])
    signature = re.match(r'"++([^"]++)"', place)
    return Names(" ".join(signature[1].split())) if signature else None


def duplicate_name(body: str) -> Names | None:
    """Find the symbol in LNK2005."""
    own = own_text(body)
    if decorated := _PARENTHESISED.search(re.sub(r"\n\s*", "", own)):
        return Names(decorated[1])
    text, signatures = _sentence(own)
    first = _WHOLE_WORD.search(text)
    found = _by_wording(own, "duplicate")
    return found or (Names(signatures.get(first[0], first[0])) if first else None)


def _sentence(body: str) -> tuple[str, dict[str, str]]:
    """The text in single spaces with a placeholder for each signature, and what each stands for."""
    signatures: dict[str, str] = {}

    def placeholder(found: re.Match[str]) -> str:
        quoted, closing, linker_name = found.groups()
        if not closing:
            return " ! "
        word = f"{_PLACEHOLDER}{len(signatures)}"
        is_name = re.fullmatch(NAME, quoted.replace("\n", ""))
        name = linker_name or (quoted if is_name else "")
        signatures[word] = "".join(name.split()) or " ".join(quoted.split())
        return f" {word} "

    text = _QUOTED.sub(placeholder, body, count=4)[:_CHARACTERS]
    return re.sub(r"[ ,\n]+", " ", text).strip(" "), signatures


def _by_wording(body: str, message: str) -> Names | None:
    text, signatures = _sentence(body)
    for wording in _wordings(message):
        found = wording.pattern.match(text)
        if found and (wording.ascii_words or not _has_latin_wording(text, found)):
            return Names(*(signatures.get(name, name) for name in found.groups()))
    return None


def _has_latin_wording(text: str, found: re.Match[str]) -> bool:
    """Whether a match is really in Latin script: `símbolo externo` is no Russian word and name."""
    is_word = any(name.lower() in _vocabulary() for name in found.groups())
    return is_word and re.match(r"[^ ]*?[A-Za-z]{4}", text) is not None


def _by_shape(own: str) -> Names | None:
    """Guess the symbol where the wording is unknown. In every language it comes first."""
    text, signatures = _sentence(own)
    decorated = _PARENTHESISED.search(text)
    # Curly quotes are left in the text, and so is the signature between them.
    words = _WHOLE_WORD.findall(re.split("[\u201c\u201e\xab(]", text)[0] if decorated else text)
    names = [word for word in words if _LOOKS_LIKE_CODE.search(word)]
    names += [decorated[1]] if decorated else []
    names += [word for word in words if word.lower() not in _vocabulary()]
    return Names(signatures.get(names[0], names[0])) if names else None


@cache
def _wordings(message: str) -> list[_Wording]:
    """The patterns of one message in all languages, those with the most ASCII words first."""
    texts = [text for language in LANGUAGES.values() for text in getattr(language, message)]
    return sorted(dict.fromkeys(map(_compiled, texts)), key=lambda w: -len(w.ascii_words))


@cache
def _vocabulary() -> frozenset[str]:
    wordings = [*_wordings("referenced"), *_wordings("unresolved")]
    return frozenset(word.lower() for wording in wordings for word in wording.ascii_words)


@cache
def _lead_ins() -> list[re.Pattern[str]]:
    """The words before the symbol of LNK2019 in each language, the most telling first."""
    texts = (text for language in LANGUAGES.values() for text in language.referenced)
    lead_ins = [words for text in texts if (words := text.partition("{0}")[0].split())]
    lead_ins.sort(key=lambda words: (-sum(map(str.isascii, words)), -len(words)))
    patterns = (r"[\s,]+".join(map(_word_pattern, words)) for words in lead_ins)
    return [re.compile(rf"{pattern}(?![^\s,])[\s,]*", re.IGNORECASE) for pattern in patterns]


@cache
def _after_symbol() -> re.Pattern[str]:
    """What ends the symbol's place: a word that stands between the names, or another script."""
    texts = (text for language in LANGUAGES.values() for text in language.referenced)
    between = {word for text in texts for word in re.split(r"\{\d\}", text)[1].split()}
    latin = sorted(_word_pattern(word) for word in between if re.match("[a-z]", word, re.I))
    return re.compile(
        rf"(?<![^\s,])(?:{'|'.join(latin)})(?![^\s,])|(?<![^\s,]){_OTHER_SCRIPT}"
        rf"|(?<![A-Za-z])[^\x00-\x7f{_QUOTES}]|[^\x00-\x7f{_QUOTES}]{{2}}|\?\?+(?![\w$@])"
    )


def _word_pattern(word: str) -> str:
    """A pattern for a word of a wording, whatever became of its letters outside ASCII."""
    if not re.search("[A-Za-z]", word):
        return _OTHER_SCRIPT
    return re.sub(r"[^\x00-\x7f]+.?", lambda _: "[^ ]{1,9}?", word)


def _compiled(text: str) -> _Wording:
    words = re.findall(r"\{\d\}|[^ {]+", text)
    # Chinese puts no space after a name.
    space = " ?" if re.search(r"\}[^ ]", text) else " "
    pattern = ""
    for is_ascii, run in groupby(words, str.isascii):
        if not is_ascii:
            pattern += f"{space}{_FOREIGN_WORD}(?: {_FOREIGN_WORD}){{0,20}}?"
            continue
        for word in run:
            pattern += f" ({NAME})" if word.startswith("{") else f" (?i:{word})"
    pattern = pattern.removeprefix(" ?").removeprefix(" ")
    known = tuple(word for word in words if word.isascii() and word.isalpha())
    return _Wording(re.compile(rf"{pattern}(?![^ .\]])"), known)


_ENTRY_POINTS = ("main", "wmain", "WinMain", "wWinMain", "DllMain")
_X86_ENTRY_POINTS = ("_main", "_wmain", "_WinMain@16", "_wWinMain@16", "_DllMain@12")
# No C name comes near it, and it keeps the work linear.
_MAX_C_NAME = 500


def split_glued_names(failures: list[Failure]) -> list[Failure]:
    """Split a C name from its caller's, which Korean link.exe prints with it as one word."""
    symbols = {failure.subject for failure in failures if not failure.is_glued}
    functions = {failure.function for failure in failures}
    return [_split(f, symbols, functions) if f.is_glued else f for f in failures]


def _split(failure: Failure, symbols: set[str], functions: set[str]) -> Failure:
    """Split where the rest of the log, or the name of an entry point, shows the boundary."""
    word = failure.subject
    is_x86 = word.removeprefix("__imp_").startswith("_")
    entry_points = _X86_ENTRY_POINTS if is_x86 else _ENTRY_POINTS
    cuts = [(word[:at], word[at:]) for at in range(1, min(len(word), _MAX_C_NAME))]
    likely = [cut for cut in cuts if cut[1] in functions or cut[1] in entry_points]
    likely += [cut for cut in reversed(cuts) if cut[0] in symbols]
    for symbol, function in likely:
        # `initrun_main` does not end in `main`, and `init_allrun` does not start with `init`.
        if not symbol.endswith("_") and function.startswith("_") == is_x86:
            return failure._replace(subject=symbol, function=function, is_glued=False)
    return failure
