"""Expands macros as a preprocessor does, and leaves a mark where an export macro stood."""

import re
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct

from dllaudit import limits
from dllaudit.formats.cpp.tokens import Token, split

# What the marks start with. The macro's name follows, and `(` if it takes arguments.
EXPORT_MARK, HIDING_MARK = "\x01", "\x02"
MARKS = EXPORT_MARK + HIDING_MARK
# Among pending tokens, this and a macro's name follow what that macro expands to.
_END_OF = "\x03"

_DEFINITION = re.compile(r"([\w$]+)(?:\(([^()]*)\))?(.*)", re.DOTALL)
_EXPORT_NAME = re.compile(
    r"\w*(?:API|EXPORTS?|Export|IMPORT|DECLSPEC|_DLL|_PUBLIC|_DECL|EXTERN|EXPORTVA)|API\w+"
    r"|\w*(?:_API|EXPORT|PyAPI|_DLL)_\w+|DLL_?\w*"
)
_NOT_EXPORTING = re.compile(r"DEPRECATED|(?<![A-Z])ENTRY(?![A-Z])|APIENTRY|^(?:WIN|NT|WSA)API$")
_HIDING_NAME = re.compile(r"NO_?EXPORT|HIDDEN|(?<![A-Z])LOCAL$")
_PLAIN_WORDS = {"extern", '"C"', "__attribute__", "visibility", '"default"', "(", ")"}


class Macro(Struct, frozen=True, array_like=True, gc=False):
    # None if it takes no arguments.
    parameters: tuple[str, ...] | None
    body: str
    # One of `MARKS`, if it is an export macro or the opposite of one.
    mark: str = ""


class SharedMacros(Struct, array_like=True):
    """The macros that outlast their header."""

    by_name: dict[str, Macro]
    # For those that may rename a function: the translation unit and the step that defines each.
    origins: dict[str, tuple[int, int]]

    def seen_by(self, last_steps: Mapping[int, int]) -> Callable[[str], Macro | None]:
        """Look macros up for a header whose code ends at these steps of translation units.

        A macro that comes later renames its consumers' calls, and not its declarations.
        """

        def look_up(name: str) -> Macro | None:
            if name in self.origins:
                unit, step = self.origins[name]
                if last_steps.get(unit, step) < step:
                    return None
            return self.by_name.get(name)

        return look_up


class TooVast(Exception):
    """A call expands to more tokens than the limit."""


def definition(text: str) -> tuple[str, Macro] | None:
    """Read what follows `#define`."""
    found = _DEFINITION.match(text)
    if found is None:
        return None
    name, listed, body = found.groups()
    parameters = None if listed is None else tuple(listed.replace(",", " ").split())
    return name, Macro(parameters, body.strip())


def mark_by_name(name: str) -> str:
    """Tell from its name alone whether a macro exports or hides."""
    if not any(map(str.isupper, name)) or (name[0].islower() and "_" not in name):
        return ""
    if _HIDING_NAME.search(name):
        return HIDING_MARK
    return EXPORT_MARK if _EXPORT_NAME.fullmatch(name) and not _NOT_EXPORTING.search(name) else ""


def marks_of(definitions: Mapping[str, list[Macro]], stated: Iterable[str]) -> dict[str, str]:
    """Find the macros that export or hide, from their definitions in every branch of every `#if`.

    One exports if it can come down to `dllexport`, or if it has such a name and does nothing else.
    """
    users: dict[str, list[str]] = {}
    by_name: dict[str, str] = {}
    for name, macros in definitions.items():
        # One with a semicolon or a brace declares things, and the macro on those counts.
        if any(";" in macro.body or "{" in macro.body for macro in macros):
            continue
        words = {word for macro in macros for word in split(macro.body)}
        for word in words:
            users.setdefault(word, []).append(name)
        if all(word in _PLAIN_WORDS or mark_by_name(word) for word in words):
            by_name[name] = mark_by_name(name)

    def spread(*first: str) -> set[str]:
        found, pending = set(first), list(first)
        for word in pending:
            new = set(users.get(word, ())) - found
            found |= new
            pending += new
        return found & definitions.keys()

    marks = {name: mark for name, mark in by_name.items() if mark}
    marks |= dict.fromkeys(spread('"hidden"'), HIDING_MARK)
    return marks | dict.fromkeys([*spread("dllexport", "dllimport"), *stated], EXPORT_MARK)


class Expander:
    """Expands one call at a time. `macros` gives None for a word that is no macro."""

    def __init__(self, macros: Mapping[str, Macro | None]) -> None:
        self.macros = macros
        # All the tokens that were made so far.
        self.work = 0
        self._limit = 0
        self._active: set[str] = set()

    def expand(self, words: Iterable[str], source: list[Token]) -> list[str]:
        """Expand these words. A call takes the rest of its arguments from the end of `source`."""
        self._limit = self.work + limits.MACRO_TOKENS
        self._active = set()
        try:
            return self._rescan(list(words)[::-1], source)
        except RecursionError:
            raise TooVast from None

    def _rescan(self, pending: list[str], source: list[Token]) -> list[str]:
        done: list[str] = []
        while pending:
            word = pending.pop()
            if word[0] == _END_OF:
                self._active.discard(word[1:])
                continue
            macro = self.macros[word]
            if macro is None or word in self._active or _is_operand_of_defined(done):
                done.append(word)
                continue
            if macro.parameters is None:
                body = self._substituted(macro, [])
            elif (arguments := self._arguments(pending, source)) is not None:
                body = self._substituted(macro, arguments)
            else:
                done.append(word)
                continue
            if macro.mark:
                done.append(macro.mark + word + ("" if macro.parameters is None else "("))
            self._active.add(word)
            pending += (_END_OF + word, *reversed(body))
        return done

    def _arguments(self, pending: list[str], source: list[Token]) -> list[list[str]] | None:
        while pending and pending[-1][0] == _END_OF:
            self._active.discard(pending.pop()[1:])
        if (pending[-1] if pending else source[-1].text if source else "") != "(":
            return None
        arguments: list[list[str]] = [[]]
        depth = 0
        while pending or source:
            word = pending.pop() if pending else source.pop().text
            depth += (word == "(") - (word == ")")
            if not depth:
                break
            if word[0] == _END_OF:
                self._active.discard(word[1:])
            elif word == "," and depth == 1:
                arguments.append([])
            elif word != "#":
                arguments[-1].append(word)
        del arguments[0][0]
        return arguments

    def _substituted(self, macro: Macro, arguments: list[list[str]]) -> list[str]:
        given = _bound(macro.parameters or (), arguments)
        body = _with_options(split(macro.body), bool(given.get("__VA_ARGS__")))
        expanded: dict[str, list[str]] = {}
        result: list[str] = []
        # Whether the left operand of a `##` has a token to paste to.
        has_left = False
        for at, word in enumerate(body):
            before, after = body[at - 1] if at else "", body[at + 1 : at + 2]
            if word in ("#", "##"):
                continue
            if before == "#":
                words = ['""']
            elif word not in given:
                words = [word]
            elif before == "##" or after == ("##",):
                # An argument that an outer macro expanded has marks, which must not be pasted.
                words = [each for each in given[word] if each[0] not in MARKS]
            else:
                if word not in expanded:
                    expanded[word] = self._rescan(given[word][::-1], [])
                words = expanded[word]
            if before == "##" and has_left and result[-1] == "," and word in given:
                # GNU's `, ## __VA_ARGS__` drops the comma before nothing.
                result[-1:] = [",", *words] if words else []
            elif before == "##" and has_left and words:
                result[-1:] = [result[-1] + words[0], *words[1:]]
                self.work += len(result[-len(words)]) // 8
            else:
                result += words
            has_left = bool(result) and (bool(words) or (before == "##" and has_left))
            self.work += len(words) + 1
            if self.work > self._limit:
                raise TooVast
        return result


def _is_operand_of_defined(done: list[str]) -> bool:
    return done[-1:] == ["defined"] or done[-2:] == ["defined", "("]


def _bound(parameters: tuple[str, ...], arguments: list[list[str]]) -> dict[str, list[str]]:
    given = {}
    for at, name in enumerate(parameters):
        if name.endswith("..."):
            rest = [word for argument in arguments[at:] for word in (",", *argument)]
            given[name[:-3] or "__VA_ARGS__"] = rest[1:]
        else:
            given[name] = arguments[at] if at < len(arguments) else []
    return given


def _with_options(body: tuple[str, ...], has_rest: bool) -> tuple[str, ...]:
    """Keep or drop what stands in each `__VA_OPT__(...)`."""
    while "__VA_OPT__" in body:
        start = end = body.index("__VA_OPT__")
        depth = 0
        for end in range(start + 1, len(body)):
            depth += (body[end] == "(") - (body[end] == ")")
            if not depth:
                break
        body = body[:start] + (body[start + 2 : end] if has_rest else ()) + body[end + 1 :]
    return body
