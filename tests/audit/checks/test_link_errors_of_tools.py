"""The errors that name no unresolved symbol, as lld-link and GNU ld really print them."""

from pathlib import Path

import pytest

from tests.support.cli import run, write
from tests.support.toolchain import compile_text, library, tool

pytestmark = [pytest.mark.toolchain, pytest.mark.usefixtures("here")]

GCC = "x86_64-w64-mingw32-gcc"
LLD = ("lld-link-19", "/dll", "/noentry", "/nodefaultlib", "/out:out.dll")


def explained(*command):
    done = tool(*command, check=False)
    answer = run("explain", write("link.log", done.stdout + done.stderr), ".")
    return " ".join((answer.out + answer.err).split())


def test_lld():
    library("geo", "__declspec(dllexport) int area() { return 1; }")
    for name, value in (("one", "MT_StaticRelease"), ("two", "MD_DynamicRelease")):
        compile_text(
            f"{name}.c", f'#pragma detect_mismatch("RuntimeLibrary", "{value}")\nint {name};'
        )
    compile_text("again.c", "int one;")
    compile_text("narrow.c", "int narrow;", machine="x86")
    compile_text("user.c", "__declspec(dllimport) extern int one; int f() { return one; }")
    assert "geo.lib, which differs in a debug suffix" in explained(*LLD, "one.obj", "geod.lib")
    assert "geo.lib in its place" in explained(*LLD, "one.obj", "geo.dll")
    assert "(/MT) in one.obj" in explained(*LLD, "one.obj", "two.obj")
    assert "defined in one.obj and again.obj" in explained(*LLD, "one.obj", "again.obj")
    assert "narrow.obj for x86, in a link for x64" in explained(*LLD, "one.obj", "narrow.obj")
    assert "in user.obj, and linked statically from one.obj" in explained(
        *LLD, "one.obj", "user.obj"
    )
    assert "an option for GCC" in explained(*LLD, "one.obj", "-fPIC", "/WX")
    assert "Linux or macOS" in explained("ld.lld-19", "-m", "i386pep", "-Bsymbolic", "one.obj")
    assert "output-locked" in explained(*LLD, "one.obj", "/out:absent/app.dll")


def test_lld_errors_that_a_code_explains():
    compile_text("one.c", "int one;")
    program = ("lld-link-19", "/nodefaultlib", "one.obj")
    assert "has no entry point" in explained(*program)
    tool(
        "llvm-mc-19",
        "-triple=i686-pc-windows-msvc",
        "-filetype=obj",
        "-o",
        "raw.obj",
        write("raw.s", "ret"),
    )
    assert "The log names raw.obj" in explained(*LLD, "raw.obj", "/safeseh")
    tool("llvm-rc-19", "/no-preprocess", write("a.rc", '1 RCDATA { "x" }'))
    write("b.res", Path("a.res").read_bytes())
    assert "one resource twice" in explained(*LLD, "one.obj", "a.res", "b.res")
    library("geo", "API int level = 1;")
    compile_text("user.cpp", "extern USE int level; API int f() { return level; }")
    delayed = (*LLD, "user.obj", "geo.lib", "/delayload:geo.dll")
    assert "Link delayimp.lib" in explained(*delayed)
    assert "data is imported" in explained(*delayed, compile_text("h.c", "int __delayLoadHelper2;"))


def test_gnu_ld():
    write("main.c", "int main(void) { return 0; }")
    write("geo.c", "int area(void) { return 1; }")
    write("deps/junk.txt", "no library")
    tool(GCC, "-c", "main.c", "geo.c")
    tool("llvm-ar-19", "rc", "deps/libgeo.a", "geo.o")
    assert 'deps"`' in explained(GCC, "main.o", "-lgeo")
    assert "MinGW does not have" in explained(GCC, "main.o", "-ldl")
    assert "Linux or macOS" in explained(GCC, "main.o", "-Wl,-z,defs")
    assert "duplicate-definition" in explained(GCC, "main.o", "geo.o", "geo.c")
    assert "invalid-link-input" in explained(GCC, "main.o", "deps/junk.txt")
    assert "output-locked" in explained(GCC, "main.o", "-o", "absent/app.exe")
    compile_text("narrow.c", "int narrow;", machine="x86")
    tool("llvm-ar-19", "rc", "deps/libnarrow.a", "narrow.obj")
    text = explained(GCC, "main.o", "-Ldeps", "-lnarrow")
    assert "FAIL wrong-machine" in text
    assert "library-not-found" not in text
