"""Kinds of declaration for `fix`. Each has a header, the library's source and a consumer's
expression, which may have code of its own before a `|`."""

from typing import NamedTuple


class Kind(NamedTuple):
    header: str
    source: str
    use: str
    # More headers, or others in place of the usual ones.
    files: tuple[tuple[str, str], ...] = ()


F = "int f() { return 0; }"
MEMBER = "int S::f() { return 0; }"
BOX = "template <class T> struct V { T f(); T g() { return 0; } };"
BOX_SOURCE = "template <class T> T V<T>::f() { return 0; } template struct V<int>;"
OWNING = """template <class T> struct unique_ptr { unique_ptr(const unique_ptr&) = delete; };
template <class T> struct vector { T* p; vector() {} vector(const vector& o) { T c(*o.p); } };"""
FORWARD = ("forward.h", '#include "export.h"\nstruct LIB_API S;')


def defined_as(text):
    return (("export.h", f"#pragma once\n#define LIB_API {text}\n"),)


MENDED = {
    "declared by a typedef": Kind("typedef int Call(); Call f;", F, "f()"),
    "function": Kind("int f();", F, "f()"),
    "overload": Kind("LIB_API int f(int); int f();", F + "int f(int) { return 0; }", "f()"),
    "variadic": Kind("int f(int, ...);", "int f(int, ...) { return 0; }", "f(1, 2)"),
    "trailing result": Kind("auto f() noexcept -> int;", "int f() noexcept { return 0; }", "f()"),
    "convention": Kind("int __vectorcall f();", "int __vectorcall f() { return 0; }", "f()"),
    "attribute": Kind('[[deprecated("a;b")]] int f();', F, "f()"),
    "declspec": Kind("__declspec(noinline) int f();", F, "f()"),
    "result is a struct": Kind("struct S; struct S* f();", "S* f() { return 0; }", "!f()"),
    "result is an enum": Kind("enum E { A }; enum E f();", "E f() { return A; }", "f()"),
    "result is a callback": Kind("int (*f())(int);", "int (*f())(int) { return 0; }", "f()(1)"),
    "declared twice": Kind("int f();\nint f();", F, "f()"),
    "used before": Kind("int f(); inline int g() { return f(); }", F, "g()"),
    "C function": Kind('extern "C" int f();', F, "f()"),
    "C block": Kind('#ifdef __cplusplus\nextern "C" {\n#endif\nint f();\n}', F, "f()"),
    "C in a namespace": Kind('namespace n { extern "C" int f(); }', 'extern "C" ' + F, "n::f()"),
    "literal operator": Kind(
        'int operator""_k(char);', 'int operator""_k(char) { return 0; }', "'a'_k"
    ),
    "variable": Kind("extern int v;", "int v;", "v"),
    "constant array": Kind("extern const char v[];", 'const char v[] = "a";', "v[0]"),
    "C variable": Kind('extern "C" int v;', "int v;", "v"),
    "inline namespace": Kind(
        "namespace n { inline namespace v1 { int f(); } }", "int n::f() { return 0; }", "n::f()"
    ),
    "member": Kind("struct S { int f(); };", MEMBER, "S().f()"),
    "member of a union": Kind("union S { int f(); int a; };", MEMBER, "S().f()"),
    "member for rvalues": Kind(
        "struct S { int f() &; int f() &&; };", "int S::f() && { return 0; }", "S().f()"
    ),
    "private member": Kind(
        "class S { int f(); public: int g() { return f(); } };", MEMBER, "S().g()"
    ),
    "static data": Kind("struct S { static const int v; };", "const int S::v = 1;", "S::v"),
    "operator new": Kind(
        "struct S { static void* operator new(size_t); };",
        "void* S::operator new(size_t) { return &anchor_data; }",
        "!new S",
    ),
    "pimpl": Kind(
        "class S { struct I; I* i; public: S(); S(S&&); ~S(); };",
        "S::S() = default; S::S(S&&) = default; S::~S() = default;",
        "(S(), 0)",
    ),
    "nested in an exported class": Kind(
        "struct LIB_API O { struct S { int f(); }; };", "int O::S::f() { return 0; }", "O::S().f()"
    ),
    "friend": Kind("struct S { friend int f(S); };", "int f(S) { return 0; }", "f(S())"),
    "friend of an exported class": Kind(
        "struct LIB_API S { friend int f(S); }; int f(S);", "int f(S) { return 0; }", "f(S())"
    ),
    "polymorphic": Kind(
        "struct S { S(); virtual int f(); virtual int g(); };",
        MEMBER + "S::S() {} int S::g() { return 0; }",
        "S().f()",
    ),
    "derived by the consumer": Kind(
        "struct S { virtual ~S(); virtual int f(); virtual int g() = 0; };",
        MEMBER + "S::~S() {}",
        "struct D : S { int g() { return 0; } }; | D().g()",
    ),
    "final with a base": Kind(
        "struct B { virtual int f(); }; struct S final : B { S(); int f() override; };",
        MEMBER + "S::S() {} int B::f() { return 0; }",
        "S().f()",
    ),
    "virtual base": Kind(
        "struct B { ~B(); }; struct S : virtual B { S(); ~S(); };",
        "B::~B() {} S::S() {} S::~S() {}",
        "(S(), 0)",
    ),
    "polymorphic with annotated members": Kind(
        "struct S { LIB_API S(); virtual int f(); };", MEMBER + "S::S() {}", "S().f()"
    ),
    "polymorphic and uncopyable": Kind(
        OWNING + "struct S { virtual int f(); vector<unique_ptr<int>> v; };", MEMBER, "S().f()"
    ),
    "polymorphic with an uncopyable field": Kind(
        OWNING + "struct P { vector<unique_ptr<int>> v; }; struct S { virtual int f(); P p; };",
        MEMBER,
        "S().f()",
    ),
    "polymorphic with an uncopyable base": Kind(
        OWNING + "struct B { vector<unique_ptr<int>> v; }; struct S : B { virtual int f(); };",
        MEMBER,
        "S().f()",
    ),
    "polymorphic with an uncopyable alias": Kind(
        OWNING + "using P = unique_ptr<int>; struct S { virtual int f(); vector<P> v; };",
        MEMBER,
        "S().f()",
    ),
    "polymorphic with uncopyable elements": Kind(
        OWNING + "struct P { P(P&&); }; struct S { virtual int f(); vector<P> v; };",
        MEMBER,
        "S().f()",
    ),
    "polymorphic in two branches": Kind(
        "#if OLD\nstruct S { virtual int f(); };\n"
        "#else\nstruct S { virtual int f(); int a; };\n#endif",
        MEMBER,
        "S().f()",
    ),
    "polymorphic with attributes": Kind(
        "struct [[nodiscard]] alignas(16) S { virtual int f(); };", MEMBER, "S().f()"
    ),
    "polymorphic and defined outside its class": Kind(
        "struct O { struct S; }; struct O::S { virtual int f(); };",
        "int O::S::f() { return 0; }",
        "O::S().f()",
    ),
    "polymorphic with inherited constructors": Kind(
        "struct B { B(int); virtual int g(); }; struct S : B { using B::B; virtual int f(); };",
        MEMBER + "B::B(int) {} int B::g() { return 0; }",
        "S(1).f()",
    ),
    "polymorphic with constants": Kind(
        "struct S { virtual int f(); static constexpr int k = 1; static inline int v = 2; };",
        MEMBER,
        "S().f() + *&S::k + S::v",
    ),
    "polymorphic with a friend": Kind(
        "struct S { virtual int f(); friend int g(S); }; int g(S);",
        MEMBER + "int g(S) { return 0; }",
        "S().f() + g(S())",
    ),
    "beside the export of modules": Kind(
        "#define LIB_EXPORT\nLIB_EXPORT int g(); int f();", F, "f()"
    ),
    "member that is another class's friend": Kind(
        "struct S { int f(); }; struct T { friend int S::f(); };", MEMBER, "S().f()"
    ),
    "polymorphic with thread_local": Kind(
        "struct S { virtual int f(); static thread_local int v; };", MEMBER, "S().f()"
    ),
    "polymorphic with a member template": Kind(
        "struct S { virtual int f(); template <class T> int g(); };",
        MEMBER + "template <class T> int S::g() { return 0; } template int S::g<int>();",
        "S().f() + S().g<int>()",
    ),
    "polymorphic with a template for base": Kind(
        "template <class T> struct B { int g() { return 0; } int h() { return T::h2; } };"
        "struct S : B<S> { virtual int f(); };",
        MEMBER,
        "S().f() + S().g()",
    ),
    "forward declaration that the library does not see": Kind(
        "struct S { int f(); };", MEMBER, '#include "forward.h"\n | S().f()', (FORWARD,)
    ),
    "class template": Kind(BOX, BOX_SOURCE, "V<int>().f() + V<int>().g()"),
    "class template that the headers use otherwise": Kind(
        BOX + "inline int h() { return V<long>().g(); }", BOX_SOURCE, "V<int>().f() + h()"
    ),
    "data of a class template": Kind(
        "template <class T> struct V { static T v; };",
        "template <class T> T V<T>::v; template struct V<int>;",
        "V<int>::v",
    ),
    "specialized class": Kind(
        BOX + "template <> struct V<char> { int f(); };",
        "int V<char>::f() { return 0; }",
        "V<char>().f()",
    ),
    "specialized member": Kind(
        BOX + "template <> int V<int>::f();",
        "template <> int V<int>::f() { return 0; }",
        "V<int>().f() + V<long>().g()",
    ),
    "function template": Kind(
        "template <class T> T f();",
        "template <class T> T f() { return 0; } template int f();",
        "f<int>()",
    ),
    "specialized function": Kind(
        "template <class T> T f() { return 0; } template <> int f<int>();",
        "template <> int f<int>() { return 0; }",
        "f<int>() + f<char>()",
    ),
    "header that lacks the macro": Kind(
        '#include "sub/other.h"', F, "f()", (("sub/other.h", "#pragma once\nint f();"),)
    ),
}

DECLINED = {
    "extern template": Kind(
        BOX + "extern template struct V<int>;", BOX_SOURCE, "V<int>().f() + V<long>().g()"
    ),
    "extern template of inline members": Kind(
        BOX + "extern template struct V<int>;", BOX_SOURCE, "V<int>().g()"
    ),
    "annotated extern template": Kind(
        BOX + "extern template struct LIB_API V<int>;", BOX_SOURCE, "V<int>().f()"
    ),
    "extern template by a macro": Kind(
        "#define MAKE(T) extern template struct V<T>;\n" + BOX + "MAKE(int)",
        BOX_SOURCE,
        "V<int>().f() + V<long>().g()",
    ),
    "extern function template": Kind(
        "template <class T> T f(); extern template int f<int>();",
        "template <class T> T f() { return 0; } template int f<int>();",
        "f<int>()",
    ),
    "member template of an exported class": Kind(
        "struct LIB_API S { template <class T> int f(); };",
        "template <class T> int S::f() { return 0; } template int S::f<int>();",
        "S().f<int>()",
    ),
    "annotated and not defined": Kind("LIB_API int f();", "", "f()"),
    "member that is not defined": Kind("struct LIB_API S { int f(); };", "", "S().f()"),
    "forward declaration": Kind("struct LIB_API S; struct S { int f(); };", "", "S().f()"),
    "included forward declaration": Kind(
        '#include "forward.h"\nstruct S { int f(); };', "", "S().f()", (FORWARD,)
    ),
    "forward declaration that only the library sees": Kind(
        "struct S { int f(); };", "", "S().f()", (FORWARD, ("first.h", '#include "forward.h"'))
    ),
    "empty macro": Kind("int f();", F, "f()", defined_as("")),
    "macro for a static build": Kind(
        "int f();",
        F,
        "f()",
        (
            (
                "export.h",
                "#if SHARED\n#define LIB_API __declspec(dllexport)\n#else\n#define LIB_API\n#endif",
            ),
        ),
    ),
    "macro without dllimport": Kind(
        "extern int v;", "int v;", "v", defined_as("__declspec(dllexport)")
    ),
    "class data without dllimport": Kind(
        "struct S { virtual int f(); static int v; };",
        MEMBER + "int S::v;",
        "S::v",
        defined_as("__declspec(dllexport)"),
    ),
    "macro with extern": Kind(
        "struct S { int f(); };", MEMBER, "S().f()", defined_as('extern "C" __declspec(dllexport)')
    ),
    "macro with C linkage on an overload": Kind(
        "int f(); int f(int);",
        F + "int f(int) { return 0; }",
        "f() + f(1)",
        defined_as('extern "C" __declspec(dllexport)'),
    ),
    "C name of a C++ function": Kind("int f();", F, 'namespace c { extern "C" int f(); } | c::f()'),
    "C++ name of a C function": Kind(
        '#ifdef BUILDING\nextern "C" {\n#endif\nint f();\n#ifdef BUILDING\n}\n#endif', F, "f()"
    ),
    "two variables": Kind("extern int v, w;", "int v, w;", "v"),
    "declared by a macro": Kind("#define MAKE(n) int n();\nMAKE(f)", F, "f()"),
    "declared in two headers": Kind(
        'int f();\n#include "other.h"', F, "f()", (("other.h", "int f();"),)
    ),
    "hidden": Kind("#define LIB_NO_EXPORT\nLIB_NO_EXPORT int f();", F, "f()"),
    "undeclared": Kind("", F, "int f(); | f()"),
}
