"""Lets a decision to remove a bundle rest for a moment, and has it checked against the API server before it is done."""

import math
import time
from functools import partial

from provisioner.api.set_spec import BundleSet
from provisioner.fleet.errands import Errands
from provisioner.fleet.inventory.member import Member
from provisioner.fleet.inventory.members import Members
from provisioner.fleet.rollout.record import TO_UNINSTALL
from provisioner.fleet.rollout.standing import Setting, Standing, Step
from provisioner.fleet.sets import Generations, Sets
from provisioner.fleet.status_writer import StatusWriter
from provisioner.fleet.survey import Survey
from provisioner.reconcile.notices import Notice

# A move between sets is two edits, of labels or of specs, and between them no set wants the bundle.
SETTLE_SECONDS = 5.0


class Removals:
    def __init__(self, members: Members, sets: Sets, errands: Errands, writer: StatusWriter) -> None:
        self._members, self._sets, self._errands, self._writer = members, sets, errands, writer
        self._decided: dict[Member, tuple[int, float]] = {}  # At which generation of the set, and when.

    def start(self, setting: Setting, survey: Survey, generations: Generations, bundle_set: BundleSet) -> float:
        """`generations` are those of all sets when the survey began. Return when the next one has rested."""
        now, due, decided = time.time(), math.inf, {}
        generations = {**generations, bundle_set.uid: bundle_set.generation}
        for key, row in survey.rows.items():
            standing, before = survey.standings[key], self._decided.get(row.member)
            if before and before[0] == bundle_set.generation:
                decided[row.member] = before
            is_asked = setting.is_deleting or bool(standing.record and standing.record.request == TO_UNINSTALL)
            if not standing.subject or not (is_asked or setting.may_change):
                continue
            _, since = decided.setdefault(row.member, (bundle_set.generation, now))
            if is_asked or now >= since + SETTLE_SECONDS:
                is_still_meant = partial(self._is_still_meant, row.member, generations)
                announce = partial(self._announce, setting, standing)
                self._errands.remove(
                    key, row.subject, row.member, setting, standing.step, standing.subject, is_still_meant, announce
                )
            else:
                due = min(due, since + SETTLE_SECONDS)
        self._decided = decided
        return due

    async def _is_still_meant(self, member: Member, generations: Generations) -> bool:
        return await self._sets.are_still(generations) and await self._members.is_current(member)

    async def _announce(self, setting: Setting, standing: Standing) -> None:
        """The deletion of a set has one Event for all its clusters."""
        if standing.subject and not setting.is_deleting:
            verb, reason = ("Left", "Orphaned") if standing.step is Step.DISOWN else ("Deleted", "Uninstalled")
            await self._writer.announce(Notice(reason, f"{verb} {standing.subject.name} in {standing.name}"))
