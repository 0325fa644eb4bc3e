"""How well the conventions judge real operators' objects.

A model wrote the samples from the API definitions that each one names, and labelled them. Some rules were learnt from
those in `studied/`. Learn nothing from those in `unseen/`, or the figures in docs/health.md no longer hold.
"""

from pathlib import Path

import pytest
import yaml

from provisioner.api.manifests import Ref
from provisioner.cluster.health import State, judge

SAMPLES = Path(__file__).with_name("operator_statuses")


def kinds_in(folder):
    return [kind for path in sorted((SAMPLES / folder).iterdir()) for kind in yaml.safe_load_all(path.read_bytes())]


def states(kinds, label):
    found = []
    for kind in kinds:
        for sample in kind.get(label, ()):
            live = {key: kind[key] for key in ("apiVersion", "kind")} | {
                "metadata": {"name": "one", "generation": sample.get("generation", 1)},
                "spec": sample.get("spec", {}),
                "status": sample["status"],
            }
            found.append(judge(Ref.of(live), live).state)
    return found


@pytest.mark.parametrize("folder", ["studied", "unseen"])
def test_most_failures_are_flagged_and_few_healthy_objects(folder):
    kinds = kinds_in(folder)
    failing, healthy = states(kinds, "failing"), states(kinds, "healthy")
    assert len(kinds) >= 30
    assert failing.count(State.UNHEALTHY) >= 0.85 * len(failing) > 0
    assert healthy.count(State.HEALTHY) >= 0.95 * len(healthy) > 0
