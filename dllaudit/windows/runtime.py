"""The Visual C++ 14 runtime: its files, and the versions of it and of the toolsets."""

from functools import cache

from dllaudit.model.build import stable_dll_name
from dllaudit.model.module import Module
from dllaudit.windows.dlls import is_debug_runtime_dll, is_redistributable_dll

# As (14, 42).
Toolset = tuple[int, int]

# From this toolset `std::mutex` is constructed at compile time, with no call to the runtime.
CONSTEXPR_MUTEX = (14, 40)
# An older runtime follows a pointer in the mutex, which only its own constructor sets.
CONSTEXPR_MUTEX_RUNTIME = (14, 38)


@cache
def runtime_name(dll: str) -> str | None:
    """Microsoft's name for a DLL of the runtime, which delvewheel may have renamed."""
    name = stable_dll_name(dll)
    is_runtime = is_redistributable_dll(name) or is_debug_runtime_dll(name)
    # The UCRT is the SDK's, and has the versions of Windows.
    return name if is_runtime and not name.startswith("ucrt") else None


def toolset_of(module: Module) -> Toolset | None:
    """The toolset that linked it. None for lld, which always writes 14.0, and for GNU ld."""
    version = module.image.linker_version if module.image else None
    return version if version and version[0] == 14 and version[1] else None


def runtime_version(runtime: Module) -> Toolset | None:
    return _stated_version(runtime) or toolset_of(runtime)


def is_older(runtime: Module, than: Toolset | None) -> bool:
    """Whether it is certainly older. A runtime may be linked by the toolset before its own."""
    version = runtime_version(runtime)
    if version is None or than is None:
        return False
    slack = 0 if _stated_version(runtime) else 1
    return (version[0], version[1] + slack) < than


def dotted(version: Toolset) -> str:
    return f"{version[0]}.{version[1]}"


def _stated_version(runtime: Module) -> Toolset | None:
    version = runtime.image.file_version if runtime.image else None
    return version[:2] if version and version[0] == 14 else None
