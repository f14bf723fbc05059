"""What the guides tell a reader to do, beyond the examples that show their output."""

import re
import shlex
import shutil

import pytest

from tests.docs.examples import PAGES, blocks
from tests.support.cli import SAMPLES, run


def test_steps_of_the_gate(here):
    shutil.copytree(SAMPLES, "sample_dlls")
    commands = map(shlex.split, "".join(blocks("sh", "gate.md")).splitlines())
    assert [run(*words[1:]).code for words in commands] == [0, 0, 0, 0, 1]


def anchors(page):
    """As GitHub makes them of headings."""
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    names = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    return {*names, *(f"{name}-1" for name in names if names.count(name) > 1)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_headings(page):
    links = re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text("utf-8"))
    lost = [link for link in links if link[1] not in anchors(page.parent / (link[0] or page.name))]
    assert lost == []
