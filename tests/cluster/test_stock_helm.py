"""A bundle gives what stock Helm gives for the same chart: the objects, the record, the hooks and the notes."""

import json

import pytest

from tests.support import kinds, yaml_forms
from tests.support.charts import CONFIG, DEPLOYMENT, chart, tgz
from tests.support.controller import HELM_3
from tests.support.stock_helm import NAME, Twins
from tests.support.waiting import eventually
from tests.support.yaml_forms import indented

TOYS = f"{NAME}.example.com/v1"


@pytest.fixture
def twins(new_bundle, either_helm, tmp_path):
    return Twins(new_bundle(), new_bundle(), either_helm, tmp_path)


def config_map(name, data="  a: b", metadata=""):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}{metadata}}}\ndata:\n{data}"


def hook(name, events, weight=0, policy=""):
    annotations = {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight)}
    annotations |= {"helm.sh/hook-delete-policy": policy} if policy else {}
    return config_map(name, "  revision: |\n    {{ .Release.Revision }}", f", annotations: {json.dumps(annotations)}")


def toy(name, form):
    """Its kind keeps whatever it is given, so the API server shows how a form was read."""
    return f"apiVersion: {TOYS}\nkind: Toy\nmetadata: {{name: {name}}}\nspec:\n{indented(form)}"


DOCUMENTS = [
    "--- # a comment\n" + config_map("commented") + "\n---   \n# nothing\n---\n---\n" + config_map("after-empty"),
    config_map("ended", "  a: |\n    text\n...\n") + "---" + config_map("glued"),
    config_map("crlf", "  a: |\n    one\n    two\n  b: 'x\n    y'\n---\n").replace("\n", "\r\n"),
    "\ufeff" + config_map("marked", '  emoji: 😀\n  breaks: "a\u0085b\u2028c"\n  literal: |\n    a\u2028    b\n'),
    json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}, "data": {"a": "é\n"}}, indent=1),
    "apiVersion: v1\nkind: List\nitems:\n" + "".join(f"-\n{indented(config_map(name))}\n" for name in ("one", "two")),
    "apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: typed}, data: {a: b}}]",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shared, labels: &labels {a: b}}\ndata: *labels",
    config_map("empty", "  text: ''", ", labels: , annotations: {}"),
    "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  a: !!binary aGk=\n  b: |\n    line\n---\n",
    hook("hook", "pre-install,pre-upgrade") + "\n---\n",
]


def forms_chart(seed):
    """Every form, and generated ones. A block is tried before `---` and at the end of a file."""
    fixed = [form for form in yaml_forms.FORMS if not form.startswith(("value: |", "value: >"))]
    groups = [
        "\n".join(f"form{number}:\n{indented(form)}" for number, form in list(enumerate(fixed))[start::10])
        for start in range(10)
    ]
    toys = [toy(f"form-{number}", form) for number, form in enumerate(groups + yaml_forms.generated(seed))]
    blocks = [
        "\n---\n".join(config_map(f"block-{number}-{place}", indented(f"a: {block}")) for place in ("inner", "last"))
        for number, block in enumerate(yaml_forms.BLOCKS)
    ]
    from_values = [
        toy("as-yaml", "{{- toYaml .Values | nindent 2 }}"),
        config_map("as-json", "  a: {{ toJson .Values | quote }}"),
    ]
    return chart(CONFIG, "\n---\n".join(toys), *blocks, *from_values, *DOCUMENTS)


@pytest.fixture
def toys(twins):
    for side in (twins.ours, twins.stock):
        kinds.define(twins.api, side)
    twins.kinds.append((TOYS, "Toy"))


def deploy_forms(twins, seed):
    return twins.deploy(forms_chart(seed), yaml_forms.generated_values(seed))


def assert_no_drift_after_a_restart(twins):
    """The pass that restores one deleted object looks at all the others too."""
    twins.controller.stop()
    twins.api.delete("ConfigMap", "settings", twins.ours.namespace)
    twins.controller.restart()
    eventually(lambda: twins.ours.get("ConfigMap", "settings"))
    twins.ours.apply(interval="1h").wait("Ready")
    assert eventually(twins.repairs) == [f"Restored ConfigMap {twins.ours.namespace}/settings: it was deleted"]
    assert twins.ours.condition("Drifted") is None


@pytest.mark.usefixtures("toys")
def test_every_yaml_form_gives_helms_bytes_and_is_no_drift(twins):
    deploy_forms(twins, yaml_forms.SEED)
    upgraded = deploy_forms(twins, yaml_forms.SEED + 1)
    assert len(upgraded["objects"]) > yaml_forms.COUNT + 2 * len(yaml_forms.BLOCKS)

    assert_no_drift_after_a_restart(twins)
    assert twins.same(twins.objects) == upgraded["objects"]


@pytest.mark.usefixtures("toys")
def test_a_deleted_object_comes_back_with_helms_bytes(twins):
    installed = deploy_forms(twins, yaml_forms.SEED)["objects"]
    for body in list(twins.live(twins.ours)):
        if body["metadata"]["name"] != "hook":
            twins.api.delete(body["kind"], body["metadata"]["name"], twins.ours.namespace, body["apiVersion"])
    eventually(lambda: twins.objects(twins.ours).keys() == installed.keys())
    twins.same(twins.objects)


def test_a_block_before_the_next_document_keeps_its_last_line_break(twins):
    first = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: first}\ndata:\n  text: |\n    one\n    two\n"
    twins.deploy(chart(f"{first}---\n{CONFIG}"))
    assert twins.ours.get("ConfigMap", "first")["data"] == {"text": "one\ntwo\n"}


def test_a_deleted_object_comes_back_with_its_nulls(twins):
    twins.deploy(chart(config_map("settings", "  empty:\n  other: a")))
    twins.api.delete("ConfigMap", "settings", twins.ours.namespace)
    eventually(lambda: twins.ours.get("ConfigMap", "settings"))
    twins.same(twins.objects)


def test_an_escaped_next_line_character_is_no_drift(twins):
    twins.deploy(chart(CONFIG, config_map("escaped", '  a: "one\\Ntwo"')))
    assert_no_drift_after_a_restart(twins)


@pytest.mark.parametrize("packaged", [True, False], ids=["archive", "folder"])
def test_subcharts_see_the_files_and_values_that_helm_gives_them(twins, packaged):
    shown = '  file: {{ .Files.Get "hack/app.conf" | quote }}\n  values: {{ toJson .Values | quote }}'
    subchart = {
        "templates/shown.yaml": config_map("{{ .Chart.Name }} ", shown),
        "templates/NOTES.txt": "A subchart's notes",
        "values.yaml": "kept: 1\ndropped: 2\nexports: {data: {imported: 3}}",
        "hack/app.conf": "found",
    }
    files = {
        "Chart.yaml": """\
apiVersion: v2
name: app
version: 1.0.0
dependencies:
- {name: loose, version: 1.x, import-values: [data]}
- {name: packed, version: 1.x, alias: first, condition: first.enabled}
- {name: packed, version: 1.x, alias: second, tags: [extra]}
""",
        ".helmignore": "hack\n",
        "templates/.hidden.yaml": config_map("hidden"),
        "charts/packed-1.0.0.tgz": tgz(subchart | {"Chart.yaml": "{apiVersion: v2, name: packed, version: 1.0.0}"}),
        "charts/loose/Chart.yaml": "{apiVersion: v2, name: loose, version: 1.0.0}",
        **{f"charts/loose/{path}": content for path, content in subchart.items()},
    }
    files = chart(subchart["templates/shown.yaml"], notes="Revision {{ .Release.Revision }} 😀\n", files=files)
    objects = twins.deploy(files, "{global: {a: 1}, tags: {extra: false}}", packaged=packaged)["objects"]
    assert objects["ConfigMap loose"][0]["data"]["file"] == ("found" if packaged else "")
    upgraded = twins.deploy(files, "{first: {enabled: false}, second: {dropped: null}}", packaged=packaged)
    assert "ConfigMap first" not in upgraded["objects"]
    assert upgraded["notes"] == "Revision 2 😀\n"


@pytest.mark.usefixtures("toys")
def test_templates_see_the_cluster_as_with_helm(twins):
    seen = f"""\
  release: {{{{ toJson .Release | quote }}}}
  versions: {{{{ list .Capabilities.KubeVersion.Version .Capabilities.HelmVersion.Version | toJson | quote }}}}
  toys: {{{{ .Capabilities.APIVersions.Has "{TOYS}/Toy" | quote }}}}
  absent: {{{{ .Capabilities.APIVersions.Has "absent.example.com/v1" | quote }}}}
  settings: {{{{ (lookup "v1" "ConfigMap" .Release.Namespace "settings").data | toJson | quote }}}}
  listed: {{{{ (lookup "{TOYS}" "Toy" .Release.Namespace "").items | default list | len | quote }}}}
  namespace: {{{{ (lookup "v1" "Namespace" "" .Release.Namespace).status.phase }}}}
"""
    files = chart(CONFIG, config_map("seen", seen), toy("one", "a: 1"))
    assert twins.deploy(files)["objects"]["ConfigMap seen"][0]["data"]["toys"] == "true"
    assert twins.deploy(files, "greeting: next")["objects"]["ConfigMap seen"][0]["data"]["listed"] == "1"


def test_crds_are_helms_and_outlive_the_release(twins):
    def definitions(side):
        groups = (f"{prefix}{side.name}.example.com" for prefix in ("", "off.", "template."))
        found = (twins.api.get("CustomResourceDefinition", f"toys.{group}") for group in groups)
        return [body and body["spec"] for body in found]

    files = {
        "crds/toys.json": json.dumps(kinds.definition(f"{NAME}.example.com")),
        "charts/disabled/Chart.yaml": "{apiVersion: v2, name: disabled, version: 1.0.0}",
        "charts/disabled/crds/toys.yaml": json.dumps(kinds.definition(f"off.{NAME}.example.com")),
    }
    files = chart(json.dumps(kinds.definition(f"template.{NAME}.example.com"), indent=1), files=files)
    files["Chart.yaml"] += "dependencies: [{name: disabled, version: 1.0.0, condition: wanted}]"
    twins.deploy(files, "wanted: false")
    assert list(map(bool, twins.same(definitions))) == [True, False, True]
    twins.helm("uninstall", twins.stock.name).check_returncode()
    twins.ours.delete().gone()
    eventually(lambda: list(map(bool, twins.same(definitions))) == [True, False, False])


HOOKS = chart(
    CONFIG,
    hook("late", "pre-install,pre-upgrade", 10),
    hook("early", "pre-install, pre-upgrade", -5, "hook-succeeded"),
    hook("b", "post-install,post-upgrade", policy="before-hook-creation,hook-failed"),
    hook("a", "Post-Install,post-upgrade", "heavy"),
    hook("once", "post-install", policy="hook-failed"),
    hook("unknown", "crd-install"),
    hook("check", "test"),
    hook("goodbye", "pre-delete,post-delete"),
)


@pytest.mark.parametrize(
    "options",
    [{"test": True}, {"wait": True, "historyLimit": 1}, {"disableHooks": True}],
    ids="+".join,
)
def test_hooks_run_as_with_helm(twins, options):
    for greeting in ("first", "second", "third"):
        order = twins.deploy(HOOKS, f"greeting: {greeting}", helm=options)["hook order"]
        assert ("ADDED early" in order) != ("disableHooks" in options)
    twins.helm("uninstall", twins.stock.name, *(["--no-hooks"] if "disableHooks" in options else [])).check_returncode()
    twins.ours.delete().gone()
    twins.same(twins.objects)


def test_a_hook_may_have_a_generated_name(twins):
    generated = hook("x", "pre-install,pre-upgrade", policy="hook-failed").replace("name: x", "generateName: job-")
    for greeting in ("first", "second"):  # Server-side apply needs a name.
        result = twins.deploy(chart(CONFIG, generated), f"greeting: {greeting}", helm={"serverSide": "Never"})
    assert len(result["objects"]["ConfigMap job-"]) == 2


def test_a_missing_namespace_is_created(new_bundle, either_helm, tmp_path):
    twins = Twins(new_bundle(make_namespace=False), new_bundle(make_namespace=False), either_helm, tmp_path)
    assert "ConfigMap settings" in twins.deploy(chart(CONFIG), createNamespace=True)["objects"]


def test_waiting_fails_when_helms_does(twins):
    files = chart(DEPLOYMENT, hook("after", "post-install"))
    objects = twins.deploy(files, "replicas: 1", succeeds=False, helm={"wait": True}, timeout="3s")
    assert list(objects) == ["Deployment web"]


@pytest.mark.parametrize(
    "template", ["a: [", config_map("number", "  a: 1"), '{{ fail "no" }}'], ids=["yaml", "type", "fail"]
)
def test_an_upgrade_that_helm_refuses_is_refused(twins, template):
    twins.deploy(chart(CONFIG))
    twins.deploy(chart(CONFIG, template), succeeds=False)


@pytest.mark.parametrize("modes", [("Never", "Auto", "Always"), ("Auto", "Never")], ids="-".join)
def test_objects_are_applied_as_server_side_says(twins, modes):
    if twins.controller.helm_version == HELM_3:
        pytest.skip("Helm 3 has no server-side apply")
    results = [
        twins.deploy(chart(CONFIG, DEPLOYMENT), f"greeting: {mode}", helm={"serverSide": mode}) for mode in modes
    ]
    assert results[0]["apply method"] != results[-1]["apply method"]
