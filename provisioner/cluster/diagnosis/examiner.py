"""Follows an object down to what it owns and uses."""

import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.text import epoch, one_line
from provisioner.cluster import health
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.diagnosis import evidence
from provisioner.cluster.diagnosis.excerpts import Excerpts, secret_names
from provisioner.cluster.diagnosis.finding import Cause, Finding
from provisioner.cluster.diagnosis.lookup import Lookup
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
_NAME, _SUBJECT = "metadata.name", "involvedObject.uid"
_TERMS = {"In": "{key} in ({values})", "NotIn": "{key} notin ({values})", "Exists": "{key}", "DoesNotExist": "!{key}"}
_FAILED_POD_MATTERS_FOR = 60.0  # An evicted pod stays for ever, long after it was replaced.


def unserved(ref: Ref) -> Finding:
    return Finding(ref, State.UNHEALTHY, f"the cluster no longer serves {ref.api_version} {ref.kind}")


class Examiner:
    """For one look at the cluster: it reads each list once."""

    def __init__(self, cluster: Cluster, discovery: Discovery, redactor: Redactor) -> None:
        self.excerpts = Excerpts(cluster, redactor)
        self.refusals: list[str] = []  # What we were not allowed to read.
        self.now = time.time()
        self.began = time.monotonic()
        self._cluster = cluster
        self._discovery = discovery
        self._lists: dict[tuple[str, str], list[Object]] = {}
        self._lookups: dict[str, Lookup] = {}
        self._forbidden: set[str] = set()

    async def examine(self, ref: Ref, default_namespace: str, *, deep: bool = False) -> Finding:
        """`deep` also looks below an object that seems healthy."""
        resource = await self._discovery.find(ref.api_version, ref.kind)
        if resource is None:
            return unserved(ref)
        ref = resource.place(ref, default_namespace)
        return await self.follow(ref, await self._cluster.get(resource.path(ref.namespace, ref.name)), deep=deep)

    async def follow(
        self, ref: Ref, live: Object | None, *, deep: bool, verdict: health.Verdict | None = None
    ) -> Finding:
        """`verdict` is that of one of spec.health.checks. If it is healthy, nothing below overrules it."""
        if verdict and not verdict.state:
            return Finding(ref, verdict.state, one_line(verdict.detail))
        verdict = verdict or health.judge(ref, live)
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
        selector = "" if custom or not kinds else _selector(live["spec"].get("selector") or {}, ref.kind)
        found = []
        for api_version, kind in kinds:
            resource = await self._discovery.find(api_version, kind)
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
        if kind == "Deployment" and not owner["spec"].get("paused"):  # The older ReplicaSets are on their way out.
            return bool(
                meta.get("annotations", {}).get(_REVISION) == owner["metadata"].get("annotations", {}).get(_REVISION)
            )
        old = self.now - epoch(meta["creationTimestamp"]) > _FAILED_POD_MATTERS_FOR
        return not (old and child.get("status", {}).get("phase") == "Failed" and kind != "Job")

    async def _pod(self, finding: Finding, pod: Object) -> Finding:
        ref, node = finding.ref, pod["spec"].get("nodeName", "")
        events = await self._events_of(ref, pod) if finding.state else []
        if not self.excerpts.may_quote(created := epoch(pod["metadata"]["creationTimestamp"])):
            events = [_without_output(event) for event in events]
        cause = evidence.of_pod(pod, events, self.now)
        if cause and cause.log:
            log = replace(cause.log, secrets=frozenset(secret_names(pod["spec"])), pod_created=created)
            cause = replace(cause, log=log if await self.excerpts.learn_secrets(pod) else None)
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
        return [
            await self.follow(
                Ref("v1", "PersistentVolumeClaim", namespace, name),
                {**claim, "kind": "PersistentVolumeClaim"},
                deep=False,
            )
            for name in sorted(names)
            for claim in await self._find(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims", _NAME, name)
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
            for name in sorted(filter(None, names))
            for claim in await self._find(resource.path(namespace), _NAME, name)
            if not claim.get("status", {}).get("allocation")
        ]

    async def _events_of(self, ref: Ref, live: Object) -> list[Object]:
        path = f"/api/v1/namespaces/{ref.namespace or 'default'}/events"
        events = [{"reason": "", **event} for event in await self._find(path, _SUBJECT, live["metadata"]["uid"])]
        # Times have whole seconds; within one, the store's order decides.
        return sorted(
            events, key=lambda event: (int(evidence.event_time(event)), event["metadata"]["resourceVersion"].zfill(20))
        )

    async def _find(self, path: str, field: str, value: str) -> list[Object]:
        lookup = self._lookups.setdefault(path, Lookup(self._cluster, path, field))
        return await self._if_allowed(path, partial(lookup.find, value))

    async def _list(self, path: str, selector: str) -> list[Object]:
        if (path, selector) not in self._lists:
            read = partial(self._cluster.items, path, labelSelector=selector)
            self._lists[path, selector] = await self._if_allowed(path, read)
        return self._lists[path, selector]

    async def _if_allowed(self, path: str, read: Callable[[], Awaitable[list[Object]]]) -> list[Object]:
        try:
            return [] if path in self._forbidden else await read()
        except ApiError as error:
            if error.code != 403:
                raise
            self._forbidden.add(path)
            self.refusals.append(str(error))
            return []


def _selector(selector: Object, kind: str) -> str:
    """A workload's selector as a query, so that the server leaves out the rest of the namespace."""
    labels = selector if kind == "ReplicationController" else selector.get("matchLabels") or {}
    terms = [f"{key}={value}" for key, value in labels.items()]
    for term in [] if kind == "ReplicationController" else selector.get("matchExpressions") or []:
        terms.append(_TERMS[term["operator"]].format(key=term["key"], values=",".join(term.get("values") or ())))
    return ",".join(terms)


def _without_output(event: Object) -> Object:
    """The Event of a failed probe quotes what the container printed."""
    if event.get("reason") != "Unhealthy":
        return event
    return event | {"message": event.get("message", "").partition(":")[0]}
