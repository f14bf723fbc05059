"""The preprocessor and the parser. What is expected follows from how each text is written."""

import pytest

from dllaudit import limits
from dllaudit.inputs.headers.parsing import HeaderText, parse, preprocess
from dllaudit.names.signature import spell


def headers(**texts):
    files = [HeaderText(f"{name}.h", f"{name}.h", text) for name, text in texts.items()]
    preprocessor, includes = preprocess(files)
    return {header.name[:-2]: header for header in parse(preprocessor, includes.files).values()}


def contents(text):
    return headers(a=text)["a"].contents


def names(found):
    return " ".join(spell(each.name) for each in found.declarations)


@pytest.mark.parametrize(
    ("text", "declared"),
    [
        ("int a, *b(int), (*c)(int), d[3];", "a b c d"),
        ("void (*signal(int, void (*)(int)))(int);", "signal"),
        ("int (max)(int);", "max"),
        ('/* int a(); */ // int b();\nint c(const char* = "int d();");', "c"),
        ('const char* a = R"x(; int b();)x"; int c();', "a c"),
        ("// a comment \\\nint a();\nint b();", "b"),
        ("namespace a::b { inline namespace c { int d(); } }", "a::b::c::d"),
        (
            "struct A { A(); ~A(); operator int(); A& operator<<(int); };",
            "A::A A::~A A::operator int A::operator<<",
        ),
        ("struct A { A() : b{1}, c(2) {} int d(); int b, c; };", "A::A A::d"),
        ("auto a = [] { return 1; }; int b();", "a b"),
        ("template <class T, int N = (1 > 2)> T a(T); int b();", "a b"),
        ("struct A { Q_OBJECT public: int b(); signals: void c(); };", "A::b A::c"),
        ('typedef int a(int); using b = int; static_assert(1, ""); enum c : int;', ""),
        ("#define CAT(a, b) a##b\nint CAT(x, 1)();", "x1"),
        ("#define NS() v2\nnamespace NS() { int a(); }", "v2::a"),
        ("#define ALL(X) X(a) X(b)\n#define ONE(n) int n();\nALL(ONE)", "a b"),
        ("#define F(n, ...) int n(int __VA_OPT__(,) __VA_ARGS__);\nF(a) F(b, int)", "a b"),
        ("#define a b\nint a();\n#undef a\nint a();", "b a"),
        ("#define a a\n#define b c\n#define c b\nint a(), b();", "a b"),
        ("#ifdef VMS_NAMES\n#define long_name short_name\n#endif\nint long_name();", "long_name"),
        ("#if X\nint a(int,\n#else\nint a(\n#endif\nint);\nint b();", "a b"),
        ("int a(int;\nint b();", "a b"),
    ],
)
def test_declared_names(text, declared):
    assert names(contents(text)) == declared


@pytest.mark.parametrize(
    ("test", "condition"),
    [
        ("1 + 2 * 3 == 7 && -7 / 2 == -3 && (1 ? 'a' : 0) == 0x61", ()),
        ("defined(_WIN32) && _MSC_VER >= 1900", ()),
        ("defined OPTION || LEVEL(2) > 1", ()),
        ("defined(__GNUC__) || defined(__APPLE__)", None),
        ("OPTION && 0", None),
        ("defined OPTION", ("defined(OPTION)",)),
        ("!defined(OPTION)", ("!(defined(OPTION))",)),
        ("1 / 0", ("1 / 0",)),
    ],
)
def test_an_if_is_on_off_or_unknown(test, condition):
    found = contents(f"#define LEVEL(n) n\n#if {test}\nint a();\n#endif").declarations
    assert [each.condition for each in found] == ([] if condition is None else [condition])


def test_an_include_guard_is_no_condition():
    (found,) = contents("#ifndef A_H\n#define A_H\nint a();\n#endif").declarations
    assert (found.condition, found.line) == ((), 3)


def test_facts_of_a_class():
    found = contents(
        """#define API __declspec(dllexport)
        class API A : public virtual B {
          int hidden();
         protected:
          virtual int pure(int count = limit()) const = 0;
         public:
          A(const A&) = delete;
          int in() { return hidden(); }
          unsigned flag : 1;
          enum Kind { first, second = 1 << 2 };
        };"""
    )
    hidden, pure, copy, inline = found.declarations
    assert [each.access for each in found.declarations] == ["private", "protected", *["public"] * 2]
    assert (pure.is_pure, pure.qualifiers, pure.parameters) == (True, " const", ("int count",))
    assert (hidden.is_defined, copy.is_deleted, inline.is_defined) == (False, True, True)
    (head,) = found.classes
    assert (head.annotation, head.bases[0].type, head.bases[0].is_virtual) == ("API", "B", True)
    assert [(each.name, each.bits) for each in head.fields] == [("flag", "1")]
    assert [each.value for each in found.enums[0].enumerators] == ["", "1 << 2"]
    assert {"hidden", "limit"} <= set(found.uses["A"].split())


def test_another_headers_macro_renames_only_what_comes_after_it():
    found = headers(
        api='#include "names.h"\nint open(); int close();',
        names="#define open open_2",
        plugin='#include "api.h"\n#define close table->close',
    )
    assert names(found["api"].contents) == "open_2 close"


def test_headers_for_an_option_or_another_system():
    text = '#ifdef __linux__\n#include "b.h"\n#endif\n#if GPU\n#include "c.h"\n#endif'
    found = headers(a=text, b="int b();", c="int c();")
    assert {name: header.condition for name, header in found.items()} == {"a": (), "c": ("GPU",)}


def test_includes_in_a_circle_longer_than_pythons_stack():
    texts = {f"h{n}": f'#include "h{(n + 1) % 1200}.h"\nint f{n}();' for n in range(1200)}
    assert [names(each.contents) for each in headers(**texts).values()] == [
        f"f{n}" for n in range(1200)
    ]


DOUBLING = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60))


@pytest.mark.parametrize(
    ("macros", "call"),
    [
        (DOUBLING, "M60"),
        ("#define TWICE(x) x x\n", "TWICE(" * 60 + "a" + ")" * 60),
        ("#define C(a) a##a\n#define P(a) C(a)\n", "P(" * 60 + "a" + ")" * 60),
        ("#define I(x) x\n", "I(" * 1500 + "a" + ")" * 1500),
    ],
    ids=["macros", "arguments", "pasting", "depth"],
)
def test_a_vast_expansion_costs_only_its_statement(macros, call, monkeypatch):
    monkeypatch.setattr(limits, "MACRO_TOKENS", 2_000)
    found = contents(f"{macros}int a();\n{call};\n#if {call}\nint b();\n#endif")
    assert names(found) == "a b"
    ((problem, line),) = found.problems
    assert (problem.endswith("over 2,000 tokens"), line) == (True, macros.count("\n") + 2)


def test_many_large_expansions_end_the_header(monkeypatch):
    monkeypatch.setattr(limits, "MACRO_TOKENS_PER_HEADER", 2_000)
    found = contents(f"{DOUBLING}int a();\n" + "M8;\n" * 50 + "int b();")
    assert {"a", "b"} & set(names(found).split()) == {"a"}
    assert found.problems[0][0] == "its macros expand to over 2,000 tokens"


@pytest.mark.parametrize("opening", ["namespace a {", "(", "struct A {"])
def test_nesting_without_end(opening):
    found = contents("int a();\n" + opening * 2_000)
    assert (names(found), found.problems) == ("a", [("it is nested too deeply to read on", 2)])


def test_a_header_and_its_definitions_that_include_each_other():
    found = headers(
        inl='#ifndef ONLY\n#include "api.h"\n#endif\ninline int a() { return 1; }',
        api='int a();\n#ifdef ONLY\n#include "inl.h"\n#endif',
    )
    assert (found["api"].condition, found["inl"].condition) == ((), ("defined(ONLY)",))


def test_an_unknown_macro_after_a_fields_name():
    text = "struct S { size_t a __dv; Stream* b __dv; const Id __c; struct T __d; std::byte __e; };"
    (found,) = contents(text).classes
    assert [each.name for each in found.fields] == ["a", "b", "__c", "__d", "__e"]
