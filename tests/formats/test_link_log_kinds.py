"""Each kind of message. Those of lld-link 19 and GNU ld are as these print them."""

# ruff: noqa: E501 (a message stays on its line)

import pytest

from dllaudit.formats.link_log import read_link_log
from dllaudit.model.messages import CutOff

LLD = "lld-link: error: "
LD = "C:/mingw/bin/ld.exe: "
CRC = "use.obj : error LNK2019: unresolved external symbol crc referenced in function main\n"
F = '"int __cdecl f(int)" (?f@@YAHH@Z)'
LOCAL = "LINK : warning LNK4217: symbol 'crc' defined in 'a.lib(c.obj)' is imported by 'b.obj' in function 'main'\n"
# A message, and its kind, subject, source, other, value and other value.
MESSAGES = {
    f"a b\\u.lib(u.obj) : error LNK2001: unresolved external symbol {F}": r"unresolved|?f@@YAHH@Z|a b\u.lib(u.obj)",
    "Error\tLNK2001\tunresolved external symbol crc\tapp\tC:\\u.obj\t1": r"unresolved|crc|C:\u.obj",
    "u.obj : error LNK2019: unresolved external symbol #crc (EC Symbol) referenced in function #m (EC Symbol)": "unresolved|crc|u.obj",
    'u.obj : error LNK2001: unresolved external symbol "int __cdecl f(int)" (?f@@$$hYAHH@Z) (EC Symbol)': "unresolved|?f@@YAHH@Z|u.obj",
    f"b.obj : error LNK2005: {F} already defined in a.lib(a.obj)": "duplicate|?f@@YAHH@Z|b.obj|a.lib(a.obj)",
    "b.obj : error LNK2005: ya se definió crc en a.obj": "duplicate|crc|b.obj|a.obj",
    "a.lib(a.obj) : fatal error LNK1112: module machine type 'X86' conflicts with target machine type 'x64'": "machine|a.lib|a.lib(a.obj)||x86|x64",
    "LINK : fatal error LNK1104: cannot open file 'C:\\Program.obj'": r"cannot-open|C:\Program.obj",
    "a long line of other output, which is longer than the next\nLINK : fatal error LNK1104: cannot open file\n  'a.lib'": "cannot-open|a.lib",
    "LINK : fatal error LNK1181: impossible d'ouvrir le fichier en entrée 'a b.lib'": "cannot-open|a b.lib",
    "LINK : fatal error LNK1104: 无法打开文件“geo.lib”": "cannot-open|geo.lib",
    "LINK : fatal error LNK1104: 无法打开文件“geo.lib”".encode("gbk").decode(
        "cp1252"
    ): "cannot-open|geo.lib",
    "C:\\b\\geo.dll : fatal error LNK1107: invalid or corrupt file: cannot read at 0x2F8": r"invalid-file|C:\b\geo.dll",
    "a.lib(a.obj) : error LNK2038: mismatch detected for 'K': value '0' doesn't match value '2' in m.cpp.obj": "mismatch|K|a.lib(a.obj)|m.cpp.obj|0|2",
    "a.obj : error LNK2038: 检测到“K”的不匹配项: 值“0”不匹配值“2”(m.obj 中)": "mismatch|K|a.obj|m.obj|0|2",
    "LINK : warning LNK4098: defaultlib 'LIBCMT' conflicts with use of other libs; use /NODEFAULTLIB:library": "default-library|LIBCMT",
    LOCAL: "imported-local|crc|b.obj|a.lib(c.obj)",
    "LINK : warning LNK4286: symbol '?f@@YAHH@Z (int __cdecl f(int))' defined in 'c.obj' is imported by 'b.obj'": "imported-local|?f@@YAHH@Z|b.obj|c.obj",
    "b.obj : warning LNK4049: locally defined symbol crc imported": "imported-local|crc|b.obj",
    "LINK : fatal error C1047: The object or library file 'a.lib' was created by a different version of the compiler than other objects like 'm.obj'\nLINK : fatal error LNK1257: code generation failed": "compiler-version|a.lib|a.lib|m.obj",
    "fatal error C1900: Il mismatch between 'P1' version '20190715' and 'P2' version '20180423'": "compiler-version||||20190715|20180423",
    f"{LLD}undefined symbol: crc (EC symbol)\n>>> referenced by a.c:2\n>>>               a.lib(a.obj):(run)": "unresolved|crc|a.lib(a.obj)",
    f"{LLD}<root>: undefined symbol: crc": "undefined-export|crc",
    f"{LLD}<root>: undefined symbol: mainCRTStartup": "unresolved|mainCRTStartup",
    f"{LLD}duplicate symbol: crc\n>>> defined at a.c:2\n>>>            a.obj\n>>> defined at c.lib(c.obj)": "duplicate|crc|c.lib(c.obj)|a.obj",
    f"{LLD}/failifmismatch: mismatch detected for 'K':\n>>> a.obj has value 0\n>>> b.obj has value 2": "mismatch|K|b.obj|a.obj|2|0",
    "lld-link: warning: a.obj: locally defined symbol imported: int __cdecl f(int) (defined in c.obj) [LNK4217]": "imported-local|int __cdecl f(int)|a.obj|c.obj",
    f"{LLD}x.lib(x.obj): machine type x86 conflicts with x64": "machine|x.lib|x.lib(x.obj)||x86|x64",
    f"{LLD}could not open 'no.lib': No such file or directory": "cannot-open|no.lib",
    f"{LLD}cannot open output file no/x.dll: No such file or directory": "cannot-open|no/x.dll",
    f"{LLD}j.lib: unknown file type": "invalid-file|j.lib",
    "lld: error: unable to find library -lfoo": "cannot-open|-lfoo",
    f"{LD}libh.a(h.o):g.c:(.text+0xc): undefined reference to `__imp_w'": "unresolved|w|libh.a(h.o)",
    f"{LD}C:/g.o: in function `r':\nC:/g.c:1: undefined reference to `q'": "unresolved|q|C:/g.o",
    f"{LD}h.o:g.c:(.text+0x0): multiple definition of `r'; g.o:g.c:(.text+0x0): first defined here": "duplicate|r|h.o|g.o",
    f"{LD}cannot export crc: symbol not defined": "undefined-export|crc",
    f"{LD}cannot find -lfoo: No such file or directory": "cannot-open|-lfoo",
    "/usr/bin/ld:j.lib: file format not recognized; treating as linker script": "invalid-file|j.lib",
    f"{LD}i386 architecture of input file `x.obj' is incompatible with i386:x86-64 output": "machine|x.obj|x.obj||x86|x64",
}
PREFIXES = [
    "",
    "12>",
    "  = note: ",
    "      ",
    "[build] ",
    "2025-01-02T03:04:05.678Z ##[error]",
    "#9 1.5 ",
    "win\tBuild\t2025-01-02T03:04:05Z ",
]


@pytest.mark.parametrize("message", MESSAGES, ids=range(len(MESSAGES)))
def test_message(message):
    for prefix in PREFIXES:
        log = read_link_log("".join(f"{prefix}{line}\r\n" for line in message.split("\n")))
        (found,) = log.failures or log.warnings
        facts = found.kind, found.subject, found.source, found.other, found.value, found.other_value
        assert "|".join(map(str, facts)).rstrip("|") == MESSAGES[message]


@pytest.mark.parametrize(
    "line",
    [
        "CMake Warning: USE_FOO conflicts with xnnpack",
        "fatal: could not open 'config': No such file or directory",
        "find: cannot find the folder",
        "note: we cannot export this yet",
        f"{LD}warning: cannot find entry symbol start; defaulting to 1000",
        "cl : link with /ignore:4217 to silence LNK4217",
    ],
)
def test_other_output(line):
    log = read_link_log(f"{line}\nBuild succeeded.\n")
    assert (log.failures, log.warnings) == ((), ())


def test_warnings_count_only_in_a_link_that_failed():
    assert read_link_log(LOCAL).failures == ()
    assert [f.is_warning for f in read_link_log(LOCAL + CRC).failures] == [True, False]
    strict = read_link_log(f"{LOCAL}LINK : error LNK1218: warning treated as error")
    assert [f.is_warning for f in strict.failures] == [False]


@pytest.mark.parametrize(
    ("ending", "cut_off"),
    [
        ("a.exe : fatal error LNK1120: 1 unresolved externals", None),
        ("a.exe : fatal error LNK1120: 3 unresolved externals", CutOff("link", 2, 3, 1)),
        (f"a.exe : fatal error LNK1120: 1 x\n{CRC}b.exe : fatal error LNK1120: 1 x", None),
        (
            "a.exe : fatal error LNK1120: 1 x\nb.exe : fatal error LNK1120: 1 x",
            CutOff("link", 2, 2, 1),
        ),
        (
            f"{LLD}too many errors emitted, stopping now (use /errorlimit:0 to see all errors)",
            CutOff("lld", 2),
        ),
        ('b.obj : error LNK2001: unresolved external symbol "int __cde', CutOff("link", 2)),
        ("fatal error: too many errors emitted, stopping now [-ferror-limit=]", None),
        (f"{LD}g.o:g.c:(.text+0x2f): more undefined references to `crc' follow", None),
    ],
)
def test_cut_off(ending, cut_off):
    assert read_link_log(CRC + ending).cut_off == cut_off
