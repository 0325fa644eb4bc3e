"""Which changes to a CRD take something from its other users."""

import pytest

from provisioner.api import crd_safety
from tests.support import kinds


def definition(field, *more, **version):
    schema = {"type": "object", "properties": {"list": {"type": "array", "items": {"type": "string", **field}}}}
    return kinds.definition("example.com", kinds.version(schema=schema, **version), *more)


@pytest.mark.parametrize(
    ("wide", "narrow", "saying"),
    [
        ({"enum": ["old", "new"]}, {"enum": ["old"]}, '.list[*] no longer allows "new"'),
        ({}, {"enum": ["old"]}, "no longer allows any value"),
        ({"maxLength": 9}, {"maxLength": 8}, "maxLength"),
        ({}, {"minimum": 0}, "minimum"),
        ({}, {"pattern": "^a"}, "pattern"),
        ({}, {"x-kubernetes-validations": [{"rule": "self != ''"}]}, "x-kubernetes-validations"),
        ({"nullable": True}, {}, "nullable"),
        ({"default": "a"}, {}, "default"),
    ],
)
def test_narrowing_is_named_and_widening_is_not(wide, narrow, saying):
    [found] = crd_safety.narrowings(definition(wide), definition(narrow))
    assert saying in found
    assert list(crd_safety.narrowings(definition(narrow), definition({**wide, "description": "Other words."}))) == []


def test_a_version_or_a_subresource_that_goes_is_named():
    live = definition({}, kinds.version("v2", storage=False))
    assert list(crd_safety.narrowings(live, definition({}, subresources={}))) == [
        "in v1, the subresource status is removed",
        "the version v2 is no longer served",
    ]
