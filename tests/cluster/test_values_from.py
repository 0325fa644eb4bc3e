"""`spec.config.valuesFrom`."""

from tests.support.charts import CONFIG, SERVICE, chart
from tests.support.waiting import eventually

NOTES = "{{ .Values.greeting }} {{ .Values.colour }} {{ .Values.size }}"


def provide(bundle, kind, text, key="values.yaml"):
    metadata = {"name": bundle.name, "namespace": "rukpak-system"}
    bundle.api.apply({"kind": kind, "metadata": metadata, "stringData" if kind == "Secret" else "data": {key: text}})


def test_layers_apply_in_order_are_watched_and_secret_ones_are_redacted(bundle, controller):
    references = [{"configMap": {"name": bundle.name}, "key": "common"}, {"secret": {"name": bundle.name}}]
    bundle.apply(chart(CONFIG, SERVICE, notes=NOTES), config={"valuesFrom": references, "values": "size: large"})
    bundle.wait("Ready", "False", saying=f'valuesFrom[0]: the ConfigMap "{bundle.name}" does not exist')
    provide(bundle, "ConfigMap", "", key="other")
    bundle.wait("Ready", "False", saying="has no key common; it has other")
    provide(bundle, "ConfigMap", "{greeting: public, colour: green, size: small}", key="common")
    provide(bundle, "Secret", "greeting: first-secret")
    bundle.installed(revision=1)
    assert (bundle.greeting(), bundle.wait("ReleaseNotes")) == ("first-secret", "[redacted] green large")

    provide(bundle, "Secret", "greeting: second-secret")
    bundle.installed(revision=2)
    assert bundle.greeting() == "second-secret"

    # After this restart the deployed notes hold a value that is in no Secret any more.
    controller.stop()
    provide(bundle, "Secret", "greeting: 'third-secret\n  broken: [")
    controller.restart()
    bundle.wait("Ready", "False", "UpgradeFailed", "spec.config.valuesFrom[1] is not valid YAML at line")
    assert eventually(lambda: bundle.condition("ReleaseNotes"))["message"] == "[redacted] green large"
    assert not any(f"{each}-secret" in bundle.everything_said(controller) for each in ("first", "second", "third"))
