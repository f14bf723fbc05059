"""Reads manifests into needs and policy. A mistake is reported with its file, line and cause."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import ValidationError

from dllaudit.errors import InputError, ManifestError, SelectorError
from dllaudit.inputs.files.file import expand, named_file
from dllaudit.inputs.files.walk import files_named
from dllaudit.manifest import schema
from dllaudit.manifest.shipped import shipped_manifests
from dllaudit.manifest.toml_source import Lines, parse_toml
from dllaudit.model.needs import Consumer, Location, Need
from dllaudit.model.paths import Paths, as_list, base_name
from dllaudit.model.policy import Budget, Forbidden, Limits, Macro, Policy, Public, Waiver
from dllaudit.names.demangle import IMPORT_PREFIX
from dllaudit.names.selector import Selector, SelectorParser, exact_selector, linux_selector
from dllaudit.names.tokens import ParseError


def manifest_paths(given: Paths) -> list[str]:
    """Resolve what `-m` was given. A file or folder wins over a shipped manifest of its name."""
    paths = []
    for name in as_list(given):
        try:
            paths += expand(name)
        except InputError as error:
            shipped = shipped_manifests()
            if path := shipped.get(name.lower()):
                paths.append(path)
            elif name != base_name(name) or name.lower().endswith(".toml"):
                raise
            else:
                raise InputError(f"{error}. dllaudit comes with {', '.join(shipped)}") from None
    return paths


def load_manifests(paths: Paths) -> list[Policy]:
    """Read these manifests, and those in these folders."""
    policies = []
    for path in expand(paths):
        files = files_named(path, ".toml") if os.path.isdir(path) else [named_file(path)]
        if not files:
            raise InputError(f"{path}: the folder holds no manifest (no .toml file)")
        policies += [parse_manifest(file.text(), file.path) for file in files]
    return policies


def parse_manifest(text: str, path: str) -> Policy:
    """Parse a manifest's text. `path` names it in errors and in the places of its entries."""
    document = parse_toml(text, path)
    reader = _Reader(path, Lines(text))
    policy = reader.policy(reader.validate(document))
    says = (policy.owner, policy.limits_exports, policy.waivers, policy.macros, policy.stands_alone)
    if not any(says):
        raise ManifestError(
            f"{path}:1: the manifest is empty: it has no [[require]], [[forbid]] or [[budget]]"
        )
    return policy


class _Reader:
    def __init__(self, path: str, lines: Lines) -> None:
        self.path = path
        self.lines = lines
        self.selectors = SelectorParser()

    def at(self, *place: str | int) -> Location:
        return Location(self.path, self.lines.of(*place))

    def validate(self, document: dict[str, Any]) -> schema.Manifest:
        version = document.get("schema")
        if isinstance(version, int) and version > schema.SCHEMA:
            raise ManifestError(f"{self.at('schema')}: schema {version} needs a newer dllaudit")
        if version == schema.SCHEMA:
            # Saved manifests may have it as `1.0`.
            document = {**document, "schema": schema.SCHEMA}
        try:
            return schema.convert(document)
        except ValidationError as error:
            from dllaudit.manifest.mistakes import mistake_in

            place, cause = mistake_in(document, error)
            raise ManifestError(f"{self.at(*place)}: {cause}") from None

    def policy(self, manifest: schema.Manifest) -> Policy:
        self.selectors = SelectorParser(manifest.types)
        for typedef in manifest.types:
            try:
                self.selectors.wide.typedef_target(typedef)
            except (ParseError, RecursionError) as error:
                place = self.at("types", typedef)
                raise ManifestError(f"{place}: '{typedef}' is not given a type: {error}") from None
        name = manifest.consumer or base_name(self.path).rsplit(".", 1)[0]
        consumer = Consumer(name, self.path, [], is_manifest=True)
        for position, table in enumerate(manifest.require):
            if table.libraries and not table.linux:
                place = self.at("require", position, "libraries")
                raise ManifestError(f"{place}: 'libraries' needs 'linux = true' in its table")
            consumer.needs += [
                Need(
                    name,
                    selector,
                    dll=table.dll,
                    location=place,
                    reason=table.reason,
                    severity=table.severity,
                    machine=table.machine or manifest.machine,
                    at_load=table.at_load,
                    is_private=table.private,
                    is_entry=True,
                    linux_libraries=tuple(table.libraries),
                )
                for selector, place in self.entries("require", position, table)
            ]
        owner = consumer if consumer.needs else None
        policy = Policy(name, self.path, owner, types=manifest.types)
        for position, ban in enumerate(manifest.forbid):
            policy.forbidden += [
                Forbidden(selector, ban.dll, ban.reason, ban.severity, place)
                for selector, place in self.entries("forbid", position, ban)
            ]
        for position, waiver in enumerate(manifest.waive or ()):
            policy.waivers += self.waivers(position, waiver)
        policy.public = self.public(manifest.public) if manifest.public else None
        policy.assume = tuple(manifest.assume)
        # `waive = []` is what --write-waivers leaves when nothing fails.
        waives_findings = manifest.waive is not None and (
            not manifest.waive or not all(waiver.is_by_symbol for waiver in policy.waivers)
        )
        policy.stands_alone = bool(policy.public or policy.assume or waives_findings)
        policy.budgets = [
            Budget(b.dll, b.max_exports, b.reason, b.severity, self.at("budget", position))
            for position, b in enumerate(manifest.budget)
        ]
        policy.macros = {
            dll.lower(): Macro(macro.name, macro.header) for dll, macro in manifest.macros.items()
        }
        return policy

    def waivers(self, position: int, table: schema.Waive) -> Iterator[Waiver]:
        at = partial(self.at, "waive", position)
        if not (table.symbols or table.rule or table.dll or table.key or table.keys):
            raise ManifestError(
                f"{at()}: this 'waive' table needs the key 'symbols', 'rule', 'dll' or 'key'"
            )
        keys: list[tuple[str | None, Location]] = [(table.key, at("key"))] if table.key else []
        keys += [(key, at("keys", item)) for item, key in enumerate(table.keys)]
        entries: list[tuple[Selector | None, Location]] = [*self.entries("waive", position, table)]
        limits = Limits(
            machine=table.machine,
            flavour=table.flavour,
            importers=tuple(table.importers),
            status=table.status,
            severity=table.severity,
            old=table.old,
            new=table.new,
        )
        rule_place = at("rule")
        for key, key_place in keys or [(None, at())]:
            for selector, place in entries or [(None, key_place)]:
                yield Waiver(
                    selector=selector,
                    reason=table.reason,
                    until=table.until,
                    location=place,
                    rule=table.rule,
                    dll=table.dll,
                    key=key,
                    rule_location=rule_place,
                    limits=limits,
                )

    def public(self, table: schema.Public) -> Public:
        def selectors(key: str, texts: list[str]) -> Iterator[tuple[Selector, Location]]:
            for item, text in enumerate(texts):
                place = self.at("public", key, item)
                try:
                    yield self.selectors.parse(text), place
                except SelectorError as error:
                    raise ManifestError(f"{place}: {error}") from None

        return Public(
            [(dll, self.at("public", "dlls", item)) for item, dll in enumerate(table.dlls)],
            list(selectors("include", table.include)),
            list(selectors("exclude", table.exclude)),
        )

    def entries(
        self, key: str, position: int, table: schema.Forbid | schema.Waive
    ) -> Iterator[tuple[Selector, Location]]:
        for item, text in enumerate(table.symbols):
            place = self.at(key, position, "symbols", item)
            try:
                if isinstance(table, schema.Require) and table.linux:
                    selector = linux_selector(text)
                elif not table.exact:
                    selector = self.selectors.parse(text)
                elif table.is_verbatim:
                    selector = exact_selector(text)
                else:
                    selector = exact_selector(text.removeprefix(IMPORT_PREFIX))._replace(text=text)
            except SelectorError as error:
                raise ManifestError(f"{place}: {error}") from None
            if selector.ordinal is not None and isinstance(table, schema.Forbid) and not table.dll:
                raise ManifestError(f"{place}: the ordinal {text} needs a 'dll' in its table")
            yield selector, place
