"""`dependsOn`: when a bundle may be installed or upgraded, and when it may go."""

import time

from provisioner.api.names import COLLECTION, IGNORE_DEPENDENTS
from provisioner.api.order import WAITING, Node
from provisioner.controller.run import Run

# One `kubectl apply` changes bundles one after another, and the dependency may come last.
SETTLE = 1.0
RECHECK = 30.0  # For a deletion that the watch missed.
_MOST_NAMED = 10


def report_cycle(run: Run) -> bool:
    if cycle := run.tools.graph.cycle(run.name) if run.spec.depends_on else []:
        run.status.hold(
            "DependencyCycle", f"spec.dependsOn forms a cycle: {' -> '.join(cycle)}; remove one of these links"
        )
        run.come_back_in(RECHECK)
    return bool(cycle)


async def may_act(run: Run, *, upgrade: bool) -> bool:
    """Decided on fresh reads. The graph, which may trail them, only words the message."""
    for each in run.spec.depends_on:
        body = await run.tools.cluster.get(f"{COLLECTION}/{each.name}")
        node = Node.of(body) if body else None
        if not (node and node.ready):
            run.status.hold(WAITING, run.tools.graph.explain(each.name, node))
            return False
    if upgrade and run.spec.depends_on and (remaining := run.memory.changed_at + SETTLE - time.monotonic()) > 0:
        run.come_back_in(remaining)
        return False
    return True


async def may_remove(run: Run) -> bool:
    graph = run.tools.graph
    if run.bundle.annotations.get(IGNORE_DEPENDENTS) == "true":
        return True
    run.come_back_in(RECHECK)
    if not (run.name in graph.nodes and graph.nodes[run.name].deleting):
        return False  # The watch is behind, so it may not have shown every dependent yet.
    while blockers := graph.blockers(run.name):
        if await run.tools.cluster.get(f"{COLLECTION}/{blockers[0]}"):
            more = f" and {len(blockers) - _MOST_NAMED} more" if blockers[_MOST_NAMED:] else ""
            run.status.hold(
                "DependentsRemain",
                f"Stays installed until its dependents are gone: {', '.join(blockers[:_MOST_NAMED])}{more}; "
                f"to remove it anyway, annotate it with {IGNORE_DEPENDENTS}=true",
            )
            return False
        graph.remove(blockers[0])
    return True
