"""The cache of parsed headers and the workers save time, and never change a verdict."""

import sqlite3
import sys
from contextlib import closing

import pytest

from dllaudit import limits
from dllaudit.inputs.headers import workers
from tests.support import forge
from tests.support.cli import run, run_json, write


@pytest.fixture(autouse=True)
def database(here, monkeypatch):
    monkeypatch.setenv("DLLAUDIT_CACHE_DIR", str(here / "cache"))
    write("include/config.h", "#define NAME(x) kit_##x")
    write("include/a.h", '#include "config.h"\nint NAME(a)(void);\nint NAME(b)(void);')
    write("include/c.h", "int kit_c(void);")
    write("kit.dll", forge.dll(["kit_a", "kit_c"]))
    return here / "cache" / "headers.sqlite"


@pytest.fixture
def parsed(monkeypatch):
    """The texts that this process parses."""
    texts, read = [], workers.read_header
    monkeypatch.setattr(workers, "read_header", lambda t, *rest: texts.append(t) or read(t, *rest))
    return texts


def lacking():
    results = run_json("check", "kit.dll", "--headers", "include").json["results"]
    return [result["symbol"] for result in results if result["severity"]]


def test_only_what_changed_is_parsed_again(parsed):
    assert (lacking(), len(parsed)) == (["kit_b"], 3)
    assert (lacking(), len(parsed)) == (["kit_b"], 3)
    write("include/c.h", "int kit_d(void);")
    assert (lacking(), len(parsed)) == (["kit_b", "kit_d"], 4)


def test_a_changed_macro_of_another_header():
    assert lacking() == ["kit_b"]
    write("include/config.h", "#define NAME(x) new_##x")
    assert lacking() == ["new_a", "new_b"]
    write("include/config.h", "#define NAME(x) kit_##x\n#define kit_b kit_c")
    assert lacking() == []


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE headers SET entry = CAST(replace(entry, 'kit_b', 'kit_a') AS BLOB)",
        "UPDATE headers SET entry = substr(entry, 1, 60)",
        "UPDATE headers SET entry = 7",
        "UPDATE headers SET key = (SELECT min(key) FROM headers)",
        "ALTER TABLE headers DROP COLUMN entry",
    ],
)
def test_damaged_entries(database, statement):
    lacking()
    with closing(sqlite3.connect(database)) as opened, opened:
        opened.execute(statement)
    assert lacking() == lacking() == ["kit_b"]


@pytest.mark.parametrize("kept", [0, 100, 5000])
def test_a_damaged_database_is_replaced(database, kept, parsed):
    lacking()
    database.write_bytes(database.read_bytes()[:kept] + b"\xff" * 3000)
    assert lacking() == lacking() == ["kit_b"]
    parsed.clear()
    assert (lacking(), parsed) == (["kit_b"], [])


def test_a_folder_that_cannot_be_written():
    write("cache", "a file is in the way")
    assert lacking() == lacking() == ["kit_b"]


def test_an_overgrown_cache_starts_afresh(monkeypatch, parsed):
    lacking()
    monkeypatch.setattr(limits, "CACHE_FILE_BYTES", 1)
    assert (lacking(), len(parsed)) == (["kit_b"], 6)


@pytest.mark.parametrize(("can_start", "own_share"), [(True, 2), (False, 3)])
def test_workers(monkeypatch, parsed, can_start, own_share):
    monkeypatch.setattr(workers, "_CHARACTERS_PER_WORKER", 1)
    monkeypatch.setattr(workers.os, "cpu_count", lambda: 2)
    if not can_start:
        monkeypatch.setattr(sys, "executable", "no-such-python")
    assert (lacking(), len(parsed)) == (["kit_b"], own_share)


def test_a_header_that_meets_a_limit_is_named(monkeypatch):
    monkeypatch.setattr(limits, "MACRO_TOKENS", 1)
    done = run("check", "kit.dll", "--headers", "include")
    assert "Some declarations of a.h:2: `NAME` expands to over 1 tokens" in done.prose
