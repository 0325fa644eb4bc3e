"""For seeded versions of a chart, `diff`, `status.plan` and the upgrade itself agree. FORECAST_SEED picks others."""

import json
import os

import pytest

from provisioner import binaries
from provisioner.api.names import APPROVE
from tests.support import chart_pairs
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

SEED, STEPS = int(os.environ.get("FORECAST_SEED", "17")), int(os.environ.get("FORECAST_STEPS", "4"))
VERBS = {"created": "create", "changed": "change", "recreated": "recreate", "deleted": "delete", "kept": "keep"}


def snapshot(bundle):
    def content(body):
        annotations = body["metadata"].get("annotations", {})
        return annotations.get("soft"), body.get("data"), body.get("spec")

    return {
        f"{kind} {bundle.namespace}/{body['metadata']['name']}": (body["metadata"]["uid"], content(body))
        for kind in chart_pairs.KINDS
        for body in bundle.api.list(kind, bundle.namespace, labelSelector="app.kubernetes.io/managed-by=Helm")
        if "deletionTimestamp" not in body["metadata"]
    }


def names_in(bundle, files):
    bodies = [json.loads(text) for path, text in files.items() if path.startswith("templates/")]
    return {f"{body['kind']} {bundle.namespace}/{body['metadata']['name']}" for body in bodies}


def happened(before, after, dropped):
    both = before.keys() & after.keys()
    lists = {
        "create": after.keys() - before.keys(),
        "change": {name for name in both if before[name][0] == after[name][0] and before[name] != after[name]},
        "recreate": {name for name in both if before[name][0] != after[name][0]},
        "delete": before.keys() - after.keys(),
        "keep": dropped & after.keys(),
    }
    return {verb: sorted(names) for verb, names in lists.items() if names}


def pairs(lists):
    return {(verb, name) for verb, names in lists.items() for name in names}


@pytest.mark.slow
def test_diff_the_plan_and_the_upgrade_agree(api, bundle, either_helm):
    plugin, listed, seen = Plugin(api.sandbox), set(), set()
    helm = f"--helm={binaries.helm(either_helm.helm_version)}"
    bundle.define(approval="Manual", helm={"recreate": chart_pairs.RECREATE})
    for number, (files, spec) in enumerate(chart_pairs.versions(SEED, STEPS), 1):
        before, manifest = snapshot(bundle), json.dumps(bundle.define(files, **spec).manifest())
        foreseen = {}
        for change in json.loads(plugin("diff", "-f-", "-ojson", helm, stdin=manifest, code=1).stdout)[0]["changes"][
            1:
        ]:
            name = f"{change['kind']} {change['namespace']}/{change['name']}"
            foreseen.setdefault(VERBS[change["change"]], []).append(name)

        bundle.apply().wait("Ready", "False", "AwaitingApproval")
        plan = bundle.status()["plan"]
        assert {verb: plan[verb] for verb in VERBS.values() if verb in plan} == foreseen
        assert snapshot(bundle) == before and "refusals" not in plan

        api.patch("BundleDeployment", bundle.name, "", {"metadata": {"annotations": {APPROVE: plan["id"]}}})
        bundle.installed(number)
        dropped, listed = listed - names_in(bundle, files), names_in(bundle, files)

        def agrees(before=before, dropped=dropped, foreseen=foreseen):
            assert pairs(happened(before, snapshot(bundle), dropped)) == pairs(foreseen)
            return True

        eventually(agrees, 20)
        seen |= foreseen.keys()
    assert seen == set(VERBS.values())
