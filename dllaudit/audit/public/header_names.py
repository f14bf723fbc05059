"""What one release's headers show about a name. Whatever they leave in doubt counts as public."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from dllaudit.audit.declared.classes import Classes, Placed
from dllaudit.audit.declared.uses import Uses
from dllaudit.model.headers import UNNAMED, Contents, Declaration, Header
from dllaudit.model.module import Module
from dllaudit.names.index import Bases, identifiers_in
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Signature, bases, is_constructor_or_destructor

# Headers that declare less than this share of a DLL's exports are taken for another library's.
_LEAST_SHARE = 0.05
_SAMPLED_EXPORTS = 400
# A namespace that a compiler's option may name or add: a version, or a macro.
_VARIABLE_SCOPE = re.compile(r".*\d.*|[A-Z_]+")
_SHORTEST_STEM = 3

# By the last part of each name, its header and its scope.
_Index = dict[str, set[tuple[Header, Bases]]]


class HeaderNames:
    """The names that one release's headers declare or use."""

    def __init__(self, headers: list[Header]) -> None:
        self.headers = headers
        self.classes = Classes(headers)
        self.describes = cache(self._describes)
        self._stray_words = cache(_stray_words)

    @cached_property
    def unread(self) -> list[Header]:
        """The headers that were not read to the end, and so may declare anything."""
        return [header for header in self.headers if header.contents.problems]

    def _describes(self, module: Module) -> bool:
        """Whether they declare more than a stray few of a DLL's exports, to judge by a sample."""
        names = sorted(filter(None, (module.name_of(symbol) for symbol in module.exports)))
        sample = map(signature_of, names[:: len(names) // _SAMPLED_EXPORTS + 1])
        own = [export for export in sample if export.name[0].base != "std"]
        declared = sum(map(self.declares, own))
        return declared > 0 and declared >= len(own) * _LEAST_SHARE

    def declares(self, export: Signature) -> bool:
        """Whether they declare its name, or define its class, which has all its members then."""
        name = bases(export.name)
        if export.language == "c":
            # x86 puts an underscore first.
            return not self._functions.keys().isdisjoint([name[-1], name[-1].removeprefix("_")])
        return _has(self._functions, name) or (len(name) > 1 and self.defines(name[:-1]))

    def defines(self, name: Bases) -> bool:
        """Whether they have the body of this class or enum."""
        return _has(self._types, name)

    def homes_of(self, name: Bases) -> list[Header]:
        """List the headers that define this class or enum."""
        return list(_homes(self._types, name))

    def may_declare(self, export: Signature) -> bool:
        """Whether a consumer of these headers may be able to name an export."""
        if self.declares(export):
            return True
        *scope, leaf = bases(export.name)
        is_member = bool(export.access or (scope and leaf.startswith("`")))
        # Only MSVC's names tell a class from a namespace.
        may_be_member = is_member or export.language == "gnu"
        if scope and may_be_member and scope[-1] in self._foreign_classes:
            return True
        if scope and self._may_have_member(scope[-1], leaf):
            return True
        if is_member:
            return False
        leaves = {leaf, leaf.removeprefix("_")} if export.language == "c" else {leaf}
        if any(map(self._may_be_pasted, leaves)):
            return True
        has_scope = all(w in self._by_word or _VARIABLE_SCOPE.fullmatch(w) for w in scope[1:])
        if not leaf.isidentifier():
            return has_scope and self._mentions_operands(export)
        return has_scope and any(map(self._is_loose_word, leaves))

    def _mentions_operands(self, operator: Signature) -> bool:
        """Whether they mention each class of the operator's own namespace that it takes."""
        types = (identifiers_in(each.partition("<")[0]) for each in operator.parameters or ())
        paths = ([word for word in words if word != "const"] for words in types)
        own = (path[-1] for path in paths if path[1:] and path[0] == operator.name[0].base)
        return all(self.mentions(word) or self._may_be_pasted(word) for word in own)

    def may_define(self, name: Bases) -> bool:
        """Whether a consumer of these headers may have this type's definition."""
        return self.defines(name) or name[-1] in self._foreign_classes or name[-1] in self._stems

    def instantiates(self, export: Signature) -> bool:
        """Whether they export this instantiation of another library's template, such as `std`'s.

        Arguments are told apart by the types that these headers define.
        """
        for part in export.name[1:]:
            for arguments in self._instantiations.get(part.base, ()):
                stated = _words([arguments])
                own = _words([part.arguments]) & self._types.keys()
                if not arguments or stated & self._aliases or stated & self._types.keys() == own:
                    return True
        return False

    def mentions(self, word: str) -> bool:
        return word in self._by_word

    def is_used(self, export: Signature) -> bool:
        """Whether their inline code, templates or macros may make a consumer import this."""
        name = bases(export.name)
        is_implied = len(name) > 1 and (_is_special(export) or export.storage == "virtual")
        is_used = self._uses.is_used(name) or (is_implied and self.uses_type(name[:-1]))
        return is_used and self.may_declare(export)

    def uses_type(self, name: Bases) -> bool:
        """Whether their code names a type, or holds it by value."""
        return name[-1] in self._uses.anywhere or name[-1] in self._held

    def is_inline(self, export: Signature) -> bool:
        """Whether each consumer compiles it for itself: it has a body here, or is implicit."""
        name = bases(export.name)
        if export.parameters is None or export.language != "msvc":
            return False
        every = (d for h in set(_homes(self._functions, name)) for d in h.contents.declarations)
        outside = [each for each in every if each.name[-1].base == name[-1]]
        if not export.access:
            return bool(outside) and all(map(_is_plainly_inline, outside))
        owners = self.classes.named(name[:-1])
        if not owners or any(map(self.classes.instantiations, (name[:-1], name[:-2] or name))):
            return False
        if any(self.classes.annotation(owner) or owner.head.is_partial for owner in owners):
            return False
        found = [m for o in owners for m in self.classes.members(o) if m.name[-1].base == name[-1]]
        is_implicit = is_constructor_or_destructor(export.name) or name[-1] == "operator="
        outside = [d for d in outside if d.owner is None and bases(d.name[-2:]) == name[-2:]]
        # A specialization may leave the body to the DLL, and is no body for the template's member.
        bodies = (d for d in outside if d.template_parameters or not d.name[-2].arguments)
        return (
            (is_implicit or bool(found))
            and all(map(_is_plainly_inline, outside))
            and not any(each.annotation or each.instantiation for each in found)
            and _overloads(each for each in found if not each.is_defined) <= _overloads(bodies)
        )

    def is_private_helper(self, export: Signature) -> bool:
        """Whether it is a private member that no code in a consumer can call."""
        name = bases(export.name)
        owners = self.classes.named(name[:-1]) if len(name) > 1 else []
        members = [
            m for o in owners for m in self.classes.members(o) if m.name[-1].base == name[-1]
        ]
        # MSVC's names say which overload is meant. MinGW's leave the access to the headers.
        meant = [member for member in members if member.access == "private" or not export.access]
        if export.storage == "virtual" or not meant or not all(map(_is_plainly_private, meant)):
            return False
        if any(owner.head.is_partial or owner.header.contents.problems for owner in owners):
            return False
        if _is_special(export):
            # Code calls these without naming them, and so do a friend's implicit members.
            return not any(map(self._may_have_code, owners))
        if not export.access and any(owner.head.bases for owner in owners):
            # It may override a base's virtual function without saying so.
            return False
        return not self._uses.is_used(name, is_private=True)

    def _may_have_code(self, owner: Placed) -> bool:
        inner = (Placed(owner.header, head) for head in owner.header.contents.classes)
        scope = bases(owner.head.name)
        return (
            bool(owner.head.friends or self._uses.within(scope))
            or any(each.outer == owner for each in inner)
            or any(each.is_defined and not each.is_deleted for each in self.classes.members(owner))
            or any(where == scope for names in self._functions.values() for _, where in names)
        )

    def _may_have_member(self, owner: str, leaf: str) -> bool:
        """Whether a class that they are not seen to define may reach a consumer all the same."""
        if owner in self._stems:
            return True
        # Where a class's head is not understood, its body passes for that of a function.
        bodies = (header.contents.uses.get("", "") for header in self._by_word.get(owner, ()))
        return leaf != owner and any(leaf in words.split() for words in bodies)

    def _is_loose_word(self, word: str) -> bool:
        """Whether code or a macro has a word, or a statement that was not understood."""
        homes = self._by_word.get(word, ())
        return word in self._uses.anywhere or any(word in self._stray_words(h) for h in homes)

    def _may_be_pasted(self, word: str) -> bool:
        ends = range(_SHORTEST_STEM, len(word))
        parts = [word, *(word[:end] for end in ends), *(word[-end:] for end in ends)]
        return not self._stems.isdisjoint(parts)

    @cached_property
    def _uses(self) -> Uses:
        return Uses(self.headers, self.classes)

    @cached_property
    def _functions(self) -> _Index:
        """The functions and variables that stand outside any class's body."""
        return _indexed(
            (header, bases(found.name))
            for header in self.headers
            for found in header.contents.declarations
            if found.owner is None
        )

    @cached_property
    def _types(self) -> _Index:
        return _indexed((h, name) for h in self.headers for name in _type_names(h.contents))

    @cached_property
    def _by_word(self) -> dict[str, list[Header]]:
        found = defaultdict(list)
        for header in self.headers:
            for word in {*header.words.split(), *header.contents.macros}:
                found[word].append(header)
        return found

    @cached_property
    def _foreign_classes(self) -> set[str]:
        """The bases and explicit instantiations, whose templates another library may define."""
        every = [header.contents for header in self.headers]
        heads = (head for each in every for head in each.class_heads if head.instantiation)
        listed = (base.type for each in every for head in each.classes for base in head.bases)
        return {head.name[-1].base for head in heads} | _words(listed)

    @cached_property
    def _instantiations(self) -> dict[str, list[str]]:
        """By a template's name, the arguments for which they declare it without defining it.

        MSVC exports a base that is a template's instantiation together with the derived class.
        """
        found = defaultdict(list)
        for contents in (header.contents for header in self.headers):
            heads = (*contents.classes, *contents.class_heads)
            names = [head.name for head in heads if head.instantiation or head.annotation]
            names += (
                each.name
                for each in contents.declarations
                if each.instantiation or (each.name[0].base == "std" and not each.is_defined)
            )
            for name in names:
                part = name[1] if name[0].base == "std" and len(name) > 1 else name[-1]
                if part.arguments or name[0].base == "std":
                    found[part.base].append(part.arguments)
            for base in (base for head in heads if head.annotation for base in head.bases):
                template, _, arguments = base.type.partition("<")
                found[template.rpartition("::")[2].strip()].append(arguments)
        return found

    @cached_property
    def _aliases(self) -> set[str]:
        return {alias.name[-1].base for header in self.headers for alias in header.contents.aliases}

    @cached_property
    def _stems(self) -> set[str]:
        """What a macro may make a name from: the arguments of unknown ones, and renamed names."""
        every = [header.contents for header in self.headers]
        calls = (call.partition("(")[2] for each in every for call, _ in each.unknown_calls)
        return _words(calls) | {
            name
            for each in every
            for name, words in each.macros.items()
            if any(name in word and word in self._functions for word in words.split())
        }

    @cached_property
    def _held(self) -> set[str]:
        """The words of the types that a class, or code in a header, has by value."""
        types: list[str] = []
        for contents in (header.contents for header in self.headers):
            for head in contents.classes:
                types += (part.type for part in head.bases)
                types += (part.type for part in head.fields)
            for found in contents.declarations:
                if found.is_defined or found.name[-1].base in self._uses.anywhere:
                    types += (found.type, *(found.parameters or ()))
        held = _words(text for text in set(types) if not re.search(r"[*&][^>]*$", text))
        aliases = (alias for header in self.headers for alias in header.contents.aliases)
        named = held | self._uses.anywhere
        return held | _words(alias.type for alias in aliases if alias.name[-1].base in named)


def _is_special(export: Signature) -> bool:
    """Whether code can use it without naming it, as a constructor, an operator or a table."""
    return is_constructor_or_destructor(export.name) or not export.name[-1].base.isidentifier()


def _is_plainly_inline(found: Declaration) -> bool:
    return found.is_defined and not (found.annotation or found.instantiation)


def _overloads(declarations: Iterable[Declaration]) -> int:
    return len({(each.parameters, each.qualifiers) for each in declarations})


def _is_plainly_private(member: Declaration) -> bool:
    return member.access == "private" and not member.is_virtual


def _words(texts: Iterable[str]) -> set[str]:
    return set(identifiers_in(" ".join(texts)))


def _type_names(contents: Contents) -> Iterator[Bases]:
    yield from (bases(head.name) for head in contents.classes)
    yield from (bases(enum.name) for enum in contents.enums)
    # A type without a name is known by its typedef.
    yield from (bases(alias.name) for alias in contents.aliases if UNNAMED in alias.type)


def _stray_words(header: Header) -> set[str]:
    """Give the words of a header's code that none of its facts accounts for."""
    contents = header.contents
    texts = [part for name in _type_names(contents) for part in name]
    for found in contents.declarations:
        texts += (*bases(found.name), found.type, *(found.parameters or ()))
    texts += (f"{field.type} {field.name}" for head in contents.classes for field in head.fields)
    texts += (each.name for enum in contents.enums for each in enum.enumerators)
    texts += (f"{alias.type} {alias.name[-1].base}" for alias in contents.aliases)
    return {*header.words.split(), *contents.macros} - _words(texts)


def _indexed(names: Iterable[tuple[Header, Bases]]) -> _Index:
    index: _Index = defaultdict(set)
    for header, name in names:
        index[name[-1]].add((header, name[:-1]))
    return index


def _has(index: _Index, name: Bases) -> bool:
    return any(_homes(index, name))


def _homes(index: _Index, name: Bases) -> Iterator[Header]:
    """List the headers that have this name, in a scope that may be the same."""
    wanted = _fixed_parts(name[:-1])
    for header, scope in index.get(name[-1], ()):
        is_open = header.is_fragment or header.contents.hides_namespaces
        # An option, or another library's macro, may put a namespace around everything.
        if is_open or _fixed_parts(scope) in (wanted, wanted[1:]):
            yield header


def _fixed_parts(scope: Bases) -> Bases:
    return tuple(part for part in scope if not _VARIABLE_SCOPE.fullmatch(part))
