"""Finds what an object owns."""

from collections.abc import Container
from contextlib import suppress

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.selector import label_query, terms_of
from provisioner.cluster import health
from provisioner.cluster.client import METADATA_LIST, ApiError
from provisioner.cluster.diagnosis import evidence
from provisioner.cluster.diagnosis.reader import Reader, in_order
from provisioner.cluster.discovery import Discovery

MOST_ACROSS_NAMESPACES = 20  # For each kind. Each costs a request.
MOST_NAMESPACES, MOST_WARNINGS, MOST_SUSPECTS, MOST_GENERATIONS = 3, 500, 10, 4

Member = tuple[Ref, Object]

_POD = ("v1", "Pod")
_OWNS = {"Deployment": [("apps/v1", "ReplicaSet")]} | {
    kind: [_POD] for kind in ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job")
}
_WORKLOADS = [*(("apps/v1", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")), ("batch/v1", "Job")]
_ACCESSORIES = [("v1", "PersistentVolumeClaim"), ("v1", "Service")]
_REVISION = "deployment.kubernetes.io/revision"
_MADE_WAY = ("Terminated", "NodeShutdown", "Shutdown", "Preempting")  # Ended by its node, through no fault.


class Owned:
    def __init__(self, reader: Reader, discovery: Discovery) -> None:
        self._reader = reader
        self._discovery = discovery

    async def members(self, ref: Ref, live: Object, *, is_troubled: bool) -> list[Member]:
        """Oldest first. The search is wider below a custom resource that is not healthy."""
        selector = ""
        if not health.is_custom(ref):
            kinds = _OWNS.get(ref.kind, [])
            if kinds:  # With the workload's selector, the server leaves out the rest of the namespace.
                is_plain = ref.kind == "ReplicationController"
                selector = label_query(terms_of(live["spec"].get("selector") or {}, is_plain=is_plain))
        elif ref.namespace:
            kinds = [*_WORKLOADS, _POD, *(_ACCESSORIES if is_troubled else ())]
        else:  # A cluster has too many pods to list.
            kinds = [*_WORKLOADS, *_ACCESSORIES] if is_troubled else []
        found = [member for kind in kinds for member in await self._of_kind(*kind, ref.namespace, selector, live)]
        return sorted(found, key=lambda member: (member[1]["metadata"]["creationTimestamp"], member[0]))

    async def warned_of(self, live: Object, namespaces: set[str], known: Container[str]) -> list[Member]:
        """Descendants of any kind that have a warning Event, apart from the `known` UIDs.

        Without `namespaces` the whole cluster is searched, where others' warnings may crowd them out.
        """
        warnings: list[Object] = []
        for scope in [f"/namespaces/{name}" for name in sorted(namespaces)[:MOST_NAMESPACES]] or [""]:
            query = {"fieldSelector": "type=Warning", "limit": str(MOST_WARNINGS)}
            warnings += await self._reader.items(f"/api/v1{scope}/events", **query)
        subjects = {
            subject["uid"]: subject
            for subject in (event["involvedObject"] for event in reversed(in_order(warnings)))
            if subject.get("uid") and subject["uid"] not in known and _may_be_owned(subject)
        }
        found = []
        for subject in list(subjects.values())[:MOST_SUSPECTS]:
            member = await self._read(subject, subject.get("namespace", ""))
            if member and await self._descends(member, live["metadata"]["uid"]):
                found.append(member)
        return sorted(found, key=lambda member: member[0])

    async def _of_kind(self, api_version: str, kind: str, namespace: str, selector: str, owner: Object) -> list[Member]:
        if not (resource := await self._discovery.find(api_version, kind)):
            return []
        uid = owner["metadata"]["uid"]
        if namespace:
            bodies = await self._reader.items(resource.path(namespace), labelSelector=selector)
        else:
            listed = await self._reader.items(resource.path(), accept=METADATA_LIST)
            own = [item["metadata"] for item in listed if _is_owned(item, uid)][:MOST_ACROSS_NAMESPACES]
            read = [await self._reader.get(resource.path(meta["namespace"], meta["name"])) for meta in own]
            bodies = list(filter(None, read))
        return [
            (Ref(api_version, kind, body["metadata"]["namespace"], body["metadata"]["name"]), {**body, "kind": kind})
            for body in bodies
            if _is_owned(body, uid)
        ]

    async def _descends(self, member: Member, uid: str) -> bool:
        for _ in range(MOST_GENERATIONS):
            ref, body = member
            if _is_owned(body, uid):
                return True
            owners = sorted(body["metadata"].get("ownerReferences", ()), key=lambda owner: not owner.get("controller"))
            if not (owners and (parent := await self._read(owners[0], ref.namespace))):
                break
            member = parent
        return False

    async def _read(self, reference: Object, namespace: str) -> Member | None:
        ref = Ref(reference.get("apiVersion") or "v1", reference["kind"], namespace, reference.get("name", ""))
        with suppress(ApiError):  # It is probably someone else's, and its API may be down.
            ref, path = await self._discovery.locate(ref)
            body = await self._reader.get(path) if path else None
            if body and body["metadata"].get("uid") == reference["uid"]:
                return ref, body
        return None


def still_matters(member: Member, ref: Ref, owner: Object, now: float) -> bool:
    kind, body = member[0].kind, member[1]
    if kind == "ReplicaSet" and not owner["spec"].get("paused"):  # The older ones are on their way out.
        return is_current_replica_set(body, owner)
    status = body.get("status", {})
    if kind != "Pod" or status.get("phase") != "Failed" or ref.kind == "Job":
        return True
    return status.get("reason") not in _MADE_WAY and now < evidence.ended_at(body) + evidence.FAILED_POD_MATTERS_FOR


def is_current_replica_set(replica_set: Object, deployment: Object) -> bool:
    ours, theirs = (body["metadata"].get("annotations", {}).get(_REVISION) for body in (replica_set, deployment))
    return bool(ours == theirs)


def _is_owned(body: Object, uid: str) -> bool:
    metadata = body["metadata"]
    owners = (owner["uid"] for owner in metadata.get("ownerReferences", ()))
    return "deletionTimestamp" not in metadata and uid in owners


def _may_be_owned(subject: Object) -> bool:
    """Workloads and their pods are found from above, and have most of a cluster's warnings."""
    return subject.get("kind", "Pod") not in (*_OWNS, "Pod", "Node", "BundleDeployment")
