"""Which of a header's overloads a linker name means. Headers use typedefs, and linkers do not."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import IntEnum
from functools import cache, lru_cache, partial

from dllaudit.model.headers import Class, Declaration, Header
from dllaudit.names.difference import without_scopes
from dllaudit.names.index import identifiers_in
from dllaudit.names.parser import Parser
from dllaudit.names.selector import SelectorParser
from dllaudit.names.signature import CONVERSION, Component, Signature
from dllaudit.names.standard_types import FUNDAMENTAL_WORDS
from dllaudit.names.tokens import ParseError, mask_operators, split_list, tokenize

_TYPE = re.compile(r"((?:const |volatile )*)(.*?)((?:[*&]| const| volatile)*)", re.DOTALL)
_FUNCTION = re.compile(r"(?!.*(?:decltype|typeof))[^()]+ \(((?:[^()]|\([^()]*\))*)\)")
_QUALIFIED = re.compile(r"[\w$]+(?:::[\w$]+)*")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)")
_PLAIN_WORDS = FUNDAMENTAL_WORDS - {"auto"} | {"*", "&", "const"}
_DEEPEST_TYPEDEF = 4
# Every class has its own `value_type`, so such a name says nothing.
_MOST_MEANINGS = 8


class Fit(IntEnum):
    NO = 0
    # It goes through a name that the headers do not explain.
    POSSIBLE = 1
    # The same, but for namespaces.
    LIKELY = 2
    # The same, with some namespaces left out.
    SAME = 3
    EXACT = 4


class Overloads:
    def __init__(self, headers: Iterable[Header], types: Mapping[str, str], machine: str) -> None:
        """`types` are the typedefs that manifests state."""
        # What each typedef's name stands for, in any scope, and the names of classes and enums.
        self.aliases: dict[str, set[str]] = defaultdict(set)
        self.type_names: set[str] = set()
        for contents in (header.contents for header in headers):
            for alias in contents.aliases:
                self.aliases[alias.name[-1].base].add(alias.type)
            self.type_names.update(each.name[-1].base for each in contents.classes)
            self.type_names.update(each.name[-1].base for each in contents.enums)
        parsers = SelectorParser(types)
        self.parser = parsers.x86 if machine == "x86" else parsers.wide
        self.fit = lru_cache(1 << 13)(self._fit)
        self._parameter = cache(partial(_canonical, parser=self.parser))
        self.templates_in = cache(self._templates_in)
        self._is_other_result = cache(self._are_other_types)

    def parameters(
        self, declaration: Declaration, bound: Mapping[str, str] | None = None
    ) -> tuple[str, ...] | None:
        """Spell a function's parameters as linkers do. `bound` has known template arguments."""
        written = declaration.parameters
        if written and bound:
            # The argument goes in as a typedef would, so that `const T&` holds for a pointer.
            parser = Parser({**self.parser.typedefs, **bound}, self.parser.is_x86)
            return tuple([_canonical(text, parser) for text in written])
        return None if written is None else tuple(map(self._parameter, written))

    def class_behind(self, typedef: str) -> Component | None:
        """Give the last part of the name of the class that a typedef stands for everywhere."""
        meanings = self.aliases.get(typedef, ())
        if len(meanings) != 1 or typedef in self.type_names:
            return None
        head, arguments = _head(self.parser.type(*meanings))
        stated = f"<{', '.join(arguments)}>" if arguments else ""
        return Component(head, stated) if head in self.type_names else None

    def parameters_behind(self, typedef: str) -> tuple[str, ...] | None:
        """Give those of the function's type that a typedef stands for everywhere."""
        meaning, *others = self.aliases[typedef]
        found = None if others or typedef in self.type_names else _FUNCTION.fullmatch(meaning)
        return found and tuple(each for each in split_list(found[1]) if each != "void")

    def _templates_in(self, text: str, depth: int = 0) -> int:
        """Count the instantiations that a type is made of, also through typedefs."""
        meanings = (self.aliases.get(word, ()) for word in identifiers_in(text))
        inner = (
            self.templates_in(max(each, key=len), depth + 1)
            for each in meanings
            if each and depth < _DEEPEST_TYPEDEF
        )
        return text.count("<") + text.count("string") + sum(inner)

    def fits(self, declaration: Declaration, owner: Class | None, wanted: Signature) -> list[Fit]:
        """Give one for each template argument and parameter that both state."""
        written, real = declaration.parameters, wanted.parameters
        unknown = declaration.template_parameters
        pairs: list[tuple[str, str]] = []
        if real is not None:
            if written is None or declaration.qualifiers != wanted.qualifiers:
                return [Fit.NO]
            has_pack = declaration.is_template and "..." in "".join(written)
            if len(written) != len(real) and not has_pack:
                return [Fit.NO]
            bound = _bound(declaration, owner, wanted) if unknown else None
            declared = self.parameters(declaration, bound) or ()
            pairs += zip(declared[: len(declared) - has_pack], real, strict=False)
        elif wanted.type and written is not None:
            return [Fit.NO]
        if wanted.type and self._is_other_result(declaration.type, wanted.type):
            return [Fit.NO]
        for mine, theirs in zip(reversed(declaration.name), reversed(wanted.name), strict=False):
            if mine.base == CONVERSION:
                pairs.append((self.parser.type(mine.arguments), theirs.arguments))
            elif mine.arguments and theirs.arguments:
                own, others = (split_list(each.arguments[1:-1]) for each in (mine, theirs))
                pairs += zip(map(self.parser.type, own), others, strict=False)
        return [Fit.EXACT if a == b else self.fit(a, b, unknown) for a, b in pairs]

    def _are_other_types(self, declared: str, real: str) -> bool:
        """Only a result that is plainly another rules a declaration out, as macros may hide one."""
        if not (declared and _PLAIN_WORDS.issuperset(declared.split())):
            return False
        own = self.parser.type(declared)
        return own.replace("const", "").split() != real.replace("const", "").split()

    def agreement(self, one: Declaration, other: Declaration) -> list[Fit]:
        """Give how well each parameter of two declarations, with as many, may be the same."""
        unknown = one.template_parameters + other.template_parameters
        pairs = zip(self.parameters(one) or (), self.parameters(other) or (), strict=True)
        return [max(self.fit(a, b, unknown), self.fit(b, a, unknown)) for a, b in pairs]

    def _fit(
        self,
        declared: str,
        real: str,
        unknown: tuple[str, ...],
        depth: int = 0,
        is_argument: bool = False,
    ) -> Fit:
        """`unknown` are the names of template parameters. A template's argument keeps `const`."""
        if declared == real:
            return Fit.EXACT
        (const, core, suffix), (real_const, real_core, real_suffix) = map(_split, (declared, real))
        if core in unknown:
            return Fit.POSSIBLE if suffix == "&&" or real_suffix.endswith(suffix) else Fit.NO
        if _NUMBER.fullmatch(real):
            # A linker name has the value of a template's argument, where a header may have a name.
            return Fit.NO if _NUMBER.fullmatch(declared) else Fit.LIKELY
        if without_scopes(declared) == without_scopes(real):
            names = zip(_QUALIFIED.findall(declared), _QUALIFIED.findall(real), strict=False)
            return Fit.SAME if all(f"::{b}".endswith(f"::{a}") for a, b in names) else Fit.LIKELY
        if "{" in declared and "{" in real and _are_other_values(declared, real):
            return Fit.NO
        if not real_suffix.endswith(suffix) and "(" not in real_core:
            return Fit.NO
        if _is_plain_function(core) and _is_plain_function(real_core):
            # Of two function types only the parameters are compared, so they can only be refuted.
            own, others = (split_list(tokenize(each)[-1][1:-1]) for each in (core, real_core))
            are_alike = len(own) == len(others) and all(
                self.fit(a, b, unknown, depth) for a, b in zip(own, others, strict=True)
            )
            return Fit.POSSIBLE if are_alike else Fit.NO
        (head, arguments), (real_head, real_arguments) = _head(core), _head(real_core)
        if head == real_head and head:
            if (const, suffix) != (real_const, real_suffix):
                return Fit.NO
            inner = zip(arguments, real_arguments, strict=False)
            return min([Fit.LIKELY, *(self.fit(a, b, unknown, depth, True) for a, b in inner)])
        if head.split(" ")[-1] in FUNDAMENTAL_WORDS | {"int64_t", "uint64_t", "..."}:
            return Fit.NO
        meanings = self.aliases.get(head, ())
        is_common = len(meanings) > _MOST_MEANINGS and head not in self.type_names
        # What a typedef's class has for members, as in `List::iterator`, may be in no header.
        scope = core.partition("<")[0].split("::")[-2:-1]
        is_of_typedef = any(each in self.aliases and each not in self.type_names for each in scope)
        if ">::" in core or is_common or (is_of_typedef and not meanings):
            return Fit.POSSIBLE
        if core.startswith("std::"):
            # The standard library has many more typedefs than are known, such as `std::milli`.
            is_template_alias = head.endswith(("_t", "type"))
            may_be_alias = not arguments and (real_core.startswith("std::") or not real_arguments)
            is_known = core in ("std::string", "std::wstring", "std::string_view")
            return Fit.POSSIBLE if is_template_alias or (may_be_alias and not is_known) else Fit.NO
        if meanings and depth < _DEEPEST_TYPEDEF and not arguments:
            spellings = (f"{meaning} {const}{suffix}" for meaning in meanings)
            spell = self.parser.type if is_argument else self._parameter
            fits = (self.fit(spell(t), real, unknown, depth + 1, is_argument) for t in spellings)
            # Where a class or an enum has the name too, the typedef may be another scope's.
            return min(max(fits), Fit.LIKELY if head in self.type_names else Fit.EXACT)
        return Fit.NO if head in self.type_names and not meanings else Fit.POSSIBLE


@lru_cache(1 << 14)
def _split(type_text: str) -> tuple[str, str, str]:
    """Give a leading `const`, the type itself, and its pointers, the last without `const`."""
    parts = _TYPE.fullmatch(type_text)
    assert parts is not None
    return parts[1], parts[2], parts[3].removesuffix(" const")


@lru_cache(1 << 14)
def _head(core: str) -> tuple[str, list[str]]:
    """Give the last identifier and its template arguments. Nothing for the likes of a function."""
    tokens = tokenize(core)
    if not tokens or any(token[0] in "([?" for token in tokens):
        return "", []
    arguments = split_list(tokens.pop()[1:-1]) if tokens[-1][0] == "<" else []
    return (tokens[-1] if "::" in tokens else " ".join(tokens)), arguments


def _is_plain_function(core: str) -> bool:
    """Whether it is a function's type, or a pointer's to one, that ends with its parameters."""
    if not core.endswith(")") or "..." in core:
        return False
    *before, _ = tokenize(core)
    is_nested = any(token[0] == "(" and "(" in token[1:] for token in before)
    return bool(before) and not is_nested and not before[-1].endswith(("decltype", "typeof"))


def _are_other_values(declared: str, real: str) -> bool:
    """Whether two values of a class differ in a number. A header may leave the last ones out."""
    own, others = (
        text.partition("{")[2].removesuffix("}").split(", ") for text in (declared, real)
    )
    return all(map(_NUMBER.fullmatch, own + others)) and own != others[: len(own)]


def _canonical(text: str, parser: Parser) -> str:
    with suppress(ParseError, RecursionError):
        return parser.parameter(mask_operators(text))
    return "?"


def _bound(declaration: Declaration, owner: Class | None, wanted: Signature) -> dict[str, str]:
    """Pair the parameters of a declaration's templates with the arguments in a linker name."""
    heads = [(declaration.own_parameters, -1), (owner.template_parameters if owner else (), -2)]
    return {
        name: argument
        for names, at in heads
        if names and len(wanted.name) >= -at and not declaration.name[at].arguments
        for name, argument in zip(names, split_list(wanted.name[at].arguments[1:-1]), strict=False)
        if name.isidentifier() and name not in ("class", "typename")
    }
