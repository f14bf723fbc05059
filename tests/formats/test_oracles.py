"""The readers against LLVM and binutils."""

import filecmp
import re
import sys
from pathlib import Path

import pytest

from dllaudit.inputs.builds.load import load_build
from dllaudit.settings import Settings
from tests.support import forge, wheels
from tests.support.cli import SAMPLES, manifest, run, run_json, write
from tests.support.toolchain import library, llvm_exports, llvm_imports, offered_names, tool

pytestmark = [pytest.mark.toolchain, pytest.mark.usefixtures("here")]

WINE_DLLS = Path("/usr/lib/x86_64-linux-gnu/wine/x86_64-windows")


def assert_image_agrees(path):
    (module,) = load_build(path, Settings()).modules
    ours, theirs = {(s.ordinal, s.name) for s in module.exports}, llvm_exports(path)
    # llvm-readobj drops all but one name of a shared ordinal.
    assert theirs <= ours, path
    assert {ordinal for ordinal, _ in ours} == {ordinal for ordinal, _ in theirs}, path
    assert sorted((i.dll, i.label) for i in module.image.imports) == sorted(llvm_imports(path)), (
        path
    )
    return ours - theirs


def assert_library_agrees(path, nm="llvm-nm-19"):
    modules = load_build(path, Settings()).modules
    assert {offer.link_name for m in modules for offer in m.offers} == offered_names(path, nm), path
    return modules


@pytest.mark.wheels
@pytest.mark.parametrize("version", ["2.0.1", "2.1.0"])
def test_torch(version):
    folder = wheels.unpacked(f"torch-{version}")
    images = [path for path in folder.rglob("*") if path.suffix in (".dll", ".pyd", ".exe")]
    assert len(images) >= 16
    assert [assert_image_agrees(path) for path in images] == [set()] * len(images)
    libraries = [path for path in folder.rglob("*.lib") if assert_library_agrees(path)]
    assert len(libraries) == 8


def test_dlls_of_wine():
    paths = sorted(WINE_DLLS.glob("*.dll"))
    assert len(paths) > 300
    for path in paths[::2]:
        if not tool("llvm-readobj-19", "--coff-exports", path, check=False).returncode:
            assert_image_agrees(path)
            continue
        # llvm-readobj gives up on a DLL that has no name table at all.
        listing = tool("x86_64-w64-mingw32-objdump", "-p", path).stdout
        ordinals = re.findall(r"\+base\[ *(\d+)\] \w+ (?:Export|Forwarder) RVA", listing)
        assert [s.ordinal for s in load_build(path, Settings()).modules[0].exports] == [
            *map(int, ordinals)
        ]


@pytest.mark.parametrize("target", ["x86_64", "i686"])
def test_libraries_of_mingw(target):
    folder = Path(f"/usr/{target}-w64-mingw32/lib")
    for name in ("user32", "ws2_32", "shlwapi", "comctl32", "oleaut32", "d3d11", "ntdll"):
        (module,) = assert_library_agrees(folder / f"lib{name}.a", f"{target}-w64-mingw32-nm")
        identified = tool(f"{target}-w64-mingw32-dlltool", "-I", folder / f"lib{name}.a").stdout
        assert module.name == identified.strip()


def test_one_library_names_many_dlls():
    path = "/usr/x86_64-w64-mingw32/lib/libmincore.a"
    identified = tool("x86_64-w64-mingw32-dlltool", "-I", path).stdout.lower().split()
    assert {module.name.lower() for module in load_build(path, Settings()).modules} == set(
        identified
    )


@pytest.mark.parametrize("dlltool", ["x86_64-w64-mingw32-dlltool", "llvm-dlltool-19"])
def test_long_and_short_form_say_the_same(dlltool):
    write("a.def", "LIBRARY a.dll\nEXPORTS\nf\nd DATA\nhidden @9 NONAME\nsecret PRIVATE\n")
    tool(dlltool, "-m", "i386:x86-64", "-d", "a.def", "-l", "a.dll.a")
    (module,) = load_build("a.dll.a", Settings()).modules
    assert set(module.offers) == {
        ("f", "f", None, "code"),
        ("d", "d", None, "data"),
        ("hidden", None, 9, "code"),
    }


@pytest.mark.parametrize("machine", ["x86", "x64", "arm64", "arm64ec"])
def test_each_machine_agrees_with_its_library(machine):
    source = """
        extern "C" { API int c(int) { return 0; } API int d = 1;
                     API int __stdcall s(int, int) { return 0; }
                     API int __fastcall f(int, int) { return 0; } }
        API int cpp(int) { return 0; }
    """
    path = library("out/a", source, machine=machine, linking=["/force:unresolved"])
    assert_image_agrees(path)
    top = f'machine = "{machine.replace("arm64ec", "x64")}"'
    for build in ("out", "out/a.dll", "out/a.lib"):
        done = run_json("check", build, "-m", manifest("c", "d", "s", "f", "cpp(int)", top=top))
        assert (done.statuses, done.rules) == (["ok"] * 5, [])


def test_x86_def_file_undecorates():
    write("a.def", "EXPORTS\ns\n")
    source = 'extern "C" int __stdcall s(int, int) { return 0; }'
    path = library("out/a", source, machine="x86", linking=["/def:a.def"])
    assert llvm_exports(path) == {(1, "s")}
    assert run("check", "out", "-m", manifest("s", "_s@8", exact=True)).code == 0


def test_forged_files_are_what_they_claim():
    table = ["f", (None, None), ("g", "b.h")]
    assert llvm_exports(write("a.dll", forge.dll(table, base=5))) == {(5, "f"), (7, "g")}
    importer = write("b.dll", forge.dll(imports={"a.dll": ["f", 3]}, machine="x86"))
    assert llvm_imports(importer) == [("a.dll", "f"), ("a.dll", "#3")]
    assert offered_names(write("a.lib", forge.lib("a.dll", ["f", ("d", forge.DATA)]))) == {"f", "d"}


def test_samples_are_reproducible(here):
    tool(sys.executable, SAMPLES / "build.py", here)
    built = [str(path.relative_to(here)) for path in here.rglob("*") if path.is_file()]
    assert len(built) == 26
    assert filecmp.cmpfiles(here, SAMPLES, built, shallow=False)[0] == built
