"""Tells the DLLs of Windows, of the VC runtime and of Python by their names, in any letter case."""

import re
from collections.abc import Iterable
from functools import cache

from dllaudit.model.build import dll_matches
from dllaudit.windows.table import read_groups

_API_SET_PREFIXES = ("api-ms-", "ext-ms-")
# The stable ABI or one version; then free-threaded, then a debug build.
_PYTHON_DLL = re.compile(r"python3\d{0,2}t?(?:_d)?\.dll")
_OLDER_VC_RUNTIME = re.compile(r"(?:msvc[mpr]|vcomp|vccorlib)\d{2,3}\.dll")
_GCC_RUNTIME = re.compile(
    r"lib(?:gcc_s_[a-z0-9]+|stdc\+\+|winpthread|gfortran|quadmath|gomp|atomic|ssp)-\d+\.dll"
)
_STANDARD_LIBRARY = re.compile(r"msvc[pr]|vcruntime|ucrtbase|(?:lib)?(?:std)?c\+\+")


def is_windows_dll(name: str) -> bool:
    """Whether it is a file that comes with Windows. An API set is no file."""
    return name.lower() in _dlls("windows") or is_known_dll(name)


def is_api_set(name: str) -> bool:
    return name.lower().startswith(_API_SET_PREFIXES)


def is_known_dll(name: str) -> bool:
    """Whether it is a KnownDLL, which comes from System32 whatever lies beside the program."""
    return name.lower() in _dlls("known")


def known_dlls() -> frozenset[str]:
    return _dlls("known")


def is_ucrt_dll(name: str) -> bool:
    """Whether it is the Universal C Runtime, or one of the API sets that lead to that."""
    return name.lower() == "ucrtbase.dll" or name.lower().startswith("api-ms-win-crt-")


def is_redistributable_dll(name: str) -> bool:
    return name.lower() in _dlls("redistributable")


def is_vc_runtime_dll(name: str) -> bool:
    """Whether it is a part of the redistributable of any version of Visual C++."""
    return is_redistributable_dll(name) or _OLDER_VC_RUNTIME.fullmatch(name.lower()) is not None


def is_gcc_runtime_dll(name: str) -> bool:
    return _GCC_RUNTIME.fullmatch(name.lower()) is not None


def is_debug_runtime_dll(name: str) -> bool:
    """Whether it comes only with Visual Studio or the SDK, and may not be redistributed."""
    return name.lower() in _dlls("debug")


def is_openmp_llvm_dll(name: str) -> bool:
    """Whether it is the runtime of `/openmp:llvm`, which only Visual Studio installs."""
    return name.lower().startswith(("libomp140.", "libomp140d."))


def is_standard_library_dll(name: str) -> bool:
    """Whether it is a C or C++ runtime, of Microsoft, GCC or LLVM."""
    return _STANDARD_LIBRARY.match(name.lower()) is not None


def is_python_dll(name: str) -> bool:
    return _PYTHON_DLL.fullmatch(name.lower()) is not None


def comes_with_python(name: str) -> bool:
    """Whether it is a part of the redistributable that lies beside the interpreter."""
    return name.lower() in ("vcruntime140.dll", "vcruntime140_1.dll")


def is_system_dll(name: str) -> bool:
    """Whether a machine with the VC redistributable and a release Python has it."""
    return (
        is_api_set(name)
        or is_windows_dll(name)
        or is_redistributable_dll(name)
        or (is_python_dll(name) and not name.lower().endswith("_d.dll"))
    )


def is_assumed(name: str, assume: Iterable[str]) -> bool:
    """Whether it is taken to be present: as a DLL of the system, or by `--assume`."""
    return is_system_dll(name) or is_assumed_by_user(name, assume)


def is_assumed_by_user(name: str, assume: Iterable[str]) -> bool:
    return any(dll_matches(each, name) or dll_matches(f"{each}.dll", name) for each in assume)


def without_api_sets(names: Iterable[str]) -> set[str]:
    """The names for a report, in which all API sets become one pattern."""
    return {re.sub(r"^((?:api|ext)-ms-).*", r"\1*", name) for name in names}


@cache
def _dlls(kind: str) -> frozenset[str]:
    return next(frozenset(names) for facts, names in read_groups("dlls") if facts == (kind,))
