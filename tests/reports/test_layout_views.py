"""A changed layout is shown once, side by side, with what follows from it under it."""

import re

import pytest
from markdown_it import MarkdownIt

from dllaudit.audit.layouts import Row, Sides
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.needs import Location
from dllaudit.prose import Message
from dllaudit.reports import html, markdown, side_by_side, terminal
from dllaudit.reports.document import Document, Section
from dllaudit.reports.views.groups import problem_groups


def sides(old, new):
    return Sides("slot", *(tuple(Row(*row) for row in enumerate(side)) for side in (old, new)))


def finding(subject, rule=Rule.VIRTUAL_MOVED, severity="error", **more):
    return Problem(
        rule, Message("`{subject}` changed"), "kit.dll", subject=subject, severity=severity, **more
    )


def family(name, followers=2):
    same = [f"same{n}()" for n in range(30)]
    root = finding(
        name,
        location=Location("kit.h", 7),
        way=("render", "Scene::source", name),
        sides=sides([*same, "used()"], [*same, "<b>fresh()", "used()"]),
    )
    return [root, *(finding(f"{name}Child{n}", root=root) for n in range(followers))]


def document(findings):
    return Document(
        "diff", "a to b", "fail", "Broken.", [Section("", problem_groups([], findings))]
    )


def text(findings, complete=False):
    return "".join(terminal.render(document(findings), False, complete))


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("ab", "axb", ["", "added", "moved"]),
        ("axb", "ab", ["", "removed", "moved"]),
        ("ab", "ba", ["moved", "moved"]),
        ("ab", "ax", ["", "changed"]),
        (["a", "(not exported)"], ["a", "b", "c"], ["", "", "added"]),
        (["(not exported)", "(not exported)", "c"], "abxc", ["", "", "added", "moved"]),
        (["(not exported)"], ["(pure)", "a", "(not exported)"], ["", "added", "added"]),
        ("", "a", ["added"]),
    ],
)
def test_members_are_aligned(old, new, changes):
    assert [pair.change for pair in side_by_side.lines(sides(old, new))] == changes


@pytest.mark.parametrize("most", [None, 5, 12])
def test_folding_loses_no_member(most):
    old = [f"f{n}" for n in range(200)]
    new = [name if n % 20 else f"g{n}" for n, name in enumerate(old)]
    lines = side_by_side.lines(sides(old, new), most)
    pairs = [pair for line in lines for pair in getattr(line, "pairs", [line])]
    assert [(pair.old.text, pair.new.text) for pair in pairs] == list(zip(old, new, strict=True))
    assert len(lines) <= (most or 40)


def test_terminal_shows_the_root_once():
    shown = text(family("Pool"))
    assert shown.count("FAIL virtual-moved") == 1
    assert "at kit.h:7" in shown
    assert "`render` > `Scene::source` > `Pool`" in shown
    assert re.search(r"30 +used\(\) +\| +31 +used\(\) +moved", shown)
    assert "29 unchanged" in shown
    assert "same3()" not in shown
    assert shown.index("2 changes that follow") < shown.index("PoolChild1")


def test_many_roots_fold():
    findings = [one for n in range(300) for one in family(f"Pool{n}", 20)]
    findings += [finding(f"Box{n}", Rule.SIZE_CHANGED, "warning") for n in range(400)]
    shown = text(findings)
    assert len(shown.splitlines()) <= 100
    assert "fresh()" in shown
    everything = text(findings, complete=True)
    assert all(f"`{one.subject}`" in everything for one in findings)
    assert everything.count("WARN size-changed") == 1


def test_what_follows_a_waived_root_is_still_shown():
    _, *followers = family("Pool")
    shown = text(followers)
    assert "PoolChild0" in shown
    assert "PoolChild1" in shown


def test_markdown_has_a_table():
    page = MarkdownIt("gfm-like", {"linkify": False}).render(
        markdown.render(document(family("Pool")), None)
    )
    assert "<td><code>&lt;b&gt;fresh()</code></td>" in page
    assert "<summary>2 changes that follow from it</summary>" in page


def test_html_marks_the_difference():
    page = "".join(html.render(document(family("Pool"))))
    assert "<ins>&lt;b&gt;fresh()</ins>" in page
    assert "29 unchanged" in page
    assert "PoolChild1" in page
