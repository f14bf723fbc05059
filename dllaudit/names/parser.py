"""Parses C++ declarations, as demanglers, linkers and headers spell them, into a `Signature`."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from dllaudit.names import standard_types as standard
from dllaudit.names.signature import (
    CONVERSION,
    Component,
    Name,
    Signature,
    bases,
    spell,
    unusual_convention,
)
from dllaudit.names.tokens import (
    ARROW,
    ParseError,
    is_group,
    is_word,
    mask_operators,
    split_list,
    tokenize,
    unmask,
)

_CV = ("const", "volatile")
_ACCESS = frozenset({"public", "protected", "private"})
_STORAGE = frozenset({"static", "virtual"})
_X86_ONLY = frozenset({"__stdcall", "__fastcall", "__thiscall"})
_CONVENTIONS = _X86_ONLY | {"__cdecl", "__vectorcall", "__clrcall", "__regcall"}
_IGNORED = frozenset(
    {"class", "struct", "union", "enum", "typename", "extern", "inline", "explicit", "friend"}
    | {"constexpr", "__forceinline", "__ptr64", "__ptr32", "__unaligned", "[thunk]"}
    | {"__restrict", "__restrict__", "override", "final", "thread_local", "this"}
)
INLINE_NAMESPACES = frozenset({"__cxx11", "__1"})
_LITERALS = {"true": "1", "false": "0", "std::dynamic_extent": "-1", str(2**64 - 1): "-1"}
_NUMBER = re.compile(r"(-?\d+)[uUlL]*")
_NESTED_DECLARATOR = re.compile(
    r"\(\s*(?:__(?:cdecl|\w+call)\b\s*)?(?:[*&]|\w+(?:\s*::\s*\w+)*(?:<.*>)?(?:::\w+)*\s*::\s*\*)"
)
# The spaces that a value such as `Pt {1 , 2 }` may or may not have.
_IN_BRACES = re.compile(r" ?(\{) ?| (?=[,}])|(?<=-) ")
_EXPANSIONS = {alias: full for full, alias in standard.ALIASES.items() if "<" in full}
_CACHED = 1 << 16


class _Layer(NamedTuple):
    """One step from a declared name out to its base type."""

    kind: Literal["pointer", "array", "function"]
    text: str = ""
    qualifiers: str = ""
    parameters: tuple[str, ...] = ()
    convention: str = ""


class _Declaration(NamedTuple):
    base: str
    cv: str
    layers: list[_Layer]
    name: Name = ()
    access: str = ""
    storage: str = ""


def _cv(words: list[str]) -> str:
    return "".join([f" {word}" for word in _CV if word in words]) if words else ""


def _spell_type(base: str, cv: str, layers: list[_Layer]) -> str:
    text = ""
    wrap = False
    for layer in layers:
        if layer.kind == "pointer":
            text = layer.text + layer.qualifiers + text
        else:
            convention = unusual_convention(layer.convention)
            if wrap:
                text = f"({(convention + text).strip()})"
            elif convention:
                text = f" {convention}{text}"
            text += layer.text or f"({', '.join(layer.parameters)}){layer.qualifiers}"
        wrap = layer.kind == "pointer"
    return f"{cv} {base}{text}".strip()


class Parser:
    """Parses with one set of typedefs, and remembers the types that it has seen."""

    def __init__(self, typedefs: Mapping[str, str] | None = None, is_x86: bool = True) -> None:
        self.typedefs = typedefs or {}
        self.is_x86 = is_x86
        self.type = lru_cache(_CACHED)(self._type)
        self.parameter = lru_cache(_CACHED)(self._parameter)
        self.arguments = lru_cache(_CACHED)(self._arguments)
        self.typedef_target = lru_cache(_CACHED)(self._typedef_target)

    def signature(self, text: str) -> Signature:
        """Parse a declaration or a bare name, or raise `ParseError`."""
        try:
            found = _Reader(self, mask_operators(text)).declaration(named=True)
        except RecursionError:
            raise ParseError("it is nested too deeply") from None
        if not found.name:
            raise ParseError("it names nothing")
        if not found.layers or found.layers[0].kind != "function":
            variable = _spell_type(found.base, found.cv, found.layers) if found.base else ""
            return Signature(found.name, variable, access=found.access, storage=found.storage)
        function, *result = found.layers
        implied = found.name[-1].base == CONVERSION
        return Signature(
            found.name,
            type="" if implied else _spell_type(found.base, found.cv, result),
            parameters=function.parameters,
            qualifiers=function.qualifiers,
            access=found.access,
            storage=found.storage,
            convention=function.convention,
        )

    def _type(self, text: str) -> str:
        """Normalize a type or a template argument. What is neither keeps its tokens."""
        if number := _NUMBER.fullmatch(text):
            text = number[1]
        if number or text in _LITERALS:
            return _LITERALS.get(text, text)
        try:
            if text.startswith("&"):
                return "&" + self.signature(text[1:]).qualified_name
            found = _Reader(self, text).declaration(named=False)
        except ParseError:
            return unmask(_IN_BRACES.sub(r"\1", " ".join(text.replace(",", ", ").split())))
        return _spell_type(found.base, found.cv, found.layers)

    def _parameter(self, text: str) -> str:
        """A parameter's type as MSVC encodes it: an array is a const pointer, a value not const."""
        if text == "...":
            return text
        base, cv, layers, *_ = _Reader(self, text).declaration(named=False)
        if not base:
            raise ParseError(f"the parameter '{unmask(text)}' has no type")
        if not layers:
            return base
        if layers[0].kind == "array":
            layers[0] = _Layer("pointer", "*", " const")
        elif layers[0].kind == "function":
            layers.insert(0, _Layer("pointer", "*"))
        return _spell_type(base, cv, layers)

    def _arguments(self, template: str, group: str) -> str:
        arguments = [self.type(item) for item in split_list(group[1:-1])]
        defaults = standard.DEFAULT_ARGUMENTS.get(template, ())
        while 0 < len(arguments) <= len(defaults):
            default = defaults[len(arguments) - 1].format(*arguments)
            if not default or PLAIN.type(mask_operators(default)) != arguments[-1]:
                break
            arguments.pop()
        return f"<{', '.join(arguments)}>"

    def _typedef_target(self, typedef: str) -> _Declaration:
        # Without itself, so that `Foo = "struct Foo"` and cycles come to an end.
        others = {name: text for name, text in self.typedefs.items() if name != typedef}
        text = mask_operators(self.typedefs[typedef])
        return _Reader(Parser(others, self.is_x86), text).declaration(named=False)


class _Reader:
    """A position in the tokens of one declaration."""

    def __init__(self, parser: Parser, text: str) -> None:
        self.parser = parser
        self.tokens = [*tokenize(text), "", ""]
        self.at = 0
        self.convention = ""

    def declaration(self, named: bool) -> _Declaration:
        words: list[str] = []
        fundamental: list[str] = []
        base = access = storage = ""
        while token := self.tokens[self.at]:
            if token in standard.FUNDAMENTAL_WORDS and not base:
                fundamental.append(token)
            elif token in _CV:
                words.append(token)
            elif token in _STORAGE:
                storage = token
            elif token in _ACCESS and self.tokens[self.at + 1] == ":":
                access = token
            elif token != ":" and not self._skips(token):
                if base or fundamental or not self._starts_name(token):
                    break
                start = self.at
                name = self._name()
                if named and self._ends_declared_name():
                    self.at = start
                    break
                base = spell(name)
                base = standard.ALIASES.get(base, base)
                continue
            self.at += 1
        if fundamental:
            base = standard.fundamental_type(fundamental)
        name, layers = self._declarator()
        found = _Declaration(base, _cv(words), layers, name, access, storage)
        if self.tokens[self.at] == ARROW:
            self.at += 1
            result = self.declaration(named=False)
            return found._replace(base=result.base, cv=result.cv, layers=layers + result.layers)
        if self.tokens[self.at] not in ("", "=", ";"):
            raise ParseError(f"'{unmask(self.tokens[self.at])}' is not expected there")
        return self._resolve(found) if base in self.parser.typedefs else found

    def _resolve(self, found: _Declaration) -> _Declaration:
        base, cv, layers, *_ = self.parser.typedef_target(found.base)
        if layers and layers[0].kind == "pointer":
            qualifiers = _cv((found.cv + layers[0].qualifiers).split())
            layers = [layers[0]._replace(qualifiers=qualifiers), *layers[1:]]
        else:
            cv = _cv((found.cv + cv).split())
        return found._replace(base=base, cv=cv, layers=found.layers + layers)

    def _skips(self, token: str) -> bool:
        if token in _CONVENTIONS:
            # Only x86 tells these conventions apart; elsewhere the compiler ignores them.
            self.convention = token if self.parser.is_x86 or token not in _X86_ONLY else "__cdecl"
            return True
        return token in _IGNORED

    @staticmethod
    def _starts_name(token: str) -> bool:
        return token != ARROW and (is_word(token) or token == "::" or is_group(token, "<"))

    def _ends_declared_name(self) -> bool:
        following = self.tokens[self.at]
        return following in ("", ";") or (
            following[0] == "(" and not _NESTED_DECLARATOR.match(following)
        )

    def _name(self) -> Name:
        tokens = self.tokens
        components: list[Component] = []
        self.at += tokens[self.at] == "::"
        while True:
            base = tokens[self.at]
            if not self._starts_name(base) or base == "::":
                raise ParseError("a name must follow '::'")
            self.at += 1
            if base == "operator":
                components.append(self._conversion())
            elif base[0] == "`" and "(" in base and tokens[self.at] == "::":
                components += self.parser.signature(base[1:-1]).name
            elif base not in INLINE_NAMESPACES:
                components.append(self._component(components, base))
            if tokens[self.at] != "::" or tokens[self.at + 1] == "*":
                return tuple(components)
            self.at += 1
            components = self._expand_scope(components)

    def _component(self, scope: list[Component], base: str) -> Component:
        if base[0] == "`":
            base = base.replace("destructor", "dtor").replace("constructor", "ctor")
        groups: list[str] = []
        while is_group(token := self.tokens[self.at], "<"):
            is_standard = scope and scope[0].base == "std"
            template = "::".join((*bases(tuple(scope)), base)) if is_standard else ""
            groups.append(self.parser.arguments(template, token))
            self.at += 1
        # Demanglers repeat a class's arguments in the names of its constructors.
        if groups and scope and scope[-1].base == base.lstrip("~") and scope[-1].arguments:
            groups.pop(0)
        if base[0] == "`" and is_group(token, "{") and token.startswith("{for"):
            owners = [self.parser.type(owner) for owner in re.findall(r"`(.*?)'", token)]
            groups.append("{for `" + "'s `".join(owners) + "'}")
            self.at += 1
        elif token.startswith(("`adjustor", "`vtordisp", "[abi:")):
            self.at += 1
        return Component(unmask(base), "".join(groups))

    def _conversion(self) -> Component:
        """Read a conversion operator. Its target type runs up to the last group in parentheses."""
        self.at += is_group(self.tokens[self.at], "<")
        lists = [at for at in range(self.at, len(self.tokens)) if is_group(self.tokens[at], "(")]
        end = lists[-1] if lists else len(self.tokens) - 2
        target = " ".join(self.tokens[self.at : end])
        self.at = end
        return Component(CONVERSION, self.parser.type(target))

    def _expand_scope(self, scope: list[Component]) -> list[Component]:
        if scope and (self.parser.typedefs or scope[0].base == "std"):
            text = "::".join(map("".join, scope))
            target = self.parser.typedef_target(text).base if text in self.parser.typedefs else text
            target = _EXPANSIONS.get(target, target)
            if target != text:
                return list(PLAIN.signature(target).name)
        return scope

    def _declarator(self) -> tuple[Name, list[_Layer]]:
        tokens = self.tokens
        pointers: list[_Layer] = []
        name: Name = ()
        layers: list[_Layer] = []
        outer_convention = ""
        while (token := tokens[self.at]) and not name:
            if token in ("*", "&", "&&"):
                pointers.append(_Layer("pointer", token))
            elif token in _CV and pointers:
                qualifiers = _cv([token, *pointers[-1].qualifiers.split()])
                pointers[-1] = pointers[-1]._replace(qualifiers=qualifiers)
            elif not self._skips(token):
                if not self._starts_name(token) or token in standard.FUNDAMENTAL_WORDS:
                    break
                name = self._name()
                if tokens[self.at] != "::":
                    break
                pointers.append(_Layer("pointer", f" {spell(name)}::*"))
                name = ()
                self.at += 1
            # In `(__stdcall *)(int)` the convention belongs to the function pointed at.
            if pointers and not outer_convention and tokens[0] in _CONVENTIONS:
                outer_convention, self.convention = self.convention, ""
            self.at += 1
        if not name and _NESTED_DECLARATOR.match(token):
            inner = _Reader(self.parser, token[1:-1])
            name, layers = inner._declarator()
            self.convention = inner.convention
            self.at += 1
        layers += self._suffixes()
        self.convention = outer_convention
        return name, layers + pointers[::-1]

    def _suffixes(self) -> list[_Layer]:
        layers = []
        while True:
            token = self.tokens[self.at]
            if is_group(token, "["):
                layers.append(_Layer("array", "".join(token.split())))
                self.at += 1
            elif is_group(token, "("):
                layers.append(self._function(token))
            else:
                return layers

    def _function(self, group: str) -> _Layer:
        parameters = tuple([self.parser.parameter(item) for item in split_list(group[1:-1])])
        words = []
        self.at += 1
        while True:
            token = self.tokens[self.at]
            if token in ("noexcept", "throw"):
                self.at += is_group(self.tokens[self.at + 1], "(")
            elif token in ("const", "volatile", "&", "&&"):
                words.append(token)
            elif token not in _IGNORED:
                break
            self.at += 1
        qualifiers = _cv(words) + "".join([f" {word}" for word in words if word[0] == "&"])
        parameters = () if parameters == ("void",) else parameters
        return _Layer("function", "", qualifiers, parameters, self.convention)


# For demangled text, in which every typedef is already resolved.
PLAIN = Parser()
