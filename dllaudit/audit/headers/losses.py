"""Says why an export was lost, from the headers of the build that lost it."""

from dataclasses import replace

from dllaudit.audit.headers.advice import for_idle_macro, for_missing_macro, for_undefined
from dllaudit.audit.headers.library import Library
from dllaudit.audit.headers.targets import Target
from dllaudit.audit.headers.tracing import is_unlisted
from dllaudit.audit.problem import Problem
from dllaudit.audit.rules import Cause, Rule
from dllaudit.model.binary import Symbol
from dllaudit.names.linker_name import signature_of
from dllaudit.prose import Message, Text, joined

_OR_ANNOUNCE = "If it was meant to go, announce the break."


def explained_loss(loss: Problem, library: Library) -> Problem:
    """Give a loss its cause and its line, if the headers still declare it."""
    target = _declaration_of(loss.export, library)
    if loss.rule is not Rule.REMOVED:
        successor = _declaration_of(loss.candidates[0], library)
        if target and successor and target != successor:
            # What was taken for its new form is a new overload.
            detail = joined("the old form is", _why(loss, target, library)[1])
            return replace(loss, detail=detail, declaration=target.place)
        return replace(loss, declaration=successor.place) if successor else loss
    if target is None:
        return loss
    cause, why, remedy = _why(loss, target, library)
    return replace(
        loss,
        cause=cause,
        summary=Message("no longer exported by {dll}: {why}", why=why),
        remedy=joined(remedy, _OR_ANNOUNCE),
        declaration=target.place,
    )


def _declaration_of(symbol: Symbol, library: Library) -> Target | None:
    found = library.targets.locate(signature_of(symbol.name)) if symbol.name else []
    return found[0] if len(found) == 1 else None


def _why(loss: Problem, target: Target, library: Library) -> tuple[Cause, Text, Text]:
    """Give the cause, the reason in words, and what would bring the export back."""
    was_private = signature_of(loss.export.label).access == "private"
    if target.is_private and not was_private:
        return Cause.ACCESS_CHANGED, "private now", "Restore its access, and export it."
    private = "private and " if target.is_private else ""
    if target.is_inline:
        remedy = (
            "Consumers that are built again need no export. For those that are built already, "
            "keep the export macro on it, or define it in a source file again."
        )
        return Cause.INLINE, joined(private, "inline in its header", by=""), remedy
    if target.annotation:
        idle = for_idle_macro(target.annotation, library)
        why = Message(
            "{private}still annotated with `{macro}`", private=private, macro=target.annotation
        )
        return Cause.NOT_DEFINED, why, idle[1] if idle else for_undefined(target)
    if is_unlisted(target, loss.dll, library):
        return Cause.NOT_LISTED, joined(private, "still declared", by=""), Cause.NOT_LISTED.advice
    why = joined(private, "declared without an export macro", by="")
    return Cause.NOT_ANNOTATED, why, for_missing_macro(target, loss.dll, library)
