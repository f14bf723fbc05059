"""Releases that break no user pass, and those that look like them and do break still fail."""

import json

import pytest

from dllaudit.audit.public.incidental import is_incidental
from dllaudit.windows.packages import package_with
from tests.support import forge
from tests.support.cli import manifest, run, run_json, write
from tests.support.packing import packed, zipped

pytestmark = pytest.mark.usefixtures("here")

AREA = "?area@@YAHXZ"
ALLOCATE = "?allocate@?$allocator@H@std@@QEAAPEAH_K@Z"
CLEAR = "?clear@?$vector@UPen@@V?$allocator@UPen@@@std@@@std@@QEAAXXZ"
WHEEL = "geo-{}-cp311-cp311-win_amd64.whl"


def needing(*dlls, exports=("f",)):
    return forge.dll(exports, imports={dll: [f"in_{dll[:-4]}"] for dll in dlls})


def losing(*names, dll="kit.dll"):
    write(f"old/{dll}", forge.dll([AREA, *names]))
    write(f"new/{dll}", forge.dll([AREA]))
    return "diff", "old", "new"


def failing(done):
    return sorted({f["dll"] for f in done.json["findings"] if f["severity"] == "error"})


def wheel(members, *requirements, version="1.0"):
    lines = ["Name: geo", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requirements)]
    records = {
        f"geo-{version}.dist-info/METADATA": "\n".join(lines).encode(),
        "geo/_core.pyd": needing("python311.dll", exports=["PyInit__core"]),
    }
    return write(WHEEL.format(version), zipped(records | members))


@pytest.mark.parametrize(
    "name",
    [
        ALLOCATE,
        "??$_Get_unwrapped@AEBQEA_J@std@@YA?A_TAEBQEA_J@Z",
        "?_Static@?1???$_Immortalize@H@std@@YAAEAHXZ@4HA",
        "??R<lambda_0123456789abcdef>@@QEBAXXZ",
        "?order@View@@QEBA?AVOrder@?A0x11111111@@XZ",
        "?$TSS0@?1??grow@Box@geo@@QEAAXXZ@4HA",
        "??_R4Box@geo@@6B@",
        "??_GBox@geo@@UEAAPEAXI@Z",
        "??_C@_02DKCKIIND@?$CFs@",
        "??2@YAPEAX_KPEAX@Z",
        "??_H@YAXPEAX_K1P6APEAX0@Z@Z",
        "?_OptionsStorage@?1??__local_stdio_printf_options@@9@4_KA",
        "_ZNSt6vectorIiSaIiEE5clearEv",
        "_ZN12_GLOBAL__N_11fEv",
        "_ZZ1fvENKUlvE_clEv",
        *("_vsnprintf_l", "__real@3ff0000000000000", "_TI1?AUError@@", "DllMain", "_DllMain@12"),
    ],
)
def test_name_that_the_compiler_leaves_in(name):
    assert is_incidental(name)


@pytest.mark.parametrize(
    "name",
    [
        "?draw@@YAXAEBV?$allocator@H@std@@@Z",
        "?dev@std@geo@@YAHXZ",
        "?std@@YAHXZ",
        "?printf@@YAHH@Z",
        "?count@?1??grow@Box@geo@@QEAAXXZ@4HA",
        "??_7Box@geo@@6B@",
        "??2@YAPEAX_K@Z",
        "_ZTIN3geo3BoxE",
        *("std", "_TIFFmalloc", "curl_mprintf", "lambda_max", "DllGetClassObject"),
    ],
)
def test_name_of_the_library(name):
    assert not is_incidental(name)


def test_what_the_compiler_left_in_counts_only_for_who_imports_it():
    command = losing(ALLOCATE)
    done = run_json(*command)
    assert (done.code, done.json["bump"], done.json["left_out"]["count"]) == (0, "patch", 1)
    write("use.dll", forge.dll(imports={"kit.dll": [ALLOCATE]}))
    done = run_json(*command, "-c", "use.dll")
    assert (done.code, done.json["bump"]) == (1, "major")
    write("p.toml", 'schema = 1\n[public]\ninclude = ["std::*"]')
    assert run(*command, "-m", "p.toml").code == 1


@pytest.mark.parametrize(
    ("header", "code"),
    [
        ("template class __declspec(dllimport) std::vector<Pen>;", 1),
        ("typedef Pen P; extern template class std::vector<P>;", 1),
        ("struct __declspec(dllimport) Pens : std::vector<Pen> {};", 1),
        ("template class __declspec(dllimport) std::vector<int>;", 0),
        ("inline void wipe(std::vector<Pen>& pens) { pens.clear(); }", 0),
    ],
)
def test_instantiation_that_a_header_exports(header, code):
    write("old/include/kit.h", f"struct Pen {{ int width; }}; int area();\n{header}")
    assert run(*losing(CLEAR)).code == code


def test_standard_library_owes_its_own_names():
    assert run(*losing("_ZNSt6vectorIiSaIiEE5clearEv", dll="libstdc++-6.dll")).code == 1


def test_bundled_runtime_of_gcc():
    command = losing("sem_timedwait", dll="libwinpthread-1.dll")
    assert run(*command).code == 1
    for side in ("old", "new"):
        write(f"{side}/kit.dll", forge.dll(["f"]))
    assert run(*command).code == 0


def vendoring(more=()):
    """Two wheels, between which a vendored DLL loses `g`."""
    return [
        wheel({"geo.libs/zip.dll": forge.dll(exports), **dict(more)}, version=version)
        for version, exports in (("1.0", ["f", "g"]), ("1.1", ["f"]))
    ]


def test_dll_that_a_wheel_only_vendors():
    old, new = vendoring()
    run("exports", old, "-o", "old.json")
    for before in (old, "old.json"):
        assert run("release", new, "--previous", before).code == 0
    assert run("diff", old, wheel({}, version="1.2")).code == 0
    write("use.dll", forge.dll(imports={"zip.dll": ["g"]}))
    assert run("diff", old, new, "-c", "use.dll").code == 1
    write("p.toml", 'schema = 1\n[public]\ndlls = ["zip.dll"]')
    assert run("diff", old, new, "-m", "p.toml").code == 1


@pytest.mark.parametrize(
    "more",
    [
        {"geo/include/zip.h": b"int f(void); int g(void);"},
        {"geo/lib/zip.lib": forge.lib("zip.dll", ["f"])},
    ],
)
def test_vendored_dll_that_consumers_can_build_against(more):
    assert run_json("diff", *vendoring(more)).json["bump"] == "major"


@pytest.mark.parametrize("dll", ["geo.dll", "libgeo_core-0123456789abcdef.dll"])
def test_projects_own_dll_is_public_among_the_vendored(dll):
    old, new = (
        wheel({f"geo.libs/{dll}": forge.dll(names)}, version=version)
        for version, names in (("1.0", ["f", "g"]), ("1.1", ["f"]))
    )
    assert run("release", new, "--previous", old).code == 1


def test_advice_for_a_dll_that_is_gone():
    write("old/kit1.dll", forge.dll(["f", "g"]))
    write("new/kit2.dll", forge.dll(["f"]))
    report = run("diff", "old", "new").prose
    assert "Ship the DLL again" in report and "Keep that name" in report
    assert "forwarder in the old DLL" not in report


def test_import_library_that_loads_another_name():
    write("out/kit64.dll", forge.dll(["f"]))
    write("out/kit64.lib", forge.lib("KIT32.dll", ["f"]))
    done = run("release", "out", "--previous", "out")
    assert done.code == 1 and "`LIBRARY` line" in done.prose


def test_unnamed_namespace():
    for folder, digit in (("old", "1"), ("new", "2")):
        write(
            f"{folder}/kit.dll", forge.dll(["f", f"?order@View@@QEBA?AVOrder@?A0x{digit * 8}@@XZ"])
        )
    done = run_json("diff", "old", "new")
    assert (done.code, done.json["bump"]) == (0, "patch")


@pytest.mark.parametrize("suffix", [".tar.bz2", ".conda"])
def test_dependency_that_the_package_declares(suffix):
    def package(*dlls):
        index = json.dumps({"name": "geo", "version": "1.0", "depends": ["zstd >=1.5"]}).encode()
        members = {"info/index.json": index, "Library/bin/geo.dll": needing(*dlls)}
        return write(f"geo-1.0-0{suffix}", packed(suffix, members))

    run("exports", package(), "-o", "before.json")
    run("exports", package("zstd.dll"), "-o", "saved.json")
    for build in (package("zstd.dll"), "saved.json"):
        for command in (["release", build, "--previous", "before.json"], ["deps", build]):
            done = run(*command)
            assert (done.code, "zstd.dll (zstd)" in done.prose) == (0, True)
        assert run("diff", "before.json", build).code == 0
    assert failing(run_json("release", package("zstd.dll", "vendor.dll"))) == ["vendor.dll"]


@pytest.mark.parametrize(
    ("requirement", "code"),
    [
        ("tbb>=2021", 0),
        ("tbb ; platform_system == 'Windows' and python_version < '3.10'", 0),
        ("tbb ; sys_platform == 'linux'", 1),
        ("tbb ; extra == 'fast'", 1),
        ("tbb (((", 1),
    ],
)
def test_requirement_of_a_wheel(requirement, code):
    assert run("release", wheel({"geo/geo.dll": needing("tbb12.dll")}, requirement)).code == code


def test_dll_that_failed_to_load_is_not_taken_on_trust():
    built = wheel({"geo/_fast.pyd": needing("tbb12.dll")}, "tbb")
    error = "DLL load failed while importing _fast: The specified module could not be found."
    assert failing(run_json("explain", write("e.txt", f"ImportError: {error}"), built)) == [
        "tbb12.dll"
    ]


@pytest.mark.parametrize(
    ("package", "brought", "others"),
    [
        ("libjpeg-turbo", "jpeg8 turbojpeg", "jpegxl"),
        ("libboost", "boost_regex", "booster"),
        ("qt6-main", "Qt6Core", "qtkeychain"),
        ("aws-c-common", "aws-c-common", "aws-c-s3"),
        ("nvidia-cublas-cu12", "cublas64_12", "cudnn64_9"),
        ("openssl", "libcrypto-3-x64", "cryptopp"),
        ("torch", "c10 torch_cpu", "torchvision libomp140.x86_64"),
        ("geo-data", "geo_data", "geo_core"),
        ("zlib", "zlib1", "zlib-0123456789abcdef"),
        ("python", "", "python311_d python_helper"),
    ],
)
def test_package_by_the_name_of_a_dll(package, brought, others):
    dlls = f"{brought} {others}".split()
    assert [dll for dll in dlls if package_with(f"{dll}.dll", [package])] == brought.split()


def test_debug_twin():
    release = write("b/geo.dll", needing("vcruntime140.dll"))
    run("exports", "b", "-o", "before.json")
    write("b/geo_debug.dll", needing("vcruntime140d.dll"))
    done = run("release", "b", "--previous", "before.json")
    assert (done.code, "debug twin" in done.prose) == (0, True)
    user = write("b/tool.exe", forge.dll(imports={"geo_debug.dll": ["f"]}))
    assert failing(run_json("release", "b")) == ["vcruntime140d.dll"]
    user.unlink()
    release.unlink()
    assert failing(run_json("release", "b")) == ["vcruntime140d.dll"]


def test_plugin_that_always_needed_it():
    for folder in ("old", "new"):
        write(f"{folder}/core.dll", needing())
        write(f"{folder}/plugins/gpu.dll", needing("OpenCL.dll", exports=["in_gpu"]))
    command = "release", "new", "--previous", "old"
    done = run(*command)
    assert (done.code, "OpenCL.dll" in done.out) == (0, True)
    for dll in ("OpenCL.dll", "gpu.dll"):
        write("new/core.dll", needing(dll))
        done = run(*command)
        assert (done.code, "core.dll" in done.out) == (1, True)


@pytest.mark.parametrize(
    "dll", ["libomp140.x86_64.dll", "msvcp140d.dll", "gmp-0123456789abcdef.dll"]
)
def test_dll_that_no_user_can_install_fails_again(dll):
    write("b/geo.dll", needing(dll))
    assert failing(run_json("release", "b", "--previous", "b")) == [dll]


@pytest.mark.parametrize("folder", ["geo/plugins", "geo/plugins-1.0"])
@pytest.mark.parametrize("shipped", ["zlib-0123456789abcdef.dll", "libzlib.dll", "packer.dll"])
def test_dll_that_ships_under_another_name(folder, shipped):
    members = {
        f"{folder}/png.dll": needing("zlib.dll"),
        f"geo.libs/{shipped}": forge.dll(["in_zlib"]),
    }
    built = wheel(members, *["zlib"][: "-" in shipped])
    assert failing(run_json("release", built, "--previous", built)) == ["zlib.dll"]
    assert (f"It ships as {shipped}" in run("release", built).prose) == ("-" in shipped)


def test_stray_binary():
    stray = needing("python39.dll", "vendor.dll", exports=["PyInit__core"])
    old = wheel({"geo/build/lib.win-amd64-3.9/_core.cp39-win_amd64.pyd": stray})
    done = run("release", old)
    assert (done.code, "Python cannot import" in done.prose) == (0, True)
    assert (run("check", old).code, run("deps", old).code) == (0, 0)
    assert run("release", wheel({}, version="1.1"), "--previous", old).code == 0


@pytest.mark.parametrize("folder", ["geo/sub", "geo.libs", "geo-1.0.data/data/Library/bin"])
def test_binary_that_is_no_stray(folder):
    assert run("release", wheel({f"{folder}/x.dll": needing("vendor.dll")})).code == 1


def test_only_extension_of_a_wheel_is_no_stray():
    members = {"geo/python-3.11/geo.pyd": needing("vendor.dll")}
    assert run("release", write(WHEEL.format("1.0"), zipped(members))).code == 1


@pytest.mark.parametrize(
    ("name", "is_moved"), [("napi_register_module_v1", False), ("DllMain", False), ("g", True)]
)
def test_entry_point_does_not_move(name, is_moved):
    command = losing(name)
    write("new/other.dll", forge.dll([name]))
    done = run_json(*command, "-m", manifest(name, dll="kit.dll"))
    assert done.statuses == ["moved" if is_moved else "missing"]
    assert ("moved" in [loss["status"] for loss in done.json["losses"]]) == is_moved


@pytest.mark.parametrize(
    ("old", "new", "can_overload"),
    [
        ("?count@@YAHXZ", "?count@@YA_JXZ", False),
        ("?count@@3HA", "?count@@3_JA", False),
        ("?count@Box@@QEBAHXZ", "?count@Box@@SAHXZ", False),
        ("?count@Box@@QEAAHXZ", "?count@Box@@UEAAHXZ", False),
        ("?count@Box@@QEAAHXZ", "?count@Box@@AEAAHXZ", False),
        ("?count@Box@@QEAAHXZ", "?count@Box@@QEGAAHXZ", False),
        ("?count@Box@@QEAAHXZ", "?count@Box@@QEBAHXZ", True),
        ("?count@@YAHH@Z", "?count@@YA_J_J@Z", True),
    ],
)
def test_overload_is_advised_only_where_it_compiles(old, new, can_overload):
    write("old/kit.dll", forge.dll([old]))
    write("new/kit.dll", forge.dll([new]))
    write("use.dll", forge.dll(imports={"kit.dll": [old]}))
    for done in (run("diff", "old", "new"), run("check", "new", "-c", "use.dll")):
        assert (done.code, "old signature as well" in done.prose) == (1, can_overload)


def test_bundled_runtime_is_no_part_of_the_interface():
    for version, runtime in (("old", "msvcr110.dll"), ("new", "msvcr120.dll")):
        write(f"{version}/kit.dll", forge.dll([AREA], imports={runtime: ["memcpy"]}))
        write(f"{version}/{runtime}", forge.dll(["memcpy", f"only_{version}"]))
    assert run("release", "new", "--previous", "old").code == 0
    write("use.dll", forge.dll(imports={"msvcr110.dll": ["only_old"]}))
    assert run_json("diff", "old", "new", "-c", "use.dll").json["bump"] == "major"


def test_runtime_by_itself_is_public():
    assert run(*losing("memcpy", dll="vcruntime140.dll")).code == 1


def test_field_whose_type_changed_under_the_same_name():
    kinds = {"old": "enum Device { CPU };", "new": "struct Device { int kind; int number; };"}
    for version, device in kinds.items():
        write(f"{version}/kit.dll", forge.dll(["run"]))
        header = f'{device} struct Job {{ Device device; }}; extern "C" int run(Job*);'
        write(f"{version}/include/kit.h", header)
    assert "is a `Device`, which now names another type" in run("diff", "old", "new").prose
