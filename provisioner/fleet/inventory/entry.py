"""An entry of the inventory: a labelled Secret, or a ClusterProfile."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from provisioner.api.interning import interned
from provisioner.api.names import GROUP, LAST_APPLIED, Object
from provisioner.api.set_names import CLUSTER

SECRET, PROFILE = "Secret", "ClusterProfile"
PROFILE_GROUP = "multicluster.x-k8s.io"
PROFILE_VERSIONS = ("v1alpha2", "v1alpha1")
CLUSTER_ID = f"{GROUP}/cluster-id"  # An annotation of a Secret: the cluster that `cluster add` made it for.
# Tools keep a copy of the whole Secret in these, and an expression must not be able to read that.
COPIES = (LAST_APPLIED, "kapp.k14s.io/original", "objectset.rio.cattle.io/applied", "banzaicloud.com/last-applied")


@dataclass(frozen=True, slots=True)
class Entry:
    uid: str
    kind: str
    object_name: str
    path: str
    name: str  # The cluster's.
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    version: str = ""  # A Secret's. Its content is read only to log in.
    access: list[Object] = field(default_factory=list)  # A profile's providers.
    ailment: str = ""  # What a profile's manager says against the control plane.
    owner: str = ""  # What a Secret belongs to, such as a cluster of Cluster API.

    def __str__(self) -> str:
        return f"the {self.kind} {self.object_name}"

    @classmethod
    def of_secret(cls, metadata: Object) -> "Entry":
        path = f"/api/v1/namespaces/{metadata['namespace']}/secrets/{metadata['name']}"
        name = metadata["labels"][CLUSTER] or metadata["name"]
        owner = next((f"the {each['kind']} {each['name']}" for each in metadata.get("ownerReferences") or ()), "")
        version = metadata["resourceVersion"]
        return cls(metadata["uid"], SECRET, metadata["name"], path, name, *_marks(metadata), version, owner=owner)

    @classmethod
    def of_profile(cls, body: Object, collection: str) -> "Entry":
        metadata, status = body["metadata"], body.get("status") or {}
        name, access = (
            metadata["name"],
            [*(status.get("credentialProviders") or ()), *(status.get("accessProviders") or ())],
        )
        ailments = (
            condition.get("message") or condition.get("reason") or "it gives no reason"
            for condition in status.get("conditions") or ()
            if (condition.get("type"), condition.get("status")) == ("ControlPlaneHealthy", "False")
        )
        path = f"{collection}/{name}"
        return cls(metadata["uid"], PROFILE, name, path, name, *_marks(metadata), "", access, next(ailments, ""))


def profiles_path(version: str, namespace: str) -> str:
    return f"/apis/{PROFILE_GROUP}/{version}/namespaces/{namespace}/clusterprofiles"


def _marks(metadata: Object) -> tuple[Mapping[str, str], Mapping[str, str]]:
    annotations = {key: text for key, text in (metadata.get("annotations") or {}).items() if key not in COPIES}
    return interned(metadata.get("labels") or {}), annotations
