"""The libraries of Linux: what their files are called on Windows, and which are runtimes."""

import re

from dllaudit.names.library_names import name_differences
from dllaudit.names.signature import Signature
from dllaudit.names.standard_types import FUNDAMENTAL_WORDS

# With auditwheel's hash before it, and a version after it.
_SUFFIX = re.compile(r"(?:[-.][0-9a-f]{8})*\.so(?:\.[\w.]+)?$")
# musl's libc is not here. Its symbols have no versions, so they cannot be told from a library's.
_RUNTIME_FILE = re.compile(
    r"ld-linux.*|ld64|lib(?:c|m|mvec|dl|rt|pthread|util|nsl|resolv|anl|crypt|gcc_s|atomic|unwind"
    r"|stdc\+\+|c\+\+|c\+\+abi|gomp|omp|iomp5|gfortran|quadmath|[almt]san|ubsan|python3.*)"
)
# Those that MSVC's and MinGW's runtimes lack. They have no version if their library was left out.
_RUNTIME_C_NAME = re.compile(
    r"(?:__cxa|__gxx|__gcc|_Unwind|__stack_chk|__atomic|__[almt]san|__ubsan|__gcov|GOMP|omp|__kmpc"
    r"|_gfortran|pthread|sem|shm|aio|timer|clock|sched)_\w+|__\w+_(?:chk|finite)|_ZGV\w+"
    r"|dl(?:open|close|sym|vsym|error|addr|info|_iterate_phdr)|__tls_get_addr|__errno_location"
)
_RUNTIME_NAMESPACES = ("std", "__gnu_cxx", "__cxxabiv1")
_TYPE_NAME = re.compile(r"(?<![\w:])[A-Za-z]\w*")
_STANDARD_WORDS = FUNDAMENTAL_WORDS | {"std", "const", "volatile", "int64_t", "uint64_t"}

# What every Linux has besides the runtimes, and Windows has not: the DLL's name, and its symbols.
_BASE_SYSTEM = {
    "libz": (
        "zlib",
        r"(?:de|in)flate\w*|(?:un)?compress(?:2|Bound)?|(?:crc|adler)32\w*|gz[a-z]+(?:64|_[rw]?)?"
        r"|zlib[A-Z]\w+|zError|get_crc_table",
    ),
}


def library_stem(file: str) -> str:
    """Give `libz` for `libz.so.1`, and for the `libz-76028ad6.so.1.2` of a wheel."""
    return _SUFFIX.sub("", file)


def is_counterpart(file: str, dll: str) -> bool:
    """Whether a DLL is, by its name, the Windows build of this Linux library."""
    stem = library_stem(file)
    names = [stem, *_BASE_SYSTEM.get(stem, ())[:1]]
    return any(name_differences(name, dll) is not None for name in names)


def is_runtime_library(file: str) -> bool:
    """Whether it is Python, or a runtime that the compiler links by itself."""
    return _RUNTIME_FILE.fullmatch(library_stem(file)) is not None


def is_base_library(file: str) -> bool:
    return library_stem(file) in _BASE_SYSTEM


def is_of_base_library(name: str, file: str) -> bool:
    row = _BASE_SYSTEM.get(library_stem(file))
    return row is not None and re.fullmatch(row[1], name) is not None


def is_runtime_name(wanted: Signature) -> bool:
    """Whether the name alone shows that a runtime has it. `std::hash<Point>` is a library's."""
    root = wanted.name[0].base
    if root in _RUNTIME_NAMESPACES:
        types = [part.arguments for part in wanted.name]
    elif root.startswith(("operator new", "operator delete")):
        types = list(wanted.parameters or ())
    else:
        is_c = not wanted.scope and wanted.parameters is None
        return is_c and _RUNTIME_C_NAME.fullmatch(root) is not None
    return _STANDARD_WORDS.issuperset(_TYPE_NAME.findall(" ".join(types)))
