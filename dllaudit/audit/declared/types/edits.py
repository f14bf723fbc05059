"""Tells whether the edits between two releases' headers can have changed a type.

Most edits are of comments and inline code, and then no type has to be laid out.
"""

from collections.abc import Iterator, Sequence

from msgspec import msgpack
from msgspec.structs import replace

from dllaudit.audit.declared.types.scopes import X64_TESTS, is_specialized
from dllaudit.model.headers import UNNAMED, Alias, Class, Declaration, Enum, Header, negated
from dllaudit.model.paths import base_name


def may_change_types(old: Sequence[Header], new: Sequence[Header]) -> bool:
    """Whether the headers that differ no longer say all that they said of types."""
    then, now = ({header.digest for header in side} for side in (old, new))
    edited = [header for header in new if header.digest not in then]
    replaced = [header for header in old if header.digest not in now]
    # A new specialization takes the place of its template. A new header's are for new types.
    known = {base_name(header.name) for header in replaced}
    revised = [header for header in edited if base_name(header.name) in known]
    if not _specializations(revised) <= _specializations(replaced):
        return True
    kept = {fact for header in edited for fact in _facts(header)}
    names = {name for header in edited for name in _names(header)}
    files = {base_name(header.name) for header in new}
    # What went with its whole header, and is nowhere else now, has nothing to be compared with.
    return any(
        (base_name(header.name) in files or not names.isdisjoint(_names(header)))
        and not kept.issuperset(_facts(header))
        for header in replaced
    )


def _specializations(headers: list[Header]) -> set[object]:
    classes = (head for header in headers for head in header.contents.classes)
    return {head.name for head in classes if is_specialized(head)}


def _names(header: Header) -> Iterator[object]:
    contents = header.contents
    named: list[Class | Enum | Alias] = [*contents.classes, *contents.enums, *contents.aliases]
    yield from (each.name for each in named if not each.name[-1].base.startswith(UNNAMED))
    yield from (each.name for each in contents.declarations if each.owner is None)
    yield from (each.name for enum in contents.enums for each in enum.enumerators)


def _facts(header: Header) -> Iterator[bytes]:
    """List what bears on a layout, a value or a C prototype, without its place in the text."""
    contents = header.contents
    methods: dict[int | None, list[Declaration]] = {}
    facts: list[object] = [replace(alias, line=0) for alias in contents.aliases]
    for found in contents.declarations:
        if found.parameters is not None and found.owner is not None:
            methods.setdefault(found.owner, []).append(found)
        elif found.value or not (found.template_parameters or found.says_inline):
            facts.append(_placeless(found))
    for enum in contents.enums:
        enumerators = tuple(replace(each, line=0) for each in enum.enumerators)
        facts.append(replace(enum, line=0, enumerators=enumerators))
    options = set(contents.options).difference(map(negated, X64_TESTS))
    for index, head in enumerate(contents.classes):
        own, fields = head.name[-1].base, tuple(replace(each, line=0) for each in head.fields)
        off = options.difference(head.condition)
        members = [each for each in methods.get(index, ()) if off.isdisjoint(each.condition)]
        # A plain overload decides where the virtual ones of its name go.
        names = {
            own,
            f"~{own}",
            "operator=",
            *(m.name[-1].base for m in members if m.is_virtual),
        }
        shaping = [_placeless(each) for each in members if each.name[-1].base in names]
        body = replace(head, line=0, insertion=0, owner=None, fields=fields, usings=())
        facts.append((body, shaping))
    for fact in map(msgpack.encode, facts):
        # A test means something else once it fails without options.
        yield fact + msgpack.encode([test for test in contents.options if test.encode() in fact])


def _placeless(found: Declaration) -> Declaration:
    return replace(found, line=0, insertion=0, owner=None)
