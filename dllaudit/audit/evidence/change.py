"""The evidence of a change: how one build, or a release's artifacts, differ from an earlier one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from dllaudit.audit.checks.files import forwarder_problems, unreadable_problems
from dllaudit.audit.checks.regressions import change_problems
from dllaudit.audit.checks.version_numbers import version_steps
from dllaudit.audit.compare.names import DllChanges, compare_builds
from dllaudit.audit.evidence.consumer import ConsumerCheck
from dllaudit.audit.layouts import names_of
from dllaudit.audit.loader.copies import Copies, wheel_kind
from dllaudit.audit.loader.resolver import Resolver
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.public import Scope
from dllaudit.audit.results import Changes, Evidence, placed
from dllaudit.audit.rules import Check
from dllaudit.audit.rules.findings import Rule
from dllaudit.model.binary import Symbol, machines_agree
from dllaudit.model.build import Build, Copy, stable_dll_name
from dllaudit.model.module import Module
from dllaudit.model.needs import Consumer, Location
from dllaudit.model.policy import Requirements
from dllaudit.prose import Message
from dllaudit.settings import Settings
from dllaudit.windows.flavours import flavour_of, variant_of

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet

_SHIP_IT_AGAIN = (
    "Ship the DLL again, or announce the break and give `--allow major`. If it is internal, list "
    "only the others in `dlls` of a manifest's [public]."
)
_KEEP_NAME = (
    "The old DLL is gone, and built consumers load it by its name. Keep that name, or ship a DLL "
    "of that name that forwards to the new one. Or link every consumer again."
)


@dataclass(frozen=True)
class LeftOut:
    """The changes that are not public."""

    dlls: list[DllChanges] = field(default_factory=list)
    losses: list[Problem] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def count(self) -> int:
        names = sum(len(dll.removed) + len(dll.changed) + len(dll.added) for dll in self.dlls)
        return names + len(self.problems)


class Comparison(NamedTuple):
    """How builds differ from an earlier one, in public and otherwise."""

    changes: Changes
    # The public changes of names, by DLL.
    dlls: list[DllChanges]
    left_out: LeftOut


def of_change(
    old: Build,
    checkers: list[ConsumerCheck],
    consumers: list[Consumer],
    scope: Scope,
    *,
    is_release: bool = False,
) -> Comparison:
    """Compare an earlier build with the build of each checker, and keep what is public.

    Each artifact of a release is compared with the part of `old` that it replaces.
    """
    builds, settings = [checker.build for checker in checkers], checkers[0].settings
    in_use = ordinals_in_use(Resolver(old, settings), consumers)
    changes, remarks = Changes(), Evidence()
    # Under the copies of the build that each belongs to.
    dlls: list[tuple[DllChanges, Copies]] = []
    known: set[object] = set()
    for checker in checkers:
        new, copies = checker.build, checker.matcher.copies
        part = _replaced_by(new, old, builds) if is_release else old
        found = compare_builds(part, new, in_use, checker.pairings, settings.progress)
        found = found if part.modules or not is_release else []
        problems = list(_dead_forwarders(found, old, new, settings))
        # The wheels for several Pythons mostly hold the same DLLs.
        for dll in found:
            outline = _outline(dll) if len(builds) > 1 else id(dll)
            if outline not in known:
                known.add(outline)
                dlls.append((dll, copies if dll.new else Copies(old)))
                problems += change_problems(dll, new)
        remarks.record(Check.CHANGES, (), copies)
        remarks.depths += names_of(dll.module for dll in found if dll.old and dll.new)
        if checker.layouts:
            seen = checker.layouts.of_builds()
            problems += (each for each in seen.problems if each.is_of_layout)
            remarks.add(replace(seen, problems=[]))
            remarks.record(Check.LAYOUTS, (p for p in seen.problems if not p.is_of_layout), copies)
        changes.breaks += placed(problems, Check.CHANGES, copies)

    every = [dll for dll, _ in dlls]
    gone = [*_gone_without_exports(every, builds)]
    gone += _dropped_machines(old, builds) if is_release else ()
    changes.breaks += placed(gone, Check.CHANGES, Copies(old))
    changes.versions = version_steps(old, builds, ((dll.old, dll.new) for dll in every))
    changes.remarks = remarks

    changes.breaks, internal = _split_problems(changes.breaks, every, checkers, scope)
    public, left_out = [], LeftOut(problems=internal)
    for dll, copies in dlls:
        kept, rest = _split_names(dll, scope)
        copy = copies.of(dll.module)
        if kept:
            public.append(replace(kept, copy=copy))
            changes.losses += _losses(kept, copy)
        if rest:
            left_out.dlls.append(replace(rest, copy=copy))
            left_out.losses.extend(_losses(rest, copy))
    changes.additions += _additions(public, old)
    changes.additions += _new_machines(old, builds) if is_release else ()

    has_lost = bool(left_out.losses or left_out.problems)
    problems = [*unreadable_problems(old), *scope.tables.problems(old, builds, has_lost=has_lost)]
    broken = {problem.dll for problem in changes.breaks}
    changed = [
        d.old for d in every if d.old and (d.removed or d.changed or d.module.name in broken)
    ]
    problems += scope.mismatches(changed)
    remarks.record(Check.CHANGES, problems, Copies(old))
    remarks.note(_other_names(every), needs_input=True)
    remarks.note(scope.not_checked() if changed else (), needs_input=True)
    return Comparison(changes, public, left_out)


def explained_changes(
    changes: Changes, builds: list[Build], headers: "HeaderSet | None", requirements: Requirements
) -> Changes:
    """Add what the headers say of each lost export, if there are headers."""
    if headers is None or not changes.losses:
        return changes
    from dllaudit.audit.headers.library import Library
    from dllaudit.audit.headers.losses import explained_loss

    libraries = [Library(headers, build, requirements.macros) for build in builds]
    by_path = {module.path: each for each in libraries for module in each.build.modules}
    # A DLL that is gone has no library, and is its own reason.
    owned = ((loss, by_path.get(loss.copies[0].path or "")) for loss in changes.losses)
    losses = [explained_loss(loss, library) if library else loss for loss, library in owned]
    return replace(changes, losses=losses)


def _losses(dll: DllChanges, copy: Copy) -> Iterator[Problem]:
    loss = partial(Problem, check=Check.CHANGES, copies=(copy,))
    summary = Message("removed from {dll}" if dll.new else "all of {dll} is gone")
    remedy = "" if dll.new else _SHIP_IT_AGAIN
    yield from (loss(Rule.REMOVED, summary, s.dll, lost=s, remedy=remedy) for s in dll.lost)
    for change in dll.moved + dll.changed:
        yield change.as_loss(copy) if dll.new else replace(change.as_loss(copy), remedy=_KEEP_NAME)


def _additions(dlls: list[DllChanges], old: Build) -> Iterator[Problem]:
    """Report what a patch release may not add. A further copy of an old DLL adds nothing."""
    arrived = {change.new for dll in dlls for change in dll.moved}
    for dll in dlls:
        namesakes = [] if dll.old else old.by_stable_name.get(stable_dll_name(dll.module.name), [])
        twins = [twin for twin in namesakes if machines_agree(twin.machine, dll.module.machine)]
        added = (symbol for symbol in dll.added if symbol not in arrived)
        if names := tuple(s.label for s in added if not any(t.is_exported(s) for t in twins)):
            yield Problem(
                Rule.ADDED,
                Message("{dll} has {symbols:new export}, which a patch release does not allow"),
                dll.module.name,
                symbols=names,
                copies=(dll.copy,) if dll.copy else (),
                location=Location(dll.module.path),
                check=Check.CHANGES,
            )


def _dead_forwarders(
    dlls: list[DllChanges], old: Build, new: Build, settings: Settings
) -> Iterator[Problem]:
    """Report the exports that keep their names and now lead nowhere."""
    before, after = Resolver(old, settings), Resolver(new, settings)
    for dll in dlls:
        if not (dll.old and dll.old.image and dll.new):
            continue
        problems = list(forwarder_problems(after, dll.new))
        had = {symbol.label: symbol for symbol in dll.old.exports} if problems else {}
        for problem in problems:
            was = had.get(problem.subject or "")
            if was and not before.follow(dll.old, was).dead_end:
                yield replace(problem, symbols=(was.label,), circumstance=None)


def _split_names(dll: DllChanges, scope: Scope) -> tuple[DllChanges | None, DllChanges | None]:
    """Part one DLL's changes into the public ones and the rest."""

    def is_public(symbol: Symbol) -> bool:
        # The same ordinal may stand for another name in each build.
        is_old = dll.old is not None and dll.old.is_exported(symbol)
        return scope.has_export(symbol, dll.old if dll.old and is_old else dll.module)

    kept = dll.only(is_public)
    rest = dll.without(kept)
    # What was internal may have a public successor.
    kept.added += [change.new for change in rest.changed if is_public(change.new)]
    has_dll = any(scope.tables.has_dll(module.name) for module in (dll.old, dll.new) if module)
    return kept if has_dll or _has_changes(kept) else None, rest if _has_changes(rest) else None


def _has_changes(dll: DllChanges) -> bool:
    return bool(dll.removed or dll.changed or dll.added)


def _split_problems(
    problems: list[Problem], dlls: list[DllChanges], checkers: list[ConsumerCheck], scope: Scope
) -> tuple[list[Problem], list[Problem]]:
    """Part the breaks into the public ones and the rest."""
    modules = {dll.module.name: dll.old for dll in dlls if dll.old}
    changed = {each.dll for each in problems if each.is_of_layout and scope.tables.has_includes}
    layouts = (checker.layouts for checker in checkers if checker.layouts)
    reached = {name for each in layouts for name in each.reached_by(scope.has_export, changed)}
    parts = [scope.part_of(each, modules.get(each.dll or ""), reached) for each in problems]
    # An internal base class can be the cause of a public class's change.
    roots = {part.root.key for part in parts if part and part.root}
    public, internal = [], []
    for problem, part in zip(problems, parts, strict=True):
        if part or problem.key in roots:
            public.append(part or problem)
        else:
            internal.append(problem)
    if not any(problem.is_of_layout for problem in problems):
        return public, internal
    from dllaudit.audit.compare.layouts.builds import once_for_all_dlls

    return once_for_all_dlls(public), once_for_all_dlls(internal)


def _other_names(dlls: list[DllChanges]) -> Iterator[str]:
    """Warn of two files that were named directly, as one may be just a renamed copy."""
    for dll in dlls:
        if dll.old and dll.new and stable_dll_name(dll.old.name) != stable_dll_name(dll.new.name):
            yield (
                f"The file's name: {dll.new.name} was taken for {dll.old.name}. If it ships under "
                "the new name, no built consumer will find it"
            )


def _new_machines(old: Build, builds: list[Build]) -> Iterator[Problem]:
    for machine in sorted({machine for build in builds for machine in _machines(build)}):
        if not any(machines_agree(machine, had) for had in _machines(old)):
            summary = Message(
                "the build for {subject} is new, which a patch release does not allow"
            )
            yield Problem(Rule.ADDED, summary, subject=machine, check=Check.CHANGES)


def _machines(build: Build) -> set[str]:
    """List the machines of its DLLs. A launcher exports nothing, and so does not count."""
    return {module.machine for module in build.modules if module.exports}


def _for_machines_of(previous: Build, builds: list[Build]) -> Build:
    machines = {m for build in builds for m in _machines(build)} or _machines(previous)
    fitting = [m for m in previous.modules if any(machines_agree(m.machine, x) for x in machines)]
    return previous if len(fitting) == len(previous.modules) else replace(previous, modules=fitting)


def _replaced_by(artifact: Build, previous: Build, artifacts: list[Build]) -> Build:
    """Keep what is for its machines, without another artifact's flavour or kind of wheel."""

    def kind_of(module: Module) -> object:
        return variant_of(module), wheel_kind(module)

    part = _for_machines_of(previous, [artifact])
    others = {kind_of(m) for other in artifacts if other is not artifact for m in other.modules}
    others.difference_update(map(kind_of, artifact.modules))
    own = [module for module in part.modules if kind_of(module) not in others]
    return replace(part, modules=own) if 0 < len(own) < len(part.modules) else part


def _outline(dll: DllChanges) -> object:
    names = ([change.old for change in dll.changed], dll.removed, dll.added)
    labels = (frozenset(symbol.label for symbol in symbols) for symbols in names)
    problems = frozenset((f.key, f.symbols) for f in change_problems(dll, Build("", [dll.module])))
    variant = dll.module.machine, flavour_of(dll.module)
    return stable_dll_name(dll.module.name), *variant, dll.new is None, problems, *labels


def _gone_without_exports(dlls: list[DllChanges], artifacts: list[Build]) -> Iterator[Problem]:
    for dll in dlls:
        if not dll.new and not dll.module.exports:
            yield Problem(
                Rule.REMOVED,
                Message("{dll} is gone. It exported nothing"),
                dll.module.name,
                location=Location(artifacts[0].label),
                remedy="Ship it again, unless nothing runs it or loads its resources.",
                circumstance=Circumstance.UNCERTAIN,
            )


def _dropped_machines(previous: Build, artifacts: list[Build]) -> Iterator[Problem]:
    served = set(_for_machines_of(previous, artifacts).modules)
    for module in previous.modules:
        is_damaged = any(build.damaged(module.name) for build in artifacts)
        if module.exports and module not in served and not is_damaged:
            yield Problem(
                Rule.MACHINE_DROPPED,
                Message(
                    "{since} had {dll} for {subject}, and no artifact is for that machine",
                    since=previous.label,
                ),
                module.name,
                subject=module.machine,
                path=module.path,
            )


def ordinals_in_use(old: Resolver, consumers: list[Consumer]) -> dict[Module, set[int]]:
    uses: list[tuple[str | None, str | None, int | None]] = [
        (entry.dll, module.machine, entry.ordinal)
        for module in old.build.modules
        for entry in module.imports
        if entry.ordinal is not None
    ]
    uses += [(n.dll, n.machine, n.selector.ordinal) for c in consumers for n in c.needs]
    in_use = defaultdict(set)
    for dll, machine, ordinal in uses:
        if dll and ordinal is not None:
            for module in old.copies(dll, machine):
                in_use[module].add(ordinal)
    return in_use
