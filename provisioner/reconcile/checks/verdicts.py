"""The health of each object of one revision, for one round. Only what may have changed is read again.

A verdict stands while a working watch shows the very version that was judged. A bad one also rests on pods, Events
and the time, so it lapses when one of those moves on.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME, Object
from provisioner.cluster import health
from provisioner.cluster.diagnosis import report
from provisioner.cluster.diagnosis.clues import Clues, Unlabelled
from provisioner.cluster.diagnosis.examiner import Examiner, unserved
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.installed import Installed
from provisioner.cluster.roster import Roster
from provisioner.reconcile.target import Target

LONGEST_KEPT = 60.0  # A diagnosis also reads what no watch follows, such as a pod's claims.
_ABSENT = ""


@dataclass(frozen=True)
class _Trouble:
    finding: Finding
    read_at: float  # By the monotonic clock.
    lapses_at: float  # By the clock of the causes.


class Verdicts:
    def __init__(self, objects: Iterable[Ref], namespace: str, installed: Installed, clues: Clues) -> None:
        self._roster = Roster(filter(health.has_health, objects), namespace, installed)
        self._installed = installed
        self._clues = clues
        # The version that was judged, until the watch has shown the same. None if the object must be read.
        self._unconfirmed: dict[Ref, str | None] = {}
        self._troubles: dict[Ref, _Trouble] = {}  # An object that is not here is healthy.
        self.unlabelled: dict[Ref, Unlabelled] = {}

    def __len__(self) -> int:
        return len(self._roster.positions)

    @property
    def findings(self) -> list[Finding]:
        """All but those of plainly healthy objects, in the order of the manifest."""
        return [self._troubles[ref].finding for ref in sorted(self._troubles, key=self._roster.positions.__getitem__)]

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
            finding = await examiner.follow(ref, body, deep=deep) if path else unserved(ref)
            next_look = report.next_look([finding], examiner.now)
            if finding.state or next_look or finding.routine_events is not None:
                lifetime = 0 if examiner.refusals else min(next_look or LONGEST_KEPT, LONGEST_KEPT)
                self._troubles[listed] = _Trouble(finding, examiner.began, examiner.now + lifetime)
            else:
                self._troubles.pop(listed, None)
            self._unconfirmed[listed] = body["metadata"]["resourceVersion"] if body else _ABSENT
            self._note_labels(listed, body)

    def _note_labels(self, listed: Ref, body: Object | None) -> None:
        resource, metadata = self._roster.resource(listed), body["metadata"] if body else {}
        if resource and body and OWNER_NAME not in (metadata.get("labels") or {}) and health.has_health(listed):
            self.unlabelled[listed] = Unlabelled(resource, metadata.get("namespace", ""), metadata["uid"])
        else:
            self.unlabelled.pop(listed, None)

    def _watched_version(self, listed: Ref) -> str:
        sighting = self._installed.sighting(self._roster.locate(listed)[0])
        return sighting.version if sighting else _ABSENT

    def _stands(self, trouble: _Trouble, now: float) -> bool:
        return now < trouble.lapses_at and self._clues.is_quiet(trouble.finding, since=trouble.read_at)
