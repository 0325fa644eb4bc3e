"""The path that every trigger leads to. It is level-triggered, so a restart at any line is safe."""

import time
import uuid
from collections import defaultdict
from functools import partial

import structlog

from provisioner import logs
from provisioner.api.backoff import Backoff
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION, FINALIZER, RETRY
from provisioner.api.spec import Bundle
from provisioner.api.status import INSTALLED
from provisioner.cluster.client import ApiError
from provisioner.controller import account, drift, gates, metrics, order, prune
from provisioner.controller.adoption.advance import advance
from provisioner.controller.deploy import deploy
from provisioner.controller.memory import Memory
from provisioner.controller.observe import observe
from provisioner.controller.remove import remove
from provisioner.controller.run import Run, Tools
from provisioner.controller.unpack import read_values, unpack
from provisioner.sources.cache import Evicted
from provisioner.sources.follower import Follower

log = structlog.get_logger()


def _heed_retry(run: Run) -> str | None:
    """Return a request that is still to be answered."""
    asked = run.bundle.annotations.get(RETRY)
    if not asked or asked == run.status.fields.get("lastRetry"):
        return None
    if asked != run.memory.heeded_retry:
        run.memory.heeded_retry = asked
        if state := run.status.fields.get("rollback"):
            run.status.fields["rollback"] = {**state, "digest": ""}
        run.memory.action_backoff.reset()
        run.memory.follower.invalidate()
    return str(asked)


async def _steps(run: Run) -> None:
    if await account.refuses(run):
        run.memory.stop_gates()
        return
    if run.bundle.deleting:
        run.memory.stop_gates()
        await remove(run)
        return
    run.come_back_in(run.spec.interval)  # Also catches a deletion that the watch missed.
    if sorted(run.bundle.finalizers) != sorted(wanted := [*run.bundle.foreign_finalizers, FINALIZER]):
        await run.set_finalizers(wanted)
    values = await read_values(run)
    if run.spec.suspend:
        run.status.hold("Suspended", "spec.suspend is true; nothing is fetched, installed or upgraded")
    elif not order.report_cycle(run) and (unpacked := await unpack(run)):
        await deploy(run, unpacked, values)
    await drift.check(run)
    await prune.sweep(run)
    await observe(run)
    await advance(run)
    await gates.check(run)


class Reconciler:
    def __init__(self, tools: Tools, memories: dict[str, Memory]) -> None:
        self._tools = tools
        self._memories = memories
        self._backoffs: defaultdict[str, Backoff] = defaultdict(lambda: Backoff(first=0.25, longest=15))

    async def reconcile(self, name: str) -> float | None:
        """Return the seconds after which to run again."""
        structlog.contextvars.bind_contextvars(bundledeployment=name, reconcile_id=uuid.uuid4().hex[:12])
        try:
            delay = await self._reconcile(name)
        except Exception as error:
            delay = self._backoffs[name].failed(time.monotonic())
            metrics.RECONCILE_ERRORS.inc()
            expected = isinstance(error, ProvisionerError)
            log.warning("Reconcile failed", error=str(error), retry_in=delay, exc_info=not expected)
        else:
            self._backoffs.pop(name, None)
        return delay

    async def _reconcile(self, name: str) -> float | None:
        body = await self._tools.cluster.get(f"{COLLECTION}/{name}")
        served = body and self._tools.policy.shard.serves(body["metadata"].get("labels", {}))
        if not (body and served and (bundle := Bundle(body)).is_ours):
            self._forget(name)
            return None
        body["metadata"].pop("managedFields", None)  # A third of the object, and a thousand may wait for a slot.
        run = Run(self._tools, bundle, self._memory(bundle))
        logs.redactor.set(run.memory.redactor)
        try:
            retry = _heed_retry(run)
            await _steps(run)
            run.status.complete = True
            if retry and (run.memory.follower.settled or bundle.deleting or run.spec.suspend):
                run.status.fields["lastRetry"] = retry
        except Evicted:
            run.memory.follower.invalidate()
            return 0
        except Exception as error:
            if not (isinstance(error, ApiError) and error.transient):
                cause = str(error) if isinstance(error, ProvisionerError) else f"Internal error: {error!r}"
                # A missing right, say, that already failed the action and is reported as such.
                if not (
                    (failed := run.status.current(INSTALLED)) and failed.reason in ("InstallFailed", "UpgradeFailed")
                ):
                    run.status.set(INSTALLED, False, "UninstallFailed" if bundle.deleting else "ReconcileFailed", cause)
                await run.write_status()
            raise
        await run.write_status()
        return run.delay

    def _memory(self, bundle: Bundle) -> Memory:
        memory = self._memories.get(bundle.name)
        if memory is None or memory.uid != bundle.uid:
            self._forget(bundle.name)
            follower = Follower(self._tools.fetcher, partial(self._tools.queue.add, bundle.name))
            memory = self._memories[bundle.name] = Memory(bundle.uid, bundle.body["spec"]["installNamespace"], follower)
        if memory.generation != bundle.generation:
            memory.generation, memory.changed_at = bundle.generation, time.monotonic()
        return memory

    def forget_all(self) -> None:
        for name in list(self._memories):
            self._forget(name)

    def _forget(self, name: str) -> None:
        if memory := self._memories.pop(name, None):
            memory.stop_gates()
            self._tools.clues.drop(name)
