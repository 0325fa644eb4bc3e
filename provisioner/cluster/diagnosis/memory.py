"""Keeps each failure in view until there is evidence that it is over. docs/troubleshooting.md gives the rule.

Pods, Events and Jobs go away, and their evidence with them. So each object of a release may have one open failure,
which `status.failures` carries across a restart. It has no I/O.
"""

import hashlib
import json
import math
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace

from provisioner.api.failures import Failure, Stage
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.spec import format_duration
from provisioner.api.text import keep_head
from provisioner.cluster import health
from provisioner.cluster.diagnosis import evidence, report, waits
from provisioner.cluster.diagnosis.finding import Cause, Finding, Progress
from provisioner.cluster.diagnosis.silence import LastWords
from provisioner.cluster.health import State
from provisioner.cluster.verdict import first_true

MOST_STORED, CAUSE_BYTES = 20, 800
LONGEST_FLAP = 600.0  # Two failures of a probe that are further apart have nothing to do with each other.
EVENT_DELAY = 3.0  # A Job that removes itself at once may be gone before its last Event is written.

_KEEPS_RUNNING = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Pod")
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_WAY_OF_A_POD = (Stage.SCHEDULING, Stage.PREPARING, Stage.STARTING, Stage.RUNNING, Stage.SERVING)


@dataclass
class _Case:
    failure: Failure
    pods: int = 0  # How many there were. Fewer prove nothing, and those that are added need prove nothing.
    source: Ref | None = None  # The object that had the cause.
    quiet_since: float = 0.0
    is_open: bool = True
    is_try: bool = False  # A Job's last failed try. It opens if the Job gives up, which may take its pods away.


@dataclass(frozen=True)
class _Sighting:
    version: str  # Empty if it is absent.
    changed_at: float
    was_at_work: bool  # A Job had no result yet when it was last there.


class Memory:
    def __init__(self, stored: Iterable[Failure] = (), revision: int = 0) -> None:
        self.revision = revision
        self._cases = {failure.object: _Case(failure) for failure in stored}
        self._sightings: dict[str, _Sighting] = {}
        self._last_words = LastWords()

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(case.failure for case in self._cases.values() if case.is_open)[:MOST_STORED]

    def keep_only(self, names: Container[str]) -> None:
        self._last_words.keep_only(names)
        self._cases = {name: case for name, case in self._cases.items() if name in names}
        self._sightings = {name: sighting for name, sighting in self._sightings.items() if name in names}

    def forget(self, ref: Ref) -> None:
        self._cases.pop(str(ref), None)

    def reword(self, causes: Mapping[str, str]) -> None:
        """Take each object's cause as it was reported, since that has the fix and the gist of the log."""
        for name in causes.keys() & self._cases.keys():
            case = self._cases[name]
            case.failure = case.failure.model_copy(update={"cause": _kept(causes[name])})

    def notice(self, ref: Ref, live: Object | None, now: float) -> bool:
        """Return whether to look below it even if it seems healthy. A quick restart only makes its status twitch."""
        name, version = str(ref), live["metadata"]["resourceVersion"] if live else ""
        before = self._sightings.get(name)
        if _keeps_running(ref) or _is_job(ref):
            is_at_work = not _result(live) if live else bool(before and before.was_at_work)
            if not before or before.version != version:
                self._sightings[name] = _Sighting(version, now, is_at_work)
        has_changed = bool(before and before.version != version and _keeps_running(ref))
        return has_changed or (name in self._cases and self._cases[name].is_open)

    def awaits_result_until(self, ref: Ref) -> float:
        """For a Job that has gone."""
        sighting = self._sightings.get(str(ref))
        return sighting.changed_at + EVENT_DELAY if sighting and sighting.was_at_work else 0.0

    def weigh(self, finding: Finding, live: Object | None, now: float, *, is_blind: bool = False) -> Finding:
        """Note what has failed, and put back what failed before. `is_blind` if a read was forbidden."""
        name, is_job = str(finding.ref), _is_job(finding.ref)
        if live is None and not is_job:
            return finding
        if live and health.is_custom(finding.ref):
            finding = self._last_words.weigh(finding, live, self.revision)
        version = f"{self.revision} {_uid(live)}".strip() if is_job else _version(finding.ref, live or {})
        case = self._cases.get(name)
        if case and not _applies(case.failure.version, version, is_job):
            del self._cases[name]
            case = None
        if case and live:
            case.failure = case.failure.model_copy(update={"version": version})
        result = _result(live) if is_job and live else {}
        if result.get("type") == "Complete" or (live is None and finding.has_moved_on):
            self.forget(finding.ref)
            return finding
        source = _failing_part(finding, now)
        if case and case.is_try and (result or (source and live is None)):
            case.is_open, case.is_try = True, False
        if source and (live or not (case and case.is_open)):
            case = self._note(finding, source, version, now)
            if live:
                return finding
        if result:
            return self._failed_job(finding, live, result, version)
        if any(part.cause and part.cause.is_try for part in finding.children):
            self._note_try(finding, version, now)
            return finding
        if not (case and case.is_open):
            return finding
        if live is None:
            remark = "the Job has since been removed, and a new revision runs it again"
            return _recalled(finding, live, case, remark, until=self.awaits_result_until(finding.ref))
        return self._until_proven(finding, live, case, now, is_blind)

    def _note(self, finding: Finding, source: Finding, version: str, now: float) -> _Case:
        assert source.cause and source.cause.stage
        name, stage, proof = str(finding.ref), source.cause.stage, source.cause.proof
        text = report.plain_cause(finding, now)
        if before := self._cases.get(name):
            earlier, pause = before.failure, now - before.quiet_since
            if stage is Stage.SERVING and proof and earlier.proof_seconds and pause <= LONGEST_FLAP:
                proof = max(proof, evidence.proof_after(pause))
            if before.is_open:
                # Runs differ by a second or two, and that is not worth a write.
                proof = earlier.proof_seconds if proof <= 1.25 * earlier.proof_seconds else proof
                text = earlier.cause if earlier.stage == stage else text
        cause, seconds = _kept(text), math.ceil(proof)
        failure = Failure(object=name, version=version, stage=stage.value, cause=cause, proof_seconds=seconds)
        self._cases[name] = _Case(failure, len(_pods(finding)), source.ref)
        return self._cases[name]

    def _note_try(self, finding: Finding, version: str, now: float) -> None:
        name, before = str(finding.ref), self._cases.get(str(finding.ref))
        cause = before.failure.cause if before and before.is_try else _kept(report.plain_cause(finding, now))
        failure = Failure(object=name, version=version, stage=Stage.RUNNING.value, cause=cause)
        self._cases[name] = _Case(failure, is_open=False, is_try=True)

    def _failed_job(self, finding: Finding, live: Object | None, result: Object, version: str) -> Finding:
        """Its pods no longer tell why."""
        name, words = str(finding.ref), health.words(result) or "it failed"
        case = self._cases.get(name)
        if not (case and case.is_open):
            failure = Failure(object=name, version=version, stage=Stage.FINISHED.value, cause=_kept(words))
            self._cases[name] = _Case(failure)
        elif case.failure.stage != Stage.FINISHED:
            return _recalled(finding, live, case, words)
        return replace(finding, state=State.UNHEALTHY, summary=words, cause=None, uid=_uid(live))

    def _until_proven(self, finding: Finding, live: Object, case: _Case, now: float, is_blind: bool) -> Finding:
        pods, proof = _pods(finding), case.failure.proof_seconds
        if not proof:
            case.is_open = bool(finding.state) and not _has_passed(case, finding, pods)
            return _recalled(finding, live, case, "nothing shows yet that this is over") if case.is_open else finding
        if pods or finding.state:
            since = _well_since(case, finding, pods)
        elif is_blind:  # Each failure of a pod would show in the object's own status.
            since = self._sightings.setdefault(str(finding.ref), _Sighting("", now, False)).changed_at
        else:  # It is meant to have no pods.
            since = 0.0
        case.quiet_since, case.is_open = since if since <= now else 0.0, now < since + proof
        if not case.is_open:
            return finding
        remark = f"this is over once the pods have run well for {format_duration(proof)}"
        return _recalled(finding, live, case, remark, until=since + proof)


def only_awaits_proof(findings: Iterable[Finding], *, since: float) -> bool:
    """Whether the pods run well and nothing has crashed since then, so that time alone will end every failure."""
    causes = [[part.cause for part in finding.troubles() if part.cause] for finding in findings if finding.state]
    return all(causes) and all(
        cause.expires_at and not (cause.crashed and cause.expires_at - cause.proof >= since)
        for own in causes
        for cause in own
    )


def _kept(cause: str) -> str:
    return keep_head(cause.replace(waits.TRIES_LEFT, ""), CAUSE_BYTES)


def _recalled(finding: Finding, live: Object | None, case: _Case, remark: str, until: float = math.inf) -> Finding:
    expires_at = until if until < math.inf else 0.0
    cause = Cause(f"{case.failure.cause}; {remark}", 0, expires_at, fix="")
    return replace(finding, state=State.UNHEALTHY, cause=cause, uid=_uid(live))


def _failing_part(finding: Finding, now: float) -> Finding | None:
    """Of the parts whose evidence can vanish, the one that needs the longest proof."""
    failing = {
        part: part.cause.proof
        for part in (replace(part, children=()) for part in finding.troubles())
        if part.cause and part.cause.stage and part.cause.state(now) is State.UNHEALTHY and not part.is_outdated
    }
    return max(failing, key=failing.__getitem__, default=None)


def _pods(finding: Finding) -> list[Progress]:
    return [part.progress for part in finding.walk() if part.progress and not part.is_outdated]


def _has_passed(case: _Case, finding: Finding, pods: list[Progress]) -> bool:
    """Whether it has come further than where it failed, although it is not healthy yet."""
    if case.failure.stage not in _WAY_OF_A_POD:
        source = next((part for part in finding.walk() if part.ref == (case.source or finding.ref)), None)
        return bool(source and (source.has_moved_on or not source.state))
    # A pod that is ready has come as far as it can.
    stage = min(_WAY_OF_A_POD.index(Stage(case.failure.stage)), _WAY_OF_A_POD.index(Stage.RUNNING))
    return len(pods) >= max(case.pods, 1) and all(_WAY_OF_A_POD.index(pod.stage) > stage for pod in pods)


def _well_since(case: _Case, finding: Finding, pods: list[Progress]) -> float:
    """Since when as many pods as there were have done what one of them failed at. Infinite if they do not yet."""
    is_crash = case.failure.stage == Stage.RUNNING
    times = sorted((pod.running_since if is_crash else pod.ready_since) for pod in pods)
    if not times or (finding.state and len(times) < case.pods):
        return math.inf
    return times[: case.pods or None][-1]


def _applies(noted: str, version: str, is_job: bool) -> bool:
    if not is_job:
        return noted == version
    (noted_revision, _, noted_uid), (revision, _, uid) = noted.partition(" "), version.partition(" ")
    return uid == noted_uid if uid else revision == noted_revision  # Each revision makes a missing Job anew.


def _version(ref: Ref, live: Object) -> str:
    """It changes when the pods are replaced by different ones."""
    if not _keeps_running(ref):
        return f"{live['metadata'].get('generation', 0)} {_uid(live)}"
    spec = live["spec"]
    if ref.kind == "Pod":  # The rest of it is filled in by the cluster.
        essence: object = [
            [main.get(key) for key in ("image", "command", "args", "env")] for main in spec["containers"]
        ]
    else:
        metadata = spec["template"].get("metadata", {})
        annotations = {key: value for key, value in metadata.get("annotations", {}).items() if key != _RESTARTED_AT}
        essence = [metadata.get("labels"), annotations, spec["template"]["spec"]]
    return hashlib.sha256(json.dumps(essence, sort_keys=True).encode()).hexdigest()[:8]


def _result(job: Object) -> Object:
    return first_true(job.get("status", {}), "Failed", "Complete")


def _uid(live: Object | None) -> str:
    return str(live["metadata"]["uid"]) if live else ""


def _is_job(ref: Ref) -> bool:
    return (ref.group, ref.kind) == ("batch", "Job")


def _keeps_running(ref: Ref) -> bool:
    return ref.kind in _KEEPS_RUNNING and ref.group in ("", "apps")
