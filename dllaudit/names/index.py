"""Finds the names that a selector asks for, among tens of thousands, demangling only a handful.

Every identifier of a name stands verbatim in its linker name, and the last one stands first.
Likewise a wildcard's literal pieces all stand in any name that it matches. So the indexes can
return every match and a few others, and `matches` decides.
"""

import glob
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import TypeVar

from dllaudit.grouping import grouped
from dllaudit.names.demangle import is_gnu
from dllaudit.names.linker_name import signature_of, sketch_of
from dllaudit.names.selector import Selector, has_wildcard
from dllaudit.names.signature import Language, Name, Signature, bases, is_constructor_or_destructor
from dllaudit.names.tokens import WILDCARD

_Value = TypeVar("_Value")

_WORD = re.compile(r"[^:]+")
# Longer keys would tell hardly any more names apart, and a very long word would fill the memory.
_KEY_LENGTH = 100
_NARROW_ENOUGH = 8


def _spelled(path: Sequence[str]) -> str:
    """Join a path with a colon at each end, so that every word is bounded alike."""
    return f":{'::'.join(path)}:"


def _starting_with(entries: list[tuple[str, _Value]], text: str) -> range:
    key = text[:_KEY_LENGTH]
    return range(bisect_left(entries, (key,)), bisect_left(entries, (f"{key}\U0010ffff",)))


class SortedNames:
    """Linker names, to be searched by their beginning."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = sorted(names)

    def starting_with(self, prefix: str) -> list[str]:
        start = bisect_left(self._names, prefix)
        return self._names[start : bisect_left(self._names, f"{prefix}\U0010ffff", start)]

    def has(self, prefix: str) -> bool:
        return bool(self.starting_with(prefix))


class PathIndex:
    """Many qualified names, to be asked with one wildcard at a time."""

    def __init__(self, paths: Iterable[Sequence[str]]) -> None:
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, path in enumerate(paths):
            self._positions[_spelled(path)].append(position)

    @cached_property
    def _from_each_word(self) -> list[tuple[str, str]]:
        return sorted(
            (text[word.start() : word.start() + _KEY_LENGTH], text)
            for text in self._positions
            for word in _WORD.finditer(text)
        )

    @cached_property
    def _with_word(self) -> dict[str, list[str]]:
        texts = defaultdict(list)
        for text in self._positions:
            for word in _WORD.findall(text):
                texts[f"{word}:"].append(text)
        return texts

    @cached_property
    def _from_each_letter(self) -> list[tuple[str, str]]:
        """Each suffix of each word. It is large, and only a piece such as `*_impl` needs it."""
        return sorted(
            (word[at : at + _KEY_LENGTH], word)
            for word in self._with_word
            for at in range(len(word) - 1)
        )

    def fitting(self, wildcard: Sequence[str]) -> list[int]:
        """The positions of the names that hold its rarest piece, in ascending order."""
        pieces = [piece.partition(":") for piece in _spelled(wildcard).split(WILDCARD)]
        bounded = filter(None, (rest.lstrip(":") for _, _, rest in pieces))
        spans = [_starting_with(self._from_each_word, piece) for piece in bounded]
        count = min(map(len, spans), default=len(self._positions))
        texts: Iterable[str] = self._positions
        if spans:
            texts = (self._from_each_word[at][1] for at in min(spans, key=len))
        for start, colon, _ in pieces:
            if start and count > _NARROW_ENOUGH:
                fewer = list(islice(self._holding(start + colon), count))
                if len(fewer) < count:
                    texts, count = fewer, len(fewer)
        return sorted({position for text in texts for position in self._positions[text]})

    def _holding(self, fragment: str) -> Iterable[str]:
        words = (
            self._from_each_letter[at][1] for at in _starting_with(self._from_each_letter, fragment)
        )
        return chain.from_iterable(self._with_word[word] for word in words)


class WildcardIndex:
    """Many wildcards, to be asked with one qualified name at a time."""

    def __init__(self, wildcards: Iterable[Sequence[str]]) -> None:
        pieces = [_spelled(wildcard).split(WILDCARD) for wildcard in wildcards]
        counts = Counter(chain.from_iterable(pieces))
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, own in enumerate(pieces):
            # A lone colon is in every name, however few wildcards have it.
            rarest = min(own, key=lambda piece: (not piece.strip(":"), counts[piece], -len(piece)))
            self._positions[rarest].append(position)
        self._lengths = set(map(len, self._positions))

    def fitting(self, path: Sequence[str]) -> list[int]:
        """The positions of the wildcards whose rarest piece it holds, in ascending order."""
        text = _spelled(path)
        parts = {text[at : at + n] for n in self._lengths for at in range(len(text) - n + 1)}
        return sorted(chain.from_iterable(self._positions.get(part, ()) for part in parts))


_TYPE_TOKEN = re.compile(r"[\w$]+(?:::[\w$]+)*|\S")
_ARRAY = re.compile(r"\[\w*\]$")


def matches(pattern: Signature, export: Signature, language: Language | None = None) -> bool:
    """Whether an exported signature is one that a selector's pattern asks for."""
    if not _name_matches(pattern, export.name) or language not in (None, export.language):
        return False
    # A C name records no types, so there is nothing more to compare.
    return export.language == "c" or _form_matches(pattern, export)


def _name_matches(pattern: Signature, name: Name) -> bool:
    if whole := _whole_glob(pattern.name):
        return fnmatchcase("::".join(bases(name)), whole) and all(
            any(
                fnmatchcase(part.base, _glob(wanted.base))
                and _same_type(wanted.arguments, part.arguments, name)
                for part in name
            )
            for wanted in pattern.name
            if wanted.arguments
        )
    return len(pattern.name) == len(name) and all(
        wanted.base == part.base
        and (not wanted.arguments or _same_type(wanted.arguments, part.arguments, name))
        for wanted, part in zip(pattern.name, name, strict=True)
    )


@lru_cache(256)
def _whole_glob(name: Name) -> str | None:
    """The name as a glob, or None without a wildcard. Cached, as one meets many names in a row."""
    text = "::".join(bases(name))
    return _glob(text) if WILDCARD in text else None


def _glob(text: str) -> str:
    return glob.escape(text).replace(WILDCARD, "*")


def _form_matches(pattern: Signature, export: Signature) -> bool:
    if export.language == "msvc":
        stated = [(pattern.access, export.access), (pattern.convention, export.convention)]
        # A linker that names the access would also have said `static` or `virtual`.
        if pattern.storage or (pattern.access and pattern.convention):
            stated.append((pattern.storage or "none", export.storage or "none"))
        if any(wanted and wanted != found for wanted, found in stated):
            return False
    comparable_type = pattern.type and (export.type or export.language == "msvc")
    if pattern.parameters is None:
        return not comparable_type or (
            export.parameters is None
            and _same_type(_decayed(pattern.type), _decayed(export.type), export.name)
        )
    return (
        export.parameters is not None
        and len(pattern.parameters) == len(export.parameters)
        and pattern.qualifiers == export.qualifiers
        and (not comparable_type or _same_type(pattern.type, export.type, export.name))
        and all(
            same_parameter(wanted, found, export.name)
            for wanted, found in zip(pattern.parameters, export.parameters, strict=True)
        )
    )


def same_parameter(wanted: str, found: str, owner: Name) -> bool:
    """Whether two parameters match. `int*` selects `int* const` too, which encodes `int[]`."""
    return _same_type(wanted, found, owner) or _same_type(f"{wanted} const", found, owner)


def _decayed(variable_type: str) -> str:
    """Make an array's type a pointer, and drop a trailing `const`."""
    # MSVC encodes an array as a pointer, and linkers disagree on that pointer's const.
    return _ARRAY.sub("*", variable_type).removesuffix(" const")


def _same_type(wanted: str, found: str, owner: Name) -> bool:
    """Whether two types match. As in a header, one may omit scopes that it shares with `owner`."""
    if wanted == found:
        return True
    wanted_tokens, found_tokens = _TYPE_TOKEN.findall(wanted), _TYPE_TOKEN.findall(found)
    if len(wanted_tokens) != len(found_tokens):
        return False
    scopes = ["::".join(bases(owner[:depth])) for depth in range(1, len(owner))]
    return all(
        short == full or any(f"{scope}::{short}" == full for scope in scopes)
        for short, full in zip(wanted_tokens, found_tokens, strict=True)
    )


Bases = tuple[str, ...]

_IDENTIFIER = re.compile(r"[\w$]+")
_INNERMOST_SCOPE = re.compile(r"\?(?:\?_{0,2}[0-9A-Z]|[^?@]+@)(?:\?\$)?([^?@]+)@")
# Constructors, operators and compiler-made names have a code where others have an identifier.
_SPECIAL = ""
_CODED = re.compile(r"\?\?(?:\$\?)?[^$01]")
# After this many scans of a bucket, parsing all of it is the cheaper way on.
_SCANS_BEFORE_INDEXING = 64
# Sorting all names into buckets costs as much as several scans of them.
_LOOKUPS_BEFORE_BUCKETS = 3
_FEW = 200
# Parsing every name costs as much as this many scans.
_WILDCARDS_BEFORE_PARSING = 200


def containing(names: Iterable[str], fragments: Iterable[str]) -> list[str]:
    """The names that could hold all these identifiers. GNU abbreviates, so its names stay."""
    kept = list(names)
    for fragment in sorted(set(fragments), key=len, reverse=True):
        # The comparison is the quickest way past MSVC's names, which start with `?`.
        kept = [name for name in kept if fragment in name or (name > "_" and is_gnu(name))]
    return kept


def identifiers_in(text: str) -> list[str]:
    return _IDENTIFIER.findall(text)


def _identifiers(path: Bases) -> list[str]:
    spelled = [base for base in path if not base.startswith(("`", "operator"))]
    return identifiers_in(" ".join(spelled))


def _leaf_key(path: Bases) -> str:
    return path[-1] if _IDENTIFIER.fullmatch(path[-1]) else _SPECIAL


class _Buckets:
    """Names under a cheap key, and under an exact one once a bucket is in demand."""

    def __init__(self, names: dict[str, list[str]], exact_key: Callable[[str], Bases]) -> None:
        self.names = names
        self.exact_key = exact_key
        self.scans: dict[str, int] = defaultdict(int)
        self.indexed: dict[str, dict[Bases, list[str]]] = {}

    def look_up(self, key: str, path: Bases) -> Iterator[str]:
        if key not in self.names:
            return iter(())
        self.scans[key] += 1
        if self.scans[key] <= _SCANS_BEFORE_INDEXING:
            candidates = containing(self.names[key], _identifiers(path))
            return (name for name in candidates if self.exact_key(name) == path)
        if key not in self.indexed:
            self.indexed[key] = grouped(self.names[key], self.exact_key)
        return iter(self.indexed[key].get(path, ()))


class NameIndex:
    """Looks linker names up by what they declare. It builds each index once that pays off."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = names
        self._lookups = self._wildcards = 0

    @cached_property
    def _by_leaf(self) -> _Buckets:
        buckets = defaultdict(list)
        for name in self.names:
            if name[:1] != "?":
                key = name if name.isidentifier() and not is_gnu(name) else None
                buckets[key or _leaf_key(bases(signature_of(name).name))].append(name)
            elif name[1:2] != "?":
                buckets[name[1 : name.find("@")]].append(name)
            elif name[2:3] == "$" and name[3:4] != "?":
                buckets[name[3 : name.find("@")]].append(name)
            else:
                buckets[_SPECIAL].append(name)
        return _Buckets(dict(buckets), lambda name: bases(sketch_of(name).name))

    @cached_property
    def _by_scope(self) -> _Buckets:
        buckets = defaultdict(list)
        for name in self.names:
            if found := _INNERMOST_SCOPE.match(name):
                buckets[found[1]].append(name)
        return _Buckets(dict(buckets), lambda name: bases(sketch_of(name).scope))

    @property
    def leaves(self) -> Collection[str]:
        """The last identifiers of the names."""
        return self._by_leaf.names.keys()

    @property
    def innermost_scopes(self) -> Collection[str]:
        return self._by_scope.names.keys()

    def with_leaf(self, leaf: str) -> list[str]:
        return self._by_leaf.names.get(leaf, [])

    def with_innermost_scope(self, identifier: str) -> list[str]:
        return self._by_scope.names.get(identifier, [])

    def named(self, wanted: Signature) -> list[str]:
        """Every form and instantiation of this qualified name."""
        path = bases(wanted.name)
        self._lookups += 1
        if self._lookups <= _LOOKUPS_BEFORE_BUCKETS:
            candidates = containing(self.names, _identifiers(path))
            if len(candidates) > _FEW:
                starts = (f"?{path[-1]}@", "??")
                candidates = [n for n in candidates if n.startswith(starts) or n[:1] != "?"]
            if len(candidates) <= _FEW:
                return [name for name in candidates if bases(signature_of(name).name) == path]
        keys = {_leaf_key(path)}
        if is_constructor_or_destructor(wanted.name):
            keys.add(_SPECIAL)
        return [name for key in sorted(keys) for name in self._by_leaf.look_up(key, path)]

    def in_scope(self, scope: Bases) -> Iterator[str]:
        """MSVC names directly in this class or namespace, function templates apart."""
        return self._by_scope.look_up(scope[-1], scope)

    @cached_property
    def _in_order(self) -> list[str]:
        return list(self.names)

    @cached_property
    def _paths(self) -> PathIndex:
        return PathIndex(bases(signature_of(name).name) for name in self._in_order)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self._in_order)}

    def _fitting_wildcard(self, path: Bases) -> list[str]:
        """The names that may match a wildcard, in their own order whichever index is used."""
        self._wildcards += 1
        if self._wildcards > _WILDCARDS_BEFORE_PARSING:
            return [self._in_order[position] for position in self._paths.fitting(path)]
        if self._wildcards > _LOOKUPS_BEFORE_BUCKETS and path[-1].isidentifier():
            # A constructor has its class's identifier for a leaf, and a code in its linker name.
            pool = chain(self.with_leaf(path[-1]), self.with_leaf(_SPECIAL))
            return sorted(containing(pool, _identifiers(path)), key=self._positions.__getitem__)
        if WILDCARD not in path[-1]:
            return containing(self.names, _identifiers(path))
        # `op*` fits `operator=`, whose linker name has a code in place of these letters.
        in_scope = containing(self.names, _identifiers(path[:-1]))
        spelled = set(containing(in_scope, _identifiers(path[-1:])))
        return [name for name in in_scope if name in spelled or _CODED.match(name)]

    def select(self, selector: Selector) -> list[str]:
        """List the names that a selector asks for."""
        if not selector.patterns:
            name = selector.linker_name
            return [name] if name is not None and name in self.names else []
        if linux := selector.linux:
            namesakes = self.named(linux.signature)
            return [name for name in namesakes if linux.is_exported_as(signature_of(name))]
        found: dict[str, None] = {}
        for pattern in selector.patterns:
            if has_wildcard(pattern):
                candidates = self._fitting_wildcard(bases(pattern.name))
            else:
                candidates = self.named(pattern)
            parse = sketch_of if pattern == Signature(pattern.name) else signature_of
            for name in candidates:
                if matches(pattern, parse(name), selector.language):
                    found[name] = None
        return list(found)
