"""Lists of PyTorch operators, as selective builds and backends keep them.

This is the only module that knows anything about PyTorch.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from dllaudit.errors import InputError
from dllaudit.inputs.files.file import expand, single_file
from dllaudit.inputs.files.walk import distinct_files
from dllaudit.model.needs import Consumer, Location, Need
from dllaudit.names.selector import SelectorParser

_CATALOGUE = "native_functions.yaml"
_DECLARED = re.compile(r"^- func: *([\w.]+)\(", re.MULTILINE)
_GENERATED = re.compile(r"^ +autogen: *(.+)", re.MULTILINE)
_PREFIX = "aten::"


def load_operators(path: str, providers: Iterable[str]) -> Consumer:
    """Read a list as needs. `aten::NAME.OVERLOAD` is `at::_ops::NAME_OVERLOAD::call`."""
    file = single_file(path)
    known = _operators_of(expand(providers))
    parser = SelectorParser()
    needs: dict[str, Need] = {}
    for number, line in enumerate(file.text().splitlines(), 1):
        written = line.partition("#")[0].partition("(")[0].strip("-\"', \t")
        if not written:
            continue
        place = Location(file.path, number)
        operators = known.get(written.removeprefix(_PREFIX))
        if operators is None:
            from rapidfuzz import fuzz

            closest = max(known, key=lambda name: fuzz.ratio(name, written.removeprefix(_PREFIX)))
            raise InputError(
                f"{place}: unknown operator '{written}'; did you mean '{_PREFIX}{closest}'?"
            )
        for operator in operators:
            selector = parser.parse(f"at::_ops::{operator.replace('.', '_')}::call")
            needs.setdefault(operator, Need(file.name, selector, location=place))
    if not needs:
        raise InputError(f"{file.path}: it lists no operator")
    return Consumer(file.name, file.path, list(needs.values()))


def _operators_of(providers: list[str]) -> dict[str, list[str]]:
    """Map each way to write an operator to the overloads that it stands for."""
    files = distinct_files(providers, (_CATALOGUE,))
    text = next((file.text() for file in files if file.name == _CATALOGUE), "")
    overloads = defaultdict(list)
    spellings = {
        name.strip(): [name.strip()]
        for line in _GENERATED.findall(text)
        for name in line.split(",")
    }
    for operator in _DECLARED.findall(text):
        name, _, overload = operator.partition(".")
        overloads[name].append(operator)
        spellings[f"{name}.{overload or 'default'}"] = [operator]
    if not overloads:
        raise InputError(
            f"--operators needs a --provider that holds {_CATALOGUE}: a torch wheel, "
            "or the folder that has both torch and torchgen"
        )
    return spellings | overloads
