"""The functions and variables that one statement declares."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from dllaudit.formats.header.outline import Class, Scope
from dllaudit.formats.header.tokens import Cleaned, Token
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
_QUALIFIERS = re.compile(r"\s*(const\b)?\s*(volatile\b)?\s*(&&?)?")
_NOT_TYPE = _INLINE | {"virtual", "explicit", "thread_local"}

if TYPE_CHECKING:
    from dllaudit.formats.header.file import Header


@dataclass(eq=False)
class Declaration:
    header: "Header"
    name: Name
    # The result or the variable's type as written, or empty where it does not stand in one piece.
    type: str
    # As they are written, without default arguments. None for a variable.
    parameters: tuple[str, ...] | None
    qualifiers: str
    # Where the name stands, and where a macro would go.
    position: int
    insertion: int
    annotation: str | None
    # The class in whose body it stands, unless it is a friend.
    owner: Class | None
    is_friend: bool
    is_c: bool
    is_defined: bool
    says_inline: bool
    is_pure: bool
    is_template: bool
    # Those of its own template head, and all that are in scope.
    own_parameters: tuple[str, ...]
    template_parameters: frozenset[str]
    # Why no macro may be put on it.
    obstacle: str | None
    # A macro declares it, and its position is that of the call.
    is_generated: bool = False


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_cpp.language()))


def declared(header: "Header", cleaned: Cleaned, scope: Scope) -> Iterator[Declaration]:
    words = {token.text for token in cleaned.tokens}
    tokens = [token for token in cleaned.tokens if token.text not in _LEADING]
    texts = [token.text for token in tokens]
    if not tokens or words & _NOT_DECLARING or texts[-3:-1] == ["=", "delete"]:
        return
    node, origin = _parse(tokens, scope.owner is not None)
    if node is None:
        return
    code = header.source.code
    declarators = node.children_by_field_name("declarator")
    is_friend = "friend" in words
    owner = None if is_friend else scope.owner
    says_inline = bool(words & _INLINE) or ("static" in words and not owner)
    for name_node, parameter_list in map(_unwrap, declarators):
        is_field = scope.owner and parameter_list is None and "static" not in words
        if name_node is None or is_field:
            continue
        position = origin + name_node.start_byte
        if parameter_list:
            start, end = origin + parameter_list.start_byte, origin + parameter_list.end_byte
            name = _name(code[position:start] + "()")
            parameters, qualifiers = _form(code, start, end)
            is_defined = "default" in words or any(text[0] == "{" for text in texts)
        else:
            name = _name(code[position : origin + name_node.end_byte])
            parameters, qualifiers = None, ""
            is_initialized = any(t.text[0] in "={" for t in tokens if t.start > position)
            is_defined = is_initialized or not (owner or "extern" in words or cleaned.annotation)
        obstacles = {
            "it is marked as hidden": cleaned.is_hidden or (owner and owner.is_hidden),
            "Windows cannot export a `thread_local` variable": "thread_local" in words,
            "its statement declares more than this": len(declarators) > 1,
            "its statement is not fully understood": node.has_error,
        }
        before = [t.text for t in tokens if t.start < position and t.text not in _NOT_TYPE]
        is_simple = len(declarators) == 1 and not any(
            t[0] == "[" or _NESTED_DECLARATOR.match(t) for t in texts
        )
        if name:
            yield Declaration(
                header=header,
                name=_joined(scope.namespace if is_friend else scope.name, name),
                type=" ".join(before) if is_simple and "auto" not in words else "",
                parameters=parameters,
                qualifiers=qualifiers,
                position=position,
                insertion=tokens[0].start,
                annotation=cleaned.annotation,
                owner=owner,
                is_friend=is_friend,
                is_c=not owner and ('"C"' in words or (scope.is_c and '"C++"' not in words)),
                is_defined=is_defined or says_inline,
                says_inline=says_inline,
                is_pure="virtual" in words and texts[-3:-1] == ["=", "0"],
                is_template=cleaned.is_template,
                own_parameters=cleaned.template_parameters,
                template_parameters=scope.template_parameters.union(cleaned.template_parameters),
                obstacle=next((reason for reason, holds in obstacles.items() if holds), None),
            )


def _form(code: str, start: int, end: int) -> tuple[tuple[str, ...], str]:
    inside = re.sub(r"->|<<|\[\[.*?\]\]", " ", code[start + 1 : end - 1])
    if inside.count("<") != inside.count(">"):
        # A default argument compares something.
        inside = re.sub(r"=[^,<>]*[<>][^,<>]*(?=,|$)", "", inside)
    parameters = tuple(" ".join(item.partition("=")[0].split()) for item in split_list(inside))
    after = _QUALIFIERS.match(code, end)
    qualifiers = "".join(f" {word}" for word in (after.groups() if after else ()) if word)
    return () if parameters == ("void",) else parameters, qualifiers


def _parse(tokens: list[Token], is_member: bool) -> tuple[Node | None, int]:
    """The node, and what to add to its offsets. Bodies and parameters may hold any macro, so the
    parser sees only their brackets."""
    # Without `extern`, `int (*f)(int);` would be read as a call.
    text = "struct S {" if is_member else "extern "
    origin = tokens[0].start - len(text)
    for word, start in tokens:
        is_kept = _NESTED_DECLARATOR.match(word) or text.endswith("decltype")
        if word[0] == "{" or (word[0] == "(" and not is_kept):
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


def _name(text: str) -> Name | None:
    try:
        return PLAIN.signature(text).name
    except ParseError:
        return None


def _joined(scope: Name, name: Name) -> Name:
    """`namespace a { void a::B::f() {} }` names `a::B::f`."""
    for at, component in enumerate(scope):
        if len(name) > 1 and component.base == name[0].base:
            return scope[:at] + name
    return scope + name
