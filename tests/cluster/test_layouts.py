"""Overlays, libraries and values files from one git repository, as a team works with them."""

import base64

from provisioner.api.names import SYSTEM_NAMESPACE
from tests.support.git import source
from tests.support.layouts import CHARTS, KUSTOMIZE, OVERLAYS, config_map
from tests.support.waiting import eventually

PASSWORD = "open-sesame-123"


def shows(bundle, commit):
    eventually(lambda: bundle.status()["resolvedSource"]["git"]["ref"]["commit"] == commit)


def generated(bundle):
    names = [body["metadata"]["name"] for body in bundle.api.list("ConfigMap", bundle.namespace)]
    return [name for name in names if name.startswith("settings-")]


def test_an_overlay_is_installed_repaired_upgraded_and_removed(api, bundle, controller, repo, git_server):
    repo.commit(OVERLAYS)
    bundle.apply(provisionerClassName=KUSTOMIZE, source=source(git_server.publish(repo), "envs/prod"), interval="1s")
    bundle.wait("Ready")
    [first] = generated(bundle)
    assert bundle.get("ConfigMap", first)["data"] == {"GREETING": "hello {{ .Values.name }}"}
    api.delete("ConfigMap", first, bundle.namespace)
    eventually(lambda: bundle.get("ConfigMap", first))

    repo.commit({"base/settings.env": "GREETING=new\n"})
    bundle.installed(revision=2)
    [container] = bundle.get("Deployment", "web")["spec"]["template"]["spec"]["containers"]
    eventually(lambda: generated(bundle) == [container["envFrom"][0]["configMapRef"]["name"]] != [first])

    prod = OVERLAYS["envs/prod/kustomization.yaml"]
    shows(bundle, repo.commit({"envs/prod/kustomization.yaml": prod.replace("../../base", "../../bsae")}))
    bundle.wait("Ready", "False", saying=["envs/prod/kustomization.yaml: resources[0]", "there is no bsae"])
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}

    repo.commit({"envs/prod/kustomization.yaml": prod.replace("name: login,", "name: login, type: kubernetes.io/tls,")})
    bundle.wait("Ready", "False", saying="tls.crt")
    said = bundle.everything_said(controller)
    assert PASSWORD not in said and base64.b64encode(PASSWORD.encode()).decode() not in said

    bundle.delete().gone()
    assert not generated(bundle) and not bundle.get("Deployment", "web")


def test_an_overlay_may_list_its_own_namespace(api, new_bundle, controller, repo, git_server):
    bundle = new_bundle(make_namespace=False)
    files = {
        "kustomization.yaml": f"namespace: {bundle.name}\nresources: [namespace.yaml, settings.yaml]",
        "namespace.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: any, labels: {team: shop}}",
        "settings.yaml": config_map("settings", greeting="hi"),
    }
    repo.commit(files)
    bundle.apply(provisionerClassName=KUSTOMIZE, source=source(git_server.publish(repo)), createNamespace=True)
    bundle.wait("Ready")
    assert bundle.greeting() == "hi" and api.get("Namespace", bundle.name)["metadata"]["labels"]["team"] == "shop"
    bundle.delete().gone()
    eventually(lambda: not api.get("Namespace", bundle.name))


def test_a_tree_in_config_maps_may_hold_a_crd_and_its_objects(api, bundle, controller):
    group = f"{bundle.name}.example.com"
    definition = f"""\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.{group}}}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]
"""
    widget = f"apiVersion: {group}/v1\nkind: Widget\nmetadata: {{name: one}}\n"
    folders = {
        "app": {"a.yaml": widget, "b.yml": config_map("settings", greeting="hi")},
        "crd": {"w.yml": definition},
    }
    for path, data in folders.items():
        metadata = {"name": f"{bundle.name}-{path}", "namespace": SYSTEM_NAMESPACE}
        api.apply({"kind": "ConfigMap", "metadata": metadata, "data": data})
    members = [{"configMap": {"name": f"{bundle.name}-{path}"}, "path": path} for path in folders]
    bundle.apply(provisionerClassName=KUSTOMIZE, source={"type": "configMaps", "configMaps": members}).wait("Ready")
    assert bundle.greeting() == "hi" and api.get("Widget", "one", bundle.namespace, f"{group}/v1")


def test_a_commit_upgrades_only_the_bundles_whose_files_changed(api, new_bundle, controller, repo, git_server):
    repo.commit({**CHARTS, "envs/eu.yaml": "greeting: eu\n"})
    url, (prod, dev, other) = git_server.publish(repo), (new_bundle() for _ in range(3))
    files = ["values-prod.yaml", "../../envs/eu.yaml"]
    prod.apply(source=source(url, "charts/app"), config={"valuesFiles": files}, interval="2s")
    dev.apply(source=source(url, "charts/app"), config={"valuesFiles": ["values-dev.yaml"]}, interval="2s")
    other.apply(source=source(url, "charts/other"), interval="2s")
    for bundle in (prod, dev, other):
        bundle.wait("Ready")
    assert (prod.greeting(), dev.greeting(), git_server.fetches) == ("eu", "dev", 1)
    assert prod.get("ConfigMap", "settings")["metadata"]["labels"]["team"] == "shop"

    commit = repo.commit({"charts/app/values-dev.yaml": "greeting: new\n"})
    dev.installed(revision=2)
    for bundle in (prod, dev, other):
        shows(bundle, commit)
        bundle.wait("Ready")
    assert [len(bundle.revisions()) for bundle in (prod, dev, other)] == [1, 2, 1] and git_server.fetches == 2

    repo.commit({"envs/eu.yaml": "greeting: [\n"})
    prod.wait("Ready", "False", saying="spec.config.valuesFiles[1] (../../envs/eu.yaml) is not valid YAML")
    assert prod.greeting() == "eu"

    metadata = {"name": dev.name, "namespace": SYSTEM_NAMESPACE}
    api.apply({"kind": "ConfigMap", "metadata": metadata, "data": {"values.yaml": "greeting: above"}})
    dev.apply(config={**dev.spec["config"], "valuesFrom": [{"configMap": {"name": dev.name}}]}).installed(revision=3)
    assert dev.greeting() == "above"
