import zipfile

import pytest

from tests.support import forge
from tests.support.cli import PLUGIN_MANIFEST, SAMPLES, V2, manifest, run, run_json, write

MACROS = '[macros."a.dll"]\nname = "API"\nheader = "api.h"\n[macros."b.dll"]\nname = "B_API"'
INCLUDE = '#include "api.h"\n'


def arguments(header, *symbols, exports=("other",)):
    write("a.dll", forge.dll(exports))
    write("include/api.h", "#define API __declspec(dllexport)\n")
    write("include/a.h", header)
    return ["a.dll", "-m", manifest(*symbols, dll="a.dll", tail=MACROS), "--headers", "include"]


@pytest.mark.parametrize(
    ("header", "symbol", "cause", "line"),
    [
        ("// int f();\nint f();", "f", "not-annotated", 2),
        ("API int f();", "f", "not-defined", 1),
        ("#pragma once\rint f();", "f", "not-annotated", 2),
        ("__declspec(dllexport) int f();", "f", "not-defined", 1),
        ("struct API S {\nint f(); };", "S::f", "not-defined", 2),
        ("struct API S { struct T {\nint f(); }; };", "S::T::f", "not-annotated", 2),
        ("inline int f() { return g(); }", "f", "inline", 1),
        ("struct S { int f(); };\ninline int S::f() { return 0; }", "S::f", "inline", 1),
        ("namespace a { int f(); }\nnamespace b {\nint f(); }", "b::f", "not-annotated", 3),
        ("#if 0\nAPI int f();\n#else\nint f();\n#endif", "f", "not-annotated", 4),
        (
            "#ifdef X\nclass S : A {\n#else\nclass S {\n#endif\n};\nint f();",
            "f",
            "not-annotated",
            7,
        ),
        ("class S {\nQ_OBJECT\npublic slots:\nDWORD f(); };", "S::f", "not-annotated", 4),
        ("BOOL WINAPI f(_In_ DWORD x);", "f(unsigned long)", "not-annotated", 1),
        ("PyAPI_FUNC(int) f(void);", "f", "not-defined", 1),
        ("LIB_BEGIN_NAMESPACE\nint f();", "lib::f", "not-annotated", 2),
        ("#define GET(n) int get_##n();\nstruct S {\nGET(x) };", "S::get_x", "not-annotated", 3),
        (
            "using Ids = List<int>;\nint f(Ids);\nint f(List<char>);",
            "f(List<int>)",
            "not-annotated",
            2,
        ),
        ("#define OPEN_NS namespace my {\nOPEN_NS\nint f();", "my::f", "not-annotated", 3),
        (
            "#define X_BEGIN_NAMESPACE namespace my {\nX_BEGIN_NAMESPACE int f();",
            "b::f",
            None,
            None,
        ),
        ("#define NS v3\nnamespace NS {\nint f(); }", "v3::f", "not-annotated", 3),
        ("API int f(A::Options);\nint f(B::Options);", "f(B::Options)", "not-annotated", 2),
        ("#ifdef ONLY\ninline int f() {}\n#else\nint f();\n#endif", "f", "not-annotated", 4),
        ("#ifdef __linux__\nAPI int f();\n#else\nint f();\n#endif", "f", "not-annotated", 4),
        ("API Code OLD(7, 0)\nf(int);", "f", "not-defined", 2),
        ("int f(bool x = k < 3, int y = 0);", "f(bool, int)", "not-annotated", 1),
        ("long f();", "int f()", None, None),
        ("inline int g() { int f(); return f(); }", "f", None, None),
        ("struct S { int f; };", "S::f", None, None),
        ("struct T {}; int f(T);", "f(int)", None, None),
    ],
)
def test_causes(here, header, symbol, cause, line):
    (result,) = run_json("check", *arguments(header, symbol)).json["results"]
    assert (result["cause"], result["declaration"]) == (
        cause,
        line and {"file": "a.h", "line": line},
    )


def test_overload_that_was_forgotten_is_not_a_changed_signature(here):
    given = arguments("API int f(int);\nint f(char);", "?f@@YAHD@Z", exports=["?f@@YAHH@Z"])
    assert run_json("check", *given).causes == ["not-annotated"]
    given = arguments("API int f(int);", "?f@@YAHD@Z", exports=["?f@@YAHH@Z"])
    assert run_json("check", *given).causes == ["type-changed"]


def test_nothing_exported_at_all(here):
    assert "expanded to nothing" in run("check", *arguments("API int f();", "f", exports=[])).prose


def test_wrong_macro(here):
    done = run_json("check", *arguments("B_API int f();", "f", exports=["?f@@YAHXZ"]))
    assert (done.code, done.rules) == (0, ["wrong-macro"])


@pytest.mark.parametrize(
    ("before", "symbols", "after"),
    [
        (
            "struct S { int f(); int g(); };",
            ["S::*", "S::f"],
            "struct API S { int f(); int g(); };",
        ),
        ("struct S { virtual int f(); };", ["S::f"], "struct API S { virtual int f(); };"),
        (
            "struct B { virtual ~B(); }; struct S : B { S(); };",
            ["S::S"],
            "struct B { virtual ~B(); }; struct API S : B { S(); };",
        ),
        (
            "struct S { API virtual ~S(); int f(); };",
            ["S::f"],
            "struct S { API virtual ~S(); API int f(); };",
        ),
        ('extern "C" int f();', ["f"], 'extern "C" API int f();'),
        (
            "#if A\nint f();\n#else\nint f();\n#endif",
            ["f"],
            "#if A\nAPI int f();\n#else\nAPI int f();\n#endif",
        ),
        (
            "template <class T> struct V { T f(); };",
            ["V<int>::f"],
            "template <class T> struct API V { T f(); };",
        ),
    ],
)
def test_placement(here, before, symbols, after):
    assert run("fix", *arguments(INCLUDE + before, *symbols), "--apply").code == 0
    assert (here / "include/a.h").read_text() == INCLUDE + after


@pytest.mark.parametrize(
    ("header", "symbol", "reason"),
    [
        ("int f(int);\nint f(char);", "f", "several declarations fit: a.h:1 and a.h:2"),
        ("#define MAKE(n) int n();\nMAKE(f)", "f", "a macro declares it, at a.h:2"),
        ("UNKNOWN_MACRO(f);", "f", "a macro seems to declare it"),
        ("extern int f, g;", "f", "declares more"),
        ("template <class T> struct S { API T g(); T f(); };", "S::f", "annotated members"),
        ("inline int f() { return 0; }", "f", "needs no export"),
        ("extern thread_local int f;", "f", "thread_local"),
        ("extern int f[3];\nconstexpr int* p = &f[0];", "f", "has to be a constant at a.h:2"),
        ("extern int f;\nconstexpr int& r = ::f;", "f", "has to be a constant at a.h:2"),
        (
            "struct S { static int f; };\nconstexpr int* all[] = {&S::f};",
            "S::f",
            "has to be a constant",
        ),
        ("A_NO_EXPORT int f();", "f", "marked as hidden"),
        ("int f();\n#define API", "f", "not defined at that place"),
        ("#define API(type) type\nint f();", "f", "takes arguments"),
        ("struct API S { template <class T> T f(); };", "S::f<int>", "member template"),
        ("int g();", "f", "no declaration"),
        ("struct API S { int f(); };", "S::f", "Annotated already"),
        ("struct API S;\nstruct S { int f(); };", "S::f", "Annotated already"),
        (
            "template <class T> struct V { T f(); };\nextern template struct V<int>;",
            "V<int>::f",
            "`extern template struct API V<int>;` at a.h:2, and `template struct API V<int>;`",
        ),
        ("namespace n {}\nint f();", 'extern "C" f', "a C name is needed"),
        ("extern int f;", "f", "never expands to `__declspec(dllimport)`"),
    ],
)
def test_what_is_uncertain_is_left_alone(here, header, symbol, reason):
    done = run("fix", *arguments(header, symbol), "--apply")
    assert (done.code, done.out) == (1, "")
    assert reason in done.err
    assert (here / "include/a.h").read_text() == header
    assert "dllaudit fix" not in run("check", *arguments(header, symbol)).prose


@pytest.mark.parametrize(
    "line",
    [
        "v.obj : error LNK2005: g already defined in u.obj",
        "v.obj : error LNK2038: mismatch detected for 'A': value '0' doesn't match value '2'",
        "v.obj : error LNK2026: module unsafe for SAFESEH image.",
        "lld-link: error: duplicate resource: type MANIFEST",
        "u.exe : fatal error LNK1120: 5 unresolved externals",
    ],
)
def test_log_with_more_than_the_patch_mends(here, line):
    arguments("int f();")
    log = write("link.log", f"u.obj : error LNK2001: unresolved external symbol ?f@@YAHXZ\n{line}")
    done = run("fix", "a.dll", "-c", log, "--headers", "include")
    assert (done.code, "+API int f();" in done.out, "Not mended" in done.err) == (1, True, True)


def test_check_points_to_fix_where_it_acts(here):
    assert "`dllaudit fix` writes the patch" in run("check", *arguments("int f();", "f")).prose


@pytest.mark.parametrize(
    ("definition", "reason"),
    [("#define API\n", "never expands"), ("#define AP1 __declspec(dllexport)\n", "spelling")],
)
def test_macro_that_exports_nothing(here, definition, reason):
    given = arguments("int f();", "f")
    write("include/api.h", definition)
    done = run("fix", *given)
    assert (done.code, done.out) == (1, "")
    assert reason in done.err


def test_generated_macro_is_trusted_for_what_it_exports(here):
    given = arguments(INCLUDE + "API int g();\nint f();", "f", exports=["?g@@YAHXZ"])
    (here / "include/api.h").unlink()
    assert "+API int f();" in run("fix", *given).out


@pytest.mark.parametrize(
    ("other", "code"), [("API int g();", 0), ("API int g(); B_API int h();", 1)]
)
def test_one_macro_needs_no_manifest(here, other, code):
    arguments(INCLUDE + other)
    header = write("include/sub/b.h", "int f();")
    log = write("link.log", "u.obj : error LNK2001: unresolved external symbol ?f@@YAHXZ")
    assert run("fix", "a.dll", "-c", log, "--headers", "include", "--apply").code == code
    assert header.read_text() == ("int f();" if code else '#include "../api.h"\nAPI int f();')


@pytest.mark.parametrize("macro", ["X_LOCALE_API", "SENTRY_API", "X_VISIBLE"])
def test_export_macros_by_name_and_through_another_header(here, macro):
    write("include/config.h", "#define X_VISIBLE API\n")
    assert run_json("check", *arguments(f"{macro} int f();", "f")).causes == ["not-defined"]


def test_utf16_without_its_mark_is_named_as_not_read(here):
    done = run("check", *arguments("int f();".encode("utf-16-le"), "f"))
    assert "UTF-16 without its BOM" in done.prose


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
def test_all_else_stays_byte_for_byte(here, encoding):
    mark = "" if encoding == "cp1252" else "\ufeff"
    before = f"{mark}#pragma once\r\n#include <vector> // Größe\r\n\r\nint f();\n// end"
    after = before.replace("\r\n\r\nint", '\r\n#include "api.h"\r\n\r\nAPI int')
    assert run("fix", *arguments(before.encode(encoding), "f"), "--apply").code == 0
    assert (here / "include/a.h").read_bytes() == after.encode(encoding)


@pytest.mark.parametrize(
    ("includes", "is_added"),
    [('#include "base.h"\n', False), ('#ifdef X\n#include "base.h"\n#endif\n', True)],
)
def test_include_is_added_only_where_it_is_not_reached(here, includes, is_added):
    write("include/base.h", f"#ifndef B\n#define B\n{INCLUDE}#endif")
    assert (f"+{INCLUDE}" in run("fix", *arguments(includes + "int f();", "f")).out) == is_added


def test_wheel_is_not_written_to(here):
    given = arguments("int f();", "f")
    with zipfile.ZipFile("a.whl", "w") as wheel:
        wheel.write("include/a.h")
        wheel.write("include/api.h")
    assert "+++ b/include/a.h" in run("fix", *given[:-1], "a.whl").out
    assert run("fix", *given[:-1], "a.whl", "--apply").code == 2


def test_listing():
    header = SAMPLES / "v2/include/geo/shapes.h"
    listed = run_json("headers", header, "--build", V2, "-m", PLUGIN_MANIFEST).json["declarations"]
    states = {e["name"]: (e["macro"], e["exported"], e["needed_by"]) for e in listed}
    assert states["geo::Size::is_empty"] == (None, False, [])
    assert states["geo::perimeter"] == (None, False, ["plugin"])
    assert states["geo::Box::grow"] == states["geo_version"] == ("GEO_API", True, ["plugin"])
    assert len(listed) == 9


def test_definition_for_header_only_builds_is_not_inline(here):
    write("include/a-inl.h", "MAYBE_INLINE int f() { return 0; }")
    assert run_json("check", *arguments("API int f();", "f")).causes == ["not-defined"]


def test_listing_inside_a_namespace_that_a_macro_opens(here):
    header = write("a.h", "LIB_BEGIN_NAMESPACE\nLIB_API int f(int);\nLIB_END_NAMESPACE")
    done = run_json("headers", header, "--build", write("a.dll", forge.dll(["?f@my@@YAHH@Z"])))
    assert [entry["exported"] for entry in done.json["declarations"]] == [True]


CONSTRUCTOR = "??0Late@@QEAA@H@Z"
METHOD = "?f@Late@@QEAAHXZ"


@pytest.mark.parametrize(
    ("members", "symbol", "cause", "line"),
    [
        (": Root { using Root::Root; }", CONSTRUCTOR, "inherited-constructor", 2),
        (
            ": Root { using Base = Root; using Base::Base; }",
            CONSTRUCTOR,
            "inherited-constructor",
            2,
        ),
        (": std::error { using std::error::error; }", CONSTRUCTOR, "inherited-constructor", 2),
        (": Root { using Root::Root; Late(int); }", CONSTRUCTOR, "not-defined", 2),
        (": Root { using Root::f; }", CONSTRUCTOR, None, None),
        (": public virtual Root {}", METHOD, "moved-to-base", 1),
        (": Root { int f(); }", METHOD, "not-defined", 2),
        ("{}", METHOD, None, None),
    ],
)
def test_what_a_base_class_declares(here, members, symbol, cause, line):
    header = f"struct API Root {{ Root(int); int f(); }};\nstruct API Late {members};"
    given = arguments(header, symbol, exports=["??0Root@@QEAA@H@Z", "?f@Root@@QEAAHXZ"])
    (result,) = run_json("check", *given).json["results"]
    assert (result["cause"], result["declaration"]) == (
        cause,
        line and {"file": "a.h", "line": line},
    )


@pytest.mark.parametrize(("members", "cause"), [("", None), ("int f();", "not-defined")])
def test_headers_overrule_a_guess_at_a_base(here, members, cause):
    header = f"struct API LateBase {{ int f(); }};\nstruct API Late {{ int g(); {members} }};"
    given = arguments(header, METHOD, exports=["?f@LateBase@@QEAAHXZ", "?g@Late@@QEAAHXZ"])
    assert run_json("check", *given[:-2]).causes == ["moved-to-base"]
    assert run_json("check", *given).json["results"][0]["cause"] == cause
