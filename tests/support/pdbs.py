"""DLLs with PDBs for the default tests, which have no compiler.

Each NAME.cpp in tests/data/pdb gives NAME.zip, with a folder for each machine that holds NAME.dll
and NAME.pdb. To add one, put its source there and run this, with LLVM 19:

python -m tests.support.pdbs [NAME]
"""

import shutil
import struct
import sys
import tempfile
import zipfile
from contextlib import chdir
from functools import cache
from itertools import islice
from pathlib import Path

from tests.support.toolchain import compile_file, link

SOURCES = Path(__file__).parent.parent / "data" / "pdb"
# Where the PDBs say that they were built.
BUILT_IN = "C:\\build"
COMPILE = ["/Z7", "/O1", "/Gy", "/Brepro", "-fstandalone-debug", "/DAPI=__declspec(dllexport)"]
# These keep this machine's paths out.
COMPILE += ["-fdebug-compilation-dir=.", "-gno-codeview-command-line"]
LINK = ["/debug", "/opt:ref,icf", "/Brepro", f"/pdbsourcepath:{BUILT_IN}", "/pdbaltpath:%_PDB%"]
MACHINES = ("x64", "x86", "arm64")
MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
PORTABLE = b"BSJB\1\0\1\0\0\0\0\0\x0c\0\0\0PDB v1.0\0\0\0\0"
INFO, TYPES, DBI = 1, 2, 3


def archive(name="kit"):
    return SOURCES / f"{name}.zip"


@cache
def built(file="kit.pdb", machine="x64"):
    with zipfile.ZipFile(archive(Path(file).stem)) as held:
        return held.read(f"{machine}/{file}")


def streams_of(pdb):
    """To change and give to `packed`. The directory must fit one block, as in these files."""
    size, _, _, _, _, map_block = struct.unpack_from("<6I", pdb, 32)
    start = size * struct.unpack_from("<I", pdb, size * map_block)[0]
    directory = iter(struct.unpack_from(f"<{size // 4}i", pdb, start))
    streams = []
    for length in list(islice(directory, next(directory))):
        blocks = islice(directory, -(-max(length, 0) // size))
        streams.append(bytearray().join(pdb[size * n : size * (n + 1)] for n in blocks)[:length])
    return streams


def packed(streams, size=512):
    """A PDB of these streams, each with its blocks in reverse, so that none lies in one piece."""
    blocks = [b""] * 3

    def store(data):
        first = len(blocks)
        blocks.extend([data[at : at + size] for at in range(0, len(data), size)][::-1])
        return struct.pack(f"<{len(blocks) - first}I", *reversed(range(first, len(blocks))))

    directory = struct.pack(f"<{1 + len(streams)}I", len(streams), *map(len, streams))
    directory += b"".join(map(store, streams))
    map_blocks = store(store(directory))
    blocks[0] = MAGIC + struct.pack("<5I", size, 1, len(blocks), len(directory), 0) + map_blocks
    return b"".join(block.ljust(size, b"\0") for block in blocks)


def edited(pdb, stream, offset, data):
    """With no offset, the data is added at the stream's end."""
    streams = streams_of(pdb)
    at = len(streams[stream]) if offset is None else offset
    streams[stream][at : at + len(data)] = data
    return packed(streams)


def with_types(pdb, make):
    """Adds the records that `make` gives for the first free index. Returns the last index too."""
    streams = streams_of(pdb)
    types = streams[TYPES]
    first, size, hash_stream = struct.unpack_from("<IIH", types, 12)
    records = make(first)
    # As linkers do, it notes where a record lies now and then.
    index, marks = streams[hash_stream], b""
    for number, record in enumerate(records):
        marks += b"" if number % 100 else struct.pack("<II", first + number, size)
        types += struct.pack("<H", len(record)) + record
        size += 2 + len(record)
    struct.pack_into("<II", types, 12, first + len(records), size)
    for field, added in ((32, bytes(4 * len(records))), (40, marks)):
        start, length = struct.unpack_from("<II", types, field)
        struct.pack_into("<II", types, field, len(index), length + len(added))
        index += index[start : start + length] + added
    return packed(streams, 4096), first + len(records) - 1


def build(name, output):
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(output, "w") as held:
        shutil.copytree(
            SOURCES, scratch, ignore=shutil.ignore_patterns("*.zip"), dirs_exist_ok=True
        )
        with chdir(scratch):
            for machine in MACHINES:
                compiled = compile_file(f"{name}.cpp", *COMPILE, machine=machine)
                definition = [f"/def:{path}" for path in Path().glob(f"{name}.def")]
                link(f"{name}.dll", compiled, f"/machine:{machine}", *LINK, *definition)
                for file in (f"{name}.dll", f"{name}.pdb"):
                    entry = zipfile.ZipInfo(f"{machine}/{file}")
                    held.writestr(entry, Path(file).read_bytes(), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    for source in sys.argv[1:] or [path.stem for path in SOURCES.glob("*.cpp")]:
        build(source, archive(source))
