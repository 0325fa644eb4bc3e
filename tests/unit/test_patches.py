"""`spec.patches` on objects, with the real kustomize."""

import copy
import json
import re

import pytest
import yaml

from provisioner.api import kubeyaml
from provisioner.api.errors import ContentError
from provisioner.api.patch_spec import Patch
from provisioner.api.plan import wanted_digest
from provisioner.formats import kustomize_program
from provisioner.formats.patches import engine, steps

WEB = yaml.safe_load("""
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: front}}
spec:
  replicas: 1
  template:
    spec:
      containers:
      - name: web
        image: web:1
        env: [{name: A, value: "1"}, {name: B, value: "yes"}]
        envFrom: [{configMapRef: {name: settings}}]
      - {name: proxy, image: "proxy:1"}
""")
SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "b\n"}}
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n"
DEPLOYMENTS = {"kind": "Deployment"}


def merge(body, **fields):
    return json.dumps({key: body[key] for key in ("apiVersion", "kind", "metadata")} | fields, ensure_ascii=False)


def container(**fields):
    return merge(WEB, spec={"template": {"spec": {"containers": [fields]}}})


def operation(op, path, value=None):
    return json.dumps([{"op": op, "path": path} | ({} if value is None else {"value": value})])


def read(*entries):
    return steps.read(tuple(map(Patch.model_validate, entries)))


@pytest.fixture
def patched(tmp_path):
    return lambda bodies, *entries: engine.apply(bodies, read(*entries), "shop", tmp_path)


@pytest.mark.parametrize(
    "entries",
    [
        [{"patch": container(name="proxy", image="proxy:2")}],
        [{"patch": container(name="web", env=[{"name": "A", "$patch": "delete"}, {"name": "C", "value": "3"}])}],
        [{"patch": container(name="sidecar", image="side:1"), "target": {"labelSelector": "tier=front"}}],
        [{"patch": merge(WEB, spec={"replicas": None})}],
        [{"patch": merge(WEB, spec={"replicas": 2}) + "\n---\n" + merge(SETTINGS, data={"c": "é😀"})}],
        [
            {
                "patch": "kind: ConfigMap\napiVersion: v1\nmetadata: {name: settings}\ndata:\n  c: |\n    d\n---\n"
                + merge(WEB)
            }
        ],
        [{"patch": merge(SETTINGS, **{"$patch": "delete"})}],
        [{"patch": merge(SETTINGS, data={"$patch": "replace", "z": "y"})}],
        [{"patch": operation("remove", "/spec/template/spec/containers/0"), "target": DEPLOYMENTS}],
        [{"patch": "- {op: add, path: /metadata/annotations, value: {a/b: 'on'}}", "target": {"name": "w.*|sett.*"}}],
        [{"patch": operation("replace", "/metadata/name", "renamed"), "target": {"kind": "ConfigMap"}}],
        [
            {"patch": operation("add", "/metadata/labels/step", "one"), "target": DEPLOYMENTS},
            {"patch": operation("replace", "/spec/replicas", 5), "target": {"labelSelector": "step=one"}},
        ],
        [
            {
                "patch": "{kind: Deployment, metadata: {name: other}}",
                "target": DEPLOYMENTS,
                "options": {"allowNameChange": True},
            }
        ],
    ],
)
def test_a_patch_does_what_it_does_in_a_kustomization(patched, tmp_path, entries):
    stock = tmp_path / "stock"
    stock.mkdir()
    (stock / "all.yaml").write_text(yaml.dump_all([SETTINGS, WEB]))
    (stock / "kustomization.yaml").write_text(yaml.dump({"resources": ["all.yaml"], "patches": entries}))

    outcome = patched([SETTINGS, WEB], *entries)

    assert list(filter(None, outcome.bodies)) == kubeyaml.load_all(kustomize_program.build(stock))
    assert outcome.bodies != [SETTINGS, WEB] and not outcome.idle


def test_what_kustomize_would_tidy_stays_as_helm_rendered_it(patched):
    odd = copy.deepcopy(WEB)
    odd["metadata"]["annotations"] = {}
    odd["spec"] |= {"strategy": {"rollingUpdate": None}, "large": 2**62 + 1, "text": "a\x85b\u2028<no value> \n\n"}
    web, proxy = odd["spec"]["template"]["spec"]["containers"]
    web |= {"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}], "resources": {}, "args": None}
    proxy["ports"] = [{"containerPort": 53, "protocol": protocol} for protocol in ("TCP", "UDP")]
    expected = copy.deepcopy(odd)
    expected["spec"]["template"]["spec"]["containers"][0]["image"] = "web:2"

    outcome = patched([odd, SETTINGS], {"patch": container(name="web", image="web:2")})

    assert json.dumps(outcome.bodies[0]) == json.dumps(expected)
    assert outcome.bodies[1] is SETTINGS


@pytest.mark.parametrize("namespace", ["", "shop"])
@pytest.mark.parametrize("in_patch", ["", "shop"])
def test_an_object_without_a_namespace_is_in_the_install_namespace(patched, namespace, in_patch):
    ours, named, other = (
        {**SETTINGS, "metadata": {"name": "settings"} | ({"namespace": name} if name else {})}
        for name in (namespace, in_patch, "elsewhere")
    )
    outcome = patched([ours, other], {"patch": merge(named, data={"a": "c"})})
    assert outcome.bodies[0] == {**ours, "data": {"a": "c"}}
    assert (outcome.bodies[1] is other) == bool(in_patch)


def test_namesakes_and_objects_with_generated_names_are_patched(patched):
    generated = {**SETTINGS, "metadata": {"generateName": "run-"}}
    entry = {"patch": operation("add", "/data/x", "y"), "target": {"kind": "ConfigMap"}}
    bodies = [SETTINGS, SETTINGS, generated]
    assert patched(bodies, entry).bodies == [{**body, "data": {"a": "b\n", "x": "y"}} for body in bodies]


def test_many_objects_are_all_patched(patched):
    bodies = [{**SETTINGS, "metadata": {"name": f"c{number}"}} for number in range(160)]
    outcome = patched(bodies, {"patch": merge(SETTINGS, data={"a": "c"}), "target": {"name": "c.*"}})
    assert outcome.bodies == [{**body, "data": {"a": "c"}} for body in bodies]


def test_a_whole_object_can_be_replaced(patched):
    entry = {"patch": operation("replace", "", {**SETTINGS, "data": {"z": "y"}}), "target": {"kind": "ConfigMap"}}
    assert patched([SETTINGS, WEB], entry).bodies == [{**SETTINGS, "data": {"z": "y"}}, WEB]


def test_only_a_patch_that_matches_no_object_is_idle(patched):
    outcome = patched(
        [SETTINGS, WEB],
        {"patch": merge(WEB, spec={"replicas": 1})},
        {"patch": operation("remove", "/spec"), "target": {"kind": "Deployment", "name": "we"}},
        {"patch": merge(WEB, spec={}).replace("apps/v1", "apps/v2")},
        {"patch": merge(WEB, spec={}) + "\n---\n" + merge(SETTINGS).replace("settings", "setting.")},
    )
    assert outcome.idle == {1, 2, 3}
    assert outcome.bodies == [SETTINGS, WEB]


def test_windows_line_endings_and_a_byte_order_mark_change_nothing(patched):
    text = f"{HEAD}data:\n  a: |\n    one\n    two\n  c: d\n"
    outcome = patched([SETTINGS], {"patch": "\ufeff" + text.replace("\n", "\r\n")})
    assert outcome.bodies[0]["data"] == {"a": "one\ntwo\n", "c": "d"}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"patch": operation("remove", "/spec/nothing"), "target": DEPLOYMENTS}, "nothing"),
        ({"patch": operation("add", "/spec/a/b/c", 1), "target": DEPLOYMENTS}, "/spec/a/b/c"),
        ({"patch": operation("add", "/a", 1), "target": {"name": "("}}, "regexp"),
        ({"patch": operation("add", "/a", 1), "target": {"labelSelector": "a in"}}, "parse"),
        ({"patch": merge(WEB, spec={"template": "text"})}, "."),
    ],
)
def test_the_patch_that_fails_is_named(patched, bad, words):
    good = {"patch": merge(WEB, spec={"replicas": 2})}
    with pytest.raises(engine.BadPatch) as caught:
        patched([SETTINGS, WEB], good, good, bad, good)
    assert re.match(
        rf"spec\.patches\[2\] cannot be applied: .*{words}", engine.explained(caught.value, caught.value.words)
    )


def test_a_crash_of_kustomize_is_told_without_its_stack(patched):
    twin = SETTINGS | {"metadata": {"name": "twin"}}
    rename = {"patch": operation("replace", "/metadata/name", "same"), "target": {"kind": SETTINGS["kind"]}}
    with pytest.raises(engine.BadPatch, match="already registered") as caught:
        patched([SETTINGS, twin], rename)
    assert "goroutine" not in str(caught.value)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"patch": "a: b\n c: d: hunter2"}, "not valid YAML or JSON at line 2"),
        ({"patch": "# nothing"}, "is empty"),
        ({"patch": "patch.yaml"}, "not the name of a file"),
        ({"patch": operation("add", "/a", 1)}, "add a target"),
        ({"patch": "op: add\npath: /a\nvalue: 1", "target": DEPLOYMENTS}, "make it a list"),
        ({"patch": operation("append", "/a", 1), "target": DEPLOYMENTS}, "operation 1 needs an `op`"),
        ({"patch": operation("add", "spec.replicas", 1), "target": DEPLOYMENTS}, "JSON pointer"),
        ({"patch": operation("add", "/a"), "target": DEPLOYMENTS}, "needs a `value`"),
        ({"patch": "spec: {replicas: 2}", "target": DEPLOYMENTS}, "needs a kind and a metadata.name"),
        ({"patch": f"{merge(WEB)}\n---\n{merge(WEB)}", "target": DEPLOYMENTS}, "several documents"),
    ],
)
def test_a_broken_patch_is_refused_before_anything_runs(entry, words):
    with pytest.raises(ContentError, match=rf"^spec\.patches\[1\].*{re.escape(words)}") as caught:
        read({"patch": merge(WEB)}, entry)
    assert "hunter2" not in str(caught.value)


def test_the_digest_follows_the_patches_and_their_order():
    first, second = (Patch(patch=text) for text in "ab")
    digests = {wanted_digest("files", [], patches) for patches in ((), (first,), (first, second), (second, first))}
    assert len(digests) == 4 and wanted_digest("files", []) in digests
