"""The public changes of a `diff` as a section of a changelog, in Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dllaudit.audit.commands.diff import Diff
from dllaudit.audit.compare.names import DllChanges
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Cause
from dllaudit.grouping import grouped
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Copy
from dllaudit.model.module import Module
from dllaudit.names.linker_name import readable, signature_of
from dllaudit.names.signature import Name, enclosing_function, is_constructor_or_destructor, spell
from dllaudit.prose import count_of, sentence
from dllaudit.reports.markdown import code, escape, prose
from dllaudit.reports.wording import bump_sentence, by_change

_SECTIONS = ("Removed", "Changed", "Moved", "Added")
_ACCESS_ORDER = ("", "public", "protected", "private")
# One renamed type can change thousands of functions.
_EXAMPLES = 10


class _Entry(NamedTuple):
    section: str
    # Whole DLLs come first, then classes, then single names by their access.
    rank: int
    name: str
    text: str
    is_private: bool = False


def render(diff: Diff, complete: bool) -> Iterator[str]:
    entries = set(_of_dlls(diff))
    entries.update(e for same in by_change(diff.losses) for e in _of_cause(same, diff, complete))
    ordered = sorted(entries)
    sections = {
        title: [e.text for e in ordered if e.section == title and not e.is_private]
        for title in _SECTIONS
    }
    breaks = (f for f in diff.findings if f.key in diff.broken_keys and not f.root)
    for same in grouped(breaks, lambda finding: (finding.key, finding.old, finding.new)).values():
        sections["Changed"].append(prose(sentence(same[0].message)) + _in_copies(same, diff))
    sections["Private members"] = [
        f"{title}: {e.text}"
        for title in _SECTIONS
        for e in ordered
        if e.section == title and e.is_private
    ]
    yield f"## Changes from {escape(diff.old.label)} to {escape(diff.new.label)}\n\n"
    yield f"{prose(bump_sentence(diff))}\n"
    for title, lines in sections.items():
        if lines:
            yield f"\n### {title}\n\n"
            yield from (f"- {line}\n" for line in lines)
    if not any(sections.values()):
        yield "\nThe exported interface has not changed.\n"
    if unread := [file.path for b in (diff.old, diff.new) for file in b.unreadable]:
        yield f"\nNot compared, as they could not be read: {', '.join(map(code, unread))}.\n"


def _of_dlls(diff: Diff) -> Iterator[_Entry]:
    """List what was added and removed, once for all the copies of a DLL."""
    having = defaultdict(list)
    for dll in diff.dlls:
        if dll.old and dll.new:
            for entry in _of_names(dll, diff):
                having[entry, dll.module.name].append(dll)
        else:
            yield _of_whole_dll(dll, diff)
    has_several = sum(not dll.is_empty for dll in diff.dlls) > 1
    for (entry, name), dlls in having.items():
        where = _some_copies([dll.copy for dll in dlls if dll.copy], name, diff)
        if has_several and not where:
            where = f" ({escape(name)})"
        yield entry._replace(text=entry.text + where)


def _some_copies(copies: Iterable[Copy], name: str, diff: Diff) -> str:
    """Name the copies that have a change, unless all copies of that DLL do."""
    labels = {copy.path: copy.label for copy in copies if copy.has_namesakes}
    if not labels or labels.keys() >= {module.path for module in diff.new.named(name)}:
        return ""
    return f" ({escape(', '.join(labels.values()))})"


def _in_copies(problems: list[Problem], diff: Diff) -> str:
    copies = (copy for problem in problems for copy in problem.copies)
    return _some_copies(copies, problems[0].dll or "", diff)


def _of_whole_dll(dll: DllChanges, diff: Diff) -> _Entry:
    name, machine = dll.module.name, dll.module.machine
    section, symbols = ("Removed", dll.removed) if dll.old else ("Added", dll.added)
    others = (diff.new if dll.old else diff.old).named(name)
    which = f" for {machine}" if any(other.machine != machine for other in others) else ""
    text = f"{code(dll.label)}{which} {section.lower()}, with {count_of(len(symbols), 'export')}"
    return _Entry(section, -2, name, text)


def _of_names(dll: DllChanges, diff: Diff) -> Iterator[_Entry]:
    name = dll.module.name
    added = [symbol for symbol in dll.added if symbol not in diff.arrived]
    for section, symbols, other in (("Removed", dll.lost, diff.new), ("Added", added, diff.old)):
        paired = dll.new if other is diff.new else dll.old
        copies = other.named(name) or [paired or dll.module]
        classes, rest = _whole_classes(symbols, copies)
        for whole in classes:
            yield _Entry(section, -1, whole, f"class {code(whole)} {section.lower()}")
        functions = {signature_of(symbol.label).name for symbol in rest}
        for symbol in rest:
            function = enclosing_function(signature_of(symbol.label).name)
            if not function:
                yield _single(section, symbol, _declared(symbol))
            elif function not in functions:
                text = f"static variables of {code(spell(function))}"
                yield _Entry(section, len(_ACCESS_ORDER), spell(function), text)


def _single(section: str, symbol: Symbol, text: str) -> _Entry:
    signature = signature_of(symbol.label)
    rank = _ACCESS_ORDER.index(signature.access) if signature.access != "public" else 0
    return _Entry(section, rank, signature.qualified_name, text, signature.access == "private")


def _declared(symbol: Symbol) -> str:
    access = signature_of(symbol.label).access
    return f"{access} {code(readable(symbol.label))}".lstrip()


def _whole_classes(symbols: list[Symbol], others: list[Module]) -> tuple[list[str], list[Symbol]]:
    """Return the classes of which the other build has no member, and the remaining symbols."""
    # One exported method says nothing of its class, which may be all inline otherwise.
    scopes = {signature_of(s.label).scope for s in symbols if _is_of_exported_class(s)}
    whole = {scope for scope in scopes if not any(_has_member(m, scope) for m in others)}
    rest = [symbol for symbol in symbols if _owner(symbol) not in whole]
    return sorted(map(spell, whole)), rest


def _owner(symbol: Symbol) -> Name:
    name = signature_of(symbol.label).name
    return (enclosing_function(name) or name)[:-1]


def _is_of_exported_class(symbol: Symbol) -> bool:
    name = signature_of(symbol.label).name
    leaf = name[-1].base
    is_special = leaf == "operator=" or leaf.startswith(("`vftable", "`vbtable", "`vtable"))
    return len(name) > 1 and (is_special or is_constructor_or_destructor(name))


def _has_member(module: Module, scope: Name) -> bool:
    # Every member's linker name spells its class, so only a few need demangling.
    word = scope[-1].base if scope[-1].base.isidentifier() else ""
    return any(signature_of(name).scope == scope for name in module.by_name if word in name)


def _of_cause(changes: list[Problem], diff: Diff, complete: bool) -> Iterator[_Entry]:
    first = changes[0]
    section = "Changed" if first.cause else "Moved"
    classes: list[str] = []
    if first.cause in (None, Cause.NAMESPACE_MOVED):
        homes = diff.new.named(first.export.dll)
        classes, rest = _whole_classes([change.export for change in changes], homes)
        left = set(rest)
        changes = [change for change in changes if change.export in left]
    # The linker names differ from one machine to the next.
    by_name = grouped(changes, lambda change: (change.dll, readable(change.export.label)))
    by_access = defaultdict(list)
    for same in by_name.values():
        text = _before_and_after(same[0]) + _in_copies(same, diff)
        entry = _single(section, same[0].export, text)
        by_access[entry.is_private].append(entry)
    by_access[False] += (_Entry(section, -1, name, f"class {code(name)}") for name in classes)
    for is_private, entries in by_access.items():
        if entries:
            text = prose(sentence(first.why)) + _nested(sorted(entries), complete)
            yield _Entry(section, -len(entries), first.why, text, is_private)


def _before_and_after(change: Problem) -> str:
    before, after = _declared(change.export), _declared(change.candidates[0])
    return before if before == after else f"{before} is now {after}"


def _nested(entries: Iterable[_Entry], complete: bool) -> str:
    lines = [entry.text for entry in entries]
    if not complete and len(lines) > _EXAMPLES + 1:
        lines[_EXAMPLES:] = [f"and {len(lines) - _EXAMPLES:,} more"]
    return "".join(f"\n  - {line}" for line in lines)
