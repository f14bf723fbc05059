"""Each cause as a link that really fails, and that passes once the advice is followed."""

from typing import NamedTuple

import pytest

from tests.support.cli import run_json, write
from tests.support.toolchain import compile_text, library, link, tool

pytestmark = pytest.mark.toolchain


class Case(NamedTuple):
    library: str
    # The consumer's declarations, before and after the advice, and what it does with them.
    wrong: str
    right: str
    use: str = "f(0)"
    machine: str = "x64"
    wrong_flags: tuple[str, ...] = ()


CASES = {
    "type-changed": Case("API int f(long) { return 0; }", "USE int f(int);", "USE int f(long);"),
    "parameters-changed": Case(
        "API int f(int, int) { return 0; }", "USE int f(int);", "USE int f(int, int = 1);"
    ),
    "qualifier-changed": Case(
        "API int f(const char*) { return 0; }", "USE int f(char*);", "USE int f(const char*);"
    ),
    "access-changed": Case(
        "struct S { protected: API static int f(); }; int S::f() { return 0; }",
        "struct S { USE static int f(); static int g() { return f(); } };",
        "struct S { static int g() { return f(); } protected: USE static int f(); };",
        "S::g()",
    ),
    "calling-convention": Case(
        "API int __stdcall f(int) { return 0; }",
        "USE int f(int);",
        "USE int __stdcall f(int);",
        machine="x86",
    ),
    "class-vs-struct": Case(
        "struct S; API int f(S*) { return 0; }",
        "class S; USE int f(S*);",
        "struct S; USE int f(S*);",
    ),
    "wchar-t": Case(
        "API int f(const wchar_t*) { return 0; }",
        "typedef unsigned short wchar_t; USE int f(const wchar_t*);",
        "USE int f(const wchar_t*);",
        wrong_flags=("/Zc:wchar_t-",),
    ),
    "namespace-moved": Case(
        "namespace n { inline namespace v2 { API int f(int) { return 0; } } }",
        "namespace n { USE int f(int); }",
        "namespace n { inline namespace v2 { USE int f(int); } }",
        "n::f(0)",
    ),
    "not-instantiated": Case(
        "template <class T> int f() { return 0; } template API int f<long long>();",
        "template <class T> int f(); using Index = long;",
        "template <class T> int f(); using Index = long long;",
        "f<Index>()",
    ),
    "extern-c": Case(
        'extern "C" API int f(int) { return 0; }', "USE int f(int);", 'extern "C" USE int f(int);'
    ),
    "decoration": Case(
        'extern "C" API int __stdcall f(int) { return 0; }',
        'extern "C" USE int f(int);',
        'extern "C" USE int __stdcall f(int);',
        machine="x86",
    ),
    "needs-dllimport": Case("API int v = 1;", "extern int v;", "extern USE int v;", "v"),
}


def consumer(declarations, use, *flags, machine="x64"):
    source = f"{declarations}\nAPI int use() {{ return {use}; }}"
    return compile_text("use.cpp", source, *flags, machine=machine)


def explained(failed, *build):
    assert failed.returncode
    done = run_json("explain", write("link.log", failed.stdout + failed.stderr), *build)
    assert done.code == 1, done.err
    return done


@pytest.mark.parametrize("cause", CASES)
def test_advice_mends_the_link(here, cause):
    case = CASES[cause]
    library("build/lib", case.library, machine=case.machine)
    wrong = consumer(case.wrong, case.use, *case.wrong_flags, machine=case.machine)
    failed = link("use.dll", wrong, "build/lib.lib", check=False)
    assert explained(failed, "build").causes == [cause]
    assert run_json("check", "build", "-c", wrong).causes == [cause]

    link("use.dll", consumer(case.right, case.use, machine=case.machine), "build/lib.lib")
    assert run_json("check", "build", "-c", "use.dll").code == 0


def test_not_on_link_line(here):
    library("build/lib", "API int f(int) { return 0; }")
    used = consumer("USE int f(int);", "f(0)")
    done = explained(link("use.dll", used, check=False), "build")
    assert done.causes == ["not-on-link-line"]
    assert "Link lib.lib" in done.json["results"][0]["message"]
    link("use.dll", used, "build/lib.lib")


def test_static_library(here):
    library("build/lib", "API int g() { return 0; }")
    helper = compile_text("helper.cpp", "int f(int) { return 0; }")
    tool("llvm-lib-19", "/out:build/helper.lib", helper)
    used = consumer("int f(int);", "f(0)")
    failed = link("use.dll", used, "build/lib.lib", check=False)
    assert explained(failed, "build").causes == ["static-library"]
    link("use.dll", used, "build/helper.lib")


def test_not_defined(here):
    declaration = "struct {} S {{ static int f(); static int g(); }};"
    library("build/lib", declaration.format("API") + "int S::g() { return 0; }")
    used = consumer(declaration.format("USE"), "S::f()")
    done = explained(link("use.dll", used, "build/lib.lib", check=False), "build")
    assert done.causes == ["not-defined"]
    assert "macro" not in done.json["results"][0]["message"]


def test_wrong_machine(here):
    library("build/lib", "struct S { API int f(); }; int S::f() { return 0; }")
    wrong = consumer("struct S { USE int f(); } s;", "s.f()", machine="x86")
    done = explained(link("use.dll", wrong, "build/lib.lib", check=False), "build")
    assert "wrong-machine" in done.causes + done.rules
    assert run_json("check", "build", "-c", wrong).causes == ["wrong-machine"]
    link("use.dll", consumer("struct S { USE int f(); } s;", "s.f()"), "build/lib.lib")


def test_other_compiler(here):
    library("build/lib", 'API int f(int) { return 0; } extern "C" API int g(int) { return 0; }')
    command = ["x86_64-w64-mingw32-g++", "-shared", "-o", "use.dll", "use.cpp", "build/lib.lib"]
    write("use.cpp", "int f(int); int use() { return f(0); }")
    assert explained(tool(*command, check=False), "build").causes == ["other-compiler"]
    write("use.cpp", 'extern "C" int g(int); int use() { return g(0); }')
    tool(*command)


def test_function_defined_in_a_header(here):
    def link_twice(specifier):
        source = f"{specifier} int twice() {{ return 2; }} API int {{}}() {{ return twice(); }}"
        objects = [compile_text(f"{n}.cpp", source.replace("{}", n)) for n in ("one", "two")]
        return link("use.dll", *objects, check=False)

    library("build/lib", "API int f() { return 0; }")
    assert explained(link_twice(""), "build").rules == ["duplicate-definition"]
    assert link_twice("inline").returncode == 0


def test_bigobj(here):
    library("build/lib", "API int f(int) { return 0; }")
    write("use.cpp", 'extern "C" int absent(); int use() { return absent(); }')
    tool("x86_64-w64-mingw32-g++", "-c", "-Wa,-mbig-obj", "use.cpp")
    assert (here / "use.o").read_bytes().startswith(b"\0\0\xff\xff")
    results = run_json("check", "build", "-c", "use.o").json["results"]
    assert [(result["symbol"], result["status"]) for result in results] == [("absent", "missing")]
