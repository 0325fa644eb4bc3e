"""Taking over a Helm release that was made by hand, and one that rukpak made."""

import json
from itertools import permutations

import pytest

from tests.support import charts, rukpak
from tests.support.charts import CLUSTER_ROLE, CONFIG, VOLUME, chart, tgz
from tests.support.faults import deployment, provide_volume
from tests.support.objects import (
    assert_deleted,
    assert_stay,
    canary,
    create,
    down,
    failing_hook,
    follow,
    password_hook,
    records,
    template,
    wait_until_deleted,
    wait_until_kept,
)
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

ADOPT = {"enabled": True}
LOGIN = """\
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ .Values.password | default "changeme" }}, user: {{ .Values.db.user | default "root" }}}
"""
WITH_DEFAULTS = chart(CONFIG, LOGIN, files={"values.yaml": "password: changeme\ndb: {user: root, port: 1}"})
KEPT_ON_UPGRADE = """\
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
{{- if .Release.IsUpgrade }}
  password: {{ (lookup "v1" "Secret" .Release.Namespace "login").data.password }}
{{- else }}
  password: {{ randAlphaNum 16 | b64enc }}
{{- end }}
"""
PROTECTED = template("ConfigMap", "protected", annotations={"helm.sh/resource-policy": "keep"})


def install_by_hand(bundle, folder):
    values = "--set=password=Kp4-by-hand,db.user=app,greeting=hi"
    bundle.helm("install", bundle.name, charts.write(WITH_DEFAULTS, folder), values)
    return login(bundle)


def login(bundle):
    return bundle.get("Secret", "login")["data"]


def verdict(bundle):
    """Wait until our controller has installed this generation or has refused to. Return whether it has installed."""

    def check():
        body = bundle.body()
        current = [
            condition["status"]
            for condition in body.get("status", {}).get("conditions", [])
            if (condition["type"], condition.get("observedGeneration")) == ("Installed", body["metadata"]["generation"])
        ]
        return current in (["True"], ["False"]) and current

    return eventually(check) == ["True"]


def test_an_adoption_that_would_lose_values_is_refused_by_key_until_they_are_set(bundle, controller, tmp_path):
    before = install_by_hand(bundle, tmp_path)
    verdict(bundle.apply(WITH_DEFAULTS, {"greeting": "ours", "db": {"port": 2}}, adopt=ADOPT))
    assert (login(bundle), bundle.revisions()) == (before, {1: "deployed"})
    assert "greeting" not in bundle.wait("Installed", "False", saying=["password", "db.user"])
    assert "Kp4-by-hand" not in bundle.everything_said(controller)

    bundle.apply(values={"greeting": "ours", "password": "Kp4-by-hand", "db": {"user": "app"}}).wait("Ready")
    assert (login(bundle), bundle.greeting()) == (before, "ours")


def test_null_gives_up_a_value_and_values_from_provides_one(api, bundle, controller, tmp_path):
    before = install_by_hand(bundle, tmp_path)
    metadata = {"name": bundle.name, "namespace": "rukpak-system"}
    api.apply({"kind": "Secret", "metadata": metadata, "stringData": {"values.yaml": "password: Kp4-by-hand"}})
    config = {"values": "greeting: null\ndb: {user: null}", "valuesFrom": [{"secret": {"name": bundle.name}}]}
    bundle.apply(WITH_DEFAULTS, config=config, adopt=ADOPT).wait("Ready")
    assert (login(bundle)["password"], bundle.greeting()) == (before["password"], "hello")


def test_migrate_plans_from_the_live_release_and_what_it_prints_keeps_the_values(api, bundle, controller, tmp_path):
    before, plugin = install_by_hand(bundle, tmp_path), Plugin(api.sandbox)
    settings = follow(bundle, "ConfigMap", "settings")
    values = {"greeting": "hi", "password": "Kp4-by-hand", "db": {"user": "app"}}
    plan = plugin("migrate", "-f", "-", stdin=json.dumps(bundle.define(WITH_DEFAULTS, values).manifest())).stdout
    assert str(settings) in plan and bundle.body() is None and bundle.revisions() == {1: "deployed"}
    api.kubectl("apply", "-f", "-", stdin=plan)
    bundle.wait("Ready")
    assert login(bundle) == before
    assert_stay(settings)


@pytest.mark.parametrize("namespace", [None, rukpak.SYSTEM], ids=["own-namespace", "system-namespace"])
def test_the_takeover_from_rukpak_is_an_upgrade_with_its_history(new_bundle, either_helm, tmp_path, namespace):
    bundle = new_bundle(namespace=namespace)
    templates = KEPT_ON_UPGRADE.replace("login", bundle.name), password_hook("post-install", f"{bundle.name}-seeded")
    with down(either_helm):
        rukpak.install_chart(bundle, tmp_path, chart(*templates), chart(*templates, version="1.1.0"))
    secret, seeded = follow(bundle, "Secret", bundle.name), follow(bundle, "Secret", f"{bundle.name}-seeded")
    password = secret.body()["data"]

    assert verdict(bundle.apply(adopt=ADOPT)), bundle.condition("Installed")
    assert secret.body()["data"] == password
    assert_stay(secret, seeded)
    bundle.wait("Ready")
    history = json.loads(bundle.helm("history", bundle.name, "-o", "json"))
    assert [(entry["chart"], entry["status"]) for entry in history] == [
        ("app-1.0.0", "superseded"),
        ("app-1.1.0", "superseded"),
        ("app-1.1.0", "deployed"),
    ]

    bundle.apply(deletionPolicy="Orphan")
    collected, ours = canary(bundle), records(bundle)
    bundle.delete().gone()
    eventually(lambda: collected.fate() == "deleted")
    assert_stay(secret, *ours)


def from_rukpak(bundle, folder, **options):
    """Return the objects of a small release."""
    provide_volume(bundle)
    rukpak.install_chart(bundle, folder, chart(CONFIG, VOLUME, CLUSTER_ROLE, PROTECTED), **options)
    places = ("ConfigMap", "settings"), ("PersistentVolumeClaim", "data"), ("ClusterRole", bundle.name)
    return [follow(bundle, *place) for place in (*places, ("ConfigMap", "protected"))]


def wait_until_served(bundle):
    """rukpak has no condition `Ready`, so one for this generation is ours."""
    generation = bundle.body()["metadata"]["generation"]
    eventually(lambda: (bundle.condition("Ready") or {}).get("observedGeneration") == generation)


def delete_and_collect(bundles, cascades):
    """Return once the bundles have gone, and the garbage collector has taken what they owned."""
    canaries = [canary(bundle) for bundle in bundles]
    for bundle, cascade in zip(bundles, cascades, strict=True):
        bundle.api.kubectl("delete", "bd", bundle.name, f"--cascade={cascade}", "--wait=false")
    for bundle, cascade, collected in zip(bundles, cascades, canaries, strict=True):
        bundle.gone()
        eventually(lambda cascade=cascade, collected=collected: cascade == "orphan" or collected.fate() == "deleted")


def endangered(objects):
    """Those that are lost, or that the garbage collector has yet to reach."""
    return [
        str(followed)
        for followed in objects
        if followed.fate() != "stays" or (followed.body() or {}).get("metadata", {}).get("ownerReferences")
    ]


STEPS = {
    "orphan": lambda bundle: bundle.apply(deletionPolicy="Orphan"),
    "adopt": lambda bundle: bundle.apply(adopt=ADOPT),
    "suspend": lambda bundle: bundle.apply(suspend=True),
    "lose the source": lambda bundle: bundle.web.routes.pop(bundle.path),
    "delete rukpak's records": lambda bundle: [record.delete() for record in records(bundle, rukpak.SYSTEM)],
}
# We begin to serve the bundle at "start". After the last step it is deleted, with the given cascade.
ORDERS = [
    *((order, "background") for order in permutations(("start", "orphan"))),
    *((order, "background") for order in permutations(("start", "orphan", "adopt"))),
    (("start", "orphan"), "foreground"),
    (("start", "adopt", "orphan"), "foreground"),
    (("start",), "orphan"),
    (("suspend", "start", "orphan"), "background"),
    (("lose the source", "adopt", "start", "orphan"), "background"),
    (("delete rukpak's records", "start", "orphan"), "background"),
    (("start", "delete rukpak's records", "adopt", "orphan"), "background"),
    (("start", "adopt", "delete rukpak's records", "orphan"), "background"),
]


@pytest.mark.slow
def test_no_order_of_steps_in_the_move_from_rukpak_loses_what_is_to_be_orphaned(new_bundle, controller, tmp_path):
    bundles, objects = [new_bundle() for _ in ORDERS], []
    with down(controller):
        for number, (bundle, (order, _)) in enumerate(zip(bundles, ORDERS, strict=True)):
            objects.append(from_rukpak(bundle, tmp_path, finalizers=rukpak.FINALIZERS if number % 2 else None))
            for step in order[: order.index("start")]:
                STEPS[step](bundle)
    for bundle, (order, _) in zip(bundles, ORDERS, strict=True):
        wait_until_served(bundle)
        for step in order[order.index("start") + 1 :]:
            STEPS[step](bundle)
            wait_until_served(bundle)
    delete_and_collect(bundles, [cascade for _, cascade in ORDERS])
    lost = {case: names for case, own in zip(ORDERS, objects, strict=True) if (names := endangered(own))}
    assert not lost, "\n".join(f"{case}: {names}" for case, names in lost.items())


def test_a_deletion_that_rukpaks_finalizers_held_until_we_came_obeys_orphan(bundle, controller, tmp_path):
    with down(controller):
        objects, collected = from_rukpak(bundle, tmp_path), canary(bundle)
        bundle.apply(deletionPolicy="Orphan").delete()
    bundle.gone()
    eventually(lambda: collected.fate() == "deleted")
    assert endangered(objects) == []


def test_an_unfinished_takeover_from_rukpak_deletes_nothing(bundle, controller, tmp_path):
    with down(controller):
        objects = from_rukpak(bundle, tmp_path)
    bundle.apply(chart(CONFIG, failing_hook("post-install,post-upgrade")), adopt=ADOPT)
    assert not verdict(bundle)
    delete_and_collect([bundle], ["background"])
    assert endangered(objects) == []


def test_after_the_takeover_a_deletion_removes_all_but_what_is_marked_keep(bundle, controller, tmp_path):
    with down(controller):
        *own, protected = from_rukpak(bundle, tmp_path)
    assert verdict(bundle.apply(adopt=ADOPT))
    bundle.wait("Ready")
    bundle.delete().gone()
    assert_deleted(*own)
    assert_stay(protected)
    eventually(lambda: records(bundle) + records(bundle, rukpak.SYSTEM) == [], timeout=40)


def test_what_the_chart_has_dropped_since_rukpak_goes_once_the_bundle_is_healthy(bundle, controller, tmp_path):
    with down(controller):
        settings, data, role, protected = from_rukpak(bundle, tmp_path)
    files = chart(CONFIG, charts.DEPLOYMENT)
    assert verdict(bundle.apply(files, {"replicas": 1}, adopt=ADOPT))
    bundle.wait("Healthy", "False", saying="no nodes available")
    assert_stay(role)

    bundle.apply(values={"replicas": 0}).wait("Ready")
    wait_until_deleted(role)
    assert_stay(settings, data, protected)


def test_rukpaks_roles_for_a_registry_bundle_give_way_to_ours(api, bundle, controller):
    workload = json.loads(deployment(name="operator", replicas=0, pod={"serviceAccountName": "operator"}))
    rules = [[{"apiGroups": [""], "resources": [resource], "verbs": ["list"]}] for resource in ("configmaps", "pods")]
    install = {
        "deployments": [{"name": "operator", "spec": workload["spec"]}],
        "clusterPermissions": [{"serviceAccountName": "operator", "rules": entry} for entry in rules],
    }
    modes = [{"type": "AllNamespaces", "supported": True}]
    spec = {"version": "1.0.0", "installModes": modes, "install": {"spec": install}}
    files = {
        "metadata/annotations.yaml": "annotations: {operators.operatorframework.io.bundle.package.v1: toys}",
        "manifests/csv.yaml": template(
            "ClusterServiceVersion", f"{bundle.name}.v1", "operators.coreos.com/v1alpha1", spec=spec
        ),
    }
    workload["metadata"]["annotations"] = {"olm.targetNamespaces": ""}
    rbac, roles = "rbac.authorization.k8s.io", []
    for number, entry in enumerate(rules):
        name = f"{bundle.name}.v1-operator-{number}x7kq2m9"
        binding = {
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": "operator", "namespace": bundle.namespace}],
        }
        roles.append(json.loads(template("ClusterRole", name, f"{rbac}/v1", rules=entry)))
        roles.append(json.loads(template("ClusterRoleBinding", name, f"{rbac}/v1", **binding)))
    with down(controller):
        bundle.define(tgz(files, prefix=""), provisionerClassName="core-rukpak-io-registry")
        rukpak.install_objects(bundle, [json.loads(template("ServiceAccount", "operator")), *roles, workload])
    old = [follow(bundle, body["kind"], body["metadata"]["name"]) for body in roles]
    operator = follow(bundle, "Deployment", "operator"), follow(bundle, "ServiceAccount", "operator")

    assert verdict(bundle.apply(adopt=ADOPT)), bundle.condition("Installed")
    bundle.wait("Ready")
    wait_until_deleted(*old)
    assert_stay(*operator)
    account = f"--as=system:serviceaccount:{bundle.namespace}:operator"
    assert api.kubectl("auth", "can-i", "list", "pods", "-A", account).stdout.strip() == "yes"


def test_a_plain_bundle_that_rukpak_rendered_as_a_template_is_refused_until_it_is_text(bundle, controller):
    def settings(home):
        return template("ConfigMap", "settings", data={"home": home, "same": "text"})

    def files(home):
        return tgz({"manifests/settings.json": settings(home)}, prefix="")

    with down(controller):
        bundle.define(files("{{ .Release.Namespace }}"), provisionerClassName="core-rukpak-io-plain")
        rukpak.install_objects(bundle, [json.loads(settings(bundle.namespace))])
    live = follow(bundle, "ConfigMap", "settings")
    verdict(bundle.apply(adopt=ADOPT))
    assert live.body()["data"]["home"] == bundle.namespace
    bundle.wait("Installed", "False", saying=[str(live), "home"])

    bundle.apply(files(bundle.namespace)).wait("Ready")
    assert_stay(live)


@pytest.mark.parametrize("namespace", [None, rukpak.SYSTEM], ids=["own-namespace", "system-namespace"])
def test_a_deletion_before_the_adoption_removes_what_rukpak_would_have(new_bundle, controller, tmp_path, namespace):
    bundle = new_bundle(namespace=namespace)
    with down(controller):
        rukpak.install_chart(bundle, tmp_path, chart(template("ConfigMap", bundle.name), CLUSTER_ROLE))
    own = follow(bundle, "ConfigMap", bundle.name), follow(bundle, "ClusterRole", bundle.name)
    own += tuple(records(bundle, rukpak.SYSTEM))
    wait_until_served(bundle)
    bundle.wait("Ready", "False", saying="spec.adopt.enabled")
    bundle.delete().gone()
    assert_deleted(*own)


def test_a_rollback_to_rukpaks_revision_brings_back_no_owner_and_still_guards_its_values(bundle, either_helm, tmp_path):
    with down(either_helm):
        rukpak.install_chart(bundle, tmp_path, chart(CONFIG), values="greeting: hi")
    settings = follow(bundle, "ConfigMap", "settings")
    assert not verdict(bundle.apply(chart(CONFIG, failing_hook("post-upgrade")), adopt=ADOPT, onFailure="Rollback"))
    bundle.wait("Ready", "False", saying="Rolled back to revision 1")
    assert endangered([settings]) == []
    bundle.apply(chart(CONFIG), config=None).wait("Installed", "False", saying="would lose it: greeting")


def test_what_only_a_failed_revision_adopted_is_given_back(api, bundle, controller):
    bundle.apply(chart(LOGIN), {"db": {}}).wait("Ready")
    settings = create(api, template("ConfigMap", "settings"), namespace=bundle.namespace)
    bundle.apply(chart(LOGIN, CONFIG, failing_hook("post-upgrade")), adopt=ADOPT).wait("Installed", "False")
    bundle.apply(chart(LOGIN), {"db": {"user": "other"}}).wait("Ready")
    bundle.delete().gone()
    assert_stay(settings)


def test_rukpaks_stale_records_do_not_skip_the_hooks_of_a_fresh_install(api, bundle, controller, tmp_path):
    files = chart(CONFIG, password_hook("pre-install"))
    with down(controller):
        rukpak.install_chart(bundle, tmp_path, files)
    bundle.apply(deletionPolicy="Orphan")
    eventually(lambda: bundle.condition("Ready"))
    bundle.delete().gone()
    follow(bundle, "Namespace", bundle.namespace).delete()
    bundle.make_namespace().apply(adopt=ADOPT).installed(revision=1)
    assert bundle.get("Secret", "password")


def test_an_adopted_claim_that_the_chart_never_had_is_not_deleted(api, bundle, controller, tmp_path):
    bundle.helm("install", bundle.name, charts.write(chart(CONFIG, VOLUME), tmp_path))
    data = follow(bundle, "PersistentVolumeClaim", "data")
    wait_until_kept(bundle.apply(chart(CONFIG), adopt=ADOPT), data)
    bundle.delete().gone()
    assert_stay(data)
