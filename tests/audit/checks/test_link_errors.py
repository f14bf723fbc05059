"""What `explain` makes of the link errors that name no unresolved symbol."""

import pytest

from dllaudit.formats.link_log import link_exe, lld
from dllaudit.windows.linker import meanings
from tests.support import forge, forge_linking
from tests.support.cli import run, run_json, write

pytestmark = pytest.mark.usefixtures("here")

IMPORTS = forge.lib("geo.dll", ["area"])
STATIC = forge.archive([(forge.obj(["area"]), ["area"])])


def compiled(directives):
    return forge_linking.obj(directives=directives)


def explained(log, files=None):
    for path, content in (files or {}).items():
        write(f"sdk/{path}", content)
    return run_json("explain", "-", *(["sdk"] if files else []), stdin=log.encode())


def only_finding(rule, log, files=None):
    done = explained(log, files)
    assert done.rules == [rule], done.out + done.err
    [finding] = done.json["findings"]
    return f"{finding['message']} {finding['advice']}".replace("\\", "/")


def unopened(name):
    return f"LINK : fatal error LNK1104: cannot open file '{name}'\n"


def mismatch(file, key, value, other):
    return (
        f"{file} : error LNK2038: mismatch detected for '{key}': "
        f"value '{value}' doesn't match value '{other}' in app.obj\n"
    )


@pytest.mark.parametrize(
    ("name", "files", "words"),
    [
        ("GEO.lib", {"x/geo.lib": IMPORTS}, '/LIBPATH:"sdk/x"'),
        ("D:\\old\\geo.lib", {"geo.lib": STATIC}, "Correct the path"),
        ("geo.lib", {"libgeo.dll.a": IMPORTS}, "libgeo.dll.a. That is how MinGW names an import"),
        ("geo.lib", {"libgeo.a": STATIC}, "MinGW names a static"),
        ("geod.lib", {"geo.lib": IMPORTS}, "differs in a debug suffix"),
        ("geo.lib", {"libgeo.lib": IMPORTS}, "differs in a `lib` prefix"),
        ("geo_world480d.lib", {"geo_world490d.lib": IMPORTS}, "differs in its version"),
        ("geo-x64.lib", {"geo-x86.lib": IMPORTS}, "differs in its machine"),
        (
            "libboost_log-vc143-mt-gd-x64-1_84.lib",
            {"libboost_log-vc142-mt-x64-1_84.lib": STATIC},
            "differs in its toolset and a debug suffix",
        ),
        ("geo.obj", {"geo.lib": IMPORTS}, "adds `.obj`"),
        ("geo.lib", {"geo.dll": forge.dll(["area"])}, "lib /def:geo.def /machine:x64"),
        ("geo.lib", {"geo.dll": forge.dll([])}, "exports nothing"),
        ("geo.lib", {"geometry.lib": IMPORTS}, "Nothing in sdk has that name"),
        ("geo.lib", None, "Give its folder"),
        ("Shlwapi.lib", None, "Windows SDK"),
        ("MSVCRTD.lib", None, "Spectre"),
        ("mfc140ud.lib", None, "C++ MFC"),
        ("atls.lib", None, "C++ ATL"),
        ("python312.lib", None, "sys.base_prefix"),
        ("python312_d.lib", {"python312.lib": IMPORTS}, "RelWithDebInfo"),
        ("src\\geo.def", None, "Module Definition File"),
        ("app.res", None, "resource compiler"),
        ("m.lib", None, "Unix"),
        ("pthread.lib", None, "Threads::Threads"),
        ("dl.lib", None, "CMAKE_DL_LIBS"),
        ("C:\\Program.obj", None, "cut at a space"),
        ("Files\\geo\\geo.lib", None, "cut at a space"),
        ("GEO_LIBRARY-NOTFOUND.lib", None, "CMAKE_PREFIX_PATH"),
        ("-lgeo.lib", None, "option for GCC"),
        ("libc.lib", None, "very old input"),
        *((f"Debug\\{name}.obj", None, "did not compile") for name in ("util", "program", "debug")),
    ],
)
def test_library_that_cannot_be_opened(name, files, words):
    assert words in only_finding("library-not-found", unopened(name), files)


@pytest.mark.parametrize(
    "error", ["geo.cpp(12,5): error C2065: 'x': undeclared", "geo.c:12:5: error: unknown type"]
)
def test_library_that_did_not_compile(error):
    after = only_finding("library-not-found", f"Building\n{error}\n{unopened('geo.lib')}")
    assert "The compiler failed at line 2" in after
    assert "compiler failed" not in only_finding("library-not-found", unopened("geo.lib") + error)


def test_libraries_that_are_absent_for_one_reason_are_one_finding():
    log = unopened("kernel32.lib") + unopened("user32.lib")
    assert "user32.lib" in only_finding("library-not-found", log)


@pytest.mark.parametrize(
    "log", [unopened("app.exe"), "LINK : fatal error LNK1168: cannot open app.exe for writing"]
)
def test_output_is_no_library(log):
    assert "app.exe" in only_finding("output-locked", log)


def test_dll_in_place_of_its_import_library():
    log = "geo.dll : fatal error LNK1107: invalid or corrupt file: cannot read at 0x300"
    files = {"geo.dll": forge.dll(["area"]), "geo.lib": IMPORTS}
    assert "Link sdk/geo.lib" in only_finding("invalid-link-input", log, files)


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("/lgeo", "`name.lib`"),
        ("/lpthread", "Threads::Threads"),
        ("/LC:/geo/lib", "`/LIBPATH:dir`"),
        ("/fPIC", "for GCC"),
        ("/EHsc", "of the compiler"),
        ("/LTGC", "misspelled"),
    ],
)
def test_option_that_the_linker_does_not_take(option, words):
    warning = f"LINK : warning LNK4044: unrecognized option '{option}'; ignored\n"
    assert explained(warning).code == 2
    log = f"{warning}LINK : error LNK1218: warning treated as error; no output file generated"
    assert words in only_finding("invalid-link-input", log)


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("lld: error: unknown argument: --version-script=geo.map", "Linux or macOS"),
        ("C:/mingw/bin/ld.exe: unrecognized option '-z'", "Linux or macOS"),
        ("ld.lld: error: unknown argument: --frob", "misspelled"),
        ("lld-link: error: ignoring unknown argument '-lgeo'", "`name.lib`"),
    ],
)
def test_option_that_lld_or_gnu_ld_does_not_take(log, words):
    assert words in only_finding("invalid-link-input", log)


@pytest.mark.parametrize(
    "log",
    [
        "clang: error: unknown argument: '-fgeo'",
        "build: unrecognized option '--geo'",
        "lld-link: warning: ignoring unknown argument '-fPIC'",
    ],
)
def test_option_that_fails_no_link(log):
    assert explained(log).code == 2


@pytest.mark.parametrize(
    "error",
    [
        "LINK : fatal error LNK1313: ijw/native module detected; cannot link with pure modules",
        "LINK : error LNK1218: warning treated as error; no output file generated",
        "lld-link: error: relocation against symbol in discarded section: f",
    ],
)
def test_error_of_an_unknown_kind_is_named(error):
    assert "the link failed with 1 error" in explained(f"Linking\n{error}").err
    both = run("explain", "-", stdin=(unopened("geo.lib") + error).encode())
    assert "does not explain, at line 2" in both.prose


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("LINK : fatal error LNK1158: cannot run 'rc.exe'", "Windows SDK"),
        ("LINK : fatal error LNK1561: 必须定义入口点", "`main` or `WinMain`"),
        (
            "a.obj : error LNK2026: module unsafe for SAFESEH image.\n"
            "b.lib(c.obj) : error LNK2026: module unsafe for SAFESEH image.",
            "names a.obj and b.lib",
        ),
        (
            "CVTRES : fatal error CVT1100: duplicate resource.  type:MANIFEST, name:1\n"
            "LINK : fatal error LNK1123: failure during conversion to COFF",
            "/MANIFEST:NO",
        ),
    ],
)
def test_error_that_its_code_explains(log, words):
    assert words in only_finding("link-failed", log)


def test_every_code_that_is_read_has_a_meaning():
    assert {*link_exe.PLAIN_CODES, *lld.CODES.values()} == set(meanings())


def test_mention_of_a_code_is_no_error():
    assert explained("note: pass /SAFESEH:NO to avoid LNK2026 here").code == 2


def test_git_lfs_pointer():
    log = "geo.lib : fatal error LNK1107: invalid or corrupt file: cannot read at 0x84"
    files = {"geo.lib": "version https://git-lfs.github.com/spec/v1\n"}
    assert "it is a Git LFS pointer" in only_finding("invalid-link-input", log, files)


def test_debug_against_release_is_one_finding_that_names_every_input():
    log = (
        mismatch("geo.lib(a.obj)", "_ITERATOR_DEBUG_LEVEL", "0", "2")
        + mismatch("geo.lib(a.obj)", "RuntimeLibrary", "MT_StaticRelease", "MDd_DynamicDebug")
        + "LINK : warning LNK4098: defaultlib 'LIBCMT' conflicts with use of other libs\n"
        + "LIBCMT.lib(x.obj) : error LNK2005: exit already defined in MSVCRTD.lib(MSVCR120D.dll)\n"
    )
    files = {"io.obj": compiled("/failifmismatch:RuntimeLibrary=MT_StaticRelease")}
    text = only_finding("settings-differ", log, files)
    assert "(/MT) in geo.lib and io.obj" in text
    assert "(/MDd) in app.obj" in text


def test_unrelated_settings_stay_apart():
    log = mismatch("a.lib(a.obj)", "_MSC_VER", "1800", "1900") + mismatch("b.obj", "abi", "1", "2")
    old, unknown = explained(log).json["findings"]
    assert "(Visual Studio 2013) in a.lib" in old["message"]
    assert "detect_mismatch" in unknown["advice"]


def test_default_libraries_show_the_runtime_of_c_code():
    log = "LINK : warning LNK4098: defaultlib 'LIBCMT' conflicts with use of other libs\n"
    files = {"a.obj": compiled("/defaultlib:LIBCMT"), "b.obj": compiled("/defaultlib:msvcrt.lib")}
    done = explained(log, files)
    assert done.code == 2
    assert "/MT in a.obj; /MD in b.obj" in " ".join(done.err.split())


@pytest.mark.parametrize(
    ("again", "first", "words"),
    [
        ("b.obj", "a.obj", "inline"),
        ("geo.lib(geo.dll)", "geo_s.lib(a.obj)", "either the DLL or the static library"),
        ("libucrt.lib(a.obj)", "compat.obj", "is the C or C++ runtime"),
        ("x.lib(a.obj)", "y.lib(a.obj)", "link only one"),
        ("uafxcw.lib(afxmem.obj)", "LIBCMT.lib(new.obj)", "MFC"),
    ],
)
def test_duplicates_of_two_files_are_one_finding(again, first, words):
    log = "".join(f"{again} : error LNK2005: {s} already defined in {first}\n" for s in "fg")
    text = only_finding("duplicate-definition", log)
    assert words in text
    assert f"{first.partition('(')[0]} and {again.partition('(')[0]}" in text


def test_library_for_another_machine_comes_before_the_symbols_that_it_has():
    log = (
        "app.obj : error LNK2019: unresolved external symbol area referenced in function main\n"
        "geo.lib : warning LNK4272: library machine type 'x86' conflicts with target machine "
        "type 'x64'\n"
    )
    text = run("explain", "-", stdin=log.encode()).prose
    assert text.index("geo.lib for x86, in a link for x64") < text.index("Probably in geo.lib")
    assert "export macro" not in text
    files = {"32/geo.lib": forge.lib("geo.dll", ["_area"], "x86"), "64/geo.lib": IMPORTS}
    done = explained(log, files)
    assert {*done.rules, *done.causes} == {"wrong-machine"}
    assert "x64: sdk/64/geo.lib" in done.out.replace("\\\\", "/")


def test_objects_alone_are_a_build():
    log = "app.obj : error LNK2019: unresolved external symbol area referenced in function main"
    done = explained(log, {"shapes.obj": forge.obj(["area"])})
    assert done.code == 1
    assert "shapes.obj" in done.out


def test_objects_of_a_dll_do_not_hide_a_missing_export_macro():
    write("sdk/geo.dll", forge.dll(["other"]))
    write("sdk/shapes.obj", forge.obj(["area", "other"]))
    write("include/geo.h", "#define API __declspec(dllexport)\nAPI int other();\nint area();")
    log = b"app.obj : error LNK2019: unresolved external symbol area referenced in function main"
    assert "part of a DLL" in run("explain", "-", "sdk", stdin=log).prose
    done = run_json("explain", "-", "sdk", "--headers", "include", stdin=log)
    assert done.causes == ["not-annotated"]


def test_dllimport_of_a_well_known_static_library_names_its_macro():
    log = "LINK : warning LNK4286: symbol 'curl_easy_init' defined in 'c.lib(e.obj)' is imported"
    assert "CURL_STATICLIB" in explained(f"{log} by 'app.obj'").err


@pytest.mark.parametrize("name", ["atlsd.lib", "atlsn.lib", "atlsnd.lib"])
def test_removed_library_of_atl_cannot_be_installed(name):
    text = run("explain", "-", stdin=unopened(name).encode()).prose
    assert "removed in Visual Studio 2013" in text
    assert "Installer" not in text


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("LINK : fatal error LNK1221: a subsystem can't be inferred", "/SUBSYSTEM"),
        ("res.obj : fatal error LNK1241: resource file kit.res already specified", "cvtres"),
    ],
)
def test_remedy_that_microsoft_documents(log, words):
    assert words in only_finding("link-failed", log)


@pytest.mark.parametrize("container", ["string", "vector", "optional"])
def test_annotation_for_the_sanitizer(container):
    text = only_finding("settings-differ", mismatch("a.obj", f"annotate_{container}", "0", "1"))
    assert "/fsanitize=address" in text
    assert f"_DISABLE_{container.upper()}_ANNOTATION" in text


@pytest.mark.parametrize(
    ("name", "is_constant"), [("?cells@Grid@geo@@2HB", True), ("?cells@Grid@geo@@2HA", False)]
)
def test_class_constant_that_is_defined_again(name, is_constant):
    log = f'reader.obj : error LNK2005: "cells" ({name}) already defined in grid.obj'
    assert ("initializer" in only_finding("duplicate-definition", log)) == is_constant


def test_name_of_vcruntime_that_the_toolset_itself_refers_to():
    done = explained(
        "MSVCRT.lib(utility_desktop.obj) : error LNK2019: unresolved external symbol "
        "__current_exception referenced in function __scrt_unhandled_exception_filter"
    )
    assert done.causes == ["sdk-library"]
    assert "vcruntime.lib" in done.out
