"""Custom kinds for tests."""

from tests.support.waiting import eventually

ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def version(name="v1", schema=ANYTHING, **fields):
    return {
        "name": name,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}},
        **fields,
    }


def definition(group, *versions, scope="Namespaced"):
    """The kind Toy."""
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": "Toy", "plural": "toys"},
        "versions": list(versions) or [version()],
    }
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return {**head, "metadata": {"name": f"toys.{group}"}, "spec": spec}


def define(api, bundle, *versions):
    """Return the group, which is the bundle's own."""
    group = f"{bundle.name}.example.com"
    for each in api.apply(definition(group, *versions))["spec"]["versions"]:
        eventually(lambda each=each: api.request("GET", f"/apis/{group}/{each['name']}").ok == each["served"])
    return group


def toy(api_version):
    return f"apiVersion: {api_version}\nkind: Toy\nmetadata: {{name: one}}\n"
