"""Whether a CronJob's last run failed or is stuck. That stays in view until a later run succeeds."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.text import first_line, one_line, timestamp
from provisioner.cluster.diagnosis import report
from provisioner.cluster.diagnosis.evidence import event_time
from provisioner.cluster.diagnosis.examiner import Examiner
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.health import State, words
from provisioner.cluster.references import fields, kinds
from provisioner.cluster.references.concern import Concern
from provisioner.cluster.references.look import Look, Unknown
from provisioner.cluster.verdict import first_true

_FAILED, _STUCK = "failed at", "has been stuck since"
_LINE = re.compile(rf"its last Job (\S+) ({_FAILED}|{_STUCK}) (\d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\dZ)(.*)")
_SAW_FAILURE = re.compile(r"Saw completed job: ([^,]+), (?:condition|status): Failed")


@dataclass(frozen=True)
class _Failure:
    job: str
    how: str
    at: str
    cause: str  # From the colon on.

    @property
    def concern(self) -> Concern:
        return Concern(f"its last Job {self.job} {self.how} {self.at}", self.cause, keeps_wording=True)


async def last_run(look: Look) -> AsyncIterator[Concern]:
    look.grounds.on_status = True
    known = next((_Failure(*found.groups()) for line in look.shown if (found := _LINE.fullmatch(line))), None)
    jobs = await _jobs(look)
    ends = {name: _end(job) for name, job in jobs.items()}
    succeeded = [
        look.body["metadata"]["creationTimestamp"],  # What an earlier CronJob of this name did is void.
        fields.first(look.body, "status.lastSuccessfulTime") or "",
        *(end["lastTransitionTime"] for end in ends.values() if end.get("type") == "Complete"),
    ]
    failures = [known] if known and (known.how == _FAILED or known.job not in jobs) else []
    failed = [name for name, end in ends.items() if end.get("type") == "Failed"]
    for name in failed[-1:]:
        at = ends[name]["lastTransitionTime"]
        if not any(failure.job == name for failure in failures) and _stands(at, succeeded, name, ends):
            failures.append(_Failure(name, _FAILED, at, await _cause(look, jobs[name], ends[name])))
    if not failed and (unseen := await _failed_unseen(look, max(succeeded))):
        failures += [] if any(failure.job == unseen.job for failure in failures) else [unseen]
    for name in [name for name, end in ends.items() if not end][-1:]:
        if cause := await _obstacle(look, jobs[name]):
            failures.append(_Failure(name, _STUCK, jobs[name]["metadata"]["creationTimestamp"], cause))
        elif known and (known.job, known.how) == (name, _STUCK) and not _has_started(look):
            failures.append(known)
    if standing := [failure for failure in failures if _stands(failure.at, succeeded, failure.job, ends)]:
        yield max(reversed(standing), key=lambda failure: failure.at).concern


def _stands(at: str, succeeded: list[str], job: str, ends: dict[str, Object]) -> bool:
    """Within one second, the order of the Jobs decides."""
    created, last_success = succeeded[0], max(succeeded[1:])
    if at < created or at != last_success:
        return created <= at > last_success
    finished = [name for name, end in ends.items() if end]
    return finished[-1:] == [job] and ends[job]["type"] == "Failed"


def _end(job: Object) -> Object:
    """The condition that ended it, always with a time. Empty while it runs."""
    end = first_true(job.get("status") or {}, "Complete", "Failed")
    return end and end | {"lastTransitionTime": end.get("lastTransitionTime") or job["metadata"]["creationTimestamp"]}


async def _jobs(look: Look) -> dict[str, Object]:
    """By name, oldest first."""
    resource, uid = await look.served(kinds.JOB), look.body["metadata"]["uid"]
    await look.follow(resource, look.ref.namespace, uid)
    items, _ = await look.reader.items(resource, look.ref.namespace)
    own = [job for job in items if any(owner["uid"] == uid for owner in job["metadata"].get("ownerReferences") or ())]
    own.sort(key=lambda job: (job["metadata"]["creationTimestamp"], job["metadata"]["resourceVersion"].zfill(20)))
    return {job["metadata"]["name"]: job for job in own}


async def _diagnose(look: Look, job: Object) -> tuple[Finding, Examiner]:
    examiner = Examiner(look.reader.cluster, look.reader.discovery, look.reader.redactor)
    ref = Ref("batch/v1", "Job", look.ref.namespace, job["metadata"]["name"])
    return await examiner.follow(ref, job, deep=True), examiner


async def _in_words(finding: Finding, examiner: Examiner) -> str:
    message = await report.Wording().message(report.lines([finding], examiner.now)[:1], examiner.excerpts)
    return first_line(message).removeprefix(str(finding.ref))


async def _cause(look: Look, job: Object, end: Object) -> str:
    finding, examiner = await _diagnose(look, job)
    if any(part.cause for part in finding.walk() if part is not finding):
        return await _in_words(finding, examiner)
    # With restartPolicy OnFailure, and at a deadline, Kubernetes deletes the pods that could tell.
    earlier = [seen for seen in look.before.grounds.jobs if seen.ref == finding.ref]
    causes = [part.cause.text for seen in earlier for part in seen.walk() if part.cause]
    return ": " + "; ".join([*causes[-1:], one_line(words(end)) or "it gave no reason"])


async def _obstacle(look: Look, job: Object) -> str:
    """What keeps a Job from running. It would never fail of that, and a crash may yet be overcome by a retry."""
    finding, examiner = await _diagnose(look, job)
    causes = [part.cause for part in finding.walk() if part.cause]
    earlier = [seen for seen in look.before.grounds.jobs if seen.ref == finding.ref]
    has_lost_its_pods = earlier and not finding.children
    look.grounds.jobs = (earlier[0] if has_lost_its_pods and not causes else finding,)
    if wait := report.next_look([finding], examiner.now):
        look.grounds.lapses_at = look.now + wait
    is_stuck = any(cause.state(examiner.now) is State.UNHEALTHY and not cause.crashed for cause in causes)
    return await _in_words(finding, examiner) if is_stuck and not _has_started(look) else ""


def _has_started(look: Look) -> bool:
    return any(part.at_work for finding in look.grounds.jobs for part in finding.walk())


async def _failed_unseen(look: Look, last_success: str) -> _Failure | None:
    """With `failedJobsHistoryLimit: 0` a Job goes as it fails, and only the CronJob's Event is left."""
    status = look.body.get("status") or {}
    if status.get("lastScheduleTime", "") < last_success:
        return None
    if not status.get("active"):  # The Event may trail the status.
        await look.follow(await look.served(kinds.EVENT), look.ref.namespace, look.ref.name)
    with suppress(Unknown):
        for event in reversed(await look.events()):
            if found := _SAW_FAILURE.match(event.get("message", "")):
                earlier = [seen for seen in look.before.grounds.jobs if seen.ref.name == found[1]]
                causes = [part.cause.text for seen in earlier for part in seen.walk() if part.cause]
                cause = (
                    causes[-1] if causes else "it was removed with its pods; raise failedJobsHistoryLimit to see why"
                )
                return _Failure(found[1], _FAILED, timestamp(event_time(event)), f": {cause}")
    return None
