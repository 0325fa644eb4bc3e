"""Keeps this node's ResourceSlices current, and restores them when they are deleted or edited."""

import asyncio
import hashlib
from dataclasses import dataclass

import structlog

from driver import devices, mode, resource_api
from driver.base import DRIVER, DriverError, Object
from driver.claims import Claims
from driver.cpuset import CpuSet
from driver.devices import INDIVIDUAL, Device, Layout
from driver.kube import Kube
from driver.readiness import Readiness
from driver.watch import SliceWatch, asked_pause

log = structlog.get_logger()

RETRY_SECONDS = 1.0
SETTLE_SECONDS = 1.0  # For an allocation that the scheduler has decided on to be stored.
FIRST_POLL, LONGEST_POLL = 0.25, 30.0


@dataclass(frozen=True)
class Settings:
    mode: str  # auto, grouped or individual
    group_by: str
    reserved: CpuSet


class Publisher:
    def __init__(self, node: str, settings: Settings, kube: Kube, claims: Claims, readiness: Readiness) -> None:
        self._node = node
        self._settings = settings
        self._kube = kube
        self._claims = claims
        self._readiness = readiness
        self._selector = f"spec.nodeName={node},spec.driver={DRIVER}"
        self._watch = SliceWatch(kube, self._selector, readiness)
        self._features = mode.Features(kube, node, self._name("probe"))
        self._due = asyncio.Event()  # The books have changed in a way that may change the offer.
        self._waits = False  # For a layout.
        self._pause = FIRST_POLL
        self._next_generation = 1  # For a pool that has no slices.
        self._kept_in: Device | None = None  # The device that was published with one CPU fewer.
        self._reported: tuple[Layout, Layout] | None = None
        claims.listeners.append(self._notice_change)

    async def run(self) -> None:
        while True:
            try:
                self._due.clear()
                path, since = await self.publish()
                self._readiness.ok("slices")
                await self._wait(path, since)
                await asyncio.sleep(0.1)  # The kubelet deletes slices one by one; let it finish.
            except (DriverError, LookupError, TypeError) as error:  # An odd answer must not end the pinning.
                cause = error if isinstance(error, DriverError) else f"an answer is not the API server's ({error!r})"
                self._readiness.failed("slices", f"cannot publish ResourceSlices: {cause}")
                await asyncio.sleep(max(RETRY_SECONDS, asked_pause(error)))

    async def publish(self) -> tuple[str, str]:
        """Return the path and the resourceVersion to watch from."""
        version = await self._kube.resource_version()
        path = resource_api.path(version, "resourceslices")
        offered, marks = await self._offer(path)
        groups = devices.slices(offered)
        listing = await self._kube.request("GET", path, fieldSelector=self._selector)
        existing = {body["metadata"]["name"]: body for body in listing["items"]}

        def specs(generation: int) -> dict[str, Object]:
            return {
                self._name(str(index)): resource_api.slice_spec(version, self._node, group, generation, len(groups))
                for index, group in enumerate(groups)
            }

        generation = max(
            (body["spec"]["pool"]["generation"] for body in existing.values()), default=self._next_generation
        )
        wanted = specs(generation)
        if any(body["spec"] != wanted.get(name) for name, body in existing.items()):
            wanted = specs(generation + 1)  # The scheduler then ignores whatever is left of the old ones.
        for name, spec in wanted.items():
            if name not in existing:
                await self._kube.request("POST", path, await self._new_slice(name, spec, marks))
            elif (body := _marked({**existing[name], "spec": spec}, marks)) != existing[name]:
                await self._kube.request("PUT", f"{path}/{name}", body)
        for name in existing.keys() - wanted.keys():
            await self._kube.request("DELETE", f"{path}/{name}")
        return path, listing["metadata"]["resourceVersion"]

    async def _wait(self, path: str, since: str) -> None:
        change = asyncio.create_task(self._watch.wait(path, since))
        due = asyncio.create_task(self._due.wait())
        # A claim stays allocated for a while after its release, and one that was never prepared has no release.
        polls = self._waits and not self._claims.state.claims
        self._pause = min(self._pause * 2, LONGEST_POLL) if polls else FIRST_POLL
        try:
            timeout = self._pause if polls else None
            done, _ = await asyncio.wait([change, due], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            change.cancel()
            due.cancel()

    def _notice_change(self) -> None:
        state = self._claims.state
        device = self._kept_in
        has_moved = state.kept not in device.cpus if device else state.kept is not None
        if has_moved or (self._waits and not state.claims):
            self._due.set()

    async def _offer(self, path: str) -> tuple[list[Device], Object]:
        """The devices, and the labels and annotations of their slices."""
        settings, claims = self._settings, self._claims
        await claims.check()
        can_group = await self._features.has_consumable_capacity()
        grouped = settings.mode == "grouped"
        if settings.mode == "auto":
            grouped = await mode.auto_is_grouped(claims.state, self._kube, can_group=can_group)
        wanted = devices.layout(claims.topology, settings.group_by if grouped else INDIVIDUAL, settings.reserved)
        layout = await self._layout(wanted, path)
        if layout.grouping != INDIVIDUAL and not can_group:
            other = "individual, and write claims with `count`" if settings.mode == "auto" else "auto or individual"
            raise DriverError(
                "grouped mode needs Kubernetes 1.34 or later with the feature gate DRAConsumableCapacity; turn it on, "
                f"or set cpuDeviceMode to {other}"
            )
        every = devices.devices(claims.topology, layout)
        self._kept_in = next((device for device in every if claims.state.kept in device.cpus), None)
        offered = devices.offered(every, claims.state.kept)
        if claims.topology.pcie_roots:
            as_list = await self._features.has_list_attributes()
            offered = [devices.with_pcie_roots(device, claims.topology, as_list=as_list) for device in offered]
        labels = {mode.CAPACITY_LABEL: str(can_group).lower()}
        labels |= {mode.AUTO_LABEL: "grouped" if grouped else INDIVIDUAL} if settings.mode == "auto" else {}
        if str(layout) == str(wanted):  # Another numbering alone is nothing that a person waits for.
            return offered, {"labels": labels, "annotations": {}}
        waiting = {mode.WAITING_ANNOTATION: f"it is {layout}, and will be {wanted}"}
        return offered, {"labels": labels | {mode.WAITING_LABEL: "true"}, "annotations": waiting}

    async def _layout(self, wanted: Layout, path: str) -> Layout:
        claims = self._claims
        layout = claims.state.layout
        if layout in (None, wanted) or await self._withdraw_if_vacant(path):
            layout = await claims.choose_layout(wanted, self._settings.mode)
        assert layout
        self._waits = layout != wanted
        if (layout, wanted) != self._reported:
            self._reported = layout, wanted
            log.info("Publishing devices", layout=str(layout))
            if str(layout) != str(wanted):
                log.warning("The new settings wait until this node's claims are released", wanted=str(wanted))
        return layout

    async def _withdraw_if_vacant(self, path: str) -> bool:
        """While the old devices are on offer, the scheduler may allocate one just as it changes its meaning."""
        if not await self._claims.is_vacant():
            return False
        old = (await self._kube.request("GET", path, fieldSelector=self._selector))["items"]
        for body in old:
            self._next_generation = max(self._next_generation, body["spec"]["pool"]["generation"] + 1)
            await self._kube.request("DELETE", f"{path}/{body['metadata']['name']}")
        await asyncio.sleep(SETTLE_SECONDS if old else 0)
        return True

    async def _new_slice(self, name: str, spec: Object, marks: Object) -> Object:
        node = await self._kube.request("GET", f"/api/v1/nodes/{self._node}")
        owner = {
            "apiVersion": "v1",
            "kind": "Node",
            "name": self._node,
            "uid": node["metadata"]["uid"],
            "controller": True,
        }
        return _marked({"metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec}, marks)

    def _name(self, suffix: str) -> str:
        node = self._node if len(self._node) <= 200 else hashlib.sha256(self._node.encode()).hexdigest()[:40]
        return f"{node}-{DRIVER}-{suffix}"


def _marked(body: Object, marks: Object) -> Object:
    """With these labels and annotations in place of our earlier ones. Those of others stay."""
    metadata = {key: value for key, value in body["metadata"].items() if key not in marks}
    for field, ours in marks.items():
        others = {
            key: text for key, text in body["metadata"].get(field, {}).items() if not key.startswith(f"{DRIVER}/")
        }
        metadata |= {field: others | ours} if others or ours else {}
    return {**body, "metadata": metadata}
