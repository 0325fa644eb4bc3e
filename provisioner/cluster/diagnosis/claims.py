"""Which pods use which volume claims."""

from collections.abc import Sequence
from urllib.parse import quote

from provisioner.api.names import Object
from provisioner.cluster.diagnosis.reader import Reader

_SELECTED_NODE = "volume.kubernetes.io/selected-node"


def names_in(pod: Object) -> set[str]:
    volumes = pod["spec"].get("volumes") or []
    named = {volume["persistentVolumeClaim"]["claimName"] for volume in volumes if "persistentVolumeClaim" in volume}
    return named | {f"{pod['metadata']['name']}-{volume['name']}" for volume in volumes if "ephemeral" in volume}


async def awaits_first_pod(claim: Object, events: Sequence[Object], reader: Reader, classes: Reader) -> bool:
    """Whether it is unbound only because its class binds for a pod, and there is none. `classes` reads the class."""
    metadata, spec = claim["metadata"], claim["spec"]
    is_asked_for = spec.get("volumeName") or _SELECTED_NODE in metadata.get("annotations", {})
    if is_asked_for or "deletionTimestamp" in metadata or not (name := spec.get("storageClassName")):
        return False
    last_reason = events[-1]["reason"] if events else ""
    if last_reason != "WaitForFirstConsumer":
        found = await classes.get(f"/apis/storage.k8s.io/v1/storageclasses/{quote(name, safe='')}") or {}
        if found.get("volumeBindingMode") != "WaitForFirstConsumer":
            return False
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods"
    pods = await reader.items(path, fieldSelector="status.phase=Pending")  # No pod starts before its claims are bound.
    if reader.is_forbidden(path):
        return last_reason != "WaitForPodScheduled"
    return not any(metadata["name"] in names_in(pod) for pod in pods if "deletionTimestamp" not in pod["metadata"])
