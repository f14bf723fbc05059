"""Who uses each export of a build: its consumers, and its own binaries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from dllaudit.audit.loader.graph import load_graph
from dllaudit.audit.loader.resolver import Resolver
from dllaudit.audit.loader.search_order import Outcome
from dllaudit.grouping import grouped
from dllaudit.model.binary import Symbol
from dllaudit.model.build import Build
from dllaudit.model.module import Module
from dllaudit.model.needs import Consumer
from dllaudit.model.policy import Party
from dllaudit.settings import Settings

# The copy of a DLL, its export, and the name of the user.
_Use = tuple[Module, Symbol, str]


class Users:
    """Finds the users of a build's exports, when first asked."""

    def __init__(self, build: Build, consumers: Sequence[Consumer], settings: Settings) -> None:
        self.build, self.consumers, self.settings = build, consumers, settings

    @property
    def are_known(self) -> bool:
        """Whether there is anyone at all who could use an export."""
        return bool(self.consumers) or len(self.build.loadable.modules) > 1

    def of(self, module: Module) -> dict[Symbol, set[str]]:
        """Give the names of the users of each export that has any."""
        return self._by_path.get(module.path, {})

    def of_any(self, module: Module, symbols: Iterable[Symbol]) -> dict[str, list[Symbol]]:
        """Give, under the name of each user, those of these exports that it uses."""
        users, used = self.of(module), defaultdict(list)
        for symbol in symbols if users else ():
            for user in users.get(symbol, ()):
                used[user].append(symbol)
        return dict(sorted(used.items()))

    @cached_property
    def _by_path(self) -> dict[str, dict[Symbol, set[str]]]:
        users: dict[str, dict[Symbol, set[str]]] = defaultdict(dict)
        for module, symbol, user in (*self._within_build(), *self._of_consumers()):
            users[module.path].setdefault(symbol, set()).add(user)
        return users

    def _within_build(self) -> Iterator[_Use]:
        resolver = Resolver(self.build, self.settings)
        for edge in load_graph(resolver, self.build.modules).edges:
            if edge.provider and edge.outcome is Outcome.FOUND:
                for symbol in filter(None, map(edge.provider.export_for, edge.imports)):
                    yield edge.provider, symbol, edge.importer.name
        for module in self.build.modules:
            for forwarder in (symbol for symbol in module.exports if symbol.forwarder):
                trail = resolver.follow(module, forwarder)
                for target in trail.targets:
                    owners = (each for each in (module, *trail.modules) if each.name == target.dll)
                    yield from ((owner, target, module.name) for owner in owners)

    def _of_consumers(self) -> Iterator[_Use]:
        if not self.consumers:
            return
        from dllaudit.audit.evidence.consumer import ConsumerCheck

        checker = ConsumerCheck(self.build, replace(self.settings, layouts=False))
        matcher = checker.matcher
        for consumer in self.consumers:
            for result in checker.of_consumer(Party("", consumer, None)).evidence.results:
                for dll, symbols in grouped(result.matches, lambda symbol: symbol.dll).items():
                    copies = matcher.resolver.copies(dll, result.need.machine)
                    for copy in copies:
                        # A result has the exports of only one copy.
                        own = matcher.match_in(result.need, copy).matches if copies[1:] else symbols
                        yield from ((copy, symbol, consumer.name) for symbol in own)
