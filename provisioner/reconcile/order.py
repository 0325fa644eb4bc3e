"""`dependsOn`: when a bundle may be installed or upgraded, and when it may go."""

import time

from provisioner.api.names import COLLECTION, IGNORE_DEPENDENTS
from provisioner.api.order import WAITING, Graph, Node
from provisioner.api.spec import Bundle
from provisioner.api.text import some_of
from provisioner.cluster import tenancy
from provisioner.cluster.client import Cluster
from provisioner.reconcile.journal import Announce
from provisioner.reconcile.notices import Notice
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
        self._has_passed_over = False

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

    async def remaining_dependents(self, bundle: Bundle, announce: Announce) -> Result | None:
        graph = self._graph
        if bundle.spec.deletion_policy == "Orphan" or bundle.annotations.get(IGNORE_DEPENDENTS) == "true":
            return None
        if not (bundle.name in graph.nodes and graph.nodes[bundle.name].deleting):
            return Result(again_in=RECHECK)  # The watch is behind, so it may not have shown every dependent yet.
        blockers: list[str] = []
        strangers: list[str] = []
        for name in graph.blockers(bundle.name):
            if len(blockers) >= _MOST_NAMED:  # These are only counted.
                blockers.append(name)
            elif body := await self._cluster.get(f"{COLLECTION}/{name}"):
                may_hold_up = await tenancy.may_hold_up(self._cluster, Bundle(body), bundle)
                (blockers if may_hold_up else strangers).append(name)
            else:
                graph.remove(name)
        if blockers:
            message = (
                f"Stays installed until its dependents are gone: {some_of(blockers, _MOST_NAMED)}; "
                f"to remove it anyway, annotate it with {IGNORE_DEPENDENTS}=true"
            )
            return Held("DependentsRemain", message, again_in=RECHECK)
        if strangers and not self._has_passed_over:
            message = f"Under the tenant policy, the dependents of other teams do not hold it up: {some_of(strangers)}"
            await announce(Notice("DependentsIgnored", message, warning=True))
            self._has_passed_over = True
        return None
