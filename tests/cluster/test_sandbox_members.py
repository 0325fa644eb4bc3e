"""`provisioner sandbox up --members`."""

import os
import signal
import subprocess
import sys

import pytest

from provisioner import assets
from provisioner.api.errors import ProvisionerError
from provisioner.sandbox.cluster import Sandbox
from tests.support.controller import is_running
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def sandbox(*arguments):
    return subprocess.check_output([sys.executable, "-m", "provisioner", "sandbox", *arguments], text=True)


def processes(folder):
    return [int(path.read_text()) for path in folder.glob("**/state/services/*.pid")]


def test_a_hub_reaches_its_member_and_a_crash_leaves_nothing(tmp_path):
    hub = Sandbox(tmp_path / "a hub")
    try:
        assert "label secret member-1" in sandbox("up", f"--dir={hub.folder}", "--members=1")
        assert Plugin(hub)("cluster", "list").stdout.split()[4:] == ["member-1", "Reachable", "Secret"]
        assert hub.members["member-1"].kubeconfig == hub.folder / "members/member-1/kubeconfig"
        hub.kubectl("apply", "--dry-run=server", "-f", str(assets.SAMPLES / "fleet"))
        started = processes(hub.folder)
        assert len(started) == 10
        os.kill(hub.services.supervisor_pid(), signal.SIGKILL)
    finally:
        sandbox("down", f"--dir={hub.folder}")
    eventually(lambda: not any(map(is_running, started)))
    assert not hub.folder.exists()


def test_a_failed_start_leaves_nothing(tmp_path):
    started = []

    def fail_once_all_run(_):
        hub.services.wait("etcd", lambda: len(processes(hub.folder)) >= 4)
        started.extend(processes(hub.folder))
        raise ProvisionerError("no more")

    hub = Sandbox(tmp_path / "hub")
    hub.answers = fail_once_all_run
    with pytest.raises(ProvisionerError, match="no more"):
        hub.up(members=1, attached=True)
    assert started and not any(map(is_running, started)) and not hub.folder.exists()
