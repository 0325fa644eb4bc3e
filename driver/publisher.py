"""Keeps this node's ResourceSlices current, and restores them when they are deleted or edited."""

import asyncio
import hashlib
from dataclasses import dataclass

import structlog

from driver import devices, resource_api
from driver.base import DRIVER, DriverError, Object
from driver.claims import Claims
from driver.cpuset import CpuSet
from driver.devices import INDIVIDUAL, Device, Layout
from driver.kube import Kube
from driver.readiness import Readiness
from driver.watch import SliceWatch, asked_pause

log = structlog.get_logger()

RETRY_SECONDS = 1.0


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
        self._idle = asyncio.Event()  # The last claim was released, so the layout may change.
        self._reported: tuple[Layout, Layout] | None = None
        claims.listeners.append(lambda: None if claims.state.claims else self._idle.set())

    async def run(self) -> None:
        while True:
            try:
                self._idle.clear()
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
        groups = devices.slices(devices.devices(self._claims.topology, await self._layout(version, path)))
        listing = await self._kube.request("GET", path, fieldSelector=self._selector)
        existing = {each["metadata"]["name"]: each for each in listing["items"]}

        def specs(generation: int) -> dict[str, Object]:
            return {
                self._name(str(index)): resource_api.slice_spec(version, self._node, group, generation, len(groups))
                for index, group in enumerate(groups)
            }

        generation = max((each["spec"]["pool"]["generation"] for each in existing.values()), default=1)
        wanted = specs(generation)
        if any(each["spec"] != wanted.get(name) for name, each in existing.items()):
            wanted = specs(generation + 1)  # The scheduler then ignores whatever is left of the old ones.
        for name, spec in wanted.items():
            if name not in existing:
                await self._kube.request("POST", path, await self._new_slice(name, spec))
            elif existing[name]["spec"] != spec:
                await self._kube.request("PUT", f"{path}/{name}", {**existing[name], "spec": spec})
        for name in existing.keys() - wanted.keys():
            await self._kube.request("DELETE", f"{path}/{name}")
        return path, listing["metadata"]["resourceVersion"]

    async def _wait(self, path: str, since: str) -> None:
        change = asyncio.create_task(self._watch.wait(path, since))
        idle = asyncio.create_task(self._idle.wait())
        try:
            done, _ = await asyncio.wait([change, idle], return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            change.cancel()
            idle.cancel()

    async def _layout(self, version: str, path: str) -> Layout:
        settings = self._settings
        can_group = await self._has_consumable_capacity(version, path)
        grouped = settings.mode == "grouped" or (settings.mode == "auto" and can_group)
        wanted = Layout(settings.group_by if grouped else INDIVIDUAL, settings.reserved)
        layout = await self._claims.choose_layout(wanted)
        if layout.grouping != INDIVIDUAL and not can_group:
            raise DriverError(
                "grouped mode needs Kubernetes 1.34 or later with the feature gate DRAConsumableCapacity; "
                "turn it on, or set cpuDeviceMode to auto or individual"
            )
        if (layout, wanted) != self._reported:
            self._reported = layout, wanted
            log.info("Publishing devices", layout=str(layout))
            if layout != wanted:
                log.warning("The new settings wait until this node's claims are released", wanted=str(wanted))
        return layout

    async def _has_consumable_capacity(self, version: str, path: str) -> bool:
        probe = Device("probe", frozenset([0]), {}, grouped=True)
        spec = resource_api.slice_spec(version, self._node, [probe], 1, 1)
        body = {"metadata": {"name": self._name("probe")}, "spec": spec}
        return resource_api.kept_consumable_capacity(await self._kube.request("POST", path, body, dryRun="All"))

    async def _new_slice(self, name: str, spec: Object) -> Object:
        node = await self._kube.request("GET", f"/api/v1/nodes/{self._node}")
        owner = {
            "apiVersion": "v1",
            "kind": "Node",
            "name": self._node,
            "uid": node["metadata"]["uid"],
            "controller": True,
        }
        return {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec}

    def _name(self, suffix: str) -> str:
        node = self._node if len(self._node) <= 200 else hashlib.sha256(self._node.encode()).hexdigest()[:40]
        return f"{node}-{DRIVER}-{suffix}"
