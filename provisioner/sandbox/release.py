"""The Kubernetes version and feature gates that the control plane and the node share."""

import re
from dataclasses import dataclass

from provisioner.api.errors import ProvisionerError

# For each minor version, the build that is tested. The last is the default.
VERSIONS = {30: "1.30.3", 31: "1.31.4", 32: "1.32.3", 33: "1.33.4", 34: "1.34.3"}
KUBERNETES_VERSION = VERSIONS[max(VERSIONS)]

# Each gate with the minor versions that get it, because a program refuses a gate that it does not know.
_GATES = {
    "DRAConsumableCapacity": range(34, 100),
    "KubeletCrashLoopBackOffMax": range(32, 100),
    "NFTablesProxyMode": range(29, 31),
}
_DRA_APIS = {30: ["v1alpha2"], 31: ["v1alpha3"], 32: ["v1beta1"], 33: ["v1beta1", "v1beta2"]}  # Off by default.


@dataclass(frozen=True)
class Release:
    version: str = KUBERNETES_VERSION
    dra: bool = True  # Before 1.34 it has to be turned on.

    @classmethod
    def parse(cls, text: str) -> "Release":
        match = re.fullmatch(r"v?(1\.(\d+)(\.\d+)?)", text.strip())
        if not match or int(match[2]) < min(VERSIONS) or not (match[3] or int(match[2]) in VERSIONS):
            known = ", ".join(f"1.{minor}" for minor in VERSIONS)
            raise ProvisionerError(f"--kubernetes: cannot run {text!r}; choose from {known}, or write 1.34.3 in full.")
        return cls(match[1] if match[3] else VERSIONS[int(match[2])])

    @property
    def minor(self) -> int:
        return int(self.version.split(".")[1])

    @property
    def gates(self) -> list[str]:
        dra = ["DynamicResourceAllocation"] if self.api_flags else []
        return [*dra, *(gate for gate, minors in _GATES.items() if self.minor in minors)]

    @property
    def gates_flag(self) -> str:
        return "--feature-gates=" + ",".join(f"{gate}=true" for gate in self.gates)

    @property
    def api_flags(self) -> list[str]:
        versions = _DRA_APIS.get(self.minor, []) if self.dra else []
        return [f"--runtime-config=resource.k8s.io/{version}=true" for version in versions]
