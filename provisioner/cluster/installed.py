"""Watches the objects that bundles have installed, and knows cheaply which of them may have drifted."""

from collections.abc import Callable
from functools import partial

from provisioner.api.manifests import Ref
from provisioner.api.names import KIND, OWNER_KIND, OWNER_NAME, Object
from provisioner.api.ownership import HELM_MANAGER
from provisioner.cluster.discovery import Resource
from provisioner.cluster.watch import Watches

_ROLLOUT = "deployment.kubernetes.io/revision"  # Kubernetes sets it on every Deployment, as part of its status.


def fingerprint(metadata: Object) -> int:
    """Changes with anything that a manifest can set, and where there is a generation, not with the status."""
    labels = frozenset((metadata.get("labels") or {}).items())
    annotations = frozenset(pair for pair in (metadata.get("annotations") or {}).items() if pair[0] != _ROLLOUT)
    return hash((metadata["uid"], metadata.get("generation") or metadata["resourceVersion"], labels, annotations))


class Installed:
    def __init__(self, watches: Watches, wake: Callable[[str], None]) -> None:
        self._watches = watches
        self._wake = wake
        self._fingerprints: dict[tuple[str, ...], int] = {}
        self._uids: dict[tuple[str, ...], str] = {}
        self._edited: set[tuple[str, ...]] = set()

    def watch(self, resource: Resource) -> None:
        if "watch" in resource.verbs:
            self._watches.ensure(resource.path(), f"{OWNER_KIND}={KIND}", partial(self._changed, resource))

    def last_seen(self, ref: Ref) -> int | None:
        return self._fingerprints.get(ref.identity)

    def uid(self, ref: Ref) -> str:
        """That of the object with this name and our labels, or "" if there is none."""
        return self._uids.get(ref.identity, "")

    def is_only_helms(self, ref: Ref) -> bool:
        """Whether it was seen, and with no field from anyone else but in its status."""
        return ref.identity in self._fingerprints and ref.identity not in self._edited

    def _changed(self, resource: Resource, metadata: Object, gone: bool) -> None:
        identity = Ref(resource.api_version, resource.kind, metadata.get("namespace", ""), metadata["name"]).identity
        if gone:
            self._fingerprints.pop(identity, None)
            self._uids.pop(identity, None)
        else:
            self._fingerprints[identity] = fingerprint(metadata)
            self._uids[identity] = metadata["uid"]
        managers = {
            entry.get("manager") for entry in metadata.get("managedFields", []) if entry.get("subresource") != "status"
        }
        (self._edited.discard if gone or managers == {HELM_MANAGER} else self._edited.add)(identity)
        self._wake(metadata.get("labels", {}).get(OWNER_NAME, ""))
