"""Long signatures lose whole arguments, the same on both sides, and never their difference."""

import pytest

from dllaudit.names.contrast import mark
from dllaudit.reports.folding import shorten, shorten_pair
from dllaudit.reports.plain import text_of
from tests.support.reading import WORD

BUFFER = "const std::shared_ptr<arrow::Buffer>&"


def folded(old, new, width, name=""):
    return [text_of(side) for side in shorten_pair(mark(old, new), width, name)]


def test_the_last_parameters_go_first():
    text = f"slice({BUFFER}, int64_t, int64_t)"
    assert shorten(text, len(text)) == text
    assert shorten(text, len(text) - 1) == f"slice({BUFFER}, int64_t, ...)"
    assert shorten(text, 42) == "slice(const std::shared_ptr<...>&, ...)"
    assert shorten(text, 5) == "slice(...)"


def test_a_long_result_type_goes_before_any_parameter():
    text = "arrow::Result<std::shared_ptr<arrow::Buffer>> slice(int64_t, bool)"
    assert shorten(text, 40, "slice") == "... slice(int64_t, bool)"


@pytest.mark.parametrize(
    "name", ["operator<", "operator<<", "operator->", "operator()", "operator,"]
)
def test_an_operator_is_no_bracket(name):
    assert shorten(f"Box<first_type>::{name}(second_type)", 5) == f"Box<...>::{name}(...)"


def test_both_sides_fold_in_the_same_place():
    old, new = f"slice({BUFFER}, int64_t)", f"slice({BUFFER}, int64_t, arrow::MemoryPool*)"
    assert len(old) < 60 < len(new)
    assert folded(old, new, 60) == [
        "slice(..., int64_t)",
        "slice(..., int64_t, arrow::MemoryPool*)",
    ]


def test_a_difference_deep_in_a_template_stays():
    old = f"f({BUFFER}, std::map<std::string, std::vector<int>>, {BUFFER})"
    assert folded(old, old.replace("<int>", "<long>"), 10) == [
        "f(..., std::map<..., std::vector<int>>, ...)",
        "f(..., std::map<..., std::vector<long>>, ...)",
    ]


def test_a_repeated_difference_is_shown_once_and_another_one_too():
    old = "f(c10::optional<A>, c10::optional<B>, c10::optional<C>, float)"
    new = old.replace("c10", "std").replace("float", "double")
    assert folded(old, new, 10) == [
        "f(c10::optional<A>, ..., float)",
        "f(std::optional<A>, ..., double)",
    ]


@pytest.mark.parametrize(
    "text", [f"a::{'b' * 300}({BUFFER})", "f(a<b, c>>, (dddd", "?f@@YAXH@Z" * 30]
)
def test_no_width_cuts_a_word(text):
    for width in range(0, len(text), 7):
        assert set(WORD.findall(shorten(text, width))) <= set(WORD.findall(text))
