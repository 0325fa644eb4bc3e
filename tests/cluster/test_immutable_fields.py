"""An upgrade that the API server refuses: the field, the way out, what was changed, and no futile retry."""

from tests.support import immutables
from tests.support.charts import CONFIG, DEPLOYMENT, SERVICE, VOLUME, chart, hook
from tests.support.waiting import eventually

ADDED = "{{ if .Values.new }}\napiVersion: v1\nkind: Secret\nmetadata: {name: added}\n{{ end }}"


def passes(bundle):
    """Wait for a few more passes, in each of which a retry would have been due after a restart."""
    looks = len(bundle.web.hits(bundle.path))
    eventually(lambda: len(bundle.web.hits(bundle.path)) >= looks + 3)


def test_an_immutable_field_is_named_and_tried_again_only_when_it_may_succeed(api, bundle, controller):
    place = bundle.namespace
    bundle.apply(chart(CONFIG, ADDED, SERVICE, immutables.LARGER_VOLUME), interval="1s").installed()
    message = bundle.apply(values={"new": True, "greeting": "new"}).wait("Installed", "False", "UpgradeFailed")
    cause, *account = message.splitlines()
    field = "spec.volumeClaimTemplates[0].spec.resources.requests.storage"
    assert cause.startswith(f"StatefulSet {place}/db: {field} is immutable, and cannot change from 1Gi to 2Gi")
    assert "spec.helm.recreate" in cause and "keep their size" in cause and "updateStrategy" not in cause
    assert [line.partition(" (")[0] for line in account] == [
        f"Changed: ConfigMap {place}/settings",
        f"Created: Secret {place}/added",
        f"Refused: StatefulSet {place}/db",
    ]

    controller.restart()
    api.patch("StatefulSet", "db", place, {"metadata": {"annotations": {"seen": "yes"}}})
    passes(bundle)
    assert bundle.revisions() == {1: "deployed", 2: "failed"} and bundle.condition("Installed")["message"] == message

    api.kubectl("annotate", "bd", bundle.name, "core.rukpak.io/retry=1")
    assert bundle.wait("Installed", "False", saying="revision 3,") == message.replace("revision 2,", "revision 3,")
    api.delete("StatefulSet", "db", place)
    bundle.wait("Installed", saying="revision 4,")


def test_the_very_field_is_named_for_each_kind(bundle, either_helm):
    group = f"{bundle.name}.example.com"
    cases = {
        immutables.SELECTOR: "spec.selector.matchLabels.app is immutable, and cannot change from web to shop",
        immutables.JOB: "spec.template.spec.containers[0].image is immutable, and cannot change from localhost",
        immutables.HEADLESS: "spec.clusterIP is immutable, and cannot change from 10.",
        immutables.BINDING: "roleRef.name is immutable, and cannot change from view to edit",
        immutables.FROZEN_CONFIG: "data.mode is immutable, and cannot change from slow to fast",
        immutables.FROZEN_SECRET: "login: data.pin is immutable",
        immutables.SECRET_TYPE: "type is immutable, and cannot change from Opaque to example.com/token",
        immutables.CLAIM: "spec.storageClassName is immutable, and cannot change from slow to fast",
        immutables.STORAGE_CLASS: "parameters.type is immutable, and cannot change from hdd to ssd",
        immutables.disk(group): "spec.zone is immutable, and cannot change from east to west",
    }
    bundle.apply(chart(*cases, files={"crds/disk.yaml": immutables.definition(group)})).installed()
    message = bundle.apply(values={"new": True}).wait("Installed", "False", "UpgradeFailed")
    assert [words for words in cases.values() if words not in message] == [], message
    assert not any(secret in message for secret in ("q7z", "x9k", "cTd6", "eDlr", "limits.cpu"))


def test_what_earlier_attempts_changed_stays_in_the_account(bundle, either_helm):
    place, templates = bundle.namespace, (CONFIG, ADDED, SERVICE)
    bundle.apply(chart(*templates)).installed()
    cause = bundle.apply(values={"new": True, "bad": True}).wait("Ready", "False", "UpgradeFailed")
    assert cause.startswith(f"Service {place}/web is invalid: spec.ports[0].port")

    bundle.apply(chart(*templates, hook("pre-upgrade")), {"new": True, "greeting": "new"}).end_hook(phase="Failed")
    message = bundle.wait("Installed", "False", saying="Hook")
    assert f"\nCreated: Secret {place}/added\nNot changed: ConfigMap {place}/settings" in message
    assert "Refused" not in message and "\nChanged" not in message


def test_a_claim_grows_once_its_class_allows_it(api, bundle, controller):
    name, version = bundle.name, "storage.k8s.io/v1"
    api.apply({"apiVersion": version, "kind": "StorageClass", "metadata": {"name": name}, "provisioner": "a.b/c"})
    volume = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/absent"}}
    api.apply({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": {**volume, "storageClassName": name}})
    claim = VOLUME.replace("1Mi}}", f"{{{{ .Values.size }}}} }}}}, storageClassName: {name}")
    bundle.apply(chart(claim), {"size": "1Gi"}, interval="1s").installed()
    eventually(lambda: bundle.get("PersistentVolumeClaim", "data")["status"]["phase"] == "Bound")
    words = ["storage cannot grow from 1Gi to 2Gi", f"StorageClass {name}", "allowVolumeExpansion"]
    bundle.apply(values={"size": "2Gi"}).wait("Ready", "False", "UpgradeFailed", words)
    passes(bundle)
    assert bundle.revisions() == {1: "deployed", 2: "failed"}
    api.patch("StorageClass", name, "", {"allowVolumeExpansion": True}, api_version=version)
    bundle.installed()


def test_a_refusal_is_tried_again_when_what_the_chart_looked_up_changes(api, bundle, controller):
    mode = '{{ dig "data" "mode" .Values.mode (lookup "v1" "ConfigMap" .Release.Namespace "modes") }}'
    frozen = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: frozen}}\nimmutable: true\ndata: {{mode: {mode} }}"
    bundle.apply(chart(frozen), {"mode": "slow"}, interval="1s").installed()
    bundle.apply(values={"mode": "fast"}).wait("Ready", "False", saying="is immutable")
    passes(bundle)
    assert bundle.revisions() == {1: "deployed", 2: "failed"}
    metadata = {"name": "modes", "namespace": bundle.namespace}
    api.apply({"kind": "ConfigMap", "metadata": metadata, "data": {"mode": "slow"}})
    bundle.installed(revision=3)


def test_pods_that_the_changed_service_no_longer_selects_are_not_said_to_serve(bundle, controller):
    front = SERVICE.replace("spec: {", 'spec: {selector: {app: {{ .Values.new | ternary "shop" "web" }} }, ')
    bundle.apply(chart(front, immutables.SELECTOR), {"new": False}).wait("Ready")
    words = ["is immutable", f"may no longer serve: Service {bundle.namespace}/web: spec.selector app=shop"]
    assert "still serves" not in bundle.apply(values={"new": True}).wait("Ready", "False", saying=words)


def test_a_clash_with_a_default_is_not_blamed_on_the_chart(bundle, controller):
    bundle.apply(chart(DEPLOYMENT)).installed()
    bundle.apply(chart(DEPLOYMENT + "  strategy: {type: Recreate}\n"))
    bundle.wait("Ready", "False", saying=["clashes with the live object: spec.strategy.rollingUpdate", "serverSide"])
    bundle.apply(helm={"serverSide": "Never"}).installed()
