"""What a consumer needs, taken from its binaries, its objects, a .def file or a link log."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dllaudit.errors import FormatError, InputError
from dllaudit.formats.coff import ANY_MACHINE, CoffObject, is_object, without_ec_marks
from dllaudit.formats.link_log import read_link_log
from dllaudit.formats.load_errors import read_load_errors
from dllaudit.formats.module_definition import is_module_definition, read_module_definition
from dllaudit.inputs.builds.read import is_snapshot, read_build
from dllaudit.inputs.consumers.linux import by_system, linux_consumer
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
from dllaudit.inputs.files.objects import is_archive, objects_in
from dllaudit.inputs.files.walk import Search, distinct_paths
from dllaudit.model.build import Build
from dllaudit.model.messages import Failure, LoadError
from dllaudit.model.needs import Consumer, Location, Need
from dllaudit.model.paths import Paths, base_name, is_spec
from dllaudit.names.demangle import IMPORT_PREFIX
from dllaudit.names.linker_name import parse_gnu
from dllaudit.names.parser import PLAIN
from dllaudit.names.selector import Selector, exact_selector
from dllaudit.names.tokens import ParseError
from dllaudit.settings import Settings
from dllaudit.windows.flavours import variant_of

_OBJECTS = " (objects)"


class _Reference(NamedTuple):
    path: str
    machine: str | None
    # To `x`, and not to `__imp_x`.
    is_direct: bool
    from_mingw: bool


@dataclass
class _Link:
    """The symbols of objects that get linked together, by their names without `__imp_`."""

    has_code: bool = False
    defined: set[str] = field(default_factory=set)
    wanted: dict[str, _Reference] = field(default_factory=dict)
    # These keep their `__imp_`: a fallback for `x` is none for `__imp_x`.
    alternate_names: dict[str, str] = field(default_factory=dict)

    def add(self, found: CoffObject, path: str) -> None:
        directives = found.directives
        defined: list[str] = []
        wanted: list[str] = []
        for symbol in found.symbols:
            (wanted if symbol.is_undefined else defined).append(symbol.name)
        wanted += directives.includes
        exports = directives.exports
        alternate_names = directives.alternate_names
        if found.machine == "x86":
            # MinGW leaves the underscore out of the exports that it asks for.
            own = set(defined)
            exports = [name for name in exports if f"_{name}" not in own]
        wanted += exports
        if found.machine == "arm64ec":
            defined = list(map(without_ec_marks, defined))
            wanted = list(map(without_ec_marks, wanted))
            alternate_names = {
                without_ec_marks(name): without_ec_marks(fallback)
                for name, fallback in alternate_names.items()
            }
        self.alternate_names |= alternate_names
        self.defined.update(name.removeprefix(IMPORT_PREFIX) for name in defined)
        machine = None if found.machine == ANY_MACHINE else found.machine
        self.has_code |= machine is not None
        direct = _Reference(path, machine, is_direct=True, from_mingw=found.is_from_gcc)
        imported = direct._replace(is_direct=False)
        for name in wanted:
            if name.startswith(IMPORT_PREFIX):
                self.wanted.setdefault(name.removeprefix(IMPORT_PREFIX), imported)
            else:
                self.wanted[name] = direct

    def needs(self, consumer: str) -> Iterator[Need]:
        for plain in sorted(self.wanted.keys() - self.defined):
            path, machine, is_direct, from_mingw = self.wanted[plain]
            tried = self._names_tried(plain if is_direct else IMPORT_PREFIX + plain)
            *earlier, last = names = [name.removeprefix(IMPORT_PREFIX) for name in tried]
            if not self.defined.isdisjoint(names):
                continue
            # What the objects ask for outright, with no fallback, has a need of its own.
            if earlier and last in self.wanted and last not in self.alternate_names:
                continue
            yield Need(
                consumer,
                Selector(last, last, alternatives=tuple(earlier)),
                location=Location(path),
                reason=f"/alternatename makes it the fallback of {plain}" if earlier else None,
                machine=machine,
                # MinGW reaches data through a pointer that its linker can patch, with no dllimport.
                lacks_dllimport=tried[-1] == last and f".refptr.{last}" not in self.defined,
                from_mingw=from_mingw,
            )

    def _names_tried(self, name: str) -> list[str]:
        """List the name and its chain of fallbacks, any one of which satisfies the linker."""
        tried = {name: None}
        while (name := self.alternate_names.get(name, name)) not in tried:
            tried[name] = None
        return list(tried)


def consumer_of_objects(path: str, files: list[File]) -> Consumer:
    consumer = Consumer(short_name(path), path, [], is_unlinked=True)
    # ARM64X is two links in one: native ARM64 code sees nothing of the rest, nor the rest of it.
    links: dict[bool, _Link] = defaultdict(_Link)
    for file in files:
        try:
            for found in objects_in(file):
                links[found.machine == "arm64"].add(found, file.path)
                if found.machine == ANY_MACHINE:
                    links[True].add(found, file.path)
        except FormatError as error:
            if file.relative is None:
                raise InputError(f"{file.path}: {error}") from None
            consumer.unreadable.append((file.path, str(error)))
    if not links and not consumer.unreadable:
        raise InputError(f"{path}: it holds no objects; an import library needs nothing itself")
    # What an object for any machine refers to is asked once, in the link of the other objects.
    in_use = [link for link in links.values() if link.has_code] or list(links.values())[:1]
    consumer.needs = [need for link in in_use for need in link.needs(consumer.name)]
    return consumer


def needs_in_definition(file: File, text: str) -> list[Need]:
    dll, exports = read_module_definition(text)
    needs = []
    for name, line, ordinal, attributes in exports:
        is_nameless = "NONAME" in attributes and dll and ordinal is not None
        selector = exact_selector(f"#{ordinal}" if is_nameless else name)
        place = Location(file.path, line)
        needs.append(Need(file.name, selector, dll, place, is_private="PRIVATE" in attributes))
    return needs


def load_consumers(paths: Paths, settings: Settings, as_one: bool = False) -> list[Consumer]:
    """Load a consumer for each path. Loose objects make one, as they get linked together."""
    consumers = []
    loose: list[File] = []
    linux: dict[str, list[File]] = {}
    search = Search((*LINKED_SUFFIXES, SHARED_OBJECT_SUFFIX), settings.progress)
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
            consumers.append(_from_text(files[0]))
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


def _from_text(file: File) -> Consumer:
    text = file.text()
    cut_off, others = None, []
    if is_module_definition(text):
        with blaming(file.path):
            needs = needs_in_definition(file, text)
    else:
        # What a log names is wanted here, and is not yet known to fail against the build at hand.
        log = read_link_log(text)
        cut_off = log.cut_off
        others = [f.line for f in log.failures if f.kind != "unresolved" and not f.is_warning]
        others += log.unknown_errors
        needs = needs_in_log(log.failures, file.path)
        needs = needs or needs_in_dialogs(read_load_errors(text), file.path)
        needs = [need._replace(has_failed=False) for need in needs]
    if not needs:
        raise InputError(
            f"{file.path}: it is not a binary, an object, a .def file with exports, "
            "or a link log with an unresolved symbol"
        )
    return Consumer(file.name, file.path, needs, cut_off=cut_off, other_errors=others)


def needs_in_log(failures: Iterable[Failure], path: str) -> list[Need]:
    return [
        Need(
            base_name(path),
            selector_of(failure),
            location=Location(path, failure.line),
            lacks_dllimport=failure.lacks_dllimport,
            has_failed=True,
            failure=failure,
        )
        for failure in failures
        if failure.kind == "unresolved"
    ]


def needs_in_dialogs(errors: list[LoadError], path: str) -> list[Need]:
    """List the symbols that loader dialogs miss. Their file is the DLL only for an ordinal."""
    return [
        Need(
            base_name(path),
            exact_selector(error.symbol),
            base_name(error.file) if error.file and error.symbol.startswith("#") else None,
            Location(path, error.line),
            at_load=True,
            is_private=True,
            has_failed=True,
        )
        for error in errors
        if error.symbol
    ]


def selector_of(failure: Failure) -> Selector:
    text = failure.subject
    if failure.spelling == "linker-name":
        return exact_selector(text)
    try:
        pattern = parse_gnu(text) if failure.spelling == "gnu" else PLAIN.signature(text)
    except ParseError:
        return exact_selector(text)
    return Selector(text, patterns=(pattern,), language=pattern.language)
