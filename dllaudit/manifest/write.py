"""Writes a captured manifest, or refreshes one and keeps what people have added to it."""

import re
import tomllib
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple, cast

import tomlkit
from tomlkit.items import AoT, Table

from dllaudit.errors import ManifestError
from dllaudit.grouping import grouped
from dllaudit.manifest.read import parse_manifest
from dllaudit.manifest.schema import SCHEMA
from dllaudit.manifest.toml_source import NOTE_MARK, Lines, tokens_of
from dllaudit.model.needs import Need
from dllaudit.names.linker_name import readable, signature_of

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class _Heading(NamedTuple):
    """What the entries of one [[require]] table share."""

    dll: str
    exact: bool
    at_load: bool
    private: bool
    linux: bool
    libraries: tuple[str, ...]
    # Set where the consumer's needs differ from one machine to the next.
    machine: str


def toml_string(text: str) -> str:
    """Spell a TOML string. Only ASCII goes in single quotes, which allow no escapes."""
    is_literal = text.isascii() and text.isprintable() and "'" not in text
    if is_literal and ('"' in text or "\\" in text):
        return f"'{text}'"
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    escaped = escaped.encode("utf-8", "replace").decode()
    return '"' + _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", escaped) + '"'


def toml_comment(text: str) -> str:
    """Escape what a TOML comment cannot hold."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def with_line_ends_of(original: str, text: str) -> str:
    return text.replace("\n", "\r\n") if "\r\n" in original else text


def _entry(text: str, exact: bool) -> str:
    """Spell one item of `symbols`, with the readable name above a linker name."""
    line = f"  {toml_string(text)},\n"
    spelled = readable(text) if exact else text
    return line if spelled == text else f"  # {toml_comment(spelled)}\n{line}"


def _order(text: str) -> tuple[int, str, str]:
    ordinal = re.fullmatch(r"#([0-9]{1,9})", text)
    return int(ordinal[1]) if ordinal else -1, signature_of(text).qualified_name, text


def _differ_by_machine(needs: list[Need]) -> bool:
    parts = grouped(needs, lambda need: _machine([need]))
    parts.pop(None, None)
    return (
        len(
            {
                frozenset(((n.dll or "").lower(), n.selector.text) for n in part)
                for part in parts.values()
            }
        )
        > 1
    )


def _grouped(needs: list[Need]) -> dict[_Heading, set[str]]:
    is_by_machine = _differ_by_machine(needs)
    groups = defaultdict(set)
    spellings: dict[str, str] = {}
    for need in needs:
        dll = spellings.setdefault((need.dll or "").lower(), need.dll or "")
        heading = _Heading(
            dll,
            exact=not need.selector.patterns and not need.selector.linux,
            at_load=need.at_load,
            private=need.is_private,
            linux=need.selector.linux is not None,
            libraries=need.linux_libraries,
            machine=(_machine([need]) or "") if is_by_machine else "",
        )
        groups[heading].add(need.selector.text)
    return dict(sorted(groups.items(), key=lambda g: (not g[0].dll, g[0].dll.lower(), g[0][1:])))


def _table(heading: _Heading, symbols: set[str]) -> str:
    lines = ["\n[[require]]"]
    if heading.dll:
        lines.append(f"dll = {toml_string(heading.dll)}")
    if heading.machine:
        lines.append(f'machine = "{heading.machine}"')
    lines += [f"{key} = true" for key, value in heading._asdict().items() if value is True]
    if heading.libraries:
        lines.append(f"libraries = [{', '.join(map(toml_string, heading.libraries))}]")
    entries = "".join(_entry(text, heading.exact) for text in sorted(symbols, key=_order))
    return "\n".join([*lines, f"symbols = [\n{entries}]\n"])


def _notes(notes: list[str]) -> str:
    return "".join(f"{NOTE_MARK}{toml_comment(note)}\n" for note in notes)


def _machine(needs: list[Need]) -> str | None:
    machines = {(need.machine or "").replace("arm64ec", "x64") for need in needs}
    return machines.pop() if len(machines) == 1 and machines <= {"x86", "x64", "arm64"} else None


def write_manifest(name: str, needs: list[Need], notes: list[str]) -> str:
    text = f"{_notes(notes)}schema = {SCHEMA}\nconsumer = {toml_string(name)}\n"
    if machine := _machine(needs):
        text += f'machine = "{machine}"\n'
    return text + "".join(_table(*group) for group in _grouped(needs).items())


def update_manifest(text: str, path: str, needs: list[Need], notes: list[str]) -> str:
    """Refresh the exact and the Linux tables. All else is somebody's own work, and stays."""
    parse_manifest(text, path)
    had_notes = text.startswith(NOTE_MARK)
    body = re.sub(f"\\A(?:{NOTE_MARK}.*\n)+", "", text.replace("\r\n", "\n"))
    parts = _parts(body if body.endswith("\n") else f"{body}\n")
    if "require" in parts[0]:
        raise ManifestError(f"{path}: to be updated, it must spell its tables as [[require]]")
    if "machine" in parts[0] and (machine := _machine(needs)):
        parts[0]["machine"] = machine
    tables = {at: cast(AoT, p["require"])[0] for at, p in enumerate(parts) if "require" in p}
    listed, unlisted = _distributed(needs, tables)
    pieces = [_notes(notes if had_notes else [])]
    for at, part in enumerate(parts):
        if at in tables and not listed[at]:
            pieces.append(_remains(tables[at], part.as_string()))
            continue
        if at in tables and listed[at] != set(tables[at]["symbols"].unwrap()):
            tables[at]["symbols"] = _refreshed(tables[at]["symbols"].as_string(), listed[at])
        pieces.append(part.as_string())
    pieces += [_table(heading, symbols) for heading, symbols in unlisted.items() if symbols]
    return with_line_ends_of(text, "".join(pieces))


def _distributed(
    needs: list[Need], tables: dict[int, Table]
) -> tuple[dict[int, set[str]], dict[_Heading, set[str]]]:
    """Work out what each table is to list, and what needs a new table."""
    wanted = _grouped(needs)
    unlisted = {heading: set(symbols) for heading, symbols in wanted.items()}
    listed = {}
    for at, table in tables.items():
        symbols = set(table["symbols"].unwrap())
        headings = [heading for heading in wanted if _is_under(table, heading)]
        needed = {symbol for heading in headings for symbol in wanted[heading] & symbols}
        listed[at] = needed if table.get("exact") or table.get("linux") else symbols
        for heading in headings:
            unlisted[heading] -= symbols
    for heading in wanted:
        homes = [at for at, table in tables.items() if _takes_new(table, heading)]
        if homes:
            listed[homes[0]] |= unlisted.pop(heading)
    return listed, unlisted


def _remains(table: Table, source: str) -> str:
    """Keep the reason and the comments of a table that has no entry left, all as comments."""
    names = {f"# {toml_comment(readable(symbol))}" for symbol in table["symbols"].unwrap()}
    lines = [token for token in tokens_of(source) if token[0] == "#" and token not in names]
    if reason := table.get("reason"):
        dll = f" from {table['dll']}" if "dll" in table else ""
        lines.insert(0, toml_comment(f"# No longer needed{dll}: {reason}"))
    return "".join(f"{line}\n" for line in lines)


def _parts(text: str) -> list[tomlkit.TOMLDocument]:
    """Parse the top and each table apart, as tomlkit would move tables of one name together."""
    lines = [f"{line}\n" for line in text.split("\n")[:-1]]
    cuts = pairwise([1, *Lines(text).headers, len(lines) + 1])
    return [tomlkit.parse("".join(lines[start - 1 : end - 1])) for start, end in cuts]


def _is_under(table: Table, heading: _Heading) -> bool:
    dll = str(table.get("dll", "")).lower()
    if table.get("machine", "") != heading.machine:
        return False
    return dll in ("", heading.dll.lower()) or not heading.dll


def _takes_new(table: Table, heading: _Heading) -> bool:
    """Whether new needs may join this table. In one of warnings they would break unnoticed."""
    return (
        (heading.exact or heading.linux)
        and bool(table.get("exact")) == heading.exact
        and bool(table.get("linux")) == heading.linux
        and tuple(table.get("libraries", ())) == heading.libraries
        and str(table.get("dll", "")).lower() == heading.dll.lower()
        and table.get("machine", "") == heading.machine
        and bool(table.get("at_load")) == heading.at_load
        and bool(table.get("private")) == heading.private
        and table.get("severity") != "warning"
    )


def _refreshed(array: str, symbols: set[str]) -> Any:
    """Make the new array, in which each entry keeps the comments above it and beside it."""
    above: dict[str, list[str]] = defaultdict(list)
    beside: dict[str | None, str] = {}
    pending: list[str] = []
    on_this_line = None
    for token in tokens_of(array):
        if token[0] in "\"'":
            on_this_line = tomllib.loads(f"k={token}")["k"]
            pending = [c for c in pending if c != f"# {toml_comment(readable(on_this_line))}"]
            if on_this_line in symbols:
                above[on_this_line], pending = pending, []
        elif token == "\n":
            on_this_line = None
        elif token[0] == "#" and on_this_line is None:
            pending.append(token)
        elif token[0] == "#" and on_this_line in symbols:
            beside[on_this_line] = f"  {token}"
        elif token[0] == "#":
            pending.append(
                f"# No longer needed: {toml_comment(readable(on_this_line or ''))}  {token}"
            )
    lines = []
    for text in sorted(symbols, key=_order):
        lines += [f"  {line}\n" for line in above[text]]
        lines.append(f"{_entry(text, exact=True)[:-1]}{beside.get(text, '')}\n")
    lines += [f"  {line}\n" for line in pending]
    return tomlkit.value(f"[\n{''.join(lines)}]")
