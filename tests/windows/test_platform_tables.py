"""The tables of Windows and the runtime, held against real libraries and compilers."""

import re
import subprocess

import pytest

from tests.support import forge, wheels
from tests.support.cli import run_json, write

# Each static library, and how the names start that it needs from other libraries of the wheel.
STATIC_LIBRARIES = {
    "2.1.0": {
        "XNNPACK": ("cpuinfo_", "pthreadpool_"),
        "cpuinfo": ("clog_",),
        **dict.fromkeys(["clog", "fmt", "kineto", "libprotobuf", "libprotobuf-lite"], ()),
        "pthreadpool": (),
    },
    "2.9.1": dict.fromkeys(
        ["cpuinfo", "fmt", "libittnotify", "microkernels-prod", "pthreadpool", "sleef"], ()
    ),
}


def missing(consumer):
    done = run_json("check", write("geo.dll", forge.dll(["geo_area"])), "-c", consumer)
    return [result["symbol"] for result in done.json["results"] if result["status"] != "ok"]


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("version", "name"), [(v, name) for v, names in STATIC_LIBRARIES.items() for name in names]
)
def test_static_library_raises_no_false_alarm(here, torch_lib, version, name):
    others = STATIC_LIBRARIES[version][name]
    found = missing(torch_lib(version) / f"{name}.lib")
    assert [symbol for symbol in found if not symbol.startswith(others)] == []
    assert bool(found) == bool(others)


@pytest.mark.toolchain
def test_every_export_of_the_real_runtime_is_known(here):
    folder = wheels.CACHE / "vc-runtime"
    if not (folder / "ucrtbase.dll").exists():
        options = ["--yes", "--platform", "win-64", "-c", "conda-forge", "--prefix", folder]
        output_of("micromamba", "create", *options, "ucrt=10.0.26100", "vc14_runtime=14.51")
    dlls = [folder / "ucrtbase.dll", *folder.glob("*140*.dll")]
    listing = output_of("llvm-readobj-19", "--coff-exports", *dlls)
    names = set(re.findall(r"^  Name: (\S+)$", listing, re.MULTILINE))
    assert len(names) > 4000
    assert missing(write("all.obj", forge.obj(undefined=[*names, "absent"]))) == ["absent"]


@pytest.mark.toolchain
def test_object_of_mingw_may_use_its_runtime(here):
    source = """
        #include <filesystem>
        #include <fstream>
        #include <iostream>
        #include <map>
        #include <pthread.h>
        #include <sstream>
        #include <strings.h>
        #include <sys/time.h>
        extern "C" int absent();
        int use(const char *path) {
            timeval now;
            gettimeofday(&now, nullptr);
            std::map<std::string, std::stringstream> streams;
            streams[path] << std::ifstream(path).rdbuf() << pthread_self();
            try { std::cout << std::filesystem::file_size(path); } catch (int) {}
            return strcasecmp(path, "x") + absent();
        }
    """
    output_of("x86_64-w64-mingw32-g++", "-std=c++17", "-O1", "-c", write("use.cpp", source))
    assert missing("use.o") == ["absent"]
