"""Directives, weak symbols, mixed libraries and .def files against the verdict of lld-link."""

import re
from pathlib import Path

import pytest

from dllaudit.formats.import_library import read_import_tables
from dllaudit.formats.module_definition import read_module_definition
from dllaudit.inputs.builds.load import load_build
from dllaudit.names.selector import exact_selector
from dllaudit.settings import Settings
from tests.support import forge_linking
from tests.support.cli import run, run_json, write
from tests.support.toolchain import compile_text, library, link, llvm_exports, offered_names, tool

pytestmark = [pytest.mark.toolchain, pytest.mark.usefixtures("here")]

SOURCE = 'extern "C" { API int f() { return 1; } API int g() { return 2; } API int d = 3; }'


def assert_same_verdict(build, objects, links):
    """`links` keeps a variant from failing, or passing, for a reason other than the one meant."""
    linked = link("out.dll", *objects, build, "/safeseh:no", check=False)
    assert (linked.returncode == 0) == links, linked.stderr
    done = run("check", build, *(part for path in objects for part in ("-c", path)))
    assert done.code == (0 if links else 1), done.out + done.err


@pytest.mark.parametrize(
    ("wanted", "directives", "links"),
    [
        ("f", "/include:g", True),
        ("f", "/include:gone", False),
        ("f", '-INCLUDE:"gone"', False),
        ("f", "/include:d", False),
        ("f", "/include:__imp_d", True),
        ("f", "/export:g", True),
        ("f", "/export:gone", False),
        ("f", "/export:gone=own", True),
        ("f", '-export:"own=gone",@7,NONAME', False),
        ("f", "/export:gone=other.gone", True),
        ("hook", "/alternatename:hook=own", True),
        ("hook", '-AlternateName:"hook=g"', True),
        ("hook", "/alternatename:hook=gone", False),
        ("hook", "/alternatename:hook=d", False),
        ("hook", "/alternatename:hook=step /alternatename:step=own", True),
        ("g", "/alternatename:g=gone", True),
        ("f", "/alternatename:unused=gone", True),
        ("f", "/include:hook /alternatename:hook=own", True),
        ("__imp_hook", "/alternatename:__imp_hook=__imp_g", True),
    ],
)
def test_directives(wanted, directives, links):
    library("a", SOURCE)
    source = f"int f(void), {wanted}(void); API int use() {{ return f() + {wanted}(); }}"
    caller = compile_text("caller.c", source)
    other = write("other.obj", forge_linking.obj(["own"], directives=directives))
    assert_same_verdict("a.lib", [caller, other], links)


def test_directives_as_the_compiler_writes_them():
    library("a", SOURCE)
    source = """
        #pragma comment(linker, "/include:gone")
        #pragma comment(lib, "some lib")
        #pragma detect_mismatch("level", "2")
    """
    assert_same_verdict("a.lib", [compile_text("use.cpp", source)], False)


@pytest.mark.parametrize(
    ("source", "missing"),
    [
        ("int f(); USE int g(); API int use() { return f() + g(); }", []),
        ("int f(); int gone(); API int use() { return f() + gone(); }", ["gone"]),
        ("int f(); int gone(); void *table[] = {(void *)f, (void *)gone};", ["gone"]),
        ("USE int f(); API int use(int (*call)()) { return f() + call(); }", []),
        ('int f(); extern "C++" int h(int); API int use() { return f() + h(1); }', ["?h@@YAHH@Z"]),
        ("int f(); __attribute__((weak)) int hook() { return f(); }", []),
    ],
)
def test_arm64ec_needs_what_the_same_source_needs_on_x64(source, missing):
    """lld-link 19 takes ARM64EC's exit thunks for definitions, so it is asked about x64."""
    library("a", SOURCE)
    text = f'extern "C" {{ {source} }}'
    assert_same_verdict("a.lib", [compile_text("x64.cpp", text)], not missing)
    done = run_json("check", "a.lib", "-c", compile_text("ec.cpp", text, machine="arm64ec"))
    assert [r["symbol"] for r in done.json["results"] if r["status"] != "ok"] == missing
    assert done.code == len(missing)


@pytest.mark.parametrize("machine", ["x64", "x86"])
@pytest.mark.parametrize(
    ("source", "links"),
    [
        ("int old_f(void); API int use() { return old_f(); }", True),
        ("USE int old_f(void); API int use() { return old_f(); }", True),
        ("USE extern int old_d; API int use() { return old_d; }", True),
        ("extern int old_d; API int use() { return old_d; }", False),
        ("extern int c; API int use() { return c; }", True),
        ("USE extern int c; API int use() { return c; }", True),
        ("extern int d; API int use() { return d; }", False),
    ],
)
def test_aliases_and_constants(machine, source, links):
    write("a.def", "LIBRARY a.dll EXPORTS f d DATA c CONSTANT old_f == f old_d == d DATA")
    target = {"x64": "i386:x86-64", "x86": "i386"}[machine]
    tool("llvm-dlltool-19", "-m", target, "-d", "a.def", "-l", "a.lib")
    assert_same_verdict("a.lib", [compile_text("use.c", source, machine=machine)], links)


@pytest.mark.parametrize("flags", [[], ["-flto"]], ids=["plain", "lto"])
def test_ordinary_objects(flags):
    library("a", SOURCE)
    source = "static int hidden(void) { return 1; } int helper(void) { return hidden(); }"
    tool("llvm-lib-19", "/out:mixed.lib", "a.lib", compile_text("helper.c", source, *flags))
    (module,) = load_build("mixed.lib", Settings()).modules
    for name, links in (("helper", True), ("hidden", False)):
        linked = link("out.dll", "mixed.lib", "/machine:x64", f"/include:{name}", check=False)
        assert (linked.returncode == 0) == links
        assert bool(module.select_linked_in(exact_selector(name))) == links


@pytest.mark.parametrize("name", ["old_f", "older_f", "c", "old_d", "d", "dangling"])
def test_forged_library(name):
    source = write("use.obj", forge_linking.obj(directives=f"/include:{name}"))
    links = name in ("old_f", "older_f", "c")
    assert_same_verdict(write("a.lib", forge_linking.mixed_library()), [source], links)


def test_views_of_an_arm64x_library():
    write("native.def", "LIBRARY a.dll EXPORTS both native")
    write("ec.def", "LIBRARY a.dll EXPORTS both emulated ?h@@YAXXZ d DATA")
    tool(
        "llvm-lib-19", "/machine:arm64x", "/def:ec.def", "/defarm64native:native.def", "/out:a.lib"
    )
    (table,) = read_import_tables(Path("a.lib").read_bytes())
    assert {view.machine: {offer.link_name for offer in view.offers} for view in table.views} == {
        "arm64": {"both", "native"},
        "arm64ec": {"both", "emulated", "?h@@YAXXZ", "d"},
    }


def test_forged_arm64x_dll_is_one_to_llvm():
    path = write("a.dll", forge_linking.arm64x_dll(["native"], ["emulated"]))
    assert llvm_exports(path) == {(1, "native")}
    assert "COFF-ARM64X" in tool("llvm-readobj-19", path).stdout


@pytest.mark.parametrize(
    "text",
    [
        "LIBRARY a EXPORTS f g",
        'EXPORTS "f" @ 5 ; g\nLIBRARY a\nEXPORTS\nd\nDATA',
        "LIBRARY a BASE=268435456 EXPORTS other\n=\nf @9 g @3 NONAME HEAPSIZE 1,2 VERSION 1.2",
        'LIBRARY a EXPORTS "DATA"=f "a b"=g d CONSTANT PRIVATE',
        "LIBRARY a EXPORTS g f EXPORTAS other",
    ],
)
def test_definition_files(text):
    source = compile_text("a.c", "int f() { return 1; } int g() { return 2; } int d = 3;")
    link("a.dll", source, f"/def:{write('a.def', text)}")
    exports = read_module_definition(text).exports
    ordinals = {name: ordinal for ordinal, name in llvm_exports("a.dll")}
    assert set(ordinals) == {None if "NONAME" in e.attributes else e.name for e in exports}
    assert {e.ordinal for e in exports} <= {None, *ordinals.values()}
    assert run("check", "a.dll", "a.lib", "-c", "a.def").code == 0


def test_definition_file_as_dlltool_reads_it():
    text = "LIBRARY a.dll EXPORTS f one == two three EXPORTAS four d DATA"
    tool("llvm-dlltool-19", "-m", "i386:x86-64", "-d", write("a.def", text), "-l", "a.lib")
    assert offered_names("a.lib") == {"f", "one", "three", "d"}
    imported = re.findall(r"Export name: (.*)", tool("llvm-readobj-19", "a.lib").stdout)
    assert {export.name for export in read_module_definition(text).exports} == set(imported)
