"""Finding a release's objects by their labels, to wait for them. That is no ground for deleting one."""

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


async def find(
    cluster: Cluster, resources: Iterable[Resource], name: str, namespace: str, release: str = ""
) -> list[Leftover]:
    """The objects of these kinds that `helm uninstall` would delete, if its record listed them."""
    found = []
    for resource in resources:
        if not {"list", "delete"} <= resource.verbs:
            continue
        items = await _labelled(cluster, resource, name, namespace)
        for metadata in (item["metadata"] for item in items):
            if _is_removable(metadata, release or name, namespace):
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


async def _labelled(cluster: Cluster, resource: Resource, name: str, namespace: str) -> list[Object]:
    """An account may see only its own namespace. If it may not even see that, the refusal is raised."""
    paths = list(dict.fromkeys((resource.path(), resource.path(namespace))))
    for path in paths:
        try:
            return await cluster.items(path, accept=METADATA_LIST, labelSelector=f"{OWNER_NAME}={name}")
        except ApiError as error:
            if error.code != 404 and (error.code != 403 or path == paths[-1]):
                raise
    return []


def _is_removable(metadata: Object, name: str, namespace: str) -> bool:
    return (
        ownership.in_release({"metadata": metadata}, name, namespace)
        and not ownership.is_kept({"metadata": metadata})
        and "helm.sh/hook" not in metadata["annotations"]
        and not metadata.get("ownerReferences")  # Some controllers copy labels to what they create.
    )
