"""The cache of a large DLL's classes, and reading them late, never change a verdict."""

import os
import sqlite3
from contextlib import closing

import pytest

from dllaudit.errors import InputError
from dllaudit.inputs.builds import classes
from dllaudit.inputs.builds.load import load_build
from dllaudit.settings import Settings
from tests.support import table_pairs
from tests.support.cli import run_json


@pytest.fixture
def cache(here, monkeypatch):
    monkeypatch.setenv("DLLAUDIT_CACHE_DIR", str(here / "cache"))
    table_pairs.unpack("swapped")
    return here / "cache" / "classes.sqlite"


def uncached_diff(cache, monkeypatch):
    """The verdict with no cache. From then on every DLL counts as large."""
    done = run_json("diff", "old", "new")
    assert (done.code, cache.exists()) == (1, False)
    monkeypatch.setattr(classes, "_EXPORTS_WORTH_CACHING", 0)
    return done


def test_second_run_reads_no_tables_and_gives_the_same(cache, monkeypatch):
    expected = uncached_diff(cache, monkeypatch)
    assert run_json("diff", "old", "new") == expected
    monkeypatch.delattr(classes, "read_classes")
    assert run_json("diff", "old", "new") == expected


def test_dll_that_is_rebuilt_with_the_same_date_is_read_again(here, cache, monkeypatch):
    expected = uncached_diff(cache, monkeypatch)
    (old,), (new,) = ((here / side).glob("*.dll") for side in ("old", "new"))
    rebuilt, status = new.read_bytes(), new.stat()
    for contents in (old.read_bytes(), rebuilt):
        new.write_bytes(contents)
        os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert (run_json("diff", "old", "new") == expected) == (contents is rebuilt)


@pytest.mark.parametrize("damage", ["entry", "file"])
def test_damaged_cache_is_a_miss(cache, monkeypatch, damage):
    expected = uncached_diff(cache, monkeypatch)
    run_json("diff", "old", "new")
    if damage == "file":
        cache.write_bytes(b"no database" * 1000)
    else:
        with closing(sqlite3.connect(cache)) as database, database:
            database.execute("UPDATE classes SET entry = (SELECT min(entry) FROM classes)")
    assert run_json("diff", "old", "new") == expected


def test_dll_that_changes_before_its_classes_are_read_is_refused(here, cache):
    (module,) = load_build("old", Settings(layouts=True, inner_classes=False)).modules
    with open(module.path, "ab") as stream:
        stream.write(b"\0")
    with pytest.raises(InputError, match="changed during the audit"):
        _ = module.classes
