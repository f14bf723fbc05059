"""Reads the errors and warnings in the output of link.exe, lld-link and GNU ld."""

import re
from dataclasses import replace

from dllaudit.formats.link_log import gnu_ld, link_exe, lld
from dllaudit.formats.link_log.languages import split_glued_names
from dllaudit.formats.link_log.lines import log_entries
from dllaudit.formats.log_text import without_escapes
from dllaudit.model.messages import CutOff, Failure, LinkLog

_PHRASES = [*lld.PHRASES, lld.LIMIT_PHRASE, *gnu_ld.PHRASES]
# A line may have been wrapped at any space.
_KEYS = re.compile(
    "|".join([link_exe.KEYS, *(r"\s{1,9}".join(map(re.escape, p.split())) for p in _PHRASES)])
)
_ABOUT_SYMBOLS = ("unresolved", "undefined-export", "duplicate", "imported-local")
# As cl.exe writes it in any language, and as Clang and GCC do.
_COMPILE_ERROR = re.compile(r"(?:\d\) ?: (?:fatal )?error(?: C\d{4})?|:\d+: (?:fatal )?error):")
_IMPORT_PREFIX = re.compile(r"^__imp_(?:aux_(?=[?#]))?")


def read_link_log(text: str) -> LinkLog:
    """Read a log of any length, in which other output may stand between the messages."""
    found: list[Failure] = []
    counts: dict[str, CutOff] = {}
    limit = None
    # The line of LNK1218, or 0.
    warnings_are_errors = 0
    unknown: list[int] = []
    known_to_lld: list[int] = []
    for entry in log_entries(text, _KEYS):
        if not entry.key.startswith("LNK"):
            known_to_lld.append(entry.line)
        if entry.key == lld.LIMIT_PHRASE:
            limit = limit or CutOff("lld", entry.line)
        elif entry.key == link_exe.COUNT_CODE:
            output, count = link_exe.count_of_unresolved(entry)
            counts[output] = CutOff("link", entry.line, count)
        elif entry.key == link_exe.WARNINGS_AS_ERRORS_CODE:
            warnings_are_errors = entry.line
        else:
            linker = next((m for m in (lld, gnu_ld) if entry.key in m.PHRASES), link_exe)
            if failure := linker.read(entry):
                found.append(failure)
            elif link_exe.is_truncated(entry):
                limit = limit or CutOff("link", entry.line)
            elif link_exe.is_unknown_error(entry):
                unknown.append(entry.line)
    unknown += lld.unknown_errors(text, known_to_lld)
    found = _with_compile_error(split_glued_names(found), text)
    failures = _distinct([_with_plain_symbol(failure) for failure in found])
    warnings = tuple(failure for failure in failures if failure.is_warning)
    if warnings_are_errors and not warnings:
        unknown.append(warnings_are_errors)
    elif warnings_are_errors:
        failures = [failure._replace(is_warning=False) for failure in failures]
    elif len(warnings) == len(failures):
        failures = []
    glued = next((CutOff("link", f.line, glued=f.subject) for f in failures if f.is_glued), None)
    cut_off = limit or _uncounted(list(counts.values()), found) or glued
    return LinkLog(tuple(failures), warnings, cut_off, tuple(sorted(unknown)))


def _with_compile_error(failures: list[Failure], text: str) -> list[Failure]:
    is_wanted = any(failure.kind == "cannot-open" for failure in failures)
    if not is_wanted or not (error := _COMPILE_ERROR.search(shown := without_escapes(text))):
        return failures
    line = shown.count("\n", 0, error.start()) + 1
    return [f._replace(compile_error=line) if line < f.line else f for f in failures]


def _with_plain_symbol(failure: Failure) -> Failure:
    """Spell the symbol as a DLL exports it: without `__imp_` and the marks of ARM64EC."""
    if failure.kind not in _ABOUT_SYMBOLS:
        return failure
    symbol = failure.subject.removeprefix("__declspec(dllimport) ")
    symbol = _IMPORT_PREFIX.sub("", symbol)
    is_imported = failure.is_imported or symbol != failure.subject
    return failure._replace(
        subject=symbol.removeprefix("#").replace("@$$h", "@", 1),
        is_imported=is_imported,
        # GNU ld imports data without `dllimport` too.
        lacks_dllimport=not is_imported and failure.linker != "gnu",
    )


def _distinct(failures: list[Failure]) -> list[Failure]:
    # "Code generation failed" only sums up the message before it.
    if any(failure.code in ("C1047", "C1900") for failure in failures):
        failures = [failure for failure in failures if failure.code != "LNK1257"]
    distinct: dict[tuple[str, ...], Failure] = {}
    for failure in failures:
        file = failure.source.file if failure.kind in ("mismatch", "other") else ""
        key = (failure.kind, failure.subject, file, failure.value, failure.other_value)
        if (first := distinct.setdefault(key, failure)) is not failure:
            distinct[key] = first._replace(
                lacks_dllimport=first.lacks_dllimport or failure.lacks_dllimport,
                is_imported=first.is_imported or failure.is_imported,
                is_warning=first.is_warning and failure.is_warning,
            )
    return list(distinct.values())


def _uncounted(counts: list[CutOff], found: list[Failure]) -> CutOff | None:
    """The cut-off, if LNK1120 counts more unresolved symbols than the log names."""
    # Links that run side by side mix their lines, and may lack the same symbols.
    if not counts:
        return None
    names = [f.subject for f in found if f.kind in ("unresolved", "undefined-export")]
    largest = max(counts, key=lambda count: count.counted)
    if largest.counted > len(set(names)):
        return replace(largest, named=len(set(names)))
    total = sum(count.counted for count in counts)
    return replace(largest, counted=total, named=len(names)) if total > len(names) else None
