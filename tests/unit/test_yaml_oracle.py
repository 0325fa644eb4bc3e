"""Our reading and writing of YAML, beside that of the real Helm. Its `fromYaml` is Kubernetes' parser."""

import base64
import json
import random

import pytest

from provisioner.api import kubeyaml, manifests
from provisioner.api.manifests import Ref
from provisioner.api.release import Versions
from provisioner.formats import plain
from tests.support import charts, yaml_forms
from tests.support.registry import helm


def read_by_helm(folder, texts):
    template = '{{ range .Files.Glob "texts/*" }}\n- {{ toString . | fromYaml | toJson | b64enc }}{{ end }}'
    files = {f"texts/{number:06}": text for number, text in enumerate(texts)}
    output = helm(folder, "template", charts.write(charts.chart("texts:" + template, files=files), folder / "reader"))
    answers = [base64.b64decode(line[2:]) for line in output.stdout.split("\n") if line.startswith("- ")]
    return [json.loads(answer, parse_int=float) for answer in answers]  # In a template, every number is a float.


def read_by_us(text):
    try:
        return json.loads(json.dumps(kubeyaml.load_all(text.encode())[0]), parse_int=float)
    except ValueError as error:
        return error


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_form_is_read_as_helm_reads_it(tmp_path, newline):
    forms = [*yaml_forms.FORMS, *yaml_forms.generated(count=10 * yaml_forms.COUNT)]
    texts = [f"{form}\n".replace("\n", newline) for form in forms]
    rows = zip(texts, read_by_helm(tmp_path, texts), map(read_by_us, texts), strict=True)
    assert [(text, stock, ours) for text, stock, ours in rows if repr_of(stock) != repr_of(ours)] == []


def repr_of(value):
    """Unlike ==, this tells true from 1."""
    return json.dumps(value, sort_keys=True, default=str).replace("-0.0", "0.0")


def test_a_plain_bundles_last_value_passes_through_helm_unchanged(tmp_path):
    chance, pieces = random.Random(yaml_forms.SEED), [*"a1 \n\n\t#\u0085\u00a0\u2003\u2028\ufeff😀", "---", "...", "{{"]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(20 * yaml_forms.COUNT)]
    objects = [{"kind": "ConfigMap", "data": {"last": text}} for text in texts]
    plain.write_chart(objects, Versions("app", "1.0.0"), tmp_path / "chart")
    documents = manifests.split(helm(tmp_path, "template", tmp_path / "chart").stdout)
    assert [body for document in documents for body in document.bodies()] == objects


def test_a_whole_number_is_exact_as_far_as_kubernetes_keeps_it():
    text = b"[9223372036854775807, 9223372036854775808, 1234567890123456789.0]"
    assert kubeyaml.load_all(text) == [[9223372036854775807, 9223372036854776000, 1234567890123456800]]


def test_a_last_line_counts_as_ended():
    text = "kind: ConfigMap\ndata: |\n  text"
    assert kubeyaml.load_all(text.encode()) == manifests.Document(text).bodies()
    assert manifests.Document(text).bodies() == [{"kind": "ConfigMap", "data": "text\n"}]


@pytest.mark.parametrize(
    "text",
    [
        "{apiVersion: v1, kind: Secret, metadata: {name: old, <<: {name: a}}}",
        "{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: ~, labels: &x {}, annotations: &x {}}}",
        "{apiVersion: v1, kind: Secret, metadata: {name: !!binary YQ==}}",
        "{apiVersion: v1, kind: SecretList, items: [{metadata: {name: a}}]}",
        "{apiVersion: v1, kind: Secret, metadata: {name: a}}\n...\nignored: [",
    ],
)
def test_an_object_is_known_by_the_name_that_kubernetes_reads(text):
    document = manifests.Document(text)
    assert document.refs() == [Ref.of(body) for body in document.bodies()] == [Ref("v1", "Secret", "", "a")]


def test_the_items_of_a_typed_list_take_its_kind():
    content = b"{apiVersion: v1, kind: SecretList, items: [{metadata: {name: a}}]}"
    assert list(map(Ref.of, plain.objects_in("list.yaml", content))) == [Ref("v1", "Secret", "", "a")]


def test_a_secret_is_learnt_as_it_is_stored():
    assert "hidden" in manifests.Document("{kind: Secret, stringData: {a: !!binary aGlkZGVu}}").secrets()


def test_only_a_whole_document_is_a_hook():
    hook = "{kind: Pod, metadata: {name: a, annotations: {helm.sh/hook: 'Pre-Install, test'}}}"
    assert manifests.Document(hook).hook_events == {"pre-install", "test"}
    assert not manifests.Document(f"{{kind: List, items: [{hook}]}}").is_hook
