"""Changing installed objects under a chosen field manager, and seeing what repair makes of it."""

PERSON = "kubectl-edit"


def change(bundle, manager, kind, name, patch, subresource="", api_version=None):
    """A list is a JSON patch, and a mapping a merge patch."""
    path = bundle.api.path(kind, name, bundle.namespace, api_version) + (f"/{subresource}" if subresource else "")
    content_type = f"application/{'json' if isinstance(patch, list) else 'merge'}-patch+json"
    response = bundle.api.request("PATCH", path, patch, content_type, fieldManager=manager)
    assert response.ok, response.text
    return response.json()


def put(pointer, value):
    return {"op": "add", "path": pointer, "value": value}


def remove(pointer):
    return {"op": "remove", "path": pointer}


def recheck(bundle):
    """A new generation makes no revision, but every object is compared again before it is Ready."""
    bundle.apply(interval=f"{bundle.body()['metadata']['generation'] + 60}m").wait("Ready")


def repairs(bundle):
    return [event["message"] for event in bundle.events() if event["reason"] == "DriftRepaired"]


def managers_of(body, key):
    return {entry["manager"] for entry in body["metadata"]["managedFields"] if f"'f:{key}'" in str(entry["fieldsV1"])}
