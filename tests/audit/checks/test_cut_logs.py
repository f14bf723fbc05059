"""No command claims more than a log that was cut short can show."""

import pytest

from tests.support import forge
from tests.support.cli import run, run_json, write

LOG = """\
lld-link: error: undefined symbol: __declspec(dllimport) crc
>>> referenced by use.obj:(main)

"""
LIMIT = (
    "lld-link: error: too many errors emitted, stopping now (use /errorlimit:0 to see all errors)"
)
HEADER = "#define KIT_API __declspec(dllexport)\nKIT_API int other(void);\nint crc(void);\n"


@pytest.fixture(autouse=True)
def files(here):
    write("has/kit.dll", forge.dll(["crc"]))
    write("lacks/kit.dll", forge.dll(["other"]))
    write("include/kit.h", HEADER)
    write("kit.toml", 'schema = 1\n[macros."kit.dll"]\nname = "KIT_API"\n')


@pytest.mark.parametrize(
    ("command", "whole_code", "cut_code"),
    [
        ("explain link.log lacks", 1, 1),
        ("check has -c link.log", 0, 1),
        ("capture link.log --provider has", 0, 0),
        ("fix lacks -c link.log -m kit.toml --headers include", 0, 1),
    ],
)
@pytest.mark.parametrize("is_cut", [False, True])
def test_each_command_says_so(command, whole_code, cut_code, is_cut):
    write("link.log", LOG + LIMIT if is_cut else LOG)
    done = run(*command.split())
    assert done.code == (cut_code if is_cut else whole_code), done.out + done.err
    for words in ("log-cut-off", "/errorlimit:0"):
        assert (words in done.out + done.err) == is_cut


def test_last_line_alone():
    write("link.log", "a.exe : fatal error LNK1120: 7 unresolved externals\n")
    done = run_json("explain", "link.log", "has")
    assert (done.code, done.rules) == (1, ["log-cut-off"])
    assert "7 unresolved symbols" in done.json["findings"][0]["message"]


def test_korean_names_that_cannot_be_parted():
    write(
        "link.log",
        "a.obj : error LNK2019: crcrun 함수에서 참조되는 확인할 수 없는 외부 기호\n".encode(),
    )
    assert "VSLANG=1033" in run("explain", "link.log", "has").out


def test_good_build():
    warning = "LINK : warning LNK4098: defaultlib 'LIBCMT' conflicts with use of other libs"
    write("build.log", f"-- USE_A conflicts with xnnpack\n{warning}\nBuild succeeded.\n")
    assert run("explain", "build.log", "has").code == 2
