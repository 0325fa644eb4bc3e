"""Moves the nodes of an old DaemonSet to its successor, or back, one at a time. See api/handover.py.

Each call takes the one step that the cluster's state calls for, and returns what it waits for, or None when it is done.
"""

import time
from dataclasses import dataclass

from provisioner.api import handover, ownership
from provisioner.api.adoption import Entry
from provisioner.api.deletion import Occasion
from provisioner.api.handover import MOVED, MOVING
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.text import epoch
from provisioner.cluster import health
from provisioner.cluster.client import METADATA_LIST
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.target import Target

SKIPPED = "skip"
RETURN_PATIENCE = 60.0  # An old pod that does not come back must not block the way back for ever.
_HASH = "controller-revision-hash"


@dataclass(frozen=True)
class Wait:
    text: str
    is_watched: bool = False  # A watch will report its end, so there is no need to poll.


class Nodes:
    def __init__(self, target: Target, entry: Entry) -> None:
        self._target, self._cluster, self._entry = target, target.cluster, entry
        self._label = handover.node_label(entry.uid)
        self._old_path = f"/apis/apps/v1/namespaces/{entry.namespace}/daemonsets/{entry.name}"
        self._new_path = "/apis/apps/v1/namespaces/{}/daemonsets/{}".format(*entry.successor.split("/"))

    async def hand_over(self, *, healthy: bool) -> Wait | None:
        old, new = await self._old(), await self._cluster.get(self._new_path)
        if new is None:
            return Wait(f"the DaemonSet {self._entry.successor} does not exist")
        if old and not handover.is_confined(old):
            old = await self._put(self._old_path, handover.confine_old(old, self._label))
        if old and health.judge(self._entry.ref, old) is health.UNSEEN:
            return Wait("starting")
        old_pods, new_pods, states = await self._pods(old), await self._pods(new), await self._states()
        progress = f"node {len(states)} of {len({*states, *old_pods})}"
        for node in _with(states, MOVING):
            if node not in old_pods:
                await self._mark(node, MOVED)
            return Wait(f"{progress}: waiting for the old pod to leave {node}")
        for node in _with(states, MOVED):
            if node not in new_pods:
                return Wait(
                    f"{progress}: waiting for a new pod on {node}; if none is meant to run there, "
                    f"label the node {self._label}={SKIPPED}"
                )
            if not _is_ready(new_pods[node]):
                return Wait(f"{progress}: waiting for the new pod on {node} to be ready", is_watched=True)
        if not healthy:
            return Wait("waiting for the bundle to be healthy")
        for node in sorted(old_pods.keys() - states.keys()):
            labels = (await self._cluster.get(f"/api/v1/nodes/{node}") or {}).get("metadata", {}).get("labels", {})
            if not new["spec"]["template"]["spec"].get("nodeSelector", {}).items() <= labels.items():
                return Wait(f"the new nodeSelector leaves out {node}; correct it, or label it {self._label}={SKIPPED}")
            await self._mark(node, MOVING)
            return Wait(
                f"node {len(states) + 1} of {len({*states, *old_pods})}: waiting for the old pod to leave {node}"
            )
        return Wait("waiting for the last old pods to end") if old_pods else None

    async def switch(self) -> Wait | None:
        """Retire the old DaemonSet and give the successor its own template, without restarting its pods."""
        if await self._old():
            verdict = await Deleter(self._target).retire(self._entry, self._is_old, foreground=True)
            return Wait(
                f"the old DaemonSet stays, because {verdict.because}"
                if verdict.because
                else "deleting the old DaemonSet"
            )
        new = await self._cluster.get(self._new_path)
        if new and handover.is_confined(new):
            if self._label in str(new["spec"]["template"]):
                new = await self._put(self._new_path, handover.released(new, frozen=True))
            is_seen = new["status"].get("observedGeneration") == new["metadata"]["generation"]
            if not is_seen or await self._mark_current(new):
                return Wait("giving the successor every node")
            new = await self._put(self._new_path, handover.released(new))
            await self._cluster.patch(self._new_path, ownership.handed_to_helm(new))
        await self._release_records()
        for node in await self._states():
            await self._mark(node, None)
        return None

    async def hand_back(self) -> Wait | None:
        old, new = await self._old(), await self._cluster.get(self._new_path)
        if old is None:  # There is nothing to go back to, so the successor keeps what it has.
            return None
        old_pods, new_pods, states = await self._pods(old), await self._pods(new), await self._states()
        for node in _with(states, MOVING) + _with(states, SKIPPED):
            if node not in new_pods:
                await self._mark(node, None)
            return Wait(f"waiting for the new pod to leave {node}")
        for node in _with(states, MOVED):
            starting = [name for name, pod in old_pods.items() if not _is_ready(pod) and _age(pod) < RETURN_PATIENCE]
            if starting and node in new_pods and _is_ready(new_pods[node]):
                return Wait(f"waiting for the old pod on {starting[0]} to be ready")
            await self._mark(node, MOVING)
            return Wait(f"waiting for the new pod to leave {node}")
        if handover.is_confined(old):
            await self._put(self._old_path, handover.released(old))
        return None

    async def remove_idle_successor(self) -> None:
        new = await self._cluster.get(self._new_path)
        if new and handover.is_confined(new) and not await self._pods(new):
            await Deleter(self._target).delete(Ref.of(new), Occasion.UNINSTALLED)

    async def _release_records(self) -> None:
        """Version 0.1.0 wrote the confinement into Helm's records, from which a repair would bring it back."""

        def released(document: Document) -> Document:
            return document.rewritten(handover.released) if self._label in document.text else document

        release = await self._target.release(fresh=True)
        for revision in release.revisions if release else ():
            if (record := await self._target.record(revision)) and self._label in record.manifest:
                await self._target.records.edit(revision, released)
        await self._target.release(fresh=True)

    async def _mark_current(self, new: Object) -> bool:
        """Its pods are what either template makes, since a DaemonSet replaces the affinity. True until it agrees."""
        path = f"/apis/apps/v1/namespaces/{new['metadata']['namespace']}/controllerrevisions"
        revisions = await self._owned(new, path)
        newest = max(revisions, key=lambda revision: revision["revision"])["metadata"]["labels"][_HASH]
        for pod in (body["metadata"] for body in (await self._pods(new)).values()):
            if pod["labels"].get(_HASH) != newest:
                path = f"/api/v1/namespaces/{pod['namespace']}/pods/{pod['name']}"
                await self._cluster.patch(path, {"metadata": {"labels": {_HASH: newest}}})
        return bool(new["status"].get("updatedNumberScheduled", 0) < new["status"]["currentNumberScheduled"])

    async def _old(self) -> Object | None:
        old = await self._cluster.get(self._old_path)
        return old if old and self._is_old(old) else None

    def _is_old(self, live: Object) -> bool:
        """A restored one has a new UID, and still has the affinity that we gave it."""
        return self._entry.uid in (live["metadata"]["uid"], handover.old_uid(live))

    async def _pods(self, daemon_set: Object | None) -> dict[str, Object]:
        if daemon_set is None:
            return {}
        pods = await self._owned(daemon_set, f"/api/v1/namespaces/{daemon_set['metadata']['namespace']}/pods")
        return {_node_of(pod): pod for pod in pods}

    async def _owned(self, owner: Object, path: str) -> list[Object]:
        selector = ",".join(f"{key}={value}" for key, value in owner["spec"]["selector"].get("matchLabels", {}).items())
        items = await self._cluster.items(path, labelSelector=selector)
        return [
            item
            for item in items
            if any(link["uid"] == owner["metadata"]["uid"] for link in item["metadata"].get("ownerReferences", []))
        ]

    async def _states(self) -> dict[str, str]:
        nodes = await self._cluster.items("/api/v1/nodes", accept=METADATA_LIST, labelSelector=self._label)
        return {node["metadata"]["name"]: node["metadata"]["labels"][self._label] for node in nodes}

    async def _mark(self, node: str, state: str | None) -> None:
        await self._cluster.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": {self._label: state}}})

    async def _put(self, path: str, body: Object) -> Object:
        return await self._cluster.request("PUT", path, body, query={"fieldManager": ownership.HELM_MANAGER})


def _with(states: dict[str, str], state: str) -> list[str]:
    return sorted(node for node, its_state in states.items() if its_state == state)


def _node_of(pod: Object) -> str:
    """Until it is scheduled, a DaemonSet's pod names its node in its affinity."""
    if node := pod["spec"].get("nodeName"):
        return str(node)
    selector = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    return str(selector["nodeSelectorTerms"][0]["matchFields"][0]["values"][0])


def _is_ready(pod: Object) -> bool:
    return (
        "deletionTimestamp" not in pod["metadata"] and health.condition(pod["status"], "Ready").get("status") == "True"
    )


def _age(pod: Object) -> float:
    return time.time() - epoch(pod["metadata"]["creationTimestamp"])
