"""Keeps the graph of bundles current, and wakes those whom a change in another one concerns."""

import asyncio
from collections.abc import Callable, Iterable

from provisioner.api.order import Graph, Node
from provisioner.reconcile.providers import Providers

# A new message at the bottom of a chain rewrites every status above it, which must not slow the chain down.
REWORD_AFTER = 1.0


class Neighbours:
    def __init__(self, wake: Callable[[str], None]) -> None:
        self.graph = Graph()
        self.providers = Providers(self.graph, wake)
        self._wake = wake
        self._to_reword: set[str] = set()

    def changed(self, name: str, new: Node | None) -> None:
        graph, old = self.graph, self.graph.nodes.get(name)
        if old == new:
            return
        relinked = (old and old.depends_on) != (new and new.depends_on)
        # Those below may be waiting to be removed, or be part of a cycle that this makes or breaks.
        concerned = {*graph.cycle(name), *graph.dependencies(name)} if relinked else set()
        if new:
            graph.put(new)
        else:
            graph.remove(name)
        self.providers.changed(name, old, new)
        concerned = {other for other in concerned if other in graph.nodes and not graph.nodes[other].ready}
        concerned |= set(graph.cycle(name) if relinked else ())
        waiting = {other for other in graph.above(name) if not graph.nodes[other].ready}
        if new and new.ready:
            concerned |= set(graph.dependents(name))
        for other in concerned - {name}:
            self._wake(other)
        self._reword(waiting - concerned)

    def _reword(self, names: Iterable[str]) -> None:
        idle = not self._to_reword
        self._to_reword.update(names)
        if idle and self._to_reword:
            asyncio.get_running_loop().call_later(REWORD_AFTER, self._flush)

    def _flush(self) -> None:
        for _ in range(1 + len(self._to_reword) // 50):  # A few at a time, for the same reason.
            self._wake(self._to_reword.pop())
        if self._to_reword:
            asyncio.get_running_loop().call_later(REWORD_AFTER / 20, self._flush)
