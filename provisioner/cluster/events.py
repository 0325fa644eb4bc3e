"""Kubernetes Events about a BundleDeployment or a BundleSet."""

import time

import structlog

from provisioner.api.names import API_VERSION
from provisioner.api.stored import Stored
from provisioner.api.text import keep_head, timestamp
from provisioner.cluster.client import ApiError, Cluster

log = structlog.get_logger()


async def post(cluster: Cluster, bundle: Stored, reason: str, message: str, *, warning: bool) -> None:
    """The message must already be redacted. A lost Event is logged, and fails nothing."""
    now = timestamp(time.time())
    event = {
        "metadata": {"name": f"{bundle.name}.{time.time_ns():x}"},
        "involvedObject": {"apiVersion": API_VERSION, "kind": bundle.kind, "name": bundle.name, "uid": bundle.uid},
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": keep_head(message, 1024),
        "source": {"component": "bundle-provisioner"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:  # Events about cluster-scoped objects live in the default namespace.
        await cluster.request("POST", "/api/v1/namespaces/default/events", event)
    except ApiError as error:
        log.warning("Cannot record an Event", reason=reason, error=str(error))
