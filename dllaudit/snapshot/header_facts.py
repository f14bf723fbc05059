"""Writes what headers declare into a snapshot, and reads it back."""

import os
from collections.abc import Iterator
from typing import Any

import msgspec

from dllaudit.errors import InputError
from dllaudit.model.headers import Alias, Class, Declaration, Enum, Header
from dllaudit.model.paths import base_name


def encode_headers(headers: list[Header]) -> Iterator[str]:
    """Yield a JSON list in pieces, with a line for each header and without its local path."""
    yield "["
    for position, header in enumerate(headers):
        name = base_name(header.name) if os.path.isabs(header.name) else header.name
        # A file's name may hold bytes that are valid in no encoding.
        name = name.encode(errors="replace").decode()
        line = msgspec.json.encode(msgspec.structs.replace(header, name=name, path=""))
        yield f"{',' if position else ''}\n  {line.decode()}"
    yield "]"


def decode_headers(data: msgspec.Raw, label: str) -> list[Header]:
    """Validate and decode the headers of the snapshot that is called `label`."""
    try:
        headers = msgspec.json.decode(data, type=list[Header])
        for header in headers:
            _validate(header)
    except ValueError as error:
        raise InputError(f"{label}: the headers in this snapshot are damaged: {error}") from None
    return headers


def _validate(header: Header) -> None:
    """Check what the shapes cannot say."""
    contents = header.contents
    members: list[Declaration | Class] = [*contents.declarations, *contents.class_heads]
    named: list[Declaration | Class | Enum | Alias]
    named = [*members, *contents.classes, *contents.enums, *contents.aliases]
    if not all(fact.name for fact in named):
        raise ValueError(f"something in {header.name} has no name")
    # A class comes after the one that it stands in, so no chain of them is a circle.
    owners = [(head.owner, index) for index, head in enumerate(contents.classes)]
    owners += ((member.owner, len(contents.classes)) for member in members)
    if any(owner is not None and not 0 <= owner < end for owner, end in owners):
        raise ValueError(f"a member in {header.name} belongs to no class")


def headers_schema() -> tuple[dict[str, Any], dict[str, Any]]:
    """Give the JSON schema of a header, and the definitions that it refers to."""
    (header,), parts = msgspec.json.schema_components(
        [Header], ref_template="#/$defs/Header.{name}"
    )
    return header, {f"Header.{name}": part for name, part in parts.items()}
