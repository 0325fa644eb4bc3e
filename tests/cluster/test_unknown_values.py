"""The warning about a values key that the chart does not know."""

from tests.support.charts import CONFIG, chart
from tests.support.waiting import eventually

CHART = chart(CONFIG + "# {{ toJson .Values.resources }}", files={"values.yaml": "resources: {}"})


def test_a_misspelt_key_is_a_warning_until_it_is_corrected(bundle, controller):
    metadata = {"name": bundle.name, "namespace": "rukpak-system"}
    bundle.api.apply({"kind": "Secret", "metadata": metadata, "stringData": {"values.yaml": "greting: Xq7LRt9K"}})
    values = {"resouces": {"limits": {"cpu": 1}}}
    bundle.apply(CHART, config={"valuesFrom": [{"secret": {"name": bundle.name}}], "values": values})
    bundle.wait("Ready", saying="2 warnings")
    assert sorted(bundle.wait("Warning").splitlines()) == [
        "spec.config.values: the chart does not know the key `resouces`; did you mean `resources`?",
        "spec.config.valuesFrom[0]: the chart does not know the key `greting`; did you mean `greeting`?",
    ]
    assert "Xq7LRt9K" not in bundle.everything_said(controller)

    bundle.apply(config={"values": {"resources": values["resouces"]}})
    eventually(lambda: bundle.condition("Warning") is None)
