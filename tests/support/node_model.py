"""One node, with the real books, files and publisher, and models of the scheduler, the kubelet and upstream."""

import copy
import json
from collections import Counter
from dataclasses import dataclass

from driver import cpuset, devices, resource_api
from driver.cdi import CdiFolder
from driver.claims import Claims
from driver.kube import ApiError
from driver.publisher import Publisher
from driver.readiness import Readiness
from driver.recovery import Running
from driver.store import Store


class Server:
    """As much of an API server as the driver asks for."""

    def __init__(self):
        self.claims, self.slices, self.has_gate, self.is_down = {}, {}, True, False

    async def resource_version(self):
        return "v1"

    async def request(self, method, path, body=None, **query):
        if self.is_down:
            raise ApiError(0, "it does not answer")
        *_, plural, name = path.split("/")
        if name == "resourceclaims":
            return {"items": list(self.claims.values())}
        if plural == "resourceclaims":
            if name not in self.claims:
                raise ApiError(404, f'resourceclaims "{name}" not found')
            return self.claims[name]
        if plural == "nodes":
            return {"metadata": {"uid": "node"}}
        if "dryRun" in query:
            device = {"allowMultipleAllocations": self.has_gate}
            return {"spec": {"devices": [device]}}
        if method == "GET":
            items = [] if "labelSelector" in query else copy.deepcopy(list(self.slices.values()))
            return {"items": items, "metadata": {"resourceVersion": "1"}}
        if method == "DELETE":
            return self.slices.pop(name)
        self.slices[body["metadata"]["name"]] = body
        return body


@dataclass
class Pod:
    """With its one claim, which has the pod's name."""

    name: str
    promised: frozenset | None  # In individual mode, the CPUs that the slices named when it was placed.
    count: int
    cpus: frozenset | None = None  # Once it runs.


class Node:
    def __init__(self, topology, folder):
        self.topology, self.folder, self.server = topology, folder, Server()
        self.cdi = folder / "cdi"
        self.pods = {}
        self.books = self._publisher = self._store = self._upstream = None
        self._made = 0

    async def start_ours(self, settings):
        self.stop()
        self._store = Store(self.folder)
        books = Claims("node", self.topology, settings.reserved, self.server, self._store, CdiFolder(self.cdi))
        await books.open()
        books.running = lambda: [
            Running(name, {name: pod.cpus}, pod.cpus) for name, pod in self.pods.items() if pod.cpus
        ]
        await books.witness()
        self.books, self._publisher = books, Publisher("node", settings, self.server, books, Readiness())

    def start_upstream(self, layout):
        """It offers every CPU, and numbers them by each core's lowest unreserved one."""
        self.stop()
        self._upstream = {device.name: device for device in devices.devices(self.topology, layout)}
        spec = resource_api.slice_spec("v1", "node", list(self._upstream.values()), 1, 1)
        self.server.slices = {"theirs": {"metadata": {"name": "theirs"}, "spec": spec}}

    def stop(self):
        if self._store:
            self._store._lock.close()
        self.books = self._publisher = self._store = self._upstream = None

    @property
    def is_upstream(self):
        return self._upstream is not None

    async def publish(self):
        if self._publisher:
            await self._publisher.publish()

    def room(self):
        """What the scheduler could still allocate of each device, and its CPU if it is an individual one."""
        used = Counter()
        for claim in self.server.claims.values():
            for result in claim["status"]["allocation"]["devices"]["results"]:
                used[result["device"]] += int(result.get("consumedCapacity", {}).get("dra.cpu/cpu", 1))
        listed = [device for body in self.server.slices.values() for device in body["spec"]["devices"]]
        sizes = {
            device["name"]: device.get("capacity", {}).get("dra.cpu/cpu", {}).get("value", "1") for device in listed
        }
        left = {name: int(size.replace("k", "000")) - used[name] for name, size in sizes.items()}
        return {
            device["name"]: (left[device["name"]], resource_api.cpu_of(device))
            for device in listed
            if left[device["name"]] > 0
        }

    def place(self, shares):
        """`shares` has a count for each device."""
        self._made += 1
        name, room = f"pod{self._made}", self.room()
        is_individual = all(room[device][1] is not None for device in shares)
        results = [
            {"request": "cpus", "driver": "dra.cpu", "pool": "node", "device": device}
            | ({} if is_individual else {"consumedCapacity": {"dra.cpu/cpu": str(count)}})
            for device, count in shares.items()
        ]
        status = {
            "allocation": {"devices": {"results": results}},
            "reservedFor": [{"resource": "pods", "name": name, "uid": name}],
        }
        self.server.claims[name] = {"metadata": {"namespace": "ns", "name": name, "uid": name}, "status": status}
        promised = frozenset(room[device][1] for device in shares) if is_individual else None
        self.pods[name] = Pod(name, promised, sum(shares.values()))
        return self.pods[name]

    async def prepare(self, pod):
        if self.books:
            await self.books.prepare("ns", pod.name, pod.name)
            pod.cpus = pod.cpus or cpuset.parse(self.books.cpus_for(pod.name, [pod.name]))
        elif not pod.cpus:
            taken, chosen = {cpu for other in self.pods.values() for cpu in other.cpus or ()}, set()
            for result in resource_api.allocation(self.server.claims[pod.name], "node").results:
                chosen |= set(sorted(self._upstream[result.device].cpus - taken, reverse=True)[: int(result.cpus or 1)])
            pod.cpus = frozenset(chosen)
            edits = {"env": [f"DRA_CPUSET_{pod.name}={cpuset.show(chosen)}"]}
            spec = {"kind": "dra.k8s.io/cpu", "devices": [{"name": f"claim-{pod.name}", "containerEdits": edits}]}
            self.cdi.mkdir(exist_ok=True)
            self._file(pod).write_text(json.dumps(spec))
        return pod

    async def end(self, pod, *, is_told=True):
        del self.pods[pod.name]
        if is_told and self.books:
            await self.books.unprepare(pod.name)
            await self.publish()
        elif is_told:
            self._file(pod).unlink(missing_ok=True)
        del self.server.claims[pod.name]

    def _file(self, pod):
        return self.cdi / f"dra.k8s.io-cpu_claim-{pod.name}.json"
