"""A Linux consumer's verdict is what lld-link says of the same source, built for Windows."""

import re
from contextlib import chdir

import pytest

from tests.audit.match.linux_kinds import KINDS, source
from tests.support.cli import run, run_json, write
from tests.support.toolchain import compile_file, link, tool

pytestmark = pytest.mark.toolchain

EXPORT, IMPORT = "__declspec(dllexport)", "__declspec(dllimport)"
# What the library's virtual destructor and floating point need of the runtime.
RUNTIME = 'void operator delete(void*, size_t) noexcept {} extern "C" int _fltused = 0;'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("kinds")):
        write("kinds.cpp", f"{source()}\n#ifdef _WIN32\n{RUNTIME}\n#endif\n")
        flags = ["-std=c++20", "-shared", "-fPIC", "-w", "-DUSED=", "-DTWIN=", "kinds.cpp"]
        tool("g++", *flags, "-o", "gcc.so")
        tool("clang++-19", *flags, "-o", "clang.so")
        run("capture", "gcc.so", "-o", "gcc.toml")
    return folder


def kinds_in(texts):
    return {name for text in texts for name in re.findall(r"kind\d{3}", text)}


@pytest.mark.parametrize("machine", ["x64", "x86"])
@pytest.mark.parametrize("exported", ["USED", "TWIN"])
def test_verdict_is_the_linkers(folder, machine, exported, monkeypatch):
    monkeypatch.chdir(folder)
    common = ["/w", "/clang:-ffreestanding"]
    macros = [f"/D{name}={EXPORT if name == exported else ''}" for name in ("USED", "TWIN")]
    library = compile_file("kinds.cpp", *common, "/DLIBRARY", *macros, machine=machine)
    link("kit.dll", library)
    consumer = compile_file("kinds.cpp", *common, f"/DUSED={IMPORT}", "/DTWIN=", machine=machine)
    linked = link("use.dll", consumer, "kit.lib", check=False)
    refused = kinds_in(re.findall(r"undefined symbol: (.*)", linked.stderr))
    assert len(KINDS) >= 100
    assert refused == (set() if exported == "USED" else KINDS.keys()), linked.stderr

    for needs in (["-c", "gcc.so"], ["-c", "clang.so"], ["-m", "gcc.toml"]):
        results = run_json("check", "kit.dll", "kit.lib", *needs).json["results"]
        assert kinds_in(result["symbol"] for result in results) == KINDS.keys()
        failing = [result for result in results if result["status"] in ("missing", "changed")]
        assert {result["status"] for result in results} <= {"ok", "missing", "changed"}
        differing = kinds_in(result["symbol"] for result in failing) ^ refused
        assert {name: KINDS[name] for name in differing} == {}
        assert exported == "TWIN" or not failing
