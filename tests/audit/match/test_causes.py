"""Why a symbol is unresolved, and that the advice goes no further than the evidence."""

import pytest

from tests.support import forge
from tests.support.cli import manifest, run, run_json, write

MACRO = "export macro"
LINES = {
    "link": "vendor.lib(io.obj) : error LNK2001: unresolved external symbol {}",
    "lld": "lld-link: error: undefined symbol: {}",
    "ld.lld": "ld.lld: error: undefined symbol: {}",
    "gnu": "main.o:main.c:(.text+0x1f): undefined reference to `{}'",
}


def explained(symbol, linker="link"):
    write("link.log", LINES[linker].format(symbol))
    (result,) = run_json("explain", "link.log", "build").json["results"]
    return result["cause"], " ".join(run("explain", "link.log", "build").out.split())


def static(*names, path="build/geo.lib"):
    write(path, forge.archive([(forge.obj(names), names)]))


@pytest.fixture
def geo(here):
    write("build/geo.dll", forge.dll(["geo_area", "geo_scale", "?fit@shapes@geo@@YAXXZ"]))


@pytest.mark.parametrize(
    ("symbol", "linker", "cause", "words"),
    [
        ("__imp_timeGetTime", "link", "sdk-library", "Link winmm.lib."),
        ("__imp__WSAStartup@8", "link", "sdk-library", "Link ws2_32.lib."),
        ("__imp_WSAStartup", "gnu", "sdk-library", "-lws2_32"),
        ("_timeGetTime", "link", "sdk-library", "`WINAPI`"),
        ("?timeGetTime@@YAKXZ", "link", None, "nothing in the build"),
        ("?GetTickCount@@YAKXZ", "link", "sdk-library", 'extern "C"'),
        ("IID_IUnknown", "link", "sdk-library", "uuid.lib"),
        ("__imp_strncpy", "link", "sdk-library", "/MD"),
        ("_malloc", "link", "sdk-library", "/NODEFAULTLIB"),
        ("__std_terminate", "link", "sdk-library", "vcruntime.lib"),
        ("__std_min_element_4", "link", "toolset-too-old", "vendor.lib was compiled"),
        ("___std_reverse_trivially_swappable_4", "link", "toolset-too-old", "vendor.lib"),
        ("__Thrd_sleep_for@4", "link", "toolset-too-old", "17.9"),
        ("__CxxFrameHandler4", "link", "toolset-too-old", "2019"),
        ("__imp___iob_func", "link", "old-runtime", "Rebuild vendor.lib"),
        ("_sscanf", "link", "old-runtime", "legacy_stdio_definitions.lib"),
        ("___chkstk_ms", "link", "other-compiler", "compiled with MinGW"),
        ("strcasecmp", "link", "other-compiler", "counterpart"),
        ("__security_cookie", "gnu", "other-compiler", "compiled with MSVC"),
        ("__gxx_personality_seh0", "gnu", "sdk-library", "-lstdc++"),
        ("__cxa_throw", "ld.lld", "sdk-library", "Link with g++ or clang++"),
        ("__declspec(dllimport) WSAStartup", "ld.lld", "sdk-library", "-lws2_32"),
        ("__imp___stdio_common_vfprintf", "gnu", "sdk-library", "another MinGW"),
        ("__imp___badioinfo", "link", "old-runtime", "stop using it"),
        ("mktime", "link", "sdk-library", "only in its headers"),
        ("__BitScanForward64", "link", "other-compiler", "intrin.h"),
        ("_div128", "lld", "other-compiler", "intrin.h"),
        ("__imp__CrtDbgReportW", "link", "debug-release", "Release build of vendor.lib"),
        ("__imp__Py_RefTotal", "link", "debug-release", "_d.lib"),
        ("__imp_PyList_New", "link", "not-on-link-line", "python3XX.lib"),
        ("__imp_PyString_FromString", "link", "other-version", "Python 2"),
        ("?staticMetaObject@Dial@@2UQMetaObject@@B", "link", "moc-not-run", "AUTOMOC"),
        ("vtable for Dial", "gnu", "not-defined", "virtual function"),
        ("_main", "link", "entry-point", "/SUBSYSTEM:WINDOWS"),
        ("_WinMain@16", "link", "entry-point", "/SUBSYSTEM:CONSOLE"),
        ("WinMain", "gnu", "entry-point", "-municode"),
        ("__imp_curl_easy_init", "link", "not-on-link-line", "`CURL_STATICLIB`"),
        ("?av_frame_alloc@@YAPEAUAVFrame@@XZ", "link", "extern-c", "FFmpeg"),
        ("?staticMetaObject@QWidget@@2UQMetaObject@@B", "link", "not-on-link-line", "Qt module"),
        ("IID_IDial", "link", "not-defined", "initguid.h"),
        ("int __cdecl connect(int)", "lld", None, "nothing in the build"),
        ("double __cdecl log(char const *)", "lld", None, "nothing in the build"),
        ("void * __cdecl operator new(unsigned __int64)", "lld", "sdk-library", "msvcrt.lib"),
        ("_Py_NoneStruct", "link", "not-on-link-line", "`Py_BUILD_CORE`"),
        ("PyInit_fast", "link", "entry-point", "same name"),
        ("PyInit_pack/fast", "link", "entry-point", "with dots"),
        ("cuMemAlloc_v2", "link", "not-on-link-line", "cuda.lib"),
        ("cudaMalloc", "link", "not-on-link-line", "cudart.lib"),
        ("cublasLtCreate", "link", "not-on-link-line", "cublasLt.lib"),
        ("__cudaRegisterLinkedBinary_4_k_cu", "link", "not-on-link-line", "-dlink"),
        ("dgemm_", "link", "not-on-link-line", "BLAS"),
        ("__imp_glBegin", "link", "sdk-library", "Link opengl32.lib"),
        ("glGenBuffers", "link", "not-on-link-line", "at run time"),
        ("strndup", "link", "other-compiler", "of Unix"),
        ("__imp_pthread_create", "link", "not-on-link-line", "pthreads4w"),
        ("pthread_create", "gnu", "sdk-library", "pthread"),
        ("stbi_load", "link", "not-defined", "STB_IMAGE_IMPLEMENTATION"),
        ("GEO_AREA", "link", "decoration", "has `geo_area`"),
        ("geo_area_", "gnu", "decoration", "bind(C"),
        ("frobnicate", "link", None, "Add the library that should have it"),
        ("?fit@other@@YAHH@Z", "link", None, "nothing in the build"),
        ("?count@Dial@@2HA", "link", None, "static data member"),
    ],
)
def test_name_that_is_not_the_builds(geo, symbol, linker, cause, words):
    found, text = explained(symbol, linker)
    assert (found, words in text, MACRO in text) == (cause, True, False), text


@pytest.mark.parametrize(
    "symbol",
    [
        "geo_volume",
        "?turn@geo@@YAXXZ",
        "?turn@Dial@ui@geo@@QEAAXXZ",
        "?metaObject@Dial@geo@@UEBAXXZ",
    ],
)
def test_macro_is_advised_for_the_builds_scope_or_prefix(geo, symbol):
    assert MACRO in explained(symbol)[1]


def test_macro_is_advised_where_a_manifest_names_the_dll(geo):
    for dll, is_advised in (({"dll": "geo.dll"}, True), ({}, False)):
        for entry in ("frobnicate", "Dial::*", "timeGetTime"):
            out = run("check", "build", "-m", manifest(entry, **dll)).out
            assert (MACRO in " ".join(out.split())) == is_advised, out


def test_ordinal_is_not_mended_by_a_macro(geo):
    out = run("check", "build", "-m", manifest("#90", dll="geo.dll")).out
    assert ".def" in out and MACRO not in out


def test_check_and_find_know_the_same_names(geo):
    checked = run_json("check", "build", "-m", manifest("timeGetTime")).json["results"][0]
    assert (
        checked["cause"] == run_json("find", "timeGetTime", "build").json["cause"] == "sdk-library"
    )


@pytest.mark.parametrize("is_debug", [True, False])
def test_debug_against_release(here, is_debug):
    names = ["?draw@geo@@YAXAEBVMat@debug_build_guard@1@@Z", "?draw@geo@@YAXAEBVMat@1@@Z"]
    needed, exported = names if is_debug else names[::-1]
    write("build/geo.dll", forge.dll([exported]))
    cause, text = explained(needed)
    assert cause == "debug-release"
    assert f"{'consumer' if is_debug else 'library'} was compiled for Debug" in text


def test_other_standard_is_suggested_for_a_link_and_not_for_a_linked_consumer(here):
    own, standard = "?put@geo@@YAXV?$optional@H@1@@Z", "?put@geo@@YAXV?$optional@H@std@@@Z"
    static(own)
    cause, text = explained(standard)
    assert cause == "type-changed" and "/std" in text and "geo.lib" in text
    write("new/geo.dll", forge.dll([standard]))
    write("app.exe", forge.dll(imports={"geo.dll": [own]}))
    assert "/std" not in run("check", "new", "-c", "app.exe").out


@pytest.mark.parametrize(
    ("defined", "needed", "cause"),
    [
        ("geo_area", "?geo_area@@YAHH@Z", "extern-c"),
        ("?area@geo@@YAXHH@Z", "?area@geo@@YAXH@Z", "parameters-changed"),
        ("?area@Box@@QBEXXZ", "?area@Box@@QAEXXZ", "qualifier-changed"),
        ("?area@Box@@QAEXXZ", "?area@Box@@QEAAXXZ", "wrong-machine"),
        ("_Area", "Area", "wrong-machine"),
        ("?area@v2@geo@@YAXH@Z", "?area@geo@@YAXH@Z", "namespace-moved"),
        ("??$area@N@@YAXN@Z", "??$area@H@@YAXH@Z", "not-instantiated"),
        ("?area@geo@@YAXH@Z", "?turn@geo@@YAXXZ", "not-defined"),
    ],
)
def test_near_match_in_a_static_library(here, defined, needed, cause):
    static(defined)
    found, text = explained(needed)
    assert found == cause and "geo.lib" in text and MACRO not in text, text


def test_prefix_that_is_a_word_counts_only_if_most_names_have_it(here):
    write("build/geo.dll", forge.dll(["PathOpen", "PathClose"]))
    assert MACRO in explained("PathSmooth")[1]
    assert explained("PathFileExistsW")[0] == "sdk-library"
    write("build/geo.dll", forge.dll(["PathOpen", "PathClose", "area", "scale"]))
    assert MACRO not in explained("PathSmooth")[1]


def test_static_library_has_a_name_like_it(here):
    static("geo_open", "geo_read_header")
    assert "It has `geo_read_header`" in explained("geo_read_headers")[1]


def test_header_of_a_static_library_needs_no_macro(here):
    static("_geo_open", "_geo_close")
    write("include/geo.h", "int geo_read(void);")
    write("link.log", LINES["link"].format("_geo_read"))
    done = run("explain", "link.log", "build", "--headers", "include")
    assert "[not-defined]" in done.out and "geo.h:1" in done.out and MACRO not in done.prose


def test_static_library_that_is_imported_names_its_define(here):
    static("curl_easy_init", path="build/libcurl.lib")
    cause, text = explained("__imp_curl_easy_init")
    assert cause == "static-library" and "`CURL_STATICLIB`" in text
    assert "dllimport" not in explained("curl_easy_init")[1]


@pytest.mark.parametrize(
    ("library", "source", "words"),
    [("libgeo.rlib", "app.o", "without LTO"), ("geo.lib", "app.rcgu.o", '`kind = "static"`')],
)
def test_rust_is_not_sent_to_a_header(here, library, source, words):
    static("geo_unit", path=library)
    write("link.log", f"{source} : error LNK2001: unresolved external symbol __imp_geo_unit")
    text = run("explain", "link.log", library).prose
    assert words in text and "header" not in text


def test_lld_names_show_another_machine(here):
    write("build/geo.dll", forge.dll(["?area@Box@@QAEXXZ", "?make@Box@@SAXXZ"], machine="x86"))
    names = ["public: static void __cdecl Box::make(void)", "public: void __cdecl Box::area(void)"]
    write("link.log", "\n\n".join(map(LINES["lld"].format, names)))
    assert run_json("explain", "link.log", "build").causes == ["wrong-machine"] * 2
    assert explained(names[0], "lld")[0] == "not-on-link-line"


def test_import_library_from_a_def_file_lacks_stdcall_names(here):
    write("build/geo.dll", forge.dll(["Area"], machine="x86"))
    cause, text = explained("__imp__Area@8")
    assert cause == "decoration" and ".def" in text


@pytest.mark.parametrize("needed", ["?turn@Box@@QEAAXXZ", "frobnicate", 90])
def test_linked_consumer_was_built_with_another_version(here, needed):
    write("build/geo.dll", forge.dll(["?area@Box@@QEAAXXZ"]))
    write("app.exe", forge.dll(imports={"geo.dll": [needed]}))
    assert run("capture", "app.exe", "-o", "captured.toml").code == 0
    for arguments in (("-c", "app.exe"), ("-m", "captured.toml")):
        (result,) = run_json("check", "build", *arguments).json["results"]
        assert result["cause"] == "other-version"


def test_dll_without_exports_is_not_another_version(here):
    write("build/geo.dll", forge.dll())
    write("app.exe", forge.dll(imports={"geo.dll": ["geo_area"]}))
    assert "exports nothing at all" in run("check", "build", "-c", "app.exe").out


@pytest.mark.parametrize("made", [[], ["??4Box@@QEAAAEAV0@AEBV0@@Z"]], ids=["members", "class"])
def test_a_member_may_lack_the_macro_unless_its_whole_class_is_exported(here, made):
    write("build/geo.dll", forge.dll(["?size@Box@@QEBAHXZ", *made]))
    cause, text = explained("?clear@Box@@QEAAHXZ")
    assert (cause, "member by member" in text) == ("not-defined", not made)


def test_a_lost_underscore_on_x64_is_no_matter_of_decoration(here):
    write("old/kit.dll", forge.dll(["_kit_open"]))
    write("new/kit.dll", forge.dll(["kit_open"]))
    write("app.exe", forge.dll([], {"kit.dll": ["_kit_open"]}))
    checked = run_json("check", "new", "-c", "app.exe")
    assert (checked.causes, checked.rules) == (["other-version"], [])
    (dll,) = run_json("diff", "old", "new").json["dlls"]
    assert (len(dll["removed"]), dll["changed"]) == (1, [])
