"""The functions and variables that a header declares."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from dllaudit.formats.header.expansion import expand
from dllaudit.formats.header.outline import Class, Scope, Statement, class_of, outline
from dllaudit.formats.header.source import Define, read_source
from dllaudit.formats.header.tokens import Cleaned, Token, clean, is_export_macro
from dllaudit.names.parser import PLAIN
from dllaudit.names.signature import Name
from dllaudit.names.tokens import ParseError, split_list

_NAMES = {"identifier", "field_identifier", "qualified_identifier", "destructor_name"}
_NAMES |= {"operator_name", "template_function", "template_method", "operator_cast"}
_DECLARING = {"declaration", "field_declaration", "function_definition"}
_NOT_DECLARING = {"using", "typedef", "static_assert", "namespace", "concept"}
# An export macro goes after these.
_LEADING = {"extern", '"C"', '"C++"', "template", "static", "friend"}
_INLINE = {"inline", "constexpr", "consteval", "__forceinline", "__inline"}
_NESTED_DECLARATOR = re.compile(
    r"\(\s*(?:\w+\s+)?[*&]\s*(?:const\s+)?\w*\s*(?:[\[(].*)?\)$", re.DOTALL
)
_STARTS_WITH_CALL = re.compile(r"\s*(?:\w+\s*:\s*)?_*[A-Z][A-Z0-9_]+\w*\s*\(")
_QUALIFIERS = re.compile(r"\s*(const\b)?\s*(volatile\b)?\s*(&&?)?")
_OPENS_NAMESPACE = re.compile(r"\b[A-Z_]*(?:NAMESPACE_(?:BEGIN|OPEN|START)|BEGIN_\w*NAMESPACE)")


@dataclass(eq=False)
class Declaration:
    header: "Header"
    name: Name
    # As they are written, without default arguments. None for a variable.
    parameters: tuple[str, ...] | None
    qualifiers: str
    # Where the name stands, and where a macro would go.
    position: int
    insertion: int
    annotation: str | None
    # The class in whose body it stands, unless it is a friend.
    owner: Class | None
    is_c: bool
    is_defined: bool
    is_template: bool
    # Those of its own template head, and all that are in scope.
    own_parameters: tuple[str, ...]
    template_parameters: frozenset[str]
    # False where one statement declares several things, or was not parsed whole.
    is_editable: bool
    # A macro declares it, and its position is that of the call.
    is_generated: bool = False

    @property
    def line(self) -> int:
        return self.header.line_of(self.position)


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_cpp.language()))


class Header:
    """Parses a statement only when something asks for a word in it."""

    def __init__(
        self,
        text: str,
        macros: Collection[str],
        defined_elsewhere: Callable[[str], Define | None] | None = None,
        scope: Scope | None = None,
    ) -> None:
        self.text = text
        self.macros = macros
        self.defined_elsewhere = defined_elsewhere
        self.scope = scope or Scope()
        self.source = read_source(text)
        self._parsed: dict[Statement, list[Declaration]] = {}

    @cached_property
    def _outline(self) -> list[Statement | Class]:
        return list(outline(self.source.code, self.macros, self.scope))

    @cached_property
    def _by_word(self) -> dict[str, list[Statement]]:
        index: dict[str, list[Statement]] = {}
        for statement in self.statements:
            head = self.source.code[statement.start : statement.end].partition("{")[0]
            for word in set(re.findall(r"[\w$]+", head)):
                index.setdefault(word, []).append(statement)
        return index

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    @cached_property
    def statements(self) -> list[Statement]:
        return [part for part in self._outline if isinstance(part, Statement)]

    @cached_property
    def classes(self) -> list[Class]:
        return [part for part in self._outline if isinstance(part, Class)]

    @cached_property
    def hides_namespaces(self) -> bool:
        """A macro opens one, so the scopes seen here may lack some of their names."""
        return _OPENS_NAMESPACE.search(self.source.code) is not None

    def line_of(self, position: int) -> int:
        return bisect_right(self._line_starts, position)

    def declarations(self, word: str | None = None) -> Iterator[Declaration]:
        """All of them, or those of the statements that have this word."""
        for statement in self.statements if word is None else self._by_word.get(word, []):
            if statement not in self._parsed:
                self._parsed[statement] = list(
                    self._declared(self._clean(statement), statement.scope)
                )
            yield from self._parsed[statement]
        for position, expansion in self._expansions:
            if word is None or word in expansion.text:
                for found in expansion.declarations(word):
                    yield replace(found, header=self, position=position, is_generated=True)

    @cached_property
    def _expansions(self) -> list[tuple[int, "Header"]]:
        """What each macro that is called in place of a statement expands to."""
        expansions = []
        for statement in self.statements if self.defined_elsewhere else ():
            if _STARTS_WITH_CALL.match(self.source.code, statement.start, statement.end):
                for call in self._clean(statement).calls:
                    text = expand(call.text, partial(self._define, call.start))
                    if text != call.text:
                        inner = Header(f"{text};", self.macros, None, statement.scope)
                        expansions.append((call.start, inner))
        return expansions

    def _define(self, before: int, name: str) -> Define | None:
        if is_export_macro(name, self.macros) or not self.defined_elsewhere:
            return None
        own = [d for d in self.source.defines.get(name, []) if d.position < before]
        return own[-1] if own else self.defined_elsewhere(name)

    def macro_calls(self, word: str) -> list[Token]:
        calls = (call for s in self._by_word.get(word, []) for call in self._clean(s).calls)
        return [call for call in calls if word in re.findall(r"[\w$]+", call.text)]

    def instantiations(self) -> Iterator[Class]:
        """Each `extern template class`."""
        for statement in self._by_word.get("extern", []):
            cleaned = self._clean(statement)
            is_one = [token.text for token in cleaned.tokens[:2]] == ["extern", "template"]
            yield from filter(None, [is_one and class_of(cleaned, statement.scope)])

    def _clean(self, statement: Statement) -> Cleaned:
        start, end, scope = statement
        owner = scope.owner.name[-1].base if scope.owner else ""
        return clean(self.source.code, start, end, self.macros, owner)

    def _declared(self, cleaned: Cleaned, scope: Scope) -> Iterator[Declaration]:
        words = {token.text for token in cleaned.tokens}
        tokens = [token for token in cleaned.tokens if token.text not in _LEADING]
        if (
            not tokens
            or words & _NOT_DECLARING
            or [t.text for t in tokens[-3:-1]] == ["=", "delete"]
        ):
            return
        node, origin = _parse(tokens, scope.owner is not None)
        declarators = node.children_by_field_name("declarator") if node else []
        owner = None if "friend" in words else scope.owner
        for declarator in declarators:
            name_node, parameter_list = _unwrap(declarator)
            if node is None or name_node is None:
                continue
            end = parameter_list.start_byte if parameter_list else name_node.end_byte
            name = _name(
                self.source.code[origin + name_node.start_byte : origin + end],
                parameter_list is not None,
            )
            is_field = scope.owner and parameter_list is None and "static" not in words
            if name is None or is_field:
                continue
            if parameter_list:
                parameters, qualifiers = self._form(
                    origin + parameter_list.start_byte, origin + parameter_list.end_byte
                )
                is_defined = "default" in words or any(token.text[0] == "{" for token in tokens)
            else:
                parameters, qualifiers = None, ""
                is_initialized = any(token.text[0] in "={" for token in tokens)
                is_defined = is_initialized or not (
                    owner or "extern" in words or cleaned.annotation
                )
            yield Declaration(
                self,
                _joined(scope.namespace if "friend" in words else scope.name, name),
                parameters,
                qualifiers,
                origin + name_node.start_byte,
                tokens[0].start,
                cleaned.annotation,
                owner,
                not owner and ('"C"' in words or (scope.is_c and '"C++"' not in words)),
                is_defined or bool(words & _INLINE) or ("static" in words and not owner),
                cleaned.is_template,
                cleaned.template_parameters,
                scope.template_parameters.union(cleaned.template_parameters),
                len(declarators) == 1 and not node.has_error,
            )

    def _form(self, start: int, end: int) -> tuple[tuple[str, ...], str]:
        inside = re.sub(r"->|<<|\[\[.*?\]\]", " ", self.source.code[start + 1 : end - 1])
        parameters = tuple(" ".join(item.partition("=")[0].split()) for item in split_list(inside))
        after = _QUALIFIERS.match(self.source.code, end)
        qualifiers = "".join(f" {word}" for word in (after.groups() if after else ()) if word)
        return () if parameters == ("void",) else parameters, qualifiers


def _parse(tokens: list[Token], is_member: bool) -> tuple[Node | None, int]:
    """The node, and what to add to its offsets. Bodies and parameters may hold any macro, so the
    parser sees only their brackets."""
    # Without `extern`, `int (*f)(int);` would be read as a call.
    text = "struct S {" if is_member else "extern "
    origin = tokens[0].start - len(text)
    for word, start in tokens:
        if word[0] == "{" or (word[0] == "(" and not _NESTED_DECLARATOR.match(word)):
            word = word[0] + " " * (len(word) - 2) + word[-1]
        text = text.ljust(start - origin) + word
    root = _parser().parse((text + "};" * is_member).encode("ascii", "replace")).root_node
    nodes = [root]
    for node in nodes:
        if node.type in _DECLARING and (not is_member or node.start_byte > 0):
            return node, origin
        nodes += node.named_children
    return None, origin


def _unwrap(declarator: Node) -> tuple[Node | None, Node | None]:
    """The name, and its parameter list if it is a function's and not a function pointer's."""
    node: Node | None = declarator
    parameters = None
    while node is not None and node.type not in _NAMES:
        if node.type == "function_declarator":
            parameters = node.child_by_field_name("parameters")
        elif node.type in ("pointer_declarator", "reference_declarator"):
            parameters = None
        node = node.child_by_field_name("declarator") or next(reversed(node.named_children), None)
    # A conversion operator's parameters are part of its name.
    inner = node
    while (
        inner is not None
        and parameters is None
        and inner.type.endswith(("cast", "qualified_identifier", "declarator"))
    ):
        parameters = inner.child_by_field_name("parameters")
        inner = next(reversed(inner.named_children), None)
    return node, parameters


def _name(text: str, is_function: bool) -> Name | None:
    try:
        return PLAIN.signature(text + "()" * is_function).name
    except ParseError:
        return None


def _joined(scope: Name, name: Name) -> Name:
    """`namespace a { void a::B::f() {} }` names `a::B::f`."""
    for at, component in enumerate(scope):
        if len(name) > 1 and component.base == name[0].base:
            return scope[:at] + name
    return scope + name
