"""Reads what a .def file is made from: the definitions of objects, or the exports of a DLL."""

import os
import re
from collections.abc import Iterator

from dllaudit.errors import InputError
from dllaudit.formats.coff import ANY_MACHINE, CoffObject, is_object, without_ec_marks
from dllaudit.inputs.builds.load import load_exporting_build
from dllaudit.inputs.files.file import LINKED_SUFFIXES, File, blaming, expand, label_of, single_file
from dllaudit.inputs.files.kinds import IMAGE_MAGIC, kind_by_name
from dllaudit.inputs.files.objects import is_archive, objects_in
from dllaudit.inputs.files.walk import distinct_files
from dllaudit.model.binary import machines_agree
from dllaudit.model.build import Build
from dllaudit.model.objects import Definition, Objects
from dllaudit.model.paths import Paths, as_list, is_spec
from dllaudit.settings import Settings

# A target's objects may include its compiled resources, and its folder the linker's .exp file.
_BY_PRODUCTS = (".res", ".exp")
_NEVER_EXPORTED = re.compile(
    r"""
    \?\?_[CEGR]                     # strings, deleting destructors and RTTI
    | \.                            # the compiler's labels
    | __(?:imp_|(?:real|[xyz]mm)@|@@_PchSym_)
    | _?(?:DllMain|_DllMainCRTStartup)(?:@12)?$
    | .*(?:@\?A0x[0-9a-fA-F]+@|\$i?e(?:ntry|xit)_thunk)  # unnamed namespaces, ARM64EC's thunks
    """,
    re.VERBOSE,
)
# No DLL can export a thread's variable. The other section has the flags of Just My Code.
_PRIVATE_SECTIONS = (b".tls", b".msvcjmc")


def load_sources(paths: Paths, settings: Settings) -> Objects | Build:
    """Load objects and static libraries, or else a DLL. `@FILE` stands for the paths in a file."""
    roots = expand(path for each in as_list(paths) for path in _listed(each))
    if not roots:
        raise InputError("no objects, static library or DLL were given")
    local = [root for root in roots if not is_spec(root)]
    files = distinct_files(local, LINKED_SUFFIXES, settings.progress)
    if local and not files:
        raise InputError(f"{', '.join(local)}: no objects, static library or DLL there")
    kinds = {f: _kind_of(f) for f in files if not f.name.lower().endswith(_BY_PRODUCTS)}
    linked = [file for file, kind in kinds.items() if kind == "image"]
    named = [file.path for file in linked if file.relative is None]
    named += filter(is_spec, roots)
    # Beside a DLL, a folder's libraries are there for others to link.
    is_of_dll = bool(linked) and "object" not in kinds.values()
    parts = [
        file
        for file, kind in kinds.items()
        if kind != "image" and not (is_of_dll and file.relative)
    ]
    objects = _read(parts, roots, settings)
    if objects and named:
        raise InputError(f"give either objects and static libraries, or {named[0]}")
    return objects or load_exporting_build(roots, settings)


def _listed(path: str) -> list[str]:
    if not path.startswith("@") or os.path.exists(path):
        return [path]
    with blaming(path[1:]):
        lines = single_file(path[1:]).text().splitlines()
    return [line.strip().strip('"') for line in lines if line.strip()]


def _kind_of(file: File) -> str:
    """Identify a file. What is unknown counts as an image, whose reader says what it is."""
    with blaming(file.path):
        head = file.head()
    if is_archive(head):
        return "library"
    if is_object(head):
        return "object"
    return "image" if head.startswith(IMAGE_MAGIC) else kind_by_name(file.name) or "image"


def _read(files: list[File], roots: list[str], settings: Settings) -> Objects | None:
    definitions: dict[str, Definition] = {}
    annotated: set[str] = set()
    # The first file of each machine.
    machines: dict[str, str] = {}
    for position, file in enumerate(files):
        settings.progress(f"Reading {file.name}", position, len(files))
        with blaming(file.path):
            for found in objects_in(file):
                if found.machine != ANY_MACHINE:
                    machines.setdefault(found.machine, file.path)
                spell = without_ec_marks if found.machine == "arm64ec" else str
                annotated.update(map(spell, found.directives.exports))
                for name, definition in _definitions(found):
                    if definition.is_own or spell(name) not in definitions:
                        definitions[spell(name)] = definition
    if not machines:
        return None
    (machine, path), *others = machines.items()
    for other, other_path in others:
        if not machines_agree(machine, other):
            raise InputError(
                f"{path} is for {machine} and {other_path} for {other}: give the objects of one DLL"
            )
    return Objects(label_of(roots), roots[0], machine, definitions, frozenset(annotated))


def _definitions(found: CoffObject) -> Iterator[tuple[str, Definition]]:
    defined: dict[str, Definition] = {}
    for symbol in found.symbols:
        if symbol.section > 0:
            section = found.sections[symbol.section - 1]
            if not section.name.startswith(_PRIVATE_SECTIONS):
                is_own = symbol.section not in found.shared_sections
                defined[symbol.name] = Definition("code" if section.is_code else "data", is_own)
        elif symbol.section == 0 and not symbol.is_weak and symbol.value:
            # C's `int x;`. With a C++ name it is a static variable of an inline function.
            defined[symbol.name] = Definition("data", not symbol.name.startswith("?"))
    for symbol in found.symbols:
        if symbol.fallback in defined and not symbol.is_undefined:
            defined[symbol.name] = defined[symbol.fallback]
    return (entry for entry in defined.items() if not _NEVER_EXPORTED.match(entry[0]))
