"""Reads the types and the constant expressions that headers spell, in their scopes."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from dllaudit import limits
from dllaudit.audit.declared.types import specializations, system
from dllaudit.audit.declared.types.scopes import (
    DEFAULT_ARGUMENT,
    Context,
    Entry,
    Instance,
    Scopes,
    is_out_of_line,
)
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
from dllaudit.names.index import Bases
from dllaudit.names.standard_types import FUNDAMENTAL_WORDS

_TAGS = ("enum", *CLASS_KEYS)
_POINTERS = ("*", "&", "&&")
_NAMED_CAST = re.compile(r"\b(?:static|reinterpret)_cast <[^<>]*> ")
_CAST = re.compile(r"(?<!sizeof )\( ([\w :]+) \) (?=[\w(~'+-])")
_GLOBAL_SCOPE = re.compile(r"(?<![\w>] ):: ")
_NUMBER = re.compile(r"(?<!\w)-?\d+")
# Of one template in the name of an instantiation, and of instantiations in one release.
_MOST_REPEATS, _MOST_INSTANCES = 3, 50_000


class TooLarge(Exception):
    """A type's name is longer than the limit, or templates lead to ever more types."""


class Reader:
    """Reads the types and values of one release's headers, and instantiates their templates."""

    def __init__(self, scopes: Scopes, pointer_size: int, size_of: Callable[[Written], Value]):
        self._scopes, self._pointer_size, self._size_of = scopes, pointer_size, size_of
        self._typedefs = system.typedefs(pointer_size)
        self.type, self._patterns = cache(self._type), cache(self._read_patterns)
        # The library's own types in the arguments of each instantiation.
        self.arguments: dict[Entry, tuple[Entry, ...]] = {}
        self._by_spelling: dict[str, Written] = {}
        scopes.instantiate = self._class_spelled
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
        return found or _unknown(text, context)

    def _class_spelled(self, text: str, context: Context) -> Entry | None:
        form = self.type(text, context).form
        return form if isinstance(form, Entry) else None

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
                is_tagged = any(word in _TAGS for word in words)
                core = self._named(tokens[at:end], context, is_tagged=is_tagged)
                at = end
            else:
                break
        if fundamental := [word for word in words if word in FUNDAMENTAL_WORDS]:
            found = system.primitive(fundamental)
            core = Written(found, found.spelling) if found else None
        return core.as_const() if core and "const" in words else core, tokens[at:]

    def _named(self, tokens: list[Token], context: Context, *, is_tagged: bool) -> Written:
        around = context
        if tokens[0].text == "::":
            tokens, around = tokens[1:], Context(context.header)
        head, rest = cut(tokens, "<")
        path = tuple(token.text for token in head if is_name(token.text))
        if not path:
            return _unknown(spelled(tokens), context)
        if argument := around.arguments.get(path[0]):
            if not rest or len(path) > 1:
                return self._member(self._respelled(argument), tokens[1:], context)
            path = tuple(argument.split("::"))
        name, entry = "::".join(path), self._scopes.find_type(path, around, is_tagged=is_tagged)
        if rest:
            return self._member(
                self._instantiation(path, entry, rest[0], context), rest[1:], context
            )
        if entry is None and name in self._typedefs:
            return self.type(self._typedefs[name], Context())
        # Nothing tells the scope of a class that is only declared.
        size = system.standard_size(name, [], self._pointer_size)
        return self._meaning(entry) or _foreign(name if path[0] == "std" else path[-1], size=size)

    def _meaning(self, entry: Entry | None) -> Written | None:
        """Give the type that a class, enum or typedef is, if the headers define it."""
        if entry is None or entry.is_forward or entry in self._open:
            return None
        if isinstance(entry.fact, Alias):
            self._open.add(entry)
            try:
                return self.type(entry.fact.type, entry.around)
            finally:
                self._open.discard(entry)
        name = "::".join(self._scopes.name_of(entry))
        is_template = isinstance(entry.fact, Class) and entry.fact.is_template
        is_bound = entry.instance and (
            entry.instance.head is entry.fact or is_out_of_line(entry.fact)
        )
        return _foreign(name) if is_template and not is_bound else Written(entry, name)

    def _member(self, owner: Written, tokens: list[Token], context: Context) -> Written:
        """Follow what comes after a template's arguments or parameter, such as `::iterator`."""
        if not tokens:
            return owner
        if isinstance(owner.form, Entry) and len(tokens) > 1:
            entry, rest = self._scopes.find_member(owner.form, tokens[1].text), tokens[2:]
            if entry and rest and rest[0].text == "<":
                found = self._instantiation(entry.name, entry, rest[0], context)
                return self._member(found, rest[1:], context)
            if meaning := self._meaning(entry):
                return self._member(meaning, rest, context)
        member = _unknown(spelled(tokens), context).spelling
        return _foreign(owner.spelling + member, owner.entries())

    def _instantiation(
        self, path: Bases, entry: Entry | None, listed: Token, context: Context
    ) -> Written:
        arguments = self._arguments(listed, context)
        spellings = [each.spelling for each in arguments]
        template = "::".join(path if path[0] == "std" else path[-1:])
        match template, spellings:
            case "std::array", [_, length] if length.isdecimal():
                return arguments[0].array(int(length))
            case "std::atomic", [_] if isinstance(arguments[0].form, Primitive):
                return arguments[0]
        held = [found for each in arguments for found in each.entries()]
        ending = f"<{', '.join(spellings)}>"
        if entry and isinstance(entry.fact, Alias) and not entry.fact.is_template:
            entry = self._scopes.through_typedefs(entry)
        if entry and isinstance(entry.fact, Alias):
            # Its parameters are not recorded, so it only leads to what it stands for.
            held += meaning.entries() if (meaning := self._meaning(entry)) else ()
        elif entry and not entry.is_forward and entry.name[0] != "std":
            if entry.instance and entry.instance.head is entry.fact:
                entry = entry._replace(instance=entry.instance.outer)
            template = "::".join(self._scopes.name_of(entry))
            if found := self._instance(entry, template + ending, spellings, context):
                self.arguments.setdefault(found, tuple(dict.fromkeys(held)))
                return Written(found, template + ending)
        size = system.standard_size(template, spellings, self._pointer_size)
        return _foreign(template + ending, held, size)

    def _instance(
        self, template: Entry, name: str, spellings: list[str], context: Context
    ) -> Entry | None:
        """Bind arguments to a template, or to its specialization for them."""
        user = context.instance
        # A pattern needs only the name. And a template may wrap its arguments without end.
        if (user and not user.name) or name.count(f"{template.name[-1]}<") > _MOST_REPEATS:
            return None
        if len(self.arguments) > _MOST_INSTANCES or len(name) > limits.TYPE_CHARACTERS:
            raise TooLarge
        plain: list[Entry] = []
        fits: dict[Entry, specializations.Match] = {}
        for each in self._scopes.types.named(template.name):
            if not isinstance(each.fact, Class) or each.is_forward or not each.fact.is_template:
                continue
            if not each.fact.name[-1].arguments:
                plain.append(each)
            elif fit := specializations.match(self._patterns(each), spellings):
                fits[each] = fit
        certain = [each for each, fit in fits.items() if fit.is_certain]
        chosen = max(certain, key=lambda each: fits[each].length, default=None)
        chosen = chosen or self._scopes.best(plain or list(fits), context.header)
        if not chosen or not isinstance(head := chosen.fact, Class):
            return None
        # `Digits<N>` may name `Digits<N + 1>`, which shows no more of the template.
        if user and user.head is head and user.name != name:
            return None
        given = fits[chosen].arguments if chosen in fits else dict(enumerate(spellings))
        bound = (*template.around.arguments.items(), *self._bind(head, given))
        is_doubtful = len(certain) < len(fits)
        return chosen._replace(instance=Instance(name, head, bound, template.instance, is_doubtful))

    def _bind(self, head: Class, given: dict[int, str]) -> Iterator[tuple[str, str]]:
        """Pair a template's parameters with their arguments. Defaults are not recorded."""
        for at, name in enumerate(head.template_parameters):
            # Of a parameter without a name, this is the type.
            if name not in FUNDAMENTAL_WORDS and name not in self._typedefs:
                yield name, given.get(at, f"{DEFAULT_ARGUMENT}{at + 1}")

    def _read_patterns(self, entry: Entry) -> list[str]:
        """Spell the arguments in a specialization's head, with placeholders in them."""
        head = entry.fact
        assert isinstance(head, Class)
        given = {at: specializations.placeholder(at) for at in range(len(head.template_parameters))}
        context = entry.around._replace(instance=Instance("", head, (*self._bind(head, given),)))
        listed = folded(_nested(split(spaced(f"name{head.name[-1].arguments}"))))[-1]
        return [each.spelling for each in self._arguments(listed, context)]

    def _arguments(self, listed: Token, context: Context) -> list[Written]:
        items = split_at_commas(listed.inside or [])
        found = [self._argument(spelled(item), context) for item in items]
        return [self._by_spelling.setdefault(each.spelling, each) for each in found]

    def _respelled(self, argument: str) -> Written:
        return self._by_spelling.get(argument) or self.type(spaced(argument), Context())

    def _argument(self, text: str, context: Context) -> Written:
        value = self.value(text, context)
        return _foreign(f"{value.number:d}") if value.is_certain else self.type(text, context)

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
        name = f"{element.left}[{_unknown(text, context).spelling}]{element.right}"
        return _foreign(name, element.entries())

    def value(self, text: str, context: Context) -> Value:
        """Evaluate an expression. What is unknown in it gets a number made from its text."""

        def without_cast(found: re.Match[str]) -> str:
            form = self.type(found[1], context).form
            return found[0] if isinstance(form, Foreign) else ""

        plain = _CAST.sub(without_cast, _NAMED_CAST.sub("", _GLOBAL_SCOPE.sub("", text)))
        found = evaluate(split(plain), lambda name, inside: self._operand(name, inside, context))
        return _stand_in(context.substituted(text)) if found == UNKNOWN else found

    def _operand(self, name: str, inside: Sequence[str] | None, context: Context) -> Value:
        if inside is not None:
            text = " ".join(inside)
            if name == "sizeof" and (size := self._size_of(self.type(text, context))).is_certain:
                return size
            call = context.substituted(f"{name}({text})")
            is_cast = not isinstance(self.type(name, context).form, Foreign)
            return self.value(text, context) if is_cast else _stand_in(call)
        if _NUMBER.fullmatch(name := context.substituted(name)):
            return Value(int(name))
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


def _unknown(text: str, context: Context) -> Written:
    """Give a type that is known only by its text, with spaces left only between words."""
    return _foreign(context.substituted(re.sub(r" (?!\w)|(?<!\w) ", "", text)))


def spaced(text: str) -> str:
    """Spell a demangled type as a header's facts do."""
    return " ".join(split(text.replace(">", " > ")))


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
