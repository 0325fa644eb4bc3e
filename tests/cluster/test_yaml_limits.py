"""YAML past a limit is refused with the limit's name and the file's, and the bundle heals when it is mended."""

import json
import re

import pytest

from provisioner.api.names import COLLECTION, SYSTEM_NAMESPACE
from tests.support.charts import CONFIG, chart
from tests.support.waiting import eventually
from tests.support.yaml_forms import nested_aliases

ALIASES = "over the limit of 100 times"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n"


def test_nested_aliases_in_chart_yaml(bundle, controller):
    files = chart(CONFIG)
    files["Chart.yaml"] += nested_aliases() + "appVersion: *a8\n"
    bundle.apply(files).wait("HasValidBundle", "False", "BundleLoadFailed", ["Chart.yaml", ALIASES])
    bundle.apply(chart(CONFIG)).wait("Ready")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (nested_aliases(indent="  "), "aliasing"),  # Helm's own parser comes first.
        ('  a: &a {{ repeat 500000 "x" }}\n{{ range until 90 }}  k{{ . }}: *a\n{{ end }}', "limit of 32 MiB"),
        ('  a: {{ repeat 3000 "[" }}{{ repeat 3000 "]" }}', "limit of 200 levels"),
    ],
    ids=["nested aliases", "a long aliased text", "nesting"],
)
def test_a_rendered_secret(bundle, controller, data, cause):
    bundle.apply(chart(SECRET + data)).wait("Installed", "False", "InstallFailed", ["app/templates/0.yaml", cause])
    assert bundle.revisions() == {}
    bundle.apply(chart(CONFIG)).wait("Ready")


@pytest.mark.parametrize(("kind", "field"), [("Secret", "secret"), ("ConfigMap", "configMap")])
def test_nested_aliases_in_values_from(api, bundle, controller, kind, field):
    def provide(text):
        metadata, key = (
            {"name": bundle.name, "namespace": SYSTEM_NAMESPACE},
            "stringData" if kind == "Secret" else "data",
        )
        api.apply({"kind": kind, "metadata": metadata, key: {"values.yaml": text}})

    provide(nested_aliases())
    bundle.apply(chart(CONFIG), config={"valuesFrom": [{field: {"name": bundle.name}}]})
    bundle.wait("Ready", "False", "InstallFailed", ["spec.config.valuesFrom[0]", ALIASES])
    provide("a: &a mended\ngreeting: *a")
    bundle.wait("Ready")
    assert bundle.greeting() == "mended"


def test_values_that_are_too_deep_for_python_stop_no_other_bundle(api, new_bundle, controller):
    deep = new_bundle().apply(chart(CONFIG), values={})
    deep.wait("Ready")
    path = f"{COLLECTION}/{deep.name}"

    def nest(levels):
        """As text, because the tests' own client could not write or read it either."""
        text = json.dumps(deep.define(values={"a": "here"}).manifest())
        text = text.replace('"here"', '{"a":' * levels + "1" + "}" * levels)
        headers, query = {"Content-Type": "application/apply-patch+yaml"}, {"fieldManager": "tests", "force": "true"}
        assert api._session.patch(api.server + path, text, headers=headers, params=query).ok

    def is_refused():
        text = api.request("GET", path).text
        generation = re.search(r'"generation":(\d+)', text)[1]
        assert "limit of 200 levels" in text and f'"observedGeneration":{generation},"reason":"UpgradeFailed"' in text
        return True

    try:
        for levels in (690, 950, 3000):
            nest(levels)
            eventually(is_refused)
        controller.restart()
        new_bundle().apply(chart(CONFIG)).wait("Ready")
    finally:
        deep.apply(values={})
    deep.wait("Ready")
