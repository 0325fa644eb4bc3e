"""Our label is all that tells our hook from another release's. Stock Helm's have none, and nor have some of 0.1.0's."""

from provisioner.api import ownership
from provisioner.api.inventory import Listing
from provisioner.api.names import OWNER_NAME, owner_labels
from provisioner.cluster.client import METADATA, ApiError
from provisioner.reconcile.target import Target


async def add(hooks: Listing, target: Target) -> None:
    """For hooks that one of this release's revisions listed. One that cannot be labelled is named when it is to run."""
    for ref in hooks:
        _, path = await target.discovery.locate(ref, target.namespace)
        try:
            live = await target.cluster.get(path, accept=METADATA) if path else None
            if path and live and ownership.hook_events(live) and OWNER_NAME not in live["metadata"].get("labels", {}):
                marks = {"resourceVersion": live["metadata"]["resourceVersion"], "labels": owner_labels(target.name)}
                await target.cluster.patch(path, {"metadata": marks})
        except ApiError as error:
            if error.transient:
                raise
