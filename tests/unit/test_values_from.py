"""The reading of `valuesFrom`, with answers and specs that a sound API server with our CRD never gives."""

import asyncio
import base64

import pytest

from provisioner.api.errors import ProvisionerError
from provisioner.api.spec import Config, Named, ValuesReference
from provisioner.cluster.client import ApiError, Cluster
from provisioner.sources import values
from provisioner.sources.context import Context

DB = {"secret": {"name": "db", "namespace": "shop"}}
MISSING = ApiError(404, 'secrets "db" not found')


class OneAnswer(Cluster):
    def __init__(self, answer):
        self.answer = answer
        self.paths = []

    async def request(self, method, path, **_):
        self.paths.append(path)
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


def holding(**data):
    return OneAnswer({"kind": "Secret", "data": {key: base64.b64encode(value).decode() for key, value in data.items()}})


def collect(cluster, *entries):
    config = Config.model_validate({"valuesFrom": entries})
    return asyncio.run(values.collect(config, Context(None, "system", None, None), values.Home("shop", cluster)))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"secret": {"name": "db", "namespace": "other"}}, 'the namespace "other" is not spec.installNamespace'),
        ({"configMap": {"name": "db", "namespace": "system"}}, 'the namespace "system" is not spec.installNamespace'),
        ({"secret": {"name": "shop/db"}}, 'no Secret can be named "shop/db"'),
        (DB | {"targetPath": "hosts[0]"}, "targetPath cannot name an item of a list"),
    ],
)
def test_a_bad_entry_is_refused_before_anything_is_read_even_if_optional(entry, cause):
    cluster = OneAnswer(MISSING)
    with pytest.raises(ProvisionerError, match=rf"valuesFrom\[1\]: {cause}"):
        collect(cluster, DB, entry | {"optional": True})
    assert cluster.paths == []


@pytest.mark.parametrize(
    "answer", [ApiError(503, "away"), ApiError(0, "no route"), ApiError(404, "404 page not found"), {"message": "hi"}]
)
def test_an_outage_is_not_taken_for_the_absence_of_an_optional_object(answer):
    assert collect(OneAnswer(MISSING), DB | {"optional": True}).layers == []
    with pytest.raises(ApiError) as raised:
        collect(OneAnswer(answer), DB | {"optional": True})
    assert raised.value.transient


def test_an_object_is_read_once_for_all_its_keys():
    cluster = holding(user=b"app", password=b"sesame")
    found = collect(cluster, *(DB | {"key": key, "targetPath": key} for key in ("user", "password")))
    assert [layer.texts() for layer in found.layers] == [{"app"}, {"sesame"}]
    assert cluster.paths == ["/api/v1/namespaces/shop/secrets/db"]


def test_a_value_for_a_target_path_is_utf_8_and_nothing_else():
    entry = DB | {"key": "text", "targetPath": "text", "optional": True}
    for text in ("\ufeffmarked", "a\0b\0"):  # A reader of YAML would drop the mark, and take the second for UTF-16.
        assert collect(holding(text=text.encode()), entry).layers[0].texts() == {text}
    with pytest.raises(ProvisionerError, match=r'the key text of the Secret "db" is not UTF-8 text; .* base64'):
        collect(holding(text="grüß".encode("latin-1")), entry)


@pytest.mark.parametrize(
    ("entries", "advice"),
    [
        ([{"key": "pasword"}], ["did you mean password?"]),
        ([{"targetPath": "db.password"}], ["set `key` to the one that belongs at targetPath."]),
        ([{"key": "token"}], []),
        ([{"key": "passwords"}, {"key": "password"}], []),
    ],
)
def test_a_skipped_key_is_a_warning_only_if_it_looks_like_a_mistake(entries, advice):
    found = collect(holding(password=b"a: b"), *(DB | entry | {"optional": True} for entry in entries))
    assert [line.rpartition("; ")[2] for line in found.warnings] == advice
    assert [line.rpartition("; ")[2] for line in found.skipped] == ["it has password."]


def test_a_program_may_still_build_an_entry_from_a_name():
    entry = ValuesReference(secret=Named(name="db"))
    assert (entry.reference, entry.namespace) == (("Secret", "db"), "")
