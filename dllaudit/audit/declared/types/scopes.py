"""Finds what a name in a header stands for, by the scopes of C++."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from dllaudit.model.headers import (
    UNNAMED,
    Alias,
    Class,
    Declaration,
    Enum,
    Enumerator,
    Fact,
    Header,
    negated,
)
from dllaudit.names.index import Bases
from dllaudit.names.signature import bases, is_within

# Headers are preprocessed as for x64, with these tests left open.
X64_TESTS = {f"defined({name})" for name in ("_WIN64", "_M_X64", "_M_AMD64")}
DEFAULT_ARGUMENT = "default_argument_"
_UNQUALIFIED = re.compile(r"(?<!::)(?<!:: )\b\w+")


class Instance(NamedTuple):
    """An instantiation of a class template."""

    # Such as `geo::Box<int>`.
    name: str
    head: Class
    # Each parameter, also of the templates around it, and the spelling of its argument.
    arguments: tuple[tuple[str, str], ...]
    outer: "Instance | None" = None
    # A specialization may apply in place of `head`.
    is_doubtful: bool = False

    @property
    def has_defaults(self) -> bool:
        """Whether it leaves out arguments, whose defaults are not recorded."""
        return any(argument.startswith(DEFAULT_ARGUMENT) for _, argument in self.arguments)


class Context(NamedTuple):
    """Where a name is written. One from a linker name has no header."""

    header: Header | None = None
    scope: Bases = ()
    instance: Instance | None = None

    @property
    def arguments(self) -> dict[str, str]:
        return dict(self.instance.arguments) if self.instance else {}

    def substituted(self, text: str) -> str:
        """Put the arguments of templates in place of their parameters."""
        if not (arguments := self.arguments):
            return text
        return _UNQUALIFIED.sub(lambda word: arguments.get(word[0], word[0]), text)


class Entry(NamedTuple):
    """Something that a header gives a name."""

    header: Header
    name: Bases
    fact: Class | Enum | Alias | Declaration | Enumerator
    # An enumerator's enum.
    enum: "Entry | None" = None
    # It is a nested class that is only declared here.
    is_forward: bool = False
    # The instantiation that it is, or is a member of.
    instance: Instance | None = None

    @property
    def around(self) -> Context:
        return Context(self.header, self.name[:-1], self.instance)

    @property
    def inside(self) -> Context:
        return Context(self.header, self.name, self.instance)


class _Table:
    def __init__(self) -> None:
        self._by_leaf: dict[str, dict[Bases, list[Entry]]] = defaultdict(dict)

    def add(self, entry: Entry, name: Bases) -> None:
        self._by_leaf[name[-1]].setdefault(name, []).append(entry)

    def __contains__(self, leaf: str) -> bool:
        return leaf in self._by_leaf

    def ending_in(self, leaf: str) -> dict[Bases, list[Entry]]:
        return self._by_leaf.get(leaf, {})

    def named(self, name: Bases) -> list[Entry]:
        return self.ending_in(name[-1]).get(name, [])


class Scopes:
    """The names of one release's headers, as a build with no options sees them."""

    def __init__(self, headers: Sequence[Header], *, is_x86: bool) -> None:
        self._is_x86 = is_x86
        # Gives the class that a text such as `Box<int>` names. The reader of types sets it.
        self.instantiate: Callable[[str, Context], Entry | None] = lambda text, context: None
        self.types, self.values = _Table(), _Table()
        self.enums: list[Entry] = []
        # The classes that are defined, and are no templates.
        self.classes: list[Entry] = []
        self._headers = headers
        # The name that a typedef gives to a class or enum without one.
        self._typedef_names: dict[tuple[Header, str], Bases] = {}
        self._bases: dict[Entry, list[Entry]] = {}
        self._followed: set[Entry] = set()
        for header in sorted(headers, key=lambda header: header.name):
            self._add(header)

    def _add(self, header: Header) -> None:
        contents = header.contents
        for position, head in enumerate((*contents.classes, *contents.class_heads)):
            is_forward = position >= len(contents.classes)
            if not (is_forward and is_specialized(head)):
                name = bases(head.name)
                self.types.add(entry := Entry(header, name, head, is_forward=is_forward), name)
                if not (is_forward or head.is_template or is_specialized(head)):
                    self.classes.append(entry)
        for enum in contents.enums:
            self.enums.append(entry := Entry(header, bases(enum.name), enum))
            self.types.add(entry, entry.name)
            for each in enum.enumerators:
                one = Entry(header, (*entry.name, each.name), each, entry)
                self.values.add(one, one.name)
                if not enum.is_scoped:
                    self.values.add(one, (*entry.name[:-1], each.name))
        for alias in contents.aliases:
            name = bases(alias.name)
            self.types.add(Entry(header, name, alias), name)
            if alias.type.startswith(UNNAMED):
                self._typedef_names.setdefault((header, alias.type), name)
        for found in contents.declarations:
            if not found.is_qualified and (found.owner is None or found.parameters is None):
                name = bases(found.name)
                is_bare = found.is_c and not found.value
                self.values.add(Entry(header, name, found), name[-1:] if is_bare else name)

    @cached_property
    def macros(self) -> set[str]:
        return {name for header in self._headers for name in header.contents.macros}

    def name_of(self, entry: Entry) -> Bases:
        """Give a type's name, which may be that of its typedef."""
        name = self._typedef_names.get((entry.header, entry.name[-1]), entry.name)
        instance = entry.instance
        return (instance.name, *name[len(instance.head.name) :]) if instance else name

    def options_for(self, fact: Fact, header: Header) -> set[str]:
        """List the tests around a fact that fail where no option is defined."""
        failing = set(fact.condition).intersection(header.contents.options)
        if self._is_x86:
            failing -= set(map(negated, X64_TESTS))
            failing |= X64_TESTS.intersection(fact.condition)
        return failing

    def is_seen(self, member: Fact, owner: Entry) -> bool:
        """Whether a member is there wherever its class or enum is, with no further option."""
        return self.options_for(member, owner.header) <= set(owner.fact.condition)

    def best(self, entries: Sequence[Entry], header: Header | None = None) -> Entry | None:
        """Choose among the meanings of one name, as `header` most likely sees it."""

        def rank(entry: Entry) -> tuple[object, ...]:
            is_near = header is None or entry.header is header
            return (
                entry.is_forward,
                isinstance(entry.fact, Class) and is_specialized(entry.fact),
                len(self.options_for(entry.fact, entry.header)),
                not is_near,
                isinstance(entry.fact, Alias),
                not (header and entry.header.name in header.includes),
                len(entry.header.condition),
            )

        return entries[0] if len(entries) == 1 else min(entries, key=rank, default=None)

    def find_type(self, path: Bases, context: Context, *, is_tagged: bool = False) -> Entry | None:
        """Find a class, enum or typedef. After `struct` and the like, a typedef is not meant."""
        for found in self._candidates(self.types, path, context, may_be_nested=is_tagged):
            if path[-1].startswith(UNNAMED):
                found = [each for each in found if each.header is context.header]
            # `using a::B` and `typedef struct B B` do not stand for themselves.
            found = [each for each in found if each not in self._followed]
            if is_tagged:
                found = [each for each in found if not isinstance(each.fact, Alias)]
            if found:
                return self.best(found, context.header)
        return None

    def find_value(self, path: Bases, context: Context) -> Entry | None:
        found = next(
            filter(None, self._candidates(self.values, path, context, may_be_nested=True)), []
        )
        return self.best(found, context.header)

    def find_member(self, owner: Entry, name: str) -> Entry | None:
        """Find a type that a class has or inherits."""
        found = next(filter(None, self._members(self.types, owner, name)), [])
        return self.best(found, owner.header)

    def _candidates(
        self, table: _Table, path: Bases, context: Context, *, may_be_nested: bool
    ) -> Iterator[list[Entry]]:
        """List the meanings of a name from the innermost scope outwards."""
        known, scope = table.ending_in(path[-1]), context.scope
        if not known:
            return
        for depth in range(len(scope), -1, -1):
            name = scope[:depth] + path
            yield _bound(table.named(name), context.instance)
            outer = _bound(self.types.named(name[:-1]), context.instance) if name[:-1] else []
            if owner := self.best(outer):
                yield from self._members(table, owner, path[-1])
        if len(path) > 1 and (owner := self.through_typedefs(self.find_type(path[:-1], context))):
            yield from self._members(table, owner, path[-1])
        if path[0] == "std":
            return
        # A `using namespace`, an inline namespace or a macro hides a scope. C has no nested ones.
        for name in sorted(known, key=lambda name: (name[:1] != scope[:1], len(name), name)):
            is_nested = len(name) > 1 and bool(self.types.named(name[:-1]))
            if len(name) < len(path):
                header = known[name][0].header
                if not (header.contents.hides_namespaces or header.is_fragment):
                    continue
            elif is_nested and name[-2:] != path[-2:] and not may_be_nested:
                continue
            if is_within(name, path):
                yield _bound(known[name], context.instance)

    def _members(self, table: _Table, owner: Entry, leaf: str) -> Iterator[list[Entry]]:
        """List a class's members of this name, and then those that it inherits."""
        owners = [owner]
        for each in owners:
            yield _bound(table.named((*each.name, leaf)), each.instance)
            owners += (base for base in self._bases_of(each) if base not in owners)

    def _bases_of(self, entry: Entry) -> list[Entry]:
        if entry not in self._bases:
            self._bases[entry] = []
            listed = entry.fact.bases if isinstance(entry.fact, Class) else ()
            # Without arguments, a template's bases that depend on them are unknown.
            if isinstance(entry.fact, Class) and entry.fact.is_template and not entry.instance:
                listed = tuple(base for base in listed if _path(base.type))
            found = (self._scope_spelled(base.type, entry.around) for base in listed)
            self._bases[entry] = list(filter(None, found))
        return self._bases[entry]

    def _scope_spelled(self, text: str, context: Context) -> Entry | None:
        if not (path := _path(text)) or path[0] in context.arguments:
            return self.instantiate(text, context)
        return self.through_typedefs(self.find_type(path, context))

    def through_typedefs(self, entry: Entry | None) -> Entry | None:
        """Give the class, template or enum that a name stands for."""
        if entry is None or not isinstance(entry.fact, Alias):
            return entry
        self._followed.add(entry)
        try:
            return self._scope_spelled(entry.fact.type, entry.around)
        finally:
            self._followed.discard(entry)


def _bound(found: list[Entry], instance: Instance | None) -> list[Entry]:
    """Make the members of a template those of this instantiation, or of one around it."""
    while instance and found:
        head = instance.head.name
        if found[0].name[: len(head)] == bases(head):
            return [
                each._replace(
                    instance=instance, enum=each.enum and each.enum._replace(instance=instance)
                )
                for each in found
                if (each.enum or each).fact.name[: len(head)] == head or is_out_of_line(each.fact)
            ]
        instance = instance.outer
    return found


def is_out_of_line(fact: Fact) -> bool:
    """Whether it is a template's nested class that is defined outside, as `Box<T>::Node`."""
    if not isinstance(fact, Class) or fact.owner is not None or not fact.template_parameters:
        return False
    return is_specialized(fact) and not fact.name[-1].arguments


def is_specialized(head: Class) -> bool:
    """Whether a class is a specialization of a template, or lies in one."""
    return any(part.arguments for part in head.name)


def _path(text: str) -> Bases:
    """Split a plain qualified name. Anything else gives nothing."""
    path = tuple(text.removeprefix(":: ").split(" :: "))
    return path if all(map(str.isidentifier, path)) else ()
