import struct

import pytest

from dllaudit.errors import FormatError
from dllaudit.formats.import_library import read_import_tables
from dllaudit.formats.pe import read_image
from tests.support import forge
from tests.support.forge import CODE, DATA


@pytest.mark.parametrize("machine", forge.MACHINES)
def test_ordinals_holes_aliases_and_forwarders(machine):
    table = [(["b", "a"], CODE), (None, None), (None, CODE), ("d", DATA), ("f", "x.y.#7")]
    image = read_image(forge.dll(table, machine=machine, base=100), "my lib.dll")
    assert image.machine == machine
    assert sorted(image.exports, key=lambda symbol: (symbol.ordinal, symbol.label)) == [
        ("a", "my lib.dll", 100, "code", None),
        ("b", "my lib.dll", 100, "code", None),
        (None, "my lib.dll", 102, "code", None),
        ("d", "my lib.dll", 103, "data", None),
        ("f", "my lib.dll", 104, "forwarder", "x.y.#7"),
    ]


def test_tables_past_the_caps_of_pefile_are_read_whole():
    names = [f"f{number}" for number in range(9000)] + ["x" * 3199, "with space", "grün", "a-#:"]
    image = read_image(forge.dll(names, {"my lib.dll": names}, {"late.dll": [*names, 7]}), "a.dll")
    assert {symbol.name for symbol in image.exports} == set(names)
    assert [(i.dll, i.label, i.delayed) for i in image.imports] == [
        *(("my lib.dll", name, False) for name in names),
        *(("late.dll", name, True) for name in [*names, "#7"]),
    ]


def test_count_larger_than_the_file_is_refused():
    data = bytearray(forge.dll(["f"]))
    struct.pack_into("<I", data, 1024 + 16 + 24, 0xFFFFFFF0)
    with pytest.raises(FormatError, match="export name table"):
        read_image(bytes(data), "a.dll")


def test_name_past_the_limit_is_refused():
    with pytest.raises(FormatError, match="65,536 bytes"):
        read_image(forge.dll(["x" * 70_000]), "a.dll")


def test_short_imports():
    (table,) = read_import_tables(forge.lib("a.dll", ["f", ("d", DATA), ("hidden", 9)]))
    assert (table.dll, table.machine) == ("a.dll", "x64")
    assert table.offers == [
        ("f", "f", None, "code"),
        ("d", "d", None, "data"),
        ("hidden", None, 9, "code"),
    ]
