"""Object files, on their own or inside static libraries."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from dllaudit.errors import FormatError
from dllaudit.formats import ar
from dllaudit.formats.coff import ANY_MACHINE, CoffObject, read_object, without_ec_marks
from dllaudit.formats.import_library import SHORT_IMPORT_MAGIC
from dllaudit.formats.other_systems import refuse_other_system
from dllaudit.inputs.files.file import File, blaming
from dllaudit.model.build import Compiled, StaticLibrary


def is_archive(head: bytes) -> bool:
    return head.startswith((ar.MAGIC, ar.THIN_MAGIC))


def index_of(file: File) -> bytes | None:
    with file.open() as stream:
        return ar.read_index(stream, file.size)


def objects_in(file: File) -> Iterator[CoffObject]:
    """Yield an object, or a library's objects without the members that describe imports."""
    if not is_archive(head := file.head()):
        refuse_other_system(head)
        with file.contents() as data:
            yield read_object(data)
        return
    # Refuses a thin archive, and one that was cut at the end of a member.
    index_of(file)
    with file.contents() as data:
        for position, (_, member) in enumerate(ar.members(data), 1):
            if member.startswith(SHORT_IMPORT_MAGIC):
                continue
            try:
                refuse_other_system(member[:8])
                found = read_object(member)
            except FormatError as error:
                raise FormatError(f"member {position}: {error}") from None
            if not any(section.name.startswith(b".idata$") for section in found.sections):
                yield found


def static_library(file: File) -> StaticLibrary:
    return StaticLibrary(file.path, partial(_indexed_names, file), partial(_compiled, file))


def object_as_library(file: File) -> StaticLibrary:
    return StaticLibrary(
        file.path, partial(_defined_names, file), partial(_compiled, file), is_object=True
    )


def _indexed_names(file: File) -> Iterator[str]:
    with blaming(file.path):
        return ar.index_names(index_of(file) or b"")


def _defined_names(file: File) -> list[str]:
    names: list[str] = []
    # /GL and LTO hide an object's symbols. Its `compiled` is empty then, which tells callers.
    with suppress(FormatError):
        for found in objects_in(file):
            spell = without_ec_marks if found.machine == "arm64ec" else str
            names += (spell(symbol.name) for symbol in found.symbols if not symbol.is_undefined)
    return names


def _compiled(file: File) -> list[Compiled]:
    """List the distinct ways in which its objects were compiled. /GL objects show none."""
    ways: dict[Compiled, None] = {}
    with suppress(FormatError):
        for found in objects_in(file):
            machine = None if found.machine == ANY_MACHINE else found.machine
            asked = found.directives
            ways[Compiled(machine, tuple(asked.must_match), tuple(asked.default_libraries))] = None
    return list(ways)
