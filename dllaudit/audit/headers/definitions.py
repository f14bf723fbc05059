"""What the headers define a macro as, and which switch turns its `dllexport` or `dllimport`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from dllaudit.formats.cpp.macros import EXPORT_MARK, Macro
from dllaudit.formats.cpp.preprocessor import Preprocessor, Source
from dllaudit.formats.cpp.tokens import Directive, is_identifier, split
from dllaudit.inputs.headers.header_set import HeaderSet

KEYWORDS = ("dllexport", "dllimport")
_FOR_CONSUMERS = re.compile("STATIC|SHARED|DLL")
# The directives are run once for each name that they test.
_MOST_SWITCHES = 100


class Switches(NamedTuple):
    """What an export macro comes to: `dllexport`, `dllimport`, or an empty string for neither."""

    # Where nothing is defined. None if the headers do not show it.
    default: str | None
    # Where one name alone is defined, for those names that make a difference.
    by_name: dict[str, str]

    def giving(self, *keywords: str) -> list[str]:
        return [name for name, keyword in self.by_name.items() if keyword in keywords]

    def for_consumers(self, keyword: str) -> list[str]:
        """The library may have further switches for its own build."""
        names = self.giving(keyword)
        return list(filter(_FOR_CONSUMERS.search, names)) or names


class Definitions:
    """The definitions of macros, in every branch of every `#if`."""

    def __init__(self, headers: HeaderSet) -> None:
        self._preprocessor = headers.preprocessor
        self.expansion = cache(self._expansion)
        self.switches = cache(self._switches)

    def of(self, name: str) -> list[Macro]:
        return self._preprocessor.definitions.get(name, [])

    @cached_property
    def export_macros(self) -> set[str]:
        """Those that are defined, without the ones that only serve to define another."""
        marks = self._preprocessor.marks
        names = {name for name, mark in marks.items() if mark == EXPORT_MARK and self.of(name)}
        return names - {word for name in names for word in self.expansion(name)}

    @cached_property
    def halves(self) -> set[str]:
        """Those that give only one keyword to an export macro that has both."""
        wholes = (name for name in self._preprocessor.marks if self._has_both(name))
        parts = {word for name in wholes for word in self.expansion(name)}
        return {name for name in parts if len(self.expansion(name).intersection(KEYWORDS)) == 1}

    def _has_both(self, name: str) -> bool:
        return self.expansion(name).issuperset(KEYWORDS)

    def homes(self, name: str) -> list[Source]:
        """List the headers that define it."""
        return self._homes.get(name, [])

    @cached_property
    def _homes(self) -> dict[str, list[Source]]:
        homes = defaultdict(list)
        for source in self._preprocessor.sources:
            for name in dict(source.definitions()):
                homes[name].append(source)
        return homes

    def _expansion(self, name: str) -> set[str]:
        """Give every word that it may expand to, at any depth."""
        return _words_from(name, self.of)

    def may_be_empty(self, name: str) -> bool:
        words = {name, *self.expansion(name)}
        return any(not macro.body for word in words for macro in self.of(word))

    def _switches(self, macro: str) -> Switches:
        parts = [*sorted(self.expansion(macro)), macro]
        homes = dict.fromkeys(home for name in parts for home in self.homes(name))
        directives = [directive for home in homes for directive in home.directives]
        tested = _deciding(set(parts), directives)
        text = "".join(_lines(directives, {*parts, *tested}))

        def keyword(*defined: str) -> str | None:
            given = dict.fromkeys(defined, "1")
            run = Preprocessor([Source(text)], lambda *_: None, defined=given)
            run.run()
            words = _words_from(
                macro, lambda name: [run.macros[name]] if name in run.macros else []
            )
            # What another header defines may hide either keyword.
            if macro not in run.macros or (words - run.macros.keys()) & run.marks.keys():
                return None
            return next((word for word in KEYWORDS if word in words), "")

        default = keyword()
        # A name with a leading underscore is the compiler's to define.
        names = [name for name in tested if name[0] != "_" and name not in parts]
        found = {name: keyword(name) for name in names[:_MOST_SWITCHES]}
        return Switches(default, {n: k for n, k in found.items() if k is not None and k != default})


def _words_from(name: str, definitions: Callable[[str], list[Macro]]) -> set[str]:
    found: set[str] = set()
    pending = [name]
    for word in pending:
        new = {each for macro in definitions(word) for each in split(macro.body)} - found
        found |= new
        pending += new
    return {word for word in found if is_identifier(word) or word == '"C"'}


def defined_by(directive: Directive) -> str | None:
    """Give the name of a `#define` or an `#undef`."""
    is_one = directive.word in ("define", "undef")
    return next(iter(split(directive.text)), None) if is_one else None


def _deciding(names: set[str], directives: list[Directive]) -> list[str]:
    """List the names that the `#if`s around these macros test, and in turn those around them."""
    tests: dict[str, list[str]] = defaultdict(list)
    around: list[list[str]] = []
    for directive in directives:
        if directive.word.startswith("if"):
            around.append([])
        if directive.word.startswith(("if", "elif")) and around:
            around[-1] += filter(is_identifier, split(directive.text))
        elif directive.word == "endif":
            del around[-1:]
        elif name := defined_by(directive):
            tests[name] += (word for words in around for word in words if word != "defined")
    found: dict[str, None] = {}
    pending = sorted(names)
    for name in pending:
        new = dict.fromkeys(word for word in tests.get(name, ()) if word not in found)
        found |= new
        pending += new
    return list(found)


def _lines(directives: Iterable[Directive], names: set[str]) -> Iterator[str]:
    """Write the `#if`s, and the definitions of these names."""
    for directive in directives:
        if directive.word.startswith(("if", "el", "endif")) or defined_by(directive) in names:
            yield f"#{directive.word} {directive.text}\n"
