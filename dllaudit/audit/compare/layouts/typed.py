"""Compares the public types of one DLL in two builds, as their PDBs describe them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from dllaudit import limits
from dllaudit.audit.compare.layouts.calls import Passing, export_changes
from dllaudit.audit.compare.layouts.classes import size_change, uncertain_unless
from dllaudit.audit.compare.layouts.equivalence import Equivalence
from dllaudit.audit.compare.layouts.records import RecordComparison, enum_changes, enum_sides
from dllaudit.audit.layouts import Sides
from dllaudit.audit.problem import Circumstance, Problem
from dllaudit.audit.public.construction import Construction
from dllaudit.audit.public.types import BuildTypes, Exposure, export_name
from dllaudit.audit.results import Evidence
from dllaudit.audit.rules import Rule
from dllaudit.inputs.builds.type_walk import without_opaque
from dllaudit.model.module import Module
from dllaudit.model.needs import Location
from dllaudit.model.paths import base_name
from dllaudit.model.public_types import PublicTypes, Reached, links_in
from dllaudit.model.types import Enum, Function, Record, Type, Unusable
from dllaudit.names.class_names import comparable
from dllaudit.prose import Message

_OFFSETS, _SLOTS = "offsets", "slots"
_IF_PUBLIC = (
    "Exports only point to this type, so it may be opaque. Give the public headers with "
    "`--headers` to settle that. If they define it, restore it or rebuild every consumer."
)
# A type's index or an export's label, and what of it changed.
_Key = tuple[int | str, str]


@dataclass
class _Group:
    """Changes with one cause, which is the first of them unless they follow another group."""

    changes: list[Problem]
    # The groups that it follows from, if one of them is there.
    causes: list[_Key]


class TypeComparison:
    """The types of one DLL in two builds. `labels` are those of the exports that both have."""

    def __init__(
        self,
        old: PublicTypes,
        new: PublicTypes,
        machine: str,
        labels: list[str],
        declaration: Callable[[str], Location | None],
    ) -> None:
        self.old, self.new = old, new
        self._equivalence = Equivalence(old, new)
        self._passing = Passing(old, new, machine)
        self.exposure = Exposure(old, new, labels)
        # What one spelling can hide: a type without a name, or an enum that became a struct.
        self._doubtful = {"unnamed"} | {
            other.definition.name
            for reached in old.reached.values()
            for other in self.exposure.namesakes(reached)
            if type(other.definition) is not type(reached.definition)
        }
        self._groups: dict[_Key, _Group] = {}
        self._resized: set[int] = set()
        # The names of the types that were compared, and of public ones that could not be.
        self.compared: set[str] = set()
        self.unmatched: list[str] = []
        for label in labels:
            self._compare_export(label, declaration)
        for index in self.exposure.found:
            self._compare_type(index)
        self.cut = sorted({*old.cut, *new.cut, *self._equivalence.cut})

    def _compare_export(self, label: str, declaration: Callable[[str], Location | None]) -> None:
        old, new = self.old.exports.get(label), self.new.exports.get(label)
        if isinstance(old, Function) and new and self._is_plainly_same(old, new):
            return
        if old and new and (changes := export_changes(label, old, new, self._equivalence)):
            location = declaration(export_name(label).rpartition("::")[2])
            is_resized_only = all(change.aspect == "variable" for change in changes)
            held = [link.target.index for link in links_in(old, label) if link.is_held]
            self._groups[label, _OFFSETS] = _Group(
                [replace(change, location=location) for change in changes],
                [(index, _OFFSETS) for index in held if is_resized_only and index is not None],
            )

    def _is_plainly_same(self, old: Type, new: Type) -> bool:
        """Whether the spelling alone shows that two types are the same."""
        return old.spelling == new.spelling and not any(n in old.spelling for n in self._doubtful)

    def _partner(self, index: int) -> Reached | None:
        """Find an old type in the new build: where it stood, or else by its name."""
        if (met := self._equivalence.partners.get(index)) and (found := self.new.of(met)):
            return found
        reached = self.old.reached[index]
        old = reached.definition
        if old.is_anonymous:
            return None
        return max(
            (one for one in self.exposure.namesakes(reached) if type(one.definition) is type(old)),
            key=lambda one: (
                _file(one) == _file(reached),
                one.definition.size == old.size,
            ),
            default=None,
        )

    def _compare_type(self, index: int) -> None:
        old, new = self.old.reached[index], self._partner(index)
        if new is None:
            is_public = index in self.exposure.public and old.visibility != "standard"
            if is_public and old.definition.name in self.new.undefined:
                self.unmatched.append(self.exposure.title(index))
            return
        before, after = old.definition, new.definition
        subject = self.exposure.title(index)
        self.compared.add(before.name)
        if before.size != after.size:
            self._resized.add(index)
        if old.visibility == "standard":
            if before.size != after.size and index in self.exposure.named:
                circumstance = uncertain_unless(index in self.exposure.sized)
                change = size_change(subject, before.size, after.size, circumstance)
                self._add((index, _OFFSETS), new, [change], None, self._parts(index))
        elif isinstance(before, Enum) and isinstance(after, Enum):
            is_private = index not in self.exposure.in_the_open
            if changes := enum_changes(subject, before, after, is_private=is_private):
                self._add((index, _OFFSETS), new, changes, enum_sides(before, after), [])
        elif isinstance(before, Record) and isinstance(after, Record):
            record = RecordComparison(subject, old, new, self._equivalence)
            is_constructed = index in self._resized and self._is_made_by_consumers(index)
            is_sized = index in self.exposure.sized
            changes = record.changes(is_sized=is_sized, is_constructed=is_constructed)
            changes += self._passing.changes(subject, before, after)
            if changes:
                causes = [] if record.is_edited else self._parts(index)
                if before.has_table_pointer != after.has_table_pointer:
                    causes.insert(0, (index, _SLOTS))
                # The way in which it is passed can change with no difference to show.
                sides = None if changes[0].rule is Rule.SIGNATURE_CHANGED else record.sides
                self._add((index, _OFFSETS), new, changes, sides, causes)
            if changes := record.table_changes():
                is_inherited = record.has_same_virtuals
                bases = [base.type.index for base in before.bases if is_inherited]
                causes = [(base, _SLOTS) for base in bases if base is not None]
                self._add((index, _SLOTS), new, changes, changes[0].sides, causes)

    def _is_made_by_consumers(self, index: int) -> bool:
        return self._construction.is_made_by_consumers(index)

    @cached_property
    def _construction(self) -> Construction:
        return Construction(self.old)

    def _parts(self, index: int) -> list[_Key]:
        return [(part, _OFFSETS) for part in self.exposure.parts(index)]

    def _add(
        self,
        key: tuple[int, str],
        new: Reached,
        changes: list[Problem],
        sides: Sides | None,
        causes: list[_Key],
    ) -> None:
        index, source = key[0], new.definition.source
        location = Location(source.path, source.line or None) if source else None
        way, is_public = self.exposure.way(index), index in self.exposure.public
        if not is_public:
            remedy = _IF_PUBLIC if self.exposure.visibility(index) == "unknown" else ""
            changes = [
                replace(c, circumstance=Circumstance.UNCERTAIN, remedy=remedy or c.remedy)
                for c in changes
            ]
        placed = [replace(change, location=location, way=way, sides=sides) for change in changes]
        if revised := self._revised(index, new, placed):
            self._groups[key] = _Group(revised, causes)

    def _revised(self, index: int, new: Reached, changes: list[Problem]) -> list[Problem]:
        """Cut a type's changes down to what their source shows. A PDB shows them all."""
        return changes

    def _origin(self, key: _Key) -> _Key:
        passed = {key}
        while cause := next(filter(self._is_cause, self._groups[key].causes), None):
            if cause in passed:
                break
            passed.add(key := cause)
        return key

    def _is_cause(self, key: _Key) -> bool:
        # A part whose size stayed moves nothing around it.
        return key in self._groups and (key[1] == _SLOTS or key[0] in self._resized)

    def changes(self) -> Iterator[Problem]:
        """Report each change, with the one that it follows from as its root."""
        for key, group in self._groups.items():
            root = self._groups[self._origin(key)].changes[0]
            for change in group.changes:
                yield change if change is root else replace(change, root=root, sides=None)

    def describes(self, label: str) -> bool:
        """Whether both builds have the type of this export."""
        return label in self.old.exports and label in self.new.exports

    @cached_property
    def settled(self) -> frozenset[str]:
        """The classes, as `comparable`, that were compared or are opaque. RTTI adds nothing."""
        return frozenset(map(comparable, self.compared | self.exposure.opaque))

    def not_checked(self, dll: str) -> Iterator[Message]:
        old, new = self.old, self.new
        untyped = [label for label in new.untyped if label in old.exports]
        gone = set(old.untyped).difference(new.exports, new.untyped)
        untyped += (label for label in old.untyped if label not in gone)
        # A message lists only the first few, so the rest need no demangling.
        untyped[:8] = map(export_name, untyped[:8])
        for names, template in (
            (untyped, "The types of {names:export} of {dll} that a PDB lacks: {names}"),
            (
                self.unmatched,
                "{names:type} of {dll} that the new build does not define in public: {names}",
            ),
            (
                self.cut,
                "The types of {dll} that lie over {steps} steps from an export, the limit: {names}",
            ),
        ):
            if names:
                yield Message(template, dll=dll, names=tuple(names), steps=limits.TYPE_STEPS)


def _file(reached: Reached) -> str:
    source = reached.definition.source
    return base_name(source.path).lower() if source else ""


def compare_types(
    old: Module, new: Module, then: BuildTypes, now: BuildTypes, evidence: Evidence
) -> TypeComparison | None:
    """Compare the types of a DLL if both builds have them. Tell `evidence` what was left out."""
    before: object = old.types or old.saved_types
    after: object = new.types or new.saved_types
    if all(side and not isinstance(side, Unusable) for side in (before, after)):
        before = then.of_baseline(old, now)
    if isinstance(before, PublicTypes) and after and not isinstance(after, Unusable):
        kept = before.public_names
        after = now.of(new, kept)
        # A snapshot has the opaque types too, as one of them may have been public before.
        if old.saved_types:
            before = without_opaque(before)
        if new.saved_types and isinstance(after, PublicTypes):
            after = without_opaque(after, kept)
    if isinstance(before, PublicTypes) and isinstance(after, PublicTypes):
        # An export that has only an ordinal is known by its type.
        labels = [s.label for s in old.exports if s.name in new.by_name or s.label in after.exports]
        comparison = TypeComparison(before, after, new.machine, labels, now.declaration)
        evidence.note(comparison.not_checked(new.name))
        return comparison
    for side, module, found, other in (("old", old, before, after), ("new", new, after, before)):
        if isinstance(found, Unusable):
            template = "the types of {dll} were not read from {path}, as {reason}"
            summary = Message(template, reason=found.detail)
            evidence.problems.append(
                Problem(Rule.PDB_MISMATCH, summary, module.name, path=found.path, aspect=side)
            )
        elif found is None and other is not None:
            template = "The types of {dll}: the {side} build has no PDB for it"
            evidence.note([Message(template, dll=new.name, side=side)])
    return None
