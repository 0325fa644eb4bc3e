"""Finding a release's objects without its record, by their labels."""

from collections.abc import Iterable
from dataclasses import dataclass

from provisioner.api import ownership
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME, Object
from provisioner.cluster.client import METADATA_LIST, ApiError, Cluster
from provisioner.cluster.discovery import Resource


@dataclass(frozen=True)
class Leftover:
    ref: Ref
    path: str
    uid: str
    deleting: bool
    finalizers: list[str]


async def find(cluster: Cluster, resources: Iterable[Resource], name: str, namespace: str) -> list[Leftover]:
    """The objects of these kinds that `helm uninstall` would delete, if its record listed them."""
    found = []
    for resource in resources:
        if not {"list", "delete"} <= resource.verbs:
            continue
        try:
            items = await cluster.items(resource.path(), accept=METADATA_LIST, labelSelector=f"{OWNER_NAME}={name}")
        except ApiError as error:
            if error.code != 404:
                raise
            continue
        for metadata in (each["metadata"] for each in items):
            if _is_removable(metadata, name, namespace):
                ref = Ref(resource.api_version, resource.kind, metadata.get("namespace", ""), metadata["name"])
                found.append(
                    Leftover(
                        ref,
                        resource.path(ref.namespace, ref.name),
                        metadata["uid"],
                        "deletionTimestamp" in metadata,
                        metadata.get("finalizers", []),
                    )
                )
    return found


def _is_removable(metadata: Object, name: str, namespace: str) -> bool:
    return (
        ownership.in_release({"metadata": metadata}, name, namespace)
        and not ownership.is_kept({"metadata": metadata})
        and not metadata.get("ownerReferences")  # Some controllers copy labels to what they create.
    )
