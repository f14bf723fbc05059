"""Reads the types and the constant expressions that headers spell, in their scopes."""

import re
import zlib
from collections.abc import Callable, Sequence
from functools import cache

from dllaudit import limits
from dllaudit.audit.declared.types import system
from dllaudit.audit.declared.types.scopes import Context, Entry, Scopes
from dllaudit.audit.declared.types.written import Foreign, FunctionOf, Written
from dllaudit.formats.cpp.declarators import (
    CLASS_KEYS,
    CONVENTIONS,
    cut,
    folded,
    is_name,
    parameters_of,
    spelled,
    split_at_commas,
)
from dllaudit.formats.cpp.expressions import UNKNOWN, Value, evaluate
from dllaudit.formats.cpp.tokens import Token, split
from dllaudit.model.headers import Alias, Class, Declaration, Enum
from dllaudit.model.types import Primitive
from dllaudit.names.standard_types import FUNDAMENTAL_WORDS

_TAGS = ("enum", *CLASS_KEYS)
_POINTERS = ("*", "&", "&&")
_NAMED_CAST = re.compile(r"\b(?:static|reinterpret)_cast <[^<>]*> ")
_CAST = re.compile(r"(?<!sizeof )\( ([\w :]+) \) (?=[\w(~'+-])")
_GLOBAL_SCOPE = re.compile(r"(?<![\w>] ):: ")


class TooLarge(Exception):
    """A type's name is longer than the limit."""


class Reader:
    def __init__(self, scopes: Scopes, pointer_size: int, size_of: Callable[[Written], Value]):
        self._scopes, self._pointer_size, self._size_of = scopes, pointer_size, size_of
        self._typedefs = system.typedefs(pointer_size)
        self.type = cache(self._type)
        self._enumerators: dict[Entry, dict[str, Value]] = {}
        # The typedefs and constants that are being resolved, to which none may lead back.
        self._open: set[Entry] = set()

    def _type(self, text: str, context: Context) -> Written:
        """Read a type, with or without the name that it declares."""
        tokens = folded(_nested(split(text)))
        core, rest = self._specified(tokens, context)
        found = core and self._declared(core, rest, context)
        if found and len(found.left) + len(found.right) > limits.TYPE_CHARACTERS:
            raise TooLarge
        return found or _foreign(_compact(text))

    def function(
        self, returns: Written, parameters: Sequence[str], convention: str, context: Context
    ) -> Written:
        listed = (self.type(text, context).as_parameter() for text in parameters if text != "...")
        # x64 has only one other convention.
        is_kept = self._pointer_size == 4 or convention == "__vectorcall"
        convention = convention.lstrip("_") if is_kept and convention != "__thiscall" else ""
        form = FunctionOf(returns, tuple(listed), convention or "cdecl", "..." in parameters)
        return Written(form, returns.left, form.listed + returns.right)

    def declaration(self, found: Declaration, context: Context) -> Written:
        """Read the type of a function or variable."""
        own = self.type(found.type or "void", context)
        if found.parameters is None:
            return own
        return self.function(own, found.parameters, found.convention, context)

    def _specified(
        self, tokens: list[Token], context: Context
    ) -> tuple[Written | None, list[Token]]:
        """Read what a type starts with, and give the tokens of the declarator after it."""
        core, words, at = None, [], 0
        while at < len(tokens):
            text = tokens[at].text
            if text in FUNDAMENTAL_WORDS or text in ("const", "volatile", "typename", *_TAGS):
                words.append(text)
                at += 1
            elif core is None and FUNDAMENTAL_WORDS.isdisjoint(words) and _starts_name(text):
                end = _end_of_name(tokens, at)
                core = self._named(tokens[at:end], context, any(w in _TAGS for w in words))
                at = end
            else:
                break
        if fundamental := [word for word in words if word in FUNDAMENTAL_WORDS]:
            found = system.primitive(fundamental)
            core = Written(found, found.spelling) if found else None
        return core.as_const() if core and "const" in words else core, tokens[at:]

    def _named(self, tokens: list[Token], context: Context, is_tagged: bool) -> Written:
        if tokens[0].text == "::":
            tokens, context = tokens[1:], context._replace(scope=())
        path = tuple(token.text for token in tokens if is_name(token.text))
        if not path or any(token.text == "<" for token in tokens):
            return self._instantiation(tokens, context)
        name, entry = "::".join(path), self._scopes.find_type(path, context, is_tagged)
        if entry is None and name in self._typedefs:
            return self.type(self._typedefs[name], Context())
        if entry is None or entry.is_forward or entry in self._open:
            # Nothing tells the scope of a class that is only declared.
            size = system.standard_size(name, [], self._pointer_size)
            return _foreign(name if path[0] == "std" else path[-1], size=size)
        if isinstance(entry.fact, Alias):
            self._open.add(entry)
            try:
                return self.type(entry.fact.type, entry.around)
            finally:
                self._open.discard(entry)
        name = "::".join(self._scopes.name_of(entry))
        is_template = isinstance(entry.fact, Class) and entry.fact.is_template
        return _foreign(name) if is_template else Written(entry, name)

    def _instantiation(self, tokens: list[Token], context: Context) -> Written:
        head, rest = cut(tokens, "<")
        path = [token.text for token in head if token.text != "::"]
        template = "::".join(path if path[:1] == ["std"] else path[-1:])
        items = split_at_commas(rest[0].inside or []) if rest else []
        arguments = [self._argument(spelled(item), context) for item in items]
        spellings = [each.spelling for each in arguments]
        member = _compact(spelled(rest[1:]))
        match template, spellings, member:
            case "std::array", [_, length], "" if length.isdecimal():
                return arguments[0].array(int(length))
            case "std::atomic", [_], "" if isinstance(arguments[0].form, Primitive):
                return arguments[0]
        size = None if member else system.standard_size(template, spellings, self._pointer_size)
        name = f"{template}<{', '.join(spellings)}>{member}"
        return _foreign(name, [entry for each in arguments for entry in each.entries()], size)

    def _argument(self, text: str, context: Context) -> Written:
        value = self.value(text, context)
        return _foreign(str(value.number)) if value.is_certain else self.type(text, context)

    def _declared(self, found: Written, tokens: list[Token], context: Context) -> Written | None:
        """Apply a declarator. None for a pointer to a member, whose size its class decides."""
        front, back = cut(tokens, "(", "[")
        convention = ""
        for text in (token.text for token in front):
            if text == "::":
                return None
            if text in _POINTERS:
                found = found.pointer(text)
            elif text == "const":
                found = found.as_const()
            convention = CONVENTIONS.get(text, convention)
        inner = back.pop(0).inside or [] if back and _holds_declarator(back) else []
        stated = (CONVENTIONS[token.text] for token in inner if token.text in CONVENTIONS)
        convention = next(stated, convention)
        for token in reversed(cut(back, "noexcept", "throw")[0]):
            if token.text == "(":
                parameters = parameters_of(token.inside or [])[0]
                found = self.function(found, parameters, convention, context)
            elif token.text == "[":
                found = self._array(found, spelled(token.inside or ()), context)
        return self._declared(found, inner, context) if inner else found

    def _array(self, element: Written, text: str, context: Context) -> Written:
        length = self.value(text or "0", context)
        if length.is_certain and length.number >= 0:
            return element.array(length.number)
        name = f"{element.left}[{_compact(text)}]{element.right}"
        return _foreign(name, element.entries())

    def value(self, text: str, context: Context) -> Value:
        """Evaluate an expression. What is unknown in it gets a number made from its text."""

        def without_cast(found: re.Match[str]) -> str:
            form = self.type(found[1], context).form
            return found[0] if isinstance(form, Foreign) else ""

        plain = _CAST.sub(without_cast, _NAMED_CAST.sub("", _GLOBAL_SCOPE.sub("", text)))
        found = evaluate(split(plain), lambda name, inside: self._operand(name, inside, context))
        return _stand_in(text) if found == UNKNOWN else found

    def _operand(self, name: str, inside: Sequence[str] | None, context: Context) -> Value:
        if inside is not None:
            text = " ".join(inside)
            if name == "sizeof" and (size := self._size_of(self.type(text, context))).is_certain:
                return size
            is_cast = not isinstance(self.type(name, context).form, Foreign)
            return self.value(text, context) if is_cast else _stand_in(f"{name}({text})")
        entry = self._scopes.find_value(tuple(name.split("::")), context)
        if entry is None and name in system.CONSTANTS:
            return Value(system.CONSTANTS[name])
        return (entry and self.constant(entry)) or _stand_in(name)

    def constant(self, entry: Entry) -> Value | None:
        """Give the value of an enumerator, or of a variable with an initializer."""
        if entry.enum:
            return self.enumerators(entry.enum).get(entry.name[-1])
        if not isinstance(entry.fact, Declaration) or not entry.fact.value or entry in self._open:
            return None
        self._open.add(entry)
        try:
            return self.value(entry.fact.value, entry.around)
        finally:
            self._open.discard(entry)

    def enumerators(self, entry: Entry) -> dict[str, Value]:
        """Give an enum's values by name. While they are worked out, it has the earlier ones."""
        if entry not in self._enumerators:
            assert isinstance(entry.fact, Enum)
            values = self._enumerators[entry] = {}
            last = Value(-1)
            for each in entry.fact.enumerators:
                if self._scopes.is_seen(each, entry):
                    following = Value(last.number + 1, last.is_certain)
                    last = self.value(each.value, entry.inside) if each.value else following
                    values[each.name] = last
        return self._enumerators[entry]


def _stand_in(text: str) -> Value:
    return Value(zlib.crc32(text.encode()) >> 2, is_certain=False)


def _foreign(name: str, arguments: Sequence[Entry] = (), size: int | None = None) -> Written:
    return Written(Foreign(name, tuple(dict.fromkeys(arguments)), size), name)


def _compact(text: str) -> str:
    """Leave spaces only between words."""
    return re.sub(r" (?!\w)|(?<!\w) ", "", text)


def _nested(words: Sequence[str]) -> list[Token]:
    """Put what stands in brackets inside the token that opens them."""
    levels: list[list[Token]] = [[]]
    for word in words:
        if word in (")", "]") and len(levels) > 1:
            inside = folded(levels.pop())
            levels[-1][-1].inside = inside
        else:
            levels[-1].append(Token(word, 0))
            if word in ("(", "["):
                levels.append([])
    return levels[0]


def _starts_name(text: str) -> bool:
    return text == "::" or is_name(text)


def _end_of_name(tokens: list[Token], start: int) -> int:
    end = start + 1
    while end < len(tokens) and (tokens[end].text in ("::", "<") or tokens[end - 1].text == "::"):
        end += 1
    return end


def _holds_declarator(tokens: list[Token]) -> bool:
    """Whether the first token's parentheses are as in `int (*f)(int)`, and hold no parameters."""
    first, *rest = tokens
    inside = [token.text for token in first.inside or () if token.text not in CONVENTIONS]
    is_followed = any(token.text in ("(", "[") for token in rest[:1])
    return first.text == "(" and bool(inside) and (inside[0] in _POINTERS or is_followed)
