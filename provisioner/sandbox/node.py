"""The sandbox's node, as seen from the host: whether one is possible, and the steps that start it."""

import os
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from provisioner.api.errors import ProvisionerError
from provisioner.sandbox import cgroups, debian, images, node_config, oci
from provisioner.sandbox.control_plane import ControlPlane
from provisioner.sandbox.layout import CONTAINERD_SOCKET, NodeFiles
from provisioner.sandbox.services import Services


def obstacle() -> str | None:
    """Why this machine cannot run a node."""
    reason = _reason()
    return reason and f"Cannot run a node: {reason}. A sandbox without --node does not need this."


def _reason() -> str | None:
    if platform.system() != "Linux" or platform.machine() not in oci.ARCHITECTURES:
        return f"it needs Linux on x86-64 or ARM64, and this is {platform.system()} on {platform.machine()}"
    if os.geteuid() != 0:
        return "it needs root for namespaces and cgroups; run the command with sudo"
    for program in ("apt-get", "dpkg-deb", "unshare", "mount"):
        if not shutil.which(program):
            return f"{program} is not on PATH; use Debian 12 or 13"
    if debian.release() not in debian.RELEASES:
        return f"its programs are for Debian 12 and 13, and this system is {debian.release() or 'another one'}"
    if not debian.KEYRING.exists():
        return f"{debian.KEYRING} is missing; install debian-archive-keyring"
    probe = ["unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--mount-proc", "true"]
    if (result := subprocess.run(probe, capture_output=True, text=True)).returncode:
        return f"namespaces are refused ({result.stderr.strip()}); use a virtual machine or a privileged container"
    if not Path("/dev/kmsg").exists():
        return "the kubelet needs /dev/kmsg; use a virtual machine or a privileged container"
    return cgroups.obstacle()


class Node:
    def __init__(self, sandbox: Path, folder: Path, logs: Path) -> None:
        self.files = NodeFiles(folder)
        self.services = Services(self.files.services, logs)
        self._sandbox = sandbox
        self._images: list[oci.Image] = []

    @property
    def exists(self) -> bool:
        return self.files.folder.exists()

    @property
    def pid(self) -> int:
        """The host's id for the node's first process, as `nsenter --target` wants it."""
        return int(self.files.init_pid.read_text())

    def prepare(self, *, progress: bool) -> None:
        for folder in (self.files.services, self.files.var_lib, self.services.logs / "node"):
            folder.mkdir(parents=True)
        (self.services.logs / "node").chmod(0o700)
        self.files.failure.touch()
        packages = debian.packages()
        self.files.tools.symlink_to(packages / "tools")
        self._images = images.build(packages, self.files.folder, progress=progress)

    def boot(self, host: Services, plane: ControlPlane) -> None:
        def supervised() -> bool:
            if failure := self.files.failure.read_text():
                raise ProvisionerError(
                    f"Cannot set up the node's namespaces: {failure.splitlines()[0]}. "
                    "Use a machine that allows this, or a sandbox without --node."
                )
            return (self.files.services / "lock").exists()

        node_config.write_files(self.files, plane)
        arguments = [str(self._sandbox), str(self.files.folder), str(plane.api_port)]
        host.start("node", [sys.executable, "-m", "provisioner.sandbox.boot", *arguments])
        host.wait("node", supervised)

    def start_containerd(self) -> None:
        self.services.start("containerd", node_config.containerd(self.files))
        socket = Path(f"/proc/{self.pid}/root{CONTAINERD_SOCKET}")
        self.services.wait("containerd", socket.exists)
        argv = [f"{self.files.tools}/usr/bin/ctr", f"--address={socket}", "--namespace=k8s.io", "images", "import", "-"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as ctr:
            assert ctr.stdin
            with suppress(BrokenPipeError):  # ctr says why.
                oci.write_archive(ctr.stdin, self._images)
            _, errors = ctr.communicate()
        if ctr.returncode:
            raise ProvisionerError(
                f"containerd did not import the images: {errors.decode(errors='replace').strip()}. "
                f"Check that {self._sandbox} has 1 GB free, on a file system that can hold overlays."
            )

    def start_kubelet(self, plane: ControlPlane) -> None:
        self.services.start("kubelet", node_config.kubelet(self.files, plane))

    def start_proxy(self, plane: ControlPlane) -> None:
        self.services.start("kube-proxy", node_config.proxy(plane))

    def remove_cgroups(self) -> None:
        cgroups.remove(self.files.cgroups)
