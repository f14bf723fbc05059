"""What a consumer that was built for Linux will need on Windows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dllaudit.errors import FormatError, InputError
from dllaudit.formats.coff import is_object
from dllaudit.formats.other_systems import ELF_MAGIC, other_system, refuse_other_system
from dllaudit.inputs.files.file import (
    SHARED_OBJECT_SUFFIX,
    File,
    blaming,
    noting_damage,
    short_name,
)
from dllaudit.inputs.files.kinds import IMAGE_MAGIC
from dllaudit.model.needs import Consumer, Location, Need
from dllaudit.names.linux import declaration_in
from dllaudit.names.linux_libraries import is_runtime_library, is_runtime_name
from dllaudit.names.selector import linux_selector

if TYPE_CHECKING:
    from dllaudit.formats.elf import ElfFile

# A `.so` file may be a few lines of text that lead the linker to the library.
_LINKER_SCRIPT = re.compile(rb"\s*(?:/\*|INPUT|GROUP|OUTPUT_FORMAT)")


def by_system(path: str, files: list[File]) -> tuple[list[File], list[File]]:
    """Split a consumer's files into those for Windows and for Linux. It is one or the other.

    A Linux wheel may carry a launcher for Windows. Elsewhere a Windows binary settles it.
    """
    heads = {file: _head_of(file) for file in files}
    foreign = {file: head for file, head in heads.items() if _is_foreign(file, head)}
    elf = [file for file, head in foreign.items() if head.startswith(ELF_MAGIC)]
    rest = [file for file in files if file not in foreign]
    is_linux_wheel = path.endswith(".whl") and "linux" in path.rpartition("-")[2]
    has_windows = any(_is_for_windows(file, heads[file]) for file in rest)
    if not foreign or (has_windows and not is_linux_wheel):
        return rest, elf
    if not elf:
        for file, head in foreign.items():
            with blaming(file.path):
                refuse_other_system(head)
    return [], [*foreign, *(file for file in rest if file.problem)]


def _is_foreign(file: File, head: bytes) -> bool:
    is_named_so = file.name.endswith(SHARED_OBJECT_SUFFIX) and not _is_for_windows(file, head)
    return is_named_so or other_system(head) is not None


def _is_for_windows(file: File, head: bytes) -> bool:
    return head.startswith(IMAGE_MAGIC) or is_object(head) or file.name.lower().endswith(".lib")


def _head_of(file: File) -> bytes:
    """Read a file's start, and leave a damaged one for its reader to report."""
    try:
        return file.head()
    except FormatError:
        return b""


def linux_consumer(path: str, files: list[File]) -> Consumer:
    """Make one consumer of these shared objects and programs."""
    consumer = Consumer(short_name(path), path, [])
    binaries: dict[File, ElfFile] = {}
    for file in files:
        with noting_damage(file, consumer.unreadable):
            if binary := _read(file):
                binaries[file] = binary
    if not binaries and not consumer.unreadable:
        raise InputError(
            f"{path}: it is ELF, built for Linux, but not linked. Give the shared object or the "
            "program that is made from it"
        )
    _add_needs(consumer, binaries)
    return consumer


def _add_needs(consumer: Consumer, binaries: "dict[File, ElfFile]") -> None:
    own = {name: b for file, b in binaries.items() for name in (file.name, b.soname) if name}
    consumer.own_linux_libraries = frozenset(own)
    needs = defaultdict(list)
    for file, binary in binaries.items():
        outside = tuple(sorted(_outside_libraries(binary, own)))
        for name, library, is_thread_local in binary.imports:
            text = None if library and is_runtime_library(library) else declaration_in(name)
            if not text:
                continue
            selector = linux_selector(text)
            definers = tuple(each for each in own if name in own[each].defined)
            if not is_thread_local:
                need = Need(
                    consumer.name,
                    selector,
                    location=Location(file.path),
                    # There `size_t` is `unsigned int`, which fits no 64-bit build.
                    machine=None if binary.is_64_bit else "x86",
                    linux_libraries=definers or ((library,) if library else outside),
                )
                needs[text].append(need)
            elif not definers and not (selector.wanted and is_runtime_name(selector.wanted)):
                consumer.thread_locals.add(text)
    # The binary with the fewest libraries tells best where a name comes from.
    consumer.needs = [
        min(needs[text], key=lambda need: len(need.linux_libraries)) for text in sorted(needs)
    ]


def _read(file: File) -> "ElfFile | None":
    from dllaudit.formats.elf import read_elf

    head = file.head()
    if head.startswith(ELF_MAGIC):
        with file.contents() as data:
            return read_elf(data)
    if file.relative is not None and _LINKER_SCRIPT.match(head):
        return None
    refuse_other_system(head)
    raise FormatError("it is not an ELF file" if head else "it is empty")


def _outside_libraries(binary: "ElfFile", own: "dict[str, ElfFile]") -> Iterator[str]:
    """Yield what a binary links, itself or through the consumer's libraries, but for runtimes."""
    linked = list(dict.fromkeys(binary.needed))
    for name in linked:
        if name in own:
            linked += [each for each in dict.fromkeys(own[name].needed) if each not in linked]
        elif not is_runtime_library(name):
            yield name
