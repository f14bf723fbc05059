"""What every report in the terminal must be like, whatever it says."""

import re

WORD = re.compile(r"[\w$]+")
# An ellipsis stands for whole arguments or for a result type, so no letter or bracket adjoins it.
_CUT = re.compile(r"[\w$:>)&*]\.\.\.|\.\.\.[\w$:<(]")


def assert_reads_well(report):
    first = report.splitlines()[0]
    assert len(first) <= 100, first
    assert ". " not in first and "Compared" not in first, first
    assert not re.search(r"\d [a-z]+-[a-z]+", first), first
    assert not [line for line in report.splitlines() if _CUT.search(line)]
    assert not re.search(r"not met|\bbans?\b|hold \w+ against", " ".join(report.split()))
