"""`readyWhen`: holds Ready back while a gate is shut."""

import asyncio
import time
from collections.abc import Callable

from provisioner.api.bundle_status import BundleStatus
from provisioner.api.readiness import is_true
from provisioner.api.spec import Bundle, format_duration
from provisioner.api.status import INSTALLED, READY
from provisioner.cluster.cel import Cel
from provisioner.cluster.gates import GateWatch
from provisioner.reconcile.results import Held
from provisioner.reconcile.target import Target

FIRST_LOOK = 5.0


class GateState:
    def __init__(self, cel: Cel, wake: Callable[[], None]) -> None:
        self._cel = cel
        self._wake = wake
        self._watches: list[GateWatch] = []
        self._started_for: tuple[int, int] | None = None

    def stop(self) -> None:
        for watch in self._watches:
            watch.stop()
        self._watches, self._started_for = [], None

    async def check(self, bundle: Bundle, status: BundleStatus, stored: BundleStatus, target: Target) -> list[Held]:
        gates, generation = bundle.spec.ready_when, bundle.generation
        if not (gates and is_true(status, INSTALLED, generation)):
            self.stop()
            return []
        # A new spec or revision gets new watches, so that nothing seen before it can count toward stableFor.
        if self._started_for != (wanted := (generation, _revision(status))):
            self.stop()
            # After a restart, gates that had held need not prove themselves again.
            proven = is_true(stored, READY, generation) and _revision(stored) == _revision(status)
            self._started_for = wanted
            self._watches = [
                GateWatch(
                    target.cluster, target.discovery, self._cel, gate, target.namespace, self._wake, proven=proven
                )
                for gate in gates
            ]
            await asyncio.wait([watch.looked for watch in self._watches], timeout=FIRST_LOOK)

        shut, settling = [], []
        for number, (gate, watch) in enumerate(zip(gates, self._watches, strict=True)):
            field = f"spec.readyWhen[{number}]"
            if watch.problem:
                message = f"{field}: {watch.problem}"
                shut.append(Held("GateNotMet", message, only_if_healthy=not watch.is_broken, kind=gate.kind))
            elif (remaining := watch.stable_at - time.monotonic()) > 0:
                message = f"{field} is met, and must stay so for {format_duration(gate.stable_for)} (stableFor)"
                settling.append(Held("GateNotMet", message, only_if_healthy=True, again_in=remaining))
        return sorted(shut, key=lambda hold: hold.only_if_healthy) + settling  # A broken expression comes first.


def _revision(status: BundleStatus) -> int:
    return status.release.revision if status.release else 0
