"""Kills, outages and edits in mid-rollout. FLEET_SEED and FLEET_STEPS choose the play."""

import json
import math
import os
import random
import threading
import time
from contextlib import suppress

import requests

from provisioner.api.set_names import SET
from tests.support.fleet import stage

SEED, STEPS = int(os.environ.get("FLEET_SEED", "19")), int(os.environ.get("FLEET_STEPS", "36"))
SOAK = 1.0
LAG = 0.5  # Between two of our own watches.


class History:
    """When one member first got each version, was ready with it, and lost the bundle."""

    def __init__(self, site, name):
        self.given, self.ready, self.deletions = {}, {}, []
        threading.Thread(target=self._watch, args=(site, name), daemon=True).start()

    def _watch(self, site, name):
        with suppress(requests.RequestException):
            for event in map(json.loads, site.api.watch("BundleDeployment", labelSelector=f"{SET}={name}")):
                body, now = event["object"], time.monotonic()
                version = body["spec"]["config"]["values"]["greeting"]
                self.given.setdefault(version, now)
                ready = {"type": "Ready", "status": "True", "observedGeneration": body["metadata"]["generation"]}
                if any(ready.items() <= row.items() for row in body.get("status", {}).get("conditions", [])):
                    self.ready.setdefault(version, now)
                if event["type"] == "DELETED":
                    self.deletions.append(now)


class Play:
    """oslo is always the canary, and lima in the second stage. Only pune is ever unmatched."""

    def __init__(self, edge, sites, hub, chance):
        self.edge, self.sites, self.hub, self.chance = edge, sites, hub, chance
        self.versions, self.bad, self.unmatched_at, self.done = 0, set(), math.inf, set()

    def step(self):
        steps = [self.new_version] * 3 + [self.kill, self.cut, self.relabel, self.relabel, self.mend, self.mend]
        step = self.chance.choice([*steps, self.bad_version, self.unregister, self.unmatch, self.suspend])
        self.done.add(step.__name__)
        step()
        time.sleep(self.chance.choice([0.05, 0.3, 1, 2.5, 4]))

    def new_version(self, **values):
        self.versions += 1
        self.edge.greet(f"v{self.versions}", **values)

    def bad_version(self):
        self.new_version(bad="broken")
        self.bad.add(f"v{self.versions}")

    def kill(self):
        self.hub.kill()
        self.hub.restart()

    def cut(self):
        line = self.chance.choice(self.sites).line
        self.chance.choice([line.cut, line.freeze])()

    def mend(self):
        self.edge.apply(suspend=False)
        for site in self.sites:
            site.line.mend()
            self.register(site)

    def relabel(self):
        self.register(self.chance.choice(self.sites), colour=self.chance.choice(["red", "blue"]))

    def unregister(self):
        self.sites[2].unregister()

    def unmatch(self):
        self.unmatched_at = min(self.unmatched_at, time.monotonic())
        self.sites[2].register()

    def suspend(self):
        self.edge.apply(suspend=True)

    def register(self, site, **labels):
        stages = {"oslo": {"stage": "canary"}, "lima": {"stage": "second"}}
        site.register(tier="edge", **stages.get(site.name, {}), **labels)


def test_no_stage_is_passed_early_nothing_is_uninstalled_unasked_and_it_converges(edge, sites, hub):
    play = Play(edge, sites, hub, random.Random(SEED))
    oslo, lima, pune = (History(site, edge.name) for site in sites)
    for site in sites:
        play.register(site)
    stages = [stage("canary", minSuccessTime=f"{SOAK}s"), stage("second", minSuccessTime=f"{SOAK}s")]
    edge.apply(edge.entry(values={"greeting": "v0"}), stages=stages, onUnmatched="Uninstall").wait()

    for _ in range(STEPS):
        play.step()
    play.new_version()
    play.mend()

    edge.wait(oslo="Ready", lima="Ready", pune="Ready", timeout=120)
    assert [site.greeting(edge.name) for site in sites] == [f"v{play.versions}"] * 3
    for earlier, later in ((oslo, lima), (lima, pune)):
        assert play.bad.isdisjoint(later.given)
        for version, given in later.given.items():
            assert given > earlier.ready.get(version, math.inf) + SOAK - LAG, f"{version} passed a stage early"
    assert not oslo.deletions and not lima.deletions and all(when > play.unmatched_at for when in pune.deletions)
    assert {"kill", "cut", "relabel", "bad_version"} <= play.done and len(pune.given) > 1
