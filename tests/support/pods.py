"""Pods on the sandbox's node, and the CPUs that they really have."""

import json
import os
import subprocess
import sys
import time
import uuid

from driver import cpuset
from provisioner.api.text import timestamp
from tests.support.waiting import eventually

EVERY_CPU = frozenset(os.sched_getaffinity(0))
REPORT = "grep Cpus_allowed_list /proc/self/status"
DRIVER_SOURCE = {"type": "builtin", "builtin": {"name": "dra-driver-cpu"}}


def container(name="main", script=f"{REPORT}; trap exit TERM; sleep 9999 & wait", **fields):
    return {"name": name, "image": "localhost/busybox:1", "command": ["sh", "-c", script], **fields}


def claim_body(name, count=1, mode="grouped", version="v1", parameters=None, driver="dra.cpu", **config):
    amount = {"capacity": {"requests": {"dra.cpu/cpu": str(count)}}} if mode == "grouped" else {"count": count}
    request = {"deviceClassName": "dra.cpu", **amount}
    devices = {"requests": [{"name": "cpus", **({"exactly": request} if version in ("v1", "v1beta2") else request)}]}
    if config or parameters:
        parameters = parameters or {"apiVersion": "v1alpha1", "cpuConfig": config}
        devices["config"] = [{"opaque": {"driver": driver, "parameters": parameters}}]
    metadata = {"name": name, "namespace": "default"}
    return {
        "apiVersion": f"resource.k8s.io/{version}",
        "kind": "ResourceClaim",
        "metadata": metadata,
        "spec": {"devices": devices},
    }


class Pod:
    def __init__(self, api, name, namespace="default"):
        self.api, self.name, self.namespace = api, name, namespace

    def body(self):
        return self.api.get("Pod", self.name, self.namespace)

    def restarts(self):
        return self.body()["status"]["containerStatuses"][0]["restartCount"]

    def running(self, kind="containerStatuses", timeout=90):
        def check():
            statuses = self.body()["status"].get(kind, [])
            assert statuses and all("running" in each["state"] for each in statuses), (statuses, self.events())
            return self

        return eventually(check, timeout)

    def run(self, script, name="main"):
        result = self.api.kubectl(
            "exec", "-n", self.namespace, self.name, "-c", name, "--", "sh", "-c", script, check=False
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def cpus(self, name="main"):
        return cpuset.parse(eventually(lambda: self.run("grep Cpus_allowed_list /proc/1/status", name)).split()[1])

    def first_cpus(self):
        """What the container's first command saw."""
        return cpuset.parse(eventually(self.log).split()[1])

    def log(self, *flags):
        return self.api.kubectl("logs", "-n", self.namespace, self.name, *flags, check=False).stdout

    def events(self):
        found = self.api.list("Event", self.namespace, fieldSelector=f"involvedObject.name={self.name}")
        return "\n".join(each["message"] for each in found)

    def delete(self):
        self.api.delete("Pod", self.name, self.namespace)
        eventually(lambda: self.body() is None)


class Pods:
    def __init__(self, api, mode="grouped", version="v1"):
        self.api, self.mode, self.version = api, mode, version
        self._made = []

    def claim(self, count=1, **config):
        return self.api.apply(claim_body(f"c{uuid.uuid4().hex[:8]}", count, self.mode, self.version, **config))[
            "metadata"
        ]

    def start(self, claim=None, main=None, **spec):
        main = main or container()
        if claim:
            main["resources"] = {"claims": [{"name": "cpus"}]}
            spec["resourceClaims"] = [{"name": "cpus", "resourceClaimName": claim["name"]}]
        pod = Pod(self.api, f"p{uuid.uuid4().hex[:8]}")
        spec |= {"containers": [main], "terminationGracePeriodSeconds": 1}
        self.api.apply({"kind": "Pod", "metadata": {"name": pod.name, "namespace": "default"}, "spec": spec})
        self._made.append(pod)
        return pod

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pod in self._made:
            self.api.delete("Pod", pod.name, pod.namespace)
        eventually(lambda: not any(pod.body() for pod in self._made))


def plugin_pods(api):
    found = api.list("Pod", "kube-system", labelSelector="app.kubernetes.io/component=plugin")
    return [Pod(api, each["metadata"]["name"], "kube-system") for each in found]


def check_pinning(pods):
    """A claim's container has its CPUs alone from the start, and the others get them back on release."""
    before = pods.start().running()
    assert before.cpus() == EVERY_CPU
    pinned = pods.start(pods.claim()).running()
    own = pinned.first_cpus()
    assert len(own) == 1 and pinned.cpus() == own
    assert before.cpus() == EVERY_CPU - own
    after = pods.start().running()
    assert after.first_cpus() == EVERY_CPU - own
    pinned.delete()
    eventually(lambda: before.cpus() == after.cpus() == EVERY_CPU)


def claims_table(api, *flags, **environment):
    """The rows of `cpu-driver claims`, by pod."""
    argv = [sys.executable, "-m", "driver", "claims", f"--kubeconfig={api.sandbox.kubeconfig}", "-ojson", *flags]
    result = subprocess.run(argv, capture_output=True, text=True, env={**os.environ, **environment})
    assert (result.returncode, result.stderr) == (0, "")
    return {each["pod"]: each for each in json.loads(result.stdout)}


def play_kubelet(bundle, pod, *, started=0, crashed_after=None, restarts=1, ready=True, waiting=None):
    """Report on a pod's one container, on a cluster without a node. `started` is in seconds ago."""
    now, name = time.time(), pod["spec"]["containers"][0]["name"]
    state = {"waiting": waiting} if waiting else {"running": {"startedAt": timestamp(now - started)}}
    ready = ready and not waiting
    status = {"name": name, "image": "", "imageID": "", "ready": ready, "restartCount": 0, "state": state}
    if crashed_after is not None:
        times = {"startedAt": timestamp(now - started - crashed_after), "finishedAt": timestamp(now - started)}
        status |= {"restartCount": restarts, "lastState": {"terminated": {"exitCode": 3, "reason": "Error", **times}}}
    conditions = [{"type": "Ready", "status": str(ready), "lastTransitionTime": timestamp(now - started)}]
    body = {"phase": "Pending" if waiting else "Running", "conditions": conditions, "containerStatuses": [status]}
    bundle.api.patch("Pod", pod["metadata"]["name"], bundle.namespace, {"status": body}, "status")


def pods_of(bundle, count=1, other_than=(), **query):
    """Wait for that many pods, apart from those given."""
    known = {pod["metadata"]["uid"] for pod in other_than}

    def check():
        found = [
            pod for pod in bundle.api.list("Pod", bundle.namespace, **query) if pod["metadata"]["uid"] not in known
        ]
        return len(found) == count and found

    return eventually(check)
