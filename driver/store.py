"""The durable record of which claim holds which CPUs."""

import fcntl
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from driver import cpuset, files
from driver.base import DriverError, Object
from driver.cpuset import CpuSet
from driver.devices import GROUPINGS, INDIVIDUAL, Layout, devices
from driver.topology import Topology

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Held:
    """A prepared claim."""

    namespace: str
    name: str
    cpus: CpuSet
    pods: frozenset[str]  # The UIDs of the pods that it is reserved for.
    local_memory: bool = False

    @cached_property
    def stored(self) -> Object:
        return {
            "namespace": self.namespace,
            "name": self.name,
            "cpus": cpuset.show(self.cpus),
            "pods": sorted(self.pods),
        } | ({"memory": "local"} if self.local_memory else {})


@dataclass(frozen=True)
class State:
    layout: Layout | None = None
    claims: Mapping[str, Held] = field(default_factory=dict)
    kept: int | None = None  # The CPU whose device offers one fewer, for the shared pool. None if all are allocated.
    setting: str = ""  # The cpuDeviceMode that led to the layout. Empty if that is not known.

    @cached_property
    def held(self) -> CpuSet:
        return frozenset().union(*(claim.cpus for claim in self.claims.values()))

    def keeping_one_shared(self, topology: Topology, allocated: Mapping[str, int] | None = None) -> "State":
        """`kept` moves only if its device is used up, since the scheduler may take that one just as it moves."""
        candidates = [
            device
            for device in (devices(topology, self.layout) if self.layout else ())
            if device.cpus - self.held and (allocated or {}).get(device.name, 0) < len(device.cpus)
        ]
        chosen = next(
            (device for device in candidates if self.kept in device.cpus), candidates[-1] if candidates else None
        )
        return replace(self, kept=max(chosen.cpus - self.held) if chosen else None)

    def check(self) -> "State":
        if len(self.held) < sum(len(claim.cpus) for claim in self.claims.values()):
            raise DriverError("two claims hold the same CPU")
        return self


class Store:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / "state.json"
        self._lock = (folder / "state.lock").open("w")

    def lock(self) -> None:
        """Held until the process ends, so that two plugins on one node never both hand out CPUs."""
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DriverError(f"Another cpu-driver on this node holds {self._lock.name}; run only one.") from None

    def load(self) -> State | None:
        try:
            stored = json.loads(self.path.read_bytes())
            version = stored["formatVersion"]
            state = _state(stored).check() if version == FORMAT_VERSION else None
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError, AttributeError, DriverError) as error:
            raise DriverError(
                f"The state file {self.path} is damaged ({type(error).__name__}: {error}). No CPUs are handed out "
                "until you delete it; the driver then rebuilds it from its CDI files and the cluster's claims."
            ) from error
        if state is None:
            raise DriverError(
                f"The state file {self.path} has format {version}, and this driver reads {FORMAT_VERSION}; "
                "run the newer driver that wrote it."
            )
        return state

    def save(self, state: State) -> None:
        layout: Object | None = None
        if state.layout:
            layout = {"grouping": state.layout.grouping, "reserved": cpuset.show(state.layout.reserved)}
            layout |= {"numbering": state.layout.numbering} if state.layout.numbering else {}
        claims = {uid: claim.stored for uid, claim in state.claims.items()}
        # Release 0.1.0 passes over the keys that it does not know, so a node can go back to it.
        stored: Object = {"formatVersion": FORMAT_VERSION, "layout": layout, "claims": claims}
        stored |= {"kept": state.kept, "setting": state.setting}
        files.replace(self.path, json.dumps(stored) + "\n", durable=True)


def _state(stored: Object) -> State:
    layout = (fields := stored["layout"]) and Layout(
        fields["grouping"], cpuset.parse(fields["reserved"]), tuple(map(int, fields.get("numbering", ())))
    )
    if layout and layout.grouping not in (*GROUPINGS, INDIVIDUAL):
        raise ValueError(f"unknown grouping {layout.grouping}")
    claims = {
        uid: Held(
            claim["namespace"], claim["name"], cpuset.parse(claim["cpus"]), frozenset(claim["pods"]), "memory" in claim
        )
        for uid, claim in stored["claims"].items()
    }
    kept = stored.get("kept")
    return State(layout or None, claims, None if kept is None else int(kept), str(stored.get("setting", "")))
