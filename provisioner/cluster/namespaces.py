"""The namespace that a bundle is installed into."""

import re
from typing import NamedTuple

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.cluster.client import METADATA_LIST, ApiError, Cluster

_BROKEN_GROUP = re.compile(r"conversion webhook|storage is \(re\)initializing|currently unable to handle the request")


class Termination(NamedTuple):
    cause: str  # Of the delay, in Kubernetes' words. "" if it has given none yet.
    is_only_a_broken_group: bool  # All that Kubernetes can see is gone.


async def termination(cluster: Cluster, name: str) -> Termination | None:
    """None unless it is being deleted. One broken API group keeps every namespace of the cluster from going."""
    path = f"/api/v1/namespaces/{name}"
    if not (namespace := await cluster.get(path)) or namespace["status"]["phase"] != "Terminating":
        return None
    rows = namespace["status"].get("conditions") or []
    causes = {row["type"]: row.get("message", "") for row in rows if row["status"] == "True"}
    are_groups = [
        kind == "NamespaceDeletionDiscoveryFailure"
        or (kind == "NamespaceDeletionContentFailure" and bool(_BROKEN_GROUP.search(message)))
        for kind, message in causes.items()
    ]
    is_empty = (
        bool(causes) and all(are_groups) and not await cluster.items(f"{path}/pods", accept=METADATA_LIST, limit="1")
    )
    return Termination("; ".join(causes.values()), is_empty)


async def phase(cluster: Cluster, name: str) -> str | None:
    namespace = await cluster.get(f"/api/v1/namespaces/{name}")
    return str(namespace["status"]["phase"]) if namespace else None


async def require(cluster: Cluster, name: str, creator: Cluster | None, body: Object | None = None) -> None:
    """With a `creator`, a missing namespace is made with that one's rights."""
    found = await phase(cluster, name)
    if found == "Terminating":
        raise ProvisionerError(f'spec.installNamespace: the namespace "{name}" is being deleted.')
    if found:
        return
    if not creator:
        raise ProvisionerError(
            f'spec.installNamespace: the namespace "{name}" does not exist; create it, or set spec.createNamespace.'
        )
    try:
        await creator.request("POST", "/api/v1/namespaces", body or {"metadata": {"name": name}})
    except ApiError as error:
        if error.code != 409:
            raise
