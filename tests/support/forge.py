"""Writes small DLLs and libraries from the PE/COFF specification, with any names at all.

tests/formats/test_oracles.py holds what this writes against LLVM.
"""

import struct

MACHINES = {"x86": 0x14C, "x64": 0x8664, "arm64": 0xAA64}
CODE, DATA = "code", "data"
_TEXT, _TABLES = 0x1000, 0x2000


def _raw(text):
    return text if isinstance(text, bytes) else text.encode()


class _Section:
    def __init__(self):
        self.data = bytearray(16)

    def add(self, chunk):
        self.data += bytes(-len(self.data) % 8)
        self.data += chunk
        return _TABLES + len(self.data) - len(chunk)

    def string(self, text):
        return self.add(_raw(text) + b"\0")

    def array(self, code, values):
        return self.add(struct.pack(f"<{len(values)}{code}", *values))


def _export_table(section, exports, base, sort):
    start = section.add(bytes(40))
    targets = {CODE: _TEXT, DATA: _TABLES, None: 0}
    addresses = [targets[to] if to in targets else section.string(to) for _, to in exports]
    named = [
        (_raw(name), index)
        for index, (names, _) in enumerate(exports)
        for name in (names if isinstance(names, list) else [names])
        if name is not None
    ]
    named = sorted(named) if sort else named
    fields = [section.string("recorded.dll"), base, len(addresses), len(named)]
    fields.append(section.array("I", addresses))
    fields.append(section.array("I", [section.string(name) for name, _ in named]))
    fields.append(section.array("H", [index for _, index in named]))
    struct.pack_into("<7I", section.data, start - _TABLES + 12, *fields)
    return start, _TABLES + len(section.data) - start


def _import_table(section, imports, is_wide, delayed):
    rows = []
    for dll_name, symbols in imports.items():
        by_ordinal = 1 << (63 if is_wide else 31)
        entries = [
            by_ordinal | s if isinstance(s, int) else section.add(b"\0\0" + _raw(s) + b"\0")
            for s in symbols
        ]
        table = section.array("Q" if is_wide else "I", [*entries, 0])
        name = section.string(dll_name)
        rows += [1, name, 0, table, table, 0, 0, 0] if delayed else [table, 0, 0, name, table]
    rows += [0] * (8 if delayed else 5)
    return section.array("I", rows), 4 * len(rows)


def _version_resource(version):
    major, minor, build, patch = version
    key = "VS_VERSION_INFO\0".encode("utf-16-le")
    fixed = struct.pack("<II4H36x", 0xFEEF04BD, 0x10000, minor, major, patch, build)
    return struct.pack("<HHH", 92, len(fixed), 0) + key + bytes(2) + fixed


def _resources(section, resources):
    """Each is (type, id, contents). Below the types, a directory has one id or one language."""
    types, below = struct.pack("<14xH", len(resources)), b""
    for kind, number, contents in resources:
        at = 16 + 8 * len(resources) + len(below)
        types += struct.pack("<II", kind, 1 << 31 | at)
        below += struct.pack("<14xHII14xHII", 1, number, 1 << 31 | at + 24, 1, 1033, at + 48)
        below += struct.pack("<II8x", section.add(contents), len(contents))
    return section.add(types + below), len(types + below)


def manifest(*assemblies):
    """The text of a manifest that asks for these (name, version)."""
    needs = "".join(
        "<dependency><dependentAssembly>"
        f"<assemblyIdentity type='win32' name='{name}' version='{version}'/>"
        "</dependentAssembly></dependency>"
        for name, version in assemblies
    )
    return f"<assembly xmlns='urn:schemas-microsoft-com:asm.v1'>{needs}</assembly>"


def dll(
    exports=(),
    imports=None,
    delayed=None,
    machine="x64",
    base=1,
    sort=True,
    linker=(0, 0),
    version=None,
    manifest=None,
    load_flags=0,
):
    """An export is a name, or (names, target), in the order of the ordinals.

    Names are one name, a list of aliases or None. The target is CODE, DATA, a forwarder's text,
    or None for a hole. Imports map a DLL to names and ordinals. `linker` is as (14, 42), and
    `version`, for the version resource, as (14, 42, 34433, 0).
    """
    is_wide = machine != "x86"
    section = _Section()
    directories = [(0, 0)] * 16
    if exports:
        entries = [e if isinstance(e, tuple) else (e, CODE) for e in exports]
        directories[0] = _export_table(section, entries, base, sort)
    for index, table in ((1, imports), (13, delayed)):
        if table:
            directories[index] = _import_table(section, table, is_wide, index == 13)
    resources = [(16, 1, _version_resource(version))] if version else []
    resources += [(24, 2, _raw(manifest))] if manifest else []
    if resources:
        directories[2] = _resources(section, resources)
    if load_flags:
        config = struct.pack("<I74xH" if is_wide else "<I50xH", 80 if is_wide else 56, load_flags)
        directories[10] = section.add(config), len(config)
    tables = bytes(section.data) + bytes(-len(section.data) % 512)
    size = _TABLES + len(tables) + -len(tables) % 4096
    optional = struct.pack("<HBB20x", 0x20B if is_wide else 0x10B, *linker)
    optional += struct.pack("<Q" if is_wide else "<4xI", 0x10000000)
    optional += struct.pack("<II8xH6xII4xH2x", 4096, 512, 6, size, 512, 2)
    optional += bytes(36 if is_wide else 20) + struct.pack("<I", 16)
    optional += b"".join(struct.pack("<II", *entry) for entry in directories)
    header = b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0"
    header += struct.pack("<HH12xHH", MACHINES[machine], 2, len(optional), 0x2002) + optional
    header += struct.pack("<8s4I12xI", b".text", 512, _TEXT, 512, 512, 0x60000020)
    header += struct.pack(
        "<8s4I12xI", b".rdata", len(tables), _TABLES, len(tables), 1024, 0x40000040
    )
    return header.ljust(512, b"\0") + b"\xc3" * 512 + tables


def _member(name, body):
    header = f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(body):<10}`\n".encode()
    return header + body + b"\n" * (len(body) % 2)


def archive(members):
    """Members are (contents, the symbols that they define)."""
    names = b"".join(_raw(name) + b"\0" for _, defined in members for name in defined)
    count = sum(len(defined) for _, defined in members)
    offset = 8 + len(_member("/", bytes(4 + 4 * count) + names))
    offsets, bodies = [], []
    for body, defined in members:
        offsets += [offset] * len(defined)
        bodies.append(_member("member/", body))
        offset += len(bodies[-1])
    index = struct.pack(f">{count + 1}I", count, *offsets) + names
    return b"!<arch>\n" + _member("/", index) + b"".join(bodies)


def lib(dll_name, offers, machine="x64", undecorates=False):
    """An offer is a name, or (name, CODE or DATA), or (name, ordinal)."""
    name_type = 12 if undecorates else 4
    members = []
    for offer in offers:
        name, how = offer if isinstance(offer, tuple) else (offer, CODE)
        hint, flags = (how, 0) if isinstance(how, int) else (0, name_type + (how == DATA))
        strings = _raw(name) + b"\0" + _raw(dll_name) + b"\0"
        header = struct.pack(
            "<HHHHIIHH", 0, 0xFFFF, 0, MACHINES[machine], 0, len(strings), hint, flags
        )
        members.append(
            (header + strings, [b"__imp_" + _raw(name), *([] if how == DATA else [name])])
        )
    return archive(members)


def obj(defined=(), undefined=(), machine="x64"):
    """An object with one code section."""
    strings = b""
    records = b""
    for section, names in ((1, defined), (0, undefined)):
        for name in names:
            records += struct.pack("<IIIHHBB", 0, 4 + len(strings), 0, section, 0x20, 2, 0)
            strings += _raw(name) + b"\0"
    header = struct.pack("<HH4xII4x", MACHINES[machine], 1, 60, len(records) // 18)
    header += struct.pack("<8s28xI", b".text", 0x60000020)
    return header + records + struct.pack("<I", 4 + len(strings)) + strings


HOSTILE_NAMES = [
    *("</script><b>", "a|b", "[red]x", "::error::x", "##[error]x", "error C1: x", "]]>&amp;"),
    *("back`tick", "new\nline", "\x1b[31mred", b"bad\xff\xfe", "'''\"", "[link](x)"),
]
