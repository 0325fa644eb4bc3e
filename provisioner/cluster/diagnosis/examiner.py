"""Follows an object down to what it owns and uses."""

import math
import time
from collections import defaultdict
from dataclasses import replace

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.text import epoch, one_line
from provisioner.cluster import health
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.diagnosis import evidence
from provisioner.cluster.diagnosis.excerpts import Excerpts
from provisioner.cluster.diagnosis.finding import Cause, Finding
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.health import State

_POD, _REPLICA_SET = ("v1", "Pod"), ("apps/v1", "ReplicaSet")
_OWNS = {"Deployment": [_REPLICA_SET]} | {
    kind: [_POD] for kind in ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job")
}
_OPERATORS_OWN = [
    *(("apps/v1", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")),
    ("batch/v1", "Job"),
    _POD,
]
_REVISION = "deployment.kubernetes.io/revision"
_FAILED_POD_MATTERS_FOR = 60.0  # An evicted pod stays for ever, long after it was replaced.


class Examiner:
    """For one look at the cluster: it reads each list once."""

    def __init__(self, cluster: Cluster, discovery: Discovery, redactor: Redactor) -> None:
        self.excerpts = Excerpts(cluster, redactor)
        self.refusals: list[str] = []  # What we were not allowed to read.
        self.now = time.time()
        self._cluster = cluster
        self._discovery = discovery
        self._lists: dict[tuple[str, str], list[Object]] = {}
        self._events: dict[str, defaultdict[str, list[Object]]] = {}

    async def examine(self, ref: Ref, default_namespace: str, *, deep: bool = False) -> Finding:
        """`deep` also looks below an object that seems healthy."""
        resource = await self._discovery.find(ref.api_version, ref.kind)
        if resource is None:
            return Finding(ref, State.UNHEALTHY, f"the cluster no longer serves {ref.api_version} {ref.kind}")
        ref = resource.place(ref, default_namespace)
        return await self.follow(ref, await self._cluster.get(resource.path(ref.namespace, ref.name)), deep=deep)

    async def follow(self, ref: Ref, live: Object | None, *, deep: bool) -> Finding:
        verdict = health.judge(ref, live)
        finding = Finding(ref, verdict.state, one_line(verdict.detail))
        if live is None or verdict is health.UNSEEN or not (verdict.state or deep) or not health.has_health(ref):
            return finding
        if (ref.api_version, ref.kind) == _POD:
            finding = await self._pod(finding, live)
        else:
            children = [await self.follow(*each, deep=True) for each in await self._owned(ref, live)]
            finding = replace(finding, children=tuple(children))
            if verdict.state is State.PROGRESSING:
                finding = replace(finding, cause=evidence.of_object(live, await self._events_of(ref, live)))
        # Between two crashes a container is ready for a moment, and its workload with it.
        crashing = ref.kind != "Job" and any(each.cause and each.cause.crashed for each in finding.walk())
        if not (verdict.state or crashing):
            return finding
        own = finding.cause.state(self.now) if finding.cause else State.HEALTHY
        state = max(verdict.state, own, *(each.state for each in finding.children))
        return replace(finding, state=state, uid=live["metadata"]["uid"])

    async def _owned(self, ref: Ref, live: Object) -> list[tuple[Ref, Object]]:
        custom = health.is_custom(ref)
        kinds = (_OPERATORS_OWN if ref.namespace else []) if custom else _OWNS.get(ref.kind, [])
        labels = {} if custom or not kinds else live["spec"].get("selector", {}).get("matchLabels", {})
        found = []
        for api_version, kind in kinds:
            resource = await self._discovery.find(api_version, kind)
            selector = ",".join(f"{key}={value}" for key, value in labels.items())
            for each in await self._list(resource.path(ref.namespace), selector) if resource else []:
                if self._belongs(each, live, ref.kind):
                    found.append((Ref(api_version, kind, ref.namespace, each["metadata"]["name"]), each))
        return sorted(found, key=lambda each: (each[1]["metadata"]["creationTimestamp"], each[0]))

    def _belongs(self, child: Object, owner: Object, kind: str) -> bool:
        meta = child["metadata"]
        if "deletionTimestamp" in meta or owner["metadata"]["uid"] not in (
            each["uid"] for each in meta.get("ownerReferences", [])
        ):
            return False
        if kind == "Deployment":  # The older ReplicaSets are on their way out.
            return bool(
                meta.get("annotations", {}).get(_REVISION) == owner["metadata"].get("annotations", {}).get(_REVISION)
            )
        old = self.now - epoch(meta["creationTimestamp"]) > _FAILED_POD_MATTERS_FOR
        return not (old and child.get("status", {}).get("phase") == "Failed" and kind != "Job")

    async def _pod(self, finding: Finding, pod: Object) -> Finding:
        ref, node = finding.ref, pod["spec"].get("nodeName", "")
        events = await self._events_of(ref, pod) if finding.state else []
        cause = evidence.of_pod(pod, events, self.now)
        if cause and cause.log and not await self.excerpts.learn_secrets(pod):
            cause = replace(cause, log=None)
        children: list[Finding] = []
        if not node:
            children = [*await self._volume_claims(pod), *await self._device_claims(pod, cause)]
            if cause and "PersistentVolumeClaim" in cause.text and any(each.state for each in children):
                cause = replace(cause, certain_at=math.inf)  # The claim knows whether it is only being provisioned.
        at_work = evidence.has_running_container(pod)
        return replace(finding, cause=cause, children=tuple(children), node=node, at_work=at_work)

    async def _volume_claims(self, pod: Object) -> list[Finding]:
        namespace, volumes = pod["metadata"]["namespace"], pod["spec"].get("volumes") or []
        names = {each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each}
        names |= {f"{pod['metadata']['name']}-{each['name']}" for each in volumes if "ephemeral" in each}
        claims = await self._list(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims") if names else []
        return [
            await self.follow(
                Ref("v1", "PersistentVolumeClaim", namespace, name),
                {**each, "kind": "PersistentVolumeClaim"},
                deep=False,
            )
            for each in claims
            if (name := each["metadata"]["name"]) in names
        ]

    async def _device_claims(self, pod: Object, cause: Cause | None) -> list[Finding]:
        """A claim records nothing of its own, so it gets the scheduler's words when those are about claims."""
        entries = [*(pod["spec"].get("resourceClaims") or []), *(pod["status"].get("resourceClaimStatuses") or [])]
        names, namespace = {each.get("resourceClaimName") for each in entries}, pod["metadata"]["namespace"]
        resource = await self._discovery.preferred("resource.k8s.io", "ResourceClaim") if entries else None
        if not (resource and cause and any(word in cause.text for word in ("claims", "device class"))):
            return []
        blamed = replace(cause, text=f"it cannot be allocated: {cause.text}")
        return [
            Finding(Ref(resource.api_version, resource.kind, namespace, name), blamed.state(self.now), cause=blamed)
            for each in await self._list(resource.path(namespace))
            if (name := each["metadata"]["name"]) in names and not each.get("status", {}).get("allocation")
        ]

    async def _events_of(self, ref: Ref, live: Object) -> list[Object]:
        namespace = ref.namespace or "default"
        if namespace not in self._events:
            by_uid = self._events[namespace] = defaultdict(list)
            events = await self._list(f"/api/v1/namespaces/{namespace}/events")
            # Times have whole seconds; within one, the store's order decides.
            for each in sorted(
                events, key=lambda each: (int(evidence.event_time(each)), each["metadata"]["resourceVersion"].zfill(20))
            ):
                by_uid[each["involvedObject"].get("uid", "")].append({"reason": "", **each})
        return self._events[namespace][live["metadata"]["uid"]]

    async def _list(self, path: str, selector: str = "") -> list[Object]:
        if (path, selector) not in self._lists:
            try:
                self._lists[path, selector] = await self._cluster.items(path, labelSelector=selector)
            except ApiError as error:
                if error.code != 403:
                    raise
                self._lists[path, selector] = []
                self.refusals.append(str(error))
        return self._lists[path, selector]
