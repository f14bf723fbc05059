"""The rows of `peers` that compare layouts: torch's virtual tables and headers, and PDBs."""

import shlex
from pathlib import Path

from dllaudit.inputs.files.walk import distinct_files
from tests.support import wheels
from tests.support.cli import run, write
from tests.support.conda_packages import package
from tests.support.toolchain import compile_text, link

PUBLIC_TYPES, PRIVATE_TYPES = 500, 50_000


def rows():
    """As in `peers`. A function in place of the command makes its inputs, and returns both."""
    lib = {
        version: shlex.quote(str(wheels.unpacked(f"torch-{version}") / "torch" / "lib"))
        for version in ("2.0.1", "2.1.0", "2.5.1")
    }
    dll = {version: f"{folder}/torch_cpu.dll" for version, folder in lib.items()}
    readobj = {version: f"llvm-readobj-19 --coff-exports {path}" for version, path in dll.items()}
    vision = shlex.quote(str(wheels.wheel(wheels.VISION)))
    return [
        (
            "layouts, diff, first run",
            f"diff {dll['2.0.1']} {dll['2.1.0']}",
            readobj["2.1.0"],
            1.5,
            None,
        ),
        (
            "layouts, check -c, first run",
            f"check {lib['2.5.1']} -c {vision}",
            readobj["2.5.1"],
            1.2,
            None,
        ),
        ("layouts, snapshot", f"exports {dll['2.1.0']} -f json", readobj["2.1.0"], 1.0, None),
        ("release, with headers", _patch_release, None, 6.0, None),
        ("CPython PDBs, to pdbutil", _cpython, None, 1.0, None),
        ("large PDBs, to pdbutil", _mostly_private, None, 1.0, None),
    ]


def _patch_release():
    old, new = (wheels.unpacked(f"torch-{version}") for version in ("2.1.0", "2.1.2"))
    assert run("exports", old, "-o", "torch-2.1.0.json.gz").code == 0
    dll = shlex.quote(str(old / "torch" / "lib" / "torch_cpu.dll"))
    release = f"release {shlex.quote(str(new))} --previous torch-2.1.0.json.gz"
    return release, f"llvm-readobj-19 --coff-exports {dll}"


def _beside_pdbutil(old, new):
    dumps = (f"llvm-pdbutil-19 dump -types {path}.pdb" for path in (old, new))
    return f"diff {old}.dll {new}.dll", f"({' && '.join(dumps)})"


def _cpython():
    for version in ("3.12.7", "3.12.14"):
        files = distinct_files([str(package("python", version))], (".dll", ".pdb"))
        for file in files:
            if Path(file.name).stem == "python312":
                write(f"{version}/{file.name}", file.read())
    return _beside_pdbutil("3.12.7/python312", "3.12.14/python312")


def _mostly_private():
    """As in a C++ library, few of the types are public. The new version changes one of those."""
    fields = "int id; double weight; char name[16]; void* next; long long total; short flags;"
    private = "".join(f"struct Own{n} {{ {fields} }} own{n};\n" for n in range(PRIVATE_TYPES))
    shared = compile_text("private.c", private, "/Z7")
    for side, more in (("old", ""), ("new", "int more;")):
        public = "".join(
            f"struct Kit{n} {{ {'' if n else more} {fields} }};\n"
            f"__declspec(dllexport) int use{n}(struct Kit{n} kit) {{ return kit.id; }}\n"
            for n in range(PUBLIC_TYPES)
        )
        write(f"{side}/kit.h", public)
        own = compile_text(f"{side}.c", f'#include "{side}/kit.h"', "/Z7")
        link(f"{side}/kit.dll", own, shared, "/debug")
    return _beside_pdbutil("old/kit", "new/kit")
