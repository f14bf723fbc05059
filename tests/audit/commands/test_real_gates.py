"""The release gate on openvino and on Qt, as PySide6 ships it."""

from pathlib import Path

import pytest

from dllaudit.inputs.headers.header_set import load_headers
from dllaudit.settings import Settings
from tests.support import conda_packages, forge, wheels
from tests.support.cli import run, run_json, write
from tests.support.toolchain import llvm_exports, tool

pytestmark = [pytest.mark.wheels, pytest.mark.toolchain]

CONSTRUCTOR = "??0ConvertQuantizeDequantize@pass@ov@@QEAA@XZ"
# A private method that qloggingcategory.h of Qt 6.8.2 declares.
INIT = "?init@QLoggingCategory@@AEAAXPEBDW4QtMsgType@@@Z"
OLD_QT, NEW_QT = "PySide6_Essentials-6.8.2", "PySide6_Essentials-6.8.3"
QT_POLICY = """
[public]
exclude = [
  "*Private::*", "QV4::*", "QmlIR::*", "QQmlJS*::*", "QQmlImports::*", "QHighDpi*::*",
  # It grew, and exports a public constructor. Only a private header defines it.
  "QQuickShapeCurveRenderer::*",
]

[[waive]]
symbols = ["QLoggingCategory::init"]
reason = "private, and no inline function calls it"
"""


def lost(done):
    return {loss["symbol"] for loss in done.json["losses"]}


def test_patch_release_of_openvino_lost_a_constructor():
    old, new = wheels.wheel("openvino-2025.4.0"), wheels.wheel("openvino-2025.4.1")
    command = ["release", new, "--previous", old, "--assume", "OpenCL.dll", "--names-only"]
    done = run_json(*command, "--allow", "minor")
    assert (done.code, done.json["bump"], lost(done)) == (1, "major", {CONSTRUCTOR})
    assert [s["id"] for s in done.json["checklist"] if s["state"] == "failed"] == [
        "public-interface"
    ]
    (number,) = (f for f in done.json["findings"] if f["rule"] == "bump-too-small")
    assert (number["old"], number["new"]) == ("2025.4.0", "2025.4.1")
    done = run(*command)
    assert (done.code, "Ready to ship" in done.out) == (1, False)


def test_notes_of_openvino_name_a_removed_class_once():
    old, new = (
        wheels.unpacked(f"openvino-{version}") / "openvino" / "libs" / "openvino.dll"
        for version in ("2025.3.0", "2025.4.0")
    )
    members = [
        [n for _, n in llvm_exports(p) if "SubtractTransformation@" in n] for p in (old, new)
    ]
    assert (len(members[0]) > 5, members[1]) == (True, [])
    lines = run("diff", old, new, "--notes", "--names-only").out.splitlines()
    assert [line for line in lines if "::SubtractTransformation" in line] == [
        "- class `ov::pass::low_precision::SubtractTransformation` removed"
    ]
    assert any("OneHot::get_axis" in line and "OneHotBase::get_axis" in line for line in lines)


def test_pyside_is_adopted_with_the_dlls_of_its_optional_plugins(here):
    # That DLL comes with a package which this one requires.
    command = ["release", wheels.wheel(NEW_QT), "--assume", "shiboken6.abi3.dll"]
    done = run_json(*command, "--write-waivers", "known.toml")
    assert (done.code, done.rules) == (1, ["dll-not-found"] * 11)
    shipped = {path.name.lower(): path for path in wheels.unpacked(NEW_QT).rglob("*.dll")}
    for finding in done.json["findings"]:
        plugin = shipped[finding["importer"].lower()]
        assert {"plugins", "qml"} & set(plugin.parts)
        assert finding["dll"].lower() not in shipped
        assert finding["dll"] in tool("llvm-readobj-19", "--coff-imports", plugin).stdout
    done = run_json(*command, "-m", "known.toml", "--fail-on", "warning")
    assert (done.code, [finding["waived"] for finding in done.json["findings"]]) == (0, [True] * 11)


@pytest.fixture
def gone(here):
    """The names that LLVM finds in the old DLLs only. `old` and `new` get just these DLLs."""
    names = set()
    for dll in ("Qt6Core.dll", "Qt6Gui.dll", "Qt6Qml.dll", "Qt6QmlCompiler.dll"):
        old, new = (
            write(f"{folder}/{dll}", (wheels.unpacked(name) / "PySide6" / dll).read_bytes())
            for folder, name in (("old", OLD_QT), ("new", NEW_QT))
        )
        names |= {name for _, name in llvm_exports(old)} - {name for _, name in llvm_exports(new)}
    return names


def test_qt_keeps_what_it_promises(gone):
    done = run_json("diff", "old", "new", "--names-only")
    assert (done.code, lost(done), len(gone)) == (1, gone, 16)
    whole = map(wheels.wheel, (OLD_QT, NEW_QT))
    done = run_json("diff", *whole, "-m", write("qt.toml", QT_POLICY))
    assert (done.code, done.json["bump"], lost(done)) == (0, "minor", {INIT})


def test_qt_by_its_public_headers(gone):
    for header in load_headers(conda_packages.package("qt6-main", "6.8.2"), (), Settings()).files:
        # Qt keeps its private headers in a folder named after the version.
        if "/6.8.2/" not in header.name:
            write(Path("qt", header.name), header.encode(header.text))
    done = run_json("diff", "old", "new", "--names-only", "--old-headers", "qt")
    # One is a private helper, and the rest are of classes that only private headers define.
    assert lost(done) == set()
    assert done.json["left_out"]["count"] >= len(gone)


def test_fmt_keeps_the_details_that_its_templates_call(here):
    old = conda_packages.unpacked("fmt", "12.1.0") / "Library"
    names = [name for _, name in llvm_exports(old / "bin" / "fmt.dll")]
    # `write_escaped_string` reaches the first, and `format_to` the second.
    called = {n for n in names if n.startswith(("?is_printable@detail@", "?vformat_to@detail@"))}
    data = [(name, forge.DATA) for name in names if name.startswith("?id@")]
    code = [name for name in names if name not in called and not name.startswith("?id@")]
    write("new/fmt.dll", forge.dll(code + data))
    policy = write("public.toml", '[public]\nexclude = ["fmt::v12::detail::*"]')
    assert len(called) == 2
    assert lost(run_json("diff", old, "new", "-m", policy, "--names-only")) == called
    assert lost(run_json("diff", old / "bin", "new", "-m", policy, "--names-only")) == set()
