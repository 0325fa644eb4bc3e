"""The standing of every cluster in one set. Each is worked out anew only when what it rests on has changed."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from provisioner.api.set_spec import BundleSet, Stage
from provisioner.api.set_status import Pin
from provisioner.fleet.content import Content, stage_of
from provisioner.fleet.errands import Errands
from provisioner.fleet.inventory.member import Member
from provisioner.fleet.rollout import leaving, placed
from provisioner.fleet.rollout.placed import Goal
from provisioner.fleet.rollout.record import Record
from provisioner.fleet.rollout.standing import Errand, Setting, Standing
from provisioner.fleet.rollout.view import Finding, View


@dataclass(slots=True)
class Row:
    """One entry of the inventory, as one set sees it."""

    member: Member
    stage: Stage | None
    goal: Goal
    standing: Standing | None = None
    view: View | None = None  # These three are what the standing was made from.
    errand: Errand | None = None
    setting: Setting | None = None
    subject: Hashable = None  # What the hub is trying to bring about there.

    def __post_init__(self) -> None:
        if self.goal and not isinstance(self.goal, Finding):
            self.subject = tuple(one.digest for one in self.goal)


class Survey:
    def __init__(self, errands: Errands) -> None:
        self.rows: dict[str, Row] = {}  # By the cluster's key, for those that the set has to do with.
        self.standings: dict[str, Standing] = {}  # Also those that have left the inventory.
        self._errands = errands
        self._known: dict[Member, Row] = {}
        self._basis: object = None

    async def update(
        self,
        bundle_set: BundleSet,
        setting: Setting,
        content: Content | None,
        pins: Sequence[Pin] | None,
        members: Iterable[tuple[Member, View]],
        records: Mapping[str, Record],
        now: float,
    ) -> None:
        known = self._known if self._basis == (basis := (bundle_set.generation, content, pins)) else {}
        fresh: dict[Member, Row] = {}
        entries = list(members)
        for member, view in entries:  # A member's labels never change, since a changed entry makes a new one.
            if not (row := known.get(member)):
                stage = stage_of(bundle_set, view)
                row = Row(
                    member, stage, await content.goal(view, pins) if stage and content and pins is not None else None
                )
            fresh[member] = row
        self._known, self._basis, self.rows, self.standings = fresh, basis, {}, {}
        absent = records.keys() - {view.id for _, view in entries}
        # An entry that has never been reached may be the cluster that had its name, as after a restore.
        by_name = {records[key].name: key for key in absent}
        for member, view in entries:
            row, key = fresh[member], view.id or by_name.get(view.name) or member.entry.uid
            if key in self.rows and self.rows[key].stage:  # Of two entries for one cluster, one that matches counts.
                continue
            if standing := self._judge(key, row, view, setting, records.get(key), now):
                self.rows[key], self.standings[key] = row, standing
        for key in absent - self.standings.keys():
            self.standings[key] = leaving.without_entry(setting, records[key])

    def _judge(
        self, key: str, row: Row, view: View, setting: Setting, record: Record | None, now: float
    ) -> Standing | None:
        errand, last = self._errands.state(key, row.subject), row.standing
        is_unchanged = view is row.view and errand is row.errand and setting is row.setting
        last_record = last.record if last else None
        if not (is_unchanged and (record is last_record or record == last_record) and (not last or now < last.due)):
            row.view, row.errand, row.setting = view, errand, setting
            if row.stage:
                row.standing = placed.judge(setting, row.stage, view, row.goal, record, errand, now)
            else:
                row.standing = leaving.judge(setting, view, record, errand, now)
        return row.standing

    def learnt(self, pin: Pin) -> Pin:
        """A pin that is left to the members takes the content of the first that is ready with the present spec."""
        for row in self.rows.values() if pin.by_member and not pin.digest else ():
            if row.view and row.setting and not row.view.problem and row.goal and not isinstance(row.goal, Finding):
                digests = {wanted.digest for wanted in row.goal if wanted.name == pin.bundle}
                for seen in row.setting.bundles_in(row.view):
                    if seen.name == pin.bundle and seen.digest in digests and seen.is_ready and seen.content:
                        return pin.model_copy(update={"revision": seen.revision, "digest": seen.content})
        return pin
