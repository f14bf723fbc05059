"""Where cached things are kept, and what makes an entry outlive no change of the code."""

import hashlib
import os
from functools import cache
from pathlib import Path

import platformdirs

from dllaudit.version import __version__

VARIABLE = "DLLAUDIT_CACHE_DIR"
_PACKAGE = Path(__file__).parents[1]


def cache_folder() -> Path:
    moved = os.environ.get(VARIABLE)
    return Path(moved) if moved else platformdirs.user_cache_path("dllaudit", appauthor=False)


@cache
def digest_of_code(*patterns: str) -> str:
    """Hash those of dllaudit's own files that decide what an entry holds, for its key."""
    digest = hashlib.sha256(__version__.encode())
    for path in sorted(path for pattern in patterns for path in _PACKAGE.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()
