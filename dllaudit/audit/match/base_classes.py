"""A member that a class lacks and its base class has. Exports seldom state who is a base."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from dllaudit.audit.match.near_matches import MOST_NAMESAKES
from dllaudit.audit.match.pool import Pool
from dllaudit.model.paths import shared_start
from dllaudit.names.difference import as_stated_by, outline
from dllaudit.names.index import Bases, NameIndex
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Signature, bases, is_constructor_or_destructor, spell
from dllaudit.names.similarity import copying_kind
from dllaudit.prose import Message

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_BASE_WORDS = {"base", "abstract", "basic", "common", "interface", "i"}
# A class with several bases has a table for each: `??_7Derived@@6BBase@@@`.
_TABLE_FOR_BASE = re.compile(r"\?\?_[78].*?@[67]B(?:\?\$)?([^@]+)@")

# The evidence that one class is a base of another, weakest first.
_POSSIBLE, _SHARES_VIRTUALS, _LOOKS_LIKE_A_BASE, _NAMED_ALIKE, _RECORDED, _STATED = range(1, 7)


class InBase(NamedTuple):
    """The linker name of the member in the base class, and how sure that is, in words."""

    name: str
    summary: Message


class _Class(NamedTuple):
    """What the exports show of a class."""

    has_members: bool
    # It has a constructor, a destructor, an assignment or a table.
    is_whole: bool
    has_table: bool
    has_protected_constructor: bool
    stated_bases: set[str]
    virtuals: dict[tuple[str, ...], str]


class BaseClasses:
    """Works out which classes of a pool are bases of which, from RTTI or else from names."""

    def __init__(self, pool: Pool) -> None:
        self.index, self.modules = pool.index, pool.modules
        self._recorded_bases = cache(self._read_rtti)
        self._class = cache(self._read_class)

    def moved_member(self, wanted: Signature, fresh: NameIndex | None = None) -> InBase | None:
        """Find the member in a base class: among `fresh`, if an earlier build shows what is new."""
        if not wanted.scope or is_constructor_or_destructor(wanted.name):
            return None
        if wanted.convention and not wanted.access:
            return None
        namesakes = (fresh or self.index).with_leaf(wanted.name[-1].base)
        if len(namesakes) > MOST_NAMESAKES:
            return None
        same = [name for name in namesakes if _is_same_member(wanted, signature_of(name))]
        found = self._likeliest(wanted, same, _POSSIBLE if fresh else _SHARES_VIRTUALS)
        if found is None:
            return None
        name, evidence = found
        derived, base = spell(wanted.scope), spell(signature_of(name).scope)
        wording = "probably moved from `{derived}` to its base class `{base}`"
        if evidence == _POSSIBLE:
            wording = "probably moved from `{derived}` to `{base}`, if that is its base class"
        # Without an earlier build, the class may just as well declare a namesake of its own.
        elif evidence == _STATED or (evidence == _RECORDED and fresh):
            wording = "moved from `{derived}` to its base class `{base}`"
        return InBase(name, Message(wording, derived=derived, base=base))

    def inherited_constructor(self, wanted: Signature) -> InBase | None:
        """Find the constructor in a base. Default, copy and move ones are never inherited."""
        if not is_constructor_or_destructor(wanted.name) or not wanted.parameters:
            return None
        if copying_kind(wanted):
            return None
        same = [
            name
            for identifier in self._likely_base_names(bases(wanted.scope))
            for name in self.index.with_innermost_scope(identifier)
            if name.startswith("??0") and _is_same_form(wanted, signature_of(name))
        ]
        found = self._likeliest(wanted, same, _SHARES_VIRTUALS)
        if found is None:
            return None
        base = spell(signature_of(found[0]).scope)
        return InBase(
            found[0], Message("probably a constructor inherited from `{base}`", base=base)
        )

    def _likely_base_names(self, scope: Bases) -> list[str]:
        own = self._class(scope)
        if not own.has_members:
            return []
        words = _words(scope[-1])
        alike = [name for name in self.index.innermost_scopes if _is_named_as_base(name, words)]
        partners = (partner[-1] for partner in self._sharing_virtuals(scope))
        return sorted({*own.stated_bases, *alike, *partners})

    def _likeliest(self, wanted: Signature, names: list[str], least: int) -> tuple[str, int] | None:
        scope = bases(wanted.scope)
        if not names or not self._class(scope).has_members:
            return None
        ranked: dict[tuple[int, int], dict[Bases, str]] = defaultdict(dict)
        for name in sorted(names):
            base = bases(signature_of(name).scope)
            if (evidence := self._evidence(scope, base)) >= least:
                ranked[evidence, shared_start(scope[:-1], base[:-1])].setdefault(base, name)
        if not ranked:
            return None
        best = max(ranked)
        name, *equals = ranked[best].values()
        # A constructor may come down a chain of bases. For a member, a tie means namesakes.
        if equals and not is_constructor_or_destructor(wanted.name):
            return None
        return min([name, *equals], key=len), best[0]

    def _evidence(self, scope: Bases, base: Bases) -> int:
        if base == scope:
            return 0
        derived, parent = self._class(scope), self._class(base)
        if base[-1] in derived.stated_bases:
            return _STATED
        if (recorded := self._recorded_bases(scope)) is not None:
            return _RECORDED if any(_is_key_of(base, key) for key in recorded) else 0
        # A class inherits its base's table, and no class is a base of its own base.
        if parent.has_table and derived.is_whole and not (derived.has_table or derived.virtuals):
            return 0
        if scope[-1] in parent.stated_bases or _is_named_as_base(scope[-1], _words(base[-1])):
            return 0
        if base[:-1][:1] != scope[:-1][:1]:
            return 0
        if _is_named_as_base(base[-1], _words(scope[-1])):
            return _NAMED_ALIKE
        if not parent.is_whole or base[-1] == scope[-1]:
            return 0
        if parent.has_protected_constructor or _BASE_WORDS.intersection(_words(base[-1])):
            is_akin = derived.virtuals.keys() & parent.virtuals.keys() or base[:-1] == scope[:-1]
            return _LOOKS_LIKE_A_BASE if is_akin else _POSSIBLE
        return _SHARES_VIRTUALS if base in self._sharing_virtuals(scope) else _POSSIBLE

    def _read_rtti(self, scope: Bases) -> list[str] | None:
        """List the keys of all its bases. None for a class without RTTI."""
        key = _key(scope)
        for module in self.modules:
            if module.classes is not None and key in module.classes:
                return list(module.classes.bases_of(key))
        return None

    def _sharing_virtuals(self, scope: Bases) -> set[Bases]:
        """Find each class that alone shares one of its virtual methods. More may be siblings."""
        partners: set[Bases] = set()
        for name in self._class(scope).virtuals.values():
            own = signature_of(name)
            namesakes = self.index.with_leaf(own.name[-1].base)
            if len(namesakes) <= MOST_NAMESAKES:
                others = [s for s in map(signature_of, namesakes) if _is_same_member(own, s)]
                if len(others) == 1 and others[0].storage == "virtual":
                    partners.add(bases(others[0].scope))
        return partners

    def _read_class(self, scope: Bases) -> _Class:
        names = list(self.index.in_scope(scope))
        members = {name: s for name in names if (s := signature_of(name)).access}
        has_table = any(name.startswith("??_7") for name in names)
        return _Class(
            has_members=bool(members) or has_table,
            is_whole=has_table or any(name.startswith(("??0", "??1", "??4")) for name in names),
            has_table=has_table,
            has_protected_constructor=any(
                s.access == "protected" and is_constructor_or_destructor(s.name)
                for s in members.values()
            ),
            stated_bases={found[1] for name in names if (found := _TABLE_FOR_BASE.match(name))},
            virtuals={
                (s.name[-1].base, *outline(s)[1:]): name
                for name, s in members.items()
                if s.storage == "virtual" and not is_constructor_or_destructor(s.name)
            },
        )


def _key(scope: Bases) -> str:
    return "@".join(reversed(scope)) + "@@"


def _is_key_of(scope: Bases, key: str) -> bool:
    """Whether an RTTI key names the scope, whatever its template arguments."""
    if re.fullmatch(r"(?:[A-Za-z_]\w*@)+@", key):
        return key == _key(scope)
    return key.removeprefix("?$").startswith(f"{scope[-1]}@")


def _is_same_form(wanted: Signature, export: Signature) -> bool:
    if wanted.parameters is None and not wanted.type:
        return True
    return outline(wanted)[1:] == outline(as_stated_by(wanted, export))[1:]


def _is_same_member(wanted: Signature, export: Signature) -> bool:
    return (
        bool(export.access)
        and export.name[-1] == wanted.name[-1]
        and bases(export.scope) != bases(wanted.scope)
        and (not wanted.access or (wanted.storage == "static") == (export.storage == "static"))
        and _is_same_form(wanted, export)
    )


@cache
def _words(identifier: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(identifier))


def _is_named_as_base(identifier: str, derived: tuple[str, ...]) -> bool:
    """Whether it is named like a base, as `Error` and `ErrorBase` are for `RangeError`."""
    words = _words(identifier)
    stem = tuple(word for word in words if word not in _BASE_WORDS)
    return bool(stem) and words != derived and derived[-len(stem) :] == stem
