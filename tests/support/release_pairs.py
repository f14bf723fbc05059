"""The labelled pairs of published releases, and the hashes of their files."""

import tomllib
from pathlib import Path

_DATA = tomllib.loads((Path(__file__).parents[1] / "data" / "release-pairs.toml").read_text())
PAIRS = _DATA["pair"]
WHEELS = _DATA["sha256"]["wheels"]
CONDA_PACKAGES = _DATA["sha256"]["conda"]
