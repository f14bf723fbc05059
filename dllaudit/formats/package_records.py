"""What pip, setuptools, conda and venv write down about an environment and its packages."""

import csv
import io
import json
import re
from typing import NamedTuple

from dllaudit.errors import FormatError

_CODE_SUFFIXES = (".py", ".pyc", ".pyw", ".pth")
_FINDER_MAPPING = re.compile(r"^MAPPING\b[^=\n]*=(.*)", re.MULTILINE)
_FINDER_ENTRY = re.compile(r"""'([\w.]+)': (?:'([^']*)'|"([^"]*)")""")


class Metadata(NamedTuple):
    name: str
    version: str
    requirements: list[str]


class CondaRecord(NamedTuple):
    metadata: Metadata
    build: str
    files: list[str]


def read_metadata(text: str) -> Metadata:
    """Read METADATA or PKG-INFO. A field that it does not state is empty."""
    from email.parser import HeaderParser

    fields = HeaderParser().parsestr(text.replace("\r\n", "\n").partition("\n\n")[0])

    def values(key: str) -> list[str]:
        return [" ".join(str(value).split()) for value in fields.get_all(key, [])]

    name, version = (next(iter(values(key)), "") for key in ("Name", "Version"))
    return Metadata(name, version, values("Requires-Dist"))


def read_record(text: str) -> list[str]:
    """The paths in a RECORD."""
    try:
        return [row[0] for row in csv.reader(io.StringIO(text, newline="")) if row]
    except csv.Error as error:
        raise FormatError(f"it is no list of installed files: {error}") from None


def is_without_code(files: list[str]) -> bool:
    """Whether a package lists its files, and none is Python code or makes Python run any."""
    return bool(files) and not any(file.lower().endswith(_CODE_SUFFIXES) for file in files)


def read_lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]


def read_egg_requirements(text: str) -> list[str]:
    """Read requires.txt. An `[extra:marker]` heading becomes the marker of its lines."""
    requirements = []
    marker = ""
    for line in read_lines(text):
        if line.startswith("["):
            extra, _, condition = line.strip("[]").partition(":")
            conditions = [f"({condition})"] if condition else []
            if extra:
                conditions.append(f'extra == "{extra}"')
            marker = " and ".join(conditions)
        else:
            requirements.append(f"{line} ; {marker}" if marker else line)
    return requirements


def read_conda_record(text: str) -> CondaRecord:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is damaged JSON: {error}") from None
    match record:
        case {"name": str(name), "version": str(version)}:
            metadata = Metadata(name, version, _strings(record.get("depends")))
            return CondaRecord(
                metadata, str(record.get("build", "")), _strings(record.get("files"))
            )
    raise FormatError("it is no record of a conda package: it lacks the name or the version")


def _strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def read_venv_settings(text: str) -> dict[str, str]:
    """Read pyvenv.cfg, with its keys in lower case."""
    parts = (line.partition("=") for line in read_lines(text))
    return {key.strip().lower(): value.strip() for key, equals, value in parts if equals}


def read_path_file(text: str) -> list[str]:
    """The folders that a .pth file adds. Its code is never run."""
    return [line for line in read_lines(text) if not line.startswith(("import ", "import\t"))]


def read_editable_finder(text: str) -> dict[str, str]:
    """Where the finder that setuptools writes for an editable install sends each package."""
    mapping = _FINDER_MAPPING.search(text)
    entries = _FINDER_ENTRY.findall(mapping[1]) if mapping else []
    return {name: (single or double).replace("\\\\", "\\") for name, single, double in entries}
