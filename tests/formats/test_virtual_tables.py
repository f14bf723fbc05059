"""What RTTI shows of generated classes, against clang's own account of them.

Nothing that is read may be wrong. What is not known is counted, and `pytest -s` prints the counts.
"""

import re
from collections import Counter
from pathlib import Path

import pytest

from dllaudit.formats.pe import read_image
from dllaudit.formats.rtti import read_classes
from tests.support import hierarchies
from tests.support.class_samples import MACHINES, runtime
from tests.support.incremental import with_jump_table
from tests.support.pdb_walk import module_of
from tests.support.toolchain import compile_text, link, tool

pytestmark = pytest.mark.toolchain

CLASSES = 140
MORE_RUNTIME = """
extern "C" void* memcpy(void* to, const void*, decltype(sizeof 0)) { return to; }
namespace std { enum class align_val_t : decltype(sizeof 0) {}; }
extern "C" void free(void*);
void operator delete(void* at, decltype(sizeof 0), std::align_val_t) noexcept { free(at); }
"""


def spelled(symbols):
    """Each as clang's dump spells a method, by way of llvm-undname."""
    text = tool("llvm-undname-19", input="\n".join([*symbols, ""])).stdout
    pairs = re.findall(r"^(\?.*)\n.* (K\d+::.*)", text, re.MULTILINE)
    return {symbol: re.sub(r"`.*'|void", "", name) for symbol, name in pairs}


def judge_slot(slot, expected, names, classes):
    if slot.kind == "unknown":
        return "unknown"
    if expected.endswith("[pure]") or "::~" in expected:
        return (
            "certain" if slot.kind == ("destructor" if "::~" in expected else "pure") else "wrong"
        )
    candidates = {names[symbol] for symbol in slot.symbols}
    home, method = expected.split("::")
    # An override that is not exported has no name of its own, and may be folded onto its base's.
    if expected not in candidates and (classes[home].is_exported or method not in slot.methods):
        return "wrong"
    return "certain" if len(slot.methods) == 1 else "among several"


def judge(data, classes, dumped):
    """Counts of slots, tables and sizes, and all that is wrong."""
    image = read_image(data, "classes.dll")
    read = read_classes(data, image)
    names = spelled(symbol.name for symbol in image.exports)
    counts, wrong = Counter(), []
    assert (read.problem, read.without_rtti) == (None, ())
    for name, one in classes.items():
        if not one.is_exported or name not in dumped or not dumped[name].tables:
            continue
        size, tables, offsets = dumped[name]
        layout = read[f"{name}@@"]
        direct = [base for base in layout.bases if base.depth == 1]
        assert {base.name: base.is_virtual for base in direct} == one.bases, name
        assert {base.name: base.offset for base in direct if not base.is_virtual} == offsets, name
        lengths = {table.offset: len(table.slots) for table in layout.tables}
        assert lengths == {offset: len(slots) for offset, (_, slots) in tables.items()}, name
        for table in layout.tables:
            path, slots = tables[table.offset]
            counts["tables without an owner" if table.key is None else "tables"] += 1
            if table.key is not None and f"{path[-1]}@@" not in table.serves:
                wrong.append((name, table.key, path))
            for slot, expected in zip(table.slots, slots, strict=True):
                counts[verdict := judge_slot(slot, expected, names, classes)] += 1
                if verdict == "wrong":
                    wrong.append((name, table.offset, expected, slot))
        # clang leaves the deleting destructor of an abstract class empty.
        every = " ".join(slot for _, slots in tables.values() for slot in slots)
        if "::~" in every and "[pure]" not in every:
            counts["sizes" if layout.size else "unknown sizes"] += 1
        if layout.size not in (None, size):
            wrong.append((name, size, layout.size))
    return counts, wrong


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(("seed", "optimization"), [(1, "/O2"), (2, "/O1"), (3, "/Od")])
def test_classes_are_as_clang_laid_them_out(here, machine, seed, optimization):
    classes = hierarchies.generate(f"{seed} {machine}", CLASSES)
    compiled, dumped = hierarchies.compile_with_dumps(classes, machine, optimization)
    more = compile_text("more.cpp", MORE_RUNTIME, "/O2", machine=machine)
    inputs = [compiled, more, *runtime(machine), f"/machine:{machine}"]
    for folding in ("icf", "noicf"):
        link("classes.dll", *inputs, f"/opt:ref,{folding}")
        data = Path("classes.dll").read_bytes()
        counts, wrong = judge(data, classes, dumped)
        print(machine, optimization, folding, dict(sorted(counts.items())))
        assert wrong == []
        through_jumps, wrong = judge(with_jump_table(data), classes, dumped)
        assert wrong == []
        assert all(through_jumps[kind] >= counts[kind] for kind in ("certain", "sizes", "tables"))
        slots = counts["certain"] + counts["among several"] + counts["unknown"]
        assert counts["certain"] > slots * (0.35 if folding == "icf" else 0.55)
        assert counts["tables"] > 4 * counts["tables without an owner"]
        if machine == "x64" and optimization != "/Od":
            assert counts["sizes"] > 10 * counts["unknown sizes"]


@pytest.mark.parametrize("machine", MACHINES)
def test_tables_in_the_pdb_are_as_clang_laid_them_out(here, machine):
    classes = hierarchies.generate(f"types {machine}", CLASSES)
    debugged = ("/Od", "/Z7", "-fstandalone-debug")
    compiled, dumped = hierarchies.compile_with_dumps(classes, machine, *debugged)
    more = compile_text("more.cpp", MORE_RUNTIME, "/O2", machine=machine)
    link("classes.dll", compiled, more, *runtime(machine), f"/machine:{machine}", "/debug")
    types = module_of("classes.dll").find_types()
    found, expected = {}, {}
    for name, (size, tables, _) in dumped.items():
        if classes[name].is_exported and tables:
            (named,) = types.named(name)
            slots = [[as_dumped(one) for one in table.virtuals] for table in types.tables(named)]
            found[name] = named.size, sorted(slots)
            slots = [[re.sub(r".*::~.*", "~", one) for one in each] for _, each in tables.values()]
            expected[name] = size, sorted(slots)
    assert len(found) > CLASSES / 2
    assert found == expected


def as_dumped(virtual):
    if virtual.name.startswith("~"):
        return "~"
    return f"{virtual.defined_by}::{virtual.spelling}{' [pure]' if virtual.is_pure else ''}"


@pytest.mark.parametrize("macro", ["", "API"])
def test_a_table_ends_before_an_array_of_functions(here, macro):
    # With an odd number of slots, no padding comes between the two.
    source = f"""
    struct API Shape {{ Shape(); virtual int area(); }};
    Shape::Shape() {{}}
    int Shape::area() {{ return 1; }}
    {macro} int first() {{ return 3; }}
    {macro} int second() {{ return 4; }}
    extern "C" __declspec(selectany) int (*const handlers[2])() = {{first, second}};
    API const void* get() {{ return handlers; }}
    """
    compiled = compile_text("kit.cpp", source, "/GR", "/O2")
    Path("order.txt").write_text("??_7Shape@@6B@\nhandlers\n")
    link("kit.dll", compiled, *runtime("x64"), "/order:@order.txt")
    data = Path("kit.dll").read_bytes()
    (table,) = read_classes(data, read_image(data, "kit.dll"))["Shape@@"].tables
    assert [slot.methods for slot in table.slots] == [{"area()"}]
