"""Which exports are the needed symbol in another form or place, and not a mere namesake."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache

from dllaudit.audit.match.pool import Pool
from dllaudit.model.module import Module
from dllaudit.names.difference import as_stated_by, distance, outline, without_scopes
from dllaudit.names.index import Bases, NameIndex, containing
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import Component, Signature, bases, is_within

# Among more namesakes than this, no guess would be worth offering.
MOST_NAMESAKES = 256
_DISTINCTIVE_LENGTH = 12
_MOST_COMPARED = 16


def by_likeness(wanted: Signature, names: Iterable[str]) -> list[str]:
    """Sort linker names, the nearest to a signature first. Of many, only the nearest stay."""
    names = sorted(names)
    if len(names) > _MOST_COMPARED:
        nearest = nearest_texts(",".join(shape(wanted)), sorted(set(map(_spelled_shape, names))))
        names = [name for name in names if _spelled_shape(name) in nearest]
    if len(names) > 1:
        names.sort(key=lambda name: distance(wanted, signature_of(name)))
    return names


@lru_cache(1 << 16)
def _spelled_shape(name: str) -> str:
    return ",".join(shape(signature_of(name)))


def nearest_texts(text: str, choices: list[str]) -> list[str]:
    """Pick the sorted choices that are most like a text. Of very many, only neighbours count."""
    from rapidfuzz import fuzz, process

    choices = _around(choices, bisect_left(choices, text))
    found = process.extract(text, choices, scorer=fuzz.ratio, limit=_MOST_COMPARED)
    return [choice for choice, _, _ in found]


def _around(items: list[str], at: int) -> list[str]:
    start = max(min(at - MOST_NAMESAKES // 2, len(items) - MOST_NAMESAKES), 0)
    return items[start : start + MOST_NAMESAKES]


class Family:
    """The exports of one qualified name in some DLLs."""

    def __init__(self, stem: Signature, pool: Pool) -> None:
        self.owners: dict[str, Module] = {
            name: module
            for name in other_forms(stem, pool.index)
            for module in reversed(pool.holders(name))
            if module.is_exported(module.by_link_name[name])
        }
        self._instantiations: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in sorted(self.owners, key=_spelled_shape):
            self._instantiations[_bare_arguments(signature_of(name))].append(name)

    @cached_property
    def by_arguments(self) -> dict[str, str]:
        """One export for each list of template arguments."""
        return {outline(signature_of(name))[0]: name for name in sorted(self.owners, reverse=True)}

    @cached_property
    def arguments(self) -> list[str]:
        return sorted(self.by_arguments)

    def forms_of(self, wanted: Signature) -> list[str]:
        """List the exports with its template arguments, whatever their types' namespaces."""
        stated = _bare_arguments(wanted)
        if stated in self._instantiations:
            names = self._instantiations[stated]
            return _around(names, bisect_left(names, ",".join(shape(wanted)), key=_spelled_shape))
        if self._is_fully_stated(stated):
            return []
        return [
            name
            for arguments, names in self._instantiations.items()
            if len(arguments) != len(stated)
            or all(a in ("", b) for a, b in zip(stated, arguments, strict=True))
            for name in names
        ]

    def _is_fully_stated(self, stated: tuple[str, ...]) -> bool:
        first = next(iter(self._instantiations), ())
        return any(stated) and list(map(bool, stated)) == list(map(bool, first))


def _bare_arguments(signature: Signature) -> tuple[str, ...]:
    return tuple([without_scopes(component.arguments) for component in signature.name])


def other_forms(wanted: Signature, index: NameIndex) -> list[str]:
    """List the exports of the same qualified name, in any form, linkage or instantiation."""
    found = index.named(wanted)
    leaf = wanted.name[-1].base
    if wanted.language == "c":
        # C linkage drops the namespace, and x86 adds an underscore.
        spellings = dict.fromkeys([f"_{leaf}", leaf.removeprefix("_")])
        bare = [wanted._replace(name=(Component(spelling),)) for spelling in spellings]
        found = found or [name for form in bare for name in index.named(form)]
        namesakes = index.with_leaf(leaf)
        if not found and len(namesakes) == 1 and not signature_of(namesakes[0]).access:
            return namesakes if len(leaf) >= _DISTINCTIVE_LENGTH else []
    elif not found and wanted.convention and not wanted.access:
        return [name for name in index.with_leaf(leaf) if signature_of(name).language == "c"]
    return found


def relocated(
    wanted: Signature, index: NameIndex, scope_exists: Callable[[Bases], bool]
) -> list[str]:
    """List the exports that are probably this very symbol, in another namespace."""
    if wanted.language == "c":
        return []
    scope = bases(wanted.scope)
    namesakes = index.with_leaf(wanted.name[-1].base)
    if scope and not 0 < len(namesakes) <= MOST_NAMESAKES:
        namesakes = index.with_innermost_scope(scope[-1])
    if len(namesakes) > MOST_NAMESAKES:
        return []
    if scope and _is_instance_member(wanted) and scope[-1].isidentifier():
        # It moves only with its class, so no other class's method need be demangled.
        namesakes = containing(namesakes, scope[-1:])
    ranked: dict[int, list[str]] = {}
    for name in namesakes:
        if rank := _relation(wanted, signature_of(name), scope_exists):
            ranked.setdefault(rank, []).append(name)
    best = ranked[max(ranked)] if ranked else []
    # One of several equally good places is no more than a namesake.
    return best if len({bases(signature_of(name).scope) for name in best}) == 1 else []


def _relation(wanted: Signature, export: Signature, scope_exists: Callable[[Bases], bool]) -> int:
    """Rank the evidence that the symbol moved to this export. It is 0 for a namesake."""
    if wanted.name[-1].base != export.name[-1].base or export.language == "c":
        return 0
    has_signature = wanted.parameters is not None or bool(wanted.type)
    rank = _nearness(wanted, export, has_signature, scope_exists)
    # Last, as it costs the most and a common name has hundreds of namesakes.
    if rank and has_signature and shape(wanted) != shape(as_stated_by(wanted, export)):
        return 0
    return rank


def _nearness(
    wanted: Signature, export: Signature, has_signature: bool, scope_exists: Callable[[Bases], bool]
) -> int:
    old, new = bases(wanted.scope), bases(export.scope)
    if old == new:
        return 0
    same_root = old[:1] == new[:1]
    if _is_instance_member(wanted) or _is_instance_member(export):
        is_member_too = _is_instance_member(export) and (wanted.access or not wanted.convention)
        if not is_member_too or old[-1:] != new[-1:] or scope_exists(old):
            return 0
        return 2 if is_within(old, new) else int(same_root or has_signature)
    if not export.access and not wanted.access and is_within(old, new):
        return 2
    if old and new and same_root and (old[-1] in new[-1] or new[-1] in old[-1]):
        return 2
    if (wanted.access or export.access) and (old[-1:] != new[-1:] or scope_exists(old)):
        return 0
    is_distinctive = len(wanted.name[-1].base) >= _DISTINCTIVE_LENGTH
    if has_signature:
        return int(same_root or is_distinctive or not scope_exists(old))
    return int(same_root and is_distinctive)


def shape(signature: Signature) -> tuple[str, ...]:
    """Outline a signature without the namespaces of its types."""
    return tuple(map(without_scopes, outline(signature)))


def _is_instance_member(signature: Signature) -> bool:
    return bool(signature.access) and signature.storage != "static"
