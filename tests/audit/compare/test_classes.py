"""The comparer of classes, given shapes with an order and declared types, and no offset or size."""

import pytest

from dllaudit.audit.compare.layouts.classes import (
    Base,
    ClassShape,
    Slot,
    Table,
    base_changes,
    table_changes,
)


def declared(*functions):
    """Each is as `int size(long)`."""
    slots = []
    for function in functions:
        returns, method = function.split(" ", 1)
        slots.append(Slot(frozenset([method]), returns, (method.partition("(")[2],)))
    return ClassShape("Pool", {"": Table(dict(enumerate(slots)))})


def outline(changes):
    return [(c.rule, c.member, c.old, c.new, "may" if c.circumstance else "does") for c in changes]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (["int a()", "int b()"], []),
        (["int a()", "int b()", "int c()"], [("virtuals-changed", None, 2, 3, "may")]),
        (
            ["int a()", "int c()", "int b()"],
            [("virtual-moved", "b", 1, 2, "does"), ("virtuals-changed", None, 2, 3, "may")],
        ),
        (
            ["int a()"],
            [("virtuals-changed", "b", 1, None, "does"), ("virtuals-changed", None, 2, 1, "does")],
        ),
        (["int a()", "int c()"], [("virtuals-changed", "b", "int b()", "int c()", "may")]),
        (["int a()", "int b(long)"], [("virtuals-changed", "b", "int b()", "int b(long)", "does")]),
        (["int a()", "float b()"], [("virtuals-changed", "b", "int b()", "float b()", "does")]),
    ],
)
def test_order_and_declared_types_show_what_changed(new, expected):
    assert outline(table_changes(declared("int a()", "int b()"), declared(*new))) == expected


def test_bases_without_offsets_are_compared_by_position():
    def derived(*names):
        return ClassShape("Item", bases=[Base(n, f"position {i}") for i, n in enumerate(names, 1)])

    assert base_changes(derived("Id", "Tag"), derived("Id", "Tag")) == []
    [swapped] = base_changes(derived("Id", "Tag"), derived("Tag", "Id"))
    assert (swapped.new, swapped.circumstance) == ("Tag at position 1, Id at position 2", None)
    [appended] = base_changes(derived("Id"), derived("Id", "Tag"))
    assert appended.circumstance
