"""Install, upgrade and uninstall, on Helm 4 and on Helm 3."""

import json
import re

import pytest
import yaml

from provisioner import assets
from tests.support import charts
from tests.support.charts import CLUSTER_ROLE, CONFIG, SERVICE, VOLUME, chart, marker
from tests.support.controller import HELM_3
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("either_helm")


def test_the_driver_sample_shows_versions_log_and_notes(api, new_bundle, helm_version, either_helm):
    bundle = new_bundle("dra-driver-cpu", "kube-system", make_namespace=False)
    version = yaml.safe_load((assets.BUNDLES / "dra-driver-cpu/Chart.yaml").read_text())
    api.kubectl("apply", "-f", assets.SAMPLES / "dra-driver-cpu.yaml")

    assert bundle.installed() == (
        f"Instantiated bundle dra-driver-cpu successfully: chart dra-driver-cpu {version['version']} "
        f"(app {version['appVersion']}), revision 1, Helm v{helm_version}"
    )
    log = bundle.wait("HelmLog", reason="Install", saying="resource(s)")
    notes = bundle.helm("get", "notes", bundle.name).removeprefix("NOTES:\n")
    assert bundle.wait("ReleaseNotes", reason="Rendered").strip() == notes.strip() != ""
    status = bundle.status()
    assert status["release"] == {
        "chart": "dra-driver-cpu",
        "chartVersion": version["version"],
        "appVersion": version["appVersion"],
        "revision": 1,
        "helmVersion": f"v{helm_version}",
    }
    assert re.fullmatch("sha256:[0-9a-f]{64}", status["resolvedSource"]["digest"])
    assert {each["observedGeneration"] for each in status["conditions"]} == {status["observedGeneration"]} == {1}
    header, row = api.kubectl("get", "bd", bundle.name).stdout.splitlines()
    assert re.split(r"\s{2,}", header) == ["NAME", "READY", "INSTALL STATE", "CHART", "VERSION", "AGE", "MESSAGE"]
    assert row.split()[2:5] == ["InstallationSucceeded", "dra-driver-cpu", version["version"]]

    lines = [each for each in either_helm.log(bundle.name) if each.get("helm_version") == f"v{helm_version}"]
    assert "\n".join(each["event"] for each in lines if each.get("logger") == "helm").endswith(log)
    assert {"timestamp", "level", "reconcile_id", "action", "chart", "chart_version"} <= lines[0].keys()

    bundle.delete().gone()
    assert api.get("DeviceClass", "dra.cpu") is None


def test_the_chart_of_helm_create_installs_upgrades_and_uninstalls(api, bundle, tmp_path):
    api.helm("create", tmp_path / "hello")
    api.helm("package", tmp_path / "hello", "--destination", tmp_path)
    name = f"{bundle.name}-hello"

    bundle.apply((tmp_path / "hello-0.1.0.tgz").read_bytes(), "replicaCount: 0").wait("Ready")
    for kind in ("Deployment", "Service", "ServiceAccount"):
        labels = bundle.get(kind, name)["metadata"]["labels"]
        assert labels["core.rukpak.io/owner-kind"] == "BundleDeployment"
        assert labels["core.rukpak.io/owner-name"] == bundle.name

    api.kubectl("scale", "deployment", name, "--replicas=3", "--namespace", bundle.namespace)
    bundle.apply(values={"replicaCount": 2}).installed(revision=2)
    assert bundle.get("Deployment", name)["spec"]["replicas"] == 2
    bundle.wait("HelmLog", reason="Upgrade")
    assert [(each["action"], each["revision"]) for each in bundle.status()["history"]] == [
        ("Upgrade", 2),
        ("Install", 1),
    ]
    assert [each["status"] for each in json.loads(bundle.helm("history", bundle.name, "-o", "json"))] == [
        "superseded",
        "deployed",
    ]

    bundle.delete().gone()
    assert bundle.get("Deployment", name) is None
    assert bundle.revisions() == {}
    assert {"InstallSucceeded", "Ready", "UpgradeSucceeded", "UninstallSucceeded"} <= set(bundle.event_reasons())


def test_removed_values_do_not_linger(bundle):
    bundle.apply(chart(CONFIG), "greeting: hi").installed()
    bundle.apply(config=None).installed(revision=2)
    assert bundle.greeting() == "hello"


def test_hooks_run_at_each_stage(bundle):
    events = ["pre-install", "post-upgrade", "pre-delete"]
    bundle.apply(chart(*map(marker, events))).installed()
    assert [bool(bundle.get("ConfigMap", each)) for each in events] == [True, False, False]
    bundle.apply(values="a: 1").installed(revision=2)
    bundle.delete().gone()
    assert all(bundle.get("ConfigMap", each) for each in events)


def test_a_failed_install_keeps_its_objects_and_is_installed_again_with_hooks(bundle):
    bundle.apply(chart(VOLUME, SERVICE, marker("post-install")), "bad: true")
    bundle.wait("Installed", "False", "InstallFailed", ["99999", "chart app 1.0.0 (app 7)", "Helm v"])
    bundle.wait("HelmLog", "False", "Install", "99999")
    bundle.wait("Healthy", "False", "InstallationStatusFalse")
    bundle.wait("Stalled", "True", "InstallFailed")
    volume = bundle.uid("PersistentVolumeClaim", "data")

    bundle.apply(values="bad: false").installed()
    assert bundle.uid("PersistentVolumeClaim", "data") == volume
    assert bundle.get("ConfigMap", "post-install")
    assert bundle.condition("Stalled") is None


def test_a_denied_upgrade_keeps_the_old_release_running(bundle):
    objects = [("PersistentVolumeClaim", "data"), ("Service", "web"), ("ConfigMap", "settings")]
    bundle.apply(chart(VOLUME, SERVICE, CONFIG, notes="old notes")).installed()
    uids = [bundle.uid(*each) for each in objects]

    bundle.apply(chart(VOLUME, SERVICE, version="2.0.0", notes="new notes"), "bad: true")
    bundle.wait("Installed", "False", "UpgradeFailed", ["99999", "chart app 2.0.0"])
    assert [bundle.uid(*each) for each in objects] == uids
    assert bundle.revisions()[1] == "deployed"
    assert bundle.status()["release"]["chartVersion"] == "1.0.0"
    assert bundle.wait("ReleaseNotes") == "old notes"

    bundle.delete().gone()
    assert bundle.get("ConfigMap", "settings") is None, "only the deployed revision listed it"


def test_labelling_changes_nothing_else_in_a_manifest(api, new_bundle, tmp_path):
    tricky = """\
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: listed
    labels:
---
apiVersion: v1
kind: Service
metadata:
  name: web
  labels: &shared {app: web}
spec: {selector: *shared, ports: [{port: 0x50}]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  equals: =
  quoted: "1e3"
  word: "on"
  emoji: 🎉 é
  folded: >
    one
    two

      three
  dashes: |
    ---
    inside
  last: |
    ends in a newline
"""
    files = chart(tricky)
    ours, by_hand = new_bundle(), new_bundle()
    ours.apply(files).installed()
    by_hand.helm("install", "x", charts.write(files, tmp_path))
    assert ours.get("ConfigMap", "settings")["data"] == by_hand.get("ConfigMap", "settings")["data"]
    service = ours.get("Service", "web")["spec"]
    assert (service["selector"], service["ports"][0]["port"]) == ({"app": "web"}, 80)
    assert ours.get("ConfigMap", "listed")["metadata"]["labels"]["core.rukpak.io/owner-name"] == ours.name


def test_unusual_charts_that_helm_accepts(new_bundle):
    bundle = new_bundle("a.b", "dotted")
    bundle.apply({"Chart.yaml": "apiVersion: v2\nname: MyChart\nversion: '1.0'\n", "templates/NOTES.txt": "only notes"})
    assert "chart MyChart 1.0, revision 1" in bundle.installed()
    assert bundle.wait("ReleaseNotes") == "only notes"
    bundle.delete().gone()


def test_an_unknown_field_is_reported(bundle, helm_version):
    bundle.apply(chart(CONFIG + "dta: {}\n"))
    bundle.wait("HelmLog", "True" if helm_version == HELM_3 else "False", saying="dta")  # Helm 3 only warns.


def test_deletion_works_when_the_namespace_is_gone(api, bundle):
    kept = CLUSTER_ROLE.replace(
        "{{ .Release.Name }}", "{{ .Release.Name }}-kept, annotations: {helm.sh/resource-policy: keep}"
    )
    bundle.apply(chart(CONFIG, CLUSTER_ROLE, kept, marker("pre-delete"))).installed()
    api.delete("Namespace", bundle.namespace)
    eventually(lambda: bundle.revisions() == {})
    bundle.delete().gone()
    assert api.get("ClusterRole", bundle.name) is None
    assert api.get("ClusterRole", f"{bundle.name}-kept")


@pytest.mark.parametrize("field", ["stringData", "data"])
def test_a_wrongly_typed_secret_leaks_no_value(api, bundle, either_helm, field):
    secret = f"""\
apiVersion: v1
kind: Secret
metadata: {{name: login}}
{field}:
  token: {{{{ print "tok-" .Values.round "-zebra" | {"b64enc" if field == "data" else "quote"} }}}}
  pin: {{{{ if .Values.bad }}}}{{{{ mul 7310 .Values.round 9973 }}}}{{{{ else }}}}"cGluLW9rYXk="{{{{ end }}}}
"""
    files = chart(secret, notes='Your token is {{ print "tok-" .Values.round "-zebra" }}.')
    bundle.apply(files, "round: 1\nbad: true").wait("Installed", "False", "InstallFailed", "Secret")
    said = bundle.everything_said(either_helm)
    bundle.apply(values="round: 2").installed()
    assert bundle.wait("ReleaseNotes") == "Your token is [redacted]."
    api.patch("Secret", "login", bundle.namespace, {"stringData": {"added": "by-a-person"}})
    either_helm.restart()
    bundle.apply(values="round: 3\nbad: true").wait("Installed", "False", "UpgradeFailed", "Secret")
    said += bundle.everything_said(either_helm)

    plain = ["tok-1-zebra", "tok-2-zebra", "tok-3-zebra", "by-a-person", "72902630", "218707890", "pin-okay"]
    encoded = ["dG9rLTEtemVicmE", "dG9rLTItemVicmE", "dG9rLTMtemVicmE", "YnktYS1wZXJzb24", "cGluLW9rYXk"]
    assert [each for each in plain + encoded if each in said] == []


def test_a_secret_in_a_hook_is_redacted_too(bundle, either_helm):
    hooks = """\
apiVersion: v1
kind: Secret
metadata: {name: login, annotations: {helm.sh/hook: pre-install}}
stringData: {password: {{ print "Hook_" "Password" }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ print "Hook_" "Password" }}, annotations: {helm.sh/hook: pre-install}}
"""
    bundle.apply(chart(hooks)).wait("Installed", "False", saying="[redacted]")
    assert "Hook_Password" not in bundle.everything_said(either_helm)
