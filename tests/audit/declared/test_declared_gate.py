"""What the headers declare as a consumer. Each DLL exports what its test says, and no more."""

import pytest

from tests.support import forge
from tests.support.cli import manifest, run, run_json, write

API = """#pragma once
#ifdef KIT_BUILD
#define KIT_API __declspec(dllexport)
#else
#define KIT_API __declspec(dllimport)
#endif
"""
OPEN, BOX_SIZE = "?open@kit@@YAHXZ", "?size@Box@kit@@QEBAHXZ"
CHECK = ("check", "v/bin", "--headers", "v/include")

pytestmark = pytest.mark.usefixtures("here")


def library(text, *exports, folder="v", **options):
    """The text starts at line 7."""
    write(f"{folder}/include/kit.h", API + text)
    write(f"{folder}/bin/kit.dll", forge.dll(exports, **options))


def in_namespace(text, *exports):
    library(f"namespace kit {{ KIT_API int open();\n{text}\n}}", OPEN, *exports)


def failing(*arguments):
    done = run_json(*(arguments or CHECK))
    names = [each["symbol"] for each in done.json["results"] if each["severity"]]
    assert done.code == bool(names)
    return names


def test_declaration_without_the_macro():
    in_namespace("class Bank { public: static int* find(int id); };")
    (result,) = (each for each in run_json(*CHECK).json["results"] if each["severity"])
    assert (result["consumer"], result["cause"]) == ("headers", "not-annotated")
    assert result["declaration"] == {"file": "kit.h", "line": 8}
    assert "file=v/include/kit.h,line=8" in run(*CHECK, "-f", "github").out.replace("\\", "/")


def test_annotated_and_not_exported():
    in_namespace("KIT_API int trim(int);")
    assert failing() == ["kit::trim(int)"]
    assert run_json(*CHECK).causes == [None, "not-defined"]


def test_dll_that_exports_nothing():
    library("namespace kit { int pad(int); }")
    done = run("release", *CHECK[1:])
    assert done.code == 1
    assert "kit.dll exports none of what its headers declare" in done.prose
    assert "Ready to ship" not in done.prose


def test_second_dll_that_exports_nothing():
    library("#define GPU_API __declspec(dllimport)\nKIT_API int a(); GPU_API int b();", "a")
    assert run(*CHECK).code == 0
    write("v/bin/gpu.dll", forge.dll([]))
    done = run_json(*CHECK)
    assert (done.code, done.rules) == (1, ["no-declaration-exported"])
    assert done.json["findings"][0]["dll"] == "gpu.dll"


def test_macros_name_the_function_and_wrap_its_parameters():
    text = """#define PASTE(a, b) a##b
#define VERSIONED(name) PASTE(name, _7)
#define kit_open VERSIONED(kit_open)
#define PROTO(list) list
KIT_API int kit_open(void);
KIT_API int kit_read PROTO((int count));
int kit_seek PROTO((int to));"""
    library(text, "kit_open_7", "kit_read")
    assert failing() == ["kit_seek"]


@pytest.mark.parametrize(
    "text",
    [
        "struct Sink { virtual int put(int) = 0; Sink(const Sink&) = delete; Sink() = default; };",
        "int twice(int); inline int twice(int n) { return 2 * n; }",
        "template <class T> struct is_sink { static int test(T*); static char test(...); };",
        "class Db { Db(const Db&); Db& operator=(const Db&); void a() { Db* b = this; } };",
        "class Pen { int helper(); virtual int hook(); struct Tip { int width(); }; };",
        "class Pen { struct Tip; }; struct Pen::Tip { int width(); struct End { int at(); }; };",
        "namespace { int local(); } static int alone(); const int limit = 3;",
        "struct Box { static const int most = 3; friend int Other::peek(); };",
        '__attribute__((visibility("hidden"))) int internal();',
        'extern "C" __declspec(dllimport) int IsDebuggerPresent();',
        'extern "C" { int strcasecmp(const char*, const char*); int puts(const char*); }',
        "\n#ifdef __linux__\nKIT_API int epoll();\n#endif",
        "template <class T> int get(T t) { return 1; } template int get<int>(int);",
        "struct Box { int put(const auto& item); };",
        "struct Sink { STDMETHOD(put)(int) PURE; virtual int end() Q_DECL_EQ_DELETE; };",
        "Q_DECLARE_METATYPE(Box)\nwxDECLARE_EVENT(opened, Event);",
        "typedef int (*Hook)(int); Hook const none = 0; Hook last;",
        "#define CHECK(e) extern int check_size[1 - 2 * !(e)];\nCHECK(sizeof(int) == 4)",
        "int twice(int);\n#ifdef KIT_INLINE\ninline int twice(int n) { return 2 * n; }\n#endif",
    ],
)
def test_no_need(text):
    in_namespace(text)
    done = run_json(*CHECK)
    assert (done.code, done.statuses, done.rules) == (0, ["ok"], [])
    assert "not exported" not in done.out


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("#ifdef WITH_ZLIB\nKIT_API int inflate();\n#endif", "may be off: defined(WITH_ZLIB)"),
        ("#define GPU_API __declspec(dllimport)\nGPU_API int launch();", "another DLL: GPU_API"),
        ("#ifdef _M_IX86\nKIT_API int x87();\n#endif", "may be off: defined(_M_IX86)"),
        ("#if __has_include(<span>)\nint a();\n#endif", "may be off: __has_include(<span>)"),
        ("class Box { friend void peek(Box*); };", "only as a friend: kit::peek"),
        ("extern thread_local int depth;", "no DLL can export: kit::depth"),
        ("struct Box { friend void test_box(); };", "only as a friend: kit::test_box"),
        ("Q_THING DECLARE_IT(BOX);", "unknown macro or scope: kit::DECLARE_IT"),
        ('extern "C" int _InterlockedAdd128(int);', "the compiler's: _InterlockedAdd128"),
        ("class Pen { int go(long); int go(int) { return 1; } int a() { return go(1); } };", "go"),
        ('struct Box {\n#include "members.h"\n};', "unknown macro or scope: member"),
    ],
)
def test_counted_and_no_failure(text, why):
    in_namespace(text)
    write("v/include/members.h", "int member();" if "members.h" in text else "")
    done = run(*CHECK)
    assert done.code == 0
    assert "1 declaration not exported" in done.prose
    assert why in done.prose


@pytest.mark.parametrize(
    ("text", "exports", "lacking"),
    [
        ("class Pen { int helper(); public: int go() { return helper(); } };", [], "Pen::helper()"),
        ("class Pen { protected: Pen(int); };", [], "Pen::Pen(int)"),
        ("struct Box { friend bool operator!(const Box&); };", [], "operator!(const Box&)"),
        ("struct KIT_API Box { int size() const; int size(); };", [BOX_SIZE], "Box::size()"),
        ("struct KIT_API Box { int size() const; static int count; };", [BOX_SIZE], "Box::count"),
        ("#if A\nKIT_API int a();\n#else\nKIT_API int a();\n#endif", [], "a()"),
        ("#if A\nKIT_API int a(); KIT_API int b();\n#endif", ["?a@kit@@YAHXZ"], "b()"),
        ("#define KIT_TEMPLATE_API\nKIT_TEMPLATE_API int a();", [], "a()"),
        ("#define KIT_OLD_API KIT_API [[deprecated]]\nKIT_OLD_API int a();", [], "a()"),
        ('extern "C" KIT_API int puts(const char*);', [], "puts"),
        ("#if defined(_WIN64) && !defined(_M_ARM64)\nint a();\n#endif", [], "a()"),
        (
            "KIT_API int on(std::function<void(Id)>); int on(std::function<void(Id, int)>);",
            ["?on@kit@@YAHV?$function@$$A6AXH@Z@std@@@Z"],
            "on(std::function<void(Id, int)>)",
        ),
        ("STDAPI_(ULONG) count(int flags);", [], "count(int)"),
        ("int count OF((int flags));", [], "count(int)"),
        ("int count(int) G_GNUC_PURE;", [], "count(int)"),
        ("typedef int Hook(int n); KIT_API Hook a; Hook b;", ["?a@kit@@YAHH@Z"], "b(int)"),
        ("struct Box { friend Box unit(const Box&); };", [], "unit(const Box&)"),
        ("#ifdef WIN32\nint a();\n#endif", [], "a()"),
        ("BOOL RESET(int level);", [], "RESET(int)"),
        ("typedef int STATUS; STATUS RESET(void);", [], "RESET()"),
        (
            'extern "C" { KIT_API int kit_a(); int _kit_b(); }\n#define kit_b() _kit_b()',
            ["kit_a"],
            "_kit_b",
        ),
        (
            "template <class T> struct Box { T get(T); int in() { return 1; } };\n"
            "extern template struct KIT_API Box<int>; extern template struct KIT_API Box<char>;",
            ["?get@?$Box@H@kit@@QEAAHH@Z"],
            "Box<char>::get(char)",
        ),
        (
            "template <class T> int get(T) { return 1; }\n"
            "extern template KIT_API int get(int); extern template KIT_API int get<char>(char);",
            ["??$get@H@kit@@YAHH@Z"],
            "get<char>(char)",
        ),
    ],
)
def test_need(text, exports, lacking):
    in_namespace(text, *exports)
    assert [name.removeprefix("kit::") for name in failing()] == [lacking]


@pytest.mark.parametrize(
    ("text", "exports"),
    [
        (
            "typedef unsigned Handle; KIT_API int wait(std::span<const Handle>);",
            ["?wait@kit@@YAHV?$span@$$CBI$0?0@std@@@Z"],
        ),
        (
            "struct iterator {}; typedef std::list<int> List; KIT_API int at(List::iterator);",
            ["?at@kit@@YAHV?$_List_iterator@H@std@@@Z"],
        ),
        (
            "struct KIT_API Box { operator std::function<bool()>(); };",
            ["??BBox@kit@@QEAA?AV?$function@$$A6A_NXZ@std@@XZ"],
        ),
        (
            "struct KIT_API Box { operator std::vector<int>() const; };",
            ["_ZNK3kit3BoxcvSt6vectorIiSaIiEEEv"],
        ),
        (
            "struct KIT_API Box { int get(); template <class T> T* get() { return 0; } };",
            ["_ZN3kit3Box3getEv"],
        ),
        (
            "template <class T> struct Box { T get(T); }; typedef Box<int> IntBox;\n"
            "template <> int IntBox::get(int); extern template struct KIT_API Box<int>;",
            ["?get@?$Box@H@kit@@QEAAHH@Z"],
        ),
        (
            "template <class T> int get() { return 1; } extern template int get<Foreign>();",
            ["??$get@H@kit@@YAHXZ"],
        ),
        (
            "template <int N> int get(Row<N>) { return N; }\n"
            "extern template int get<1>(Row<1>); extern template int get<any>(e::Row1);",
            ["??$get@$00@kit@@YAHH@Z", "??$get@$0?0@kit@@YAHH@Z"],
        ),
        (
            "template <class T> struct Box { int at(Span); int at(Row<T>*); };\n"
            "extern template struct KIT_API Box<int>; extern template struct KIT_API Box<char>;",
            [f"?at@?$Box@{t}@kit@@QEAAH{p}@Z" for t in "HD" for p in ("H", "PEAH")],
        ),
        (
            "template <Kind K> struct Box { int get(); };\n"
            "template <> KIT_API int Box<one>::get(); template <> KIT_API int Box<two>::get();",
            [f"?get@?$Box@${value}@kit@@QEAAHXZ" for value in ("0A@", "00")],
        ),
        ("KIT_API int on(decltype(&add));", ["?on@kit@@YAHP6AHHH@Z@Z"]),
        (
            'extern "C" KIT_API int get(int*); inline int get() { return 1; }',
            ["get"],
        ),
        (
            "typedef int Int; KIT_API int set(Int);\n#if WIDE\ninline int set(int) {}\n#endif",
            ["?set@kit@@YAHH@Z"],
        ),
        (
            "#if VERBOSE\n#define warn(text) warn_at(__LINE__, text)\n#endif\n"
            "KIT_API int warn(int);",
            ["?warn@kit@@YAHH@Z"],
        ),
        (
            "#define STYLE(api) MATCH(api)\n#define MATCH(api) STYLE_##api\n"
            "#define STYLE___declspec(word)\n"
            "struct STYLE(KIT_API) Box { int size() const; };",
            [BOX_SIZE],
        ),
        (
            "template <class T> struct Box { T get(T); };\n"
            "extern template struct Declare_it(API) Box<int>;",
            ["?get@?$Box@H@kit@@QEAAHH@Z"],
        ),
    ],
)
def test_an_export_finds_its_declaration(text, exports):
    in_namespace(text, *exports)
    done = run_json(*CHECK)
    assert (done.code, set(done.statuses)) == (0, {"ok"})
    assert len(done.statuses) > len(exports)
    assert "not exported" not in done.out


def test_a_new_overload_is_missing_and_not_changed():
    in_namespace("int open(int flags);")
    assert run_json(*CHECK).statuses == ["ok", "missing"]


def test_two_names_of_one_constructor_are_not_two_overloads():
    in_namespace("struct KIT_API Box { Box(Id); Box(Key); };", "_ZN3kit3BoxC1Ei", "_ZN3kit3BoxC2Ei")
    assert "2 declarations not exported, not told from an overload" in run(*CHECK).prose


def test_only_a_long_name_may_be_an_export_that_is_a_hash():
    tree = "std::map<std::string, " * 4 + "int" + ">" * 4
    text = f"using Tree = {tree}; KIT_API int walk(Tree); int prune(Tree); KIT_API int trim(int);"
    in_namespace(text, "??@2aa83ad24589a63207dd9ac11d522b8c@")
    assert failing() == ["kit::prune(Tree)", "kit::trim(int)"]
    assert "made hashes of them: kit::walk" in run(*CHECK).prose
    in_namespace(text)
    assert len(failing()) == 3


def test_definition_in_a_header_that_is_included_within_a_namespace():
    in_namespace('int flip(int);\n#include "flip.h"')
    write("v/include/flip.h", "inline int flip(int n) { return -n; }")
    assert failing() == []


def test_an_include_guard_around_the_include_is_no_option():
    library('KIT_API int a();\n#ifndef MORE_H\n#include "more.h"\n#endif', "a")
    write("v/include/more.h", "#ifndef MORE_H\n#define MORE_H\nint b();\n#endif")
    assert failing() == ["b"]


def test_compiled_build_of_a_library_that_can_be_header_only():
    text = """namespace kit { KIT_API int open(); int close(); class Pen { int helper(); }; }
    #ifdef KIT_HEADER_ONLY\n#include "kit-inl.h"\n#endif"""
    definitions = """#ifndef KIT_HEADER_ONLY\n#include "kit.h"\n#endif
    namespace kit { int local(); inline int local() { return 1; } inline int open() { return 1; }
    inline int close() { return local(); } inline int Pen::helper() { return helper(); } }"""
    library(text, OPEN)
    write("v/include/kit-inl.h", definitions)
    assert failing() == ["kit::close()"]
    patch = run("fix", *CHECK[1:]).out
    assert "KIT_API int close();" in patch
    assert "kit-inl.h" not in patch.replace('#include "kit-inl.h"', "")


def test_specializations():
    text = """enum Kind { one, two }; template <Kind K, class T> int put(T) { return 1; }
    template <> KIT_API int put<one>(int); template <> KIT_API int put<two>(int);
    } template <> struct fmt::formatter<int> { KIT_API int format(); }; namespace kit {"""
    puts = [f"??$put@${value}H@kit@@YAHH@Z" for value in ("0A@", "00")]
    in_namespace(text, *puts, "?format@?$formatter@H@v12@fmt@@QEAAHXZ")
    assert run_json(*CHECK).statuses == ["ok"] * 4


def test_an_underscore_makes_another_name():
    library("KIT_API int get(void); int _Get(void); int Get(void);", "get", "Get")
    assert run_json(*CHECK).statuses == ["ok", "missing", "ok"]


def test_excluded_names_are_needs_only_if_inline_code_uses_them():
    in_namespace("namespace detail { int idle(); int emit(); } inline int a() { detail::emit(); }")
    write("public.toml", 'schema = 1\n[public]\nexclude = ["kit::detail::*"]')
    assert failing(*CHECK, "-m", "public.toml") == ["kit::detail::emit()"]


def test_other_consumers_take_the_headers_place_unless_they_are_declared():
    in_namespace("int trim(int);")
    needs = ("-m", manifest("kit::open"))
    for command in ("check", "release", "fix"):
        assert run(command, *CHECK[1:], *needs).out.count("trim") == 0
        assert "trim" in run(command, *CHECK[1:], *needs, "--declared").out
    write("dllaudit.toml", "[tool.dllaudit]\ndeclared = true")
    assert failing(*CHECK, *needs) == ["kit::trim(int)"]
    write("dllaudit.toml", '[tool.dllaudit]\ndeclared = "yes"')
    assert "dllaudit.toml:2: 'declared' must be true or false" in run(*CHECK).err


def test_a_waiver_outlasts_lines_and_parameter_names_and_covers_no_overload():
    in_namespace("int trim(const char *text);")
    run(*CHECK, "--write-waivers", "known.toml")
    in_namespace("\n\nint trim(char const* from = 0);")
    assert failing(*CHECK, "-m", "known.toml") == []
    # A run that does not need the declarations cannot tell that their waivers are unused.
    assert run_json(*CHECK, "-m", "known.toml", "-m", manifest("kit::open")).rules == []
    in_namespace("int trim(const char*); int trim(int);")
    assert failing(*CHECK, "-m", "known.toml") == ["kit::trim(int)"]


def test_import_library_is_checked_too():
    library("KIT_API int a(); KIT_API int b();", "a", "b")
    write("v/bin/kit.lib", forge.lib("kit.dll", ["a"]))
    assert run_json(*CHECK).statuses == ["ok", "unlinkable"]


def test_each_machine_and_flavour_is_checked_by_itself():
    library("KIT_API int a(); KIT_API int b();\n#ifndef NDEBUG\nKIT_API int c();\n#endif", "a", "b")
    write("v/bin/debug/kitd.dll", forge.dll(["a", "b", "c"]))
    write("v/bin/x86/launcher.exe", forge.dll([], machine="x86"))
    assert failing() == []
    write("v/bin/x86/kit.dll", forge.dll(["a"], machine="x86"))
    (result,) = (each for each in run_json(*CHECK).json["results"] if each["severity"])
    assert (result["symbol"], result["machine"]) == ("b", "x86")
    assert "in the x86 release build" in run(*CHECK).prose


def test_a_dll_that_has_no_debug_twin():
    library("KIT_API int a(); KIT_API int extra();", "a")
    write("v/bin/kit_extra.dll", forge.dll(["extra"]))
    write("v/bin/debug/kitd.dll", forge.dll(["a"]))
    assert failing() == []
    assert "lacks their whole DLL: extra" in run(*CHECK).prose


@pytest.mark.parametrize(
    ("machine", "exports"),
    [
        ("x86", ["_go@4", "?size@Box@kit@@QBEHI@Z", "??0Box@kit@@QAE@XZ"]),
        ("x64", ["go", "_ZNK3kit3Box4sizeEy", "_ZN3kit3BoxC1Ev", "_ZN3kit3BoxC2Ev"]),
    ],
    ids=["x86", "mingw"],
)
def test_other_spellings_of_names(machine, exports):
    text = """extern "C" KIT_API int __stdcall go(int);
    namespace kit { struct KIT_API Box { Box(); int size(size_t) const; int size(char); }; }"""
    library(text, *exports, machine=machine)
    assert failing() == ["kit::Box::size(char)"]


def test_library_without_a_macro():
    library("int a(void); int b(void);", "a")
    assert run_json(*CHECK).causes == [None, "not-listed"]


def test_a_static_twin_excuses_nothing_and_a_companion_does():
    library("KIT_API int a(); int b();", "a")
    write("v/bin/other.lib", forge.archive([(forge.obj(["b"]), ["b"])]))
    assert "static library of their own: b" in run(*CHECK).prose
    write("v/bin/other.lib", forge.archive([(forge.obj(["a", "b"]), ["a", "b"])]))
    assert failing() == ["b"]


def test_headers_without_a_suffix():
    library("KIT_API int a();", "a")
    write("v/include/kit/Node", "/* -*-c++-*- */\n#ifndef NODE\n#define NODE\nint b();\n#endif")
    write("v/include/kit/README", "Call it like this:\n#include <kit/Node>\nint c();")
    assert failing() == ["b"]


def test_headers_that_declare_nothing():
    library("struct Point { int x; };", "a")
    done = run_json(*CHECK)
    assert (done.code, done.rules) == (0, ["nothing-checked"])


def test_fix_needs_no_consumer():
    library("KIT_API int kit_a(void);\nint kit_b(void);", "kit_a")
    done = run("fix", *CHECK[1:])
    assert (done.code, "\n+KIT_API int kit_b(void);" in done.out) == (0, True)


def test_forgotten_since_the_last_release():
    old = "KIT_API int kit_a(void);\nint kit_old(int n);\n"
    library(old, "kit_a", folder="old")
    library(old.replace("int n", "int count") + "int kit_new(void);", "kit_a")
    run("exports", "old/bin", "--headers", "old/include", "-o", "base.json")
    previous = ("--previous", "base.json")
    assert run("release", "old/bin", *previous, "--headers", "old/include").code == 0
    for command in (("release", "v/bin", *previous), ("diff", "base.json", "v/bin")):
        done = run(*command, "--headers", "v/include")
        assert done.code == 1
        assert all(word in done.prose for word in ("kit_new", "kit.h:9", "KIT_API"))
        assert "1 declaration not exported, which the old release declared too" in done.prose
        assert "kit_old" not in done.prose
        assert "line=9" in run(*command, "--headers", "v/include", "-f", "github").out


@pytest.mark.parametrize(
    "old", ["struct Box { int size() { return 1; } };", "class Box { int size(); };"]
)
def test_what_was_inline_or_private_is_a_new_promise(old):
    library(f"KIT_API int a(); {old}", "a", folder="old")
    library("KIT_API int a(); struct Box { int size(); };", "a")
    assert failing("diff", "old/bin", "v/bin", "--headers", "v/include") == ["Box::size()"]


def test_unknown_old_declarations():
    library("KIT_API int a(); int b();", "a")
    write("last.dll", forge.dll(["a"]))
    done = run("diff", "last.dll", "v/bin/kit.dll", "--headers", "v/include")
    assert done.code == 0
    assert "dllaudit exports OLD --headers DIR" in done.prose
