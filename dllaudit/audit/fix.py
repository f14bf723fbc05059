"""`fix`: the edits that export what is missing. What is not certain is listed, and left alone."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from dllaudit.audit.locator import Entity, Locator, Site
from dllaudit.audit.results import Audit, Result, listing
from dllaudit.audit.source_causes import locator_for, macro_for, macros_of, trace
from dllaudit.errors import InputError
from dllaudit.formats.header.outline import Class
from dllaudit.formats.header.source import Include
from dllaudit.inputs.headers import HeaderFile, HeaderSet
from dllaudit.inputs.needs import Consumer, Macro


class Edit(NamedTuple):
    """One header, before and after."""

    path: str
    # Below the header folder.
    relative: str
    old: bytes
    new: bytes


@dataclass
class Patch:
    """The outcome of `fix`."""

    edits: list[Edit] = field(default_factory=list)
    # Results that the edits mend, that only wait for a rebuild, and that are left, with the reason.
    mended: list[Result] = field(default_factory=list)
    annotated: list[Result] = field(default_factory=list)
    left: list[tuple[Result, str]] = field(default_factory=list)


class _Uncertain(Exception):
    """Why a symbol is left alone."""


def fix(audit: Audit, headers: HeaderSet, consumers: list[Consumer]) -> Patch:
    if not audit.results:
        raise InputError("no symbol is required: give a manifest with [[require]], or a consumer")
    locator = locator_for(headers, audit.build, consumers)
    macros = macros_of(consumers)
    patch = Patch()
    planned: dict[Site, tuple[Macro, Class | None]] = {}
    for failing in (result for result in audit.results if result.severity):
        result, entities = (
            (failing, []) if failing.status == "unchecked" else trace(failing, locator, audit.build)
        )
        if len(entities) == 1 and entities[0].annotation and result.cause == "not-defined":
            patch.annotated.append(result)
            continue
        try:
            entity = _certain(result, entities, locator)
            macro = _macro(result, entity, macros)
            planned |= dict.fromkeys(_sites(entity), (macro, entity.owner))
            patch.mended.append(result)
        except _Uncertain as reason:
            patch.left.append((result, str(reason)))
    classes = {
        owner for site, (_, owner) in planned.items() if owner and owner.position == site.insertion
    }
    insertions: dict[HeaderFile, dict[int, Macro]] = defaultdict(dict)
    for site, (macro, owner) in planned.items():
        # A member of an annotated class may not be annotated itself.
        if owner is None or owner not in classes or owner.position == site.insertion:
            insertions[headers.file_of[site.header]][site.insertion] = macro
    patch.edits = [
        _edit(file, insertions[file], headers) for file in headers.files if file in insertions
    ]
    return patch


def _certain(result: Result, entities: list[Entity], locator: Locator) -> Entity:
    def places(sites: list[Site]) -> str:
        return listing([f"{at.file}:{at.line}" for at in map(locator.declared, sites)])

    wanted = result.need.selector.wanted
    if len(entities) > 1:
        raise _Uncertain(f"several declarations fit: {places([e.site for e in entities])}")
    if result.status == "missing" and not entities and not result.declaration and wanted:
        if call := locator.macro_call(wanted):
            raise _Uncertain(f"a macro seems to declare it, at {places([call])}")
        raise _Uncertain("no declaration of it was found")
    if result.cause != "not-annotated":
        raise _Uncertain(f"an annotation would not help: {result.summary}")
    (entity,) = entities
    if any(declaration.is_generated for declaration in entity.declarations):
        raise _Uncertain(f"a macro declares it, at {places([entity.site])}")
    first = {d.header: Site(d.header, d.position, d.insertion) for d in entity.declarations}
    if len(first) > 1:
        raise _Uncertain(f"several headers declare it: {places(list(first.values()))}")
    if not all(declaration.is_editable for declaration in entity.declarations):
        raise _Uncertain(
            f"the statement at {places([entity.site])} declares more, or is not understood"
        )
    if _needs_its_class(entity):
        members = (d for d in entity.site.header.declarations() if d.owner is entity.owner)
        if any(member.annotation for member in members):
            raise _Uncertain(f"its class, at {places(_sites(entity))}, has annotated members")
    return entity


def _needs_its_class(entity: Entity) -> bool:
    return entity.owner is not None and (entity.owner.is_template or not entity.declarations)


def _sites(entity: Entity) -> list[Site]:
    """Every declaration has to agree: a friend's, and those in the branches of an #if."""
    if entity.owner and _needs_its_class(entity):
        return [Site(entity.site.header, entity.owner.position, entity.owner.position)]
    return [Site(d.header, d.position, d.insertion) for d in entity.declarations]


def _macro(result: Result, entity: Entity, macros: dict[str, Macro]) -> Macro:
    if macro := macro_for(result.dll, macros):
        return macro
    if result.dll:
        raise _Uncertain(f'no manifest has a [macros."{result.dll}"] table')
    header = entity.site.header
    beside = {d.annotation for d in header.declarations()} | {c.annotation for c in header.classes}
    choices = {macro for macro in macros.values() if len(macros) == 1 or macro.name in beside}
    if len(choices) != 1:
        raise _Uncertain(
            "its macro is unknown: give the entry a `dll`, and that DLL a [macros] table"
        )
    return choices.pop()


def _edit(file: HeaderFile, macros: dict[int, Macro], headers: HeaderSet) -> Edit:
    text = file.text
    insertions = [(position, f"{macro.name} ") for position, macro in macros.items()]
    first = min(macros)
    unknown = {
        macro.header
        for macro in macros.values()
        if macro.header and not headers.knows_macro(file, first, macro.name, macro.header)
    }
    insertions += [_inclusion(file, path, headers) for path in sorted(unknown)]
    for position, addition in sorted(
        insertions, key=lambda i: (i[0], "#" not in i[1]), reverse=True
    ):
        text = text[:position] + addition + text[position:]
    return Edit(file.file.path, file.relative, file.encode(file.text), file.encode(text))


def _inclusion(file: HeaderFile, path: str, headers: HeaderSet) -> tuple[int, str]:
    """After the includes at the top, in their style, and with the file's line ends."""
    source = headers.parsed(file).source
    code_start = len(source.code) - len(source.code.lstrip())
    leading = [include for include in source.includes if include.end <= code_start]
    newline = "\r\n" if "\r\n" in file.text else "\n"
    own = [include for include in leading if headers.resolve(include, file)]
    home = headers.resolve(Include(path, True, 0), file)
    is_beside = home is not None and "/" not in path
    line = (
        f'#include "{path}"' if is_beside or (own and own[-1].is_quoted) else f"#include <{path}>"
    )
    if leading:
        return leading[-1].end, line + newline
    if 0 < source.preamble_end <= code_start:
        return source.preamble_end, newline + line + newline
    marks = ("\ufeff", "\xef\xbb\xbf")
    return next((len(m) for m in marks if file.text.startswith(m)), 0), line + newline
