"""Classes from RTTI. What is expected follows from the sources in class_samples.py."""

import struct
from functools import cache

import pefile
import pytest

from dllaudit import limits
from dllaudit.formats.pe import read_image
from dllaudit.formats.rtti import read_classes
from dllaudit.formats.rtti.class_size import size_freed_by
from dllaudit.formats.rtti.slot_code import Excerpt
from dllaudit.model.classes import Base
from tests.support import forge
from tests.support.class_samples import FOLDER, MACHINES
from tests.support.incremental import with_jump_table

TWINS = ["left() | right()", "left() | right()", "other()"]
# Overloads lie together, the last one first.
POOL = ["used() const", "destructor", "take(int, bool)", "take(int)"]
TABLES = {
    "Pool@kit@@": {"": POOL},
    "Twins@kit@@": {"": TWINS},
    "Sink@kit@@": {"": ["pure", "flush()"]},
    "Buffered@kit@@": {"": ["flush()"]},
    "Both@kit@@": {"": TWINS, "Sink@kit@@": ["put()", "flush()"]},
    # These two reach a method through a thunk that adjusts `this`.
    "Joined@kit@@": {"": ["flush()"], "Sink@kit@@": ["put()", "flush()"]},
    "Shared@kit@@": {"": ["own()"], "Sink@kit@@": ["put()", "flush()"]},
    # The linker names of these three abbreviate a repeated name.
    "kit@0@": {"": ["get()"]},
    "Echo@kit@@": {"": ["kit()"]},
    "?$Box@UPool@kit@@@kit@@": {"": ["open(kit::Pool*)"]},
    "Owner@kit@@": {"": ["drop(int)"]},
    # One of its two methods is exported, and the other is folded onto that.
    "Partial@kit@@": {"": ["unknown", "unknown"]},
}


@pytest.fixture(params=MACHINES)
def machine(request):
    return request.param


@cache
def sample(name, machine):
    return (FOLDER / f"{name}-{machine}.dll").read_bytes()


def classes_of(data):
    return read_classes(data, read_image(data, "a.dll"))


def tables_of(layout):
    return {
        table.key: [" | ".join(sorted(slot.methods)) or slot.kind for slot in table.slots]
        for table in layout.tables
    }


def pointer_size(machine):
    return 4 if machine == "x86" else 8


@pytest.mark.parametrize("linked", [bytes, with_jump_table])
def test_tables_and_slots(machine, linked):
    classes = classes_of(linked(sample("kit", machine)))
    assert {key: tables_of(layout) for key, layout in classes.items()} == TABLES
    assert all(classes.exported.values())


def test_a_slot_is_named_only_by_the_class_and_its_bases(machine):
    """`Twins::other` is folded with `Pool::used`."""
    (symbol,) = classes_of(sample("kit", machine))["Twins@kit@@"].tables[0].slots[2].symbols
    assert symbol.startswith("?other@Twins@kit@@")


def test_bases(machine):
    classes, word = classes_of(sample("kit", machine)), pointer_size(machine)
    both, shared = classes["Both@kit@@"], classes["Shared@kit@@"]
    assert both.bases == (Base("Twins@kit@@", 0), Base("Sink@kit@@", word))
    assert [(table.offset, table.serves) for table in both.tables] == [
        (0, ("Both@kit@@", "Twins@kit@@")),
        (word, ("Sink@kit@@",)),
    ]
    assert shared.bases == (Base("Empty@kit@@", 0, True), Base("Sink@kit@@", 0, True))


@pytest.mark.parametrize("linked", [bytes, with_jump_table])
def test_size_is_read_on_x64_and_from_a_destructor_alone(machine, linked):
    """`Owner::drop` also tests a flag and then frees 48 bytes."""
    classes = classes_of(linked(sample("kit", machine)))
    sizes = {key: layout.size for key, layout in classes.items() if layout.size}
    assert sizes == ({"Pool@kit@@": 8 + 9 * 8} if machine == "x64" else {})


def test_a_table_without_rtti_is_named_as_unread(machine):
    classes = classes_of(sample("kit", machine))
    assert (classes.without_rtti, classes.problem) == (("??_7Bare@@6B@",), None)
    assert "Bare@@" not in classes


def test_a_hidden_base_does_not_take_the_name_that_it_is_folded_onto(machine):
    assert tables_of(classes_of(sample("hidden", machine))["Outer@@"]) == {
        "": ["first()", "outer()", "last()"],
        "Inner@@": ["unknown"],
    }


@pytest.mark.parametrize("linked", [bytes, with_jump_table])
def test_a_consumer_shows_imported_methods_in_their_slots(machine, linked):
    classes = classes_of(linked(sample("plug", machine)))
    by_name = {key.partition("@")[0]: layout for key, layout in classes.items()}
    assert not any(classes.exported.values())
    assert tables_of(by_name["Pool"]) == {"": POOL}
    assert {slot.dll for slot in by_name["Pool"].tables[0].slots if slot.symbols} == {"kit.dll"}
    mine = tables_of(by_name["Mine"])[""]
    assert [mine[0], *mine[2:]] == ["used() const", "take(int, bool)", "unknown", "unknown"]
    # Its `left` only passes the call on to the imported `other`.
    assert tables_of(by_name["Passing"]) == {"": ["unknown", "right()", "other()"]}


def test_a_program_without_relocations(machine):
    data = bytearray(sample("kit", machine))
    entry = pefile.PE(data=bytes(data), fast_load=True).OPTIONAL_HEADER.DATA_DIRECTORY[5]
    struct.pack_into("<II", data, entry.get_file_offset(), 0, 0)
    assert {key: tables_of(layout) for key, layout in classes_of(bytes(data)).items()} == TABLES


def test_damaged_relocations_leave_every_table_unread(machine):
    data = bytearray(sample("kit", machine))
    section = pefile.PE(data=bytes(data), fast_load=True).sections[-1]
    struct.pack_into("<I", data, section.PointerToRawData + 4, 0xFFFFFF)
    classes = classes_of(bytes(data))
    assert (len(classes), classes.problem) == (0, "the relocation table is damaged")
    assert "??_7Pool@kit@@6B@" in classes.without_rtti


def test_limits_on_bases(machine, monkeypatch):
    monkeypatch.setattr(limits, "BASE_CLASSES", 2)
    classes = classes_of(sample("kit", machine))
    assert "Both@kit@@" not in classes
    assert "??_7Both@kit@@6BSink@1@@" in classes.without_rtti
    monkeypatch.setattr(limits, "BASE_CLASSES_PER_BINARY", 5)
    assert classes_of(sample("kit", machine)).problem == "its classes have over 5 bases"


def test_a_dll_without_classes(machine):
    classes = classes_of(forge.dll(["f"], machine=machine))
    assert (len(classes), classes.without_rtti, classes.problem) == (0, (), None)


# push rbx; mov rbx, rcx; test dl, 1; je +10; mov edx, 80; call 0x2000; mov rax, rbx; pop rbx; ret
DESTRUCTOR = bytes.fromhex("53 4889cb f6c201 740a ba50000000 e8ed0f0000 4889d8 5b c3")


@pytest.mark.parametrize(
    ("before", "size"), [(b"", 80), (b"\x90", 80), (b"\xc3", None), (b"\x0f\x0b", None)]
)
def test_the_destructor_after_a_function_is_no_part_of_it(before, size):
    excerpt = Excerpt(0x1000 - len(before), before + DESTRUCTOR, {0x2000: True})
    assert size_freed_by(excerpt) == size
