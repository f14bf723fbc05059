"""Loads consumers from what the user names, and tells what kind each is."""

import os
from collections.abc import Iterable

from dllaudit.errors import FormatError, InputError
from dllaudit.formats.coff import is_object
from dllaudit.inputs.builds.read import is_snapshot, read_build
from dllaudit.inputs.consumers.linux import by_system, linux_consumer
from dllaudit.inputs.consumers.objects import consumer_of_objects
from dllaudit.inputs.consumers.texts import consumer_of_text
from dllaudit.inputs.files.file import (
    IMAGE_SUFFIXES,
    LINKED_SUFFIXES,
    SHARED_OBJECT_SUFFIX,
    File,
    blaming,
    expand,
    file_or_pipe,
    is_pipe,
    short_name,
)
from dllaudit.inputs.files.kinds import (
    HEAD_BYTES,
    IMAGE_MAGIC,
    BinaryKind,
    kind_by_content,
    kind_by_name,
)
from dllaudit.inputs.files.objects import is_archive
from dllaudit.inputs.files.walk import FileSearch, distinct_paths
from dllaudit.model.build import Build
from dllaudit.model.needs import Consumer, Location, Need
from dllaudit.model.paths import Paths, is_spec
from dllaudit.names.selector import Selector
from dllaudit.settings import Settings
from dllaudit.windows.flavours import variant_of

_OBJECTS = " (objects)"


def load_consumers(paths: Paths, settings: Settings, as_one: bool = False) -> list[Consumer]:
    """Load a consumer for each path. Loose objects make one, as they get linked together."""
    consumers = []
    loose: list[File] = []
    linux: dict[str, list[File]] = {}
    search = FileSearch((*LINKED_SUFFIXES, SHARED_OBJECT_SUFFIX), settings.progress)
    for path in distinct_paths(expand(paths)):
        if is_spec(path):
            consumers.append(_from_index(path, settings))
            continue
        files = [file_or_pipe(path)] if is_pipe(path) else search.under(path)
        if not files:
            raise InputError(f"{path}: no binaries or objects there")
        files, for_linux = by_system(path, files)
        unread = tuple(file.name for file in for_linux)
        if not files:
            linux.setdefault(next(iter(linux), path) if as_one else path, []).extend(for_linux)
            continue
        with blaming(path):
            head = files[0].head() if files[0].relative is None else None
        kinds = [_kind_of(file) for file in files] if head is None else []
        if "image" in kinds:
            consumers += _linked_and_unlinked(path, files, kinds, settings, as_one)
            consumers[-1].unread_linux_files = unread
        elif head is None and not as_one:
            consumers.append(consumer_of_objects(path, files))
            consumers[-1].unread_linux_files = unread
        elif head is None or is_archive(head) or is_object(head):
            loose += files
        elif head.startswith(IMAGE_MAGIC) or is_snapshot(head):
            consumers.append(consumer_of(read_build(path, files, settings), path))
        else:
            consumers.append(consumer_of_text(files[0]))
    consumers += [linux_consumer(path, files) for path, files in linux.items()]
    consumers += [consumer_of_objects(loose[0].path, loose)] if loose else []
    names = [consumer.name for consumer in consumers]
    return [_renamed(c, _long_name(c)) if names.count(c.name) > 1 else c for c in consumers]


def _from_index(spec: str, settings: Settings) -> Consumer:
    from dllaudit.inputs.builds.pypi.fetch import fetch_release, narrowed

    build = fetch_release(spec, settings, LINKED_SUFFIXES)
    if any(library.is_object for library in build.static_libraries):
        raise InputError(
            f"{spec}: its wheel holds objects, whose needs a snapshot does not keep; "
            "get the wheel with `pip download`, and give its path"
        )
    return consumer_of(narrowed(build, IMAGE_SUFFIXES), spec)


def _kind_of(file: File) -> BinaryKind | None:
    """Identify a file. A damaged one goes by its name, so that the right reader reports it."""
    try:
        return kind_by_content(file.head(HEAD_BYTES), file.size) or kind_by_name(file.name)
    except FormatError:
        return kind_by_name(file.name)


def _linked_and_unlinked(
    path: str, files: list[File], kinds: list[BinaryKind | None], settings: Settings, as_one: bool
) -> list[Consumer]:
    """Make a consumer of the binaries and one of the objects, as a failed link leaves both."""
    images = [file for file, kind in zip(files, kinds, strict=True) if kind in ("image", None)]
    # An .exp file is an object by its format, and a by-product of the link.
    parts = {
        file: kind
        for file, kind in zip(files, kinds, strict=True)
        if kind in ("object", "library") and not file.name.lower().endswith(".exp")
    }
    linked = consumer_of(read_build(path, images, settings), path)
    # Without objects, libraries beside a program are there for others to link.
    if "object" not in parts.values():
        return [linked]
    unlinked = consumer_of_objects(path, list(parts))
    # Objects from /GL cannot be read, and what was linked after them stands for them.
    if unlinked.unreadable and _newest(parts) <= _newest(images):
        return [linked]
    # The binaries know which DLL a name comes from, which an object does not.
    homes = {symbol: module.name for module in linked.binaries for symbol in module.by_name}
    imported = {need.selector.text: need.dll for need in linked.needs if need.dll}
    homes |= imported
    if as_one:
        unlinked.needs = [need for need in unlinked.needs if need.selector.text not in imported]
    unlinked.needs = [
        need._replace(dll=dll, at_load=dll.lower() in linked.own_dlls)
        if (dll := homes.get(need.selector.text))
        else need
        for need in unlinked.needs
    ]
    used = {need.dll.lower() for need in unlinked.needs if need.dll}
    unlinked.binaries = [module for module in linked.binaries if module.name.lower() in used]
    unlinked.may_need_nothing = True
    return [linked, _renamed(unlinked, linked.name + _OBJECTS)]


def _newest(files: Iterable[File]) -> float:
    on_disk = [file.path for file in files if os.path.isfile(file.path)]
    return max(map(os.path.getmtime, on_disk), default=0)


def _long_name(consumer: Consumer) -> str:
    return consumer.path + _OBJECTS if consumer.name.endswith(_OBJECTS) else consumer.path


def _renamed(consumer: Consumer, name: str) -> Consumer:
    consumer.name = name
    consumer.needs = [need._replace(consumer=name) for need in consumer.needs]
    return consumer


def consumer_of(build: Build, path: str) -> Consumer:
    """Make a consumer that needs each distinct import of each machine and flavour."""
    name = short_name(path)
    needs: dict[tuple[str, ...], Need] = {}
    for module in [view for whole in build.modules for view in whole.views or [whole]]:
        variant = variant_of(module)
        for entry in module.imports:
            needs.setdefault(
                (entry.dll.lower(), entry.label, *variant),
                Need(
                    name,
                    Selector(entry.label, entry.name, entry.ordinal),
                    entry.dll,
                    Location(module.path),
                    machine=module.machine,
                    at_load=True,
                ),
            )
    own = [module for module in build.modules if module.image]
    return Consumer(name, path, list(needs.values()), binaries=own, unreadable=[*build.unreadable])
