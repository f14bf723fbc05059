"""An index answers as a look at every name would, however many questions came before."""

import random
from fnmatch import fnmatchcase
from itertools import product

from dllaudit.names.index import NameIndex, WildcardIndex
from dllaudit.names.selector import SelectorParser
from dllaudit.names.tokens import WILDCARD

SPACES, CLASSES = ("lib", "lib_v2", "ext"), ("Box", "BoxView", "Mesh", "get")
LEAVES = ("get", "get_all", "budget", "x" * 150, "x" * 150 + "y")


def qualified_names():
    """Linker names, each with the qualified name from which it was made."""
    names = {leaf: leaf for leaf in LEAVES}
    for space, owner in product(SPACES, CLASSES):
        names[f"??0{owner}@{space}@@QEAA@XZ"] = f"{space}::{owner}::{owner}"
        for leaf in LEAVES:
            qualified = f"{space}::{owner}::{leaf}"
            names[f"?{leaf}@{owner}@{space}@@QEAAXXZ"] = qualified
            names[f"??${leaf}@H@{owner}@{space}@@QEAAXH@Z"] = qualified
            names[f"_ZN{len(space)}{space}{len(owner)}{owner}{len(leaf)}{leaf}Ev"] = qualified
    return names


def wildcards(qualified, count):
    chance = random.Random(1)
    for _ in range(count):
        words = [
            chance.choice([word, word, "*", f"{word[:-1]}*", f"*{word[1:]}", f"*{word[1:-1]}*"])
            for word in chance.choice(qualified).split("::")
        ]
        yield chance.choice(["::".join(words), f"*::{words[-1]}", f"{words[0]}::*", "*::absent"])


def test_wildcard_finds_operators_from_the_first_question():
    operators = ["??4Box@@QEAAAEAV0@AEBV0@@Z", "??$?6H@Box@@QEAAXH@Z", "?open@Box@@QEAAXXZ"]
    index = NameIndex([*operators, "??0Box@@QEAA@XZ", "??4Bag@@QEAAAEAV0@AEBV0@@Z"])
    selector = SelectorParser().parse("Box::op*")
    assert all(index.select(selector) == operators for _ in range(250))


def test_many_wildcards_select_what_fnmatch_does():
    names = qualified_names()
    index, parser = NameIndex(names), SelectorParser()
    texts = [text for text in wildcards(list(names.values()), 600) if "*" in text]
    assert len(texts) > 400
    for text in texts:
        expected = [name for name, qualified in names.items() if fnmatchcase(qualified, text)]
        assert index.select(parser.parse(text)) == expected, text


def test_index_of_wildcards_misses_none_that_fnmatch_finds():
    qualified = sorted(set(qualified_names().values()))
    texts = list(wildcards(qualified, 300))
    index = WildcardIndex(text.replace("*", WILDCARD).split("::") for text in texts)
    for name in qualified:
        fitting = {texts[position] for position in index.fitting(name.split("::"))}
        assert fitting >= {text for text in texts if fnmatchcase(name, text)}
        assert "*::absent" not in fitting
