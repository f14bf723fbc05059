"""The short cut gives what the full parser gives."""

from itertools import product

import pytest

from dllaudit.names.linker_name import parse_in_pieces
from dllaudit.names.parser import PLAIN

TYPES = [
    "int",
    "char const *const",
    "class Global const &",
    "class geo::Shape",
    "class geo::Shape const",
    "struct geo::io::File const *",
    "enum geo::Unit &&",
    "union geo::Value *const",
    "class geo::Shape **",
    "class std::__1::mutex &",
    "class geo::Pair<int, class geo::Shape *> const &",
    "class std::basic_string<char, struct std::char_traits<char>, class std::allocator<char>>",
]
HEADS = ["", "public: ", "protected: static ", "private: virtual "]
SCOPES = ["geo", "geo::Shape", "std::__1::locale"]


def assert_same(texts):
    texts = list(texts)
    assert list(map(parse_in_pieces, texts)) == list(map(PLAIN.signature, texts))


def test_results_and_scopes():
    assert_same(
        f"{head}{result} __cdecl {scope}::{leaf}(void)"
        for head, result, scope in product(HEADS, TYPES, [*SCOPES, "geo::Box<struct geo::A>"])
        for leaf in ("f", "operator=")
    )


def test_parameters_and_qualifiers():
    kinds = [*TYPES, "void (__cdecl *)(int, char)", "int (&)[3]"]
    assert_same(
        f"void __cdecl f({first}, {second}){after}"
        for first, second in product(kinds, [*kinds[3:6], "..."])
        for after in ("", " const", " &&", " const &", " volatile", " const noexcept")
    )


def test_constructors_and_tables_of_templates():
    for box in ("Box<int>", "Box<class geo::Box<struct geo::A>, 3>"):
        assert_same(f"public: __cdecl geo::{box}::{mark}{box}(void)" for mark in ("", "~"))
        assert_same([f"const geo::{box}::`vftable'"])


def test_variables_and_tables():
    assert_same(f"{h}{kind} {scope}::x" for h, kind, scope in product(HEADS[:3], TYPES, SCOPES))
    assert_same(["const geo::Shape::`vftable'", "struct geo::Shape *geo::first"])


@pytest.mark.parametrize(
    "text",
    [
        "void (__cdecl * __cdecl geo::handler(int))(char)",
        "public: __cdecl geo::Shape::operator class geo::Point(void) const",
        "public: static int geo::Box<int, class geo::Shape>::count",
        "const geo::Both::`vftable'{for `geo::Left'}",
        "int geo::table[3]",
        "public: __cdecl geo::Box<int>::Box<int><char>(char)",
    ],
)
def test_other_forms_are_left_to_the_parser(text):
    assert parse_in_pieces(text) is None
