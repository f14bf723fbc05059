"""Real consumers and real logs. The expected counts were established with LLVM 19's tools."""

import pytest

from tests.support import wheels
from tests.support.cli import LOGS, ROOT, run, run_json, write
from tests.support.wheels import BROKEN_IMPORTS, IMPORTS, VISION, XPU, XPU_ASSUMED

pytestmark = pytest.mark.wheels

SHIPPED = {VISION: "torchvision-0.16.0.toml", XPU: "bigdl-core-xe-21-2.6.0.toml"}
TORCH_DLLS = ("c10.dll", "torch_cpu.dll", "torch_python.dll")


@pytest.mark.parametrize("consumer", SHIPPED)
def test_shipped_manifest_is_what_capture_writes(consumer):
    done = run("capture", wheels.wheel(consumer), "--provider", wheels.torch("2.1.0"))
    assert done.out == (ROOT / "manifests" / SHIPPED[consumer]).read_text()


@pytest.mark.parametrize("version", wheels.TORCH_VERSIONS)
@pytest.mark.parametrize("consumer", SHIPPED)
def test_consumer_table(consumer, version, torch_lib):
    for needs in (["-m", ROOT / "manifests" / SHIPPED[consumer]], ["-c", wheels.wheel(consumer)]):
        results = run_json("check", torch_lib(version), *needs).json["results"]
        statuses = [result["status"] for result in results if result["dll"] in TORCH_DLLS]
        assert len(statuses) == IMPORTS[consumer]
        assert len(statuses) - statuses.count("ok") == BROKEN_IMPORTS[consumer][version]


def test_xpu_extension_has_one_cause_on_one_screen(torch_lib):
    done = run("check", torch_lib("2.5.1"), "-c", wheels.wheel(XPU), *XPU_ASSUMED, "--names-only")
    assert done.out.count("FAIL changed") == 1
    assert "12 symbols" in done.out
    assert "`c10::optional` became `std::optional`." in done.out
    assert len(done.out.splitlines()) <= 27


def test_xpu_extension_passes_once_its_dlls_are_assumed(torch_lib):
    arguments = ["check", torch_lib("2.1.0"), "-c", wheels.wheel(XPU)]
    done = run_json(*arguments)
    absent = {result["dll"] for result in done.json["results"] if result["status"] != "ok"}
    assert (done.code, absent) == (1, set(XPU_ASSUMED[1::2]))
    assert run(*arguments, *XPU_ASSUMED).code == 0


NOT_LINKED = ("THPVariable_Wrap", "not-on-link-line", "torch_python.lib")
LONG = ("data_ptr", "not-instantiated", "`long` has 32 bits on Windows")
DATA = ("_singleton", "needs-dllimport", "data")
ABSENT = ("THPLayoutType", None, "Not exported")
ANSWERS = {
    "msbuild.log": [NOT_LINKED, LONG, DATA],
    "wrapped.log": [NOT_LINKED, LONG, DATA],
    "lld-link.log": [LONG, DATA],
    "powershell-utf16.log": [ABSENT],
    "console-gbk.log": [ABSENT],
    "error-list-de.txt": [ABSENT],
    "loader-dialog.txt": [("get_warnAlways", "namespace-moved", "c10::WarningUtils")],
}


@pytest.mark.parametrize("log", ANSWERS)
def test_logs(log, torch_lib):
    done = run_json("explain", LOGS / log, torch_lib("2.1.0"))
    assert done.code == 1
    for result, (name, cause, words) in zip(done.json["results"], ANSWERS[log], strict=True):
        assert name in result["symbol"]
        assert result["cause"] == cause
        assert words in result["message"]


def test_deps_names_the_unshipped_dll():
    done = run_json("deps", wheels.torch("2.4.0"))
    (finding,) = done.json["findings"]
    assert (done.code, finding["rule"]) == (1, "dll-not-found")
    assert finding["dll"] == "libomp140.x86_64.dll"
    assert "fbgemm.dll and torch_cpu.dll" in finding["message"]


def test_deps_passes_a_healthy_wheel():
    done = run_json("deps", wheels.torch("2.1.0"))
    assert (done.code, done.rules) == (0, [])


def test_operator_lists(here):
    provider = wheels.unpacked("torch-2.1.0")
    catalogue = provider / "torchgen/packaged/ATen/native/native_functions.yaml"
    lines = catalogue.read_text().splitlines()
    operators = [line[8:].partition("(")[0] for line in lines if line.startswith("- func: ")]
    assert len(operators) == 2546
    write("all.txt", "\n".join(f"aten::{name}" for name in operators))
    assert (
        run("capture", "--operators", "all.txt", "--provider", provider, "-o", "m.toml").code == 0
    )
    assert run_json("check", provider, "-m", "m.toml").statuses == ["ok"] * 2546

    text = run(
        "capture", "--operators", write("one.txt", "aten::empty"), "--provider", provider
    ).out
    called = [line.split("::call")[0].split("::")[-1] for line in text.split("\n") if "# " in line]
    assert called == ["empty_memory_format", "empty_names", "empty_out"]

    done = run("capture", "--operators", write("bad.txt", "\naten::emtpy"), "--provider", provider)
    assert done.code == 2
    assert "bad.txt:2" in done.err
    assert "did you mean 'aten::empty'" in done.err
