"""`spec.approval`: publishes the plan, holds the action until that is approved, and keeps the action within it."""

import time
from dataclasses import dataclass

from provisioner.api import approval
from provisioner.api.approval import Step
from provisioner.api.bundle_status import BundleStatus, PendingPlan
from provisioner.api.errors import ProvisionerError
from provisioner.api.forecast import Fate
from provisioner.api.manifests import Ref
from provisioner.api.names import APPROVE
from provisioner.api.release import Release
from provisioner.api.spec import Bundle
from provisioner.api.status import AWAITING_APPROVAL, READY, awaiting_source
from provisioner.api.text import some_of
from provisioner.cluster.client import refusal_of
from provisioner.helm.command import HelmError
from provisioner.helm.content import Content
from provisioner.helm.output import explain
from provisioner.reconcile.checks.rounds import Rounds
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release import crds
from provisioner.reconcile.release.desired import Desired
from provisioner.reconcile.release.forecast import removals, rendering
from provisioner.reconcile.release.forecast.forecaster import Forecaster
from provisioner.reconcile.release.job import LendHelm
from provisioner.reconcile.results import Approved, Planned, Result
from provisioner.reconcile.target import Target

RECHECK = 60.0  # For a plan that could not be made.


@dataclass(frozen=True)
class _Made:
    facts: object
    outcome: PendingPlan | ProvisionerError
    at: float


class ApprovalState:
    """A plan stands until its inputs change, or a new round begins."""

    def __init__(self, rounds: Rounds) -> None:
        self.rounds = rounds
        self.key = ""
        self.made: _Made | None = None


@dataclass(frozen=True)
class Gate:
    """For one install or upgrade."""

    bundle: Bundle
    desired: Desired
    release: Release | None
    target: Target
    journal: Journal
    state: ApprovalState

    async def ask(self, lend_helm: LendHelm, helm_major: int) -> Result | None:
        """None if the action may run. Raises ProvisionerError if there can be no plan."""
        spec, status, given = self.bundle.spec, self.journal.status, self.bundle.annotations.get(APPROVE, "").strip()
        if spec.approval == "Automatic":
            self.journal.add(Approved(None) if status.approval or status.plan else Result())
            return None
        self.state.key = self.state.key or await self.target.own_state.anchor.uid()
        last_success = next((entry.time for entry in status.history if entry.result == "Succeeded"), "")
        step = Step(self.state.key, self.desired.digest, self.release, last_success)
        if (plan := await self._plan(step, given, lend_helm, helm_major)) is None:
            return Result(again_in=1.0)
        granted = approval.granted(given, plan, step, status)
        if not granted and approval.is_needed(spec, plan.delete, plan.recreate):
            return Planned(plan, approval.request(self.bundle.name, plan, given, status))
        self.journal.add(Approved(granted))
        if granted and granted != status.approval:  # What it allows to delete must outlive a crash.
            await self.journal.write()
            await self.journal.announce(Notice("Approved", f"The plan {granted.id} was approved, and is carried out"))
        return None

    async def refuse_further_deletions(self, content: Content, definitions: list[str]) -> None:
        """Helm has rendered the chart anew, and a `lookup` or a random choice may have dropped an object."""
        spec, status = self.bundle.spec, self.journal.status
        if spec.approval == "Automatic":
            return
        wanted = [*content.objects, *map(crds.named, definitions)]
        effects = await removals.foresee(wanted, (hook.ref for hook in content.hooks), spec, self.target)
        going = [effect.ref for effect in effects if effect.fate is Fate.DELETE]
        if further := [str(ref) for ref in going if not approval.may_delete(ref, spec, status)]:
            raise ProvisionerError(
                f"Nothing was changed, since the chart now also drops {some_of(further)}; that needs a new plan"
            )

    def may_recreate(self, ref: Ref) -> bool:
        return approval.may_recreate(ref, self.bundle.spec, self.journal.status)

    def forget_plan(self) -> None:
        """Helm is about to run, so another try must look at the cluster again."""
        self.state.made = None

    async def _plan(self, step: Step, given: str, lend_helm: LendHelm, helm_major: int) -> PendingPlan | None:
        """An approval is among the facts, so that it is always set against a fresh look at the cluster."""
        facts = step, given, self.bundle.generation, self.state.rounds.number
        made = self.state.made
        is_stale = made and isinstance(made.outcome, ProvisionerError) and time.monotonic() > made.at + RECHECK - 1
        if not made or made.facts != facts or is_stale:
            outcome: PendingPlan | ProvisionerError | None
            try:
                outcome = await self._make(step, lend_helm, helm_major)
            except HelmError as error:
                outcome = ProvisionerError(explain(self.target.redactor(str(error))))
            except ProvisionerError as error:
                outcome = refusal_of(error)
            if outcome is None:
                return None
            made = self.state.made = _Made(facts, outcome, time.monotonic())
        if isinstance(made.outcome, ProvisionerError):
            raise made.outcome.with_traceback(None)
        return made.outcome

    async def _make(self, step: Step, lend_helm: LendHelm, helm_major: int) -> PendingPlan | None:
        target, is_upgrade = self.target, bool(self.release and self.release.ever_deployed)
        await target.deployed_record()  # Helm's errors may quote its secrets.
        async with lend_helm() as helm:
            if helm is None:
                return None
            draft = await rendering.draft(self.desired, helm, target.redactor, upgrade=is_upgrade)
        forecast = await Forecaster(self.bundle.spec, self.journal.status, target).deploying(draft, helm_major)
        return approval.plan_of(forecast, step, self.desired.versions)


def still_waiting(bundle: Bundle, stored: BundleStatus) -> Result:
    """While the source's files are not at hand, the plan that was published for them stands."""
    ready = next((row for row in stored.conditions if row.type == READY), None)
    if stored.plan and ready and (ready.reason, ready.observed_generation) == (AWAITING_APPROVAL, bundle.generation):
        if bundle.annotations.get(APPROVE, "").strip() == stored.plan.id:
            return Planned(stored.plan, awaiting_source(stored.plan.id))
        return Planned(stored.plan, approval.request(bundle.name, stored.plan, "", stored))
    return Result()
