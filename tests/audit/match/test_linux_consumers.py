"""Consumers that were built for Linux. The names are those that g++ and clang-cl give."""

import tomllib

import pytest

from tests.support import forge, packing, wheels
from tests.support.cli import run, run_json, write
from tests.support.forge_elf import THREAD_LOCAL, WEAK, Import, shared_object

# geo::area(int64_t), geo::perimeter(int) and geo::scale(double).
AREA, PERIMETER, SCALE = "?area@geo@@YAH_J@Z", "?perimeter@geo@@YAHH@Z", "?scale@geo@@YAHN@Z"
LINUX_AREA, LINUX_PERIMETER = "_ZN3geo4areaEl", "_ZN3geo9perimeterEi"
LOGIC_ERROR = Import("_ZNSt11logic_errorC1EPKc", library="libstdc++.so.6")
HEADER = """#pragma once
#ifdef KIT_BUILD
#define KIT_API __declspec(dllexport)
#else
#define KIT_API __declspec(dllimport)
#endif
namespace geo { KIT_API int area(long long); int perimeter(int); int mixed(long, int64_t); }
int loose(int);
"""


@pytest.fixture(autouse=True)
def kit(here):
    write("bin/kit.dll", forge.dll([AREA, SCALE, "kit_open", "?total@@3HA", "?plain@@YAHH@Z"]))
    write("include/kit.h", HEADER)


def extension(*imports, path="ext.so", **more):
    return write(path, shared_object(imports, **more))


def verdicts(*arguments, build="bin"):
    results = run_json("check", build, *arguments).json["results"]
    return {result["symbol"]: result["status"] for result in results}


def test_linux_consumer():
    extension(LINUX_AREA, LINUX_PERIMETER, LOGIC_ERROR)
    done = run("check", "bin", "-c", "ext.so", "--headers", "include")
    assert done.code == 1
    assert all(text in done.prose for text in ("geo::perimeter", "kit.h:7", "`#ifdef _WIN32`"))
    assert "geo::area" not in done.out and "logic_error" not in done.out
    fixed = run("fix", "bin", "-c", "ext.so", "--headers", "include")
    assert fixed.code == 0 and "KIT_API int perimeter" in fixed.out
    run("capture", "ext.so", "--provider", "bin", "-o", "ext.toml")
    assert verdicts("-m", "ext.toml") == {"geo::area(long)": "ok", "geo::perimeter(int)": "missing"}


def test_linux_consumer_of_an_overload():
    assert run("check", "bin", "-c", extension("_ZN3geo5scaleEd")).code == 0
    done = run("check", "bin", "-c", extension("_ZN3geo5scaleEPKc"))
    assert done.code == 1 and "geo::scale" in done.out
    done = run("check", "bin", "-c", extension("_ZN3geo5scaleEf"))
    assert "only on Windows" in done.prose and "Rebuild" not in done.prose


def test_fix_finds_a_declaration_with_both_kinds_of_long():
    done = run("fix", "bin", "-c", extension("_ZN3geo5mixedEll"), "--headers", "include")
    assert done.code == 0 and "KIT_API int mixed" in done.out


def test_plain_name_is_a_c_function_or_a_global_variable():
    found = verdicts("-c", extension("kit_open", "total", "plain", "_Z8kit_openi"))
    failing = {symbol for symbol, status in found.items() if status != "ok"}
    assert (len(found), failing) == (4, {"plain", "kit_open(int)"})


def test_what_is_not_the_builds_is_no_need():
    extension(
        LINUX_AREA,
        Import("mmap", library="libc.so.6"),
        Import("_ZN3geo5spareEv", WEAK),
        *("PyLong_FromLong", "PyOS_AfterFork_Child", "sin", "__cxa_throw", "dlopen", "_Znwm"),
        *("_ZNSt8ios_base4InitC1Ev", "_ZTVN3geo5ShapeE", "_ZTIN3geo5ShapeE", "_ZTTN3geo5ShapeE"),
    )
    assert verdicts("-c", "ext.so") == {"geo::area(long)": "ok"}


def test_specialization_in_std_is_the_builds():
    found = verdicts("-c", extension("_ZNKSt4hashIN3geo5PointEEclERKS1_"))
    assert found == {"std::hash<geo::Point>::operator()(const geo::Point&) const": "missing"}


@pytest.mark.parametrize(
    ("imported", "named"),
    [
        (Import("_ZN3geo5stateE", THREAD_LOCAL), "geo::state"),
        ("compress2", "libz.so.1"),
        ("__tool_probe", "__tool_*"),
    ],
)
def test_what_is_left_aside_is_named(imported, named):
    done = run("check", "bin", "-c", extension(LINUX_AREA, imported, needed=["libz.so.1"]))
    assert done.code == 0
    assert named in done.prose.partition("Not checked")[2]


def test_library_without_a_counterpart_is_unchecked_and_named():
    gpu, other = "_ZN3geo3gpu4syncEv", Import("draw", library="libpaint.so.3")
    extension(LINUX_AREA, LINUX_PERIMETER, gpu, other, needed=["libkit.so.1", "libkit_gpu.so"])
    results = run_json("check", "bin", "-c", "ext.so").json["results"]
    assert {r["symbol"]: (r["status"], r["dll"]) for r in results} == {
        "draw": ("unchecked", "libpaint.so.3"),
        "geo::area(long)": ("ok", "kit.dll"),
        "geo::gpu::sync()": ("unchecked", "libkit_gpu.so"),
        "geo::perimeter(int)": ("missing", None),
    }
    assumed = ["--assume", "libkit_gpu.so", "--assume", "paint.dll"]
    assert run("check", "bin", "-c", "ext.so", *assumed).code == 1
    extension(LINUX_AREA, gpu, other, needed=["libkit_gpu.so"])
    assert run("check", "bin", "-c", "ext.so").code == 1
    assert run("check", "bin", "-c", "ext.so", *assumed).code == 0


def test_headers_settle_whose_a_name_is():
    extension("_Z5loosei", needed=["libkit.so", "libother.so"])
    assert verdicts("-c", "ext.so") == {"loose(int)": "unchecked"}
    assert verdicts("-c", "ext.so", "--headers", "include") == {"loose(int)": "missing"}


@pytest.mark.parametrize("dll", ["kit.dll", "kit_2-0123456789abcdef0123456789abcdef.dll"])
def test_wheel_supplies_its_own_names_but_not_the_librarys(here, dll):
    (here / "bin" / "kit.dll").rename(here / "bin" / dll)
    # The last two are the runtime's, which the library has linked in statically.
    of_kit = [LINUX_AREA, LINUX_PERIMETER, "_ZdlPvm", "_ZNSt13runtime_errorC1EPKc"]
    files = {
        "ext/_C.so": shared_object([*of_kit, "helper"], ["libhelp-0123abcd.so"]),
        "ext.libs/libhelp-0123abcd.so": shared_object(defined=["helper"]),
        "ext.libs/libkit-0123abcd.so.1": shared_object(defined=of_kit),
        "ext/launcher.exe": forge.dll(),
    }
    wheel = write("ext-1.0-cp311-cp311-manylinux2014_x86_64.whl", packing.zipped(files))
    assert verdicts("-c", wheel) == {"geo::area(long)": "ok", "geo::perimeter(int)": "missing"}


@pytest.mark.parametrize("damaged", [b"", shared_object(["f"])[:100]], ids=["empty", "cut"])
def test_damaged_file_of_a_folder_fails(damaged):
    extension(LINUX_AREA, path="ext/a.so")
    write("ext/libscript.so", "INPUT(a.so)")
    write("ext/a.o", shared_object(kind=1))
    assert run("check", "bin", "-c", "ext").code == 0
    write("ext/b.so", damaged)
    done = run_json("check", "bin", "-c", "ext")
    assert (done.code, done.rules) == (1, ["unreadable-file"])


def test_linux_file_among_windows_ones_is_named_and_not_read():
    extension(LINUX_PERIMETER, path="ext/stray.so")
    write("ext/ext.dll", forge.dll(imports={"kit.dll": [AREA]}))
    done = run("check", "bin", "-c", "ext")
    assert done.code == 0 and "stray.so" in done.out


def test_mingw_consumer_is_still_a_mismatch():
    write("ext.dll", forge.dll(imports={"kit.dll": ["_ZN3geo5scaleEd"]}))
    done = run_json("check", "bin", "-c", "ext.dll")
    assert (done.code, done.causes) == (1, ["other-compiler"])


def test_manifest_without_a_provider_gives_the_consumers_verdict_on_any_build():
    extension(LINUX_AREA, LINUX_PERIMETER, "draw", "sin", needed=["libkit.so", "libpaint.so"])
    run("capture", "ext.so", "-o", "ext.toml")
    write("long/kit.dll", forge.dll(["?area@geo@@YAHJ@Z", PERIMETER]))
    for build, perimeter in (("bin", "missing"), ("long", "ok")):
        expected = {"draw": "unchecked", "geo::area(long)": "ok", "geo::perimeter(int)": perimeter}
        assert verdicts("-m", "ext.toml", build=build) == expected
        assert verdicts("-c", "ext.so", build=build) == expected


def test_update_refreshes_the_signatures(here):
    run("capture", extension(LINUX_AREA, LINUX_PERIMETER), "--provider", "bin", "-o", "ext.toml")
    extension(LINUX_AREA, "_ZN3geo5scaleEd")
    run("capture", "ext.so", "--provider", "bin", "--update", "ext.toml")
    assert tomllib.loads((here / "ext.toml").read_text())["require"] == [
        {"linux": True, "symbols": ["geo::area(long)", "geo::scale(double)"]}
    ]


def test_waivers():
    arguments = ["check", "bin", "-c", extension(LINUX_AREA, LINUX_PERIMETER)]
    write("own.toml", 'schema = 1\n[[waive]]\nsymbols = ["geo::perimeter"]\nreason = "soon"')
    run(*arguments, "--write-waivers", "written.toml")
    assert [run(*arguments, "-m", name).code for name in ("own.toml", "written.toml")] == [0, 0]


def test_commands_that_compare_builds():
    write("new/kit.dll", forge.dll([SCALE]))
    for name, code in ((LINUX_AREA, 1), ("_ZN3geo5scaleEd", 0)):
        consumer = ["-c", extension(name)]
        assert run("diff", "bin", "new", *consumer).code == code
        assert run("matrix", "bin", "new", *consumer).code == code
        release = ["release", "new", "--previous", "bin", "--allow", "major"]
        assert run(*release, *consumer).code == code


def test_def_exports_what_it_needs():
    write("kit.obj", forge.obj([AREA, SCALE]))
    done = run("def", "kit.obj", "-c", extension(LINUX_AREA, "PyLong_FromLong", "sin"))
    assert (done.code, AREA in done.out, SCALE in done.out) == (0, True, False)
    assert run("def", "kit.obj", "-c", extension(LINUX_AREA, LINUX_PERIMETER)).code == 1


def test_budget_knows_whom_a_drop_breaks():
    arguments = ["budget", "bin", "-c", extension(LINUX_AREA, "sin"), "--drop"]
    assert [run(*arguments, name).code for name in ("geo::area", "geo::scale")] == [1, 0]


def test_find_takes_an_itanium_name():
    assert AREA in run("find", LINUX_AREA, "bin", "-f", "json").out
    assert run("find", LINUX_AREA, "bin").code == 0
    assert run("find", "_ZN3geo4areaEi", "bin").code == 1
    write("mingw.dll", forge.dll(["_ZN3geo3BoxC1Ev", "_ZN3geo3BoxC2Ev"]))
    assert "C2Ev" not in run("find", "_ZN3geo3BoxC1Ev", "mingw.dll", "-f", "json").out


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("consumer", "torch", "about", "missing", "unchecked"),
    [
        (wheels.LINUX_IPEX, "2.0.1", 500, ["torch::getTHPDtype(c10::ScalarType)"], 0),
        ("intel_extension_for_pytorch-2.1.0", "2.1.0", 570, [], 0),
        (wheels.VISION, "2.1.0", 150, [], 14),
    ],
)
def test_real_linux_wheels(consumer, torch, about, missing, unchecked, torch_lib):
    """The answers were established with LLVM 19's tools."""
    done = run_json("check", torch_lib(torch), "-c", wheels.linux_wheel(consumer))
    failing = [result for result in done.json["results"] if result["status"] != "ok"]
    assert len(done.statuses) == pytest.approx(about, abs=10)
    assert [result["symbol"] for result in failing if result["status"] != "unchecked"] == missing
    of_cuda = [result for result in failing if result["status"] == "unchecked"]
    assert len(of_cuda) == unchecked
    assert all("::cuda::" in r["symbol"] and r["dll"].endswith("_cuda.so") for r in of_cuda)
    assert done.code == (1 if failing else 0)
    assert "c10::impl::raw_local_dispatch_key_set" in " ".join(done.json["not_checked"])
