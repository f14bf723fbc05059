"""Each reader as a function of bytes, with inputs to start from."""

import gzip
import io
import json
import tempfile
from contextlib import chdir, suppress
from functools import cache
from pathlib import Path

from dllaudit.errors import DllauditError
from dllaudit.formats import ar, package_records
from dllaudit.formats.assembly_manifest import read_assemblies
from dllaudit.formats.coff import read_object
from dllaudit.formats.cpp.parser import read_header as parse_header
from dllaudit.formats.elf import read_elf
from dllaudit.formats.import_library import read_import_tables
from dllaudit.formats.link_log import read_link_log
from dllaudit.formats.load_errors import read_load_errors
from dllaudit.formats.module_definition import read_module_definition
from dllaudit.formats.pdb.debug_directory import read_debug_link
from dllaudit.formats.pdb.reader import Pdb
from dllaudit.formats.pe import read_image
from dllaudit.formats.rtti import read_classes
from dllaudit.formats.text import decode_text
from dllaudit.inputs import requirement_specs
from dllaudit.inputs.builds.pypi.pip import read_listing, reason_in
from dllaudit.inputs.builds.pypi.spec import parse_spec
from dllaudit.inputs.consumers.operators import load_operators
from dllaudit.inputs.consumers.texts import needs_in_dialogs, needs_in_log
from dllaudit.inputs.files.walk import distinct_files
from dllaudit.inputs.headers.parsing import HeaderText, preprocess
from dllaudit.manifest.project_settings import find_project
from dllaudit.manifest.read import parse_manifest
from dllaudit.manifest.write import update_manifest
from dllaudit.manifest.written_waivers import WaiverFile
from dllaudit.model.needs import Need
from dllaudit.model.surroundings import Package
from dllaudit.names.contrast import contrast
from dllaudit.names.difference import compare_names
from dllaudit.names.index import NameIndex
from dllaudit.names.linux import declaration_in
from dllaudit.names.selector import SelectorParser, exact_selector, linux_selector
from dllaudit.snapshot.binaries import read_snapshot
from tests.support import class_samples, forge, forge_elf, forge_linking, packing, pdbs
from tests.support.cli import (
    IPEX,
    LOGS,
    PLUGIN,
    PLUGIN_LOG,
    PLUGIN_MANIFEST,
    PLUGIN_OBJECT,
    ROOT,
    SAMPLE_HEADERS,
    V1,
    run,
)
from tests.support.pdb_walk import opened, reached

NAME = "?scaled@geo@@YA?AVBox@1@AEBV21@H@Z"
ASSEMBLY_MANIFEST = forge.manifest(("Microsoft.VC90.CRT", "9.0.21022.8"))
MEMBERS = {"bin/a.dll": forge.dll(["f"]), "b.dll": "bin/a.dll", "d" * 120 + "/c.dll": b"MZ"}
NESTED = MEMBERS | {"inner.zip": packing.zipped(MEMBERS)}
PIP_LOG = """\
  Found link https://i.example/a-1.0-py3-none-any.whl#0 (from x) (requires-python:>3), version: 1.0
  Found link file:///wheels/a-2.0rc1-py3-none-any.whl, version: 2.0rc1
  Skipping link: yanked for reason: x: https://index.example/a-1.1-py3-none-any.whl (from x)
  Skipping link: No sources permitted for a: https://index.example/a-1.2.tar.gz (from x)
Could not fetch URL https://other.example/a/: 401 Client Error: Unauthorized - skipping
Available versions: 2.0rc1, 1.0
ERROR: No matching distribution found for a
"""
WAIVERS = b"""\
# Made by --write-waivers.
schema = 1
[[waive]]
reason = "known"
until = 2030-01-01
keys = ["a:b", "c"]
[[waive]]
reason = "known"
key = "d:e"
exact = true
symbols = ["f"]
"""
CAPTURED = b"""\
schema = 1
machine = "x64"
[[require]] # ours
dll = "a.dll"
exact = true
symbols = [
  # above
  "f", # beside
  'g',
]
[[require]]
symbols = ["geo::*"]
severity = "warning"
"""


def text(data):
    return data.decode("utf-8", "replace")


@cache
def scratch():
    """It is removed when the process ends."""
    return tempfile.TemporaryDirectory()


def on_disk(name, data):
    path = Path(scratch().name, name)
    # ext4 writes a file out at once if it is overwritten, which takes longer than to read it.
    path.unlink(missing_ok=True)
    path.write_bytes(data)
    return str(path)


def snapshot_of(name):
    """Of a sample DLL with a PDB, and so with both classes and types."""
    on_disk(f"{name}.pdb", pdbs.built(f"{name}.pdb"))
    done = run("exports", on_disk(f"{name}.dll", pdbs.built(f"{name}.dll")), "-f", "json")
    assert done.json["binaries"][0]["types"]["records"]
    return json.dumps(done.json).replace(json.dumps(scratch().name)[1:-1], "").encode()


def read_package(suffix):
    def read(data):
        files = distinct_files([on_disk(f"a{suffix}", data)], (".dll",))
        for file in files:
            with suppress(DllauditError), file.contents():
                pass

    return read


def read_saved_build(data):
    for module in read_snapshot(data, "a.json").modules:
        list((module.classes or {}).values())


def read_project(data):
    with chdir(Path(on_disk("dllaudit.toml", data)).parent):
        project = find_project()
        return project and [project.values(key) for key in project.table]


def read_operators(data):
    catalogue = b"- func: add.Tensor(Tensor a)\n  autogen: add.out\n- func: relu(Tensor a)\n"
    load_operators(on_disk("ops.txt", data), [on_disk("native_functions.yaml", catalogue)])


def read_pip_log(data):
    listing = read_listing(text(data), "a", "3.11")
    for spec in ("pypi:a>=1", "pypi:a==1.1"):
        for version in listing.matching(parse_spec(spec)):
            listing.sources(version)
    reason_in(text(data))


def read_spec(data):
    spec = parse_spec("pypi:" + text(data))
    return spec.pin, read_listing(PIP_LOG, "a", "3.11").matching(spec)


def update(data):
    needs = [Need("a", exact_selector(name), "a.dll") for name in (NAME, "f")]
    updated = update_manifest(text(data), "m.toml", needs, ["Made by: a"])
    try:
        parse_manifest(updated, "m.toml")
    except DllauditError as error:
        raise AssertionError("an update must leave a valid manifest") from error


def read_archive(data):
    list(ar.index_names(ar.read_index(io.BytesIO(data), len(data)) or b""))
    read_import_tables(data)


def read_with_directives(data):
    found = read_object(data)
    return found.contents(b".text"), found.directives


def read_rtti(data):
    image = read_image(data, "a.dll")
    try:
        for layout in read_classes(data, image).values():
            names = [layout.name, *[base.name for base in layout.bases]]
            names += [slot.methods for table in layout.tables for slot in table.slots]
    except DllauditError as error:
        raise AssertionError("damaged RTTI must not fail the audit") from error


def read_name(data):
    compare_names(NAME, text(data))
    contrast(exact_selector(NAME), text(data))


def read_header(data):
    preprocessor, includes = preprocess([HeaderText("a.h", "a.h", text(data))], {"API"})
    (source,) = includes.files
    return parse_header(source.text, source.outline, preprocessor.shared.seen_by(source.last_steps))


def judge(wanted):
    return wanted and wanted.allows(Package("a", "1.0", "conda", build="h0"))


def judge_for_pip(lines):
    markers = requirement_specs.windows_markers((3, 11, 9), "x64")
    return [judge(requirement_specs.pip_requirement(line, markers)) for line in lines]


def read_conda_record(data):
    lines = package_records.read_conda_record(text(data)).metadata.requirements
    return [judge(requirement_specs.conda_requirement(line)) for line in lines]


def read_pdb(data):
    types, exports = opened(data)
    if isinstance(types, Pdb):
        set(reached(types, exports)[1].values())
        for path in types._attempt(lambda: list(types._tags.by_file)) or ():
            for named in types.defined_in(path):
                types.named(named.name)


def read_linux_name(data):
    if declaration := declaration_in(text(data)):
        NameIndex([NAME]).select(linux_selector(declaration))


READERS = {
    "pdb": read_pdb,
    "debug-link": read_debug_link,
    "metadata": lambda data: judge_for_pip(package_records.read_metadata(text(data)).requirements),
    "egg": lambda data: judge_for_pip(package_records.read_egg_requirements(text(data))),
    "record": lambda data: package_records.read_record(text(data)),
    "conda-record": read_conda_record,
    "pyvenv": lambda data: package_records.read_venv_settings(text(data)),
    "pth": lambda data: package_records.read_path_file(text(data)),
    "finder": lambda data: package_records.read_editable_finder(text(data)),
    "pe": lambda data: read_image(data, "a.dll"),
    "assembly-manifest": read_assemblies,
    "rtti": read_rtti,
    "elf": read_elf,
    "linux-name": read_linux_name,
    "archive": read_archive,
    "object": read_with_directives,
    "log": lambda data: needs_in_log(read_link_log(text(data)).failures, "a.log"),
    "load-error": lambda data: needs_in_dialogs(read_load_errors(text(data)), "a.txt"),
    "header": read_header,
    "name": read_name,
    "selector": lambda data: NameIndex([NAME]).select(SelectorParser().parse(text(data))),
    "definition": lambda data: read_module_definition(text(data)),
    "manifest": lambda data: parse_manifest(text(data), "m.toml"),
    "manifest-update": update,
    "waivers": lambda data: WaiverFile(text(data), "w.toml").rewritten([]),
    "project": read_project,
    "operators": read_operators,
    "text": decode_text,
    "snapshot": read_saved_build,
    "zip": read_package(".whl"),
    "tar": read_package(".tar"),
    "conda": read_package(".conda"),
    "pip-log": read_pip_log,
    "spec": read_spec,
}
SEEDS = {
    "pdb": [pdbs.packed(pdbs.streams_of(pdbs.built()))],
    "debug-link": [pdbs.built("kit.dll", "x86")],
    "metadata": [b'Name: b\nVersion: 1\nRequires-Dist: a[x] (>=1,!=2.*) ; extra == "e"\n\nText'],
    "egg": [b'a~=1.0\n\n[e:python_version < "3.12"]\nb\n'],
    "record": [b'a/b.dll,sha256=x,1\r\n"../c,d.dll",,\r\n'],
    "conda-record": [b'{"name": "b", "version": "1", "depends": ["a >=1,<2|3.* h*"], "files": []}'],
    "pyvenv": [b"home = C:\\Python\r\nversion = 3.11.9\r\n"],
    "pth": [b"# x\nwin32\\lib\nimport a\n"],
    "finder": [b"MAPPING: dict[str, str] = {'a': 'C:/a'}\n"],
    "pe": [
        (V1 / "geo_core.dll").read_bytes(),
        PLUGIN.read_bytes(),
        forge.dll([("f", "b.g"), (None, None)], {"a.dll": [1]}, {"b.dll": ["g"]}, "x86"),
        forge.dll(["f"], version=(14, 42, 34433, 0)),
        forge.dll(manifest=ASSEMBLY_MANIFEST, load_flags=0x800),
        forge_linking.arm64x_dll(["f", "native"], ["f", "emulated"]),
    ],
    "assembly-manifest": [
        f"<?xml version='1.0' encoding='{encoding}'?>{ASSEMBLY_MANIFEST}".encode(encoding)
        for encoding in ("utf-8", "utf-16", "cp1252")
    ],
    "elf": [
        forge_elf.shared_object(
            ["_ZNK3geo3Box4areaEv", "geo_version", forge_elf.Import("f", library="liba.so.1")],
            needed=["libgeo_core.so"],
            defined=["g"],
            soname="libb.so",
        )
    ],
    "linux-name": [
        b"_ZN3geo6scaledERKNS_3BoxEl",
        b"_ZThn8_N1a1bIlLNS_1cE1EE1fB5cxx11EPFvmESt14_List_iteratorIiEDv4_f",
    ],
    "rtti": [path.read_bytes() for path in sorted(class_samples.FOLDER.glob("*.dll"))],
    "archive": [
        (V1 / "geo_io.lib").read_bytes(),
        forge.lib("a.dll", ["f", ("g", 2)]),
        forge_linking.mixed_library(),
    ],
    "object": [
        PLUGIN_OBJECT.read_bytes(),
        forge_linking.obj(
            ["f"],
            aliases={"a": "f"},
            calls=["g"],
            directives='/include:"x" -alternatename:x=f /EXPORT:e=f,DATA',
        ),
    ],
    "log": [
        *(decode_text(path.read_bytes())[0].encode() for path in sorted(LOGS.iterdir())),
        PLUGIN_LOG.read_bytes(),
        b"ld.exe: a.o:a.cpp:(.text+0x1a): undefined reference to `__imp__ZN1a1fEv'\n"
        b"ld.exe: b.o:b.c:(.text+0x0): multiple definition of `f'; a.o:a.c:(.text+0x0): first\n"
        b"ld.exe: cannot find -lgeo: No such file\ncollect2.exe: error: ld returned 1 exit status",
        b"a.obj : error LNK2005: f already defined in b.lib(b.obj)\n"
        b"a.lib(a.obj) : error LNK2038: mismatch detected for 'RuntimeLibrary': value "
        b"'MT_StaticRelease' doesn't match value 'MD_DynamicRelease' in b.obj\n"
        b"a.lib : warning LNK4272: library machine type 'x86' conflicts with target machine "
        b"type 'x64'\nLINK : fatal error LNK1104: cannot open file 'b.lib'\n"
        b"a.dll : fatal error LNK1120: 2 unresolved externals\n",
    ],
    "load-error": [
        (LOGS / "loader-dialog.txt").read_bytes(),
        b'  File "C:\\site-packages\\a\\b.py", line 1\n    from ..c import d, e as f\n'
        b"ImportError: DLL load failed while importing d: %1\n",
        b'OSError: [WinError 126] x. Error loading "C:\\a b\\c.dll" or one\nexit -1073741511',
        b"a.exe - Error\nThe ordinal 12 could not be located in b.dll, because c.dll",
    ],
    "header": [
        (SAMPLE_HEADERS / "geo/shapes.h").read_bytes(),
        b"#define M(a, ...) int a##b(__VA_ARGS__);\ntemplate <class T> struct API S : B<T> {\n"
        b"M(x, int) friend S operator+(S, S); operator T*() const; S() : a{1} {} };\n"
        b"#if A\nextern template class S<int>;\n#else\nextern int (*p)(int), q[2];\n#endif",
    ],
    "name": [
        NAME.encode(),
        b"??0?$V@H@a@@QEAA@P6AXH@Z@Z",
        b"??_7A@@6BB@@@",
        b"_ZN1a1fIiEEvT_",
        b"_f@8",
    ],
    "selector": [
        b"API const a::B<int, 3>* c::operator<<(void (*f)(int), int x = 1) const;",
        b"geo::*",
    ],
    "definition": [
        b'LIBRARY "a b"\nEXPORTS\n f=g @1 NONAME\n v DATA ; x\n h @ 0x1F EXPORTAS i STUB:s'
    ],
    "manifest": [IPEX.read_bytes(), PLUGIN_MANIFEST.read_bytes(), WAIVERS],
    "manifest-update": [CAPTURED],
    "waivers": [WAIVERS],
    "project": [
        b'[tool.dllaudit]\nbuild = "."\nmanifests = ["ipex-xpu", "*.toml"]\nassume = ["a.dll"]\n'
        b'previous = "pypi:a==1"\nallow = "minor"\n'
    ],
    "operators": [b'# all\n- "aten::add.Tensor"\naten::relu(Tensor a)\nadd.out\n'],
    "text": [(LOGS / name).read_bytes() for name in ("console-gbk.log", "powershell-utf16.log")],
    "snapshot": [
        snapshot_of("kit"),
        (ROOT / "tests/data/snapshot-schema-1.json").read_bytes(),
        gzip.compress((ROOT / "tests/data/snapshot-schema-1.json").read_bytes(), mtime=0),
    ],
    "zip": [packing.zipped(NESTED)],
    "tar": [
        packing.tarred(NESTED),
        *(packing.tarred(MEMBERS, way) for way in ("bz2", "xz")),
        gzip.compress(packing.tarred(MEMBERS), mtime=0),
    ],
    "conda": [packing.packed(".conda", MEMBERS)],
    "pip-log": [PIP_LOG.encode()],
    "spec": [b"a==1.0", b"A_b>=1,<2.0rc1,!=1.5.*", b"a===1"],
}
