"""The CRDs are made from the types."""

from typing import Annotated

from provisioner.api.model import Model, Named, with_name
from provisioner.api.schema import Rule, Schema, schema_of


class Example(Model):
    strict: Annotated[Named, with_name(max_length=3)]
    loose: Named = Named(name="default")
    node_labels: Annotated[dict[str, str], Schema("Labels.", max_properties=1), Rule("'a' in self", "add a")]


def test_limits_on_one_use_of_a_type_leave_its_other_uses_alone():
    fields = schema_of(Example)["properties"]
    assert (fields["strict"]["required"], fields["strict"]["properties"]["name"]["maxLength"]) == (["name"], 3)
    assert fields["loose"] == {"type": "object", "properties": {"name": {"type": "string", "maxLength": 253}}}


def test_a_field_has_its_description_limits_and_rules_but_no_default():
    assert schema_of(Example)["properties"]["nodeLabels"] == {
        "description": "Labels.",
        "type": "object",
        "additionalProperties": {"type": "string"},
        "maxProperties": 1,
        "x-kubernetes-validations": [{"rule": "'a' in self", "message": "add a"}],
    }


def test_the_types_read_what_only_the_crd_refuses():
    example = Example.model_validate({"strict": {"name": "too-long"}, "nodeLabels": {"b": "", "c": ""}})
    assert (example.strict.name, len(example.node_labels)) == ("too-long", 2)
