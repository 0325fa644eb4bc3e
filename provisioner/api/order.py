"""The graph that `dependsOn` draws, and what it says about installing and removing."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from provisioner.api.names import CLASSES, Object
from provisioner.api.status import READY, read_conditions

WAITING = "DependencyNotReady"


@dataclass(frozen=True)
class Node:
    name: str
    depends_on: tuple[str, ...] = ()
    ready: bool = False  # At its current generation.
    reason: str = ""
    message: str = ""
    deleting: bool = False

    @classmethod
    def of(cls, body: Object) -> "Node":
        metadata, spec = body["metadata"], body["spec"]
        ours = spec["provisionerClassName"] in CLASSES
        needs = tuple(dict.fromkeys(entry["name"] for entry in spec.get("dependsOn") or [])) if ours else ()
        ready = read_conditions(body.get("status", {})).get(READY)
        if "deletionTimestamp" in metadata:
            return cls(metadata["name"], needs, message="it is being deleted", deleting=True)
        if ready is None or ready.generation != metadata["generation"]:
            return cls(metadata["name"], needs, message="its latest spec has not been reconciled yet")
        return cls(metadata["name"], needs, bool(ready.status), ready.reason, "" if ready.status else ready.message)


class Graph:
    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self.nodes: dict[str, Node] = {}
        self._dependents: defaultdict[str, set[str]] = defaultdict(set)
        for node in nodes:
            self.put(node)

    def put(self, node: Node) -> None:
        self.remove(node.name)
        self.nodes[node.name] = node
        for dependency in node.depends_on:
            self._dependents[dependency].add(node.name)

    def remove(self, name: str) -> None:
        for dependency in self.dependencies(name):
            self._dependents[dependency].discard(name)
            if not self._dependents[dependency]:
                del self._dependents[dependency]
        self.nodes.pop(name, None)

    def dependencies(self, name: str) -> tuple[str, ...]:
        return self.nodes[name].depends_on if name in self.nodes else ()

    def dependents(self, name: str) -> list[str]:
        return sorted(self._dependents.get(name, ()))

    def above(self, name: str) -> set[str]:
        """All that depend on it, however indirectly."""
        return set(_reach([name], self.dependents))

    def below(self, name: str) -> set[str]:
        return set(_reach([name], self.dependencies))

    def cycle(self, name: str) -> list[str]:
        """The shortest way from it back to it, or nothing."""
        came_from = _reach([name], self.dependencies)
        if name not in came_from:
            return []
        path = [name, came_from[name]]
        while path[-1] != name:
            path.append(came_from[path[-1]])
        return path[::-1]

    def blockers(self, name: str) -> list[str]:
        """The dependents that must go first. Within a cycle none can, so none counts."""
        return sorted(set(self.dependents(name)) - self.below(name))

    def explain(self, name: str, dependency: Node | None) -> str:
        """Why the dependency `name` is not ready, down to the bundle at the bottom."""
        path, node = [name], dependency
        while node and node.reason == WAITING:
            unready = [need for need in node.depends_on if not (need in self.nodes and self.nodes[need].ready)]
            if not unready or unready[0] in path:
                break
            path.append(unready[0])
            node = self.nodes.get(unready[0])
        way = path[:-1] if len(path) < 6 else [path[0], f"{len(path) - 3} more", path[-2]]
        subject = f"Waiting for {path[-1]}" + (f" (through {', '.join(way)})" if way else "")
        if node is None:
            return f"{subject}, which does not exist; create that BundleDeployment, or correct dependsOn"
        return f"{subject}: {node.message or 'it has just become ready'}"


def _reach(start: list[str], step: Callable[[str], Iterable[str]]) -> dict[str, str]:
    """Each name that one or more steps lead to, with the one before it."""
    came_from: dict[str, str] = {}
    queue = deque(start)
    while queue:
        for name in step(current := queue.popleft()):
            if name not in came_from:
                came_from[name] = current
                queue.append(name)
    return came_from
