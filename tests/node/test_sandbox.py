"""The node runs pods like any other, and leaves the host as it was."""

import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import pytest

from provisioner.binaries import HELM_VERSION
from provisioner.sandbox.cluster import Sandbox
from provisioner.sandbox.images import BUSYBOX, project_image
from provisioner.sandbox.mounts import KUBELET_SYSCTLS
from tests.support.api import Api
from tests.support.waiting import eventually


def host_state():
    names = [*KUBELET_SYSCTLS, "kernel/hostname", "net/ipv4/ip_forward"]
    files = ["/proc/self/mountinfo", "/proc/net/route", *(f"/proc/sys/{name}" for name in names)]
    folders = ["/var/lib/kubelet", "/var/lib/containerd", "/var/lib/cni", "/var/log/pods", "/run/nri", "/run/cdi"]
    return {name: Path(name).read_text() for name in files}, [name for name in folders if Path(name).exists()]


BEFORE_ANY_NODE = host_state() if sys.platform == "linux" else None  # Collection comes before every fixture.


def start_pod(api, script, image=BUSYBOX, phases=("Running",), **container):
    name = f"t{uuid.uuid4().hex[:8]}"
    container = {"name": "main", "image": image, "command": ["sh", "-ec", script], **container}
    api.apply(
        {
            "kind": "Pod",
            "metadata": {"name": name, "namespace": "default", "labels": {"app": name}},
            "spec": {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0},
        }
    )
    eventually(lambda: api.get("Pod", name, "default")["status"]["phase"] in phases)
    return name


def output_of(api, script, **options):
    name = start_pod(api, script, phases=("Succeeded", "Failed"), **options)
    logs, phase = api.kubectl("logs", name).stdout, api.get("Pod", name, "default")["status"]["phase"]
    api.delete("Pod", name, "default")
    assert phase == "Succeeded", logs
    return logs


def commands(processes):
    """Of those that still run. A zombie has no command."""
    found = []
    for pid in processes:
        with suppress(OSError):
            found.append(Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ").strip())
    return [each for each in found if each]


@pytest.fixture(scope="module")
def server(api):
    name = start_pod(api, "echo hello | tee /tmp/index.html; exec httpd -f -p 8080 -h /tmp")
    yield name
    api.delete("Pod", name, "default")


def test_a_pod_has_logs_and_exec(api, server):
    eventually(lambda: api.kubectl("logs", server).stdout == "hello\n")
    assert api.kubectl("exec", "-i", server, "--", "tr", "a-z", "A-Z", stdin="quiet").stdout == "QUIET"


def test_a_service_answers(api, server):
    spec = {"selector": {"app": server}, "ports": [{"port": 80, "targetPort": 8080}]}
    service = api.apply({"kind": "Service", "metadata": {"name": server, "namespace": "default"}, "spec": spec})
    fetch = f"timeout 2 wget -qO- {service['spec']['clusterIP']}"
    assert output_of(api, f"for _ in $(seq 20); do {fetch} && exit; sleep 1; done; false").endswith("hello\n")


@pytest.mark.parametrize("user", [0, 65532])
def test_the_projects_image_runs_read_only(api, user):
    ask_the_api_server = (
        "import kubernetes as k, grpc, kopf; k.config.load_incluster_config(); "
        "print(k.client.VersionApi().get_code().git_version)"
    )
    output = output_of(
        api,
        f"id -u; provisioner --version; helm version; provisioner manifests --crds-only | grep ^kind; "
        f"which cpu-driver; python -c '{ask_the_api_server}'",
        image=project_image(),
        securityContext={"runAsUser": user, "readOnlyRootFilesystem": True},
    )
    assert output.startswith(f"{user}\nprovisioner, version {metadata.version('bundle-provisioner')}\n")
    for expected in (f"v{HELM_VERSION}", "kind: CustomResourceDefinition", f"v{api.sandbox.release.version}"):
        assert expected in output


def test_containers_outlive_the_kubelet_and_containerd(api, server):
    def started():
        return api.kubectl("exec", server, "--", "cut", "-d", " ", "-f22", "/proc/1/stat", check=False).stdout

    before = eventually(started)
    for name in ("kubelet", "containerd"):
        api.sandbox.node_services.stop(name)
    try:
        assert not started()
    finally:
        for name in ("containerd", "kubelet"):
            api.sandbox.node_services.resume(name)
    assert eventually(started) == before
    assert (api.sandbox.kubelet_root / "pods" / api.uid("Pod", server, "default")).is_dir()


def test_there_is_no_route_out(api, server):
    node = Path(f"/proc/{api.sandbox.node.pid}/net/route").read_text()
    for table in (node, api.kubectl("exec", server, "--", "cat", "/proc/net/route").stdout):
        destinations = {line.split()[1] for line in table.splitlines()[1:]}
        assert destinations == {"0000F40A", "0000600A"}  # 10.244.0.0 and 10.96.0.0


def test_the_host_is_unchanged(server):
    assert host_state() == BEFORE_ANY_NODE


@pytest.mark.slow
def test_a_crash_leaves_nothing(api, tmp_path):
    box = Sandbox(tmp_path / ("a long name with spaces " * 5).strip())
    box.up(node=True, controller=False, attached=True)
    try:
        start_pod(Api(box), "exec sleep 600")
        groups = [Path(each) for each in json.loads(box.node.files.cgroups.read_text())]
        processes = {int(pid) for each in groups[0].rglob("cgroup.procs") for pid in each.read_text().split()}
        assert "sleep 600" in commands(processes)
        os.kill(box.services.supervisor_pid(), signal.SIGKILL)
        eventually(lambda: not commands(processes))
        assert all(each.exists() for each in groups)
        subprocess.run([sys.executable, "-m", "provisioner", "sandbox", "down", "--dir", box.folder], check=True)
        assert not [each for each in (*groups, box.folder) if each.exists()]
    finally:
        box.down()
    assert api.sandbox.answers("/readyz")


def test_a_missing_program_is_named_before_anything_is_written(api, tmp_path):
    argv = [sys.executable, "-m", "provisioner", "sandbox", "up", "--node", "--dir", tmp_path / "box"]
    result = subprocess.run(argv, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode == 1
    assert "Cannot run a node: apt-get is not on PATH" in result.stderr
    assert not (tmp_path / "box").exists()
