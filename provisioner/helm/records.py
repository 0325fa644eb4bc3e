"""Helm's release records, read straight from their Secrets: asking Helm would cost a process each time."""

import base64
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from provisioner import threads
from provisioner.api import manifests
from provisioner.api.errors import ContentError, ProvisionerError
from provisioner.api.interning import interned
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.release import Record, Release, Revision
from provisioner.api.text import epoch
from provisioner.cluster.client import METADATA, METADATA_LIST, Cluster
from provisioner.helm import content

# What comes of bytes that are no gzip, no JSON, or JSON of another shape.
_DAMAGE = (ValueError, OSError, EOFError, zlib.error, RecursionError, KeyError, TypeError, AttributeError)


class Records:
    """The records of one release."""

    def __init__(self, cluster: Cluster, namespace: str, name: str, bundle: str = "") -> None:
        """`bundle` is needed if its name is not the release's."""
        self._bundle = bundle
        self._cluster = cluster
        self._name = name
        self._secrets = f"/api/v1/namespaces/{namespace}/secrets"

    async def release(self) -> Release | None:
        revisions = tuple(_revision(secret["metadata"]) for secret in await self.secrets())
        return Release(self._name, revisions, self._bundle) if revisions else None

    async def secrets(self) -> list[Object]:
        """Their metadata, oldest first. A copy under another name is no record."""
        items = await self._cluster.items(
            self._secrets, accept=METADATA_LIST, labelSelector=f"owner=helm,name={self._name}"
        )
        numbered = {item["metadata"]["name"]: (item["metadata"]["labels"].get("version", ""), item) for item in items}
        found = [(int(number), item) for name, (number, item) in numbered.items() if name == self._secret_name(number)]
        return [item for _, item in sorted(found, key=lambda pair: pair[0])]

    async def fields(self, number: int) -> Object:
        """A record's whole content, as Helm stored it."""
        with _packed_content(await self._cluster.request("GET", self._path(number))) as packed:
            return await threads.compute(content.weight(packed), lambda: content.unpack(packed))

    async def create(self, fields: Object, labels: Mapping[str, str]) -> None:
        await self._cluster.request("POST", self._secrets, self._secret(fields, labels), accept=METADATA)

    async def replace(self, fields: Object) -> None:
        await self._cluster.request("PUT", self._path(fields["version"]), self._secret(fields, {}), accept=METADATA)

    async def read(self, number: int) -> Record | None:
        secret = await self._cluster.get(self._path(number))
        if secret is None:
            return None
        with _packed_content(secret) as packed:
            revision = _revision(secret["metadata"])
            return await threads.compute(content.weight(packed), lambda: content.Content(packed).record(revision))

    async def unlock(self, revision: Revision) -> None:
        """Mark an abandoned revision as failed. Helm reads the status inside the record, not the label."""

        def fail(fields: Object) -> None:
            fields["info"]["status"] = "failed"
            fields["info"]["description"] = f"Interrupted while {revision.status}; unlocked by bundle-provisioner"

        await self._rewrite(revision, fail)

    async def forget(self, revision: Revision, unwanted: Callable[[Ref], bool]) -> None:
        """Drop objects from a record, so that Helm neither looks for them nor deletes them."""
        await self.edit(revision, lambda document: None if any(map(unwanted, document.refs())) else document)

    async def edit(self, revision: Revision, change: Callable[[Document], Document | None]) -> None:
        def apply(fields: Object) -> None:
            before = manifests.split(fields.get("manifest", ""))
            if (after := [document for document in map(change, before) if document]) != before:
                fields["manifest"] = manifests.join([document.text for document in after])

        await self._rewrite(revision, apply)

    async def label(self, revision: Revision, labels: Mapping[str, str | None]) -> None:
        await self._cluster.patch(self._path(revision.number), {"metadata": {"labels": dict(labels)}})

    async def annotate(self, revision: Revision, annotations: Mapping[str, str]) -> None:
        metadata = {"uid": revision.uid, "annotations": dict(annotations)}
        await self._cluster.patch(self._path(revision.number), {"metadata": metadata})

    async def delete(self, revision: Revision) -> None:
        """Delete the record alone, and none of the objects that it lists."""
        path = self._path(revision.number)
        if revision.uid:
            await self._cluster.delete(path, revision.uid)
        elif secret := await self._cluster.get(path, accept=METADATA):
            await self._cluster.delete(path, secret["metadata"]["uid"])

    async def delete_secret(self, secret: Object) -> None:
        await self.delete(_revision(secret["metadata"]))

    def _secret(self, fields: Object, labels: Mapping[str, str]) -> Object:
        own = {
            "owner": "helm",
            "name": self._name,
            "status": fields["info"]["status"],
            "version": str(fields["version"]),
        }
        return {
            "metadata": {"name": self._secret_name(fields["version"]), "labels": {**labels, **own}},
            "type": content.SECRET_TYPE,
            "data": {"release": base64.b64encode(content.pack(fields)).decode()},
        }

    async def _rewrite(self, revision: Revision, change: Callable[[Object], None]) -> None:
        secret = await self._cluster.request("GET", self._path(revision.number))
        with _packed_content(secret) as packed:
            weight = content.weight(packed)
            fields = await threads.compute(weight, lambda: content.unpack(packed))
        await threads.compute(weight, lambda: change(fields))
        secret["data"]["release"] = base64.b64encode(
            await threads.compute(weight, lambda: content.pack(fields))
        ).decode()
        secret["metadata"]["labels"]["status"] = fields["info"]["status"]
        # Fails if a Helm touched the record after we judged it.
        secret["metadata"]["resourceVersion"] = revision.resource_version
        await self._cluster.request("PUT", self._path(revision.number), secret)

    def _path(self, number: int) -> str:
        return f"{self._secrets}/{self._secret_name(number)}"

    def _secret_name(self, number: int | str) -> str:
        return f"sh.helm.release.v1.{self._name}.v{number}"


def _revision(metadata: Object) -> Revision:
    labels = interned(metadata["labels"])
    # Helm's label modifiedAt will not do, because an upgrade inherits it from the revision before.
    times = [entry.get("time", "") for entry in metadata.get("managedFields") or []]
    modified = epoch(max([metadata["creationTimestamp"], *times]))
    return Revision(
        int(labels["version"]), labels["status"], labels, modified, metadata["resourceVersion"], metadata["uid"]
    )


@contextmanager
def _packed_content(secret: Object) -> Iterator[bytes]:
    """A failure to decode it inside the block is reported as damage to the Secret."""
    place = f"{secret['metadata']['namespace']}/{secret['metadata']['name']}"
    try:
        yield base64.b64decode(secret["data"]["release"])
    except ContentError as error:  # Another program has stored what we would have refused.
        raise ProvisionerError(
            f"Helm's record in the Secret {place} cannot be read; replace it with `helm upgrade`, or delete it. {error}"
        ) from error
    except _DAMAGE as error:
        raise ProvisionerError(f"Helm's record in the Secret {place} is damaged; restore or delete it.") from error
