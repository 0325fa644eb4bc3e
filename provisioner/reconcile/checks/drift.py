"""Restores what people deleted or edited, without a new Helm revision, and reports what controllers took over."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from provisioner import threads
from provisioner.api import drift, drift_messages, kubeyaml, managers, manifests, ownership, yaml_nodes
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME, Object
from provisioner.api.release import Record, Release
from provisioner.api.repair import Comparison
from provisioner.api.spec import Bundle, Drift
from provisioner.api.text import timestamp
from provisioner.cluster.client import METADATA_LIST, ApiError, Cluster
from provisioner.cluster.discovery import Resource
from provisioner.cluster.installed import Installed, fingerprint
from provisioner.cluster.roster import Roster
from provisioner.reconcile import metrics
from provisioner.reconcile.checks import comparing
from provisioner.reconcile.checks.repairs import Repairs
from provisioner.reconcile.checks.restore import Restorer
from provisioner.reconcile.journal import Announce
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release.adoption.progress import unfinished
from provisioner.reconcile.results import DriftChecked, Performed, Problem
from provisioner.reconcile.target import Target

RETRY_SECONDS = 10.0
_ABSENT = 0  # In place of a fingerprint.
_REPLICAS = ("spec", "replicas")
_URGENCY = ("RepairFailed", "DriftContested", "DriftDetected")  # The first problem gives the condition its reason.


@dataclass
class _Findings:
    """They hold for one generation and one record."""

    compared_with: tuple[int, str]
    roster: Roster
    round: int  # The last in which all objects were looked at.
    doubted: set[Ref] = field(default_factory=set)  # They stay here until the watch shows them as they were settled.
    settled: dict[Ref, int] = field(default_factory=dict)  # The fingerprints of the objects that need no write.
    problems: dict[Ref, tuple[Problem, ...]] = field(default_factory=dict)
    repairs: dict[Ref, Repairs] = field(default_factory=dict)


class DriftState:
    def __init__(self, installed: Installed) -> None:
        self.installed = installed
        self._findings: _Findings | None = None
        self.uids: dict[Ref, str] = {}  # Of the objects as they were last seen with our labels.
        # We write under Helm's name. These are the times of our last repair, and of Helm's own write before it.
        self.writes: dict[Ref, tuple[str, str]] = {}

    async def repair(
        self,
        bundle: Bundle,
        status: BundleStatus,
        target: Target,
        action: Performed | None,
        announce: Announce,
        round: int,
    ) -> tuple[DriftChecked, Mapping[Ref, Object | None]]:
        """Also returns the objects that it read. `action` is what Helm has done in this pass."""
        spec, release = bundle.spec, await target.release()
        is_wanted = spec.drift.mode != "Disabled" and not spec.suspend and not unfinished(status)
        record = await target.record(release.latest) if release and release.is_settled and is_wanted else None
        if not (release and record):
            return DriftChecked(), {}
        findings, current = self._findings, (bundle.generation, release.latest.resource_version)
        if not findings or findings.compared_with != current:
            roster = Roster(record.objects, target.namespace, self.installed)
            findings = self._findings = _Findings(current, roster, round)
            self.uids = {ref: self.uids[ref] for ref in record.objects if ref in self.uids}
            self.writes = {ref: self.writes[ref] for ref in record.objects if ref in self.writes}

        findings.doubted.update(await findings.roster.changed(target.discovery))
        if findings.round != round:
            await _doubt_the_watches(findings, target)
            findings.round = round
        suspects = self._suspects(findings, spec.drift, action.applied if action else {})
        repairer = _Repairer(self, findings, spec.drift, release, record, target, announce)
        waits = [
            await repairer.check(_Suspect(listed, *suspects[listed], manifest))
            for listed, manifest in (await _manifests(record, findings.roster, set(suspects))).items()
        ]
        problems = [problem for listed in sorted(findings.problems) for problem in findings.problems[listed]]
        problems.sort(key=lambda problem: _URGENCY.index(problem.reason))
        again_in = min((wait for wait in waits if wait is not None), default=None)
        return DriftChecked(tuple(problems), again_in=again_in), repairer.live

    def _suspects(
        self, findings: _Findings, rules: Drift, applied: Mapping[tuple[str, ...], int]
    ) -> dict[Ref, tuple[Ref, str]]:
        """The objects that may have changed since they were settled, each with its real namespace and its path."""
        suspects, settled = {}, findings.settled
        for listed in findings.doubted:
            ref, path = findings.roster.locate(listed)
            if not path:
                findings.problems.pop(listed, None)
                settled.pop(listed, None)
                continue
            if ref.identity in applied:
                settled[listed] = applied[ref.identity]
            if sighting := self.installed.sighting(ref):
                self.uids[listed] = sighting.uid
            seen = sighting.fingerprint if sighting else _ABSENT
            if seen != settled.get(listed) and comparing.ignored_paths(rules, ref) is not None:
                suspects[listed] = ref, path
        findings.doubted = set(suspects)
        return suspects


async def _doubt_the_watches(findings: _Findings, target: Target) -> None:
    """One list of each kind shows what a watch has missed. What was reported or absent is looked at again too."""
    by_kind: defaultdict[Resource, dict[Ref, Ref]] = defaultdict(dict)
    for listed in findings.settled:
        if resource := findings.roster.resource(listed):
            by_kind[resource][listed] = resource.place(listed, target.namespace)
    for resource, refs in by_kind.items():
        present = await _fingerprints(resource, {ref.namespace for ref in refs.values()}, target)
        for listed, ref in refs.items():
            if present.get((ref.namespace, ref.name)) != findings.settled[listed] or listed in findings.problems:
                del findings.settled[listed]
                findings.doubted.add(listed)


async def _fingerprints(resource: Resource, namespaces: set[str], target: Target) -> dict[tuple[str, str], int]:
    """As the watch should have them, and so with our own rights."""
    path = resource.path(*namespaces) if len(namespaces) == 1 else resource.path()
    try:
        items = await target.own.items(path, accept=METADATA_LIST, labelSelector=f"{OWNER_NAME}={target.name}")
    except ApiError as error:
        if error.code in (0, 429):
            raise
        return {}  # Each is then read, and the error is reported if it lasts.
    found = (item["metadata"] for item in items)
    return {(metadata.get("namespace", ""), metadata["name"]): fingerprint(metadata) for metadata in found}


@dataclass(frozen=True)
class _Suspect:
    listed: Ref
    ref: Ref  # With its real namespace.
    path: str
    manifest: Object


class _Repairer:
    def __init__(
        self,
        state: DriftState,
        findings: _Findings,
        rules: Drift,
        release: Release,
        record: Record,
        target: Target,
        announce: Announce,
    ) -> None:
        self.live: dict[Ref, Object | None] = {}
        self._state = state
        self._findings = findings
        self._rules = rules
        self._release = release
        self._record = record
        self._deployed_at = timestamp(release.latest.modified)
        self._target = target
        self._announce = announce

    async def check(self, suspect: _Suspect) -> float | None:
        """Note the object's problems, and return when to look again."""
        self._findings.settled.pop(suspect.listed, None)
        try:
            result = await self._check(suspect)
        except ApiError as error:
            if error.code == 409:  # It has changed again. What was reported stands, or it would be announced anew.
                return 0.1
            if error.code in (0, 429):
                raise
            problem = Problem("RepairFailed", f"Cannot check or restore {suspect.ref}: {error}")
            result = DriftChecked((problem,), again_in=RETRY_SECONDS)
        if result.problems:
            self._findings.problems[suspect.listed] = result.problems
        else:
            self._findings.problems.pop(suspect.listed, None)
        return result.again_in

    async def _check(self, suspect: _Suspect) -> DriftChecked:
        target, ref = self._target, suspect.ref
        live = self.live[suspect.listed] = await target.cluster.get(suspect.path)
        manifest = target.survey.marked(suspect.manifest)
        restorer = Restorer(target.cluster, suspect.path, server_side=self._record.server_side)
        if live is None:
            if _runs_once(ref, manifest):
                self._settle(suspect, live)
                return DriftChecked()
            what = drift_messages.deleted(ref)
            if objection := await self._objection(suspect, live, what):
                return objection
            restored = await restorer.create(drift.as_stored(manifest))
            await self._restored(suspect, restored, what + drift_messages.loss(ref), None)
            return DriftChecked()
        if "deletionTimestamp" in live["metadata"]:
            return DriftChecked()
        if whose := await self._someone_elses(suspect, live):
            self._settle(suspect, live)
            return DriftChecked((Problem("DriftDetected", f"{ref} {whose}, so it is left alone"),))

        remedy = await restorer.remedy(await self._compare(suspect, manifest, live))
        taken = await restorer.taken(remedy.comparison)
        reports = (Problem("DriftDetected", drift_messages.taken(ref, taken)),) if taken else ()
        if not remedy.changes:
            self._settle(suspect, live)
            return DriftChecked(reports)
        what = drift_messages.edited(ref, remedy.changes, remedy.editors)
        if objection := await self._objection(suspect, live, what):
            return DriftChecked(objection.problems + reports, again_in=objection.again_in)
        await self._restored(suspect, await restorer.carry_out(remedy), what, live)
        return DriftChecked(reports)

    def _settle(self, suspect: _Suspect, live: Object | None) -> None:
        """What was found stands until the object changes, or the next round."""
        self._findings.settled[suspect.listed] = fingerprint(live["metadata"]) if live else _ABSENT

    async def _someone_elses(self, suspect: _Suspect, live: Object) -> str:
        if owner := self._target.survey.other_owner(live):
            return f"now belongs to {owner}"
        metadata = live["metadata"]
        labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
        if OWNER_NAME in labels or ownership.RELEASE_NAME in annotations:
            return ""
        if suspect.ref.holds_data:  # With our marks back on it, it would be deleted with the bundle.
            return "no longer has the release's labels and annotations"
        # `kubectl replace` removes the marks too, but the object is still the one that Helm made.
        if uid := self._state.uids.get(suspect.listed):
            is_same = uid == metadata["uid"]
        else:
            is_same = metadata["creationTimestamp"] <= self._deployed_at
        return "" if is_same else "was made anew by someone else"

    async def _compare(self, suspect: _Suspect, manifest: Object, live: Object) -> Comparison:
        ignored = comparing.ignored_paths(self._rules, suspect.ref) or []
        written = self._helm_wrote_at(suspect, live)
        comparison = comparing.compare(manifest, live, written, self._record, self._release, ignored)
        is_scaled = any(change.path == _REPLICAS for change in comparison.edits + comparison.taken)
        if is_scaled and await _is_autoscaled(self._target.cluster, suspect.ref, live):
            return comparison.leaving(_REPLICAS)
        return comparison

    async def _objection(self, suspect: _Suspect, live: Object | None, what: str) -> DriftChecked | None:
        """Why not to write now."""
        ref = suspect.ref
        if self._rules.mode == "Report":
            self._settle(suspect, live)
            return DriftChecked((Problem("DriftDetected", what),))
        repairs = self._findings.repairs.get(ref)
        if repairs and (remaining := repairs.wait(time.monotonic())):
            problem = Problem("DriftContested", drift_messages.contested(ref, repairs.what))
            return DriftChecked((problem,), again_in=remaining)
        if await self._target.release(fresh=True) != self._release:  # Someone's Helm is at work.
            return DriftChecked(again_in=0)
        return None

    def _helm_wrote_at(self, suspect: _Suspect, live: Object) -> str:
        ours, helms = self._state.writes.get(suspect.listed, ("", ""))
        return helms if (last := managers.helm_wrote_at(live)) == ours else last

    async def _restored(self, suspect: _Suspect, live: Object, what: str, before: Object | None) -> None:
        self.live[suspect.listed] = live
        self._state.writes[suspect.listed] = managers.helm_wrote_at(live), self._helm_wrote_at(suspect, before or live)
        self._findings.repairs.setdefault(suspect.ref, Repairs()).made(time.monotonic(), what, deleted=before is None)
        metrics.REPAIRS.inc()
        await self._announce(Notice("DriftRepaired", self._target.redactor(f"Restored {what}"), warning=True))


async def _manifests(record: Record, roster: Roster, wanted: set[Ref]) -> dict[Ref, Object]:
    """In the order of the manifest, of which only their documents are parsed."""
    assert record.index, "a record that was read from Helm has one"
    texts = record.index.texts(record.packed_manifest, [roster.positions[listed] for listed in wanted])

    def parse() -> dict[Ref, Object]:
        return {
            ref: kubeyaml.as_received(body) if record.server_side else body
            for document in map(manifests.Document, texts)
            for ref, body in zip(document.refs(), document.bodies(), strict=True)
            if ref in wanted
        }

    return await threads.compute(sum(map(yaml_nodes.weight, texts)), parse)


def _runs_once(ref: Ref, manifest: Object) -> bool:
    """It may have done its work, and must not run twice."""
    if (ref.group, ref.kind) == ("", "Pod"):
        return (manifest.get("spec") or {}).get("restartPolicy") in ("Never", "OnFailure")
    return ref.kind == "Job"


async def _is_autoscaled(cluster: Cluster, ref: Ref, live: Object) -> bool:
    if not ref.namespace:
        return False
    entries = live["metadata"].get("managedFields", [])
    if any(
        (entry.get("manager"), entry.get("subresource")) == ("kube-controller-manager", "scale") for entry in entries
    ):
        return True
    try:
        scalers = await cluster.items(f"/apis/autoscaling/v2/namespaces/{ref.namespace}/horizontalpodautoscalers")
    except ApiError as error:
        if error.transient:
            raise
        return False
    scaled = (scaler["spec"]["scaleTargetRef"] for scaler in scalers)
    return any((workload["kind"], workload["name"]) == (ref.kind, ref.name) for workload in scaled)
