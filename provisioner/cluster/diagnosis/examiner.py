"""Follows an object down to what it owns and uses."""

import math
import time
from dataclasses import replace

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.text import epoch, one_line
from provisioner.cluster import health
from provisioner.cluster.client import Cluster
from provisioner.cluster.diagnosis import claims, evidence, owned, rollout, waits
from provisioner.cluster.diagnosis.excerpts import Excerpts, secret_names
from provisioner.cluster.diagnosis.finding import Cause, Finding
from provisioner.cluster.diagnosis.memory import Memory
from provisioner.cluster.diagnosis.reader import Reader
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.health import State, Verdict

_POD, _CLAIM, _JOB = ("", "Pod"), ("", "PersistentVolumeClaim"), ("batch", "Job")
_NAME = "metadata.name"


def unserved(ref: Ref) -> Finding:
    return Finding(ref, State.UNHEALTHY, f"the cluster no longer serves {ref.api_version} {ref.kind}")


class Examiner:
    """For one look at the cluster: it reads each list once.

    With a `memory`, earlier failures stay in view. `own` has the controller's rights, to read a StorageClass's mode.
    """

    def __init__(
        self,
        cluster: Cluster,
        discovery: Discovery,
        redactor: Redactor,
        *,
        memory: Memory | None = None,
        own: Cluster | None = None,
    ) -> None:
        self._reader = Reader(cluster)
        self.excerpts = Excerpts(cluster, redactor)
        self.refusals = self._reader.refusals  # What we were not allowed to read.
        self.now = time.time()
        self.began = time.monotonic()
        self._discovery = discovery
        self._cluster = cluster
        self._memory = memory
        self._classes = Reader(own) if own else self._reader
        self._owned = owned.Owned(self._reader, discovery)

    async def examine(self, ref: Ref, default_namespace: str, *, deep: bool = False) -> Finding:
        """`deep` also looks below an object that seems healthy."""
        resource = await self._discovery.in_any_version(ref)
        if resource is None:
            return unserved(ref)
        ref = resource.place(ref, default_namespace)
        return await self.follow(ref, await self._cluster.get(resource.path(ref.namespace, ref.name)), deep=deep)

    async def follow(self, ref: Ref, live: Object | None, *, deep: bool, verdict: Verdict | None = None) -> Finding:
        """`verdict` is that of one of spec.health.checks. If it is healthy, nothing below overrules it."""
        memory = self._memory
        if verdict and not verdict.state:
            if memory:
                memory.forget(ref)
            return Finding(ref, verdict.state, one_line(verdict.detail))
        if memory is None:
            return await self._follow(ref, live, deep, verdict)
        deep = memory.notice(ref, live, self.now) or deep
        if live is None and _kind(ref) == _JOB:
            finding = await self._removed_job(ref, memory.awaits_result_until(ref))
        else:
            finding = await self._follow(ref, live, deep, verdict)
        return memory.weigh(finding, live, self.now, is_blind=bool(self.refusals))

    async def _follow(self, ref: Ref, live: Object | None, deep: bool, verdict: Verdict | None = None) -> Finding:
        verdict = verdict or health.judge(ref, live)
        finding = Finding(
            ref, verdict.state, one_line(verdict.detail), note=verdict.note, needs_pods=verdict.needs_pods
        )
        if live is None or not (verdict.state or deep) or not health.has_health(ref):
            return finding
        if health.is_custom(ref):
            finding = await self._custom(finding, live, is_unseen=verdict is health.UNSEEN)
        elif verdict is health.UNSEEN:
            return finding
        elif _kind(ref) == _POD:
            finding = await self._pod(finding, live)
        elif _kind(ref) == _CLAIM and verdict.state is State.PROGRESSING:
            finding = await self._claim(finding, live)
        else:
            finding = await self._built_in(finding, live)
        # Between two crashes a container is ready for a moment, and its workload with it.
        crashing = ref.kind != "Job" and any(part.cause and part.cause.crashed for part in finding.walk())
        return self._concluded(finding, live) if finding.state or crashing else finding

    def _concluded(self, finding: Finding, live: Object) -> Finding:
        own = finding.cause.state(self.now) if finding.cause else State.HEALTHY
        state = max(finding.state, own, *(child.state for child in finding.children))
        return replace(finding, state=state, uid=live["metadata"]["uid"])

    async def _built_in(self, finding: Finding, live: Object) -> Finding:
        ref = finding.ref
        members = await self._owned.members(ref, live, is_troubled=bool(finding.state))
        children = await self._children(ref, live, members)
        if _kind(ref) == _JOB:
            children = waits.with_retries(live, children)
        finding = replace(finding, children=tuple(rollout.with_way_out(ref, live, children)))
        if members and any(part.state for part in (finding, *children)):
            finding = replace(finding, old_pods=rollout.old_pods(ref, live, members))
        return await self._heard(finding, live) if finding.state is State.PROGRESSING else finding

    async def _custom(self, finding: Finding, live: Object, *, is_unseen: bool) -> Finding:
        ref, is_troubled = finding.ref, bool(finding.state)
        members = [] if is_unseen else await self._owned.members(ref, live, is_troubled=is_troubled)
        children = await self._children(ref, live, [member for member in members if health.has_health(member[0])])
        if not is_troubled:
            return replace(finding, children=tuple(children))
        if not is_unseen:
            known = {live["metadata"]["uid"], *(body["metadata"]["uid"] for _, body in members)}
            known |= {part.uid for child in children for part in child.walk()}
            others = [member for member in members if not health.has_health(member[0])]
            namespaces = {ref.namespace, *(member.namespace for member, _ in members)} - {""}
            others += await self._owned.warned_of(live, namespaces, known)
            children += [await self._bystander(*member) for member in others]
        events = await self._reader.events(ref, live)
        cause = evidence.of_custom(finding, events, is_unseen=is_unseen)
        return replace(finding, children=tuple(children), cause=cause, has_moved_on=evidence.has_moved_on(events))

    async def _children(self, ref: Ref, live: Object, members: list[owned.Member]) -> list[Finding]:
        return [
            replace(await self._follow(*member, True), is_outdated=rollout.is_outdated(member[1], ref, live))
            for member in members
            if owned.still_matters(member, ref, live, self.now)
        ]

    async def _bystander(self, ref: Ref, live: Object) -> Finding:
        """Something that a troubled object owns. Its warning is a hint, which alone makes nothing Unhealthy."""
        cause = evidence.standing_complaint(await self._reader.events(ref, live))
        if cause is None or (_kind(ref) == _CLAIM and not health.judge(ref, live).state):
            return Finding(ref, State.HEALTHY, uid=live["metadata"]["uid"])
        return Finding(ref, State.PROGRESSING, cause=replace(cause, certain_at=math.inf), uid=live["metadata"]["uid"])

    async def _heard(self, finding: Finding, live: Object) -> Finding:
        events = await self._reader.events(finding.ref, live)
        return replace(finding, cause=evidence.of_object(live, events), has_moved_on=evidence.has_moved_on(events))

    async def _claim(self, finding: Finding, claim: Object) -> Finding:
        events = await self._reader.events(finding.ref, claim)
        if not await claims.awaits_first_pod(claim, events, self._reader, self._classes):
            return await self._heard(finding, claim)
        summary, uid = "it will be bound when a pod uses it", claim["metadata"]["uid"]
        routine = frozenset(event["metadata"]["name"] for event in events if event["reason"] == "WaitForFirstConsumer")
        return Finding(finding.ref, State.HEALTHY, summary, uid=uid, routine_events=routine, note=summary)

    async def _removed_job(self, ref: Ref, awaited_until: float) -> Finding:
        """It may have removed itself, through ttlSecondsAfterFinished, before we saw its result."""
        events = await self._reader.last_events(ref)
        if any(event["reason"] == "Completed" for event in events):
            return Finding(ref, State.HEALTHY, has_moved_on=True)
        cause = evidence.of_removed_job(events, awaited_until, self.now)
        return Finding(ref, cause.state(self.now) if cause else State.HEALTHY, cause=cause)

    async def _pod(self, finding: Finding, pod: Object) -> Finding:
        ref, node = finding.ref, pod["spec"].get("nodeName", "")
        events = await self._reader.events(ref, pod) if finding.state or evidence.of_pod(pod, [], self.now) else []
        if not self.excerpts.may_quote(created := epoch(pod["metadata"]["creationTimestamp"])):
            events = [_without_output(event) for event in events]
        cause = evidence.of_pod(pod, events, self.now)
        progress = evidence.progress(pod, events, cause)
        if cause and cause.log:
            log = replace(cause.log, secrets=frozenset(secret_names(pod["spec"])), pod_created=created)
            cause = replace(cause, log=log if await self.excerpts.learn_secrets(pod) else None)
        children: list[Finding] = []
        if not node:
            children = [*await self._volume_claims(pod), *await self._device_claims(pod, cause)]
            if cause and "PersistentVolumeClaim" in cause.text and any(child.state for child in children):
                cause = replace(cause, certain_at=math.inf)  # The claim knows whether it is only being provisioned.
        at_work = evidence.has_running_container(pod)
        return replace(finding, cause=cause, children=tuple(children), node=node, at_work=at_work, progress=progress)

    async def _volume_claims(self, pod: Object) -> list[Finding]:
        namespace, found = pod["metadata"]["namespace"], []
        for name in sorted(claims.names_in(pod)):
            for claim in await self._reader.find(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims", _NAME, name):
                ref = Ref("v1", "PersistentVolumeClaim", namespace, name)
                verdict = health.judge(ref, claim)
                finding = Finding(ref, verdict.state, one_line(verdict.detail))
                if verdict.state is State.PROGRESSING:
                    finding = await self._heard(finding, {**claim, "kind": ref.kind})
                found.append(self._concluded(finding, claim) if verdict.state else finding)
        return found

    async def _device_claims(self, pod: Object, cause: Cause | None) -> list[Finding]:
        """A claim records nothing of its own, so it gets the scheduler's words when those are about claims."""
        entries = [*(pod["spec"].get("resourceClaims") or []), *(pod["status"].get("resourceClaimStatuses") or [])]
        names, namespace = {entry.get("resourceClaimName") for entry in entries}, pod["metadata"]["namespace"]
        resource = await self._discovery.preferred("resource.k8s.io", "ResourceClaim") if entries else None
        if not (resource and cause and any(word in cause.text for word in ("claims", "device class"))):
            return []
        blamed = replace(cause, text=f"it cannot be allocated: {cause.text}")
        return [
            Finding(Ref(resource.api_version, resource.kind, namespace, name), blamed.state(self.now), cause=blamed)
            for name in sorted(filter(None, names))
            for claim in await self._reader.find(resource.path(namespace), _NAME, name)
            if not claim.get("status", {}).get("allocation")
        ]


def _kind(ref: Ref) -> tuple[str, str]:
    return ref.group, ref.kind


def _without_output(event: Object) -> Object:
    """The Event of a failed probe quotes what the container printed."""
    if event.get("reason") != "Unhealthy":
        return event
    return event | {"message": event.get("message", "").partition(":")[0]}
