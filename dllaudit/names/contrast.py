"""Two spellings to show one above the other, with their difference marked."""

import re
from typing import NamedTuple

from dllaudit.names.demangle import demangle
from dllaudit.names.difference import as_stated_by
from dllaudit.names.linker_name import readable, signature_of
from dllaudit.names.selector import Selector
from dllaudit.names.tokens import WILDCARD

_TOKEN = re.compile(r"[\w$]+| |.", re.DOTALL)


class Span(NamedTuple):
    """A piece of text, which is marked if it differs or is code."""

    text: str
    marked: bool = False


Marked = tuple[Span, ...]


def contrast(needs: Selector, has: str) -> tuple[Marked, Marked]:
    """Mark how a need and an export differ, in the shortest spelling that shows it."""
    wanted, export = needs.wanted, signature_of(has)
    if wanted is None:
        return mark(needs.text, readable(has))
    if needs.linker_name is None:
        export = as_stated_by(wanted, export)
        spellings = [
            (wanted.readable.replace(WILDCARD, "*"), export.readable),
            (wanted.detailed, export.detailed),
            (needs.text, demangle(has)),
        ]
    elif wanted.language != export.language or wanted.language == "c":
        spellings = [(readable(needs.linker_name), readable(has)), (needs.linker_name, has)]
    elif (old := wanted.readable) != (new := export.readable):
        return mark(old, new)
    else:
        spellings = [
            (wanted.detailed, export.detailed),
            (demangle(needs.linker_name), demangle(has)),
            (needs.linker_name, has),
        ]
    return mark(*next((pair for pair in spellings if pair[0] != pair[1]), spellings[0]))


def mark(old: str, new: str) -> tuple[Marked, Marked]:
    """Mark the words in which two texts differ."""
    from rapidfuzz.distance import Indel

    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    old_spans: list[Span] = []
    new_spans: list[Span] = []
    for step in Indel.opcodes(before, after):
        differs = step.tag != "equal"
        _extend(old_spans, "".join(before[step.src_start : step.src_end]), differs)
        _extend(new_spans, "".join(after[step.dest_start : step.dest_end]), differs)
    return _tidy(old_spans), _tidy(new_spans)


def _extend(spans: list[Span], text: str, marked: bool) -> None:
    if spans and spans[-1].marked == marked:
        spans[-1] = Span(spans[-1].text + text, marked)
    elif text:
        spans.append(Span(text, marked))


def _tidy(spans: list[Span]) -> Marked:
    """Join marks that only punctuation parts, and mark no space at either end of one."""
    joined: list[Span] = []
    for position, span in enumerate(spans):
        is_gap = 0 < position < len(spans) - 1 and span.text in ("::", " ", ", ", ",")
        _extend(joined, span.text, span.marked or is_gap)
    tidy: list[Span] = []
    for text, marked in joined:
        before, core, after = text.partition(text.strip()) if text.strip() else (text, "", "")
        _extend(tidy, before, False)
        _extend(tidy, core, marked)
        _extend(tidy, after, False)
    return tuple(tidy)
