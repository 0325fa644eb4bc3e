"""The objects of a new revision beside those of the deployed one. It serves forecasts and refused writes."""

from dataclasses import dataclass, replace
from urllib.parse import unquote

from provisioner import threads
from provisioner.api import manifests, yaml_nodes
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.release import Record
from provisioner.cluster.survey import Found
from provisioner.helm.content import Content
from provisioner.reconcile.target import Target


@dataclass(frozen=True)
class Subject:
    ref: Ref  # With its real namespace.
    path: str
    new: Found | None = None
    deployed: Found | None = None

    @property
    def is_hook(self) -> bool:
        return bool(self.new and self.new.document and self.new.document.is_hook)

    @property
    def differs(self) -> bool:
        if not (self.new and self.new.document and self.deployed and self.deployed.document):
            return True
        return self.new.document.text != self.deployed.document.text and self.new.wanted != self.deployed.wanted

    @property
    def deployed_body(self) -> Object | None:
        return self.deployed.wanted if self.deployed else None


async def subjects(content: Content, target: Target) -> dict[str, Subject]:
    """By their paths, as the gateway sees them."""
    record = await target.deployed_record() or await _before_a_failed_rollback(target)
    deployed = await placed_objects(record, target) if record else []
    found = {old.ref.identity: Subject(old.ref, old.path or "", deployed=old) for old in deployed}
    for new in await placed(content.hook_documents + content.documents, target):
        known = found.get(new.ref.identity) or Subject(new.ref, "")
        found[new.ref.identity] = replace(known, ref=new.ref, path=new.path or "", new=new)
    return {unquote(subject.path): subject for subject in found.values()}


async def _before_a_failed_rollback(target: Target) -> Record | None:
    """Helm marks the deployed revision as superseded when a rollback from it fails."""
    release = await target.release()
    if not release or release.latest.origin == release.latest.number:
        return None
    others = [old for old in release.revisions if old.status == "superseded" and old.origin != release.latest.origin]
    return await target.record(others[-1]) if others else None


async def placed_objects(record: Record, target: Target) -> list[Found]:
    manifest = record.manifest
    return await placed(await threads.compute(yaml_nodes.weight(manifest), lambda: manifests.split(manifest)), target)


async def placed(documents: list[Document], target: Target) -> list[Found]:
    """Each object of a kind that is served, with its real namespace and its path. None is read from the cluster."""
    listed = [(ref, document) for document in documents for ref in document.refs() if ref.name]
    kinds = {(ref.api_version, ref.kind) for ref, _ in listed}
    served = {kind for kind in kinds if await target.discovery.find(*kind)}
    return [
        Found(*await target.discovery.locate(ref, target.namespace), None, document)
        for ref, document in listed
        if (ref.api_version, ref.kind) in served
    ]
