"""link.exe in each language of Visual Studio, also when the code page is guessed wrong."""

# ruff: noqa: RUF001 (Turkish has a dotless i)

import random
import re

import pytest

from dllaudit.formats.link_log import read_link_log
from dllaudit.formats.link_log.languages import LANGUAGES
from dllaudit.formats.text import decode_text

NAME = "?area@geo@@YAHH@Z"
CPP = f'"int __cdecl geo::area(int)" ({NAME})'
USER = '"void __cdecl use(void)" (?use@@YAXXZ)'
HINT = '  Hint:\n    "int __cdecl geo::area(long)" (?area@geo@@YAHJ@Z)\n'
# The console's code page, LNK2019 and LNK2001.
ROWS = {
    "en": (
        "cp850",
        "unresolved external symbol {} referenced in function {}",
        "unresolved external symbol {}",
    ),
    "cs": (
        "cp852",
        "Nerozpoznaný externí symbol {} odkazovaný ve funkci {}",
        "Nerozpoznaný externí symbol {}",
    ),
    "de": (
        "cp850",
        'Verweis auf nicht aufgelöstes externes Symbol "{}" in Funktion "{}".',
        'Nicht aufgelöstes externes Symbol "{}".',
    ),
    "es": (
        "cp850",
        "símbolo externo {} sin resolver al que se hace referencia en la función {}",
        "símbolo externo {} sin resolver",
    ),
    "fr": (
        "cp850",
        "symbole externe non résolu {} référencé dans la fonction {}",
        "symbole externe non résolu {}",
    ),
    "it": (
        "cp850",
        "riferimento al simbolo esterno {} non risolto nella funzione {}",
        "simbolo esterno {} non risolto",
    ),
    "ja": (
        "cp932",
        "未解決の外部シンボル {} が関数 {} で参照されました",
        "外部シンボル {} は未解決です",
    ),
    "ko": (
        "cp949",
        "{} 외부 기호(참조 위치: {} 함수)에서 확인하지 못했습니다.",
        "확인할 수 없는 외부 기호 {}",
    ),
    "pl": (
        "cp852",
        "nierozpoznany symbol zewnętrzny {} przywołany w funkcji {}",
        "nierozpoznany symbol zewnętrzny {}",
    ),
    "pt-BR": (
        "cp850",
        "símbolo externo não resolvido, {}, referenciado na função {}",
        "símbolo externo não resolvido {}",
    ),
    "ru": (
        "cp866",
        "ссылка на неразрешенный внешний символ {} в функции {}.",
        "неразрешенный внешний символ {}.",
    ),
    "tr": (
        "cp857",
        "çözümlenmemiş dış sembol {} için {} işlevinde başvuru",
        "çözümlenmemiş dış sembol {}",
    ),
    "zh-Hans": (
        "gbk",
        "无法解析的外部符号 {}\uff0c函数 {} 中引用了该符号",
        "无法解析的外部符号 {}",
    ),
    "zh-Hant": ("cp950", "無法解析的外部符號 {} 在函式 {} 中被參考", "無法解析的外部符號 {}"),
}
C_NAMES = ["crc", "func_init", "FunctionCreate", "symbol_table", "_open@8", "externo_fn"]
SYMBOLS = {CPP: NAME, "__imp_geo_f": "geo_f"} | {name: name for name in C_NAMES}


def read(text):
    return [(failure.subject, failure.function) for failure in read_link_log(text).failures]


def test_every_language_has_a_row():
    assert ROWS.keys() == LANGUAGES.keys()
    assert len(ROWS) == 14


@pytest.mark.parametrize("language", ROWS)
@pytest.mark.parametrize("guess", [None, "cp1252", "cp1251", "cp850", "cp932", "gb18030", "ascii"])
def test_names_survive_any_guess(language, guess):
    page, referenced, unresolved = ROWS[language]

    def garbled(code, message):
        line = f"1>use.obj : error {code}: {message} [C:\\a b\\x.vcxproj]\n{HINT}"
        return line.encode(page).decode(guess or page, "replace")

    for written, name in SYMBOLS.items():
        assert read(garbled("LNK2001", unresolved.format(written))) == [(name, "")]
        for user, function in {USER: "?use@@YAXXZ", "run": "run"}.items():
            assert read(garbled("LNK2019", referenced.format(written, user))) == [(name, function)]


@pytest.mark.parametrize("language", ROWS)
def test_code_page_after_much_ascii(language):
    page, referenced, _ = ROWS[language]
    log = "use.cpp\r\n" * 2000 + f"use.obj : error LNK2019: {referenced.format('crc', 'run')}\r\n"
    assert read(decode_text(log.encode(page))[0]) == [("crc", "run")]


@pytest.mark.parametrize(
    ("glued", "names"),
    [
        (f"crc{USER}", ("crc", "?use@@YAXXZ")),
        (f"{CPP}run", (NAME, "run")),
        (f"{CPP}{USER}", (NAME, "?use@@YAXXZ")),
        ("__imp_crcmain", ("crc", "main")),
        ("__imp__crc_main", ("_crc", "_main")),
        ("crcwWinMain", ("crc", "wWinMain")),
    ],
)
def test_korean_glues_the_caller_on(glued, names):
    assert read(f"a.obj : error LNK2019: {glued} 함수에서 참조되는 확인할 수 없는 외부 기호") == [
        names
    ]


def test_korean_joint_from_another_line():
    log = "a.obj : error LNK2019: crcrun 함수에서 참조되는 확인할 수 없는 외부 기호\n"
    assert [failure.is_glued for failure in read_link_log(log).failures] == [True]
    assert read(f"{log}b.obj : error LNK2001: 확인할 수 없는 외부 기호 crc\n") == [("crc", "run")]


@pytest.mark.parametrize(("written", "name"), [(CPP, NAME), ("geo_f", "geo_f")])
def test_wording_that_is_in_no_row(written, name):
    log = f"a.obj : error LNK2019: onopgelost extern symbool {written} gebruikt door run_all"
    assert read(log) == [(name, "")]


def without_a_stretch(text, chance):
    start = chance.randrange(len(text) + 1)
    return text[:start] + text[start + chance.randint(1, 30) :]


def with_a_stray_mark(text, chance):
    at = chance.randrange(len(text) + 1)
    return text[:at] + chance.choice("*%\"'()<>\\ \n\u2026\xa0") + text[at:]


# What befalls the symbol, and what befalls the whole line.
SYMBOL_DAMAGE = [
    lambda text, chance: text,
    lambda text, chance: "",
    lambda text, chance: chance.choice(["...", "<redacted>", "***", "[]", "\u2026"]),
    lambda text, chance: text[: chance.randrange(len(text))],
    without_a_stretch,
    with_a_stray_mark,
]
LINE_DAMAGE = [
    lambda text: text,
    lambda text: text.replace("__", "**"),
    lambda text: text.replace("_", "\\_"),
    lambda text: text.replace("_", ""),
    lambda text: text.replace('"', ""),
    lambda text: text.replace('"', "&quot;"),
    lambda text: re.sub(r'"([^"]*)"', "\u201c\\1\u201d", text),
    lambda text: re.sub(r" \(\?\S+?\)", "", text),
    lambda text: text.replace("@", " at "),
]
CALLERS = ["caller", "my_caller", "_caller@8", '"int __cdecl caller(int,int)" (?caller@@YAHHH@Z)']


@pytest.mark.parametrize("language", ROWS)
def test_the_caller_is_never_taken_for_the_symbol(language):
    page, referenced, _ = ROWS[language]
    chance = random.Random(language)
    wrong = []
    for _ in range(1500):
        symbol = chance.choice([CPP, "crc", "__imp__Open@4", "geo_f"])
        symbol = chance.choice(SYMBOL_DAMAGE)(symbol, chance)
        message = referenced.format(symbol, chance.choice(CALLERS))
        guess = chance.choice([page, page, "cp1252", "cp1251", "ascii"])
        message = message.encode(page, "replace").decode(guess, "replace")
        message = chance.choice(LINE_DAMAGE)(message)
        log = read_link_log(f"use.obj : error LNK2019: {message}\n")
        subjects = [failure.subject for failure in log.failures]
        if any("caller" in subject for subject in subjects) or not (subjects or log.cut_off):
            wrong.append((message, subjects))
    assert wrong == []


@pytest.mark.parametrize("language", ROWS)
@pytest.mark.parametrize("written", ["**imp__Open@4", "\\_\\_imp\\_\\_Open@4", "`__imp__Open@4`"])
def test_log_copied_from_markdown(language, written):
    caller = '"int __cdecl probe(struct HKEY** *)" (?probe@@YAHPAUHKEY__@@@Z)'
    message = ROWS[language][1].format(written, caller)
    assert read(f"a.obj : error LNK2019: {message}") == [("_Open@4", "?probe@@YAHPAUHKEY__@@@Z")]


@pytest.mark.parametrize("language", ROWS)
@pytest.mark.parametrize(("written", "name"), [(CPP, NAME), ("crc", "crc")])
def test_symbol_is_read_where_the_caller_is_lost(language, written, name):
    before, between, _ = ROWS[language][1].split("{}")
    for message in (before + written, before + written + between):
        assert read(f"a.obj : error LNK2019: {message}") == [(name, "")]
