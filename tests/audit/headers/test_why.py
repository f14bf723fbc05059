"""The headers say why a name is not exported, and the advice follows how the library exports."""

import pytest

from tests.support import forge
from tests.support.cli import manifest, run, run_json, write
from tests.support.forge import DATA

pytestmark = pytest.mark.usefixtures("here")

# A header's own lines start at line 7.
API = """#pragma once
#ifdef KIT_BUILD
#define KIT_API __declspec(dllexport)
#else
#define KIT_API __declspec(dllimport)
#endif
"""
AREA, DEPTH, WIDTH = "?area@@YAHXZ", "?depth@@YAHXZ", "?width@@YAHXZ"
KIT = ["bin", "--headers", "include"]


def library(header, *exports, top=API):
    write("include/kit.h", top + header)
    write("bin/kit.dll", forge.dll(exports))


def explained(symbol):
    log = write("link.log", f"main.obj : error LNK2001: unresolved external symbol {symbol}")
    (result,) = run_json("explain", log, *KIT).json["results"]
    return result


def test_why_an_export_went():
    write("old/kit.dll", forge.dll([AREA, DEPTH, WIDTH, "?gone@@YAXH@Z"]))
    library("KIT_API int area();\nint depth();\ninline int width() { return 3; }", AREA)
    losses = run_json("diff", "old", *KIT).json["losses"]
    assert {loss["symbol"]: (loss["cause"], loss["declaration"]) for loss in losses} == {
        DEPTH: ("not-annotated", {"file": "kit.h", "line": 8}),
        WIDTH: ("inline", {"file": "kit.h", "line": 9}),
        "?gone@@YAXH@Z": (None, None),
    }
    for command in (["diff", "old"], ["release", "--previous", "old"]):
        done = run(*command, *KIT)
        assert done.code == 1
        assert "Add `KIT_API` to the declaration" in done.prose
        assert (
            "kit.h,line=8,title=dllaudit not-annotated" in run(*command, *KIT, "-f", "github").out
        )


@pytest.mark.parametrize(
    ("header", "was", "cause", "words"),
    [
        ("class Pen { int draw(); };", "Q", "access-changed", "private now"),
        ("class Pen { int draw(); };", "A", "not-annotated", "private and declared without"),
        ("struct KIT_API Pen { int draw(); };", "Q", "not-defined", "still annotated with"),
    ],
)
def test_why_a_member_went(header, was, cause, words):
    write("old/kit.dll", forge.dll([AREA, f"?draw@Pen@@{was}EAAHXZ"]))
    # The old header's inline code calls it, so it is public even where it is private.
    old = "class KIT_API Pen { int draw(); public: int go() { return draw(); } };"
    write("old/kit.h", f"{API}KIT_API int area();\n{old}")
    library(f"KIT_API int area();\n{header}", AREA)
    assert [loss["cause"] for loss in run_json("diff", "old", *KIT).json["losses"]] == [cause]
    assert words in run("diff", "old", *KIT).prose


@pytest.mark.parametrize(("access", "is_private"), [("A", True), ("Q", False)])
def test_lost_member_is_called_private_without_headers(access, is_private):
    write("old/kit.dll", forge.dll([AREA, f"?helper@Pen@@{access}EAAHXZ"]))
    write("bin/kit.dll", forge.dll([AREA]))
    done = run("diff", "old", "bin")
    assert (done.code, "It was private" in done.prose) == (1, is_private)


def test_new_overload_is_not_taken_for_the_reason():
    write("old/kit.dll", forge.dll(["?f@@YAHH@Z"]))
    library("int f(int);\nKIT_API int f(char);", "?f@@YAHD@Z")
    assert "The old form is declared without an export macro." in run("diff", "old", *KIT).prose


def test_namespace_named_by_a_macro_call():
    write("include/kit/config.h", API + "#define KIT_ABI() r3")
    write(
        "include/kit/pool.h",
        '#include "config.h"\nnamespace kit { inline namespace KIT_ABI() {\nint pool(int size);\n'
        '} }\nextern "C" KIT_API int kit_version();',
    )
    write("bin/kit.dll", forge.dll(["kit_version"]))
    result = explained("?pool@r3@kit@@YAHH@Z")
    assert result["cause"] == "not-annotated"
    assert result["declaration"] == {"file": "kit/pool.h", "line": 3}
    assert "Add the library" not in result["message"]


def test_fix_after_a_shift_jis_comment():
    # Its last letter ends in the byte of a backslash.
    before = (
        "#pragma once\n// 機能\n#define API __declspec(dllexport)\nAPI int a(void);\nint b(void);"
    )
    header = write("include/kit.h", before.encode("shift_jis"))
    write("bin/kit.dll", forge.dll(["a"]))
    assert run("fix", *KIT, "-m", manifest("b"), "--apply").code == 0
    assert header.read_bytes() == before.replace("int b", "API int b").encode("shift_jis")


def test_consumer_defines_the_export_switch():
    library("extern KIT_API int kit_limit;", ("kit_limit", DATA))
    result = explained("kit_limit")
    assert result["cause"] == "needs-dllimport"
    assert "Do not define `KIT_BUILD` when compiling the consumer" in result["message"]


def test_library_that_was_compiled_without_its_switch():
    library("KIT_API int area();")
    assert "Define `KIT_BUILD` while the DLL is compiled" in explained(AREA)["message"]


def test_switch_that_another_header_tests():
    write(
        "include/base.h",
        "#if KIT_STATIC\n#define IN\n#else\n#define IN __declspec(dllimport)\n#endif",
    )
    write("include/kit.h", '#include "base.h"\n#define KIT_API IN\nKIT_API int area();')
    write("bin/kit.lib", forge.archive([(forge.obj([AREA]), [AREA])]))
    assert "Define `KIT_STATIC` when compiling" in explained(f"__imp_{AREA}")["message"]


def test_definition_that_does_not_see_the_macro():
    library("KIT_API int area(); KIT_API int depth();", AREA)
    result = explained(f"__imp_{DEPTH}")
    assert result["cause"] == "not-defined"
    assert "include its header there" in result["message"]


def test_library_that_exports_without_a_macro():
    library("int area(); int depth(); extern const int fine;", AREA, top="")
    function, constant = explained(DEPTH), explained("?fine@@3HB")
    assert (function["cause"], constant["cause"]) == ("not-listed", "not-annotated")
    assert ".def file" in function["message"]
    assert "macro" not in function["message"]
    assert "`__declspec(dllimport)` for consumers" in constant["message"]
    assert run("fix", *KIT)[:2] == (1, "")


def test_export_all_with_a_macro_for_data():
    header = "int area(); int depth(); KIT_API extern int a;\nextern const int fine;"
    library(header, AREA, ("?a@@3HA", DATA))
    assert explained(DEPTH)["cause"] == "not-listed"
    assert "+extern KIT_API const int fine;" in run("fix", *KIT).out


def test_library_with_no_way_to_export():
    library("int area();", top="")
    assert "exports nothing, and has no export macro" in explained(AREA)["message"]


def test_each_declaration_gets_the_macro_of_its_neighbours():
    write("include/api.h", API + API.replace("KIT_", "IO_"))
    write("bin/kit.dll", forge.dll(["a"]))
    write("bin/io.dll", forge.dll(["c"]))
    texts = {
        "core/a.h": "KIT_API int a(void);\n{KIT}int b(void);",
        "io/c.h": "IO_API int c(void);",
        "io/d.h": "{IO}int d(void);",
    }
    texts = {name: '#include "../api.h"\n' + text for name, text in texts.items()}
    files = {write(f"include/{n}", text.format(KIT="", IO="")): text for n, text in texts.items()}
    assert run("fix", *KIT, "--apply").code == 0
    for file, text in files.items():
        assert file.read_text() == text.format(KIT="KIT_API ", IO="IO_API ")


def test_macro_of_another_dll_is_not_taken_from_the_neighbours():
    write("include/io.h", API.replace("KIT_", "IO_") + "IO_API int c(void);\nint b(void);")
    library("KIT_API int a(void);", "a")
    write("bin/io.dll", forge.dll(["c"]))
    assert "+KIT_API int b(void);" in run("fix", *KIT, "-m", manifest("b", dll="kit.dll")).out


def test_half_of_an_export_macro_is_not_taken_from_the_neighbours():
    top = "#define OUT __declspec(dllexport)\n" + API.replace("__declspec(dllexport)", "OUT")
    library(
        "KIT_API int a(void);\nOUT int b(void);\nint c(void);\nOUT int d(void);", *"abd", top=top
    )
    assert "+KIT_API int c(void);" in run("fix", *KIT).out


def test_neighbours_of_an_absent_dll_leave_the_macro_open():
    write("include/api.h", API + API.replace("KIT_", "GPU_"))
    write("include/gpu.h", '#include "api.h"\nGPU_API int b(void);')
    write("include/more.h", '#include "api.h"\nint c(void);')
    library("KIT_API int a(void);", "a", top='#include "api.h"\n')
    done = run("fix", *KIT)
    assert (done.code, done.out) == (1, "")
    assert "the headers use `GPU_API` and `KIT_API`" in done.err


def test_include_for_windows_alone_does_not_bring_the_macro():
    library("KIT_API int a(void);", "a")
    write("include/b.h", '#ifdef _WIN32\n#include "kit.h"\n#endif\nint b(void);\n')
    assert '+#include "kit.h"\n #ifdef _WIN32' in run("fix", *KIT).out


@pytest.mark.parametrize("symbol", ["kit_b", "kit::*", "?draw@Pen@@QEAAHXZ"])
def test_what_is_not_declared_is_not_to_be_annotated(symbol):
    library("KIT_API int kit_a(void);", "kit_a", "?go@Pen@@QEAAHXZ")
    given = ["-m", manifest(symbol, dll="kit.dll")]
    assert "macro" in run("check", "bin", *given).prose
    advice = run("check", *KIT, *given).prose
    assert "No declaration of it was found" in advice
    assert "macro" not in advice


@pytest.mark.parametrize(
    ("declaration", "symbol", "cause"),
    [
        ("int Compress(void);", "Compress", "not-annotated"),
        ("KIT_API int Compress(void);", "Compress", "not-defined"),
        ("__declspec(dllimport) int Compress(void);", "Compress", "sdk-library"),
        ("int puts(const char*);", "puts", "sdk-library"),
    ],
)
def test_declaration_overrides_a_guess_from_the_name(declaration, symbol, cause):
    library(f"KIT_API int kit_a(void);\n{declaration}", "kit_a")
    assert explained(symbol)["cause"] == cause


@pytest.mark.parametrize(
    ("pattern", "cause", "line"),
    [
        ("kit_b", "not-annotated", 8),
        ("kit::Pen::size", "inline", 9),
        ("Pen::draw", "not-annotated", 10),
        ("draw", "not-annotated", 10),
    ],
)
def test_find_says_why(pattern, cause, line):
    header = "namespace kit { struct Pen { int size() { return 1; }\nint draw(); }; }"
    library(f"KIT_API int kit_bar(void);\nint kit_b(void);\n{header}", "kit_bar")
    done = run_json("find", pattern, *KIT)
    assert (done.code, done.json["cause"]) == (1, cause)
    assert done.json["declaration"] == {"file": "kit.h", "line": line}
    assert f"kit.h:{line}" in run("find", pattern, *KIT).prose


@pytest.mark.parametrize(
    ("pattern", "name"), [("KIT_A", "kit_a"), ("kit_B", "kit_b"), ("pen::Go", "kit::Pen::go")]
)
def test_find_suggests_another_letter_case(pattern, name):
    library("KIT_API int kit_a(void);\nint kit_b(void);", "kit_a", "?go@Pen@kit@@QEAAHXZ")
    done = run("find", pattern, *KIT)
    assert done.code == 1
    assert f"Did you mean {name}?" in done.prose


def test_listing_shows_the_rest_only_with_all():
    header = """KIT_API int area();
        int depth();
        inline int width() { return 1; }
        template <class T> T half(T);
        #ifdef KIT_WITH_ZLIB
        KIT_API int packed();
        #endif"""
    library(header, AREA)
    command = ["headers", "include", "--build", "bin"]
    assert {each["name"]: each["state"] for each in run_json(*command).json["declarations"]} == {
        "area": "exported",
        "depth": "not-exported",
        "width": "inline",
        "half": "no-need",
        "packed": "not-checked",
    }
    short, whole = run(*command).out, run(*command, "--all").out
    assert ("depth()" in short, "area()" in short, "--all" in short) == (True, False, True)
    assert whole.index("depth()") < whole.index("area()")
