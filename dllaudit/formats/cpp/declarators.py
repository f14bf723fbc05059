"""Takes one statement apart: its specifiers, and the name and type of each thing that it declares.

The macros of the library are expanded by now. Those of other libraries are not, so whether a word
in capitals is a macro or a type follows from its place.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from dllaudit.formats.cpp.macros import EXPORT_MARK, HIDING_MARK, MARKS, mark_by_name
from dllaudit.formats.cpp.tokens import Token, is_identifier
from dllaudit.names.parser import PLAIN
from dllaudit.names.signature import Component, Name
from dllaudit.names.standard_types import FUNDAMENTAL_WORDS
from dllaudit.names.tokens import ParseError

CLASS_KEYS = ("class", "struct", "union")
INLINE = frozenset({"inline", "constexpr", "consteval", "__forceinline", "__inline", "__inline__"})
THREAD_LOCAL = frozenset({"thread_local", "_Thread_local", "__thread"})
# An export macro goes after these.
_LEADING = frozenset({"extern", '"C"', '"C++"', "template", "static", "friend"})
_SPECIFIERS = _LEADING | INLINE | THREAD_LOCAL | {"virtual", "explicit", "typedef", "mutable"}
_SPECIFIERS |= {"constinit", "register", "_Noreturn", "__extension__", "__unaligned"}
_QUALIFIERS = frozenset({"const", "volatile", "typename", "enum", *CLASS_KEYS})
_RESTRICT = frozenset(
    {"restrict", "__restrict", "__restrict__", "__ptr64", "_Nullable", "_Nonnull"}
)
_TYPE_OPERATORS = frozenset({"decltype", "typeof", "__typeof__", "__typeof", "_Atomic"})
_ATTRIBUTES = frozenset({"__declspec", "_declspec", "__attribute__", "__attribute", "explicit"})
_ATTRIBUTES |= {"alignas", "_Alignas", "_Pragma", "__pragma", "asm", "__asm", "__asm__"}
_KEYWORDS = FUNDAMENTAL_WORDS | _QUALIFIERS | _TYPE_OPERATORS | {"auto", "noexcept", "throw"}
_KEYWORDS |= {"static_assert", "_Static_assert", "sizeof", "return", "if", "while", "for", "switch"}
_KEYWORDS |= {"catch", "requires"}
CONVENTIONS = {
    spelling: f"__{name}"
    for name in ("cdecl", "stdcall", "fastcall", "thiscall", "vectorcall")
    for spelling in (f"__{name}", f"_{name}")
}
CONVENTIONS |= dict.fromkeys(("WINAPI", "NTAPI", "WSAAPI", "APIENTRY", "CALLBACK"), "__stdcall")
CONVENTIONS |= dict.fromkeys(("STDMETHODCALLTYPE", "STDAPICALLTYPE", "PASCAL"), "__stdcall")
_LIKE_A_MACRO = re.compile(r"_*[A-Z][A-Z0-9_]+|_[A-Z]\w*_")
_LIKE_A_CONVENTION = re.compile(r"[A-Z_]*(?:APIENTRY|_CALL|CALLCONV|CDECL)|FAR|NEAR")
_LIKE_A_WRAPPER = re.compile(r"[A-Z_]+")
_LIKE_AN_ENDING = re.compile(r"PURE|\w+_(DELETE|DEFAULT)")
_CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">"}
_POINTERS = ("*", "&", "&&", "^")


@lru_cache(1 << 14)
def is_like_a_macro(word: str) -> bool:
    return _LIKE_A_MACRO.fullmatch(word) is not None


@lru_cache(1 << 14)
def is_name(word: str) -> bool:
    return word.startswith("operator ") or (is_identifier(word) and word not in _KEYWORDS)


def words_of(tokens: Iterable[Token]) -> Iterator[str]:
    """List the texts of tokens and of all that is inside them, without marks."""
    for token in tokens:
        if token.text[0] not in MARKS:
            yield token.text
        if token.inside is not None:
            yield from words_of(token.inside)
            yield _CLOSING[token.text]


def spelled(tokens: Iterable[Token]) -> str:
    return " ".join(words_of(tokens))


def split_at_commas(tokens: list[Token]) -> list[list[Token]]:
    items: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == ",":
            items.append([])
        else:
            items[-1].append(token)
    return items if tokens else []


def cut(tokens: list[Token], *texts: str) -> tuple[list[Token], list[Token]]:
    """Part the tokens before the first that is one of these."""
    at = next((at for at, token in enumerate(tokens) if token.text in texts), len(tokens))
    return tokens[:at], tokens[at:]


def folded(tokens: list[Token]) -> list[Token]:
    """Make one token of each operator's name, and of each list of template arguments."""
    done: list[Token] = []
    # Where in `done` each `<` stands that may open a list.
    opened: list[int] = []
    at = 0
    while at < len(tokens):
        token = tokens[at]
        at += 1
        if token.text == "operator":
            # The first `(` of `operator()` is part of the name.
            is_call = [each.text for each in tokens[at : at + 2]] == ["(", "("]
            symbol = tokens[at : at + 1] if is_call else _operator_symbol(tokens[at:])
            if len(symbol) > 1 and symbol[1].text == "<" and not is_identifier(symbol[0].text):
                symbol = symbol[:1]
            at += len(symbol)
            words = [word for word in words_of(symbol) if word not in CONVENTIONS]
            token = Token(f"operator {' '.join(words)}", token.position, token.is_expanded)
        elif token.text == "<" and token.inside is None and done and is_name(done[-1].text):
            opened.append(len(done))
        elif token.text in (">", ">>") and opened:
            for _ in token.text[: len(opened)]:
                start = opened.pop()
                done[start:] = [Token("<", done[start].position, inside=done[start + 1 :])]
            continue
        done.append(token)
    return done


def _operator_symbol(tokens: list[Token]) -> list[Token]:
    """Give what precedes the parameters. A conversion's type may have parentheses in `<>`."""
    is_conversion, depth = bool(tokens) and is_identifier(tokens[0].text), 0
    for at, token in enumerate(tokens):
        if token.text == "(" and (depth <= 0 or not is_conversion):
            return tokens[:at]
        depth += {"<": 1, ">": -1, ">>": -2}.get(token.text, 0)
    return tokens


@dataclass(slots=True)
class Statement:
    """A statement without its template heads, specifiers, attributes and unknown macros."""

    tokens: list[Token] = field(default_factory=list)
    # Such as `static` and `"C"`.
    specifiers: set[str] = field(default_factory=set)
    # The first token after the leading specifiers, before which an export macro would go.
    first: Token | None = None
    marks: list[Token] = field(default_factory=list)
    convention: str = ""
    alignment: str = ""
    is_template: bool = False
    # The names in its template heads, of which `own_parameters` are those of the last.
    template_parameters: tuple[str, ...] = ()
    own_parameters: tuple[str, ...] = ()
    # Calls of unknown macros that stand before it, and may declare anything.
    calls: list[list[Token]] = field(default_factory=list)

    @property
    def is_hidden(self) -> bool:
        is_marked = {mark.text[0] for mark in self.marks}
        return is_marked == {HIDING_MARK}

    def annotation(self, name: Token) -> str | None:
        """Give the outermost export macro, other than one that declares this name itself."""
        marks = [mark for mark in self.marks if mark.text[0] == EXPORT_MARK]
        beside = (m for m in marks if m.text[-1] != "(" or m.position != name.position)
        found = [mark.text[1:].rstrip("(") for mark in (*beside, *marks)]
        keywords = ("dllexport", "dllimport")
        return min(found, key=lambda macro: macro in keywords, default=None)


def statement_of(tokens: list[Token], owner: str = "") -> Statement:
    """`owner` is the class, whose constructor has no type."""
    tokens = folded(tokens)
    found = Statement()
    kept = found.tokens
    at = 0
    while at < len(tokens):
        token = tokens[at]
        text = token.text
        at += 1
        following = tokens[at] if at < len(tokens) else token
        arguments = following.inside if following.text == "(" and following is not token else None
        if text[0] in MARKS:
            found.marks.append(token)
        elif _is_attribute(token):
            continue
        elif text == "template" and following.text == "<" and not kept:
            found.is_template = True
            found.own_parameters = _parameter_names(following.inside) or found.own_parameters
            found.template_parameters += _parameter_names(following.inside)
            at += 1
        elif text in _ATTRIBUTES and arguments is not None:
            _note_attribute(found, token, arguments)
            at += 1
        elif text in _SPECIFIERS and not (text == "virtual" and cut(kept, ":")[1]):
            found.specifiers.add(text)
            found.first = found.first or (None if text in _LEADING else token)
        elif text in CONVENTIONS or text in _RESTRICT:
            found.convention = CONVENTIONS.get(text, found.convention)
        elif arguments and arguments[0].text == "(" and _wraps_parameters(text, arguments, kept):
            kept.append(arguments[0])
            at += 1
        elif following.text == ";" and (ending := _ending_by_name(text, kept)):
            kept += (Token("=", token.position), Token(ending, token.position))
        elif following.text == ";" and text[:2] == "__" and _follows_name(kept):
            # As in `int size __unused;`, it is a macro although it is not in capitals.
            continue
        elif arguments is not None and text != owner and _is_macro_call(tokens, at, found):
            if mark := mark_by_name(text):
                found.marks.append(Token(mark + text, token.position))
            found.calls += [] if kept else [[token, following]]
            at += 1
        elif text != owner and is_like_a_macro(text) and _is_macro(tokens, at, kept, owner):
            if mark := mark_by_name(text):
                found.marks.append(Token(mark + text, token.position))
            found.calls += [] if kept or mark else [[token]]
        else:
            found.first = found.first or token
            kept.append(token)
    return found


def _follows_name(before: list[Token]) -> bool:
    """Whether these are a type and a name, with nothing after that."""
    is_valued = any(token.text in ("=", ":") for token in before)
    return not is_valued and bool(before) and is_name(before[-1].text) and _ends_with_name(before)


def _wraps_parameters(word: str, arguments: list[Token], before: list[Token]) -> bool:
    """Whether it is the likes of `OF` in `int f OF((int))`."""
    is_only_list = all(token.text != "(" for token in before) and len(arguments) == 1
    return is_only_list and _follows_name(before) and _LIKE_A_WRAPPER.fullmatch(word) is not None


def _ending_by_name(word: str, before: list[Token]) -> str | None:
    """Give what follows the `=` that an unknown macro stands for, as COM's `PURE` does."""
    found = _LIKE_AN_ENDING.fullmatch(word) if word.isupper() else None
    if found is None or all(token.text != "(" for token in before):
        return None
    return found[1].lower() if found[1] else "0"


def _parameter_names(inside: list[Token] | None) -> tuple[str, ...]:
    # A head that could not be folded still makes a template.
    items = split_at_commas(inside) if inside is not None else [[Token("?", 0)]]
    return tuple((cut(item, "=")[0] or [Token("?", 0)])[-1].text for item in items)


def _note_attribute(found: Statement, token: Token, arguments: list[Token]) -> None:
    words = list(words_of(arguments))
    if token.text.lower().endswith("alignas") or words[:1] == ["align"]:
        found.alignment = " ".join(words[words[:1] == ["align"] :])
    elif words[:1] == ["thread"]:
        found.specifiers.add("thread_local")
    for word in {"dllexport", "dllimport", '"hidden"'}.intersection(words):
        mark = HIDING_MARK if word[0] == '"' else EXPORT_MARK
        found.marks.append(Token(mark + word, token.position))


def _has_type(tokens: list[Token]) -> bool:
    return any(token.text not in _QUALIFIERS for token in tokens)


def _is_nested(tokens: list[Token], at: int) -> bool:
    """Whether these parentheses hold a declarator, as in `int (*f)(int)`, and not parameters."""
    inside = [each.text for each in tokens[at].inside or () if each.text[0] not in MARKS]
    inside = [text for text in inside if text not in CONVENTIONS]
    is_followed = any(
        t.text in ("(", "[") and not _is_attribute(t) for t in tokens[at + 1 : at + 2]
    )
    return bool(inside) and (inside[0] in _POINTERS or is_followed)


def _is_attribute(token: Token) -> bool:
    return token.text == "[" and any(first.text == "[" for first in (token.inside or [])[:1])


def _is_macro_call(tokens: list[Token], at: int, found: Statement) -> bool:
    """Whether the word before the parentheses at `at` is a macro, and not the declared name."""
    word, before = tokens[at - 1].text, found.tokens
    if not is_name(word) or word.startswith("operator ") or _is_nested(tokens, at):
        return False
    if not _has_type(before):
        # A function has a type, unless that is in a macro's arguments.
        is_wrapped = any(_gives_type(call, tokens[at]) for call in found.calls[-1:])
        is_in_head = bool(before) and before[-1].text in CLASS_KEYS
        return is_like_a_macro(word) or is_in_head or not (before or is_wrapped)
    if not is_like_a_macro(word) or before[-1].text in ("::", "~", "=", ",", ":"):
        return False
    rest = cut(tokens[at + 1 :], "=", ":", "{", ",")[0]
    names_function = any(
        after.text == "(" and is_name(each.text) and not is_like_a_macro(each.text)
        for each, after in pairwise(rest)
        if each.text not in _ATTRIBUTES
    )
    return names_function or before[-1].text == "(" or _ends_with_name(before)


def _gives_type(call: list[Token], parentheses: Token) -> bool:
    """Whether a macro's call gives the type of a function with these parentheses."""
    if len(call) < 2 or mark_by_name(call[0].text):
        return len(call) > 1
    items = split_at_commas(parentheses.inside or [])
    are_parameters = all(item[1:] or spelled(item) in FUNDAMENTAL_WORDS for item in items)
    return bool(items) and are_parameters and len(split_at_commas(call[1].inside or [])) == 1


def _ends_with_name(tokens: list[Token]) -> bool:
    """Whether a type and a name are there already."""
    if len(tokens) < 2 or not is_name(tokens[-1].text) or tokens[-2].text in ("::", "~"):
        return any(token.text == "(" for token in tokens[1:]) and tokens[-1].text not in _POINTERS
    return _has_type(tokens[:-1])


def _is_macro(tokens: list[Token], at: int, before: list[Token], owner: str) -> bool:
    """Whether the word in capitals before `at` is a macro, and neither a type nor a name."""
    rest = [token.text for token in tokens[at : at + 8] if token.text[0] not in MARKS]
    rest = [text for text in rest if text not in CONVENTIONS and text not in _RESTRICT] + [""] * 3
    previous = before[-1].text if before else ""
    if previous in ("::", "~", ",", ":", "=") or rest[0] in ("::", "<"):
        return False
    if any(token.text == "=" for token in before):
        return False
    if previous in (*CLASS_KEYS, "enum"):
        # In `struct API Box {` it is, and in `struct BOX box;` it is not.
        is_head = not any(token.text in (";", "(", "=", "[") for token in tokens[at:])
        is_followed = is_name(rest[0]) and rest[0] not in ("final", "sealed")
        return is_followed and (is_head or bool(mark_by_name(tokens[at - 1].text)))
    if _has_type(before):
        if _LIKE_A_CONVENTION.fullmatch(tokens[at - 1].text) and rest[0] not in (";", "", ","):
            return True
        is_last_macro = is_like_a_macro(rest[0]) and rest[1] in (";", "")
        is_followed = is_name(rest[0]) or rest[0] in FUNDAMENTAL_WORDS
        return (is_followed and not is_last_macro) or _ends_with_name(before)
    return not _is_declarator(rest, owner)


def _is_declarator(texts: list[str], owner: str) -> bool:
    """Whether what starts here has no type of its own, so that the word before must be it."""
    while texts[0] in ("const", "volatile") or _LIKE_A_CONVENTION.fullmatch(texts[0]):
        texts = [*texts[1:], ""]
    if texts[0].startswith("operator "):
        return not is_identifier(texts[0].split()[1]) or texts[0].split()[1] in ("new", "delete")
    if not is_name(texts[0]) or texts[0] in _SPECIFIERS or texts[0] in _ATTRIBUTES:
        return texts[0] in (*_POINTERS, "(", "[", "", "...")
    while texts[1] == "::":
        owner, texts = texts[0], [*texts[2:], "", ""]
    if texts[1] == "(":
        return texts[0] != owner and not (is_like_a_macro(texts[0]) and is_name(texts[2]))
    return texts[1] in (";", "=", "[", ",", "{", ":", "")


@dataclass(slots=True)
class Declarator:
    # Where it starts, and all of it as written.
    name: list[Token]
    # A function's result, or else all of the type, with the specifiers if it is the first.
    type: list[Token]
    # None for what is no function.
    parameters: list[Token] | None = None
    # What follows the parameters, or else the initializer or the width of a bit field.
    rest: list[Token] = field(default_factory=list)


def declarator_of(tokens: list[Token], needs_type: bool = True) -> Declarator:
    """Find the declared name among the tokens. It is empty if there is none."""
    head, rest = cut(tokens, "=", ":", "{", "->", "requires", "try")
    for at, token in enumerate(head):
        if token.text != "(" or (at and head[at - 1].text in _TYPE_OPERATORS):
            continue
        if _is_nested(head, at):
            inner = declarator_of(statement_of(_typed(token.inside or [])).tokens[1:], False)
            after = head[at + 1 :]
            if not inner.type and inner.parameters is None and after and after[0].text == "(":
                return Declarator(inner.name, head[:at], after[0].inside, after[1:] + rest)
            stated = [each for each in token.inside or () if each.text in CONVENTIONS]
            around = [Token("(", token.position, inside=stated + inner.type)] if inner.type else []
            whole = head[:at] + around + after
            return Declarator(inner.name, whole, inner.parameters, inner.rest + rest)
        start = _start_of_name(head, at)
        return Declarator(head[start:at], head[:start], token.inside, head[at + 1 :] + rest)
    front, lengths = cut(head, "[")
    start = _start_of_name(front, len(front))
    if needs_type and not _has_type(front[:start]):
        start = len(front)
    return Declarator(front[start:], front[:start] + lengths, None, rest)


def _typed(tokens: list[Token]) -> list[Token]:
    """Put a type before a declarator, so that its words are not taken for one."""
    return [Token("int", 0), *tokens]


def _start_of_name(tokens: list[Token], end: int) -> int:
    """Find where the qualified name starts that ends here. That is `end` if none does."""
    start = at = end
    while at:
        at -= tokens[at - 1].text == "<" and at > 1
        if not is_name(tokens[at - 1].text):
            break
        at -= 1
        start = at = at - (at > 0 and tokens[at - 1].text == "~")
        if not at or tokens[at - 1].text != "::":
            break
        start = at = at - 1
    return start


def name_of(tokens: list[Token]) -> Name:
    """Give a qualified name in the spelling that demangled names have, or nothing."""
    tokens = tokens[1:] if tokens and tokens[0].text == "::" else tokens
    if len(tokens) == 1 and is_identifier(tokens[0].text):
        return (Component(tokens[0].text),)
    return _parsed_name(spelled(tokens))


@lru_cache(1 << 12)
def _parsed_name(text: str) -> Name:
    before, keyword, symbol = text.partition("operator ")
    if keyword and not is_identifier(symbol.partition(" ")[0]):
        symbol = re.sub(r"(?<=[^\w\s]) (?=[^\w\s<])", "", symbol)
    try:
        return PLAIN.signature(f"{before.replace('~ ', '~')}{keyword}{symbol}()").name
    except ParseError:
        return ()


def parameters_of(tokens: list[Token]) -> tuple[tuple[str, ...], list[Token]]:
    """Give each parameter without its default argument, and the tokens of those arguments."""
    parameters, defaults = [], []
    for item in split_at_commas(folded(tokens)):
        declared, default = cut(item, "=")
        defaults += default
        if any(is_like_a_macro(t.text) or t.text in _ATTRIBUTES or t.inside for t in declared):
            statement = statement_of([*declared, Token(";", 0)])
            declared = statement.tokens[:-1] or (statement.calls[-1] if statement.calls else [])
        parameters.append(spelled(token for token in declared if token.text not in _RESTRICT))
    return () if parameters in (["void"], [""]) else tuple(parameters), defaults
