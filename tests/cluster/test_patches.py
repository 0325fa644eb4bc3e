"""`spec.patches` with the real Helm: what they touch changes, and all else is stock Helm's."""

import base64
import json

import pytest

from tests.cluster.test_stock_helm import DOCUMENTS, config_map, hook
from tests.support import yaml_forms
from tests.support.charts import CONFIG, DEPLOYMENT, chart, tgz
from tests.support.stock_helm import Twins
from tests.support.waiting import eventually
from tests.support.yaml_forms import indented

PASSWORD = """\
{{- $old := lookup "v1" "Secret" .Release.Namespace "password" }}
apiVersion: v1
kind: Secret
metadata: {name: password}
data: {value: {{ if $old }}{{ $old.data.value }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}}
"""


def add(kind, path, value, **target):
    return {"target": {"kind": kind, **target}, "patch": json.dumps([{"op": "add", "path": path, "value": value}])}


def greeting(text, name="settings"):
    return {"patch": f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{greeting: {text}}}"}


def awkward_chart():
    blocks = [config_map(f"block-{number}", indented(f"a: {block}")) for number, block in enumerate(yaml_forms.BLOCKS)]
    inner = {"Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0\n", "templates/a/b.yaml": config_map("inner")}
    files = {
        "Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{name: db, version: '*', alias: _d}]",
        "charts/db-1.0.0.tgz": tgz(inner, "db/"),
        "templates/braces.yaml": config_map("braces", '  a: {{ "{{ .Values.x }}" | quote }}'),
        "values.yaml": "greeting: hi\n",
    }
    notes = "Revision {{ .Release.Revision }}, {{ .Release.IsUpgrade }}, {{ `{{ x }}` }}\n\n"
    return chart(CONFIG, *blocks, *DOCUMENTS, hook("late", "post-install,post-upgrade", 5), notes=notes, files=files)


def test_what_no_patch_changes_has_stock_helms_bytes(new_bundle, either_helm, tmp_path):
    twins = Twins(new_bundle(), new_bundle(), either_helm, tmp_path)
    harmless = [greeting("hi"), {"target": {}, "patch": "{kind: Any, metadata: {name: any}}"}]
    for values in ("other: 1", "other: 2"):
        assert "Revision" in twins.deploy(awkward_chart(), values, patches=harmless)["notes"]
    assert twins.ours.condition("Installed")["message"].count("chart app 1.0.0") == 1
    assert json.loads(twins.ours.helm("get", "values", twins.ours.name, "--all", "-ojson"))["greeting"] == "hi"


def test_a_patched_object_keeps_the_bytes_of_its_other_fields(new_bundle, either_helm, tmp_path):
    twins = Twins(new_bundle(), new_bundle(), either_helm, tmp_path)
    stock = twins.deploy(awkward_chart())["objects"]

    twins.ours.apply(patches=[add("ConfigMap", "/data/added", "yes")]).installed(2)

    ours = twins.objects(twins.ours)
    for label in (label for label in stock if label.startswith("ConfigMap")):
        data = {**stock[label][0]["data"], "added": "yes"}
        assert ours[label][0]["data"] == data | ({"revision": "2\n"} if "revision" in data else {}), label


def test_repair_and_rollback_restore_the_patched_object(api, bundle, controller):
    patches = [greeting("patched"), add("Deployment", "/spec/minReadySeconds", 3, name="web")]
    bundle.apply(chart(CONFIG, DEPLOYMENT, PASSWORD), patches=patches, onFailure="Rollback").wait("Ready")
    password = bundle.get("Secret", "password")["data"]

    api.delete("ConfigMap", "settings", bundle.namespace)
    eventually(lambda: bundle.get("ConfigMap", "settings") and bundle.greeting() == "patched")

    bundle.apply(patches=[greeting("second"), add("Deployment", "/spec/minReadySeconds", -1)])
    bundle.wait("Ready", "False", saying=["minReadySeconds", "Rolled back to revision 1"])
    assert bundle.greeting() == "patched"
    assert bundle.get("Deployment", "web")["spec"]["minReadySeconds"] == 3
    assert bundle.get("Secret", "password")["data"] == password
    assert "spec.patches changed" in [entry.get("trigger") for entry in bundle.status()["history"]]

    bundle.apply(patches=None).wait("Ready")
    assert bundle.greeting() == "hello"


def test_a_patch_can_delete_an_object_and_mend_one_that_is_invalid(bundle, either_helm):
    misspelt = DEPLOYMENT.replace("replicas:", "replicaz:")
    patches = [
        {"patch": "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, $patch: delete}"},
        {"target": {"kind": "Deployment"}, "patch": "- {op: move, from: /spec/replicaz, path: /spec/replicas}"},
    ]
    bundle.apply(chart(CONFIG, misspelt), patches=patches).wait("Ready")
    assert bundle.get("ConfigMap", "settings") is None
    assert bundle.get("Deployment", "web")["spec"]["replicas"] == 0
    assert bundle.condition("Warning") is None


def test_a_patch_that_matches_nothing_is_reported_until_it_is_mended(bundle, controller):
    bundle.apply(chart(CONFIG), patches=[greeting("one"), greeting("two", name="setings")])
    said = ["spec.patches[1] has no effect", "name setings", "of that kind the chart has settings"]
    bundle.wait("Ready", saying=said)

    controller.restart()
    bundle.apply(interval="1h").wait("Warning", saying=said)

    bundle.apply(patches=[greeting("one"), greeting("two")]).installed(2)
    eventually(lambda: bundle.condition("Warning") is None)
    assert bundle.greeting() == "two"


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ("- {op: replace, path: /data/value/deeper, value: n3w-s3cret-text}", "spec.patches[0] cannot be applied"),
        ("- {op: test, path: /data/value, value: n3w-s3cret-text}", "spec.patches[0] cannot be applied"),
        ("- {op: replace, path: /data/value, value: n3w-s3cret-text", "spec.patches[0].patch is not valid YAML"),
    ],
)
def test_a_broken_patch_is_named_changes_nothing_and_shows_no_secret(bundle, controller, patch, words):
    bundle.apply(chart(CONFIG, PASSWORD)).wait("Ready")
    stored = bundle.get("Secret", "password")["data"]["value"]

    bundle.apply(patches=[{"target": {"kind": "Secret"}, "patch": patch}])

    bundle.wait("Ready", "False", "UpgradeFailed", words)
    assert bundle.revisions() == {1: "deployed"}
    said = bundle.everything_said(controller)
    assert not [secret for secret in ("n3w-s3cret-text", stored, base64.b64decode(stored).decode()) if secret in said]
