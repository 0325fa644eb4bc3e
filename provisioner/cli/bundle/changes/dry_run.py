"""A BundleDeployment or a BundleSet as the API server would store it after `kubectl apply`."""

import json
import re
from contextlib import suppress

from provisioner.api.names import COLLECTION, Object
from provisioner.api.names import LAST_APPLIED as LAST_APPLIED
from provisioner.cluster.client import MERGE_PATCH, ApiError, Cluster

_QUERY = {"dryRun": "All", "fieldValidation": "Strict"}
# For an unknown field, the server quotes the whole patched object, values and status included.
_QUOTED_OBJECT = re.compile(r'^.*?patch: Invalid value: "(?:[^"\\]|\\.)*": ')
_SET_BY_THE_SERVER = {"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "namespace"}


async def apply(cluster: Cluster, manifest: Object, live: Object | None, collection: str = COLLECTION) -> Object:
    """A field that the file lacks is removed only if the last apply set it."""
    wanted = _writable(manifest)
    if live is None:
        return await cluster.request("POST", collection, wanted, query=_QUERY)
    patch = with_removals(_last_applied(live) or _applied_server_side(live), wanted)
    path = f"{collection}/{live['metadata']['name']}"
    try:
        return await cluster.request("PATCH", path, patch, query=_QUERY, content_type=MERGE_PATCH)
    except ApiError as error:
        raise ApiError(error.code, _QUOTED_OBJECT.sub("", str(error))) from None


def with_removals(previous: Object, wanted: Object) -> Object:
    """kubectl's merge patch: what was applied last time and is no longer wanted goes, and others' fields stay."""
    patch: Object = dict.fromkeys(previous.keys() - wanted.keys())
    for key, value in wanted.items():
        nested = isinstance(value, dict) and isinstance(previous.get(key), dict)
        patch[key] = with_removals(previous[key], value) if nested else value
    return patch


def _writable(manifest: Object) -> Object:
    """A file may come from `kubectl get -o yaml`."""
    metadata = {key: value for key, value in manifest["metadata"].items() if key not in _SET_BY_THE_SERVER}
    metadata["annotations"] = metadata.get("annotations") or {}  # kubectl keeps its own there, so never removes all.
    return {**{key: value for key, value in manifest.items() if key != "status"}, "metadata": metadata}


def _last_applied(live: Object) -> Object | None:
    with suppress(KeyError, TypeError, ValueError):
        return _writable(json.loads(live["metadata"]["annotations"][LAST_APPLIED]))
    return None


def _applied_server_side(live: Object) -> Object:
    """The fields, without their values, of the manager that applied the source, or a set's bundles."""

    def fields(owned: Object) -> Object:
        return {key.removeprefix("f:"): fields(below) for key, below in owned.items() if key.startswith("f:")}

    for entry in live["metadata"].get("managedFields", []):
        in_the_spec = entry.get("fieldsV1", {}).get("f:spec", {})
        if entry["operation"] == "Apply" and {"f:source", "f:bundles"} & set(in_the_spec):
            return fields(entry["fieldsV1"])
    return {}
