"""The cache of what a file's content settles. It only saves time, so any fault in it is a miss."""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Literal

from dllaudit import limits
from dllaudit.inputs.cache import cache_folder

# Each has a file, and in it a table, of this name.
Kind = Literal["headers", "classes"]

_TABLE = "CREATE TABLE IF NOT EXISTS {} (key TEXT, sum BLOB, entry BLOB, PRIMARY KEY (key, sum))"
_SECONDS_TO_WAIT = 5


def load(kind: Kind, keys: Iterable[str]) -> dict[str, list[bytes]]:
    """Give the sound entries under each key. A header has several, if its macros have varied."""
    found = defaultdict(list)
    with _database(kind) as database:
        for key in keys:
            rows = database.execute(f"SELECT sum, entry FROM {kind} WHERE key = ?", [key])
            found[key] = [entry for checksum, entry in rows if checksum == _checksum(key, entry)]
    return found


def save(kind: Kind, entries: Iterable[tuple[str, bytes]]) -> None:
    rows = ((key, _checksum(key, entry), entry) for key, entry in entries)
    with _database(kind) as database, database:
        database.executemany(f"INSERT OR REPLACE INTO {kind} VALUES (?, ?, ?)", rows)


def _checksum(key: str, entry: bytes) -> bytes:
    return hashlib.sha256(key.encode() + entry).digest()


@contextmanager
def _database(kind: Kind) -> Iterator[sqlite3.Connection]:
    """Open the cache, or one in memory if that fails. A damaged or overgrown file is deleted."""
    path = cache_folder() / f"{kind}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.stat().st_size > limits.CACHE_FILE_BYTES:
            path.unlink()
        database = sqlite3.connect(path, _SECONDS_TO_WAIT)
    except (OSError, sqlite3.Error):
        database = sqlite3.connect(":memory:")
    try:
        with closing(database):
            with suppress(sqlite3.Error):
                database.execute("PRAGMA synchronous = OFF").execute(_TABLE.format(kind))
            yield database
    except (sqlite3.Error, TypeError) as error:
        if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
            with suppress(OSError):
                path.unlink()
