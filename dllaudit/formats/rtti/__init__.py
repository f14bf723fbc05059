"""Classes from the run-time type information that MSVC and clang-cl put into a binary.

While the file is open, `locators` and `slot_code` copy out the little that is needed. Naming the
slots and reading `sizeof` take longer, so `class_layout` does that only when a class is asked for.
"""

from collections.abc import Iterable

from dllaudit.errors import FormatError
from dllaudit.formats.bounded import Bytes
from dllaudit.formats.pe import Reader
from dllaudit.formats.rtti.class_layout import Layouts, trim_overruns
from dllaudit.formats.rtti.locators import MemberIndex, RttiReader
from dllaudit.formats.rtti.slot_code import Code
from dllaudit.model.binary import Image
from dllaudit.model.classes import Classes
from dllaudit.names.class_names import possible_leaves

_MACHINES = ("x64", "x86", "arm64")


def read_classes(data: Bytes, image: Image, inner_classes: bool = True) -> Classes:
    """Read the classes. Damage becomes `problem` or `without_rtti`, and raises nothing.

    `inner_classes` are those that its exports do not name, which matter only in a consumer.
    """
    try:
        return _read(data, image, inner_classes)
    except FormatError as error:
        tables = _tables(symbol.label for symbol in image.exports)
        return Classes.of([], tuple(tables), str(error))


def _tables(names: Iterable[str]) -> list[str]:
    return [name for name in names if name[:4] == "??_7"]


def _read(data: Bytes, image: Image, inner_classes: bool) -> Classes:
    if image.machine not in _MACHINES:
        raise FormatError(f"virtual tables are not read for {image.machine}")
    reader = Reader(data)
    first, addresses = reader.export_addresses()
    exports = {
        name: addresses[ordinal - first]
        for name, _, ordinal, _, forwarder in image.exports
        if name and ordinal is not None and not forwarder
    }
    members = MemberIndex(exports)
    imported = MemberIndex(entry.name for entry in image.imports if entry.name)
    places = set(addresses)
    named = None if inner_classes else possible_leaves(exports)
    classes = RttiReader(reader, members, imported).classes(places, named)
    code = Code(reader, image.machine, exports)
    trim_overruns(classes, code, members, places)
    layouts = Layouts(classes, members, imported, code)
    read = {table.address for record in classes.values() for table in record.tables}
    without_rtti = [name for name in _tables(exports) if exports[name] not in read]
    return Classes(
        exported={key: key in members for key in classes},
        load_layout=layouts.layout,
        without_rtti=tuple(without_rtti),
        base_keys=lambda key: (base.key for base in classes[key].bases),
    )
