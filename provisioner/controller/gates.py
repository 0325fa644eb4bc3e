"""Step: `readyWhen`. Holds Ready back while a gate is shut."""

import asyncio
import time

from provisioner.api.spec import format_duration
from provisioner.api.status import HEALTHY, INSTALLED, READY, read_conditions
from provisioner.cluster.gates import GateWatch
from provisioner.controller.run import Run

FIRST_LOOK = 5.0


async def check(run: Run) -> None:
    memory, status = run.memory, run.status
    installed = run.spec.ready_when and status.is_true(INSTALLED)
    # A new revision gets new watches, so that nothing seen before it can count toward stableFor.
    wanted = (run.bundle.generation, status.fields.get("release", {}).get("revision")) if installed else None
    if wanted != memory.gates_for:
        memory.stop_gates()
    if wanted and not memory.gates:
        ready, release = read_conditions(run.stored).get(READY), run.stored.get("release", {})
        # After a restart, gates that had held need not prove themselves again.
        proven = bool(ready and ready.status and wanted == (ready.generation, release.get("revision")))
        tools, wake = run.tools, run.wake()
        memory.gates_for = wanted
        memory.gates = [
            GateWatch(run.cluster, tools.discovery, tools.cel, each, run.spec.install_namespace, wake, proven=proven)
            for each in run.spec.ready_when
        ]
        await asyncio.wait([each.looked for each in memory.gates], timeout=FIRST_LOOK)

    shut = [(number, each) for number, each in enumerate(memory.gates) if each.problem]
    for number, each in sorted(shut, key=lambda pair: not pair[1].is_broken):
        if each.is_broken or status.is_true(HEALTHY):  # Otherwise the unhealthy object is the likelier cause.
            status.hold("GateNotMet", f"spec.readyWhen[{number}]: {each.problem}")
    for number, each in enumerate(memory.gates):
        if status.is_true(HEALTHY) and not each.problem and (remaining := each.stable_at - time.monotonic()) > 0:
            period = format_duration(run.spec.ready_when[number].stable_for)
            status.hold("GateNotMet", f"spec.readyWhen[{number}] is met, and must stay so for {period} (stableFor)")
            run.come_back_in(remaining)
