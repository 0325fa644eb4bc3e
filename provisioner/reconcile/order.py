"""`dependsOn`: when a bundle may be installed or upgraded, and when it may go."""

import time

from provisioner.api.names import COLLECTION, IGNORE_DEPENDENTS
from provisioner.api.order import WAITING, Graph, Node
from provisioner.api.spec import Bundle
from provisioner.cluster.client import Cluster
from provisioner.reconcile.results import Held, Result, Verb

SETTLE = 1.0  # One `kubectl apply` changes bundles one after another, and the dependency may come last.
RECHECK = 30.0  # For a deletion that the watch missed.
_MOST_NAMED = 10


class OrderState:
    """For one bundle. Each method returns what stands in the way, if anything does."""

    def __init__(self, cluster: Cluster, graph: Graph) -> None:
        self._cluster = cluster
        self._graph = graph
        self._generation, self._changed_at = 0, 0.0

    def notice(self, bundle: Bundle) -> None:
        if bundle.generation != self._generation:
            self._generation, self._changed_at = bundle.generation, time.monotonic()

    def cycle(self, bundle: Bundle) -> Held | None:
        if not (bundle.spec.depends_on and (names := self._graph.cycle(bundle.name))):
            return None
        message = f"spec.dependsOn forms a cycle: {' -> '.join(names)}; remove one of these links"
        return Held("DependencyCycle", message, again_in=RECHECK)

    async def unready_dependency(self, bundle: Bundle, verb: Verb) -> Result | None:
        """This is decided on fresh reads. The graph, which may trail them, only words the message."""
        for dependency in bundle.spec.depends_on:
            body = await self._cluster.get(f"{COLLECTION}/{dependency.name}")
            node = Node.of(body) if body else None
            if not (node and node.ready):
                return Held(WAITING, self._graph.explain(dependency.name, node))
        remaining = self._changed_at + SETTLE - time.monotonic()
        return Result(again_in=remaining) if verb == "Upgrade" and bundle.spec.depends_on and remaining > 0 else None

    async def remaining_dependents(self, bundle: Bundle) -> Result | None:
        graph = self._graph
        if bundle.spec.deletion_policy == "Orphan" or bundle.annotations.get(IGNORE_DEPENDENTS) == "true":
            return None
        if not (bundle.name in graph.nodes and graph.nodes[bundle.name].deleting):
            return Result(again_in=RECHECK)  # The watch is behind, so it may not have shown every dependent yet.
        while blockers := graph.blockers(bundle.name):
            if await self._cluster.get(f"{COLLECTION}/{blockers[0]}"):
                more = f" and {len(blockers) - _MOST_NAMED} more" if blockers[_MOST_NAMED:] else ""
                message = (
                    f"Stays installed until its dependents are gone: {', '.join(blockers[:_MOST_NAMED])}{more}; "
                    f"to remove it anyway, annotate it with {IGNORE_DEPENDENTS}=true"
                )
                return Held("DependentsRemain", message, again_in=RECHECK)
            graph.remove(blockers[0])
        return None
