"""`spec.config.valuesFrom`."""

import json

from provisioner.api.names import COLLECTION, SYSTEM_NAMESPACE
from provisioner.api.values import inline_layers
from tests.support import target_paths
from tests.support.charts import CONFIG, SERVICE, chart
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

NOTES = "{{ .Values.greeting }} {{ .Values.colour }} {{ .Values.size }}"
AWKWARD = '007,{a,b} "true" \\ grüß 🙂\nsecond: line-of-it\n'


def provide(bundle, kind, text, key="values.yaml", namespace=SYSTEM_NAMESPACE):
    metadata = {"name": bundle.name, "namespace": namespace}
    bundle.api.apply({"kind": kind, "metadata": metadata, "stringData" if kind == "Secret" else "data": {key: text}})


def own(bundle, member="secret", **fields):
    return {member: {"name": bundle.name, "namespace": bundle.namespace}, **fields}


def last_trigger(bundle):
    return bundle.status()["history"][0]["trigger"]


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


def test_the_crd_refuses_a_foreign_namespace_and_a_bad_path(api, new_bundle):
    bundle = new_bundle(make_namespace=False).define(chart(CONFIG))

    def refusal(entry):
        manifest = bundle.define(config={"valuesFrom": [own(bundle), entry]}).manifest()
        response = api.request("POST", COLLECTION, manifest, dryRun="All", fieldValidation="Strict")
        return "" if response.ok else response.json()["message"]

    for member in ("secret", "configMap"):
        assert refusal(own(bundle, member, optional=True)) == ""
        for namespace in ("other", SYSTEM_NAMESPACE):
            assert "must equal installNamespace" in refusal({member: {"name": "db", "namespace": namespace}})
    for path in target_paths.GOOD:
        assert refusal(own(bundle, targetPath=path)) == ""
    for path, advice in target_paths.BAD.items():
        assert advice in refusal(own(bundle, targetPath=path)), path


def test_a_secret_in_a_namespace_that_is_yet_to_be_created_fills_one_path_and_is_followed(api, new_bundle, controller):
    bundle = new_bundle(make_namespace=False)
    entries = [
        {"configMap": {"name": bundle.name}},
        own(bundle, key="word", targetPath="greeting"),
        own(bundle, key="word", targetPath="size"),
    ]
    provide(bundle, "ConfigMap", "{greeting: public, colour: green}")
    provide(bundle, "Secret", "from the system namespace", key="word")
    bundle.apply(chart(CONFIG, notes=NOTES), config={"valuesFrom": entries, "values": "size: large"})
    bundle.wait("Ready", "False", saying="does not exist; create it, or set spec.createNamespace")
    bundle.apply(createNamespace=True)
    bundle.wait("Ready", "False", saying=f'Secret "{bundle.name}" does not exist in the namespace {bundle.namespace}')
    provide(bundle, "Secret", AWKWARD, "word", bundle.namespace)
    bundle.installed(revision=1)
    assert (bundle.greeting(), bundle.wait("ReleaseNotes").split()) == (AWKWARD, ["[redacted]", "green", "large"])

    provide(bundle, "Secret", "second-secret", "word", bundle.namespace)
    bundle.installed(revision=2)
    assert (bundle.greeting(), last_trigger(bundle)) == ("second-secret", f"Secret {bundle.name}/{bundle.name} changed")

    bundle.apply(suspend=True).wait("Ready", "False", "Suspended")
    provide(bundle, "Secret", "third-secret", "word", bundle.namespace)
    diff = Plugin(api.sandbox)("diff", "-f", "-", stdin=json.dumps(bundle.manifest()), code=1).stdout
    assert "greeting" in diff and bundle.greeting() == "second-secret"
    api.delete("Secret", bundle.name, bundle.namespace)
    bundle.apply(suspend=False).wait("Ready", "False", "UpgradeFailed", "valuesFrom[1]: the Secret")
    said = diff + bundle.everything_said(controller)
    assert not any(secret in said for secret in ("line-of-it", "second-secret", "third-secret"))
    bundle.delete().gone()
    assert bundle.revisions() == {}


def test_an_entry_with_a_namespace_is_read_as_the_account_even_in_the_system_namespace(api, new_bundle, controller):
    bundle = new_bundle(namespace=SYSTEM_NAMESPACE, make_namespace=False).restrict("services")
    provide(bundle, "ConfigMap", "bad: false")
    bundle.apply(chart(SERVICE), config={"valuesFrom": [{"configMap": {"name": bundle.name}}]}).installed(revision=1)
    bundle.apply(config={"valuesFrom": [own(bundle, "configMap", optional=True)]})
    account = f"system:serviceaccount:{SYSTEM_NAMESPACE}:deployer"
    bundle.wait("Ready", "False", "UpgradeFailed", ["valuesFrom[0]", account, 'cannot get resource "configmaps"'])
    bundle.restrict("services", "configmaps").wait("Ready", timeout=30)
    assert bundle.revisions() == {1: "deployed"}
    bundle.delete().gone()


def test_an_optional_entry_comes_and_goes_in_plain_sight(api, bundle, controller):
    entries = [own(bundle, "configMap", key="greeting", targetPath="greeting", optional=True)]
    skipped = f'Skipped the optional spec.config.valuesFrom[0]: the ConfigMap "{bundle.name}" does not exist'
    bundle.apply(chart(CONFIG, notes='{{ required "no greeting" .Values.greeting }}'), config={"valuesFrom": entries})
    bundle.wait("Installed", "False", saying=["no greeting", skipped])
    assert skipped in Plugin(api.sandbox)("diff", "-f", "-", stdin=json.dumps(bundle.manifest()), code=2).stderr
    bundle.apply(chart(CONFIG)).wait("Ready")
    assert skipped in bundle.installed(revision=1) and not bundle.condition("Warning")
    assert skipped in Plugin(api.sandbox)("status", bundle.name).stdout

    provide(bundle, "ConfigMap", "true", "greting", bundle.namespace)
    bundle.wait("Ready", saying="has no key greeting; it has greting; did you mean greting?")
    provide(bundle, "ConfigMap", "true", "greeting", bundle.namespace)
    assert "Skipped" not in bundle.installed(revision=2) and not bundle.condition("Warning")
    assert (bundle.greeting(), last_trigger(bundle)) == ("true", f"ConfigMap {bundle.name}/{bundle.name} changed")

    entries[0]["targetPath"] = "greting"
    bundle.apply().wait("Warning", saying="valuesFrom[0].targetPath: the chart does not know the key `greting`")
    bundle.installed(revision=3)
    assert last_trigger(bundle) == "spec.config.valuesFrom changed"
    api.delete("ConfigMap", bundle.name, bundle.namespace)
    assert skipped in bundle.installed(revision=4)


def test_a_dependency_may_bring_the_namespace_and_the_secret(api, new_bundle, controller):
    bundle, provider = new_bundle(make_namespace=False), new_bundle()
    config = {"valuesFrom": [own(bundle, key="word", targetPath="greeting")]}
    bundle.apply(chart(CONFIG), config=config, createNamespace=True, dependsOn=[{"name": provider.name}])
    bundle.wait("Ready", "False", "DependencyNotReady")
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": bundle.namespace}}
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": own(bundle)["secret"],
        "stringData": {"word": "given"},
    }
    provider.apply(chart(json.dumps(namespace), json.dumps(secret)))
    bundle.installed(revision=1)
    assert bundle.greeting() == "given"


def test_values_whose_last_line_fills_helms_buffer_exactly_are_not_dropped(bundle, controller):
    """Helm 4.2.0 loses such a line if no line break follows it."""
    for revision, padded in enumerate([lambda text: {"greeting": text}, lambda text: f"greeting: {text}"], 1):
        text = "x" * (4096 - len(inline_layers(padded(""))[0].text))
        bundle.apply(chart(CONFIG), padded(text)).installed(revision)
        assert bundle.greeting() == text
