"""Plain and registry bundles, and manifests from rukpak."""

import json
import re
import tarfile

import pytest
import yaml

from provisioner import assets
from tests.support import kinds
from tests.support.charts import CONFIG, chart, tgz
from tests.support.faults import deployment
from tests.support.plugin import Plugin

PLAIN, REGISTRY = "core-rukpak-io-plain", "core-rukpak-io-registry"


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def plain(bundle, files, **options):
    return bundle.apply(tgz(files, **{"prefix": "", **options}), provisionerClassName=PLAIN)


def test_a_plain_bundle_keeps_its_text_and_may_hold_a_crd_with_its_objects(api, bundle, either_helm):
    group = f"{bundle.name}.example.com"
    text = {
        "rule": "{{ $labels.job }} is <no value> 😀\n---\n",
        "size": "1e3",
        "answer": "n",
        "time": "12:30",
        "end": "a\n\n",
    }
    crd = kinds.definition(group, kinds.version(schema={**kinds.ANYTHING, "description": "😀"}))
    files = {"manifests/a.yaml": kinds.toy(f"{group}/v1"), "manifests/b.json": json.dumps(crd)}
    plain(bundle, {**files, "manifests/c.json": json.dumps(config_map("text", **text))}).wait("Ready")
    assert bundle.get("ConfigMap", "text")["data"] == text
    assert api.get("Toy", "one", bundle.namespace, f"{group}/v1")
    assert bundle.revisions() == {1: "deployed"} and bundle.status()["release"]["chart"] == bundle.name

    plain(bundle, files).installed(revision=2)
    assert bundle.get("ConfigMap", "text") is None
    bundle.delete().gone()
    api.kubectl("wait", "--for=delete", f"crd/toys.{group}")


def test_an_archive_as_people_make_it_installs_like_a_clean_one(api, bundle, controller):
    dump = yaml.safe_dump
    files = {
        "manifests/a.yml": f"---\n# nothing\n---\n{dump(config_map('a'))}---\n".replace("\n", "\r\n"),
        "manifests/._a.yml": b"\x00\x05\x16\x07",
        "manifests/b.json": "\ufeff" + "".join(json.dumps(config_map(name), indent="\t") for name in "bc"),
        f"manifests/{'long-é' * 30}.yaml": dump({"apiVersion": "v1", "kind": "List", "items": [config_map("d")]}),
        "manifests/e.yaml": dump(config_map("e")).encode("utf-16"),
        "manifests/README.md": "# About: this: folder",
        "manifests/.gitkeep": "",
    }
    plain(bundle, files, prefix="./", format=tarfile.PAX_FORMAT, pax_headers={"comment": "abc"}).wait("Ready")
    found = api.list("ConfigMap", bundle.namespace, labelSelector=f"core.rukpak.io/owner-name={bundle.name}")
    assert [each["metadata"]["name"] for each in found] == list("abcde")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"manifests/a.yaml": "---\n"}, "manifests/ is empty"),
        ({"Chart.yaml": ""}, "use the class core-rukpak-io-helm"),
        ({"manifests/sub/a.yaml": "a: b"}, "manifests/sub is a folder"),
        ({"manifests/a.yaml": "a: b\n c: d"}, "manifests/a.yaml is not valid YAML or JSON: at line 2"),
        ({"manifests/a.yaml": "kind: Pod"}, "has no apiVersion, metadata.name"),
        ({f"manifests/{each}.json": json.dumps(config_map("x")) for each in "ab"}, "ConfigMap x is defined twice"),
    ],
)
def test_a_bad_plain_bundle_is_named(bundle, controller, files, cause):
    plain(bundle, files).wait("HasValidBundle", "False", "BundleLoadFailed", cause)
    bundle.wait("Installed", "False", "InstallFailed", cause)


def operator(bundle, **changes):
    workload = json.loads(deployment(replicas=0, pod={"serviceAccountName": "operator"}))["spec"]
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}]
    install = {
        "deployments": [{"name": "operator", "spec": workload}],
        "permissions": [{"serviceAccountName": "operator", "rules": rules}],
    }
    csv = {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": "toys.v1.2.3"},
        "spec": {
            "version": "1.2.3",
            "installModes": [{"type": "AllNamespaces", "supported": True}],
            "install": {"spec": install},
            **changes,
        },
    }
    files = {
        "metadata/annotations.yaml": "annotations: {operators.operatorframework.io.bundle.package.v1: toys}",
        "manifests/csv.yaml": yaml.safe_dump(csv),
        "manifests/crd.yaml": yaml.safe_dump(kinds.definition(f"{bundle.name}.example.com")),
    }
    return bundle.apply(tgz(files, prefix=""), provisionerClassName=REGISTRY)


def test_a_registry_bundle_becomes_an_operator_for_all_namespaces(api, bundle, controller):
    assert operator(bundle).wait("Ready") == "toys 1.2.3 is installed and healthy"
    assert (
        bundle.get("Deployment", "operator")["spec"]["template"]["metadata"]["annotations"]["olm.targetNamespaces"]
        == ""
    )
    account = f"--as=system:serviceaccount:{bundle.namespace}:operator"
    for resource, answer in (("configmaps", "yes"), ("namespaces", "yes"), ("secrets", "no")):
        assert api.kubectl("auth", "can-i", "list", resource, "-A", account, check=False).stdout.strip() == answer

    operator(bundle, installModes=[{"type": "OwnNamespace", "supported": True}]).wait(
        "Ready", "False", saying="only AllNamespaces"
    )
    operator(bundle, webhookdefinitions=[{}]).wait("Ready", "False", saying="has webhookdefinitions")
    operator(bundle, install={}).wait("Ready", "False", saying="it has no 'spec'")
    assert bundle.revisions() == {1: "deployed"}


def test_rukpaks_finalizers_do_not_block_a_deletion(bundle, controller):
    bundle.metadata["finalizers"] = ["core.rukpak.io/delete-cached-bundle", "core.rukpak.io/cleanup-unpack-cache"]
    plain(bundle, {"manifests/a.json": json.dumps(config_map("a"))}).wait("Ready")
    bundle.delete().gone()


def test_a_converted_v1alpha1_manifest_installs_and_what_is_lost_is_named(api, bundle, controller):
    source = bundle.define(tgz({"manifests/a.json": json.dumps(config_map("a"))})).spec["source"]

    def old(name, source):
        template = {"metadata": {"labels": {"a": "b"}}, "spec": {"provisionerClassName": PLAIN, "source": source}}
        head = {"apiVersion": "core.rukpak.io/v1alpha1", "kind": "BundleDeployment", "metadata": {"name": name}}
        return {**head, "spec": {"provisionerClassName": PLAIN, "template": template}}

    plugin, text = Plugin(api.sandbox), yaml.safe_dump_all([old(bundle.name, source), old("up", {"type": "upload"})])
    result = plugin("convert", "-f", "-", "--install-namespace", bundle.namespace, stdin=text, code=2)
    assert "spec.template.metadata.labels is not carried over" in result.stderr
    assert "BundleDeployment up: the source type upload no longer exists" in result.stderr
    assert (
        f"+++ ConfigMap {bundle.namespace}/a (created)" in plugin("diff", "-f", "-", stdin=result.stdout, code=1).stdout
    )
    api.kubectl("apply", "-f", "-", stdin=result.stdout)
    bundle.wait("Ready")


def test_the_samples_for_config_maps_and_http(api, new_bundle, web, controller):
    greeting, hello = new_bundle("greeting", "default"), new_bundle("hello-world", make_namespace=False)
    api.kubectl("apply", "-f", assets.SAMPLES / "config-maps.yaml")
    greeting.wait("Ready")
    assert greeting.get("ConfigMap", "greeting")["data"] == {"text": "hello"}
    url = web.serve("/hello.tgz", tgz(chart(CONFIG)))
    api.kubectl("apply", "-f", "-", stdin=re.sub(r"https://\S+", url, (assets.SAMPLES / "http.yaml").read_text()))
    hello.wait("Ready")
