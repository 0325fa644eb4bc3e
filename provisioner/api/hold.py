"""A user's rollback: the request for it, the revision that it goes to, and how long it holds."""

import hashlib
import json
from dataclasses import dataclass

from provisioner.api import history
from provisioner.api.bundle_status import BundleStatus, Hold
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import OWNER_NAME, ROLLBACK
from provisioner.api.release import DIGEST, ONCE_DEPLOYED, Release, Revision
from provisioner.api.spec import Spec
from provisioner.api.status import INSTALLED

_MOST_LISTED = 10


@dataclass(frozen=True)
class Request:
    """The value of the annotation."""

    time: str  # It tells one request from the next.
    generation: int = 0  # The one that the user saw.
    revision: int = 0  # The default is the last good one.
    resume: bool = False

    def as_text(self) -> str:
        return json.dumps({key: value for key, value in vars(self).items() if value})

    @classmethod
    def from_text(cls, text: str) -> "Request":
        try:
            fields = json.loads(text)
            numbers = (int(fields.get(key, 0)) for key in ("generation", "revision"))
            return cls(str(fields["time"]), next(numbers), next(numbers), fields.get("resume") is True)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise ProvisionerError(f"The annotation {ROLLBACK} is no request; use `kubectl bundle rollback`.") from None


def spec_digest(spec: Spec) -> str:
    """Unlike the generation, it outlasts `suspend` and a restore from a backup."""
    fields = spec.model_dump(mode="json", exclude_defaults=True, exclude={"suspend"})
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:16]


def is_reached(hold: Hold, release: Release) -> bool:
    latest = release.latest
    is_the_target = latest.number == hold.to_revision or latest.number > hold.from_revision
    return release.is_settled and latest.made_by_us and is_the_target


def choose(wanted: int, release: Release | None, status: BundleStatus) -> int:
    """The revision to go back to. The error lists those that would do."""
    usable = [revision for revision in release.revisions if _was_deployed(revision, status)] if release else []
    if not (release and release.is_ours and usable):
        raise ProvisionerError("This bundle has not deployed anything, so there is nothing to go back to.")
    number = wanted or _last_good(release, usable, status)
    if any(revision.number == number for revision in usable):
        return number
    if not number:
        problem = "There is nothing to go back to: no good revision before the one that runs is kept"
    elif any(revision.number == number for revision in release.revisions):
        problem = f"Revision {number} was never deployed"
    elif 0 < number < release.latest.number:
        problem = f"Revision {number} is no longer kept (spec.helm.historyLimit)"
    else:
        problem = f"There is no revision {number}"
    lines = [f"  {_described(revision, release, status)}" for revision in reversed(usable[-_MOST_LISTED:])]
    raise ProvisionerError("\n".join([f"{problem}. You can name one of these:", *lines]))


def _last_good(release: Release, usable: list[Revision], status: BundleStatus) -> int:
    """0 if there is none."""
    if status.hold and not is_reached(status.hold, release):
        return status.hold.to_revision
    running, good = usable[-1], [revision for revision in usable if _is_good(revision, status)]
    has_failed = any((row.type, row.reason) == (INSTALLED, "UpgradeFailed") for row in status.conditions)
    if running != release.latest or (has_failed and not status.hold):  # It is the failed upgrade that is to be undone.
        return running.number if running in good else _before(running, good) or running.number
    return _before(running, good)


def _before(running: Revision, candidates: list[Revision]) -> int:
    """A rollback counts as the revision that it restored, so a second one goes further back and not forth again."""
    digest = running.labels.get(DIGEST) if running.made_by_us else None
    earlier = [
        revision.number
        for revision in candidates
        if revision.origin < running.origin and not (digest and revision.labels.get(DIGEST) == digest)
    ]
    return max(earlier, default=0)


def _was_deployed(revision: Revision, status: BundleStatus) -> bool:
    """When a rollback fails, Helm marks the revision before it as superseded, even one that had failed."""
    if revision.status not in ONCE_DEPLOYED:
        return False
    if entry := history.of_revision(status.history, revision.number):
        return entry.result != "Failed"
    failures = (entry for entry in status.history if (entry.action, entry.result) == ("Rollback", "Failed"))
    return not any(entry.revision - entry.attempts < revision.number < entry.revision for entry in failures)


def _is_good(revision: Revision, status: BundleStatus) -> bool:
    """One that the history does not know is taken for good, unless it was a person's edit that we then undid."""
    if entry := history.of_revision(status.history, revision.number):
        return entry.health not in ("NeverHealthy", "Progressing") or revision.number == status.last_healthy_revision
    return revision.made_by_us or OWNER_NAME not in revision.labels


def _described(revision: Revision, release: Release, status: BundleStatus) -> str:
    entry = history.of_revision(status.history, revision.number)
    facts = [
        *([f"{entry.chart} {entry.chart_version}", entry.source] if entry else []),
        "never healthy" if entry and entry.health == "NeverHealthy" else "",
        f"a rollback to {revision.origin}" if revision.origin != revision.number else "",
        "deployed now" if revision == release.deployed else "",
    ]
    return f"{revision.number}: {', '.join(filter(None, facts))}".removesuffix(": ")
