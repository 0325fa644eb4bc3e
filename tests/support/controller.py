"""`provisioner run` as a real process, which a test may stop, kill and start with other flags."""

import http.client
import json
import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import closing
from pathlib import Path

from provisioner import binaries
from provisioner.sandbox.cluster import controller_is_ready
from provisioner.sandbox.services import free_ports
from tests.support.waiting import eventually

HELM_4, HELM_3 = binaries.HELM_VERSION, "3.19.0"


class Controller:
    def __init__(self, sandbox, folder):
        self.sandbox = sandbox
        self.folder = folder
        self.process = None
        self.settings = None
        self.output = folder / "stdout"
        self._calls = folder / "helm-calls"

    def ensure(self, **settings):
        """Run with these settings, restarting only if they differ."""
        if self.process is None or self.process.poll() is not None or settings != self.settings:
            self.stop()
            self.start(**settings)
        return self

    def start(self, **settings):
        self.settings = settings
        self._start(**settings)

    def restart(self):
        self.stop()
        self.start(**self.settings)

    def _start(self, helm=HELM_4, flags=(), before_helm="", program=(sys.executable, "-m", "provisioner"), wait=True):
        self.helm_version = helm
        # The real Helm, behind a script that records each start.
        wrapper = self.folder / "helm"
        script = f'#!/bin/sh\necho "$$ $1 $2" >> {self._calls}\n{before_helm}\nexec {binaries.helm(helm)} "$@"\n'
        wrapper.write_text(script)
        wrapper.chmod(0o755)
        [self.port] = free_ports(1)
        argv = [*program, "run", f"--kubeconfig={self.sandbox.controller_kubeconfig}", f"--helm={wrapper}"]
        with self.output.open("ab") as stdout, (self.folder / "stderr").open("ab") as stderr:
            self.process = subprocess.Popen(
                [*argv, f"--listen=127.0.0.1:{self.port}", "--shutdown-grace=1s", *flags],
                stdout=stdout,
                stderr=stderr,
                cwd=self.folder,
                env={**os.environ, "TMPDIR": str(self.folder)},
            )
        if wait:
            eventually(lambda: self.process.poll() is not None or controller_is_ready(self.port))
            assert self.process.poll() is None, self.text()[-3000:]

    def stop(self, how=signal.SIGTERM):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
            self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def metrics(self):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{self.port}/metrics"
        ) as response:
            return response.read().decode()

    def probe(self, path):
        """The status code and the body."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def text(self):
        return self.output.read_text() + (self.folder / "stderr").read_text()

    def log(self, name=None):
        lines = self.output.read_text().split("\n")[:-1]
        return [each for each in map(json.loads, lines) if name in (None, each.get("bundledeployment"))]

    def helm_calls(self, name=None):
        """The process id and the verb of each Helm process, but for the check of its version at start."""
        rows = [[*line.split(), ""] for line in self._calls.read_text().splitlines()]
        return [(int(pid), verb) for pid, verb, release, *_ in rows if verb != "version" and name in (None, release)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Holds:
    """Keeps a bundle's Helm from starting, while it has its slot. Give `script` to the controller as `before_helm`."""

    def __init__(self, folder):
        self._folder = folder
        self.script = f'while [ -e "{folder}/hold-$2" ]; do sleep 0.05; done'

    def hold(self, bundle):
        (self._folder / f"hold-{bundle.name}").touch()
        return bundle

    def release(self, bundle):
        (self._folder / f"hold-{bundle.name}").unlink()
