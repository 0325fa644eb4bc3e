"""The names of BundleSets and of the inventory that are stored in clusters, and so can never change."""

from provisioner.api.names import API_VERSION, GROUP

SET_KIND = "BundleSet"
SET_PLURAL = "bundlesets"
SETS = f"/apis/{API_VERSION}/{SET_PLURAL}"

CLUSTER = f"{GROUP}/cluster"  # A label. It makes a Secret an entry of the inventory, and its value is the name.
KUBECONFIG_KEY = "value"  # As Cluster API has it.
IDENTITY = "/api/v1/namespaces/kube-system"  # A cluster is known by this object's UID.

# On a member's BundleDeployment.
SET = f"{GROUP}/set"  # A label: the set that it belongs to.
HUB = f"{GROUP}/hub"  # An annotation: the hub that has that set.
WRITTEN = f"{GROUP}/written"  # An annotation: its name, and the digests of the spec as meant and as stored.

# Annotations of a set, with the names of clusters. The hub takes them off when it has answered.
FORGET = f"{GROUP}/forget"
UNINSTALL = f"{GROUP}/uninstall"

HUB_LEASE = "bundle-provisioner-fleet"
