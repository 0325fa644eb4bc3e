"""One `readyWhen` gate. It judges every version of its objects, so that a short lapse restarts `stableFor`."""

import asyncio
import contextvars
import time
from collections.abc import Callable
from contextlib import aclosing

from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.spec import Gate
from provisioner.api.text import printable
from provisioner.cluster import expressions, health, watch, watch_health
from provisioner.cluster.cel import BadExpression, Cel
from provisioner.cluster.client import JSON, ApiError, Cluster
from provisioner.cluster.discovery import Discovery, Resource
from provisioner.cluster.watch_health import WatchHealth

RETRY_SECONDS = 1.0
EVERY_NAMESPACE = "*"


class _NotServed(ProvisionerError):
    pass


class GateWatch:
    def __init__(
        self,
        cluster: Cluster,
        discovery: Discovery,
        cel: Cel,
        gate: Gate,
        namespace: str,
        wake: Callable[[], None],
        *,
        proven: bool,
    ) -> None:
        self.problem: str | None = "it has not been evaluated yet"
        self.is_broken = False  # The expression itself is at fault.
        self.stable_at = 0.0
        self.looked: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._cluster, self._discovery, self._cel, self._gate, self._wake = cluster, discovery, cel, gate, wake
        self._namespace = "" if gate.namespace == EVERY_NAMESPACE else gate.namespace or namespace
        self._proven = proven
        self._verdicts: dict[Ref, str | None] = {}
        self._health = WatchHealth(f"{gate.api_version} {gate.kind}")
        self._may_watch = True
        self._task = asyncio.create_task(self._run(), context=contextvars.Context())

    def stop(self) -> None:
        self._task.cancel()

    async def _run(self) -> None:
        while True:
            try:
                await self._cel.evaluate(self._gate.expression, None)
                await self._follow()
                pause = self._health.failed(watch_health.expired())
            except BadExpression as error:
                self.is_broken = True
                self._report(str(error))
                return
            except Exception as error:  # Whatever went wrong, the gate must not stay open unwatched.
                outage = isinstance(error, ApiError) and (error.transient or error.code == 401)
                if not outage or self.problem or time.monotonic() < self.stable_at:
                    self._report(str(error) if isinstance(error, ProvisionerError) else f"Internal error: {error!r}")
                # A kind that is not served yet is no failure, and its objects may be there in a moment.
                pause = RETRY_SECONDS if isinstance(error, _NotServed) else self._health.failed(error)
            await asyncio.sleep(pause)

    async def _follow(self) -> None:
        gate = self._gate
        resource = await self._discovery.find(gate.api_version, gate.kind, fresh=True)
        if resource is None:
            raise _NotServed(f"the cluster does not serve {gate.api_version} {gate.kind} yet")
        path, query = resource.path(self._namespace), {"labelSelector": gate.label_selector}
        query |= {"fieldSelector": f"metadata.name={gate.name}"} if gate.name else {}
        listing = await self._cluster.request("GET", path, query=query)
        version = watch.version_of(listing)
        self._verdicts = dict([await self._judge(resource, item) for item in listing.pop("items", None) or []])
        if not self._may_watch:  # Otherwise each list would open the gate, and each refused watch would shut it.
            async with self._cluster.open("GET", path, {**query, "watch": "true", "resourceVersion": version}, {}):
                self._may_watch = True
        self._summarise(resource)
        try:
            async with aclosing(watch.changes(self._cluster, path, query, version, JSON, self._health)) as changes:
                async for body, gone in changes:
                    ref, verdict = await self._judge(resource, body)
                    self._verdicts[ref] = verdict
                    if gone:
                        del self._verdicts[ref]
                    self._summarise(resource)
        except ApiError as error:
            self._may_watch = error.code not in (403, 405)
            if error.code != 404:  # The next list says whether the kind is gone.
                raise

    async def _judge(self, resource: Resource, body: Object) -> tuple[Ref, str | None]:
        expression, body = self._gate.expression, {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        ref = Ref.of(body)
        if resource.has_status and expressions.reads_status(expression):
            if not body.get("status"):
                return ref, "has no status yet"
            if health.is_behind(ref, body):
                return ref, "has a status that is older than its spec"
        result = await self._cel.evaluate(expression, body)
        if result is True:
            return ref, None
        quotable = expressions.may_quote(ref)
        if isinstance(result, str):
            return ref, "makes the expression fail" + (f": {result}" if quotable else "")
        facts = expressions.facts(expression, body) if quotable else ""
        return ref, f"does not meet {expressions.shown(expression)}{facts}"

    def _summarise(self, resource: Resource) -> None:
        gate, total = self._gate, len(self._verdicts)
        if failing := [ref for ref, verdict in self._verdicts.items() if verdict]:
            count = f" ({len(failing)} of {total} objects are not there yet)" if total > 1 else ""
            self._report(printable(f"{min(failing)} {self._verdicts[min(failing)]}{count}"))
        elif total:
            self._report(None)
        else:
            which = (f" named {gate.name}" if gate.name else "") + (
                f" with the labels {gate.label_selector}" if gate.label_selector else ""
            )
            where = f" in the namespace {self._namespace}" if resource.namespaced and self._namespace else ""
            self._report(f"there is no {gate.kind}{which}{where}")

    def _report(self, problem: str | None) -> None:
        if self.problem and not problem:
            self.stable_at = 0 if self._proven else time.monotonic() + self._gate.stable_for
        changed, self.problem, self._proven = problem != self.problem, problem, False
        if not self.looked.done():
            self.looked.set_result(None)
        if changed:
            self._wake()
