"""Names that are stored in clusters, and so can never change."""

from typing import Any

Object = dict[str, Any]

GROUP = "core.rukpak.io"
VERSION = "v1alpha2"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "BundleDeployment"
PLURAL = "bundledeployments"
COLLECTION = f"/apis/{API_VERSION}/{PLURAL}"

HELM_CLASS = "core-rukpak-io-helm"
PLAIN_CLASS = "core-rukpak-io-plain"
REGISTRY_CLASS = "core-rukpak-io-registry"
KUSTOMIZE_CLASS = "core-rukpak-io-kustomize"
CLASSES = (HELM_CLASS, PLAIN_CLASS, REGISTRY_CLASS, KUSTOMIZE_CLASS)
SYSTEM_NAMESPACE = "rukpak-system"
FINALIZER = f"{GROUP}/uninstall"
RUKPAK_FINALIZERS = frozenset({f"{GROUP}/cleanup-unpack-cache", f"{GROUP}/delete-cached-bundle"})  # For its own disk.
IGNORE_DEPENDENTS = f"{GROUP}/ignore-dependents"  # An annotation. With "true", a deletion does not wait for them.
REMOVE_IN_USE = f"{GROUP}/remove-in-use"  # An annotation. With "true", a deletion does not ask the chart's rules.
RETRY = f"{GROUP}/retry"  # An annotation. Each new value asks for another try at once.
PRUNE = f"{GROUP}/prune"  # An annotation: a JSON list of kept objects to delete. We take it off when we have tried.
ROLLBACK = f"{GROUP}/rollback"  # An annotation: a request to go back and hold, or to resume. We take it off again.
REFRESH = f"{GROUP}/refresh"  # An annotation. Each new value asks for a look at the source, and for nothing else.
APPROVE = f"{GROUP}/approve"  # An annotation: the id of the plan that may run.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"  # An annotation of `kubectl apply`.
LIST_KEYS = ("mountPath", "containerPort", "port", "name")  # What tells the items of a list apart.
ORPHAN_FINALIZER = "orphan"  # Kubernetes adds it for `--cascade=orphan`, and soon takes it off again.
STATE = f"{GROUP}/state"  # A label on the ConfigMaps that we keep in the system namespace.

OWNER_KIND = f"{GROUP}/owner-kind"
OWNER_NAME = f"{GROUP}/owner-name"


def owner_labels(name: str) -> dict[str, str]:
    return {OWNER_KIND: KIND, OWNER_NAME: name}
