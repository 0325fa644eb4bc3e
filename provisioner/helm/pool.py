"""What all Helm actions share: the program, its slots and the gateway."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from provisioner.cluster.client import Cluster
from provisioner.helm.command import Helm, HelmCommand, LineListener
from provisioner.helm.gateway.messages import Answer, Forward, Interceptor, Request
from provisioner.helm.gateway.placeholders import Placeholders
from provisioner.helm.gateway.server import Gateway
from provisioner.helm.slots import Slots
from provisioner.helm.waiting_room import WaitingRoom


@dataclass(frozen=True)
class HelmPool:
    helm: Helm
    slots: Slots
    waiting_room: WaitingRoom
    hook_room: WaitingRoom  # Its line is the processes that wait for a hook or for workloads, and have no slot.
    gateway: Gateway

    @asynccontextmanager
    async def command(
        self, cluster: Cluster, intercept: Interceptor, on_line: LineListener | None
    ) -> AsyncIterator[HelmCommand]:
        """A Helm with the rights of `cluster`, whose folder and gateway address last for this block."""
        placeholders = Placeholders()

        async def chained(request: Request, forward: Forward) -> Answer:
            return await intercept(request, partial(placeholders, forward=forward))

        with tempfile.TemporaryDirectory(dir=self.helm.home) as scratch:
            async with self.gateway.open(cluster, chained) as address:
                yield HelmCommand(self.helm, Path(scratch), on_line, gateway=address)
