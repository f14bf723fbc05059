"""The `[public]` tables of manifests: which DLLs, names and types they take in."""

from collections.abc import Container, Iterator, Sequence

from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.rules import Rule
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build, names_dll
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.model.policy import Policy, Public
from dllaudit.names.index import matches
from dllaudit.names.linker_name import signature_of
from dllaudit.names.selector import Selector, scope_selector
from dllaudit.names.signature import Component, Signature, enclosing_function
from dllaudit.prose import Message

# Stands for any member, so that `geo::Box::*` says something of the type `geo::Box` too.
_ANY_MEMBER = Component("`'")


class PublicTables:
    """They take in what one table includes and none excludes. Without any, that is everything."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self.tables = [policy.public for policy in policies if policy.public]

    def __bool__(self) -> bool:
        return bool(self.tables)

    @property
    def has_includes(self) -> bool:
        return any(table.include for table in self.tables)

    def has_dll(self, dll: str) -> bool:
        return not self.tables or any(_is_about(table, dll) for table in self.tables)

    def names_dll(self, dll: str) -> bool:
        """Whether some table's `dlls` has it."""
        return any(table.dlls and _is_about(table, dll) for table in self.tables)

    def has_export(self, symbol: Symbol, module: Module) -> bool:
        """Whether `[public]` takes an export in, whatever the headers say."""
        name = module.name_of(symbol)
        forms = forms_of(name) if name and self.tables else ()

        def selects(selector: Selector) -> bool:
            if selector.ordinal is not None:
                return selector.ordinal == symbol.ordinal
            if name is None or not selector.patterns:
                return name is not None and selector.linker_name == name
            patterns = selector.on(module.machine).patterns
            return any(matches(p, form, selector.language) for p in patterns for form in forms)

        tables = [table for table in self.tables if _is_about(table, symbol.dll)]
        if any(selects(selector) for table in tables for selector, _ in table.exclude):
            return False
        # Nothing tells what a nameless export is, so no list of names can be said to lack it.
        if name is None:
            return self.has_dll(symbol.dll)
        return not self.tables or any(
            not table.include or any(selects(selector) for selector, _ in table.include)
            for table in tables
        )

    def would_have(self, signature: Signature, dll: str) -> bool:
        """Whether `[public]` would take a declaration in, if this DLL exported it."""

        def selects(entries: list[tuple[Selector, Location]]) -> bool:
            return any(matches(p, signature) for selector, _ in entries for p in selector.patterns)

        tables = [table for table in self.tables if _is_about(table, dll)]
        is_included = any(not table.include or selects(table.include) for table in tables)
        return is_included and not any(selects(table.exclude) for table in tables)

    def has_type(self, name: str, dll: str, reached: Container[str]) -> bool:
        """Whether a type is taken in. `reached` has those that public exports belong or lead to."""
        signature = scope_selector(name).patterns[0]
        forms = (signature, Signature((*signature.name, _ANY_MEMBER)))

        def selects(selector: Selector) -> bool:
            return any(matches(pattern, form) for pattern in selector.patterns for form in forms)

        tables = [table for table in self.tables if _is_about(table, dll)]
        if any(selects(selector) for table in tables for selector, _ in table.exclude):
            return False
        return not self.tables or any(
            not table.include or name in reached or any(selects(s) for s, _ in table.include)
            for table in tables
        )

    def problems(self, old: Build, new: Sequence[Build], *, has_lost: bool) -> Iterator[Problem]:
        """Report the `[public]` entries that match nothing, and a scope that holds nothing.

        `has_lost` says that something outside the scope broke, which such an entry may have meant.
        """
        modules = [module for build in (old, *new) for module in build.modules]
        for table in self.tables:
            idle = [
                (pattern, place)
                for pattern, place in table.dlls
                if not any(names_dll(pattern, module.name) for module in modules)
            ]
            own = [module for module in modules if _is_about(table, module.name)]
            idle += [
                (selector.text, place)
                for selector, place in table.include
                if not any(module.select(selector) for module in own)
            ]
            for text, place in idle:
                wording = "{subject} in [public] matches nothing that either build has"
                if has_lost:
                    wording += ", and what it was meant to guard may be among the internal changes"
                yield Problem(
                    Rule.PUBLIC_UNUSED,
                    Message(wording),
                    subject=text,
                    location=place,
                    circumstance=None if has_lost else Circumstance.UNCERTAIN,
                )
        exports = ((s, m) for m in old.modules if self.has_dll(m.name) for s in m.exports)
        has_exports = any(module.exports for module in old.modules)
        if self.tables and has_exports and not any(self.has_export(*each) for each in exports):
            yield Problem(
                Rule.NOTHING_CHECKED,
                Message("no export of {build} is public, so no change could fail", build=old.label),
                aspect="public",
                remedy="Correct [public].",
            )


def forms_of(name: str) -> tuple[Signature, ...]:
    """Give a name's signature, and for a local static its function's, which is as public."""
    signature = signature_of(name)
    function = enclosing_function(signature.name)
    return (signature, Signature(function)) if function else (signature,)


def _is_about(table: Public, dll: str) -> bool:
    return not table.dlls or any(names_dll(pattern, dll) for pattern, _ in table.dlls)
