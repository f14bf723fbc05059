"""In a DLL that exports everything, the package's own headers say what is public."""

import pytest

from tests.support import forge
from tests.support.cli import run, write

pytestmark = pytest.mark.usefixtures("here")

AREA = "?area@geo@@YAHXZ"
HELPER = "?helper@geo@@YAHXZ"
DESTRUCTOR = "??1Pen@geo@@QEAA@XZ"
GET = "?get@?$Box@H@geo@@QEAAHXZ"
UNEQUAL = "??9geo@@YA_NAEBUPen@0@0@Z"
OF_PRINTF = ["?_OptionsStorage@?1??__local_stdio_printf_options@@9@4_KA"]
OF_STD = [f"??$_Copy{number}@H@std@@YAXH@Z" for number in range(11)]
BOX = "template <class T> struct Box { T get() { return 0; } };"
DECLARED = "template <class T> struct Box { T get(); };"
OVERLOADED = "template <class T> struct Box { T get(); T get(T); };"


def loses(name, header, *more, leftovers=OF_PRINTF):
    """Whether `diff` fails when the DLL loses this export."""
    write("old/kit.dll", forge.dll([AREA, name, *leftovers]))
    write("new/kit.dll", forge.dll([AREA, *leftovers]))
    write("old/include/kit.h", f"namespace geo {{ int area(); {header} }}")
    return {0: False, 1: True}[run("diff", "old", "new", *more).code]


@pytest.mark.parametrize(
    ("leftovers", "fails"), [(OF_PRINTF, False), (OF_STD, False), (OF_STD[:2], True), ([], True)]
)
def test_undeclared_name_is_public_only_if_it_was_chosen(leftovers, fails):
    assert loses(HELPER, "", leftovers=leftovers) == fails


@pytest.mark.parametrize(
    ("name", "header", "fails"),
    [
        (HELPER, "int helper();", True),
        (HELPER, "inline int helper() { return 1; }", False),
        (HELPER, "int helper(); inline int helper(int) { return 1; }", True),
        (HELPER, "__declspec(dllimport) inline int helper() { return 1; }", True),
        (DESTRUCTOR, "struct Pen { int width; };", False),
        (DESTRUCTOR, "struct Pen { ~Pen(); };", True),
        (DESTRUCTOR, "struct __declspec(dllimport) Pen { int width; };", True),
        (GET, BOX, False),
        (GET, BOX + "extern template struct Box<int>;", True),
        (GET, BOX + "template <> int Box<int>::get();", True),
        (GET, DECLARED, True),
        (GET, DECLARED + "template <class T> T Box<T>::get() { return 0; }", False),
        (GET, DECLARED + "template <> inline char Box<char>::get() { return 0; }", True),
        (DESTRUCTOR, "struct Pen { ~Pen(); }; inline Pen::~Pen() {}", False),
        (GET, OVERLOADED + "template <class T> T Box<T>::get(T) { return 0; }", True),
        (UNEQUAL, "", False),
        (UNEQUAL, "struct Pen { int width; }; COMPARABLE(Pen)", True),
    ],
)
def test_name_is_public_if_a_consumer_has_to_import_it(name, header, fails):
    assert loses(name, header) == fails


@pytest.mark.parametrize(
    ("header", "fails"), [("", False), ("namespace detail { int helper(); }", True)]
)
def test_chosen_name_in_an_internal_namespace_has_to_be_declared(header, fails):
    assert loses("?helper@detail@geo@@YAHXZ", header, leftovers=[]) == fails


def test_inline_function_that_a_consumer_imports():
    write("use.dll", forge.dll(imports={"kit.dll": [HELPER]}))
    assert loses(HELPER, "inline int helper() { return 1; }", "-c", "use.dll")
