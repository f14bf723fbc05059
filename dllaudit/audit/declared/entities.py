"""Gathers the declarations that declare one and the same function or variable."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from dllaudit.audit.declared.classes import Placed, placed_at
from dllaudit.audit.declared.overloads import Fit, Overloads
from dllaudit.audit.problem import Declared
from dllaudit.model.headers import Condition, Declaration, Fact, Header, are_exclusive
from dllaudit.names.index import Bases, identifiers_in
from dllaudit.names.signature import bases


class Site(NamedTuple):
    """One declaration, and the header that has it."""

    header: Header
    declaration: Declaration

    @property
    def owner(self) -> Placed | None:
        return placed_at(self.header, self.declaration.owner)

    @property
    def condition(self) -> Condition:
        return self.header.condition + self.declaration.condition


def path_of(found: Declaration) -> Bases:
    """Give the name under which it is linked. That of a C function is bare in any namespace."""
    return bases(found.name[-1:] if found.is_c else found.name)


def place_of(header: Header, fact: Fact) -> Declared:
    return Declared(header.name, fact.line, header.path)


@dataclass(frozen=True, eq=False, slots=True)
class Entity:
    """One function or variable. Its first site is the one to point at."""

    sites: tuple[Site, ...]

    @property
    def header(self) -> Header:
        return self.sites[0].header

    @property
    def declaration(self) -> Declaration:
        return self.sites[0].declaration

    @property
    def declarations(self) -> list[Declaration]:
        return [site.declaration for site in self.sites]

    @property
    def owner(self) -> Placed | None:
        return self.sites[0].owner

    @property
    def place(self) -> Declared:
        return place_of(self.header, self.declaration)

    @property
    def own_annotation(self) -> str | None:
        """Its export macro, without regard to its class. None if a branch of an #if lacks it."""
        annotated = [site for site in self.sites if site.declaration.annotation]
        bare = (site for site in self.sites if not site.declaration.annotation)
        if annotated and not any(all(_are_alternatives(b, a) for a in annotated) for b in bare):
            return annotated[0].declaration.annotation
        return None

    @property
    def is_member_template(self) -> bool:
        return any(each.owner is not None and each.own_parameters for each in self.declarations)

    @property
    def is_defined(self) -> bool:
        """Whether any header defines it, even if only for a header-only build."""
        return any(site.declaration.is_defined for site in self.sites)

    @property
    def definition_test(self) -> str | None:
        """The test under which alone the headers define it, such as that of a header-only build."""
        bodies = [site.condition for site in self.sites if site.declaration.is_defined]
        if self.declaration.is_defined or self.declaration.says_inline or not bodies:
            return None
        own = (test for test in bodies[0] if test not in self.sites[0].condition)
        return next((test for test in own if all(test in each for each in bodies)), None)

    @property
    def is_inline(self) -> bool:
        """Whether a DLL's consumers see a definition."""
        declared = [site for site in self.sites if not site.declaration.is_defined]

        def is_seen(site: Site) -> bool:
            is_plain = not (site.declaration.says_inline or site.declaration.template_parameters)
            return not any(
                _are_alternatives(site, other) or (is_plain and site.header is not other.header)
                for other in declared
            )

        return any(is_seen(site) for site in self.sites if site.declaration.is_defined)


def _are_alternatives(one: Site, other: Site) -> bool:
    return are_exclusive(one.condition, other.condition)


def entities_of(sites: list[Site], overloads: Overloads) -> list[Entity]:
    """Tell apart the overloads among the declarations of one name."""
    if len(sites) == 1:
        return [Entity((sites[0],))]
    by_shape: dict[object, list[Site]] = defaultdict(list)
    for site in sites:
        by_shape[_shape(site.declaration)].append(site)
    groups = (group for alike in by_shape.values() for group in _grouped(alike, overloads))
    return [Entity(tuple(sorted(group, key=_rank))) for group in groups]


def _rank(site: Site) -> tuple[bool, ...]:
    found = site.declaration
    return found.owner is None, found.is_friend, found.annotation is None, found.is_defined


def _shape(found: Declaration) -> object:
    """Equal for all declarations of one entity, however they spell its parameters."""
    # Defined outside its class template, a member repeats the class's parameters.
    repeated = set(found.template_parameters)
    arguments = (part.arguments for part in found.name if part.arguments)
    stated = [text for text in arguments if repeated.isdisjoint(identifiers_in(text))]
    count = None if found.parameters is None or found.is_c else len(found.parameters)
    if found.is_template and not found.template_parameters:
        # Specializations may differ in nothing but their results.
        stated.append(found.type)
    return count, found.qualifiers, *stated


def _grouped(sites: list[Site], overloads: Overloads) -> list[list[Site]]:
    if len(sites) == 1 or sites[0].declaration.is_c:
        return [sites]
    alike: dict[object, list[Site]] = defaultdict(list)
    for site in sites:
        found = site.declaration
        types = overloads.parameters(found) or ()
        # A type that could not be read makes no two declarations alike.
        key = found.parameters if "?" in types else types
        alike[key, bool(found.template_parameters)].append(site)
    groups = [group for group in alike.values() if not all(map(_may_repeat, group))]
    undefined = [group for group in groups if not any(s.declaration.is_defined for s in group)]
    for group in (group for group in alike.values() if all(map(_may_repeat, group))):
        if earlier := _repeated(group[0].declaration, undefined, overloads):
            earlier += group
        else:
            groups.append(group)
    return groups


def _may_repeat(site: Site) -> bool:
    found = site.declaration
    return found.owner is None and (found.is_defined or found.is_friend)


def _repeated(found: Declaration, groups: list[list[Site]], overloads: Overloads) -> list[Site]:
    """Find what a definition or a friend repeats with a typedef, or with more scopes."""
    # What is written with its scope cannot be new, so it belongs to some declaration.
    least = Fit.POSSIBLE if found.is_qualified else Fit.LIKELY
    scored = [(overloads.agreement(found, group[0].declaration), group) for group in groups]
    fitting = [(sum(fits), group) for fits, group in scored if all(fit >= least for fit in fits)]
    return max(fitting, key=lambda pair: pair[0])[1] if fitting else []
