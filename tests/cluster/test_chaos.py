"""Random faults while specs change. CHAOS_FAULTS and CHAOS_SEED make it longer, or another."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.charts import CONFIG, DEPLOYMENT, VOLUME, chart, marker
from tests.support.controller import is_running

FAULTS, SEED = int(os.environ.get("CHAOS_FAULTS", "12")), int(os.environ.get("CHAOS_SEED", "1"))


@pytest.mark.timeout(300 + 20 * FAULTS)
def test_every_bundle_ends_at_its_last_spec_with_its_volume(api, new_bundle, web, controller):
    rng, services, hidden, volumes = random.Random(SEED), api.sandbox.services, {}, {}
    bundles = [new_bundle().define(interval="2s") for _ in range(5)]

    def change(bundle, number):
        files = chart(CONFIG, VOLUME, DEPLOYMENT, marker("pre-upgrade"), version=f"1.0.{rng.randrange(3)}")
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
    unlocks = sum(each.get("reason") == "Unlocked" for each in controller.log())
    print(f"{dict(done)}; {unlocks} releases were unlocked; {len(controller.helm_calls())} Helm processes")
    assert not [each for each in controller.log() if "exception" in each and each.get("bundledeployment")]
