"""Helm's release records, read straight from their Secrets: asking Helm would cost a process each time."""

import base64
import gzip
import json
import zlib
from collections.abc import Callable, Mapping

from provisioner import threads
from provisioner.api import kubeyaml, manifests
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.release import HELM_VERSION, SECRET_VALUES, Hook, Record, Release, Revision, Versions
from provisioner.api.text import epoch
from provisioner.cluster.client import METADATA, METADATA_LIST, Cluster


class Records:
    """The records of one release."""

    def __init__(self, cluster: Cluster, namespace: str, name: str) -> None:
        self._cluster = cluster
        self._name = name
        self._secrets = f"/api/v1/namespaces/{namespace}/secrets"

    async def release(self) -> Release | None:
        items = await self._cluster.items(
            self._secrets, accept=METADATA_LIST, labelSelector=f"owner=helm,name={self._name}"
        )
        revisions = sorted((_revision(each["metadata"]) for each in items), key=lambda each: each.number)
        return Release(self._name, tuple(revisions)) if revisions else None

    async def read(self, number: int) -> Record | None:
        secret = await self._cluster.get(self._path(number))
        return await threads.compute(len(str(secret.get("data"))), lambda: _record(secret)) if secret else None

    async def unlock(self, revision: Revision) -> None:
        """Mark an abandoned revision as failed. Helm reads the status inside the record, not the label."""

        def fail(content: Object) -> None:
            content["info"]["status"] = "failed"
            content["info"]["description"] = f"Interrupted while {revision.status}; unlocked by bundle-provisioner"

        await self._rewrite(revision, fail)

    async def forget(self, revision: Revision, unwanted: Callable[[Ref], bool]) -> None:
        """Drop objects from a record, so that Helm neither looks for them nor deletes them."""
        await self.edit(revision, lambda each: None if any(map(unwanted, each.refs())) else each)

    async def edit(self, revision: Revision, change: Callable[[Document], Document | None]) -> None:
        def apply(content: Object) -> None:
            before = manifests.split(content.get("manifest", ""))
            if (after := [each for each in map(change, before) if each]) != before:
                content["manifest"] = manifests.join([each.text for each in after])

        await self._rewrite(revision, apply)

    async def label(self, revision: Revision, labels: Mapping[str, str | None]) -> None:
        await self._cluster.patch(self._path(revision.number), {"metadata": {"labels": dict(labels)}})

    async def delete(self, revision: Revision) -> None:
        """Delete the record alone, and none of the objects that it lists."""
        path = self._path(revision.number)
        if secret := await self._cluster.get(path, accept=METADATA):
            await self._cluster.delete(path, secret["metadata"]["uid"])

    async def _rewrite(self, revision: Revision, change: Callable[[Object], None]) -> None:
        secret = await self._cluster.request("GET", self._path(revision.number))
        content = _decode(secret)
        change(content)
        packed = base64.b64encode(gzip.compress(json.dumps(content).encode()))
        secret["data"]["release"] = base64.b64encode(packed).decode()
        secret["metadata"]["labels"]["status"] = content["info"]["status"]
        # Fails if a Helm touched the record after we judged it.
        secret["metadata"]["resourceVersion"] = revision.resource_version
        await self._cluster.request("PUT", self._path(revision.number), secret)

    def _path(self, number: int) -> str:
        return f"{self._secrets}/sh.helm.release.v1.{self._name}.v{number}"


def _revision(metadata: Object) -> Revision:
    labels = metadata["labels"]
    modified = float(labels["modifiedAt"]) if "modifiedAt" in labels else epoch(metadata["creationTimestamp"])
    return Revision(int(labels["version"]), labels["status"], labels, modified, metadata["resourceVersion"])


def _decode(secret: Object) -> Object:
    try:
        content: Object = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    except (KeyError, ValueError, OSError, EOFError, zlib.error) as error:
        place = f"{secret['metadata']['namespace']}/{secret['metadata']['name']}"
        raise ProvisionerError(f"Helm's record in the Secret {place} is damaged; restore or delete it.") from error
    return content


def _record(secret: Object) -> Record:
    content, revision = _decode(secret), _revision(secret["metadata"])
    chart = content["chart"]["metadata"]
    documents = manifests.split(content.get("manifest", ""))
    hooks = [manifests.Document(each["manifest"]) for each in content.get("hooks") or []]
    return Record(
        versions=Versions(
            chart["name"],
            chart["version"],
            chart.get("appVersion", ""),
            revision.labels.get(HELM_VERSION, "") if revision.made_by_us else "",
            revision.number,
        ),
        deployed_at=revision.modified,
        notes=content["info"].get("notes", ""),
        objects=tuple(ref for each in documents for ref in each.refs() if ref.name),
        secrets=frozenset(value for each in documents + hooks for value in each.secrets()),
        guarded_values=frozenset(
            kubeyaml.texts(content.get("config")) if revision.labels.get(SECRET_VALUES) == "true" else ()
        ),
        hooks=tuple(
            Hook(ref, frozenset(stored.get("events") or ()), stored.get("last_run", {}).get("phase", ""))
            for stored, document in zip(content.get("hooks") or [], hooks, strict=True)
            for ref in document.refs()
        ),
        packed_manifest=zlib.compress(content.get("manifest", "").encode(), 1),
    )
