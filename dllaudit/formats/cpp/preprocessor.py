"""Runs the directives of a library's headers, as MSVC would with no options.

Each `#if` is on, off or unknown. The headers are taken as one translation unit in which each is
read once, so the work grows with their number and not with how they include each other.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from dllaudit.formats.cpp.expressions import GUESSED, UNKNOWN, Value, evaluate
from dllaudit.formats.cpp.macros import (
    MARKS,
    Expander,
    Macro,
    SharedMacros,
    TooVast,
    definition,
    marks_of,
)
from dllaudit.formats.cpp.tokens import Directive, directives_in, is_identifier, split
from dllaudit.model.headers import Condition, negated

_PREDEFINED = {"_WIN32": "1", "_MSC_VER": "1940", "_MSC_FULL_VER": "194033811"}
_PREDEFINED |= {"_MSC_EXTENSIONS": "1", "_INTEGRAL_MAX_BITS": "64", "_WCHAR_T_DEFINED": "1"}
# These depend on the machine or on options. The values are those of a usual build.
_BY_MACHINE = {
    "x64": {"_WIN64": "1", "_M_X64": "100", "_M_AMD64": "100"},
    "x86": {"_M_IX86": "600"},
    "arm64": {"_WIN64": "1", "_M_ARM64": "1"},
}
_USUAL = _BY_MACHINE["x64"] | {"WIN32": "1", "NDEBUG": "1"}
_USUAL |= {"_DLL": "1", "_MT": "1", "_CPPRTTI": "1", "_CPPUNWIND": "1"}
# Build systems and other libraries' headers define these.
_MEAN_WINDOWS = ("WIN32", "_WINDOWS", "Q_OS_WIN", "Q_OS_WINDOWS", "G_OS_WIN32", "BOOST_WINDOWS")
_LANGUAGE_LEVELS = {"__cplusplus": "201703", "_MSVC_LANG": "201703"}
# What other compilers, other systems and documentation tools define.
_FOREIGN = re.compile(
    r"__(?!STDC|AVX|SSE|cpp_|has_include|has_cpp|MSVC)\w+__|__(?:linux|unix|sun|sgi|hpux)"
    r"|__has_(?!include|cpp)\w+"
    r"|__(?:ARM|INTEL|MINGW|GLIBC|GXX)_?\w*|linux|unix|sun|_AIX|_WIN32_WCE|_CRAY\w*|_?LP64"
    r"|RC_INVOKED|SWIG\w*|_*DOXYGEN\w*|\w*_DOXYGEN|Q_(?:CLANG_)?QDOC|Q_MOC_RUN"
)
_INCLUDED = re.compile(r'([<"])([^<>"]+)[>"]')
_TESTS_NAME = re.compile(r"(!?) ?defined (?:\( )?([\w$]+)(?: \))?")
_CALL = re.compile(r"([a-zA-Z]\w*) ?\([^;{}]*\)")
_LONGEST_TEST = 200


class Include(NamedTuple):
    path: str
    is_quoted: bool
    # Where the directive starts and ends.
    start: int
    end: int
    # None in a branch that is off.
    condition: Condition | None = ()


class Branch(Struct, array_like=True, gc=False):
    """One branch of an `#if` that nothing settles."""

    start: int
    end: int
    # Its own tests, and those of the branches around it.
    condition: Condition
    # Whether it is taken where no option is defined, once its `#if` is reached.
    is_default: bool


class Event(Struct, array_like=True, gc=False):
    """A directive that bears on the code after it."""

    position: int
    word: str
    # The name of a macro, or the rest of a `#pragma`.
    text: str = ""
    macro: Macro | None = None


class Outline(Struct, array_like=True):
    """What the directives of one header come to."""

    # The spans between directives that are not off.
    code: list[tuple[int, int]] = []
    # Each comes after those within it.
    branches: list[Branch] = []
    events: list[Event] = []
    # The tests that fail where no option is defined.
    options: list[str] = []
    # The macros that only rename something, and only under an option. They are not expanded.
    renames: dict[str, str] = {}


@dataclass(eq=False)
class Source:
    """A header's text, and what the preprocessor found out about it."""

    text: str
    directives: list[Directive] = field(init=False)
    outline: Outline = field(default_factory=Outline)
    # Each with the header that it names, if that is at hand.
    includes: "list[tuple[Include, Source | None]]" = field(default_factory=list)
    # Under which a consumer gets this header. None if it is included only for other systems.
    condition: Condition | None = None
    # For each translation unit that includes it, the step at which its code has been read.
    last_steps: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.directives = directives_in(self.text)

    def definitions(self) -> Iterator[tuple[str, Macro]]:
        """List its macros, in every branch of every `#if`."""
        defines = (each.text for each in self.directives if each.word == "define")
        return filter(None, map(definition, defines))

    def included(self) -> "Iterator[tuple[Source, Condition]]":
        """List the headers at hand that it includes in a branch that is not off."""
        for include, found in self.includes:
            if found and include.condition is not None:
                yield found, include.condition


Resolve = Callable[[Include, Source], Source | None]


class _State(NamedTuple):
    """What holds within a branch."""

    is_on: bool = True
    condition: Condition = ()
    # How many of the branches around it need an option.
    options: int = 0


_OFF = _State(is_on=False)


@dataclass
class _If:
    outer: _State
    # That no earlier branch is taken.
    otherwise: Condition = ()
    is_settled: bool = False
    has_default: bool = False
    branch: Branch | None = None


class Preprocessor:
    """After `run`, each source has its outline, and `shared` the macros that outlast it."""

    def __init__(
        self,
        sources: Sequence[Source],
        resolve: Resolve,
        export_macros: Collection[str] = (),
        defined: Mapping[str, str] | None = None,
    ) -> None:
        """`export_macros` are known to export. `defined` is what the compiler is given."""
        self.sources, self.resolve = sources, resolve
        self.definitions: dict[str, list[Macro]] = {}
        for source in sources:
            for name, macro in source.definitions():
                self.definitions.setdefault(name, []).append(macro)
        self.marks = marks_of(self.definitions, export_macros)
        self.macros: dict[str, Macro] = {}
        given = _PREDEFINED | _USUAL | _LANGUAGE_LEVELS | dict(defined or {})
        self._given = {name: Macro(None, body) for name, body in given.items()}
        # The state in which each macro was defined.
        self._states = dict.fromkeys(_USUAL, _State(condition=("",)))
        # Names that a header would have defined on another system, or has undefined.
        self._undefined: set[str] = set()
        # Each header that no other includes starts a translation unit, and each macro is a step.
        self._unit = self._step = 0
        self._origins: dict[str, tuple[int, int]] = {}
        self._seen: set[Source] = set()
        self._optional: list[tuple[Source, Condition]] = []

    @property
    def shared(self) -> SharedMacros:
        return SharedMacros(self.macros, self._origins)

    def run(self, parts: Collection[Source] = ()) -> None:
        """Start with the headers that no other includes. `parts` are read only if one does."""
        included = {
            self.resolve(include, source)
            for source in self.sources
            for directive in source.directives
            if directive.word == "include" and (include := _include(directive, directive.text))
        }
        for source in self.sources:
            if source not in included and source not in parts:
                self._walk(source, ())
        for source, condition in self._optional:
            self._walk(source, condition)
        # What is left was included only where that is off, or only in a circle.
        is_off = self._included_only_when_off()
        for source in self.sources:
            if source not in is_off and source not in parts:
                self._walk(source, ())
        for source, condition in self._optional:
            self._walk(source, condition)
        self._spread_conditions()

    def _included_only_when_off(self) -> set[Source]:
        pending = [found for source in self._seen for _, found in source.includes if found]
        reached = set(pending) - self._seen
        pending = list(reached)
        for source in pending:
            for directive in source.directives:
                include = directive.word == "include" and _include(directive, directive.text)
                if include and (found := self.resolve(include, source)) and found not in reached:
                    reached.add(found)
                    pending.append(found)
        return reached

    def _walk(self, first: Source, condition: Condition) -> None:
        """Read a header and all that it includes. A stack of readers allows any depth."""
        readers: list[Iterator[Source]] = [iter([first])]
        self._unit += 1
        while readers:
            source = next(readers[-1], None)
            if source is None:
                readers.pop()
            elif source not in self._seen:
                self._seen.add(source)
                readers.append(self._read(source, condition))
            else:
                source.last_steps.setdefault(self._unit, self._step)

    def _spread_conditions(self) -> None:
        """Give each header the least condition under which some chain of includes reaches it."""
        read = [source for source in self.sources if source in self._seen]
        included = {
            to
            for source in read
            for to, _ in source.included()
            # A header's definitions, which it includes at its end, may include it in turn.
            if to is not source and _included_last(to) is not source
        }
        _spread([source for source in read if source not in included])
        # These lie on a circle of includes that nothing else leads to.
        for source in read:
            _spread([source])

    def _read(self, source: Source, included_under: Condition) -> Iterator[Source]:
        """Run one header's directives, and yield each header that is to be read at that point."""
        outline, state, at = source.outline, _State(), 0
        open_ifs: list[_If] = []
        own: set[str] = set()
        for index, directive in enumerate(source.directives):
            word, text = directive.word, directive.text
            if state.is_on:
                self._note_code(source, at, directive.start)
            at = directive.end
            if word in ("if", "ifdef", "ifndef"):
                open_ifs.append(_If(state))
                guards = state.is_on and (
                    is_guard(source, index) or self._is_external_guard(source, index)
                )
                state = self._enter(open_ifs[-1], directive, outline, guards)
            elif word in ("elif", "elifdef", "elifndef", "else") and open_ifs:
                _leave(open_ifs[-1], directive.start, outline)
                state = self._enter(open_ifs[-1], directive, outline)
            elif word == "endif" and open_ifs:
                _leave(open_ifs[-1], directive.start, outline)
                state = open_ifs.pop().outer
            elif word == "include":
                if (found := self._note_include(source, directive, state)) and state.options:
                    self._optional.append((found, state.condition))
                elif found:
                    yield found
            elif word == "define" and (defined := definition(text)):
                if not state.is_on:
                    self._undefined.add(defined[0])
                elif state.options and (new_name := self._renamed_to(*defined)):
                    outline.renames[defined[0]] = new_name
                elif macro := self._define(*defined, state, included_under):
                    own.add(defined[0])
                    outline.events.append(Event(directive.start, word, defined[0], macro))
            elif word == "undef" and state.is_on:
                self._undefine(text, state, is_own=text in own)
                if not state.options:
                    outline.events.append(Event(directive.start, word, text))
            elif word == "pragma" and text.startswith("pack") and state.is_on and not state.options:
                outline.events.append(Event(directive.start, word, text))
        if state.is_on:
            self._note_code(source, at, len(source.text))

    def _note_code(self, source: Source, start: int, end: int) -> None:
        if (code := source.text[start:end]) and not code.isspace():
            source.outline.code.append((start, end))
            if ";" in code:
                source.last_steps[self._unit] = self._step

    def _renamed_to(self, name: str, macro: Macro) -> str | None:
        """Give the name that a macro puts in place of its own, if that is all it ever does."""
        if len(self.definitions[name]) > 1 or name in self.marks:
            return None
        if macro.parameters is None:
            return macro.body if is_identifier(macro.body) else None
        call = None if name.isupper() else _CALL.fullmatch(macro.body)
        return call[1] if call and call[1] not in self.definitions else None

    def _is_external_guard(self, source: Source, index: int) -> bool:
        """Whether an `#ifndef` tests the include guard of the header that it then includes."""
        test, *following = source.directives[index : index + 2]
        if not following or following[0].word != "include":
            return False
        include = _include(following[0], following[0].text)
        found = include and self.resolve(include, source)
        if not (found and found.directives):
            return False
        is_same = _named(_test_of(test)) == _named(_test_of(found.directives[0]))
        return is_same and is_guard(found, 0)

    def _note_include(self, source: Source, directive: Directive, state: _State) -> Source | None:
        """Record an `#include`, and give the header if it is to be read."""
        text = directive.text
        if text in self.macros:
            text = "".join(self._expanded(text)).replace(f"{GUESSED}(", "").rstrip(")")
        include = _include(directive, text)
        found = include and self.resolve(include, source)
        if include:
            condition = state.condition if state.is_on else None
            source.includes.append((include._replace(condition=condition), found))
        if not state.is_on:
            return None
        source.outline.events.append(Event(directive.start, directive.word))
        return found

    def _define(self, name: str, macro: Macro, state: _State, under: Condition) -> Macro | None:
        """Of several definitions, the one that needs the fewest options holds."""
        state = _State(True, under + state.condition, state.options + bool(under))
        if name in self.macros and self._states[name].options < state.options - bool(under):
            return None
        macro = replace(macro, mark=self.marks.get(name, ""))
        if name not in self.macros and not macro.mark and not name.isupper():
            self._step += 1
            self._origins[name] = self._unit, self._step
        if name not in self.macros or self._states[name].options >= state.options:
            self.macros[name], self._states[name] = macro, state
        return macro

    def _undefine(self, name: str, state: _State, is_own: bool) -> None:
        """Another header's macro stays, as that header would be read again to bring it back."""
        if name not in self.macros:
            self._undefined.update(() if state.condition else [name])
        elif is_own and state.options <= self._states[name].options:
            del self.macros[name], self._states[name]
        else:
            self._states[name] = self._states[name]._replace(condition=("",))

    def _enter(
        self, block: _If, directive: Directive, outline: Outline, is_guard: bool = False
    ) -> _State:
        """Work out the state of the branch that this directive opens."""
        outer = block.outer
        if not outer.is_on or block.is_settled:
            return _OFF
        test = _test_of(directive)
        value = Value(1) if is_guard else self._evaluate(test)
        if value.is_certain and not value.number:
            return _OFF
        own = block.otherwise
        if not value.is_certain:
            test = _named(test)
            own, block.otherwise = (*own, test), (*own, negated(test))
            outline.options.append(negated(test) if value.number else test)
        is_default = bool(value.number) and not block.has_default
        block.is_settled, block.has_default = value.is_certain, block.has_default or is_default
        state = _State(True, outer.condition + own, outer.options + (not is_default))
        if own:
            block.branch = Branch(directive.end, directive.end, state.condition, is_default)
        return state

    def _evaluate(self, test: str) -> Value:
        return evaluate(self._expanded(test), self._value_of)

    def _expanded(self, text: str) -> list[str]:
        try:
            words = Expander(_Lookup(self._macro_in_test)).expand(split(text), [])
        except TooVast:
            return []
        return [word for word in words if word[0] not in MARKS]

    def _macro_in_test(self, name: str) -> Macro | None:
        macro, state = self.macros.get(name) or self._given.get(name), self._states.get(name)
        if macro is None or (state and state.options):
            return None
        is_guess = name in _LANGUAGE_LEVELS or (state and state.condition)
        return replace(macro, body=f"{GUESSED}({macro.body})") if is_guess else macro

    def _value_of(self, name: str, arguments: Sequence[str] | None) -> Value:
        """Give that of `defined(X)`, or of a name that expanded to nothing else."""
        if name == "defined" and arguments:
            name = arguments[0]
            if name in self.macros or name in self._given:
                state = self._states.get(name, _State())
                return Value(not state.options, not state.condition)
        is_settled = name in self._undefined and name not in self.macros
        return Value(0) if is_settled or _FOREIGN.fullmatch(name) else UNKNOWN


class _Lookup(dict[str, Macro | None]):
    def __init__(self, find: Callable[[str], Macro | None]) -> None:
        self.find = find

    def __missing__(self, name: str) -> Macro | None:
        return self.find(name)


def holds_on(machine: str, test: str) -> bool:
    """Whether a test that the headers leave open is true for every build for this machine."""
    given = _PREDEFINED | dict.fromkeys(_MEAN_WINDOWS, "1") | _BY_MACHINE.get(machine, {})

    def value_of(word: str, arguments: Sequence[str] | None) -> Value:
        name = arguments[0] if word == "defined" and arguments else word
        if name in given:
            return Value(int(given[name]) if name == word else 1)
        is_of_other = machine in _BY_MACHINE and any(name in own for own in _BY_MACHINE.values())
        return Value(0) if is_of_other or _FOREIGN.fullmatch(name) else UNKNOWN

    value = evaluate(split(test), value_of)
    return value.is_certain and bool(value.number)


def _spread(starts: list[Source]) -> None:
    certain: list[tuple[Source, Condition]] = [(source, ()) for source in starts]
    optional: list[tuple[Source, Condition]] = []
    while certain or optional:
        source, condition = (certain or optional).pop()
        if source.condition is None:
            source.condition = condition
            for found, own in source.included():
                (optional if own or condition else certain).append((found, own or condition))


def _included_last(source: Source) -> Source | None:
    """Give the header that it includes after all of its statements."""
    if not (source.includes and source.outline.code):
        return None
    include, found = source.includes[-1]
    is_last = source.text.find(";", 0, include.start) >= 0 > source.text.find(";", include.end)
    return found if is_last else None


def _include(directive: Directive, text: str) -> Include | None:
    found = _INCLUDED.match(text)
    return found and Include(found[2], found[1] == '"', directive.start, directive.end)


def _leave(block: _If, position: int, outline: Outline) -> None:
    if block.branch:
        outline.branches.append(replace(block.branch, end=position))
        block.branch = None


def _test_of(directive: Directive) -> str:
    if directive.word == "else":
        return "1"
    if directive.word.endswith("def"):
        name = directive.text.partition(" ")[0]
        return f"!defined({name})" if directive.word.endswith("ndef") else f"defined({name})"
    return directive.text


def _named(test: str) -> str:
    """Spell a test so that `#ifndef X` is the negation of `#if defined X`."""
    if found := _TESTS_NAME.fullmatch(" ".join(split(test))):
        return negated(f"defined({found[2]})") if found[1] else f"defined({found[2]})"
    test = " ".join(test.split())[:_LONGEST_TEST]
    return f"({test})" if test.startswith("!(") else test


def is_guard(source: Source, index: int) -> bool:
    """Whether an `#if` keeps code from being read twice. One that only sets a default is not."""
    directive, *following = source.directives[index : index + 3]
    found = _TESTS_NAME.fullmatch(" ".join(split(_test_of(directive))))
    if not (found and found[1] and len(following) == 2):
        return False
    define, after = following
    if define.word == "define" and split(define.text)[:1] == (found[2],):
        return after.word not in ("endif", "else") or bool(
            split(source.text[define.end : after.start])
        )
    is_first = all(each.word == "pragma" for each in source.directives[: min(index, 3)])
    return is_first and any(name == found[2] for name, _ in source.definitions())
