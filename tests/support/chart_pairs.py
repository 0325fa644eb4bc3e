"""Seeded versions of a chart, in which objects come, go, change, and change where the server allows none."""

import json
import random

from tests.support.charts import chart

KINDS = ("ConfigMap", "Secret", "Service", "Deployment", "Job", "PersistentVolumeClaim")
RECREATE = [{"kind": kind} for kind in ("Deployment", "Job", "Service", "ConfigMap")]


def versions(seed, count):
    """Each with the spec that goes with it."""
    chance, present = random.Random(seed), {}
    for number in range(count):
        for slot in ((kind, f"{kind.lower()}-{index}") for kind in KINDS for index in range(3)):
            soft, hard = present.get(slot, (0, 0))
            match chance.choice(["same", "same", "soft", "soft", "hard", "gone"]):
                case "gone":
                    present.pop(slot, None)
                case step:
                    present[slot] = soft + (step == "soft"), hard + (step == "hard")
        templates = [json.dumps(_body(*slot, *state)) for slot, state in present.items()]
        spec = {"prune": {"data": chance.choice(["Keep", "Delete"])}}
        yield chart(*templates, version=f"1.{number}.0"), spec


def _body(kind, name, soft, hard):
    """`soft` is in a field that may change, and `hard` in one that may not."""
    annotations = {"soft": str(soft)} | ({"helm.sh/resource-policy": "keep"} if name == "secret-2" else {})
    labels, container = {"app": f"{name}-{hard}"}, {"name": "main", "image": f"app:{hard}"}
    pod = {"containers": [container | {"resources": {"requests": {"cpu": "0.5"}}}]}
    fields = {
        "ConfigMap": {"immutable": True, "data": {"hard": str(hard)}},
        "Secret": {"stringData": {"word": f"password-{soft}"}},
        "Service": {"spec": {"clusterIP": "None" if hard % 2 else "", "ports": [{"port": 80 + soft}]}},
        "Deployment": {
            "apiVersion": "apps/v1",
            "spec": {
                "replicas": 0,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        },
        "Job": {
            "apiVersion": "batch/v1",
            "spec": {"suspend": True, "template": {"spec": pod | {"restartPolicy": "Never"}}},
        },
        "PersistentVolumeClaim": {
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
        },
    }
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "annotations": annotations}} | fields[kind]
