"""Builds one row of cases.toml in the working folder, and leaves its log in link.log."""

import re
from pathlib import Path

from tests.support.cli import write
from tests.support.toolchain import compile_file, link, tool

MACROS = ["/DAPI=__declspec(dllexport)", "/DUSE=__declspec(dllimport)", "/Iinclude"]
MINGW = "x86_64-w64-mingw32-"
UNDEFINED = re.compile(r"undefined symbol: (\S+)\n>>> referenced by (\S+?)(?::\((\S+)\))?\n")


def as_link_exe_names(symbol):
    name = symbol.removeprefix("__imp_")
    if not name.startswith("?"):
        return symbol
    readable = tool("llvm-undname-19", name).stdout.splitlines()[1].replace(", ", ",")
    if name != symbol:
        readable = f"__declspec(dllimport) {readable}"
    return f'"{readable}" ({symbol})'


def failed_lld(*inputs):
    done = link("app.dll", "/opt:noref", *inputs, check=False)
    assert done.returncode, "The link was meant to fail."
    return done.stderr


def failed_link_exe(code, inputs):
    """link.exe's wording around the names that lld-link really missed."""
    output = failed_lld("/demangle:no", *inputs)
    missing = UNDEFINED.findall(output)
    assert missing, output
    assert len(missing) == output.count("undefined symbol:"), output
    lines = []
    for symbol, source, caller in missing:
        line = f"{source} : error {code}: unresolved external symbol {as_link_exe_names(symbol)}"
        if code == "LNK2019":
            line += f" referenced in function {as_link_exe_names(caller)}"
        lines.append(line)
    lines.append(f"app.exe : fatal error LNK1120: {len(missing)} unresolved externals")
    return "\n".join(lines) + "\n"


def run_step(verb, *words):
    """Returns what the step adds to the log."""
    match verb:
        case "cc":
            compile_file(*words, *MACROS)
        case "cc32":
            compile_file(*words, *MACROS, machine="x86")
        case "dll":
            Path(words[0]).parent.mkdir(parents=True, exist_ok=True)
            link(*words)
        case "lib":
            Path(words[0]).parent.mkdir(parents=True, exist_ok=True)
            tool("llvm-lib-19", f"/out:{words[0]}", *words[1:])
        case "ar":
            Path(words[0]).parent.mkdir(parents=True, exist_ok=True)
            tool(f"{MINGW}ar", "rcs", *words)
        case "gcc":
            tool(f"{MINGW}gcc", "-Iinclude", *words)
        case "fail-gcc":
            done = tool(f"{MINGW}gcc", "-Iinclude", *words, check=False)
            assert "undefined reference" in done.stderr, done.stderr
            return done.stderr
        case "fail-ld.lld":
            done = tool("ld.lld-19", "-m", "i386pep", *words, check=False)
            assert "undefined symbol" in done.stderr, done.stderr
            return done.stderr.replace("ld.lld-19", "ld.lld")
        case "fail-lld":
            log = failed_lld(*words)
            assert "undefined symbol" in log, log
            return log.replace("lld-link-19", "lld-link")
        case "LNK2001" | "LNK2019":
            return failed_link_exe(verb, words)
        case _:
            raise ValueError(f"Unknown step: {verb}")
    return ""


def build(case):
    for name, text in case.get("files", {}).items():
        write(name, text + "\n")
    log = case.get("log", "")
    log += "".join(run_step(*step.split()) for step in case.get("steps", []))
    assert log, "The case has no log."
    write("link.log", log.rstrip("\n") + "\n")
    for word in case["command"].split()[2:]:
        assert word.startswith("-") or Path(word).exists(), f"{word} was not built."
