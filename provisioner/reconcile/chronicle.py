"""What `status.history` records of an action: why it ran, and on which content. It is pure."""

from provisioner.api import history
from provisioner.api.bundle_status import BundleStatus, Rollback
from provisioner.api.readiness import history_entry
from provisioner.reconcile.results import Performed, Triggered


def with_action(
    status: BundleStatus, action: Performed, redacted_cause: str | None, trigger: Triggered, generation: int
) -> history.History:
    earlier = status.history
    entry = history_entry(action.verb, action.versions, redacted_cause, action.ended_at)
    if action.verb in ("Install", "Upgrade"):
        resolved, is_retry = status.resolved_source or {}, trigger.is_retry
        origin = trigger.why, history.source_name(resolved), resolved.get("digest", "")
    else:
        is_retry = any(last.generation == generation for last in earlier[:1])
        rollback = status.rollback or Rollback()
        why = {"Rollback": f"revision {rollback.failed_revision} failed", "Test": "spec.helm.test"}
        if status.hold:
            why["Rollback"] = f"{history.ON_REQUEST} to revision {status.hold.to_revision}"
            is_retry = any(last.trigger == why["Rollback"] for last in earlier[:1])
        number = (status.hold or rollback).to_revision if action.verb == "Rollback" else action.versions.revision
        content = history.of_revision(earlier, number) or entry
        origin = why.get(action.verb, "deletion"), content.source, content.source_digest
    fields = dict(zip(("trigger", "source", "source_digest"), origin, strict=True), generation=generation)
    return history.added(earlier, entry.model_copy(update=fields), is_retry=is_retry)
