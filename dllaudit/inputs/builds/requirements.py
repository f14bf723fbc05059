"""Reads which other packages a wheel or a conda package requires, and if it has code."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from dllaudit.errors import FormatError, InputError
from dllaudit.grouping import grouped
from dllaudit.inputs.files.file import File
from dllaudit.model.module import Module

# How the names of the files that describe a package end.
RECORD_SUFFIXES = ("metadata", "index.json", "record")
_RECORD = re.compile(r"(.*/)?(?:[^/]+\.dist-info/metadata|info/index\.json)", re.DOTALL)


class PackageFacts(NamedTuple):
    requirements: tuple[str, ...] = ()
    is_without_code: bool = False


def may_be_record(file: File) -> bool:
    return file.relative is not None and file.name.lower().endswith(RECORD_SUFFIXES)


def read_packages(files: Iterable[File]) -> dict[str, PackageFacts]:
    """Map the top folder of each package among these files to what its records say."""
    by_path = {_plain(file.path): file for file in files}
    found = ((_RECORD.fullmatch(path), file) for path, file in by_path.items())

    def facts(metadata: File) -> PackageFacts:
        file_list = by_path.get(_plain(metadata.path).removesuffix("metadata") + "record")
        return PackageFacts(_required(metadata), file_list is not None and _lacks_code(file_list))

    by_top = grouped(((match[1] or "", file) for match, file in found if match), lambda p: p[0])
    # Several records in one folder are an installation, in which all that is required should be.
    return {top: facts(records[0][1]) for top, records in by_top.items() if len(records) == 1}


def package_of(module: Module, packages: dict[str, PackageFacts]) -> PackageFacts:
    """Give the facts of the innermost package that holds a binary."""
    tops = [top for top in packages if _plain(module.path).startswith(top)]
    return packages[max(tops, key=len)] if tops else PackageFacts()


def _plain(path: str) -> str:
    return path.replace("\\", "/").lower()


def _lacks_code(file_list: File) -> bool:
    from dllaudit.formats.package_records import is_without_code, read_record

    try:
        return is_without_code(read_record(file_list.text()))
    except (FormatError, InputError):
        return False


def _required(record: File) -> tuple[str, ...]:
    from dllaudit.formats.package_records import read_conda_record, read_metadata
    from dllaudit.inputs.requirement_specs import (
        LAST_PATCH,
        conda_requirement,
        pip_requirement,
        windows_markers,
    )

    # A requirement counts if it holds for any of these.
    pythons = [(3, minor, patch) for minor in range(8, 16) for patch in (0, LAST_PATCH)]
    try:
        if record.name.lower().endswith(".json"):
            wanted = [
                *map(conda_requirement, read_conda_record(record.text()).metadata.requirements)
            ]
        else:
            wanted = [
                pip_requirement(text, windows_markers(python, None))
                for text in read_metadata(record.text()).requirements
                for python in (pythons if "python_" in text.partition(";")[2] else pythons[:1])
            ]
    except (FormatError, InputError):
        # It then excuses no absent DLL.
        return ()
    return tuple(sorted({each.name for each in wanted if each and not each.is_extra}))
