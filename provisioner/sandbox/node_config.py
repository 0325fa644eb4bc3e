"""The settings of containerd, the pods' network, the kubelet and kube-proxy."""

import json
import sysconfig

import yaml

from provisioner.sandbox import debian
from provisioner.sandbox.control_plane import KUBELET_USER, ControlPlane
from provisioner.sandbox.images import PAUSE
from provisioner.sandbox.layout import (
    BRIDGE,
    CONTAINERD_SOCKET,
    NODE_ADDRESS,
    NODE_NAME,
    POD_RANGE,
    SERVICE_RANGE,
    TOOLS,
    NodeFiles,
)

PROXY_HEALTH_PORT = 10256

_CONTAINERD = f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = "{CONTAINERD_SOCKET}"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
enable_cdi = true
cdi_spec_dirs = ["/var/run/cdi"]
restrict_oom_score_adj = true
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{TOOLS}/usr/lib/cni"
conf_dir = "/var/lib/cni-config"

# With this, even if the folder is missing, a registry on loopback may also speak TLS.
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/var/lib/registries"

[plugins."io.containerd.nri.v1.nri"]
disable = false
socket_path = "/var/run/nri/nri.sock"
plugin_path = "/var/lib/nri/plugins"
plugin_config_path = "/var/lib/nri/config"
"""

_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "sandbox",
    "plugins": [
        {
            "type": "bridge",
            "bridge": BRIDGE,
            "isGateway": True,
            "hairpinMode": True,
            "ipam": {
                "type": "host-local",
                "ranges": [[{"subnet": POD_RANGE, "gateway": NODE_ADDRESS}]],
                "routes": [{"dst": SERVICE_RANGE}],
            },
        },
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ],
}


def write_files(files: NodeFiles, plane: ControlPlane) -> None:
    files.containerd_config.write_text(_CONTAINERD)
    (files.var_lib / "cni-config").mkdir()
    (files.var_lib / "cni-config/sandbox.conflist").write_text(json.dumps(_NETWORK))
    files.kubelet_config.write_text(yaml.safe_dump(_kubelet_config(plane)))
    plane.write_kubeconfig(files / "kubelet.kubeconfig", KUBELET_USER)


def containerd(files: NodeFiles) -> list[str]:
    return _with_tools("containerd", f"--config={files.containerd_config}")


def kubelet(files: NodeFiles, plane: ControlPlane) -> list[str]:
    return _with_tools(
        f"{plane.programs}/kubelet",
        f"--config={files.kubelet_config}",
        f"--kubeconfig={files / 'kubelet.kubeconfig'}",
        f"--hostname-override={NODE_NAME}",
        f"--node-ip={NODE_ADDRESS}",
    )


def proxy(plane: ControlPlane) -> list[str]:
    return _with_tools(
        f"{plane.programs}/kube-proxy",
        f"--kubeconfig={plane.state}/kubernetes.kubeconfig",
        f"--hostname-override={NODE_NAME}",
        f"--healthz-bind-address={NODE_ADDRESS}:{PROXY_HEALTH_PORT}",
        "--proxy-mode=nftables",
        "--masquerade-all",  # Replies then find their way back without the kernel module br_netfilter.
        "--oom-score-adj=0",
        # Zero leaves the kernel's setting alone.
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
        plane.release.gates_flag,
    )


def _kubelet_config(plane: ControlPlane) -> dict[str, object]:
    config: dict[str, object] = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "featureGates": dict.fromkeys(plane.release.gates, True),
        "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
        "authentication": {"x509": {"clientCAFile": f"{plane.pki}/ca.crt"}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "maxPods": 250,
        "kubeAPIQPS": 500,
        "kubeAPIBurst": 1000,
        "cgroupDriver": "cgroupfs",
        "failCgroupV1": False,
        "failSwapOn": False,
        "protectKernelDefaults": True,
        "oomScoreAdj": 0,
        "makeIPTablesUtilChains": False,
        # A full disk on the host must neither evict pods nor delete images, which cannot be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "0%"},
        "resolvConf": "",
        "clusterDNS": ["127.0.0.1"],  # There is none, but without an address every pod gets a warning.
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    }
    if "KubeletCrashLoopBackOffMax" in plane.release.gates:
        config["crashLoopBackOff"] = {"maxContainerRestartPeriod": "5s"}
    return config


def _with_tools(*argv: str) -> list[str]:
    """The unpacked Debian packages come before the host's."""
    folders = ("usr/sbin", "usr/bin", "sbin", "bin")
    path = ":".join(f"{root}/{folder}" for root in (TOOLS, "") for folder in folders)
    libraries = f"lib/{sysconfig.get_config_var('MULTIARCH')}"
    return [
        "env",
        f"PATH={path}",
        f"LD_LIBRARY_PATH={debian.library_path(TOOLS)}",
        f"XTABLES_LIBDIR={TOOLS}/usr/{libraries}/xtables",
        # Through sh, because env takes a program with = in its path for a variable.
        *("sh", "-c", 'exec "$@"', "sh"),
        *argv,
    ]
