"""Kubeconfigs, an exec plugin, and our three programs beside the real kubectl."""

import asyncio
import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from driver.base import DriverError
from driver.kube import Kube
from provisioner.api.errors import ProvisionerError
from provisioner.cluster.client import Cluster

PROGRAMS = Path(sys.executable).parent
EXEC_V1 = "client.authentication.k8s.io/v1"
WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
REFUSALS = (ProvisionerError, DriverError)


def isolate(monkeypatch, home):
    """Nothing of this machine's own logins or proxies may be used."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("KUBE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)


def encoded(content):
    return base64.b64encode(content).decode()


def document(cluster, user, name="one"):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return path


class ExecPlugin:
    """Prints the status that it was last told to give, after running `before`. `entry` is for a kubeconfig's user."""

    def __init__(self, folder, before="", **settings):
        self._answer, self._runs = folder / "answer.json", folder / "runs"
        self._runs.touch()
        script = f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" | tr -d "\\n" >> {self._runs}; echo >> {self._runs}\n'
        self.path = write(folder / "log-in", f"{script}{before}\ncat {self._answer}\n")
        self.path.chmod(0o755)
        self.entry = {
            "exec": {"apiVersion": EXEC_V1, "command": str(self.path), "interactiveMode": "Never", **settings}
        }

    def gives(self, **status):
        version = self.entry["exec"]["apiVersion"]
        return self.prints(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))

    def prints(self, text):
        write(self._answer.with_suffix(".new"), text).replace(self._answer)
        return self

    def runs(self):
        """What it was told each time."""
        return [json.loads(line) for line in self._runs.read_text().splitlines()]


def connected(client, act, *arguments):
    """What `act` returns, given a Cluster or the driver's Kube."""

    async def run():
        connection = await client.connect(*arguments)
        try:
            return await act(connection)
        finally:
            await connection.close()

    return asyncio.run(run())


async def who_am_i(client):
    return (await client.request("POST", WHO_AM_I, REVIEW))["status"]["userInfo"]


def kubectl_whoami(sandbox, *flags):
    command = [sandbox.bin / "kubectl", "create", "--raw", WHO_AM_I, "-f", "-", *flags]
    return subprocess.run(command, input=json.dumps(REVIEW), capture_output=True, text=True)


def agreed_user(sandbox, kubeconfig=None, context=None):
    """Who the API server takes kubectl for. The provisioner and the driver must be the same user."""
    flags = [f"--{name}={value}" for name, value in (("kubeconfig", kubeconfig), ("context", context)) if value]
    result = kubectl_whoami(sandbox, *flags)
    assert result.returncode == 0, result.stderr
    user = json.loads(result.stdout)["status"]["userInfo"]
    for client in (Cluster, Kube):
        assert connected(client, who_am_i, kubeconfig and str(kubeconfig), context) == user, client
    return user
