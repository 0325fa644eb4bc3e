"""The actions, and the tables that choose among them by the release alone. `planner` builds on these."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from provisioner.api.patch_spec import Patch
from provisioner.api.release import SHARD, Release, Revision
from provisioner.api.values import Layer


class Action(Enum):
    NONE = auto()
    INSTALL = auto()
    REINSTALL = auto()
    UPGRADE = auto()
    UNINSTALL = auto()
    UNLOCK = auto()
    WAIT = auto()
    REFUSE = auto()
    ROLLBACK = auto()
    TEST = auto()


def wanted_digest(chart_digest: str, values: Sequence[Layer], patches: Sequence[Patch] = ()) -> str:
    """Stored in release records: a change to this function would upgrade every release."""
    entries = [patch.model_dump(by_alias=True, exclude_defaults=True) for patch in patches]
    text = json.dumps([chart_digest, [layer.text for layer in values], *entries], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:48]  # A label holds 63 characters.


@dataclass(frozen=True)
class Patience:
    """What decides whether a lock is abandoned."""

    timeout: float
    now: float
    shard: str = ""


def plan(digest: str, release: Release | None, patience: Patience, *, adopt: bool = False) -> Action:
    """Choose the one action that moves the release toward what is wanted."""
    if release is None:
        return Action.INSTALL
    if is_refused(release, adopt=adopt):
        return Action.REFUSE
    if release.latest.locked:
        return plan_for_lock(release.latest, patience)
    if not release.ever_deployed:  # An upgrade would skip the install hooks.
        return Action.REINSTALL
    return Action.NONE if release.matches(digest) else Action.UPGRADE


def plan_removal(release: Release | None, patience: Patience) -> Action:
    if release is None:
        return Action.NONE
    if not release.is_ours:
        return Action.REFUSE
    if release.latest.status.startswith("pending") and lock_remaining(release.latest, patience):
        return Action.WAIT
    return Action.UNINSTALL


def plan_for_lock(revision: Revision, patience: Patience) -> Action:
    return Action.WAIT if lock_remaining(revision, patience) else Action.UNLOCK


def lock_remaining(revision: Revision, patience: Patience) -> float:
    """How much longer a locked revision may belong to a running Helm.

    Ours cannot: a bundle is never worked on twice at once, and Helm dies with the controller. An
    uninstall makes no revision of its own, so that one may be a person's whatever the labels say.
    """
    same_lease = revision.labels.get(SHARD, patience.shard) == patience.shard  # Or the bundle has just been moved.
    if revision.made_by_us and same_lease and revision.status != "uninstalling":
        return 0
    return max(0, revision.modified + patience.timeout - patience.now)


def is_refused(release: Release, *, adopt: bool) -> bool:
    return bool(release.other_bundle) or not (release.is_ours or adopt)


def why_refused(release: Release, namespace: str) -> str:
    """For the action REFUSE."""
    subject = f'A Helm release "{release.name}" already exists in the namespace {namespace}'
    if release.other_bundle:
        advice = "use that name for this bundle, or choose another spec.releaseName"
        return f"{subject}, and belongs to the BundleDeployment {release.other_bundle}; {advice}."
    advice = "set spec.adopt.enabled to take it over"
    return f"{subject}, and no BundleDeployment made it, so it is left untouched; {advice}."
