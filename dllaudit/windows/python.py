"""Which CPython a binary or a wheel is for, by the names of DLLs and by tags."""

import re
from typing import NamedTuple

from dllaudit.model.module import Module
from dllaudit.model.paths import wheel_name

_DLL = re.compile(r"python([23])(\d{0,2})(t?)(_d)?\.dll")
_FILE_TAG = re.compile(r"\.cp(\d)(\d+)(t?)-(\w+)\.pyd$")
_ABI_TAG = re.compile(r"cp(\d)(\d+)(t?)(d?)m?")
PLATFORM_MACHINES = {"win32": "x86", "win_amd64": "x64", "win_arm64": "arm64"}


class Python(NamedTuple):
    """A version and kind of CPython."""

    # None for the stable ABI, which is that of many versions.
    version: tuple[int, int] | None
    is_free_threaded: bool = False
    is_debug: bool = False

    def __str__(self) -> str:
        name = "Python {}.{}".format(*self.version) if self.version else "Python's stable ABI"
        kinds = {"free-threaded": self.is_free_threaded, "debug": self.is_debug}
        kind = ", ".join(word for word, applies in kinds.items() if applies)
        return f"{name} ({kind})" if kind else name

    @property
    def dll(self) -> str:
        number = "{}{}".format(*self.version) if self.version else "3"
        threads, debug = "t" if self.is_free_threaded else "", "_d" if self.is_debug else ""
        return f"python{number}{threads}{debug}.dll"

    def serves(self, needed: "Python") -> bool:
        """Whether an extension that was built for `needed` loads into this Python."""
        return needed in (self, self._replace(version=None))


class FileTag(NamedTuple):
    python: Python
    machine: str | None


def python_of_dll(name: str) -> Python | None:
    found = _DLL.fullmatch(name.lower())
    if found is None:
        return None
    version = (int(found[1]), int(found[2])) if found[2] else None
    return Python(version, bool(found[3]), bool(found[4]))


def imported_pythons(module: Module) -> list[Python]:
    """The Pythons that it imports, without delay imports: a hook lets those serve any."""
    dlls = sorted({entry.dll for entry in module.imports if not entry.delayed})
    return list(filter(None, map(python_of_dll, dlls)))


def file_tag(name: str) -> FileTag | None:
    """The tag in a name like `_core.cp313t-win_amd64.pyd`, which no other Python looks for."""
    found = _FILE_TAG.search(name.lower())
    if found is None:
        return None
    # A module's own name may end in `_d`, so only its imports tell a debug build.
    python = Python((int(found[1]), int(found[2])), bool(found[3]))
    return FileTag(python, PLATFORM_MACHINES.get(found[4]))


def wheel_targets(name: str) -> tuple[list[Python], list[str]]:
    """The Pythons and the machines that a wheel's name ties it to. `py3-none-any` has neither."""
    from packaging.utils import parse_wheel_filename

    try:
        tags = parse_wheel_filename(wheel_name(name))[3]
    except ValueError:
        return [], []
    tags = frozenset(tag for tag in tags if tag.platform in PLATFORM_MACHINES)
    pythons = {_python_of_tag(tag.interpreter, tag.abi) for tag in tags}
    machines = {PLATFORM_MACHINES[tag.platform] for tag in tags}
    return sorted(filter(None, pythons), key=str), sorted(machines)


def _python_of_tag(interpreter: str, abi: str) -> Python | None:
    if abi in ("abi3", "abi3t"):
        return Python(None, abi == "abi3t")
    found = _ABI_TAG.fullmatch(interpreter if abi == "none" else abi)
    if found is None:
        return None
    return Python((int(found[1]), int(found[2])), bool(found[3]), bool(found[4]))
