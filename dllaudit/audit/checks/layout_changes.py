"""Reports changed layouts: between two builds, and between a consumer and a build."""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import replace

from dllaudit.audit.compare.layouts.builds import (
    BuildLayouts,
    in_copy,
    once_for_all_dlls,
    under_roots,
    with_roots,
)
from dllaudit.audit.compare.layouts.classes import in_backticks
from dllaudit.audit.compare.layouts.consumers import Usage, built_with
from dllaudit.audit.compare.layouts.reach import Reach
from dllaudit.audit.compare.layouts.rtti import ClassChange, Hierarchy, RttiComparison
from dllaudit.audit.layouts import Depth, DllDepth
from dllaudit.audit.loader.copies import copy_of
from dllaudit.audit.loader.resolver import Resolver, file_name
from dllaudit.audit.match.matcher import Matcher
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.results import Evidence, NotChecked
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build
from dllaudit.model.module import Module
from dllaudit.model.needs import Consumer
from dllaudit.names.class_names import class_name
from dllaudit.names.index import SortedNames
from dllaudit.names.linker_name import signature_of
from dllaudit.names.signature import spell
from dllaudit.prose import Message
from dllaudit.settings import Settings
from dllaudit.windows.flavours import variant_of

# After a method's scope, the letter for its access that also says `virtual`.
_VIRTUAL = re.compile("@@[EMU]")
_GNU_TABLE = "_ZTV"


class LayoutCheck:
    """Checks the layouts of a build against its consumers, and against an earlier build."""

    def __init__(self, build: Build, settings: Settings, previous: Build | None = None) -> None:
        self.build = build
        self.resolver = Resolver(build.loadable, settings)
        self.since = BuildLayouts(previous, build, settings) if previous else None
        self.earlier = Matcher(previous, settings) if previous else None
        self.hierarchies: dict[Module, Hierarchy] = {}

    def of_builds(self) -> Evidence:
        """Report every change since the previous build, whoever uses the type."""
        if not self.since:
            return Evidence()
        dlls = self.since.dlls
        evidence = Evidence(problems=with_roots(self.since.changes))
        evidence.add(self.since.remarks)
        for dll in dlls:
            skips_tables = dll.depth is Depth.HEADERS and not dll.has_tables
            evidence.depths.append(DllDepth(dll.new.name, dll.depth, skips_tables))
        untyped = [(dll, dll.tables) for dll in dlls if dll.tables and not dll.types]
        for dll, tables in untyped:
            evidence.note(_vanished(tables, dll.new), needs_input=True)
        evidence.note(_unread([m for dll in dlls for m in (dll.old, dll.new)]), needs_input=True)
        if gone := tuple(sorted({module.name for module in self.since.gone if module.exports})):
            evidence.note([Message("The layouts of {gone}, which the new build lacks", gone=gone)])
        counts = {dll.old: tables.unnamed_slots() for dll, tables in untyped}.values()
        if unnamed := sum(count for count, _ in counts):
            template = (
                "The order of {unnamed} of {total:slot} in virtual tables, "
                "whose functions are pure, folded or not exported"
            )
            evidence.note([Message(template, unnamed=unnamed, total=sum(n for _, n in counts))])
        return evidence

    def reached_by(
        self, is_wanted: Callable[[Symbol, Module], bool], dlls: Container[str | None]
    ) -> Iterator[str]:
        """Name the types that the wanted old exports of these DLLs belong or lead to."""
        for dll in self.since.dlls if self.since else ():
            if dll.new.name in dlls:
                wanted = [symbol for symbol in dll.old.exports if is_wanted(symbol, dll.old)]
                yield from dll.reach(wanted)
                yield from (spell(signature_of(symbol.label).scope) for symbol in wanted)

    def of_consumer(self, consumer: Consumer) -> Evidence:
        """Report the changes of types that a consumer uses, or was built with."""
        evidence = Evidence(problems=self._used_changes(consumer))
        for binary in consumer.binaries:
            evidence.add(self._built_with(binary))
        return evidence

    def _used_changes(self, consumer: Consumer) -> list[Problem]:
        if not self.since or not self.since.changes or not self.earlier:
            return []
        symbols = [symbol for need in consumer.needs for symbol in self.earlier.exports_for(need)]
        symbols += _forwarded_to(symbols, self.since.old, self.earlier.resolver)
        usage = Usage(symbols, self.since.old.modules, consumer.binaries)
        reach = Reach(self.since, symbols, usage.types)
        used = []
        for change in (each for each in self.since.changes if self._may_load(consumer, each)):
            if usage.labels.intersection(change.symbols) if change.symbols else reach.has(change):
                is_broken = usage.is_broken_by(change)
                used.append(replace(change, circumstance=None) if is_broken else change)
            elif not change.symbols and reach.may_have(change):
                used.append(change)
        return with_roots(once_for_all_dlls(used), (consumer.name,))

    def _may_load(self, consumer: Consumer, change: Problem) -> bool:
        """Whether the consumer may get a DLL of the machine and flavour that have this change."""
        variants = {
            variant_of(module)
            for binary in consumer.binaries
            for module in self.resolver.copies(change.dll, binary.machine, binary)
        }
        return not variants or any((c.machine, c.flavour) in variants for c in change.copies)

    def _built_with(self, binary: Module) -> Evidence:
        names = dict.fromkeys(file_name(entry.dll) for entry in binary.imports)
        providers = [m for dll in names for m in self.resolver.copies(dll, binary.machine, binary)]
        providers = list(dict.fromkeys([*providers, *self._behind(providers, binary)]))
        evidence = Evidence()
        evidence.note(_unread([binary, *providers] if providers else []), needs_input=True)
        if binary.classes is None or binary.classes.problem:
            return evidence
        sides = {}
        for module in providers:
            if module.classes is not None and not module.classes.problem:
                sides[module] = self.hierarchies.setdefault(module, Hierarchy(module.classes))
        evidence.depths += (
            DllDepth(module.name, Depth.TABLES) for module in sides if module.classes
        )
        if not self.since and any(any(side.classes.exported.values()) for side in sides.values()):
            evidence.not_checked.append(
                NotChecked(
                    "The layout of classes that a consumer only calls, which its binary does not "
                    "show: give the build that it was made for to `diff`"
                )
            )
        if found := built_with(binary.classes, sides) if sides else {}:
            # It may link a private copy of a library that the build happens to export.
            symbols = [Symbol(i.name, i.dll, i.ordinal, "code") for i in binary.imports]
            usage = Usage(symbols, providers)
            seen = [
                ClassChange(layout, in_copy(change, module, copy_of(module, self.build)))
                for module, each in found.items()
                for layout, change in each
            ]
            changes = [
                change
                if usage.names(change.subject or "")
                else replace(change, circumstance=Circumstance.UNCERTAIN)
                for change in under_roots(seen)
            ]
            evidence.problems += with_roots(changes, (binary.name,))
        return evidence

    def _behind(self, providers: list[Module], binary: Module) -> Iterator[Module]:
        """List the DLLs to which these forward what the binary imports."""
        for entry in binary.imports:
            name = file_name(entry.dll).lower()
            for module in (module for module in providers if module.name.lower() == name):
                if (symbol := module.export_for(entry)) and symbol.forwarder:
                    yield from self.resolver.follow(module, symbol).modules


def _forwarded_to(symbols: list[Symbol], build: Build, resolver: Resolver) -> list[Symbol]:
    return [
        target
        for symbol in symbols
        if symbol.forwarder
        for module in build.named(symbol.dll)
        for target in resolver.follow(module, symbol).targets
    ]


def _vanished(tables: RttiComparison, new: Module) -> Iterator[Message]:
    """Name the classes that lost their table: with the last virtual, to `/GR-` or to `novtable`."""
    missing = [key for key in tables.exposure.exported if key not in tables.new]
    # With no RTTI at all, `_unread` speaks of the whole DLL.
    if missing and (tables.new or not _exports_virtuals(new)):
        exports = SortedNames(new.by_name)
        kept = [k for k in missing if exports.has(f"??0{k}") and not exports.has(f"??_7{k}")]
        if kept:
            template = "The layout of {names}, for which {dll} no longer has a virtual table"
            yield Message(template, names=in_backticks([*map(class_name, kept)]), dll=new.name)


def _unread(modules: list[Module]) -> Iterator[Message]:
    """Name the binaries whose virtual tables cannot be read, and say why."""
    if saved := sorted({m.name for m in modules if m.image and m.classes is None}):
        yield Message(
            "The layouts of {dlls}: the snapshot holds none. "
            "Take it again from its build, without `--names-only`",
            dlls=tuple(saved),
        )
    for module in modules:
        if (classes := module.classes) is None:
            continue
        if classes.problem:
            template = "The virtual tables of {dll}: {reason}"
        elif classes.without_rtti:
            template = "{tables:virtual table} of {dll} without RTTI, whose end cannot be told"
        elif not classes and any(name.startswith(_GNU_TABLE) for name in module.by_name):
            template = "The virtual tables of {dll}, which are in MinGW's format"
        elif not classes and _exports_virtuals(module):
            template = "The virtual tables of {dll}, which has virtual functions and no RTTI"
        else:
            continue
        yield Message(
            template, dll=module.name, reason=classes.problem, tables=classes.without_rtti
        )


def _exports_virtuals(module: Module) -> bool:
    return any(
        signature_of(name).storage == "virtual" for name in module.by_name if _VIRTUAL.search(name)
    )
