"""Finds the declaration of a symbol, and the exports of a declaration."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import cycle
from typing import NamedTuple

from msgspec.structs import replace

from dllaudit.audit.declared.classes import Classes
from dllaudit.audit.declared.entities import Entity, Site, entities_of, path_of
from dllaudit.audit.declared.overloads import Fit, Overloads
from dllaudit.audit.declared.uses import Uses
from dllaudit.grouping import grouped
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build
from dllaudit.model.headers import Declaration, Header
from dllaudit.names.index import Bases
from dllaudit.names.linker_name import gnu_name_alone, parse_linker_name, plain_sketch, signature_of
from dllaudit.names.signature import Component, Name, Signature, bases, is_within
from dllaudit.names.tokens import WILDCARD


class Exported(NamedTuple):
    """Which of a build's exports the headers declare."""

    # By the entity that each belongs to.
    symbols: dict[Entity, list[Symbol]]
    # Those that an export fits as well as it fits another, with too few exports for them all.
    uncertain: set[Entity]


class Declarations:
    """All that a library's headers declare."""

    def __init__(
        self, headers: Sequence[Header], types: Mapping[str, str], machine: str = "x64"
    ) -> None:
        """`types` are the typedefs that manifests state."""
        self.headers, self.machine = headers, machine
        self.overloads = Overloads(headers, types, machine)
        self.classes = Classes(headers)
        self.exported = cache(self._exported)
        self.definition_tests_off = cache(self._definition_tests_off)
        self.annotation = cache(self._annotation)
        self._entities: dict[Bases, list[Entity]] = {}

    @cached_property
    def _sites(self) -> dict[Bases, list[Site]]:
        """The declarations by qualified name. That of a C function is bare in any namespace."""
        sites: dict[Bases, list[Site]] = defaultdict(list)
        outside = []
        for header in self.headers:
            for found in header.contents.declarations:
                if found.parameters is None and found.type in self.overloads.aliases:
                    found = self._as_function(found)
                is_in_fragment = header.is_fragment and found.is_defined and found.owner is None
                if found.is_qualified or is_in_fragment:
                    outside.append(Site(header, found))
                else:
                    sites[path_of(found)].append(Site(header, found))
        by_ending = grouped(sites, lambda name: name[-2:])
        if any(len(site.declaration.name) == 1 for site in outside):
            by_ending |= grouped(sites, lambda name: name[-1:])
        for site in map(self._through_typedef, outside):
            # Its scope may be written through a `using`, or without an inline namespace. A header
            # that is included within a namespace lacks that.
            name = path_of(site.declaration)
            namesakes = [] if name in sites else by_ending.get(name[-2:], [])
            near = [other for other in namesakes if is_within(name, other)] or namesakes
            sites[near[0] if near else name].append(site)
        return dict(sites)

    def _as_function(self, found: Declaration) -> Declaration:
        """Make a function of what looks like a variable, if its type is a function's typedef."""
        parameters = self.overloads.parameters_behind(found.type)
        if parameters is None:
            return found
        return replace(found, type="", parameters=parameters, is_defined=found.says_inline)

    def _through_typedef(self, site: Site) -> Site:
        """Give a member its class's name where a typedef stands for that, as in `IntBox::get`."""
        *scope, leaf = site.declaration.name
        owner = scope and self.overloads.class_behind(scope[-1].base)
        if not owner:
            return site
        return Site(site.header, replace(site.declaration, name=(*scope[:-1], owner, leaf)))

    @cached_property
    def _with_hidden_scopes(self) -> dict[Bases, list[Bases]]:
        """The names to which an unknown macro may add a namespace, by their last parts."""
        names = defaultdict(list)
        for name, (site, *_) in self._sites.items():
            # Another library's template, which is specialized here, may be in an inline namespace.
            is_special = any(part.arguments[:1] == "<" for part in site.declaration.name[-2:])
            if is_special or site.header.contents.hides_namespaces or site.header.is_fragment:
                names[name[-1:] if site.owner is None else name[-2:]].append(name)
        return names

    @cached_property
    def _before_renaming(self) -> dict[str, str]:
        """For each name that an option would give to a declaration, the name as it is written."""
        return {new: old for each in self.headers for old, new in each.contents.renames.items()}

    def _own(self, name: Bases) -> list[Entity]:
        if name not in self._entities:
            self._entities[name] = entities_of(self._sites[name], self.overloads)
        return self._entities[name]

    def __iter__(self) -> Iterator[Entity]:
        return (entity for name in self._sites for entity in self._own(name))

    @property
    def names(self) -> Iterable[Bases]:
        return self._sites.keys()

    def named(self, name: Bases) -> list[Entity]:
        """List the overloads of a qualified name."""
        if name in self._sites:
            return self._own(name)
        if (plain := (*name[:-1], self._before_renaming.get(name[-1], ""))) in self._sites:
            return self._own(plain)
        endings = dict.fromkeys([name[-2:], name[-1:]])
        shorter = (n for ending in endings for n in self._with_hidden_scopes.get(ending, ()))
        fitting = [n for n in shorter if len(n) < len(name) and is_within(n, name)]
        return self._own(max(fitting, key=len)) if fitting else []

    def locate(self, wanted: Signature) -> list[Entity]:
        """List the best fits. More than one means that the headers leave it open."""
        name = bases(wanted.name)
        if WILDCARD in "".join(name):
            return []
        # x86 puts an underscore before the name of a `__cdecl` C function or variable.
        if self.machine == "x86" and wanted.language == "c" and not wanted.convention:
            plain = wanted._replace(name=(Component(name[-1].removeprefix("_")),))
            if found := self.best(self.named(bases(plain.name)), plain):
                return found
        return self.best(self.named(name), wanted)

    def best(self, entities: Iterable[Entity], wanted: Signature) -> list[Entity]:
        ranked = defaultdict(list)
        is_template = wanted.name[-1].arguments[:1] == "<"
        # A selector may leave out template arguments. A linker name never does.
        may_differ = not (wanted.convention or is_template or wanted.language == "gnu")
        for entity in entities:
            first, owner = entity.declaration, entity.owner
            fits = self.overloads.fits(first, owner and owner.head, wanted)
            if Fit.NO not in fits and (may_differ or _is_template(first) == is_template):
                # A template fits all that its specializations and instantiations do.
                is_special = first.is_template and not first.own_parameters
                is_special |= first.instantiation is not None
                in_name = (
                    self.overloads.fits(first, None, Signature(wanted.name)) if is_special else []
                )
                is_sure = Fit.POSSIBLE not in fits
                rank = (
                    first.is_c and wanted.language == "c",
                    is_special,
                    in_name.count(Fit.EXACT),
                    is_sure,
                    sum(fits),
                    # Of two that are the same, one under an `#if` cannot have been compiled.
                    is_sure and not first.condition,
                )
                ranked[rank].append(entity)
        return ranked[max(ranked)] if ranked else []

    def _annotation(self, entity: Entity) -> str | None:
        """Give the export macro that covers it. A class's skips member templates."""
        owner = entity.owner
        if entity.own_annotation or owner is None or entity.is_member_template:
            return entity.own_annotation
        return self.classes.annotation(owner)

    def is_private(self, entity: Entity) -> bool:
        """Whether it is a private member, or a member of a private nested class."""
        owner = entity.owner
        is_own = entity.declaration.access == "private"
        return is_own or (owner is not None and self.classes.is_private(owner))

    @cached_property
    def uses(self) -> Uses:
        return Uses(self.headers, self.classes)

    def _exported(self, build: Build) -> Exported:
        """Give each export to the entity that it fits best."""
        found = Exported(defaultdict(list), set())
        for module in build.modules:
            tied: dict[tuple[Entity, ...], list[tuple[str, Symbol]]] = defaultdict(list)
            for link_name, symbol in module.by_link_name.items():
                if module.is_exported(symbol) and (fits := self._locate_export(link_name)):
                    tied[tuple(fits)].append((link_name, symbol))
            for entities, exports in tied.items():
                if len(entities) == 1 or self._are_one(entities):
                    for entity in entities:
                        found.symbols[entity] += dict.fromkeys(symbol for _, symbol in exports)
                elif len({entity.declaration.name[:-1] for entity in entities}) > 1:
                    _share_out(exports, entities, found)
                else:
                    # Each instantiation of a class template has all of the overloads, once.
                    for scope, own in grouped(exports, _scope_of).items():
                        rest = [
                            e for e in entities if scope not in map(_scope_of, tied.get((e,), ()))
                        ]
                        _share_out(own, rest or entities, found)
        return Exported(dict(found.symbols), found.uncertain - found.symbols.keys())

    def _definition_tests_off(self, build: Build) -> set[str]:
        """List the tests that a build was made without, as it exports what they would define.

        A class's macro exports its inline members too, so those show nothing.
        """
        exported = self.exported(build).symbols
        own = (each for each in exported if each.own_annotation or not self.annotation(each))
        return {test for entity in own if (test := entity.definition_test)}

    def is_inline(self, entity: Entity, build: Build) -> bool:
        """Whether the consumers of this build see a definition."""
        test = entity.definition_test
        return entity.is_inline and not (test and test in self.definition_tests_off(build))

    def _locate_export(self, link_name: str) -> list[Entity]:
        """As `locate`, but demangles no name that is undeclared, or an inline variable's."""
        if sketch := plain_sketch(link_name):
            entities = self.named(bases(sketch.name))
            is_variable = sketch.parameters is None and len(entities) == 1
            if (
                is_variable
                and entities[0].declaration.parameters is None
                and entities[0].is_defined
            ):
                return entities
            if not entities:
                return []
        wanted = parse_linker_name(link_name)
        if wanted.language == "c" and (name := gnu_name_alone(link_name)):
            return self.named(name)
        return self.locate(wanted)

    def _are_one(self, entities: Sequence[Entity]) -> bool:
        """Whether these declare one function, through typedefs or with other scopes written."""
        first, *others = (entity.declaration for entity in entities)
        return all(
            (other.name, other.type, other.owner) == (first.name, first.type, None)
            and len(other.parameters or ()) == len(first.parameters or ())
            and all(fit >= Fit.LIKELY for fit in self.overloads.agreement(first, other))
            for other in others
        )


def _scope_of(export: tuple[str, Symbol]) -> Name:
    return signature_of(export[0]).name[:-1]


def _share_out(
    exports: list[tuple[str, Symbol]], entities: Sequence[Entity], found: Exported
) -> None:
    """Give exports to the overloads that they fit equally well, if there are enough for all."""
    # GNU compilers export a constructor under two names.
    functions = grouped(exports, lambda export: signature_of(export[0])).values()
    if len(functions) < len(entities):
        found.uncertain.update(entities)
        return
    # Each is exported, though nothing tells which export is whose.
    for entity, same in zip(cycle(entities), functions):
        found.symbols[entity] += dict.fromkeys(symbol for _, symbol in same)


def _is_template(declaration: Declaration) -> bool:
    """Whether it is a function template. A member outside its class repeats the class's head."""
    *scope, leaf = declaration.name
    is_own_head = declaration.owner is not None or not any(part.arguments for part in scope)
    has_head = declaration.is_template or declaration.instantiation is not None
    return leaf.arguments[:1] == "<" or (has_head and is_own_head)
