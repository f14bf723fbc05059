"""Follows a header's namespaces and classes, and records what each statement declares."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal, cast

from dllaudit.formats.cpp.declarators import (
    CLASS_KEYS,
    INLINE,
    THREAD_LOCAL,
    Declarator,
    Statement,
    cut,
    declarator_of,
    folded,
    is_like_a_macro,
    is_name,
    name_of,
    parameters_of,
    spelled,
    split_at_commas,
    statement_of,
    words_of,
)
from dllaudit.formats.cpp.macros import MARKS, Macro
from dllaudit.formats.cpp.preprocessor import Outline
from dllaudit.formats.cpp.stream import Stream
from dllaudit.formats.cpp.tokens import Token, is_identifier, split
from dllaudit.model.headers import (
    ANONYMOUS_NAMESPACE,
    UNNAMED,
    Alias,
    Base,
    Class,
    Condition,
    Contents,
    Declaration,
    Enum,
    Enumerator,
    Field,
)
from dllaudit.model.types import Access, Tag
from dllaudit.names.signature import CONVERSION, Component, Name, bases

_ACCESS: dict[str, Access] = {"public": "public", "protected": "protected", "private": "private"}
# Qt's moc takes these, and the compiler gets `public`.
_ACCESS |= {"signals": "public", "Q_SIGNALS": "public"}
_SLOTS = ("slots", "Q_SLOTS")
_OPENS_SCOPE = frozenset({"namespace", "enum", '"C"', '"C++"', *CLASS_KEYS})
# After a closing brace, these show that it ended an initializer and not a function's body.
_GOES_ON = frozenset({",", "{", ";", ">", ">>", ".", "&&", "||", "(", "?", ":"})
_OPENS_NAMESPACE = re.compile(r"NAMESPACE_(?:BEGIN|OPEN|START)|(?:BEGIN|OPEN|START)_\w*N(?:AME)?S")
_PLACEHOLDER = re.compile(r"(?!.*->).*\bauto\b")
_LONGEST_VALUE = 500


def read_header(
    text: str, outline: Outline, macros: Callable[[str], Macro | None]
) -> tuple[Contents, list[str]]:
    """Give what a header says, and the words for which that depends on other headers' macros."""
    parser = _Parser(Stream(text, outline, macros))
    contents = parser.contents
    try:
        while parser.block(_Scope()):
            pass
    except RecursionError:
        line = parser.stream.line_of(parser.stream.take(expands=False).position)
        parser.stream.problems.append(("it is nested too deeply to read on", line))
    contents.problems = parser.stream.problems
    tests = {test for branch in outline.branches for test in branch.condition}
    contents.options = sorted(tests.intersection(outline.options))
    contents.uses = {scope: _joined(words) for scope, words in parser.uses.items() if words}
    contents.renames = outline.renames
    contents.macros = {
        event.text: words
        for event in outline.events
        if event.macro
        and (
            words := _joined(set(split(event.macro.body)).difference(event.macro.parameters or ()))
        )
    }
    return contents, [word for word in parser.stream.macros.asked if is_identifier(word)]


def _joined(words: Iterable[str]) -> str:
    return " ".join(sorted(filter(is_name, words)))


@dataclass(slots=True)
class _Scope:
    name: Name = ()
    # The innermost namespace, to which a friend belongs.
    namespace: Name = ()
    is_c: bool = False
    template_parameters: tuple[str, ...] = ()
    # Within a class: the class, its index, and what its body has said so far.
    owner: Class | None = None
    index: int | None = None
    access: Access = "public"
    fields: list[Field] = field(default_factory=list)

    @property
    def class_name(self) -> str:
        return self.name[-1].base if self.owner else ""


class _Parser:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.contents = Contents()
        self.uses: dict[str, set[str]] = defaultdict(set)
        self._unnamed = 0

    def block(self, scope: _Scope) -> bool:
        """Read statements up to a closing brace. False if the header ends first."""
        stream = self.stream
        head: list[Token] = []
        body: set[str] = set()
        while (token := stream.take()).text not in ("}", ""):
            text = token.text
            if text == ";":
                self._declare([*head, token], body, scope)
            elif text in ("(", "[") or (text == "{" and _is_in_template_arguments(head)):
                head.append(stream.group(token))
                if len(head) > 1 and head[-2].text in ("__pragma", "_Pragma"):
                    self._pragma(head[-1])
                    del head[-2:]
                continue
            elif text == ":" and scope.owner and (access := _access_label(head)):
                self._note_leading(head[: -access[1]], scope)
                scope.access = access[0]
            elif text != "{":
                head.append(token)
                continue
            elif (rest := self._open(head, scope)) is not None:
                head = rest
                continue
            else:
                body |= stream.skip_body()
                head.append(Token("{", token.position, token.is_expanded, []))
                is_constraint = "requires" in (each.text for each in head[-3:-1])
                if is_constraint or stream.peek().text in _GOES_ON:
                    continue
                self._declare(head, body, scope)
            head, body = [], set()
        if head:
            self._note_leading(head, scope)
        return token.text == "}"

    def _pragma(self, arguments: Token) -> None:
        if (text := spelled(arguments.inside or ()).strip('"')).startswith("pack"):
            self.stream.pack(text)

    def _open(self, head: list[Token], scope: _Scope) -> list[Token] | None:
        """Read the scope that a brace opens, and give the tokens with which its statement goes on.

        None for a function's body or an initializer.
        """
        texts = [token.text for token in head]
        if _OPENS_SCOPE.isdisjoint(texts):
            return None
        if "namespace" in texts:
            before, names = cut(head, "namespace")
            self._note_leading(before, scope)
            self._nested(self._namespace(names[1:], scope))
            return []
        if texts[-1] in ('"C"', '"C++"'):
            self.block(replace(scope, is_c=texts[-1] == '"C"'))
            return []
        statement = statement_of(head)
        before, rest = cut(statement.tokens, "enum", *CLASS_KEYS)
        named, listed = cut(rest, ":")
        if not rest or any(token.text in ("(", "=", "*", "&", "[") for token in before + named):
            return None
        self._note_calls(statement, scope)
        if rest[0].text == "enum":
            name = self._enum(named, listed[1:], scope)
        else:
            name = self._class(statement, named, listed[1:], scope)
        kept = [Token(word, rest[0].position) for word in sorted(statement.specifiers)]
        is_anonymous_member = name.startswith(UNNAMED) and rest[0].text != "enum"
        if self.stream.peek().text == ";" and not is_anonymous_member:
            return []
        return [*kept, *before, Token(name, rest[0].position)]

    def _nested(self, scope: _Scope) -> bool:
        """Read the body of a namespace or a class. True if it has an `#include`."""
        known = len(self.stream.includes)
        self.block(scope)
        return self._note_includes(known)

    def _note_includes(self, known: int) -> bool:
        """Record those after the first `known` as nested. True if there are any."""
        found = self.stream.includes[known:]
        del self.stream.includes[known:]
        self.contents.nested_includes += found
        return bool(found)

    def _namespace(self, head: list[Token], outer: _Scope) -> _Scope:
        tokens = [token for token in head if token.text[0] not in MARKS and token.text != "inline"]
        names = []
        for at, token in enumerate(tokens):
            if is_identifier(token.text) and (not at or tokens[at - 1].text in ("::", "[")):
                is_called = at + 1 < len(tokens) and tokens[at + 1].text == "("
                if is_called or (is_like_a_macro(token.text) and "NAMESPACE" in token.text):
                    self.contents.hides_namespaces = True
                else:
                    names.append(token.text)
        is_unnamed = not any(is_identifier(token.text) for token in tokens)
        name = outer.name + tuple(map(Component, [ANONYMOUS_NAMESPACE] if is_unnamed else names))
        return _Scope(name, name, outer.is_c)

    def _type_name(self, tokens: list[Token]) -> tuple[Name, Token | None]:
        """Find the name in a class's or enum's head, where unknown macros may stand around it."""
        while len(tokens) > 1 and is_like_a_macro(tokens[-1].text) and is_name(tokens[-2].text):
            tokens = tokens[:-1]
        written = declarator_of(tokens, needs_type=False).name
        if name := name_of(written) if written else ():
            return name, written[0]
        self._unnamed += 1
        return (Component(f"{UNNAMED}{self._unnamed}"),), None

    def _class_head(self, statement: Statement, head: list[Token], scope: _Scope) -> Class:
        key, *named = head
        is_final = bool(named) and named[-1].text in ("final", "sealed")
        name, token = self._type_name(named[:-1] if is_final and len(named) > 1 else named)
        token = token or key
        return Class(
            tag=cast(Tag, key.text),
            name=_within(scope.name, name),
            line=self.stream.line_of(token.position),
            condition=self.stream.condition_at(token.position),
            annotation=statement.annotation(token),
            insertion=token.position,
            owner=scope.index,
            access=scope.access,
            template_parameters=statement.own_parameters,
            is_template=statement.is_template,
            instantiation=_instantiation(statement),
            is_hidden=statement.is_hidden,
            is_generated=key.is_expanded and key.position == token.position,
            is_final=is_final,
            packing=self.stream.packing[-1],
            alignment=statement.alignment,
        )

    def _class(
        self, statement: Statement, head: list[Token], listed: list[Token], outer: _Scope
    ) -> str:
        found = self._class_head(statement, head, outer)
        access: Access = "private" if found.tag == "class" else "public"
        found.bases = tuple(_base(item, access) for item in split_at_commas(listed))
        parameters = outer.template_parameters + statement.template_parameters
        index = len(self.contents.classes)
        self.contents.classes.append(found)
        scope = _Scope(found.name, outer.namespace, False, parameters, found, index, access)
        found.is_partial = self._nested(scope) or found.is_partial
        found.fields = tuple(scope.fields)
        return found.name[-1].base

    def _enum(self, head: list[Token], underlying: list[Token], scope: _Scope) -> str:
        stream = self.stream
        is_scoped = len(head) > 1 and head[1].text in CLASS_KEYS
        name, token = self._type_name(head[1 + is_scoped :])
        position = (token or head[0]).position
        known = len(stream.includes)
        items = split_at_commas(folded(stream.group(Token("{", position)).inside or []))
        is_partial = self._note_includes(known)
        enumerators = []
        for item in items:
            declared, value = cut([each for each in item if each.text[0] not in MARKS], "=")
            if declared and declared[1:2] and declared[1].text == "(":
                is_partial = True
            elif declared:
                enumerators.append(
                    Enumerator(
                        name=declared[0].text,
                        value=spelled(value[1:]),
                        line=stream.line_of(declared[0].position),
                        condition=stream.condition_at(declared[0].position),
                    )
                )
        self.contents.enums.append(
            Enum(
                name=_within(scope.name, name),
                line=stream.line_of(position),
                condition=stream.condition_at(position),
                underlying=spelled(underlying),
                is_scoped=is_scoped,
                access=scope.access,
                enumerators=tuple(enumerators),
                is_partial=is_partial,
            )
        )
        return name[-1].base

    def _note_leading(self, tokens: list[Token], scope: _Scope) -> None:
        """Record the unknown macros that stand before a label, a namespace or a closing brace."""
        self._note_calls(statement_of([*tokens, Token("int", 0)]), scope)

    def _note_calls(self, statement: Statement, scope: _Scope) -> None:
        for call in statement.calls:
            if _OPENS_NAMESPACE.search(call[0].text):
                self.contents.hides_namespaces = True
            if scope.owner:
                scope.owner.is_partial = True
            if len(call) > 1:
                line = self.stream.line_of(call[0].position)
                self.contents.unknown_calls.append((spelled(call)[:_LONGEST_VALUE], line))

    def _declare(self, head: list[Token], body: set[str], scope: _Scope) -> None:
        """Record one statement. `body` has the words that stood in its braces."""
        if len(head) < 2:
            return
        statement = statement_of(head, scope.class_name)
        tokens = statement.tokens[:-1] if statement.tokens[-1].text == ";" else statement.tokens
        first = tokens[0].text if tokens else ""
        is_friend = "friend" in statement.specifiers
        uses = self.uses["::".join(bases(scope.name)) if scope.owner else ""]
        if first in ("using", "namespace"):
            self._using(statement, tokens[1:], scope)
        elif first in CLASS_KEYS and not any(t.text == "(" for t in tokens) and _is_head(tokens):
            found = self._class_head(statement, tokens, scope)
            if is_friend and scope.owner:
                scope.owner.friends += (found.name[-1].base,)
            elif found.annotation or found.instantiation or scope.owner:
                self.contents.class_heads.append(found)
        elif is_friend and scope.owner and all(token.text != "(" for token in tokens):
            scope.owner.friends += tuple(t.text for t in tokens if is_name(t.text))[-1:]
        elif tokens and first not in ("static_assert", "concept") and not _is_opaque_enum(tokens):
            for declarator in (found_all := _declarators(statement, tokens, scope.class_name)):
                of_class = self._declarator(statement, declarator, len(found_all) > 1, scope)
                uses = uses if of_class is None else of_class
                uses.update(words_of(declarator.rest))
        self._note_calls(statement, scope)
        uses |= body

    def _using(self, statement: Statement, tokens: list[Token], scope: _Scope) -> None:
        named, meaning = cut(tokens, "=")
        if not named or named[0].text == "namespace":
            return
        position = named[0].position
        if scope.owner and not meaning:
            text = "".join(words_of(token for token in named if token.text != "typename"))
            scope.owner.usings += ((text, self.stream.line_of(position)),)
            return
        name = named[0 if meaning else -1].text
        self._alias(name, meaning[1:] or named, position, scope, statement.is_template)

    def _alias(
        self, name: str, meaning: list[Token], position: int, scope: _Scope, is_template: bool
    ) -> None:
        self.contents.aliases.append(
            Alias(
                name=(*scope.name, Component(name)),
                type=spelled(meaning),
                is_template=is_template or bool(scope.template_parameters),
                line=self.stream.line_of(position),
                condition=self.stream.condition_at(position),
            )
        )

    def _declarator(
        self, statement: Statement, declarator: Declarator, is_one_of_several: bool, scope: _Scope
    ) -> set[str] | None:
        """Record one name. For a member outside its class, give the words that this class uses."""
        specifiers, written = statement.specifiers, declarator.name
        if "typedef" in specifiers and written:
            meaning = declarator.type
            if declarator.parameters is not None:
                convention = [Token(statement.convention, 0)] if statement.convention else []
                meaning = [*meaning, *convention, Token("(", 0, inside=declarator.parameters)]
            self._alias(written[-1].text, meaning, written[-1].position, scope, False)
        elif scope.owner and declarator.parameters is None and "static" not in specifiers:
            self._field(statement, declarator, scope)
        elif written and (name := name_of(written)):
            found = self._declaration(statement, declarator, name, scope)
            is_typeless = name[-1].base.lstrip("~") in (CONVERSION, *bases(found.name[-2:-1]))
            if found.type or is_typeless:
                found.shares_statement = is_one_of_several
                self.contents.declarations.append(found)
            if found.is_friend and scope.owner:
                scope.owner.friends += (name[-1].base,)
            elif found.is_qualified:
                return self.uses["::".join(bases(found.name[:-1]))]
        return None

    def _field(self, statement: Statement, declarator: Declarator, scope: _Scope) -> None:
        rest, tokens = declarator.rest, declarator.name or declarator.type
        bits = spelled(cut(rest[1:], "=", "{")[0]) if rest and rest[0].text == ":" else ""
        if tokens and (declarator.name or bits or tokens[-1].text.startswith(UNNAMED)):
            scope.fields.append(
                Field(
                    name=spelled(declarator.name),
                    type=spelled(declarator.type),
                    bits=bits,
                    alignment=statement.alignment,
                    access=scope.access,
                    line=self.stream.line_of(tokens[-1].position),
                    condition=self.stream.condition_at(tokens[-1].position),
                )
            )
        elif scope.owner:
            # A lone word is an unknown macro, or a struct whose members MSVC takes in.
            scope.owner.is_partial = True

    def _declaration(
        self, statement: Statement, declarator: Declarator, name: Name, scope: _Scope
    ) -> Declaration:
        specifiers, token = statement.specifiers, declarator.name[-1]
        first = statement.first or token
        is_friend = "friend" in specifiers
        owner = None if is_friend else scope.owner
        after, initializer = cut(declarator.rest, "=", "{", ":", "try")
        ending = [each.text for each in initializer[:2]]
        annotation = statement.annotation(token)
        says_inline = bool(specifiers & INLINE) or ("static" in specifiers and not scope.owner)
        found = Declaration(
            name=_within(scope.namespace if is_friend else scope.name, name),
            line=self.stream.line_of(token.position),
            condition=self._condition(token, statement.tokens[-1]),
            type=spelled(declarator.type),
            convention=statement.convention,
            annotation=annotation,
            insertion=first.position,
            owner=scope.index if owner else None,
            access=scope.access if owner else "public",
            own_parameters=statement.own_parameters,
            template_parameters=scope.template_parameters + statement.template_parameters,
            is_template=statement.is_template,
            instantiation=_instantiation(statement),
            is_qualified=len(name) > 1,
            is_c=not owner and ('"C"' in specifiers or (scope.is_c and '"C++"' not in specifiers)),
            is_friend=is_friend,
            is_static="static" in specifiers,
            says_inline=says_inline,
            is_thread_local=bool(specifiers & THREAD_LOCAL),
            is_hidden=statement.is_hidden or bool(owner and owner.is_hidden and not annotation),
            is_generated=first.is_expanded and first.position == token.position,
        )
        inside = declarator.parameters
        if inside is None or (inside and inside[0].text[0] in "\"'-0123456789"):
            # Parentheses that start with a literal initialize a variable.
            is_declared = owner or "extern" in specifiers or annotation or found.instantiation
            found.is_defined = says_inline or bool(ending or inside) or not is_declared
            found.value = spelled(initializer[1:])[:_LONGEST_VALUE]
            return found
        found.parameters, defaults = parameters_of(inside)
        declarator.rest += defaults
        if is_friend and scope.access == "public":
            found.is_public_friend = scope.class_name in words_of(inside)
        if "auto" in "".join(found.parameters) and any(map(_PLACEHOLDER.match, found.parameters)):
            # An `auto` parameter makes a template.
            found.is_template = True
            found.own_parameters += ("auto",)
            found.template_parameters += ("auto",)
        words = [each.text for each in cut(after, "->", "requires", "noexcept")[0]]
        found.qualifiers = "".join(f" {w}" for w in ("const", "volatile", "&", "&&") if w in words)
        if result := cut(cut(after, "->")[1], "override", "final", "requires")[0]:
            found.type = spelled(result[1:])
        overriding = ("override",) if "virtual" in specifiers else ("override", "final")
        found.is_override = any(each.text in overriding for each in after)
        found.is_pure = ending == ["=", "0"]
        found.is_virtual = "virtual" in specifiers or found.is_override or found.is_pure
        found.is_deleted = ending == ["=", "delete"]
        found.is_defaulted = ending == ["=", "default"]
        found.is_defined = says_inline or (bool(ending) and not found.is_pure)
        found.is_doubtful = (
            not annotation
            and is_like_a_macro(token.text)
            and all(is_like_a_macro(each.text) for each in declarator.type)
            and token.text != scope.class_name
        )
        return found

    def _condition(self, *tokens: Token) -> Condition:
        tests = (test for token in tokens for test in self.stream.condition_at(token.position))
        return tuple(dict.fromkeys(tests))


def _is_in_template_arguments(head: list[Token]) -> bool:
    """Whether a brace after these tokens opens a value, as in `at<Pt{1, 2}>`."""
    texts = [token.text for token in head]
    if "operator" in texts or texts.count("<") <= texts.count(">") + 2 * texts.count(">>"):
        return False
    # A `<` may also compare. Then a parameter list or a base clause follows it.
    arguments = takewhile(lambda text: text != "<", reversed(texts))
    return {"(", ":", "=", ">"}.isdisjoint(arguments)


def _access_label(head: list[Token]) -> tuple[Access, int] | None:
    """Give the access that these tokens end with, and how many of them say it."""
    length = 2 if len(head) > 1 and head[-1].text in _SLOTS else 1
    word = head[-length].text if head else ""
    return (_ACCESS[word], length) if word in _ACCESS else None


def _is_head(tokens: list[Token]) -> bool:
    """Whether a class's key is followed by its name alone, as in a forward declaration."""
    return len(tokens) > 1 and not declarator_of(tokens[1:], needs_type=False).type


def _is_opaque_enum(tokens: list[Token]) -> bool:
    named = [token for token in cut(tokens, ":")[0] if token.text not in CLASS_KEYS]
    return tokens[0].text == "enum" and len(named) == 2


def _instantiation(statement: Statement) -> Literal["extern", "definition"] | None:
    if "template" not in statement.specifiers:
        return None
    return "extern" if "extern" in statement.specifiers else "definition"


def _base(tokens: list[Token], access: Access) -> Base:
    texts = [token.text for token in tokens]
    access = next((_ACCESS[text] for text in texts if text in _ACCESS), access)
    name = (token for token in tokens if token.text not in _ACCESS and token.text != "virtual")
    return Base(spelled(name), access, is_virtual="virtual" in texts)


def _declarators(statement: Statement, tokens: list[Token], owner: str) -> list[Declarator]:
    """Split the likes of `int a, *b`. Each gets the type that the first one starts with."""
    found = declarator_of(tokens)
    is_special = any(
        token.text in ("~", owner, "::") or token.text.startswith("operator ")
        for token in found.name
    )
    if statement.calls and not (found.name and (is_special or _base_type(found.type))):
        # As in `API(int) f();` and `LIST_OF(Box) *boxes;`, an unknown macro gives the type.
        *_, call = statement.calls.pop()
        tokens = [*(call.inside or [call]), *tokens]
    elif statement.calls and is_special and len(statement.calls[-1]) > 1 and not owner:
        tokens = [*(statement.calls.pop()[-1].inside or ()), *tokens]
    found = declarator_of(tokens)
    if found.parameters is not None and cut(found.rest, ":", "{", "try")[1]:
        return [found]
    first, *others = split_at_commas(tokens)
    declarators = [declarator_of(first)]
    shared = _base_type(declarators[0].type)
    return declarators + [declarator_of(shared + other) for other in others]


def _base_type(tokens: list[Token]) -> list[Token]:
    at = next((at for at, t in enumerate(tokens) if t.text == "decltype"), None)
    return cut(tokens, "*", "&", "&&", "(", "[")[0] if at is None else tokens[: at + 2]


def _within(scope: Name, name: Name) -> Name:
    """`namespace a { void a::B::f() {} }` names `a::B::f`."""
    for at, component in enumerate(scope):
        if len(name) > 1 and component.base == name[0].base != name[1].base.lstrip("~"):
            return scope[:at] + name
    return scope + name
