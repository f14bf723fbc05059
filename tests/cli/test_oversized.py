"""Files that would take gigabytes of memory are refused by name first."""

import gzip
import tracemalloc

import pytest

from dllaudit import limits
from tests.support.cli import V1, run, write

COMMANDS = {
    "pyproject.toml": ["check"],
    "dllaudit.toml": ["check"],
}


def refusal(*arguments):
    """Return the one line with which a run is refused, and the most memory that it took."""
    # The first run pays for the imports.
    run(*arguments)
    tracemalloc.start()
    try:
        done = run(*arguments)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert done.code == 2
    (line,) = done.err.splitlines()
    return line, peak


@pytest.mark.parametrize("name", COMMANDS)
def test_toml_with_too_many_bytes_is_not_read(here, name):
    with open(name, "wb") as file:
        file.truncate(limits.TOML_BYTES + 1)
    line, peak = refusal(*COMMANDS[name])
    assert f"{name}: it has over 64 MB" in line
    assert peak < 8 * limits.MEGABYTE


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("".join(f"[t{n}]\n" for n in range(50_000)), ": it has over 1,000 values"),
        ("a." * 3000 + "a = 1", ":2: a key has over 32 parts"),
        ('a = "' + '\\"' * 50_000, ":2: this is not valid TOML"),
    ],
    ids=["tables", "dotted key", "escapes"],
)
def test_toml_that_is_costly_to_parse(here, monkeypatch, name, text, words):
    monkeypatch.setattr(limits, "TOML_TOKENS", 1000)
    write(name, f"[tool.dllaudit]\n{text}")
    line, peak = refusal(*COMMANDS[name])
    assert name + words in line
    assert peak < 8 * limits.MEGABYTE


def test_gzipped_snapshot_that_unpacks_too_far(here):
    write("old.json.gz", gzip.compress(b" " * (100 * limits.MEGABYTE), 6))
    line, peak = refusal("diff", "old.json.gz", V1)
    assert "old.json.gz: it unpacks to over 250 times its size" in line
    assert peak < 80 * limits.MEGABYTE


def test_gzipped_snapshot_over_the_limit(here, monkeypatch):
    write("old.json.gz", gzip.compress(b" " * (2 * limits.MEGABYTE)))
    monkeypatch.setattr(limits, "SNAPSHOT_BYTES", limits.MEGABYTE)
    assert "old.json.gz: it unpacks to over 1 MB" in run("diff", "old.json.gz", V1).err
