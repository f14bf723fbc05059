"""Edits as a unified diff, which `git apply` and `patch -p1` take."""

import difflib
import io
import os
from collections.abc import Iterable, Iterator

from dllaudit.audit.headers.editing import Edit


def unified_diff(edits: Iterable[Edit]) -> Iterator[bytes]:
    """Write the diff in bytes, as each header has its own encoding and line ends."""
    for edit in edits:
        # Without the tab, a name ends at its first space.
        name = os.fsencode(f"{edit.relative}\t" if " " in edit.relative else edit.relative)
        old, new = (io.BytesIO(data).readlines() for data in (edit.old, edit.new))
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
