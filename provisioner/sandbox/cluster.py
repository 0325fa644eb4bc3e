"""A sandbox from `up` to `down`. All that it writes is in one folder, apart from the download cache."""

import http.client
import json
import shlex
import shutil
import ssl
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import yaml

from provisioner import assets, binaries
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.sandbox.control_plane import ControlPlane
from provisioner.sandbox.layout import CONTROLLER_LOG, EXTENSION, NODE_NAME
from provisioner.sandbox.node import Node, obstacle
from provisioner.sandbox.node_config import PROXY_HEALTH_PORT
from provisioner.sandbox.release import Release
from provisioner.sandbox.services import Services, free_ports

ETCD_VERSION = "3.4.16"
FORMAT_VERSION = "1"
_SCRIPTS = {
    "kubectl-bundle": "provisioner.cli.bundle",
    "kubectl_complete-bundle": "provisioner.cli.bundle.kubectl_complete",
}


class Sandbox:
    def __init__(self, folder: Path, say: Callable[[str], None] | None = None) -> None:
        self.folder = folder.resolve()
        self.kubeconfig = self.folder / "kubeconfig"
        self.bin = self.folder / "bin"
        self.logs = self.folder / "logs"
        self.state = self.folder / "state"
        self.controller_kubeconfig = self.state / "provisioner.kubeconfig"
        self.services = Services(self.state / "services", self.logs)
        self.release = Release()
        self.node = Node(self.folder, self.state / "node", self.logs)
        self.node_services = self.node.services
        self.kubelet_root = self.node.files.var_lib / "kubelet"
        self.kubelet_config = self.node.files.kubelet_config
        self.containerd_config = self.node.files.containerd_config
        self._marker = self.state / "sandbox-format"
        self._member_names = self.state / "members"
        self._members_folder = self.folder / "members"
        self._say = say or (lambda _: None)
        self._progress = say is not None

    @property
    def exists(self) -> bool:
        return self._marker.exists()

    @property
    def plane_services(self) -> Services:
        """Where etcd and the Kubernetes servers run: inside the node, if there is one."""
        return self.node_services if self.node.exists else self.services

    @property
    def members(self) -> dict[str, "Sandbox"]:
        """Only those that `up` made, whatever else is in the folder."""
        names = self._member_names.read_text().split() if self._member_names.exists() else []
        return {name: Sandbox(self._members_folder / name) for name in names}

    def up(
        self,
        *,
        node: bool = False,
        controller: bool = True,
        attached: bool = False,
        release: Release | None = None,
        members: int = 0,
    ) -> None:
        """Return when the cluster is ready. An attached sandbox stops when the calling process ends.

        With members it is their hub. They have its release, a node if it has one, and always a controller.
        """
        if node and (reason := obstacle()):
            raise ProvisionerError(reason)
        self._claim_folder(*([self._members_folder] if members else []))
        try:
            if members:
                self._member_names.write_text("".join(f"member-{number + 1}\n" for number in range(members)))
            others = list(self.members.values())
            for member in others:
                member._claim_folder()
            starts = [
                box._start(release or Release(), node, controller or box is not self, attached)
                for box in (self, *others)
            ]
            # Each takes a step in turn, so their servers start side by side, and no thread outlives a failure.
            for _ in zip(*starts, strict=True):
                pass
            if members:
                self._enrol_members(wait=controller)
        except BaseException:
            self.down()
            raise

    def down(self) -> None:
        """Stop every process and remove what `up` made. Other files in the folder stay."""
        if not self.exists:
            return
        if members := self.members:
            for member in members.values():
                member.down()
            with suppress(OSError):
                self._members_folder.rmdir()
        self.services.shut_down()
        self.node.remove_cgroups()
        self.kubeconfig.unlink(missing_ok=True)
        for folder in (self.bin, self.logs, self.state):
            if folder.exists():
                shutil.rmtree(folder)
        with suppress(OSError):
            self.folder.rmdir()

    def kubectl(self, *arguments: str, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
        argv = [f"{self.bin}/kubectl", f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.state}/kubectl"]
        result = subprocess.run([*argv, *arguments], input=stdin, capture_output=True, text=True)
        if check and result.returncode:
            raise ProvisionerError(f"kubectl {' '.join(arguments)}: {result.stderr.strip()}")
        return result

    def answers(self, path: str) -> bool:
        """Whether the API server has this path. Polling with kubectl would slow down what we wait for."""
        return self._get(path) is not None

    def _get(self, path: str) -> bytes | None:
        config = yaml.safe_load(self.kubeconfig.read_text())
        server = config["clusters"][0]["cluster"]["server"].removeprefix("https://")
        tls = ssl.create_default_context(cafile=self.state / "pki" / "ca.crt")
        headers = {"Authorization": f"Bearer {config['users'][0]['user']['token']}"}
        return _body(http.client.HTTPSConnection(server, timeout=2, context=tls), path, headers)

    def _claim_folder(self, *more: Path) -> None:
        if self.services.supervisor_pid():
            raise ProvisionerError(
                f"A sandbox is already running in {self.folder}; "
                f"use it, or remove it with `provisioner sandbox down --dir {self.folder}`."
            )
        self.down()  # What a crash or a reboot left.
        for path in (self.kubeconfig, self.bin, self.logs, self.state, *more):
            if path.exists():
                raise ProvisionerError(f"{path} exists and is not a sandbox's; choose an empty folder.")
        try:
            self.state.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise ProvisionerError(f"Cannot create {self.state}: {error.strerror}.") from error
        self._marker.write_text(FORMAT_VERSION)
        self.bin.mkdir()
        self.logs.mkdir()

    def _start(self, release: Release, node: bool, controller: bool, attached: bool) -> Iterator[None]:
        """It yields before each long wait."""
        self.release = release
        self._link_programs()
        if node:
            self._say("Getting containerd and building the images (slow the first time only)")
            self.node.prepare(progress=self._progress)
        self.services.launch(attached=attached)
        yield from self._start_kubernetes()
        self._install_crds()
        port = self._start_controller() if controller else None
        yield
        if port:
            self.services.wait("controller", lambda: controller_is_ready(port))
        if node:
            self._wait_for_node()

    def _enrol_members(self, *, wait: bool) -> None:
        from provisioner.sandbox import members  # Most sandboxes have none, and need not load a client.

        self._say(f"Adding {', '.join(self.members)} to the hub's inventory")
        members.enrol(self.kubeconfig, {name: member.kubeconfig for name, member in self.members.items()})
        if wait:
            self.services.wait("controller", lambda: members.are_reached(self.kubeconfig), to="reach its members")

    def _link_programs(self) -> None:
        version = self.release.version
        self._say(f"Getting Kubernetes {version} and Helm {binaries.HELM_VERSION} (135 MB, the first time only)")
        packages = [f"kubernetes-server={version}", f"kubernetes-client={version}", f"etcd={ETCD_VERSION}"]
        prefix = binaries.install(f"kubernetes-{version}", packages, progress=self._progress)
        (self.state / "programs").symlink_to(prefix / "bin")
        (self.bin / "kubectl").symlink_to(prefix / "bin" / "kubectl")
        (self.bin / "helm").symlink_to(binaries.helm(progress=self._progress))
        # Not links to the installed scripts, whose place depends on how the package was installed.
        for name, module in _SCRIPTS.items():
            script = self.bin / name
            script.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m {module} "$@"\n')
            script.chmod(0o755)

    def _start_kubernetes(self) -> Iterator[None]:
        self._say("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler")
        api_port, etcd_port, peer_port = free_ports(3)
        in_node = self.node.exists
        plane = ControlPlane(
            self.state, self.state / "programs", self.logs, api_port, etcd_port, peer_port, self.release, in_node
        )
        plane.write_files()
        plane.write_kubeconfig(self.kubeconfig, "admin")
        plane.write_kubeconfig(self.controller_kubeconfig, "provisioner")
        if in_node:
            self.node.boot(self.services, plane)
        services = self.plane_services
        services.start("etcd", plane.etcd())
        services.start("kube-apiserver", plane.api_server())
        if in_node:
            self._say("Starting containerd, the kubelet and kube-proxy")
            self.node.start_containerd()
        yield
        services.wait("kube-apiserver", lambda: self.answers("/readyz"))
        services.start("kube-controller-manager", plane.controller_manager())
        services.start("kube-scheduler", plane.scheduler())
        if in_node:
            self.node.start_kubelet(plane)
            services.wait("kubelet", lambda: self.answers(f"/api/v1/nodes/{NODE_NAME}"))
            self.node.start_proxy(plane)
        yield

    def _wait_for_node(self) -> None:
        def takes_pods() -> bool:
            node = json.loads(self._get(f"/api/v1/nodes/{NODE_NAME}") or "{}")
            listed = node.get("status", {}).get("conditions", [])
            conditions = {condition["type"]: condition["status"] for condition in listed}
            return conditions.get("Ready") == "True" and not node["spec"].get("taints")

        self.node_services.wait("kubelet", takes_pods)
        health = f"/api/v1/nodes/http:{NODE_NAME}:{PROXY_HEALTH_PORT}/proxy/healthz"
        self.node_services.wait("kube-proxy", lambda: self.answers(health))
        self.node_services.wait(
            "kube-controller-manager", lambda: self.answers("/api/v1/namespaces/default/serviceaccounts/default")
        )

    def _install_crds(self) -> None:
        self.kubectl("apply", "-f", str(assets.CRD), "-f", str(assets.SET_CRD))
        self.kubectl("create", "namespace", SYSTEM_NAMESPACE)
        self.services.wait("kube-apiserver", lambda: self.answers("/apis/core.rukpak.io/v1alpha2/bundledeployments"))
        account = f"/api/v1/namespaces/{SYSTEM_NAMESPACE}/serviceaccounts/default"
        self.services.wait("kube-controller-manager", lambda: self.answers(account))

    def _start_controller(self) -> int:
        """Return the port of its probes."""
        self._say("Starting the controller")
        [port] = free_ports(1)
        flags = [
            f"--kubeconfig={self.controller_kubeconfig}",
            f"--helm={self.bin}/helm",
            f"--listen=127.0.0.1:{port}",
            *(["--fleet"] if self.members else []),
        ]
        # Its temporary files stay in the sandbox, where `down` finds them.
        self.services.start(
            "controller", ["env", f"TMPDIR={self.state}", sys.executable, "-m", "provisioner", "run", *flags]
        )
        config = yaml.safe_load(self.kubeconfig.read_text())
        extension = {"name": EXTENSION, "extension": {CONTROLLER_LOG: str(self.services.log("controller"))}}
        config["contexts"][0]["context"]["extensions"] = [extension]
        self.kubeconfig.write_text(yaml.safe_dump(config))
        return port


def controller_is_ready(port: int) -> bool:
    return _body(http.client.HTTPConnection("127.0.0.1", port, timeout=2), "/readyz", {}) is not None


def _body(connection: http.client.HTTPConnection, path: str, headers: dict[str, str]) -> bytes | None:
    with suppress(OSError, http.client.HTTPException), closing(connection):
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.read() if response.status == 200 else None
    return None
