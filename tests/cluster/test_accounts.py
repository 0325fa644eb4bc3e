"""`serviceAccountName`, and the controller's own token."""

import json

import pytest
import yaml

from tests.support.charts import CLUSTER_ROLE, CONFIG, DEPLOYMENT, chart
from tests.support.waiting import eventually


@pytest.mark.slow
def test_a_restricted_account_installs_only_what_it_may(api, bundle, either_helm):
    bundle.apply(chart(CONFIG), serviceAccountName="deployer").wait(
        "Ready", "False", saying='no ServiceAccount "deployer"'
    )
    bundle.restrict("configmaps").apply(interval="1h").wait("Ready")
    user = f'User "system:serviceaccount:{bundle.namespace}:deployer" cannot '
    bundle.apply(chart(CONFIG, CLUSTER_ROLE)).wait("Ready", "False", "UpgradeFailed", [user, '"clusterroles"'])
    assert api.get("ClusterRole", bundle.name) is None
    bundle.apply(chart(CONFIG, notes='{{ lookup "v1" "Secret" "kube-system" "" }}'))
    bundle.wait("Ready", "False", "UpgradeFailed", ["cannot list resource", "kube-system"])
    bundle.apply(chart(CONFIG)).wait("Ready")
    bundle.delete().gone()
    assert bundle.get("ConfigMap", "settings") is None


def test_gates_adoption_repair_and_diagnosis_have_only_its_rights(api, new_bundle, controller):
    bundle, other = new_bundle().restrict("configmaps", "deployments"), new_bundle()
    api.apply(
        {"kind": "ConfigMap", "metadata": {"name": "private", "namespace": other.namespace}, "data": {"k": "hidden"}}
    )
    gate = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": other.namespace, "expression": "object.data.k == ''"}
    bundle.apply(chart(CONFIG, DEPLOYMENT), readyWhen=[gate])
    bundle.wait(
        "Ready",
        "False",
        "GateNotMet",
        f'cannot list resource "configmaps" in API group "" in the namespace "{other.namespace}"',
    )
    assert "hidden" not in json.dumps(bundle.status())

    replaces = [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": other.namespace, "name": "private"}]
    bundle.apply(readyWhen=None, adopt={"enabled": True, "replaces": replaces}).wait(
        "Ready", "False", saying="cannot get resource"
    )
    assert other.get("ConfigMap", "private")

    bundle.apply(values={"replicas": 1}, adopt=None).wait(
        "Ready", "False", saying=["cannot look deeper", '"replicasets"']
    )
    bundle.restrict("deployments")
    api.delete("ConfigMap", "settings", bundle.namespace)
    bundle.wait("Drifted", "True", "RepairFailed", 'cannot get resource "configmaps"')
    assert bundle.get("ConfigMap", "settings") is None

    api.kubectl("delete", "namespace", bundle.namespace, "--wait=false")  # The account and its rights go with it.
    bundle.delete().gone()


def test_an_account_can_be_made_compulsory(bundle, process):
    process.ensure(flags=("--require-service-account",))
    bundle.apply(chart(CONFIG)).wait("Ready", "False", "InstallFailed", "set spec.serviceAccountName")
    assert bundle.revisions() == {} and bundle.web.requests == []
    bundle.restrict("configmaps").apply().wait("Ready")
    bundle.apply(serviceAccountName=None).delete().wait(
        "Ready", "False", "UninstallFailed", "set spec.serviceAccountName"
    )
    bundle.apply(serviceAccountName="deployer").gone()


@pytest.mark.slow
def test_a_rotated_token_keeps_working(api, bundle, process, tmp_path):
    bundle.restrict().define(serviceAccountName=None)
    api.kubectl(
        "create",
        "clusterrolebinding",
        bundle.name,
        "--clusterrole=cluster-admin",
        f"--serviceaccount={bundle.namespace}:deployer",
    )

    def issue(name):
        """A token that is valid for as long as the Secret of this name exists."""
        api.apply({"kind": "Secret", "metadata": {"name": name, "namespace": bundle.namespace}})
        flags = ["-n", bundle.namespace, "--bound-object-kind=Secret", f"--bound-object-name={name}"]
        (tmp_path / "token").write_text(token := api.kubectl("create", "token", "deployer", *flags).stdout)
        return token.strip()

    first, config = issue("first"), yaml.safe_load(api.sandbox.kubeconfig.read_text())
    config["users"][0]["user"] = {"tokenFile": "token"}
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    process.ensure(flags=(f"--kubeconfig={tmp_path}/kubeconfig",))
    bundle.apply(chart(CONFIG)).wait("Ready")
    issue("second")
    api.delete("Secret", "first", bundle.namespace)
    eventually(lambda: api.kubectl(f"--token={first}", "get", "bd", check=False).returncode)
    bundle.apply(values="greeting: later").installed(revision=2)
    process.stop()
