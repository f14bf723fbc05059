"""The reader of Linux binaries, and the messages for those of other systems."""

import re

import pytest

from dllaudit.formats.elf import read_elf
from tests.support import forge, packing
from tests.support.cli import PLUGIN, V1, run, write
from tests.support.forge_elf import MACH_O, THREAD_LOCAL, WEAK, Import, shared_object
from tests.support.toolchain import tool

FORGED = shared_object(
    ["f", Import("w", WEAK), Import("t", THREAD_LOCAL), Import("v", library="libv.so.1")],
    needed=["liba.so"],
    defined=["own"],
    soname="libown.so.2",
)


def test_what_was_forged_is_read_back():
    found = read_elf(FORGED)
    assert (found.soname, found.needed) == ("libown.so.2", ["liba.so", "libv.so.1"])
    assert found.imports == [("f", None, False), ("t", None, True), ("v", "libv.so.1", False)]
    assert "own" in found.defined


@pytest.mark.toolchain
def test_llvm_reads_the_forged_file_alike(here):
    listed = tool("llvm-nm-19", "-D", write("a.so", FORGED)).stdout
    assert sorted(re.findall(r"(\w) (\S+)\n", listed)) == [
        *[("N", "own"), ("U", "f"), ("U", "t"), ("U", "v@V1"), ("w", "w")]
    ]


@pytest.mark.toolchain
@pytest.mark.parametrize("machine", ["x86_64", "i686", "aarch64", "powerpc64"])
@pytest.mark.parametrize("program", [False, True])
def test_imports_of_linked_files(here, machine, program):
    """A program gets a copy of each variable that it imports, and so seems to define it."""
    build = ["clang-19", f"--target={machine}-linux-gnu", "-nostdlib", "-fuse-ld=lld"]
    write("kit.c", "int made = 1; __thread int mine; int area(void) { return 1; }")
    tool(*build, "-shared", "-fPIC", "kit.c", "-o", "libkit.so")
    write(
        "use.c",
        "extern int made; extern __thread int mine; int area(void); int spare(void) "
        "__attribute__((weak)); int _start(void) { return made + mine + area() + spare(); }",
    )
    kind = ["-fno-pic", "-no-pie"] if program else ["-shared", "-fPIC"]
    tool(*build, *kind, "use.c", "libkit.so", "-o", "use")
    found = read_elf((here / "use").read_bytes())
    imports = {name: is_tls for name, _, is_tls in found.imports if "tls_get_addr" not in name}
    assert imports == {"made": False, "mine": True, "area": False}
    assert (found.needed, found.is_64_bit) == (["libkit.so"], machine != "i686")


AS_BUILD = [["exports"], ["find", "f"], ["budget"], ["deps"], ["check", "-c", PLUGIN], ["diff", V1]]
ANYWHERE = [*AS_BUILD, ["check", V1, "-c"], ["check", V1, "-m"], ["capture"], ["explain"]]


@pytest.mark.parametrize(
    ("data", "words", "command"),
    [
        *((FORGED, "an ELF file, built for Linux", command) for command in AS_BUILD),
        *((MACH_O, "a Mach-O file, built for macOS", command) for command in ANYWHERE),
        (b"\xca\xfe\xba\xbe\0\0\0\x02" + bytes(40), "a Mach-O file", ["exports"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_binary_of_another_system_is_named(here, data, words, command):
    done = run(*command, write("libkit.so", data))
    assert done.code == 2
    assert f"libkit.so: it is {words}" in " ".join(done.err.split())


@pytest.mark.parametrize(
    ("data", "words", "command"),
    [
        (FORGED, "an ELF file", ["exports"]),
        (MACH_O, "a Mach-O file", ["exports"]),
        (MACH_O, "a Mach-O file", ["check", V1, "-c"]),
    ],
    ids=["linux", "macos", "macos-consumer"],
)
def test_wheel_of_another_system_is_named(here, data, words, command):
    done = run(*command, write("kit.whl", packing.zipped({"kit/libkit.1": data})))
    assert done.code == 2
    assert f"libkit.1: it is {words}" in " ".join(done.err.split())


def test_java_class_is_no_mach_o_file(here):
    done = run("exports", write("A.class", b"\xca\xfe\xba\xbe\0\0\0\x41" + bytes(40)))
    assert "it is not a DLL" in done.err


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (FORGED[:200], "truncated or damaged ELF file"),
        (shared_object(kind=1), "not linked"),
        (forge.archive([(shared_object(kind=1), ["f"])]), "an ELF file"),
    ],
    ids=["cut", "object", "archive"],
)
def test_unusable_consumer_is_one_error(here, data, words):
    done = run("check", V1, "-c", write("ext", data))
    assert done.code == 2
    assert words in " ".join(done.err.split())
