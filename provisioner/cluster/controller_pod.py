"""What the controller's pod says: its image, which built-in charts default to, and its account."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.verdict import first_true

SELECTOR = "app.kubernetes.io/name=bundle-provisioner"

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class ControllerPod:
    """Empty for a controller that runs outside the cluster."""

    image: str = ""
    account: Ref | None = None

    @classmethod
    def of(cls, pod: Object) -> "ControllerPod":
        spec = pod["spec"]
        images = {container["name"]: container["image"] for container in spec["containers"]}
        account = Ref("v1", "ServiceAccount", pod["metadata"]["namespace"], spec.get("serviceAccountName", "default"))
        return cls(images.get("controller") or spec["containers"][0]["image"], account)


async def own(cluster: Cluster) -> ControllerPod:
    """The pod itself is asked, since a kustomization or a webhook may have changed the image."""
    if (name := os.environ.get("POD_NAME")) and _OWN_NAMESPACE.exists():
        try:
            if pod := await cluster.get(f"{_pods(_OWN_NAMESPACE.read_text())}/{quote(name, safe='')}"):
                return ControllerPod.of(pod)
        except ApiError as error:
            if error.code != 403:  # It has been given narrow rights, or serves another cluster.
                raise
    return ControllerPod()


async def working(cluster: Cluster, system_namespace: str) -> ControllerPod:
    """For the command line: the oldest ready pod, which is the one that works while a rollout is stuck."""
    with suppress(ApiError):
        pods = await cluster.items(_pods(system_namespace), labelSelector=SELECTOR)
        if ready := list(filter(_is_ready, pods)):
            return ControllerPod.of(min(ready, key=lambda pod: pod["metadata"]["creationTimestamp"]))
    return ControllerPod()


def _pods(namespace: str) -> str:
    return f"/api/v1/namespaces/{quote(namespace.strip(), safe='')}/pods"


def _is_ready(pod: Object) -> bool:
    return bool(first_true(pod["status"], "Ready")) and "deletionTimestamp" not in pod["metadata"]
