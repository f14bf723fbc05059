import re
from unittest import mock

import pytest

from dllaudit.inputs.builds import read
from dllaudit.inputs.builds.export_all import predict_build
from dllaudit.names.linker_name import signature_of, sketch_of
from dllaudit.settings import Settings
from tests.support import wheels
from tests.support.cli import IPEX, SAMPLES, run, run_json, write
from tests.support.toolchain import compile_file, compile_text, llvm_exports, tool
from tests.support.wheels import BROKEN_IMPORTS, VISION, XPU, XPU_ASSUMED

pytestmark = [pytest.mark.wheels, pytest.mark.toolchain]


@pytest.mark.parametrize(
    ("versions", "counts"),
    [(("2.0.1", "2.1.0"), (5680, 2027)), (("2.1.0", "2.5.1"), (11860, 10354))],
)
def test_diff_accounts_for_every_name(versions, counts, torch_lib):
    paths = [torch_lib(version) / "torch_cpu.dll" for version in versions]
    old, new = ({name for _, name in llvm_exports(path)} for path in paths)
    done = run_json("diff", *paths).json
    parts = done["dlls"] + done["left_out"]["dlls"]
    changed = [change for part in parts for change in part["changed"]]
    gone = [s["name"] for part in parts for s in part["removed"]] + [
        change["old"]["name"] for change in changed
    ]
    # The public successor of an internal name is an addition too.
    fresh = {s["name"] for part in parts for s in part["added"]}
    fresh |= {change["new"]["name"] for change in changed}
    assert (sorted(gone), fresh) == (sorted(old - new), new - old)
    assert (len(gone), len(fresh)) == counts
    assert len(run("diff", *map(torch_lib, versions)).out.splitlines()) <= 60
    if versions[1] == "2.5.1":
        assert done["causes"][0]["summary"] == "`c10::optional` became `std::optional`"
        assert done["causes"][0]["count"] >= 4567


def test_wheel_equals_its_snapshot(here):
    wheel = wheels.wheel("pyarrow-20.0.0")
    assert run("exports", wheel, "-o", "saved.json.gz").code == 0
    done = run_json("diff", wheel, "saved.json.gz")
    assert done.code == 0
    assert not any(dll["removed"] or dll["added"] or dll["changed"] for dll in done.json["dlls"])


def test_matrix_reads_each_build_once(torch_lib):
    builds = [torch_lib(version) for version in wheels.TORCH_VERSIONS]
    consumers = ["-c", wheels.wheel(VISION), "-c", wheels.wheel(XPU), *XPU_ASSUMED]
    with mock.patch.object(read, "read_image", wraps=read.read_image) as reads:
        cells = run_json("matrix", *builds, *consumers).json["cells"]
    expected = [*BROKEN_IMPORTS[VISION].values(), *BROKEN_IMPORTS[XPU].values()]
    assert [(cell["broken"], cell["passed"]) for cell in cells] == [(n, not n) for n in expected]
    assert [call.args[1] for call in reads.call_args_list].count("torch_cpu.dll") == len(builds)


def test_budget(torch_lib):
    path = torch_lib("2.0.1") / "torch_cpu.dll"
    (dll,) = run_json("budget", path).json["dlls"]
    assert dll["export_count"] == sum(group["count"] for group in dll["groups"]) == 63_640
    assert dll["special_members"][0] == {"name": "assignment operators", "count": 9208}
    assert "63,640 exports, 97.1%" in run("budget", path).out


def test_the_plan_for_torch(torch_lib):
    lib = torch_lib("2.1.0")
    dll = run_json("budget", lib, "--headers", lib.parent / "include").json["dlls"][0]
    step = dll["plan"]["steps"][0]
    assert (step["selector"], step["saves"]) == ("at::_ops::*::operator=", 6078)
    assert (dll["headroom"], step["breaks"], step["macro"]) == (5548, [], "TORCH_API")
    header = (lib.parent / "include" / step["declaration"]["file"]).read_text()
    assert header.splitlines()[step["declaration"]["line"] - 1].startswith("struct TORCH_API ")


def test_a_sketch_agrees_with_the_demangled_name(torch_lib):
    for _, name in llvm_exports(torch_lib("2.1.0") / "torch_cpu.dll"):
        quick, full = (
            (each.name, each.access, each.language, each.parameters is None)
            for each in (sketch_of(name), signature_of(name))
        )
        assert quick == full


def own_by_llvm(library):
    """The section of each external symbol that is no COMDAT, or one without duplicates."""
    own = {}
    for member in tool("llvm-readobj-19", "--symbols", library).stdout.split("\nFile: "):
        shared = set()
        for symbol in member.split("Symbol {")[1:]:
            facts = dict(re.findall(r"(\w+): (.*)", symbol))
            if facts.get("Selection", "0x0") not in ("0x0", "NoDuplicates (0x1)"):
                shared.add(facts["Section"])
            is_defined = facts["StorageClass"].startswith("External") and facts["Section"][0] == "."
            if is_defined and facts["Section"] not in shared:
                own[facts["Name"]] = facts["Section"]
    return own


def test_def_of_a_static_library(torch_lib):
    library = torch_lib("2.1.0") / "libprotobuf-lite.lib"
    own = own_by_llvm(library)
    names = {line.split()[0].strip('"') for line in run("def", library).out.splitlines()[1:]}
    assert names == {name for name, section in own.items() if not section.startswith(".tls")}
    assert (len(own), len(names), len(predicted(library))) == (659, 658, 3567)


def by_cmake(objects):
    write("objects.txt", "\n".join(map(str, objects)))
    tool("cmake", "-E", "__create_def", "out.def", "objects.txt", "--nm=llvm-nm-19")
    with open("out.def") as lines:
        rows = [line.split() for line in lines][1:]
    return {(row[0], "data" if row[1:] else "code") for row in rows}


def predicted(*paths):
    return {
        (symbol.name, symbol.kind) for symbol in predict_build(paths, Settings()).modules[0].exports
    }


ALL_KINDS = """
struct Base { virtual ~Base(); virtual int f(); static int count; }; Base::~Base() {}
int Base::f() { return "text"[count]; } int Base::count; Base* make() { return new Base; }
extern const int constant = 1; double real() { return 1.5; } static int hidden() { return 1; }
extern "C" { int plain; int __stdcall standard(int) { return hidden(); } }
extern "C" { void __fastcall fast(int) {} }
"""


@pytest.mark.parametrize("machine", ["x64", "x86", "arm64"])
def test_export_all_equals_cmake_on_the_samples(here, machine):
    options = [f"/I{SAMPLES}/v1/include", "/DGEO_BUILDING_CORE", "/DGEO_BUILDING_IO"]
    objects = [compile_file(p, *options, machine=machine) for p in SAMPLES.glob("v1/src/*.cpp")]
    objects.append(compile_text("kinds.cpp", ALL_KINDS, "/GR", machine=machine))
    assert predicted(*objects) == by_cmake(objects)
    assert len(predicted(*objects)) > 15


def test_export_all_equals_cmake_on_a_static_library(here, torch_lib):
    library = torch_lib("2.1.0") / "libprotobuf-lite.lib"
    tool("llvm-ar-19", "x", library)
    expected = by_cmake(sorted(here.rglob("*.obj")))
    assert predicted(library) == expected
    count = run_json("budget", "--export-all", library).json["dlls"][0]["export_count"]
    assert count == len(expected) > 1000


def test_release():
    needs = ["-m", IPEX, "-c", wheels.wheel(VISION)]
    done = run("release", wheels.torch("2.1.0"), *needs, "-f", "markdown")
    assert done.code == 0
    assert wheels.SHA256["torch-2.1.0"] in done.out
    done = run("release", wheels.torch("2.4.0"), *needs)
    assert done.code == 1
    for words in ("libomp140.x86_64.dll", "1 for ipex-xpu", "26 for torchvision"):
        assert words in done.prose
