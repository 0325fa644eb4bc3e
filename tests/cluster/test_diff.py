"""`kubectl bundle diff` says what would really happen: it asks the server, and uses what stands beside the bundle."""

import json

import pytest
import yaml

from provisioner.api.names import SYSTEM_NAMESPACE
from tests.support import kinds
from tests.support.charts import CONFIG, DEPLOYMENT, VOLUME, chart, write
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

SERVICE = """\
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: {{ .Values.type | default "ClusterIP" }}, clusterIP: "", ports: [{port: 80}]}
"""
SELECTED = DEPLOYMENT.replace("{app: web}", '{app: {{ .Values.app | default "web" }} }')
STATEFUL = """\
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 0
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "db:1"}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size | default "1Gi" }} }}}
"""
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {word: {{ .Values.word }} }\n"


@pytest.fixture
def plugin(api):
    return Plugin(api.sandbox)


@pytest.fixture
def diff(plugin):
    def run(bundle, code, *beside, flags=()):
        text = yaml.safe_dump_all([bundle.manifest(), *beside])
        result = plugin("diff", "-f-", "-ojson", *flags, stdin=text, code=code)
        return json.loads(result.stdout)[0]

    return run


def fates(answer):
    return {change["name"]: change["change"] for change in answer["changes"] if change["kind"] != "BundleDeployment"}


def beside(kind, name, namespace=SYSTEM_NAMESPACE, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def test_it_uses_the_config_map_and_the_secret_in_the_same_folder(api, bundle, controller, plugin, tmp_path):
    values = beside("ConfigMap", bundle.name, data={"values.yaml": "greeting: old"})
    secret = beside("Secret", "word", bundle.namespace, stringData={"word": "first-hunter"})
    from_secret = {"secret": {"name": "word", "namespace": bundle.namespace}, "key": "word", "targetPath": "word"}
    bundle.define(chart(CONFIG, SECRET), config={"valuesFrom": [{"configMap": {"name": bundle.name}}, from_secret]})

    def save():
        for name, body in {"bundle.yaml": bundle.manifest(), "values.json": values, "secret.yml": secret}.items():
            (tmp_path / name).write_text(json.dumps(body))

    save()
    assert "+  greeting: old" in plugin("diff", "-f", tmp_path, code=1).stdout
    api.kubectl("apply", "-f", tmp_path)
    bundle.wait("Ready")
    (tmp_path / "values-prod.yaml").write_text("replicas: 3\n")
    assert "No changes." in plugin("diff", "-f", tmp_path).stderr

    values["data"]["values.yaml"], secret["stringData"]["word"] = "greeting: new", "second-hunter"
    save()
    result = plugin("diff", "-f", tmp_path, code=1)

    assert {"-  greeting: old", "+  greeting: new", "+  word: '[redacted, new]'"} <= set(result.stdout.splitlines())
    assert "hunter" not in result.stdout + result.stderr
    assert bundle.greeting() == "old"


@pytest.mark.parametrize("method", ["Always", "Never"])
def test_it_reports_what_the_server_would_refuse(api, bundle, controller, diff, method):
    bundle.apply(chart(SERVICE, SELECTED, STATEFUL, CONFIG), helm={"serverSide": method}).wait("Ready")
    eventually(lambda: "Ready" in bundle.event_reasons())  # That Event follows the status.
    writes = api.controller_writes()

    answer = diff(bundle.define(values={"type": "Loadbalancer", "app": "other", "size": "2Gi"}), 2)

    service, deployment, stateful = answer["refusals"]
    assert "spec.type" in service and "Loadbalancer" in service
    assert "spec.selector.matchLabels.app is immutable" in deployment and "spec.helm.recreate" in deployment
    assert "storage is immutable, and cannot change from 1Gi to 2Gi" in stateful
    assert not any(note.startswith("Would upgrade") for note in answer["notes"])

    recreate = [{"kind": "Deployment"}, {"kind": "StatefulSet", "name": "db"}]
    bundle.define(values={"app": "other", "size": "2Gi"}, helm={"serverSide": method, "recreate": recreate})
    assert fates(diff(bundle, 1)) == {"web": "recreated", "db": "recreated"}
    assert api.controller_writes() == writes and bundle.revisions() == {1: "deployed"}


def test_a_first_install_is_checked_before_its_namespace_exists(new_bundle, diff):
    bundle = new_bundle(make_namespace=False).define(chart(SERVICE, CONFIG), createNamespace=True)
    assert fates(diff(bundle, 1)) == {"web": "created", "settings": "created"}
    assert "Loadbalancer" in diff(bundle.define(values={"type": "Loadbalancer"}), 2)["error"]


def test_it_shows_what_is_deleted_and_what_is_kept(api, bundle, controller, diff):
    marked = CONFIG.replace("{name: settings}", "{name: marked}")
    bundle.apply(chart(CONFIG, marked, SERVICE, VOLUME)).installed()
    keep = {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}
    api.patch("ConfigMap", "marked", bundle.namespace, keep)

    assert fates(diff(bundle.define(chart(CONFIG)), 1)) == {"marked": "kept", "data": "kept", "web": "deleted"}

    bundle.apply().installed(2)
    assert fates(diff(bundle.define(prune={"data": "Delete"}), 1)) == {"data": "deleted"}


def test_it_shows_edits_by_hand_and_whether_the_upgrade_undoes_them(api, bundle, controller, diff):
    bundle.apply(chart(CONFIG, DEPLOYMENT, SERVICE), drift={"mode": "Report"}).wait("Ready")
    api.kubectl("-n", bundle.namespace, "set", "image", "deployment/web", "web=hotfix:2")
    api.delete("Service", "web", bundle.namespace)

    edited, deleted = diff(bundle, 0)["edits"]
    assert '"localhost/busybox:1" to "hotfix:2" (last changed by kubectl-set)' in edited
    assert "Service" in deleted and "deleted" in deleted

    answer = diff(bundle.define(values={"greeting": "new"}), 1)
    assert answer["edits"] == [edited.removesuffix(".") + "; the upgrade overwrites that."]
    changes = {change["kind"]: change for change in answer["changes"]}
    assert "-      - image: hotfix:2" in changes["Deployment"]["diff"]
    assert changes["Service"]["change"] == "created"


def test_what_a_person_has_added_is_an_edit_that_the_upgrade_leaves(api, bundle, controller, diff):
    bundle.apply(chart(CONFIG, DEPLOYMENT)).wait("Ready")
    api.kubectl("-n", bundle.namespace, "set", "env", "deployment/web", "TOKEN=hunter-2")
    answer = diff(bundle.define(values={"greeting": "new"}), 1)
    assert answer["edits"][0].endswith("/0/env was added (last changed by kubectl-set); the upgrade leaves that.")
    assert fates(answer) == {"settings": "changed"} and "hunter" not in json.dumps(answer)


def test_adopting_an_unchanged_release_changes_no_object(bundle, diff, tmp_path):
    files = chart(CONFIG, DEPLOYMENT, SERVICE)
    write(files, tmp_path)
    bundle.helm("install", bundle.name, tmp_path)
    answer = diff(bundle.define(files, adopt={"enabled": True}), 1)
    assert (fates(answer), answer["edits"]) == ({}, [])


def test_a_change_that_the_server_would_ignore_is_only_a_remark(bundle, controller, diff):
    bundle.apply(chart(SERVICE.replace('clusterIP: ""', "clusterIP: None"))).wait("Ready")
    answer = diff(bundle.define(chart(SERVICE)), 1)
    assert not fates(answer) and answer["notes"][-1].endswith("although its manifest changes at /spec/clusterIP.")


def test_it_names_a_clash_and_an_unsafe_crd_as_refusals(api, bundle, controller, diff):
    group = f"{bundle.name}.example.com"
    definition = kinds.definition(group, kinds.version("v1"))
    bundle.apply(chart(SERVICE, files={"crds/toys.json": json.dumps(definition)})).wait("Ready")
    api.apply(beside("ConfigMap", "settings", bundle.namespace))
    narrower = json.dumps(kinds.definition(group, kinds.version("v2")))

    clash, unsafe = diff(bundle.define(chart(SERVICE, CONFIG, files={"crds/toys.json": narrower})), 2)["refusals"]

    assert "1 object already exists" in clash and "strand stored objects" in unsafe


def test_a_changed_hook_is_a_change(bundle, controller, diff):
    hook = CONFIG.replace("{name: settings}", "{name: run, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}")
    bundle.apply(chart(hook, SERVICE)).wait("Ready")
    answer = diff(bundle.define(values={"greeting": "new"}), 1)
    assert not fates(answer) and "+  greeting: new" in answer["hooks"][0]["diff"]


def test_it_judges_with_the_rights_of_the_bundles_account(bundle, controller, diff):
    bundle.restrict("configmaps").apply(chart(CONFIG)).wait("Ready")
    assert "deployer" in diff(bundle.define(chart(CONFIG, SERVICE)), 2)["error"]


def test_a_reviewer_who_may_only_read_gets_the_diff_and_is_told_what_was_not_checked(
    api, bundle, controller, diff, tmp_path
):
    bundle.apply(chart(CONFIG, SERVICE, DEPLOYMENT)).wait("Ready")
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": ["core.rukpak.io"], "resources": ["bundledeployments"], "verbs": ["patch"]},
    ]
    api.apply({"kind": "ClusterRole", "metadata": {"name": bundle.name}, "rules": rules})
    api.kubectl("create", "clusterrolebinding", bundle.name, f"--clusterrole={bundle.name}", f"--user={bundle.name}")
    config = yaml.safe_load(api.sandbox.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = bundle.name
    (tmp_path / "reviewer").write_text(yaml.safe_dump(config))

    answer = diff(
        bundle.define(chart(CONFIG, SERVICE), {"greeting": "new"}), 1, flags=[f"--kubeconfig={tmp_path}/reviewer"]
    )

    assert fates(answer) == {"settings": "changed", "web": "deleted"}
    assert any("was not asked about" in note and "you lack the right" in note for note in answer["notes"])


def test_a_refused_deletion_and_a_refused_hook_are_refusals(api, bundle, controller, diff):
    bundle.restrict("configmaps", "services").apply(chart(CONFIG, SERVICE)).wait("Ready")
    assert fates(diff(bundle.define(chart(CONFIG)), 1))["web"] == "deleted"
    assert bundle.get("Service", "web")

    rules = [
        {"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["services", "serviceaccounts"], "verbs": ["get", "list", "patch", "delete"]},
    ]
    account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, annotations: {helm.sh/hook: pre-upgrade} } }"
    api.patch("Role", "deployer", bundle.namespace, {"rules": rules})
    assert "cannot create" in diff(bundle.define(chart(CONFIG, SERVICE, account)), 2)["error"]

    rules[1]["verbs"].remove("delete")
    api.patch("Role", "deployer", bundle.namespace, {"rules": rules})
    assert "cannot delete" in diff(bundle.define(chart(CONFIG)), 2)["error"]


def test_another_api_version_is_no_edit(bundle, controller, diff):
    scaler = """\
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web} }
"""
    bundle.apply(chart(scaler)).installed(1)
    assert diff(bundle.define(chart(scaler.replace("autoscaling/v1", "autoscaling/v2"))), 1)["edits"] == []


def test_an_adoption_recreates_nothing(api, bundle, diff):
    metadata = {"name": "settings", "namespace": bundle.namespace}
    api.apply({"kind": "ConfigMap", "metadata": metadata, "immutable": True, "data": {"greeting": "old"}})
    bundle.define(
        chart(CONFIG + "immutable: true"), adopt={"enabled": True}, helm={"recreate": [{"kind": "ConfigMap"}]}
    )
    assert "an adoption recreates nothing" in diff(bundle, 2)["error"]


def test_an_edited_config_map_beside_the_bundle_is_a_change_and_its_other_readers_are_named(
    api, new_bundle, controller, diff
):
    bundle, other = new_bundle(), new_bundle()
    api.apply(beside("ConfigMap", bundle.name, data={"values.yaml": "greeting: old"}))
    for reader in (bundle, other):
        reader.apply(chart(CONFIG), config={"valuesFrom": [{"configMap": {"name": bundle.name}}]})
    bundle.wait("Ready")

    answer = diff(bundle, 1, beside("ConfigMap", bundle.name, data={"values.yaml": "greeting: new"}))

    assert fates(answer) == {bundle.name: "changed", "settings": "changed"}
    assert f"{other.name} would change too, for reading the same objects." in answer["notes"]
