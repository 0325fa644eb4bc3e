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
SYSTEM_NAMESPACE = "rukpak-system"
FINALIZER = f"{GROUP}/uninstall"
RETRY = f"{GROUP}/retry"  # An annotation. Each new value asks for another try at once.

OWNER_KIND = f"{GROUP}/owner-kind"
OWNER_NAME = f"{GROUP}/owner-name"


def owner_labels(name: str) -> dict[str, str]:
    return {OWNER_KIND: KIND, OWNER_NAME: name}
