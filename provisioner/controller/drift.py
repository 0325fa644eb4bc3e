"""Step: restore objects that were deleted or edited, without a new Helm revision. Sets Drifted."""

import json
import time
from dataclasses import dataclass

from provisioner import threads
from provisioner.api import drift, manifests, ownership
from provisioner.api.drift import Change, Path
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.release import Record, Release
from provisioner.api.status import DRIFTED
from provisioner.cluster.client import MERGE_PATCH, ApiError
from provisioner.controller import metrics
from provisioner.controller.adoption.progress import Progress
from provisioner.controller.installed import fingerprint
from provisioner.controller.memory import Repairs
from provisioner.controller.run import Run

RETRY_SECONDS = 10.0
_REPLICAS = ("spec", "replicas")
_MOST_NAMED = 5


@dataclass(frozen=True)
class Problem:
    reason: str
    text: str


async def check(run: Run) -> None:
    release, memory = await run.release(), run.memory
    is_settled = release and release.is_settled and not Progress.unfinished(run)
    wanted = is_settled and run.spec.drift.mode != "Disabled" and not run.spec.suspend
    record = await run.record(release.latest) if release and wanted else None
    if not (release and record):
        run.status.unset(DRIFTED)
        return
    if memory.undrifted_for != (current := (run.bundle.generation, release.latest.resource_version)):
        memory.undrifted_for, memory.undrifted, memory.repairs = current, {}, {}

    suspects = {}
    for listed in record.objects:
        if resource := await run.tools.discovery.find(listed.api_version, listed.kind):
            run.tools.installed.watch(resource)
            ref = resource.place(listed, run.spec.install_namespace)
            seen = run.tools.installed.last_seen(ref)
            if seen is not None and run.just_applied and run.tools.installed.is_only_helms(ref):
                memory.undrifted[listed] = seen
            if (seen is None or seen != memory.undrifted.get(listed)) and _ignored(run, ref) is not None:
                suspects[listed] = ref, resource.path(ref.namespace, ref.name)
    problems: list[Problem] = []
    for listed, manifest in (await _manifests(record, set(suspects))).items():
        problems += filter(None, [await _examine(run, release, listed, *suspects[listed], manifest)])
    if not problems:
        run.status.unset(DRIFTED)
        return
    before, message = run.status.get(DRIFTED), "\n".join(each.text for each in problems)
    run.status.set(DRIFTED, True, problems[0].reason, message)
    if (after := run.status.get(DRIFTED)) and (
        not before or (before.reason, before.message) != (after.reason, after.message)
    ):
        await run.announce(after.reason, after.message, warning=True)


async def _manifests(record: Record, wanted: set[Ref]) -> dict[Ref, Object]:
    def parse() -> dict[Ref, Object]:
        documents = [each for each in manifests.split(record.manifest) if not wanted.isdisjoint(each.refs())]
        return {
            ref: body
            for each in documents
            for ref, body in zip(each.refs(), each.bodies(), strict=True)
            if ref in wanted
        }

    return await threads.compute(10 * len(record.packed_manifest), parse) if wanted else {}


def _ignored(run: Run, ref: Ref) -> list[Path] | None:
    """None if the whole object is."""
    rules = [each for each in run.spec.drift.ignore if each.kind in ("", ref.kind) and each.name in ("", ref.name)]
    paths = [drift.parse_pointer(path) for each in rules for path in each.paths or [""]]
    return None if () in paths else paths


async def _examine(run: Run, release: Release, listed: Ref, ref: Ref, path: str, manifest: Object) -> Problem | None:
    try:
        live = run.reads[path] = await run.cluster.get(path)
        if (live is None and ref.kind == "Job") or (live and "deletionTimestamp" in live["metadata"]):
            return None  # A Job has done its work, and must not run twice.
        if live and (owner := ownership.other_owner(live, run.name, run.spec.install_namespace)):
            return Problem("DriftDetected", f"{ref} now belongs to {owner}, so it is left alone")
        manifest = ownership.as_helm_applies(manifest, run.name, run.spec.install_namespace)
        wanted = drift.expectation(manifest, live or {}, (_ignored(run, ref) or []) if live else [])
        found: list[Change] = []
        if live:
            if drift.suspects_drift(wanted, live):
                if await _is_autoscaled(run, ref, live):
                    wanted = drift.expectation(wanted, live, [_REPLICAS])
                restored = await _restore(run, path, _of_version(wanted, live), dry_run=True)
                found = drift.changes(live, restored)
            if not found:
                run.memory.undrifted[listed] = fingerprint(live["metadata"])
                return None
        return await _react(
            run, release, ref, path, _of_version(wanted, live), _describe(ref, live, found), live is None
        )
    except ApiError as error:
        if error.code == 409:  # It changed again, and the watch will say so.
            run.come_back_in(0.1)
            return None
        if error.code in (0, 429):
            raise
        run.come_back_in(RETRY_SECONDS)
        return Problem("RepairFailed", f"Cannot check or restore {ref}: {error}")


async def _react(
    run: Run, release: Release, ref: Ref, path: str, wanted: Object, what: str, deleted: bool
) -> Problem | None:
    if run.spec.drift.mode == "Report":
        return Problem("DriftDetected", what)
    repairs, now = run.memory.repairs.setdefault(ref, Repairs()), time.monotonic()
    if remaining := repairs.wait(now):
        run.come_back_in(remaining)
        advice = "something keeps changing it, so it is restored less and less often; add the path to spec.drift.ignore"
        return Problem("DriftContested", f"{ref}: {advice}. {repairs.what}")
    if await run.release(fresh=True) != release:  # Someone's Helm is at work.
        run.come_back_in(0)
        return None
    run.reads[path] = await _restore(run, path, wanted, dry_run=False)
    repairs.made(now, what, deleted=deleted)
    metrics.REPAIRS.inc()
    await run.announce("DriftRepaired", run.memory.redactor(f"Restored {what}"), warning=True)
    return None


def _of_version(wanted: Object, live: Object | None) -> Object:
    """So that the server compares, and changes, only the version that we looked at."""
    return (
        {**wanted, "metadata": {**wanted["metadata"], "resourceVersion": live["metadata"]["resourceVersion"]}}
        if live
        else wanted
    )


async def _restore(run: Run, path: str, wanted: Object, *, dry_run: bool) -> Object:
    try:
        return await run.cluster.apply(path, wanted, dry_run=dry_run)
    except ApiError as error:
        if error.code not in (400, 422, 500):
            raise
    # An apply fails on a field that Helm 3 let pass, and when an edit to a list's key leaves an item that clashes.
    query = {"fieldManager": ownership.HELM_MANAGER, **({"dryRun": "All"} if dry_run else {})}
    if "resourceVersion" not in wanted["metadata"]:
        return await run.cluster.request("POST", path.rpartition("/")[0], wanted, query=query)
    return await run.cluster.request("PATCH", path, wanted, query=query, content_type=MERGE_PATCH)


async def _is_autoscaled(run: Run, ref: Ref, live: Object) -> bool:
    if not (ref.namespace and isinstance(live.get("spec"), dict) and "replicas" in live["spec"]):
        return False
    scalers = {
        each.get("manager") for each in live["metadata"].get("managedFields", []) if each.get("subresource") == "scale"
    }
    if "kube-controller-manager" in scalers:
        return True
    try:
        found = await run.cluster.items(f"/apis/autoscaling/v2/namespaces/{ref.namespace}/horizontalpodautoscalers")
    except ApiError as error:
        if error.transient:
            raise
        return False
    return any(
        (each["spec"]["scaleTargetRef"]["kind"], each["spec"]["scaleTargetRef"]["name"]) == (ref.kind, ref.name)
        for each in found
    )


def _describe(ref: Ref, live: Object | None, found: list[Change]) -> str:
    if live is None:
        return f"{ref}: it was deleted"
    words = [each.describe() for each in found[:_MOST_NAMED]]
    words += [f"and {len(found) - _MOST_NAMED} more"] if found[_MOST_NAMED:] else []
    editors = [each for each in live["metadata"].get("managedFields", []) if each.get("subresource") != "status"]
    field = json.dumps("f:" + next(each for each in reversed(found[0].path) if not each.isdigit()))
    editors = [each for each in editors if each.get("manager") != ownership.HELM_MANAGER and field in json.dumps(each)]
    last = f" (last changed by {max(editors, key=lambda each: each.get('time', '')).get('manager')})" if editors else ""
    return f"{ref}: {', '.join(words)}{last}"
