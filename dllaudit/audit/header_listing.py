"""`headers`: which declarations of these headers are exported, and who needs them?"""

from collections import defaultdict
from dataclasses import dataclass, field

from dllaudit.audit.health import unreadable_findings
from dllaudit.audit.locator import Entity
from dllaudit.audit.results import Declared, Finding
from dllaudit.audit.source_causes import locator_for
from dllaudit.formats.pe_image import Symbol
from dllaudit.inputs.build import Build
from dllaudit.inputs.headers import HeaderSet
from dllaudit.inputs.needs import Consumer
from dllaudit.names.index import Bases
from dllaudit.names.linker_name import signature_of
from dllaudit.names.matching import matches
from dllaudit.names.signature import Signature, bases


@dataclass
class Listed:
    signature: Signature
    place: Declared
    # The export macro, its own or its class's.
    annotation: str | None
    is_inline: bool
    exports: list[Symbol] = field(default_factory=list)
    needed_by: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class HeaderListing:
    """The outcome of `headers`."""

    build: Build
    declarations: list[Listed]
    findings: list[Finding]


def list_headers(headers: HeaderSet, build: Build, consumers: list[Consumer]) -> HeaderListing:
    locator = locator_for(headers, build, consumers)
    listed: dict[Entity, Listed] = {}
    by_name: dict[Bases, list[Entity]] = defaultdict(list)
    declarations = (d for file in headers.files for d in headers.parsed(file).declarations())
    for entity in locator.entities(declarations):
        first = entity.declarations[0]
        signature = Signature(first.name, "", first.parameters, first.qualifiers)
        place = locator.declared(entity.site)
        listed[entity] = Listed(signature, place, entity.annotation, entity.is_inline)
        by_name[bases(first.name[-1:] if first.is_c else first.name)].append(entity)

    for name, entities in by_name.items():
        wanted = Signature(entities[0].declarations[0].name[-len(name) :])
        for module in build.modules:
            for link_name in module.index.named(wanted):
                symbol = module.by_link_name[link_name]
                fits = locator.best(entities, signature_of(link_name))
                if len(fits) == 1 and module.is_exported(symbol):
                    listed[fits[0]].exports.append(symbol)

    for need in (need for consumer in consumers for need in consumer.needs):
        asked = need.selector.wanted
        if asked and need.selector.has_wildcard:
            fits = [e for e in listed if matches(asked, listed[e].signature)]
        else:
            fits = locator.best(by_name.get(bases(asked.name), []), asked) if asked else []
        for entity in fits:
            if need.consumer not in listed[entity].needed_by:
                listed[entity].needed_by.append(need.consumer)
    ordered = sorted(listed.values(), key=lambda entry: (entry.place.path, entry.place.line))
    return HeaderListing(build, ordered, list(unreadable_findings(build)))
