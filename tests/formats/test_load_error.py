"""Messages are as Windows and Python word them, with names of our own put in."""

import pytest

from dllaudit.formats.load_errors import WORDINGS, read_load_errors

# The entry-point dialog, the one for an absent DLL, and the texts of WinError 126 and 127.
LANGUAGES = {
    "English": (
        "The procedure entry point {0} could not be located in the dynamic link library {1}.",
        "The code execution cannot proceed because {} was not found.",
        "The specified module could not be found.",
        "The specified procedure could not be found.",
    ),
    "German": (
        'Der Prozedureinsprungpunkt "{0}" wurde in der DLL "{1}" nicht gefunden.',
        "Die Ausführung des Codes kann nicht fortgesetzt werden, da {} nicht gefunden wurde.",
        "Das angegebene Modul wurde nicht gefunden.",
        "Die angegebene Prozedur wurde nicht gefunden.",
    ),
    "French": (
        "Le point d'entrée de procédure {0} est introuvable dans la bibliothèque {1}.",
        "Impossible d'exécuter le code, car {} est introuvable.",
        "Le module spécifié est introuvable.",
        "La procédure spécifiée est introuvable.",
    ),
    "Spanish": (
        "No se encuentra el punto de entrada del procedimiento {0} en la biblioteca {1}.",
        "La ejecución de código no puede continuar porque no se encontró {}.",
        "No se puede encontrar el módulo especificado.",
        "No se encontró el proceso especificado.",
    ),
    "Portuguese": (
        "Não foi possível localizar o ponto de entrada do procedimento {0} na biblioteca {1}.",
        "A execução de código não pode continuar porque {} não foi encontrado.",
        "Não foi possível encontrar o módulo especificado.",
        "Não foi possível encontrar o procedimento especificado.",
    ),
    "Italian": (
        "Impossibile trovare il punto di ingresso {0} della procedura nella libreria {1}.",
        "Impossibile proseguire con l'esecuzione del codice perché {} non è stato trovato.",
        "Impossibile trovare il modulo specificato.",
        "Impossibile trovare la procedura specificata.",
    ),
    "Dutch": (
        "Kan het ingangspunt van procedure {0} niet vinden in DLL-bestand {1}.",
        "De code kan niet worden uitgevoerd omdat {} niet is gevonden.",
        "Kan opgegeven module niet vinden.",
        "Kan opgegeven procedure niet vinden.",
    ),
    "Polish": (
        "Nie znaleziono punktu wejścia procedury {0} w bibliotece {1}.",
        "Nie można kontynuować wykonywania kodu, ponieważ nie znaleziono obiektu {}.",
        "Nie można odnaleźć określonego modułu.",
        "Nie można odnaleźć określonej procedury.",
    ),
    "Czech": (
        "Vstupní bod procedury {0} se nepodařilo v dynamicky propojované knihovně {1} nalézt.",
        "Spuštění kódu nelze provést, protože se nenašel {}.",
        "Uvedený modul nebyl nalezen.",
        "Uvedená procedura nebyla nalezena.",
    ),
    "Russian": (
        "Точка входа в процедуру {0} не найдена в библиотеке DLL {1}.",
        "Продолжить выполнение кода нельзя, поскольку система не обнаружила {}.",
        "Не найден указанный модуль.",  # noqa: RUF001
        "Не найдена указанная процедура.",  # noqa: RUF001
    ),
    "Simplified Chinese": (
        "无法定位程序输入点{0}于动态链接库 {1} 上。",
        "由于找不到{}, 无法继续执行代码。",
        "找不到指定的模块。",
        "找不到指定的程序。",
    ),
    "Traditional Chinese": (
        "無法找到程序輸入點 {0} (在動態連結程式庫 {1})。",
        "程式碼執行無法繼續, 因為找不到 {}。",
        "找不到指定的模組。",
        "找不到指定的程序。",
    ),
    "Japanese": (
        "プロシージャ エントリ ポイント {0} が"
        "ダイナミック リンク ライブラリ {1} から見つかりませんでした。",
        "{} が見つからないため、コードの実行を続行できません。",
        "指定されたモジュールが見つかりません。",
        "指定されたプロシージャが見つかりません。",
    ),
    "Korean": (
        "프로시저 시작 지점 {0}을(를) DLL {1}에서 찾을 수 없습니다.",
        "{}이(가) 없어 코드 실행을 진행할 수 없습니다.",
        "지정된 모듈을 찾을 수 없습니다.",
        "지정된 프로시저를 찾을 수 없습니다.",
    ),
}
FILE = r"C:\Program Files (x86)\kit\net.DLL"
TRACEBACK = """Traceback (most recent call last):
  File "<stdin>", line 1, in <module>
  File "C:\\env\\Lib\\site-packages\\fast\\core\\__init__.py", line 7, in <module>
    {}
ImportError: DLL load failed{}: The specified module could not be found.
"""


def only(text):
    [error] = read_load_errors(text)
    return error


@pytest.mark.parametrize("language", WORDINGS)
def test_each_language(language):
    entry_point, absent, no_module, no_procedure = LANGUAGES[language]
    for symbol in ("reserve", "?f@a@@YAXXZ", "_f@8"):
        error = only(entry_point.format(symbol, FILE))
        assert (error.code, error.symbol, error.file) == (127, symbol, FILE)
    error = only("app.exe - X\n\n" + absent.format("lib-1.2.dll"))
    assert (error.code, error.file, error.modules) == (126, "lib-1.2.dll", ("app.exe",))
    for code, text in ((126, no_module), (127, no_procedure)):
        error = only(f"ImportError: DLL load failed while importing _C: {text}")
        assert (error.code, error.modules) == (code, ("_C",))


def test_a_language_with_no_row_is_read_by_shape():
    error = only(f"app.exe - Hiba\nA kit_open eljárásbelépési pont nem található: {FILE}.")
    assert (error.code, error.symbol, error.file) == (127, "kit_open", FILE)
    error = only("app.exe - Systemfel\nDet går inte att köra eftersom kit.dll inte hittades.")
    assert (error.code, error.file) == (126, "kit.dll")
    assert only("ImportError: DLL load failed: %1 ei ole kelvollinen sovellus.").code == 193
    assert only("ImportError: DLL load failed: Määritettyä osaa ei löydy.").code is None


def test_ordinal():
    error = only("The ordinal 345 could not be located in the dynamic link library kit.dll.")
    assert (error.code, error.symbol, error.file) == (127, "#345", "kit.dll")


@pytest.mark.parametrize(
    ("statement", "leaf", "module"),
    [
        ("from fast._C import *", "", "fast._C"),
        ("from . import _impl", "", "fast.core._impl"),
        ("import other._ext as e", "", "other._ext"),
        ("from .._C import (a,", " while importing _C", "fast._C"),
        ("from . import util, _impl as i", " while importing _impl", "fast.core._impl"),
        ("return importlib.import_module(name)", " while importing _C", "fast.core._C"),
    ],
)
def test_the_traceback_names_the_module(statement, leaf, module):
    error = only(TRACEBACK.format(statement, leaf))
    assert (error.modules[0], error.package, error.line) == (module, "fast", 5)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (f'OSError: [WinError 1114] Es schlug fehl. Error loading "{FILE}" or one of its', 1114),
        (f'OSError: [WinError 126] Not found.\nError loading "{FILE}" or one of its', 126),
        (f"Could not find module {FILE!r} (or one of its dependencies). Try using", 126),
        (f"OSError: Could not load this library: {FILE}", None),
        (f"{FILE} is either not designed to run on Windows.\nError status 0xc000012f.", 193),
        (f"Unable to load DLL '{FILE}' (0x8007007E)", 126),
    ],
)
def test_a_message_with_a_path(text, code):
    error = only(text)
    assert (error.code, error.modules) == (code, (FILE,))


@pytest.mark.parametrize(
    ("folder", "text"),
    [("torch", "operator vision::nms does not exist"), ("vision", "Couldn't load custom C++ ops.")],
)
def test_a_failure_that_the_package_swallowed(folder, text):
    frame = f'  File "C:/env/Lib/site-packages/{folder}/ops.py", line 3, in f\n'
    error = only("ok\n" * 3000 + f"{frame}RuntimeError: {text}")
    assert (error.code, error.modules, error.package) == (None, ("vision",), "vision")


@pytest.mark.parametrize(
    ("status", "code"),
    [(0xC0000135, 126), (0xC0000139, 127), (0xC000007B, 193), (0xC0000142, 1114)],
)
def test_exit_codes(status, code):
    for spelling in (hex(status), f"0x{status:X}", status, status - 2**32):
        error = only("ok\n" * 3000 + f"app.exe exited with code {spelling}.")
        assert (error.code, error.modules, error.line) == (code, ("app.exe",), 3001)


@pytest.mark.parametrize(
    "text",
    [
        "make: *** [all] Error 127",
        "app.exe exited with 0xC0000005 after 13221225781 cycles",
        "Could not find module 'Data.List'",
        "kit.vcxproj -> C:\\out\\kit.dll\nBuild succeeded.",
        "Copying kit.dll because kit.dll is newer",
    ],
)
def test_what_is_no_failure_to_load(text):
    assert read_load_errors(text) == []


@pytest.mark.parametrize("middle", ["kit_close della procedura", "della procedura kit_close"])
def test_italian_dialog_has_the_name_in_either_place(middle):
    text = f"Impossibile trovare il punto di ingresso {middle} nella libreria C:\\app\\app.exe."
    assert [error.symbol for error in read_load_errors(text)] == ["kit_close"]
