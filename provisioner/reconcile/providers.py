"""Which bundles wait for a webhook, an API or a kind that another bundle provides, with or without `dependsOn`."""

from collections.abc import Callable
from contextlib import suppress

from provisioner.api.inventory import Inventory
from provisioner.api.order import Graph, Node
from provisioner.cluster.own_state import INVENTORY_PREFIX
from provisioner.reconcile.target import Target


class Providers:
    """For all bundles."""

    def __init__(self, graph: Graph, wake: Callable[[str], None]) -> None:
        self.graph = graph
        self._wake = wake
        self._followed: dict[str, str | None] = {}  # By the bundle that waits.

    def follow(self, name: str, provider: str | None) -> None:
        """None stands for a provider that is not known yet."""
        self._followed[name] = provider

    def unfollow(self, name: str) -> None:
        self._followed.pop(name, None)

    def changed(self, name: str, old: Node | None, new: Node | None) -> None:
        if new is None:
            self.unfollow(name)
        has_turned = (old and old.reason) != (new and new.reason)
        for follower, provider in self._followed.items():
            if follower != name and (provider == name or (provider is None and has_turned)):
                self._wake(follower)

    async def inventory(self, name: str, target: Target) -> Inventory | None:
        path = f"/api/v1/namespaces/{target.own_state.system_namespace}/configmaps/{INVENTORY_PREFIX}{name}"
        stored = await target.own.get(path) or {}
        with suppress(ValueError):
            return Inventory.from_text(stored.get("data", {}).get("inventory.json", ""))
        return None
