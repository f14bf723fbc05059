"""Puts export macros, and the includes that they need, into a header's text."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from dllaudit.audit.headers.definitions import Definitions, defined_by
from dllaudit.formats.cpp.preprocessor import Include, Source, is_guard
from dllaudit.formats.cpp.tokens import tokens_in
from dllaudit.inputs.headers.header_set import HeaderSet
from dllaudit.model.headers import Header
from dllaudit.model.policy import Macro

_LINE_END = re.compile(r"\r\n?|\n|\Z")


class Edit(NamedTuple):
    """One header, before and after."""

    path: str
    # Below the header folder.
    relative: str
    old: bytes
    new: bytes


class Editor:
    def __init__(self, headers: HeaderSet, definitions: Definitions) -> None:
        self.sources, self.files = headers.sources, headers.includes.files
        self._includes = headers.includes
        self.definitions = definitions
        self.with_header = cache(self._with_header)
        self._sure_includes = cache(_sure_includes)
        self._bringing = cache(self._find_bringing)
        self._spelling_in_use = cache(self._find_spelling_in_use)

    def _resolve(self, path: str, source: Source, is_quoted: bool = True) -> Source | None:
        return self._includes.resolve(Include(path, is_quoted, 0, 0), source)

    def _reached(self, source: Source, before: int) -> Iterator[tuple[Include, Source | None]]:
        """List what every compiler has included by this place in the header, at any depth."""
        pending = [pair for pair in self._sure_includes(source) if pair[0].end <= before]
        seen = {source}
        for include, found in pending:
            yield include, found
            if found and found not in seen:
                seen.add(found)
                pending += self._sure_includes(found)

    def _with_header(self, macro: Macro, header: Header) -> Macro:
        """Give the macro with a header that brings it to this one, if there is any."""
        source, homes = self.sources[header], self.definitions.homes(macro.name)
        if not homes:
            return macro
        if stated := macro.header and self._resolve(macro.header, source):
            reached = (found for _, found in self._reached(stated, len(stated.text)))
            if stated in homes or any(found in homes for found in reached):
                return macro
        target, start = (self.files[each].path.replace("\\", "/") for each in (homes[0], source))
        relative = posixpath.relpath(target, posixpath.dirname(start) or ".")
        return Macro(macro.name, self._spelling_in_use(homes[0]) or relative)

    def _find_spelling_in_use(self, home: Source) -> str | None:
        """Find a path with a folder in it by which other headers include this one."""
        paths = (i.path for source in self.files for i, found in source.includes if found is home)
        return next((p for p in paths if "/" in p and self._resolve(p, home, False) is home), None)

    def obstacle(self, macro: Macro, header: Header, position: int) -> str | None:
        """Say why the macro would not compile at this place, even with an #include."""
        name, source = macro.name, self.sources[header]
        if any(each.parameters is not None for each in self.definitions.of(name)):
            return f"`{name}` takes arguments"
        if source in self.definitions.homes(name):
            earlier = [d for d in source.directives if d.start < position and defined_by(d) == name]
            if not earlier or earlier[-1].word == "undef":
                return f"`{name}` is not defined at that place of its own header"
            return None
        if not macro.header:
            if any(token.text == name for token in tokens_in(source.text, 0, position)):
                return None
            return f"no header is known to define `{name}`: name one in a manifest's [macros]"
        home = self._resolve(macro.header, source)
        if home and not self._knows(macro, source, position):
            first = next((d.start for d in home.directives if defined_by(d) == name), 0)
            if any(found is source for _, found in self._reached(home, first)):
                return f"{macro.header} includes this header before it defines `{name}`"
        return None

    def _knows(self, macro: Macro, source: Source, position: int) -> bool:
        return source in self.definitions.homes(macro.name) or any(
            include.path == macro.header or found in self._bringing(macro)
            for include, found in self._sure_includes(source)
            if include.end <= position
        )

    def _find_bringing(self, macro: Macro) -> set[Source]:
        """Find the headers that give a macro to whoever includes them, through any chain."""
        includers = self._includers
        pending = [*self.definitions.homes(macro.name), *includers.get(macro.header, ())]
        found = set(pending)
        for source in pending:
            new = set(includers.get(source, ())) - found
            found |= new
            pending += new
        return found

    @cached_property
    def _includers(self) -> dict[object, list[Source]]:
        """Those that are sure to include each header, also under its path as they write it."""
        includers: dict[object, list[Source]] = defaultdict(list)
        for source in self.files:
            for include, found in self._sure_includes(source):
                for key in filter(None, (include.path, found)):
                    includers[key].append(source)
        return includers

    def edited(self, header: Header, macros: dict[int, Macro]) -> Edit:
        """Put each macro at its position."""
        source = self.sources[header]
        file = self.files[source]
        paths = {
            macro.header
            for macro in set(macros.values())
            if macro.header and not self._knows(macro, source, min(macros))
        }
        insertions = [self._inclusion(source, path) for path in sorted(paths)]
        insertions += ((position, f"{macro.name} ") for position, macro in macros.items())
        text = file.text
        # From the end, so that positions stay. At one position, the #include ends up first.
        insertions.sort(key=lambda each: each[0])
        for position, addition in reversed(insertions):
            text = text[:position] + addition + text[position:]
        return Edit(file.path, file.name, file.encode(file.text), file.encode(text))

    def _inclusion(self, source: Source, path: str) -> tuple[int, str]:
        """Place an #include after those at the top, in their style and with their line ends."""
        text = source.text
        tokens = (token for span in source.outline.code for token in tokens_in(text, *span))
        code_start = next((token.position for token in tokens), len(text))
        leading = [pair for pair in self._sure_includes(source) if pair[0].end <= code_start]
        own = [include for include, found in leading if found]
        is_beside = self._resolve(path, source) and not (
            "/" in path and self._resolve(path, source, is_quoted=False)
        )
        is_quoted = is_beside or (own and own[-1].is_quoted)
        newline = "\r\n" if "\r\n" in text else "\n"
        line = (f'#include "{path}"' if is_quoted else f"#include <{path}>") + newline
        if leading:
            return _next_line(text, leading[-1][0].end), line
        if 0 < (end := _preamble_end(source)) <= code_start:
            return _next_line(text, end), newline + line
        return int(text.startswith("\ufeff")), line


def _next_line(text: str, position: int) -> int:
    return next(_LINE_END.finditer(text, position)).end()


def _guard_of(source: Source) -> int | None:
    """Find the `#if` of the header's guard, by its index among the directives."""
    at = next((at for at, each in enumerate(source.directives) if each.word != "pragma"), None)
    is_if = at is not None and source.directives[at].word.startswith("if")
    return at if at is not None and is_if and is_guard(source, at) else None


def _preamble_end(source: Source) -> int:
    """Find the end of `#pragma once` or of the guard, or 0."""
    directives, guard = source.directives, _guard_of(source)
    ends = [each.end for each in directives[:3] if (each.word, each.text) == ("pragma", "once")]
    if guard is not None:
        ends.append(directives[guard + (directives[guard + 1].word == "define")].end)
    return max(ends, default=0)


def _sure_includes(source: Source) -> list[tuple[Include, Source | None]]:
    """List the includes under no `#if` but the guard. A patch has to hold on any system."""
    guard = _guard_of(source)
    starts = set()
    is_guard_by_depth: list[bool] = []
    for at, directive in enumerate(source.directives):
        if directive.word.startswith("if"):
            is_guard_by_depth.append(at == guard)
        elif directive.word == "endif":
            del is_guard_by_depth[-1:]
        elif all(is_guard_by_depth):
            starts.add(directive.start)
    return [pair for pair in source.includes if pair[0].start in starts]
