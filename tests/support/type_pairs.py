"""The pairs of tests/data/types/pairs.toml, as old/ and new/ with kit.dll, kit.pdb and kit.h.

python -m tests.support.type_pairs    builds pairs.zip again, with LLVM 19
"""

import re
import tempfile
import tomllib
import zipfile
from contextlib import chdir
from functools import cache
from pathlib import Path

from tests.support.cli import write
from tests.support.pdbs import COMPILE, LINK
from tests.support.toolchain import compile_file, link

DATA = Path(__file__).parent.parent / "data" / "types"
PAIRS = tomllib.loads((DATA / "pairs.toml").read_text(encoding="utf-8"))
STORED = [name for name, pair in PAIRS.items() if pair.get("stored")]
SIDES = ("old", "new")
_DIFFERENCE = re.compile(r"\[\[(.*?)\|(.*?)\]\](?!\])", re.DOTALL)


def version(text, side):
    return _DIFFERENCE.sub(rf"\{SIDES.index(side) + 1}", text)


def without_pdbs(files):
    return {path: data for path, data in files.items() if not path.endswith(".pdb")}


def build(name):
    """Returns each file's content by its path."""
    pair, files = PAIRS[name], {}
    machine = pair.get("machine", "x64")
    for side in SIDES:
        header, private, source = (
            version(pair.get(key, ""), side) for key in ("header", "private", "source")
        )
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            write("include/kit.h", header)
            write(inner := pair.get("private_path", "src/impl.h"), private)
            includes = f'#include "include/kit.h"\n#include "{inner}"\n'
            main = write(f"kit.{pair.get('language', 'c')}", includes + source)
            compiled = compile_file(main, *COMPILE, *pair.get("flags", ()), machine=machine)
            # Nothing is run, so the runtime's few symbols can stay undefined.
            link("kit.dll", compiled, f"/machine:{machine}", "/force:unresolved", *LINK)
            shipped = ["include/kit.h"] if pair.get("shipped", True) else []
            for path in ("kit.dll", "kit.pdb", *shipped):
                files[f"{side}/{path}"] = Path(path).read_bytes()
    return files


@cache
def stored(name):
    with zipfile.ZipFile(DATA / "pairs.zip") as held:
        paths = (path for path in held.namelist() if path.startswith(f"{name}/"))
        return {path.partition("/")[2]: held.read(path) for path in paths}


def unchanged(name):
    """The old version on both sides."""
    old = {path: data for path, data in stored(name).items() if path.startswith("old/")}
    return old | {path.replace("old/", "new/"): data for path, data in old.items()}


def put(files):
    for path, data in files.items():
        write(path, data)


def _named(finding):
    return " ".join(filter(None, (finding["rule"], finding["subject"], finding["member"])))


def assert_answer_of_headers(name, done):
    """`done` is a run of `diff` with JSON, on builds without PDBs."""
    if "by_headers" not in PAIRS[name]:
        assert_answer(name, done)
        return
    roots = (finding for finding in done.json["findings"] if not finding["root"])
    assert "".join(f"{r['severity']} {_named(r)}" for r in roots) == PAIRS[name]["by_headers"]


def assert_answer(name, done):
    """`done` is a run of `diff` with JSON."""
    pair, findings = PAIRS[name], done.json["findings"]
    roots = [finding for finding in findings if not finding["root"]]
    expected = [pair["root"]] if "root" in pair else []
    assert [f"{root['severity']} {_named(root)}" for root in roots] == expected
    assert done.code == pair.get("root", "").startswith("error")
    assert len({finding["key"] for finding in findings}) == len(findings)
    followers = [finding for finding in findings if finding["root"]]
    assert {finding["root"] for finding in followers} <= {root["key"] for root in roots}
    assert set(pair.get("follows", ())) <= set(map(_named, followers))
    if "values" in pair:
        values = [None if value == "" else value for value in pair["values"]]
        assert [roots[0]["old"], roots[0]["new"]] == values
    if "way" in pair:
        assert roots[0]["way"] == pair["way"]


if __name__ == "__main__":
    with zipfile.ZipFile(DATA / "pairs.zip", "w") as archive:
        for pair_name in STORED:
            for file, content in build(pair_name).items():
                entry = zipfile.ZipInfo(f"{pair_name}/{file}")
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
