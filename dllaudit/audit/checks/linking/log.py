"""What a link log shows as a whole: that it is cut off, or that one error follows from another."""

from collections.abc import Iterator
from dataclasses import replace

from dllaudit.audit.problem import Circumstance, Problem, Result
from dllaudit.audit.rules import Cause, Rule, Status
from dllaudit.model.messages import CutOff, Failure
from dllaudit.model.needs import Consumer, Location
from dllaudit.model.paths import base_name
from dllaudit.names.signature import is_constructor_or_destructor
from dllaudit.prose import Message, count_of, listing

# Their usual advice is to link a library, which the user has done.
_FOLLOW_FROM_SKIPPING = (None, Cause.NOT_ON_LINK_LINE, Cause.STATIC_LIBRARY, Cause.SDK_LIBRARY)


def other_error_notes(consumer: Consumer) -> Iterator[str]:
    """Name the errors of a log that are no unresolved symbols, and so are not checked."""
    if lines := sorted(set(consumer.other_errors)):
        where = "line" if len(lines) == 1 else "lines"
        yield (
            f"{consumer.name} has {count_of(len(consumer.other_errors), 'link error')} of another "
            f"kind, at {where} {listing([str(line) for line in lines])}. See `dllaudit explain`"
        )


def cut_off_problems(cut_off: CutOff | None, path: str) -> Iterator[Problem]:
    """Report a log that does not name every unresolved symbol."""
    if cut_off is None:
        return
    if cut_off.linker == "lld":
        wording = "{importer} ends at the linker's limit of errors, so more may be missing"
        remedy = "Link again with /errorlimit:0, which for MinGW is -Wl,--error-limit=0."
    elif cut_off.glued:
        wording = "{importer} does not show where a symbol ends and its caller begins in `{glued}`"
        remedy = "Link again in English, with VSLANG=1033 and that language pack."
    elif not cut_off.counted:
        wording = "{importer} breaks off inside the name of an unresolved symbol, or has lost it"
        remedy = "Give the linker's whole output."
    else:
        wording = "the linker counted {counted}, and {importer} names {named}"
        remedy = "Give the linker's whole output."
    yield Problem(
        Rule.LOG_CUT_OFF,
        Message(
            wording,
            counted=count_of(cut_off.counted, "unresolved symbol"),
            named=cut_off.named or "none",
            glued=cut_off.glued,
        ),
        importers=(base_name(path),),
        location=Location(path, cut_off.line),
        remedy=f"{remedy} Or give the consumer's objects in place of the log to `check -c`.",
    )


def after_skipped_libraries(results: list[Result], failures: list[Failure]) -> list[Result]:
    """Blame the missing symbols on libraries that the linker skipped for their machine."""
    if not (skipped := skipped_libraries(failures)):
        return results
    summary = Message("probably in {files}, which the linker passed over", files=tuple(skipped))
    remedy = "Link libraries for the right machine first."
    return [
        replace(result, summary=summary, remedy=remedy)
        if result.status is Status.MISSING and result.cause in _FOLLOW_FROM_SKIPPING
        else result
        for result in results
    ]


def after_wrong_machine(results: list[Result]) -> list[Result]:
    """Blame the machine for names that read alike on all, where others of the DLL show it."""
    shown = {r.dll: r for r in results if r.dll and r.cause is Cause.WRONG_MACHINE}
    return [
        replace(
            result,
            status=shown[result.dll].status,
            cause=Cause.WRONG_MACHINE,
            summary=shown[result.dll].summary,
            remedy="",
            matches=(),
        )
        if result.cause is Cause.NOT_ON_LINK_LINE and result.dll in shown
        else result
        for result in results
    ]


def after_moc(results: list[Result]) -> list[Result]:
    """Blame moc for what may be signals, where other names of the class show it did not run."""
    without_moc = (r.need.selector.wanted for r in results if r.cause is Cause.MOC_NOT_RUN)
    classes = {wanted.scope for wanted in without_moc if wanted}

    def may_be_signal(result: Result) -> bool:
        wanted = result.need.selector.wanted
        if wanted is None or wanted.scope not in classes or wanted.parameters is None:
            return False
        # GNU's names have no return type.
        is_void = wanted.type in ("void", "") and not is_constructor_or_destructor(wanted.name)
        is_open = result.cause in (None, Cause.NOT_DEFINED) and not result.candidates
        return is_open and is_void and not wanted.storage and wanted.access != "private"

    summary = "probably a signal, since moc's output for its class is not linked"
    return [
        replace(result, cause=Cause.MOC_NOT_RUN, summary=summary, remedy="")
        if result.status is Status.MISSING and may_be_signal(result)
        else result
        for result in results
    ]


def if_only_warnings(failures: list[Failure]) -> Circumstance | None:
    """Make a problem uncertain if the linker did no more than warn of it."""
    return Circumstance.UNCERTAIN if all(failure.is_warning for failure in failures) else None


def skipped_libraries(failures: list[Failure]) -> list[str]:
    """Name the libraries that the linker passed over, as they are for another machine."""
    names = (base_name(f.subject) for f in failures if f.kind == "machine" and f.is_warning)
    return list(dict.fromkeys(names))
