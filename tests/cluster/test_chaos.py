"""Random faults while specs change.

CHAOS_FAULTS and CHAOS_SEED make it longer, or another. CHAOS_BUSY is a number of busy processes to run beside it.
"""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
import requests

from provisioner.processes import Guard
from tests.support.api import Api
from tests.support.charts import CONFIG, DEPLOYMENT, VOLUME, chart, hook, marker
from tests.support.controller import is_running

FAULTS, SEED = int(os.environ.get("CHAOS_FAULTS", "12")), int(os.environ.get("CHAOS_SEED", "1"))
BUSY = int(os.environ.get("CHAOS_BUSY", "0"))
POD_HOOK = "chaos-hook"


def config_hook(name, events, policy):
    annotations = f'{{helm.sh/hook: "{events}", helm.sh/hook-delete-policy: "{policy}"}}'
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, annotations: {annotations}}}\n"


# Each is deleted before it is made, or else one that a killed Helm left would stop stock Helm 3 too.
HOOKS = [
    marker("pre-upgrade"),
    config_hook("before", "pre-install,pre-upgrade", "before-hook-creation,hook-succeeded"),
    config_hook("after", "post-install,post-upgrade", "before-hook-creation,hook-succeeded,hook-failed"),
]
POD_HOOKS = [[], [hook("pre-install,pre-upgrade", POD_HOOK)], [hook("post-install,post-upgrade", POD_HOOK)]]


@pytest.fixture
def busy_processor():
    with closing(Guard()) as guard:  # They end with this process, even if it is killed.
        spin = [sys.executable, "-c", "while True: pass"]
        processes = [subprocess.Popen(spin, process_group=guard.group) for _ in range(BUSY)]
        yield
    for process in processes:
        process.wait()


@pytest.fixture
def ended_hooks(api):
    """Plays the kubelet: each hook pod succeeds after a seeded delay. Yields the UIDs of those that did."""
    own_api, rng, stop, due, ended = Api(api.sandbox), random.Random(SEED), threading.Event(), {}, set()
    pods = own_api.path("Pod")

    def end_those_due():
        answer = own_api.request("GET", pods, fieldSelector=f"metadata.name={POD_HOOK},status.phase=Pending")
        answer.raise_for_status()
        for metadata in (pod["metadata"] for pod in answer.json()["items"]):
            uid, path = metadata["uid"], own_api.path("Pod", POD_HOOK, metadata["namespace"]) + "/status"
            if uid not in due:
                due[uid] = time.monotonic() + rng.uniform(0, 1.5)
            patch = {"metadata": {"uid": uid}, "status": {"phase": "Succeeded"}}
            if (
                time.monotonic() >= due[uid]
                and own_api.request("PATCH", path, patch, "application/merge-patch+json").ok
            ):
                ended.add(uid)

    def play_the_kubelet():
        while not stop.wait(0.1):
            with suppress(requests.RequestException):  # The API server is restarted on purpose.
                end_those_due()

    with ThreadPoolExecutor(1) as pool:
        kubelet = pool.submit(play_the_kubelet)
        yield ended
        stop.set()
        kubelet.result()


@pytest.mark.timeout(300 + 20 * FAULTS)
@pytest.mark.usefixtures("busy_processor")
def test_every_bundle_ends_at_its_last_spec_with_its_volume(api, new_bundle, web, controller, ended_hooks):
    rng, services, hidden, volumes = random.Random(SEED), api.sandbox.services, {}, {}
    bundles = [new_bundle().define(interval="2s") for _ in range(5)]

    def change(bundle, number):
        hooks = [*HOOKS, *POD_HOOKS[bundles.index(bundle) % len(POD_HOOKS)]]
        files = chart(CONFIG, VOLUME, DEPLOYMENT, *hooks, version=f"1.0.{rng.randrange(3)}")
        bundle.apply(files, {"greeting": f"n{number}"})

    def kill_the_controller():
        controller.kill()
        controller.restart()

    def kill_helm():
        for pid, _ in controller.helm_calls()[-4:]:
            with suppress(OSError):
                if is_running(pid) and Path(f"/proc/{pid}/cwd").readlink().is_relative_to(controller.folder):
                    os.kill(pid, signal.SIGKILL)

    def restart_the_api_server():
        services.stop("kube-apiserver")
        services.resume("kube-apiserver")
        services.wait("kube-apiserver", lambda: api.sandbox.answers("/readyz"))

    def lose_the_sources():
        hidden.update(web.routes)
        web.routes.clear()

    faults = [kill_the_controller] * 4 + [kill_helm, lose_the_sources] * 2 + [restart_the_api_server]
    done = Counter()
    for number in range(FAULTS):
        for bundle in bundles if number == 0 else rng.sample(bundles, 3):
            change(bundle, number)
        fault = faults[-number] if number < len(faults) else rng.choice(faults)
        if fault is not lose_the_sources:
            web.routes.update(hidden)
            time.sleep(rng.uniform(0, 0.8))
        fault()
        done[fault.__name__] += 1
        time.sleep(rng.uniform(0, 1.5))
        for bundle in bundles:
            if volume := bundle.get("PersistentVolumeClaim", "data"):
                assert volumes.setdefault(bundle, volume["metadata"]["uid"]) == volume["metadata"]["uid"]
    web.routes.update(hidden)

    for bundle in bundles:
        bundle.wait("Installed", timeout=150)
        assert bundle.greeting() == bundle.spec["config"]["values"]["greeting"]
        assert not any(each.startswith("pending") for each in bundle.revisions().values())
        volume = bundle.get("PersistentVolumeClaim", "data")["metadata"]
        assert "deletionTimestamp" not in volume and volumes.setdefault(bundle, volume["uid"]) == volume["uid"]
    assert ended_hooks
    unlocks = sum(each.get("reason") == "Unlocked" for each in controller.log())
    print(f"{dict(done)}; {unlocks} releases were unlocked; {len(controller.helm_calls())} Helm processes")
    print(f"{len(ended_hooks)} hook pods ran")
    assert not [each for each in controller.log() if "exception" in each and each.get("bundledeployment")]
