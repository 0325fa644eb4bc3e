"""The health of each object of one revision, for one round. Only what may have changed is read again.

A verdict stands while a working watch shows the very version that was judged. A bad one also rests on pods, Events
and the time, so it lapses when one of those moves on.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME, Object
from provisioner.api.text import one_line, printable
from provisioner.cluster import health
from provisioner.cluster.cel import Cel
from provisioner.cluster.diagnosis import report
from provisioner.cluster.diagnosis.clues import Clues, Unlabelled
from provisioner.cluster.diagnosis.examiner import Examiner, unserved
from provisioner.cluster.diagnosis.finding import Cause, Finding
from provisioner.cluster.health import State
from provisioner.cluster.health_checks import HealthChecks
from provisioner.cluster.installed import Installed
from provisioner.cluster.roster import Roster
from provisioner.reconcile.target import Target

LONGEST_KEPT = 60.0  # A diagnosis also reads what no watch follows, such as a pod's claims.
BACKEND_DELAY = 15.0  # For the API server to reach pods that have just come up.
MOST_NOTES = 20
_ABSENT = ""


@dataclass(frozen=True)
class _Trouble:
    finding: Finding
    read_at: float  # By the monotonic clock.
    lapses_at: float  # By the clock of the causes.


class Verdicts:
    def __init__(
        self,
        objects: Iterable[Ref],
        namespace: str,
        installed: Installed,
        clues: Clues,
        checks: HealthChecks | None = None,
    ) -> None:
        self.checks = checks = checks or HealthChecks((), (), Cel())
        judged = [ref for ref in objects if health.may_report(ref) or checks.covers(ref)]
        self._roster = Roster(judged, namespace, installed, any_version=True)
        self._awaited = {ref for ref in judged if health.has_health(ref) or checks.covers(ref)}
        self._installed = installed
        self._clues = clues
        # The version that was judged, until the watch has shown the same. None if the object must be read.
        self._unconfirmed: dict[Ref, str | None] = {}
        self._troubles: dict[Ref, _Trouble] = {}  # An object that is not here is healthy.
        self._notes: dict[Ref, list[str]] = {}
        self._pods_excuse_until = 0.0  # What needs the bundle's pods has not failed before then.
        self.unlabelled: dict[Ref, Unlabelled] = {}

    def __len__(self) -> int:
        return len(self._awaited)

    @property
    def findings(self) -> list[Finding]:
        """All but those of plainly healthy objects, in the order of the manifest."""
        return [self._excused(self._troubles[ref].finding) for ref in self._in_order(self._troubles)]

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know of objects that are healthy."""
        notes = [note for ref in self._in_order(self._notes) for note in self._notes[ref]]
        return (*notes[:MOST_NOTES], *([f"... and {len(notes) - MOST_NOTES} more"] if notes[MOST_NOTES:] else []))

    async def update(
        self, target: Target, examiner: Examiner, live: Mapping[Ref, Object | None], *, deep: bool
    ) -> set[Ref]:
        """Return the objects that were judged anew. `live` has some that were read or written a moment ago."""
        for listed in await self._roster.changed(target.discovery):
            self._unconfirmed.setdefault(listed, None)
        self._unconfirmed = {
            listed: version for listed, version in self._unconfirmed.items() if version != self._watched_version(listed)
        }
        due = {*self._unconfirmed, *self._roster.unwatched(), *(live.keys() & self._roster.positions.keys())}
        due |= {listed for listed, trouble in self._troubles.items() if not self._stands(trouble, examiner.now)}
        await self._judge(due, target, examiner, live, deep)
        return due

    async def confirm(self, fresh: set[Ref], target: Target, examiner: Examiner, *, deep: bool) -> None:
        """Judge all the others anew as well."""
        await self._judge(self._roster.positions.keys() - fresh, target, examiner, {}, deep)

    async def _judge(
        self, due: set[Ref], target: Target, examiner: Examiner, live: Mapping[Ref, Object | None], deep: bool
    ) -> None:
        self._unconfirmed |= dict.fromkeys(due)  # If this pass fails, the next one reads them.
        located = {listed: self._roster.locate(listed) for listed in sorted(due)}
        read = await target.cluster.get_all([path for ref, (_, path) in located.items() if path and ref not in live])
        for listed, (ref, path) in located.items():
            body = live.get(listed, read.get(path or ""))
            verdict = await self.checks.judge(ref, body)
            if body is None and listed not in self._awaited:  # That is drift, as for a ConfigMap.
                finding = Finding(ref, State.HEALTHY)
            else:
                finding = await examiner.follow(ref, body, deep=deep, verdict=verdict) if path else unserved(ref)
            self._keep_notes(listed, finding)
            next_look = report.next_look([finding], examiner.now)
            if finding.state or next_look or finding.routine_events is not None:
                lifetime = 0 if examiner.refusals else min(next_look or LONGEST_KEPT, LONGEST_KEPT)
                self._troubles[listed] = _Trouble(finding, examiner.began, examiner.now + lifetime)
            else:
                self._troubles.pop(listed, None)
            self._unconfirmed[listed] = body["metadata"]["resourceVersion"] if body else _ABSENT
            self._note_labels(listed, body)
        if any(trouble.finding.state and _runs_pods(listed) for listed, trouble in self._troubles.items()):
            self._pods_excuse_until = math.inf
        elif self._pods_excuse_until > examiner.now:
            self._pods_excuse_until = min(self._pods_excuse_until, examiner.now + BACKEND_DELAY)
        else:
            self._pods_excuse_until = 0.0

    def _excused(self, finding: Finding) -> Finding:
        """While its pods are not up, their own cause is the one to lead with."""
        if not (finding.needs_pods and (until := self._pods_excuse_until)):
            return finding
        cause = Cause(finding.summary, certain_at=until) if until < math.inf else None
        return replace(finding, state=State.PROGRESSING, cause=cause)

    def _keep_notes(self, listed: Ref, finding: Finding) -> None:
        notes, resource = [finding.note, self.checks.remarks.get(finding.ref)], self._roster.resource(listed)
        if resource and resource.api_version != listed.api_version:
            notes.append(
                f"the cluster no longer serves {listed.api_version}; change the chart to {resource.api_version}"
            )
        if any(notes):
            self._notes[listed] = [printable(one_line(f"{finding.ref}: {note}")) for note in notes if note]
        else:
            self._notes.pop(listed, None)

    def _in_order(self, refs: Iterable[Ref]) -> list[Ref]:
        return sorted(refs, key=self._roster.positions.__getitem__)

    def _note_labels(self, listed: Ref, body: Object | None) -> None:
        resource, metadata = self._roster.resource(listed), body["metadata"] if body else {}
        if resource and body and OWNER_NAME not in (metadata.get("labels") or {}) and listed in self._awaited:
            self.unlabelled[listed] = Unlabelled(resource, metadata.get("namespace", ""), metadata["uid"])
        else:
            self.unlabelled.pop(listed, None)

    def _watched_version(self, listed: Ref) -> str:
        sighting = self._installed.sighting(self._roster.locate(listed)[0])
        return sighting.version if sighting else _ABSENT

    def _stands(self, trouble: _Trouble, now: float) -> bool:
        return now < trouble.lapses_at and self._clues.is_quiet(trouble.finding, since=trouble.read_at)


def _runs_pods(ref: Ref) -> bool:
    return ref.group == "apps" or (ref.group, ref.kind) in (("", "Pod"), ("", "ReplicationController"))
