"""The link fails, `explain` finds the lines, `fix` patches them, and the link passes."""

import re
import shutil

import pytest

from tests.audit.headers.fix_kinds import DECLINED, MENDED
from tests.support.cli import PLUGIN_MANIFEST, SAMPLES, run, run_json, write
from tests.support.toolchain import compile_file, link, tool

pytestmark = pytest.mark.toolchain

EXPORT = """#ifdef BUILDING
#define LIB_API __declspec(dllexport)
#else
#define LIB_API __declspec(dllimport)
#endif
"""
# Each line that ends in `//!` declares something that the consumer needs.
HEADER = """// Größe: not ASCII, and a brace { in a comment.
#ifndef LIB_H
#define LIB_H
#define NODISCARD [[nodiscard]]
typedef long long Index;
struct Key;
int plain(int); //!
int overloaded(int);
int overloaded(Index); //!
int overloaded(const Key&);
extern int counter; //!
extern int table[3]; //!
extern int (*hook)(int); //!
extern "C" int in_c(void); //!
extern "C" { extern int c_data; } //!
[[nodiscard]] int careful(); //!
NODISCARD int by_macro(); //!
const char*
spread( //!
    int first = (1, 2),  // a comment; with punctuation)
    const char* second = "{");
#if defined(OLD)
int conditional(char);
#else
int conditional(short); //!
#endif
namespace outer { inline namespace v2 { namespace a::b {
int deep(); //!
}}}
class Widget {
 public:
  Widget();
  explicit Widget(int); //!
  ~Widget(); //!
  Widget& operator+=(const Widget&); //!
  int operator()(int) const; //!
  operator bool() const; //!
  int get();
  int get() const; //!
  static int instances; //!
  static int make(); //!
  struct Part { int size(); }; //!
  friend bool operator<(const Widget&, const Widget&);
};
bool operator<(const Widget&, const Widget&);
template <class T>
struct [[nodiscard]] Holder {
  T take(); //!
};
template <class T> [[nodiscard]] T convert(int); //!
#endif"""
SOURCE = """#include <lib/export.h>
#include <lib/lib.h>
LIB_API int anchor() { return 0; }
int plain(int) { return 0; } int overloaded(int) { return 0; } int overloaded(Index) { return 0; }
int counter, table[3], (*hook)(int), c_data; int in_c() { return 0; } int careful() { return 0; }
int by_macro() { return 0; } const char* spread(int, const char*) { return 0; }
int conditional(short) { return 0; } int outer::a::b::deep() { return 0; }
Widget::Widget() {} Widget::Widget(int) {} Widget::~Widget() {}
Widget& Widget::operator+=(const Widget&) { return *this; } int Widget::get() { return 0; }
int Widget::operator()(int) const { return 0; } Widget::operator bool() const { return 0; }
int Widget::get() const { return 0; } int Widget::instances; int Widget::make() { return 0; }
int Widget::Part::size() { return 0; } bool operator<(const Widget&, const Widget&) { return 0; }
template <class T> T Holder<T>::take() { return 0; } template struct Holder<int>;
template <class T> T convert(int) { return 0; } template int convert<int>(int);
"""
CONSUMER = """#include <lib/lib.h>
__declspec(dllexport) int use() {
  Widget w(1); const Widget& c = w; w += c;
  return plain(0) + overloaded(0LL) + counter + table[0] + hook(0) + in_c() + c_data + careful()
    + by_macro() + *spread() + conditional(short()) + outer::a::b::deep() + c(0) + bool(c)
    + c.get() + Widget::instances + Widget::make() + Widget::Part().size() + (c < c)
    + Holder<int>().take() + convert<int>(0);
}"""
MACROS = 'schema = 1\n[macros."lib.dll"]\nname = "LIB_API"\nheader = "lib/export.h"\n'


def build_and_link():
    link("build/lib.dll", compile_file("lib.cpp", "/Iinclude", "/DBUILDING", "/WX", "-Wno-unused"))
    return link("use.dll", compile_file("use.cpp", "/Iinclude"), "build/lib.lib", check=False)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("how", ["--apply", "git apply", "patch -p1 -i"])
def test_every_kind_of_declaration(here, newline, how):
    (here / "build").mkdir()
    before = HEADER.replace("\n", newline).encode()
    header = write("include/lib/lib.h", before)
    for name, text in {
        "include/lib/export.h": EXPORT,
        "lib.cpp": SOURCE,
        "use.cpp": CONSUMER,
    }.items():
        write(name, text)
    log = write("link.log", build_and_link().stderr)

    done = run_json("explain", log, "build", "--headers", "include")
    marked = [number for number, line in enumerate(HEADER.split("\n"), 1) if line.endswith("//!")]
    lines = sorted(result["declaration"]["line"] for result in done.json["results"])
    assert [line for line in lines if "operator<" not in HEADER.split("\n")[line - 1]] == marked
    assert set(done.causes) == {"not-annotated"}

    command = ["fix", "build", "-m", write("m.toml", MACROS), "-c", log, "--headers", "include"]
    done = run(*command, *([how] if how == "--apply" else []))
    assert done.code == 0, done.err
    if how != "--apply":
        tool(*how.split(), write("fix.patch", done.out).resolve(), cwd="include")
    include = f"{newline}#include <lib/export.h>{newline}".encode()
    after = header.read_bytes()
    assert after.replace(b"LIB_API ", b"").replace(include, b"", 1) == before
    assert after.count(b"LIB_API") == len(marked) + 2
    assert run(*command).out == ""

    assert build_and_link().returncode == 0
    assert run("check", "build", "-c", "use.dll").code == 0


def test_c_library_for_x86(here):
    (here / "build").mkdir()
    write("include/export.h", EXPORT)
    declarations = "int plain(void); int __stdcall called(int); extern int data; int _own(void);"
    write("include/lib.h", f'#include "export.h"\nLIB_API int anchor(void);\n{declarations}\n')
    bodies = (
        "int anchor(void)",
        "int plain(void)",
        "int __stdcall called(int n)",
        "int _own(void)",
    )
    write("lib.c", '#include "lib.h"\nint data;' + "".join(f"{b} {{ return 0; }}" for b in bodies))
    write("use.c", '#include "lib.h"\nint use(void) { return plain() + called(data) + _own(); }')

    def links():
        link("build/lib.dll", compile_file("lib.c", "/Iinclude", "/DBUILDING", machine="x86"))
        user = compile_file("use.c", "/Iinclude", machine="x86")
        return link("use.dll", "/opt:noref", user, "build/lib.lib", check=False)

    log = write("link.log", links().stderr)
    done = run("fix", "build", "-c", log, "--headers", "include", "--apply")
    assert done.code == 0, done.err
    assert links().stderr == ""


def test_samples(here):
    shutil.copytree(SAMPLES / "v2", here, dirs_exist_ok=True)

    def build():
        for name, libraries in (("core", []), ("io", ["bin/geo_core.lib"])):
            compiled = compile_file(
                f"src/{name}.cpp", "/Iinclude", f"/DGEO_BUILDING_{name.upper()}"
            )
            link(f"bin/geo_{name}.dll", compiled, *libraries)
        plugin = compile_file(SAMPLES / "extension/plugin.cpp", "/Iinclude")
        return link("plugin.dll", plugin, *here.glob("bin/*.lib"), check=False)

    log = write("link.log", build().stderr)
    assert run_json("explain", log, "bin", "--headers", "include").causes == ["not-annotated"] * 2
    macros = write("m.toml", re.sub(r"(?s)\[\[require.*", "", PLUGIN_MANIFEST.read_text()))
    assert run("fix", "bin", "-m", macros, "-c", log, "--headers", "include", "--apply").code == 0
    assert build().returncode == 0
    assert run("check", "bin", "-c", "plugin.dll").code == 0


@pytest.mark.parametrize("name", [*MENDED, *DECLINED])
def test_exit_0_means_that_it_links(here, name):
    kind = (MENDED | DECLINED)[name]
    (here / "build").mkdir()
    files = {
        "export.h": EXPORT,
        "first.h": "",
        "lib.h": f'#pragma once\n#include "export.h"\nLIB_API int anchor();\n{kind.header}\n',
    }
    headers = {write(f"include/{n}", text): text for n, text in (files | dict(kind.files)).items()}
    # No runtime is linked.
    runtime = (
        "void operator delete(void*, size_t) noexcept {} void operator delete(void*) noexcept {}"
    )
    runtime += ' extern "C" int _purecall() { return 0; }'
    runtime += ' extern "C" void* memset(void* to, int, size_t) { return to; }'
    source = f"int anchor_data; int anchor() {{ return 0; }} {kind.source} {runtime}"
    write(
        "lib.cpp",
        f'#include "first.h"\n#include "lib.h"\n__declspec(dllexport) void d() {{}} {source}',
    )
    before, _, expression = kind.use.rpartition("|")
    user = f"__declspec(dllexport) int use() {{ return {expression}; }}"
    includes = [before, '#include "lib.h"'] if "#" in before else ['#include "lib.h"', before]
    write("use.cpp", "\n".join([*includes, user, runtime]))

    def links():
        link("build/lib.dll", compile_file("lib.cpp", "/Iinclude", "/DBUILDING"))
        return link("use.dll", compile_file("use.cpp", "/Iinclude"), "build/lib.lib", check=False)

    failed = links()
    assert failed.returncode
    log = write("link.log", failed.stderr)
    advice = run("explain", log, "build", "--headers", "include").prose
    done = run("fix", "build", "-c", log, "--headers", "include", "--apply")
    if done.code == 0:
        assert links().stderr == ""
    assert done.code == (0 if name in MENDED else 1), done.err
    assert ("dllaudit fix" in advice) == (name in MENDED)
    if name in DECLINED:
        assert {path: path.read_text() for path in headers} == headers
