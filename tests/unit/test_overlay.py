"""Adding fields to the JSON that Helm sends."""

import json
import random

import pytest

from provisioner.api import kubeyaml, yaml_nodes
from provisioner.api.fields import MISSING
from provisioner.helm.gateway.overlay import edited, overlaid

LABEL = {"metadata": {"labels": {"ours": "yes"}}}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{}", '{"metadata":{"labels":{"ours":"yes"}}}'),
        ('{"metadata":{"labels":null}}\n', '{"metadata":{"labels":{"ours":"yes"}}}'),
        ('{"metadata":{"labels":{"a":"b","ours":null}}}', '{"metadata":{"labels":{"a":"b","ours":"yes"}}}'),
        ('{"metadata":{"labels":["wrong"]}}', '{"metadata":{"labels":["wrong"]}}'),
        ('{"a":{"metadata":{}},"metadata":{}}', '{"a":{"metadata":{}},"metadata":{"labels":{"ours":"yes"}}}'),
    ],
)
def test_the_label_goes_into_the_objects_own_metadata(before, after):
    assert overlaid(before, LABEL) == after


def test_every_other_value_keeps_its_spelling():
    data = '"data":{"a":1e+21,"b":1.0,"c":"\\u003c\\u2028\x85\x7f🎉}\\",:","d":100000000000000000000}'
    assert overlaid(f"{{{data}}}", LABEL).startswith(f"{{{data},")


def test_it_agrees_with_a_merge_of_the_parsed_objects():
    rng = random.Random(1)

    def value(depth):
        if depth and rng.random() < 0.6:
            return {
                rng.choice(["metadata", "labels", "ours", '"}', "é"]): value(depth - 1) for _ in range(rng.randrange(4))
            }
        return rng.choice([None, 1.5, "a,:}", [{"metadata": 1}], True, ""])

    def merged(base, top):
        base = {} if base is None else base
        if not isinstance(base, dict):
            return base
        return base | {key: merged(base.get(key), new) if isinstance(new, dict) else new for key, new in top.items()}

    for _ in range(2000):
        body = value(4)
        text = json.dumps(body, indent=rng.choice([None, 1]), ensure_ascii=rng.random() < 0.5)
        assert json.loads(overlaid(text, LABEL)) == merged(body, LABEL)


def test_an_edit_changes_only_its_own_place():
    before = '{"a":1.0,"list":[{"x":"","y":1e+21},{"x":"]"}],"data":{"gone":null,"\\u003c":"\x85"}}\n'
    edits = {("list", 0, "x"): "new", ("data", "gone"): MISSING, ("absent", "key"): MISSING}
    assert edited(before, edits) == '{"a":1.0,"list":[{"x":"new","y":1e+21},{"x":"]"}],"data":{"\\u003c":"\x85"}}'


def test_a_new_value_reads_the_same_as_json_and_as_yaml():
    value = {"text": "a\x85b\u2028\x7f\n\ufeff é 🎉"}
    text = edited('{"a":""}', {("a",): value})
    assert json.loads(text) == kubeyaml.convert(yaml_nodes.first(text)) == {"a": value}
