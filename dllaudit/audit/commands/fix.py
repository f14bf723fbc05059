"""`fix`: the edits that export what is missing. What is not certain is listed, and left alone."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from dllaudit.audit.headers.advice import for_idle_macro
from dllaudit.audit.headers.editing import Edit, Editor
from dllaudit.audit.headers.exporting import Declined
from dllaudit.audit.headers.library import Library
from dllaudit.audit.headers.planning import Plan, Planner
from dllaudit.audit.headers.tracing import trace
from dllaudit.audit.problem import Result
from dllaudit.audit.results import Audit
from dllaudit.audit.rules import Cause, Rule, Status
from dllaudit.errors import InputError
from dllaudit.inputs.headers.header_set import HeaderSet
from dllaudit.model.headers import Header
from dllaudit.model.policy import Macro, Requirements
from dllaudit.prose import Text, joined


@dataclass
class Patch:
    """The outcome of `fix`."""

    edits: list[Edit] = field(default_factory=list)
    # Results that the edits mend, that have a macro already, and that are left, with the reason.
    mended: list[Result] = field(default_factory=list)
    annotated: list[Result] = field(default_factory=list)
    left: list[tuple[Result, str]] = field(default_factory=list)
    # What to see to besides.
    notes: list[str] = field(default_factory=list)
    # Failures other than a missing symbol, which no annotation mends.
    unmended: list[str] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        """Whether the edits mend all that fails."""
        return not (self.left or self.annotated or self.unmended)

    @property
    def symbols_mended(self) -> int:
        """The number of symbols mended. One that a log and a manifest both ask for counts once."""
        wanted = ((result.declaration, result.need.selector.wanted) for result in self.mended)
        return len({(place, symbol and symbol.name) for place, symbol in wanted})


def fix(audit: Audit, headers: HeaderSet, requirements: Requirements) -> Patch:
    """Plan an edit for each failing result of an audit, or give the reason for none."""
    if not (audit.results or audit.findings):
        raise InputError("no symbol is required: give a manifest with [[require]], or a consumer")
    library = Library(headers, audit.build, requirements.macros)
    planner = Planner(library)
    patch = Patch(unmended=list(_other_failures(audit, requirements)))
    plans: list[Plan] = []
    for failing in (result for result in audit.results if result.severity):
        is_traceable = failing.status is not Status.UNCHECKED
        result, targets = trace(failing, library) if is_traceable else (failing, [])
        macro = targets[0].annotation if len(targets) == 1 else None
        if macro and result.cause in (Cause.NOT_DEFINED, Cause.OTHER_VERSION):
            if idle := for_idle_macro(macro, library):
                patch.left.append((result, _reason(*idle)))
            else:
                patch.annotated.append(result)
            continue
        try:
            plans.append(planner.plan(result, targets))
            patch.mended.append(result)
        except Declined as declined:
            patch.left.append((result, _reason(str(declined), declined.remedy)))
    patch.edits = _edits(plans, planner.editor)
    patch.notes = list(_notes(patch.mended, headers))
    return patch


def _other_failures(audit: Audit, requirements: Requirements) -> Iterator[str]:
    for finding in audit.findings:
        if finding.severity == "error" or finding.rule == Rule.LOG_CUT_OFF:
            yield f"[{finding.rule}]: {finding.message}. {finding.advice}"
    for consumer in requirements.consumers:
        for line in consumer.other_errors:
            yield f"at {consumer.path}:{line}: another error. See `dllaudit explain`."


def _reason(why: Text, remedy: Text) -> str:
    return str(joined(why, remedy, by=". ")).removesuffix(".")


def _edits(plans: list[Plan], editor: Editor) -> list[Edit]:
    places = {(plan.header, position) for plan in plans for position in plan.positions}
    insertions: dict[Header, dict[int, Macro]] = defaultdict(dict)
    for plan in plans:
        # A member of an annotated class may not be annotated itself.
        if (plan.header, plan.covered_at) not in places:
            insertions[plan.header] |= dict.fromkeys(plan.positions, plan.macro)
    return [editor.edited(each, insertions[each]) for each in editor.sources if each in insertions]


def _notes(mended: list[Result], headers: HeaderSet) -> Iterator[str]:
    for path, reason in headers.unreadable:
        yield f"The headers in {path} were not read: {reason}."
    wanted = filter(None, (result.need.selector.wanted for result in mended))
    if any(component.arguments[:1] == "<" for found in wanted for component in found.name):
        yield (
            "Consumers import every instantiation of an annotated template, so the library has to "
            "instantiate each explicitly."
        )
