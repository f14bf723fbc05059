"""What the linker's errors mean: its codes, well-known files, and the settings that must agree."""

import re
from functools import cache
from typing import NamedTuple

from dllaudit.model.paths import base_name
from dllaudit.windows.table import read_groups, read_toml

RUNTIME = "RuntimeLibrary"
DEBUG_LEVEL = "_ITERATOR_DEBUG_LEVEL"

# The settings that MSVC's headers record in objects, and the flags behind them.
_FLAGS = {
    (RUNTIME, "MD_DynamicRelease"): "/MD",
    (RUNTIME, "MDd_DynamicDebug"): "/MDd",
    (RUNTIME, "MT_StaticRelease"): "/MT",
    (RUNTIME, "MTd_StaticDebug"): "/MTd",
    (DEBUG_LEVEL, "0"): "the default of /MD and /MT",
    (DEBUG_LEVEL, "1"): "/D_ITERATOR_DEBUG_LEVEL=1",
    (DEBUG_LEVEL, "2"): "the default of /MDd and /MTd",
    ("_COROUTINE_ABI", "1"): "<experimental/coroutine>",
    ("_COROUTINE_ABI", "2"): "<coroutine>",
    ("_MSC_VER", "1600"): "Visual Studio 2010",
    ("_MSC_VER", "1700"): "Visual Studio 2012",
    ("_MSC_VER", "1800"): "Visual Studio 2013",
    ("_MSC_VER", "1900"): "Visual Studio 2015 or later",
}
_SANITIZER = (
    "Compile every input with `/fsanitize=address` or none, or define "
    "`_DISABLE_{}_ANNOTATION` in those that have it."
)
# It has every key that microsoft/STL records with `#pragma detect_mismatch`.
_ADVICE = {
    RUNTIME: "Compile every input with the same one of /MD, /MDd, /MT and /MTd. In CMake that is "
    "`CMAKE_MSVC_RUNTIME_LIBRARY`, and in Visual Studio C/C++ > Code Generation > Runtime Library.",
    DEBUG_LEVEL: "Link Debug libraries into a Debug build, and Release libraries into a Release "
    "build. If they are, take out the stray definition of `_DEBUG` or `_ITERATOR_DEBUG_LEVEL`.",
    "_MSC_VER": "Rebuild the older input with this toolset, or get its build for it. Static "
    "libraries mix only from Visual Studio 2015 on.",
    "annotate_string": _SANITIZER.format("STRING"),
    "annotate_vector": _SANITIZER.format("VECTOR"),
    "annotate_optional": _SANITIZER.format("OPTIONAL"),
    "_COROUTINE_ABI": "Use <coroutine> in every input, or <experimental/coroutine> with `/await` "
    "in every input.",
    "_CRT_STDIO_ISO_WIDE_SPECIFIERS": "Define `_CRT_STDIO_ISO_WIDE_SPECIFIERS` in all or in none.",
}
_ANY_SETTING = (
    "A header records this with `#pragma detect_mismatch`. Find the name there, and compile every "
    "input with the same version of that header and the same macros."
)
_RUNTIME_LIBRARIES = {
    "/MD": ("msvcrt", "msvcprt", "ucrt", "vcruntime"),
    "/MDd": ("msvcrtd", "msvcprtd", "ucrtd", "vcruntimed"),
    "/MT": ("libcmt", "libcpmt", "libucrt", "libvcruntime"),
    "/MTd": ("libcmtd", "libcpmtd", "libucrtd", "libvcruntimed"),
}


def flag_for(key: str, value: str) -> str:
    flag = _FLAGS.get((key, value))
    return f"{value} ({flag})" if flag else value


def advice_for_setting(key: str) -> str:
    return _ADVICE.get(key, _ANY_SETTING)


def runtime_flag_of(library: str) -> str | None:
    """The flag that makes an object ask for this library, if it is one of the runtime's."""
    stem = base_name(library).lower().removesuffix(".lib")
    return next((flag for flag, stems in _RUNTIME_LIBRARIES.items() if stem in stems), None)


class KnownFile(NamedTuple):
    """A row of `libraries.toml`: a file that linkers often fail to open."""

    what: str
    advice: str
    names: str = ""
    path: str = ""
    gnu: bool = False
    sdk: bool = False


def known_file(path: str) -> KnownFile | None:
    """The well-known file at this path, which a linker could not open."""
    path = path.replace("\\", "/").lower()
    name = base_name(path)
    for row in _rows():
        fits = re.fullmatch(row.path, path) if row.path else re.fullmatch(row.names, name)
        if (fits and not row.gnu) or (row.sdk and name in _sdk_libraries()):
            return row
    return None


def known_gnu_library(name: str) -> KnownFile | None:
    """The well-known library with this name after `-l`."""
    return next((row for row in _rows() if row.gnu and re.fullmatch(row.names, name.lower())), None)


@cache
def _rows() -> list[KnownFile]:
    return [KnownFile(**row) for row in read_toml("libraries")["file"]]


@cache
def _sdk_libraries() -> set[str | None]:
    return {library for (_, library, _), _ in read_groups("windows")}


class Meaning(NamedTuple):
    """A row of `link_errors.toml`."""

    what: str
    advice: str


@cache
def meanings() -> dict[str, Meaning]:
    """What the rarer errors of the linker mean, by link.exe's code."""
    rows = read_toml("link_errors")["error"]
    return {code: Meaning(row["what"], row["advice"]) for row in rows for code in row["codes"]}
