"""Pods that still run with what a ConfigMap or a Secret held before an upgrade.

Only the release's records can tell whether the content changed, since an upgrade may touch just the labels.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from provisioner.api import drift
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.release import Record
from provisioner.api.text import epoch, some_of
from provisioner.cluster import health
from provisioner.cluster.client import METADATA
from provisioner.cluster.references import containers, fields, kinds
from provisioner.cluster.references.concern import Concern
from provisioner.cluster.references.contents import manifest_of
from provisioner.cluster.references.fields import Field
from provisioner.cluster.references.look import Look
from provisioner.cluster.references.pods import CONTAINERS, PodSelector

RELOADERS_TIME = 30.0
_ENV = {
    "env[].valueFrom.configMapKeyRef.name": "ConfigMap",
    "env[].valueFrom.secretKeyRef.name": "Secret",
    "envFrom[].configMapRef.name": "ConfigMap",
    "envFrom[].secretRef.name": "Secret",
}

Digests = Mapping[str, int]  # By key.


@dataclass(frozen=True)
class _Use:
    source: Ref
    key: str  # Empty for all.
    container: str
    how: str


@dataclass(frozen=True)
class _Revision:
    number: int
    began: float
    has_failed: bool


class Past:
    """What the ConfigMaps and Secrets of one release held in each revision. Only digests are kept."""

    def __init__(self) -> None:
        self._digests: dict[tuple[int, Ref], Digests | None] = {}
        self._revisions: list[_Revision] | None = None
        self._records: dict[int, Record | None] = {}

    @contextmanager
    def reading(
        self,
        namespace: str,
        record: Record,
        list_records: Callable[[], Awaitable[list[Object]]],
        read: Callable[[int], Awaitable[Record | None]],
    ) -> Iterator[None]:
        """For one pass, after which the records are let go."""
        self._namespace, self._list, self._read = namespace, list_records, read
        self._revisions, self._records = None, {record.versions.revision: record}
        try:
            yield
        finally:
            self._records = {}
            del self._list, self._read

    async def revisions(self) -> Sequence[_Revision]:
        if self._revisions is None:
            found = [secret["metadata"] for secret in await self._list()]
            self._revisions = [
                _Revision(
                    int(entry["labels"]["version"]),
                    epoch(entry["creationTimestamp"]),
                    entry["labels"]["status"] == "failed",
                )
                for entry in found
            ]
            numbers = {revision.number for revision in self._revisions}
            self._digests = {key: digests for key, digests in self._digests.items() if key[0] in numbers}
        return self._revisions

    async def digests(self, number: int, ref: Ref) -> Digests | None:
        if (number, ref) not in self._digests:
            if number not in self._records:
                self._records[number] = await self._read(number)
            record = self._records[number]
            manifest = record and await manifest_of(record, ref, self._namespace)
            stored = drift.as_stored(manifest) if manifest else {}
            data = {**(stored.get("data") or {}), **(stored.get("binaryData") or {})}
            self._digests[number, ref] = {key: hash(str(data[key] or "")) for key in data} if manifest else None
        return self._digests[number, ref]


async def stale_pods(look: Look, past: Past) -> AsyncIterator[Concern]:
    uses = [use for use in _uses(containers.pod_spec(look), look.ref.namespace) if look.contents.has(use.source)]
    if not (uses and look.contents.record.is_upgrade):
        return
    claims = {
        use.source: f"its pods still run with the old content of {use.source.kind} {use.source.name}" for use in uses
    }
    shown = {source for source, claim in claims.items() if any(line.startswith(f"{claim},") for line in look.shown)}
    is_rolling = _is_rolling(look)
    if is_rolling and not shown:
        look.grounds.on_status = True
        return
    pods = await _pods(look)
    for source, claim in claims.items():
        if not (live := await look.get(await look.served(kinds.Kind.of(source)), source, METADATA)):
            continue
        stale = [
            (pod, use, key)
            for pod in pods
            for use in uses
            if use.source == source
            for key in await _changed_keys(look, past, pod, use, live["metadata"], source in shown)
        ]
        if stale:
            look.grounds.on_status = True
            for name in sorted({pod["metadata"]["name"] for pod, _, _ in stale})[:1]:
                await look.follow(await look.served(kinds.POD), look.ref.namespace, name)
            keys = some_of(sorted({key for _, _, key in stale if key}), 3)
            detail = f" which they read {stale[0][1].how}; an upgrade changed {keys or 'it'}, so {_way_out(look)}"
            yield Concern(f"{claim},", detail, _patience(look, live), keeps_wording=not keys)


def _uses(spec: Field, namespace: str) -> Iterator[_Use]:
    """What a container reads only as it starts. The kubelet keeps a whole volume up to date."""
    for container in fields.find(spec.value, CONTAINERS):
        if container.path.startswith("init") and not container.value.get("restartPolicy"):
            continue  # It has done its work.
        name = container.value["name"]
        for pattern, kind in _ENV.items():
            for source in fields.find(container.value, pattern):
                yield _Use(Ref("v1", kind, namespace, source.value), source.holder.get("key", ""), name, "as env")
        alone = Field(spec.path, {"containers": [container.value], "volumes": spec.value.get("volumes")}, {})
        for mount, source_kind, source_name, volume in containers.mounted_files(alone):
            keys = {item["path"]: item["key"] for item in volume.get("items") or ()}
            ref = Ref("v1", source_kind.name, namespace, source_name)
            yield _Use(ref, keys.get(mount.value, mount.value), name, "by subPath")


def _is_rolling(look: Look) -> bool:
    """Whether Kubernetes is replacing the pods, or is about to."""
    spec, status = look.body["spec"], look.body.get("status") or {}
    if look.ref.kind == "Pod" or fields.first(spec, "updateStrategy.type") == "OnDelete":
        return False
    if health.judge(look.ref, look.body) is health.UNSEEN or fields.first(spec, "updateStrategy.*.partition"):
        return True
    if look.ref.kind == "DaemonSet":
        return bool(status.get("updatedNumberScheduled", 0) < status.get("currentNumberScheduled", 0))
    return look.ref.kind != "ReplicaSet" and status.get("updatedReplicas", 0) < status.get("replicas", 0)


async def _pods(look: Look) -> list[Object]:
    pods = [look.body]
    if look.ref.kind != "Pod":
        selector = str(PodSelector.of(look.body["spec"]["selector"]))
        pods, _ = await look.reader.items(await look.served(kinds.POD), look.ref.namespace, labelSelector=selector)
        pods = [pod for pod in pods if _is_made_by(pod, look.ref)]
    return [
        pod
        for pod in pods
        if "deletionTimestamp" not in pod["metadata"] and fields.first(pod, "status.phase") == "Running"
    ]


def _is_made_by(pod: Object, workload: Ref) -> bool:
    """Selectors may overlap. A Deployment names its ReplicaSets after itself."""
    names = [owner["name"] for owner in pod["metadata"].get("ownerReferences") or ()]
    return workload.name in (name.rpartition("-")[0] if workload.kind == "Deployment" else name for name in names)


async def _changed_keys(look: Look, past: Past, pod: Object, use: _Use, source: Object, is_shown: bool) -> list[str]:
    """An empty key stands for some that can no longer be told."""
    statuses = fields.find(pod, "status.initContainerStatuses|containerStatuses[]")
    state = next(
        (status.value.get("state") or {} for status in statuses if status.value["name"] == use.container), None
    )
    if state is not None and "running" not in state:
        return []
    started = epoch(max(pod["metadata"]["creationTimestamp"], fields.first(state or {}, "running.startedAt") or ""))
    writes = [entry["time"] for entry in source.get("managedFields") or () if "time" in entry]
    if started > epoch(max([source["creationTimestamp"], *writes])) and writes:
        return []
    # Times have whole seconds. Within one, the store's order decides.
    is_older = int(pod["metadata"]["resourceVersion"]) < int(source["resourceVersion"])
    current = look.contents.record.versions.revision
    revisions = [revision for revision in await past.revisions() if revision.number <= current]
    begun = [
        revision
        for revision in revisions
        if revision.began < started
        or (revision.began == started and not (is_older and (revision.number == current or is_shown)))
    ]
    if not begun and is_shown:  # The record that showed it has been trimmed.
        return await _differences(past, use, revisions[:1], current) or [""]
    begun = begun or revisions[:1]
    last_good = max((number for number, revision in enumerate(begun) if not revision.has_failed), default=0)
    return await _differences(past, use, begun[last_good:], current)  # A failed upgrade may or may not have got to it.


async def _differences(past: Past, use: _Use, possible: Sequence[_Revision], current: int) -> list[str]:
    changed: list[str] = []
    for revision in possible:
        then, now = await past.digests(revision.number, use.source), await past.digests(current, use.source)
        if then is None or now is None:
            return []
        changed = [key for key in ([use.key] if use.key else {*then, *now}) if then.get(key) != now.get(key)]
        if not changed:
            break
    return changed


def _patience(look: Look, source: Object) -> float:
    """An annotation may ask a controller to restart the pods."""
    marks = [key for body in (look.body, source) for key in body["metadata"].get("annotations") or ()]
    is_asked = any(word in key for key in marks for word in ("reload", "restart", "on-config-change"))
    return look.contents.record.deployed_at + RELOADERS_TIME if is_asked else 0


def _way_out(look: Look) -> str:
    ref = look.ref
    if ref.kind in ("Pod", "ReplicaSet") or fields.first(look.body, "spec.updateStrategy.type") == "OnDelete":
        return "delete the pods to have them made anew"
    return f"run `kubectl -n {ref.namespace} rollout restart {ref.kind.lower()}/{ref.name}`"
