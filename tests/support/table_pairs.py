"""Two versions of small libraries with RTTI and no PDB, and consumers built for the first.

python -m tests.support.table_pairs    builds tests/data/tables/pairs.zip again, with LLVM 19
"""

import contextlib
import os
import re
import tempfile
import tomllib
import zipfile
from pathlib import Path

from tests.support.class_samples import FLAGS, PLACEMENT, runtime
from tests.support.toolchain import compile_text, link

FOLDER = Path(__file__).parents[1] / "data" / "tables"
ARCHIVE = FOLDER / "pairs.zip"
PAIRS = tomllib.loads((FOLDER / "pairs.toml").read_text("utf-8"))
_CHOICE = re.compile(r"«(.*?)\|(.*?)»", re.DOTALL)


def built(name, file):
    """The bytes of `old/kit.dll`, `new/kit.dll` or a consumer such as `caller.dll`."""
    with zipfile.ZipFile(ARCHIVE) as archive:
        return archive.read(f"{name}/{file}")


def unpack(name):
    """Into the working folder."""
    for file in ("old/kit.dll", "new/kit.dll", *(f"{c}.dll" for c in PAIRS[name].get("uses", ()))):
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_bytes(built(name, file))


def chosen(text, side):
    """The old or the new version of a text."""
    return _CHOICE.sub(r"\1" if side == "old" else r"\2", text)


def build(pair, machine="x64"):
    """In the working folder. Returns the paths of the DLLs."""
    common = [*runtime(machine), f"/machine:{machine}", "/opt:ref,icf", "/timestamp:0"]
    if "order" in pair:
        Path("order.txt").write_text("\n".join(pair["order"]))
        common += ["/order:@order.txt", "/ignore:4037"]

    def dll(path, side, source, macro, *libraries):
        text = chosen(f"{PLACEMENT}\n{pair['header']}\n{source}", side)
        flags = [*FLAGS, *pair.get("flags", ()), f"/DKIT={macro}"]
        Path(path).parent.mkdir(exist_ok=True)
        link(path, compile_text("a.cpp", text, *flags, machine=machine), *libraries, *common)
        return path

    return [
        dll("old/kit.dll", "old", pair["source"], "API"),
        dll("new/kit.dll", "new", pair["source"], "API"),
        *(
            dll(f"{name}.dll", "old", source, "USE", "old/kit.lib")
            for name, source in pair.get("uses", {}).items()
        ),
    ]


if __name__ == "__main__":
    with zipfile.ZipFile(ARCHIVE, "w") as packed:
        for pair_name, each in PAIRS.items():
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                for made in build(each):
                    entry = zipfile.ZipInfo(f"{pair_name}/{made}")
                    packed.writestr(entry, Path(made).read_bytes(), zipfile.ZIP_DEFLATED)
    print(f"{len(PAIRS)} pairs in {os.path.relpath(ARCHIVE)}")
