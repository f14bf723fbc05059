"""Audit the symbols that MSVC-built DLLs export against what their consumers need."""

from dllaudit.api.authoring import capture, fix, init, module_definition
from dllaudit.api.commands import (
    budget,
    check,
    deps,
    diff,
    explain,
    exports,
    find,
    headers,
    matrix,
    release,
    render,
)
from dllaudit.errors import DllauditError
from dllaudit.version import __version__

__all__ = [
    "DllauditError",
    "__version__",
    "budget",
    "capture",
    "check",
    "deps",
    "diff",
    "explain",
    "exports",
    "find",
    "fix",
    "headers",
    "init",
    "matrix",
    "module_definition",
    "release",
    "render",
]
