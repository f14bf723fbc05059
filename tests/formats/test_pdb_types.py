"""PDBs that link.exe wrote, read from conda-forge's packages, against llvm-pdbutil."""

import pytest

from dllaudit.inputs.files.walk import distinct_files
from dllaudit.model.types import Array, Named, Pointer, Record
from tests.support.conda_packages import package
from tests.support.pdb_walk import module_of
from tests.support.pdbutil import Dump, shape

pytestmark = pytest.mark.toolchain

BUILDS = [
    ("python", "3.12.7", "python312"),
    ("openssl", "3.0.7", "libssl-3-x64"),
    ("openssl", "3.2.6", "libcrypto-3-x64"),
]


@pytest.fixture(scope="module", params=BUILDS, ids=lambda build: build[2])
def built(request, tmp_path_factory):
    """The module as it is read inside its package, and its PDB as a file."""
    name, version, stem = request.param
    pdb = tmp_path_factory.mktemp(stem) / f"{stem}.pdb"
    files = distinct_files([str(package(name, version))], (".pdb",))
    pdb.write_bytes(next(file for file in files if file.name == pdb.name).read())
    return module_of(package(name, version), f"{stem}.dll"), pdb


@pytest.fixture(scope="module")
def dump(built):
    return Dump(built[1])


def innermost(found):
    while isinstance(found, Pointer | Array):
        found = found.target if isinstance(found, Pointer) else found.element
    return found


def test_every_definition(built, dump):
    types = built[0].find_types()
    assert len(dump.definitions) > 200
    for index, name in dump.definitions.items():
        (named,) = (named for named in types.named(name) if named.index == index)
        found = types.definition(named)
        assert shape(found) == dump.definition(index), name
        source = found.source and (found.source.path, found.source.line)
        assert source in (dump.sources[index] or {None}), name
        fields = found.fields if isinstance(found, Record) else ()
        for field, (_, _, reference) in zip(fields, dump.fields(index), strict=True):
            if isinstance(inner := innermost(field.type), Named) and field.bit_width is None:
                assert inner.index in dump.meant_by(reference), (name, field.name)
    assert types.problem is None


def test_every_export(built, dump):
    module = built[0]
    types, compared = module.find_types(), 0
    for symbol in module.exports:
        found = types.of_export(symbol)
        if expected := dump.symbols.get(symbol.label):
            assert found and shape(found) in map(dump.shape, expected), symbol.label
            compared += 1
    print(built[1].name, len(dump.definitions), "types;", compared, "of", len(module.exports))
    assert compared > 0.95 * len(module.exports)
    assert types.problem is None
