"""Reads from a checkout of microsoft/STL which names msvcprt.lib links statically."""

import re
from collections.abc import Iterator
from pathlib import Path

from dllaudit.formats.cpp.parser import read_header
from dllaudit.formats.cpp.preprocessor import Preprocessor, Source
from dllaudit.model.headers import ANONYMOUS_NAMESPACE, Declaration
from dllaudit.names.signature import Signature, bases
from dllaudit.windows.generator.sources import FACTS, Row
from dllaudit.windows.table import signature_key


def static_names(checkout: Path) -> dict[str, Row]:
    names = (
        signature_key(Signature(found.name))
        for path in _import_library_sources(checkout / "stl")
        for found in _declarations(path)
        if _is_external_definition(found)
    )
    return dict.fromkeys(names, Row(library="msvcprt.lib"))


def _import_library_sources(folder: Path) -> Iterator[Path]:
    build_file = folder / "CMakeLists.txt"
    listed = re.search(r"set\(IMPLIB_SOURCES\s([^)]*)\)", build_file.read_text("utf-8"))
    if listed is None:
        raise SystemExit(f"{build_file} does not set IMPLIB_SOURCES")
    for entry in listed[1].split():
        yield folder / entry.removeprefix("${CMAKE_CURRENT_LIST_DIR}/")


def _declarations(path: Path) -> list[Declaration]:
    text = re.sub(
        r'#include "(\w+\.cpp)"',
        lambda included: path.with_name(included[1]).read_text("utf-8"),
        path.read_text("utf-8"),
    )
    source = Source(FACTS["stl"]["prelude"] + text)
    preprocessor = Preprocessor([source], resolve=lambda include, includer: None)
    preprocessor.run(set())
    macros = preprocessor.shared.seen_by(source.last_steps)
    return read_header(source.text, source.outline, macros)[0].declarations


def _is_external_definition(found: Declaration) -> bool:
    is_local = found.is_static or ANONYMOUS_NAMESPACE in bases(found.name)
    return found.is_defined and found.owner is None and not (is_local or found.is_template)
