"""A release whose record names an API version that the cluster has since dropped."""

from tests.support import charts
from tests.support.waiting import eventually


def test_the_next_upgrade_takes_the_object_over_under_its_new_version(api, controller, bundle):
    group = f"{bundle.name}.example.com"

    def serve(*served):
        versions = [
            {
                "name": each,
                "served": each in served,
                "storage": each == "v2",
                "schema": {"openAPIV3Schema": {"type": "object"}},
            }
            for each in ("v1", "v2")
        ]
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": versions,
        }
        api.apply({"kind": "CustomResourceDefinition", "metadata": {"name": f"things.{group}"}, "spec": spec})
        eventually(lambda: all(api.request("GET", f"/apis/{group}/{v}").ok == (v in served) for v in ("v1", "v2")))

    def thing(version):
        return charts.chart(f"apiVersion: {group}/{version}\nkind: Thing\nmetadata: {{name: one}}\n")

    serve("v1", "v2")
    bundle.apply(thing("v1")).installed()
    uid = api.get("Thing", "one", bundle.namespace, f"{group}/v2")["metadata"]["uid"]
    serve("v2")
    bundle.apply(thing("v2")).installed()
    assert api.get("Thing", "one", bundle.namespace, f"{group}/v2")["metadata"]["uid"] == uid
