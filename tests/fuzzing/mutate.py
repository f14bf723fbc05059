"""Seeded mutations of the samples, each run through the commands that read it.

    python -m tests.fuzzing.mutate COUNT [FIRST_SEED]

A reader can return what a later step chokes on, which `mutate_readers` does not see. This ends in
a traceback that names the seed if a command raises, hangs, or needs over 1 GB.
"""

import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import dllaudit
from tests.fuzzing.bounds import bound_memory, bound_time
from tests.fuzzing.mutations import mutated, revalued
from tests.fuzzing.readers import READERS, SEEDS
from tests.support import class_samples, pdbs
from tests.support.cli import (
    LOGS,
    PLUGIN,
    PLUGIN_LOG,
    PLUGIN_MANIFEST,
    PLUGIN_OBJECT,
    SAMPLE_HEADERS,
    SAMPLES,
    V1,
    V2,
)


def sound(path):
    """The same file, as it was before the mutation."""
    return path.parent.parent / "sound" / path.name


def audit(path):
    return [
        lambda: dllaudit.check(path, consumers=PLUGIN),
        lambda: dllaudit.check(V1, consumers=path),
        lambda: dllaudit.budget(path, export_all=path.suffix == ".obj"),
        lambda: dllaudit.diff(V1 / "geo_core.dll", path),
        lambda: dllaudit.deps(path),
        lambda: dllaudit.module_definition(path),
    ]


def audit_classes(path):
    """A library or a consumer, against the sound ones of its machine."""
    with suppress(dllaudit.DllauditError):
        READERS["rtti"](path.read_bytes())
    library = path.with_name("kit.dll")
    return [
        lambda: dllaudit.diff(sound(path), path),
        lambda: dllaudit.check(library, consumers=path.with_name("plug.dll")),
    ]


def audit_types(path):
    READERS["pdb"](path.read_bytes())
    return compare(path.with_name("kit.dll"))


def compare(path):
    return [
        lambda: dllaudit.diff(sound(path), path),
        lambda: dllaudit.release(sound(path), previous=path),
    ]


def explain(path):
    return [lambda: dllaudit.explain(path, V2), lambda: dllaudit.check(V2, consumers=path)]


def audit_manifest(path):
    return [lambda: dllaudit.check(V2, path, headers=SAMPLE_HEADERS)]


def audit_header(path):
    return [lambda: dllaudit.check(V2, PLUGIN_MANIFEST, headers=path.parent, declared=True)]


def audit_environment(path):
    root = next(folder for folder in path.parents if folder.name == "mutated")
    return [lambda: dllaudit.deps(env=root)]


def contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def samples():
    """The name of the file to mutate, all the files of its folder, what to ask, and the damage."""
    for path in [*sorted(V1.iterdir()), *sorted(V2.iterdir()), PLUGIN, PLUGIN_OBJECT]:
        yield path.name, {path.name: path.read_bytes()}, audit, mutated
    yield "ext.so", {"ext.so": SEEDS["elf"][0]}, audit, mutated
    for machine in class_samples.MACHINES:
        files = {
            f"{name}.dll": (class_samples.FOLDER / f"{name}-{machine}.dll").read_bytes()
            for name in ("kit", "plug")
        }
        yield from ((name, files, audit_classes, mutated) for name in files)
    files = {name: pdbs.built(name) for name in ("kit.dll", "kit.pdb")}
    yield from [("kit.pdb", files, audit_types, mutated)] * 3
    yield from [("kit.json", {"kit.json": SEEDS["snapshot"][0]}, compare, revalued)] * 3
    for path in (PLUGIN_LOG, LOGS / "msbuild.log", LOGS / "loader-dialog.txt"):
        yield path.name, {path.name: path.read_bytes()}, explain, mutated
    yield "a.toml", {"a.toml": PLUGIN_MANIFEST.read_bytes()}, audit_manifest, mutated
    yield "geo/shapes.h", contents(SAMPLE_HEADERS), audit_header, mutated
    files = contents(SAMPLES / "env")
    info = "Lib/site-packages/plugin-1.0.dist-info"
    for name in ("pyvenv.cfg", f"{info}/METADATA", f"{info}/RECORD"):
        yield name, files, audit_environment, mutated
    for name, reader in [("Lib/site-packages/a.pth", "pth"), ("conda-meta/b.json", "conda-record")]:
        yield name, files | {name: SEEDS[reader][0]}, audit_environment, mutated


def lay_out(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_bytes(data)


def run_seeds(seeds, scratch):
    every = list(samples())
    for seed in seeds:
        name, files, questions, damage = every[seed % len(every)]
        folder = Path(scratch, str(seed % len(every)))
        if not folder.exists():
            lay_out(folder / "sound", files)
            lay_out(folder / "mutated", files)
        lay_out(folder / "mutated", {name: damage(files[name], random.Random(seed))})
        try:
            for question in questions(folder / "mutated" / name):
                with suppress(dllaudit.DllauditError):
                    dllaudit.render(question()).encode()
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


def main(count, first=0):
    def seeds():
        for seed in range(first, first + count):
            bound_time()
            yield seed

    bound_memory()
    with tempfile.TemporaryDirectory() as scratch:
        run_seeds(seeds(), scratch)
    print(f"survived {count}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
