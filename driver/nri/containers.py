"""The node's containers, and the updates that would put each on its rightful CPUs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from driver import cdi
from driver.protos import nri_pb2 as pb

_RUNNING, _STOPPED = 3, 4


@dataclass
class _Container:
    pod: str
    hints: frozenset[str]
    cpus: str  # What it is known to run on.
    started: bool


class Containers:
    def __init__(self, cpus_for: Callable[[str, Iterable[str]], str]) -> None:
        self._cpus_for = cpus_for
        self._known: dict[str, _Container] = {}

    def create(self, pod: pb.Pod, container: pb.Container) -> str:
        hints = cdi.hinted_claims(container.env)
        cpus = self._cpus_for(pod.uid, hints)
        self._known[container.id] = _Container(pod.uid, hints, cpus, started=False)
        return cpus

    def start(self, container_id: str) -> None:
        if container := self._known.get(container_id):
            container.started = True

    def doubt(self, container_id: str) -> None:
        """Someone else is changing its resources, so its CPUs are to be stated again."""
        if container := self._known.get(container_id):
            container.cpus = ""

    def forget(self, container_id: str) -> None:
        self._known.pop(container_id, None)

    def replace(self, pods: Iterable[pb.Pod], containers: Iterable[pb.Container]) -> None:
        """Take the runtime's word for what exists. Containers start unpinned while no plugin is connected."""
        uids = {pod.id: pod.uid for pod in pods}
        self._known = {
            each.id: _Container(
                uids.get(each.pod_sandbox_id, ""),
                cdi.hinted_claims(each.env),
                each.linux.resources.cpu.cpus if each.state == _RUNNING else "",
                started=each.state == _RUNNING,
            )
            for each in containers
            if each.state != _STOPPED
        }

    def hints(self) -> list[tuple[str, frozenset[str]]]:
        return [(each.pod, each.hints) for each in self._known.values() if each.hints]

    def any_misplaced(self) -> bool:
        return any(each.started and each.cpus != self._cpus_for(each.pod, each.hints) for each in self._known.values())

    def add_updates(
        self, response: pb.CreateResponse | pb.UpdateResponse | pb.SynchronizeResponse, but: str = ""
    ) -> None:
        shared = self._cpus_for("", ())
        for container_id, each in self._known.items():
            cpus = self._cpus_for(each.pod, each.hints) if each.hints else shared
            if cpus != each.cpus and container_id != but:
                # A container that exits just now must not fail another's start.
                response.update.add(container_id=container_id, ignore_failure=True).linux.resources.cpu.cpus = cpus
                # An update can be lost on a container that is still starting, so that one is told again later.
                each.cpus = cpus if each.started else ""
