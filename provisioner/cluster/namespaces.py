"""The namespace that a bundle is installed into."""

from provisioner.api.errors import ProvisionerError
from provisioner.cluster.client import ApiError, Cluster


async def phase(cluster: Cluster, name: str) -> str | None:
    namespace = await cluster.get(f"/api/v1/namespaces/{name}")
    return str(namespace["status"]["phase"]) if namespace else None


async def require(cluster: Cluster, name: str, creator: Cluster | None) -> None:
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
        await creator.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    except ApiError as error:
        if error.code != 409:
            raise
