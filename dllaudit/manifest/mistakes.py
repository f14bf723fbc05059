"""Finds the place in a manifest that its schema refuses, and says why in plain words."""

import re
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from dllaudit.manifest.schema import Manifest, convert
from dllaudit.manifest.toml_source import unknown_key

Place = tuple[str | int, ...]

# msgspec ends its message with the place, as `$.require[0].dll`, with `[...]` for a dict's key.
_PLACE = re.compile(r" - at `\$([\w.\[\]]+)`\Z")
_STEP = re.compile(r"\.(\w+)|\[(\d+|\.\.\.)\]")
_EXPECTED: dict[type[inspect.Type], str] = {
    inspect.StrType: "must be a string in quotes",
    inspect.ListType: "must be a list in [brackets]",
    inspect.BoolType: "must be true or false, without quotes",
    inspect.IntType: "must be a whole number, without quotes",
    inspect.DateType: "must be a date without quotes, such as 2027-03-01",
    inspect.StructType: "must be a table",
    inspect.DictType: "must be a table",
    inspect.UnionType: "must be a whole number, or a string in quotes",
}


class Mistake(NamedTuple):
    """The keys and positions that lead to a refused value, and what is wrong with it."""

    place: Place
    cause: str


def mistake_in(document: dict[str, Any], error: msgspec.ValidationError) -> Mistake:
    """Describe the error that converting this document raised."""
    place: Place = ()
    value: Any = document
    kind: Any = inspect.type_info(Manifest)
    found = _PLACE.search(str(error))
    for key, index in _STEP.findall(found[1] if found else ""):
        if key:
            step, kind = key, next(each.type for each in kind.fields if each.encode_name == key)
        elif isinstance(kind, inspect.ListType):
            step, kind = int(index), kind.item_type
        else:
            step = next(name for name in value if _is_refused({place[0]: {name: value[name]}}))
            kind = kind.value_type
        place, value, kind = (*place, step), value[step], _without_none(kind)
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        return _of_keys(place, value, kind)
    key = next(step for step in reversed(place) if isinstance(step, str))
    holds_tables = isinstance(getattr(kind, "item_type", None), inspect.StructType)
    if holds_tables:
        return Mistake(place, f"write [[{key}]], with two pairs of brackets")
    subject = f"an entry of '{key}'" if isinstance(place[-1], int) else f"'{key}'"
    return Mistake(place, f"{subject} {_fault(value, kind)}")


def _is_refused(document: dict[Any, Any]) -> bool:
    try:
        convert(document)
    except msgspec.ValidationError:
        return True
    return False


def _without_none(kind: inspect.Type) -> inspect.Type:
    """Take the type of an optional key, as TOML has no None."""
    if not isinstance(kind, inspect.UnionType):
        return kind
    first, *others = (each for each in kind.types if not isinstance(each, inspect.NoneType))
    return kind if others else first


def _of_keys(place: Place, table: dict[str, Any], kind: inspect.StructType) -> Mistake:
    valid = [each.encode_name for each in kind.fields]
    # A misspelled key also leaves the right one missing. The misspelling is the cause.
    for key in table:
        if key not in valid:
            return Mistake((*place, key), unknown_key(key, valid))
    missing = next(each.name for each in kind.fields if each.required and each.name not in table)
    return Mistake(place, f"this '{place[0]}' table needs the key '{missing}'")


def _fault(value: object, kind: inspect.Type) -> str:
    match kind, value:
        case inspect.Metadata(extra_json_schema={"description": description}), _:
            return str(description)
        case inspect.LiteralType(values=choices), _:
            *others, last = map(repr, choices)
            return f"must be {', '.join(others)} or {last}" if others else f"must be {last}"
        case (inspect.StrType(), "") | (inspect.ListType(), []):
            return "is empty"
        case inspect.StrType(), str():
            return "holds characters that it cannot have"
        case inspect.IntType(), int() if not isinstance(value, bool):
            return "must not be negative"
    return _EXPECTED[type(kind)]
