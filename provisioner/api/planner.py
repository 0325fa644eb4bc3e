"""The one place that chooses what Helm does next. It is asked again after each action, until it says NONE."""

from dataclasses import dataclass, replace

from provisioner.api import plan as tables
from provisioner.api.bundle_status import BundleStatus, Hold, Rollback
from provisioner.api.errors import ProvisionerError
from provisioner.api.hold import is_reached
from provisioner.api.plan import Action, Patience
from provisioner.api.release import DIGEST, ONCE_DEPLOYED, Record, Release, Revision
from provisioner.api.spec import Spec
from provisioner.api.text import first_line, keep_head


@dataclass(frozen=True)
class Deploy:
    """The goal that the release has this content."""

    digest: str
    outdated: int = 0  # A revision that is to be replaced although it has that digest.


@dataclass(frozen=True)
class Verify:
    """The goal that the deployed revision is tested, or else left behind. Its health is known by now."""

    to_test: int = 0  # The revision, if its objects are healthy and it has tests to run.


@dataclass(frozen=True)
class Remove:
    """The goal that there is no release."""


@dataclass(frozen=True)
class GoBack:
    """The goal that the release has the content of an earlier revision, as a user has asked."""

    hold: Hold


Goal = Deploy | Verify | Remove | GoBack


@dataclass(frozen=True)
class Situation:
    spec: Spec
    generation: int
    status: BundleStatus
    release: Release | None
    patience: Patience
    failure: str | None = None  # Set if the latest revision has had its chance and failed. It says why.


@dataclass(frozen=True)
class Plan:
    action: Action
    rollback: Rollback | None = None  # What `status.rollback` must be before the action.
    lost_revision: int = 0  # A rollback was due, but the record of this revision is gone.


def plan(goal: Goal, situation: Situation) -> Plan:
    spec, release, status = situation.spec, situation.release, situation.status
    if isinstance(goal, Remove):
        return Plan(tables.plan_removal(release, situation.patience), status.rollback)
    if isinstance(goal, GoBack):
        return Plan(_toward_hold(goal.hold, situation))
    if spec.suspend:
        return Plan(Action.NONE, status.rollback)
    if release and (rollback := _standing_rollback(goal, situation, release) or _new_rollback(situation, release)):
        return Plan(_toward_rollback(rollback, release, situation.patience), rollback)
    if isinstance(goal, Deploy):
        action = tables.plan(goal.digest, release, situation.patience, adopt=spec.adopt.enabled)
        is_outdated = action is Action.NONE and release is not None and release.latest.number == goal.outdated
        return Plan(Action.UPGRADE if is_outdated else action)
    if release and _calls_for_rollback(situation, release):
        return Plan(Action.NONE, lost_revision=status.last_healthy_revision)
    if (
        release
        and release.is_settled
        and release.latest.number == goal.to_test
        and not passed_tests(status, goal.to_test)
    ):
        return Plan(Action.TEST)
    return Plan(Action.NONE)


def has_tests(spec: Spec, record: Record) -> bool:
    return spec.helm.test and not spec.suspend and any("test" in hook.events for hook in record.hooks)


def passed_tests(status: BundleStatus, revision: int) -> bool:
    return any(
        (last.action, last.revision, last.result) == ("Test", revision, "Succeeded") for last in status.history[:1]
    )


def applies_on_server(spec: Spec, helm_major: int, previous: Record | None) -> bool:
    """With `Auto` a release keeps the method of the revision that it goes on from, as with stock Helm."""
    choice = spec.helm.server_side
    if helm_major < 4 and choice == "Always":
        raise ProvisionerError("spec.helm.serverSide is Always, which needs Helm 4; remove it, or run Helm 4.")
    if helm_major < 4 or choice == "Never":
        return False
    return choice == "Always" or previous is None or previous.server_side


def surplus_revisions(release: Release, spec: Spec, status: BundleStatus) -> list[Revision]:
    """The oldest records beyond `historyLimit`. Helm's own trimming would not spare the way back."""
    if not spec.helm.history_limit:
        return []
    # Like Helm, keep the revision that was deployed when the latest one began.
    once_deployed = [revision for revision in release.revisions[:-1] if revision.status in ONCE_DEPLOYED]
    needed = {release.latest.number, *(revision.number for revision in once_deployed[-1:])}
    if release.deployed:
        needed.add(release.deployed.number)
    needed |= {status.last_healthy_revision, *(way.to_revision for way in (status.rollback, status.hold) if way)}
    excess = max(0, len(release.revisions) - spec.helm.history_limit)
    return [revision for revision in release.revisions if revision.number not in needed][:excess]


def _standing_rollback(goal: Goal, situation: Situation, release: Release) -> Rollback | None:
    """A rollback stands until there is something new to try."""
    rollback = situation.status.rollback
    if not rollback or not release.is_ours or release.latest.number < rollback.failed_revision:
        return None
    is_same_content = not isinstance(goal, Deploy) or goal.digest == rollback.digest
    return rollback if is_same_content and rollback.generation == situation.generation else None


def _calls_for_rollback(situation: Situation, release: Release) -> bool:
    """A revision that was once healthy is not to blame for what goes wrong later."""
    is_unproven = release.latest.made_by_us and release.latest.number != situation.status.last_healthy_revision
    return situation.spec.on_failure == "Rollback" and situation.failure is not None and is_unproven


def _new_rollback(situation: Situation, release: Release) -> Rollback | None:
    if not _calls_for_rollback(situation, release):
        return None
    earlier = replace(release, revisions=release.revisions[:-1])
    healthy = [revision for revision in earlier.revisions if revision.number == situation.status.last_healthy_revision]
    # If the upgrade itself failed, the revision that is still deployed is better than a half-applied one.
    target = healthy[0] if healthy else None if release.latest.status == "deployed" else earlier.deployed
    if target is None or target.status not in ONCE_DEPLOYED:
        return None
    return Rollback(
        digest=release.latest.labels.get(DIGEST, ""),
        generation=situation.generation,
        failed_revision=release.latest.number,
        to_revision=target.number,
        cause=keep_head(first_line(situation.failure or ""), 800),
    )


def _toward_hold(hold: Hold, situation: Situation) -> Action:
    release = situation.release
    if not (release and release.is_ours):
        return Action.REFUSE
    if is_reached(hold, release):
        return Action.NONE
    # A user who has suspended the bundle may still ask for a rollback, but only gets that one.
    is_past = any(revision.number > hold.from_revision and not revision.made_by_us for revision in release.revisions)
    if situation.spec.suspend and (is_past or hold.generation != situation.generation):
        return Action.NONE
    if release.latest.locked:
        return tables.plan_for_lock(release.latest, situation.patience)
    return Action.ROLLBACK


def _toward_rollback(rollback: Rollback, release: Release, patience: Patience) -> Action:
    latest = release.latest
    if latest.locked:
        return tables.plan_for_lock(latest, patience)
    is_done = latest.status == "deployed" and latest.made_by_us and latest.number > rollback.failed_revision
    return Action.NONE if is_done else Action.ROLLBACK
