"""The credentials and command lines of etcd, kube-apiserver, the controller manager and the scheduler."""

import base64
import secrets
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from provisioner.sandbox.layout import API_SERVICE_ADDRESS, NODE_ADDRESS, NODE_NAME, SERVICE_RANGE
from provisioner.sandbox.pki import Authority, write_key
from provisioner.sandbox.release import Release

KUBELET_USER = f"system:node:{NODE_NAME}"
_GROUPS = {**dict.fromkeys(("admin", "provisioner", "kubernetes"), "system:masters"), KUBELET_USER: "system:nodes"}

# logs/audit.log shows what the controller and its Helm processes wrote.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": ["provisioner"], "verbs": ["create", "update", "patch", "delete"]}],
}


@dataclass(frozen=True)
class ControlPlane:
    state: Path
    programs: Path
    logs: Path
    api_port: int
    etcd_port: int
    peer_port: int
    release: Release
    in_node: bool
    tokens: dict[str, str] = field(default_factory=lambda: {user: secrets.token_hex(24) for user in _GROUPS})

    @property
    def pki(self) -> Path:
        return self.state / "pki"

    def write_files(self) -> None:
        Authority(self.pki).issue(
            "server", ["127.0.0.1", "localhost", NODE_ADDRESS, API_SERVICE_ADDRESS, "kubernetes.default.svc"]
        )
        write_key(self.pki / "accounts.key")
        rows = [f"{token},{user},{user},{_GROUPS[user]}\n" for user, token in self.tokens.items()]
        (self.pki / "tokens.csv").write_text("".join(rows))
        (self.state / "audit.yaml").write_text(yaml.safe_dump(_AUDIT_POLICY))
        self.write_kubeconfig(self.state / "kubernetes.kubeconfig", "kubernetes")

    def write_kubeconfig(self, path: Path, user: str) -> None:
        cluster = {
            "server": f"https://127.0.0.1:{self.api_port}",
            "certificate-authority-data": base64.b64encode((self.pki / "ca.crt").read_bytes()).decode(),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self.tokens[user]}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
            "current-context": "sandbox",
        }
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump(config))

    def etcd(self) -> list[str]:
        client, peer = f"https://127.0.0.1:{self.etcd_port}", f"https://127.0.0.1:{self.peer_port}"
        # Client certificates keep the machine's other users out.
        tls = [
            flag
            for prefix in ("", "peer-")
            for flag in (
                f"--{prefix}cert-file={self.pki}/server.crt",
                f"--{prefix}key-file={self.pki}/server.key",
                f"--{prefix}trusted-ca-file={self.pki}/ca.crt",
                f"--{prefix}client-cert-auth",
            )
        ]
        return [
            f"{self.programs}/etcd",
            f"--data-dir={self.state}/etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            *tls,
        ]

    def api_server(self) -> list[str]:
        return [
            f"{self.programs}/kube-apiserver",
            f"--etcd-servers=https://127.0.0.1:{self.etcd_port}",
            f"--etcd-cafile={self.pki}/ca.crt",
            f"--etcd-certfile={self.pki}/server.crt",
            f"--etcd-keyfile={self.pki}/server.key",
            f"--tls-cert-file={self.pki}/server.crt",
            f"--tls-private-key-file={self.pki}/server.key",
            f"--token-auth-file={self.pki}/tokens.csv",
            "--authorization-mode=Node,RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.pki}/accounts.key",
            f"--service-account-signing-key-file={self.pki}/accounts.key",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            f"--secure-port={self.api_port}",
            *self._network(),
            "--enable-aggregator-routing",  # So that it never dials a ClusterIP on the host's network.
            "--allow-privileged",
            f"--audit-policy-file={self.state}/audit.yaml",
            f"--audit-log-path={self.logs}/audit.log",
            *self.release.api_flags,
            self.release.gates_flag,
        ]

    def controller_manager(self) -> list[str]:
        return [
            *self._client("kube-controller-manager"),
            f"--service-account-private-key-file={self.pki}/accounts.key",
            f"--root-ca-file={self.pki}/ca.crt",
            f"--flex-volume-plugin-dir={self.state}/volume-plugins",  # It creates the default on the host.
        ]

    def scheduler(self) -> list[str]:
        return self._client("kube-scheduler")

    def _network(self) -> list[str]:
        if not self.in_node:
            return ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
        return [
            "--bind-address=0.0.0.0",  # The node's loopback and its bridge; it has nothing else.
            f"--advertise-address={NODE_ADDRESS}",
            "--kubelet-preferred-address-types=InternalIP",
            f"--kubelet-client-certificate={self.pki}/server.crt",
            f"--kubelet-client-key={self.pki}/server.key",
        ]

    def _client(self, program: str) -> list[str]:
        return [
            f"{self.programs}/{program}",
            f"--kubeconfig={self.state}/kubernetes.kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            self.release.gates_flag,
        ]
