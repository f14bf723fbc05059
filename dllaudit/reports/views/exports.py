"""The report of `exports`. Its JSON form is the snapshot."""

from collections.abc import Callable, Iterator

from dllaudit.audit.checks.files import unreadable_problems
from dllaudit.audit.commands.exports import Exports
from dllaudit.audit.judge import findings_of
from dllaudit.audit.problem import Circumstance
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build
from dllaudit.names.demangle import demangle
from dllaudit.names.linker_name import readable
from dllaudit.prose import count_of
from dllaudit.reports.document import Document, Group, Item, Section, View
from dllaudit.reports.plain import inert, visible
from dllaudit.reports.titles import title_of
from dllaudit.reports.views.groups import finding_groups, modules_table
from dllaudit.reports.wording import symbol_item


def view(exports: Exports, as_readable: bool = False) -> View:
    build = exports.build
    spell = readable if as_readable else demangle
    return View(
        lambda: _document(build),
        lambda: _snapshot(exports),
        lines=lambda: _lines(build, spell),
    )


def summary(build: Build) -> str:
    exports = count_of(sum(len(module.exports) for module in build.modules), "export")
    return f"{exports} in {count_of(len(build.modules), 'binary', 'binaries')}"


def without_types(build: Build) -> Iterator[str]:
    """Name the DLLs whose PDB is unusable, so that the next release is not the first to tell."""
    from dllaudit.model.types import Unusable

    for module in build.modules:
        if isinstance(problem := module.types, Unusable):
            yield visible(f"no types of {module.name}, as its PDB is of no use: {problem.detail}")


def _lines(build: Build, spell: Callable[[str], str]) -> Iterator[str]:
    yield f"{summary(build)}\n"
    for module in build.modules:
        title = f"{module.path} ({module.machine}), {count_of(len(module.exports), 'export')}"
        yield f"{inert(visible(title if module.image else f'{module.name} from {title}'))}\n"
        link_names = module.ordinal_names
        for name, _, ordinal, kind, forwarder in module.exports:
            text = (
                spell(name) if name else f"(no name) {spell(link_names.get(ordinal, ''))}".strip()
            )
            text = f"{text} -> {forwarder}" if forwarder else text
            place = "-" if ordinal is None else ordinal
            yield inert(f"{place:>9}  {kind:<4}  {visible(text)}") + "\n"
    for path, reason in build.unreadable:
        yield f"{inert(visible(f'Not read: {path}: {reason}'))}\n"


def _item(symbol: Symbol) -> Item:
    facts = f"forwards to {symbol.forwarder}" if symbol.forwarder else symbol.kind
    return symbol_item(symbol, facts if symbol.ordinal is None else f"#{symbol.ordinal}, {facts}")


def _document(build: Build) -> Document:
    groups = [
        Group(
            "info",
            "exported",
            module.name,
            context=module.path,
            sources=module.exports,
            make_item=_item,
        )
        for module in build.modules
        if module.exports
    ]
    sections = [
        Section("", finding_groups(findings_of(unreadable_problems(build, Circumstance.UNNEEDED)))),
        Section("Binaries", [modules_table(build.modules)]),
        Section("Exports", groups),
    ]
    return Document("exports", title_of(build), "info", summary(build), sections)


def _snapshot(exports: Exports) -> Iterator[str]:
    from dllaudit.snapshot.binaries import write_snapshot

    return write_snapshot(exports.for_snapshot())
