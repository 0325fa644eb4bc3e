"""The Kubernetes version and feature gates that the control plane and the node share."""

from dataclasses import dataclass

KUBERNETES_VERSION = "1.34.3"

# Each gate with the minor versions that get it, because a program refuses a gate that it does not know.
_GATES = {
    "DRAConsumableCapacity": range(34, 100),
    "KubeletCrashLoopBackOffMax": range(32, 100),
    "NFTablesProxyMode": range(29, 31),
}


@dataclass(frozen=True)
class Release:
    version: str = KUBERNETES_VERSION

    @property
    def gates(self) -> list[str]:
        minor = int(self.version.split(".")[1])
        return [gate for gate, minors in _GATES.items() if minor in minors]

    @property
    def gates_flag(self) -> str:
        return "--feature-gates=" + ",".join(f"{gate}=true" for gate in self.gates)
