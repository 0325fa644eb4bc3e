"""CRDs on upgrade, and the preflight that guards their stored objects."""

import pytest
import yaml

from tests.support import kinds
from tests.support.charts import CONFIG, chart, tgz


def crd(bundle, *fields, required=(), name="v1", prefix="", **options):
    spec = {"type": "object", "properties": {each: {"type": "string"} for each in fields}, "required": list(required)}
    version = kinds.version(name, {"type": "object", "properties": {"spec": spec}})
    return yaml.safe_dump(kinds.definition(f"{prefix}{bundle.name}.example.com", version, **options))


def fields(bundle, prefix=""):
    live = bundle.get("CustomResourceDefinition", f"toys.{prefix}{bundle.name}.example.com")
    return live and sorted(live["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"])


def test_crds_are_added_and_updated_on_upgrade_also_those_of_enabled_subcharts(bundle, either_helm):
    def with_crds(*names):
        subchart = tgz(
            {"Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0", "crds/a.yaml": crd(bundle, "s", prefix="sub.")},
            "sub/",
        )
        files = chart(
            CONFIG,
            kinds.toy(f"{bundle.name}.example.com/v1"),
            files={
                "crds/a.yaml": crd(bundle, *names),
                "charts/sub-1.0.0.tgz": subchart,
                "crds/kustomization.yaml": "resources: []",
                ".helmignore": "*.md\ncrds/kust*.yaml",
            },
        )
        files["Chart.yaml"] += "dependencies: [{name: sub, version: 1.0.0, condition: sub.enabled}]"
        return files

    bundle.apply(chart(CONFIG)).installed()
    bundle.apply(with_crds("a"), "sub: {enabled: false}").installed(revision=2)
    assert (fields(bundle), fields(bundle, "sub.")) == (["a"], None)
    bundle.apply(with_crds("a", "b"), "sub: {enabled: true}").installed(revision=3)
    assert (fields(bundle), fields(bundle, "sub.")) == (["a", "b"], ["s"])
    bundle.delete().gone()
    assert fields(bundle) == ["a", "b"]


@pytest.mark.parametrize("place", ["crds/a.yaml", "templates/a.yaml"])
def test_an_unsafe_change_is_refused_by_name_before_anything_is_applied(bundle, controller, place):
    bundle.apply(chart(CONFIG, files={place: crd(bundle, "a", "b")})).installed()
    for changed, cause in (
        (crd(bundle, "a"), "in v1, the field .spec.b is removed"),
        (crd(bundle, "a", "b", name="v2"), "the stored version v1 is removed"),
        (crd(bundle, "a", "b", scope="Cluster"), "the scope changes from Namespaced to Cluster"),
        (crd(bundle, "a", "b", "c", required=["c"]), "the field .spec.c is newly required"),
    ):
        bundle.apply(chart(CONFIG, files={place: changed}), "greeting: new")
        bundle.wait("Ready", "False", "UpgradeFailed", [f"toys.{bundle.name}.example.com", cause])
        assert (fields(bundle), bundle.greeting(), bundle.revisions()) == (["a", "b"], "hello", {1: "deployed"})
    bundle.apply(
        chart(CONFIG, files={place: crd(bundle, "a")}), preflight={"crdUpgradeSafety": {"disabled": True}}
    ).installed()
    assert fields(bundle) == ["a"]


def test_a_crd_with_objects_is_not_deleted_by_an_upgrade(api, bundle, controller):
    bundle.apply(chart(CONFIG, crd(bundle, "a"))).wait("Ready")
    api.kubectl("apply", "-n", bundle.namespace, "-f", "-", stdin=kinds.toy(f"{bundle.name}.example.com/v1"))
    bundle.apply(chart(CONFIG), prune={"data": "Delete"}).wait("Ready")
    assert bundle.status()["leftovers"]["kept"] == [f"CustomResourceDefinition toys.{bundle.name}.example.com"]
    bundle.apply(chart(CONFIG, files={"crds/moved.yaml": crd(bundle, "a")})).installed(revision=3)
    assert api.get("Toy", "one", bundle.namespace, f"{bundle.name}.example.com/v1")


def test_a_values_schema_cannot_read_the_controllers_files(bundle, controller, tmp_path):
    (tmp_path / "private.json").write_text('{"const": "private"}')
    for target in (f"file://{tmp_path}/private.json", f"{tmp_path}/private.json"):
        bundle.apply(chart(CONFIG, files={"values.schema.json": f'{{"$ref": "{target}"}}'}))
        bundle.wait("HasValidBundle", "False", saying="$ref points to the file")
