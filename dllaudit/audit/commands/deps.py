"""`deps`: will these binaries load? It follows imports and forwarders as the loader does."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dllaudit.audit.evidence.build import of_loading
from dllaudit.audit.evidence.consumer import explained
from dllaudit.audit.judge import Terms, judge
from dllaudit.audit.loader.graph import LoadGraph
from dllaudit.audit.loader.search_order import Outcome
from dllaudit.audit.results import Audit
from dllaudit.errors import InputError
from dllaudit.model.build import Build
from dllaudit.model.policy import Requirements
from dllaudit.model.surroundings import Surroundings
from dllaudit.prose import count_of, listing
from dllaudit.settings import Settings

if TYPE_CHECKING:
    from dllaudit.inputs.headers.header_set import HeaderSet


@dataclass(frozen=True, kw_only=True)
class Deps(Audit):
    """The outcome of `deps`, and of `explain` for a failure to load."""

    graph: LoadGraph
    show_tree: bool = False

    @property
    def surroundings(self) -> Surroundings:
        return self.graph.surroundings


def deps(
    target: Build,
    others: Build | None,
    settings: Settings,
    surroundings: Surroundings,
    show_tree: bool = False,
    headers: "HeaderSet | None" = None,
    requirements: Requirements | None = None,
) -> Deps:
    """Load each binary of `target`, with `others` as the DLLs that it may find besides."""
    if not target.has_images and not target.unreadable:
        raise InputError(f"{target.label}: there is no DLL or program to load")
    build, graph, evidence = of_loading(target, others or Build(), settings, surroundings)
    requirements = requirements or Requirements()
    evidence = explained(evidence, build, headers, requirements)
    if names := _left_out(graph):
        unloaded = (
            f"Other extension modules of {listing(names)}, which Python code may import too: "
            "give no target to check them all"
        )
        evidence.note([unloaded])
    if names := [party.name for party in requirements.parties]:
        ignored = f"What {listing(names)} requires or forbids, which is for `check`"
        evidence.note([ignored], needs_input=True)
    checked = sum(len(edge.imports) for edge in graph.edges if edge.outcome is Outcome.FOUND)
    binaries = count_of(len(graph.parents), "binary", "binaries")
    scope = f"{count_of(checked, 'import')} of {binaries} for {target.label}"
    verdict = judge([evidence], Terms(requirements.policies, settings.today)).verdict
    return Deps.of(
        verdict, command="deps", build=build, scope=scope, graph=graph, show_tree=show_tree
    )


def _left_out(graph: LoadGraph) -> list[str]:
    """List the target's packages, and those they require, with extensions that were not loaded."""
    python = graph.surroundings.environment
    if python is None:
        return []
    followed = {module.path for module in graph.parents}
    owners = filter(None, set(map(python.owner_of, graph.roots)))
    packages = {package for owner in owners for package in python.dependency_closure(owner)}
    return sorted({p.name for p in packages if not followed.issuperset(python.extensions_of(p))})
