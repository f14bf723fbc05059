"""Coverage-guided fuzzing of one reader. It needs `pip install atheris`.

python -m tests.fuzzing.fuzz READER CORPUS -max_total_time=600

The names of the readers are in readers.py.
"""

import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["dllaudit"]):
    from dllaudit.errors import DllauditError
    from tests.fuzzing.readers import READERS, SEEDS


def attempt(data):
    with suppress(DllauditError):
        READERS[reader](data)


if __name__ == "__main__":
    reader, corpus = sys.argv.pop(1), Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS[reader]):
        (corpus / f"seed-{number}").write_bytes(seed)
    atheris.Setup(
        [*sys.argv, "-timeout=10", "-rss_limit_mb=1024", f"-artifact_prefix={corpus}-"], attempt
    )
    atheris.Fuzz()
