"""Placeholders and edits whose field managers, or whose places in a list, are misleading."""

import base64
import json

from tests.support.charts import CONFIG, DEPLOYMENT, chart
from tests.support.drift import PERSON, change, put, recheck, repairs
from tests.support.objects import create, down, records, restore, saved

FILLED = base64.b64encode(b"filled").decode()
RBAC = "rbac.authorization.k8s.io/v1"
READ = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}
SCALE = {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get"]}


def body(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def text(*arguments, **fields):
    return json.dumps(body(*arguments, **fields), indent=1)


def generated_role(*rules):
    """controller-gen and `kubectl create --dry-run` write this null. Any other empty value has the same effect."""
    return text("Role", "app", RBAC, rules=rules, metadata={"name": "app", "creationTimestamp": None})


def kubectl(bundle, *arguments):
    return bundle.api.kubectl(*arguments, "-n", bundle.namespace)


def applied(bundle, folder, manifest, *flags):
    (folder / "object.json").write_text(json.dumps(manifest))
    kubectl(bundle, "apply", "--server-side", "--force-conflicts", "-f", folder / "object.json", *flags)


def test_an_upgrade_does_not_take_the_core_group_for_a_placeholder(bundle, either_helm):
    bundle.apply(chart(CONFIG, generated_role(READ))).wait("Ready")
    change(bundle, "rbac-operator", "Role", "app", [put("/rules/0", SCALE)])
    bundle.apply(values={"greeting": "next"}).wait("Ready")
    recheck(bundle)
    assert READ in bundle.get("Role", "app")["rules"], bundle.condition("Drifted")


def test_an_adoption_gives_a_role_the_charts_rules(api, bundle, either_helm):
    create(api, body("Role", "app", RBAC, rules=[SCALE, READ]), "argocd-controller", bundle.namespace)
    bundle.apply(chart(generated_role(READ, SCALE | {"resourceNames": []})), adopt={"enabled": True}).wait("Ready")
    recheck(bundle)
    assert bundle.get("Role", "app")["rules"] == [READ, SCALE], bundle.get("Role", "app")["rules"]


def test_a_secret_that_was_filled_by_applying_string_data_survives_an_upgrade(bundle, either_helm, tmp_path):
    secrets = text("Secret", "encoded", data={"token": ""}), text("Secret", "plain", stringData={"token": ""})
    bundle.apply(chart(CONFIG, *secrets)).wait("Ready")
    for name in ("encoded", "plain"):
        applied(bundle, tmp_path, body("Secret", name, stringData={"token": "filled"}), "--field-manager=cert-operator")
    recheck(bundle)
    assert [bundle.get("Secret", name)["data"]["token"] for name in ("encoded", "plain")] == [FILLED, FILLED]
    bundle.apply(values={"greeting": "next"}).wait("Ready")
    assert [bundle.get("Secret", name)["data"]["token"] for name in ("encoded", "plain")] == [FILLED, FILLED]


def test_a_password_that_a_person_applies_as_string_data_is_repaired(bundle, either_helm, tmp_path):
    bundle.apply(chart(text("Secret", "login", data={"password": FILLED}))).wait("Ready")
    applied(bundle, tmp_path, body("Secret", "login", stringData={"password": "mine"}))
    recheck(bundle)
    assert bundle.get("Secret", "login")["data"] == {"password": FILLED}, bundle.condition("Drifted")


def test_a_filled_secret_whose_data_section_renders_empty_survives_an_upgrade(bundle, either_helm):
    bundle.apply(chart(CONFIG, text("Secret", "login", data=None, stringData={"user": "a", "token": ""}))).wait("Ready")
    change(bundle, "cert-operator", "Secret", "login", {"data": {"token": FILLED}})
    bundle.apply(values={"greeting": "next"}).wait("Ready")
    assert bundle.get("Secret", "login")["data"].get("token") == FILLED


def test_what_a_controller_filled_survives_a_restore_with_kubectl(api, bundle, either_helm):
    bundle.apply(chart(text("ConfigMap", "cluster", data={"id": ""}))).wait("Ready")
    change(bundle, "some-operator", "ConfigMap", "cluster", {"data": {"id": "filled"}})
    with down(either_helm):
        backup = saved(bundle.get("ConfigMap", "cluster"))
        api.delete("ConfigMap", "cluster", bundle.namespace)
        create(api, backup, "kubectl-create")
        restore(bundle, *records(bundle))
    bundle.wait("Ready")
    assert bundle.get("ConfigMap", "cluster")["data"] == {"id": "filled"}, repairs(bundle)


def test_a_filled_secret_without_managed_fields_survives_an_upgrade(bundle, either_helm):
    bundle.apply(chart(CONFIG, text("Secret", "tls", data={"tls.crt": ""}))).wait("Ready")
    change(bundle, "cert-operator", "Secret", "tls", {"data": {"tls.crt": FILLED}})
    change(bundle, PERSON, "Secret", "tls", {"metadata": {"managedFields": [{}]}})
    recheck(bundle)
    assert bundle.get("Secret", "tls")["data"] == {"tls.crt": FILLED}
    bundle.apply(values={"greeting": "next"}).wait("Ready")
    assert bundle.get("Secret", "tls")["data"] == {"tls.crt": FILLED}


def test_a_key_that_a_controller_adds_beside_string_data_survives_an_upgrade(api, bundle, either_helm):
    bundle.apply(chart(CONFIG, text("Secret", "bare", data=None, stringData={"user": "a"}))).wait("Ready")
    change(bundle, "cert-operator", "Secret", "bare", {"data": {"token": FILLED}})
    bundle.apply(values={"greeting": "next"}).wait("Ready")
    assert bundle.get("Secret", "bare")["data"].get("token") == FILLED


def test_an_empty_variable_that_a_person_points_at_a_secret_is_repaired(bundle, either_helm):
    bundle.apply(chart(DEPLOYMENT.replace("name: web, image", 'env: [{name: TOKEN, value: ""}], name: web, image')))
    bundle.wait("Ready")
    installed = bundle.get("Deployment", "web")["spec"]
    kubectl(bundle, "create", "secret", "generic", "mine", "--from-literal=TOKEN=x")
    kubectl(bundle, "set", "env", "deployment/web", "--from=secret/mine")
    recheck(bundle)
    assert bundle.get("Deployment", "web")["spec"] == installed
