"""Where Clang says that headers declare things: the oracle for locating declarations.

Microsoft's standard library is not at hand, so it compiles for MinGW, whose types have the same
sizes, and symbols are matched by their demangled signatures.
"""

import re
from collections import defaultdict
from pathlib import Path

from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import bases
from tests.support.toolchain import tool

_SCOPES = {"NAMESPACE", "CLASS_DECL", "STRUCT_DECL", "UNION_DECL", "LINKAGE_SPEC", "FRIEND_DECL"}
_SYMBOLS = {"FUNCTION_DECL", "CXX_METHOD", "CONSTRUCTOR", "DESTRUCTOR", "CONVERSION_FUNCTION"}
_SYMBOLS |= {"VAR_DECL", "FUNCTION_TEMPLATE"}
_SCOPES |= {"CLASS_TEMPLATE"}


def identity(link_name):
    """What the names of both compilers record."""
    found = signature_of(link_name)
    parameters = found.parameters and tuple(p.removesuffix(" const") for p in found.parameters)
    return found.name, parameters, found.qualifiers


def parse(root, headers, *defines):
    """Compile one translation unit that includes these headers."""
    from clang import cindex

    if not cindex.Config.loaded:
        folder = Path(tool("llvm-config-19", "--libdir").stdout.strip())
        cindex.Config.set_library_file(str(next(folder.glob("libclang-19.so*"))))
    search = tool("x86_64-w64-mingw32-g++", "-xc++", "-E", "-v", "-", input="").stderr
    standard = [line.strip() for line in search.splitlines() if line[:2] == " /" and "c++" in line]
    resources = tool("clang-19", "-print-resource-dir").stdout.strip()
    flags = ["--target=x86_64-w64-mingw32", "-std=c++17", "-ferror-limit=0", f"-I{root}", *defines]
    flags += [
        "-resource-dir",
        resources,
        *(f"-isystem{path}" for path in standard if " " not in path),
    ]
    source = "".join(f"#include <{path}>\n" for path in headers)
    return cindex.Index.create().parse("all.cpp", flags, [("all.cpp", source)])


def declarations(root, headers, *defines):
    """The places, as (path below root, line), of each function and variable."""
    unit = parse(root, headers, *defines)
    places = defaultdict(set)
    pending = list(unit.cursor.get_children())
    for cursor in pending:
        file = cursor.location.file
        if file and Path(file.name).is_relative_to(root):
            if cursor.kind.name in _SCOPES:
                pending += cursor.get_children()
            elif cursor.kind.name in _SYMBOLS:
                place = Path(file.name).relative_to(root).as_posix(), cursor.location.line
                places[_pattern(cursor) or identity(cursor.mangled_name)].add(place)
    return places


def pattern(link_name):
    """All that is compared for a template, which has no linker name of its own."""
    found = signature_of(link_name)
    references = found.parameters and tuple(p.endswith("&") for p in found.parameters)
    return bases(found.name), references, "const" in found.qualifiers


def _pattern(cursor):
    path = [cursor]
    while (parent := path[0].semantic_parent) and parent.kind.name != "TRANSLATION_UNIT":
        path.insert(0, parent)
    if not any("TEMPLATE" in part.kind.name for part in path):
        return None
    names = tuple(re.sub(r"(?<=\w)<.*>", "", part.spelling) for part in path)
    parameters = [child for child in cursor.get_children() if child.kind.name == "PARM_DECL"]
    references = tuple(parameter.type.spelling.endswith("&") for parameter in parameters)
    return names, None if cursor.kind.name == "VAR_DECL" else references, cursor.is_const_method()
