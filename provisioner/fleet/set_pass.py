"""One pass over one BundleSet. It never waits for a member, and what it decides is stored before it is done."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from provisioner.api.names import REFRESH
from provisioner.api.set_spec import BundleSet
from provisioner.api.set_status import Pin, Rollout, SetStatus
from provisioner.api.status import RECONCILING, STALLED
from provisioner.api.text import some_of, timestamp
from provisioner.cluster import bundles
from provisioner.cluster.cel import Cel
from provisioner.cluster.client import ApiError, Cluster
from provisioner.fleet import sets
from provisioner.fleet.content import Content
from provisioner.fleet.errands import Errands
from provisioner.fleet.finalizer import Finalizer
from provisioner.fleet.inventory.members import Members
from provisioner.fleet.ledger import Ledger
from provisioner.fleet.pins import Pins, Resolved
from provisioner.fleet.removals import Removals
from provisioner.fleet.rollout import plan as planner
from provisioner.fleet.rollout import report, requests
from provisioner.fleet.rollout.plan import Plan
from provisioner.fleet.rollout.record import Record
from provisioner.fleet.rollout.report import OUTAGE_PATIENCE, Verdict
from provisioner.fleet.rollout.standing import Setting, State, Step
from provisioner.fleet.rollout.view import CONNECTING, Finding
from provisioner.fleet.rollout.wanted import InvalidSpec
from provisioner.fleet.status_writer import StatusWriter
from provisioner.fleet.survey import Survey
from provisioner.notify.notifier import Notifier
from provisioner.reconcile.notices import Notice
from provisioner.sources.fetcher import Fetcher

RECONNECT_SECONDS = 3.0  # A cluster that is back within this time changes no status.


@dataclass(frozen=True)
class Shared:
    """What all sets of a hub use."""

    cluster: Cluster
    namespace: str
    members: Members
    sets: sets.Sets
    fetcher: Fetcher
    cel: Cel
    notifier: Notifier


class SetPass:
    """It lasts as long as its set, and can be made anew at any moment."""

    def __init__(self, shared: Shared, bundle_set: BundleSet, wake: Callable[[], None]) -> None:
        self.uid = bundle_set.uid
        self.writer = StatusWriter(shared.cluster, shared.notifier, bundle_set)
        self.pins = Pins(shared.fetcher, shared.members.secret_names, wake)
        self._shared, self._cel = shared, shared.cel.for_a_bundle()
        self._finalizer = Finalizer(shared.cluster, shared.namespace)
        self._ledger = Ledger(shared.cluster, shared.namespace, bundle_set.name)
        self._errands = Errands(shared.members.share, wake)
        self._removals = Removals(shared.members, shared.sets, self._errands, self.writer)
        self._survey = Survey(self._errands)
        self._checked: tuple[BundleSet, Content | InvalidSpec] | None = None
        self._setting: tuple[object, Setting] | None = None

    def has(self, cluster_id: str) -> bool:
        return cluster_id in self._ledger.records

    async def stop(self, *, is_gone: bool) -> None:
        await self._errands.stop()
        self.writer.end(is_gone=is_gone)

    async def run(self, bundle_set: BundleSet) -> float:
        """Return the seconds after which to run again."""
        self.writer.observe(bundle_set)
        if not bundle_set.deleting:
            await self._finalizer.hold(bundle_set)
        elif await self._finalizer.is_orphaning(bundle_set):
            return await self._finish(bundle_set, Notice("Orphaned", "Every cluster keeps its bundles"))
        await self._ledger.load()
        generations = self._shared.sets.generations
        checked, content = await self._check(bundle_set)
        resolved, status = await self._resolve(bundle_set, content, self.writer.status)
        setting, status = await self._look(checked, content, resolved.pins, status)
        if bundle_set.annotations.keys() & set(requests.ANNOTATIONS) and resolved.is_fresh:
            await self._answer(bundle_set, setting, status)
            return 0
        standings = self._survey.standings
        if bundle_set.deleting and self._is_emptied():
            kept = sorted(standing.name for standing in standings.values())
            words = (
                f"Uninstalled, but the bundles stay in {some_of(kept)}" if kept else "Uninstalled from every cluster"
            )
            return await self._finish(bundle_set, Notice("Uninstalled", words, bool(kept)))

        plan = planner.plan(setting, standings, status.rollout.approved if status.rollout else ())
        if plan.turns and (problems := self._shared.members.problems()):  # An earlier stage may have gained a cluster.
            raise ApiError(0, f"The inventory may be out of date. {problems[0]}")
        if status.rollout and setting.rollout and plan.is_complete and not status.rollout.completion_time:
            status = _with_rollout(status, completion_time=timestamp(time.time()))
        hindrance = None if bundle_set.deleting else _hindrance(bundle_set, content, resolved)
        await self._store(bundle_set, setting, plan, hindrance, resolved.finding, status)
        self._write(setting, plan)
        due = self._removals.start(setting, self._survey, generations, bundle_set)
        return min(resolved.again_in, max(0.0, min(due, self._next_change()) - time.time()))

    async def fail(self, bundle_set: BundleSet, cause: str) -> None:
        status, now = self.writer.status, time.time()
        conditions = report.conditions(
            Verdict("ReconcileFailed", cause, STALLED), None, bundle_set.generation, status, now
        )
        await self.writer.write(
            status.model_copy(update={"conditions": conditions, "observed_generation": bundle_set.generation})
        )

    async def _check(self, bundle_set: BundleSet) -> tuple[BundleSet, Content | InvalidSpec]:
        """Once for each generation. The set that it returns has its spec parsed already."""
        if not self._checked or self._checked[0].generation != bundle_set.generation:
            try:
                self._checked = bundle_set, await Content.read(bundle_set, self._cel)
            except InvalidSpec as error:
                self._checked = bundle_set, error
        return self._checked

    async def _resolve(
        self, bundle_set: BundleSet, content: Content | InvalidSpec, status: SetStatus
    ) -> tuple[Resolved, SetStatus]:
        """Other specs or other content begin a new rollout, which has no approvals."""
        if bundle_set.deleting or isinstance(content, InvalidSpec):
            return Resolved(None), status
        resolved = await self.pins.resolve(bundle_set, content.templates, status)
        if resolved.is_fresh and not bundle_set.spec.suspend:
            status = status.model_copy(update={"last_refresh": bundle_set.annotations.get(REFRESH, "")[:256]})
        if resolved.pins is None:
            return resolved, status
        if not status.rollout or status.rollout.id != content.rollout_id(resolved.pins):
            rollout = Rollout(id=content.rollout_id(resolved.pins), start_time=timestamp(time.time()))
            status = status.model_copy(update={"rollout": rollout})
        return resolved, _with_rollout(status, pins=resolved.pins, generation=bundle_set.generation)

    async def _look(
        self, bundle_set: BundleSet, content: Content | InvalidSpec, pins: tuple[Pin, ...] | None, status: SetStatus
    ) -> tuple[Setting, SetStatus]:
        rollout = status.rollout if pins is not None else None
        claims, is_complete = self._shared.sets.claims, bool(rollout and rollout.completion_time)
        basis = bundle_set.generation, rollout and rollout.id, is_complete, claims
        if not self._setting or self._setting[0] != basis:
            self._setting = (
                basis,
                Setting(
                    self._shared.members.roster.hub,
                    bundle_set.name,
                    bundle_set.spec,
                    rollout.id if rollout else "",
                    is_complete,
                    bundle_set.deleting,
                    rollout is not None and not bundle_set.spec.suspend,
                    partial(sets.claimants, claims, bundle_set.name),
                ),
            )
        setting, valid = self._setting[1], None if isinstance(content, InvalidSpec) else content
        members, records = self._shared.members, self._ledger.records
        await self._survey.update(bundle_set, setting, valid, pins, members, records, time.time())
        if pins and (learnt := tuple(map(self._survey.learnt, pins))) != pins:
            return await self._look(bundle_set, content, learnt, _with_rollout(status, pins=learnt))
        return setting, status

    async def _answer(self, bundle_set: BundleSet, setting: Setting, status: SetStatus) -> None:
        """Whoever asked reads the status once the annotation is gone."""
        outcome = requests.answer(setting, bundle_set.annotations, self._survey.standings)
        await self._ledger.update(outcome.records)
        if status.rollout:
            status = _with_rollout(status, approved=tuple(dict.fromkeys((*status.rollout.approved, *outcome.approved))))
        await self.writer.write(status.model_copy(update={"answers": tuple(outcome.answers)}))
        for annotation in bundle_set.annotations.keys() & set(requests.ANNOTATIONS):
            await bundles.remove_annotation(self._shared.cluster, bundle_set, annotation)

    async def _store(
        self,
        bundle_set: BundleSet,
        setting: Setting,
        plan: Plan,
        hindrance: Verdict | None,
        sources: Finding | None,
        status: SetStatus,
    ) -> None:
        standings, now = self._survey.standings, time.time()
        records = dict.fromkeys(self._ledger.records) | {key: standing.record for key, standing in standings.items()}
        for key in plan.turns:
            standing = standings[key]
            records[key] = replace(standing.record or Record(standing.name, standing.stage), rollout=setting.rollout)
        await self._ledger.update(records)
        is_news = status.observed_generation != bundle_set.generation or status.rollout != self.writer.status.rollout
        if is_news or not any(self._is_reconnecting(key, now) for key in standings):
            status = report.report(
                setting, bundle_set.generation, standings.values(), plan, hindrance, sources, status, now
            )
        await self.writer.write(status)

    def _is_reconnecting(self, key: str, now: float) -> bool:
        standing = self._survey.standings[key]
        return (
            standing.state is State.CONNECTING
            and bool(standing.record)
            and now < standing.finding.since + RECONNECT_SECONDS
        )

    def _write(self, setting: Setting, plan: Plan) -> None:
        turns = set(plan.turns)
        for key, row in self._survey.rows.items():
            step = self._survey.standings[key].step
            if step is Step.CONFIRM:
                row.member.look_again()
            elif key in turns or (step is Step.RESTORE and setting.may_change):
                assert row.goal and not isinstance(row.goal, Finding)
                self._errands.write(key, row.subject, row.member, setting, row.goal)

    def _next_change(self) -> float:
        now, due = time.time(), math.inf
        for standing in self._survey.standings.values():
            due = min(due, standing.due)
            if standing.state in (State.CONNECTING, State.UNREACHABLE):
                patience = RECONNECT_SECONDS if standing.state is State.CONNECTING else OUTAGE_PATIENCE
                due = min(due, end) if (end := standing.finding.since + patience) > now - 1 else due
        return due

    def _is_emptied(self) -> bool:
        """A cluster that has yet to answer may have bundles of which no record is left."""
        if any(view.problem and view.problem.reason == CONNECTING for _, view in self._shared.members):
            return False
        return all(standing.state in (State.KEPT, State.FORGOTTEN) for standing in self._survey.standings.values())

    async def _finish(self, bundle_set: BundleSet, notice: Notice) -> float:
        await self._errands.stop()
        await asyncio.gather(self.writer.announce(notice), self._ledger.delete())
        await self._finalizer.let_go(bundle_set)
        return 0


def _with_rollout(status: SetStatus, **fields: object) -> SetStatus:
    assert status.rollout
    return status.model_copy(update={"rollout": status.rollout.model_copy(update=fields)})


def _hindrance(bundle_set: BundleSet, content: Content | InvalidSpec, resolved: Resolved) -> Verdict | None:
    if isinstance(content, InvalidSpec):
        return Verdict("InvalidSpec", f"{str(content).rstrip('.')}. No cluster is changed", STALLED)
    if resolved.pins is None and resolved.finding and not bundle_set.spec.suspend:
        finding = resolved.finding
        return Verdict(finding.reason, finding.message, STALLED if finding.reason == "UnpackFailed" else RECONCILING)
    return None
