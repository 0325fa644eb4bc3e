"""The node's containers, and the updates that would put each on its rightful CPUs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from driver import cdi, cpuset
from driver.protos import nri_pb2 as pb
from driver.recovery import Running

_RUNNING, _STOPPED = 3, 4

_Placement = Callable[[str, Iterable[str]], str]  # From a pod's UID and a container's hints.


@dataclass
class _Container:
    pod: str
    hints: frozenset[str]
    cpus: str  # What it is known to run on.
    started: bool
    variables: list[str]  # Those that name claims.


class Containers:
    def __init__(self, cpus_for: _Placement, memory_for: _Placement = lambda pod, hints: "") -> None:
        self._memory_for = memory_for
        self._cpus_for = cpus_for
        self._known: dict[str, _Container] = {}

    def create(self, pod: pb.Pod, container: pb.Container) -> str:
        hints = cdi.hinted_claims(container.env)
        cpus = self._cpus_for(pod.uid, hints)
        self._known[container.id] = _Container(pod.uid, hints, cpus, False, _variables(container) if hints else [])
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
            container.id: _Container(
                uids.get(container.pod_sandbox_id, ""),
                cdi.hinted_claims(container.env),
                container.linux.resources.cpu.cpus if container.state == _RUNNING else "",
                container.state == _RUNNING,
                _variables(container),
            )
            for container in containers
            if container.state != _STOPPED
        }

    def doubt_bound_memory(self) -> None:
        """One that started while no plugin was connected may have the right CPUs by chance, and unbound memory."""
        for container in self._known.values():
            if container.hints and self._memory_for(container.pod, container.hints):
                container.cpus = ""

    def running(self) -> list[Running]:
        with_hints = (container for container in self._known.values() if container.hints)
        return [
            Running(container.pod, cdi.hinted_cpus(container.variables), cpuset.parse(container.cpus))
            for container in with_hints
        ]

    def hints(self) -> list[tuple[str, frozenset[str]]]:
        return [(container.pod, container.hints) for container in self._known.values() if container.hints]

    def any_misplaced(self) -> bool:
        return any(
            container.started and container.cpus != self._cpus_for(container.pod, container.hints)
            for container in self._known.values()
        )

    def add_updates(
        self, response: pb.CreateResponse | pb.UpdateResponse | pb.SynchronizeResponse, but: str = ""
    ) -> None:
        shared = self._cpus_for("", ())
        to_shared = _update(shared)  # Copying one is quicker than making hundreds.
        for container_id, container in self._known.items():
            cpus = self._cpus_for(container.pod, container.hints) if container.hints else shared
            if cpus != container.cpus and container_id != but:
                update = (
                    _update(cpus, self._memory_for(container.pod, container.hints)) if container.hints else to_shared
                )
                update.container_id = container_id
                response.update.append(update)
                # An update can be lost on a container that is still starting, so that one is told again later.
                container.cpus = cpus if container.started else ""


def _update(cpus: str, memory: str = "") -> pb.Update:
    update = pb.Update(ignore_failure=True)  # A container that exits just now must not fail another's start.
    update.linux.resources.cpu.cpus, update.linux.resources.cpu.mems = cpus, memory
    return update


def _variables(container: pb.Container) -> list[str]:
    return [line for line in container.env if line.startswith(cdi.VARIABLE)]
