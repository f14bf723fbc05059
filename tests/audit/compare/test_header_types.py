"""Types from headers alone. Each answer follows from how its headers were written."""

import shutil

import pytest

from tests.support import forge, type_pairs
from tests.support.cli import run, run_json, write

pytestmark = pytest.mark.usefixtures("here")

SHIPPED = [name for name in type_pairs.STORED if type_pairs.PAIRS[name].get("shipped", True)]


def put(header, exports=("use",), machine="x64", **others):
    """In each text, [[old|new]] marks what differs."""
    for side in type_pairs.SIDES:
        write(f"{side}/bin/kit.dll", forge.dll([(e, forge.CODE) for e in exports], machine=machine))
        for name, text in {"kit": header, **others}.items():
            write(f"{side}/include/{name.replace('_', '/')}.h", type_pairs.version(text, side))


def roots(*arguments):
    findings = run_json("diff", *(arguments or ("old", "new"))).json["findings"]
    keys = ("severity", "rule", "subject", "member", "old", "new")
    return [tuple(each[key] for key in keys) for each in findings if not each["root"]]


@pytest.mark.parametrize("name", SHIPPED)
def test_stored_pair_has_its_answer_without_pdbs(name):
    type_pairs.put(type_pairs.without_pdbs(type_pairs.stored(name)))
    type_pairs.assert_answer_of_headers(name, run_json("diff", "old", "new"))


def test_moved_enumerator_is_found_at_its_line_and_from_snapshots():
    put("enum {\nKIT_READ = 1 << 0,\n[[|KIT_LOCK = 2,\n]]KIT_SYNC = 1 << [[1|2]] };\nint use(int);")
    for side in type_pairs.SIDES:
        assert run("exports", side, "-o", f"{side}.json.gz").code == 0
    for sides in (("old", "new"), ("old.json.gz", "new"), ("old.json.gz", "new.json.gz")):
        assert roots(*sides) == [("error", "enum-changed", "kit.h", "KIT_SYNC", 2, 4)]
    done = run("diff", "old", "new")
    assert done.code == 1 and "kit.h:4" in done.out
    assert run_json("diff", "old", "new").json["depth"]["dlls"] == {"kit.dll": "headers"}
    assert "enum-changed" in run_json("release", "new", "--previous", "old.json.gz").out
    assert roots("old", "new", "--names-only") == []


def test_given_headers_are_compared():
    put("enum { A, [[|X,]] B }; int use(int);")
    given = ("--old-headers", "old/include", "--headers", "new/include")
    assert roots("old/bin", "new/bin", *given) == [("error", "enum-changed", "kit.h", "B", 1, 2)]


def test_headers_of_one_side_or_of_another_library_are_not_said_to_be_compared():
    put("enum { A, [[|X,]] B }; int other(int);")
    assert run_json("diff", "old", "new").json["depth"]["headers"] == 0
    put("enum { A, [[|X,]] B }; int use(int);")
    shutil.rmtree("old/include")
    assert run_json("diff", "old", "new").json["depth"]["headers"] == 0


USE = " int use(struct S* s);"
BREAKS = {
    "field": (
        "struct S { int colour; [[|double alpha;]] int width; };" + USE,
        ("error", "field-changed", "S", "width", 4, 16),
    ),
    "parameter": (
        "int use(int mode[[|, const char* name]]);",
        ("error", "signature-changed", "use", None, "(int)", "(int, const char*)"),
    ),
    "typedef": (
        "typedef [[int|double]] Real; typedef Real Amount; int use(Amount);",
        ("error", "signature-changed", "use", None, "int", "double"),
    ),
    "constant": (
        "static const int N = [[2|3]]; struct S { int a[(int)N * sizeof(short)]; };" + USE,
        ("error", "field-changed", "S", "a", "int[4]", "int[6]"),
    ),
    "typedef_of_a_base": (
        "struct B { typedef [[int|float]] T; }; struct O { typedef char T; };"
        "struct S : B { T a; };" + USE,
        ("error", "field-changed", "S", "a", "int", "float"),
    ),
    "after_a_standard_class": (
        "struct S { std::string name; [[|DWORD more;]] int a; };" + USE,
        ("error", "field-changed", "S", "a", 32, 36),
    ),
    "by_order_after_an_unknown_type": (
        "struct S { Other o; [[|int more;]] int a; };" + USE,
        ("error", "field-changed", "S", "a", 2, 3),
    ),
    "unknown_type_replaced": (
        "struct S { [[Other|short]] o; short a; };" + USE,
        ("warning", "field-changed", "S", "o", "Other", "short"),
    ),
    "unknown_length": (
        "struct S { char name[ [[SHORT_NAME|LONG_NAME]] ]; };" + USE,
        ("warning", "field-changed", "S", "name", "char[SHORT_NAME]", "char[LONG_NAME]"),
    ),
    "unknown_value": (
        "enum E { A = [[SYS_X|SYS_Y]] }; int use(enum E);",
        ("warning", "enum-changed", "E", "A", "`SYS_X`", "`SYS_Y`"),
    ),
    "field_put_under_an_option": (
        "struct S { long long x; int a;\n[[|#ifdef WITH_B]]\nint b;\n[[|#endif]]\n};" + USE,
        ("warning", "field-changed", "S", "b", 12, None),
    ),
    "maximum_that_is_a_choice": (
        "enum Op { OP_MIN, [[|OP_SUM,]] OP_MAX }; int use(enum Op);",
        ("warning", "enum-changed", "Op", "OP_MAX", 1, 2),
    ),
    "struct_behind_a_void_pointer": (
        "typedef struct { [[|int more;]] int a; } T; int use(int option, void* value);",
        ("error", "field-changed", "T", "a", 0, 4),
    ),
    "struct_among_further_arguments": (
        "struct T { [[|int more;]] int a; }; int use(int option, ...);",
        ("error", "field-changed", "T", "a", 0, 4),
    ),
    "struct_behind_a_void_pointer_grew": (
        "struct T { int a; [[|int more;]] }; int use(void*);",
        ("warning", "size-changed", "T", None, 4, 8),
    ),
    "struct_that_starts_with_a_taken_one_grew": (
        "struct S { int kind; }; struct T { struct S head; int a; [[|int more;]] };" + USE,
        ("error", "size-changed", "T", None, 8, 12),
    ),
    "taken_struct_that_an_unnamed_one_points_to_grew": (
        "struct S { void* a; [[|int more;]] }; struct T { struct S* s; };" + USE,
        ("error", "size-changed", "S", None, 8, 16),
    ),
    "mask_took_a_new_flag_in": (
        "enum F { A = 1, B = 2, [[|C = 4,]] ALL = [[3|7]] }; int use(enum F);",
        ("warning", "enum-changed", "F", "ALL", 3, 7),
    ),
    "mask_took_an_old_flag_in": (
        "enum F { A = 1, B = 2, C = 4, BOTH = [[3|7]] }; int use(enum F);",
        ("error", "enum-changed", "F", "BOTH", 3, 7),
    ),
    "number_that_looks_like_a_mask": (
        "enum E { O, A, B, [[|W, X, Y, Z,]] C }; int use(enum E);",
        ("error", "enum-changed", "E", "C", 3, 7),
    ),
    "counter_before_the_size_is_fixed": (
        "enum E { A, [[|B,]] E_SIZE, E_FORCE_INT = 0x7fffffff }; int use(enum E);",
        ("warning", "enum-changed", "E", "E_SIZE", 1, 2),
    ),
    "alias_of_the_newest": (
        "enum V { V1, V2, [[|V3,]] V_LATEST = [[V2|V3]] }; int use(enum V);",
        ("warning", "enum-changed", "V", "V_LATEST", 1, 2),
    ),
    "field_of_a_template": (
        "template <class T, int N> struct B { T a[N]; [[|T more;]] int z; };"
        "struct S { B<short, 2 * 3>* b; };" + USE,
        ("error", "field-changed", "B<short, 6>", "z", 12, 16),
    ),
    "class_within_a_template": (
        "template <class T> struct B { typedef T V; struct N { V v; [[|V w;]] N* next; }; };"
        "int use(B<double>::N*);",
        ("error", "field-changed", "B<double>::N", "next", 8, 16),
    ),
    "virtual_of_a_template_base": (
        "template <class T> struct B { [[|virtual T x();]] virtual void f(T); };"
        "struct S : B<int> { virtual void f(int); };" + USE,
        ("error", "virtual-moved", "B<int>", "f", 0, 1),
    ),
    "specialization": (
        "template <class T> struct B { T a; };"
        "template <class T> struct B<T*> { [[|T more;]] T a; }; int use(B<short*>*, B<int>*);",
        ("error", "field-changed", "B<short*>", "a", 0, 2),
    ),
    "specialization_that_only_seems_to_fit": (
        "template <class T> struct B { [[|T more;]] T a; };"
        "template <class T> struct B<const T> {}; int use(B<const char*>*);",
        ("error", "field-changed", "B<const char*>", "a", 0, 8),
    ),
    "typedef_of_a_full_specialization": (
        "template <class T> struct Of { typedef char type; };"
        "template <> struct Of<int> { typedef [[int|float]] type; };"
        "template <class T> struct B { typename Of<T>::type a; }; int use(B<int>*, B<long>*);",
        ("error", "field-changed", "B<int>", "a", "int", "float"),
    ),
    "template_that_may_be_specialized": (
        "template <class T, class = void> struct B { [[|int more;]] int a; };"
        "template <class T> struct B<T, std::enable_if_t<big<T>>> {}; int use(B<int>*);",
        ("warning", "field-changed", "B<int>", "a", 1, 2),
    ),
    "template_behind_an_alias": (
        "template <class T> struct B { [[|int more;]] int a; };"
        "template <class T> using A = B<T>; int use(A<int>*);",
        ("error", "field-changed", "B<T>", "a", 0, 4),
    ),
    "private_field_of_another_unknown_type": (
        "template <class T> class B { [[Full<T> k|Diagonal<T> d]]; int z; }; int use(B<int>*);",
        ("warning", "field-changed", "B<int>", "k", "Full<int>", "Diagonal<int>"),
    ),
    "virtual_after_an_unknown_base": (
        "struct S : Other { void f() override; [[|virtual int x();]] virtual int a(); };" + USE,
        ("error", "virtual-moved", "S", "a", 0, 1),
    ),
}


@pytest.mark.parametrize("name", BREAKS)
def test_break(name):
    header, expected = BREAKS[name]
    put(header)
    assert roots() == [expected]


NODE = "struct N { [[|T more;]] T a; };"
# In each, `use` leads to a field `a` that moved by four bytes.
WAYS_INTO_TEMPLATES = {
    "inherited": f"template <class T> struct B {{ {NODE} }}; struct S : B<int> {{ N* n; }};",
    "typedef": f"template <class T> struct B {{ {NODE} }}; typedef B<int> I; typedef I::N S;",
    "using": f"namespace d {{ template <class T> {NODE} }} using d::N; typedef N<int> S;",
    "defined_outside": "template <class T> struct B { struct N; N* n; }; typedef B<int> S;"
    "template <class T> struct B<T>::N { [[|T more;]] T a; };",
    "bool": "template <class T, bool> struct B {}; typedef B<int, true> S;"
    "template <class T> struct B<T, true> { [[|T more;]] T a; };",
    "pack": "template <class... T> struct B; template <> struct B<> {}; typedef B<int, char> S;"
    "template <class T, class... R> struct B<T, R...> { [[|T more;]] T a; };",
    "new_specialization": "template <class T> struct B { T a; }; typedef B<int> S;"
    "[[|template <> struct B<int> { int more, a; };]]",
}


@pytest.mark.parametrize("name", WAYS_INTO_TEMPLATES)
def test_way_into_a_template(name):
    put(WAYS_INTO_TEMPLATES[name] + "int use(S*);")
    assert [(each[0], *each[3:]) for each in roots()] == [("error", "a", 0, 4)]


def test_override_that_spells_out_a_default_argument_is_no_error():
    base = "template <class T, class A = void> struct B { virtual void f(A*); };"
    put(base + "struct S : B<int> { [[|virtual void f(void*);]] virtual void g(); };" + USE)
    assert run("diff", "old", "new").code == 0


TIDIED = {
    "spelling": "[[enum Mode { READ, WRITE }; struct Pen { char* name; unsigned width; };"
    "int use(struct Pen* p, enum Mode m);|typedef unsigned int Width;\n"
    "enum Mode { READ = 0, WRITE = READ + 1, APPEND };\n"
    "struct Pen {\n  const char *label; /* shown */\n  Width width;\n};\n"
    "int use(struct Pen *pen, enum Mode mode);]]",
    "counter": "enum E { E_A, [[|E_B,]] E_LAST, E_FORCE = 0x7fffffff }; int use(enum E);",
    "end_mark_of_macros": "enum E { PROXY_LAST = [[8|9]] }; int use(int);",
    "unknown_value": "enum E { A = SYS_X, B [[|= A + 1]] }; int use(enum E);",
    "enum_split": "enum { A, [[B|}; enum { B = 1]] }; int use(int);",
    "enumerator_became_a_constant": "enum { A[[, B };| }; const int B = 1;]] int use(int);",
    "option": "struct S { int a;\n[[|#ifdef WITH_B\nint b;\n#endif]]\nint c; };" + USE,
    "both_branches": "#ifdef SINGLE\ntypedef float R;\n#else\ntypedef double R;\n#endif\n"
    "int use([[double|R]] r);",
    "enums_of_both_branches": "#ifdef WIDE\nenum { ALIGN = 64 };\n#else\nenum { ALIGN = 32 };\n"
    "#endif\n[[int|long]] use(int);",
    "macro_after_two_fields": "struct S { Size a DEFAULT; Size b DEFAULT; }; [[int|long]] use(S*);",
    "system_typedef": "int use([[unsigned long|DWORD]] a, [[unsigned long long|size_t]] b);",
    "scope": "namespace n { struct P { int x; }; } using namespace n;"
    "struct S { [[n::|]]P p; };" + USE,
    "override_of_an_unknown_base": "struct S : Other { [[|void f() override;]] virtual int a(); };"
    + USE,
    "type_that_nothing_names": "struct T { [[|int more;]] int a; }; int use(int);",
    "internal_enum": "namespace detail { enum { A, [[|X,]] B }; } int use(int);",
    "template": "[[template <class T, int N> class B { T a[N]; Other<T> o; char c[sizeof(T) + X];"
    "typename T::V v; virtual T f(T); };|template <typename U, int M> class B { /* all */ U all[M];"
    "Other<U> other; char c[sizeof(U) + X]; typename U::V v; virtual U f(U u); };]]"
    "int use(B<Unknown, 2>*);",
    "template_that_nothing_names": "template <class T> struct B { [[|T x;]] T a; }; int use(int);",
    "template_that_is_specialized": "template <class T> struct B { [[|T x;]] T a; };"
    "template <> struct B<bool> { int bits; }; int use(B<bool>*);",
    "default_argument_spelled_out": "template <class T, int N = 4> struct B { T a; };"
    "struct S { B<int[[|, 4]]> b; };" + USE,
    "endless_templates": "template <class T> struct A { A<A<T>>* a; A<T*>* p; };"
    "template <int N> struct C { C<N + 1>* c; }; [[int|long]] use(A<int>*, C<0>*);",
    "circle": "typedef B A; typedef A B; struct S : S { S s; A a; }; [[int|long]] use(S*);",
}


@pytest.mark.parametrize("name", TIDIED)
def test_header_that_was_only_tidied(name):
    put(TIDIED[name])
    done = run_json("diff", "old", "new")
    assert (done.rules, done.json["depth"]["headers"]) == ([], 1)


def test_type_that_moved_to_another_header():
    kinds = "struct S { int a; }; enum { A, B };"
    put(f'[[{kinds}|#include "types.h"]]\n{USE}', types=f"[[|{kinds}]]")
    assert roots() == []


def test_type_that_changed_while_its_header_was_renamed():
    put(USE)
    write("old/include/before.h", "struct S { int a; };")
    write("new/include/after.h", "struct S { int more, a; };")
    assert roots() == [("error", "field-changed", "S", "a", 0, 4)]


def test_macro_of_another_header_changes_a_layout():
    put('#include "sizes.h"\nstruct S { char n[N]; };' + USE, sizes="#define N [[8|4]]\n")
    assert roots() == [("error", "field-changed", "S", "n", "char[8]", "char[4]")]


def test_enums_beside_the_api_count_and_those_of_a_vendored_library_do_not():
    flags, vendored = "enum F { A, [[|X,]] B };", "enum V { C, [[|Y,]] D };"
    put('#include "vendor/json.h"\nint use(int);', flags=flags, vendor_json=vendored)
    assert roots() == [("error", "enum-changed", "F", "B", 1, 2)]


def test_enum_that_one_dll_takes_is_not_laid_to_its_neighbour():
    put("enum E { A, [[|X,]] B }; int use(enum E);", other="int other(int);")
    for side in type_pairs.SIDES:
        write(f"{side}/bin/aid.dll", forge.dll(["other"]))
    assert [each["dll"] for each in run_json("diff", "old", "new").json["findings"]] == ["kit.dll"]


def test_types_that_no_export_names_count_once_for_all_dlls():
    kinds = "enum E { A, [[|X,]] B }; struct In { [[|int b;]] int a; }; struct T { In* in; };"
    put(f"{kinds} int use(void*); int other(void*);")
    for side in type_pairs.SIDES:
        write(f"{side}/bin/aid.dll", forge.dll(["other"]))
    write("app.dll", forge.dll(imports={"kit.dll": ["use"], "aid.dll": ["other"]}))
    write("kit.toml", '[public]\ndlls = ["kit.dll"]\n')
    for more in ((), ("-c", "app.dll"), ("-m", "kit.toml")):
        done = run_json("diff", "old", "new", *more)
        members = [each["member"] for each in done.json["findings"] if each["member"]]
        assert (done.code, sorted(members)) == (1, ["B", "a"])


def test_report_gives_a_path_and_the_change_of_a_template_once():
    box = "template <class T> struct B { [[|T more;]] T a; };"
    put(f"{box}\nstruct S {{ B<int> b;\nB<char> c;\nint z; }};" + USE)
    done = run("diff", "old", "new")
    assert done.out.count("include") == done.out.count("FAIL field-changed") == 1
    assert "kit.h:4" in done.out and "B<char>::a" in done.out


def test_structs_beside_the_api_may_be_cast_and_those_of_a_vendored_library_not():
    own, vendored = (f"struct {name} {{ [[|int more;]] int a; }};" for name in "TV")
    put("int use(void*);", other=own, vendor_json=vendored)
    assert roots() == [("error", "field-changed", "T", "a", 0, 4)]


def test_headers_that_each_have_an_enumerator_or_struct_of_one_name():
    own = "enum K { TRIG = 1 }; struct T { int a; }; [[int|long]] use(void*);"
    put(own, a="enum A { POINT, LINE, TRIG }; struct T { float b; };")
    assert roots() == []


def test_typedef_that_changes_many_prototypes_is_one_group():
    prototypes = "".join(f"Count {name}(Count, int);" for name in "abcd")
    put(f"typedef [[long long|int]] Count; {prototypes}", list("abcd"))
    done = run("diff", "old", "new")
    assert done.out.count("signature-changed") == 1
    assert "8 changes from `long long` to `int`" in done.prose


def test_parameter_like_the_others_is_shown_as_added():
    put("int use(char, int[[|, int]]);")
    assert "3 int added" in run("diff", "old", "new").prose


def test_x86_has_its_own_sizes_and_branches():
    word = "#ifdef _WIN64\ntypedef long long W;\n#else\ntypedef int W;\n#endif\n"
    put(word + "struct S { void* p; W w; [[|int more;]] int a; };" + USE, machine="x86")
    assert roots() == [("error", "field-changed", "S", "a", 8, 12)]


def test_class_of_a_cpp_export_has_its_pure_virtuals_compared():
    sink = "struct Sink { Sink(); virtual int open() = 0; [[|virtual int flush() = 0;]]"
    put(f"namespace n {{ {sink} virtual int close() = 0; }}; }}", ["??0Sink@n@@QEAA@XZ"])
    assert roots() == [("error", "virtual-moved", "n::Sink", "close", 1, 2)]


def test_template_whose_instantiation_is_exported_is_compared_also_from_a_snapshot():
    box = "template <class T> struct Box { Box(); [[|T more;]] T a; };"
    put(f"namespace n {{ {box} }}", ["??0?$Box@N@n@@QEAA@XZ"])
    assert run("exports", "old", "-o", "old.json").code == 0
    for old in ("old", "old.json"):
        assert roots(old, "new") == [("error", "field-changed", "n::Box<double>", "a", 0, 8)]


@pytest.mark.parametrize(
    ("declaration", "export"),
    [
        ("bool operator==(const O&, const O&);", "??8@YA_NAEBUO@@0@Z"),
        ("namespace n { struct S; O operator-(S*); }", "??Gn@@YA?AUO@@PEAUS@0@@Z"),
        ("struct S { operator O*(); };", "??BS@@QEAAPEAUO@@XZ"),
        ("template <class T> int f(T*);", "??$f@UO@@@@YAHPEAUO@@@Z"),
    ],
)
def test_operators_and_function_templates_lead_to_types(declaration, export):
    put("struct O { [[|int more;]] int a; };" + declaration, [export])
    assert roots() == [("error", "field-changed", "O", "a", 0, 4)]


def test_template_that_only_export_all_let_out_is_not_compared():
    box = "template <class T> struct Box { Box() {} [[|T more;]] T a; }; int use(int);"
    of_printf = "?_OptionsStorage@?1??__local_stdio_printf_options@@9@4_KA"
    put(box, ["??0?$Box@N@@QEAA@XZ", of_printf, "use"])
    assert roots() == []


def test_virtual_function_whose_option_is_now_on():
    more = "#ifdef WITH_X\nvirtual int x();\n#endif\n"
    put(f"[[|#define WITH_X]]\nstruct S {{\n{more}virtual int a(); }};" + USE)
    assert [each[1:] for each in roots()] == [("virtual-moved", "S", "a", 0, 1)]


def test_mingw_does_not_group_overloads():
    header = (
        "struct S { virtual int f(); virtual int g(); [[|virtual int f(int);]] }; void use(S*);"
    )
    put(header, ["_Z3useP1S"])
    assert roots() == [("warning", "virtuals-changed", "S", None, 2, 3)]


def test_change_fails_only_the_consumer_that_reaches_it():
    put("struct S { [[|int more;]] int a; }; int other(void);" + USE, ["other", "use"])
    for name, code in (("use", 1), ("other", 0)):
        write("app.dll", forge.dll(imports={"kit.dll": [name]}))
        assert run("diff", "old", "new", "-c", "app.dll").code == code


def test_types_nested_beyond_any_limit_are_named_as_not_checked():
    chain = "".join(f"typedef void (*F{n + 1})(F{n}, F{n});" for n in range(40))
    put(f"typedef [[int|float]] F0; {chain} int use(F40);")
    done = run_json("diff", "old", "new")
    assert "nested too deeply" in " ".join(done.json["not_checked"])
    assert done.json["depth"]["headers"] == 0
