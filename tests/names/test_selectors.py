"""The linker names here are clang-cl's, for the declarations beside them."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dllaudit.errors import SelectorError
from dllaudit.names.demangle import demangle
from dllaudit.names.index import NameIndex
from dllaudit.names.linker_name import readable, signature_of
from dllaudit.names.selector import SelectorParser

STRING = "V?$basic_string@DU?$char_traits@D@std@@V?$allocator@D@2@@std@@"
READABLE = {
    "?longs@@YA?AV?$vector@_JV?$allocator@_J@std@@@std@@PEAU_object@@@Z": (
        "std::vector<int64_t> longs(_object*)"
    ),
    f"?put@a@@YAXAEB{STRING}_K@Z": "void a::put(const std::string&, uint64_t)",
    "?put@a@@YAXH@Z": "void a::put(int)",
    "?put@b@a@@YAXH@Z": "void a::b::put(int)",
    "??0Error@a@@QEAA@PEBDZZ": "a::Error::Error(const char*, ...)",
    "??1Error@a@@UEAA@XZ": "a::Error::~Error()",
    "?what@Error@a@@UEBAPEBDXZ": "const char* a::Error::what() const",
    "?same@Error@a@@QEBA_NAEBV12@@Z": "bool a::Error::same(const a::Error&) const",
    "??DError@a@@QEAAHXZ": "int a::Error::operator*()",
    "??MError@a@@QEAA_NH@Z": "bool a::Error::operator<(int)",
    "??RError@a@@QEAAXH@Z": "void a::Error::operator()(int)",
    "??BError@a@@QEBAPEBDXZ": "a::Error::operator const char*() const",
    "??_7Error@a@@6B@": "a::Error::`vftable'",
    "?free@?$Ptr@U_object@@@@AEAAXXZ": "void Ptr<_object>::free()",
    "?free@?$Ptr@PEAH@@AEAAXXZ": "void Ptr<int*>::free()",
    "??0?$Ptr@PEAH@@QEAA@XZ": "Ptr<int*>::Ptr()",
    "?hook@a@@3P6AXH@ZEA": "void(* a::hook)(int)",
    "?table@a@@3PAHA": "int* a::table",
    "?sum@@YAHQEBH@Z": "int sum(const int* const)",
    "?on@@YAXP6AXH@Z@Z": "void on(void(*)(int))",
    "plain": "plain",
    "_ZN1a3gnuEi": "a::gnu(int)",
}
NAMES = list(READABLE)


def select(text, names=NAMES, machine="x64"):
    selector = SelectorParser({"PyObject": "_object", "Handle": "int*"}).parse(text).on(machine)
    return sorted(READABLE.get(name, name) for name in NameIndex(names).select(selector))


@pytest.mark.parametrize(("name", "text"), READABLE.items())
def test_each_spelling_of_a_name_selects_it_alone(name, text):
    assert readable(name) == text
    for spelling in (name, f"__imp_{name}", text, demangle(name)):
        assert select(spelling) == [text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a::put", ["a::put(const", "a::put(int)"]),
        ("::a::b::put", ["a::b::put"]),
        ("put", []),
        ("b::put", []),
        ("a::put(const int x)", ["a::put(int)"]),
        ("a::put(long)", []),
        ("int a::put(int)", []),
        ("a::put(std::string const & s, size_t n = 1 << 4)", ["a::put(const"]),
        ("a::put(const std::basic_string<char>&, std::uint64_t)", ["a::put(const"]),
        ("a::put(std::string&, size_t)", []),
        ("MY_API std::vector<long long> longs(PyObject *arg);", ["longs"]),
        ("[[nodiscard]] auto longs(struct _object*) noexcept -> std::vector<int64_t>", ["longs"]),
        ('MY_API a::Error::Error(const char* format = "(%s,", ...);', ["Error(const"]),
        ("a::Error::Error", ["Error(const"]),
        ("a::Error::~Error", ["~Error"]),
        ("virtual const char *a::Error::what() const override;", ["what"]),
        ("a::Error::what()", []),
        ("a::Error::same(const Error& other) const", ["same"]),
        ('"public: virtual char const * __cdecl a::Error::what(void)const "', ["what"]),
        ("private: virtual char const * __cdecl a::Error::what(void)const", []),
        ("public: __cdecl a::Error::operator char const *(void)const ", ["operator const"]),
        ('"void __cdecl a::put(int)" (__imp_?put@a@@YAXH@Z)', ["a::put(int)"]),
        ("a::Error::operator*", ["operator*"]),
        ("a::Error::operator ()", ["operator()"]),
        ("Ptr::free", ["Ptr<_object>", "Ptr<int*>"]),
        ("Ptr<PyObject>::free", ["Ptr<_object>"]),
        ("Ptr< Handle >::free", ["Ptr<int*>"]),
        ("Ptr<int*>::*", ["Ptr<int*>::Ptr", "Ptr<int*>::free"]),
        ("Ptr<_obj*>::free", []),
        ("a::*::put", ["a::b::put"]),
        ("*::put(int)", ["a::b::put", "a::put(int)"]),
        ("lon*", ["longs"]),
        ("int sum(const int values[])", ["sum"]),
        ("const char*a::Error::what()const", ["what"]),
        ("on(void (*callback)(int code))", ["on("]),
        ("extern int a::table[8];", ["table"]),
        ('extern "C" int plain(int);', ["plain"]),
        ("int __cdecl plain(int)", []),
        ('extern "C" int sum(const int*)', []),
    ],
)
def test_selector(text, expected):
    found = select(text)
    assert len(found) == len(expected)
    assert all(part in name for part, name in zip(expected, found, strict=True))


def test_size_t_and_conventions_follow_the_machine():
    narrow, wide = "?f@@YGXI@Z", "?f@@YAX_K@Z"
    assert select("void __stdcall f(size_t)", [narrow, wide], "x86") == [narrow]
    assert select("void __stdcall f(size_t)", [narrow, wide], "x64") == [wide]


@pytest.mark.parametrize("text", ["", "  ", "f(int", "a::", "std::vector<int", "f(int))"])
def test_malformed_selector_is_refused(text):
    with pytest.raises(SelectorError):
        SelectorParser().parse(text)


def test_index_gives_the_same_answers_once_a_bucket_is_parsed():
    names = [f"?call@op{number}@ops@@SAXXZ" for number in range(200)]
    index, parser = NameIndex(names), SelectorParser()
    assert [index.select(parser.parse(f"ops::op{n}::call")) for n in range(200)] == [
        [n] for n in names
    ]


@pytest.mark.parametrize(
    "name",
    [
        "?f@@YAXPEAH" + "".join(f"P6AX{str(level) * 6}@Z" for level in range(9)) + "@Z",
        "?f@@YAX" + "V?$t@" * 40 + "H" + "@@V1@V1@V1@" * 39 + "@@@Z",
        "?f@@YAX" + "PEA" * 20_000 + "H@Z",
        "??@a6a285da2eea70dba6b578022be61d81@",
    ],
    ids=["parameters", "templates", "deep", "hashed"],
)
def test_name_that_would_blow_up_stands_for_itself(name):
    assert demangle(name) == name
    assert signature_of(name).readable in ("f", name)
    assert select(name, [name]) == [name]


FRAGMENTS = [*"()<>[]{},*&:~`'\"=;# ", "::", "operator", "int", "const", "a", "std::vector", "..."]


@given(st.lists(st.sampled_from([*FRAGMENTS, "->", "__cdecl", "Handle", "X_API "])).map("".join))
def test_any_text_is_a_selector_or_a_selector_error(text):
    with contextlib.suppress(SelectorError):
        assert set(select(text)) <= set(READABLE.values())


@given(st.sampled_from(NAMES), st.data())
def test_any_damaged_linker_name_gets_a_qualified_name(name, data):
    at = data.draw(st.integers(1, len(name)))
    damaged = name[:at] + data.draw(st.text("?@$01ABEPQVXZ_6", max_size=4)) + name[at + 1 :]
    assert signature_of(damaged).qualified_name
    assert readable(damaged)
