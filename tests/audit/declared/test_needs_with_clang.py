"""The needs of real libraries' headers, against Clang's. Run with -s for the scores."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from dllaudit.audit.checks.declared_needs import Doubt
from dllaudit.audit.evidence.declarations import needs_by_variant
from dllaudit.inputs.builds.load import load_build
from dllaudit.inputs.headers.header_set import load_headers
from dllaudit.model.policy import Requirements
from dllaudit.settings import Settings
from tests.support import clang_index, clang_needs, conda_packages, wheels
from tests.support.toolchain import llvm_exports

pytestmark = [pytest.mark.wheels, pytest.mark.toolchain]


class Library(NamedTuple):
    # A conda package's name and version, or a wheel's.
    package: tuple[str, ...]
    # What Clang is to include.
    patterns: tuple[str, ...]
    dlls: str = "Library/bin/*.dll"
    include: str = "Library/include"
    # The folder below `include` that is given as the headers.
    folder: str = ""
    flags: tuple[str, ...] = ()


ARROW = {"dlls": "pyarrow/*.dll", "include": "pyarrow/include"}
OPENVINO = {"dlls": "openvino/libs/*.dll", "include": "openvino/include"}
LIBRARIES = {
    "sqlite": Library(("libsqlite", "3.53.4"), ("sqlite3.h",)),
    "openssl": Library(("openssl", "3.2.6"), ("openssl/ssl.h", "openssl/[b-z]*.h")),
    "arrow": Library(("pyarrow-20.0.0",), ("arrow/api.h", "arrow/[cij]*/api.h"), **ARROW),
    "openvino": Library(
        ("openvino-2025.4.1",), ("openvino/openvino.hpp", "openvino/op/ops.hpp"), **OPENVINO
    ),
    "expat": Library(("expat", "2.7.5"), ("expat.h",)),
    "libpng": Library(("libpng", "1.6.58"), ("libpng16/png.h",), folder="libpng16"),
    "libwebp": Library(("libwebp-base", "1.6.0"), ("webp/*.h",)),
    "libarchive": Library(("libarchive", "3.8.5"), ("*.h",)),
    "libtiff": Library(("libtiff", "4.7.2"), ("tiffio.h",)),
    "python": Library(("python", "3.12.14"), ("Python.h",), "python312.dll", "include"),
    "fmt": Library(("fmt", "12.1.0"), ("fmt/format.h", "fmt/[copr]*.h")),
    "parquet": Library(("pyarrow-20.0.0",), ("parquet/api/*.h", "parquet/arrow/[rsw]*.h"), **ARROW),
    "tbb": Library(("openvino-2025.4.1",), ("oneapi/tbb.h",), folder="oneapi", **OPENVINO),
}


def compared(name):
    """Sort the needs of both into `agreed`, `false`, `missed`, `counted` and `unseen`."""
    library, settings = LIBRARIES[name], Settings()
    unpack = wheels.unpacked if len(library.package) == 1 else conda_packages.unpacked
    package = unpack(*library.package).resolve()
    root, dlls = package / library.include, sorted(package.glob(library.dlls))
    included = [p.relative_to(root) for each in library.patterns for p in sorted(root.glob(each))]
    clang = clang_needs.account(root, included, *library.flags)
    assert not clang.errors, clang.errors[:2]

    own = str(root / (name if name in ("arrow", "parquet", "openvino") else library.folder))
    files = {file for file in clang.files if file.startswith(own)}
    by_place = {place: each for each in clang.declared for place in each.places}
    exported = {clang_index.identity(n) for dll in dlls for _, n in llvm_exports(dll) if n}
    headers = load_headers(root if name == "parquet" else own, (), settings)
    (needs,) = needs_by_variant(load_build(dlls, settings), headers, Requirements(), settings)
    found = {kind: [] for kind in ("agreed", "false", "missed", "counted", "unseen")}
    met = set()
    for promise, need in needs:
        sites = promise.entity.sites
        leaf = clang_needs.leaf(promise.entity.declaration.name[-1].base)
        places = [(str(Path(s.header.path)), s.declaration.line, leaf) for s in sites]
        if promise.instantiation or promise.entity.declaration.instantiation:
            # Clang's index has no explicit instantiations.
            continue
        if files.isdisjoint(path for path, _, _ in places):
            continue
        theirs = next(filter(None, map(by_place.get, places)), None)
        met.update(theirs.places if theirs else ())
        if isinstance(need, Doubt):
            kind = "counted" if theirs and theirs.is_need else None
        elif theirs is None:
            # Clang had no options, and the DLL shows that one was on.
            kind = "false" if need.selector.patterns else "unseen"
        else:
            is_false_alarm = (
                need.selector.patterns and clang_index.identity(theirs.link_name) in exported
            )
            kind = "agreed" if theirs.is_need and not is_false_alarm else "false"
        if kind:
            found[kind].append(
                (*places[0], need if isinstance(need, Doubt) else need.selector.text)
            )
    for each in clang.declared:
        if each.is_need and met.isdisjoint(each.places) and min(each.places)[0] in files:
            found["missed"].append(min(each.places))
    return found


def scores(count):
    agreed = count["agreed"]
    return agreed / (agreed + count["false"]), agreed / (agreed + count["missed"])


def test_precision_and_recall():
    total = Counter()
    for name in LIBRARIES:
        count = Counter({kind: len(items) for kind, items in compared(name).items()})
        print(f"{name:11}", dict(count))
        assert min(scores(count)) >= 0.9, name
        total.update(count)
    print("Precision {:.4f}, recall {:.4f}:".format(*scores(total)), dict(total))
    assert min(scores(total)) >= 0.99
    # Calling everything doubtful would be no way to a good score.
    assert total["counted"] <= 0.01 * total["agreed"]
