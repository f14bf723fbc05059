"""Which lost names are public, by the old release's headers."""

import pytest

from tests.support import forge
from tests.support.cli import run, run_json, write

pytestmark = pytest.mark.usefixtures("here")

AREA, VOLUME, CACHE = "?area@geo@@YAHH@Z", "?volume@geo@@YAHH@Z", "?cache@detail@geo@@YAHXZ"
GROW, TABLE = "?grow@Box@geo@@QEAAXXZ", "??_7Box@geo@@6B@"
# Private members of geo::Box.
HELPER, VIRTUAL = "?helper@Box@geo@@AEAAHXZ", "?helper@Box@geo@@EEAAHXZ"
CONSTRUCTOR, COUNT = "??0Box@geo@@AEAA@H@Z", "?count@Box@geo@@0HA"
GNU_HELPER = "_ZN3geo3Box6helperEv"
EXCLUDE = 'schema = 1\n[public]\nexclude = ["geo::detail::*"]'


def lose(name, header):
    """Make a pair of which only the old build has this export, and holds this header."""
    write("old/include/geo.h", f"namespace geo {{ int area(int);\n{header}\n}}")
    write("old/geo.dll", forge.dll([AREA, name]))
    write("new/geo.dll", forge.dll([AREA]))


def is_public(*options):
    """Whether the one lost name fails, from the files and from their snapshot alike."""
    assert run("exports", "old", "-o", "old.json").code == 0
    outcomes = {
        (done.code, done.json["left_out"]["count"])
        for done in (run_json("diff", old, "new", *options) for old in ("old", "old.json"))
    }
    assert outcomes in ({(1, 0)}, {(0, 1)})
    return outcomes == {(1, 0)}


@pytest.mark.parametrize(
    ("header", "name", "expected"),
    [
        ("", CACHE, False),
        ("int cache();", CACHE, False),
        ("namespace detail { int cache(); }", CACHE, True),
        ("/* Takes the global lock. */ // global", "global", False),
        ('int open(int global); struct S { int global; }; auto s = "global";', "global", False),
        ("#if 0\nint volume(int);\n#endif", VOLUME, False),
        ("#ifdef WITH_VOLUME\nint volume(int);\n#endif", VOLUME, True),
        ("ODD_MACRO(volume, (int));", VOLUME, True),
        ("int volume OTHERS_PROTO((int));", VOLUME, True),
        ("OTHERS_FLAG(verbose);", "FLAGS_verbose", True),
        ("inline int f() { extern int volume(int); return volume(1); }", VOLUME, True),
        ("#define DECLARE_VOLUME int volume(int);", VOLUME, True),
        ("#define GET(x) int geo_get_##x();\nGET(width)", "geo_get_width", True),
        ("#define GET(x) int geo_get_##x();\nGET(width)", "geo_get_secret", False),
        ("#define CAT(a, b) a##b\n#define V(n) CAT(n, _74)\nint V(geo_len)();", "geo_len_74", True),
        ("#ifdef PREFIX\n#define len z_len\n#endif\nint len();", "len", True),
        (
            "#ifndef WIDE\n#define len lenA\n#else\n#define len lenW\n#endif\nint len();",
            "lenW",
            True,
        ),
        ("int volume(int);", "?volume@v2@geo@@YAHH@Z", True),
        ("int grow();", GROW, False),
        ("class Box;", GROW, False),
        ("class GEO_API Box final : Base { OTHER_LIBRARYS_MACRO };", GROW, True),
        ("OTHERS_CLASS(Box);", GROW, True),
        ("struct Box {};", TABLE, True),
        ("struct Box {};", "??4Box@geo@@QEAAAEAU01@AEBU01@@Z", True),
        ("", TABLE, False),
        ("template <class T> struct Box { void grow(); };", "?grow@?$Box@H@geo@@QEAAXXZ", True),
        ("template <class T> int volume(T);", "??$volume@H@geo@@YAHH@Z", True),
        ("struct Box : other::Base<int> {};", "?f@?$Base@H@other@@QEAAXXZ", True),
        ("", "?f@?$Base@H@other@@QEAAXXZ", False),
        ("struct Box;", "??8geo@@YA_NAEBUBox@0@0@Z", True),
        ("", "??8geo@@YA_NAEBUBox@0@0@Z", False),
        ("struct Box : geo::Base {};", "?helper@geo@@YAHXZ", False),
        ("int __stdcall old_style(int);", "_old_style@4", True),
        ("", (None, forge.CODE), True),
        ("", "DllGetClassObject", True),
        ("", "PyInit_geo", True),
    ],
)
def test_name_is_internal_only_if_nothing_may_declare_it(header, name, expected):
    lose(name, header)
    assert is_public("--old-headers", "old/include") == expected


def test_headers_that_a_package_holds_may_be_only_some():
    lose(VOLUME, "")
    assert is_public()
    assert not is_public("--headers", write("now/geo.h", "namespace geo { int area(int); }"))


@pytest.mark.parametrize(
    ("header", "name", "expected"),
    [
        ("class Box { int helper(); public: int draw(); };", HELPER, False),
        ("class Box { int helper(); public: int draw() { return helper(); } };", HELPER, True),
        ("class Box { int helper(); int f(); }; inline int Box::f() { helper(); }", HELPER, True),
        ("class Box { int helper(); template <class T> T f() { helper(); } };", HELPER, True),
        ("class Box { int helper(); int size = helper(); };", HELPER, True),
        ("#define H helper()\nclass Box { int helper(); int f() { return H; } };", HELPER, True),
        (
            "class Box { int helper(); friend struct P; }; struct P { P() { b.helper(); } };",
            HELPER,
            True,
        ),
        (
            "class Box { int helper(); }; struct P { int helper(); P() { helper(); } };",
            HELPER,
            False,
        ),
        ("class Box { Q_OBJECT public: int draw(); };", HELPER, True),
        ("class Box { OTHERS_GETTER() private: int helper(); };", HELPER, True),
        ("class Box { virtual int helper(); };", VIRTUAL, True),
        ("class Box : Base { int helper(); };", VIRTUAL, True),
        ("class Box { static int count; };", COUNT, False),
        ("class Box { static int count; int f() { return count; } };", COUNT, True),
        ("class Box { Box(int); public: static Box make(); };", CONSTRUCTOR, False),
        ("class Box { Box(int); public: static Box make() { return 1; } };", CONSTRUCTOR, True),
        (
            "class Box { ~Box(); friend struct P; }; struct P { Box b; };",
            "??1Box@geo@@AEAA@XZ",
            True,
        ),
        ("class Box { int helper(); };", GNU_HELPER, False),
        ("class Box { int helper(); public: int helper(int); };", GNU_HELPER, True),
        ("class Box : Base { int helper(); };", GNU_HELPER, True),
        ("class Box { protected: int helper(); };", "?helper@Box@geo@@IEAAHXZ", True),
    ],
)
def test_private_member_is_internal_unless_a_consumer_may_call_it(header, name, expected):
    lose(name, header)
    assert is_public() == expected


def test_renaming_a_private_helper_is_a_patch():
    for side, helper in (("old", "helper"), ("new", "aux")):
        write(f"{side}/include/geo.h", f"namespace geo {{ class Box {{ int {helper}(); }}; }}")
        write(f"{side}/bin/geo.dll", forge.dll([f"?{helper}@Box@geo@@AEAAHXZ"]))
    done = run_json("diff", "old/bin", "new/bin", "--headers", "new/include", "--allow", "patch")
    assert (done.code, done.json["left_out"]["count"] > 0) == (0, True)
    assert run("diff", "old/bin", "new/bin").code == 1


DESTRUCTOR = "??1Buffer@detail@geo@@QEAA@XZ"
DETAIL = "namespace detail { int cache(); struct Buffer { ~Buffer(); }; }\n"


@pytest.mark.parametrize(
    ("header", "name", "expected"),
    [
        ("", CACHE, False),
        ("inline int f() { return detail::cache(); }", CACHE, True),
        ("template <class T> int f(T) { return detail::cache(); }", CACHE, True),
        ("int f(int n = detail::cache());", CACHE, True),
        ("#define GEO_CACHE geo::detail::cache()", CACHE, True),
        ("", DESTRUCTOR, False),
        ("struct Box { detail::Buffer held; };", DESTRUCTOR, True),
        ("struct Box { detail::Buffer* pointed_to; };", DESTRUCTOR, False),
        ("struct Box : detail::Buffer {};", DESTRUCTOR, True),
        ("using Text = detail::Buffer; inline void f() { Text text; }", DESTRUCTOR, True),
    ],
)
def test_excluded_name_is_public_if_code_in_a_header_uses_it(header, name, expected):
    lose(name, DETAIL + header)
    assert is_public("-m", write("public.toml", EXCLUDE)) == expected


def test_code_in_a_header_overrules_the_dlls_of_public():
    lose(CACHE, DETAIL + "inline int f() { return detail::cache(); }")
    for side in ("old", "new"):
        write(f"{side}/main.dll", forge.dll(["start"]))
    assert is_public("-m", write("public.toml", 'schema = 1\n[public]\ndlls = ["main.dll"]'))


def test_headers_that_declare_almost_nothing_of_a_dll_hide_none_of_its_changes():
    many = [f"wx_{number}" for number in range(100)]
    lose(VOLUME, 'extern "C" int wx_0();')
    write("old/wx.dll", forge.dll(many))
    write("new/wx.dll", forge.dll(many[:-1]))
    done = run_json("diff", "old", "new", "--old-headers", "old/include")
    assert [loss["symbol"] for loss in done.json["losses"]] == ["wx_99"]
    assert [(f["rule"], f["dll"]) for f in done.json["findings"]] == [
        ("headers-mismatch", "wx.dll")
    ]
    assert run_json("diff", "old", "new").rules == []


@pytest.mark.parametrize(
    "text", ["int volume(int);".encode("utf-16-le"), "namespace a {" * 5000], ids=["wide", "deep"]
)
def test_header_that_cannot_be_read_may_declare_anything(text):
    lose(VOLUME, "")
    write("old/include/odd.h", text)
    assert is_public("--old-headers", "old/include")
    assert "odd.h could not be read" in run("diff", "old", "new", "--old-headers", "old").prose
