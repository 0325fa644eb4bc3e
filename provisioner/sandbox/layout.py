"""The node's addresses, and where its files are. Every node has the same addresses, in a network of its own."""

from dataclasses import dataclass
from pathlib import Path

NODE_NAME = "sandbox"
BRIDGE = "sandbox0"
NODE_ADDRESS = "10.244.0.1"
POD_RANGE = "10.244.0.0/22"
SERVICE_RANGE = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"

# The extension of the kubeconfig's context, and its key, through which `kubectl bundle logs` finds the log.
EXTENSION = "bundle-provisioner"
CONTROLLER_LOG = "controllerLog"

# Inside the node. They are short and have no spaces, whatever the sandbox's folder is called.
TOOLS = Path("/run/tools")
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"


@dataclass(frozen=True)
class NodeFiles:
    """Paths on the host. The node sees the sandbox's folder at the same place."""

    folder: Path

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    @property
    def services(self) -> Path:
        return self / "services"

    @property
    def var_lib(self) -> Path:
        return self / "lib"

    @property
    def tools(self) -> Path:
        """A link to the unpacked Debian packages."""
        return self / "tools"

    @property
    def cgroups(self) -> Path:
        return self / "cgroups.json"

    @property
    def init_pid(self) -> Path:
        """The host's id for the node's first process."""
        return self / "init.pid"

    @property
    def failure(self) -> Path:
        return self / "failure"

    @property
    def kubelet_config(self) -> Path:
        return self / "kubelet.yaml"

    @property
    def containerd_config(self) -> Path:
        return self / "containerd.toml"
