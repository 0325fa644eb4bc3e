"""The Helm release that a person made, as `diff` and `migrate` need it. It only reads."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from provisioner.api import lost_values
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.api.release import Record, Release, Revision
from provisioner.api.values import Layer
from provisioner.cluster.client import METADATA_LIST, ApiError, Cluster
from provisioner.formats.mappings import merged
from provisioner.helm import content
from provisioner.helm.records import Records


@dataclass(frozen=True, repr=False)
class ByHand:
    record: Record
    values: Object  # What `helm get values` shows.

    def refusal(self, layers: Sequence[Layer]) -> str:
        """Why the controller would not adopt it with these values. Empty if it would."""
        keys = lost_values.lost_keys(self.values, merged(layers))
        return lost_values.refusal(keys) if keys else ""


async def read(cluster: Cluster, namespace: str, release: Release | None) -> ByHand | None:
    """The revision whose values an adoption must keep, if there is one."""
    if not (release and (revision := _to_adopt(release))):
        return None
    record = await Records(cluster, namespace, release.name).read(revision.number)
    path = f"/api/v1/namespaces/{namespace}/secrets/sh.helm.release.v1.{release.name}.v{revision.number}"
    if not (record and (secret := await cluster.get(path))):
        raise ProvisionerError(f'The Helm release "{release.name}" changed while it was read; try again.')
    return ByHand(record, content.unpack(base64.b64decode(secret["data"]["release"])).get("config") or {})


async def require_settled(cluster: Cluster, namespace: str, name: str, release: Release | None) -> None:
    """Only then do its values describe what runs."""
    if release is None:
        raise ProvisionerError(
            f'There is no Helm release "{name}" in the namespace {namespace}{await _nearby(cluster, namespace, name)}. '
            "spec.releaseName, or else metadata.name, and spec.installNamespace must be the release's; "
            "for what `kubectl apply` installed, give --from FILE."
        )
    subject, latest = f'The Helm release "{name}" in the namespace {namespace}', release.latest
    if release.is_ours:
        if _to_adopt(release):  # An adoption has failed, and the person's revision still runs.
            return
        raise ProvisionerError(f"{subject} already belongs to a BundleDeployment, so there is nothing to migrate.")
    if release.other_bundle:
        raise ProvisionerError(f"{subject} belongs to the BundleDeployment {release.other_bundle}.")
    if latest.status == "uninstalled":
        raise ProvisionerError(f"{subject} was uninstalled, so there is nothing to migrate.")
    if latest.status != "deployed":
        back = f"`helm rollback {name} {release.deployed.number} -n {namespace}`" if release.deployed else ""
        repair = "wait until Helm has finished" if latest.locked else "repair it with `helm upgrade`"
        raise ProvisionerError(
            f"{subject} is {latest.status} at revision {latest.number}, so its values may not be those that run; "
            f"{repair}{back and f', or go back with {back}'}, and then migrate."
        )


def _to_adopt(release: Release) -> Revision | None:
    revision = release.deployed or release.latest
    return revision if revision.has_anothers_values and revision.status != "uninstalled" else None


async def _nearby(cluster: Cluster, namespace: str, name: str) -> str:
    places = (("/api/v1/secrets", f",name={name}"), (f"/api/v1/namespaces/{namespace}/secrets", ""))
    found: set[str] = set()
    for path, selector in places:
        with suppress(ApiError):  # Only a hint, so not worth a right of its own.
            for secret in await cluster.items(path, accept=METADATA_LIST, labelSelector=f"owner=helm{selector}"):
                found.add(f'"{secret["metadata"]["labels"].get("name")}" in {secret["metadata"]["namespace"]}')
    return f", but there is {', '.join(sorted(found)[:5])}" if found else ""
