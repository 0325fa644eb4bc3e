"""What an unfinished handover of a DaemonSet's nodes demands of every new revision."""

from provisioner.api import handover
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.manifests import Document, Ref
from provisioner.helm.gateway.traffic import Additions
from provisioner.reconcile.release.adoption.progress import unfinished
from provisioner.reconcile.results import Result


def obstacle(status: BundleStatus) -> Result | None:
    """Half-way through the switch, a new revision would take the successor's nodes away again."""
    progress = unfinished(status)
    return Result() if progress and any(entry.step == "Switching" for entry in progress.replaced) else None


def confinements(documents: list[Document], status: BundleStatus, namespace: str) -> Additions:
    """The fields that keep each successor to the nodes that were handed to it."""
    progress = unfinished(status)
    labels = {
        entry.successor: handover.node_label(entry.uid)
        for entry in (progress.replaced if progress else [])
        if entry.successor and not entry.is_done
    }
    additions = {}
    for body in (body for document in documents if labels for body in document.bodies()):
        ref = Ref.of(body)
        place = ref.namespace or namespace
        label = labels.get(f"{place}/{ref.name}")
        # A record of version 0.1.0 holds the successor already confined.
        if label and (ref.group, ref.kind) == ("apps", "DaemonSet") and not handover.is_confined(body):
            additions[f"/apis/apps/v1/namespaces/{place}/daemonsets/{ref.name}"] = handover.confinement(body, label)
    return additions
