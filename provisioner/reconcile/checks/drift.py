"""Restores objects that were deleted or edited, without a new Helm revision."""

import json
import time
from collections.abc import Mapping

from provisioner import threads
from provisioner.api import drift, kubeyaml, manifests, ownership
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.drift import Change, Path
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.release import Record, Release
from provisioner.api.spec import Bundle, Drift
from provisioner.cluster.client import MERGE_PATCH, ApiError, Cluster
from provisioner.cluster.installed import Installed, fingerprint
from provisioner.reconcile import metrics
from provisioner.reconcile.checks.repairs import Repairs
from provisioner.reconcile.journal import Announce
from provisioner.reconcile.release.adoption.progress import unfinished
from provisioner.reconcile.report import Notice
from provisioner.reconcile.results import DriftChecked, Performed, Problem
from provisioner.reconcile.target import Target

RETRY_SECONDS = 10.0
_REPLICAS = ("spec", "replicas")
_MOST_NAMED = 5


class DriftState:
    def __init__(self, installed: Installed) -> None:
        self.installed = installed
        self.correct: dict[Ref, int] = {}  # The fingerprints of the objects that were found to be right.
        self.repairs: dict[Ref, Repairs] = {}
        self._compared_with: tuple[int, str] | None = None  # A generation, and the resourceVersion of a record.

    async def repair(
        self, bundle: Bundle, status: BundleStatus, target: Target, action: Performed | None, announce: Announce
    ) -> tuple[DriftChecked, Mapping[str, Object | None]]:
        """Also returns the objects that it read, by path. `action` is what Helm has done in this pass."""
        spec, release = bundle.spec, await target.release()
        is_wanted = spec.drift.mode != "Disabled" and not spec.suspend and not unfinished(status)
        record = await target.record(release.latest) if release and release.is_settled and is_wanted else None
        if not (release and record):
            return DriftChecked(), {}
        if self._compared_with != (current := (bundle.generation, release.latest.resource_version)):
            self._compared_with, self.correct, self.repairs = current, {}, {}

        suspects = await self._suspects(record, spec.drift, target, action.applied if action else {})
        repairer = _Repairer(self, spec.drift, release, target, announce)
        checks = [
            await repairer.check(listed, *suspects[listed], manifest)
            for listed, manifest in (await _manifests(record, set(suspects))).items()
        ]
        again_in = min((check.again_in for check in checks if check.again_in is not None), default=None)
        problems = tuple(problem for check in checks for problem in check.problems)
        return DriftChecked(problems, again_in=again_in), repairer.live

    async def _suspects(
        self, record: Record, rules: Drift, target: Target, applied: Mapping[tuple[str, ...], int]
    ) -> dict[Ref, tuple[Ref, str]]:
        """The objects that may have changed since they were found right, each with its real namespace and its path."""
        suspects = {}
        for listed in record.objects:
            if resource := await target.discovery.find(listed.api_version, listed.kind):
                self.installed.watch(resource)
                ref = resource.place(listed, target.namespace)
                if ref.identity in applied:
                    self.correct[listed] = applied[ref.identity]
                seen = self.installed.last_seen(ref)
                if (seen is None or seen != self.correct.get(listed)) and _ignored(rules, ref) is not None:
                    suspects[listed] = ref, resource.path(ref.namespace, ref.name)
        return suspects


class _Repairer:
    def __init__(self, state: DriftState, rules: Drift, release: Release, target: Target, announce: Announce) -> None:
        self.live: dict[str, Object | None] = {}
        self._state = state
        self._rules = rules
        self._release = release
        self._target = target
        self._announce = announce

    async def check(self, listed: Ref, ref: Ref, path: str, manifest: Object) -> DriftChecked:
        try:
            return await self._check(listed, ref, path, manifest)
        except ApiError as error:
            if error.code == 409:  # It has changed again.
                return DriftChecked(again_in=0.1)
            if error.code in (0, 429):
                raise
            problem = Problem("RepairFailed", f"Cannot check or restore {ref}: {error}")
            return DriftChecked((problem,), again_in=RETRY_SECONDS)

    async def _check(self, listed: Ref, ref: Ref, path: str, manifest: Object) -> DriftChecked:
        target, cluster = self._target, self._target.cluster
        live = self.live[path] = await cluster.get(path)
        if (live is None and ref.kind == "Job") or (live and "deletionTimestamp" in live["metadata"]):
            return DriftChecked()  # A Job has done its work, and must not run twice.
        if live and (owner := ownership.other_owner(live, target.name, target.namespace)):
            return DriftChecked((Problem("DriftDetected", f"{ref} now belongs to {owner}, so it is left alone"),))
        manifest = ownership.as_helm_applies(manifest, target.name, target.namespace)
        wanted = drift.expectation(manifest, live or {}, (_ignored(self._rules, ref) or []) if live else [])
        changes: list[Change] = []
        if live and drift.suspects_drift(wanted, live):
            if await _is_autoscaled(cluster, ref, live):
                wanted = drift.expectation(wanted, live, [_REPLICAS])
            changes = drift.changes(live, await _restore(cluster, path, _of_version(wanted, live), dry_run=True))
        if live and not changes:
            self._state.correct[listed] = fingerprint(live["metadata"])
            return DriftChecked()
        return await self._react(ref, path, _of_version(wanted, live), _describe(ref, live, changes), live is None)

    async def _react(self, ref: Ref, path: str, wanted: Object, what: str, was_deleted: bool) -> DriftChecked:
        if self._rules.mode == "Report":
            return DriftChecked((Problem("DriftDetected", what),))
        repairs, now = self._state.repairs.setdefault(ref, Repairs()), time.monotonic()
        if remaining := repairs.wait(now):
            advice = (
                "something keeps changing it, so it is restored less and less often; add the path to spec.drift.ignore"
            )
            return DriftChecked((Problem("DriftContested", f"{ref}: {advice}. {repairs.what}"),), again_in=remaining)
        if await self._target.release(fresh=True) != self._release:  # Someone's Helm is at work.
            return DriftChecked(again_in=0)
        self.live[path] = await _restore(self._target.cluster, path, wanted, dry_run=False)
        repairs.made(now, what, deleted=was_deleted)
        metrics.REPAIRS.inc()
        await self._announce(Notice("DriftRepaired", self._target.redactor(f"Restored {what}"), warning=True))
        return DriftChecked()


async def _manifests(record: Record, wanted: set[Ref]) -> dict[Ref, Object]:
    def parse() -> dict[Ref, Object]:
        documents = [
            document for document in manifests.split(record.manifest) if not wanted.isdisjoint(document.refs())
        ]
        return {
            ref: kubeyaml.as_received(body) if record.server_side else body
            for document in documents
            for ref, body in zip(document.refs(), document.bodies(), strict=True)
            if ref in wanted
        }

    return await threads.compute(10 * len(record.packed_manifest), parse) if wanted else {}


def _ignored(rules: Drift, ref: Ref) -> list[Path] | None:
    """The paths to leave alone, or None for the whole object."""
    matching = [rule for rule in rules.ignore if rule.kind in ("", ref.kind) and rule.name in ("", ref.name)]
    paths = [drift.parse_pointer(path) for rule in matching for path in rule.paths or [""]]
    return None if () in paths else paths


def _of_version(wanted: Object, live: Object | None) -> Object:
    """So that the server compares, and changes, only the version that we looked at."""
    return (
        {**wanted, "metadata": {**wanted["metadata"], "resourceVersion": live["metadata"]["resourceVersion"]}}
        if live
        else wanted
    )


async def _restore(cluster: Cluster, path: str, wanted: Object, *, dry_run: bool) -> Object:
    try:
        return await cluster.apply(path, wanted, dry_run=dry_run)
    except ApiError as error:
        if not error.refuses_the_apply:
            raise
    # An apply fails on what only a client-side Helm lets pass, and when an edit to a list's key leaves a clash.
    query = {"fieldManager": ownership.HELM_MANAGER, **({"dryRun": "All"} if dry_run else {})}
    if "resourceVersion" not in wanted["metadata"]:
        return await cluster.request("POST", path.rpartition("/")[0], wanted, query=query)
    return await cluster.request("PATCH", path, wanted, query=query, content_type=MERGE_PATCH)


async def _is_autoscaled(cluster: Cluster, ref: Ref, live: Object) -> bool:
    if not (ref.namespace and isinstance(live.get("spec"), dict) and "replicas" in live["spec"]):
        return False
    managers = live["metadata"].get("managedFields", [])
    if any(
        (entry.get("manager"), entry.get("subresource")) == ("kube-controller-manager", "scale") for entry in managers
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


def _describe(ref: Ref, live: Object | None, changes: list[Change]) -> str:
    if live is None:
        return f"{ref}: it was deleted"
    words = [change.describe() for change in changes[:_MOST_NAMED]]
    words += [f"and {len(changes) - _MOST_NAMED} more"] if changes[_MOST_NAMED:] else []
    field = json.dumps("f:" + next(key for key in reversed(changes[0].path) if not key.isdigit()))
    editors = [
        entry
        for entry in live["metadata"].get("managedFields", [])
        if entry.get("subresource") != "status"
        and entry.get("manager") != ownership.HELM_MANAGER
        and field in json.dumps(entry)
    ]
    last = max(editors, key=lambda entry: entry.get("time", ""), default=None)
    return f"{ref}: {', '.join(words)}" + (f" (last changed by {last.get('manager')})" if last else "")
