"""Seeded mutations of each reader's inputs, given to the reader alone.

    python -m tests.fuzzing.mutate_readers COUNT [READER...]

Prints each place at which a reader raises an error that is not ours, with the seed. A reader that
hangs ends the run in a traceback, and one that needs over 1 GB raises.
"""

import random
import sys
import traceback
from collections import Counter
from contextlib import suppress
from itertools import count, islice

from dllaudit.errors import DllauditError
from tests.fuzzing.bounds import bound_memory, bound_time
from tests.fuzzing.mutations import mutated
from tests.fuzzing.readers import READERS, SEEDS


def damaged(reader, seed):
    inputs = SEEDS[reader]
    return mutated(inputs[seed % len(inputs)], random.Random(seed))


def attempt(reader, seed):
    try:
        with suppress(DllauditError):
            READERS[reader](damaged(reader, seed))
    except Exception as error:
        error.add_note(f"input: tests.fuzzing.mutate_readers.damaged({reader!r}, {seed})")
        raise


def main(total, readers):
    bound_memory()
    faults = Counter()
    cases = ((reader, seed) for seed in count() for reader in readers)
    for done, (reader, seed) in enumerate(islice(cases, total)):
        if done % 100 == 0:
            bound_time()
        try:
            attempt(reader, seed)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            faults[place := (reader, type(error), frame.filename, frame.lineno)] += 1
            if faults[place] == 1:
                traceback.print_exc()
        if done % 50_000 == 49_999:
            print(f"{done + 1:,}", file=sys.stderr)
    print(f"{faults.total():,} of {total:,} failed, over {len(readers)} readers")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:] or list(READERS)))
