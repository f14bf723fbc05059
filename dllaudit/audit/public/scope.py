"""Which changes between two releases are public, by `[public]` and by each release's headers."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from dllaudit.audit.problem import Problem
from dllaudit.audit.public.incidental import (
    exports_everything,
    is_incidental,
    is_of_standard_library,
)
from dllaudit.audit.public.tables import PublicTables, forms_of
from dllaudit.audit.rules import Rule
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build, BuildHeaders, names_dll
from dllaudit.model.module import Module
from dllaudit.model.policy import Requirements
from dllaudit.names.class_names import is_internal_scope
from dllaudit.names.entry_points import is_hosts_entry_point
from dllaudit.names.index import Bases
from dllaudit.names.selector import scope_selector
from dllaudit.names.signature import Signature, bases
from dllaudit.prose import Message
from dllaudit.windows.dlls import is_gcc_runtime_dll, is_standard_library_dll, is_vc_runtime_dll
from dllaudit.windows.wheels import strays, vendored

if TYPE_CHECKING:
    from dllaudit.audit.public.header_names import HeaderNames


class Scope:
    """Judges an export by the headers of its own release, which are parsed only if they matter.

    Any headers can show that a name is used by inline code, or is a private helper. That a name is
    not declared does not count alone, as a package may ship just some of its headers. It does if an
    option gave them, if the DLL exports everything, or if its scope is such as `detail`.
    """

    def __init__(self, requirements: Requirements, old: Build, new: Sequence[Build]) -> None:
        self.tables = PublicTables(requirements.policies)
        self._needs = [need for consumer in requirements.consumers for need in consumer.needs]
        self._imported = cache(self._imported_from)
        self._not_its_own = {module for build in (old, *new) for module in _not_its_own(build)}
        self._vendored = {module for build in (old, *new) for module in vendored(build.modules)}
        self._old = old
        self._of_new = {module: build.headers for build in new for module in build.modules}
        self._given = next((b.headers for b in new if b.headers.origin == "given"), None)
        self._needs_declaration = bool(self._given) or old.headers.origin == "given"
        self._names = cache(_names_in)
        self._is_export_all = cache(_is_export_all)

    def has_export(self, symbol: Symbol, module: Module) -> bool:
        """Whether this export of `module`, which is of either release, is public."""
        name, is_listed = module.name_of(symbol), self.tables.has_export(symbol, module)
        if self._is_private_copy(module):
            return name in self._imported(module)
        if name is None:
            return is_listed
        export = forms_of(name)[-1]
        own = self._of_new.get(module, self._old.headers)
        if module in self._not_its_own or (
            is_incidental(name) and not is_standard_library_dll(module.name)
        ):
            is_imported = name in self._imported(module)
            return is_imported or self._is_promised(name, own, is_listed=is_listed)
        is_export_all = self._is_export_all(module)
        if is_export_all and (names := self._names(own)) and names.is_inline(export):
            return name in self._imported(module)
        may_be_private = export.access == "private" or (export.language == "gnu" and export.scope)
        if may_be_private and (names := self._names(own)) and names.is_private_helper(export):
            return False
        if not is_listed:
            return any(names.is_used(export) for names in self._witnesses(own))
        if not self._must_be_declared(bases(export.scope), module) or is_hosts_entry_point(name):
            return True
        if module.in_headers is not None and not own.parsed:
            may_be_internal = name not in module.in_headers
        else:
            may_be_internal = self._covers(own, module)
        return not may_be_internal or any(n.may_declare(export) for n in self._witnesses(own))

    def _is_private_copy(self, module: Module) -> bool:
        """Whether a wheel vendors this DLL, and offers nothing with which to build against it."""
        if module not in self._vendored or module.libraries or self.tables.names_dll(module.name):
            return False
        own = self._of_new.get(module, self._old.headers)
        is_declared = module.in_headers or any(n.describes(module) for n in self._witnesses(own))
        return not (is_declared or self.tables.has_includes)

    def _must_be_declared(self, scope: Bases, module: Module) -> bool:
        return self._needs_declaration or self._is_export_all(module) or is_internal_scope(scope)

    def _imported_from(self, module: Module) -> set[str | None]:
        """List the names that the consumers need of a DLL."""
        return {
            module.name_of(symbol)
            for need in self._needs
            if not need.selector.has_wildcard and names_dll(need.dll or "*", module.name)
            for symbol in module.select(need.selector).values()
        }

    def _is_promised(self, name: str, own: BuildHeaders, *, is_listed: bool) -> bool:
        """Whether `[public]` names, or a header exports, this part of the standard library."""
        if not (is_listed and is_of_standard_library(name)):
            return False
        export = forms_of(name)[-1]
        return self.tables.has_includes or any(n.instantiates(export) for n in self._witnesses(own))

    def _witnesses(self, own: BuildHeaders) -> "Iterator[HeaderNames]":
        """List the headers that can show a name to be public."""
        return filter(None, (self._names(each) for each in (own, self._given) if each))

    def _covers(self, headers: BuildHeaders, module: Module) -> bool:
        """Whether it means anything that these headers lack a name of this DLL."""
        names = self._names(headers)
        return names is not None and not names.unread and names.describes(module)

    def _has_layout(self, problem: Problem, module: Module | None, reached: Container[str]) -> bool:
        """Whether the type or the C function that a change is about is public."""
        subject, old = problem.subject or "", self._old.headers
        named = Signature(scope_selector(subject).patterns[0].name)
        name = bases(named.name)
        if not self.tables.has_type(subject, problem.dll or "", reached):
            return any(n.is_used(named) or n.uses_type(name) for n in self._witnesses(old))
        if module and self._is_private_copy(module):
            return False
        if module is None or name[0] == "std" or not self._must_be_declared(name, module):
            return True
        # Constants to which no export leads are known from the public headers alone.
        if problem.way == (subject,):
            return True
        is_recorded = module.in_headers is not None and not old.parsed
        if not (is_recorded or self._covers(old, module)):
            return True
        # Where a PDB shows a way to a type, the headers have had their say on the way.
        return any(
            n.may_define(name) or n.declares(named) or (problem.way and n.mentions(name[-1]))
            for n in self._witnesses(old)
        ) or not any(self._witnesses(old))

    def part_of(
        self, problem: Problem, module: Module | None, reached: Container[str]
    ) -> Problem | None:
        """Cut a break down to what is public of it.

        `module` is the old DLL that it is about. `reached` has the types that public exports belong
        or lead to.
        """
        if problem.symbols and module:
            names = tuple(
                name
                for name in problem.symbols
                if self.has_export(
                    module.by_name.get(name) or Symbol(name, module.name, None, "code"), module
                )
            )
            return replace(problem, symbols=names) if names else None
        if problem.is_of_layout and problem.subject:
            return problem if self._has_layout(problem, module, reached) else None
        return problem if problem.dll is None or self.tables.has_dll(problem.dll) else None

    def mismatches(self, changed: Iterable[Module]) -> Iterator[Problem]:
        """Report the changed DLLs of which the headers declare almost nothing.

        If that holds for every DLL, the largest is reported even if it has not changed.
        """
        old = self._old.headers
        sets = list(self._witnesses(old)) if self._needs_declaration else []
        dlls = [m for m in self._old.modules if m.exports and self.tables.has_dll(m.name)]
        if not (sets and dlls):
            return
        # An old build may hold only a generated `config.h`, and then the new headers are judged.
        fitting = (names for names in sets if any(map(names.describes, dlls)))
        names = sets[0] if old.origin == "given" else next(fitting, sets[0])
        suspects = set(changed)
        if not any(map(names.describes, dlls)):
            suspects.add(max(dlls, key=lambda module: len(module.exports)))
        for module in dlls:
            if module in suspects and not names.describes(module):
                summary = Message(
                    "the headers declare almost none of the exports of {dll}, "
                    "so they make none of its changes internal"
                )
                yield Problem(Rule.HEADERS_MISMATCH, summary, module.name, path=module.path)

    def not_checked(self) -> Iterator[Message]:
        """Name the old headers that keep every undeclared name public."""
        names = self._names(self._old.headers) if self._needs_declaration else None
        if names and names.unread:
            yield Message(
                "Which names were internal, as the old release's {files} could not be read in full",
                files=tuple(header.name for header in names.unread),
            )


def _not_its_own(build: Build) -> Iterator[Module]:
    """List the stray extensions, and the copies of a compiler's runtime that a library bundles."""
    yield from (module for module in strays(build.modules) if module.name.lower().endswith(".pyd"))
    runtime = [m for m in build.modules if is_vc_runtime_dll(m.name) or is_gcc_runtime_dll(m.name)]
    if len(runtime) < len(build.modules):
        yield from runtime


def _is_export_all(module: Module) -> bool:
    return not is_standard_library_dll(module.name) and exports_everything(module.by_name)


def _names_in(headers: BuildHeaders) -> "HeaderNames | None":
    if not headers.parsed:
        return None
    from dllaudit.audit.public.header_names import HeaderNames

    return HeaderNames(headers.parsed)
