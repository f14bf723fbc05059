"""The files that `def` writes, in LLVM's linker and librarian, in CMake and under Wine."""

import shutil
from pathlib import Path

import pytest

from tests.docs.examples import blocks
from tests.docs.test_examples import WITHOUT_SDK
from tests.support import forge
from tests.support.cli import run, write
from tests.support.toolchain import compile_text, link, llvm_exports, llvm_imports, tool, wine

pytestmark = [pytest.mark.toolchain, pytest.mark.usefixtures("here")]
each_machine = pytest.mark.parametrize("machine", ["x64", "x86", "arm64"])

GEO = """namespace geo { template <class T> __declspec(noinline) T twice(T n) { return n + n; }
int area(int n) { return twice(n); } int made = 3; extern const int limit = 9;
namespace detail { int cache() { return 2; } } }
"""
C_KINDS = """int plain(void) { return 1; } int _underscored(void) { return 2; }
int __stdcall standard(int n) { return n; } int __fastcall fast(int n) { return n; }
int __vectorcall vector(int n) { return n; } int tentative; int DATA = 1;
__attribute__((weak)) int weak(void) { return 1; } static int hidden(void) { return 1; }
__declspec(thread) int own; const char* text(void) { return "text" + hidden(); }
"""
USER = """namespace geo { int area(int); USE extern int made; USE extern const int limit; }
extern "C" { int plain(), _underscored(); USE int __stdcall standard(int);
int __fastcall fast(int); int __vectorcall vector(int); USE extern int tentative, DATA; }
API int run() { return geo::area(geo::made + geo::limit) + plain() + _underscored()
  + standard(tentative) + fast(DATA) + vector(1); }
"""


def write_def(*arguments):
    done = run("def", *arguments, "-o", "geo.def")
    assert done.code == 0, done.err
    return "/def:geo.def"


def exported(path="geo.dll"):
    return {name for _, name in llvm_exports(path)}


def leaves(names):
    return {name.lstrip("?_@").partition("@")[0] for name in names}


def built(machine, *flags):
    return [
        compile_text("geo.cpp", GEO, *flags, machine=machine),
        compile_text("kinds.c", C_KINDS, "-fcommon", *flags, machine=machine),
    ]


@each_machine
@pytest.mark.parametrize("flag", ["/Gy", "/Gy-"])
def test_the_file_of_objects_links_the_dll_and_its_consumer(machine, flag):
    objects = built(machine, flag, "/Gw")
    link("geo.dll", *objects, write_def(*objects))
    link("user.dll", compile_text("user.cpp", USER, machine=machine), "geo.lib")
    used = {name for _, name in llvm_imports("user.dll")}
    assert len(used) == 10 and used <= exported()
    assert leaves(exported() - used) == {"cache", "text", "weak"}
    data = [line.split()[0] for line in Path("geo.def").read_text().split("\n") if " DATA" in line]
    assert leaves(data) == {"made", "limit", "tentative", '"DATA"'}
    for consumer in ("user.dll", "user.obj"):
        link("geo.dll", *objects, write_def(*objects, "-c", consumer))
        assert exported() == used


@each_machine
def test_the_file_of_a_dll_makes_its_import_library(machine):
    objects = built(machine)
    link("geo.dll", *objects, write_def(*objects), "/noimplib")
    tool("llvm-lib-19", write_def("geo.dll"), f"/machine:{machine}", "/out:made.lib")
    link("user.dll", compile_text("user.cpp", USER, machine=machine), "made.lib")
    imports = llvm_imports("user.dll")
    assert len(imports) == 10 and set(imports) <= {("geo.dll", name) for name in exported()}
    assert run("check", "geo.dll", "made.lib", "-c", "user.dll").code == 0


def test_ordinals_and_forwarders_reach_the_import_library():
    write("my geo.dll", forge.dll([(None, forge.CODE), ("old", "other.new"), "a b"], base=7))
    tool("llvm-lib-19", write_def("my geo.dll"), "/machine:x64", "/out:geo.lib")
    source = """int ordinal_7(void), old(void), odd(void) __asm__("a b");
    API int run(void) { return ordinal_7() + old() + odd(); }"""
    link("user.dll", compile_text("user.c", source), "geo.lib")
    assert set(llvm_imports("user.dll")) == {("my geo.dll", name) for name in ("#7", "old", "a b")}


def test_a_built_x86_consumer_keeps_its_undecorated_import():
    objects = built("x86")
    write("app.exe", forge.dll(imports={"geo.dll": ["standard", "plain"]}, machine="x86"))
    link("geo.dll", *objects, write_def(*objects, "-c", "app.exe"))
    assert exported() == {"standard", "plain"}


def test_a_manifest_takes_an_instance_only_by_its_name():
    objects = built("x64", "/Gy")
    for selectors, names in {
        '"geo::*"': {"area", "made", "limit", "cache"},
        '"geo::area", "geo::made"': {"area", "made"},
        '"geo::twice"': {"$twice"},
    }.items():
        path = write("m.toml", f"schema = 1\n[[require]]\nsymbols = [{selectors}]")
        link("geo.dll", *objects, write_def(*objects, "-m", path))
        assert leaves(exported()) == names


def test_arm64ec_objects_of_clang_need_to_be_told_what_to_export():
    compiled = compile_text("geo.cpp", GEO, machine="arm64ec")
    assert run("def", compiled).code == 2
    path = write("m.toml", 'schema = 1\n[[require]]\nsymbols = ["geo::area"]')
    assert run("def", compiled, "-m", path).out.split() == ["EXPORTS", "?area@geo@@YAHH@Z"]


HEADER = """namespace geo {
class Pen { int unused(); int helper(); virtual int hook();
  public: int width(); int twice() { return 2 * helper(); } };
template <class T> struct Box { T size(); };
extern template struct Box<int>;
}
"""
SOURCE = """#include "include/geo.h"
namespace geo { int Pen::unused() { return 0; } int Pen::helper() { return 1; }
int Pen::hook() { return 2; } int Pen::width() { return twice(); } int internal() { return 3; }
template <class T> T Box<T>::size() { return 4; }
template struct Box<int>; template struct Box<char>; }
"""


@each_machine
def test_the_file_for_headers_links_all_that_they_let_a_consumer_write(machine):
    write("include/geo.h", HEADER)
    compiled = compile_text("geo.cpp", SOURCE, machine=machine)
    link("geo.dll", compiled, write_def(compiled, "--headers", "include"))
    user = """#include "include/geo.h"
    API int run() { geo::Pen pen; return pen.width() + pen.twice() + geo::Box<int>().size(); }"""
    link("user.dll", compile_text("user.cpp", user, machine=machine), "geo.lib")
    assert exported() == {name for _, name in llvm_imports("user.dll")}


PROJECT = """cmake_minimum_required(VERSION 3.21)
project(geo CXX)
set(CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS ON)
add_library(geo SHARED geo.cpp terms.cpp)
add_executable(app app.cpp)
target_link_libraries(app PRIVATE geo)
target_link_options(app PRIVATE /entry:start /nodefaultlib /manifest:no)
"""
TERMS = """template <int N> int term = N;
template <class T, T... N> struct Terms { static inline int* all[] = {&term<N>...}; };
int nth(int n) { return *__make_integer_seq<Terms, int, 66000>::all[n]; }
"""
APP = """namespace geo { int area(int); __declspec(dllimport) extern int made; } int nth(int);
extern "C" int start() { return geo::area(geo::made) + nth(65999) - 65963; }
"""


def test_the_documented_step_rescues_a_project_from_export_all():
    for name, text in {"geo.cpp": GEO, "terms.cpp": TERMS, "app.cpp": APP}.items():
        write(f"my project/{name}", text)
    write("my project/CMakeLists.txt", PROJECT)
    settings = WITHOUT_SDK | {"NM": shutil.which("llvm-nm-19")}
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    tool("cmake", "-S", "my project", "-B", "my build", "-G", "Ninja", *options)
    log = tool("cmake", "--build", "my build", check=False).stdout
    assert "too many exported symbols" in log
    assert "dllaudit def" in run("explain", write("link.log", log)).prose

    write("my project/CMakeLists.txt", PROJECT + blocks("cmake", "too-many-exports.md")[0])
    tool("cmake", "--build", "my build")
    assert leaves(exported("my build/geo.dll")) == {"area", "made", "limit", "cache", "nth"}
    assert wine("app.exe", cwd="my build", check=False).returncode == 42
