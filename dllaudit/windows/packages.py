"""Guesses from their names which package brings a DLL. No metadata lists a requirement's files."""

import re
from collections.abc import Iterable

from dllaudit.model.build import dll_matches, has_hash
from dllaudit.names.library_names import canonical_package, stem_of
from dllaudit.windows.dlls import is_debug_runtime_dll, is_openmp_llvm_dll, is_python_dll
from dllaudit.windows.table import read_toml

# They say how a library is packaged, and not which it is.
_PACKAGING_WORDS = frozenset(
    {"base", "bin", "core", "cpp", "cu", "devel", "lib", "libs", "main", "nvidia", "python"}
    | {"rt", "runtime", "shared", "split", "vc"}
)


def is_obtainable(dll: str) -> bool:
    """Whether a user could install it. A name with a hash is one that only its own wheel has."""
    is_for_developers = is_debug_runtime_dll(dll) or is_openmp_llvm_dll(dll) or is_python_dll(dll)
    return not is_for_developers and not has_hash(dll)


def package_with(dll: str, packages: Iterable[str]) -> str | None:
    """Pick the package that a DLL is named after, or that the table has for it."""
    fitting = [package for package in packages if may_bring(package, dll)]
    # `libarrow-acero` is likelier than `libarrow` to have arrow_acero.dll.
    words = set(_words(stem_of(dll)))
    return max(fitting, key=lambda name: len(words.intersection(_words(name))), default=None)


def may_bring(package: str, dll: str) -> bool:
    if not is_obtainable(dll):
        return False
    name = canonical_package(package)
    for packages, dlls in read_toml("packages").items():
        if _matches(packages, name) and _matches(dlls, stem_of(dll)):
            return True
    own, wanted = _words(stem_of(dll)), _words(name)
    core = [word for word in wanted if word not in _PACKAGING_WORDS]
    # As boost_regex.dll of `libboost`, and jpeg8.dll of `libjpeg-turbo`.
    starts = {"".join(own[:end]) for end in range(1, len(own) + 1)}
    is_named_after = not starts.isdisjoint(["".join(core), "".join(wanted)])
    return bool(core) and (is_named_after or "".join(own) in (core[0], core[-1]))


def _matches(patterns: str, name: str) -> bool:
    return any(dll_matches(pattern, name) for pattern in patterns.split())


def _words(name: str) -> list[str]:
    """Split a name into its words, without `lib` and the numbers of versions."""
    return re.findall(r"[a-z]+", re.sub(r"^lib|[-_]x(?:64|86)$", "", name.lower()))
