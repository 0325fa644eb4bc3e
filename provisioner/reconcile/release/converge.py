"""Asks the planner what to do about a release, has it done, and asks again, until nothing is left to do now."""

import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace

from provisioner.api import planner
from provisioner.api.bundle_status import Hold
from provisioner.api.deletion import Occasion
from provisioner.api.errors import ProvisionerError
from provisioner.api.hold import is_reached
from provisioner.api.plan import Action, Patience, lock_remaining, why_refused
from provisioner.api.planner import Deploy, Goal, GoBack, Plan, Remove, Situation, Verify
from provisioner.api.release import Record, Release, Versions
from provisioner.api.spec import Bundle
from provisioner.api.status import HEALTHY, INSTALLED
from provisioner.cluster.client import refusal_of
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release import deploy, rebuild, rollback, uninstall
from provisioner.reconcile.release.approval import ApprovalState, Gate
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.release.desired import Desired, Resolution
from provisioner.reconcile.release.execute import Executor
from provisioner.reconcile.release.hooks import will_wait
from provisioner.reconcile.release.job import Job
from provisioner.reconcile.results import (
    Deployed,
    Failed,
    GivenUp,
    Healthy,
    Idle,
    Locked,
    Performed,
    Result,
    RollbackNoted,
    RollbackTargetLost,
    RolledBack,
    Unhealthy,
    Verb,
    WentBack,
)
from provisioner.reconcile.retry import is_retry_asked
from provisioner.reconcile.target import Target
from provisioner.sources.values import OutOfReach

RECHECK = 60.0  # An action could not begin, perhaps for want of something that no watch reports.

MakeJob = Callable[[Plan, Release | None], Awaitable[Job]]


def deploy_verb(release: Release | None) -> Verb:
    return "Upgrade" if release and release.is_ours and release.ever_deployed else "Install"


@dataclass(frozen=True)
class Converger:
    """For one pass. Each public method pursues one goal, and leaves its results in the journal."""

    bundle: Bundle
    target: Target
    journal: Journal
    executor: Executor
    shard: str
    approval: ApprovalState

    async def deploy(
        self, resolution: Resolution, obstacle: Callable[[Verb], Awaitable[Result | None]]
    ) -> Performed | None:
        """Return the last action, if there was one."""
        versions = resolution.versions and replace(resolution.versions, helm_version=self.executor.helm.version)
        try:
            if isinstance(resolution.problem, OutOfReach) and (held := await self._make_room_for_values(obstacle)):
                self.journal.add(held)
                return None
            if resolution.problem:
                raise resolution.problem
            return await self._deploy(resolution.desired, obstacle) if resolution.desired else None
        except ProvisionerError as error:
            cause = str(refusal_of(error))
            again_in = None if error is resolution.problem else RECHECK
            self.journal.add(Failed(deploy_verb(await self.target.release()), cause, versions, again_in=again_in))
            return None

    async def go_back(self, hold: Hold) -> Performed | None:
        """Return the last action, if there was one."""
        plan, performed = await self._converge(GoBack(hold), None)
        release = await self.target.release()
        if plan.action is Action.REFUSE:
            self.journal.add(Failed("Rollback", "Helm's records of the release are gone, or are now another's"))
        elif release and is_reached(hold, release) and (record := await self.target.deployed_record()):
            self.journal.add(WentBack(record.versions))
        return performed

    async def idle(self) -> Result:
        """What stands if this pass has no action to speak of."""
        release = await self.target.release()
        if release is None:
            return Idle(None)
        record = await self.target.deployed_record() if release.is_settled else None
        return Idle(record.versions) if record else Result()

    async def verify(self, health: Healthy | Unhealthy) -> None:
        """Test a healthy revision, and leave one behind that has failed."""
        goal = Verify(health.revision if isinstance(health, Healthy) and health.awaits_tests else 0)
        failure = self._message(HEALTHY) if isinstance(health, Unhealthy) and health.is_overdue else None
        plan, performed = await self._converge(goal, self._test_job, failure)
        if performed:  # The checks came before it, and nothing woke the bundle while Helm ran.
            self.journal.add(Result(again_in=0))
        if plan.lost_revision:
            self.journal.add(RollbackTargetLost(plan.lost_revision))

    async def uninstall(self, deleter: Deleter) -> Action:
        """Return NONE if the release is gone, and REFUSE if it is not ours."""

        async def job(_: Plan, release: Release | None) -> Job:
            assert release
            return await uninstall.job(release, self.bundle.spec, self.target, deleter, self.executor.helm)

        plan, _ = await self._converge(Remove(), job)
        return plan.action

    async def _make_room_for_values(self, obstacle: Callable[[Verb], Awaitable[Result | None]]) -> Result | None:
        """Nobody can put values into a namespace that waits for them. A dependency may bring both, so it goes first."""
        if deploy_verb(await self.target.release()) == "Install" and (held := await obstacle("Install")):
            return held
        await deploy.prepare_namespace(self.bundle.spec, self.target)
        return None

    async def _deploy(self, desired: Desired, obstacle: Callable[[Verb], Awaitable[Result | None]]) -> Performed | None:
        async def job(plan: Plan, release: Release | None) -> Job:
            gate = Gate(self.bundle, desired, release, self.target, self.journal, self.approval)
            deployer = deploy.Deployer(desired, plan.action, self.target, self.journal, self.executor.helm, gate)
            return await deployer.job(release, self.shard, obstacle)

        before = self.journal.stored
        goal = Deploy(desired.digest, await self._outdated_revision(desired))
        try:
            plan, performed = await self._converge(goal, job, files=desired.files)
        except rebuild.LiveRelease as found:
            await rebuild.rebuild(found, self.bundle.spec, self.target, self.journal)
            desired = rebuild.without_needless_hooks(desired, self.bundle.generation, before, self.journal.status)
            plan, performed = await self._converge(Deploy(desired.digest), job, files=desired.files)
        if plan.action is Action.REFUSE and (release := await self.target.release()):
            raise ProvisionerError(why_refused(release, self.target.namespace))
        if plan.rollback:
            self.journal.add(GivenUp())
        # The record may have been deleted just now, and then the watch will say so.
        if plan == Plan(Action.NONE) and (record := await self.target.deployed_record()):
            self.journal.add(Deployed(record.versions, _offer(desired, record)))
        # rukpak accepted such keys, so they cannot be an error.
        if performed and (unknown := sorted(desired.spec.config.model_extra or ())):
            message = f"spec.config.{unknown[0]} has no effect; chart values go under spec.config.values"
            await self.journal.announce(Notice("UnknownConfig", message, warning=True))
        return performed

    async def _outdated_revision(self, desired: Desired) -> int:
        """A built-in chart follows an upgrade of the controller only when the user asks for another try."""
        record = await self.target.deployed_record() if is_retry_asked(self.bundle, self.journal.status) else None
        return record.versions.revision if record and _offer(desired, record) else 0

    async def _converge(
        self,
        goal: Goal,
        make_job: MakeJob | None,
        failure: str | None = None,
        files: Callable[[], AbstractAsyncContextManager[object]] = nullcontext,
    ) -> tuple[Plan, Performed | None]:
        """Return the plan at which it stopped, and the last action."""
        last = None
        while True:
            release = await self.target.release()
            patience = Patience(self.bundle.spec.timeout, time.time(), self.shard)
            situation = Situation(
                self.bundle.spec, self.bundle.generation, self.journal.status, release, patience, failure
            )
            plan = planner.plan(goal, situation)
            await self._note_rollback(plan)
            if plan.action in (Action.NONE, Action.REFUSE):
                if plan.rollback and not isinstance(goal, Remove):
                    self.journal.add(RolledBack())
                return plan, last
            if release and plan.action is Action.WAIT:
                self.journal.add(_locked(goal, release, patience))
                return plan, last
            if release and plan.action is Action.UNLOCK:
                await self._unlock(release)
                continue
            if plan.action is Action.ROLLBACK:
                way_back = goal.hold if isinstance(goal, GoBack) else plan.rollback
                assert way_back and release
                performed = await self._roll_back(way_back.to_revision, release)
            else:
                assert make_job
                async with files():
                    performed = await self._perform(await make_job(plan, release), release)
            if performed is None:
                return plan, last
            last, failure = performed, self._failure(performed)

    async def _perform(self, job: Job, release: Release | None, copy_of: int = 0) -> Performed | None:
        with self.target.secrets.making(job.revision.number, copy_of) if job.revision else nullcontext():
            performed = await self.executor.perform(job, release, self.bundle, self.target, self.journal)
        if performed and job.revision and (after := await self.target.release()) and after.is_ours:
            await self.target.inventory.note_outcome(
                after, install_has_failed=job.verb == "Install" and not after.ever_deployed
            )
            for revision in planner.surplus_revisions(after, self.bundle.spec, self.journal.status):
                await self.target.delete_old_record(revision)
        return performed

    async def _roll_back(self, to_revision: int, release: Release) -> Performed | None:
        try:
            job = await rollback.job(
                to_revision, release, self.bundle.spec, self.target, self.journal, self.executor.helm, self.shard
            )
        except ProvisionerError as error:
            self.journal.add(Failed("Rollback", str(refusal_of(error)), again_in=RECHECK))
            return None
        return await self._perform(job, release, copy_of=to_revision)

    async def _test_job(self, _: Plan, release: Release | None) -> Job:
        record, spec = await self.target.deployed_record(), self.bundle.spec
        versions = replace(record.versions if record else Versions(), helm_version=self.executor.helm.version)
        attempt, guard = ("test", versions.revision), Deleter(self.target).guard(Occasion.HOOK)
        waits = will_wait("Test", spec, record.hooks if record else ())
        return Job(
            "Test",
            versions,
            attempt,
            lambda helm: helm.run_tests(self.bundle.release_name, spec),
            guard,
            will_wait=waits,
        )

    async def _note_rollback(self, plan: Plan) -> None:
        """It is stored before Helm runs, so that a restart neither repeats the upgrade nor skips the rollback."""
        if plan.rollback == self.journal.status.rollback:
            return
        self.journal.add(RollbackNoted(plan.rollback))
        if plan.rollback:
            await self.journal.write()

    async def _unlock(self, release: Release) -> None:
        await self.target.records.unlock(release.latest)
        message = f"Revision {release.latest.number} was left {release.latest.status}; marked it as failed"
        await self.journal.announce(Notice("Unlocked", message, warning=True))
        await self.target.release(fresh=True)

    def _failure(self, performed: Performed) -> str | None:
        """Why the latest revision has failed, if this action shows that it has."""
        if performed.cause is None or not performed.versions.revision or self.executor.is_superseded(self.bundle):
            return None
        return {"Upgrade": self._message(INSTALLED), "Test": self._message(HEALTHY)}.get(performed.verb)

    def _message(self, kind: str) -> str:
        condition = self.journal.condition(kind)
        return condition.message if condition else ""


def _offer(desired: Desired, deployed: Record) -> str:
    """A sentence, if the controller has another version of a built-in chart than the one that is deployed."""
    shipped = desired.versions.chart_version
    if not desired.spec.source.builtin or shipped == deployed.versions.chart_version:
        return ""
    return f"The controller now has version {shipped}; `kubectl bundle retry {desired.name}` installs it."


def _locked(goal: Goal, release: Release, patience: Patience) -> Locked:
    verb: Verb = "Uninstall" if isinstance(goal, Remove) else "Upgrade" if release.ever_deployed else "Install"
    until, remaining = release.latest.modified + patience.timeout, lock_remaining(release.latest, patience)
    return Locked(verb, release.latest, until, again_in=remaining + 0.1)
