"""Hooks that end at once, and hooks that cannot start. HOOK_BUNDLES sets the size of the crowd."""

import json
import os
import shlex
import sys

import pytest

from provisioner import binaries
from tests.support.charts import CONFIG, chart, marker
from tests.support.controller import HELM_4
from tests.support.waiting import eventually

CROWD = int(os.environ.get("HOOK_BUNDLES", "20"))

# On Python 3.11, `wait_for` loses a cancellation that comes just as its wait ends. Here each of ours has that luck.
UNLUCKY_CONTROLLER = """\
import asyncio, runpy, sys

wait_for = asyncio.wait_for

async def lose_cancellation(awaitable, timeout):
    try:
        return await wait_for(awaitable, timeout)
    except asyncio.CancelledError:
        return True

def choose(awaitable, timeout):
    is_ours = sys._getframe(1).f_globals["__name__"].startswith("provisioner.")
    return (lose_cancellation if is_ours else wait_for)(awaitable, timeout)

asyncio.wait_for = choose
runpy.run_module("provisioner", run_name="__main__")
"""

START_ERROR = {
    "terminated": {
        "reason": "StartError",
        "exitCode": 128,
        "message": 'exec: "migrat": executable file not found in $PATH',
        "startedAt": "1970-01-01T00:00:00Z",
    }
}


@pytest.fixture
def disposable(process):
    """A controller that hangs would ignore the next test's SIGTERM."""
    yield process
    process.kill()


def assert_all_finish(controller, bundles):
    for bundle in bundles:
        bundle.wait("Ready")
    bundles[0].delete().gone()
    controller.stop()
    assert controller.process.returncode == 0


@pytest.mark.slow
def test_a_crowd_of_bundles_with_a_quick_hook_all_finish(new_bundle, disposable):
    bundles = [new_bundle() for _ in range(CROWD)]
    # Many Helm processes at once make the machine busy.
    controller = disposable.ensure(flags=("--concurrency=16",))
    for bundle in bundles:
        bundle.apply(chart(CONFIG, marker("post-install")))
    assert_all_finish(controller, bundles)


def test_an_action_ends_although_python_loses_a_cancellation(new_bundle, disposable):
    # Helm lingers, so that the controller is between two looks at the hook when it ends.
    linger = f'{shlex.quote(str(binaries.helm(HELM_4)))} "$@" && sleep 0.7; exit'
    controller = disposable.ensure(program=(sys.executable, "-c", UNLUCKY_CONTROLLER), before_helm=linger)
    assert_all_finish(controller, [new_bundle().apply(chart(CONFIG, marker("post-install"))) for _ in range(3)])


def hook_running(command, kind):
    container = {"name": "hook", "image": "localhost/busybox:1", "command": [command]}
    pod = {"schedulerName": "none", "restartPolicy": "OnFailure", "containers": [container]}
    job = {"template": {"spec": {**pod, "restartPolicy": "Never"}}}
    head = {"apiVersion": "batch/v1", "spec": job} if kind == "Job" else {"apiVersion": "v1", "spec": pod}
    metadata = {"name": "hook", "annotations": {"helm.sh/hook": "pre-install"}}
    return json.dumps({**head, "kind": kind, "metadata": metadata}, indent=1)


def report_pod(bundle, command, status):
    """Do the kubelet's part for the pod that has this command."""

    def names():
        pods = bundle.api.list("Pod", bundle.namespace)
        return [pod["metadata"]["name"] for pod in pods if pod["spec"]["containers"][0]["command"] == [command]]

    bundle.api.patch("Pod", eventually(names, timeout=30)[0], bundle.namespace, {"status": status}, "status")


@pytest.mark.parametrize(
    ("kind", "phase", "states"),
    [
        ("Job", "Failed", {"state": START_ERROR}),
        ("Pod", "Running", {"state": START_ERROR}),
        ("Pod", "Running", {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": START_ERROR}),
    ],
    ids=["job", "pod", "pod-backing-off"],
)
@pytest.mark.slow
def test_a_hook_with_a_misspelt_command_gives_way_to_the_corrected_spec(bundle, controller, kind, phase, states):
    bundle.apply(chart(CONFIG, hook_running("migrat", kind)), timeout="1h")
    container = {"name": "hook", "image": "localhost/busybox:1", "imageID": "", "ready": False, "restartCount": 0}
    report_pod(bundle, "migrat", {"phase": phase, "containerStatuses": [{**container, **states}]})
    bundle.wait("Installed", "Unknown", saying="StartError")

    bundle.apply(chart(CONFIG, hook_running("migrate", kind)))
    report_pod(bundle, "migrate", {"phase": "Succeeded"})
    bundle.wait("Ready")
    assert bundle.greeting() == "hello"
